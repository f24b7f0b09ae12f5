"""Rival responses: the same log, read by someone who believes in other customers.

The draws spread around one reading. Where the log is silent that is the prior's, and they seldom reach its far side or
switch on an effect that is probably nil. A rival starts from such a belief and is fitted to the log again. So it gives
way wherever the log speaks, and what is left of its difference is what the log cannot rule out.
"""

from math import log

import numpy as np
from scipy.special import expit

from liftworks.models.dmcnet.intent.posterior import Posterior
from liftworks.models.dmcnet.intent.priors import TERMS

# A belief is this many of its standard deviations from the mode. It can then pull a term at most half as many
# standard errors away from what the log says.
FIRMNESS = 6.0


def beliefs(noticing: float, has_campaigns: bool) -> list[dict[str, float]]:
    """Values of the market's terms, given the share of customers whom the log shows to heed the tiers."""
    others = 1 - noticing
    put_off = {"out_of_reach": -0.3 * others, "clutter": -0.03 * others}
    return [
        # They meet the menu at the checkout, so it wins no orders. They close short gaps, for almost any discount.
        {"surplus": 0, "reach": log(0.6), "concavity": -0.5},
        # Those who do not heed the tiers go by the menu's look: its best rate draws them, and far or many tiers repel.
        {"headline": 2.5 * others, **put_off},
        # Customers who have never been shown a menu may only be put off by one.
        *[put_off] * (not has_campaigns),
        # Nearly all heed the menu, top up readily, and order more often for it. The network expects this one last.
        {"noticing": 3, "reluctance": log(0.15), "reach": log(2), "surplus": 1.5},
    ]


def rivals_of(posterior: Posterior) -> np.ndarray:
    """(rivals, effects): the mode under each belief, less the posterior's."""
    place, modes = posterior.effects.place_of, []
    noticing = expit(TERMS["noticing"].means[0] + posterior.mode[place("noticing")])
    for belief in beliefs(noticing, any(chunk.grid.shown.any() for chunk in posterior.chunks)):
        held = list(map(place, belief))
        effects = np.array([value - TERMS[name].means[0] for name, value in belief.items()])
        modes.append(posterior.believing(held, effects, abs(effects - posterior.mode[held]).clip(min=1e-3) / FIRMNESS))
    return np.array(modes) - posterior.mode
