"""Exports of shop systems, in their own layouts with made-up rows."""

import pytest

from liftworks.errors import InputError
from liftworks.tables import read_dataset

WOO = "Order Number,Order Status,Order Date,Email (Billing),Cart Discount Amount,Cart Discount Amount(inc. tax),"
WOO += "Order Subtotal Amount,Order Shipping Amount,Order Total Amount,Order Total Tax Amount\n"
SQUARE = "Date,Qty,Gross Sales,Discounts,Net Sales,Transaction ID,Payment ID,Event Type"
STRIPE = "id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,"
STRIPE += """Converted Amount,Converted Currency,Status,Invoice Number
    ch_1,2026-05-04 10:00:00,30.00,0.00,usd,true,27.00,eur,Paid,1.2345E+03
    ch_2,2026-05-05 10:00:00,40.00,0.00,usd,false,,,Failed,
    """
EXPORTS = {
    "Shopify, where a discount is on delivery": (
        """Name,Financial Status,Subtotal,Discount Amount,Created at,Lineitem quantity,Lineitem price,Paid at
        #1,paid,70.00,6.00,2026-05-04,2,35.00,2026-05-04
        #2,pending,27.00,3.00,2026-05-05,1,10.00,
        #2,,,,2026-05-05,1,20.00,
        #3,voided,9.00,0,2026-05-06,1,9.00,""",
        [(7000, 0), (3000, 300)],
    ),
    "Square, whose refunds have transactions of their own": (
        f"""{SQUARE}
        2026-05-05,-1.0,-$8.00,$0.00,-$8.00,r1,p1,Refund
        2026-05-04,1.0,$8.00,$0.00,$8.00,t1,p1,Payment
        2026-05-04,1.0,$3.00,-$0.50,$2.50,t1,p1,Payment
        2026-05-05,1.0,$8.00,$0.00,$8.00,t2,p2,Payment""",
        [(300, 50), (800, 0)],
    ),
    "two of Square's, joined, the second with more columns": (
        f"""{SQUARE}
        2026-05-04,1.0,$8.00,$0.00,$8.00,t1,p1,Payment
        Employee,{SQUARE},Commission
        Al,2026-05-12,1.0,$3.00,$0.00,$3.00,t2,p2,Payment,$0.00""",
        [(800, 0), (300, 0)],
    ),
    "WooCommerce with VAT in its prices": (
        WOO + "1,Completed,2026-05-04,,8.33,10.00,66.67,4.17,75.00,12.50\n2,On hold,2026-05-05,,0,0,10,0,12,2",
        [(8000, 1000)],
    ),
    "WooCommerce with sales tax on top": (WOO + "1,Processing,2026-05-04,,0,0,80.00,0,86.64,6.64", [(8000, 0)]),
    "Amazon, whose price is for the whole quantity": (
        """amazon-order-id,purchase-date,order-status,item-status,quantity,item-price,item-promotion-discount
        1-1,2026-05-04T10:00:00+00:00,Shipped,Shipped,4,20.00,1.00
        1-1,2026-05-04T10:00:00+00:00,Shipped,Shipped,1,20.00,1.00
        1-2,2026-05-05T10:00:00+00:00,Cancelled,Cancelled,0,,
        1-3,2026-05-05T10:00:00+00:00,Pending,Unshipped,1,9.00,""",
        [(4000, 200)],
    ),
    "Toast's payments": (
        """Payment Id,Order Id,Order #,Order Date,Amount,Tip,Refunded,Refund Amount,Void Date,Status,Type
        1,91,1,5/14/26 1:02 PM,18.00,0,,,,DENIED,Credit
        2,91,1,5/14/26 1:02 PM,18.00,2,,,,CAPTURED,Credit
        3,92,2,5/15/26 2:00 PM,9.00,0,Partial,2.00,,CAPTURED,Cash
        4,93,3,5/15/26 2:10 PM,5.00,0,,,5/15/26 2:12 PM,VOIDED,Credit""",
        [(1800, None), (700, None)],
    ),
    "Toast's items": (
        """Order Id,Order Date,Item Selection Id,Gross Price,Discnt,Net Price,Qty,Void?
        91,5/14/26 1:02 PM,1,6.00,1.00,5.00,2,false
        91,5/14/26 1:02 PM,2,6.00,1.00,5.00,2,false
        91,5/14/26 1:02 PM,3,6.00,0.00,6.00,2,true""",
        [(1200, 200)],
    ),
    "Toast's orders": (
        """Order Id,Order #,Opened,Discount Amount,Amount,Voided,Paid
        91,1,5/14/26 1:02 PM,2.00,10.00,false,
        92,2,5/14/26 1:09 PM,0.00,4.00,true,""",
        [(1200, 200)],
    ),
    "Stripe": (STRIPE + "ch_3,2026-05-06 10:00:00,9.00,9.00,usd,true,8.00,eur,Paid,", [(3000, None)]),
}


def saved(save, text):
    return save("\n".join(line.strip() for line in text.splitlines()))


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_answers(save, rows, name):
    text, orders = EXPORTS[name]
    assert rows(read_dataset(saved(save, text)).visits, "basket", "discount_paid") == orders


def test_stripe_in_two_currencies(save):
    path = saved(save, STRIPE + "ch_3,2026-05-06 10:00:00,9.00,0,gbp,true,10.50,eur,Paid,")
    with pytest.raises(InputError, match="name converted columns"):
        read_dataset(path)
    converted = {"basket": "Converted Amount", "currency": "Converted Currency"}
    assert read_dataset(path, converted).visits["basket"].tolist() == [2700, 1050]


def test_credit_notes_cancel_their_customers_orders(save, rows):
    path = save("""
        InvoiceNo,Quantity,InvoiceDate,UnitPrice,CustomerID
        1,100,2026-05-04,3.00,a
        2,100,2026-05-05,3.00,a
        3,100,2026-05-05,3.00,b
        4,2,2026-05-06,4.00,b
        4,1,2026-05-06,9.00,b
        C5,-60,2026-05-07,3.00,a
        C5,-40,2026-05-07,3.00,a
        C6,-2,2026-05-08,4.00,b
        C7,-1,2026-05-08,1.50,b
        8,-12,2026-05-09,0,
        """)
    assert rows(read_dataset(path).visits, "order_id", "basket") == [("1", 30000), ("3", 30000), ("4", 900)]


def test_woocommerces_delivery_fee_has_tax_where_its_prices_do(save):
    log = f"{WOO}1,Completed,2026-03-02,a@example.com,0,0,25.00,4.00,34.80,5.80\n"
    dataset = read_dataset(save(log), answers=["tax=included"])
    assert (dataset.visits["basket"].tolist(), dataset.delivery_fee("shop")) == ([3000], 480)
