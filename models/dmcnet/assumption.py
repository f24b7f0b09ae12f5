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

    def __str__(self) -> str:
        return (
            f"{self.noticing:.0%} of customers take notice of a campaign. Half of those add a little to their basket "
            f"when the discount covers {self.wanted_share:.0%} of what they add, and the share that they want doubles "
            f"for every {self.doubling_stretch:.0%} by which the basket must grow. No new orders are won, and every "
            "order that would have reached a threshold anyway is paid its discount."
        )


ASSUMPTION = Assumption()
