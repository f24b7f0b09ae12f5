"""The two parties of a click model, and the name that their model goes by."""

from pathlib import Path

from liftworks.errors import InputError
from liftworks.experiments.ads import AdMarket
from liftworks.jobs.ctr_jobs import Parties
from liftworks.jobs.runtime.local import name_of
from liftworks.privacy.roles import ADVERTISER
from liftworks.registry import markets
from liftworks.registry.names import default_name
from liftworks.registry.versions import ModelVersion

SAMPLE = AdMarket(users=2000, daily_impressions=600)  # what a flow runs on when given no tables


def parties_of(publisher: str, advertiser: str, peer: str, scratch: Path) -> Parties:
    if publisher:
        return Parties(publisher, advertiser, peer)
    files = SAMPLE.write(scratch / "simulated-sample")
    return Parties(files.publisher, files.advertiser)


def default_model_name(parties: Parties, new: bool) -> str:
    """After the publisher's table. Another market's, or another advertiser's, of that name gets a name of its own."""

    def belongs(champion: ModelVersion, same_place: bool | None) -> bool:
        same_peer = champion.tags.get("peer") == (parties.peer or name_of(ADVERTISER))
        return same_place is not False and same_peer and champion.simulated == parties.simulated

    parties.fingerprint()  # so that a mistyped path takes no name
    usual = default_name("feddnn", Path(parties.publisher).name)
    if new:
        return markets.name_for(usual, parties.origin(), belongs)
    if name := markets.existing_name(usual, parties.origin(), belongs):
        return name
    raise InputError("No model was named after these tables. Give --model, or train one first.")
