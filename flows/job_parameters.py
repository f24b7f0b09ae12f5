"""The parameters of `job.run`, described once for the Prefect UI and the command line."""

from typing import Annotated

from liftworks.flows.parameters import described

Contract = Annotated[
    str,
    described(
        "A contract's name, id or file, or its program's file. In the UI, empty runs a match between simulated parties."
    ),
]
