"""The two sides of a `Serve` plan."""

import gc
from contextlib import suppress
from typing import Any

import torch

from liftworks.jobs.ctr.prediction import advertisers_half, answers_of
from liftworks.jobs.online.plan import Serve
from liftworks.jobs.runtime.side import Side
from liftworks.models.feddnn import online
from liftworks.models.feddnn.halves import PublisherHalf
from liftworks.registry import feddnn, versions
from liftworks.tables.clicks import read_users
from liftworks.transport.channel import EndedError


def publisher(plan: Serve, side: Side) -> dict[str, Any]:
    """A rehearsal of what the web app does."""
    half = PublisherHalf.load(versions.fetch(feddnn.publishers_half(plan.model, plan.pair)))
    client = side.play(online.OnlineClient.open(half, side.tables[plan.impressions], side.scratch, side.most_ids))
    side.say(f"{plan.model} can be served for {len(client.shared):,} shared users.")
    return {"shared": len(client.shared)}


def advertiser(plan: Serve, side: Side) -> dict[str, Any]:
    torch.set_num_threads(1)  # a row or two cannot be shared out
    half, version = advertisers_half(plan, side)
    table = read_users(side.tables[plan.users], side.scratch, half.terms.ids, half.terms.region)
    for line in (*table.findings(), f"Answering with {plan.model} version {version.number}."):
        side.say(line)
    gc.freeze()  # or a user now and then waits while the libraries' objects are searched for garbage
    with suppress(EndedError):
        side.play(online.answer(answers_of(half, plan), table, side.scratch, side.most_ids))
    return {"findings": table.findings()}
