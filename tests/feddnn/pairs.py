"""Both parties in one process, a thread each, over links in memory."""

import queue
from concurrent.futures import ThreadPoolExecutor

from liftworks.errors import PeerError
from liftworks.models.feddnn import prediction
from liftworks.models.feddnn.config import Config, SharedConfig
from liftworks.models.feddnn.embedding_cache import EmbeddingCache
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.training import TrainingContext, train_advertiser, train_publisher
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, play_together
from liftworks.tables.clicks import read_impressions, read_users

GONE = "The peer has gone."
SMALL = {"encryption": "none", "bottom": (32, 16), "interactive": 32, "top": (16,), "learning_rate": 5e-3}


def small(**changes):
    return Config(**SMALL | changes)


class MemoryLink:
    def __init__(self, inbox, outbox):
        self.inbox, self.outbox, self.sent = inbox, outbox, []

    def send(self, message):
        if message.kind.startswith("feddnn."):
            self.sent.append(message)
        self.outbox.put(message)

    def receive(self):
        if (message := self.inbox.get(timeout=300)) is None:
            raise PeerError(GONE)
        return message


def linked(publisher, advertiser):
    """Call each function with its end of a link. Returns their results and the publisher's messages."""
    there, back = queue.Queue(), queue.Queue()
    links = MemoryLink(back, there), MemoryLink(there, back)

    def call(function, link):
        try:
            return function(link)
        finally:
            link.outbox.put(None)

    with ThreadPoolExecutor(2) as threads:
        sides = [threads.submit(call, *each) for each in zip((publisher, advertiser), links, strict=True)]
    if errors := [error for each in sides if (error := each.exception())]:
        raise min(errors, key=lambda error: str(error) == GONE)
    return sides[0].result(), sides[1].result(), links[0].sent


def train_pair(publisher, advertiser, folder, config, *, publishers=None, advertisers=None):
    """Returns each side's result, and the publisher's messages. The last two arguments change a side's context."""
    folder.mkdir(parents=True, exist_ok=True)

    def ours(link):
        table = read_impressions(publisher, folder, label="clicked", blank_is_no=config.positive_only)
        return train_publisher(
            table, config, TrainingContext(link, folder, folder / "publishers", secret=b"secret", **publishers or {})
        )

    def theirs(link):
        setting = TrainingContext(link, folder, folder / "advertisers", **advertisers or {})
        return train_advertiser(read_users(advertiser, folder), SharedConfig(**config.terms()), setting)

    return linked(ours, theirs)


def predict_pair(ours, theirs, publisher, advertiser, folder, /, **answering):
    roles = {
        PUBLISHER: prediction.predict(ours, read_impressions(publisher, folder), folder, Observer()),
        ADVERTISER: prediction.answer(EmbeddingCache(theirs, **answering), read_users(advertiser, folder), folder),
    }
    return play_together(roles)[PUBLISHER]
