import re
from pathlib import Path

import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st

from liftworks.tables import read_menus, read_shop_ids, write_csv
from liftworks.tables.clicks import read_impressions
from liftworks.tables.output import write_csv_pieces


def test_only_formulas_are_shielded(tmp_path):
    ids = ["=1+1", "@a", "+a", "-1+1", "007", "-5", "s01", "<b>x</b>"]
    write_csv(pd.DataFrame({"=id": pd.Categorical(ids), "lift": -0.5}), tmp_path / "out.csv")
    written = ["'=1+1", "'@a", "'+a", "'-1+1", "007", "-5", "s01", "<b>x</b>"]
    assert (tmp_path / "out.csv").read_text().splitlines() == ["'=id,lift", *(f"{text},-0.5" for text in written)]


def test_missing_values_are_empty(tmp_path):
    write_csv(pd.DataFrame({"a": ["x", None], "b": [-1, None], "c": [None, -2]}, dtype=object), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "a,b,c\nx,-1,\n,,-2\n"


@settings(max_examples=40)
@given(st.lists(st.text("=+-@'\",;|\t\r\n 0.1eaé#").map(str.strip).filter(bool), min_size=1, max_size=6, unique=True))
@example(["Total"])
@example(["a", "Total"])
@example(["1", "Total"])
@example(["a", "# b"])
@example(["a;b", "c;d"])
@example(['a, "b"', "'=1", "NA", "shop_id", "store"])
def test_ids_come_back_unchanged(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "ids.csv"
    write_csv(pd.DataFrame({"shop_id": ids}), path)
    assert read_shop_ids(path) == ids
    write_csv(pd.DataFrame({"shop_id": ids, "threshold": None, "discount": None}), path)
    assert list(read_menus(path)) == ids


def test_pieces_make_one_table(tmp_path):
    write_csv_pieces((pd.DataFrame({"id": [text]}) for text in ("a", "=b")), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "id\na\n'=b\n"


def test_ids_of_impressions_come_back_from_predictions(save, tmp_path):
    ids = ["=1+1", "007", "<b>x</b>", "+14155550123", "-a"]
    table = read_impressions(save("\n".join(["id,ad_id,x", *(f"{each},{each},1" for each in ids)])), tmp_path)
    write_csv(table.keys().assign(ctr=0.5), tmp_path / "ctr.csv")
    assert "\n'=1+1,'=1+1," in (tmp_path / "ctr.csv").read_text()
    assert read_impressions(tmp_path / "ctr.csv", tmp_path).keys().to_dict("list") == {"id": ids, "ad_id": ids}


def test_no_other_writer_of_csv_bypasses_the_shield():
    root = Path(__file__).parents[2]
    folders = ("src/liftworks", "experiments", "flows", "models", "registry", "tasks")
    sources = {file.resolve() for folder in folders for file in (root / folder).rglob("*.py")}
    writers = {file.name for file in sources if re.search(r"\.to_csv\(|csv\.\w*[wW]rite", file.read_text("utf-8"))}
    assert writers - {"market.py"} == {"output.py"}  # the simulator's names are its own
