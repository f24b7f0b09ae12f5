import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.tables import read_menus, read_shop_ids
from liftworks.tables.market.ranked_menus import read_ranked_menus


def test_menus(save):
    path = save("""
        shop_id,rank,threshold,discount,lift
        007,1,80,9.5,0.1
        007,1,30,2,0.1
        007,2,40,3,0.0
        b,1,,,0.0
        """)
    assert read_menus(path) == {"007": ((3000, 200), (8000, 950)), "b": ()}
    assert read_menus(save("shop_id,threshold,discount\nb,,\n")) == {"b": ()}


def test_a_menu_that_was_only_to_be_tested_is_not_current_but_is_a_change_to_a_trial(save):
    path = save("shop_id,threshold,discount,status\na,30,2,change\nb,40,3,test\nc,50,4,keep\n")
    assert list(read_menus(path)) == ["a", "c"]
    assert read_ranked_menus(path)["changes"].tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,1,30,", "row 2, column 'discount': an empty cell"),
        ("a,1,30,2\na,1,30,3", "row 3.*comes twice"),
        ("a,2,30,2", "'a' has no menu of rank 1"),
    ],
)
def test_bad_menus(save, lines, message):
    with pytest.raises(InputError, match=message):
        read_menus(save(f"shop_id,rank,threshold,discount\n{lines}\n"))


@pytest.mark.parametrize(
    "text", ["007\nNA\n007\n", "Shop ID\n007\n\nNA\n", "city,shop_id\nUlm,007\nBonn,NA\n", "shops\n007\nNA"]
)
def test_shop_ids(save, text):
    assert read_shop_ids(save(text)) == ["007", "NA"]


def test_a_shop_named_like_a_header_does_not_hide_those_above_it(save):
    assert read_shop_ids(save("north\nOutlet\nsouth\n")) == ["north", "Outlet", "south"]
    assert read_shop_ids(save("shop\n")) == ["shop"]


def test_several_columns_need_a_header(save):
    with pytest.raises(InputError, match="no column 'shop_id'"):
        read_shop_ids(save("a,Ulm\nb,Bonn\n"))


def test_a_parquet_header_is_never_an_id(tmp_path):
    pd.DataFrame({"locked": [7, 12]}).to_parquet(tmp_path / "locks.parquet")
    assert read_shop_ids(tmp_path / "locks.parquet") == ["7", "12"]
