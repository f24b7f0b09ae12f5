"""What a private measurement of conversions leaves with both parties: each arm's totals, as measurement.json."""

import math
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from liftworks.errors import InputError
from liftworks.files import check_format, staged

FILE, FORMAT = "measurement.json", 1
OPEN_SHARE = 0.2  # of the clicks; with more whose windows are open, a slow arm would look like a poor one
CLEAR_ERRORS = 3  # a count of conversions is usable once it is so many standard errors above zero

Size = Annotated[float, Field(ge=0)]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Exact(_Stored):
    """A sum over an arm's users that the publisher knows, and the sum of their squares."""

    total: Size
    squares: Size


class Noisy(_Stored):
    """The same for what neither party knows alone. `variance` is that of the noise in `total`."""

    total: float
    squares: float
    variance: Size


class Exposure(_Stored):
    """The publisher's part of an arm. Money is in units, and is None if the log has no costs."""

    users: Annotated[int, Field(ge=0)]
    clickers: Annotated[int, Field(ge=0)]
    clicks: Exact
    open_clicks: Annotated[int, Field(ge=0)]  # whose windows had not closed on the day of measuring
    spend: Exact | None


class ArmTotals(Exposure):
    conversions: Noisy
    value: Noisy | None = None
    capped_clicks: Exact | None = None  # of which the next are a share
    non_target_clicks: Noisy | None = None

    @property
    def cvr(self) -> float:
        return max(self.conversions.total, 0) / max(self.clicks.total, 1)


class Measurement(_Stored):
    """`epsilon` is None where no noise was added, and a cap is None where there was none.

    `max_value` is zero where too few users had a value to choose it by. `stale` conversions lack some of the days.
    """

    format: int = FORMAT
    simulated: bool
    advertiser: str  # as the log names it, if it does
    first_day: date
    last_day: date
    window_days: int
    epsilon: float | None
    max_conversions: int | None
    max_value: float | None
    max_clicks: int | None = None
    stale: bool = False
    ends_with_the_clicks: bool = False
    arms: Annotated[dict[str, ArmTotals], Field(min_length=1)]

    @property
    def why_pending(self) -> str:
        """Empty unless too many conversions are still to come."""
        share = sum(arm.open_clicks for arm in self.arms.values()) / self._clicks
        closed = self.last_day + timedelta(days=self.window_days + 1)
        if share > OPEN_SHARE:
            return f"{share:.0%} of the clicks can still convert. Measure again from {closed}."
        return self.stale * (
            f"The conversions seem to lack some days. Export all from {self.first_day} until {closed}, and measure "
            "again. If none is missing, the advertiser gives --answer export=complete."
        )

    @property
    def why_no_cvr(self) -> str:
        variance = sum(arm.conversions.variance for arm in self.arms.values()) + max(self._conversions, 0)
        is_hidden = self._conversions <= CLEAR_ERRORS * math.sqrt(variance)
        return self.why_pending or "There are too few conversions to tell from chance and noise." * is_hidden

    @property
    def cvr(self) -> float | None:
        """Of all arms together, if it is fit to price a click by."""
        return None if self.why_no_cvr else self._conversions / self._clicks

    @property
    def _clicks(self) -> float:
        return max(sum(arm.clicks.total for arm in self.arms.values()), 1)

    @property
    def _conversions(self) -> float:
        return sum(arm.conversions.total for arm in self.arms.values())

    @classmethod
    def load(cls, folder: Path) -> Self:
        class Versioned(BaseModel):
            format: int

        remedy = "Give the folder that `liftworks conversions measure` wrote."
        try:
            text = (folder / FILE).read_bytes()
            check_format(folder / FILE, Versioned.model_validate_json(text).format, FORMAT)
            return cls.model_validate_json(text)
        except OSError as error:
            raise InputError(f"Cannot read {folder / FILE}: {error.strerror}. {remedy}") from None
        except ValidationError:
            raise InputError(f"{folder / FILE} is damaged. {remedy}") from None

    def save(self, folder: Path) -> None:
        with staged(folder) as scratch:
            (scratch / FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
