"""Tuning, the gate and rollback, on real Prefect and MLflow. The jobs' sides run in threads, which start at once."""

import json
import shutil
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import pandas as pd
import pytest
from feddnn.pairs import linked
from flows.driving import command

from liftworks.errors import InputError
from liftworks.experiments.ads import AdMarket
from liftworks.flows.ctr.predict import predict
from liftworks.flows.ctr.retrain import retrain
from liftworks.flows.ctr.train import train, tune
from liftworks.jobs.ctr_jobs import Parties
from liftworks.jobs.runtime.side import Side
from liftworks.jobs.runtime.supervision import SideResult
from liftworks.models.feddnn.halves import load_either
from liftworks.privacy.roles import ADVERTISER, PUBLISHER
from liftworks.registry import feddnn, store, tracking, versions

pytestmark = pytest.mark.usefixtures("prefect_api")

STORED = Path(__file__).with_name("stored")
SMALL = {"encryption": "none", "bottom": "32,16", "interactive": 32, "top": "16"}


@pytest.fixture(autouse=True)
def in_threads(monkeypatch, tmp_path):
    def run(parties, plan, listener, out=None, options=None):
        job = SimpleNamespace(id="test", member=lambda role: SimpleNamespace(name=role))
        files, parent = (
            {plan.impressions: parties.publishers_file(), plan.users: tmp_path / parties.advertiser},
            SimpleNamespace(send=id),
        )

        def play(role, peer, link):
            side = Side(job, role, {peer: link}, files, {}, 10**6, tmp_path, out, options or {}, parent)
            result = resolve_name(plan.sides[role])(plan, side)
            return SideResult(json.loads(json.dumps(result, default=lambda value: value.tolist())), 0, 0)

        ours, theirs, _ = linked(
            lambda link: play(PUBLISHER, ADVERTISER, link), lambda link: play(ADVERTISER, PUBLISHER, link)
        )
        return {PUBLISHER: ours, ADVERTISER: theirs}

    monkeypatch.setattr(Parties, "run", run)


@pytest.mark.slow
def test_the_gate_and_rollback_keep_the_halves_in_step(tmp_path):
    market = AdMarket(users=500, daily_impressions=300, base_rate=0.1)
    files, log = market.write(tmp_path), market.publisher_table()
    tables = str(files.publisher), str(files.advertiser), "gated"

    def scores():
        predict(str(files.publisher), *tables[1:], str(tmp_path / "ctr.csv"))
        return pd.read_csv(tmp_path / "ctr.csv")["ctr"]

    early = log[log["date"] <= "2025-01-07"]
    early.assign(clicked=1 - early["clicked"]).to_csv(files.publisher, index=False)  # so that it must lose
    first = train(*tables, epochs=2, **SMALL).version
    assert "no day after 2025-01-07" in retrain(*tables).lines[0]

    log.to_csv(files.publisher, index=False)
    before, promoted = scores(), retrain(*tables, holdout_days=2)
    assert "On the 600 rows after 2025-01-13" in str(promoted)
    assert promoted.version > first
    assert feddnn.champion("gated").tags["last_day"] == "2025-01-13"
    assert "has not changed" in retrain(*tables).lines[0]

    spoilt = log.assign(clicked=log["clicked"].where(log["date"] == "2025-01-15", 1 - log["clicked"]))
    spoilt.to_csv(files.publisher, index=False)
    assert f"Version {promoted.version} stays the champion" in str(retrain(*tables))

    assert versions.rollback("gated").number == first
    assert scores().tolist() == pytest.approx(before.tolist(), rel=1e-4)

    written = (tmp_path / "ctr.csv").read_bytes()
    market.advertiser_table().assign(spend="high").to_csv(tmp_path / "changed.csv", index=False)
    options = "--advertiser", tmp_path / "changed.csv", "--model", "gated", "--out", tmp_path / "ctr.csv"
    refused = command("ctr", "predict", "--publisher", files.publisher, *options)
    assert refused.code == 2
    assert "changed.csv, row 2, column 'spend': 'high' is not a number" in refused.err
    assert (tmp_path / "ctr.csv").read_bytes() == written

    partner = feddnn.advertisers_half("gated", feddnn.champion("gated").tags["pair"], PUBLISHER)
    assert feddnn.advertisers_half("gated", partner.tags["pair"], "another-publisher") is None
    store.client().delete_model_version("gated", str(partner.number))
    with pytest.raises(InputError, match="halves of different runs cannot work together"):
        scores()

    log.drop(columns="date").to_csv(files.publisher, index=False)
    with pytest.raises(InputError, match="no `date` column"):
        retrain(*tables)


def test_tuning_keeps_its_best_trial_and_resumes(tiny_files):
    def trials():
        experiment = store.client().get_experiment_by_name(feddnn.EXPERIMENT).experiment_id
        runs = store.client().search_runs([experiment], "tags.model = 'tuned-clicks'")
        return {run.info.run_id: run.data for run in runs if "trial" in run.data.tags}

    tables = str(tiny_files.publisher), str(tiny_files.advertiser), "tuned-clicks"
    tune(*tables, trials=1, epochs=1, **SMALL)
    tune(*tables, trials=2, epochs=1, **SMALL)
    runs = trials()
    assert sorted((run.tags["trial"], run.params["repeats"]) for run in runs.values()) == [
        ("0", "1"),
        ("1", "2"),
    ]
    assert feddnn.champion("tuned-clicks").run_id == min(runs, key=lambda run: runs[run].metrics["log_loss"])


def test_retraining_replaces_a_champion_of_format_1_which_the_advertiser_no_longer_answers_for(tmp_path):
    ours, theirs = (shutil.copytree(STORED / name, tmp_path / name) for name in ("publisher-1", "advertiser-1"))
    with tracking.start_run(feddnn.EXPERIMENT, "stored") as run:
        for folder, holds in ((theirs, "advertiser-half"), (ours, "publisher-half")):
            tags = {"holds": holds, "peer": PUBLISHER, "simulated": True, "pair": load_either(folder).pair}
            shape = pd.DataFrame({"id": [""]})
            version = versions.register(
                "old", run, folder, loader_module=feddnn.__name__, example=shape, output=shape, tags=tags
            )
    versions.promote(version)
    tables = str(STORED / "publisher.csv"), str(STORED / "advertiser.csv"), "old"
    with pytest.raises(InputError, match=r"more of the advertiser's features than the 35%.*Train the model again"):
        predict(*tables, str(tmp_path / "ctr.csv"))
    predict(*tables, str(tmp_path / "ctr.csv"), max_leakage=1)
    log = pd.read_csv(STORED / "publisher.csv")
    assert pd.read_csv(tmp_path / "ctr.csv")["ctr"].tolist() == pytest.approx(log["expected_ctr"].tolist(), rel=1e-4)

    files = AdMarket(users=300, daily_impressions=100, base_rate=0.1).write(tmp_path / "ads")
    assert "It replaces version 2" in retrain(str(files.publisher), str(files.advertiser), "old").lines[-1]
    predict(str(files.publisher), str(files.advertiser), "old", str(tmp_path / "ctr.csv"))
