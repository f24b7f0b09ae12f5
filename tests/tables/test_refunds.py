"""However its refunds are written, a log gives the baskets that negative rows with the orders' numbers would."""

import pytest

from liftworks.errors import InputError
from liftworks.tables import Conventions, read_dataset
from liftworks.tables.market.status_words import role_of
from liftworks.tables.trials.shop_log import read_shop_log

WOO = "Order Date,Order Number,Email (Billing),Cart Discount Amount,Order Subtotal Amount,Order Refund Amount,"
WOO += "Order Total Amount,Order Total Tax Amount"
SQUARE = "Date,Gross Sales,Discounts,Net Sales,Partial Refunds,Transaction ID,Payment ID,Event Type,Refund Reason"
SHOPIFY = "Created at,Name,Subtotal,Total,Lineitem quantity,Refunded Amount|2,#1,50,58,1,10|3,#2,30,35,1,35"


@pytest.fixture
def log(save):
    """Rows are parted by `|`, and begin with a day of March."""
    return lambda text: save(text.replace("|", "\n2026-03-0"))


def baskets(path, columns=None, *answers):
    return (read_dataset(path, columns or {}, answers=list(answers)).visits["basket"] / 100).tolist()


RIGHT = {
    "a column": ("date,order_id,basket,returned_amount|2,1,50,10|3,2,30,30|4,3,20,", [40, 20]),
    "in German": ("date,Betrag,Rückerstattung|2,50,-10|3,30,0", [40, 30]),
    "on a row of its own": ("date,order_id,sales,refund|2,1,50,|3,2,30,|9,1,,10|9,2,,30", [40]),
    "in both places": ("date,order_id,basket,refund|2,1,50,10|3,1,-10,10", [40]),
    "on every line": ("date,order_id,line_total,refund|2,1,30,10|2,1,20,10|3,2,9,0", [40, 9]),
    "for each line": ("date,order_id,line_total,refund|2,1,30,10|2,1,20,10|3,2,9,0|3,2,8,8", [30, 9]),
    "with delivery": ("date,order_id,basket,discount_paid|2,1,50,10|3,1,-45,0|3,2,9,0", [9]),
    "no ids": ("date,customer,basket|1,a,70|2,a,50|3,a,8|3,b,60|4,a,-30|5,a,-25|6,a,90", [45, 20, 8, 60, 90]),
    "no ids, a guest": ("date,basket|2,50|2,30|3,-50", [30]),
    "WooCommerce, VAT in prices": (f"{WOO}|2,1,,0,41.67,10,50,8.33|3,2,,8.33,25,20,20,3.33", [40]),
    "WooCommerce, tax on top": (f"{WOO}|2,1,,0,50,10.83,54.15,4.15|3,2,,5,30,27.08,27.08,2.08", [40]),
    "WooCommerce, another plugin": (
        "order_date,order_id,tax_total,order_total,refunded_total,billing_email,refunds|2,1,0,50,4,,total:4",
        [46],
    ),
    "WooCommerce, already net": (
        "Order Date,Email (Billing),Order Total Amount (- Refund),Order Refund Amount|2,,40,10",
        [40],
    ),
    "Square": (f"{SQUARE}|2,$50.00,$0.00,$50.00,$0.00,t,p,Payment,|3,$0.00,$0.00,$0.00,-$10.00,r,p,Refund,Late", [40]),
    "Shopify, whose basket at checkout stands": (SHOPIFY, [50]),
}


@pytest.mark.parametrize("name", RIGHT)
def test_refunds_are_netted_without_a_question(log, name):
    text, right = RIGHT[name]
    assert baskets(log(text)) == right


def test_a_trial_sees_the_same_baskets(log):
    assert read_shop_log(log(RIGHT["Square"][0]), {}, Conventions()).visits["basket"].tolist() == [4000]


def test_a_returned_item_takes_its_share_of_the_discount(log, rows):
    path = log(f"{SQUARE}|2,100,-20,80,0,t,p,Payment,|3,-85,17,-68,0,r,p,Refund,")
    assert rows(read_dataset(path).visits, "basket", "discount_paid") == [(1500, 300)]


def test_shopifys_partial_refunds_are_named_and_can_be_netted(log, found):
    assert found(read_dataset(path := log(SHOPIFY)), "'refunded=Refunded Amount' nets them") == (2,)
    assert baskets(path, {"refunded": "Refunded Amount"}) == [40]


DOUBTS = {
    "perhaps net": ("date,revenue,refund|2,50,10", "taken off 'revenue' already", [{"refunded": "refund"}], [40]),
    "beside gross": ("date,gross,refund,amount|2,50,10,40.5", "ignore=refund", [{}, "ignore=refund"], [40.5]),
    "perhaps a count": ("date,order_id,basket,Reso|2,1,50,|3,1,,10", "refunded=Reso", [{"refunded": "Reso"}], [40]),
    "perhaps an id": ("date,basket,refund|2,50,1001", "far more", [{}, "ignore=refund"], [50]),
    "two sums": ("date,order_id,basket,refund|2,1,50,15|3,1,-10,", "differs from", [{}, "ignore=refund"], [40]),
    "whole or part": ("date,basket,refunded,refund_amount|2,50,yes,10", "only a part", [{}, "sale=refunded:yes"], [40]),
    "a net total": (
        "Order Date,Email (Billing),Order Subtotal Amount,Order Total Amount (- Refund)|2,,50,40",
        "is after refunds",
        [{"basket": "Order Total Amount (- Refund)"}],
        [40],
    ),
    "Stripe, converted": (
        "Created (UTC),Amount,Currency,Converted Amount,Converted Amount Refunded|2,60,usd,50,10",
        "Converted Amount Refunded",
        [{"basket": "Converted Amount"}],
        [40],
    ),
}


@pytest.mark.parametrize("name", DOUBTS)
def test_a_doubt_about_refunds_stops_the_run_until_it_is_answered(log, name):
    text, question, answers, right = DOUBTS[name]
    with pytest.raises(InputError, match=question):
        baskets(path := log(text))
    assert baskets(path, *answers) == right


def test_an_answer_about_the_column_wins_over_its_header(log):
    assert baskets(log("date,basket,refund|2,50,10|3,30,"), {}, "void=refund:*") == [30]


def test_headers_that_speak_of_refunds():
    headers = ["TOTALREFUNDS", "Gutschrift", "Devuelto", "Avoir", "Rimborso", "Estorno", "返品", "Сумма возврата"]
    assert {role_of(header) for header in headers} == {"against"}
    assert {role_of(header) for header in ["Refundable", "Returning customer", "Credit card", "Resort"]} == {"other"}
