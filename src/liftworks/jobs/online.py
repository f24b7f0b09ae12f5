"""The plan of online prediction. Its sides are in `online_sides`, and `online.federation` keeps one running."""

from typing import ClassVar

from liftworks.jobs.ctr import Predict
from liftworks.privacy.roles import ADVERTISER, PUBLISHER


class Serve(Predict):
    """Align users once, and then answer for one shared user after another, until the publisher hangs up.

    It is a use of its own, since it tells the advertiser who is browsing and when. Only the ids of `impressions` are
    read. The web app holds the publisher's end; started like any other job, the plan aligns, tries the layer and ends.
    """

    kind = "serve"
    sides: ClassVar = {role: f"liftworks.jobs.online_sides:{role}" for role in (PUBLISHER, ADVERTISER)}


PLANS = [Serve]
