"""The menus that sellers adopted on their page, as a trial needs them."""

from dataclasses import replace

from liftworks.online.database import OnlineStore
from liftworks.online.history import has_choices, with_adoptions
from liftworks.tables import Dataset
from liftworks.tables.market.spells import spells
from liftworks.tables.trials.shop_log import ShopLog
from liftworks.tiers import Menu


def current_menus(dataset: Dataset) -> dict[str, Menu]:
    """Of the shops whose menu now is not the one in the campaigns table."""
    if not OnlineStore.exists():
        return {}
    adopted, day = with_adoptions(OnlineStore(), dataset), dataset.last_day
    own, amended = (spells(each.campaigns, dataset.shop_ids, day, day) for each in (dataset, adopted.dataset))
    now = dict(zip(amended["shop_id"], amended["menu"], strict=True)) | adopted.current
    return {shop: now[shop] for shop, menu in zip(own["shop_id"], own["menu"], strict=True) if now[shop] != menu}


def amended(log: ShopLog) -> ShopLog:
    """With the adoptions, and the trials that were started on the web app, entered in its campaigns."""
    if not OnlineStore.exists() or not has_choices(store := OnlineStore()):
        return log
    daily_revenue = replace(log.daily_revenue(), campaign_arms=log.campaign_arms)  # enough to tell the market by
    found = with_adoptions(store, daily_revenue).dataset
    return log if found is daily_revenue else replace(log, campaigns=found.campaigns, campaign_arms=found.campaign_arms)
