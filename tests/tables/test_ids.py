import base64
import gzip
import random
from hashlib import sha256

import numpy as np
import pandas as pd
import phonenumbers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liftworks.errors import InputError
from liftworks.tables.digest import fold
from liftworks.tables.ids import PROFILES, Status, digester, digests, read_ids, shared_kind
from liftworks.tables.sheets import formats
from liftworks.tables.sheets.table import read_sheet
from liftworks.tables.user_ids import phones
from liftworks.tables.user_ids.id_hashing import hash_column
from liftworks.tables.user_ids.id_profiles import hasher

ADDRESSES = ["ann@example.com", "bo@example.org", "cy@example.net"]


def digests_of(*normal_forms):
    return fold(b"".join(sha256(text.encode()).digest() for text in normal_forms)).tolist()


def found(ids):
    return [digest for batch in ids for digest in batch.tolist()]


@pytest.fixture
def listed(save):
    def listed(lines, *options, **more):
        return read_ids(save("".join(f"{line}\n" for line in lines).encode(), "ids.csv"), *options, **more)

    return listed


@pytest.mark.parametrize(
    ("header", "written", "google", "uid2", "meta"),
    [
        ("email", "Jo.Ann+x@Gmail.com ", "joann@gmail.com", "joann@gmail.com", "jo.ann+x@gmail.com"),
        ("email", "J.o+x@GoogleMail.com", "jo@googlemail.com", "j.o+x@googlemail.com", "j.o+x@googlemail.com"),
        ("email", "J.o+x@notgmail.com", *["j.o+x@notgmail.com"] * 3),
        ("email", "Zoë O <Zoë@Example.com>", *["zoë@example.com"] * 3),
        ("id", "Jo.Ann@Gmail.com", "joann@gmail.com", "joann@gmail.com", "jo.ann@gmail.com"),
        ("id", "User-7", *["User-7"] * 3),
        ("id", "+Token7", *["+Token7"] * 3),
        ("phone", "+1 (415) 555-0123", "+14155550123", "+14155550123", "14155550123"),
        ("phone", "+44 (0)20 7946 0958", "+442079460958", "+442079460958", "442079460958"),
        ("phone", "0044 20 7946 0958", "+442079460958", "+442079460958", "442079460958"),
        ("phone", "14155550123", "+14155550123", "+14155550123", "14155550123"),
        ("phone", "+39 06 6988 1234", "+390669881234", "+390669881234", "390669881234"),
        ("id", "442079460958", "+442079460958", "+442079460958", "442079460958"),
    ],
)
def test_a_list_agrees_with_its_hashed_twin_under_every_profile(listed, header, written, google, uid2, meta):
    for profile, normal in {"raw": written.strip(), "google": google, "uid2": uid2, "meta": meta}.items():
        hashed = sha256(normal.encode()).digest()
        spellings = hashed.hex(), hashed.hex().upper(), f"\\x{hashed.hex()}", base64.b64encode(hashed).decode()
        ids = listed([header, written, *spellings, base64.urlsafe_b64encode(hashed).decode()], profile)
        assert found(ids) == digests_of(normal) * 6
        assert digester(profile, ids.kind)(written) == digests_of(normal)[0]


def test_long_ids_that_are_no_hashes_stay_distinct_and_spread_evenly(listed):
    values = found(listed([*(f"{number:064d}" for number in range(512)), "a" * 64, "b" * 64]))
    assert len(set(values)) == 514
    assert len({value[7] for value in values}) > 200


def test_blanks_placeholders_and_their_hashes_never_match(listed):
    blanks = ["", "  ", "NULL", "n/a", "00000000-0000-0000-0000-000000000000", sha256(b"").hexdigest()]
    ids = listed(["email", ADDRESSES[0], "ann", "a@b", "+x@gmail.com", ADDRESSES[0], *blanks], "google")
    assert found(ids) == digests_of(ADDRESSES[0]) * 2
    assert (ids.rows, ids.blank, ids.invalid, ids.no_consent) == (11, 6, 3, 0)
    assert ids.notes == ["Invalid ids were dropped, the first in row 3."]
    assert found(listed(["id", "NA", "007", "7", *blanks])) == digests_of("NA", "007", "7")


@pytest.mark.parametrize(
    "header", [None, "id", "E-Mail", "Hashed Email", "Kundennummer", "sha256", "Column1", "User Name"]
)
@pytest.mark.parametrize(
    "cells",
    [
        ADDRESSES,
        ["17", "18", "19"],
        ["u1", "u2", "u3"],
        ["deadbeef", "0a1b2c3d", "4e5f6789"],
        ["+14155550123", "+14155550124"],
        [sha256(bytes([number])).hexdigest() for number in range(3)],
    ],
)
def test_a_single_column_keeps_its_first_id_and_loses_its_header(listed, header, cells):
    assert found(listed(filter(None, [header, *cells]))) == list(map(digester("raw", "id"), cells))


@pytest.mark.parametrize("cells", [["alice", "bob", "carol"], ["user_a", "user_b"], ["alice"], ["0", "1", "2"]])
def test_a_first_row_like_the_others_is_an_id(listed, cells):
    assert found(listed(cells)) == found(listed(["id", *cells])) == found(listed(["login name", *cells]))
    assert found(listed(cells)) == digests_of(*cells)


@pytest.mark.parametrize(
    ("lines", "profile", "kind"),
    [
        (ADDRESSES, "raw", "email"),
        (["id", *ADDRESSES, "junk"], "meta", "email"),
        (["+14155550123"], "raw", "phone"),
        (["u1"], "google", "id"),
        (["10000001"], "raw", "digits"),
        (["a" * 64], "google", "unknown"),
        (["email_sha256", "a" * 64], "google", "email"),
        (["u1", "u2", ADDRESSES[0]], "raw", "unknown"),
    ],
)
def test_the_kind_comes_from_the_header_or_else_from_the_ids(listed, lines, profile, kind):
    found(ids := listed(lines, profile))
    assert ids.kind == kind


def test_kinds_that_can_share_ids():
    pairs = [("email", "unknown"), ("digits", "phone"), ("id", "digits"), ("email", "phone"), ("digits", "email")]
    assert [shared_kind(*pair) for pair in pairs] == ["email", "phone", "id", None, None]


def test_of_several_columns_the_profile_or_the_caller_chooses(listed):
    lines = ["Phone,Name,ID,Email", "+14155550123,Ann,u1,ann@example.com"]
    assert found(listed(lines)) == digests_of("u1")
    assert found(listed(lines, "google")) == digests_of("ann@example.com")
    assert found(listed(lines, "google", prefer="phone")) == digests_of("+14155550123")


def test_a_refusal_of_consent_holds_for_all_of_a_users_rows(listed, monkeypatch):
    monkeypatch.setattr(formats, "PIECE_BYTES", 48)
    rows = ["a@x.org,yes,", "b@x.org,GRANTED,0", "c@x.org,,", "d@x.org,1,1", "e@x.org,,", "e@x.org,1,", "A@x.org,no,"]
    ids = listed(["email,Consent,opt_out", *rows], "meta")
    assert found(ids) == digests_of("b@x.org", "e@x.org")
    assert ids.no_consent == 5


def test_national_numbers_need_a_region(listed):
    lines = ["phone", "(415) 555-0123", "415.555.0124", "+44 20 7946 0958"]
    assert found(listed(lines, "google", "US")) == digests_of("+14155550123", "+14155550124", "+442079460958")
    with pytest.raises(InputError, match="row 2: most phone numbers have no country code"):
        found(listed(lines, "google"))
    few = listed([*lines, "+14155550125", "+14155550126"], "google")
    assert (len(found(few)), few.invalid) == (3, 2)
    assert "without a country code" in few.notes[-1]
    with pytest.raises(InputError, match="'USA' is not a region"):
        listed(lines, "google", "USA")


def test_the_short_cuts_for_phone_numbers_agree_with_the_parser():
    rng, written = random.Random(0), []
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        code = phonenumbers.country_code_for_region(region)
        for kind in (phonenumbers.PhoneNumberType.MOBILE, phonenumbers.PhoneNumberType.FIXED_LINE):
            if example := phonenumbers.example_number_for_type(region, kind):
                national = phonenumbers.format_number(example, phonenumbers.PhoneNumberFormat.NATIONAL)
                international = phonenumbers.format_number(example, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
                assert phones.e164(national, region) == phones._parsed(national, region)
                written += [international, f"+{code} {national}", f"+{code}{rng.randrange(10 ** rng.randint(5, 12))}"]
    assert [phones.e164(text) for text in written] == [phones._parsed(text, "") for text in written]
    assert hash_column(pd.Series(written), "meta", "phone", "") == b"".join(map(hasher("meta", "phone"), written))


pieces = [
    "Jo",
    "a",
    ".",
    "+",
    "@",
    "@Gmail.com",
    "@googlemail.com",
    "@x.org",
    "é",
    " ",
    "_",
    "+1415",
    "5550123",
    "0" * 64,
]


@settings(max_examples=40)
@given(st.lists(st.lists(st.sampled_from(pieces), max_size=4).map("".join), min_size=5, max_size=30))
def test_a_column_hashes_as_its_cells_do(cells):
    for profile in PROFILES:
        for kind in ("id", "email", "phone"):
            assert hash_column(pd.Series(cells), profile, kind, "") == b"".join(map(hasher(profile, kind), cells))


def test_files_saved_other_ways(save, tmp_path):
    ids = ["1001", "9007199254740993", "12"]
    text = "\n".join(["id", *ids])
    paths = [
        save(text.replace("\n", "\r\n").encode("utf-16"), "wide.txt"),
        save(gzip.compress(text.removeprefix("id\n").encode("utf-8-sig")), "headless.csv.gz"),
        save("Export of May\n\nname;User ID\n" + "".join(f'x;="{each}"\n' for each in ids), "titled.csv"),
        save("id\n1001\nid\n9007199254740993\n12", "joined.csv"),
        save(",\n".join([*ids, ""]), "commas.csv"),
    ]
    pd.DataFrame({"0": pd.array([*map(int, ids), None], "Int64")}).to_parquet(parquet := tmp_path / "ids.parquet")
    pd.DataFrame([1001, ids[1], 12.0]).to_excel(workbook := tmp_path / "ids.xlsx", header=False, index=False)
    for path in [*paths, parquet, workbook]:
        assert found(read_ids(path)) == digests_of(*ids), path.name


def test_a_long_headless_list_is_read_in_pieces(listed, monkeypatch):
    monkeypatch.setattr(formats, "PIECE_BYTES", 100)
    cells = [f"u{number}" if number % 7 < 6 else "" for number in range(70)]
    batches = list(ids := listed(cells))
    assert len(batches) > 2
    assert np.concatenate(batches).tolist() == digests_of(*filter(None, cells))
    assert (ids.rows, ids.blank) == (70, 10)


def test_a_tables_column_gets_a_digest_for_every_row(save):
    sheet = read_sheet(save("id,age\nAnn@example.com,1\n,2\nann,3\nann@example.com,4\n"), {"id"})
    result = digests(sheet.column("id"), "google")
    assert result.status.tolist() == [Status.VALID, Status.BLANK, Status.INVALID, Status.VALID]
    assert result.values[result.valid].tolist() == digests_of("ann@example.com") * 2


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        (["id", "u1", "secret,secret"], "row 3 has 2 cells"),
        (["secret1,a", "secret2,b"], "none is headed 'id', 'email' or 'phone'"),
        (["secret1", "4.1555E+15"], "row 2, column 'id': the cell is a long id that a spreadsheet has rounded"),
        (["id,consent", "u1,secret"], "row 2, column 'consent': the cell is neither yes nor no"),
        (["id", "u1", '"secret', "u2"], "quotation mark"),
    ],
)
def test_complaints_name_the_row_and_never_the_id(listed, lines, complaint):
    with pytest.raises(InputError, match=complaint) as error:
        found(listed(lines))
    assert "secret" not in str(error.value)
    assert "1555" not in str(error.value).partition("ids.csv")[2]
