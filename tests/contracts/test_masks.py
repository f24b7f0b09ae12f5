"""What a job's readers see of a file."""

import os
import stat
from pathlib import Path

import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.jobs.columns import columns_of
from liftworks.jobs.language import compile_program
from liftworks.jobs.masking import KEY_FILE, masked_view
from liftworks.jobs.runtime.side import Side
from liftworks.tables.clicks import read_users
from liftworks.tables.ids import read_ids

TABLE = """id,email,Age,postcode,income,consent
u1,a@example.com,24,LS1,10,yes
u2,b@example.com,25,LS2,20,yes

u3,c@example.com,,LS1,30,no
u4,d@example.com,70,,40,yes
"""


def selection(narrowing):
    source = f"match(publisher('news').table('users'), advertiser('acme').table('t'){narrowing})"
    return compile_program(source).steps[0].tables[1]


@pytest.fixture
def view(tmp_path):
    def view(narrowing, text=TABLE, home=tmp_path, file=tmp_path / "t.csv"):
        if text:
            file.write_text(text)
        return masked_view(file, selection(narrowing), home)

    return view


def features(path):
    table = read_users(path, path.unmasked().parent).features
    return pd.DataFrame({header: table.column(header).cells for header in table.headers})


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_only_the_selected_columns_are_seen_and_those_masked(view, tmp_path, suffix):
    masks, file = ".select('id', 'age', 'postcode').bucket('age', 25, 50).hash('postcode')", tmp_path / f"t.{suffix}"
    plain = features(view(masks))
    if suffix != "csv":
        frame = pd.read_csv(tmp_path / "t.csv")
        frame.to_parquet(file) if suffix == "parquet" else frame.to_excel(file, index=False)
    seen = features(view(masks, "", file=file))
    assert list(seen) == ["Age", "postcode"]
    assert seen["Age"].fillna(-1).tolist() == [0, 1, -1, 2]
    first, second, third, fourth = seen["postcode"]
    assert (first == third != second, pd.isna(fourth), "LS" in first + second) == (True, True, False)
    assert seen.reset_index(drop=True).equals(plain.reset_index(drop=True))


def test_codes_depend_on_a_private_key(view, tmp_path):
    (other := tmp_path / "other").mkdir()
    ours, theirs = (
        set(features(view(".hash('postcode')", home=home))["postcode"].dropna()) for home in (tmp_path, other)
    )
    assert (len(ours), ours & theirs) == (2, set())
    assert stat.S_IMODE((tmp_path / KEY_FILE).stat().st_mode) == 0o600


def side_with(narrowing):
    return Side(None, "advertiser", {}, {}, {"t": selection(narrowing)}, 1, None, None, {}, None)


def test_a_model_must_meet_the_masks_that_it_was_trained_with():
    trained_with = side_with(".hash('postcode').bucket('age', 30)").masks
    side_with(".drop('income').bucket('age', 30.0).hash('postcode')").check_masks("clicks", trained_with)
    for other in ("", ".hash('postcode')", ".hash('postcode').bucket('age', 31)"):
        with pytest.raises(InputError, match="clicks was trained with other hashes or buckets"):
            side_with(other).check_masks("clicks", trained_with)


@pytest.mark.parametrize("bypass", [Path, open, os.fspath, pd.read_csv, lambda masked: Path(str(masked)).read_text()])
def test_code_that_knows_no_masks_cannot_read_the_file(view, bypass):
    with pytest.raises((TypeError, ValueError, FileNotFoundError)):
        bypass(view(".drop('income')"))


def test_a_dropped_column_is_not_seen(view):
    assert list(features(view(".drop('income')"))) == ["Age", "postcode"]


def test_users_are_matched_by_the_selected_ids_alone_and_never_without_consent(view):
    path = view(".select('email', 'income')")
    users, listed = read_users(path, path.unmasked().parent), read_ids(path, prefer="id")
    assert users.ids.str.contains("@").all()
    assert users.matchable.tolist() == [True, True, False, True]
    assert (sum(map(len, listed)), listed.kind, listed.no_consent) == (3, "email", 1)


def test_a_list_without_a_header_does_not_publish_its_first_id(view):
    path = view(".select('id')", "a@example.com\nb@example.com\n")
    assert columns_of(path) == {"id": "id"}
    assert sum(map(len, read_ids(path))) == 2


@pytest.mark.parametrize(
    ("narrowing", "text", "cause"),
    [
        (".drop('incom')", TABLE, "has no column 'incom', which the contract names"),
        (".select('id', 'age')", TABLE.replace("Age", "Age (exact)"), "has no column 'age'"),
        (".drop('consent')", TABLE, "holds ids or consent"),
        (".select('income')", TABLE, "selects no column of ids"),
        (".bucket('age', 30)", TABLE.replace(",70,", ",old,"), "t.csv, row 6, column 'Age': 'old'"),
    ],
    ids=["misspelt", "another column", "consent", "no ids", "not a number"],
)
def test_what_cannot_be_selected_or_masked_is_refused_and_never_passed_through(view, narrowing, text, cause):
    with pytest.raises(InputError, match=cause):
        features(view(narrowing, text))
