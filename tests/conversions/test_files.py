"""Both parties' files, as people save them."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from privacy.matches import address, users

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.id_options import IdOptions
from liftworks.jobs.measure.clickers import clickers_of
from liftworks.jobs.measure.plan import Measure
from liftworks.privacy.match_keys import MatchKeys
from liftworks.tables.trials.ad_clicks import read_clicks
from liftworks.tables.trials.conversions import read_conversions

ANN, BOB = address(1), address(2)
DAY = (date(2026, 3, 14) - date(1970, 1, 1)).days
CLEAN = [(1, DAY, 125_050), (1, DAY, 300), (2, DAY + 1, 1000)]


def conversions(folder, text, headers=None, **given):
    (file := folder / "conversions.csv").write_text(text)
    log = read_conversions(file, headers or {}, Conventions(**given), IdOptions(), "email")
    names = dict(zip(users([1, 2]).tolist(), [1, 2], strict=True))
    cents = [None] * len(log.days) if log.cents is None else log.cents.tolist()
    return sorted(zip(map(names.get, log.users.tolist()), log.days.tolist(), cents, strict=True), key=str)


@pytest.mark.parametrize(
    "text",
    [
        f"id,date,value\n{ANN},2026-03-14,1250.50\n{ANN},2026-03-14,3\n{BOB},2026-03-15,10\n",
        f"Sales\n\nEmail;Order Date;Revenue\n {ANN.upper()};14.03.2026 09:10;1.250,50 €\n"
        f"{ANN};14.03.2026 10:00;3,00 €\n"
        f"{BOB};15.03.2026 23:59;10,00 €\n;15.03.2026 08:00;7,00 €\n",
        f"order_id,email,date,value,status\n1,{ANN},2026-03-14,1250.50,paid\n2,{ANN},2026-03-14,3,paid\n"
        f"3,{BOB},2026-03-15,25,paid\n3,{BOB},2026-03-16,-15,paid\n4,{BOB},2026-03-15,99,cancelled\n",
        f"id,date,value,consent\n{ANN},2026-03-14,1250.50,yes\n{ANN},2026-03-14,3,yes\n{BOB},2026-03-15,10,yes\n"
        "cy@example.com,2026-03-15,5,yes\ncy@example.com,2026-03-16,5,no\n",
    ],
    ids=["clean", "spreadsheet", "refunds", "consent"],
)
def test_conversions_read_alike(tmp_path, text):
    assert conversions(tmp_path, text) == CLEAN


@pytest.mark.parametrize("text", [f"id,install_time\n{ANN},2026-03-14\n", f"id,date,value\n{ANN},2026-03-14,\n"])
def test_installs_need_no_value(tmp_path, text):
    assert conversions(tmp_path, text) == [(1, DAY, None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"id,customer_id,date\n77,{ANN},2026-03-14\n", "has both 'id' and 'customer_id'"),
        (f"id,value\n{ANN},5\n", "has no column 'date'"),
        (f"id,date,value\n{ANN},01/02/2026,5\n", "--dates dmy"),
        (f"id,date,value,currency\n{ANN},2026-03-14,5,EUR\n{BOB},2026-03-14,5,JPY\n", "one currency"),
    ],
)
def test_conversions_that_could_be_misread_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        conversions(tmp_path, text)


def clickers(folder, rows, ads_of="", today=date(2027, 1, 1), **plan):
    pd.DataFrame(rows).to_csv(file := folder / "events.csv", index=False)
    log = read_clicks(file, {}, Conventions(), ads_of)
    return clickers_of(log, Measure(events="e", conversions="c", **plan), folder, today)


def event(user, arm, kind="click", **more):
    return {"date": "2026-03-14", "id": user, "arm": arm, "event": kind, "cost": 2.0, **more}


def test_an_arms_totals_are_of_the_users_who_can_be_matched(tmp_path):
    rows = [event(ANN, "a"), event(ANN, "a", date="2026-03-20"), event(BOB, "b"), event(address(3), "b", "display")]
    rows += [event(ANN, "a", "conversion", cost=None), event("not an address", "a")]
    rows += [event(address(4), "a"), event(address(4).upper(), "b")]
    found = clickers(tmp_path, rows, today=date(2026, 3, 25))
    a, b = found.opening.arms.values()
    assert (a.users, a.clickers, a.clicks.total, a.clicks.squares, a.spend.total, a.open_clicks) == (1, 1, 2, 4, 4, 1)
    assert (b.users, b.clickers, b.clicks.total, b.spend.total, b.open_clicks) == (2, 1, 1, 4, 0)
    assert found.clicks.users.tolist() == users([1, 1, 2]).tolist()
    assert (found.clicks.days - DAY).tolist() == [0, 6, 0]
    assert [each.count for each in found.units.findings if "left out of the conversions" in each.message] == [1, 2]


def test_the_keenest_clickers_share_a_cell_and_a_bot_is_capped(tmp_path):
    counts = {"a": [1, 1, 1, 2, 3, 50], "b": [1, 1, 3, 3]}
    rows = [event(f"{arm}{at}", arm) for arm in counts for at, count in enumerate(counts[arm]) for _ in range(count)]
    found = clickers(tmp_path, rows, non_targeting="known", min_size=2)
    assert found.opening.click_counts == [1, 2, (3 + 8 + 3 + 3) / 4]
    assert np.bincount(found.cells).tolist() == [3, 1, 2, 2, 0, 2]


def test_only_one_advertisers_ads_count(tmp_path):
    rows = [event(ANN, "a", advertiser="Acme"), event(BOB, "b", advertiser="acme"), event(BOB, "b", advertiser="zed")]
    with pytest.raises(InputError, match=r"has the ads of .*'zed'.*--ads-of"):
        clickers(tmp_path, rows)
    arms = clickers(tmp_path, rows, ads_of="ACME").opening.arms
    assert [(arm.clicks.total, arm.spend.total) for arm in arms.values()] == [(1, 2), (1, 2)]


def test_pseudonyms_are_matched_by_their_keys_and_refused_without(tmp_path):
    of_the_app = {"ad_id": 1, "advertiser": "acme", "ctr": 0.1, "source": "request", "non_target": 0, "simulated": 0}
    rows = [event(f"{number:032x}", arm, **of_the_app) for number, arm in [(0xAB, "a"), (0xCD, "b")]]
    with pytest.raises(InputError, match="pseudonyms for ids, and no match_key"):
        clickers(tmp_path, rows)
    for row, digest in zip(rows, users([1, 2]).tolist(), strict=True):
        row["match_key"] = MatchKeys(tmp_path).seal(digest, "google", "", "email")
    with pytest.raises(InputError, match="served with --ids google"):
        clickers(tmp_path, rows)
    assert np.array_equal(clickers(tmp_path, rows, ids="google").clicks.users, users([1, 2]))
