"""The `web` commands that run a trial, of ads or of menus."""

from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from liftworks.errors import InputError
from liftworks.online.database import OnlineStore

app = typer.Typer()


@app.command()
def start_trial(
    folder: Annotated[Path, typer.Argument(help="What `liftworks ab design` wrote.")],
    control_without: Annotated[
        Literal["screening", "federation", "both", "nothing"] | None,
        typer.Option(help="In a split of traffic: what the control arm goes without."),
    ] = None,
) -> None:
    """Run a trial on its days: of menus in the quotes, or a split of traffic in the ads, in place of any other."""
    from liftworks.experiments.ab.plan import FILE, MenuPlan, TrialPlan
    from liftworks.online import menu_trials, serving_config

    if (plan := TrialPlan.load(folder)) is None:
        raise InputError(f"{folder} has no {FILE} of a trial. Make one with `liftworks ab design`.")
    if isinstance(plan, MenuPlan):
        if control_without:
            raise InputError(f"--control-without is for ads, and {folder} holds a trial of menus. Leave it out.")
        first, last = menu_trials.start(OnlineStore(), folder, plan)
        print(f"Quotes follow the trial by {plan.by} from {first} to {last}. Shops: {len(plan.menus):,}.")
    elif control_without:
        serving_config.start_trial(OnlineStore(), folder, control_without)
        print(f"Users are split among {', '.join(plan.split)} from {plan.start} to {plan.end}.")
    else:
        raise InputError("A split of traffic needs --control-without: screening, federation, both or nothing.")


@app.command()
def stop_trial(
    of: Annotated[Literal["ads", "menus"] | None, typer.Option(help="Which trial, if both are set.")] = None,
) -> None:
    """End a trial early: of ads at once, and of menus after today. What it recorded is kept."""
    from liftworks.online import menu_trials, serving_config

    store = OnlineStore()
    of_menus = menu_trials.days_ahead(store, date.today() + timedelta(1))
    if of is None and of_menus and serving_config.trial(store):
        raise InputError("A trial of ads and a trial of menus are both set. Give --of ads or --of menus.")
    if of != "ads" and of_menus:
        menu_trials.stop(store)
        print("From tomorrow, no shop is in a trial of menus.")
    elif of == "menus":
        print("No trial of menus is set beyond today.")
    else:
        serving_config.stop_trial(store)
        print("No trial of ads is set." if of_menus else "No trial is set.")
