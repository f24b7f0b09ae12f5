"""`liftworks audience ...`"""

from typing import Annotated, Literal

import typer

from liftworks.cli.running import argument, option, run_flow
from liftworks.errors import InputError
from liftworks.flows.audience import parameters as p
from liftworks.flows.parameters import OutFolder

app = typer.Typer(no_args_is_help=True, help="Match audiences privately, and screen users.", rich_markup_mode=None)

# Taken, as by every command, and unused: these results do not depend on chance, and secrets never come from a seed.
Seed = Annotated[int, typer.Option(hidden=True)]


@app.command()
def match(
    publisher: Annotated[str, option(p.Publisher)],
    out: Annotated[str, option(OutFolder)],
    targeting: Annotated[str, option(p.Targeting)] = "",
    non_targeting: Annotated[str, option(p.NonTargeting)] = "",
    protocol: Annotated[Literal["auto", "ecdh", "kkrt", "matcher"], option(p.Protocol)] = "auto",
    ids: Annotated[Literal["raw", "google", "meta", "uid2"], option(p.Ids)] = "raw",
    region: Annotated[str, option(p.Region)] = "",
    min_size: Annotated[int, option(p.MinSize)] = 100,
    peer: Annotated[str, option(p.Peer)] = "",
    matcher: Annotated[str, option(p.Matcher)] = "",
    name: Annotated[str, option(p.Name)] = "",
    false_positive_rate: Annotated[float, option(p.FalsePositiveRate)] = 1e-6,
    expiry_days: Annotated[int, option(p.ExpiryDays)] = 30,
    megabits: Annotated[float, option(p.Megabits)] = 1000,
    seed: Seed = 0,
) -> None:
    """Find the publisher's users on an advertiser's lists, privately, and keep them as filters."""
    parameters = {key: value for key, value in locals().items() if key != "seed"}
    if not publisher.strip():  # an unset shell variable must not run on the simulated sample
        raise InputError("--publisher is empty. Give the publisher's list of users.")
    run_flow("audience.match:match", parameters, preload="liftworks.tasks.matching")


@app.command()
def screen(
    audience: Annotated[str, argument(p.AudienceFolder, "DIR")],
    users: Annotated[str, argument(p.Users, "IDS")],
    out: Annotated[str, option(p.Verdicts)],
    rule: Annotated[Literal["auto", "targeted", "unblocked", "paper"], option(p.Rule)] = "auto",
    seed: Seed = 0,
) -> None:
    """Say of each user in a list whether the advertiser's ads may be shown to them."""
    parameters = {"audience": audience, "users": users, "out": out, "rule": rule}
    run_flow("audience.screen:screen", parameters, preload="liftworks.tasks.audience")
