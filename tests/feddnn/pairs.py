"""Both parties in one process, a thread each, over links in memory."""

import queue
from concurrent.futures import ThreadPoolExecutor

from liftworks.errors import PeerError
from liftworks.models.feddnn import prediction
from liftworks.models.feddnn.config import Terms
from liftworks.models.feddnn.observer import Observer
from liftworks.models.feddnn.training import Setting, train_advertiser, train_publisher
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, play_together
from liftworks.tables.clicks import read_impressions, read_users

SMALL = {"encryption": "none", "bottom": (32, 16), "interactive": 32, "top": (16,), "learning_rate": 5e-3}


class MemoryLink:
    def __init__(self, inbox, outbox):
        self.inbox, self.outbox, self.sent = inbox, outbox, []

    def send(self, message):
        if message.kind.startswith("feddnn."):
            self.sent.append(message)
        self.outbox.put(message)

    def receive(self):
        if (message := self.inbox.get(timeout=300)) is None:
            raise PeerError("The peer has gone.")
        return message


def train_pair(publisher, advertiser, folder, config, *, publishers=None, advertisers=None):
    """Returns each side's `Trained`, and the publisher's messages. The last two arguments change a side's `Setting`."""
    there, back = queue.Queue(), queue.Queue()
    links = MemoryLink(back, there), MemoryLink(there, back)
    folder.mkdir(parents=True, exist_ok=True)

    def side(train, table, settings, link, changes):
        try:
            return train(table(), settings, Setting(link, folder, folder / train.__name__, **changes or {}))
        finally:
            link.outbox.put(None)

    def impressions():
        return read_impressions(publisher, folder, label="clicked", blank_is_no=config.positive_only)

    with ThreadPoolExecutor(2) as threads:
        sides = [
            threads.submit(side, train_publisher, impressions, config, links[0], publishers),
            threads.submit(
                side,
                train_advertiser,
                lambda: read_users(advertiser, folder),
                Terms(**config.terms()),
                links[1],
                advertisers,
            ),
        ]
    errors = [error for each in sides if (error := each.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, PeerError))
    return sides[0].result(), sides[1].result(), links[0].sent


def predict_pair(ours, theirs, publisher, advertiser, folder):
    roles = {
        PUBLISHER: prediction.predict(ours, read_impressions(publisher, folder), folder, Observer()),
        ADVERTISER: prediction.answer(theirs, read_users(advertiser, folder), folder),
    }
    return play_together(roles)[PUBLISHER]
