"""Runs a flow for a command."""

import gc
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from liftworks import saved_results
from liftworks.launcher import PrefectServer, prefect_server


@contextmanager
def flow_runner() -> Iterator[Callable[[Any, Mapping[str, Any]], None]]:
    """Starts Prefect, and gives a function that runs a flow and prints its outcome.

    Import the flow inside the block, and any slow module of its tasks, so that they load while the server starts.
    """
    saved_results.take()
    try:
        with prefect_server() as server:
            gc.disable()  # imports make a million objects and no garbage
            yield lambda flow, parameters: _run(server, flow, parameters)
    except KeyboardInterrupt:
        if lines := saved_results.take():
            print("Stopped. These were kept:", *lines, sep="\n  ", file=sys.stderr)
        print(
            f"{'All other' if lines else 'Stopped. Earlier'} results and champions are as they were.", file=sys.stderr
        )
        raise
    gc.freeze()  # or the interpreter spends seconds collecting these libraries' objects on its way out


def _run(server: PrefectServer, flow: Any, parameters: Mapping[str, Any]) -> None:
    from liftworks.launcher.lost_runs import close_lost_runs, leased

    gc.freeze()
    gc.enable()
    _quieten_prefect()
    server.wait()
    close_lost_runs()
    with leased(flow) as run:
        print(run(**parameters))


def _quieten_prefect() -> None:
    """Prefect's lines, tracebacks included, are stored with the run and kept off the terminal."""
    logging.raiseExceptions = False  # or it complains there of each line that a full disk keeps it from storing
    loggers = [logging.getLogger(name) for name in (None, *logging.root.manager.loggerDict) if name != "liftworks"]
    for handler in {handler for logger in loggers for handler in logger.handlers if handler.name == "console"}:
        handler.addFilter(lambda record: not record.name.startswith("prefect"))
