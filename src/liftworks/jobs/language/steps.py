"""Compiles one call of a step, such as `match(...)`, by the declarations of its kind of plan."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from liftworks.errors import InputError
from liftworks.jobs.language.program import Selection, Step
from liftworks.jobs.language.syntax import ProgramError
from liftworks.jobs.plans import Plan, RoleName


def compile_step(
    kind: type[Plan],
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
    parties: Mapping[RoleName, str],
    line: int,
    first_version: bool,
) -> Step:
    names = {str(role): name for role, name in parties.items()}
    if len(arguments) > len(kind.inputs) or not keywords.keys().isdisjoint(list(kind.inputs)[: len(arguments)]):
        raise ProgramError(line, f"{kind.kind} takes each of {', '.join(kind.inputs)} once, and then settings by name.")
    given = dict(zip(kind.inputs, arguments, strict=False)) | dict(keywords)
    tables = {name: _table(kind, name, given.pop(name), names, line) for name in kind.inputs if name in given}
    if isinstance(earlier := given.get("model"), Step):
        given = _following(earlier, kind, tables, line) | {name: given[name] for name in given.keys() - {"model"}}
    own = _own_settings(kind, given, line)
    fields = {name: given[name] for name in given.keys() - own.keys()} | {name: tables[name].table for name in tables}
    defaults, unstated = kind.free, kind.free.keys() - fields.keys()
    if first_version:
        first = {name: value for name, value in kind.first_defaults.items() if name in kind.model_fields}
        defaults, unstated = defaults | first, unstated | kind.later_fields
    try:
        plan = kind.model_validate(defaults | fields)
        if kind.options:
            kind.options.model_validate(own)
    except ValidationError as error:
        raise ProgramError(line, _fault(kind, error)) from None

    if absent := [role for role in plan.roles() if role not in names]:
        raise ProgramError(line, f'this {kind.kind} needs a {absent[0]}. Name one above it: {absent[0]}("NAME").')
    selections = {(each.party, each.table): each for each in tables.values()}
    if any(not each.same_as(selections[each.party, each.table]) for each in tables.values()):
        raise ProgramError(line, "a step cannot see one table in two ways. Register its file under a second name.")
    return Step(
        line=line,
        kind=kind.kind,
        version=1 if first_version else kind.version,
        parties=tuple(names[role] for role in plan.roles()),
        settings=plan.model_dump(mode="json", exclude=set(unstated)),
        tables=tuple(selections.values()),
        options=own,
    )


def raw_flow(table: Selection, to: str, line: int) -> ProgramError:
    return ProgramError(
        line,
        f"this would send raw columns of {table.party}'s table {table.table!r} to {to}. "
        "A table can only be an input of a step, on its owner's side.",
    )


def unknown(what: str, name: str, known: Iterable[str], line: int) -> ProgramError:
    choices = list(known)
    near = difflib.get_close_matches(name, choices, n=1)
    hint = f"Did you mean {near[0]}?" if near else f"There are: {', '.join(choices) or 'none'}."
    return ProgramError(line, f"{name} is not {what}. {hint}")


def _table(kind: type[Plan], name: str, value: Any, parties: Mapping[str, str], line: int) -> Selection:
    role = kind.inputs[name]
    if not isinstance(value, Selection):
        raise ProgramError(line, f'{name} must be a table of the {role}, such as {role}("NAME").table("{name}").')
    if value.party != parties.get(role):
        raise raw_flow(value, f"the {role}, which reads `{name}`", line)
    if not kind.takes_masks and any(mask.kind != "drop" for mask in value.masks):
        raise ProgramError(line, f"{kind.kind} cannot count hashed or bucketed columns. It sends only totals.")
    return value


def _following(earlier: Step, kind: type[Plan], tables: Mapping[str, Selection], line: int) -> dict[str, Any]:
    """A step that uses an earlier one's model takes over its settings, and must see the columns as it did."""
    if "model" not in earlier.settings:
        raise ProgramError(line, f"the {earlier.kind} on line {earlier.line} makes no model.")
    masks = {each.party: {mask for mask in each.masks if mask.kind != "drop"} for each in earlier.tables}
    for each in tables.values():
        if masks.get(each.party) != {mask for mask in each.masks if mask.kind != "drop"}:
            raise ProgramError(line, f"{each.table!r} must have the hashes and buckets that the model learns with.")
    return {name: earlier.settings[name] for name in (earlier.settings.keys() & kind.model_fields) - kind.inputs.keys()}


def _own_settings(kind: type[Plan], given: Mapping[str, Any], line: int) -> dict[str, Any]:
    """Those that concern the publisher alone. Every setting must be known, and be a plain value."""
    own = [name for name in (kind.options.model_fields if kind.options else ()) if name not in kind.model_fields]
    for name, value in given.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Selection):
                raise raw_flow(item, f"every party, as the setting {name}", line)
            if not isinstance(item, str | int | float | None):
                raise ProgramError(line, f"{name} must be text, a number, True, False or a list of those.")
        if name not in kind.model_fields and name not in own:
            raise unknown(f"a setting of {kind.kind}", name, [*kind.model_fields, *own], line)
    return {name: given[name] for name in own if name in given}


def _fault(kind: type[Plan], error: ValidationError) -> str:
    fault = error.errors()[0]
    cause = fault.get("ctx", {}).get("error")
    rule = str(cause) if isinstance(cause, InputError) else fault["msg"].removeprefix("Value error, ")
    if not fault["loc"]:
        return f"{rule}."
    if fault["type"] == "missing":
        return f"{kind.kind} needs {fault['loc'][0]}."
    return f"{fault['loc'][0]} cannot be {repr(fault['input'])[:60]}. {rule.replace('Input', 'It').rstrip('.')}."
