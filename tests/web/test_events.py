"""The log of served ads, without the app."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest
from web.driving import TESTS, web

from liftworks import environment
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.online import events
from liftworks.online.database import timestamp
from liftworks.online.events import Display, EventLog, Events
from liftworks.online.identities import Identity
from liftworks.privacy.match_keys import KEY_FILE, MatchKeys
from liftworks.tables.trials.ad_events import EventOptions, read_events

JO = Identity(bytes(range(16)), "google", "GB", "phone")


def exported(folder, plan=None):
    events.export(folder, plan)
    return pd.read_csv(folder / "events.csv", dtype=str, keep_default_na=False)


def test_pruning_takes_old_displays_with_their_clicks_and_spares_the_trial(store, tmp_path, monkeypatch):
    monkeypatch.setattr(events, "PRUNED_PER_BATCH", 2)
    plan = TrialPlan({"old": 0.5, "new": 0.5}, "old", "2020-01-01", str(date.today()), "ctr", salt="b")
    (tmp_path / "design.json").write_text(plan.to_json())
    web("start-trial", tmp_path, "--control-without", "nothing")
    ages, log = {"in trial": 9, "=stale": 9, "older": 5, "old": 4, "recent": 3, "new": 0}, EventLog(store)
    for ad, age in ages.items():
        trial = (plan, "old") if ad == "in trial" else (None, None)
        log.served("jo", *trial, [Display(ad, ad, "acme", 1, 0.1, "request", None)], simulated=False)
        assert log.report(ad, "click", None).result()
        then = timestamp(datetime.now(UTC) - timedelta(age))
        Events().execute("UPDATE events SET date = ? WHERE impression = ? AND event = 'display'", then, ad)
    log.close()

    def logged():
        web("export-events", "--out", tmp_path)
        return pd.read_csv(tmp_path / "events.csv")["ad_id"].value_counts().to_dict()

    assert logged()["'=stale"] == 2
    assert ": 6." in web("prune-events", "--keep-days=3")
    assert logged() == {"in trial": 2, "recent": 2, "new": 2}
    web("stop-trial")
    web("prune-events", "--keep-days=0")
    assert logged() == {"new": 2}


@pytest.mark.parametrize(("sample", "keys"), [("format_1", []), ("format_2", [JO.digest])])
def test_a_stored_log_opens_and_takes_new_events(store, tmp_path, sample, keys):
    with closing(sqlite3.connect(store.folder / "events.db")) as connection:
        connection.executescript((TESTS / "web" / sample / "events.sql").read_text())
    (environment.home() / KEY_FILE).write_bytes((TESTS / "web" / "format_2" / "match-1.key").read_bytes())
    log = EventLog(store)
    log.served("al", None, None, [Display("new", "ad-2", "acme", 8, 0.1, "request", None, 0.25, JO)], simulated=True)
    assert log.report("new", "click", None).result()
    assert log.report("0" * 32, "conversion", None).result()
    log.close()

    rows = exported(tmp_path)
    assert rows["event"].tolist() == ["display", "click", "display", "click", "conversion"]
    assert rows["cost"].tolist() == ["", "0.5", "", "2.0", ""]
    opened = MatchKeys(environment.home()).open(rows["match_key"].tolist())
    assert opened.valid.tolist() == [False, bool(keys), False, True, False]
    assert (opened.digests[opened.valid].tolist(), opened[2:]) == ([*keys, JO.digest], JO[1:])


def test_match_keys_come_last_and_change_nothing_that_evaluate_reads(store, tmp_path):
    plan, log = TrialPlan({"old": 0.5, "new": 0.5}, "old", "2020-01-01", "2020-01-07", "ctr", salt="b"), EventLog(store)
    for number in range(8):
        shown = Display(
            str(number), "ad", "acme", number, 0.1, "request", False, None, JO._replace(digest=bytes([number]) * 16)
        )
        log.served(str(number), plan, ["old", "new"][number % 2], [shown], simulated=False)
        if number > 2:
            log.report(str(number), "click", None)
    log.close()
    rows = exported(tmp_path, plan)
    assert " ".join(rows) == "date id arm event ad_id advertiser ctr source cost non_target simulated match_key"
    rows.drop(columns="match_key").to_csv(tmp_path / "bare.csv", index=False)
    ours, bare = (read_events([tmp_path / name], {}, EventOptions()) for name in ("events.csv", "bare.csv"))
    assert pd.DataFrame(ours.after).equals(pd.DataFrame(bare.after))
    assert (ours.after["income"].sum(), list(ours.arms), ours.findings) == (25, list(bare.arms), bare.findings)


def test_a_damaged_secret_costs_the_match_key_and_not_the_click(store, tmp_path):
    (environment.home() / KEY_FILE).write_text("cut short")
    log = EventLog(store)
    log.served("jo", None, None, [Display("one", "ad", "acme", 1, 0.1, "request", None, None, JO)], simulated=False)
    assert log.report("one", "click", None).result()
    log.close()
    assert exported(tmp_path)["match_key"].tolist() == ["", ""]
    (problem,) = log.problems
    assert "without a match key since the app started: 1." in problem
    assert "match.key is damaged" in problem
