"""What every flow does with its parameters on the way in, and with its refusals on the way out."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import get_client, runtime
from prefect.context import FlowRunContext
from prefect.states import Completed, State
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from liftworks import urls
from liftworks.errors import InputError
from liftworks.tasks import reporting

P = ParamSpec("P")
R = TypeVar("R")


def tidied(function: Callable[P, R]) -> Callable[P, R]:
    """Goes under `@flow`."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        try:
            return function(**{name: _tidy(value) for name, value in given.items()})  # type: ignore[call-arg]
        except InputError as error:
            error.args = (reporting.flags_to_field_names(str(error)),)
            raise

    return run


def is_scheduled() -> bool:
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.auto_scheduled)


def end_run(name: str, message: str, result: R | None = None) -> R:
    """End the run in a state of this name, which Prefect's automations can act on. Its caller gets `result`."""
    reporting.say(message)
    state: State = Completed(name=name, message=message, data=result)
    return state  # type: ignore[return-value]


def _tidy(value: Any) -> Any:
    """Pasted paths come with spaces or quotes round them."""
    if isinstance(value, BaseModel):
        return value.model_copy(update={name: _tidy(each) for name, each in value})
    if not isinstance(value, str) or not value or os.path.exists(value):  # noqa: PTH110 (it may be too long for a path)
        return value
    if urls.is_url(value):
        return _without_secrets(value)
    text = value.strip()
    if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return text if text or reporting.is_deployment_run() else value  # elsewhere, a blank must not stand for the sample


def _without_secrets(url: str) -> str:
    """Prefect has stored the run's parameters by now, so a password among them is overwritten."""
    if urls.redacted(url) == url.strip():
        return url.strip()
    stored = {name: urls.redacted(url) if each == url else each for name, each in runtime.flow_run.parameters.items()}
    with get_client(sync_client=True) as client:
        client.update_flow_run(runtime.flow_run.id, parameters=to_jsonable_python(stored))
    if reporting.is_deployment_run():
        raise InputError(
            "The URL holds a password, which Prefect would keep. Take it out, of the deployment too, and set "
            f"{urls.PASSWORD} where `liftworks up` runs."
        )
    return urls.stash_secrets(url)
