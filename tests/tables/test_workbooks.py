import zipfile

import openpyxl
import pytest

from liftworks.errors import InputError
from liftworks.tables import read_dataset, read_shop_ids
from liftworks.tables.sheets import limits

LOG = [["date", "shop_id", "basket"], ["2026-03-02", "a", 5]]
TIERS = [["shop_id", "start", "threshold", "discount"], ["a", "2026-03-01", 50, 0.1]]


@pytest.fixture
def workbook(tmp_path):
    def workbook(edit=None, **worksheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in worksheets.items():
            worksheet = book.create_sheet(title)
            for row in rows:
                worksheet.append(row)
        if edit:
            edit(book)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_worksheets_named_as_tables_are_read_like_a_folder(workbook, rows, found):
    dataset = read_dataset(workbook(Notes=[["hello"]], Campaigns=TIERS, Orders=LOG))
    assert rows(dataset.visits, "shop_id", "basket") == [("a", 500)]
    assert rows(dataset.campaigns, "threshold", "discount") == [(5000, 10)]
    assert found(dataset, "ignored: 'Notes'") == ()


def test_a_log_split_over_worksheets_is_not_read_in_part(workbook):
    with pytest.raises(InputError, match=r"several worksheets.*'March', 'April'"):
        read_dataset(workbook(March=LOG, April=LOG))


def test_a_discount_shown_as_a_percentage_is_not_money(workbook):
    def as_percent(book):
        book["campaigns"]["D2"].number_format = "0%"

    campaigns = read_dataset(workbook(as_percent, visits=LOG, campaigns=TIERS)).campaigns
    assert campaigns[["kind", "basis_points"]].to_numpy().tolist() == [["percent", 1000]]


def test_ids_that_excel_cut_to_15_digits_are_refused(workbook):
    assert read_shop_ids(workbook(Shops=[["shop_id"], [123456789012345]])) == ["123456789012345"]
    with pytest.raises(InputError, match=r"row 3.*formatted as text"):
        read_shop_ids(workbook(Shops=[["shop_id"], [7], [1234567890123450]]))


def test_our_csv_saved_as_a_workbook_keeps_its_ids(workbook):
    assert read_shop_ids(workbook(Shops=[["shop_id"], ["'=1+1"], ["'t Hoekje"]])) == ["=1+1", "'t Hoekje"]


def test_formatting_in_a_far_corner_is_harmless(workbook):
    def paint(book):
        book["Log"]["XFD50000"].number_format = "0.00"

    assert len(read_dataset(workbook(paint, Log=LOG)).visits) == 1


@pytest.mark.parametrize("limit", ["MAX_WORKBOOK_BYTES", "MAX_WORKBOOK_CELLS", "MAX_WORKBOOK_ROWS"])
def test_limits(workbook, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=r"the limit is 1\."):
        read_dataset(workbook(Log=LOG))


def test_a_zip_archive_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "orders.zip", "w") as archive:
        archive.writestr("orders.csv", "date,basket\n")
    with pytest.raises(InputError, match=r"zip archive.*Unpack it"):
        read_dataset(tmp_path / "orders.zip")
