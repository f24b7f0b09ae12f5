"""A simulated trial of ads whose conversions only the advertiser sees, with rates that are known."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from liftworks.experiments.ads.market import FIRST_DAY
from liftworks.files import staged
from liftworks.tables import write_csv
from liftworks.tables.layout import SIMULATED

ARMS = ("control", "treatment")
FILES = ("events", "conversions", "non_targeting")


@dataclass(frozen=True)
class ConversionTrial:
    """Attributes:
    clickers: In each arm.
    rates: The chance that a click converts within a week, in each arm.
    clicks: A clicker's mean number of them.
    listed: The share of each arm's clickers who are on the non-targeting list.
    strangers: Conversions that follow no click, for each one that does.
    """

    clickers: int = 1500
    rates: tuple[float, float] = (0.05, 0.1)
    clicks: float = 1.0
    listed: tuple[float, float] = (0.3, 0.1)
    strangers: float = 0.5
    days: int = 14
    seed: int = 0

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By the names in `FILES`."""
        rng, count = np.random.default_rng(self.seed), len(ARMS) * self.clickers
        ids, arms = np.array([f"user{number}@example.com" for number in range(2 * count)]), np.arange(count) % 2
        users = np.arange(count).repeat(rng.geometric(1 / self.clicks, count))
        days = FIRST_DAY + rng.integers(self.days, size=len(users))
        events = {"date": days, "id": ids[users], "arm": np.array(ARMS)[arms[users]], "event": "click"}
        costs = rng.lognormal(-0.7, 0.4, len(users)).round(2)

        converts = rng.random(len(users)) < np.array(self.rates)[arms[users]]
        others = round(self.strangers * converts.sum())
        who = np.concatenate([users[converts], rng.integers(count, 2 * count, others)])
        when = np.concatenate([days[converts], rng.choice(days, others)]) + rng.binomial(7, 0.2, len(who))
        conversions = {"id": ids[who], "date": when, "value": rng.lognormal(3.5, 0.8, len(who)).round(2)}
        listed = np.flatnonzero(rng.random(count) < np.array(self.listed)[arms])
        tables = [events | {"cost": costs}, conversions, {"id": ids[np.concatenate([listed, count + listed])]}]
        return {name: pd.DataFrame(table) for name, table in zip(FILES, tables, strict=True)}

    def write(self, folder: Path) -> list[Path]:
        with staged(folder) as scratch:
            for name, table in self.tables.items():
                write_csv(table, scratch / f"{name}.csv")
            (scratch / SIMULATED).write_text(f"This data is simulated, by liftworks: {self!r}.\n", encoding="utf-8")
        return [folder / f"{name}.csv" for name in FILES]
