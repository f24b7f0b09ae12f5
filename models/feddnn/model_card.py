"""A stored half's `model.json`, which can be read without torch."""

import json
from pathlib import Path
from typing import Any, TypeVar

from liftworks.errors import InputError
from liftworks.files import check_format
from liftworks.models.feddnn.config import SharedConfig

FORMAT = 2  # adds the cut, the linear paths, and the noise that the advertiser chose

Settings = TypeVar("Settings", bound=SharedConfig)


def write_card(folder: Path, card: dict[str, Any]) -> None:
    (folder / "model.json").write_text(json.dumps({"format": FORMAT, **card}, indent=2) + "\n", encoding="utf-8")


def read_card(folder: Path, *roles: str) -> dict[str, Any]:
    """Of a half that belongs to one of these roles."""
    try:
        card = json.loads((folder / "model.json").read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} holds no readable half of a click model ({error}). Train it again.") from None
    if not isinstance(card, dict) or card.get("role") not in roles:
        raise InputError(f"{folder} is not the {' or '.join(roles)}'s half of a click model. Choose another model.")
    check_format(f"The model in {folder}", card.get("format"), FORMAT)
    return card


def settings_in(card: dict[str, Any], name: str, kind: type[Settings]) -> Settings:
    return kind(**SharedConfig.from_version_1(card[name]) if card["format"] == 1 else card[name])
