"""The plan of a measurement of conversions. What each party does is in `publisher` and `advertiser`."""

import math
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from liftworks.conventions import Conventions, DateOrder, DecimalMark
from liftworks.id_options import IdOptions
from liftworks.jobs.plans import Disclosure, Name, Plan, PrivacyCost
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.settings import Cli, MustBe, Options, whole_number

MAX_WINDOW = 90

EVENTS, CONVERSIONS, NON_TARGETING = "events", "conversions", "non_targeting"


def _as_in_conventions(name: str) -> object:
    return Field(description=Conventions.model_fields[name].description)


class FileOptions(Options):
    """What a party's own file leaves open. An advertiser that serves keeps them in an answers.yaml beside it."""

    columns: Annotated[list[str] | None, Cli("--column")] = None
    """Headers that are not recognised, each as OUR_NAME=YOUR_HEADER, such as value=Total."""

    dates: Annotated[DateOrder, _as_in_conventions("dates")] = "auto"
    decimal: Annotated[DecimalMark, _as_in_conventions("decimal")] = "auto"
    encoding: Annotated[str, _as_in_conventions("encoding")] = ""
    answers: Annotated[list[str] | None, Cli("--answer"), _as_in_conventions("answers")] = None


class TrialOptions(FileOptions):
    """The settings of a measurement that concern the publisher alone."""

    control: Annotated[str, Cli(required=True)] = "control"
    """The arm that the others are compared with."""

    ads_of: str = ""
    """The advertiser whose ads are measured, where the log has those of several. Empty tries the peer's name."""

    primary: Literal["cvr", "cpa", "roas", "nthr_a", "ctr"] = "cvr"
    """The metric that decides the trial."""

    split: str = ""
    """The planned shares, as ARM=SHARE,ARM=SHARE. Empty is equal shares."""

    day: str = ""
    """How far the trial has come, as 3/14. Empty takes it to be under way if the log reaches to the last few days."""


class MeasureOptions(IdOptions):
    """The settings of a measurement that the parties agree on."""

    window_days: Annotated[int, whole_number(0, MAX_WINDOW)] = 7
    """A conversion counts if its user clicked on that day, or up to so many days before."""

    epsilon: Annotated[float, Field(ge=0.1, le=20)] = 2.0
    """What a run may show of one user, as differential privacy's epsilon. Less means more noise."""

    privacy_budget: Annotated[float, Field(ge=0.1, le=1000)] = 8.0
    """The epsilon that all the runs under a contract may spend together."""

    no_noise: bool = False
    """Add no noise and choose no caps. The totals are then exact, and two runs can show who converted."""

    max_conversions: Annotated[int | None, whole_number(1, 100)] = None
    """The most conversions that one user counts for. Unset is chosen privately from the advertiser's data."""

    max_value: Annotated[float | None, MustBe("an amount from 0.01 to 1e10", lambda x: 0.01 <= x <= 1e10)] = None
    """The most value that one user counts for. Unset is chosen in the same way."""

    min_size: Annotated[int, whole_number(1, 1_000_000)] = 100
    """An arm with fewer users who clicked is not measured."""

    time_zone: Annotated[str, Field(max_length=64)] = ""
    """The zone, such as Europe/Berlin, in which both sides' times become days. Empty keeps the days as written."""


class Measure(MeasureOptions, Plan):
    """Both parties learn each arm's conversions and their value, and neither learns whose they are."""

    kind = "measure"
    sides: ClassVar = {role: f"liftworks.jobs.measure.{role}:measure" for role in (PUBLISHER, ADVERTISER)}
    inputs: ClassVar = {EVENTS: PUBLISHER, CONVERSIONS: ADVERTISER, NON_TARGETING: ADVERTISER}
    options = TrialOptions
    first_defaults: ClassVar = {}
    takes_masks = False

    events: Name
    conversions: Name
    non_targeting: Name | None = None

    @model_validator(mode="after")
    def _allows_a_run(self) -> Self:
        if not self.no_noise and self.privacy_budget < self.epsilon:
            raise ValueError(f"a privacy_budget of {self.privacy_budget:g} allows no run at epsilon {self.epsilon:g}")
        return self

    def privacy_cost(self) -> PrivacyCost | None:
        return None if self.no_noise else PrivacyCost(self.epsilon, self.privacy_budget)

    def disclosure(self, names: Mapping[str, str]) -> Disclosure:
        publisher, advertiser, noisy = names[PUBLISHER], names[ADVERTISER], not self.no_noise
        blurred = ", blurred by noise from each party" * noisy
        listed = f", and how many clicks came from people on {self.non_targeting!r}" * bool(self.non_targeting)
        both = f"For each arm: the number of conversions, their value, and how those vary{listed}{blurred}."
        learns = {
            PUBLISHER: [
                both,
                f"How many rows {advertiser} brings{', blurred too' * noisy}. Without noise: whether any has a value, "
                "and whether the file seems to lack days. Not who converted.",
            ],
            ADVERTISER: [
                both,
                "Without noise: over which days the clicks were made, and each arm's name, users, clicks and cost, "
                "with how those vary" + " and how many people clicked once, twice and so on" * bool(listed) + ". "
                "Not who clicked.",
            ],
        }
        caps = [
            f"at most {cap:,.10g} {what}" if cap else f"{kind} up to a cap that is chosen from the data, and shown"
            for cap, what, kind in [
                (self.max_conversions, "conversions", "conversions"),
                (self.max_value, "in value", "value"),
            ]
            if cap or noisy
        ]
        purpose = (
            f"The parties count the rows of {advertiser}'s {self.conversions!r} that came up to {self.window_days} "
            f"days after a click in {publisher}'s {self.events!r}, in each arm of a trial. An arm in which fewer than "
            f"{self.min_size:,} people clicked is not measured. On its own machine, each party also reads the columns "
            "that it does not select, such as an order's status, only to tell which rows and amounts count."
        ) + f" One person counts for {', and for '.join(caps)}." * bool(caps)
        if not noisy:
            exact = "There is NO NOISE. By leaving one person out and running again, either party learns whether that"
            return Disclosure(purpose, learns, [f"{exact} person clicked and converted, and for how much."])
        runs = int(self.privacy_budget / self.epsilon + 1e-9)
        cautions = [
            f"Each run spends epsilon {self.epsilon:g} of a privacy budget of {self.privacy_budget:g}, so the contract "
            f"allows {runs:,}. One run can raise the odds of a guess about one person {math.exp(self.epsilon):,.3g} "
            "times at most, and further runs multiply that. Every new contract is a new budget.",
            "The noise protects people from a party that runs the software as it is, on any tables that it likes. It "
            "does not protect them from one that changes the software.",
        ]
        return Disclosure(purpose, learns, cautions)


PLANS = [Measure]
