"""Each advertiser's champion filters and model, and CVR. `refresh` does all the loading, so no request waits for it."""

import gc
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

from liftworks.jobs.runtime.error_reports import cause_of
from liftworks.online import conversion_rates, serving_config
from liftworks.online.champion_cache import ChampionCache
from liftworks.online.database import OnlineStore
from liftworks.online.loaded_advertisers import ClickModel, Filters, LoadedAdvertiser, label
from liftworks.online.serving_config import Advertiser, Trial

if TYPE_CHECKING:  # MLflow and torch are loaded only once an advertiser needs them
    from liftworks.online.federation import Federation
    from liftworks.registry.versions import ModelVersion

CLOSE_SECONDS = 3
LINK_SECONDS = 60  # after which the publisher's own model is not kept waiting for an advertiser

log = logging.getLogger("liftworks")


class Champions:
    """One thread calls `refresh`, and any may read `served` and `trial`."""

    def __init__(self, store: OnlineStore) -> None:
        self._store, self._champion_cache = store, ChampionCache()
        self.served = {entry.name: LoadedAdvertiser(entry) for entry in serving_config.advertisers(store)}
        self.trial: Trial | None = serving_config.trial(store)
        self._first_loaded: float | None = None

    @property
    def ready(self) -> bool:
        """Whether the first filters and models are loaded, and the advertisers linked or known to be absent."""
        if self._first_loaded is None:
            return False
        linking = any(each.shared_users is None and not each.problem for each in self._federations())
        if not linking:
            self._first_loaded = -LINK_SECONDS  # later models load beside those that serve
        return time.monotonic() - self._first_loaded >= LINK_SECONDS

    def refresh(self) -> None:
        """Whatever cannot be loaded leaves its predecessor in place, and is tried again the next time."""
        self.trial, entries = serving_config.trial(self._store), serving_config.advertisers(self._store)
        before = self._federations()
        self.served = {entry.name: self.served.get(entry.name, LoadedAdvertiser(entry)) for entry in entries}
        for entry in entries:
            self._put(_with_rate(self.served[entry.name], self._store))
        if entries:
            self._champion_cache.look()
        # All filters first, since a model can take seconds to load.
        for entry in entries:
            self._put(
                _after(_with_filters, _under(self.served[entry.name], entry), self._champion_cache, "filter_problem")
            )
        for entry in entries:
            self._put(_after(_with_model, self.served[entry.name], self._champion_cache, "model_problem"))
        for federation in before - self._federations():
            federation.close()
        if self._first_loaded is None:
            self._first_loaded = time.monotonic()

    def close(self) -> None:
        for wait in (0, CLOSE_SECONDS):
            for federation in self._federations():
                federation.close(wait)

    def _put(self, served: LoadedAdvertiser) -> None:
        self.served = self.served | {served.entry.name: served}

    def _federations(self) -> set["Federation"]:
        return {federation for served in self.served.values() for federation in served.federations()}


def _under(served: LoadedAdvertiser, entry: Advertiser) -> LoadedAdvertiser:
    """With new terms. Only an earlier version of the same audience may stand in for one that fails to load."""
    filters = served.filters if entry.audience == served.entry.audience else None
    served = replace(served, entry=entry, filters=filters)
    return served if entry.model else replace(served, model=None, successor=None)


def _after(
    step: Callable[[LoadedAdvertiser, ChampionCache], LoadedAdvertiser],
    served: LoadedAdvertiser,
    incumbent: ChampionCache,
    field: Literal["filter_problem", "model_problem"],
) -> LoadedAdvertiser:
    outcome: dict[str, Any] = {field: ""}
    try:
        served = step(served, incumbent)
    except Exception as error:
        outcome[field] = cause_of(error)
        if outcome[field] != getattr(served, field):
            log.warning("%s: %s", served.entry.name, outcome[field])
    return replace(served, **outcome)


def _with_rate(served: LoadedAdvertiser, store: OnlineStore) -> LoadedAdvertiser:
    rate, problem = conversion_rates.current(store, served.entry.name)
    if rate and rate != served.rate:
        log.info("%s: %s", served.entry.name, rate.describe())
    if problem and problem != served.rate_problem:
        log.warning("%s: %s", served.entry.name, problem)
    return replace(served, rate=rate, rate_problem=problem)


def _with_filters(served: LoadedAdvertiser, incumbent: ChampionCache) -> LoadedAdvertiser:
    if not served.entry.audience:
        return served
    from liftworks.registry import audiences

    version = incumbent.audience(served.entry.audience)
    if served.filters and served.filters.version == version:
        return served
    filters = Filters(version, audiences.load(version))
    _loaded(served, version)
    return replace(served, filters=filters)


def _with_model(served: LoadedAdvertiser, incumbent: ChampionCache) -> LoadedAdvertiser:
    if not served.entry.model:
        return served
    wanted = incumbent.model(served.entry.model), (served.entry, date.today())
    if served.model and (served.model.version, served.model.opened_for) == wanted:
        return replace(served, successor=None)
    successor = served.successor
    if not successor or (successor.version, successor.opened_for) != wanted:
        successor = _click_model(served, *wanted)
    if served.model and _is_linked(served.model) and not _takes_over(successor):
        return replace(served, successor=successor)
    return replace(served, model=successor, successor=None)


def _takes_over(successor: ClickModel) -> bool:
    """A link that could not be renewed is dropped all the same: the advertiser may have withdrawn its table."""
    return _is_linked(successor) or bool(successor.federation.problem)


def _is_linked(model: ClickModel) -> bool:
    return model.federation.shared_users is not None


def _click_model(served: LoadedAdvertiser, version: "ModelVersion", opened_for: tuple[Advertiser, date]) -> ClickModel:
    import torch

    from liftworks.models.feddnn.halves import PublisherHalf
    from liftworks.online.features import RequestEncoder
    from liftworks.online.federation import Federation
    from liftworks.registry import versions

    torch.set_num_threads(1)  # a few rows cannot be shared out
    half = PublisherHalf.load(versions.fetch(version))
    encoder = RequestEncoder(half.encoder)
    half.score(encoder.encode([{}])[0])  # the first call is slow
    _loaded(served, version)
    federation = Federation(served.entry, serving_config.serving_plan(served.entry, version), half)
    return ClickModel(version, half, encoder, federation, opened_for)


def _loaded(served: LoadedAdvertiser, version: "ModelVersion") -> None:
    log.info("%s: loaded %s.", served.entry.name, label(version))
    gc.freeze()  # or a request now and then waits while the libraries' objects are searched for garbage
