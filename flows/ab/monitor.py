"""The flow behind the daily schedule: evaluates a running trial, and raises an event if it does harm."""

from datetime import date
from pathlib import Path

from prefect import flow
from prefect.events import emit_event
from prefect.states import State

from liftworks.errors import InputError, NotBegunError
from liftworks.flows import parameters as p
from liftworks.flows.ab import parameters as ab
from liftworks.flows.ab.evaluate import evaluate
from liftworks.flows.entry import end_run, tidied

HARM_EVENT = "liftworks.trial.harm"


@flow(name="monitor")
@tidied
def monitor(
    data: ab.GrowingLog = "", trial: ab.TrialFolder = "", margin: ab.Margin = None, time_zone: p.TimeZone = ""
) -> State:
    """Evaluate a running trial, by tests that hold at any look. The run's state is named after the decision."""
    if not (data and trial):
        return end_run("Waiting", "Set this deployment's data and trial: the log, and the folder that a design wrote.")
    from liftworks.experiments.ab.plan import FILE, TrialPlan
    from liftworks.tasks.ab.trial_evaluation import TrialOutcome

    if (plan := TrialPlan.load(folder := Path(trial).expanduser())) is None:
        raise InputError(f"{folder.absolute()} has no {FILE}. Give the folder that `liftworks ab design` wrote.")
    try:
        outcome = evaluate(
            data, out=str(folder), assignment=str(folder / "assignment.csv"), margin=margin, time_zone=time_zone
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
