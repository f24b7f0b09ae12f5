"""From a text to a program. Every table has an owner, and nothing in the language can give it another."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast, get_args

from liftworks.errors import InputError
from liftworks.jobs.language.program import BYTES, MAX_IDS, SECONDS, Limits, Program, Selection, Step, amount_of
from liftworks.jobs.language.selections import METHODS
from liftworks.jobs.language.steps import compile_step, raw_flow, unknown
from liftworks.jobs.language.syntax import ProgramError, parse
from liftworks.jobs.plans import RoleName, check_name, plan_classes

MAX_STEPS = 20
MAX_CALLS = 300
MAX_ITEMS = 4000  # in the lists of one call

_LIMITS = {"memory": (BYTES, '"512M" or "4G"'), "time": (SECONDS, '"90s", "30m", "6h" or "2d"')}


def compile_program(source: str, first_version: bool = False) -> Program:
    """Raises ProgramError, and nothing else, on a text that is no program.

    With `first_version`, it means what it meant to those who signed it under version 1 of the plans.
    """
    compiler = _Compiler(first_version)
    for statement in parse(source):
        compiler.statement(statement)
    return compiler.program(last_line=source.rstrip().count("\n") + 1)


@dataclass(frozen=True)
class _Party:
    name: str
    line: int


class _Compiler:
    """A value is a literal, a flat list, a party, a selection, or a step, which stands for its result."""

    def __init__(self, first_version: bool) -> None:
        self.first_version = first_version
        self.names: dict[str, Any] = {}
        self.parties: dict[RoleName, _Party] = {}
        self.limits: Limits | None = None
        self.steps: list[Step] = []
        self.calls = 0

    def statement(self, node: ast.Assign | ast.Expr) -> None:
        value = self._value(node.value)
        if isinstance(node, ast.Assign):
            # A second meaning for a name is how a program would look more guarded than it is.
            if (name := cast(ast.Name, node.targets[0]).id) in self.names:
                raise ProgramError(node.lineno, f"the name {name} is taken. Choose another.")
            self.names[name] = value
        elif isinstance(value, Selection):
            raise ProgramError(node.lineno, "this changes no table, but makes a new one. Name it, and use that name.")

    def program(self, last_line: int) -> Program:
        if not self.steps:
            raise ProgramError(last_line, f"the program has no step. Add one of {', '.join(plan_classes())}.")
        for party in self.parties.values():
            if not any(party.name in step.parties for step in self.steps):
                raise ProgramError(party.line, f"{party.name} takes part in no step. Delete it, or add one.")
        parties = {role: self.parties[role].name for role in get_args(RoleName) if role in self.parties}
        return Program(parties=parties, limits=self.limits or Limits(), steps=tuple(self.steps))

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(id=name):
                if name not in self.names:
                    raise unknown("a name given above", name, self.names, node.lineno)
                return self.names[name]
            case ast.List(elts=elements) | ast.Tuple(elts=elements):
                items = [self._value(each) for each in elements]
                if any(isinstance(item, list) for item in items):
                    raise ProgramError(node.lineno, "a list cannot hold a list.")
                return items
            case ast.Call(func=ast.Attribute(value=receiver, attr=method) as called):
                return self._method(self._value(receiver), method, *self._arguments(node), called.end_lineno or 1)
            case ast.Call(func=ast.Name(id=function)):
                return self._function(function, *self._arguments(node), node.lineno)
        if isinstance(literal := ast.literal_eval(node), str) and any("\ud800" <= each <= "\udfff" for each in literal):
            raise ProgramError(node.lineno, "the text holds half of a character.")
        return literal

    def _arguments(self, call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        self.calls += 1
        if self.calls > MAX_CALLS:  # a name for a long list makes a short call costly
            raise ProgramError(call.lineno, f"a program has at most {MAX_CALLS} calls.")
        arguments = [self._value(each) for each in call.args]
        return arguments, {str(each.arg): self._value(each.value) for each in call.keywords}

    def _function(self, name: str, arguments: list[Any], keywords: dict[str, Any], line: int) -> Any:
        if name in get_args(RoleName):
            return self._party(cast(RoleName, name), _one_name(name, "a party", arguments, keywords, line), line)
        if name == "limits":
            return self._limits(arguments, keywords, line)
        if name not in (kinds := plan_classes()):
            _check_flow([*arguments, *keywords.values()], line)
            raise unknown("allowed as a call", name, [*get_args(RoleName), "limits", *kinds], line)
        parties = {role: party.name for role, party in self.parties.items()}
        step = compile_step(kinds[name], arguments, keywords, parties, line, self.first_version)
        # A run finds its step by its plan, which must leave no doubt about the columns.
        if same := next((each for each in self.steps if _overlap(each, step)), None):
            raise ProgramError(line, f"the {name} on line {same.line} has the same tables and settings. Keep one.")
        if len(self.steps) == MAX_STEPS:
            raise ProgramError(line, f"a program has at most {MAX_STEPS} steps.")
        self.steps.append(step)
        return step

    def _method(self, receiver: Any, name: str, arguments: list[Any], keywords: dict[str, Any], line: int) -> Selection:
        _check_flow([receiver, *arguments, *keywords.values()], line)
        if isinstance(receiver, _Party):
            if name != "table":
                raise unknown("allowed on a party", name, ["table"], line)
            return Selection(
                party=receiver.name, table=_one_name(name, "a table", arguments, keywords, line), line=line
            )
        if not isinstance(receiver, Selection):
            raise ProgramError(line, f".{name} is not allowed here. Only a party or a table can stand before a dot.")
        if name not in METHODS:
            raise unknown("allowed on a table", name, METHODS, line)
        if keywords:
            raise ProgramError(line, f"{name} takes no setting by name.")
        return METHODS[name](receiver, list(_flat(arguments, line)), line)

    def _party(self, role: RoleName, name: str, line: int) -> _Party:
        if self.parties.setdefault(role, _Party(name, line)).name != name:
            raise ProgramError(line, f"a program has one {role}, and that is {self.parties[role].name}.")
        if sum(party.name == name for party in self.parties.values()) > 1:
            raise ProgramError(line, f"{name} cannot have two roles.")
        return self.parties[role]

    def _limits(self, arguments: Sequence[Any], keywords: Mapping[str, Any], line: int) -> None:
        if self.limits or arguments or not keywords.keys() <= Limits.model_fields.keys():
            raise ProgramError(line, 'a program sets its limits once, as in limits(memory="4G", time="6h").')
        amounts = {}
        for name, value in keywords.items():
            if name == "ids":
                if type(value) is not int or not 1 <= value <= MAX_IDS:
                    raise ProgramError(line, f"ids must be a whole number from 1 to {MAX_IDS}.")
                amounts[name] = value
                continue
            units, examples = _LIMITS[name]
            if (amount := amount_of(value, units)) is None:
                raise ProgramError(line, f"{name} must be written like {examples}.")
            amounts[name] = amount
        self.limits = Limits(**amounts)


def _check_flow(values: Sequence[Any], line: int) -> None:
    """Outside a step, a table must not meet another party, or a table of another's."""
    items = list(_flat(values, line))
    tables = [each for each in items if isinstance(each, Selection)]
    met = {each.party for each in tables} | {each.name for each in items if isinstance(each, _Party)}
    if tables and (others := met - {tables[-1].party}):
        raise raw_flow(tables[-1], min(others), line)


def _flat(values: Sequence[Any], line: int) -> Iterator[Any]:
    if sum(len(value) for value in values if isinstance(value, list)) > MAX_ITEMS:
        raise ProgramError(line, "the lists of this call are too long.")
    for value in values:
        yield from value if isinstance(value, list) else [value]


def _one_name(call: str, of: str, arguments: Sequence[Any], keywords: Mapping[str, Any], line: int) -> str:
    if keywords or len(arguments) != 1 or not isinstance(arguments[0], str):
        raise ProgramError(line, f'{call} takes the name of {of} in quotes: {call}("NAME").')
    try:
        return check_name(arguments[0][:80], of)
    except InputError as error:
        raise ProgramError(line, str(error)) from None


def _overlap(one: Step, other: Step) -> bool:
    fixed_in_both = one.settings.keys() & other.settings.keys()
    return one.kind == other.kind and all(one.settings[name] == other.settings[name] for name in fixed_in_both)
