import gzip
import subprocess
import sys
import uuid
from datetime import date, datetime
from decimal import Decimal
from hashlib import sha256

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from liftworks.errors import InputError
from liftworks.tables import read_dataset
from liftworks.tables.ids import read_ids
from liftworks.tables.sheets import limits
from liftworks.tables.sheets.table import read_sheet

CLEAN = "date,shop_id,customer_id,basket\n2026-03-02,Café,17,49.90\n2026-03-13,007,,1234.50\n2026-03-14,NA,18,\n"
VISITS = [("2026-03-02", "Café", "17", 4990), ("2026-03-13", "007", None, 123450), ("2026-03-14", "NA", "18", None)]
SAVED = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "carriage returns": CLEAN.replace("\n", "\r").encode(),
    "no last newline": CLEAN.rstrip().encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "utf-16 and tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "pipes": CLEAN.replace(",", "|").encode(),
    "continental": ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode("cp1252"),
    "padded": CLEAN.replace(",", ", ").replace("1234.50", '"1,234.50"').encode(),
    "title": f"Orders, March\nDate:,2026-04-01\n\n{CLEAN}".encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n").encode(),
    "trailing commas": CLEAN.replace("\n", ",,\n").encode(),
    "totals": f"{CLEAN}Total,,,1284.40\n\nExported by the till\n".encode(),
    "subtotals": CLEAN.replace("2026-03-14", ",Subtotal March 13,,1284.40\n2026-03-14").encode(),
    "comment": f"{CLEAN}# 3 rows\n".encode(),
    "two files joined": CLEAN.replace("2026-03-14", "date,shop_id,customer_id,basket\n2026-03-14").encode(),
    "synonyms": CLEAN.replace("date,shop_id,customer_id,basket", "Order Date,STORE ID,userId,Amount (€)").encode(),
    "code fence": f"```csv\n{CLEAN}```\n".encode(),
    "null words": CLEAN.replace("18,", "18,NULL").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_visits(save, rows, form):
    assert rows(read_dataset(save(SAVED[form])).visits, "date", "shop_id", "customer_id", "basket") == VISITS


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Магазин на углу", "cp1251"),
        ("北京市朝阳区", "gb18030"),
        ("Łódź", "cp1250"),
        ("Köln Straße", "cp1252"),
        ("München", "mac_roman"),
    ],
)
def test_other_scripts(save, name, encoding):
    assert name in read_dataset(save(CLEAN.replace("Café", name).encode(encoding))).shop_ids


def test_typed_parquet_has_the_fingerprint_of_the_csv(save, tmp_path):
    table = {
        "basket": [Decimal("1234.50"), None, Decimal("49.90")],
        "date": [date(2026, 3, 13), date(2026, 3, 14), date(2026, 3, 2)],
        "shop_id": pa.array(["007", "NA", "Café"]).dictionary_encode(),
        "customer_id": [None, 18.0, 17.0],
    }
    pq.write_table(pa.table(table), tmp_path / "log.parquet")
    assert read_dataset(tmp_path / "log.parquet").fingerprint == read_dataset(save(CLEAN)).fingerprint


def test_long_integer_ids_beside_nulls_keep_their_digits(tmp_path, rows):
    table = {"date": ["2026-03-02"] * 2, "customer_id": [2**62 + 1, None], "basket": pa.array([49.9, 5], pa.float32())}
    pq.write_table(pa.table(table), tmp_path / "log.parquet")
    visits = read_dataset(tmp_path / "log.parquet").visits
    assert rows(visits, "customer_id", "basket") == [(None, 500), (str(2**62 + 1), 4990)]


def test_a_workbook_has_the_fingerprint_of_the_csv(save, found, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("March")
    for row in [
        ["Orders"],
        [],
        [None, "Date", "Shop", "Customer", "Basket"],
        [None, datetime(2026, 3, 2, 23, 59), "Café", 17, 49.9],
        [None, "13.03.2026", 7, None, "1.234,50"],
        [None, date(2026, 3, 14), "NA", 18.0],
        [None, "Total", None, None, 1284.4],
    ]:
        sheet.append(row)
    sheet["C5"].number_format = "000"
    book.save(tmp_path / "log.xlsx")
    dataset = read_dataset(tmp_path / "log.xlsx")
    assert dataset.fingerprint == read_dataset(save(CLEAN)).fingerprint
    assert found(dataset, "Totals") == (7,)


def test_a_formula_without_its_result_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["date", "basket"])
    book.active.append(["2026-03-02", "=2*5"])
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(InputError, match=r"row 2.*'=2\*5'"):
        read_dataset(tmp_path / "log.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"\xef\xbb\xbf \n\n", "is empty"),
        ("a.csv", b"date,basket\n", "a header and no rows"),
        ("a.csv", b"date,baskett\n2026-03-02,5\n", r"no column 'basket' \(did you mean 'baskett'\?\)"),
        ("a.csv", b"2026-03-02,5\n2026-03-03,6\n", "no column 'date' and no column 'basket'"),
        ("a.csv", b"date,basket,basket\n2026-03-02,5,6\n", "several columns for 'basket'"),
        ("a.csv", b"date,basket\n2026-03-02,5,50\n", "row 2.*has 3 cells, and the header has 2"),
        ("a.csv", b'date,basket,note\n2026-03-02,5,"hi\n2026-03-03,6,\n', "row 2: a quotation mark opens"),
        ("a.csv", b"Title\n\ndate,basket\n2026-03-02,5\n\n2026-03-02,x\n", "row 6, column 'basket': 'x'"),
        ("a.csv", b"date,Basket (cents)\n2026-03-02,500\n", "no column 'basket'"),
        ("a.csv", b"date,basket\n,5\n", "row 2, column 'date': an empty cell"),
        ("a.csv", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
        ("a.parquet", b"PAR1 and no more", "is not Parquet"),
        ("a.xlsx", b"PK\x03\x04 and no more", "not an xlsx workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "old or password-protected"),
    ],
)
def test_bad_files_are_named_with_their_fault(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_dataset(save(content, name))


def test_a_missing_path(tmp_path):
    with pytest.raises(InputError, match="nowhere does not exist"):
        read_dataset(tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("limit", "value", "unit"),
    [("MAX_BYTES", 200, "bytes once"), ("MAX_ROWS", 9, "rows"), ("MAX_COLUMNS", 1, "col")],
)
def test_limits(save, monkeypatch, limit, value, unit):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"{unit}.* the limit is {value}"):
        read_dataset(save(gzip.compress(b"date,basket\n" + b"2026-03-02,5\n" * 100)))


def test_rare_libraries_are_imported_late():
    code = "import sys, liftworks.tables; sys.exit(bool({'openpyxl', 'chardet', 'duckdb'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_binary_ids_become_text(tmp_path, rows):
    table = {"date": ["2026-03-02"], "shop_id": [b"007"], "customer_id": pa.array([b"\xff\x01"], pa.binary(2))}
    pq.write_table(pa.table(table | {"basket": [5]}), tmp_path / "log.parquet")
    assert rows(read_dataset(tmp_path / "log.parquet").visits, "shop_id", "customer_id") == [("007", "ff01")]


@pytest.mark.parametrize(
    "text",
    [",id,device\n0,u1,mobile\n1,u2,desktop\n", "id,device,channel,age\nu1,mobile,email,30\nu2,desktop,web,41\n"],
)
def test_data_that_spells_a_known_name_is_not_the_header(tmp_path, text):
    (path := tmp_path / "users.csv").write_text(text)
    assert read_sheet(path, {"id", "mobile", "email"}).cells["id"].tolist() == ["u1", "u2"]


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(32)])
def test_raw_hashes_in_parquet_match_their_addresses(save, tmp_path, kind):
    emails = [f"user{number}@example.com" for number in range(20)]
    hashes = pa.array([sha256(email.encode()).digest() for email in emails], kind)
    pq.write_table(pa.table({"email": hashes}), tmp_path / "hashed.parquet")
    (plain,) = read_ids(save("\n".join(["email", *emails])), "google")
    (hashed,) = read_ids(tmp_path / "hashed.parquet", "google")
    assert len(plain) == 20
    assert hashed.tolist() == plain.tolist()


def test_uuids_in_parquet_are_spelt_as_in_text(tmp_path):
    user = uuid.UUID(int=2**100)
    pq.write_table(pa.table({"id": pa.array([user.bytes], pa.uuid())}), tmp_path / "ids.parquet")
    assert read_sheet(tmp_path / "ids.parquet", {"id"}).cells["id"].tolist() == [str(user)]
