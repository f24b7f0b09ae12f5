"""`liftworks web ...`"""

from datetime import date
from typing import Annotated

import typer

from liftworks.cli.web import access, ads, sellers, trials
from liftworks.online.address import PORT
from liftworks.online.database import OnlineStore

app = typer.Typer(no_args_is_help=True, help="Serve sellers and ad requests.", rich_markup_mode=None)
for part in (sellers, access, ads, trials):
    app.add_typer(part.app)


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
    """Say which menus are live, who advertises, and which trials are set."""
    from liftworks.online import conversion_rates, menu_trials, publications, serving_config

    store = OnlineStore()
    shown, trial = publications.live(store), serving_config.trial(store)
    print(f"Sellers see {publications.describe(shown)}." if shown else "No menus are published.")
    if days := menu_trials.days_ahead(store, date.today()):
        print(f"Shops are in a trial of menus from {days[0]} to {days[1]}.")
    for entry in serving_config.advertisers(store):
        terms = entry.model_dump(exclude={"name", "added_at"})
        print(f"Advertiser {entry.name}:", ", ".join(f"{name} {value}" for name, value in terms.items() if value))
        for line in conversion_rates.status(store, entry.name):
            print(f"  {line}")
    if trial:
        plan = trial.plan
        print(
            f"Trial from {plan.start} to {plan.end}. Withheld from the arm {plan.control!r}: {trial.control_without}."
        )
