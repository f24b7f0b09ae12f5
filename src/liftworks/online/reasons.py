"""The words in which an answer explains itself."""

from typing import Literal

from liftworks.privacy.rules import Verdict

# Why the publisher's model answered alone.
Fallback = Literal["user not shared", "advertiser slow", "advertiser down", "connecting", "control arm", "no gain"]

# Beside the verdicts of an audience.
NOT_SCREENED = Verdict(True, "not screened")
UNKNOWN_ADVERTISER = Verdict(False, "unknown advertiser")
NO_FILTER = Verdict(False, "no filter")
NO_CTR = Verdict(False, "no ctr")

# For a bid for an action.
NO_CVR = Verdict(False, "no cvr")
INCONCLUSIVE_CVR = Verdict(False, "cvr inconclusive")
OLD_CVR = Verdict(False, "cvr too old")
