"""Tasks between a run and the sellers: their adoptions come in, and published menus go out."""

from dataclasses import dataclass
from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks import saved_results
from liftworks.menus.recommendation import Recommendation
from liftworks.online import publications
from liftworks.online.database import OnlineStore
from liftworks.online.history import with_adoptions
from liftworks.registry.versions import ModelVersion
from liftworks.reports.figures import count
from liftworks.tables import write_dataset
from liftworks.tasks.campaigns.data import Prepared


@dataclass(frozen=True, kw_only=True)
class _Amended(Prepared):
    original: Prepared  # with the user's own campaigns table, which is what a publication records


def apply_adoptions(prepared: Prepared) -> Prepared:
    return _apply_adoptions(prepared) if OnlineStore.exists() else prepared


@task(name="Take in sellers' adoptions", cache_policy=NO_CACHE)
def _apply_adoptions(prepared: Prepared) -> Prepared:
    dataset, folder = prepared.open(), prepared.folder
    adopted = with_adoptions(OnlineStore(), dataset)
    if adopted.dataset is not dataset:
        write_dataset(adopted.dataset, folder := folder.with_name("data-with-adoptions"))
    return _Amended(folder, prepared.origin, adopted.current, tuple(adopted.lines), original=prepared)


def adoptions_left_out(prepared: Prepared) -> list[str]:
    """For `prepare`. Written into its tables, an adoption would pass for the user's own row, and outlive an undo."""
    if not OnlineStore.exists():
        return []
    adopted = with_adoptions(OnlineStore(), prepared.open())
    line = "Sellers' adoptions are not in these tables. `recommend` and `train` add them, as they stand at the time."
    return [line] if adopted.current or adopted.dataset is not prepared.open() else []


def check_publishable(prepared: Prepared, version: ModelVersion | None) -> None:
    """Before any training. It is checked again as the menus are published."""
    publications.check_publishable(OnlineStore(), prepared.open(), _is_simulated(prepared, version))


@task(name="Publish the menus", cache_policy=NO_CACHE)
def publish(recommendation: Recommendation, prepared: Prepared, version: ModelVersion, model: Path) -> list[str]:
    store = OnlineStore()
    before = publications.live(store)
    original = prepared.original if isinstance(prepared, _Amended) else prepared
    current = recommendation.request.current
    now = publications.publish(
        store,
        recommendation,
        prepared.open(),
        model,
        source=prepared.source,
        model_name=f"{version.name} version {version.number}",
        simulated=_is_simulated(prepared, version),
        campaigns=original.open().campaigns,
        stated={shop: menu for shop, menu in current.items() if menu != prepared.adopted.get(shop)},
    )
    saved_results.note("publication", "the published menus, which sellers now see")
    lines = [f"Published: the sellers of {count(len(recommendation.advice), 'shop')} now see these menus."]
    if before:
        lines.append(f"They replace {publications.describe(before)}.")
    if lapsed := publications.lapsed(store, now):
        lines.append(
            f"By their end dates, the campaigns of {count(len(lapsed), 'shop')}, such as {lapsed[0]!r}, are over, so "
            "quotes give no discount there. Leave `end` empty for a campaign that still runs."
        )
    if not before or before.market != now.market:
        lines.append("`liftworks web links --out links.csv` makes each seller's link.")
    return lines


def shows_real_menus() -> bool:
    return OnlineStore.exists() and (shown := publications.live(OnlineStore())) is not None and not shown.simulated


def still_shown() -> list[str]:
    shown = publications.live(OnlineStore()) if OnlineStore.exists() else None
    return [f"Not published, as there was no --publish. Sellers see {publications.describe(shown)}."] if shown else []


def _is_simulated(prepared: Prepared, version: ModelVersion | None) -> bool:
    return prepared.open().simulated or (version is not None and version.simulated)
