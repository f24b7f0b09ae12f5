"""Keeps the link to one advertiser's half of a model open, in a thread of its own."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue

from liftworks import environment
from liftworks.errors import InputError
from liftworks.jobs.ctr_jobs import Parties
from liftworks.jobs.online.plan import Serve
from liftworks.jobs.party import Party
from liftworks.jobs.runtime.client import Connected, connected
from liftworks.jobs.runtime.error_reports import cause_of
from liftworks.jobs.runtime.local import local_parties
from liftworks.jobs.runtime.scratch import scratch_folder
from liftworks.models.feddnn.features import Floats
from liftworks.models.feddnn.halves import PublisherHalf
from liftworks.models.feddnn.online import USERS_PER_BATCH, OnlineClient
from liftworks.online.identities import PublishersUsers
from liftworks.online.reasons import Fallback
from liftworks.online.serving_config import Advertiser
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, play
from liftworks.transport import timeouts
from liftworks.transport.channel import Channel

FIRST_RETRY, LAST_RETRY = 1, 30  # seconds between attempts to connect
LAST_RETRY_IF_REFUSED = 300  # someone must act first, and each attempt may cost a run of the contract
OUTAGE_SHARE = 0.05  # each attempt adds to the party's record, so a long outage is probed as seldom as a refusal
POLL_SECONDS = 0.2

log = logging.getLogger("liftworks")

Answer = Future[Floats | Fallback]


@dataclass(frozen=True)
class _LinkWithDeadline:
    """A link on which heartbeats are not enough: an advertiser that lives and never answers is dropped too."""

    channel: Channel

    def send(self, message: Message) -> None:
        self.channel.send(message)

    def receive(self) -> Message:
        return self.channel.receive(timeouts.idle_timeout())


class Federation:
    """Connects in the background, and again whenever the link is lost. `ask` never waits for either."""

    def __init__(self, entry: Advertiser, plan: Serve, half: PublisherHalf) -> None:
        self._entry, self._plan, self._half = entry, plan, half
        self._open: tuple[OnlineClient, SimpleQueue[tuple[int, Answer]]] | None = None
        self._asked_at: float | None = None  # of the question that is on its way
        self._closing = threading.Event()
        self.users: PublishersUsers | None = None  # read before the first attempt, so an advertiser need not be up
        self.problem = ""  # why the last attempt ended
        self._thread = threading.Thread(target=self._keep_connected, name=f"advertiser {entry.name}", daemon=True)
        self._thread.start()

    @property
    def shared_users(self) -> int | None:
        """None while there is no link."""
        return len(link[0].shared) if (link := self._open) else None

    def ask(self, user: str) -> Answer | Fallback:
        """The user's z, or why there is none. Cancel the answer once it is too late to be of use."""
        if not self._half.federates:
            return "no gain"
        if (link := self._open) is None:
            return "advertiser down" if self.problem else "connecting"
        client, waiting = link
        if (place := client.place(user)) is None:
            return "user not shared"
        if (asked_at := self._asked_at) and time.monotonic() - asked_at > self._entry.deadline_ms / 1000:
            return "advertiser slow"  # it has let one user wait in vain, so the next need not
        answer: Answer = Future()
        waiting.put((place, answer))
        return answer

    def close(self, wait: float = 0) -> None:
        self._closing.set()
        self._thread.join(wait)

    def _keep_connected(self) -> None:
        pause, lost = float(FIRST_RETRY), time.monotonic()
        while not self._closing.is_set():
            began = time.monotonic()
            longest = min(max(LAST_RETRY, OUTAGE_SHARE * (began - lost)), LAST_RETRY_IF_REFUSED)
            try:
                self._serve()
            except Exception as error:
                if (problem := cause_of(error)) != self.problem:
                    log.warning("%s: the publisher's model answers alone. %s", self._entry.name, problem)
                self.problem = problem
                if isinstance(error, InputError):
                    longest = LAST_RETRY_IF_REFUSED
            if time.monotonic() - began > 10 * LAST_RETRY:
                pause, lost = FIRST_RETRY, time.monotonic()
            self._closing.wait(pause := min(pause, longest))
            pause *= 2

    def _serve(self) -> None:
        if self.users is None:
            table = Parties(self._entry.publisher, self._entry.advertiser, self._entry.peer).publishers_file()
            self.users = PublishersUsers.read(table, self._half.config.ids, self._half.config.region)
        with self._connected() as (_, grant, links), scratch_folder(environment.home()) as scratch:
            most_ids = grant.contract.terms.program.limits.most_ids
            client = play(OnlineClient.open(self._half, grant.tables[self._plan.impressions], scratch, most_ids), links)
            log.info("%s: connected, with %s shared users.", self._entry.name, f"{len(client.shared):,}")
            waiting: SimpleQueue[tuple[int, Answer]] = SimpleQueue()
            self._open, self.problem = (client, waiting), ""
            try:
                while not self._closing.is_set():
                    links[ADVERTISER].poll(0)  # raises if the peer is lost, or has ended the job
                    if questions := _take(waiting, POLL_SECONDS):
                        self._exchange(client, questions, links[ADVERTISER])
            finally:
                self._open, self.problem = None, "The link was lost."
                while questions := _take(waiting, 0):
                    _give_up(questions)

    def _exchange(self, client: OnlineClient, questions: list[tuple[int, Answer]], channel: Channel) -> None:
        """Users who have queued up go through the encrypted layer together."""
        self._asked_at = time.monotonic()
        try:
            rows = play(client.ask([place for place, _ in questions]), {ADVERTISER: _LinkWithDeadline(channel)})
        except Exception:
            _give_up(questions)
            raise
        finally:
            self._asked_at = None
        for (_, answer), z in zip(questions, rows, strict=True):
            answer.set_result(z)

    @contextmanager
    def _connected(self) -> Iterator[Connected]:
        entry, plan = self._entry, self._plan
        with ExitStack() as stack:
            if entry.peer:
                party, peers = Party.open(), [entry.peer]
            else:
                files = {
                    PUBLISHER: {plan.impressions: Path(entry.publisher)},
                    ADVERTISER: {plan.users: Path(entry.advertiser)},
                }
                local = stack.enter_context(local_parties(plan, files))
                party, peers = local.publisher, local.peers
            yield stack.enter_context(connected(party, plan, peers))


def _take(waiting: SimpleQueue[tuple[int, Answer]], seconds: float) -> list[tuple[int, Answer]]:
    """The next questions whose answers are still wanted."""
    questions: list[tuple[int, Answer]] = []
    with suppress(Empty):
        while len(questions) < USERS_PER_BATCH:
            place, answer = waiting.get(timeout=0 if questions else seconds)
            if answer.set_running_or_notify_cancel():
                questions.append((place, answer))
    return questions


def _give_up(questions: list[tuple[int, Answer]]) -> None:
    for _, answer in questions:
        answer.set_result("advertiser down")
