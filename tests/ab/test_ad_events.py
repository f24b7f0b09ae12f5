import hashlib
import json
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ab.made_up import saved

from liftworks.errors import InputError
from liftworks.experiments.ab.plan import TrialPlan
from liftworks.experiments.ab.traffic_design import design_traffic
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.privacy.screening import Audience
from liftworks.tables.ids import read_ids

USERS = [f"user{number}@example.com" for number in range(600)]
LISTED = USERS[::5]
SPLIT = {"new": 0.3, "old": 0.7}


def served(users, day="2026-03-02", seed=0):
    rng, rows = np.random.default_rng(seed), []
    for user in users:
        for _ in range(1 + rng.poisson(5)):
            rows.append((day, user, "display", None))
            if rng.random() < 0.2:
                rows.append((day, user, "click", round(rng.uniform(0.2, 0.6), 2)))
                rows += [(day, user, "conversion", None)] * (rng.random() < 0.3)
    return pd.DataFrame(rows, columns=["date", "id", "event", "cost"])


@pytest.fixture(scope="module")
def events():
    log = served(USERS)
    return log.assign(arm=log["id"].map({user: ["old", "new"][n % 2] for n, user in enumerate(USERS)}))


def values(*arguments, **options):
    return evaluate_trial(*arguments, **options).table().set_index("metric")["observed"]


def test_events_give_the_counts_made_by_hand(events, tmp_path):
    flagged = events.assign(advertiser_non_target=events["id"].isin(USERS[::7]).astype(int))
    listed = saved(pd.DataFrame({"email": LISTED}), tmp_path / "list.csv")
    saved(flagged.sample(frac=1, random_state=0), tmp_path / "events.csv")
    found = values(tmp_path, "old", non_targeting=listed)

    new = events[events["arm"] == "new"]
    count, clicks = Counter(new["event"]), new.loc[new["event"] == "click", "id"]
    assert found.to_dict() == pytest.approx(
        {
            "displays": count["display"] / 300,
            "clicks": count["click"] / 300,
            "income": new["cost"].sum() / 300,
            "ctr": count["click"] / count["display"],
            "cvr": count["conversion"] / count["click"],
            "cpa": new["cost"].sum() / count["conversion"],
            "nthr_p": clicks.isin(LISTED).mean(),
            "nthr_a": clicks.isin(USERS[::7]).mean(),
        }
    )


def test_a_list_an_expired_filter_and_a_column_agree(events, tmp_path):
    listed = saved(pd.DataFrame({"email": LISTED}), tmp_path / "list.csv")
    digests = np.concatenate(list(read_ids(listed, "meta")))
    (match := tmp_path / "match").mkdir()
    Audience.build(None, digests, kind="email", profile="meta", lifetime=timedelta(0)).save(match)
    log = saved(events, tmp_path / "log.csv")
    with_column = saved(events.assign(non_target=events["id"].isin(LISTED)), tmp_path / "flagged.csv")

    by_column = values(with_column, "old")["nthr_p"]
    assert by_column > 0.1
    assert values(log, "old", non_targeting=listed)["nthr_p"] == by_column
    assert values(log, "old", non_targeting=match)["nthr_p"] == by_column


def test_a_list_of_another_kind_of_id_is_refused(events, tmp_path):
    listed = saved(pd.DataFrame({"phone": ["+14155550123"]}), tmp_path / "list.csv")
    with pytest.raises(InputError, match="none would match"):
        evaluate_trial(saved(events, tmp_path / "log.csv"), "old", non_targeting=listed)


def test_a_user_who_was_shown_nothing_counts_as_zero(events, tmp_path):
    turned_away = pd.DataFrame({"id": [f"away{n}" for n in range(300)], "event": "request", "arm": "new"})
    plain = values(saved(events, tmp_path / "plain.csv"), "old")
    screened = values(saved(pd.concat([events, turned_away]), tmp_path / "screened.csv"), "old")
    assert screened[["displays", "ctr"]].tolist() == pytest.approx([plain["displays"] / 2, plain["ctr"]])


def test_a_total_under_the_events_is_dropped(events, tmp_path):
    totalled = pd.concat([events, pd.DataFrame({"date": ["Total"], "cost": [events["cost"].sum().round(2)]})])
    assert values(saved(totalled, tmp_path / "a.csv"), "old").equals(values(saved(events, tmp_path / "b.csv"), "old"))


def test_an_unknown_event_is_named(events, tmp_path):
    log = events.copy()
    log.loc[3, "event"] = "hover"
    with pytest.raises(InputError, match=r"row 5, column 'event': 'hover' is not an event"):
        evaluate_trial(saved(log, tmp_path / "log.csv"), "old")


def test_a_split_of_traffic_feeds_its_evaluation_and_places_newcomers(tmp_path):
    history = pd.concat([served(USERS[:500], day, seed) for seed, day in enumerate(["2026-02-16", "2026-03-01"])])
    design = design_traffic(saved(history, tmp_path / "history.csv"), SPLIT, date(2026, 3, 2), 1, control="old")
    assignment = design.write(tmp_path / "trial")[0]
    assert 0.1 < design.sensitivity.detectable_lift < 0.5

    trial, late = served(USERS[100:], "2026-03-08", seed=5), served(USERS, "2026-03-09")
    evaluation = evaluate_trial(saved(pd.concat([history, trial, late]), tmp_path / "log.csv"), assignment=assignment)
    arms = pd.Series(design.plan.arms_of(USERS), index=USERS)
    assert evaluation.counts == arms.value_counts().to_dict()
    assert (evaluation.adjustment, evaluation.primary, evaluation.sample_ratio.passed) == ("CUPED", "ctr", True)

    def displays(log):
        return ((log["event"] == "display") & (log["id"].map(arms) == "new")).sum() / evaluation.counts["new"]

    row = evaluation.table().set_index("metric").loc["displays"]
    assert [row["observed"], row["before"]] == pytest.approx([displays(trial), displays(history) / 2])


def test_the_hash_is_the_documented_one_and_depends_on_no_other_id(tmp_path):
    design = design_traffic(
        saved(pd.DataFrame({"id": USERS}), tmp_path / "ids.csv"), SPLIT, date(2026, 3, 2), 2, seed=4
    )
    arms = design.tables["assignment"].set_index("unit_id")["arm"]
    for user in USERS:
        point = int(hashlib.sha256(f"2026-03-02-4:{user}".encode()).hexdigest()[:16], 16) / 2**64
        assert arms[user] == ("new" if point < 0.3 else "old")


def test_a_stored_design_still_opens_and_a_newer_one_is_refused(tmp_path):
    stored = Path(__file__).parent / "format_1"
    plan = TrialPlan.load(stored)
    assert (plan.split, plan.control, plan.salt) == (SPLIT, "old", "2026-03-02-0")
    (tmp_path / "design.json").write_text(json.dumps(json.loads((stored / "design.json").read_text()) | {"format": 4}))
    with pytest.raises(InputError, match="Upgrade liftworks"):
        TrialPlan.load(tmp_path)
