"""From a plan to the text of a program that compiles to it."""

import json
import keyword
from collections.abc import Mapping, Sequence
from typing import Any

from liftworks.jobs.language.program import BYTES, SECONDS, Limits, Selection, format_amount
from liftworks.jobs.plans import Plan, plan_class

_WIDTH = 120
_STATED = (
    "ids",
    "encryption",
    "max_leakage",
    "window_days",
    "epsilon",
    "privacy_budget",
)  # even at their defaults, since a reader will look for them


def write_program(
    plan: Plan,
    parties: Mapping[str, str],
    selections: Mapping[str, Selection] | None = None,
    limits: Limits | None = None,
    then: Sequence[str] = (),
) -> str:
    """`parties` are names by role. `selections` narrow the plan's inputs, and the kinds in `then` use its model."""
    limits, selections = limits or Limits(), selections or {}
    memory, time = format_amount(limits.memory, BYTES), format_amount(limits.time, SECONDS)
    lines = [f'limits(memory="{memory}", time="{time}", ids={limits.most_ids:_})', ""]
    names = {role: _variable(parties[role], role, plan) for role in plan.roles()}
    lines += [*(f"{names[role]} = {role}({_literal(parties[role])})" for role in plan.roles()), ""]

    inputs = [name for name in plan.inputs if getattr(plan, name)]
    for name in inputs:
        table = f"{names[plan.inputs[name]]}.table({_literal(getattr(plan, name))})"
        lines.append(f"{name} = {table}{_narrowing(selections[name]) if name in selections else ''}")
    defaults = {name: field.default for name, field in type(plan).model_fields.items()}
    settings = [
        f"{name}={_literal(value)}"
        for name, value in plan.model_dump(exclude={*plan.inputs, *plan.free}).items()
        if name in _STATED or value != defaults[name]
    ]
    tables = [f"{name}={name}" for name in inputs]
    lines += ["", _call(f"{'model = ' * bool(then)}{plan.kind}", tables + settings)]
    for kind in then:
        by_role = {plan.inputs[name]: name for name in inputs}
        lines.append(_call(kind, [*(by_role[role] for role in plan_class(kind).inputs.values()), "model=model"]))
    return "\n".join(lines) + "\n"


def _variable(party: str, role: str, plan: Plan) -> str:
    taken = {*plan.inputs, "model", *(f"the_{each}" for each in plan.roles())}
    return party if party.isidentifier() and not keyword.iskeyword(party) and party not in taken else f"the_{role}"


def _narrowing(table: Selection) -> str:
    calls = [] if table.columns is None else [_call(".select", list(map(_literal, table.columns)))]
    calls += [_call(f".{mask.kind}", [_literal(mask.column), *map(_literal, mask.edges)]) for mask in table.masks]
    return "".join(calls)


def _call(name: str, arguments: list[str]) -> str:
    if len(text := f"{name}({', '.join(arguments)})") <= _WIDTH:
        return text
    return "\n".join([f"{name}(", *(f"    {argument}," for argument in arguments), ")"])


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) and value.isprintable() else repr(value)
