"""Flows for the launcher's tests."""

import os
import time
from pathlib import Path

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact


@task
def double(number):
    return 2 * number


@flow
def count(tasks: int = 1, out: str = ""):
    total = sum(double(number) for number in range(tasks))
    if out:
        Path(out).write_text(str(total))
    create_markdown_artifact(f"Total {total}", key="total")
    get_run_logger().info("Counted")


@flow
def linger(out: str):
    Path(out).write_text(str(os.getpid()))
    time.sleep(600)


@flow
def busy(out: str):
    """Writes to Prefect's database until its file is deleted."""
    Path(out).write_text("begun")
    while Path(out).exists():
        create_markdown_artifact(f"Still {double(1)}")
        get_run_logger().info("Busy")
        time.sleep(0.1)
