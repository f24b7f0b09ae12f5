"""Both parties' files, as people save them."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from privacy.matches import address, users

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.id_options import IdOptions
from liftworks.jobs.language.program import Selection
from liftworks.jobs.masking import masked_view
from liftworks.jobs.measure.clickers import clickers_of
from liftworks.jobs.measure.plan import Measure
from liftworks.jobs.measure.totals import Readiness, measurement_of
from liftworks.privacy.match_keys import MatchKeys
from liftworks.privacy.measurement.caps import Caps
from liftworks.privacy.measurement.intersection_sum import Sums
from liftworks.privacy.measurement.terms import Terms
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
        f"order_id,email,date,value,Accepts Marketing\n1,{ANN},2026-03-14,1250,yes\n1,{ANN},2026-03-14,0.50,\n"
        f"2,{ANN},2026-03-14,3,yes\n3,{BOB},2026-03-15,10,yes\n4,cy@example.com,2026-03-15,5,\n",
    ],
    ids=["clean", "spreadsheet", "refunds", "consent", "consent on an order's first line"],
)
def test_conversions_read_alike(tmp_path, text):
    assert conversions(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        f"id,install_time\n{ANN},2026-03-14\n",
        f"id,event_date\n{ANN},20260314\n",
        f"id,conversion_date,currency\n{ANN},2026-03-14,EUR\n{BOB},,JPY\n",
        f"id,date,value\n{ANN},2026-03-14,\n",
    ],
)
def test_installs_need_no_value(tmp_path, text):
    assert conversions(tmp_path, text) == [(1, DAY, None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"id,customer_id,date\n77,{ANN},2026-03-14\n", "has both 'id' and 'customer_id'"),
        (f"id,value\n{ANN},5\n", "has no column 'date'"),
        (f"id,date,value\n{ANN},01/02/2026,5\n", "--dates dmy"),
        (f"id,date,value,currency\n{ANN},2026-03-14,5,EUR\n{BOB},2026-03-14,5,JPY\n", "one currency"),
        (f"id,date,value,Conversion Currency\n{ANN},2026-03-14,5,EUR\n{BOB},2026-03-14,5,JPY\n", "one currency"),
        (f"id,date,event\n{ANN},2026-03-14,install\n{BOB},2026-03-14,signup\n", "sale=event:install"),
        (f"id,date,total_orders\n{ANN},2026-03-14,12\n", "may be this row's conversions"),
        (f"id,date,converted\n{ANN},2026-03-14,\n", "has no conversions"),
        (f"id,date,installs,revenue\n{ANN},2026-03-14,1,0\n{ANN},2026-03-15,0,20\n", "stands beside an amount"),
        (f"id,date,conversions\n{ANN},2026-03-14,0.5\n", "is not a whole number"),
        (f"id,date,installs,converted\n{ANN},2026-03-14,2,0\n", "both 'installs' and 'converted'"),
    ],
)
def test_conversions_that_could_be_misread_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        conversions(tmp_path, text)


@pytest.mark.parametrize(
    ("header", "others", "answers"),
    [
        ("converted", ["0", "FALSE", ""], []),
        ("Conversions", ["0", "0.0"], []),
        ("did_convert", ["0"], []),
        ("status", ["cancelled", "failed"], []),
        ("event_name", ["page_view", "add_to_cart"], ["void=event_name:*"]),
        ("name", ["Page View"], ["void=name:page view"]),
    ],
)
def test_rows_that_are_no_conversions_do_not_count_even_without_a_value(tmp_path, header, others, answers):
    yes = {"converted": "yes", "Conversions": "1", "did_convert": "1"}.get(header, "purchase")
    text = (
        f"id,date,value,{header}\n{ANN},2026-03-14,1250.50,{yes}\n{ANN},2026-03-14,3,{yes}\n{BOB},2026-03-15,10,{yes}\n"
    )
    text += "".join(f"{BOB},2026-03-{16 + at},,{other}\n" for at, other in enumerate(others))
    if answers:
        with pytest.raises(InputError, match=f"{header!r} may change what a row means.*not known to be conversions"):
            conversions(tmp_path, text)
    assert conversions(tmp_path, text, answers=answers) == CLEAN


@pytest.mark.parametrize("header", ["event", "Event Name", "conversion_type", "type", "install"])
def test_an_export_of_one_event_is_all_conversions(tmp_path, header):
    event = "1" if header == "install" else "First_Open"
    assert conversions(tmp_path, f"id,date,{header}\n{ANN},2026-03-14,{event}\n") == [(1, DAY, None)]


def test_a_row_stands_for_as_many_conversions_as_it_counts(tmp_path):
    text = f"id,date,conversions,value\n{ANN},2026-03-14,3,1.00\n{BOB},2026-03-14,0,0\n"
    assert conversions(tmp_path, text) == [(1, DAY, 33), (1, DAY, 33), (1, DAY, 34)]
    assert conversions(tmp_path, f"{text}{ANN},2026-03-15,0,-0.40\n") == [(1, DAY, 20)] * 3


def selected(file, *columns):
    return masked_view(file, Selection(party="acme", table="sales", columns=columns), file.parent)


def test_columns_that_a_contract_leaves_out_still_tell_which_rows_count_and_give_no_values(tmp_path):
    (file := tmp_path / "sales.csv").write_text(
        f"order_id,id,date,value,status\n1,{ANN},2026-03-14,2,paid\n1,{ANN},2026-03-14,3,paid\n"
        f"2,{BOB},2026-03-15,99,cancelled\n"
    )
    logs = (
        read_conversions(selected(file, "id", "date", *more), {}, Conventions(), IdOptions())
        for more in (["value"], [])
    )
    assert [(log.days.tolist(), log.cents and log.cents.tolist()) for log in logs] == [([DAY], [500]), ([DAY], None)]

    rows = [event(ANN, "a", advertiser="acme"), event(BOB, "b", advertiser="zed")]
    pd.DataFrame(rows).to_csv(file, index=False)
    log = read_clicks(selected(file, "id", "date", "arm", "event"), {}, Conventions(), likely="acme")
    assert (len(log.clicks), "income" in log.units.after) == (1, False)


def clickers(folder, rows, ads_of="", today=date(2027, 1, 1), **plan):
    pd.DataFrame(rows).to_csv(file := folder / "events.csv", index=False)
    log = read_clicks(file, {}, Conventions(), ads_of)
    return clickers_of(log, Measure(events="e", conversions="c", **plan), folder, today, "a")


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


def test_users_without_consent_and_an_arm_without_ads_are_left_out(tmp_path):
    rows = [event(address(user), arm, consent="yes") for user, arm in enumerate("aabb")]
    rows += [
        event(address(0).upper(), "a", "display", consent="no"),
        event(address(9), "holdout", "request", consent=""),
    ]
    arms = clickers(tmp_path, rows, min_size=1).opening.arms
    assert {name: arm.clickers for name, arm in arms.items()} == {"a": 1, "b": 2}


def test_the_publishers_own_late_conversion_does_not_make_the_trial_a_running_one(tmp_path):
    rows = [event(ANN, "a"), event(BOB, "b"), event(BOB, "b", "conversion", date=str(date.today()))]
    assert clickers(tmp_path, rows).units.progress is None


@pytest.mark.parametrize(("records", "stale"), [(150, False), (5000, True)])
def test_a_file_of_just_the_clicks_days_is_cut_if_most_of_it_follows_no_click(tmp_path, records, stale):
    opening = clickers(tmp_path, [event(ANN, "a"), event(BOB, "b")]).opening
    ready = Readiness(simulated=False, has_values=False, coverage="just the clicks' days")
    sums = Sums(np.array([[50.0, 50, 0, 0]] * 2), Caps(None, None), records)
    assert measurement_of(opening, ready, Terms(7, None, has_values=False), sums, None).stale == stale


def test_a_click_in_the_future_is_a_slip(tmp_path):
    with pytest.raises(InputError, match=r"row 3.* dated in the future"):
        clickers(tmp_path, [event(ANN, "a"), event(BOB, "b", date="2062-03-14")])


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
