"""The programs in examples/, by the commands, between a publisher and a server, each with its own home."""

import json
import os
import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from flows.driving import LIFTWORKS, command, process, read_until

from liftworks.flows.job import run
from liftworks.jobs.contracts import record
from liftworks.jobs.party import Party
from liftworks.privacy.screening import Audience
from liftworks.registry import feddnn, versions

EXAMPLES = Path(__file__).parents[2] / "examples"


def people(numbers):
    return [f"person{number}@example.com" for number in numbers]


def write_tables():
    rng, shown = np.random.default_rng(0), np.arange(900) % 150
    segments = rng.choice(["a", "b"], 150)
    profiles = {"age": rng.integers(18, 80, 150), "postcode": rng.choice(["LS1 4AB", "YO1 7HH"], 150)}
    profiles |= {"segment": segments, "spend": rng.random(150), "income": rng.random(150)}
    impressions = {"hour": rng.integers(0, 24, 900), "session": rng.choice(["x", "y"], 900)}
    impressions |= {"date": np.datetime64("2026-03-01") + np.arange(900) // 100}
    tables = {
        "users": {"email": people(range(300))},
        "prospects": {"email": people(range(180, 400))},
        "customers": {"email": people([*range(290, 300), *range(900, 1000)])},
        "profiles": {"id": people(range(150)), **profiles},
        "impressions": {"id": people(shown), **impressions, "clicked": (segments[shown] == "a") & (shown % 3 > 0)},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)


@contextmanager
def home_of(party):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIFTWORKS_HOME", str(Path(party).absolute()))
        yield


def by(party, line, *more):
    with home_of(party):
        ended = command(*line.split(), *more)
    assert ended.code == 0, ended.err
    return ended.out


@pytest.fixture(scope="module")
def parties(prefect_api, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("examples"))
        write_tables()
        by("acme", "party init acme --role advertiser")
        by("news", "party init news --role publisher")
        Path("news.json").write_text(by("news", "party card"))
        by("acme", "party trust news.json")
        for table in ("users", "impressions"):
            by("news", f"party register {table} {table}.csv")
        for table in ("prospects", "customers", "profiles"):
            by("acme", f"party register {table} {table}.csv")
        by("acme", "party grant prospects --to news --for match")
        by("acme", "party grant customers --to news --for match")
        by("acme", "party grant profiles --to news --for train --columns id,age,postcode,segment,spend")
        environment = os.environ | {"LIFTWORKS_HOME": str(Path("acme").absolute())}
        with process(*LIFTWORKS, "party", "serve", "--port=0", env=environment, stdout=subprocess.PIPE) as server:
            address = read_until(server.stdout, "Serving").split()[-1].rstrip(".")
            Path("acme.json").write_text(by("acme", "party card --address", address))
            by("news", "party trust acme.json")
            yield


def agree_and_run(example):
    by("news", "job propose --runs 1 --out contract.json", EXAMPLES / example)
    by("acme", "job sign contract.json")
    return by("news", "job run contract.json --out out")


def test_the_match(parties):
    assert "Matched 120 of the targeting list's 220 ids" in agree_and_run("audience.job")
    audience = Audience.load("out/audience")
    assert [user for user in people(range(1000)) if audience.screen(user).passed] == people(range(180, 290))
    assert not list(Path("acme").rglob("filters*"))
    runs = [{each.job for each in record.verified(Party.open(Path(home)))} for home in ("news", "acme")]
    assert runs[0] == runs[1] != {""}

    before = {file: file.read_bytes() for file in Path("out/audience").iterdir()}
    with home_of("news"):
        again = command("job", "run", EXAMPLES / "audience.job", "--out", "out")
    assert (again.code, "is used up" in again.err) == (2, True)
    assert {file: file.read_bytes() for file in Path("out/audience").iterdir()} == before


@pytest.mark.slow
def test_the_training(parties):
    assert "Trained clicks version 1 under seal, with 150 shared users" in agree_and_run("clicks.job")
    with home_of("news"):
        version = feddnn.champion("clicks")
        ours = (versions.fetch(version) / "features.json").read_text()
        assert (feddnn.config_of(version).bottom, feddnn.config_of(version).learning_rate) == ((256, 128, 64), 0.001)
    with home_of("acme"):
        partner = feddnn.advertisers_half("clicks", version.tags["pair"], "news")
        theirs = (versions.fetch(partner) / "features.json").read_text()
    assert names_in(ours) == {"hour"}
    assert names_in(theirs) == {"age", "postcode", "segment", "spend"}
    assert "LS1" not in theirs
    assert (bool(version.tags["masks"]), bool(partner.tags["masks"])) == (False, True)


def names_in(features):
    stored = json.loads(features)
    return {feature["name"] for feature in (*stored["numbers"], *stored["categories"])}


@pytest.mark.slow
def test_the_flows_defaults_run_a_simulated_match(parties):
    with home_of("news"):  # whose registry is there already
        outcome = run()
    assert (outcome.lines[0], outcome.model) == ("These results are SIMULATED.", "audience-simulated")
    assert all(file.exists() for file in outcome.files)
    (kept,) = Path("news/records").iterdir()
    assert "finished" in command("job", "record", "--folder", kept).out


def test_two_organisations_reach_their_first_match_in_seven_commands(prefect_api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    acme = by("acme", f"party init acme --role advertiser --address 127.0.0.1:{port} --card acme.json")
    news = by("news", "party init news --role publisher --card news.json")
    acme, news = (re.search("fingerprint ([0-9a-f]{64})", said)[1] for said in (acme, news))

    offer = "audience offer --card news.json --targeting prospects.csv --non-targeting customers.csv --out offer.json"
    accept = "audience accept offer.json --card acme.json --publisher users.csv"
    for party, line, wrong, right in (("acme", offer, acme, news), ("news", accept, news, acme)):
        with home_of(party):
            assert "may have been changed on its way" in command(*line.split(), "--fingerprint", wrong).err
            for fault in (["--days", 0], ["--out", "users.csv"]) if party == "acme" else (["--publisher", "none.csv"],):
                assert command(*line.split(), "--fingerprint", right, *fault).code == 2
            assert Party.open().peers() == Party.open().tables() == {}
        assert "learns" in by(party, line, "--fingerprint", right)
    assert "All have signed" in by("acme", "job sign offer.json")

    environment = os.environ | {"LIFTWORKS_HOME": str(tmp_path / "acme")}
    with process(*LIFTWORKS, "party", "serve", env=environment, stdout=subprocess.PIPE) as server:
        read_until(server.stdout, "Serving as")
        by("news", "job run offer.json --out results")
    passed = [user for user in people(range(300)) if Audience.load("results/audience").screen(user)]
    assert passed == people(range(180, 290))
