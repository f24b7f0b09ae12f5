"""How many of each arm's clickers are on the advertiser's non-targeting list, by their number of clicks.

These are `intersection`'s own counts, so the advertiser's noise is the padding. The publisher adds its noise, and sends
them on. Both learn them, and the publisher learns the list's length, with noise.
"""

import numpy as np

from liftworks.privacy.measurement import intersection, noise, windows
from liftworks.privacy.measurement.intersection import Padding
from liftworks.privacy.measurement.terms import Terms
from liftworks.privacy.measurement.windows import Integers
from liftworks.privacy.messages import Message
from liftworks.privacy.psi.exchange import Progress, no_progress
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Receive, Role, Send
from liftworks.tables.digest import Digests


def scale(terms: Terms) -> float:
    """Of the noise that each party adds to each count."""
    return terms.scale("listed", 1)


def publisher(
    users: Digests, cell_of: Integers, cells: int, terms: Terms, progress: Progress = no_progress
) -> Role[Integers]:
    """`users` are distinct. Returns how many of each cell are listed."""
    keys, padding = windows.keys(users, windows.LISTED, 0), Padding(scale(terms), 1)
    found = yield from intersection.publisher([keys[cell_of == cell] for cell in range(cells)], 1, padding, progress)
    counts = np.bincount(found[found >= 0], minlength=cells) - padding.mean + noise.laplace(padding.scale, cells)
    yield Send(ADVERTISER, Message("listed.counts", {"counts": counts}))
    return counts


def advertiser(listed: Digests, cells: int, terms: Terms) -> Role[Integers]:
    """`listed` are distinct."""
    yield from intersection.advertiser(
        windows.keys(listed, windows.LISTED, 0)[:, None], cells, Padding(scale(terms), 1)
    )
    return (yield Receive(PUBLISHER, "listed.counts")).array("counts", np.int64, cells)
