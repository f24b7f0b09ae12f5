"""How users' ids are normalised, which audiences and click models must do alike."""

from typing import Annotated, Literal

from pydantic import Field

from liftworks.settings import Options

Profile = Literal["auto", "raw", "google", "meta", "uid2"]


class IdOptions(Options):
    ids: Profile = "auto"
    """How e-mail addresses and phone numbers are normalised. auto ignores letter case and punctuation, raw only trims
    spaces, and the rest are the platforms' rules."""

    region: Annotated[str, Field(pattern=r"^([A-Z]{2})?$")] = ""
    """The country, such as US, of phone numbers that have no country code."""
