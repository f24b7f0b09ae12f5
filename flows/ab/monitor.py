"""The flow behind the daily schedule: evaluates a running trial, and raises an event if it does harm."""

from datetime import date
from pathlib import Path

from prefect.events import emit_event
from prefect.states import State

from liftworks.errors import InputError, NotBegunError
from liftworks.flows.ab.evaluate import evaluate
from liftworks.flows.ab.settings import MonitorSettings
from liftworks.flows.definition import end_run, settings_flow

HARM_EVENT = "liftworks.trial.harm"


@settings_flow("monitor", MonitorSettings)
def monitor(settings: MonitorSettings) -> State:
    """Evaluate a running trial, by tests that hold at any look. The run's state is named after the decision."""
    if not (settings.data and settings.trial):
        return end_run("Waiting", "Set this deployment's data and trial: the log, and the folder that a design wrote.")
    from liftworks.experiments.ab.plan import FILE, TrialPlan
    from liftworks.tasks.ab.trial_evaluation import TrialOutcome

    if (plan := TrialPlan.load(folder := Path(settings.trial).expanduser())) is None:
        raise InputError(f"{folder.absolute()} has no {FILE}. Give the folder that `liftworks ab design` wrote.")
    try:
        outcome = evaluate(
            data=settings.data,
            out=str(folder),
            assignment=str(folder / "assignment.csv"),
            margin=settings.margin,
            time_zone=settings.time_zone,
        )
    except NotBegunError:
        if (date.today() - date.fromisoformat(plan.start)).days > 1:  # then the export has stalled
            raise
        return end_run("Waiting", f"The trial starts on {plan.start}, and the log has none of its days yet.")
    assert isinstance(outcome, TrialOutcome)
    if outcome.decision.harm:
        resource = {"prefect.resource.id": f"liftworks.trial.{plan.start}", "prefect.resource.name": str(folder)}
        emit_event(HARM_EVENT, resource, payload={"decision": str(outcome.decision)})
    return end_run("Harm" if outcome.decision.harm else outcome.decision.action.capitalize(), str(outcome.decision))
