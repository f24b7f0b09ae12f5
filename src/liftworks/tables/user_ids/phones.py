"""Phone numbers to E.164. phonenumbers decides; numbers that are plainly in order skip its slow parser."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

import phonenumbers
from phonenumbers import PhoneMetadata, PhoneNumberType

from liftworks.errors import InputError

_PHONE_LIKE = re.compile(r"\+?\d{7,17}", re.ASCII)
_PUNCTUATION = re.compile(r"[\s().\-/\u2010-\u2015\u202a-\u202e]+")
_MAX_NATIONAL_DIGITS = 10  # in most countries; a bare number that is longer starts with a country code


class Country(NamedTuple):
    code: str
    lengths: tuple[int, ...]  # of its national numbers
    prefix: str  # a pattern for what is dialled before them at home, if anything

    def is_plain(self, national: str) -> bool:
        """Whether these are digits of a possible length, from which the parser would strip nothing."""
        fits = len(national) in self.lengths and national.isascii() and national.isdigit()
        return fits and not (self.prefix and re.match(self.prefix, national))


class NationalFirst(str):
    """A region in which a bare number is national whenever it can be. Audiences of format 1 hold numbers so read."""


def check_region(region: str) -> None:
    if region and region not in phonenumbers.SUPPORTED_REGIONS:
        raise InputError(f"{region!r} is not a region. Give a two-letter country code, such as US or GB.")


def unpunctuated(text: str) -> str:
    return _PUNCTUATION.sub("", text)


def is_number(text: str) -> bool:
    """Whether a cell has the look of a phone number, of any country."""
    return bool(_PHONE_LIKE.fullmatch(unpunctuated(text)))


def e164(text: str, region: str = "") -> str | None:
    """A number as `+14155550123`, or None if it cannot be one. `region` supplies a missing country code."""
    number = unpunctuated(text).removeprefix("'")
    if number.startswith("+"):
        return _international(number) or _parsed(text.removeprefix("'"), region)
    if region and (national := _national(number, region) or _parsed(text, region)):
        return (
            national if isinstance(region, NationalFirst) else _bare_international(number, national, region) or national
        )
    if not _PHONE_LIKE.fullmatch(number):
        return _parsed(text, "")
    # Spreadsheets drop the plus, Meta's format has none, and much of the world writes it as 00.
    number = "+" + number.removeprefix("00")
    if len(number) - 1 > _MAX_NATIONAL_DIGITS:
        return _international(number) or _parsed(number, "")
    return number if _international(number) and is_assigned(number) else None


def _bare_international(number: str, national: str, region: str) -> str | None:
    """Where national numbers vary in length, as in Germany, one that lacks only its plus can pass for national."""
    if len(number) <= _MAX_NATIONAL_DIGITS or national == f"+{number}" or not number.isdigit() or number[0] == "0":
        return None
    if not (_international(f"+{number}") and is_assigned(f"+{number}")):
        return None
    # With a trunk prefix of 0, a number at home would hardly begin with its own country's code.
    if number.startswith(str(phonenumbers.country_code_for_region(region))) and _trunk_is_zero(region):
        return f"+{number}"
    kinds = [phonenumbers.number_type(phonenumbers.parse(each)) for each in (national, f"+{number}")]
    is_likelier = kinds[0] == PhoneNumberType.UNKNOWN or kinds == [PhoneNumberType.FIXED_LINE, PhoneNumberType.MOBILE]
    return f"+{number}" if is_likelier else None


@cache
def _trunk_is_zero(region: str) -> bool:
    return phonenumbers.ndd_prefix_for_region(region, True) == "0"


def is_assigned(number: str | None) -> bool:
    """Whether an E.164 number lies in a range that its country has given out."""
    return number is not None and phonenumbers.is_valid_number(phonenumbers.parse(number))


def _parsed(text: str, region: str) -> str | None:
    try:
        number = phonenumbers.parse(text, region or None)
    except phonenumbers.NumberParseException:
        return None
    # Length alone is checked: ranges are given out all the time, and two parties' releases would disagree on them.
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        return None
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def country_of(digits: str) -> Country | None:
    """The country whose code these digits begin with. No code begins with another."""
    return next(filter(None, (_country(digits[:length]) for length in (1, 2, 3))), None)


def _international(number: str) -> str | None:
    country = country_of(number[1:4])
    return number if country and country.is_plain(number[1 + len(country.code) :]) else None


def _national(number: str, region: str) -> str | None:
    if not (dialling := _dialling(region)):
        return None
    country, abroad, trunk = dialling
    national = number.removeprefix(trunk)
    return f"+{country.code}{national}" if not abroad.match(number) and country.is_plain(national) else None


@lru_cache(maxsize=2048)
def _country(code: str) -> Country | None:
    if not (code.isascii() and code.isdigit()) or code.startswith("0"):
        return None
    main = PhoneMetadata.metadata_for_region(phonenumbers.region_code_for_country_code(int(code)))
    if main is None or main.general_desc is None:
        return None
    return Country(code, tuple(main.general_desc.possible_length), main.national_prefix_for_parsing or "")


@cache
def _dialling(region: str) -> tuple[Country, re.Pattern[str], str] | None:
    """A region's country, what begins a call abroad, and its trunk prefix; None if its rules are not that simple."""
    metadata = PhoneMetadata.metadata_for_region(region)
    if metadata is None or not (country := _country(str(metadata.country_code))):
        return None
    if (metadata.national_prefix_for_parsing or "") != country.prefix:
        return None
    abroad = re.compile(f"{metadata.international_prefix}|{country.code}")
    return country, abroad, country.prefix if country.prefix.isdigit() else ""
