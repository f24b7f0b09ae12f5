"""Parties with homes of their own, and their servers on loopback."""

import os
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue

import psutil

from liftworks.jobs import plans
from liftworks.jobs.party import Party
from liftworks.jobs.runtime.server import Server, listen


class Organisation:
    def __init__(self, name, role, folder):
        self.socket = listen("127.0.0.1", 0)
        self.address = self.socket.getsockname()
        self.party = Party.create(name, role, f"127.0.0.1:{self.address[1]}", home=folder / name)
        self.log, self.endings = [], SimpleQueue()
        self.server = Server(self.party, self.socket, say=self.log.append, ended=self.endings.put)

    def holds(self, table, text, to=None, uses=("match",), only=None, columns=None):
        (file := self.party.home / f"{table}.csv").write_text(text)
        self.party.register(table, file, columns)
        if to:
            self.party.grant(table, to, uses, only)

    def serve(self, stack: ExitStack):
        thread = threading.Thread(target=self.server.serve)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self.server.stop)

    def ending(self):
        return self.endings.get(timeout=120)


def acquainted(folder, stack):
    """A publisher, an advertiser and a matcher who all trust each other."""
    everyone = [
        Organisation(*each, folder) for each in [("news", "publisher"), ("acme", "advertiser"), ("notary", "matcher")]
    ]
    for one in everyone:
        stack.enter_context(one.socket)
        for other in everyone:
            if other is not one:
                one.party.trust(other.party.card)
    return everyone


def toy_parties(folder, stack, monkeypatch):
    """As `acquainted`, but knowing only the toy plans. The advertiser and the matcher are serving."""
    monkeypatch.setattr(plans, "MODULES", ["jobs.toy_plans"])
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    news, acme, notary = acquainted(folder, stack)
    news.holds("orders", "", columns={})
    acme.holds("orders", "", to="news", uses=plans.plan_classes(), columns={})
    acme.serve(stack)
    notary.serve(stack)
    return news, acme, notary


def order(organisation, what):
    """Tell a party's side of a toy plan what to do."""
    organisation.party.table("orders").path.write_text(what)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True
