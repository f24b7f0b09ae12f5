"""Training and using a click model from Python, with no Prefect.

parties = Parties("impressions.csv", "users.csv")  # or Parties("impressions", "users", peer="acme")
trained = train(parties, "clicks", Config(epochs=4))
versions.promote(trained.version)
predict(parties, trained.version, Path("ctr.csv"))
"""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from liftworks import environment
from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.jobs.ctr.plans import LOSSES_FILE, PREDICTIONS_FILE, OnTwoTables, Predict, Train
from liftworks.jobs.party import Party
from liftworks.jobs.plans import check_name
from liftworks.jobs.runtime.client import start
from liftworks.jobs.runtime.local import run_locally
from liftworks.jobs.runtime.scratch import scratch_folder
from liftworks.jobs.runtime.supervision import Listener, SideResult
from liftworks.models.feddnn.config import Config
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.registry import feddnn, versions
from liftworks.registry.markets import Origin
from liftworks.registry.versions import ModelVersion
from liftworks.tables.clicks import fingerprint
from liftworks.tables.layout import is_simulated
from liftworks.tables.user_ids.phones import check_region


@dataclass(frozen=True)
class Parties:
    """Both sides' files or, with a trusted `peer`, the names under which each has registered its table."""

    publisher: str | Path
    advertiser: str | Path
    peer: str = ""
    contract: str = ""  # the id of one with the peer; by default, the latest that covers each job

    def tables(self) -> dict[str, Any]:
        if not self.peer:
            return {"impressions": "impressions", "users": "users"}
        what = "a table: with --peer, tables go by the names under which they are registered"
        return {"impressions": check_name(str(self.publisher), what), "users": check_name(str(self.advertiser), what)}

    def publishers_file(self) -> Path:
        if not self.peer:
            return Path(self.publisher).expanduser()
        if (table := _publisher().tables().get(self.tables()["impressions"])) is None:
            raise InputError(f"No table is registered as {self.publisher!r}. Run `liftworks party register`.")
        return table.path

    @property
    def simulated(self) -> bool:
        return is_simulated(self.publishers_file())

    def origin(self) -> Origin:
        theirs = f"{self.peer}/{self.advertiser}" if self.peer else Path(self.advertiser).expanduser()
        return Origin.of(self.publishers_file(), theirs)

    def fingerprint(self) -> str:
        """Changes with either file, or with the name of a peer's table."""
        theirs = f"{self.peer}/{self.advertiser}" if self.peer else fingerprint(Path(self.advertiser).expanduser())
        return hashlib.sha256(f"{fingerprint(self.publishers_file())}{theirs}".encode()).hexdigest()[:32]

    def run(self, plan: OnTwoTables, listener: Listener | None, **more: Any) -> dict[str, SideResult]:
        """How each side ended. A remote advertiser keeps that to itself."""
        if self.peer:
            return {
                PUBLISHER: start(_publisher(), plan, [self.peer], contract=self.contract, listener=listener, **more)
            }
        files = {PUBLISHER: {plan.impressions: Path(self.publisher)}, ADVERTISER: {plan.users: Path(self.advertiser)}}
        sides = run_locally(plan, files, listener=listener, **more)
        for line in sides[ADVERTISER].result["findings"]:
            (listener or Listener()).say(line)
        return sides


@dataclass(frozen=True)
class TrainingResult:
    version: ModelVersion  # the publisher's half
    figures: dict[str, float]  # with the advertiser's own, if it is local
    curve: list[dict[str, float]]  # after each epoch
    first_day_held_out: str | None  # None when users were held out
    sides: dict[str, SideResult]


def train(
    parties: Parties,
    model: str,
    config: Config | None = None,
    *,
    until: str = "",
    tags: Mapping[str, object] | None = None,
    parent: str | None = None,
    listener: Listener | None = None,
) -> TrainingResult:
    """Register the next version of `model`, without promoting it. A run that was cut short is resumed."""
    config = config or Config()
    check_region(config.region)
    feddnn.champion_if_any(model)  # before the work, since it refuses a name that stands for something else
    versions.check_can_replace_champion(model, parties.simulated)
    plan = Train(model=model, **parties.tables(), **config.terms())
    tags = {**(tags or {}), "origin": parties.origin().place}
    options = {"config": config.model_dump(), "until": until, "tags": tags, "parent": parent}
    sides = parties.run(plan, listener, options=options)
    result = sides[PUBLISHER].result
    version = feddnn.publishers_half(model, result["pair"])
    figures = {name: value for side in sides.values() for name, value in side.result["figures"].items()}
    return TrainingResult(version, figures, result["curve"], result["first_day_held_out"], sides)


def predict(
    parties: Parties,
    version: ModelVersion,
    out: Path,
    *,
    max_leakage: float | None = None,
    listener: Listener | None = None,
) -> dict[str, Any]:
    """Write a row to `out` for each of the publisher's. Returns `rows`, `federated`, `mean_ctr` and `simulated`.

    `max_leakage` is by default that of the training.
    """
    inputs = [parties.publishers_file(), *([] if parties.peer else [Path(parties.advertiser).expanduser()])]
    if out.is_dir() or out.resolve() in [file.resolve() for file in inputs]:
        raise InputError(f"{out} is {'a folder' if out.is_dir() else 'an input'}. Choose another file for --out.")
    with staged(out.parent) as scratch, scratch_folder(environment.home()) as folder:
        sides = parties.run(_prediction(parties, version, max_leakage), listener, out=folder)
        shutil.move(folder / PREDICTIONS_FILE, scratch / out.name)
    return sides[PUBLISHER].result


def losses(parties: Parties, version: ModelVersion, after: str, *, listener: Listener | None = None) -> pd.DataFrame:
    """The `loss` on each of the publisher's rows after a day, with a number for its `user`."""
    with scratch_folder(environment.home()) as folder:
        parties.run(_prediction(parties, version), listener, out=folder, options={"after": after})
        return pd.read_parquet(folder / LOSSES_FILE)


def _prediction(parties: Parties, version: ModelVersion, max_leakage: float | None = None) -> Predict:
    config, pair = feddnn.config_of(version), version.tags["pair"]
    limit = config.max_leakage if max_leakage is None else Config.checked(max_leakage=max_leakage).max_leakage
    shared: dict[str, Any] = {"ids": config.ids, "encryption": config.encryption, "max_leakage": limit}
    return Predict(model=version.name, **parties.tables(), pair=pair, **shared)


def _publisher() -> Party:
    if (party := Party.open()).card.role != PUBLISHER:
        raise InputError(
            f"The publisher starts this job, and this is {party.card.member}. Run `liftworks party serve`."
        )
    return party
