"""`liftworks audience ...`, on real Prefect and MLflow."""

import hashlib
import inspect
import json
from pathlib import Path

import httpx
import mlflow.pyfunc
import pandas as pd
import pytest
from flows.driving import command
from jobs.organisations import eventually
from prefect import flow

from liftworks import environment
from liftworks.cli import audience as commands
from liftworks.errors import InputError
from liftworks.flows.audience.demo import demo_audience
from liftworks.flows.audience.match import match
from liftworks.flows.audience.screen import screen
from liftworks.jobs.match.plan import Match, PublisherOptions
from liftworks.privacy import screening
from liftworks.registry import audiences, versions
from liftworks.registry.store import client
from liftworks.tasks.audience import matching


@pytest.fixture(scope="module")
def demo(prefect_api, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, flow(demo_audience)({"users": 4000}, folder)


def test_the_demo_screens_every_simulated_user_rightly(demo):
    _, outcome = demo
    assert outcome.lines[0] == "These results are SIMULATED."
    assert "4,000 of 4,000 verdicts are right" in outcome.lines[-1]
    assert all(file.exists() for file in outcome.files)


def test_each_match_is_a_version_that_screens_as_its_folder_does(demo, tmp_path):
    folder, first = demo
    users, wanted = folder / "simulated-ads/publisher_ids.csv", folder / "simulated-ads/targeting.csv"
    lists = ["--publisher", users, "--non-targeting", wanted]
    ended = command("audience", "match", *lists, "--out", tmp_path, "--name", first.model, "--seed", 1)
    assert (ended.code, "Estimate for ecdh" in ended.err, "Estimate for kkrt" in ended.err) == (0, True, True)
    assert command("audience", "screen", tmp_path, users, "--out", tmp_path / "passed.csv").code == 0
    verdicts = pd.read_csv(tmp_path / "passed.csv")
    assert verdicts["id"].equals(pd.read_csv(users)["id"])
    assert (verdicts["passed"] == ~verdicts["id"].isin(pd.read_csv(wanted)["id"])).all()

    newest = versions.champion(first.model)
    served = mlflow.pyfunc.load_model(client().get_model_version(newest.name, newest.number).source)
    assert newest.number == first.version + 1
    assert (served.predict(verdicts[["id"]])["passed"] == verdicts["passed"]).all()
    earlier = audiences.load(versions.rollback(first.model))
    assert earlier.key == screening.Audience.load(folder / "audience").key


def test_neither_mlflow_nor_prefect_nor_a_log_holds_an_id_or_the_key(demo, prefect_api):
    def stored(route):
        return httpx.post(f"{prefect_api}/{route}/filter", json={}, trust_env=False, timeout=60).content

    eventually(lambda: b"Matching by" in stored("logs"))
    files = [file for part in ("mlflow", "logs", "local") for file in (environment.home() / part).rglob("*")]
    prefect = [stored(route) for route in ("logs", "artifacts", "flow_runs", "task_runs")]
    everything = b"".join([*prefect, *(file.read_bytes() for file in files if file.is_file())])
    key, hashed = screening.Audience.load(demo[0] / "audience").key, hashlib.sha256(b"user0000001@example.com")
    assert b"matched_targeting" in everything
    for secret in (b"user0000", key, key.hex().encode(), hashed.digest(), hashed.hexdigest().encode()):
        assert secret not in everything


def test_registered_filters_are_useless_without_the_key(demo, tmp_path, monkeypatch):
    stored = versions.fetch(versions.champion(demo[1].model))
    monkeypatch.setenv("LIFTWORKS_HOME", str(tmp_path))
    with pytest.raises(InputError, match="useless without it"):
        audiences._load_pyfunc(str(stored))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "Give --targeting, --non-targeting or both"),
        ("--targeting nothing.csv", "nothing.csv does not exist"),
        ("--targeting users.csv --min-size -1", "--min-size cannot be -1"),
        ("--targeting users.csv --region Narnia", "'NARNIA' is not a region"),
        ("--targeting users.csv --matcher notary", "--matcher needs --peer"),
        ("--targeting wanted --peer acme", "There is no party in"),
    ],
)
def test_mistakes_exit_2(prefect_api, tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    Path("users.csv").write_text("id\n1\n")
    ended = command("audience", "match", "--publisher", "users.csv", "--out", "out", *arguments.split())
    assert (ended.code, complaint in ended.err) == (2, True), ended.err
    assert not Path("out").exists()


def test_a_report_of_format_1_is_still_understood():
    report = json.loads(Path(__file__).with_name("report_1.json").read_bytes())
    assert matching._summary(report)[0] == "Matched 120 of the targeting list's 220 ids (54.5%)."


def defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty and each.name != "seed"}


def test_commands_flows_and_plain_python_have_the_same_defaults():
    assert defaults(commands.match).items() <= defaults(match.fn).items()
    assert defaults(commands.screen).items() <= defaults(screen.fn).items()
    plan = Match(users="a", targeting="b").model_dump(exclude={"users", "targeting", "non_targeting"})
    assert (plan | dict(PublisherOptions())).items() <= defaults(match.fn).items()
    assert (PublisherOptions().false_positive_rate, PublisherOptions().expiry_days) == (
        screening.FALSE_POSITIVE_RATE,
        screening.LIFETIME.days,
    )
