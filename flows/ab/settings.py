"""The settings of each flow of `liftworks ab`."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from liftworks.errors import InputError
from liftworks.experiments.ab.split import parse_split
from liftworks.flows.settings import OutFolder, ReaderSettings
from liftworks.menus.options import DiscountLimit, Margin, amount
from liftworks.settings import Cli, MustBe, Seed, Settings, whole_number

MAX_WEEKS = 104

ProfitMargin = Annotated[
    Margin, Field(description="For profit: the margin on baskets of shops that have none in the data.")
]


class DesignSettings(DiscountLimit, ReaderSettings):
    data: Annotated[str, Cli(argument="DATA")] = ""
    """A folder of tables, or one file of visits or orders; to split traffic, a log of ad events or a list of ids. In
    the UI, empty is a simulated sample."""

    menus: str = ""
    """The menus to try, such as the menus.csv of a recommendation."""

    start: Annotated[str, Cli(required=True)] = ""
    """The trial's first day, as 2026-03-31. In the UI, empty is the day after the log."""

    weeks: Annotated[int | None, whole_number(1, MAX_WEEKS)] = None
    """The trial's length. Unset is what it needs, from 4 to 12 where that will do."""

    out: OutFolder = "trial"

    split: str = "control=0.5,treatment=0.5"
    """The arms and their shares, as ARM=SHARE,ARM=SHARE."""

    control: str = ""
    """The arm that changes nothing. Empty is the one called control, or the first."""

    vary: bool = False
    """Treated shops go through their three menus week by week, so that the next model learns more."""

    traffic: bool = False
    """Split users by a hash of their ids, in place of shops."""

    lift: Annotated[float | None, MustBe("a share of up to 1, such as 0.05 for 5%", lambda x: 0 < abs(x) <= 1)] = None
    """The lift to detect. Unset is what the menus predict."""

    seed: Seed = 0

    by: Literal["auto", "shop", "customer", "period"] = "auto"
    """What is randomised in a trial of menus. auto is the most sensitive design that the log allows."""

    washout: Annotated[int | None, whole_number(0, 7 * MAX_WEEKS)] = None
    """By period: the days after a switch that are not counted. Unset goes by how soon customers return."""

    learn: bool = False
    """In place of given menus, try those that would teach the model most."""

    budget: Annotated[float | None, amount(0, in_cents=False)] = None
    """With learn: the most that a week's discounts are expected to rise. Unset is 3% of sales."""

    @property
    def first_day(self) -> date | None:
        try:
            day = date.fromisoformat(self.start.strip()) if self.start else None
        except ValueError:
            day = date.min
        if day and not 1971 <= day.year < 2200:
            raise InputError(f"--start is {self.start!r}. Write the first day like 2026-03-31.")
        return day

    @model_validator(mode="after")
    def _is_one_kind_of_trial(self) -> Self:
        first_day, of_menus = self.first_day, self.menus or self.vary or self.learn or self.by != "auto"
        parse_split(self.split)
        if self.traffic and (of_menus or not self.data or not first_day):
            raise InputError("--traffic needs DATA (ad events, or a list of ids) and --start, and takes no menus.")
        if (self.learn and self.menus) or (self.data and not (self.menus or self.traffic or self.learn)):
            raise InputError(
                "Give the menus to try with --menus, or have them chosen with --learn, or split users with --traffic."
            )
        if self.budget is not None and not self.learn:
            raise InputError("--budget goes with --learn. For given menus, set it when you recommend them.")
        return self


class EvaluateSettings(ReaderSettings):
    data: Annotated[str, Cli(argument="DATA")] = ""
    """A table of outcomes with an arm on each row, a log of ad events, or with an assignment a folder or file of
    visits. In the UI, empty is a simulated sample."""

    control: str = ""
    """The arm that the others are compared with. Empty takes it from the design."""

    out: OutFolder = "trial-results"

    assignment: str = ""
    """A table of units and their arms, such as the assignment.csv of a design."""

    arm: str = "arm"
    """The column of arms."""

    unit: str = ""
    """The column of what was randomised. Empty finds it, or asks."""

    preset: Literal["auto", "shops", "ads"] = "auto"
    """A set of metrics. With no metric of your own, auto is the set that the data has the columns for."""

    metrics: Annotated[list[str] | None, Cli("--metric")] = None
    """Metrics of your own, each as COLUMN or NAME=NUMERATOR/DENOMINATOR."""

    lower_is_better: list[str] | None = None
    """Those of your own metrics that should fall."""

    primary: str = ""
    """The metric that decides the trial. Empty is the design's, or gmv, or ctr, or your first."""

    split: str = ""
    """The planned shares, as ARM=SHARE,ARM=SHARE. Empty is the design's, or else equal shares."""

    design: Literal["randomised", "observational"] = "randomised"
    """With a before period, randomised uses CUPED, and observational a difference in differences."""

    segments: Annotated[list[str] | None, Cli("--segment")] = None
    """Columns, such as city, to give results for each value of."""

    empty: Literal["ask", "unknown", "zero"] = "ask"
    """What an empty cell of a table of outcomes means. A unit with an unknown one is left out of its metrics."""

    non_targeting: str = ""
    """For NTHR from ad events: a list of ids, or the folder of an audience match."""

    margin: ProfitMargin = None

    day: str = ""
    """How far a trial has come, as 3/14, where its data does not tell."""

    conversion_window: Annotated[int, whole_number(0, 365)] = 30
    """The most days from a click to a conversion that counts for it."""


class MonitorSettings(Settings):
    data: str = ""
    """The log of visits or ad events, where it is exported afresh each day."""

    trial: str = ""
    """The folder that the trial's design wrote. The results go there too."""

    margin: ProfitMargin = None
    time_zone: Annotated[str, Field(description=ReaderSettings.model_fields["time_zone"].description)] = ""
