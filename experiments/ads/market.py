"""One publisher and one advertiser: their files, and the true chances behind them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from liftworks.experiments.ads import population
from liftworks.files import staged
from liftworks.tables import write_csv
from liftworks.tables.layout import SIMULATED

FIRST_DAY = np.datetime64("2025-01-06")
ADVERTISER_ONLY = 0.2  # users that the publisher has never seen, as a share of those that it has

# Each part has a stream of its own, so that asking for one never changes another.
_USERS, _ADS, _SHARING, _DAYS, _REQUESTS = range(5)


class AdFiles(NamedTuple):
    """What `AdMarket.write` writes. Every id is an e-mail address, under the header `id`."""

    publisher_ids: Path  # all the publisher's users
    targeting: Path
    non_targeting: Path
    publisher: Path  # impressions, with `clicked`
    advertiser: Path  # one row a user


@dataclass(frozen=True)
class AdMarket:
    """A simulated publisher that shows the ads of a sports shop. The same settings always give the same market.

    The shop knows how keen its users are and which sport they like, and both raise clicks. It wants new customers:
    those that it already has (its non-targeting list) click eagerly and almost never convert.

    Attributes:
        users: How many the publisher has.
        shared: The share of them that the advertiser knows too.
        daily_impressions: Logged each day, with ads chosen at random. A longer log begins with the shorter one.
        base_rate: The chance that an ordinary user clicks an ad on a topic that is not theirs.
    """

    users: int = 4000
    shared: float = 0.7
    ads: int = 20
    days: int = 10
    daily_impressions: int = 2000
    base_rate: float = 0.04
    seed: int = 0

    @property
    def publisher_ids(self) -> pd.Index:
        return self._users.index[: self.users]

    @property
    def targeting(self) -> pd.Index:
        """The advertiser's users that are not yet customers, and have been back to it."""
        known = self._known_to_advertiser
        return known.index[~known["is_customer"] & (known["sessions"] >= 4)]

    @property
    def non_targeting(self) -> pd.Index:
        """The advertiser's customers, as far as it knows their addresses."""
        known = self._known_to_advertiser
        return known.index[known["is_customer"]]

    def advertiser_table(self) -> pd.DataFrame:
        return self._known_to_advertiser[population.ADVERTISER_FEATURES].reset_index()

    def publisher_table(self) -> pd.DataFrame:
        """The log: one row an impression, with `clicked`."""
        days = []
        for day in range(self.days):
            rng = self._rng(_DAYS, day)
            visitors = self._visitors(self.daily_impressions, rng)
            rows = self._rows(visitors, rng.integers(self.ads, size=len(visitors)), day)
            days.append(rows.assign(clicked=(rng.random(len(rows)) < self.click_chance(rows)).astype(int)))
        return pd.concat(days, ignore_index=True)

    def requests(self, count: int, candidates: int = 5) -> pd.DataFrame:
        """Visits on the day after the log. Each is a run of `candidates` rows: the ads that could be shown."""
        rng = self._rng(_REQUESTS)
        ads = rng.random((count, self.ads)).argsort(axis=1)[:, :candidates]
        return self._rows(self._visitors(count, rng).repeat(ads.shape[1]), ads.ravel(), self.days)

    def click_chance(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        """The truth for rows with `id` and `ad_id`."""
        user, ad = self._users.loc[rows["id"]], self._ads.loc[rows["ad_id"]]
        own_pull = (user["readiness"] + 0.8 * user["interest"] + 0.7 * user["is_customer"]).to_numpy()
        suits = user["taste"].to_numpy() == ad["topic"].to_numpy()
        return expit(np.log(self.base_rate / (1 - self.base_rate)) + own_pull + ad["appeal"].to_numpy() + 1.2 * suits)

    def conversion_chance(self, rows: pd.DataFrame) -> NDArray[np.float64]:
        """The true chance that a click on such a row brings a new customer."""
        user, ad = self._users.loc[rows["id"]], self._ads.loc[rows["ad_id"]]
        suits = user["taste"].to_numpy() == ad["topic"].to_numpy()
        return expit(-2.2 + 0.7 * user["interest"].to_numpy() + 0.5 * suits - 3 * user["is_customer"].to_numpy())

    def write(self, folder: Path | str) -> AdFiles:
        """Write both parties' files as CSV, with a note that they are simulated."""
        tables = {
            "publisher_ids": self.publisher_ids.to_frame(),
            "targeting": self.targeting.to_frame(),
            "non_targeting": self.non_targeting.to_frame(),
            "publisher": self.publisher_table(),
            "advertiser": self.advertiser_table(),
        }
        with staged(Path(folder)) as scratch:
            for name, table in tables.items():
                write_csv(table, scratch / f"{name}.csv")
            note = f"This data is simulated, by liftworks.experiments.ads.{self!r}.\n"
            (scratch / SIMULATED).write_text(note, encoding="utf-8")
        return AdFiles(**{name: Path(folder, f"{name}.csv") for name in tables})

    @cached_property
    def _users(self) -> pd.DataFrame:
        return population.draw_users(self.users + round(ADVERTISER_ONLY * self.users), self._rng(_USERS))

    @cached_property
    def _ads(self) -> pd.DataFrame:
        return population.draw_ads(self.ads, self._rng(_ADS))

    @cached_property
    def _known_to_advertiser(self) -> pd.DataFrame:
        rng = self._rng(_SHARING)
        known = rng.random(len(self._users)) < self.shared
        known[self.users :] = True
        return self._users[known].sample(frac=1, random_state=rng)

    def _visitors(self, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        activity = self._users["activity"].to_numpy()[: self.users]
        return rng.choice(self.users, count, p=activity / activity.sum())

    def _rows(self, users: NDArray[np.intp], ads: NDArray[np.intp], day: int) -> pd.DataFrame:
        user = self._users[population.PUBLISHER_FEATURES].iloc[users].reset_index()
        ad = self._ads[population.AD_FEATURES].iloc[ads].reset_index()
        return pd.concat([user.assign(date=str(FIRST_DAY + day)), ad], axis=1)

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])
