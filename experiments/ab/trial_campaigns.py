"""The campaign rows that carry a trial out, and the user's own table with those put in."""

from collections.abc import Mapping

import pandas as pd

from liftworks.experiments.ab.order_sums import DAY
from liftworks.experiments.ab.plan import MenuPlan
from liftworks.tables import Dataset
from liftworks.tables.market.campaign_arms import ARM, HASH_RANGE
from liftworks.tables.market.tier_columns import columns_of, tiers_in
from liftworks.tiers import Menu, as_written

_COLUMNS = ["shop_id", "start", "end", "threshold", "discount"]


def campaign_tables(
    dataset: Dataset, plan: MenuPlan, spells: pd.DataFrame, adopted: Mapping[str, Menu]
) -> dict[str, pd.DataFrame]:
    rows = _trial_rows(plan, spells)
    own = [*_around(dataset.campaigns, plan, adopted), *_around(dataset.campaign_arms, plan, {})]
    return {"campaigns": _in_money(rows), "all_campaigns": _in_money(pd.concat([*own, rows]))}


def _trial_rows(plan: MenuPlan, spells: pd.DataFrame) -> pd.DataFrame:
    """The controls' rows are there too, since no row means no campaign."""
    rows, began, turn = [], pd.Timestamp(plan.start), plan.turn_days * DAY
    for spell in spells.to_dict("records"):
        shop, arm, start, end = spell["shop_id"], spell["arm"], pd.Timestamp(spell["start"]), pd.Timestamp(spell["end"])
        hash_range = spell[HASH_RANGE] if pd.notna(spell.get(HASH_RANGE)) else None
        firsts = pd.date_range(start, end, freq=turn) if len(plan.menus[shop][arm]) > 1 else [start]
        for first, following in zip(firsts, [*firsts[1:], end + DAY], strict=True):
            tiers = plan.menu(shop, arm, (first - began) // turn) or ((0, 0),) * bool(hash_range)
            rows += [
                (shop, first, following - DAY, arm if HASH_RANGE in spell else None, hash_range, tier) for tier in tiers
            ]
    return _with_tiers(rows, ["shop_id", "start", "end", ARM, HASH_RANGE])


def _with_tiers(rows: list[tuple], names: list[str]) -> pd.DataFrame:
    """From rows that end with their tier."""
    return pd.DataFrame([row[:-1] for row in rows], columns=names).assign(**columns_of(row[-1] for row in rows))


def _around(campaigns: pd.DataFrame, plan: MenuPlan, adopted: Mapping[str, Menu]) -> list[pd.DataFrame]:
    """The user's own rows, with the trial's days cut out of those of its shops. Adopted menus resume after it."""
    day_before, day_after = pd.Timestamp(plan.start) - DAY, pd.Timestamp(plan.end) + DAY
    in_trial = campaigns["shop_id"].isin(plan.menus)
    rows = campaigns[in_trial]
    earlier, later = rows[rows["start"] <= day_before], rows[~(rows["end"] < day_after)]
    earlier = earlier.assign(end=earlier["end"].fillna(day_before).clip(upper=day_before))
    later = later[~later["shop_id"].isin(adopted) | (later["start"] >= day_after)]
    resumed = [(shop, day_after, pd.NaT, tier) for shop, menu in adopted.items() for tier in menu]
    return [
        campaigns[~in_trial],
        earlier,
        later.assign(start=later["start"].clip(lower=day_after)),
        _with_tiers(resumed, _COLUMNS[:3]).astype(campaigns.dtypes[_COLUMNS]),
    ]


def _in_money(rows: pd.DataFrame) -> pd.DataFrame:
    days = {name: pd.to_datetime(rows[name]).dt.strftime("%Y-%m-%d") for name in ("start", "end")}
    tiers = tiers_in(rows.astype({"threshold": "int64", "discount": "int64"}))
    cells = pd.DataFrame(map(as_written, tiers), columns=["threshold", "discount", "kind", "cap"])
    names = _COLUMNS + [ARM, HASH_RANGE] * bool(rows[HASH_RANGE].notna().any())
    names += ["kind", "cap"] * any(tier.kind != "amount" for tier in tiers)
    rows = rows.assign(**days).reset_index(drop=True).assign(**cells)
    return rows[names].sort_values(["shop_id", "start", "threshold"], ignore_index=True)
