import pytest

from liftworks.errors import InputError
from liftworks.tables import read_dataset


def test_lines_of_an_order_sum_to_the_cent(save, rows, found):
    dataset = read_dataset(
        save("""
        date,shop_id,customer_id,order_id,basket
        2026-03-02,a,c1,1,0.10
        2026-03-02,b,c2,1,7.00
        ,,,1,3.00
        2026-03-02,a,c1,1,49.90
        2026-03-02,a,,,5.00
        2026-03-02,a,,,5.00
        """)
    )
    assert rows(dataset.visits, "shop_id", "customer_id", "basket") == [
        ("a", None, 500),
        ("a", None, 500),
        ("a", "c1", 5000),
        ("b", "c2", 1000),
    ]
    assert found(dataset, "were summed") == (4, 5)
    assert dataset.orders_only


def test_a_reused_order_number_is_another_order(save, rows, found):
    dataset = read_dataset(
        save("""
        date,order_id,basket
        2026-03-02 23:59,1,1
        2026-03-03 00:01,1,2
        2026-03-02,2,10
        2026-03-09,2,20
        """)
    )
    assert rows(dataset.visits, "date", "basket") == [("2026-03-02", 300), ("2026-03-02", 1000), ("2026-03-09", 2000)]
    assert found(dataset, "separate orders") == (4, 5)


def test_refunds_net_or_are_dropped(save, rows, found):
    dataset = read_dataset(
        save("""
        date,order_id,basket
        2026-03-02,part,30
        2026-03-02,whole,20
        2026-03-02,free,0
        2026-03-09,part,-10
        2026-03-09,whole,-25
        2026-03-09,older,-5
        2026-03-09,,-5
        """)
    )
    assert rows(dataset.visits, "date", "order_id", "basket") == [
        ("2026-03-02", "free", 0),
        ("2026-03-02", "part", 2000),
    ]
    assert found(dataset, "netted") == (5, 6)
    assert found(dataset, "match no order") == (7, 8)
    assert found(dataset, "Fully refunded") == (3,)
    assert found(dataset, "worth zero") == (4,)


def test_a_guests_partial_refund_without_an_order_id_is_dropped(save, rows):
    assert rows(read_dataset(save("date,basket\n2026-03-02,5\n2026-03-03,-2\n")).visits, "basket") == [(500,)]
    with pytest.raises(InputError, match="only refunds"):
        read_dataset(save("date,basket\n2026-03-03,-5\n"))


def test_item_lines_through_a_mapping(save, rows, found):
    path = save("""
        When,Ref,Each,How many,Voucher,Total
        2026-03-02,A,4.50,2,3.00,99
        2026-03-02,A,0.10,3,3.00,99
        2026-03-03,B,8.00,1,0,99
        """)
    mapping = {"date": "when", "order_id": "Ref", "price": "Each", "quantity": "How many", "discount_paid": "Voucher"}
    dataset = read_dataset(path, mapping)
    assert rows(dataset.visits, "basket", "discount_paid") == [(930, 300), (800, 0)]
    assert found(dataset, "taken once") == (3,)


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"baskets": "paid"}, "did you mean 'basket'"),
        ({"basket": "payd"}, r"no column 'payd' \(did you mean 'paid'"),
        ({"basket": "paid", "discount": "off"}, "no table with a discount"),
    ],
)
def test_a_wrong_mapping_is_refused(save, mapping, message):
    with pytest.raises(InputError, match=message):
        read_dataset(save("date,paid,off\n2026-03-02,5,1\n"), mapping)


def test_shopify(save, rows, found):
    dataset = read_dataset(
        save("""
        Name,Email,Financial Status,Subtotal,Total,Discount Amount,Created at,Lineitem quantity,Cancelled at
        #1,Ann@example.com,paid,72.00,80.00,8.00,2026-05-04 23:30:00 -0700,2,
        #1,Ann@example.com,,,,,2026-05-04 23:30:00 -0700,1,
        #2,,paid,12.00,15.00,0.00,2026-05-05 08:00:00 -0700,1,
        #3,ann@example.com,partially_refunded,30.00,33.00,0.00,2026-05-06 08:00:00 -0700,3,
        #4,bo@example.com,refunded,10.00,11.00,0.00,2026-05-07 08:00:00 -0700,1,
        #5,bo@example.com,paid,10.00,11.00,0.00,2026-05-08 08:00:00 -0700,1,2026-05-08 09:00:00 -0700
        """)
    )
    assert rows(dataset.visits) == [
        ("2026-05-04", "shop", "ann@example.com", 8000, 800, "#1"),
        ("2026-05-05", "shop", None, 1200, 0, "#2"),
        ("2026-05-06", "shop", "ann@example.com", 3000, 0, "#3"),
    ]
    assert found(dataset, "Cancelled, unpaid") == (6, 7)


def test_square(save, rows):
    dataset = read_dataset(
        save("""
        Date,Time,Item,Qty,Gross Sales,Discounts,Net Sales,Transaction ID,Event Type,Location,Customer ID
        2026-07-01,09:00:00,Soup,1.0,$6.00,-$0.50,$5.50,X,Payment,Pier,K
        2026-07-01,09:00:00,Pie,1.0,$6.00,-$0.50,$5.50,X,Payment,Pier,K
        2026-07-02,10:00:00,Buffet,2.0,"$2,100.00",$0.00,"$2,100.00",Y,Payment,Hall,
        2026-07-09,10:00:00,Buffet,-1.0,"-$1,050.00",$0.00,"-$1,050.00",Y,Refund,Hall,
        """)
    )
    assert rows(dataset.visits) == [
        ("2026-07-01", "Pier", "K", 1200, 100, "X"),
        ("2026-07-02", "Hall", None, 105000, 0, "Y"),
    ]


def test_two_currencies_are_refused(save):
    with pytest.raises(InputError, match=r"row 3.*'GBP' differs from EUR"):
        read_dataset(save("date,basket,currency\n2026-03-02,5,EUR\n2026-03-02,5,GBP\n"))


def test_suspicious_values_are_kept_and_reported(save, found):
    lines = [f"2026-03-02,{customer},20" for customer in [*range(1, 21), *[0] * 10]]
    dataset = read_dataset(save("\n".join(["date,customer_id,basket", "2026-03-02,1,2500", *lines])))
    assert len(dataset.visits) == 31
    assert found(dataset, "times the median") == (2,)
    assert found(dataset, "Customer '0'") == tuple(range(23, 33))


def test_a_status_voids_its_order_but_not_a_refund_line(save, rows):
    path = save("""
        date,order_id,basket,status
        2026-03-02,1,30,paid
        2026-03-03,1,-10,refunded
        2026-03-02,2,5,Cancelled
        2026-03-02,2,6,
        """)
    assert rows(read_dataset(path).visits, "order_id", "basket") == [("1", 2000)]


def test_a_shop_called_total_is_not_a_total(save, rows):
    path = save("shop_id,date,customer_id,basket\n1,2026-03-02,c,5\nTotal,2026-03-02,,6\nTotal,,,11\n")
    assert rows(read_dataset(path).visits, "shop_id", "basket") == [("1", 500), ("Total", 600)]


def test_woocommerce_repeats_an_orders_totals_on_its_lines(save, rows, found):
    dataset = read_dataset(
        save("""
        Order #,Order Status,Order Date,Customer ID,City (Billing),Order Subtotal Amount,Cart Discount Amount,Item Cost
        11,wc-completed,2026-03-02 10:00,7,Ulm,50,5,20
        11,wc-completed,2026-03-02 10:00,7,Ulm,50,5,30
        12,wc-processing,2026-03-02 11:00,0,Ulm,8,0,8
        13,wc-cancelled,2026-03-02 12:00,7,Ulm,9,0,9
        """)
    )
    assert rows(dataset.visits, "order_id", "customer_id", "basket", "discount_paid") == [
        ("12", None, 800, 0),
        ("11", "7", 5000, 500),
    ]
    assert found(dataset, "'Order Subtotal Amount' is repeated") == (3,)


def test_a_total_above_its_lines_items_is_the_orders(save):
    log = "Order ID,Date,Price,Quantity,Total\n1,2026-03-02,2,1,8\n1,2026-03-02,3,2,8\n"
    assert read_dataset(save(log)).visits["basket"].tolist() == [800]
    assert read_dataset(save(log.replace("2,1,8", "8,1,8").replace("3,2,8", "4,2,8"))).visits["basket"].tolist() == [
        1600
    ]


def test_statuses_of_delivery_platforms(save):
    statuses = ["Delivered", "Partially cancelled", "CUSTOMER_CANCELLED", "Cancelled by restaurant", "Rejected"]
    lines = [f"2026-03-02,{status},{basket}" for basket, status in enumerate(statuses, start=1)]
    log = "\n".join(["Date submitted,Order status,Subtotal", *lines])
    assert read_dataset(save(log)).visits["basket"].tolist() == [100, 200]


def test_an_unknown_header_for_the_shop_is_pointed_out(save, found):
    dataset = read_dataset(save("date,Kiosk,basket\n2026-03-02,a,5\n"))
    assert found(dataset, "were not used: 'Kiosk'. If one is that, name it like --column shop_id=HEADER") == ()


def test_excel_in_a_german_locale(save, rows):
    log = "Umsätze\n\nDate;Shop ID;Customer ID;Basket\n21.04.2026;012;90071992547409931;2.000,75\n\n"
    log += "05.04.2026;NA;90071992547409932;9,90\n"
    assert rows(read_dataset(save(log.encode("cp1252"))).visits, "date", "shop_id", "customer_id", "basket") == [
        ("2026-04-05", "NA", "90071992547409932", 990),
        ("2026-04-21", "012", "90071992547409931", 200075),
    ]
