"""Which name in the registry a market's models go by, and which of its versions may answer for it."""

import pandas as pd

from liftworks.errors import InputError
from liftworks.registry import dmcnet, markets, versions
from liftworks.registry.names import default_name
from liftworks.registry.versions import ModelVersion
from liftworks.tables import Dataset
from liftworks.tables.market.log_overlap import Overlap, overlap
from liftworks.tasks.campaigns.data import Prepared

MIN_SHARED_SHOPS = 0.5  # by their orders


def name_for(prepared: Prepared, prefix: str) -> str:
    """The default name of this market's model."""
    return markets.name_for(default_name(prefix, prepared.source), *_evidence(prepared))


def champion_for(prepared: Prepared, prefix: str) -> ModelVersion | None:
    name = markets.existing_name(default_name(prefix, prepared.source), *_evidence(prepared))
    return dmcnet.champion_if_any(name) if name else None


def check_market(champion: ModelVersion, dataset: Dataset, *, retraining: bool = False) -> None:
    """For a model that the user has named. It may answer for new shops, but not for others that have its shops' ids."""
    found = _overlap(champion, dataset)
    if found.agree is False or (retraining and found.shops == 0):
        what = "its shops had other orders" if found.shops else "it has other shops"
        raise InputError(
            f"{champion.name} version {champion.number} is of another market: on the days that this data covers too, "
            f"{what}. Choose this market's --model, or leave that empty. If the export has changed, train anew."
        )


def model_of_this_data(dataset: Dataset, seed: int) -> ModelVersion | None:
    """One that was trained on exactly this data with this seed. If it was rolled back, the champion in its place."""
    for found in dmcnet.trained_on(dataset, seed):
        champion = versions.champion_if_any(found.name)
        if champion is None:  # its run was killed between registering and promoting it
            versions.promote(found)
        elif champion != found and versions.was_rolled_back(found):
            return champion if _is_of(champion, dataset, same_place=None) else None
        elif champion != found and found.tags.get("role") == "challenger":
            continue
        return found
    return None


def _evidence(prepared: Prepared) -> tuple[markets.Origin, markets.Belongs]:
    origin = markets.Origin.of(prepared.origin)
    return origin, lambda champion, same_place: _is_of(champion, prepared.open(), same_place)


def _is_of(version: ModelVersion, dataset: Dataset, same_place: bool | None) -> bool:
    """By content, since paths change. Where the logs share no days, by the place that they came from."""
    offers = dataset.visits is None
    if "holds" in version.tags or version.simulated != dataset.simulated or (version.tags["log"] == "offers") != offers:
        return False
    if version.tags["fingerprint"] == dataset.fingerprint:
        return True
    last_day = pd.Timestamp(version.tags["last_day"])
    if offers and dataset.first_day <= last_day and dataset.until(last_day).fingerprint == version.tags["fingerprint"]:
        return True
    found = _overlap(version, dataset)
    if found.shops is not None and found.shops < MIN_SHARED_SHOPS:
        return False
    if found.agree is not None:
        return found.agree
    if same_place is not None:
        return same_place
    return (
        dataset.last_day >= last_day
        and dataset.log["shop_id"].isin(dmcnet.shop_ids(version)).mean() >= MIN_SHARED_SHOPS
    )


def _overlap(version: ModelVersion, dataset: Dataset) -> Overlap:
    return Overlap() if dataset.visits is None else overlap(dmcnet.recent_visits(version), dataset.visits)
