"""A program in plain words, for a signer who does not program. The words come from the compiled steps alone."""

import textwrap
from collections.abc import Iterator

from liftworks.jobs.language.program import BYTES, SECONDS, Mask, Program, Selection, Step, in_words

WIDTH = 100


def explain(program: Program) -> str:
    parties = listed([f"{name} (the {role})" for role, name in program.parties.items()])
    memory, time = in_words(program.limits.memory, BYTES), in_words(program.limits.time, SECONDS)
    opening = (
        f"This is a job between {parties}. {program.parties['publisher']} starts each run. Every table is read on its "
        f"owner's machine, and none is sent to another party. A run is stopped on all sides if it takes more than "
        f"{time}, or more than {memory} of memory on any side. It is refused if a table has more than "
        f"{program.limits.most_ids:,} distinct ids."
    )
    steps = ["\n".join(_step(number, step, program)) for number, step in enumerate(program.steps, start=1)]
    return "\n\n".join([wrapped(opening), *steps])


def split(program: Program) -> str:
    """Each party's plan, briefly."""
    lines = []
    for role, name in program.parties.items():
        lines.append(f"The plan of {name}, the {role}:")
        for number, step in program.part(name).items():
            tables = "; ".join(map(_reading, step.tables)) or "no table"
            lines.append(wrapped(f"{number}. {step.kind} (line {step.line}), reading {tables}.", "  ", "     "))
    return "\n".join(lines)


def wrapped(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )


def listed(words: list[str]) -> str:
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def _step(number: int, step: Step, program: Program) -> Iterator[str]:
    plan = step.plan()
    told = plan.disclosure({str(role): name for role, name in program.parties.items()})
    yield wrapped(f"Step {number}, {step.kind}. {told.purpose}")
    for role, name in program.parties.items():
        if name in step.parties:
            yield f"\n  {name} gives"
            uses = [f"The use of {_reading(table)}." for table in step.tables if table.party == name]
            yield from (wrapped(use, "    - ", "      ") for use in uses or ["No data."])
            yield f"  {name} learns"
            yield from (wrapped(fact, "    - ", "      ") for fact in told.learns[role])
    yield ""
    yield from (wrapped(f"TAKE CARE: {caution}", "  ", "  ") for caution in told.cautions)
    left_open = [name for name in plan.free if name not in step.settings]
    settings = [
        f"{name}={value!r}" for name, value in plan.model_dump(mode="json", exclude={*plan.inputs, *left_open}).items()
    ]
    chosen = f" Left for {program.parties['publisher']} to choose: {', '.join(left_open)}." if left_open else ""
    yield wrapped(f"Fixed settings: {', '.join(settings) or 'none'}.{chosen}", "  ", "  ")


def _reading(table: Selection) -> str:
    if table.columns is None:
        columns = "EVERY column, including any that is added later"
    else:
        columns = f"only the column{'s' * (len(table.columns) > 1)} {listed([repr(name) for name in table.columns])}"
    return f"its table {table.table!r}: " + "; ".join([columns, *map(_masking, table.masks)])


def _masking(mask: Mask) -> str:
    if mask.kind == "bucket":
        edges = listed([f"{edge:.15g}" for edge in mask.edges])
        return f"{mask.column!r} is first cut into {len(mask.edges) + 1} bands, at {edges}"
    if mask.kind == "hash":
        return f"{mask.column!r} is first replaced by codes, which hide its values but keep equal ones equal"
    return f"{mask.column!r} is left out"
