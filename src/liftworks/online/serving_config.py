"""Whose ads are served, and the trial that is running. A running app follows changes to both."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field

from liftworks.errors import InputError
from liftworks.experiments.ab.plan import FILE, MenuPlan, TrialPlan
from liftworks.jobs.plans import RefusalError, check_name
from liftworks.online import conversion_rates
from liftworks.online.conversion_rates import ConversionRate
from liftworks.online.database import OnlineStore, timestamp
from liftworks.privacy.rules import Rule

if TYPE_CHECKING:
    from liftworks.jobs.online.plan import Serve
    from liftworks.registry.versions import ModelVersion

Withheld = Literal["screening", "federation", "both", "nothing"]

DEADLINE_MS, MAX_DEADLINE_MS = 80, 10_000


class Advertiser(BaseModel):
    """Attributes:
    audience, model: Names in the registry, whose champions answer. Either may be empty.
    publisher, advertiser: Both sides' files or, with a `peer`, the names of their registered tables.
    """

    model_config = ConfigDict(frozen=True)

    name: str
    audience: str = ""
    rule: Rule | None = None
    model: str = ""
    publisher: str = ""
    advertiser: str = ""
    peer: str = ""
    deadline_ms: int = DEADLINE_MS
    added_at: str = Field(default_factory=timestamp)


class Trial(BaseModel):
    """A split of traffic, and what its control arm goes without."""

    plan: TrialPlan
    control_without: Withheld

    def arm_of(self, user: str, today: date | None = None) -> str | None:
        """None outside the trial's dates."""
        is_running = self.plan.start <= (today or date.today()).isoformat() <= self.plan.end
        return self.plan.arms_of([user])[0] if is_running else None

    def withholds(self, part: Withheld, arm: str | None) -> bool:
        return arm == self.plan.control and self.control_without in (part, "both")


def add(store: OnlineStore, entry: Advertiser, conversions: Path | None = None) -> Advertiser:
    """Check an advertiser and enter it, in place of any of that name. Without `conversions`, it keeps its CVR."""
    check_name(entry.name, "an advertiser")
    if not (entry.audience or entry.model):
        raise InputError("An advertiser needs an --audience to screen by, a --model of clicks, or both.")
    if entry.rule and not entry.audience:
        raise InputError("--rule says how to screen by an audience. Give --audience too.")
    if not bool(entry.model) == bool(entry.publisher) == bool(entry.advertiser) or (entry.peer and not entry.model):
        raise InputError("--model, --publisher and --advertiser go together, as they do for `liftworks ctr predict`.")
    if not 1 <= entry.deadline_ms <= MAX_DEADLINE_MS:
        raise InputError(f"--deadline-ms must be from 1 to {MAX_DEADLINE_MS}, not {entry.deadline_ms}.")
    rate = ConversionRate.read(conversions, entry.name) if conversions else None
    if entry.audience:
        from liftworks.registry import audiences, versions

        audiences.load(versions.champion(entry.audience)).rule(entry.rule)
    if entry.model:
        entry = _with_checked_model(entry)
    if entry.audience and entry.model:
        _check_same_ids(entry)
    with store.transaction():
        store.execute("REPLACE INTO advertisers VALUES (?, ?)", entry.name, entry.model_dump_json())
        if rate:
            conversion_rates.save(store, entry.name, rate)
    return entry


def add_conversions(store: OnlineStore, name: str, conversions: Path) -> None:
    """Leaves the advertiser's other terms, and so its link, as they are."""
    with store.transaction():
        if not store.row("SELECT 1 FROM advertisers WHERE name = ?", name):
            raise InputError(f"There is no advertiser {name!r} yet. Give its --audience or --model too.")
        conversion_rates.save(store, name, ConversionRate.read(conversions, name))


def remove(store: OnlineStore, name: str) -> None:
    with store.transaction():
        if not store.execute("DELETE FROM advertisers WHERE name = ?", name).rowcount:
            raise InputError(f"There is no advertiser {name!r}. `liftworks web show` lists them.")
        store.execute("DELETE FROM conversion_rates WHERE advertiser = ?", name)


def advertisers(store: OnlineStore) -> list[Advertiser]:
    rows = store.rows("SELECT record FROM advertisers ORDER BY name")
    return [Advertiser.model_validate_json(row[0]) for row in rows]


def traffic_plan(folder: Path) -> TrialPlan:
    if (plan := TrialPlan.load(folder)) is None or not plan.salt or isinstance(plan, MenuPlan):
        raise InputError(f"{folder} has no {FILE} that splits traffic. Make one with `liftworks ab design --traffic`.")
    return plan


def start_trial(store: OnlineStore, folder: Path, control_without: Withheld) -> Trial:
    if (plan := traffic_plan(folder)).end < date.today().isoformat():
        raise InputError(f"The trial in {folder} ended on {plan.end}. Design one with a later --start.")
    trial = Trial(plan=plan, control_without=control_without)
    store.set("trial", trial.model_dump_json())
    return trial


def stop_trial(store: OnlineStore) -> None:
    store.set("trial", "")


def trial(store: OnlineStore) -> Trial | None:
    return Trial.model_validate_json(record) if (record := store.setting("trial")) else None


def servable_champion(model: str) -> "ModelVersion":
    from liftworks.registry import feddnn

    if (version := feddnn.champion(model)).tags.get("masks"):
        raise InputError(
            f"{model} version {version.number} was trained on masked columns of the publisher's, and a request's "
            "features are not masked. Train it without those masks."
        )
    return version


def serving_plan(entry: Advertiser, version: "ModelVersion") -> "Serve":
    from liftworks.jobs.ctr_jobs import Parties
    from liftworks.jobs.online.plan import Serve
    from liftworks.registry import feddnn

    tables, config = Parties(entry.publisher, entry.advertiser, entry.peer).tables(), feddnn.config_of(version)
    return Serve(
        model=entry.model,
        **tables,
        pair=version.tags["pair"],
        **config.model_dump(include={"ids", "encryption", "max_leakage"}),
    )


def missing_contract(entry: Advertiser) -> str:
    """Why no contract lets the app link to this advertiser, and how to agree on one. Empty if it can."""
    if not entry.peer:
        return ""
    from liftworks.jobs.contracts.lookup import covering_contract
    from liftworks.jobs.party import Party

    party, plan = Party.open(), serving_plan(entry, servable_champion(entry.model))
    try:
        covering_contract(party, plan, (party.card.member, party.peer(entry.peer).member))
    except RefusalError as obstacle:
        return str(obstacle)
    return ""


def _with_checked_model(entry: Advertiser) -> Advertiser:
    from liftworks.jobs.ctr_jobs import Parties
    from liftworks.jobs.party import Party

    servable_champion(entry.model)
    if entry.peer:
        Parties(entry.publisher, entry.advertiser, entry.peer).publishers_file()
        Party.open().peer(entry.peer)
        return entry
    files = {side: Path(getattr(entry, side)).expanduser().absolute() for side in ("publisher", "advertiser")}
    for side, file in files.items():
        if not file.is_file():
            raise InputError(f"--{side} is {file}, which is not a file. Check the path, or give --peer.")
    return entry.model_copy(update={side: str(file) for side, file in files.items()})


def _check_same_ids(entry: Advertiser) -> None:
    """A request names its user once, so the filters and the model must both know users by that id."""
    from liftworks.jobs.ctr_jobs import Parties
    from liftworks.privacy.screening import KIND_WORDS
    from liftworks.registry import audiences, feddnn, versions
    from liftworks.tables.ids import id_batches, shared_kind

    audience, config = audiences.load(versions.champion(entry.audience)), feddnn.config_of(feddnn.champion(entry.model))
    if (audience.profile, audience.region) != (config.ids, config.region):
        theirs, ours = (
            f"--ids {ids}" + f" --region {region}" * bool(region)
            for ids, region in ((audience.profile, audience.region), (config.ids, config.region))
        )
        raise InputError(
            f"{entry.audience} was matched with {theirs}, and {entry.model} was trained with {ours}, so they would "
            "disagree on who a user is. Match or train again with the other's setting."
        )
    file = Parties(entry.publisher, entry.advertiser, entry.peer).publishers_file()
    kind = next(id_batches(file, config.ids, config.region, heed_consent=False)).digested.kind
    if not shared_kind(kind, audience.kind):
        raise InputError(
            f"{entry.audience} knows users by {KIND_WORDS[audience.kind]}, and {entry.model} by {KIND_WORDS[kind]}. "
            "Match or train again, so that both have one kind of id."
        )
