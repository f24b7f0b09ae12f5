"""A table read in pieces is the table read whole."""

import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liftworks.errors import InputError
from liftworks.tables.sheets import formats
from liftworks.tables.sheets.table import read_sheet

KNOWN = {"id", "note"}
CELLS = st.sampled_from(["", "plain", "a,b", "a;b", 'say "hi"', "two\nlines", "café au lait", "12"])


def pieces_of(path, piece_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(formats, "PIECE_BYTES", piece_bytes)
        return list(formats.read_pieces(path, KNOWN))


def assert_same(path, piece_bytes):
    pieces = pieces_of(path, piece_bytes)
    assert len(pieces) > 1
    whole = read_sheet(path, KNOWN)
    pd.testing.assert_frame_equal(pd.concat([piece.cells for piece in pieces]), whole.cells, check_index_type=False)
    assert [row for piece in pieces for row in piece.span] == list(whole.span) == whole.cells.index.tolist()


@settings(max_examples=40)
@given(
    notes=st.lists(CELLS, min_size=30, max_size=40),
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    packed=st.booleans(),
    piece_bytes=st.integers(100, 200),
)
def test_text_in_pieces(tmp_path_factory, notes, separator, ending, encoding, packed, piece_bytes):
    text = io.StringIO()
    rows = [["An export"], [], ["id", "note"], *([f"user-{row}", note] for row, note in enumerate(notes))]
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    data = text.getvalue().encode(encoding)
    path = tmp_path_factory.mktemp("pieces") / "table.csv"
    path.write_bytes(gzip.compress(data) if packed else data)
    assert_same(path, piece_bytes)


@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_a_stray_quotation_mark_and_short_rows(tmp_path, ending):
    rows = ["id,note,more", 'u0,a 5" disk,x', *(f"u{row},fine" for row in range(1, 60))]
    (path := tmp_path / "table.csv").write_text(ending.join(rows), newline="")
    assert_same(path, 64)


def test_parquet_in_pieces(tmp_path):
    pd.DataFrame({"id": range(2**60, 2**60 + 50), "note": "x"}).to_parquet(path := tmp_path / "table.parquet")
    assert_same(path, 256)


@pytest.mark.parametrize(("row", "complaint"), [("u,1,2", "has 3 cells"), ('u,"open', "never closes")])
def test_a_late_fault_names_its_row(tmp_path, row, complaint):
    (path := tmp_path / "table.csv").write_text("\n".join(["id,note", *["u,1"] * 98, row, "u,1"]))
    with pytest.raises(InputError, match=f"row 100.*{complaint}"):
        pieces_of(path, 64)
