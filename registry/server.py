"""MLflow's UI and API on the store, in this process: `mlflow server` would add several more."""

import json
import os
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders, QueryParams
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from liftworks.registry import dmcnet, store, versions

# Or the UI falls back to its GenAI view at the first click, and opens a chat assistant beside it.
_FIRST_VISIT = {"mlflow.workflowType_v1": "machine_learning", "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": True}


def server_app() -> ASGIApp:
    from mlflow.server import constants

    uri, trainings = store.tracking_uri(), store.experiment_id(dmcnet.EXPERIMENT)
    registry, root = os.environ.get("MLFLOW_REGISTRY_URI") or uri, store.artifact_root() or ""
    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = uri
    os.environ[constants.REGISTRY_STORE_URI_ENV_VAR] = registry
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = root
    from mlflow.server import app, fastapi_app, handlers

    handlers.initialize_backend_stores(uri, registry, root)
    versions.label_all()
    # The UI's routes follow the `#`, which no server sees. So the page itself has to choose.
    start = json.dumps(f"#/experiments/{trainings}/runs{store.TRAININGS_VIEW}")
    script = f"""<script>
        if (location.hash.length < 3) history.replaceState(null, '', {start});
        for (const [key, value] of Object.entries({json.dumps(_FIRST_VISIT)}))
            if (!(key in localStorage)) localStorage.setItem(key, JSON.stringify(value));
    </script>"""
    page = HTMLResponse(Path(app.static_folder or "", "index.html").read_text().replace("<head>", f"<head>{script}", 1))

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if path == "/":
            await page(scope, receive, send)
        elif path == "/get-artifact" and QueryParams(scope["query_string"]).get("path") == "report.html":
            await fastapi_app.app(scope, receive, _as_a_page(send))
        else:
            await fastapi_app.app(scope, receive, send)
        if path.endswith("/registered-models/alias") and scope["method"] != "GET":  # moved by hand
            await run_in_threadpool(versions.label_all)

    return serve


def _as_a_page(send: Send) -> Send:
    """MLflow offers every file as a download. The sandbox keeps a stored page from acting as the UI."""

    async def inline(message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] == 200:
            MutableHeaders(scope=message).update(
                {
                    "content-type": "text/html; charset=utf-8",
                    "content-disposition": "inline; filename=report.html",
                    "content-security-policy": "sandbox allow-scripts; default-src data: 'unsafe-inline'",
                }
            )
        await send(message)

    return inline
