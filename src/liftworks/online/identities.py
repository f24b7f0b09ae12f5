"""Who a request's user is to an advertiser's matches: what the log seals as a match key."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from liftworks.tables.ids import DIGEST, Digests, Kind, Profile, Status, digester, read_ids
from liftworks.tables.user_ids.id_columns import id_rows, kinds_wanted


class Identity(NamedTuple):
    digest: bytes
    profile: Profile
    region: str
    kind: Kind


def identify(user: str, profile: Profile, region: str, kind: Kind) -> Identity | None:
    """None for an id that has no digest."""
    region = str(region)  # an old audience's reads bare numbers in its own way, which a new match would not
    digest = digester(profile, kind, region)(user)
    return None if isinstance(digest, Status) else Identity(digest, profile, region, kind)


@dataclass(frozen=True)
class PublishersUsers:
    """How a click model reads the ids in the publisher's table, and who in it has not agreed to ads."""

    profile: Profile
    region: str
    kind: Kind
    refused: Digests  # sorted

    @classmethod
    def read(cls, table: Path, profile: Profile, region: str) -> Self:
        has_consent = any(rows.consent is not None for rows in islice(id_rows(table, kinds_wanted(profile)), 1))
        listed = read_ids(table, profile, region)
        for _ in listed:
            if not has_consent:
                break  # the first rows tell the kind
        refused = np.sort(np.concatenate([np.empty(0, DIGEST), *listed.withheld]))
        return cls(profile, region, listed.kind, refused)

    def refuses(self, user: str) -> bool:
        if not len(self.refused) or (found := identify(user, self.profile, self.region, self.kind)) is None:
            return False
        wanted = np.void(found.digest)
        at = int(self.refused.searchsorted(wanted))
        return at < len(self.refused) and bool(self.refused[at] == wanted)
