"""What the parties agree on before a measurement, and how its epsilon is shared among the things that it shows."""

from dataclasses import dataclass
from typing import Literal

Release = Literal[
    "conversions", "conversion squares", "conversion cap", "value", "value squares", "value cap", "matches", "listed"
]

# Totals need precision. Squares only set an interval's width, and noise on the matches costs only padding.
_OF_CONVERSIONS: dict[Release, float] = {"conversions": 6, "conversion squares": 1, "conversion cap": 2, "matches": 1.5}
_OF_VALUES: dict[Release, float] = {"value": 5, "value squares": 1, "value cap": 3.5}
_OF_THE_LIST: dict[Release, float] = {"listed": 4}


@dataclass(frozen=True)
class Terms:
    """Attributes:
    window: The most days from a click to its conversion.
    epsilon: For the whole measurement, by basic composition. None adds no noise.
    max_conversions, max_cents: For one user. None has the advertiser choose or, with no noise, leaves it uncapped.
    has_values, has_list: Whether the advertiser brings values, and a non-targeting list.
    clicks: In the smallest arm.
    """

    window: int
    epsilon: float | None
    max_conversions: int | None = None
    max_cents: int | None = None
    has_values: bool = True
    has_list: bool = False
    clicks: int = 0

    @property
    def shares(self) -> dict[Release, float]:
        """The epsilon of each thing that is shown with noise."""
        weights = _OF_CONVERSIONS | (_OF_VALUES if self.has_values else {}) | (_OF_THE_LIST if self.has_list else {})
        given = {"conversion cap": self.max_conversions, "value cap": self.max_cents}
        weights = {name: weight for name, weight in weights.items() if not given.get(name)}
        return {name: self.epsilon * each / sum(weights.values()) for name, each in weights.items() if self.epsilon}

    def scale(self, release: Release, sensitivity: int | None) -> float:
        """That of the Laplace noise for something that one user can move by so much. Zero is no noise."""
        return (sensitivity or 0) / self.shares[release] if release in self.shares else 0.0
