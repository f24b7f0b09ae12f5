"""Writes docs/commands.md from the commands' own declarations: `python docs/make_commands.py`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer

from liftworks.cli import app

PAGE = Path(__file__).with_name("commands.md")
OPENING = """# Commands and options

This page lists every command with its options. `--help` prints the same:

```sh
liftworks campaigns rollback --help
```

```text
Make a model's previous champion the champion again.
```

Prefect's forms and the flows take the same options, with underscores for hyphens: `--max-rate` is `max_rate`. The flags
`--column`, `--answer`, `--metric` and `--segment` are the lists `columns`, `answers`, `metrics` and `segments`.
`retrain` has the options of its recommendation under `menus`. Every command that runs a flow accepts `--seed`, even
where it changes nothing.

The page is written by `python docs/make_commands.py`, so change the settings in the code and not this file.
"""


def page() -> str:
    return "\n".join([OPENING, *_sections(typer.main.get_command(app), "liftworks")])


def _sections(command: Any, words: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for name, each in command.commands.items():
            yield from _sections(each, f"{words} {name}")
        return
    yield f"## `{words}`\n\n{' '.join(command.help.split())}\n"
    if rows := [_row(each) for each in command.params if not getattr(each, "hidden", False)]:
        yield "\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows, ""])


def _choices(annotation: Any) -> tuple[str, ...]:
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def _row(parameter: Any) -> str:
    is_flag = parameter.opts[0].startswith("--")
    name = parameter.opts[0] if is_flag else (parameter.metavar or parameter.name).upper()
    default = "" if parameter.default in (None, "") or parameter.default is False else f"`{parameter.default}`"
    choices = ", ".join(f"`{each}`" for each in _choices(parameter.type_descriptor.annotation))
    notes = [parameter.help, choices and f"One of {choices}.", getattr(parameter, "multiple", False) and "Repeatable."]
    meaning = " ".join(filter(None, notes)).replace("|", "\\|")
    return f"| `{name}` | {'required' if parameter.required else default} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
