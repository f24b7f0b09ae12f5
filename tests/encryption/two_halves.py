"""Both halves of a layer in one process, with everything that they say overheard."""

import numpy as np

from liftworks.privacy.encryption import AdvertiserLayer, PublisherLayer, add_shares
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Send, play_together


class Layer:
    def __init__(self, encryption, inputs, outputs, shares=(None, None)):
        self.heard = []
        self.publisher, self.advertiser = self.play(
            PublisherLayer.open(encryption, inputs, outputs, shares[0]),
            AdvertiserLayer.open(encryption, inputs, outputs, shares[1]),
        )

    @property
    def shares(self):
        return self.publisher.share, self.advertiser.share

    @property
    def weights(self):
        return add_shares(*self.shares)

    @property
    def traffic(self):
        """The bytes of the last exchange."""
        values = [value for _, message in self.heard for value in message.fields.values()]
        return sum(memoryview(value).nbytes for value in values if isinstance(value, bytes | np.ndarray))

    def forward(self, a):
        return self.play(self.publisher.forward(), self.advertiser.forward(a))[0]

    def backward(self, d, rate):
        return self.play(self.publisher.backward(d, rate), self.advertiser.backward())[1]

    def play(self, publisher, advertiser):
        self.heard = []
        results = play_together(
            {PUBLISHER: publisher, ADVERTISER: advertiser},
            lambda sender, sent: self.heard.append((sender, sent.message)),
        )
        return results[PUBLISHER], results[ADVERTISER]


def shares_of(weights):
    mask = np.random.default_rng(0).integers(0, 2**59, np.shape(weights))
    return mask, (np.rint(np.ldexp(weights, 28)).astype(np.int64) - mask) % 2**59


def spoiled(role, kind, name, change):
    """The same role, but for one field of its messages of one kind."""
    answer = None
    while True:
        try:
            step = role.send(answer)
        except StopIteration as end:
            return end.value
        if isinstance(step, Send) and step.message.kind == kind:
            step = Send(step.to, Message(kind, {**step.message.fields, name: change(step.message.fields[name])}))
        answer = yield step
