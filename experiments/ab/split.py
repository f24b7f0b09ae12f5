"""The planned shares of the arms, and days. It imports nothing heavy, so that a flow can check them at once."""

import math
import re

from liftworks.errors import InputError

ArmShares = dict[str, float]
"""Each arm's share. They sum to one."""

_SLACK = 0.011  # three times 0.33 is a whole


def parse_split(text: str) -> ArmShares:
    """From `old=0.95,new=0.05`, or the same in percent, or in whole numbers such as `treatment=75,control=300`."""
    shares: ArmShares = {}
    for entry in text.split(","):
        arm, _, share = (part.strip() for part in entry.rpartition("="))
        try:
            number = float(share[:-1]) / 100 if share.endswith("%") else float(share)
        except ValueError:
            number = math.nan
        if not arm or not 0 < number < math.inf:
            raise InputError(f"--split takes ARM=SHARE with shares above zero, such as old=0.9,new=0.1, not {entry!r}.")
        if arm in shares:
            raise InputError(f"--split names {arm!r} twice. Give each arm once.")
        shares[arm] = number
    if len(shares) < 2:
        raise InputError(f"--split needs at least two arms, such as old=0.9,new=0.1, not {text!r}.")
    total = sum(shares.values())
    is_whole = any(math.isclose(total, whole, rel_tol=_SLACK) for whole in (1, 100))
    if not is_whole and not all(share.is_integer() for share in shares.values()):
        raise InputError(f"The shares in --split {text} sum to {total:g}. Make them sum to 1, or give whole numbers.")
    return {arm: share / total for arm, share in shares.items()}


def describe_split(split: ArmShares) -> str:
    return ", ".join(f"{arm} {100 * share:.3g}%" for arm, share in split.items())


def parse_day(text: str) -> tuple[int, int] | None:
    """How far a trial has come, and its planned days, from `3/14`."""
    if not text.strip():
        return None
    if not (found := re.fullmatch(r"\s*([1-9]\d{0,3})\s*(?:/|of)\s*([1-9]\d{0,3})\s*", text)):
        raise InputError(f"--day is {text!r}. Write the day and the trial's planned days, like 3/14.")
    return int(found[1]), int(found[2])
