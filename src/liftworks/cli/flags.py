"""Makes a command's arguments and flags from a model of settings."""

import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from liftworks.errors import InputError
from liftworks.settings import Parameter, is_model, parameters_of
from liftworks.urls import stash_secrets

Flags = dict[str, Any]  # as the model's flow takes them


def flags_of(model: type[BaseModel], **defaults: Any) -> Callable[[Callable[[Flags], None]], Callable[..., None]]:
    """Goes under `@app.command()`. `defaults` replace the model's on the command line."""
    declared = [_declared(each._replace(default=defaults.get(each.name, each.default))) for each in _flattened(model)]
    if "seed" not in model.model_fields:  # every job takes one, even if its results do not depend on chance
        declared.append(_keyword("seed", Annotated[int, typer.Option(hidden=True)], 0))

    def define(body: Callable[[Flags], None]) -> Callable[..., None]:
        def command(**given: Any) -> None:
            body(_nested(model, given))

        command.__name__, command.__doc__ = body.__name__, body.__doc__
        vars(command)["__signature__"] = inspect.Signature(declared)
        return command

    return define


def option_of(model: type[BaseModel], name: str) -> Any:
    """One setting's flag, for a command that runs no flow."""
    return typer.Option(help=_help(next(each for each in parameters_of(model) if each.name == name)))


def _flattened(model: type[BaseModel]) -> Iterator[Parameter]:
    for each in parameters_of(model):
        yield from _flattened(each.type) if is_model(each.type) else [each]


def _nested(model: type[BaseModel], given: Flags) -> Flags:
    return {
        each.name: _nested(each.type, given) if is_model(each.type) else _checked(each, given[each.name])
        for each in parameters_of(model)
    }


def _checked(parameter: Parameter, value: Any) -> Any:
    if (parameter.cli.argument or parameter.cli.required) and not value.strip():
        # An unset shell variable must not run on the simulated sample.
        raise InputError(f"{parameter.cli.argument or parameter.flag} is empty. Give it a value.")
    return stash_secrets(value) if parameter.cli.argument else value  # Prefect stores every parameter


def _declared(parameter: Parameter) -> inspect.Parameter:
    name, kind, default, _, cli = parameter
    if cli.argument:
        return _keyword(name, Annotated[kind, typer.Argument(metavar=cli.argument, help=_help(parameter))])
    hint: Any = Annotated[kind, typer.Option(parameter.flag, help=_help(parameter))]
    return _keyword(name, hint) if cli.required else _keyword(name, hint, default)


def _keyword(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _help(parameter: Parameter) -> str:
    sentences = parameter.description.split(". ")
    return ". ".join(sentence for sentence in sentences if "the UI" not in sentence).rstrip(".") + "."
