import os
import subprocess
import sys
from datetime import date, timedelta

import pytest

from liftworks.errors import InputError
from liftworks.tables import read_dataset, read_offers

VISITS = "date,shop_id,customer_id,basket\n2026-03-01,a,c1,10\n2026-03-20,b,c2,\n2026-03-20,a,,30\n"
OFFERS = """
    date,shop_id,customer_id,threshold,discount,triggered,distance,channel,postcode
    2026-03-03,b,c2,30,5,1,1.250,web,01067
    2026-03-02,a,c1,0,2.5,0,NA,app,20095
    """
TIERS = "shop_id,start,end,threshold,discount\n"


@pytest.fixture
def folder(save, tmp_path):
    """Read a folder that holds a small log and these tables."""

    def folder(**tables):
        for name, text in ({"visits": VISITS} | tables).items():
            save(text, f"{name}.csv")
        return read_dataset(tmp_path)

    return folder


def test_absent_tables_are_empty_with_their_columns(folder):
    dataset = folder()
    assert dataset.offers is None
    assert list(dataset.visits) == ["date", "shop_id", "customer_id", "basket", "discount_paid", "order_id"]
    assert list(dataset.shops) == ["shop_id", "city", "category", "lat", "lon", "margin"]
    assert (dataset.findings, dataset.orders_only, dataset.simulated) == ((), False, False)
    headers_only = folder(campaigns=TIERS, shops="shop_id,margin\n", customers="customer_id,age\n")
    assert headers_only.fingerprint == dataset.fingerprint


def test_until(folder):
    dataset = folder(shops="shop_id\nz\n")
    early = dataset.until("2026-03-19")
    assert (dataset.shop_ids, early.shop_ids) == (["a", "b", "z"], ["a", "z"])
    assert early.last_day == early.first_day == dataset.first_day
    assert early.fingerprint != dataset.fingerprint == dataset.until(dataset.last_day).fingerprint
    with pytest.raises(InputError, match="starts on 2026-03-01"):
        dataset.until("2026-02-28")


def test_the_fingerprint_follows_content_alone(folder, tmp_path):
    header, *lines = VISITS.splitlines()
    fingerprint = folder().fingerprint
    assert folder(visits=VISITS.replace("30", "30.01")).fingerprint != fingerprint
    assert folder(visits=VISITS.replace("c2", "c3")).fingerprint != fingerprint
    assert folder(visits="\n".join([header, *reversed(lines)])).fingerprint == fingerprint
    code = "import sys, liftworks.tables as t; print(t.read_dataset(sys.argv[1]).fingerprint)"
    elsewhere = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path], env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    assert elsewhere.decode().strip() == fingerprint


def test_file_names(save, tmp_path, found):
    save("hello", "notes.md")
    with pytest.raises(InputError, match=r"no visits, orders or offers table \(it holds notes.md\)"):
        read_dataset(tmp_path)
    save(VISITS, "Orders.CSV")
    save("", "SIMULATED.txt")
    dataset = read_dataset(tmp_path)
    assert dataset.simulated
    assert found(dataset, "ignored: notes.md.") == ()
    save(OFFERS, "offers.csv")
    with pytest.raises(InputError, match=r"both Orders\.CSV and offers\.csv"):
        read_dataset(tmp_path)


def test_the_mapping_reaches_the_tables_that_have_its_headers(save, tmp_path):
    save("date,Kiosk,basket\n2026-03-02,a,5\n")
    save("Kiosk,city\nb,Ulm\n", "shops.csv")
    save(f"{TIERS}c,2026-03-01,,50,5\n", "campaigns.csv")
    assert read_dataset(tmp_path, {"shop_id": "Kiosk"}).shop_ids == ["a", "b", "c"]


def test_campaigns(folder, rows, found):
    dataset = folder(campaigns=f"{TIERS}a,01/03/2026,15/03/2026,50,5\nz,02/03/2026,,20,1.5\na,03/03/2026,,9,0\n")
    assert rows(dataset.campaigns) == [
        ("a", "2026-03-01", "2026-03-15", 5000, 500),
        ("z", "2026-03-02", None, 2000, 150),
    ]
    assert found(dataset, "shops that the log does not have") == (3,)
    assert found(dataset, "no discount") == (4,)


def test_shops_and_customers(folder, rows):
    dataset = folder(
        shops="Shop;Margin;Latitude\nb;25%;48,137\na;0,4;\na;0,4;\n",
        customers="id,age,sex\nc1,25-34,F\nc2,65+,Male\nc3,41,woman\nc4,under 25,unknown\nc5,999,\n",
    )
    assert rows(dataset.shops, "shop_id", "margin", "lat") == [("a", 0.4, None), ("b", 0.25, 48.137)]
    assert rows(dataset.customers, "age", "gender") == [
        (29.5, "female"),
        (70, "male"),
        (41, "female"),
        (20, None),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("table", "text", "message"),
    [
        ("campaigns", f"{TIERS}a,2026-03-09,2026-03-01,50,5\n", "row 2, column 'end'.*before the campaign's start"),
        ("campaigns", f"{TIERS}a,2026-03-09,,10%,5\n", "'10%' is a percentage"),
        ("campaigns", f"{TIERS}a,2026-03-09,,-50,5\n", "'-50' is negative"),
        ("campaigns", f"{TIERS}a,2026-03-09,,,5\n", "a threshold is needed"),
        ("shops", "shop_id,margin\na,25\n", "'25' is ambiguous as a margin"),
        ("shops", "shop_id,lat\na,121.5\n", "outside -90 to 90"),
        ("shops", "shop_id,city\na,Ulm\nb,Ulm\na,Bonn\n", "row 4.*'a' is also in row 2"),
        ("customers", "customer_id,age\nc1,young\n", "'young' is not an age"),
    ],
)
def test_bad_tables_are_refused(folder, table, text, message):
    with pytest.raises(InputError, match=rf"{table}\.csv.*{message}"):
        folder(**{table: text})


def test_discounts_that_campaigns_do_not_explain(folder, found):
    dataset = folder(
        visits="""
        date,shop_id,basket,discount_paid
        2026-01-01,long ago,60,5
        2026-06-01,explained,50.00,5
        2026-06-01,explained,80,9
        2026-06-01,explained,80,0
        2026-06-01,short,49.99,5
        2026-06-01,no campaign,60,5
        """,
        campaigns=f"{TIERS}explained,2026-05-01,,50,5\nexplained,2026-05-01,,80,9\nshort,2026-05-01,,50,5\n",
    )
    assert dataset.unexplained_shops == {"short", "no campaign"}
    assert found(dataset, "current menu") == (6, 7)
    assert found(dataset, "before the last eight weeks") == (2,)


@pytest.mark.parametrize(
    ("paid", "unknown"),
    [
        (lambda day, basket: day % 10 == 3 and basket % 5 == 0, False),  # coupons on 2% of orders
        (lambda day, basket: (day + basket) % 10 == 0, False),  # and on 10%
        (lambda day, basket: basket == 59, True),  # a tier that 2.5% of orders reach
        (lambda day, basket: day > 52 and basket > 45, True),  # one that began three days ago
        (lambda day, basket: basket % 2, True),
    ],
)
def test_coupons_do_not_make_a_menu_unknown_but_a_missing_tier_does(folder, found, paid, unknown):
    rows = [
        f"{date(2026, 1, 1) + timedelta(day)},{basket},{2 * paid(day, basket)}"
        for day in range(56)
        for basket in range(20, 60)
    ]
    dataset = folder(visits="\n".join(["date,basket,discount_paid", *rows]))
    assert bool(dataset.unexplained_shops) == unknown
    assert found(dataset, "current menu" if unknown else "taken for coupons")


def test_offers_keep_their_features(save, rows):
    dataset = read_dataset(save(OFFERS, "coupons.csv"))
    assert dataset.visits is None
    assert rows(dataset.offers) == [
        ("2026-03-02", "a", "c1", 0, 250, 0, None, "app", "20095"),
        ("2026-03-03", "b", "c2", 3000, 500, 1, 1.25, "web", "01067"),
    ]
    assert [str(dtype) for dtype in dataset.offers.dtypes[3:8]] == ["int64", "int64", "int8", "float64", "str"]


def test_offers_to_score_keep_their_order_and_need_no_outcome(save, rows):
    path = save("Date,shop_id,customer_id,threshold,discount\n2026-03-03,b,007,30.0,5\n2026-03-02,a,,20,1\n")
    given, checked = read_offers(path)
    assert rows(given, "Date", "threshold") == [("2026-03-03", "30.0"), ("2026-03-02", "20")]
    assert rows(checked) == [("2026-03-03", "b", "007", 3000, 500), ("2026-03-02", "a", None, 2000, 100)]
    with pytest.raises(InputError, match="no column 'triggered'"):
        read_dataset(path)


def test_odd_features_are_reported(save, rows, found):
    dataset = read_dataset(
        save(""",date,shop_id,customer_id,min_spend,discount,redeemed,ratio,size
0,2026-03-02,a,c1,30,5,yes,inf,12
1,2026-03-03,a,c1,30,5,no,0.5,big
""")
    )
    assert rows(dataset.offers.iloc[:, 5:]) == [(1, None, "12"), (0, 0.5, "big")]
    assert found(dataset, "Infinite") == (2,)
    assert found(dataset, "'size' was read as text") == ()


def test_ids_that_look_the_same_are_one_and_near_ones_are_pointed_out(folder, rows, found):
    joined, apart = "Caf\u00e9 Noir", "Cafe\u0301\u00a0Noir"
    log = f"date,shop_id,basket\n2026-03-02,{joined},5\n2026-03-02,007,5\n"
    dataset = folder(
        visits=log,
        campaigns=f"{TIERS}{apart},2026-03-01,,50,5\n7,2026-03-01,,50,5\n",
        shops=f"shop_id,city\n{apart},Ko\u0308ln\n",
    )
    assert dataset.shop_ids == ["007", "7", joined]
    assert rows(dataset.shops, "shop_id", "city") == [(joined, "K\u00f6ln")]
    assert found(dataset, "'7' are not in the log, which has '007'") == (3,)
    assert folder(visits=f"{log}2026-03-03,{apart},5\n").visits["shop_id"].nunique() == 2


def test_a_row_of_sums_is_no_shop(folder):
    shops = "shop_id,margin\na,0.25\nb,0.5\n"
    assert folder(shops=f"{shops}Total,0.75\n").shop_ids == ["a", "b"]
    assert folder(shops=f"{shops}Total,0.3\n").shop_ids == ["Total", "a", "b"]


def test_a_features_word_is_one_however_its_accent_is_stored(tmp_path):
    rows = "".join(f"2026-03-02,s,c,50,5,1,{word}\n" for word in ("caf\u00e9", "cafe\u0301", "bar"))
    (file := tmp_path / "offers.csv").write_text(
        f"date,shop_id,customer_id,threshold,discount,triggered,kind\n{rows}", encoding="utf-8"
    )
    assert sorted(read_dataset(file).offers["kind"].value_counts()) == [1, 2]
