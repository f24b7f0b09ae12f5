"""The user's answers to what a file cannot say for itself."""

import difflib
import shlex
import zoneinfo
from typing import Annotated, Literal, Self

from pydantic import model_validator

from liftworks.errors import InputError
from liftworks.settings import Cli, MustBe, Settings

DateOrder = Literal["auto", "dmy", "mdy", "ymd"]
DecimalMark = Literal["auto", "point", "comma"]

# What `--answer` takes. A question without choices takes any text, any number of times.
QUESTIONS: dict[str, tuple[str, ...]] = {
    "sale": (),
    "void": (),
    "refund": (),
    "ignore": (),
    "amounts": ("line", "order"),
    "discounts": ("line", "order"),
    "cancels": ("line", "order"),
    "basket": ("gross", "net"),
    "tax": ("included", "excluded"),
    "repeats": ("drop", "keep"),
    "swapped": ("yes", "no"),
    "percentages": ("fraction", "percent"),
    "limited": (),
    "unlimited": (),
    "above": ("skip",),
    "before": (),
    "rows": ("units",),
    "crossovers": ("drop",),
    "buyers": ("only",),
    "yeses": ("once", "count"),
    "export": ("complete",),
}


class Conventions(Settings):
    dates: DateOrder = "auto"
    """The order of day, month and year in dates such as 01/02/26, where no row settles it."""

    decimal: DecimalMark = "auto"
    """The decimal mark in amounts such as 1.234, where no row settles it."""

    time_zone: str = ""
    """The shops' zone, such as Europe/Berlin, for times in UTC or with an offset. Empty keeps their days."""

    encoding: str = ""
    """The encoding of text files, such as cp1250. Empty detects it."""

    delivery_fee: Annotated[float | None, MustBe("an amount above 0, such as 4.95", lambda fee: 0.01 <= fee < 1e12)] = (
        None
    )
    """What shops charge for delivery, and so what free delivery is worth. Unset goes by the log's delivery_paid."""

    answers: Annotated[list[str] | None, Cli("--answer")] = None
    """Answers to what the reader asks, each as QUESTION=ANSWER, such as sale=Packed."""

    @model_validator(mode="after")
    def _are_known(self) -> Self:
        if self.time_zone and self.time_zone not in (zones := zoneinfo.available_timezones()):
            near = [zone for zone in sorted(zones) if zone.lower().endswith(self.time_zone.lower().replace(" ", "_"))]
            example = [*near, *difflib.get_close_matches(self.time_zone, zones), "Europe/Berlin"][0]
            raise InputError(f"--time-zone is {self.time_zone!r}, which is not a zone. Give a name like {example}.")
        try:
            "a".encode(self.encoding or "ascii")
        except (LookupError, ValueError):
            raise InputError(f"--encoding is {self.encoding!r}, which is unknown. Give a name like cp1250.") from None
        for entry in self.answers or ():
            question, _, answer = (part.strip() for part in entry.partition("="))
            if question not in QUESTIONS or not answer:
                raise InputError(f"--answer is {entry!r}. Write QUESTION=ANSWER, for one of {', '.join(QUESTIONS)}.")
            if QUESTIONS[question] and answer not in QUESTIONS[question]:
                raise InputError(f"--answer is {entry!r}. Choose from {', '.join(QUESTIONS[question])}.")
        return self

    def all_of(self, question: str) -> list[str]:
        entries = (entry.partition("=") for entry in self.answers or ())
        return [answer.strip() for asked, _, answer in entries if asked.strip() == question]

    def answer(self, question: str) -> str:
        """The last one given; empty if there is none."""
        return ["", *self.all_of(question)][-1]


def option(question: str, answer: str, flag: str = "answer") -> str:
    """As it is typed in a shell."""
    return f"--{flag} {shlex.quote(f'{question}={answer}')}"


def remedy(conventions: Conventions | None, name: str, answers: list[str], rewrite: str) -> str:
    """How to settle an ambiguity. Without `conventions`, the job at hand has no such options to name."""
    if conventions is None:
        return f"Write {rewrite}."
    flags = " or ".join(option(name, answer) if name in QUESTIONS else f"--{name} {answer}" for answer in answers)
    parameter = "answers" if name in QUESTIONS else name
    return f"Say which with {flags} (in the Prefect UI and Python, the parameter {parameter!r}), or write {rewrite}."
