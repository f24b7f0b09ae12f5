"""What is assumed of customers when the logs cannot show how they respond."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumption:
    """A cautious guess, not a measurement: it credits a menu with top-ups only, never with new orders."""

    noticing: float = 0.7  # the share of customers who take notice of a campaign
    wanted_share: float = 0.2  # half of them make a small top-up when the discount covers this much of it
    doubling_stretch: float = 0.5  # what they want doubles each time the top-up grows by this much of their basket
    sharpness: float = 3.0  # the odds of topping up go with this power of the discount offered over that wanted
    overshoot: float = 0.04  # a topped-up basket ends this far above the threshold, on average


ASSUMPTION = Assumption()
