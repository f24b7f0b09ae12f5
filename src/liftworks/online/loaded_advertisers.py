"""An advertiser as a request finds it: its terms, and the filters, model and CVR that `champions` has loaded."""

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from liftworks.errors import InputError
from liftworks.online.conversion_rates import ConversionRate
from liftworks.online.identities import Identity, identify
from liftworks.online.reasons import NO_CVR, NO_FILTER, NOT_SCREENED
from liftworks.online.serving_config import Advertiser
from liftworks.privacy import rules
from liftworks.privacy.rules import Verdict
from liftworks.privacy.screening import Audience

if TYPE_CHECKING:  # MLflow and torch are loaded only once an advertiser needs them
    from liftworks.models.feddnn.halves import PublisherHalf
    from liftworks.online.features import RequestEncoder
    from liftworks.online.federation import Federation
    from liftworks.registry.versions import ModelVersion


@dataclass(frozen=True)
class Filters:
    version: "ModelVersion"
    audience: Audience


@dataclass(frozen=True)
class ClickModel:
    version: "ModelVersion"
    half: "PublisherHalf"
    encoder: "RequestEncoder"
    federation: "Federation"
    opened_for: tuple[Advertiser, date]  # the link is made anew each day, which brings in both sides' new users


@dataclass(frozen=True)
class LoadedAdvertiser:
    """It never changes: `Champions.refresh` puts another in its place."""

    entry: Advertiser
    filters: Filters | None = None
    model: ClickModel | None = None
    successor: ClickModel | None = None  # takes over once it has connected, or has failed to
    rate: ConversionRate | None = None
    filter_problem: str = ""
    model_problem: str = ""
    rate_problem: str = ""

    def screen(self, user: str) -> Verdict:
        if not self.entry.audience:
            return NOT_SCREENED
        try:
            return self.filters.audience.screen(user, self.entry.rule) if self.filters else NO_FILTER
        except InputError:  # these filters cannot answer the rule
            return NO_FILTER

    def blocks(self, user: str) -> bool | None:
        """Whether the non-targeting filter holds the user, if that can be told."""
        verdict = self.filters.audience.screen(user, "unblocked") if self.filters else None
        return {rules.BLOCKED: True, rules.NOT_BLOCKED: False, None: None}.get(verdict)

    def refuses(self, user: str) -> bool:
        return self.filters is not None and self.filters.audience.refuses(user)

    def identify(self, user: str) -> Identity | None:
        """None for a user without a usable id or without consent, and while that cannot be told."""
        users = self.model.federation.users if self.model else None
        audience = self.filters.audience if self.filters else None
        ids = audience if self.entry.audience else users
        if ids is None or self.refuses(user) or (users and users.refuses(user)):
            return None
        return identify(user, ids.profile, ids.region, ids.kind)

    def cvr(self) -> float | Verdict:
        """What prices a bid for an action, or why it is rejected."""
        return self.rate.usable() if self.rate else NO_CVR

    @property
    def simulated(self) -> bool:
        made_up = (part.version.tags.get("simulated") == "True" for part in (self.filters, self.model) if part)
        return any(made_up) or bool(self.rate and self.rate.simulated)

    @property
    def problems(self) -> list[str]:
        found = [self.filter_problem, self.model_problem, self.model.federation.problem if self.model else ""]
        if self.filters:
            try:
                self.filters.audience.rule(self.entry.rule)
            except InputError as error:
                found.append(str(error))
            if self.filters.audience.expired:
                found.append(f"The filters of {self.entry.audience} have expired, and pass nobody. Match again.")
        elif self.entry.audience:
            found.append(f"The filters of {self.entry.audience} have yet to load, so nobody passes.")
        if self.entry.model and not self.model:
            found.append(f"The model {self.entry.model} has yet to load, so only ads with their own ctr are ranked.")
        found += [self.rate_problem, self.rate.problem if self.rate else ""]
        return list(filter(None, found))

    def federations(self) -> set["Federation"]:
        return {model.federation for model in (self.model, self.successor) if model}


def label(version: "ModelVersion") -> str:
    return f"{version.name} version {version.number}"
