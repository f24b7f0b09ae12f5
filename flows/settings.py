"""Settings that flows of several jobs share, and those of the two flows that belong to no group."""

from typing import Annotated

from pydantic import AfterValidator, Field

from liftworks.conventions import Conventions
from liftworks.registry.names import check_name
from liftworks.settings import Cli, Seed, Settings, whole_number

_RELATIVE = "From the UI, a relative one is under HOME/results."

Folder = Annotated[str, Field(description=f"The folder for the results. {_RELATIVE}")]
OutFolder = Annotated[Folder, Cli(required=True)]
OutFile = Annotated[str, Cli(required=True), Field(description=f"The file for the results. {_RELATIVE}")]
RegistryName = Annotated[str, AfterValidator(lambda name: name and check_name(name))]
HoldoutDays = Annotated[
    int,
    whole_number(1, 365),
    Field(description="The most days at the log's end on which challenger and champion are compared."),
]


class ReaderSettings(Conventions):
    columns: Annotated[list[str] | None, Cli("--column")] = None
    """Headers that are not recognised, each as OUR_NAME=YOUR_HEADER, such as basket=Total."""


class DemoSettings(Settings):
    out: Folder = "liftworks-demo"
    seed: Seed = 0


class JobSettings(Settings):
    contract: Annotated[str, Cli(argument="CONTRACT")] = ""
    """A contract's name, id or file, or its program's file. In the UI, empty runs a match between simulated parties."""

    out: Folder = "job"
