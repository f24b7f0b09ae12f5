"""Samples of the formats that have none beside their own tests."""

import fcntl
import json
import re
import shutil
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
from feddnn.pairs import small, train_pair
from formats.made_now import CHECKPOINTED, DEFAULTS, SPACE, masked, trial_files
from safetensors import safe_open

from liftworks import environment
from liftworks.errors import InputError
from liftworks.experiments.tuning.study import Study
from liftworks.models.feddnn import training
from liftworks.models.feddnn.checkpoints import Checkpoints
from liftworks.models.feddnn.observer import Observer
from liftworks.registry import dmcnet, store, versions

STORED = Path(__file__).with_name("stored")
MODELS = Path(__file__).parents[1] / "models" / "stored"


def test_a_checkpoint_of_format_1_is_not_resumed_since_its_network_leaks(tmp_path):
    (file,) = (STORED / "checkpoints-1" / "advertisers").iterdir()
    (checkpoints := Checkpoints(tmp_path)).folder.mkdir()
    shutil.copy(file, checkpoints.folder)
    assert checkpoints.tokens() == []


def test_a_training_resumes_from_checkpoints_of_format_2(tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "checkpoints-2", tmp_path / "run")
    for party in ("publishers", "advertisers"):
        (file,) = (folder / party).iterdir()
        with safe_open(file, "pt") as stored:
            assert stored.metadata() == {"format": "2"}
        (place := Checkpoints(folder / party).folder).mkdir()
        file.rename(place / file.name)
    # A new setting would name another folder, and that is no change of format.
    monkeypatch.setattr(training, "_checkpoints", lambda table, shared, setting, *_: Checkpoints(setting.checkpoints))

    said = []
    tables, observed = (
        [STORED / "checkpoints-1" / name for name in ("publisher.csv", "advertiser.csv")],
        {"observer": Observer(say=said.append)},
    )
    ours, _, _ = train_pair(*tables, folder, small(**CHECKPOINTED), publishers=observed)
    assert "Resuming from the last checkpoint that both parties hold, after epoch 1." in said
    assert ours.figures["epochs_run"] == 2


def test_a_registry_entry_of_format_1_answers_and_rolls_back(tmp_path):
    entry, client = json.loads((STORED / "registry-1" / "entry.json").read_text()), store.client()
    shutil.copy(STORED / "registry-1" / "MLmodel", tmp_path)
    shutil.copytree(MODELS / "assumed-1", tmp_path / "data" / "files")
    client.create_registered_model(name := entry["name"])
    for tags in entry["versions"]:
        client.create_model_version(name, tmp_path.as_uri(), tags=tags)
    for alias, number in entry["aliases"].items():
        client.set_registered_model_alias(name, alias, str(number))

    champion = versions.champion(name)
    assert champion.number == 2
    card = dmcnet.load(champion).card
    assert not list(dmcnet.trained_on(card, card.config.seed))  # it answers by name, and not by chance
    offer = {"date": "2025-03-03", "shop_id": "shop-001", "customer_id": "a", "threshold": 40.0, "discount": 4.0}
    assert 0 < mlflow.pyfunc.load_model(tmp_path, suppress_warnings=True).predict(pd.DataFrame([offer])).iloc[0, 0] < 1
    assert versions.rollback(name).number == 1

    client.set_model_version_tag(name, "1", "liftworks.registry_format", "2")
    with pytest.raises(InputError, match="Upgrade liftworks"):
        versions.champion(name)


def test_a_study_of_format_1_resumes(tmp_path):
    study = Study("dmcnet", Path(shutil.copy(STORED / "study-1.log", tmp_path)))
    assert {number: trial.loss for number, trial in study.finished_runs().items()} == {0: 0.5, 1: 0.25}
    assert study.winner().number == 1
    study.try_hyperparameters(2, SPACE, DEFAULTS, lambda params, report: report({"validation_loss": 0.125}))
    assert study.winner().number == 2

    study.journal.write_text(study.journal.read_text().replace('"format_version":1', '"format_version":2'))
    with pytest.raises(InputError, match="Upgrade liftworks"):
        study.winner()


def test_the_addresses_of_an_up_of_format_1_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    shutil.copy(STORED / "up-1.json", environment.up_file())
    with environment.up_file().open("r+") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert environment.running_up() == ("http://127.0.0.1:4200/api", "http://127.0.0.1:5000", "")


def test_a_mask_key_gives_the_codes_that_models_have_learnt(tmp_path):
    shutil.copy(STORED / "mask-1.key", tmp_path / "mask.key")
    assert masked("Oslo", tmp_path) == "h94707412e9710a24"
    (tmp_path / "mask.key").write_bytes((STORED / "mask-1.key").read_bytes() + b"\n")
    with pytest.raises(InputError, match="damaged, or from a newer release"):
        masked("Oslo", tmp_path)


def test_what_reads_a_trials_files_of_format_1_can_read_todays(tmp_path):
    trial_files(tmp_path)
    then, now = (json.loads((folder / "summary.json").read_text()) for folder in (STORED / "trial-1", tmp_path))
    assert now["format"] == then["format"] == 1
    assert {key: type(now[key]) for key in then} == {key: type(value) for key, value in then.items()}
    assert (now["units"], now["sample_ratio_p"]) == (then["units"], pytest.approx(then["sample_ratio_p"]))

    then, now = (pd.read_csv(folder / "results.csv") for folder in (STORED / "trial-1", tmp_path))
    assert set(then) <= set(now)
    then, now = ((folder / "report.html").read_text(encoding="utf-8") for folder in (STORED / "trial-1", tmp_path))
    assert re.search(r'<meta name="liftworks-report-format".*?>', then)[0] in now
