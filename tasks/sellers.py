"""Tasks between a run and the sellers: their adoptions come in, and published menus go out."""

from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from liftworks import kept
from liftworks.menus.plan import Plan
from liftworks.online import publications
from liftworks.online.database import Store
from liftworks.online.history import with_adoptions
from liftworks.registry.versions import ModelVersion
from liftworks.tables import write_dataset
from liftworks.tasks.data import Prepared


def take_in_adoptions(prepared: Prepared) -> Prepared:
    return _take_in_adoptions(prepared) if Store.exists() else prepared


@task(name="Take in sellers' adoptions", cache_policy=NO_CACHE)
def _take_in_adoptions(prepared: Prepared) -> Prepared:
    dataset, folder = prepared.open(), prepared.folder
    adopted = with_adoptions(Store(), dataset)
    if adopted.dataset is not dataset:
        write_dataset(adopted.dataset, folder := folder.with_name("data-with-adoptions"))
    return Prepared(folder, prepared.origin, adopted.current, tuple(adopted.lines))


def adoptions_left_out(prepared: Prepared) -> list[str]:
    """For `prepare`. Written into its tables, an adoption would pass for the user's own row, and outlive an undo."""
    if not Store.exists():
        return []
    adopted = with_adoptions(Store(), prepared.open())
    line = "Sellers' adoptions are not in these tables. `recommend` and `train` add them, as they stand at the time."
    return [line] if adopted.current or adopted.dataset is not prepared.open() else []


def check_publishable(prepared: Prepared, version: ModelVersion | None) -> None:
    """Before any training. It is checked again as the menus are published."""
    publications.check_publishable(Store(), prepared.open(), _is_simulated(prepared, version))


@task(name="Publish the menus", cache_policy=NO_CACHE)
def publish(plan: Plan, prepared: Prepared, version: ModelVersion, model: Path) -> list[str]:
    store = Store()
    before = publications.live(store)
    now = publications.publish(
        store,
        plan,
        prepared.open(),
        model,
        source=prepared.source,
        model_name=f"{version.name} version {version.number}",
        simulated=_is_simulated(prepared, version),
    )
    kept.note("publication", "the published menus, which sellers now see")
    lines = [f"Published: the sellers of {len(plan.advice):,} shops now see these menus."]
    if before:
        lines.append(f"They replace {publications.describe(before)}.")
    if not before or before.market != now.market:
        lines.append("`liftworks web links --out links.csv` makes each seller's link.")
    return lines


def shows_real_menus() -> bool:
    return Store.exists() and (shown := publications.live(Store())) is not None and not shown.simulated


def still_shown() -> list[str]:
    shown = publications.live(Store()) if Store.exists() else None
    return [f"Not published, as there was no --publish. Sellers see {publications.describe(shown)}."] if shown else []


def _is_simulated(prepared: Prepared, version: ModelVersion | None) -> bool:
    return prepared.open().simulated or (version is not None and version.simulated)
