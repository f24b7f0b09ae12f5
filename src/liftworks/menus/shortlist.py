"""Searches one shop's menus, and keeps those worth considering."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liftworks.menus.alternatives import different
from liftworks.menus.budget import undominated
from liftworks.menus.request import Request
from liftworks.menus.rules import Rules, SearchSpace
from liftworks.menus.search import SEARCHES
from liftworks.menus.search.scoring import Score, best_of, top
from liftworks.menus.shop import ForecastCache, Forecasts, Shop, Shortlist, ValuedMenu, windfall
from liftworks.menus.valuation import Gains, Valuation
from liftworks.tiers import Menu, moved_to

ALTERNATIVES = 5
FINALISTS = 15  # the search's best, which are valued again by all of the model's draws
PRICES = (0.4, 1.0, 2.0)  # under a budget: the returns asked of a unit of discount, to find cheaper menus
FRONTIER = 60  # menus kept for the budget to choose among
LOSS_PENALTY = 5.0  # in net GMV, for each unit of profit lost: steep, but a climb can still follow the boundary
NOTICEABLE = 0.015  # what a menu must add to baskets, as a share, to be worth naming where none is expected to pay
SHORTFALL_PENALTY = 3.0
NEARBY = (-2, -1, 1, 2)  # steps of a threshold


def space_of(shop: Shop, rules: Rules, request: Request) -> SearchSpace:
    near = replace(rules, max_rate=min(rules.max_rate, shop.deepest))
    return SearchSpace(near, shop.lowest, shop.highest, shop.current or (), request.max_change, shop.delivery_fee)


def shortlist(shop: Shop, forecasts: Forecasts, rules: Rules, request: Request) -> Shortlist:
    """Menus to apply if any is sure enough of a gain, and otherwise the ones most worth a trial."""
    search = _Search(shop, forecasts, rules, request)
    if not shop.active or shop.id in request.locked:
        return search.listing([], trial=False)
    known = shop.measured and rules.kind in shop.kinds_seen
    if known and (sure := search.listing(search.menus(trial=False), trial=False)).worthwhile:
        return sure
    if (test_candidates := search.listing(menus := search.menus(trial=True), trial=True)).worthwhile:
        return test_candidates
    nearest = search.nearest_to_paying()
    if (shop.evidence != "assumed" and rules.kind in shop.kinds_seen) or not nearest:
        return replace(test_candidates, near_miss=next(iter(search.options(nearest[:1])), None))
    # That the prior's centre does not pay is no reason to leave a market untried: its range holds responses that do.
    return replace(search.listing([*nearest[:1], *menus], trial=True), test_menus=search.options(nearest))


def shortlist_of(
    menus: Sequence[Menu], shop: Shop, forecasts: Forecasts, rules: Rules, request: Request, *, trial: bool
) -> Shortlist:
    """Of menus that were chosen elsewhere."""
    return _Search(shop, forecasts, rules, request).listing(menus, trial)


class _Search:
    def __init__(self, shop: Shop, forecasts: Forecasts, rules: Rules, request: Request) -> None:
        self.shop, self.request, self.space = shop, request, space_of(shop, rules, request)
        self.cache = ForecastCache(forecasts.search)
        self.forecasts = forecasts._replace(review=ForecastCache(forecasts.review))
        self.guarded = request.objective == "gmv-no-loss"
        # Seeded by the shop, so that its answer does not depend on its batch or its worker.
        self.rng = np.random.default_rng([request.seed, zlib.crc32(shop.id.encode())])

    def menus(self, trial: bool) -> list[Menu]:
        """The best menu, real alternatives to it, no campaign, and under a budget the best menus at lower costs."""
        valuation, request = Valuation(self.shop, self.request, trial), self.request

        def score_at(price: float) -> Score:
            def score(menus: Sequence[Menu]) -> np.ndarray:
                gains = valuation.gains(self.cache, menus)
                loss = (not trial) * gains.risk - self.guarded * gains.profit.clip(max=0)
                return gains.value - price * gains.cost - LOSS_PENALTY * loss

            return score

        score, prices = score_at(0), (0,) if request.budget is None else (0, *PRICES)
        leader = best_of([SEARCHES[request.search](self.space, score_at(price), self.rng) for price in prices], score)

        # Only a search's result may lead, not whatever it valued on the way: that would flatter the paper's searches.
        tried = top([leader, *filter(self.space.allows, self.cache.weeks)], score, len(self.cache.weeks))
        tried = tried[tried.index(leader) :]
        ranked = self._allowed(tried, valuation.gains(self.cache, tried))
        finalists = list(dict.fromkeys([*ranked[:FINALISTS], *different(ranked, self.shop, ALTERNATIVES + 1), ()]))
        gains = valuation.gains(self.forecasts.review, finalists)
        values = dict(zip(finalists, gains.value, strict=True))
        risky = dict(zip(finalists, (not trial) * gains.risk > 0, strict=True))
        best = sorted(self._allowed(finalists, gains), key=lambda menu: (risky[menu], -values[menu]))
        menus = different([*best, *tried], self.shop, ALTERNATIVES)
        if request.budget is not None and ranked:
            gains = valuation.gains(self.cache, ranked)
            frontier = undominated(gains.cost, gains.value)
            cheaper = [ranked[i] for i in frontier[np.linspace(0, len(frontier) - 1, FRONTIER).astype(int)]]
            menus += self._allowed(cheaper, valuation.gains(self.forecasts.review, cheaper))
        return [*menus, ()]

    def listing(self, menus: Sequence[Menu], trial: bool) -> Shortlist:
        shop, valuation = self.shop, Valuation(self.shop, self.request, trial)
        others = [menu for menu in dict.fromkeys(menus) if menu != (shop.current or ())]
        options = valuation.options(self.forecasts, others)
        return Shortlist(
            shop,
            None if shop.current is None else options[0],
            sorted(options, key=lambda option: -option.value),
            len(self.cache.weeks),
            locked=shop.id in self.request.locked,
            margin=valuation.margin,
            guarded=self.guarded,
            trial=trial,
            nearby={
                menu: self._nearby(menu, valuation) for menu in (*others[:1], shop.current) if menu and shop.active
            },
        )

    def nearest_to_paying(self) -> list[Menu]:
        """Of the menus that add noticeably to baskets, those whose response earns back the most of their windfall."""
        valuation, current = Valuation(self.shop, self.request, trial=True), self.shop.current or ()
        wanted = max(1.0, NOTICEABLE * self.cache([current]).gross[0, 0])
        windfalls: dict[Menu, float] = {}

        def score(menus: Sequence[Menu]) -> np.ndarray:
            gains = valuation.gains(self.cache, menus)
            given = gains.cost
            if by_tier := self.forecasts.by_tier:
                if new := [menu for menu in dict.fromkeys([current, *menus]) if menu not in windfalls]:
                    windfalls.update(zip(new, map(windfall, by_tier(new)), strict=True))
                given = np.array([windfalls[menu] - windfalls[current] for menu in menus])
            change = gains.profit if self.guarded else gains.value
            return change / given.clip(min=wanted / 10) - SHORTFALL_PENALTY * (1 - gains.gross / wanted).clip(min=0)

        SEARCHES[self.request.search](self.space, score, self.rng)
        tried = top(filter(self.space.allows, filter(None, self.cache.weeks)), score, len(self.cache.weeks))
        adding = [
            menu for menu, gross in zip(tried, valuation.gains(self.cache, tried).gross, strict=True) if gross > 0
        ]
        return different(adding, self.shop, ALTERNATIVES)

    def options(self, menus: Sequence[Menu]) -> list[ValuedMenu]:
        return Valuation(self.shop, self.request, trial=True).options(self.forecasts, menus)[1:]

    def _allowed(self, menus: Sequence[Menu], gains: Gains) -> list[Menu]:
        return [menu for menu, profit in zip(menus, gains.profit, strict=True) if profit >= 0 or not self.guarded]

    def _nearby(self, menu: Menu, valuation: Valuation) -> list[ValuedMenu]:
        """The menu with each of its thresholds in turn a little lower or higher."""
        step, shop = self.space.rules.threshold_step, self.shop
        moved = [
            (*menu[:i], moved_to(tier, tier[0] + steps * step), *menu[i + 1 :])
            for i, tier in enumerate(menu)
            for steps in NEARBY
            if shop.lowest <= tier[0] + steps * step <= shop.highest
        ]
        known = [menu for menu in moved if self.space.rules.in_order(menu) and 0 < menu[0][1] < menu[0][0]]
        return valuation.options(self.forecasts, known)[1:]
