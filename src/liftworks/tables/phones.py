"""Phone numbers to E.164. phonenumbers decides; numbers that are plainly in order skip its slow parser."""

import re
from functools import cache

import phonenumbers
from phonenumbers import PhoneMetadata

from liftworks.errors import InputError

PHONE_LIKE = re.compile(r"\+?\d{7,17}", re.ASCII)
_PUNCTUATION = re.compile(r"[\s().\-/\u2010-\u2015\u202a-\u202e]+")
_MOST_NATIONAL_DIGITS = 10  # in most countries; a bare number that is longer starts with a country code


def check_region(region: str) -> None:
    if region and region not in phonenumbers.SUPPORTED_REGIONS:
        raise InputError(f"{region!r} is not a region. Give a two-letter country code, such as US or GB.")


def unpunctuated(text: str) -> str:
    return _PUNCTUATION.sub("", text)


def e164(text: str, region: str = "") -> str | None:
    """A number as `+14155550123`, or None if it cannot be one. `region` supplies a missing country code."""
    number = unpunctuated(text).removeprefix("'")
    if number.startswith("+"):
        return _international(number) or _parsed(text.removeprefix("'"), region)
    if region and (national := _national(number, region)):
        return national
    if region and (parsed := _parsed(text, region)):
        return parsed
    if not PHONE_LIKE.fullmatch(number):
        return _parsed(text, "")
    # Spreadsheets drop the plus, Meta's format has none, and much of the world writes it as 00.
    number = "+" + number.removeprefix("00")
    if len(number) - 1 > _MOST_NATIONAL_DIGITS:
        return _international(number) or _parsed(number, "")
    return number if _international(number) and is_assigned(number) else None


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


def _international(number: str) -> str | None:
    for end in (2, 3, 4):  # no country code begins with another
        if pattern := _after_country_code(number[1:end]):
            return number if pattern.fullmatch(number, end) else None
    return None


def _national(number: str, region: str) -> str | None:
    code, pattern = _within_region(region)
    return f"+{code}{found['number']}" if (found := pattern.fullmatch(number)) else None


@cache
def _after_country_code(code: str) -> re.Pattern[str] | None:
    if not (code.isascii() and code.isdigit()) or code.startswith("0"):
        return None
    metadata = PhoneMetadata.metadata_for_region(phonenumbers.region_code_for_country_code(int(code)))
    return re.compile(_plain_number(metadata), re.ASCII) if metadata else None


@cache
def _within_region(region: str) -> tuple[int, re.Pattern[str]]:
    metadata = PhoneMetadata.metadata_for_region(region)
    assert metadata is not None
    code, prefix = metadata.country_code, metadata.national_prefix
    assert code is not None
    main = PhoneMetadata.metadata_for_region(phonenumbers.region_code_for_country_code(code))
    if metadata is not main or metadata.national_prefix_transform_rule:
        # Territories that share a code, or rewrite short numbers, have rules that only the parser knows.
        if code != 1 or metadata.national_prefix_transform_rule:
            return code, re.compile("(?!)")
        metadata = main or metadata
    trunk = f"(?:{prefix})?" if prefix and prefix == metadata.national_prefix_for_parsing else ""
    abroad = f"{metadata.international_prefix}|{code}"
    return code, re.compile(f"(?!{abroad}){trunk}(?P<number>{_plain_number(metadata)})", re.ASCII)


def _plain_number(metadata: PhoneMetadata) -> str:
    """A pattern for national numbers of a possible length, from which the parser would strip nothing."""
    assert metadata.general_desc is not None
    lengths = "|".join(rf"\d{{{length}}}" for length in metadata.general_desc.possible_length)
    no_prefix = f"(?!{metadata.national_prefix_for_parsing})" if metadata.national_prefix_for_parsing else ""
    return f"{no_prefix}(?:{lengths})"
