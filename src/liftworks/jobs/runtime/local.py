"""Every party of a job on one machine, for a user who holds both sides' files. The code and the TLS are the same.

Identities, trust, catalogues and a contract are made for the run and deleted after it, so runs cannot collide, and the
user's own party is left alone. The homes last: the publisher's is the user's, and each other role's is `local/ROLE`.
Each keeps the run's contract and record, with the card that verifies them, in `records`.
"""

import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import psutil

from liftworks import environment
from liftworks.errors import InputError, PeerError
from liftworks.jobs.contracts import Contract, agree, record, save
from liftworks.jobs.language.program import BYTES, MAX_IDS, SECONDS, Limits
from liftworks.jobs.party import Party
from liftworks.jobs.plans import Plan, RefusalError, RoleName
from liftworks.jobs.runtime.child import ReportingChild, send_report
from liftworks.jobs.runtime.client import start
from liftworks.jobs.runtime.error_reports import error_from_report, error_to_report
from liftworks.jobs.runtime.scratch import scratch_folder
from liftworks.jobs.runtime.server import Server, listen
from liftworks.jobs.runtime.supervision import Listener, SideResult
from liftworks.privacy.roles import PUBLISHER
from liftworks.transport.channel import Channel, StoppedError

START_SECONDS = 120
REPORT_SECONDS = 30  # in which a server says how its side ended

Files = Mapping[str, Mapping[str, Path]]  # for each role, its tables by name


@dataclass(frozen=True)
class LocalParties:
    """A publisher, and the servers of the other roles."""

    publisher: Party
    servers: Mapping[str, ReportingChild]

    @property
    def peers(self) -> list[str]:
        return [name_of(role) for role in self.servers]

    def run(
        self,
        plan: Plan,
        *,
        out: Path | None = None,
        options: Mapping[str, Any] | None = None,
        listener: Listener | None = None,
    ) -> dict[str, SideResult]:
        """As `client.start`, but with every role's result, and the full cause of any side's failure."""
        for server in self.servers.values():
            while server.poll(0):  # the endings of earlier jobs
                pass
        try:
            own = start(self.publisher, plan, self.peers, out=out, options=options, listener=listener)
        except (PeerError, RefusalError) as error:
            if not isinstance(error.__cause__ or error, StoppedError):  # no peer has anything to add
                raise
            causes = (_ending(server) for server in self.servers.values())
            own_faults = (each for each in causes if isinstance(each, Exception) and not isinstance(each, PeerError))
            raise next(own_faults, error) from None
        endings = {PUBLISHER: own}
        for role, server in self.servers.items():
            if not isinstance(ending := _ending(server), SideResult):
                raise ending or PeerError(f"The local {role} did not report how its side ended.")
            endings[role] = ending
        return endings


def run_locally(
    plan: Plan,
    files: Files,
    *,
    out: Path | None = None,
    options: Mapping[str, Any] | None = None,
    listener: Listener | None = None,
) -> dict[str, SideResult]:
    """Run one plan between local parties, and return how each role's side ended."""
    with local_parties(plan, files) as parties:
        return parties.run(plan, out=out, options=options, listener=listener)


@contextmanager
def local_parties(plan: Plan, files: Files, options: Mapping[str, Any] | None = None) -> Iterator[LocalParties]:
    """Parties in the plan's roles, who trust each other and have signed a contract for it, on their whole files.

    The `options` are for the sides that serve.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder(environment.home()))
        sockets = {role: stack.enter_context(listen("127.0.0.1", 0)) for role in plan.roles()}
        parties = {role: _party(role, each.getsockname()[1], folder) for role, each in sockets.items()}
        for role, party in parties.items():
            for other in parties.keys() - {role}:
                party.trust(parties[other].card)
            for name, path in files.get(role, {}).items():
                party.register(name, path, columns={})  # whole tables need no metadata
                if role != PUBLISHER:
                    party.grant(name, name_of(PUBLISHER), [plan.kind])
        contract = agree(plan, list(parties.values()), _no_limits())
        for party in parties.values():
            stack.callback(_keep_record, party, contract)
        publisher = parties.pop(PUBLISHER)
        sockets.pop(PUBLISHER).close()  # it only calls
        servers = {role: stack.enter_context(_server(party, sockets[role], options)) for role, party in parties.items()}
        for server in servers.values():
            if server.poll(START_SECONDS) is None:
                raise ChildProcessError(f"The process of {server.name} was not ready after {START_SECONDS} s.")
        yield LocalParties(publisher, servers)


def name_of(role: str) -> str:
    return f"local-{role}"


def home_of(role: str) -> Path:
    return environment.home() if role == PUBLISHER else environment.home() / "local" / role


def serve(parent: Channel, orders: dict[str, Any]) -> None:
    """A local server's process."""

    def ended(ending: SideResult | BaseException) -> None:
        with suppress(PeerError):
            if isinstance(ending, SideResult):
                send_report(parent, "finished", **vars(ending))
            else:
                send_report(parent, "error", **error_to_report(ending))

    party = Party.open(folder=Path(orders["folder"]))
    server = Server(party, socket.socket(fileno=orders["listening"]), say=print, ended=ended, options=orders["options"])
    send_report(parent, "ready")
    server.serve()


def _no_limits() -> Limits:
    """One user needs no protection from their own job."""
    gibibytes = psutil.virtual_memory().total // BYTES["G"] + 1
    return Limits(memory=gibibytes * BYTES["G"], time=3650 * SECONDS["d"], ids=MAX_IDS)


def _keep_record(party: Party, contract: Contract) -> None:
    folder = party.home / "records" / f"{contract.terms.proposed:%Y%m%d-%H%M%S}-{contract.terms.name}-{contract.id[:6]}"
    with suppress(OSError, InputError):  # the job's own ending matters more
        save(contract, folder / "contract.json")
        for file in ("card.json", record.FILE):
            shutil.copy(party.folder / file, folder)


def _party(role: str, port: int, folder: Path) -> Party:
    home_of(role).mkdir(mode=0o700, parents=True, exist_ok=True)
    address = f"127.0.0.1:{port}"
    return Party.create(name_of(role), cast(RoleName, role), address, home=home_of(role), folder=folder / role)


def _server(party: Party, listening: socket.socket, options: Mapping[str, Any] | None) -> ReportingChild:
    # Without these, it keeps its runs and models in its own home, and not in the user's stores.
    users_own = ("MLFLOW_TRACKING_", "MLFLOW_REGISTRY_", "MLFLOW_DEFAULT_", "PREFECT_", "LIFTWORKS_STORAGE")
    return ReportingChild(
        str(party.card.member),
        "liftworks.jobs.runtime.local:serve",
        {"folder": party.folder, "listening": listening.fileno(), "options": dict(options or {})},
        home=party.home,
        handed=[listening],
        environment={name: value for name, value in os.environ.items() if not name.startswith(users_own)},
    )


def _ending(server: ReportingChild) -> SideResult | Exception | None:
    try:
        news = server.poll(REPORT_SECONDS)
    except ChildProcessError as error:
        return PeerError(str(error))
    if news is None:
        return None
    return SideResult(**news[1]) if news[0] == "finished" else error_from_report(news[1])
