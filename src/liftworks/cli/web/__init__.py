"""`liftworks web ...`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from liftworks.errors import InputError
from liftworks.online.address import PORT, public_url

if TYPE_CHECKING:
    from liftworks.online.database import Store

app = typer.Typer(no_args_is_help=True, help="Serve sellers and ad requests.", rich_markup_mode=None)

LinkDays = Annotated[int, typer.Option(help="For how long a link works.")]


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, put a TLS proxy in front.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = PORT,
    refresh: Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds between looks for new champions.")] = 5,
) -> None:
    """Serve the seller's page and the API without the rest of `liftworks up`, until Ctrl-C."""
    from liftworks.launcher.web import serve_alone

    serve_alone(host, port, refresh)


@app.command()
def show() -> None:
    """Say which menus are live, who advertises, and which trial is set."""
    from liftworks.online import lineup, publications

    store = _store()
    shown, trial = publications.live(store), lineup.trial(store)
    print(f"Sellers see {publications.describe(shown)}." if shown else "No menus are published.")
    for entry in lineup.advertisers(store):
        terms = entry.model_dump(exclude={"name", "added_at"})
        print(f"Advertiser {entry.name}:", ", ".join(f"{name} {value}" for name, value in terms.items() if value))
    if trial:
        plan = trial.plan
        print(
            f"Trial from {plan.start} to {plan.end}. Withheld from the arm {plan.control!r}: {trial.control_without}."
        )


@app.command()
def withdraw() -> None:
    """Stop showing the published menus. Adoptions and links are kept."""
    from liftworks.online import publications

    print(f"Withdrew {publications.describe(publications.withdraw(_store()))}.")


@app.command()
def link(shop_id: Annotated[str, typer.Argument(help="As in the data.")], days: LinkDays = 90) -> None:
    """Print a new link that signs a seller in to their shop. Its token also reads that shop's menus in the API."""
    print(_links([shop_id], days)[shop_id])


@app.command()
def links(out: Annotated[Path, typer.Option(help="A CSV file, which only you can read.")], days: LinkDays = 90) -> None:
    """Write a new link for every published shop."""
    import pandas as pd

    from liftworks.files import staged
    from liftworks.online import publications
    from liftworks.tables import write_csv

    with staged(out.parent) as scratch:
        made = _links(publications.shop_ids(_store()), days)
        (scratch / out.name).touch(mode=0o600)
        write_csv(pd.DataFrame(made.items(), columns=["shop_id", "link"]), scratch / out.name)
    print(f"Wrote {len(made):,} links to {out}. Send each seller only their own.")


@app.command()
def token(
    scope: Annotated[Literal["menus", "ads"], typer.Argument(help="menus reads any shop's, and ads serves ads.")],
    name: Annotated[str, typer.Option(help="A reminder of who holds it.")] = "",
    days: Annotated[int | None, typer.Option(help="For how long it works. By default, until it is revoked.")] = None,
) -> None:
    """Print a new token for the API. It cannot be shown again."""
    from liftworks.online import tokens

    print(secret := tokens.issue(_store(), scope, name, days))
    print(f"To end it: liftworks web revoke {tokens.id_of(secret)}", file=sys.stderr)


@app.command(name="tokens")
def list_tokens() -> None:
    """List the tokens and the sellers' links, by their ids."""
    from liftworks.online import tokens

    for each in tokens.every(_store()):
        until = f"until {each.expires_at[:10]}" if each.expires_at else ""
        print(f"{each.id}  {each.scope:5}  {each.state:7}  {until:16}  {each.name!r}")


@app.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="[ID]", help="A token's id, or the token.")] = "",
    shop: Annotated[str | None, typer.Option(help="End all of this shop's links instead.")] = None,
) -> None:
    """End a token or a shop's links, from the next request on."""
    from liftworks.online import tokens

    if bool(token_id) == (shop is not None):
        raise InputError("Give either a token's id or --shop. `liftworks web tokens` lists both.")
    print(f"Revoked: {tokens.revoke(_store(), token_id, shop):,}.")


@app.command()
def export_adoptions(out: Annotated[Path, typer.Option(help="A CSV file.")]) -> None:
    """Write what sellers have adopted, as rows of a campaigns table."""
    from liftworks.online import adoptions

    print(f"Wrote {out}. Adoptions: {adoptions.export(_store(), out):,}.")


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
) -> None:
    """Serve an advertiser's ads, or change how they are served."""
    terms = dict(locals())
    from liftworks.online import lineup

    lineup.add(_store(), lineup.Advertiser(**terms))
    print(f"Added {name}. A running app takes it up within seconds.")


@app.command()
def remove_advertiser(name: str) -> None:
    """Stop serving an advertiser's ads."""
    from liftworks.online import lineup

    lineup.remove(_store(), name)
    print(f"Removed {name}.")


@app.command()
def start_trial(
    folder: Annotated[Path, typer.Argument(help="What `liftworks ab design --traffic` wrote.")],
    control_without: Annotated[
        Literal["screening", "federation", "both", "nothing"], typer.Option(help="What the control arm goes without.")
    ],
) -> None:
    """Place each user in an arm on the trial's days, in place of any other trial."""
    from liftworks.online import lineup

    plan = lineup.start_trial(_store(), folder, control_without).plan
    print(f"Users are split among {', '.join(plan.split)} from {plan.start} to {plan.end}.")


@app.command()
def stop_trial() -> None:
    """Serve all users alike again. The trial's events are kept."""
    from liftworks.online import lineup

    lineup.stop_trial(_store())
    print("No trial is set.")


@app.command()
def export_events(
    out: Annotated[Path, typer.Option(help="The folder for events.csv.")],
    trial: Annotated[Path | None, typer.Option(help="A trial's folder: only its events, with their arms.")] = None,
) -> None:
    """Write the log of served ads, as `liftworks ab evaluate` reads it."""
    import shlex

    from liftworks.online import events, lineup

    plan = lineup.traffic_plan(trial) if trial else None
    print(f"Wrote {out / events.FILE}. Events: {events.export(out, plan):,}.")
    if plan:
        split = ",".join(f"{arm}={share:g}" for arm, share in plan.split.items())
        options = ["--control", plan.control, "--split", split, "--out", str(out)]
        print("Next: liftworks ab evaluate", shlex.join([str(out / events.FILE), *options]))


def _store() -> "Store":
    from liftworks.online.database import Store

    return Store()


def _links(shop_ids: list[str], days: int) -> dict[str, str]:
    from liftworks.online import tokens

    store = _store()
    url = public_url() or store.setting("address") or f"http://127.0.0.1:{PORT}"
    return {shop: f"{url}/enter?token={made}" for shop, made in tokens.issue_for_shops(store, shop_ids, days).items()}
