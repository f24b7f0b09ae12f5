"""Match keys open to what was sealed, and only in the home that sealed them."""

import itertools
import re

import pytest

from liftworks.errors import InputError
from liftworks.privacy.match_keys import KEY_FILE, MatchKeys
from liftworks.tables.ids import KINDS, PROFILES

JO, AL = b"jo".ljust(16, b"\0"), bytes(range(16))


def test_a_key_opens_to_its_digest_and_to_how_the_id_was_read(tmp_path):
    keys = MatchKeys(tmp_path)
    for reading in itertools.product(PROFILES, ["", "GB"], KINDS):
        jo, al = (keys.seal(digest, *reading) for digest in (JO, AL))
        assert re.fullmatch("mk1_[0-9a-f]{72}", jo)
        assert JO.hex() not in jo
        opened = MatchKeys(tmp_path).open([jo, None, al, "", f" {jo.upper()}"])
        assert opened.valid.tolist() == [True, False, True, False, True]
        assert opened.digests[opened.valid].tolist() == [JO, AL, JO]
        assert opened[2:] == reading
    assert (tmp_path / KEY_FILE).stat().st_mode & 0o777 == 0o600


def test_another_home_cannot_open_a_key_and_makes_no_secret_by_trying(tmp_path):
    key, other = MatchKeys(tmp_path).seal(JO, "auto", "", "id"), tmp_path / "other"
    assert MatchKeys(other).open([None]).valid.tolist() == [False]
    assert len(MatchKeys(other).open([]).digests) == 0
    with pytest.raises(InputError, match="from another home, since there is no"):
        MatchKeys(other).open([key])
    assert not other.exists()
    other.mkdir()
    assert MatchKeys(other).seal(JO, "auto", "", "id") != key
    with pytest.raises(InputError, match="No match key opens"):
        MatchKeys(other).open([key])


@pytest.mark.parametrize(
    "damage",
    [lambda key: key[:-2], lambda key: key[:4], lambda key: key[4:], lambda key: key + "é", lambda _: "jo@example.com"],
)
def test_a_damaged_key_is_refused_without_being_quoted(tmp_path, damage):
    keys = MatchKeys(tmp_path)
    good, bad = keys.seal(JO, "auto", "", "id"), damage(keys.seal(AL, "auto", "", "id"))
    with pytest.raises(InputError, match="Of 2 match keys, 1 cannot be opened") as refusal:
        keys.open([good, bad])
    assert bad not in str(refusal.value)


def test_keys_must_agree_on_the_profile_and_the_region_but_not_on_the_kind(tmp_path):
    keys = MatchKeys(tmp_path)

    def opened(*readings):
        return keys.open([keys.seal(JO, *reading) for reading in readings])

    with pytest.raises(InputError, match=r"\(--ids auto; --ids google\)"):
        opened(("auto", "", "email"), ("google", "", "email"))
    with pytest.raises(InputError, match=r"\(--ids auto; --ids auto --region US\)"):
        opened(("auto", "", "phone"), ("auto", "US", "phone"))
    assert opened(("auto", "", "unknown"), ("auto", "", "digits"), ("auto", "", "phone")).kind == "phone"
    assert opened(("auto", "", "email"), ("auto", "", "phone")).kind == "unknown"
