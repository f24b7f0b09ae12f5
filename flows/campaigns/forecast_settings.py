"""The settings of `liftworks campaigns forecast`."""

from typing import Annotated, Literal

from liftworks.flows.campaigns.settings import RecommendSettings
from liftworks.flows.settings import OutFolder
from liftworks.settings import Internal


class ForecastSettings(RecommendSettings):
    """Those of `recommend`, whose first menus stand beside the analyst's."""

    menus: str = ""
    """A table of ideas, with one row a tier, such as an earlier menus.csv. Rows with dates are past campaigns. Without
    such rows, all of the log's campaigns are valued."""

    out: OutFolder = "forecast"
    publish: Annotated[Literal[False], Internal] = False
