"""Runs a contract's steps, each as its own command would, with the same results in the registry."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks.jobs.audiences import Report, match_tables
from liftworks.jobs.contracts import Contract, storage
from liftworks.jobs.contracts.descriptions import explanation
from liftworks.jobs.contracts.lookup import runnable_contract
from liftworks.jobs.ctr.plans import PREDICTIONS_FILE
from liftworks.jobs.ctr_jobs import Parties
from liftworks.jobs.language.program import Step
from liftworks.jobs.match.plan import Match
from liftworks.jobs.party import Party
from liftworks.jobs.runtime.local import local_parties
from liftworks.models.feddnn.config import Config
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.registry import feddnn, versions
from liftworks.registry.markets import Origin
from liftworks.tasks import parties, reporting
from liftworks.tasks.audience import matching
from liftworks.tasks.audience import screening as audiences
from liftworks.tasks.conversions import measuring
from liftworks.tasks.ctr import training
from liftworks.tasks.ctr.prediction import predict_rows
from liftworks.tasks.reporting import Outcome


def run_steps(party: Party, reference: str, folder: Path, audience: str = "") -> Outcome:
    """In order, and not at all unless this party would allow every one. A step that fails leaves the earlier ones'."""
    contract = runnable_contract(party, reference)
    paragraphs = [" ".join(part.split()) for part in explanation(contract).replace("\n    - ", "\n\n").split("\n\n")]
    reporting.publish("contract", f"The {contract}", reporting.paragraphs(paragraphs))
    steps, outcomes = contract.terms.program.steps, []
    for number, step in enumerate(steps, start=1):
        reporting.say(f"Step {number} of {contract}: {step.kind}.")
        suffix = f"-{number}" if sum(each.kind == step.kind for each in steps) > 1 else ""
        if step.kind == "match":
            outcomes.append(_audience(party, contract, step, folder / f"audience{suffix}", audience, suffix))
        elif step.kind == "train":
            outcomes.append(_train(contract.id, step))
        elif step.kind == "measure":
            choices, out = step.settings | step.options, folder / f"conversions{suffix}"
            outcomes.append(measuring.with_peer(party, step.parties[1], choices, out, contract.id))
        elif step.kind == "predict":
            outcomes.append(_predict(contract.id, step, (folder / PREDICTIONS_FILE).with_stem(f"ctr{suffix}")))
        else:
            outcomes.append(Outcome([f"Step {number}, {step.kind}, was passed over: the web app runs it."]))
    lines, files = (
        [line for each in outcomes for line in each.lines],
        [file for each in outcomes for file in each.files],
    )
    last = next((each for each in reversed(outcomes) if each.model), outcomes[-1])
    return Outcome([*lines, f"It ran under {contract}."], files, last.model, last.version)


@contextmanager
def simulated_parties(scratch: Path) -> Iterator[tuple[Party, str]]:
    """A publisher, and the id of its contract with an advertiser that is serving."""
    users, wanted, unwanted = map(Path, audiences.sample_lists(scratch))
    plan = Match(users="users", targeting="wanted", non_targeting="unwanted")
    files = {PUBLISHER: {"users": users}, ADVERTISER: {"wanted": wanted, "unwanted": unwanted}}
    with local_parties(plan, files) as local:
        yield local.publisher, storage.signed_contracts(local.publisher)[0].id


def _audience(party: Party, contract: Contract, step: Step, out: Path, name: str, suffix: str) -> Outcome:
    """Two advertisers may each have called their program `match`."""
    users = party.table(step.settings["users"]).path
    matching.check_registry(name and name + suffix, users)
    report, usual = _match(party, contract.id, step, out), f"audience-{contract.terms.name}".rstrip("-") + suffix
    origin = Origin.of(" and ".join(step.parties))
    name = name + suffix if name else matching.default_audience_name(usual, origin, users, out, report)
    return matching.register_audience(name, out, report)


@task(name="Match the lists", cache_policy=NO_CACHE)
def _match(party: Party, contract: str, step: Step, out: Path) -> Report:
    peers, choices = [name for name in step.parties if name != party.card.name], step.settings | step.options
    return match_tables(party, peers, out=out, contract=contract, listener=parties.listener("Matching"), **choices)


def _train(contract: str, step: Step) -> Outcome:
    name, settings = step.settings["model"], step.plan().model_dump() | step.options
    config = Config.checked(**{key: value for key, value in settings.items() if key in Config.model_fields})
    trained = training.train_model(_pair(contract, step), name, config)
    versions.promote(trained.version)
    return Outcome([*trained.lines, f"It is now models:/{name}@champion."], [], name, trained.version.number)


def _predict(contract: str, step: Step, out: Path) -> Outcome:
    name, pair = step.settings["model"], step.settings.get("pair")
    version = feddnn.publishers_half(name, pair) if pair else feddnn.champion(name)
    return predict_rows(_pair(contract, step), version, out, step.plan().model_dump()["max_leakage"])


def _pair(contract: str, step: Step) -> Parties:
    _, advertiser = step.parties
    return Parties(step.settings["impressions"], step.settings["users"], advertiser, contract)
