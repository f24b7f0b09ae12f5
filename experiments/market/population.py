"""Who is in the market: customers, and the shops near them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammainc, gammaln

from liftworks.experiments.market.tiers import Floats, Ints

# Customers come in a few levels of each trait, so that the truth sums over them exactly.
SPENDS = np.array([0.75, 1.0, 1.35])
TASTES = np.array([0.45, 1.0, 1.6])

SHOPS_PER_CITY = 25
CUSTOMERS_PER_CITY = 2000
CITY_RADIUS_KM = 3.5
TRAVEL_KM = 1.5
KM_PER_DEGREE = 111.2
OPENING_WEEKS = (16, 17, 18)  # fixed, so that a longer log extends a shorter one


class Category(NamedTuple):
    name: str
    basket: float  # the typical basket, in steps
    stretch: float  # how readily a basket grows: more rice keeps, a second lunch does not
    pull: float  # how much a deal sways the choice to order at all
    margin: float


CATEGORIES = (
    Category("cafe", basket=29, stretch=0.9, pull=1.25, margin=0.55),
    Category("restaurant", basket=42, stretch=1.0, pull=1.1, margin=0.42),
    Category("pharmacy", basket=48, stretch=0.75, pull=0.6, margin=0.36),
    Category("grocery", basket=61, stretch=1.25, pull=0.85, margin=0.28),
)


@dataclass(frozen=True)
class Customers:
    """One entry a customer in each array."""

    city: Ints
    position: Floats  # km north and east of the city's centre
    age: Ints
    gender: np.ndarray
    spend: Ints  # index into SPENDS
    taste: Ints  # index into TASTES
    activity: Floats


@dataclass(frozen=True)
class Baskets:
    """What a shop's middling customer means to buy: a mixture of gammas for small, usual and bulk orders."""

    shares: Floats
    shapes: Floats
    scales: Floats

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        kind = rng.choice(len(self.shares), count, p=self.shares)
        return rng.gamma(self.shapes[kind], self.scales[kind])

    def density(self, baskets: Floats) -> Floats:
        log_baskets = np.log(baskets)
        log_heights = np.log(self.shares) - gammaln(self.shapes) - self.shapes * np.log(self.scales)
        kinds = zip(log_heights, self.shapes, self.scales, strict=True)
        return np.sum([np.exp(h + (shape - 1) * log_baskets - baskets / scale) for h, shape, scale in kinds], axis=0)

    def share_below(self, baskets: Floats) -> Floats:
        return gammainc(self.shapes, baskets[..., None] / self.scales) @ self.shares

    @property
    def mean(self) -> float:
        return float(self.shares @ (self.shapes * self.scales))


@dataclass(frozen=True)
class SimulatedShop:
    number: int
    city: int
    position: Floats
    category: Category
    margin: float
    typical_basket: float
    baskets: Baskets
    appeal: float  # the share of visits that order, with no campaign in an ordinary week
    weakness: float  # how far its appeal falls short of other shops', in standard deviations
    traffic: float  # visits a week
    opening_week: int
    neighbours: Ints  # the customers who might visit
    visit_shares: Floats  # each neighbour's share of the visits
    audience: Floats  # the same shares, summed by taste (rows) and spend (columns)
    price: float = 0.0  # of its one product, if every basket is a number of those
    fee: int = 0  # for delivery

    @property
    def id(self) -> str:
        return f"shop-{self.number:03d}"


def draw_customers(shops: int, rng: np.random.Generator) -> Customers:
    cities = -(-shops // SHOPS_PER_CITY)
    count = cities * CUSTOMERS_PER_CITY
    age = (18 + 62 * rng.beta(1.8, 3.4, count)).astype(int)
    # The young spend less and hunt deals more, so age says something about both traits, but not everything.
    maturity = (age - age.mean()) / age.std()
    return Customers(
        city=np.arange(count) // CUSTOMERS_PER_CITY,
        position=rng.normal(0, CITY_RADIUS_KM, (count, 2)),
        age=age,
        gender=rng.choice(["female", "male"], count),
        spend=np.digitize(rng.normal(0.4 * maturity), [-0.55, 0.65]),
        taste=np.digitize(rng.normal(-0.5 * maturity), [-0.55, 0.65]),
        activity=rng.gamma(1.2, size=count),
    )


def draw_shop(number: int, customers: Customers, visits_per_week: float, rng: np.random.Generator) -> SimulatedShop:
    """Draw the shop of this number, counted from one. Every 12th is small, and every 25th opens late."""
    category = CATEGORIES[rng.integers(len(CATEGORIES))]
    typical_basket = category.basket * rng.uniform(0.85, 1.15)
    weakness = float(np.clip(rng.normal(), -2, 2))
    size = 0.1 if number % 12 == 0 else 0.35 + rng.gamma(1.5, 0.48)

    city = (number - 1) // SHOPS_PER_CITY
    position = rng.normal(0, 0.7 * CITY_RADIUS_KM, 2)
    neighbours = np.flatnonzero(customers.city == city)
    distance = np.linalg.norm(customers.position[neighbours] - position, axis=1)
    visit_shares = customers.activity[neighbours] * np.exp(-distance / TRAVEL_KM)
    visit_shares /= visit_shares.sum()

    return SimulatedShop(
        number=number,
        city=city,
        position=position,
        category=category,
        margin=round(category.margin + rng.uniform(-0.05, 0.05), 2),
        typical_basket=typical_basket,
        baskets=_draw_baskets(typical_basket, rng),
        appeal=0.225 - 0.04 * weakness,
        weakness=weakness,
        traffic=size * visits_per_week,
        opening_week=int(rng.choice(OPENING_WEEKS)) if number % 25 == 0 else 0,
        neighbours=neighbours,
        visit_shares=visit_shares,
        audience=_audience(customers, neighbours, visit_shares),
    )


def with_regulars(shop: SimulatedShop, customers: Customers) -> SimulatedShop:
    """The shop with only its likeliest visitors, who then order about once a month."""
    frequent = np.argsort(-shop.visit_shares)[: math.ceil(shop.traffic)]
    neighbours, shares = shop.neighbours[frequent], shop.visit_shares[frequent] / shop.visit_shares[frequent].sum()
    return replace(shop, neighbours=neighbours, visit_shares=shares, audience=_audience(customers, neighbours, shares))


def coordinates(city: Ints, position: Floats) -> tuple[Floats, Floats]:
    """Latitude and longitude, with the cities a degree apart on a grid."""
    lat = 36 + city % 10 + position[:, 0] / KM_PER_DEGREE
    lon = -100 + city // 10 + position[:, 1] / (KM_PER_DEGREE * np.cos(np.radians(lat)))
    return lat.round(5), lon.round(5)


def _audience(customers: Customers, neighbours: Ints, visit_shares: Floats) -> Floats:
    audience = np.zeros((len(TASTES), len(SPENDS)))
    np.add.at(audience, (customers.taste[neighbours], customers.spend[neighbours]), visit_shares)
    return audience


def _draw_baskets(typical_basket: float, rng: np.random.Generator) -> Baskets:
    means = typical_basket * rng.uniform([0.4, 0.95, 1.6], [0.6, 1.1, 2.2])
    shapes = rng.uniform([4, 7, 5], [8, 16, 9])
    return Baskets(shares=rng.dirichlet([5, 16, 4]), shapes=shapes, scales=means / shapes)
