"""A measurement under a contract, over TLS, and the contract's privacy budget."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from jobs.organisations import acquainted

from liftworks.errors import InputError
from liftworks.experiments.ab.measurement import Measurement
from liftworks.experiments.ads.conversions import ConversionTrial
from liftworks.jobs import contracts
from liftworks.jobs.authorise import authorise
from liftworks.jobs.contracts import record
from liftworks.jobs.contracts.descriptions import explanation, status
from liftworks.jobs.language.compiler import compile_program
from liftworks.jobs.measure.plan import Measure
from liftworks.jobs.measurements import measure_tables
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job, RefusalError

PROGRAM = """
events = publisher("news").table("events").select("id", "date", "arm", "event", "cost")
acme = advertiser("acme")
sales = acme.table("sales").select("id", "date", "value")
measure(events, sales, acme.table("known"), epsilon=20, privacy_budget=40, max_conversions=1)
"""
PLAN = {"events": "events", "conversions": "sales", "non_targeting": "known", "epsilon": 20, "privacy_budget": 40}
PLAN |= {"max_conversions": 1}  # which keeps the noise far within the tolerances below
TRIAL = ConversionTrial(clickers=150, rates=(0.2, 0.55), seed=1)


@pytest.fixture
def parties(tmp_path):
    with ExitStack() as stack:
        news, acme, _ = acquainted(tmp_path, stack)
        events, sales, known = (table.to_csv(index=False) for table in TRIAL.tables.values())
        news.holds("events", events)
        acme.holds("sales", sales, to="news", uses=["measure"])
        acme.holds("known", known, to="news", uses=["measure"])
        contract = contracts.sign(acme.party, contracts.propose(news.party, PROGRAM, name="ads", days=1, runs=10))
        contracts.keep(news.party, contract)
        acme.serve(stack)
        yield news, acme, contract


def spent(organisation, contract):
    with record.opened(organisation.party) as entries:
        return entries.spent(contract.id)


def test_both_parties_get_the_totals_and_only_a_run_that_measures_spends_the_budget(parties):
    news, acme, contract = parties
    with pytest.raises(InputError, match="No unit is in the arm 'old'"):
        measure_tables(news.party, "acme", control="old", **PLAN)
    acme.ending()
    sales = acme.party.tables()["sales"].path
    kept = sales.read_text()
    sales.write_text(TRIAL.tables["conversions"].assign(value="").to_csv(index=False))
    with pytest.raises(InputError, match="--primary is roas, and the conversions have no values"):
        measure_tables(news.party, "acme", primary="roas", **PLAN)
    acme.ending()
    sales.write_text(kept)
    assert spent(news, contract) == spent(acme, contract) == 0

    evaluation = measure_tables(news.party, "acme", **PLAN)
    acme.ending()
    assert spent(news, contract) == spent(acme, contract) == 20
    (theirs,) = acme.party.home.glob("results/*")
    assert Measurement.load(theirs) == evaluation.measurement
    events, sales, known = TRIAL.tables.values()
    results = {result.metric.name: result for result in evaluation.overall}
    for name, ids in [("cvr", sales["id"]), ("nthr_a", known["id"])]:
        plain = events["id"].isin(ids).groupby(events["arm"]).mean()
        assert [results[name].control_observed, results[name].observed] == pytest.approx(plain.tolist(), abs=0.05)
    assert results["cvr"].verdict == "better"
    assert results["cpa"].observed < results["cpa"].control_observed
    assert not any("@example.com" in line for line in acme.log)


def test_a_spent_budget_is_refused_by_either_party_and_two_runs_at_once_cannot_share_it(parties):
    news, acme, contract = parties
    members = (news.party.card.member, acme.party.card.member)
    job = Job(id="0" * 16, plan=Measure(**PLAN), members=members, contract=contract.id, step=1)
    with authorise(acme.party, job) as first, authorise(acme.party, job) as second:
        first.spend()
        second.spend()
        with pytest.raises(RefusalError, match=r"privacy budget .* is spent: acme has counted epsilon 40 of 40"):
            first.spend()
    with pytest.raises(InputError, match=r"acme refused the job. The privacy budget"):
        measure_tables(news.party, "acme", **PLAN)
    with record.opened(acme.party) as entries:
        assert "its privacy budget is spent" in status(acme.party, contract, entries)
    with pytest.raises(InputError, match="the job has no_noise=True, and the contract False"):
        measure_tables(news.party, "acme", no_noise=True, **PLAN)
    assert "epsilon 20 of a privacy budget of 40, so the contract allows 2" in " ".join(explanation(contract).split())


def test_a_value_in_bands_cannot_be_summed():
    with pytest.raises(InputError, match="measure cannot count hashed or bucketed columns"):
        compile_program(PROGRAM.replace('"value")', '"value").bucket("value", [10, 100])'))


def test_a_stored_record_keeps_what_was_spent(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "record_2", tmp_path / "party")
    party = Party.open(folder=folder)
    with record.opened(party) as entries:
        assert entries.spent(entries.entries[0].contract) == 2
