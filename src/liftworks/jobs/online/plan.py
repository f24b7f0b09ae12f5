"""The plan of online prediction. Its sides are in `sides`, and `online.federation` keeps one running."""

from collections.abc import Mapping
from typing import ClassVar

from liftworks.jobs.ctr.plans import Predict
from liftworks.jobs.plans import Disclosure
from liftworks.privacy.roles import ADVERTISER, PUBLISHER


class Serve(Predict):
    """Align users once, and then answer for one shared user after another, until the publisher hangs up.

    It is a use of its own, since it tells the advertiser who is browsing and when. Only the ids of `impressions` are
    read. The web app holds the publisher's end; started like any other job, the plan aligns, tries the layer and ends.
    """

    kind = "serve"
    sides: ClassVar = {role: f"liftworks.jobs.online.sides:{role}" for role in (PUBLISHER, ADVERTISER)}
    long_lived = True

    def disclosure(self, names: Mapping[str, str]) -> Disclosure:
        publisher, advertiser, batch = names[PUBLISHER], names[ADVERTISER], super().disclosure(names)
        browsing = f"Which shared user {publisher} is choosing an ad for, and when."
        return Disclosure(
            f"{publisher} scores ads as its users browse, asking {advertiser} about one user at a time, by any version "
            f"of the click model {self.model!r}. A run is one connection, with any number of questions.",
            {**batch.learns, ADVERTISER: [browsing, *batch.learns[ADVERTISER]]},
            [f"{advertiser} sees who is browsing at {publisher}, as it happens.", *batch.cautions],
        )


PLANS = [Serve]
