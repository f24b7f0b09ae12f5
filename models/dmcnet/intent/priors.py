"""Every term of the intent network, with what is believed of it before any log is read.

A term's value in an exposure is its prior mean plus normal effects of the market, the category, the shop and the week.
A log that says nothing of a term leaves it at the prior, so there is one model for thin logs and rich ones.
A stored model holds effects in this layout and about these means, so a change to either needs a new format version.
"""

from itertools import accumulate
from math import log
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from liftworks.tiers import Kind

Level = Literal["market", "category", "shop", "week", "drift"]  # a drift's effects add up from week to week


class Term(NamedTuple):
    """Its prior mean, one for each of its columns, and the standard deviation of its effects at each level."""

    means: tuple[float, ...]
    market: float
    category: float = 0.0
    shop: float = 0.0
    week: float = 0.0
    drift: float = 0.0
    sparse: bool = False  # probably nil, but possibly large: the market's effect has a heavy-tailed prior
    free: bool = False  # shops' effects keep their wide prior, however alike they turn out


TERMS = {
    # Orders and baskets with no campaign. The first three are relative to the shop's averages, which hold its menus'
    # effects. Drawing shops together in them would be to assume that all menus do the same.
    "order_rate": Term((0,), 3, shop=1, week=0.03, drift=0.03, free=True),
    "location": Term((0,), 0.3, shop=0.4, week=0.03, drift=0.03, free=True),
    "curvature": Term((-0.5,), 0.2, shop=0.15, drift=0.005, free=True),
    "shape": Term((0,) * 9, 0.4, 0.05, 0.1),
    # Top-ups. At the means, a tenth off moves 22% of the baskets within 30% below its threshold. Public logs of real
    # shops show 3% to 46%, and the spread of `noticing` takes in those, no response, and a response by everyone.
    "noticing": Term((-0.6,), 1.5, 0.3, 0.3),  # the log odds that a customer heeds the menu at all
    "reluctance": Term((log(0.3),), 0.5, 0.3, 0.12),  # the log of the share of a small gap that half of them want off
    "sharpness": Term((log(3),), 0.5, 0.1),  # the log of how alike they are in that
    "effort": Term((log(0.01),), 1.0),  # the log of the trouble of any top-up, as a gap in typical baskets
    "stretch": Term((log(1.8),) * 4, 0.4),  # the logs of how fast reluctance grows as the basket must stretch further
    "stretch_in_money": Term((0.3,), 0.4),  # 0 if a stretch is felt as a share of the basket, 1 if as money
    "reach": Term((log(1.2),), 0.5, 0.15),  # the log of the gap, in typical baskets, that few cross for any discount
    "indifference": Term((log(0.005),), 1.3),  # the log of the discount that half of them do not think worth a look
    "by_basket": Term((0,), 0.3),  # how reluctance changes with the size of the basket
    "by_shop_size": Term((0,), 0.2),  # and with the shop's typical basket
    "concavity": Term((-0.15,), 0.25),  # the log of the power by which a discount's appeal grows
    "skipping": Term((log(0.15),), 1.2),  # the log of the extra reluctance to pass over a nearer tier
    "variety": Term(
        (-3,), 1.5
    ),  # the log odds that a further tier wins customers of its own, whatever the others offer
    "landing": Term((0.7, 0.6, 0.3, 0, -0.8, -2.2, -3.6), 1.3, 0.1),  # the log density of each band of overshoot
    "landing_focus": Term((0,), 0.4),  # the log of a factor on all of those
    "landing_tilt": Term((-0.5,), 0.8),  # one more item is a smaller share of a larger basket
    "snapping": Term((1.5,), 1.5),  # the log odds of landing on the next fixed price, where a shop has them
    # Baskets cut back to the threshold just below them.
    "trimming": Term((-4.5,), 1.5, 0.3),
    "trimming_by_excess": Term((-2, 0, -1.5, -4), 1.2),
    # Orders won or lost, as elasticities among those who heed the menu.
    "surplus": Term((0.95,), 0.45),  # to the discount, less what a top-up costs the customer
    "saving": Term((0,), 0.15, sparse=True),  # to the discount that a top-up earns, whatever it took
    "pull": Term((0,), 0, 0.4, 0.1),  # the log of the strength of all of these
    "as_share": Term((0.7,), 0.4),  # 1 if a saving counts as a share of the basket, 0 if as money
    # Baskets alone hint at orders won only through their shape, so they may show a pull that the counts do not.
    "apparent_pull": Term((0, 0), 0.9),  # on those who have a discount in hand, and on those who top up
    "levelling": Term((log(0.3),), 0.6),  # the log of the saving at which more wins little more
    "headline": Term((0,), 0.08, sparse=True),  # to the best rate on show, whatever the basket
    "campaign": Term((0,), 0.005, sparse=True),  # to there being a campaign
    "clutter": Term((0,), 0.002, sparse=True),  # to further tiers
    "out_of_reach": Term((0,), 0.005, sparse=True),  # to tiers far above the typical basket
    # The log of what a percentage, or a waived delivery fee, is worth to customers beside the same money as an amount.
    "percent_appeal": Term((0,), 0.35),
    "delivery_appeal": Term((0,), 0.5),
    # The log popularity of each of a shop's fixed prices, beyond what its place among the baskets gives it.
    "popularity": Term((0,) * 24, 0, shop=0.5),
}

# Only a model whose log shows the kind has the effect, so that the layout of all other models is without it.
APPEAL_OF: dict[Kind, str] = {"percent": "percent_appeal", "delivery": "delivery_appeal"}

_ENDS = list(accumulate(len(term.means) for term in TERMS.values()))
COLUMNS = {name: slice(end - len(term.means), end) for (name, term), end in zip(TERMS.items(), _ENDS, strict=True)}
MEANS = torch.tensor([float(mean) for term in TERMS.values() for mean in term.means])


class TermValues:
    """The terms' values, by name. Each has its own columns last, and any axes of draws or exposures before them."""

    def __init__(self, values: Tensor) -> None:
        self._values = dict(zip(TERMS, values.split([len(term.means) for term in TERMS.values()], -1), strict=True))

    def __getitem__(self, name: str) -> Tensor:
        return self._values[name]


def columns_at(level: Level) -> list[int]:
    """Those that have effects at this level."""
    varying = (COLUMNS[name] for name, term in TERMS.items() if getattr(term, level))
    return [column for columns in varying for column in range(columns.start, columns.stop)]
