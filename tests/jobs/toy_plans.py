"""A kind of plan whose sides do as their one table says, so that a test can make either misbehave."""

import os
import subprocess
import sys
import time
from typing import ClassVar

from liftworks import environment
from liftworks.errors import InputError
from liftworks.jobs.plans import Name, Plan, RefusalError
from liftworks.privacy.messages import Message
from liftworks.transport.channel import EndedError


class Greet(Plan):
    kind = "greet"
    sides: ClassVar = dict.fromkeys(["publisher", "advertiser"], "jobs.toy_plans:greet")
    inputs: ClassVar = {"ours": "publisher", "theirs": "advertiser"}

    ours: Name = "orders"
    theirs: Name = "orders"
    ids: str = "raw"


class GreetThree(Greet):
    kind = "greet_three"
    sides: ClassVar = Greet.sides | {"matcher": "jobs.toy_plans:greet"}


class Echo(Greet):
    kind = "echo"
    sides: ClassVar = Greet.sides | {"advertiser": "jobs.toy_plans:echo"}


PLANS = [Greet, GreetThree, Echo]


def greet(plan, side):
    order = side.tables["orders"].read_text()
    side.progress(0.5, "greeting")
    if order == "wait":
        helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
        (side.scratch / "ids").write_text("private")
        side.say(f"waiting {os.getpid()} {helper.pid}")
        time.sleep(600)
    if order == "grow":
        hoard = [b"x" * (1 << 20) for _ in range(300)]
        time.sleep(len(hoard))
    if order == "bad input":
        raise InputError("/private/list.csv, row 3: jo@example.com is no id.")
    if order == "refuse":
        raise RefusalError("The list is too short.", "/private/list.csv")
    if order == "crash":
        raise KeyError("jo@example.com")
    for link in side.links.values():
        link.send(Message("greeting", {"from": side.role}))
    heard = sorted(link.receive().text("from") for link in side.links.values())
    if order == "fail last":
        time.sleep(0.5)
        raise OSError(28, "No space left on device")
    return {"heard": heard, "pid": os.getpid(), "home": environment.home(), "options": side.options}


def echo(plan, side):
    link, count = side.links["publisher"], 0
    try:
        while True:
            link.send(link.receive())
            count += 1
    except EndedError:
        return {"echoed": count}
