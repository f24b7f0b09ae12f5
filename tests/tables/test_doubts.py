"""What could be misread is settled or asked, and the answer that the question offers gives the right baskets."""

from pathlib import Path

import numpy as np
import pytest

from liftworks.errors import InputError
from liftworks.tables import Conventions, read_dataset
from liftworks.tables.answer_file import remember


def with_column(header, *values):
    rows = (f"2026-03-{day:02},{day},{day},{value}" for day, value in enumerate(values, start=1))
    return "\n".join([f"date,order_id,basket,{header}", *rows])


def baskets(path, *answers):
    columns = dict(answer[7:].split("=") for answer in answers if answer.startswith("column "))
    answers = [answer for answer in answers if not answer.startswith("column ")]
    return (read_dataset(path, columns, answers=answers).visits["basket"] / 100).tolist()


@pytest.mark.parametrize(
    "column",
    [
        ("Status", "Paid", "Returned", "pending payment", "Chargeback", "card_declined", "fraud", "Refund"),
        ("Void?", "FALSE", "TRUE"),
        ("is_cancelled", "0", "1"),
        ("Cancelled At", "", "2026-03-02 10:00:00"),
        ("Paid", "yes", "no"),
        ("Transaction Type", "Sale", "Return"),
        ("Fulfillment Status", "unfulfilled", "cancelled"),
        ("Paid", "Yes", "Refunded", "Failed"),
        ("cancelled_at", "1970-01-01 00:00:00"),
        ("State", "Ohio"),
        ("Marital Status", "Single"),
        ("Product Type", "Shoes"),
        ("Tax Rate", "0.19"),
        ("Exchange Rate", "1.00"),
        ("Refund Amount", "0.00"),
    ],
    ids=lambda column: column[0],
)
def test_known_values_need_no_answer(save, column):
    assert baskets(save(with_column(*column))) == [1]


LINES = "date,order_id,item,Total\n2026-03-02,1,a,9\n2026-03-02,1,b,9\n2026-03-03,2,a,4"
TWICE = [f"2026-03-{day:02},{day + basket}" for day in range(1, 13) for basket in (0, 20)]
DOUBTS = {
    "a status": (with_column("status", "paid", "Parked", "Parked"), r"'status'.*'Parked' \(2\)", ["void=Parked"], [1]),
    "no status": (with_column("status", "", "void"), r"'\(empty\)' \(1\)", ["sale=status:(empty)"], [1]),
    "in Spanish": (with_column("Estado", "Listo", "Devuelto"), "'Devuelto'", ["sale=listo", "void=Devuelto"], [1]),
    "a code": (with_column("Type", "S", "V"), "ignore=Type", ["ignore=Type"], [1, 2]),
    "any header": (with_column("Note", "gift", "cancelled"), r"'Note'.*'cancelled' \(1\)", ["void=cancelled"], [1]),
    "a refund": (
        with_column("Refunded", "0", "1", "3"),
        "refunded=Refunded",
        ["column refunded=Refunded"],
        [1, 1],
    ),
    "a rate": (with_column("FX rate", "1", "0.8"), "'FX rate'.*'0.8'", ["ignore=FX rate"], [1, 2]),
    "no payment": (with_column("Paid at", "2026-03-01", ""), "Paid at:.empty", ["void=Paid at:(empty)"], [1]),
    "totals": (LINES, "1 of the 1 orders.*'Total'.*amounts=order", ["amounts=order"], [9, 4]),
    "or lines": (LINES, "amounts=line", ["amounts=line"], [18, 4]),
    "no order id": (LINES.replace("order_id", "Nº de pedido"), "order_id=Nº", ["column order_id="], [9, 9, 4]),
    "a history": (
        "date,order_id,basket,status\n2026-03-02,1,9,paid\n2026-03-03,1,9,refunded\n2026-03-03,2,4,paid",
        "cancels=order",
        ["cancels=order"],
        [4],
    ),
    "rates": (
        "date,Sales,Discount\n2026-03-02,80,0.2\n2026-03-03,30,0",
        "discount_rate=Discount",
        ["column discount_rate=Discount", "basket=net"],
        [100, 30],
    ),
    "an order twice": (with_column("x", "a", "b") + "\n2026-03-02,2,2,b", "1 rows.*overlap", ["repeats=drop"], [1, 2]),
    "days twice": (
        "\n".join(["date,basket", *TWICE, *TWICE[10:16]]),
        "6 rows, dated 2026-03-06 to 2026-03-08",
        ["repeats=drop"],
        [int(row[11:]) for row in TWICE],
    ),
    "rows above": ("2026-03-01,4.50\ndate,basket\n2026-03-02,5.50", "row 1: .*above the header", ["above=skip"], [5.5]),
    "swapped": ("date,basket\n2026-11-05,1\n2026-02-05,2\n14/05/2026,3", "swapped=yes", ["swapped=yes"], [2, 1, 3]),
    "a status of something else": (with_column("SMS Status", "failed"), "'failed'", ["ignore=SMS Status"], [1]),
    "signed codes": (with_column("status", "1", "-1"), "status:-1", ["void=status:-1", "sale=status:1"], [1]),
    "any date": (with_column("refunded_at", "", "2026-03-09 10:00"), "'2026-03-09'", ["void=refunded_at:*"], [1]),
    "in German": (with_column("Vorgang", "Kauf", "Retoure"), "'Retoure'", ["void=Retoure"], [1]),
    "days of one order": (
        "date,order_id,status,Total\n2026-03-02,1,placed,9\n2026-03-06,1,shipped,9",
        "one amount on several days",
        ["amounts=order"],
        [9],
    ),
    "a till's number": (LINES.replace("order_id", "Check #"), "order_id=Check #", ["column order_id="], [9, 9, 4]),
    "a count": ("date,amount,total\n2026-03-02,2,21.00", "may be a count", ["column basket=total"], [21]),
    "an id": ("date,invoice_no,basket\n2026-03-02,1.2E+15,5", "--column order_id=", ["column order_id="], [5]),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_stops_the_run_until_it_is_answered(save, doubt):
    text, question, answers, right = DOUBTS[doubt]
    with pytest.raises(InputError, match=question):
        baskets(path := save(text))
    assert baskets(path, *answers) == right


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("order_id,customer,amount,status 2,1,A,30,paid 4,2,A,30,refunded 5,R2,A,-30,refunded", [30]),
        ("order_id,item,amount,void 2,1,a,30,0 2,1,b,20,1 2,1,b,-20,1", [30]),
        ("order_id,billing_zip,item,line_total,order_total 2,1,X,a,10,20 2,1,X,b,10,20", [20]),
        ("receipt_id,amount 2,1,1 2,2,2 2,3,3 3,1,4 3,2,5 3,3,6", [1, 2, 3, 4, 5, 6]),
    ],
)
def test_what_only_looks_doubtful(save, text, right):
    assert baskets(save("date," + text.replace(" ", "\n2026-03-0"))) == right


def test_a_visit_that_was_not_paid_is_still_a_visit(save):
    assert len(read_dataset(save("date,basket,paid\n2026-03-02,5,1\n2026-03-02,,0\n")).visits) == 2


def test_a_table_of_refunds_beside_the_log_is_not_passed_over(save, tmp_path):
    save(with_column("x", "a"), "orders.csv"), save(with_column("x", "a"), "Refunds 2026.csv")
    with pytest.raises(InputError, match=r"Refunds 2026\.csv may undo orders"):
        baskets(tmp_path)
    assert baskets(tmp_path, "ignore=Refunds 2026.csv") == [1]


def test_the_later_of_two_overlapping_exports_counts(save, tmp_path):
    save(with_column("status", "paid", "paid"), "Jan.csv")
    save(
        with_column("status", "paid", "paid", "paid").replace("2026-03-01,1,1,paid\n", "").replace(",2,2,", ",2,1.5,"),
        "Feb.csv",
    )
    with pytest.raises(InputError, match=r"Jan.csv, row 3: 1 rows.*in another file too"):
        baskets(tmp_path)
    assert baskets(tmp_path, "repeats=drop") == [1, 1.5, 3]


@pytest.mark.parametrize("orders", [60, 600, 6000])
def test_equal_rows_that_come_by_chance_are_sales(save, orders):
    rng = np.random.default_rng(orders)
    days, shops, prices = rng.integers(1, 29, orders), rng.integers(3, size=orders), rng.choice([3, 5, 9], orders)
    rows = (f"2026-03-{day:02},{shop},{price}" for day, shop, price in zip(days, shops, prices, strict=True))
    assert sum(baskets(save("\n".join(["date,shop_id,basket", *rows])))) == prices.sum()


def test_stray_quotation_marks_do_not_swallow_rows(save):
    with pytest.raises(InputError, match="row 2: a quotation mark takes in"):
        baskets(save('date,basket,note\n2026-03-02,5,"big\n2026-03-03,6,\n2026-03-04,7,disk 5"\n'))


def test_the_encoding_can_be_overruled(save):
    path = save("date,shop_id,basket\n2026-03-02,Łódź,5\n".encode("iso8859-2"))
    assert read_dataset(path, encoding="iso8859-2").shop_ids == ["Łódź"]
    with pytest.raises(InputError, match="not all utf-8"):
        read_dataset(path, encoding="utf-8")
    assert baskets(save("date,basket\n2026-03-02,£5.00\n2026-03-03,£49.90\n".encode("cp1252"))) == [5, 49.9]


def test_kept_answers_are_for_their_own_file_and_yield_to_new_ones(save):
    path, other = (save(with_column("status", "no", "007"), name) for name in ("a.csv", "b.csv"))
    remember(path, {}, Conventions(answers=["void=no"]))
    kept = remember(path, {}, Conventions(answers=["sale=007"]))
    assert (baskets(path), baskets(path, "sale=no")) == ([2], [1, 2])
    with pytest.raises(InputError, match="not known to be sales"):
        baskets(other)
    for text in ("sales: [x]", "amounts: each", "- x", "sale: [", "columns: x"):
        kept.write_text(text)
        with pytest.raises(InputError, match=r"a\.csv\.answers\.yaml"):
            baskets(path)


def test_the_answers_of_format_1_open(save):
    save((Path(__file__).parent / "answers-1.yaml").read_bytes(), "visits.csv.answers.yaml")
    path = save("date,order_id,Each,status\n01/02/2026,1,9,paid\n01/02/2026,1,9,sold\n01/02/2026,2,4,Parked\n")
    assert read_dataset(path).visits[["date", "basket"]].astype(str).to_numpy().tolist() == [["2026-02-01", "900"]]
