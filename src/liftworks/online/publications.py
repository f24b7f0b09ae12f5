"""The one recommendation that sellers see. Only `publish` and `withdraw` change it."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path

import pandas as pd
from filelock import FileLock

from liftworks.errors import InputError
from liftworks.menus.recommendation import Recommendation
from liftworks.online import calendars
from liftworks.online.calendars import DAY, Calendar, Market, Running
from liftworks.online.database import OnlineStore
from liftworks.online.listings import Listing, LiveShop, Publication, shared_terms
from liftworks.online.markets import MarketSignature, market_of
from liftworks.tables import Dataset, write_dataset
from liftworks.tiers import Menu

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
    campaigns: pd.DataFrame | None = None,
    stated: Mapping[str, Menu] | None = None,
    today: date | None = None,
) -> Publication:
    """Show sellers this plan from now on. `model` is the folder of the model that made it.

    If adoptions were entered in the dataset, `campaigns` is the user's own table. `stated` has the menus of --current.
    """
    rows = calendars.rows_by_shop(dataset.campaigns if campaigns is None else campaigns)
    today, stated = today or date.today(), stated or {}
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
            before, now = calendars.of_market(store, publication.market), {}
            for shop in (listing.shop_id for listing in listings):
                now[shop] = before.get(shop, Calendar()).with_table(
                    rows[shop], today, shop not in dataset.unexplained_shops
                )
                if shop in stated:
                    now[shop] = now[shop].with_current(stated[shop], max(today, publication.last_day + DAY))
            calendars.save_tables(store, Market(publication.market, simulated), now.items())
    return publication


def lapsed(store: OnlineStore, publication: Publication) -> list[str]:
    """The shops that are compared with a campaign, but whose table gives them none tomorrow."""
    shops, day = calendars.of_market(store, publication.market), max(date.today(), publication.last_day) + DAY
    had_one = store.rows("SELECT shop_id FROM listings WHERE json_array_length(record, '$.current') ORDER BY shop_id")
    return [shop for (shop,) in had_one if shops[shop].on(day) == Running((), "campaigns")]


def withdraw(store: OnlineStore) -> Publication:
    """Offer sellers nothing. Their shops' calendars and their links still hold."""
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
