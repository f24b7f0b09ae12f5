"""The API's reference, drawn on the server from its OpenAPI schema, so that it needs no script and no other host."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request
from starlette.responses import Response

from liftworks.web.rendering import page

router = APIRouter(include_in_schema=False)

_LIMITS = {
    "minimum": "at least {:g}",
    "maximum": "at most {:g}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} items",
    "maxProperties": "up to {} entries",
}


@router.get("/docs")
def docs(request: Request) -> Response:
    return page("reference.html", schema=request.app.openapi(), kind=kind, name_in=name_in, as_json=_as_json)


def name_in(schema: Mapping[str, Any]) -> str:
    """The named type that a schema is or holds, if any."""
    inner = [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else [])]
    return schema.get("$ref", "").rpartition("/")[2] or next(filter(None, map(name_in, inner)), "")


def kind(schema: Mapping[str, Any], with_limits: bool = True) -> str:
    """A schema in a few words."""
    if "$ref" in schema:
        return name_in(schema)
    if "anyOf" in schema:
        return " or ".join(kind(each, with_limits) for each in schema["anyOf"])
    if "enum" in schema:
        return " or ".join(map(json.dumps, schema["enum"]))
    words = schema.get("format", schema.get("type", "any"))
    if "items" in schema:
        words = f"list of {kind(schema['items'], False)}"
    elif isinstance(values := schema.get("additionalProperties"), dict):
        words = f"object of {kind(values, False)}"
    limits = [text.format(schema[name]) for name, text in _LIMITS.items() if with_limits and name in schema]
    return f"{words} ({', '.join(limits)})" if limits else words


def _as_json(value: object) -> str:
    return json.dumps(value, indent=2)
