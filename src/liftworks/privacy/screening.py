"""What a match leaves with the publisher, and the screening of users by it.

audience = Audience.load(Path("match"))
if audience.screen("jo@example.com").passed: ...
"""

import secrets
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pybloom_live import BloomFilter

from liftworks.errors import InputError
from liftworks.files import staged
from liftworks.privacy import audience_files, rules
from liftworks.privacy.aes import KEY_BYTES, Aes
from liftworks.privacy.audience_files import KEY_FILE, PUBLIC_FILES
from liftworks.privacy.filters import BATCH, filled_filter, holds
from liftworks.privacy.rules import RULES, Rule, Verdict
from liftworks.privacy.spool import Spool, in_batches
from liftworks.tables.digest import DIGEST, Digests
from liftworks.tables.ids import KINDS, Digested, Kind, Profile, Status, digester, id_batches, shared_kind
from liftworks.tables.output import write_csv_pieces
from liftworks.tables.user_ids.phones import NationalFirst

__all__ = ["FALSE_POSITIVE_RATE", "KEY_FILE", "LIFETIME", "PUBLIC_FILES", "RULES", "Audience", "Rule", "Verdict"]

FALSE_POSITIVE_RATE = 1e-6
LIFETIME = timedelta(days=30)
KIND_WORDS = {"id": "plain ids", "email": "e-mail addresses", "phone": "phone numbers", "digits": "numbers"}

_MIN_RATE, _MAX_RATE = 1e-12, 0.1
_SETTINGS = "kind", "profile", "region", "false_positive_rate", "too_few_targeted"


@dataclass(frozen=True, eq=False)
class Audience:
    """Bloom filters of the users to target and to block. Make one with `build` or `load`; threads may share it.

    The filters hold keyed hashes, so only the holder of `key` can test an id. `targeting` is None if there was no such
    list, or if it matched too few users, which `too_few_targeted` tells. `refused` holds the publisher's own users
    who have not agreed to ads, if there are any. They pass under no rule.
    """

    targeting: BloomFilter | None
    non_targeting: BloomFilter
    too_few_targeted: bool
    kind: Kind
    profile: Profile
    region: str
    false_positive_rate: float
    expires: datetime
    key: bytes = field(repr=False)
    refused: BloomFilter | None = None
    _thread: threading.local = field(default_factory=threading.local, init=False, repr=False)

    @classmethod
    def build(
        cls,
        targeting: Digests | Spool | None,
        non_targeting: Digests | Spool | None,
        *,
        kind: Kind,
        profile: Profile,
        region: str = "",
        min_size: int = 0,
        false_positive_rate: float = FALSE_POSITIVE_RATE,
        lifetime: timedelta = LIFETIME,
        refused: Digests | Spool | None = None,
    ) -> Self:
        """From each list's matched digests, or None where there was no list, under a fresh key.

        A targeting match under `min_size` gets no filter, since it would single users out.
        """
        if not _MIN_RATE <= false_positive_rate <= _MAX_RATE:
            raise InputError(
                f"The false-positive rate must be from {_MIN_RATE} to {_MAX_RATE}, and is {false_positive_rate}."
            )
        key = secrets.token_bytes(KEY_BYTES)

        def bloom(digests: Digests | Spool) -> BloomFilter:
            return filled_filter(map(Aes(key).encrypt, in_batches(digests, BATCH)), len(digests), false_positive_rate)

        too_few = targeting is not None and len(targeting) < min_size
        wanted = None if targeting is None or too_few else bloom(targeting)
        blocked = bloom(np.empty(0, DIGEST) if non_targeting is None else non_targeting)
        expires = datetime.now(UTC).replace(microsecond=0) + lifetime
        refusers = bloom(refused) if refused is not None and len(refused) else None
        return cls(wanted, blocked, too_few, kind, profile, region, false_positive_rate, expires, key, refusers)

    @classmethod
    def load(cls, folder: Path | str, key_file: Path | str | None = None) -> Self:
        """Open what `save` wrote. Filters that come from the registry need the `key_file` of their match."""
        folder = Path(folder)
        try:
            record, filters, key = audience_files.read(folder, Path(key_file or folder / KEY_FILE))
            settings = {name: record[name] for name in _SETTINGS}
            if record["format"] == 1 or record["national_first"]:
                settings["region"] = NationalFirst(settings["region"])
            expires = datetime.fromisoformat(record["expires"]).astimezone(UTC)
            matches = filters.get("targeting"), filters["non_targeting"]
            return cls(*matches, **settings, expires=expires, key=key, refused=filters.get("refused"))
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"The audience in {folder} is damaged. Run the match again.") from None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"{self.kind!r} is not a kind of id. Choose from {', '.join(KINDS)}.")
        digester(self.profile, self.kind, self.region)  # which checks the other two

    def save(self, folder: Path) -> None:
        """Write PUBLIC_FILES, which are fit for the registry, and KEY_FILE, which is for its owner's eyes only."""
        description = {name: getattr(self, name) for name in _SETTINGS} | {"expires": self.expires.isoformat()}
        description["national_first"] = isinstance(self.region, NationalFirst)
        audience_files.write(folder, description, self._filters(), self.key)

    @property
    def sizes(self) -> dict[str, int]:
        """How many users are in `non_targeting` and, if they exist, in `targeting` and `refused`."""
        return {name: len(bloom) for name, bloom in self._filters().items()}

    @property
    def expired(self) -> bool:
        return datetime.now(UTC) >= self.expires

    def rule(self, asked: Rule | None = None) -> Rule:
        """The rule asked for, or else the default, provided that these filters can answer it."""
        # A targeting list that matched too few still sets the default: the other would pass nearly everyone.
        rule = asked or ("targeted" if self.targeting is not None or self.too_few_targeted else "unblocked")
        if rule not in RULES:
            raise InputError(f"{rule!r} is not a rule. Choose from {', '.join(RULES)}.")
        if self.too_few_targeted and rule != "unblocked":
            raise InputError(
                f"The rule {rule!r} needs a targeting filter, and the targeting list matched too few users for one. "
                "Match a longer list, or choose the rule 'unblocked' to pass everyone who is not blocked."
            )
        if self.targeting is None and rule == "targeted":
            raise InputError("This match had no targeting list. Match one, or choose the rule 'unblocked'.")
        return rule

    def screen(self, user: str, rule: Rule | None = None) -> Verdict:
        """One user, by an id of the audience's kind, plain or hashed. An expired audience passes nobody."""
        rule = self.rule(rule)
        if self.expired:
            return rules.EXPIRED
        keyed = self._keyed(user)
        if isinstance(keyed, Status):
            return rules.UNUSABLE[keyed]
        if self.refused is not None and keyed in self.refused:
            return rules.NO_CONSENT
        targeted = rule != "unblocked" and self.targeting is not None and keyed in self.targeting
        any_blocked = len(self.non_targeting) > 0
        return rules.decide(rule, targeted, any_blocked and keyed in self.non_targeting, any_blocked)

    def refuses(self, user: str) -> bool:
        """Whether the user is one without consent. That outlasts the filters' expiry."""
        return self.refused is not None and isinstance(keyed := self._keyed(user), str) and keyed in self.refused

    def screen_list(self, path: Path, rule: Rule | None = None) -> Iterator[pd.DataFrame]:
        """Every row of an id list in order, as batches of `id` (as written), `passed` (0 or 1) and `reason`."""
        rule = self.rule(rule)
        for text, digested, rows, _ in id_batches(path, self.profile, self.region, self.kind):
            if not shared_kind(digested.kind, self.kind):
                raise InputError(
                    f"{path} holds {KIND_WORDS[digested.kind]}, and the audience was matched on "
                    f"{KIND_WORDS[self.kind]}. Screen a list of those, or match again on this kind."
                )
            yield self._verdicts(digested, rows, len(text), rule).assign(id=text.array)[["id", "passed", "reason"]]

    def screen_file(self, path: Path, out: Path, rule: Rule | None = None) -> Counter[Verdict]:
        """Write `screen_list` to a CSV file, and return how many rows got each verdict."""
        if out.exists() and path.exists() and out.samefile(path):
            raise InputError(f"{out} is the list to be screened. Choose another name for the output.")
        counts: Counter[Verdict] = Counter()

        def counted() -> Iterator[pd.DataFrame]:
            for batch in self.screen_list(path, rule):
                for (passed, reason), count in batch.value_counts(["passed", "reason"]).items():
                    counts[Verdict(bool(passed), reason)] += count
                yield batch

        with staged(out.parent) as scratch:
            write_csv_pieces(counted(), scratch / out.name)
        return counts

    def _keyed(self, user: str) -> str | Status:
        if not hasattr(self._thread, "aes"):
            self._thread.digest, self._thread.aes = digester(self.profile, self.kind, self.region), Aes(self.key)
        digest = self._thread.digest(user)
        return digest if isinstance(digest, Status) else self._thread.aes.encrypt_one(digest).hex()

    def _filters(self) -> dict[str, BloomFilter]:
        named = {"targeting": self.targeting, "non_targeting": self.non_targeting, "refused": self.refused}
        return {name: bloom for name, bloom in named.items() if bloom is not None}

    def _verdicts(self, digested: Digested, rows: NDArray[np.intp], count: int, rule: Rule) -> pd.DataFrame:
        """A user with several ids is in a filter if any of them is."""
        keyed = Aes(self.key).encrypt(digested.values)

        def of_rows(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
            return np.bincount(rows[flags], minlength=count) > 0

        cases = of_rows(digested.valid & holds(self.non_targeting, keyed)).astype(int)
        if rule != "unblocked" and self.targeting is not None:
            cases += 2 * of_rows(digested.valid & holds(self.targeting, keyed))
        statuses = np.where(of_rows(digested.valid), Status.VALID, digested.status[:count])
        if self.refused is not None:
            statuses[of_rows(digested.valid & holds(self.refused, keyed))] = Status.NO_CONSENT
        both = False, True
        any_blocked = len(self.non_targeting) > 0
        verdicts = [rules.decide(rule, targeted, blocked, any_blocked) for targeted in both for blocked in both]
        for status, verdict in rules.UNUSABLE.items():
            cases[statuses == status] = len(verdicts)
            verdicts.append(verdict)
        table = pd.DataFrame([rules.EXPIRED] * len(verdicts) if self.expired else verdicts)
        return table.astype({"passed": "int8"}).take(cases).reset_index(drop=True)
