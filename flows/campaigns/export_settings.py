"""The settings of `liftworks campaigns export`."""

from typing import Annotated

from liftworks.checkouts.options import ExportOptions
from liftworks.flows.settings import OutFolder
from liftworks.settings import Cli


class ExportSettings(ExportOptions):
    menus: Annotated[str, Cli(argument="MENUS")] = ""
    """The menus.csv of a recommendation, or a plain table of shops and tiers. In the UI, empty is a simulated
    sample."""

    out: OutFolder = "checkout"
