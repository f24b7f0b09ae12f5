"""What a run tells people: log lines, progress, and artifacts in the Prefect UI."""

import base64
import logging
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from prefect import get_run_logger, runtime
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.context import FlowRunContext

SECONDS_BETWEEN_UPDATES = 3

terminal = logging.getLogger("liftworks")  # the command line shows this on standard error


@dataclass(frozen=True)
class Outcome:
    """What a flow returns: a short summary, the files that it wrote, and the model that it made or used."""

    lines: list[str]
    files: list[Path] = field(default_factory=list)
    model: str | None = None
    version: int | None = None
    links: str = field(default="", kw_only=True)  # to the kept copies of its files, in Markdown

    def __str__(self) -> str:
        return "\n".join([*self.lines, *(f"Wrote {file}" for file in self.files)])


def is_deployment_run() -> bool:
    """Whether this is a deployment's run, or part of one."""
    return bool(FlowRunContext.get() and runtime.deployment.id)


def flags_to_field_names(line: str) -> str:
    """In the UI, `--max-rate` is max_rate. A command that the line gives stays a command."""
    if "--" not in line or not (context := FlowRunContext.get()) or not context.flow or not is_deployment_run():
        return line
    form = context.flow.parameters
    fields = {*form.properties, *(name for each in form.definitions.values() for name in each.get("properties", {}))}

    def field_of(found: re.Match[str]) -> str:
        name = (found[1] or "").replace("-", "_")
        return next((f"`{each}`" for each in (name, f"{name}s") if name and each in fields), found[0])

    return re.sub(r"`[^`]*`|\bliftworks \w+ .*|(?<![\w/-])--([a-z][a-z-]*)", field_of, line)


def say(line: str) -> None:
    get_run_logger().info(line)
    terminal.info(line)


class ProgressBar:
    """Progress in the UI and the log, no oftener than people can read it."""

    def __init__(self, title: str) -> None:
        self._title, self._told = title, time.monotonic()
        self._id = create_progress_artifact(0.0, description=title)

    def update(self, share: float, detail: str) -> None:
        if share >= 1 or time.monotonic() - self._told > SECONDS_BETWEEN_UPDATES:
            self._told = time.monotonic()
            update_progress_artifact(self._id, 100 * min(share, 1.0))  # type: ignore[arg-type]
            say(f"{self._title}: {min(share, 1):.0%}, {detail}")


def publish(key: str, title: str, *blocks: str) -> None:
    """A markdown artifact. Blocks come from the functions below, which keep users' text as text."""
    markdown = "\n\n".join([f"## {text(title)}", *filter(None, blocks)])
    create_markdown_artifact(markdown, key=key, description=text(title))


def labelled(title: str, simulated: bool) -> str:
    return f"{title} (simulated)" if simulated else title


def text(value: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~!@:$]|\s|(?<=www)\.", _as_entity, str(value))


def paragraphs(lines: Iterable[str]) -> str:
    return "\n\n".join(text(flags_to_field_names(line)) for line in lines)


def table(rows: Iterable[Mapping[str, object]]) -> str:
    if not (listed := list(rows)):
        return ""
    cells = [map(text, listed[0]), ["---"] * len(listed[0]), *(map(text, row.values()) for row in listed)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def picture(description: str, content: bytes, media_type: str) -> str:
    return f"![{description}](data:{media_type};base64,{base64.b64encode(content).decode()})"


def link(label: str, url: str | None) -> str:
    return f"[{text(label)}]({url})" if url else ""


def _as_entity(match: re.Match[str]) -> str:
    return " " if match[0].isspace() else f"&#{ord(match[0])};"
