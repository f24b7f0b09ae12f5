"""The log of served ads, without the app."""

from datetime import UTC, date, datetime, timedelta

import pandas as pd
from web.driving import web

from liftworks.experiments.ab.plan import TrialPlan
from liftworks.online import events
from liftworks.online.database import timestamp
from liftworks.online.events import Display, EventLog, Events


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
