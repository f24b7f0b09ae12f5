"""One party's checkpoints of one training.

The publisher names each by a random token as it is taken, and both parties store their state under that name. One may
die before it has stored the newest, so each keeps two, and a later run resumes from the newest that both hold.
"""

import hashlib
import re
import shutil
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from liftworks.files import staged
from liftworks.models.feddnn.training_loop import TrainingLoop
from liftworks.privacy.messages import Message

FORMAT = 2  # a training that was cut short under another format starts afresh
ABANDONED_AFTER = 30 * 24 * 3600  # seconds

_OPTIMISER = "optimiser."


class Checkpoints:
    """`identity` is all that must be the same for a run to resume: the data, the shared users and the settings."""

    def __init__(self, root: Path, *identity: object) -> None:
        self.folder = root / hashlib.sha256(repr((FORMAT, *identity)).encode()).hexdigest()[:32]
        self._last = ""
        for other in root.glob("*"):
            with suppress(FileNotFoundError):
                if time.time() - other.stat().st_mtime > ABANDONED_AFTER:
                    shutil.rmtree(other, ignore_errors=True)

    def tokens(self) -> list[str]:
        """Of those that can be read, newest first."""
        found = {}
        for file in self.folder.glob("*.safetensors"):
            with suppress(SafetensorError, OSError), safe_open(file, "pt") as stored:
                if (stored.metadata() or {}).get("format") != str(FORMAT):
                    continue
                found[file.stem] = int(stored.get_tensor("epoch")), int(stored.get_tensor("batch"))
        return sorted(found, key=found.__getitem__, reverse=True)

    def save(self, token: str, module: TrainingLoop) -> None:
        tensors = dict(module.state_dict())
        for number, moments in module.optimiser.state_dict()["state"].items():
            tensors |= {f"{_OPTIMISER}{number}.{name}": value for name, value in moments.items()}
        with staged(self.folder) as scratch:
            save_file(tensors, scratch / f"{token}.safetensors", {"format": str(FORMAT)})
        for file in self.folder.glob("*.safetensors"):
            if file.stem not in (token, self._last):
                file.unlink(missing_ok=True)
        self._last = token

    def restore(self, token: str, module: TrainingLoop) -> None:
        tensors = load_file(self.folder / f"{token}.safetensors")
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key in [key for key in tensors if key.startswith(_OPTIMISER)]:
            _, number, name = key.split(".")
            state[int(number)][name] = tensors.pop(key)
        module.load_state_dict(tensors)
        module.optimiser.load_state_dict(module.optimiser.state_dict() | {"state": state})
        self._last = token

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def token_in(message: Message, name: str = "checkpoint") -> str:
    """A token from the peer, or empty. It becomes part of a path."""
    if not re.fullmatch(r"([0-9a-f]{32})?", token := message.text(name)):
        raise message.malformed(name, "32 hexadecimal digits")
    return token
