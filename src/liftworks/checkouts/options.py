"""The options of an export."""

import re
from typing import Annotated, Literal, Self

from pydantic import model_validator

from liftworks.errors import InputError
from liftworks.settings import Cli, MustBe, Settings


class ExportOptions(Settings):
    to: Annotated[Literal["shopify", "woocommerce", "medusa", "csv"], Cli(required=True)] = "csv"
    """The checkout's system. csv is a plain table for any other."""

    shops: Annotated[list[str] | None, Cli("--shop")] = None
    """Export only the shops with these ids."""

    include_tests: bool = False
    """Also export the menus whose status is test, which are not known to be better."""

    with_tax: bool = False
    """The baskets in the log include tax, so thresholds and discounts do too."""

    currency: Annotated[
        str, MustBe("a code of three letters, such as EUR", lambda code: bool(re.fullmatch("([A-Za-z]{3})?", code)))
    ] = ""
    """The currency of the menus, which Medusa needs."""

    @model_validator(mode="after")
    def _has_a_currency(self) -> Self:
        if self.to == "medusa" and not self.currency:
            raise InputError("Medusa would apply these amounts in every currency. Name theirs, as in --currency EUR.")
        return self
