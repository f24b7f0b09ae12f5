"""The `web` commands for advertisers, and the log of served ads."""

import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from liftworks.online.database import OnlineStore

app = typer.Typer()


@app.command()
def add_advertiser(
    name: Annotated[str, typer.Argument(help="What ad requests call it.")],
    audience: Annotated[str, typer.Option(help="The registered audience whose champion screens.")] = "",
    rule: Annotated[
        Literal["targeted", "unblocked", "paper"] | None, typer.Option(help="By default, the audience's own.")
    ] = None,
    model: Annotated[str, typer.Option(help="The registered click model whose champion predicts.")] = "",
    publisher: Annotated[str, typer.Option(help="A table with the ids of the publisher's users.")] = "",
    advertiser: Annotated[str, typer.Option(help="The advertiser's table of users.")] = "",
    peer: Annotated[str, typer.Option(help="A trusted party. Tables then go by their registered names.")] = "",
    deadline_ms: Annotated[int, typer.Option(help="How long a request waits for the advertiser.")] = 80,
    conversions: Annotated[
        Path | None,
        typer.Option(
            help="A folder from `conversions measure`, whose CVR prices bids for actions. Given alone, it leaves the "
            "advertiser's other settings as they are."
        ),
    ] = None,
) -> None:
    """Serve an advertiser's ads, or change how they are served."""
    terms = dict(locals())
    del terms["conversions"]
    from liftworks.online import conversion_rates, serving_config

    store, entry = OnlineStore(), serving_config.Advertiser(**terms)
    if conversions and not entry.model_dump(exclude_defaults=True, exclude={"name", "added_at"}):
        serving_config.add_conversions(store, name, conversions)
        print(f"Changed only the measurement of {name}. A running app takes it up within seconds.")
    else:
        entry = serving_config.add(store, entry, conversions)
        print(f"Added {name}. A running app takes it up within seconds, and GET /v1/advertisers says how that went.")
        if obstacle := serving_config.missing_contract(entry):
            print(f"The publisher's model will answer alone for now. {obstacle}")
    for line in conversion_rates.status(store, name):
        print(line)


@app.command()
def remove_advertiser(name: Annotated[str, typer.Argument(help="The advertiser's name.")]) -> None:
    """Stop serving an advertiser's ads."""
    from liftworks.online import serving_config

    serving_config.remove(OnlineStore(), name)
    print(f"Removed {name}.")


@app.command()
def export_events(
    out: Annotated[Path, typer.Option(help="The folder for events.csv.")],
    trial: Annotated[Path | None, typer.Option(help="A trial's folder: only its events, with their arms.")] = None,
) -> None:
    """Write the log of served ads, as `liftworks ab evaluate` and `conversions measure` read it."""
    from liftworks.online import events, serving_config

    plan = serving_config.traffic_plan(trial) if trial else None
    print(f"Wrote {out / events.FILE}. Events: {events.export(out, plan):,}.")
    if plan:
        split = ",".join(f"{arm}={share:g}" for arm, share in plan.split.items())
        options = ["--control", plan.control, "--split", split, "--out", str(out)]
        print("Next: liftworks ab evaluate", shlex.join([str(out / events.FILE), *options]))


@app.command()
def prune_events(
    keep_days: Annotated[int, typer.Option(min=0, max=36500, help="Whole UTC days to keep, besides today.")],
) -> None:
    """Delete old events from the log of served ads, except those of the trial that is set. Export them first."""
    from liftworks.online import events, serving_config

    before, trial = datetime.now(UTC).date() - timedelta(keep_days), serving_config.trial(OnlineStore())
    print(f"Events deleted, from before {before}: {events.prune(before, trial.plan if trial else None):,}.")
    if trial:
        print("The trial's events are kept until `liftworks web stop-trial`.")
