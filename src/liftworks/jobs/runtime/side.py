"""One party's side of a job, as its child process sees it."""

import gc
import hashlib
import shutil
import signal
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from resource import RUSAGE_SELF, getrusage
from sys import platform
from typing import TYPE_CHECKING, Any, TypeVar

from liftworks import environment
from liftworks.jobs.authorise import as_selected
from liftworks.jobs.language.program import Selection
from liftworks.jobs.plans import Job, RefusalError
from liftworks.jobs.runtime.child import private_channel, send_report
from liftworks.jobs.runtime.error_reports import error_to_report
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import Role, play, receive
from liftworks.transport.channel import Channel

if TYPE_CHECKING:
    from liftworks.tables.sheets.masked import Source

T = TypeVar("T")


@dataclass(frozen=True)
class Side:
    job: Job
    role: str
    links: Mapping[str, Channel]  # to each other role
    tables: Mapping[str, "Source"]  # as the contract selects and masks them
    selections: Mapping[str, Selection]  # how
    most_ids: int  # that the contract allows on any list
    scratch: Path  # private, and deleted when the job ends
    out: Path  # for files that outlast the job; it may not exist yet
    options: Mapping[str, Any]  # from this party's own operator, and never sent
    _parent: Channel = field(repr=False)
    signed: Mapping[str, Any] = field(default_factory=dict)  # the step's settings, as the contract holds them

    @property
    def masks(self) -> str:
        """A short name for this side's hashes and buckets, which a model must meet again. Empty if there are none."""
        masks = [mask for table in self.selections.values() for mask in table.masks if mask.kind != "drop"]
        spelt = "".join(sorted(mask.model_dump_json() for mask in masks))
        return hashlib.sha256(spelt.encode()).hexdigest()[:16] if masks else ""

    def check_masks(self, model: str, trained_with: str) -> None:
        """Columns under other masks would give wrong chances without a sign."""
        if trained_with != self.masks:
            raise RefusalError(
                f"{model} was trained with other hashes or buckets on the {self.role}'s columns. "
                "Agree on a program with the masks of its training, or train again."
            )

    def play(self, role: Role[T]) -> T:
        return play(role, self.links)

    def expect(self, role: str, kind: str) -> Message:
        """The next message from a role, which must be of this kind."""
        return receive(self.links[role], role, kind)

    def spend(self) -> None:
        """Returns once the plan's privacy cost is on this party's record. If the budget is spent, the job ends."""
        send_report(self._parent, "spend")
        receive(self._parent, "parent process", "spent")

    def say(self, line: str) -> None:
        """A line for this party's log. It must hold no id."""
        send_report(self._parent, "line", line=line)

    def progress(self, share: float, detail: str) -> None:
        send_report(self._parent, "progress", share=share, detail=detail)


def run(parent: Channel, orders: dict[str, Any]) -> None:
    """Play the side that `supervision` has ordered, report how it ended, and wait to be dismissed."""
    scratch = Path(orders["scratch"])
    try:
        side = _side(parent, orders)
        gc.disable()  # imports make a million objects and no garbage
        work = resolve_name(side.job.plan.sides[side.role])
        gc.freeze()
        gc.enable()
        result = work(side.job.plan, side)
        send_report(parent, "result", result=result or {}, peak_memory=_peak_memory())
        for link in side.links.values():
            link.end()
    except Exception as error:
        send_report(parent, "error", **error_to_report(error))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)  # the parent may be dead
    while True:
        signal.pause()


def _side(parent: Channel, orders: dict[str, Any]) -> Side:
    plan = resolve_name(orders["plan_class"]).model_validate(orders["job"]["plan"])
    job = Job(**orders["job"] | {"plan": plan})
    links = {
        role: private_channel(socket.socket(fileno=descriptor), str(job.member(role)))
        for role, descriptor in orders["links"].items()
    }
    selections = {name: Selection(**seen) for name, (_, seen) in orders["tables"].items()}
    tables = {
        name: as_selected(Path(path), selections[name], environment.home())
        for name, (path, _) in orders["tables"].items()
    }
    scratch, out = Path(orders["scratch"]), Path(orders["out"])
    most_ids, options, signed = orders["most_ids"], orders["options"], orders["signed"]
    return Side(job, orders["role"], links, tables, selections, most_ids, scratch, out, options, parent, signed)


def _peak_memory() -> int:
    if platform == "linux":  # its getrusage would count the parent's memory at the time of the fork
        status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
        if "VmHWM" in status:
            return int(status["VmHWM"].split()[0]) * 1024
    return getrusage(RUSAGE_SELF).ru_maxrss * (1 if platform == "darwin" else 1024)
