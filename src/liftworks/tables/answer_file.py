"""Answers kept beside the data, so that they are given once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from liftworks.conventions import QUESTIONS, Conventions
from liftworks.errors import InputError
from liftworks.files import staged

NAME = "answers.yaml"
_OPTIONS = ("dates", "decimal", "time_zone", "encoding", "delivery_fee")
_MAX_BYTES = 100_000


def file_of(data: Path) -> Path:
    """One file's answers must not apply to its neighbours."""
    return data / NAME if data.is_dir() else data.with_name(f"{data.name}.{NAME}")


def with_kept(data: Path, columns: Mapping[str, str], given: Conventions) -> tuple[dict[str, str], Conventions]:
    """The kept answers under those given now."""
    if not (file := file_of(data)).is_file():
        return dict(columns), given
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise InputError(f"it has over {_MAX_BYTES:,} bytes.")
        kept = yaml.load(file.read_bytes(), yaml.BaseLoader) or {}  # which leaves `no` and `007` as text
        if unknown := sorted(kept.keys() - {"columns", *_OPTIONS, *QUESTIONS}):
            raise InputError(f"{unknown[0]!r} is not one of columns, {', '.join([*_OPTIONS, *QUESTIONS])}.")
        lists = {name: [said] if isinstance(said, str) else said for name, said in kept.items() if name in QUESTIONS}
        answers = [name + "=" + answer for name in lists for answer in lists[name]]
        options = {name: kept[name].strip() for name in _OPTIONS if name in kept} | _options(given)
        mapping = {name: header.strip() for name, header in kept.get("columns", {}).items()}
        return mapping | dict(columns), Conventions(**options, answers=[*answers, *(given.answers or ())])
    except (InputError, yaml.YAMLError) as error:
        raise InputError(f"{file}: {error}") from None
    except (AttributeError, TypeError):
        raise InputError(f"{file} must hold lines such as 'dates: dmy' or 'sale: [Packed, Sent]'.") from None


def remember(data: Path, columns: Mapping[str, str], given: Conventions) -> Path:
    """Add these answers to the kept ones."""
    columns, conventions = with_kept(data, columns, given)
    kept = _options(conventions) | {"columns": columns}
    for question, choices in QUESTIONS.items():
        kept[question] = conventions.answer(question) if choices else [*dict.fromkeys(conventions.all_of(question))]
    text = yaml.safe_dump({name: said for name, said in kept.items() if said}, allow_unicode=True, sort_keys=False)
    with staged((file := file_of(data)).parent) as scratch:
        (scratch / file.name).write_text(text, encoding="utf-8")
    return file


def _options(conventions: Conventions) -> dict[str, Any]:
    return {name: said for name in _OPTIONS if (said := getattr(conventions, name)) not in ("", "auto", None)}
