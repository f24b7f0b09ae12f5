"""Runs a flow for a command."""

import gc
import inspect
import logging
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import typer

from liftworks import saved_results
from liftworks.launcher import prefect_server
from liftworks.urls import stash_secrets

Command = Callable[..., None]


def option(parameter: Any, *flags: str) -> Any:
    """An option with the description of a flow's parameter."""
    return typer.Option(*flags, help=_for_the_terminal(parameter))


def argument(parameter: Any, name: str) -> Any:
    return typer.Argument(metavar=name, help=_for_the_terminal(parameter), callback=_not_empty)


def options_of(other: Command) -> Callable[[Command], Command]:
    """Give a command the options of `other` that it lacks. They arrive in its `**` parameter."""

    def extend(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        names = {parameter.name for parameter in own}
        more = [parameter for name, parameter in inspect.signature(other).parameters.items() if name not in names]
        command.__signature__ = inspect.Signature([*own, *more])  # type: ignore[attr-defined]
        return command

    return extend


def run_flow(entrypoint: str, parameters: Mapping[str, Any], preload: str | None = None) -> None:
    """Run `module:function` of `liftworks.flows`. `preload` is a slow module to import while the server starts."""
    saved_results.take()
    try:
        _run(entrypoint, parameters, preload)
    except KeyboardInterrupt:
        if lines := saved_results.take():
            print("Stopped. These were kept:", *lines, sep="\n  ", file=sys.stderr)
        print(
            f"{'All other' if lines else 'Stopped. Earlier'} results and champions are as they were.", file=sys.stderr
        )
        raise


def _run(entrypoint: str, parameters: Mapping[str, Any], preload: str | None) -> None:
    module, _, name = entrypoint.partition(":")
    with prefect_server() as server:
        gc.disable()  # imports make a million objects and no garbage
        flow = getattr(import_module(f"liftworks.flows.{module}"), name)
        from liftworks.launcher.lost_runs import close_lost_runs, leased

        if preload:
            import_module(preload)
        gc.freeze()
        gc.enable()
        _quieten_prefect()
        server.wait()
        close_lost_runs()
        with leased(flow) as run:
            outcome = run(**parameters)
    print(outcome)
    gc.freeze()  # or the interpreter spends seconds collecting these libraries' objects on its way out


def _quieten_prefect() -> None:
    """Prefect's lines, tracebacks included, are stored with the run and kept off the terminal."""
    logging.raiseExceptions = False  # or it complains there of each line that a full disk keeps it from storing
    loggers = [logging.getLogger(name) for name in (None, *logging.root.manager.loggerDict) if name != "liftworks"]
    for handler in {handler for logger in loggers for handler in logger.handlers if handler.name == "console"}:
        handler.addFilter(lambda record: not record.name.startswith("prefect"))


def _for_the_terminal(parameter: Any) -> str:
    sentences = parameter.__metadata__[0].description.split(". ")
    return ". ".join(sentence for sentence in sentences if "the UI" not in sentence).rstrip(".") + "."


def _not_empty(value: str) -> str:
    if not value.strip():  # an unset shell variable must not run on the simulated sample
        raise typer.BadParameter("it is empty. Give a path.")
    return stash_secrets(value)  # Prefect stores every parameter
