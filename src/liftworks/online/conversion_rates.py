"""Each advertiser's measured CVR, by which its bids for actions are ranked and its clicks are charged."""

from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from liftworks.errors import InputError
from liftworks.experiments.ab.measurement import FILE, Measurement
from liftworks.online import reasons
from liftworks.online.database import OnlineStore, StorageError
from liftworks.privacy.rules import Verdict

MAX_AGE_DAYS = 90


class ConversionRate(BaseModel):
    """The last measurement that could be read in a folder. It is stored, so that it outlasts the folder and the app."""

    model_config = ConfigDict(frozen=True)

    folder: str
    cvr: float | None
    why_no_cvr: str
    last_day: date  # of its clicks
    simulated: bool

    @classmethod
    def read(cls, folder: Path, advertiser: str) -> Self:
        folder = folder.expanduser().absolute()
        found = Measurement.load(folder)
        if found.advertiser not in ("", advertiser):
            raise InputError(
                f"{folder / FILE} measures the ads of {found.advertiser!r}, and not those of {advertiser!r}. "
                "Give each advertiser a folder with its own measurement."
            )
        # Such a CVR would never grow old. One day allows for time zones.
        if (found.last_day - date.today()).days > 1 and not found.simulated:
            raise InputError(
                f"{folder / FILE} has clicks up to {found.last_day}, which lies ahead. Check the log's dates, and "
                "measure again."
            )
        about = {name: getattr(found, name) for name in cls.model_fields if name != "folder"}
        return cls(folder=str(folder), **about)

    def usable(self) -> float | Verdict:
        """The CVR for today's bids, or why they are rejected."""
        if (date.today() - self.last_day).days > MAX_AGE_DAYS:
            return reasons.OLD_CVR
        return reasons.INCONCLUSIVE_CVR if self.cvr is None else self.cvr

    @property
    def problem(self) -> str:
        old = f"Its clicks, up to {self.last_day}, are more than {MAX_AGE_DAYS} days old. Measure again."
        if not isinstance(verdict := self.usable(), Verdict):
            return ""
        why = old if verdict == reasons.OLD_CVR else self.why_no_cvr
        return f"The measurement in {self.folder} gives no CVR, so bids for actions are rejected. {why}"

    def describe(self) -> str:
        return self.problem or (
            f"Bids for actions use a{' simulated' * self.simulated} CVR of {self.cvr:.2%}, "
            f"from the clicks up to {self.last_day} that were measured in {self.folder}."
        )


def click_price(bid: float, cvr: float | None) -> float:
    """A bid for an action has a `cvr`. It is paid by the click too, since the publisher never sees who converts."""
    return bid if cvr is None else bid * cvr


def save(store: OnlineStore, advertiser: str, rate: ConversionRate) -> None:
    store.execute("REPLACE INTO conversion_rates VALUES (?, ?)", advertiser, rate.model_dump_json())


def current(store: OnlineStore, advertiser: str) -> tuple[ConversionRate | None, str]:
    """What the advertiser's folder holds now. Failing that, the last good rate, and what is wrong with the folder."""
    if (row := store.row("SELECT record FROM conversion_rates WHERE advertiser = ?", advertiser)) is None:
        return None, ""
    last = ConversionRate.model_validate_json(row["record"])
    try:
        rate = ConversionRate.read(Path(last.folder), advertiser)
    except InputError as error:
        return last, f"The last good measurement stands. {error}"
    if rate != last:
        # Only over what was read, since a command may have named another folder meanwhile.
        update = "UPDATE conversion_rates SET record = ? WHERE advertiser = ? AND record = ?"
        with suppress(StorageError):  # it serves all the same, and is stored the next time
            store.execute(update, rate.model_dump_json(), advertiser, row["record"])
    return rate, ""


def status(store: OnlineStore, advertiser: str) -> list[str]:
    """What is in use and what is wrong, in sentences. Empty for an advertiser without a measurement."""
    rate, problem = current(store, advertiser)
    return list(filter(None, [rate.describe() if rate else "", problem]))
