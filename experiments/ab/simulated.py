"""A small simulated market with menus to try, on which the flows run when they are given no data."""

from pathlib import Path

import pandas as pd

from liftworks.experiments.ab.menu_design import DesignOptions, design_menus
from liftworks.experiments.market import Market
from liftworks.tables import read_dataset, write_csv
from liftworks.tables.market.ranked_menus import read_ranked_menus

SHOPS, WEEKS, TRIAL_WEEKS = 24, 8, 4
TIER = {"threshold": 50, "discount": 5}


def write_history(folder: Path) -> tuple[Path, Path]:
    """The log, and a table of menus that gives every shop one plain tier."""
    market, menus = Market(SHOPS, WEEKS), folder / "menus.csv"
    market.write(data := folder / "simulated-sample")
    write_csv(pd.DataFrame({"shop_id": market.shop_ids, **TIER}), menus)
    return data, menus


def write_trial(folder: Path) -> tuple[Path, Path]:
    """The log once those menus have been tried, and the assignment."""
    data, menus = write_history(folder)
    history = read_dataset(data)
    start = (history.last_day + pd.Timedelta(days=1)).date()
    design = design_menus(history, read_ranked_menus(menus), start, DesignOptions(weeks=TRIAL_WEEKS))
    Market(SHOPS, WEEKS).continued(TRIAL_WEEKS, design.tables["campaigns"]).write(data)
    return data, design.write(folder)[0]
