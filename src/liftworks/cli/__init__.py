"""The command line. Each job runs the flow of the same name, with the same parameters."""

import logging
import sys
from importlib import metadata
from typing import Annotated

import typer

from liftworks import disk_full, environment
from liftworks.cli import ab, audience, campaigns, conversions, ctr, job, party, web
from liftworks.cli.flags import Flags, flags_of
from liftworks.cli.running import flow_runner
from liftworks.errors import InputError, PeerError
from liftworks.flows.settings import DemoSettings
from liftworks.online.address import PORT

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(campaigns.app, name="campaigns")
app.add_typer(ab.app, name="ab")
app.add_typer(audience.app, name="audience")
app.add_typer(ctr.app, name="ctr")
app.add_typer(conversions.app, name="conversions")
app.add_typer(party.app, name="party")
app.add_typer(job.app, name="job")
app.add_typer(web.app, name="web")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"liftworks {metadata.version('liftworks')}")
        raise typer.Exit


@app.callback()
def liftworks(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Give every shop its best campaign menus, advertise without sharing data, and test whether it worked."""


@app.command()
@flags_of(DemoSettings)
def demo(flags: Flags) -> None:
    """Run the whole product on simulated data."""
    with flow_runner() as run:
        from liftworks.flows.demo import demo

        run(demo, flags)


@app.command()
def up(
    host: Annotated[str, typer.Option(help="Beyond loopback, LIFTWORKS_AUTH=user:password is needed.")] = "127.0.0.1",
    prefect_port: Annotated[int, typer.Option(help="0 takes any free port.")] = environment.PREFECT_PORT,
    mlflow_port: Annotated[int, typer.Option(help="0 takes any free port.")] = environment.MLFLOW_PORT,
    web_port: Annotated[int, typer.Option(help="0 takes any free port.")] = PORT,
) -> None:
    """Start Prefect, MLflow, the web app and the deployments, until Ctrl-C."""
    from liftworks.launcher.up import up

    up(host, prefect_port, mlflow_port, web_port=web_port)


def main() -> None:
    """Bad input exits 2, and any other failure 1."""
    progress = logging.getLogger("liftworks")
    progress.handlers = [logging.StreamHandler()]
    progress.setLevel(logging.INFO)
    progress.propagate = False
    try:
        app()
    except Exception as error:
        if full := disk_full.explain(error):
            print(f"Error: {full}", file=sys.stderr)
            sys.exit(1)
        if not isinstance(error, InputError | PeerError | OSError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
