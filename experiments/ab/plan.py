"""What was decided before a trial began, as design.json. `evaluate` finds it beside the assignment."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from liftworks.errors import InputError
from liftworks.experiments.ab.split import Split
from liftworks.files import check_format

FORMAT = 1
FILE = "design.json"
_KIND = "liftworks trial design"


@dataclass(frozen=True)
class TrialPlan:
    split: Split
    control: str
    start: str  # as 2026-03-31
    end: str  # the last day
    primary: str  # the metric that decides the trial
    salt: str = ""  # what ids are hashed with in a split of traffic; empty for shops

    def arms_of(self, ids: Iterable[str]) -> np.ndarray:
        """Each id's arm in a split of traffic, which depends on no other id.

        The first eight bytes of SHA-256 of `salt:id`, big-endian, are a point from 0 to 1. The arms lie along that
        line in the order of their names.
        """
        points = b"".join(hashlib.sha256(f"{self.salt}:{id_}".encode()).digest()[:8] for id_ in ids)
        arms = sorted(self.split)
        edges = np.cumsum([self.split[arm] for arm in arms[:-1]])
        return np.array(arms, dtype=object)[np.searchsorted(edges, np.frombuffer(points, ">u8") / 2**64, side="right")]

    def to_json(self, **more: object) -> str:
        return json.dumps({"kind": _KIND, "format": FORMAT, **asdict(self), **more}, indent=2, allow_nan=False) + "\n"

    @classmethod
    def load(cls, folder: Path) -> "TrialPlan | None":
        """The plan in a folder that `design` wrote. None for any other folder."""
        file = Path(folder) / FILE
        try:
            stored = json.loads(file.read_bytes())
        except (OSError, ValueError):
            return None
        if not isinstance(stored, dict) or stored.get("kind") != _KIND:
            return None
        check_format(file, stored.get("format"), FORMAT)
        try:
            split = {arm: float(share) for arm, share in stored["split"].items()}
            return cls(split, *(str(stored[name]) for name in ("control", "start", "end", "primary", "salt")))
        except (KeyError, AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{file} is damaged ({error!r}). Design the trial again with the same seed.") from None
