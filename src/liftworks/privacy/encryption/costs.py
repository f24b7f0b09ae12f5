"""What the layer will cost, from counting the operations and ciphertexts that the protocol will use."""

from collections.abc import Iterable
from typing import NamedTuple

from liftworks.errors import InputError
from liftworks.privacy.encryption.scheme import Cost, Product
from liftworks.privacy.encryption.settings import LayerSettings

Tally = Iterable[tuple[int, Cost]]  # each cost, and how often it is paid


class LayerCost(NamedTuple):
    """The layer's costs alone: the networks round it are not counted."""

    training: Cost  # one epoch, forward and backward
    prediction: Cost  # forward only
    opening: Cost  # keys, and a new W


def estimate(encryption: str, rows: int, batch_size: int = 4096, inputs: int = 64, outputs: int = 64) -> LayerCost:
    """The expected CPU seconds and bytes, of both parties together, for `rows` rows in batches of `batch_size`."""
    settings = LayerSettings(encryption, inputs, outputs)
    if rows < 0 or batch_size < 1:
        raise InputError(f"{rows:,} rows cannot be split into batches of {batch_size:,}. Give positive numbers.")
    training, prediction = [], []
    for batches, batch in _split(rows, batch_size):
        runs = _split(batch, settings.run_rows)
        for times, run in runs:
            training.append((batches * times, _step(settings, run)))
            prediction.append((batches * times, settings.forward(run)))
        for products in (settings.forward, settings.backward):
            training.append((batches, _with_weights(settings, [(times, products(run)) for times, run in runs])))
    start = [(times, _step(settings, run)) for times, run in _split(max(inputs, outputs), settings.run_rows)]
    return LayerCost(
        _total(training), _with_weights(settings, prediction), _total([(1, settings.scheme.opening), *start])
    )


def _split(rows: int, most: int) -> list[tuple[int, int]]:
    """How many parts there are of each size."""
    whole, rest = divmod(rows, most)
    return [(times, size) for times, size in ((whole, most), (1, rest)) if times and size]


def _with_weights(settings: LayerSettings, products: list[tuple[int, Product]]) -> Cost:
    """Products with one W, whose share is encrypted once for each layout."""
    scheme = settings.scheme
    layouts = {scheme.layout(product): product for _, product in products}
    tally = [(1, scheme.encrypting_cost(product)) for product in layouts.values()]
    for times, product in products:
        entries = product.rows * product.columns
        own_share = Cost(1e-4 + entries * (30e-9 + 0.7e-9 * product.inner), 4 * entries)
        tally += [(times, scheme.multiplying_cost(product)), (times, own_share)]
    return _total(tally)


def _step(settings: LayerSettings, rows: int) -> Cost:
    scheme, product, weights = settings.scheme, settings.step(rows), settings.inputs * settings.outputs
    rounding = Cost(0.6e-6 * weights, 0)
    parts = scheme.encrypting_cost(product), scheme.multiplying_cost(product), scheme.lifting_cost(weights), rounding
    return _total((1, part) for part in parts)


def _total(tally: Tally) -> Cost:
    seconds, size = 0.0, 0
    for times, cost in tally:
        seconds, size = seconds + times * cost.seconds, size + times * cost.bytes
    return Cost(seconds, size)
