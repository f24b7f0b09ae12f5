"""The three rules by which a user passes or not."""

from typing import Literal, NamedTuple, get_args

from liftworks.tables.ids import Status

Rule = Literal["targeted", "unblocked", "paper"]
RULES: tuple[Rule, ...] = get_args(Rule)


class Verdict(NamedTuple):
    passed: bool
    reason: str

    def __bool__(self) -> bool:
        """So that `if verdict:` does not pass everyone, as it would for any other tuple."""
        return self.passed


TARGETED, NOT_BLOCKED = Verdict(True, "targeted"), Verdict(True, "not blocked")
BLOCKED, NOT_TARGETED = Verdict(False, "blocked"), Verdict(False, "not targeted")
EXPIRED, NO_CONSENT = Verdict(False, "expired"), Verdict(False, "no consent")
UNUSABLE = {
    Status.BLANK: Verdict(False, "blank"),
    Status.INVALID: Verdict(False, "invalid"),
    Status.NO_CONSENT: NO_CONSENT,
}


def decide(rule: Rule, targeted: bool, blocked: bool, any_blocked: bool) -> Verdict:
    """`any_blocked` is whether the block filter holds anyone at all."""
    if rule == "paper" and targeted:
        return TARGETED
    if blocked:
        return BLOCKED
    if rule == "unblocked" or (rule == "paper" and any_blocked):
        return NOT_BLOCKED
    return TARGETED if targeted else NOT_TARGETED
