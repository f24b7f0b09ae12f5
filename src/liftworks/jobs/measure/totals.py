"""What both sides of a measurement share: the publisher's opening, and the way from the protocols' sums to a result."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, ValidationError

from liftworks.conventions import Conventions
from liftworks.experiments.ab.measurement import ArmTotals, Exact, Exposure, Measurement, Noisy
from liftworks.jobs.measure.coverage import Coverage
from liftworks.jobs.measure.plan import FileOptions, Measure
from liftworks.jobs.plans import Frozen, RefusalError
from liftworks.privacy.measurement import intersection_sum, noise, non_targeting
from liftworks.privacy.measurement.intersection_sum import MAX_DAY, Sums
from liftworks.privacy.measurement.terms import Terms
from liftworks.privacy.measurement.windows import Integers
from liftworks.privacy.messages import Message
from liftworks.privacy.screening import KIND_WORDS
from liftworks.tables import answer_file
from liftworks.tables.cells.amounts import to_cents
from liftworks.tables.ids import Kind, shared_kind
from liftworks.tables.sheets.headers import parse_mapping
from liftworks.tables.trials.units import MAX_LABELS

EPOCH = date(1970, 1, 1)
MAX_CLICKS = 8  # of one user in NTHR-A, whose noise grows with them
MAX_CLICK_COUNTS = 1000
Day = Annotated[int, Field(ge=0, le=MAX_DAY)]
Label = Annotated[str, Field(max_length=1000)]


class _Statement(Frozen):
    """A model that goes to the peer as one message."""

    def message(self) -> Message:
        return Message(self.kind(), {"json": self.model_dump_json()})

    @classmethod
    def kind(cls) -> str:
        return f"measure.{cls.__name__.lower()}"

    @classmethod
    def of(cls, message: Message) -> Self:
        try:
            return cls.model_validate_json(message.text("json"))
        except ValidationError:
            raise message.malformed("json", "of the expected form") from None


class Opening(_Statement):
    """The publisher's part. With a non-targeting list, each arm has a cell for each of `click_counts`."""

    ids: Kind
    simulated: bool
    advertiser: Label
    first_day: date
    last_day: date
    click_days: tuple[Day, Day, Day, Day]  # by which `CLICK_SHARES` of them were made
    arms: Annotated[dict[Label, Exposure], Field(min_length=2, max_length=MAX_LABELS)]
    click_counts: Annotated[list[Annotated[float, Field(ge=1, le=1e9)]], Field(max_length=MAX_CLICK_COUNTS)]
    capped_clicks: dict[Label, Exact]
    needs_values: bool = False

    @property
    def cells(self) -> int:
        return len(self.arms) * len(self.click_counts)


class Readiness(_Statement):
    simulated: bool
    has_values: bool
    coverage: Coverage = "whole"


def file_options(path: Path, plan: Measure, options: Mapping[str, Any]) -> tuple[dict[str, str], Conventions]:
    """A party's column mapping and answers, from its operator and from beside its file."""
    given = FileOptions(**{name: value for name, value in options.items() if name in FileOptions.model_fields})
    conventions = Conventions(**given.model_dump(exclude={"columns"}), time_zone=plan.time_zone)
    return answer_file.with_kept(path, parse_mapping(given.columns), conventions)


def check_sizes(opening: Opening, plan: Measure) -> None:
    for name, arm in opening.arms.items():
        if arm.clickers < plan.min_size:
            raise RefusalError(
                f"In the arm {name!r}, fewer than --min-size {plan.min_size} users clicked with an id that can be "
                "matched. Measure when there are more, or agree on a lower minimum."
            )


def check_kinds(publishers: Kind, ours: Kind, table: str, place: object) -> None:
    if not shared_kind(publishers, ours):
        raise RefusalError(
            f"The kinds of id differ: the clicks have {KIND_WORDS[publishers]}, and the {table} {KIND_WORDS[ours]}. "
            "Give ids of one kind.",
            place,
        )


def terms_of(plan: Measure, opening: Opening, has_values: bool) -> Terms:
    clicks = int(min(arm.clicks.total for arm in opening.arms.values()))
    cents = to_cents(plan.max_value) if plan.max_value and has_values else None
    epsilon = None if plan.no_noise else plan.epsilon
    return Terms(plan.window_days, epsilon, plan.max_conversions, cents, has_values, bool(plan.non_targeting), clicks)


def measurement_of(
    opening: Opening, ready: Readiness, terms: Terms, sums: Sums, listed: Integers | None
) -> Measurement:
    """`listed` has the counts of the non-targeting list's cells."""
    of_conversions, _, of_cents, _ = (2 * noise.variance(each) for each in intersection_sum.scales(terms, sums.caps))
    clicks, arms = np.array(opening.click_counts, float), {}
    for at, (name, exposure) in enumerate(opening.arms.items()):
        conversions, squares, cents, steps = sums.totals[at].tolist()
        parts: dict[str, Any] = {"conversions": Noisy(total=conversions, squares=squares, variance=of_conversions)}
        if terms.has_values and sums.caps.cents != 0:
            squares = steps * (sums.caps.step / 100) ** 2
            parts["value"] = Noisy(total=cents / 100, squares=squares, variance=of_cents / 100**2)
        if listed is not None:
            users = listed.reshape(len(opening.arms), -1)[at]
            variance = 2 * noise.variance(non_targeting.scale(terms)) * (clicks @ clicks)
            parts["non_target_clicks"] = Noisy(total=users @ clicks, squares=users @ clicks**2, variance=variance)
            parts["capped_clicks"] = opening.capped_clicks[name]
        arms[name] = ArmTotals(**dict(exposure), **parts)
    # Sales that follow no click do not stop when the clicks do.
    is_of_all_sales = sums.least_records > 3 * max(sums.totals[:, 0].sum(), 10)
    return Measurement(
        **opening.model_dump(include={"advertiser", "first_day", "last_day"}),
        simulated=opening.simulated or ready.simulated,
        stale=ready.coverage == "cut" or (ready.coverage != "whole" and is_of_all_sales),
        ends_with_the_clicks=ready.coverage == "just the clicks' days",
        window_days=terms.window,
        epsilon=terms.epsilon,
        max_conversions=sums.caps.conversions,
        max_value=sums.caps.cents and sums.caps.cents / 100,
        max_clicks=MAX_CLICKS if listed is not None and terms.epsilon else None,
        arms=arms,
    )
