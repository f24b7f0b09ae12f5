"""The encrypted interactive layer, on random numbers. CPU seconds are those of both parties together.

seal      training in two processes, with networks of the paper's shapes, at a narrow cut and at the paper's
online    the forward pass for one user, with keys already exchanged
paillier  against the same three products written with phe, one number to a ciphertext
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from itertools import pairwise
from queue import Queue
from typing import Any

import numpy as np
import phe
import torch

from benchmarks.common import show
from liftworks.privacy.encryption import ENCRYPTIONS, AdvertiserLayer, PublisherLayer, estimate
from liftworks.privacy.messages import Message
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, Role, play, play_together

WIDTH, BATCH = 64, 4096
CUTS = (1, 5, WIDTH)  # as chosen for the census and for Avazu, and the paper's


class QueueLink:
    def __init__(self, outgoing: Queue[Message], incoming: Queue[Message]) -> None:
        self._outgoing, self._incoming, self.sent = outgoing, incoming, 0

    def send(self, message: Message) -> None:
        self.sent += sum(value.nbytes for value in message.fields.values() if isinstance(value, np.ndarray))
        self._outgoing.put(message)

    def receive(self) -> Message:
        return self._incoming.get(timeout=120)


def network(*widths: int) -> torch.nn.Sequential:
    layers = [part for shape in pairwise(widths) for part in (torch.nn.Linear(*shape), torch.nn.ReLU())]
    return torch.nn.Sequential(*layers[:-1])


def publisher(layer: PublisherLayer, batches: int) -> Role[None]:
    bottom, top = network(103, 512, 256, WIDTH), network(WIDTH + len(layer.share), 1024, 256, 256, 1)
    optimiser = torch.optim.Adam([*bottom.parameters(), *top.parameters()])
    for _ in range(batches):
        ours, labels = bottom(torch.randn(BATCH, 103)), torch.rand(BATCH, 1).round()
        theirs = torch.tensor((yield from layer.forward()), dtype=torch.float32, requires_grad=True)
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(top(torch.cat([ours, theirs], 1)), labels).backward()
        yield from layer.backward(theirs.grad.numpy(), 0.1)
        optimiser.step()


def advertiser(layer: AdvertiserLayer, batches: int) -> Role[None]:
    bottom = network(20, 512, 256, WIDTH, *{len(layer.share)} - {WIDTH})
    optimiser = torch.optim.Adam(bottom.parameters())
    for _ in range(batches):
        embeddings = bottom(torch.randn(BATCH, 20))
        yield from layer.forward(embeddings.detach().numpy())
        optimiser.zero_grad()
        embeddings.backward(torch.tensor((yield from layer.backward()), dtype=torch.float32))
        optimiser.step()


def party(name: str, cut: int, batches: int, outgoing: Any, incoming: Any, measures: Any) -> None:
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # its first use imports for seconds
    half, train = (PublisherLayer, publisher) if name == PUBLISHER else (AdvertiserLayer, advertiser)
    link = QueueLink(outgoing, incoming)
    links = {PUBLISHER: link, ADVERTISER: link}
    layer = play(half.open("seal", cut, cut), links)
    cpu, wall, sent = time.process_time(), time.monotonic(), link.sent
    play(train(layer, batches), links)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    measures.put((time.process_time() - cpu, time.monotonic() - wall, link.sent - sent, peak))


def seal(rows: int, cut: int) -> dict[str, float]:
    batches, context = -(-rows // BATCH), multiprocessing.get_context("spawn")
    there, back, measures = context.Queue(), context.Queue(), context.Queue()
    processes = [
        context.Process(target=party, args=(name, cut, batches, *queues, measures))
        for name, queues in ((PUBLISHER, (there, back)), (ADVERTISER, (back, there)))
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    cpu, wall, sent, peak = zip(measures.get(timeout=1), measures.get(timeout=1), strict=True)
    rows = batches * BATCH
    return {
        "rows": rows,
        "rows a CPU second": rows / sum(cpu),
        "rows a second": rows / max(wall),
        "KB a row": sum(sent) / rows / 1000,
        "peak MiB": max(peak),
        "CPU seconds": sum(cpu),
        "the layer's estimate": estimate("seal", rows, BATCH, cut, cut).training.seconds,
    }


def both(publisher: Role[Any], advertiser: Role[Any]) -> tuple[Any, Any]:
    results = play_together({PUBLISHER: publisher, ADVERTISER: advertiser})
    return results[PUBLISHER], results[ADVERTISER]


def online(encryption: str) -> dict[str, float]:
    ours, theirs = both(PublisherLayer.open(encryption), AdvertiserLayer.open(encryption))
    milliseconds = []
    for user in np.random.default_rng(0).normal(size=(50, 1, WIDTH)):
        started = time.process_time()
        both(ours.forward(), theirs.forward(user))
        milliseconds.append(1000 * (time.process_time() - started))
    return {"first CPU ms": milliseconds[0], "median CPU ms": statistics.median(milliseconds)}


def packed_paillier(rows: int) -> float:
    """Rows a CPU second, counting what is paid once a batch."""
    ours, theirs = both(PublisherLayer.open("paillier"), AdvertiserLayer.open("paillier"))
    a, d = np.random.default_rng(0).normal(size=(2, rows, WIDTH))
    started = time.process_time()
    both(ours.forward(), theirs.forward(a))
    both(ours.backward(d / rows, 0.1), theirs.backward())
    return rows / (time.process_time() - started)


def plain_paillier(rows: int) -> float:
    """Rows a CPU second. To phe's advantage, masks and what is paid once a batch are left out."""
    public, secret = phe.generate_paillier_keypair(n_length=2048)
    generator = np.random.default_rng(0)
    a, d = generator.normal(0, 2**19, size=(2, rows, WIDTH)).astype(int).astype(object)
    some_weights = [public.encrypt(weight) for weight in generator.integers(2**59, size=WIDTH).tolist()]
    weights = np.array([generator.permutation(some_weights) for _ in range(WIDTH)])
    started = time.process_time()
    for entry in (*(a @ weights).flat, *(d @ weights.T).flat):
        entry.obfuscate()
        secret.decrypt(entry)
    a.T @ np.array([[public.encrypt(entry) for entry in row] for row in d])
    return rows / (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["seal", "online", "paillier"])
    parser.add_argument("--rows", type=int, nargs="+", help="one run for each number")
    arguments = parser.parse_args()
    if arguments.part == "seal":
        show({f"{rows:,}, cut {cut}": seal(rows, cut) for rows in arguments.rows or [3 * BATCH] for cut in CUTS})
    elif arguments.part == "online":
        show({encryption: online(encryption) for encryption in ENCRYPTIONS})
    else:
        speeds = {"plain phe": plain_paillier(3)}
        speeds |= {f"packed, batch {rows:,}": packed_paillier(rows) for rows in arguments.rows or [512]}
        show(
            {name: {"rows a CPU second": speed, "ratio": speed / speeds["plain phe"]} for name, speed in speeds.items()}
        )


if __name__ == "__main__":
    main()
