"""The MLflow server's process."""

import os

from liftworks import environment
from liftworks.launcher.serving import AuthMiddleware, serve


def main(descriptor: int) -> None:
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    if credentials := environment.credentials():
        # MLflow's own checks know only localhost. The guard takes their place, under any name.
        os.environ["MLFLOW_SERVER_DISABLE_SECURITY_MIDDLEWARE"] = "true"
    from liftworks.registry.server import server_app

    serve(AuthMiddleware(server_app(), any_host=bool(credentials), credentials=credentials), descriptor)
