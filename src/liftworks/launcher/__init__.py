"""Starts and stops the servers. Importing this package imports neither Prefect nor MLflow."""

from liftworks.launcher.children import ChildError
from liftworks.launcher.connection import PrefectServer, prefect_server

__all__ = ["ChildError", "PrefectServer", "prefect_server"]
