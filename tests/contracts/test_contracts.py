"""What a contract refuses, on each side, before any data is read."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from flows.driving import command
from jobs.organisations import acquainted

from liftworks.errors import InputError, PeerError
from liftworks.jobs.authorise import authorise
from liftworks.jobs.contracts import checks, keep, load, propose, record, revoke, save, sign, storage
from liftworks.jobs.contracts.contract import program_hash
from liftworks.jobs.contracts.lookup import runnable_contract
from liftworks.jobs.contracts.signatures import signed
from liftworks.jobs.language import compile_program
from liftworks.jobs.match.plan import Match
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Job, RefusalError
from liftworks.jobs.runtime import handshake, supervision
from liftworks.jobs.runtime.client import start
from liftworks.transport import timeouts
from liftworks.transport.channel import StoppedError

STORED = Path(__file__).with_name("stored")
PLAN = Match(users="users", targeting="buyers", protocol="ecdh")
SOURCE = """users = publisher("news").table("users")
buyers = advertiser("acme").table("buyers").select("email")
match(users, buyers, protocol="ecdh")
"""


@pytest.fixture
def pair(tmp_path, monkeypatch):
    """A publisher and a serving advertiser. No side may start, and no table may be opened."""
    started = []
    monkeypatch.setattr(supervision, "ReportingChild", lambda name, *_, **__: started.append(name))
    with ExitStack() as stack:
        news, acme, _ = acquainted(tmp_path, stack)
        news.holds("users", "email\njo@example.com\n")
        acme.holds("buyers", "email,phone,income\njo@example.com,+14155550123,9\n", to="news", only=["email"])
        acme.holds("secret", "email\njo@example.com\n")
        for file in tmp_path.glob("*/*.csv"):
            file.unlink()  # so a refusal that came after a reading would be about a missing file
        acme.serve(stack)
        yield news.party, acme.party
    assert not started


def agreed(news, acme, source=SOURCE, **terms):
    return keep(news, sign(acme, propose(news, source, **terms)))


def job_under(contract, plan=PLAN, step=1):
    return Job(id=os.urandom(8).hex(), plan=plan, members=contract.terms.members, contract=contract.id, step=step)


def server_refuses(news, job, cause):
    """As if the publisher had altered its software to skip its own checks."""
    with pytest.raises(StoppedError, match=f"acme refused the job.*{cause}"), handshake.peer_channels() as peers:
        handshake.connect_remaining_peers(news, job, peers)


def both_refuse(news, contract, cause):
    with pytest.raises(RefusalError, match=cause):
        start(news, PLAN, ["acme"], contract=contract.id)
    server_refuses(news, job_under(contract), cause)


def rewrite(contract, parties, **changes):
    for party in parties:
        save(contract.model_copy(update=changes), storage.file_of(party, contract.id))


def runs_of(party, contract):
    with record.opened(party) as entries:
        return entries.runs(contract.id, 1)


def test_a_signed_contract_lets_each_side_read_its_own_selection(pair):
    job = job_under(agreed(*pair))
    for party, expected in zip(pair, [{"users": None}, {"buyers": ("email",)}], strict=True):
        with authorise(party, job) as grant:
            assert {name: seen.columns for name, (_, seen) in grant.files.items()} == expected


def test_a_missing_signature_is_refused(pair):
    news, acme = pair
    both_refuse(news, contract := propose(news, SOURCE), "The signature of acme is missing")
    with pytest.raises(RefusalError, match="The signature of acme is missing"):
        keep(acme, contract)
    assert storage.signed_contracts(acme) == []


def test_the_server_needs_the_publishers_signature_too(pair):
    news, acme = pair
    contract = sign(acme, propose(news, SOURCE).model_copy(update={"signatures": {}}))
    server_refuses(news, job_under(contract), "The signature of news is missing")


@pytest.mark.parametrize("forgery", ["another's key", "another contract's", "a record's", "no signature at all"])
def test_a_wrong_signature_is_refused(pair, forgery):
    (news, acme), contract = pair, agreed(*pair)
    forged = {
        "another's key": contract.signatures["news"],
        "another contract's": agreed(*pair).signatures["acme"],
        "a record's": signed(acme, "record", contract.id),
        "no signature at all": "zz",
    }[forgery]
    rewrite(contract, pair, signatures=contract.signatures | {"acme": forged})
    both_refuse(news, contract, "The signature of acme on .* is wrong")


def test_a_program_changed_after_signing_is_refused_however_much_is_changed_with_it(pair):
    news, contract, text = pair[0], agreed(*pair), SOURCE.replace('"ecdh"', '"ecdh", min_size=1')
    source, terms = tuple(text.splitlines()), contract.terms
    for change, cause in [
        ({}, "was changed after signing"),
        ({"program_sha256": program_hash(text)}, "not what its program compiles to here"),
        ({"program": compile_program(text)}, "the terms were changed after signing"),
    ]:
        rewrite(contract, pair, source=source, terms=(terms := terms.model_copy(update=change)))
        both_refuse(news, contract, cause)


@pytest.mark.parametrize("change", [{"runs": 99}, {"expires": datetime(2099, 1, 1, tzinfo=UTC)}])
def test_terms_changed_after_signing_are_refused(pair, change):
    contract = agreed(*pair)
    rewrite(contract, pair, terms=contract.terms.model_copy(update=change))
    both_refuse(pair[0], contract, "the terms were changed after signing")


def test_a_programs_file_changed_after_signing_is_refused_with_the_line(pair, tmp_path):
    contract, file = agreed(*pair, name="buyers"), tmp_path / "buyers.job"
    file.write_text(SOURCE)
    assert runnable_contract(pair[0], str(file)) == contract
    file.write_text(SOURCE.replace("ecdh", "kkrt"))
    with pytest.raises(RefusalError, match="changed after signing: from line 3"):
        runnable_contract(pair[0], str(file))


@pytest.mark.parametrize(
    ("line", "cause"),
    [("import os", "an import is not allowed"), ("users.join(buyers)", "this would send raw columns")],
)
def test_a_signer_compiles_for_itself_whatever_the_proposer_has_signed(pair, line, cause):
    (news, acme), text = pair, f"{SOURCE}{line}\n"
    honest = propose(news, SOURCE)
    terms = honest.terms.model_copy(update={"program_sha256": program_hash(text)})
    contract = honest.model_copy(update={"source": tuple(text.splitlines()), "terms": terms})
    contract = contract.model_copy(update={"signatures": {"news": signed(news, "contract", contract.id)}})
    with pytest.raises(RefusalError, match=f"Line 4: {cause}"):
        sign(acme, contract)
    rewrite(contract, pair)
    both_refuse(news, contract, f"Line 4: {cause}")


def test_an_expired_contract_is_refused(pair, monkeypatch):
    contract = agreed(*pair, days=2)

    class Later(datetime):
        now = staticmethod(lambda zone: datetime.now(zone) + timedelta(days=2))

    monkeypatch.setattr(checks, "datetime", Later)
    both_refuse(pair[0], contract, f"expired on {contract.terms.expires:%Y-%m-%d}")


@pytest.mark.parametrize("revoker", [0, 1])
def test_a_contract_revoked_by_either_party_is_refused_for_good(pair, revoker):
    contract, party = agreed(*pair), pair[revoker]
    revoke(party, contract)
    with pytest.raises(RefusalError, match=f"{party.card.name} has revoked"):
        start(pair[0], PLAN, ["acme"])
    with pytest.raises(RefusalError, match="has revoked"):
        sign(party, contract)
    assert [runs_of(each, contract) for each in pair] == [0, 0]


def test_a_used_up_contract_is_refused_and_a_failed_run_counts(pair):
    contract = agreed(*pair, runs=1)
    for party in pair:
        with suppress(KeyError), authorise(party, job_under(contract)):
            raise KeyError("jo@example.com")
        assert "example" not in (party.folder / record.FILE).read_text()
    both_refuse(pair[0], contract, "is used up: it allows 1 run of step 1")


def test_runs_at_once_get_no_more_than_the_limit(pair):
    contract = agreed(*pair, runs=3)

    def run(_):
        with suppress(RefusalError), authorise(pair[1], job_under(contract)):
            return 1
        return 0

    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(run, range(12))) == 3
    assert len(record.verified(pair[1])) == 1 + 2 * 3


KILLED = """
import os, sys, pathlib
from liftworks.jobs import authorise, party, plans
from liftworks.jobs.match.plan import Match
job = plans.Job(**{fields!r} | dict(plan=Match(**{fields!r}["plan"])))
with authorise.authorise(party.Party.open(pathlib.Path(sys.argv[1])), job):
    os.kill(os.getpid(), 9)
"""


def test_a_run_that_is_killed_stays_counted_and_leaves_no_lock(pair):
    contract = agreed(*pair, runs=1)
    program = KILLED.format(fields=job_under(contract).model_dump(mode="json"))
    assert subprocess.run([sys.executable, "-c", program, pair[1].home]).returncode == -9
    server_refuses(pair[0], job_under(contract), "is used up")


def test_an_absent_peer_costs_no_run(pair, closed_port, monkeypatch):
    (news, acme), contract = pair, agreed(*pair, runs=1)
    monkeypatch.setenv(timeouts.VARIABLE, "1")
    news.trust(acme.moved_to(f"127.0.0.1:{closed_port}").card)
    with pytest.raises(PeerError, match="Cannot reach"):
        start(news, PLAN, ["acme"])
    assert runs_of(news, contract) == 0


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('"buyers").select("email", "income")', "has not granted news the column 'income' of 'buyers' for match"),
        ('"buyers").select("email", "absent")', "has not granted news the column 'absent' of 'buyers' for match"),
        ('"buyers").drop("income")', "has not granted news every column"),
        ('"buyers").select("email").hash("email")', "cannot hash 'email'"),
        ('"secret")', "grants news no table 'secret' for match.*It has: buyers.$"),
        ('"absent")', "grants news no table 'absent' for match.*It has: buyers.$"),
    ],
)
def test_a_column_not_granted_cannot_be_signed_for(pair, table, cause):
    with pytest.raises(RefusalError, match=f"Line 2 of the program: acme {cause}"):
        agreed(*pair, SOURCE.replace('"buyers").select("email")', table))


def test_a_column_no_longer_granted_is_refused_at_the_run(pair):
    (news, acme), _ = pair, agreed(*pair)
    acme.grant("buyers", "news", ["match"], ["phone"])
    acme.grant("buyers", "news", ["train"])
    with pytest.raises(RefusalError, match=r"acme refused the job.*has not granted news the column 'email'"):
        start(news, PLAN, ["acme"])


@pytest.mark.parametrize(
    "change", [{"protocol": "kkrt"}, {"min_size": 1}, {"non_targeting": "secret"}, {"ids": "meta"}]
)
def test_only_the_very_plan_of_the_program_is_accepted(pair, change):
    ((name, value),) = change.items()
    job = job_under(agreed(*pair), PLAN.model_copy(update=change))
    server_refuses(pair[0], job, f"the job has {name}={value!r}, and the contract")
    server_refuses(pair[0], job.model_copy(update={"step": 2}), "has no step 2")


def test_a_contract_binds_keys_and_not_names(pair, tmp_path):
    (_, acme), contract = pair, agreed(*pair)
    heir = Party.create("news", "publisher", home=tmp_path / "heir")
    heir.trust(acme.card)
    acme.trust(heir.card, replace=True)
    job = job_under(contract).model_copy(update={"members": (heir.card.member, acme.card.member)})
    server_refuses(heir, job, "does not trust the publisher news with the key that contract")


@contextmanager
def as_operator_of(party):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIFTWORKS_HOME", str(party.home))
        yield


def test_a_peer_sees_the_granted_metadata_and_no_more(pair):
    with as_operator_of(pair[0]):
        assert command("party", "catalogue", "acme").out == "buyers: 'email' (id)\n  for match: 'email'\n"


def test_the_commands_in_a_refusal_lead_to_a_contract_that_covers_the_run(pair, tmp_path, monkeypatch):
    news, acme = pair
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RefusalError, match="No contract covers this match job with acme") as raised:
        start(news, PLAN, ["acme"])
    assert 'acme.table("buyers").select("email")' in str(raised.value)
    told = [
        line.partition(": liftworks ")[2].split() for line in str(raised.value).splitlines() if ": liftworks" in line
    ]
    for party, arguments, ending in zip([news, acme, news], told, ["to acme", "back", "All have signed"], strict=True):
        with as_operator_of(party):
            assert ending in command(*arguments).out.splitlines()[-1]
    contract = load(Path("contract.json"))
    assert runnable_contract(news, "contract.json") == storage.signed_contracts(acme)[0] == contract
    assert contract.terms.program.steps[0].differences(PLAN) == []
    with as_operator_of(news):
        assert command("job", "check", told[0][2], "--grants").code == 0
    with as_operator_of(acme):
        assert "with news: in force" in command("job", "list").out
        assert "lets each step run 10 times" in " ".join(command("job", "explain", contract.id[:8]).out.split())
        assert command("job", "revoke", contract.terms.name).code == 0
        assert "with news: revoked" in command("job", "list").out


def test_a_draft_that_was_edited_is_not_overwritten(pair):
    for _ in range(2):
        with pytest.raises(RefusalError, match="No contract covers"):
            start(pair[0], PLAN, ["acme"])
        for file in (drafts := list((pair[0].home / "programs").iterdir())):
            file.write_text(file.read_text() + "# edited\n")
    assert sorted(file.read_text().count("# edited") for file in drafts) == [1, 2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "Upgrade liftworks"),
        ({"terms": 1}, "no valid 'terms'"),
        ({"source": ["\ud800"]}, "not a contract"),
    ],
)
def test_a_damaged_or_newer_contract_is_refused(tmp_path, change, cause):
    (tmp_path / "c.json").write_text(json.dumps(json.loads((STORED / "contract_1.json").read_bytes()) | change))
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "c.json")


def test_a_contract_of_format_1_still_verifies():
    contract = load(STORED / "contract_1.json")
    checks.check_signatures(Party.open(folder=STORED / "party_1"), contract)
    assert (contract.unsigned, checks.recompiled(contract).steps[0].plan()) == (
        [],
        PLAN.model_copy(update={"ids": "raw"}),
    )


def test_a_match_that_was_signed_under_version_1_runs_as_signed_and_within_the_default_bound():
    program = checks.recompiled(load(STORED / "contract_1.json"))
    assert not program.steps[0].differences(PLAN.model_copy(update={"ids": "raw"}))
    assert program.steps[0].differences(PLAN) == ["the job has ids='auto', and the contract 'raw'"]
    assert program.limits.most_ids == 10_000_000


def test_a_contract_with_steps_of_version_2_still_compiles_to_its_terms():
    program = checks.recompiled(load(STORED / "training_2.json"))
    assert (program.limits.most_ids, program.steps[0].plan().max_leakage) == (5000, 0.35)
