"""Who is on the non-targeting list, from the list itself or from the filter that a match left."""

from pathlib import Path

import numpy as np

from liftworks.errors import InputError
from liftworks.privacy.aes import Aes
from liftworks.privacy.filters import holds
from liftworks.privacy.screening import Audience
from liftworks.tables.digest import DIGEST, Digests
from liftworks.tables.ids import Kind, Profile, digests, locate, read_ids, shared_kind
from liftworks.tables.sheets.sheet import Column
from liftworks.tables.trials.ad_events import IsListed


def membership(source: Path) -> IsListed:
    """An expired filter still answers: it may no longer screen, but it knows who was listed when the trial ran."""
    if source.is_dir():
        audience = Audience.load(source)
        if not audience.sizes["non_targeting"]:
            raise InputError(f"The match in {source} found nobody on a non-targeting list. Leave --non-targeting out.")

        def in_filter(ids: Column) -> np.ndarray:
            found = _digests(ids, source, audience.kind, audience.profile, audience.region)
            return holds(audience.non_targeting, Aes(audience.key).encrypt(found))

        return in_filter

    id_list = read_ids(source, blocks=True)
    listed = np.concatenate([np.empty(0, DIGEST), *id_list])
    if not len(listed):
        raise InputError(f"{source} holds no ids. Give the non-targeting list, or leave --non-targeting out.")
    return lambda ids: locate(_digests(ids, source, id_list.kind, "auto", ""), listed) >= 0


def _digests(ids: Column, source: Path, kind: Kind, profile: Profile, region: str) -> Digests:
    digested = digests(ids, profile, region)
    if not shared_kind(digested.kind, kind):
        raise InputError(
            f"The ids in {ids.sheet.path} are of the kind {digested.kind!r}, and those of {source} {kind!r}, so none "
            "would match. Give a list of the ids that the log uses."
        )
    return digested.values
