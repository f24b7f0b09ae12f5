"""The last step of any retraining: a challenger takes the champion's place, or does not."""

from liftworks.registry import versions
from liftworks.registry.gate import GateResult
from liftworks.registry.tracking import Run, run_url
from liftworks.registry.versions import ModelVersion
from liftworks.tasks import reporting

_JUDGED_ON = "judged_on"  # a challenger's tag: the fingerprint of the data that decided its fate


def already_judged(name: str, fingerprint: str) -> str:
    """A reason to skip, or empty if no challenger has been judged on this data."""
    judged = versions.find({_JUDGED_ON: fingerprint}, name)
    return f"The data has not changed since version {judged.number} was judged on it." if judged else ""


def promote_or_keep(champion: ModelVersion, challenger: ModelVersion, verdict: GateResult, fingerprint: str) -> str:
    """Act on the gate's verdict, note it in the challenger's run, and return a line on what was done."""
    run = Run(challenger.run_id)
    run.log_metrics({"gate/champion_loss": verdict.champion_loss, "gate/challenger_loss": verdict.challenger_loss})
    promoted = verdict.promote and versions.champion(champion.name) == champion
    if promoted:
        versions.promote(challenger)
        line = f"Promoted {challenger.name} version {challenger.number} in place of version {champion.number}."
    elif verdict.promote:
        line = "The champion changed during this run, so nothing was promoted."
    else:
        line = f"Version {champion.number} stays the champion of {champion.name}."
    if promoted or not verdict.promote:  # only now, so that a run killed before its verdict is not taken for done
        versions.tag(challenger, {_JUDGED_ON: fingerprint})
    run.set_tags({"promoted": promoted, "compared_with": f"version {champion.number}"})
    return line


def publish(key: str, challenger: ModelVersion, lines: list[str], simulated: bool) -> None:
    link = reporting.link("Open the challenger's run in MLflow", run_url(challenger.run_id, later=True))
    reporting.publish(
        key, reporting.labelled("Challenger against champion", simulated), reporting.paragraphs(lines), link
    )
