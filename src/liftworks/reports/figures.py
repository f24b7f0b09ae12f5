"""Numbers and dates as a reader wants them. Money is in cents, and has no symbol since the currency is unknown."""

import math
from datetime import date

from liftworks.menus.recommendation import Lift
from liftworks.menus.valuation import BreakEven

UNKNOWN = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
CENTS_MATTER_BELOW = 100_000


def amount(cents: float | None, among: float | None = None, signed: bool = False) -> str:
    """An expected amount. `among` is the size of its neighbours, so that a column keeps one precision."""
    if cents is None or not math.isfinite(cents):
        return UNKNOWN
    return _number(cents / 100, _decimals(cents if among is None else among), signed)


def change(before: float, after: float, among: float) -> str:
    """The difference of two amounts as they are shown, so that a reader's own subtraction agrees."""
    decimals = _decimals(among)
    return _number(round(after / 100, decimals) - round(before / 100, decimals), decimals, signed=True)


def percent(share: float) -> str:
    return f"{_number(100 * share, 1, signed=True)}%" if math.isfinite(share) else UNKNOWN


def interval(lift: Lift) -> str:
    return f"{percent(lift.low)} to {percent(lift.high)}" if math.isfinite(lift.low) else ""


def break_even(point: BreakEven | None) -> str:
    """The margins at which a menu pays."""
    if point is None:
        return UNKNOWN
    if not 0 < point.margin <= 1:
        return "any" if point.margin == 0 else "none"
    return f"{'over' if point.pays_above else 'under'} {point.margin:.0%}"


def orders(expected: float) -> str:
    return f"{expected:,.{0 if expected >= 10 else 1}f}"


def brief(cents: float) -> str:
    """An amount to three figures, short enough for a chart."""
    cents = float(f"{round(cents):.3g}")
    scales = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    unit, suffix = next((scale for scale in scales if abs(cents) >= 100 * scale[0]), (1, ""))
    return f"{cents / 100 / unit:g}{suffix}".replace("-", MINUS)


def count(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,}"


def day(when: date) -> str:
    return f"{when.day} {when:%B %Y}"


def _decimals(cents: float) -> int:
    return 2 if abs(cents) < CENTS_MATTER_BELOW else 0


def _number(value: float, decimals: int, signed: bool) -> str:
    rounded = round(value, decimals)  # first, so that what shows as zero has no sign
    sign = MINUS if rounded < 0 else "+" if signed and rounded > 0 else ""
    return f"{sign}{abs(rounded):,.{decimals}f}"
