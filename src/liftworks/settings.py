"""How a setting is declared: once, as a field with its type, default, check and docstring.

    tiers: Annotated[int, whole_number(1, 8)] = 3
    "The most tiers in a menu."

Prefect's form (`flows.definition`), the command's flags (`cli.flags`) and docs/commands.md are made from that. Modules
that declare settings import nothing heavy, since every command loads them all.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema, core_schema

from liftworks.errors import InputError

Base = TypeVar("Base", bound=BaseModel)


@dataclass(frozen=True)
class MustBe:
    """A check of a value that is set, with the words for it in the help and in the error."""

    wanted: str
    test: Callable[[Any], bool]

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_wrap_validator_function(self._check, handler(source))

    def _check(self, given: Any, parse: Callable[[Any], Any]) -> Any:
        with suppress(ValidationError):
            if (value := parse(given)) is None or self.test(value):
                return value
        raise ValueError(f"must be {self.wanted}")


@dataclass(frozen=True)
class Cli:
    """Where the command line differs from an optional `--name`. What it requires, the UI fills with a sample."""

    flag: str = ""
    argument: str = ""  # the name of a positional argument
    required: bool = False


class Internal:
    """Marks a field that only Python can set."""


def whole_number(least: int, most: int) -> MustBe:
    return MustBe(f"a whole number from {least} to {most}", lambda value: least <= value <= most)


Seed = Annotated[int, whole_number(0, 2**32 - 1), Field(description="The same seed and data give the same result.")]


class Options(BaseModel):
    """Declared fields. Bad values raise pydantic's error, as suits those that may come from a peer or a file."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """For values from a user: raises InputError."""
        with _as_input_error():
            return cls(**values)

    def part(self, base: type[Base]) -> Base:
        """The fields that are inherited from `base`, as an instance of that."""
        return base(**{name: getattr(self, name) for name in base.model_fields})


class Settings(Options):
    """Options that only users give, so that a bad value always raises InputError."""

    if not TYPE_CHECKING:  # which must go on seeing the fields as the parameters

        def __init__(self, **values):
            with _as_input_error():
                super().__init__(**values)


class Parameter(NamedTuple):
    """A field as users meet it. Its type has no checks, which run inside the flow so that all are told alike."""

    name: str
    type: Any
    default: Any
    description: str
    cli: Cli

    @property
    def flag(self) -> str:
        return self.cli.flag or f"--{self.name.replace('_', '-')}"


def parameters_of(model: type[BaseModel]) -> list[Parameter]:
    """A model's own fields first, and then those of each base."""
    names = dict.fromkeys(name for each in model.__mro__ for name in vars(each).get("__annotations__", ()))
    fields = ((name, model.model_fields[name]) for name in names if name in model.model_fields)
    return [_parameter(name, field) for name, field in fields if Internal not in field.metadata]


def is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _parameter(name: str, field: FieldInfo) -> Parameter:
    kind: Any = field.annotation
    default = field.default
    if get_origin(kind) is tuple:  # names are given one by one, and numbers as 512,256
        is_names = str in get_args(get_args(kind)[0])
        kind, default = (list[str] | None, None) if is_names else (str, ",".join(map(str, default)))
    cli = next((each for each in reversed(field.metadata) if isinstance(each, Cli)), Cli())
    return Parameter(name, kind, default, " ".join([*(field.description or "").split(), *_limits(field)]), cli)


def _limits(field: FieldInfo) -> list[str]:
    bounds = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
    wanted = [each.wanted for each in field.metadata if isinstance(each, MustBe)]
    wanted += [
        f"{bounds[key]} {getattr(each, key):g}" for each in field.metadata for key in bounds if hasattr(each, key)
    ]
    return [f"It must be {' and '.join(wanted)}."] if wanted else []


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
            raise cause from None
        given, why = fault["input"], fault["msg"].removeprefix("Value error, ").replace("Input ", "it ")
        if fault["type"] == "literal_error":
            why = "must be " + fault["ctx"]["expected"].replace("'", "")
        flag = f"--{str(fault['loc'][0]).replace('_', '-')}" if fault["loc"] else "This"
        shown = (",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)) or "empty"
        message = f"{flag} {why}, not {shown}." if why.startswith("must be") else f"{flag} cannot be {shown}: {why}."
        raise InputError(message) from None
