"""Dates in any common spelling, reduced to the shop's own day: the one written, unless the user names a zone."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from liftworks.conventions import remedy
from liftworks.tables.cells.labels import as_text
from liftworks.tables.sheets.sheet import Column

DAY = "datetime64[us]"

TIME = (
    r"(?i)(?:T|,? +(?:at +)?)(?:\d{1,2}(?::\d\d){1,2}(?:[.,]\d+)?|\d{6}) ?(?:[ap]\.?m\.?)?"
    r" ?(?:Z|UTC|GMT|[A-Z]{1,3}T|Uhr)? ?(?:[-+]\d\d?(?::?\d\d)?)?(?: UTC| ?\[.*\]| \(.*\))?( \d{4})?$"
)
_UNIX = r"1\d{9}(?:\d{3}){0,3}(?:\.\d+)?"
_IN_UTC = rf"(?i)[\dm] ?(?:Z|UTC|GMT|\+00(?::?00)?)$|^{_UNIX}$"
_NAMES_UTC = re.compile(r"(?i)(?<![a-z])(?:utc|gmt)(?![a-z]| ?[-+]\d)")
_CLOCK = (
    r"(?i)[T ](?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)? ?(?P<half>[ap]?)(?:\.?m\.?)? ?"
    r"(?P<zone>[A-Z]*) ?(?P<sign>[-+]?)(?P<hours>\d{0,2}):?(?P<minutes>\d{0,2})(?: [A-Z]+| \d{4}| ?\[.*\]| \(.*\))?$"
)
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b")
_FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|de)\b|[年月日년월일]")
_MONTH_NAMES = (  # English, German, French and Spanish
    "january januar janvier enero",
    "february februar fevrier febrero",
    "march marz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august aout agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember decembre diciembre",
)
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_UNIX_UNITS = (1, 10**3, 10**6, 10**9)  # to a second
_EXCEL_EPOCH, _UNIX_EPOCH = date(1899, 12, 30), date(1970, 1, 1)


def parse_days(column: Column, *, beside: Column | None = None, sample: pd.Series | None = None) -> pd.Series:
    """A column of dates or times as midnights.

    One order of day and month must fit the whole column. The column `beside` it may settle which. If times were
    cut off, a `sample` of whole cells shows their zone.
    """
    cells, conventions = column.cells, column.sheet.conventions
    zone = conventions.time_zone if conventions else ""
    named_utc = bool(_NAMES_UTC.search(column.header))
    if isinstance(cells.dtype, pd.DatetimeTZDtype) or pd.api.types.is_datetime64_dtype(cells):
        days = _midnights(cells)
        if (
            cells.dt.tz is None
            and named_utc
            and ((some := cells if sample is None else sample) > _midnights(some)).any()
        ):
            cells = cells.dt.tz_localize("UTC")
        in_utc = str(cells.dt.tz) == "UTC"
        instants = cells if zone and cells.dt.tz is not None else None
    else:
        column = column.without_null_words()
        first = as_text((column.cells if sample is None else sample).dropna().head(100))
        in_utc = first.str.contains(_IN_UTC).any() or (named_utc and first.str.contains(":").any())
        hints = [] if beside is None else _day_parts(beside).dropna().unique().tolist()
        days = column.holding(column.per_value(_day_parts)).per_value(lambda some: _days(some, hints))
        instants = column.per_value(lambda some: _instants(some, days, named_utc)) if zone else None

    if instants is not None:
        local = _midnights(instants.dt.tz_convert(zone)).fillna(days)
        column.sheet.note(f"Times in {column.header!r} fall on another day in {zone}.", (local != days) & days.notna())
        return local
    if in_utc:
        advice = "give --time-zone, such as Europe/Berlin" if conventions else "export local times"
        column.sheet.note(f"Times in {column.header!r} are in UTC, so days are UTC days. For the shops' own, {advice}.")
    return days


def _midnights(times: pd.Series) -> pd.Series:
    local = times if times.dt.tz is None else times.dt.tz_localize(None)
    return pd.Series(local.to_numpy().astype("datetime64[D]").astype(DAY), index=times.index, name=times.name)


def _spaced(column: Column) -> pd.Series:
    return as_text(column.cells).str.replace("[\u00a0\u202f]", " ", regex=True)


def _day_parts(column: Column) -> pd.Series:
    return _spaced(column).str.replace(TIME, r"\1", regex=True)


def _instants(column: Column, days: pd.Series, named_utc: bool) -> pd.Series:
    """The moments of the cells that state their distance from UTC. Names such as CST, which zones share, do not."""
    text = _spaced(column)
    found = pa.table({"": pc.extract_regex(pa.array(text, pa.large_string()), _CLOCK)}).flatten().to_pandas()
    clock = found.rename(columns=lambda name: name[1:]).set_axis(text.index)
    hour, minute, hours, minutes = (
        ("0" + clock[part]).astype("float64") for part in ("hour", "minute", "hours", "minutes")
    )
    half, zone = clock["half"].str.lower(), clock["zone"].str.upper()
    hour = hour.where(half == "", hour % 12 + 12 * (half == "p"))
    ahead = (60 * hours + minutes) * clock["sign"].map({"+": 1, "-": -1, "": 0}).astype("float64")
    stated = clock["sign"].isin(["+", "-"]) | zone.isin(["Z", "UTC", "GMT", *[""] * named_utc])
    instants = days.loc[text.index] + pd.to_timedelta((60 * hour + minute - ahead).where(stated), unit="min")
    if (counted := text.str.fullmatch(_UNIX)).any():
        seconds = pd.to_datetime(text[counted].str[:10].astype("int64"), unit="s")
        instants = instants.fillna(seconds)
    return instants.dt.tz_localize("UTC")


def _days(column: Column, hints: list[str]) -> pd.Series:
    readings = pd.DataFrame([_readings(text) for text in column.cells], index=column.cells.index, columns=[*_ORDERS])
    fits = readings.notna()
    column.refuse(~fits.any(axis="columns"), "is not a date. Write it like 2026-03-31.")
    orders = [order for order in _ORDERS if fits[order].all()]
    if not orders:
        usual = fits.sum().idxmax()
        column.refuse(~fits[usual], f"is not {_ORDERS[usual]}, as other rows are. Write all dates like 2026-03-31.")
    evidence = [found for text in hints if (found := _readings(text))]
    orders = [order for order in orders if all(order in found for found in evidence)] or orders
    conventions = column.sheet.conventions
    if conventions and conventions.dates in orders:
        orders = [conventions.dates]
    for other in orders[1:]:
        answer = remedy(conventions, "dates", orders, "dates like 2026-03-31")
        column.refuse(
            readings[other] != readings[orders[0]],
            f"is ambiguous: it could be {_ORDERS[orders[0]]} or {_ORDERS[other]}, "
            f"and no other row settles it. {answer}",
        )
    return _unswapped(
        column, readings[orders[0]].astype(DAY), fits.all(axis="columns") & (readings.nunique(axis=1) == 1)
    )


def _unswapped(column: Column, days: pd.Series, plain: pd.Series) -> pd.Series:
    """A spreadsheet that expects the other order turns only the days up to 12 into dates, and swaps them."""
    turned, left = days[plain], days[~plain]
    if turned.empty or left.empty or (turned.dt.day > 12).any() or (left.dt.day <= 12).any():
        return days
    swapped = pd.to_datetime({"year": turned.dt.year, "month": turned.dt.day, "day": turned.dt.month}).astype(DAY)
    mended = days.mask(plain, swapped)
    if not column.sheet.answer("swapped") and mended.max() - mended.min() < days.max() - days.min():
        answer = remedy(column.sheet.conventions, "swapped", ["yes", "no"], "all dates like 2026-03-31")
        column.refuse(
            mended != days,
            f"may have had its day and month swapped by a spreadsheet: the {len(turned):,} dates written so all have "
            f"days up to 12, and the {len(left):,} like {column.cells[left.index[0]]!r} all have later ones. {answer}",
        )
    if column.sheet.answer("swapped") != "yes":
        return days
    column.sheet.note(f"Day and month in {column.header!r} were swapped back.", mended != days)
    return mended


def _readings(text: str) -> dict[str, date]:
    """The day that `text` names under each order that can read it."""
    if day := _counted_day(text):
        return dict.fromkeys(_ORDERS, day)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower()
    plain = _FILLER.sub(" ", _WEEKDAY.sub("", unicodedata.normalize("NFC", plain)))
    compact = re.fullmatch(r"(\d{4})(\d\d)(\d\d)(?:\d{6})?", plain)
    parts = list(compact.groups()) if compact else re.findall(r"[0-9]+|[^\W\d]+", plain)
    if len(parts) != 3 or ":" in plain:
        return {}
    if len(parts[0]) == 4 and parts[0].isdigit():
        day = _day(parts, "ymd")
    elif not parts[0].isdigit():
        day = _day(parts, "mdy")
    elif not parts[1].isdigit():
        day = _day(parts, "dmy")
    else:
        orders = ["dmy", "mdy", "ymd"] if "-" in plain else ["dmy", "mdy"]
        return {order: day for order in orders if (day := _day(parts, order))}
    return dict.fromkeys(_ORDERS, day) if day else {}


def _counted_day(text: str) -> date | None:
    """Excel counts days, and Unix seconds or their fractions. For the dates of a log, the ranges do not meet."""
    if not re.fullmatch(r"[0-9]+(?:[.,][0-9]+|E-[0-9]+)?", text):
        return None
    count = float(text.replace(",", "."))
    if 30_000 <= count < 80_000:
        return _EXCEL_EPOCH + timedelta(days=int(count))
    for per_second in _UNIX_UNITS:
        if 1e9 <= count / per_second < 2e9:
            return _UNIX_EPOCH + timedelta(days=count // (86_400 * per_second))
    return None


def _day(parts: list[str], order: str) -> date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    with suppress(ValueError, OverflowError):
        if len(year) in (2, 4) and len(day) <= 2:
            return date(int(year) + (2000 if len(year) == 2 else 0), _month(month), int(day))
    return None


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    found = [month for month, names in enumerate(_MONTH_NAMES, start=1) if f" {text}" in f" {names}"]
    return found[0] if len(found) == 1 and len(text) >= 3 else 0
