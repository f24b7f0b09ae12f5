"""The one recommendation that sellers see. Only `publish` and `withdraw` change it."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from liftworks.errors import InputError
from liftworks.menus.recommendation import Recommendation
from liftworks.online.database import OnlineStore
from liftworks.online.listings import Listing, LiveShop, Publication, shared_terms
from liftworks.online.markets import MarketSignature, market_of
from liftworks.tables import Dataset, write_dataset

_REMEDY = "Leave out --publish, or run `liftworks web withdraw` first."


def live(store: OnlineStore) -> Publication | None:
    return _publication(row["record"]) if (row := store.row("SELECT record FROM publication")) else None


def require_live(store: OnlineStore) -> Publication:
    if (publication := live(store)) is None:
        raise InputError("No menus are published. Run `liftworks campaigns recommend DATA --out DIR --publish`.")
    return publication


def live_shop(store: OnlineStore, shop_id: str) -> LiveShop | None:
    row = store.row("SELECT p.record, l.record FROM publication p, listings l WHERE l.shop_id = ?", shop_id)
    return LiveShop(_publication(row[0]), Listing.model_validate_json(row[1])) if row else None


def shop_ids(store: OnlineStore) -> list[str]:
    return [row[0] for row in store.rows("SELECT shop_id FROM listings ORDER BY shop_id")]


def describe(publication: Publication) -> str:
    data = f"{'SIMULATED data ' * publication.simulated}{publication.source!r} to {publication.last_day}"
    return f"the menus of {data}, by {publication.model}, published {publication.published_at:%Y-%m-%d %H:%M} UTC"


def folder_of(store: OnlineStore, publication_id: str) -> Path:
    """Holds the `data` and the `model` by which sellers' own menus are valued."""
    return store.folder / "published" / publication_id


def check_publishable(store: OnlineStore, dataset: Dataset, simulated: bool) -> None:
    """Menus replace only those of the same market, or simulated ones. `simulated` covers the model too."""
    if (shown := live(store)) is None or shown.simulated:
        return
    if simulated:
        raise InputError(f"These menus would be SIMULATED, and sellers see {describe(shown)}. {_REMEDY}")
    if market_of(store, dataset) != shown.market:
        raise InputError(
            f"Sellers see {describe(shown)}. This data does not agree with that on the last eight weeks, or has none "
            f"of those days, so it may be another marketplace's. {_REMEDY}"
        )
    if dataset.last_day.date() < shown.last_day:
        raise InputError(f"This data ends on {dataset.last_day:%Y-%m-%d}, and sellers see {describe(shown)}. {_REMEDY}")


def publish(
    store: OnlineStore,
    recommendation: Recommendation,
    dataset: Dataset,
    model: Path,
    *,
    source: str,
    model_name: str,
    simulated: bool,
) -> Publication:
    """Show sellers this plan from now on. `model` is the folder of the model that made it."""
    listings = [Listing.of(advice, recommendation.request) for advice in recommendation.advice]
    signature, name = MarketSignature.of(dataset).model_dump_json(), secrets.token_hex(8)
    with _alone(store):
        check_publishable(store, dataset, simulated)
        market, folder = market_of(store, dataset), folder_of(store, name)
        write_dataset(dataset, folder / "data")
        shutil.copytree(model, folder / "model")
        with store.transaction():
            market = store.execute("REPLACE INTO markets VALUES (?, ?)", market, signature).lastrowid
            publication = Publication(
                id=name,
                market=market or 0,
                published_at=datetime.now(UTC).replace(microsecond=0),
                source=source,
                last_day=dataset.last_day.date(),
                model=model_name,
                simulated=simulated,
                rules=recommendation.request.binding(recommendation.rules),
                request=shared_terms(recommendation),
            )
            _clear(store)
            store.execute("INSERT INTO publication VALUES (?, ?)", name, publication.model_dump_json())
            store.execute_many(
                "INSERT INTO listings VALUES (?, ?)", [(each.shop_id, each.model_dump_json()) for each in listings]
            )
    return publication


def withdraw(store: OnlineStore) -> Publication:
    """Show sellers nothing. Their adoptions and links are kept, and hold again when their market is published."""
    with _alone(store):
        publication = require_live(store)
        with store.transaction():
            _clear(store)
    return publication


@contextmanager
def _alone(store: OnlineStore) -> Iterator[None]:
    """However the block ends, only the live menus' files are left."""
    with FileLock(store.folder / "publishing.lock"):
        try:
            yield
        finally:
            _sweep(store)


def _clear(store: OnlineStore) -> None:
    store.execute("DELETE FROM publication")
    store.execute("DELETE FROM listings")


def _sweep(store: OnlineStore) -> None:
    shown = live(store)
    for folder in (store.folder / "published").glob("*"):
        if shown is None or folder.name != shown.id:
            shutil.rmtree(folder, ignore_errors=True)


@lru_cache(maxsize=2)
def _publication(record: str) -> Publication:
    return Publication.model_validate_json(record)
