"""Percentages, free delivery and campaigns for every shop, as people type them."""

import json
from pathlib import Path

import pandas as pd
import pytest

from liftworks.conventions import Conventions
from liftworks.errors import InputError
from liftworks.tables import menu_calendar, read_dataset, read_menus, write_dataset
from liftworks.tables.answer_file import remember
from liftworks.tables.market.campaigns import check_campaigns
from liftworks.tables.market.delivery_fees import DeliveryFees
from liftworks.tables.market.ranked_menus import read_ranked_menus
from liftworks.tables.market.tier_columns import tiers_in
from liftworks.tables.sheets.sheet import Sheet

FIVE, TENTH, FREE = (5000, 500), (5000, 500, "percent", 1000, 0), (5000, 495, "delivery")
LOG = "date,shop_id,basket,delivery_paid\n2026-03-02,a,20,4.95\n2026-03-03,b,20,3\n2026-03-04,a,60,0\n"
EVERY_KIND = """
    shop_id,start,threshold,discount,kind,cap
    a,2026-03-01,50,,delivery,
    b,2026-03-01,0,2.5,percent,
    b,2026-03-01,100,20,percent,15
    b,2026-03-01,30,2,,
"""


def checked(*lines, answers=None, fee=495, mapping=None):
    """Campaigns of the shops a and b, from lines with semicolons."""
    header, *cells = (line.split(";") for line in lines)
    frame = pd.DataFrame(cells, range(2, len(lines) + 1), header, dtype="str")
    frame = frame.mask(frame == "") if "start" in frame else frame.mask(frame == "").assign(start="2026-03-01")
    sheet = Sheet(Path("campaigns.csv"), frame, conventions=Conventions(answers=answers))
    return check_campaigns(sheet, mapping or {}, ["a", "b"], DeliveryFees(fee))


def tier(header, row, **options):
    (found,) = tiers_in(checked(f"shop_id;threshold;{header}", f"a;50;{row}", **options))
    return found


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("discount", "€5 off", FIVE),
        ("discount;Type", "5;fixed_cart", FIVE),
        ("discount;discount_rate", "5;0.1", FIVE),
        ("discount;segment;days", "5;All customers;14", FIVE),
        ("discount", "10 % OFF", TENTH),
        ("discount;Discount Type;Max Discount", "10;Percentage;no cap", TENTH),
        ("discount;mechanic", "10;%", TENTH),
        ("Discount (%)", "10", TENTH),
        ("discount", "12,5% (max €4)", (5000, 400, "percent", 1250, 400)),
        ("discount;discount_type;max_discount", "20;percent;15", (5000, 1000, "percent", 2000, 1500)),
        ("discount", "Free Shipping", FREE),
        ("kind", "free_delivery", FREE),
        ("discount;kind", "0;free_shipping", FREE),
        ("discount;kind", "100%;shipping", FREE),
        ("discount;kind", "3.50;delivery", (5000, 350, "delivery")),
    ],
)
def test_a_tier_is_read_as_it_is_typed(header, row, expected):
    assert tier(header, row) == expected


@pytest.mark.parametrize(
    ("header", "row", "complaint"),
    [
        ("discount;kind", ";gift", "'gift' is not a kind"),
        ("discount", "free mug", "'free mug' is not a number or a reward"),
        ("discount;kind", "0.1;percent", "for 10%, or 0.1 percent.*percentages=fraction"),
        ("discount;kind", "10%;fixed", "another kind of tier"),
        ("discount;kind", "$10;percent", "not a percentage"),
        ("discount;kind", ";percent", "a discount is needed"),
        ("discount", "495%", "from 0 to 100"),
        ("discount;max_discount", "20;15", "only a percentage has"),
        ("discount;percent_off", "15;20", "beside an amount"),
        ("discount;kind", "50%;delivery", "a part of the delivery fee"),
        ("discount;kind", "100;free_shipping", "may mean 100%"),
        ("discount;coupon_code;segment", "5;SAVE;new", "unlimited=coupon_code --answer unlimited=segment"),
        ("discount;firstOrderOnly", "5;yes", "'firstOrderOnly' .* may limit"),
        ("discount;Days", "5;Mon-Fri", "'Days' .* may limit"),
        ("discount;Sat;Sun", "5;1;0", ": 'Sun' .* may limit"),
        ("discount;via", "5;delivery", "'via' .* may limit"),
        ("discount;status", "5;Draft", "'status' .* may limit"),
    ],
)
def test_a_doubtful_tier_is_refused(header, row, complaint):
    with pytest.raises(InputError, match=f"row 2.*{complaint}"):
        tier(header, row)


def test_answers_settle_the_doubts():
    assert tier("discount;kind", "0.1;percent", answers=["percentages=fraction"]) == TENTH
    assert tier("discount;kind", "0.1;percent", answers=["percentages=percent"]).basis_points == 10
    lines = "shop_id;threshold;discount;Code", "a;50;10%;SAVE", "b;50;5;"
    assert tiers_in(checked(*lines, answers=["unlimited=code"])) == [TENTH, FIVE]
    assert tiers_in(checked(*lines, answers=["limited=code"])) == [FIVE]
    with pytest.raises(InputError, match=r"'free delivery' needs the fee that the shop 'a'.*--delivery-fee"):
        tier("discount", "free delivery", fee=None)


def test_a_campaign_with_no_shop_runs_in_all(rows):
    assert rows(checked("threshold;discount", "50;5"), "shop_id") == [("a",), ("b",)]
    mixed = checked("shop_id;threshold;discount", ";30;2", "All stores;40;3", "b;50;5")
    assert sorted(rows(mixed, "shop_id", "threshold")) == [
        ("a", 3000),
        ("a", 4000),
        ("b", 3000),
        ("b", 4000),
        ("b", 5000),
    ]
    with pytest.raises(InputError, match=r"row 3.*the shop of the row above"):
        checked("shop_id;threshold;discount", "a;30;2", ";50;5")
    with pytest.raises(InputError, match=r"'Laden'.*needs the header shop_id"):
        checked("Laden;threshold;discount", "a;30;2")


def test_a_menu_with_no_shop_is_for_those_without_their_own(save):
    path = save("shop_id,threshold,discount\nall,50,free delivery\nb,50,10%\n", "menus.csv")
    menus = read_menus(path, ["a", "b", "c"], {"a": 495, "c": 300}.get)
    assert menus == {"a": (FREE,), "b": (TENTH,), "c": ((5000, 300, "delivery"),)}
    path = save("threshold,discount\n50,5\n", "menus.csv")
    assert read_ranked_menus(path, ["a", "b"])["menu"].to_dict() == {("a", 1): (FIVE,), ("b", 1): (FIVE,)}
    with pytest.raises(InputError, match="no column 'shop_id'"):
        read_menus(path)
    with pytest.raises(InputError, match=r"'segment'.*delete such rows"):
        read_menus(save("shop_id,threshold,discount,segment\na,50,5,students\n", "menus.csv"))


def test_the_fee_is_what_orders_paid_at_the_time_and_counts_once_an_order(save):
    save("start,end,threshold,discount\n2026-01-01,2026-01-31,50,free delivery\n", "campaigns.csv")
    log = """
        date,order_id,basket,Shipping Fee
        2026-01-05,1,10,3.00
        2026-01-06,2,60,0
        2026-01-07,3,70,0
        2026-06-01,4,10,4.95
        2026-06-01,4,11,4.95
        2026-06-02,5,10,
        2026-06-02,5,12,4.95
        2026-06-03,6,10,12.00
        2026-06-03,6,11,12.00
        2026-06-03,6,12,12.00
        2026-06-03,6,13,12.00
    """
    folder = save(log).parent
    dataset = read_dataset(folder)
    assert (tiers_in(dataset.campaigns), dataset.delivery_fee("shop")) == ([(5000, 300, "delivery")], 495)
    remember(folder, {}, Conventions(delivery_fee=2.5))
    dataset = read_dataset(folder)
    assert (tiers_in(dataset.campaigns), dataset.delivery_fee("shop")) == ([(5000, 250, "delivery")], 250)


def test_a_shipping_column_changes_no_table(save, tmp_path):
    tables = []
    for name, cell, fee in [("note", "4.95", None), ("Shipping", "4.95", 495), ("Shipping", "DHL", None)]:
        dataset = read_dataset(save(f"date,basket,{name}\n2026-03-02,20,{cell}\n"))
        assert dataset.delivery_fee("shop") == fee
        write_dataset(dataset, tmp_path / "out")
        tables.append([file.read_bytes() for file in sorted((tmp_path / "out").glob("*.parquet"))])
    assert tables[0] == tables[1] == tables[2]


def test_another_use_of_type_can_be_switched_off(save):
    save("shop_id,start,threshold,discount,type\na,2026-03-01,50,5,seasonal\n", "campaigns.csv")
    assert tiers_in(read_dataset(save(LOG).parent, {"kind": ""}).campaigns) == [FIVE]


def test_each_kind_explains_its_own_discounts(save, found):
    save(EVERY_KIND, "campaigns.csv")
    log = """
        date,shop_id,basket,discount_paid
        2026-03-02,a,60,0
        2026-03-02,a,61,4.95
        2026-03-02,a,62,3.00
        2026-03-02,b,10.30,0.25
        2026-03-02,b,10.31,0.26
        2026-03-02,b,200,15.00
        2026-03-02,b,201,40.20
    """
    assert found(read_dataset(save(log).parent, delivery_fee=4.95), "do not explain") == (4, 8)


def test_kinds_and_fees_survive_preparation(save, tmp_path):
    save(EVERY_KIND, "in/campaigns.csv")
    dataset, out = read_dataset(save(LOG, "in/visits.csv").parent), tmp_path / "out"
    write_dataset(dataset, out)
    assert json.loads((out / "findings.json").read_text())["format"] == 3
    for opened in (read_dataset(out), read_dataset(Path(__file__).parent / "format_3")):
        assert (opened.fingerprint, opened.delivery_fees) == (dataset.fingerprint, {"a": 495, "b": 300})
        assert menu_calendar(opened)["menu"].tolist() == [
            (FREE,),
            ((0, 0, "percent", 250, 0), (3000, 200), (10000, 1500, "percent", 2000, 1500)),
        ]
    assert read_dataset(out, delivery_fee=6).delivery_fee("a") == 600
    (out / "findings.json").unlink()
    alone = read_dataset(out)
    assert (alone.fingerprint, alone.delivery_fee("a"), alone.delivery_fee("b")) == (dataset.fingerprint, 495, None)
