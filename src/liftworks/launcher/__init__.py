"""Starts and stops the servers. Importing this package imports neither Prefect nor MLflow."""

from liftworks.launcher.connection import PrefectServer, prefect_server

__all__ = ["PrefectServer", "prefect_server"]
