import numpy as np
import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.models.feddnn.features import Encoder
from liftworks.tables.clicks import read_impressions, read_users
from liftworks.tables.sheets import formats


@pytest.fixture
def table(tmp_path):
    def write(text):
        (file := tmp_path / "table.csv").write_text(text)
        return file, tmp_path

    return write


def encoder_of(table, **columns):
    rows = pd.DataFrame(columns).assign(id=lambda rows: "u" + rows.index.astype(str), other=lambda rows: rows.index)
    features = read_users(*table(rows.to_csv(index=False))).features
    return Encoder.fit(features, np.arange(len(rows)))


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["1", "2.5", "", "NULL", "?", "inf"], "numbers"),
        ("x", ["1,5", "2,25"], "numbers"),
        ("x", ["$3.50", "$1,200.00"], "numbers"),
        ("x", ["TRUE", "false"], "numbers"),
        ("x", ["02134", "10001"], "categories"),
        ("x", ["36", "38", "XL"], "categories"),
        ("x", ["18-24", "25-34"], "categories"),
        ("x", ["68fd1e64", "05db9164", "5a9ed9b0"], "categories"),
        ("campaign_id", ["1", "2"], "categories"),
        ("paid", ["1", "2"], "numbers"),
    ],
)
def test_a_columns_kind(table, name, cells, kind):
    assert name in [each.name for each in getattr(encoder_of(table, **{name: cells * 5}), kind)]


def test_a_slip_among_numbers_is_refused(table):
    with pytest.raises(InputError, match=r"row 32, column 'x': '1O' is not a number.*--categorical"):
        encoder_of(table, x=[*range(30), "1O"])


def test_heavy_tails_and_rare_values_stay_in_order_and_in_range(table):
    values = np.r_[np.zeros(990), np.logspace(0, 12, 10)]
    encoder = encoder_of(table, x=values)
    coded = encoder.encode(pd.DataFrame({"x": [0, 1, 1e6, 1e12, 1e20], "other": 0}))[:, 1]
    assert (np.diff(coded[:4]) > 0).all()
    assert coded[3] == coded[4] < 4


def test_a_long_table_reads_as_a_short_one(ad_files, tmp_path, monkeypatch):
    whole = read_impressions(ad_files.publisher, tmp_path, label="clicked")
    monkeypatch.setattr(formats, "PIECE_BYTES", 100_000)
    pieces = read_impressions(ad_files.publisher, tmp_path, label="clicked")
    assert np.array_equal(whole.clicks, pd.read_csv(ad_files.publisher)["clicked"])
    assert np.array_equal(whole.digests, pieces.digests)
    assert all(
        whole.features.column(name).cells.equals(pieces.features.column(name).cells) for name in whole.features.headers
    )


def test_ids_are_handled_as_in_id_lists_and_are_never_features(table):
    text = "email,phone,consent,x\nJo.Ann+x@Gmail.com ,+14155550123,yes,1\n\n,2,yes,2\n,2,yes,2\nb@example.com,3,no,3\n"
    users = read_users(*table(text), "google")
    assert users.matchable.tolist() == [True, False, False, False]
    assert users.features.headers == ["x"]
    assert users.findings()[1:] == [
        "table.csv: Rows with a blank id were dropped. (2, from row 4)",
        "table.csv: Rows with no consent were dropped. (1, from row 6)",
    ]
    assert users.digests[0] == read_users(*table("id,x\njoann@gmail.com,1\n"), "google").digests[0]


def test_features_that_look_like_id_headers_are_neither_header_nor_id(table):
    users = read_users(
        *table(",id,device,channel,email\n0,a@example.com,mobile,email,1\n1,b@example.com,phone,mail,0\n"), "meta"
    )
    assert users.ids.tolist() == ["a@example.com", "b@example.com"]
    assert users.features.headers == ["device", "channel", "email"]


def test_the_advertisers_duplicates_are_refused_without_showing_the_id(table):
    with pytest.raises(InputError, match="row 4: the id is a duplicate of that in row 2") as refusal:
        read_users(*table("id,x\nsecret,1\nb,2\n secret,3\n"))
    assert "secret" not in str(refusal.value)


def test_a_placeholder_id_is_flagged_and_not_matched(table):
    rows = "".join(f"{'0000' if number % 2 else number},{number % 3 // 2},1\n" for number in range(100))
    impressions = read_impressions(*table("id,clicked,x\n" + rows), label="clicked")
    assert impressions.matchable.tolist() == [True, False] * 50
    assert "like a placeholder" in impressions.findings()[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,click,x\na,1,1\n", "no column 'clicked'. Name the clicks with --label"),
        ("who,clicked,x\na,1,1\n", "no column 'id'"),
        ("id,clicked,x\na,2,1\n", "row 2, column 'clicked': '2' is neither yes nor no"),
        ("id,clicked,x\na,1,1\nb,,1\n", "row 3, column 'clicked': an empty cell"),
        ("id,clicked,date\na,1,soon\n", "row 2, column 'date': 'soon'"),
    ],
)
def test_bad_impressions_are_refused(table, text, cause):
    with pytest.raises(InputError, match=cause):
        read_impressions(*table(text), label="clicked")
