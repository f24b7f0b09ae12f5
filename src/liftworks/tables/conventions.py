"""The user's answers to what a file cannot say for itself."""

import difflib
import zoneinfo
from dataclasses import dataclass
from typing import Literal, get_args

from liftworks.errors import InputError

DateOrder = Literal["auto", "dmy", "mdy", "ymd"]
DecimalMark = Literal["auto", "point", "comma"]


@dataclass(frozen=True)
class Conventions:
    """`dates` and `decimal` settle only what a column's own values leave open.

    Attributes:
        dates: The order of day, month and year in 01/02/26.
        decimal: Whether the point in 1.234, or the comma in 1,234, is the decimal mark.
        time_zone: The shops' zone, such as Europe/Berlin. Times that state another are brought to it.
    """

    dates: DateOrder = "auto"
    decimal: DecimalMark = "auto"
    time_zone: str = ""

    def __post_init__(self) -> None:
        for name, choices in [("dates", get_args(DateOrder)), ("decimal", get_args(DecimalMark))]:
            if getattr(self, name) not in choices:
                raise InputError(f"--{name} is {getattr(self, name)!r}. Choose from {', '.join(choices)}.")
        if self.time_zone and self.time_zone not in (zones := zoneinfo.available_timezones()):
            near = [zone for zone in sorted(zones) if zone.lower().endswith(self.time_zone.lower().replace(" ", "_"))]
            example = [*near, *difflib.get_close_matches(self.time_zone, zones), "Europe/Berlin"][0]
            raise InputError(f"--time-zone is {self.time_zone!r}, which is not a zone. Give a name like {example}.")


def remedy(conventions: Conventions | None, option: str, answers: list[str], rewrite: str) -> str:
    """How to settle an ambiguity. Without `conventions`, the job at hand has no such options to name."""
    if conventions is None:
        return f"Write {rewrite}."
    flags = " or ".join(f"--{option} {answer}" for answer in answers)
    return f"Say which with {flags} (in the Prefect UI and Python, the parameter {option!r}), or write {rewrite}."
