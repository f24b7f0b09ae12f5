"""Each export is played by its system's own rule for combining promotions, and must pay what the menu pays."""

import csv
import json
import random
from decimal import Decimal

import pandas as pd
import pytest

from liftworks.checkouts import shopify
from liftworks.checkouts.export import write_export
from liftworks.checkouts.options import ExportOptions
from liftworks.checkouts.selection import Selection, select_menus
from liftworks.errors import InputError
from liftworks.tiers import AmountOff, FreeDelivery, as_menu, payout, percent_off

FEE = 490
RECOMMENDED = """shop_id,rank,threshold,discount,status,kind,cap,simulated
007,1,50,5,change,amount,,False
007,1,80,10,change,percent,12,False
007,2,60,9,alternative,amount,,False
ends,1,,,change,,,False
unsure,1,40,4,test,amount,,False
kept,1,30,3,keep,amount,,False
closed,1,,,inactive,,,False
"""


def options(to="csv", **more):
    return ExportOptions(to=to, currency="EUR", **more)


def selected(folder, text, **more):
    (folder / "menus.csv").write_text(text)
    return select_menus(folder / "menus.csv", options(**more))


def exported(folder, to, menus, **more):
    write_export(Selection(menus), options(to, **more), folder)
    if to == "csv":
        with (folder / "discount_rules.csv").open() as file:
            rows = list(csv.DictReader(file))
        return {shop: [row for row in rows if row["shop_id"] == shop and row["code"]] for shop in menus}
    return {shop: each["create"] for shop, each in json.loads((folder / f"{to}.json").read_text())["shops"].items()}


def cents(number):
    return int(100 * Decimal(str(number)))


def worth(is_percent, value, basket):
    return basket * cents(value) // 10_000 if is_percent else cents(value)


def shopify_pays(requests, basket):
    """The best of the discounts whose minimum is met, as (money off, free delivery)."""
    offers = [(0, False)]
    for discount in (request["variables"]["discount"] for request in requests):
        assert not any(discount["combinesWith"].values())
        if basket >= cents(discount["minimumRequirement"]["subtotal"]["greaterThanOrEqualToSubtotal"]):
            match discount.get("customerGets"):
                case {"value": {"percentage": share}}:
                    offers.append((worth(True, Decimal(str(share)) * 100, basket), False))
                case {"value": {"discountAmount": {"amount": amount, "appliesOnEachItem": False}}}:
                    offers.append((cents(amount), False))
                case None:
                    offers.append((0, True))
    return max(offers, key=lambda offer: (offer[0] + FEE * offer[1], offer[0]))


def woocommerce_pays(requests, basket):
    """Every coupon that is valid, and any free shipping method that is available."""
    bodies = [request["body"] for request in requests]
    coupons = [each for each in bodies if "code" in each and basket >= cents(each["minimum_amount"])]
    coupons = [each for each in coupons if basket <= cents(each.get("maximum_amount", 10**9))]
    methods = [each["settings"] for each in bodies if each.get("method_id") == "free_shipping"]
    has_coupon = any(each["free_shipping"] for each in coupons)
    free = any(has_coupon if each["requires"] == "coupon" else basket >= cents(each["min_amount"]) for each in methods)
    return sum(worth(each["discount_type"] == "percent", each["amount"], basket) for each in coupons), free


def medusa_pays(requests, basket):
    """Every promotion whose rules hold."""
    holds = {"gte": basket.__ge__, "lt": basket.__lt__}
    methods = [
        request["body"]["application_method"]
        for request in requests
        if all(holds[rule["operator"]](cents(*rule["values"])) for rule in request["body"]["rules"])
    ]
    off = [worth(each["type"] != "fixed", each["value"], basket) for each in methods if each["target_type"] == "order"]
    return sum(off), any((each["target_type"], each["value"]) == ("shipping_methods", 100) for each in methods)


def table_pays(rows, basket):
    rows = [row for row in rows if cents(row["threshold"]) <= basket < cents(row["below"] or 10**9)]
    off = [worth(row["kind"] == "percent", row["discount"], basket) for row in rows if row["kind"] != "delivery"]
    return sum(off), len(off) < len(rows)


def random_menu(rng):
    def tier(threshold):
        percent = percent_off(threshold, rng.choice([500, 725, 1000, 1500]), rng.choice([0, 0, 300, 777, 1500]))
        return rng.choice([AmountOff(threshold, rng.randrange(100, 1500)), percent, FreeDelivery(threshold, FEE)])

    return as_menu(map(tier, rng.sample(range(2000, 12_000, 250), rng.randint(1, 3))))


def check(menu, pays, requests):
    """At every cent where a tier begins or a cap is reached, and far above."""
    edges = [tier.threshold for tier in menu] + [tier[4] * 10_000 // tier[3] for tier in menu if tier.kind == "percent"]
    baskets = [edge + step for edge in edges if edge for step in (-1, 0, 1, 2, 133)] + [1, 99_999]
    off, in_all = payout(menu, baskets, delivery=False), payout(menu, baskets)
    assert [pays(requests, basket) for basket in baskets] == list(zip(off, in_all > off, strict=True)), menu


@pytest.mark.parametrize(
    ("to", "pays"), [("woocommerce", woocommerce_pays), ("medusa", medusa_pays), ("csv", table_pays)]
)
def test_any_menu_pays_the_same(to, pays, tmp_path):
    rng = random.Random(0)
    menus = {f"shop {number}": random_menu(rng) for number in range(200)}
    for shop, requests in exported(tmp_path, to, menus).items():
        check(menus[shop], pays, requests)


def test_shopify_pays_the_same_or_is_refused(tmp_path):
    rng, passed = random.Random(0), []
    for menu in (random_menu(rng) for _ in range(300)):
        try:
            shopify.write(tmp_path, Selection({"a": menu}), options())
        except InputError:
            continue
        check(menu, shopify_pays, json.loads((tmp_path / "shopify.json").read_text())["shops"]["a"]["create"])
        passed.append(tuple(tier.kind for tier in menu))
    assert {("amount", "amount"), ("percent", "percent"), ("delivery", "amount"), ("amount", "percent")} <= set(passed)


@pytest.mark.parametrize(
    ("menu", "cause"),
    [
        ((percent_off(5000, 1000, 800),), "cannot cap a percentage.* above 80"),
        ((AmountOff(3000, 300), FreeDelivery(5000, FEE)), "where free delivery begins"),
        ((AmountOff(3000, 500), AmountOff(5000, 400)), "would still give 5 off"),
        ((AmountOff(500, 5000),), "swapped"),
    ],
)
def test_a_refusal_names_the_shop_and_the_cause_and_keeps_the_earlier_export(menu, cause, tmp_path):
    exported(tmp_path, "shopify", fine := {"fine": (AmountOff(5000, 500),)})
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match=f"'odd'.*{cause}.*1 of the 2 menus"):
        exported(tmp_path, "shopify", fine | {"odd": menu})
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_only_changes_of_rank_1_are_exported_unless_tests_are_asked_for(tmp_path):
    changes = {"007": (AmountOff(5000, 500), percent_off(8000, 1000, 1200)), "ends": ()}
    assert selected(tmp_path, RECOMMENDED) == Selection(changes, simulated=False, tests_left_out=1)
    assert selected(tmp_path, RECOMMENDED, include_tests=True) == Selection(changes | {"unsure": ((4000, 400),)})
    assert selected(tmp_path, RECOMMENDED, shops=["ends", "kept"]) == Selection({"ends": ()})
    assert selected(tmp_path, RECOMMENDED.replace("change", " Change ")).menus == changes


def test_a_plain_table_is_all_to_apply(tmp_path):
    menus = selected(tmp_path, "Shop;Threshold;Discount\na;50;5,50\nb;;\n").menus
    assert menus == {"a": (AmountOff(5000, 550),), "b": ()}


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        (RECOMMENDED.replace("keep", "kepe"), {}, "'kepe' is not a status"),
        (RECOMMENDED.replace("keep", ""), {}, "an empty cell is not a status"),
        (RECOMMENDED.replace("10,change", "10,keep"), {}, "differs from the status"),
        (RECOMMENDED, {"shops": ["7"]}, "no shop '7'"),
        ("shop_id,start,threshold,discount\na,2025-01-01,50,5\na,2025-02-01,60,6\n", {}, "is a date"),
        ("shop_id,arm,threshold,discount\na,old,50,5\na,new,60,6\n", {}, "'new' is a second menu"),
    ],
)
def test_a_table_that_does_not_say_what_to_apply_is_refused(text, more, message, tmp_path):
    with pytest.raises(InputError, match=message):
        selected(tmp_path, text, **more)


@pytest.mark.parametrize("to", ["shopify", "woocommerce", "medusa", "csv"])
def test_no_campaign_only_ends_the_old_and_simulated_menus_say_so(to, tmp_path):
    assert exported(tmp_path / "real", to, {"ends": ()}) == {"ends": []}
    assert "SIMULATED" not in (tmp_path / "real" / "README.txt").read_text()
    selection = selected(tmp_path, "shop_id,threshold,discount,simulated\na,50,5,True\n")
    readme, *_, rules = write_export(selection, options(to), tmp_path / "sample")
    assert "SIMULATED" in readme.read_text()
    assert pd.read_csv(rules)["simulated"].all() if to == "csv" else "SIMULATED: 5 off from 50" in rules.read_text()


def test_the_table_splits_a_cap_and_keeps_ids_as_text(tmp_path):
    write_export(Selection({"=1+1": (percent_off(6000, 700, 1200),), "007": ()}), options(), tmp_path)
    assert (tmp_path / "discount_rules.csv").read_text().splitlines()[1:] == [
        "'=1+1,liftworks-1,60.00,171.43,7.00,percent,False",
        "'=1+1,liftworks-2,171.43,,12.00,amount,False",
        "007,,,,,,False",
    ]


def test_medusa_needs_a_currency_and_counts_tax_as_the_log_does(tmp_path):
    with pytest.raises(InputError, match="--currency"):
        ExportOptions(to="medusa")
    for with_tax, subtotal in ((False, "item_subtotal"), (True, "original_item_total")):
        body = exported(tmp_path, "medusa", {"a": (AmountOff(5000, 500),)}, with_tax=with_tax)["a"][0]["body"]
        assert (body["rules"][0]["attribute"], body["is_tax_inclusive"]) == (subtotal, with_tax)
        assert subtotal in (tmp_path / "README.txt").read_text()


def test_a_readme_that_is_not_ours_is_not_replaced(tmp_path):
    (tmp_path / "README.txt").write_text("My notes")
    with pytest.raises(InputError, match="not from an earlier export"):
        exported(tmp_path, "csv", {"a": ()})
    assert (tmp_path / "README.txt").read_text() == "My notes"
