"""Applies the deployments of a `prefect.yaml`, keeping what the user has changed in the UI.

`prefect deploy` would put schedules and parameters back as the file has them. Here the file gives them their first
values only, and the code's side (the form, the description, the entrypoint) is renewed every time.
"""

from http import HTTPStatus
from pathlib import Path
from typing import Any

import yaml
from prefect import Flow
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyOptions
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import construct_schedule
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from prefect.flows import load_flow_from_entrypoint
from pydantic import BaseModel, ConfigDict

POOL = "liftworks"


class Schedule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cron: str | None = None
    interval: float | None = None
    rrule: str | None = None
    timezone: str | None = None
    active: bool = True
    slug: str | None = None
    parameters: dict[str, Any] = {}

    def to_prefect(self) -> DeploymentScheduleCreate:
        timing = construct_schedule(cron=self.cron, interval=self.interval, rrule=self.rrule, timezone=self.timezone)
        return DeploymentScheduleCreate(schedule=timing, active=self.active, slug=self.slug, parameters=self.parameters)


class WorkPool(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = POOL
    work_queue_name: str | None = None
    job_variables: dict[str, Any] = {}


class Deployment(BaseModel):
    """The keys of Prefect's format that we apply. Any other is an error, rather than silently without effect."""

    model_config = ConfigDict(extra="forbid")

    name: str
    entrypoint: str
    description: str | None = None
    version: str | None = None
    tags: list[str] = []
    parameters: dict[str, Any] = {}
    enforce_parameter_schema: bool = True
    schedules: list[Schedule] = []
    paused: bool = False
    concurrency_limit: int | ConcurrencyLimitConfig | None = None
    work_pool: WorkPool = WorkPool()


def read_deployments(path: Path) -> list[Deployment]:
    return [Deployment(**entry) for entry in yaml.safe_load(path.read_text(encoding="utf-8"))["deployments"]]


async def apply(client: PrefectClient, deployment: Deployment) -> str:
    """Create or renew a deployment, and return a line about it for the user."""
    flow: Flow = load_flow_from_entrypoint(deployment.entrypoint, use_placeholder_flow=False)
    name = f"{flow.name}/{deployment.name}"
    from_code: dict[str, Any] = {
        "entrypoint": deployment.entrypoint,
        "description": deployment.description or flow.description,
        "version": deployment.version or flow.version,
        "parameter_openapi_schema": flow.parameters.model_dump_for_openapi(),
        "enforce_parameter_schema": deployment.enforce_parameter_schema,
        "pull_steps": [],
    }
    try:
        existing = await client.read_deployment_by_name(name)
    except ObjectNotFound:
        await _create(client, flow, deployment, from_code)
        return name
    try:
        parameters = _kept_parameters(existing, flow, deployment)
        await client.update_deployment(existing.id, DeploymentUpdate(**from_code, parameters=parameters))
    except PrefectHTTPStatusError as error:
        if error.response.status_code != HTTPStatus.CONFLICT:
            raise
        # Paused, so that a schedule does not run with values that nobody chose.
        reset = DeploymentUpdate(**from_code, parameters=deployment.parameters, paused=True)
        await client.update_deployment(existing.id, reset)
        return f"{name} is paused and back at its defaults: this release refuses its parameters {existing.parameters}"
    return name


async def _create(client: PrefectClient, flow: Flow, deployment: Deployment, from_code: dict[str, Any]) -> None:
    limit, options = deployment.concurrency_limit, None
    if isinstance(limit, ConcurrencyLimitConfig):
        options = ConcurrencyOptions(**limit.model_dump(exclude={"limit"}))
        limit = limit.limit
    await client.create_deployment(
        await client.create_flow(flow),
        deployment.name,
        tags=deployment.tags,
        parameters=deployment.parameters,
        schedules=[schedule.to_prefect() for schedule in deployment.schedules],
        paused=deployment.paused,
        concurrency_limit=limit,
        concurrency_options=options,
        work_pool_name=deployment.work_pool.name,
        work_queue_name=deployment.work_pool.work_queue_name,
        job_variables=deployment.work_pool.job_variables,
        **from_code,
    )


def _kept_parameters(existing: DeploymentResponse, flow: Flow, deployment: Deployment) -> dict[str, Any]:
    """The stored values of parameters that the flow still has, and the file's for those that it has gained."""
    known = (existing.parameter_openapi_schema or {}).get("properties", {})
    gained = {name: value for name, value in deployment.parameters.items() if name not in known}
    return gained | {name: value for name, value in existing.parameters.items() if name in flow.parameters.properties}
