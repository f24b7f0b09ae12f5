"""Ends, in Prefect, the flow runs of processes that were killed or found the disk full."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed, State

from liftworks import environment
from liftworks.leases import Lease, expired_leases

MESSAGE = "Its process was stopped before the run had ended."

_UNDER_WAY = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
_taken: list[Lease] = []  # not in the hook's closure: a flow goes to Dask's workers with its hooks, and a lock cannot


def lease_on(run: FlowRun) -> Lease:
    return Lease(environment.create_home("running"), run.id)


@contextmanager
def leased(flow: Flow) -> Iterator[Flow]:
    """A copy of `flow` whose run is leased until the block ends."""
    ending = Lease.lapse  # after an error, which may have kept Prefect from recording it
    try:
        yield flow.with_options(on_running=[_take_lease])
        ending = Lease.end
    finally:
        while _taken:
            ending(_taken.pop())


def _take_lease(flow: Flow, flow_run: FlowRun, state: State) -> None:
    _taken.append(lease_on(flow_run))


def close_lost_runs() -> None:
    for run_id in expired_leases(environment.home() / "running"):
        with get_client(sync_client=True) as client, suppress(ObjectNotFound, ValueError):
            _close(client, client.read_flow_run(UUID(run_id)))


def _close(client: SyncPrefectClient, run: FlowRun) -> None:
    inner = FlowRunFilter.model_validate({"parent_flow_run_id": {"any_": [run.id]}, "state": _UNDER_WAY})
    # The API gives a page at a time, and a run that is closed leaves the next one.
    while subflows := client.read_flow_runs(flow_run_filter=inner):
        for subflow in subflows:
            _close(client, subflow)
    tasks = TaskRunFilter.model_validate({"flow_run_id": {"any_": [run.id]}, "state": _UNDER_WAY})
    while page := client.read_task_runs(task_run_filter=tasks):
        for task in page:
            client.set_task_run_state(task.id, Crashed(message=MESSAGE), force=True)
    if run.state and (run.state.is_pending() or run.state.is_running() or run.state.is_cancelling()):
        client.set_flow_run_state(run.id, Crashed(message=MESSAGE), force=True)
