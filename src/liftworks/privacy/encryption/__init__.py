"""FedDNN's interactive layer: a weight matrix W that two parties use and train, and that neither holds.

    publisher                                               advertiser
    layer = yield from PublisherLayer.open("seal")          layer = yield from AdvertiserLayer.open("seal")
    z = yield from layer.forward()                          yield from layer.forward(a)
    yield from layer.backward(d, learning_rate)             g = yield from layer.backward()

Here z = a W and g = d WT, after which W -= learning_rate * aT d. docs/encryption.md says who learns what.
"""

from liftworks.privacy.encryption.costs import LayerCost, estimate
from liftworks.privacy.encryption.fixed_point import MAX_NORM, OutOfRangeError, add_shares
from liftworks.privacy.encryption.layer import AdvertiserLayer, PublisherLayer
from liftworks.privacy.encryption.scheme import Cost
from liftworks.privacy.encryption.settings import ENCRYPTIONS, MAX_WEIGHTS, MAX_WIDTH, Encryption

__all__ = [
    "ENCRYPTIONS",
    "MAX_NORM",
    "MAX_WEIGHTS",
    "MAX_WIDTH",
    "AdvertiserLayer",
    "Cost",
    "Encryption",
    "LayerCost",
    "OutOfRangeError",
    "PublisherLayer",
    "add_shares",
    "estimate",
]
