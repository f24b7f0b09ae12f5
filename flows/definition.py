"""Makes a Prefect flow of a function that takes one model of settings."""

import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any, ParamSpec, TypeVar, cast

from prefect import Flow, flow, get_client, runtime
from prefect.context import FlowRunContext
from prefect.states import Completed, State
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic_core import to_jsonable_python

from liftworks import urls
from liftworks.errors import InputError
from liftworks.settings import Settings, is_model, parameters_of
from liftworks.tasks import reporting

P = ParamSpec("P")
S = TypeVar("S", bound=Settings)
R = TypeVar("R")


def settings_flow(name: str, model: Callable[P, S]) -> Callable[[Callable[[S], R]], Flow[P, R]]:
    """The flow's parameters are the model's fields, for Prefect's form, for callers and for mypy alike."""
    fields = _form(cast(type[Settings], model))
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(key, kind, default=default, annotation=hint) for key, (hint, default) in fields.items()]
    )

    def define(body: Callable[[S], R]) -> Flow[P, R]:
        def run(*args: Any, **kwargs: Any) -> R:
            given = signature.bind(*args, **kwargs).arguments
            try:
                return body(cast(Callable[..., S], model)(**{key: _tidy(value) for key, value in given.items()}))
            except InputError as error:
                error.args = (reporting.flags_to_field_names(str(error)),)
                raise

        run.__module__, run.__doc__ = body.__module__, body.__doc__
        run.__name__ = run.__qualname__ = body.__name__
        run.__annotations__ = {key: hint for key, (hint, _) in fields.items()}
        vars(run)["__signature__"] = signature
        return cast(Flow[P, R], flow(name=name)(run))

    return define


def is_scheduled() -> bool:
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.auto_scheduled)


def end_run(name: str, message: str, result: R | None = None) -> R:
    """End the run in a state of this name, which Prefect's automations can act on. Its caller gets `result`."""
    reporting.say(message)
    state: State = Completed(name=name, message=message, data=result)
    return state  # type: ignore[return-value]


def _form(model: type[BaseModel]) -> dict[str, Any]:
    """Each parameter's annotation and default. A model within the model is a form within the form."""
    fields = {}
    for name, kind, default, description, _ in parameters_of(model):
        if is_model(kind):
            kind = create_model(kind.__name__, __config__=ConfigDict(extra="forbid"), **_form(kind))
            default = kind()
        fields[name] = Annotated[kind, Field(description=description)], default
    return fields


def _tidy(value: Any) -> Any:
    """Pasted paths come with spaces or quotes round them."""
    if isinstance(value, BaseModel):
        return {name: _tidy(each) for name, each in value}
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
