"""With the noise off, the split model must equal one ordinary network that holds every weight, W included."""

import copy
from dataclasses import replace

import lightning
import numpy as np
import pytest
import torch
from feddnn.pairs import predict_pair, small, train_pair

from liftworks.models.feddnn.alignment import rows_of, users_of
from liftworks.privacy.encryption import add_shares
from liftworks.tables.clicks import read_impressions, read_users
from liftworks.tables.digest import distinct, locate


class Recorder(lightning.Callback):
    """A party's share of W round each batch, and its network and gradients at the batch's first step."""

    def __init__(self):
        self.batches = []

    def on_fit_start(self, trainer, module):
        """Last layers start at zero, which would leave the layers below them with no gradient to compare."""
        is_ours = hasattr(module, "learner")
        layers = [module.learner.network.heads, module.learner.average.heads] if is_ours else [module.network.output]
        for layer in layers:
            layer.weight.data.copy_(torch.linspace(-0.2, 0.3, layer.weight.numel()).view_as(layer.weight))

    def on_train_batch_start(self, trainer, module, *_):
        self.batches.append(batch := {"before": module.layer.share})
        if hasattr(module, "learner"):  # its average sees the whole batch's z once, for the gradient that crosses
            self.hook = module.learner.average.register_forward_pre_hook(lambda _, given: batch.update(z=given[1]))

    def on_before_optimizer_step(self, trainer, module, optimiser):
        network = module.learner.network if hasattr(module, "learner") else module.network
        if "network" not in self.batches[-1]:
            self.batches[-1]["network"] = copy.deepcopy(network)
            self.batches[-1]["gradients"] = [each.grad.clone() for each in network.parameters() if each.requires_grad]

    def on_train_batch_end(self, trainer, module, outputs, number, *_):
        self.batches[-1]["after"] = module.layer.share
        if hasattr(module, "learner"):
            self.hook.remove()
            rows = module.rows[module.places[number]]
            self.batches[-1] |= {
                "rows": rows,
                "corrections": module.learner.corrections[rows],
                "average": copy.deepcopy(module.learner.average),
            }


class Twin(torch.nn.Module):
    def __init__(self, publishers, advertisers, w):
        super().__init__()
        self.publishers, self.advertisers = copy.deepcopy(publishers), copy.deepcopy(advertisers)
        self.w = torch.nn.Parameter(torch.tensor(w, dtype=torch.float32))
        self.requires_grad_().zero_grad()
        self.publishers.wide.requires_grad_(False)

    def forward(self, ours, theirs, rounded=None):
        z = torch.renorm(self.advertisers(theirs), 2, 0, len(self.w) ** 0.5) @ self.w
        if rounded is not None:  # a ReLU at its kink would turn the rounding, which is random, into another gradient
            assert_close(rounded.detach(), z.detach())
            z = z + (rounded - z).detach()
        joined = torch.cat([self.publishers.bottom(ours), z], 1)
        linear = self.publishers.wide(ours) + z @ self.publishers.direct
        return (self.publishers.heads(self.publishers.top(joined)) + linear)[:, 0]


def assert_close(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    assert np.abs(expected).max() > 0
    assert np.abs(found - expected).max() <= 1e-3 * np.abs(expected).max()


@pytest.mark.parametrize(
    ("encryption", "width"),
    [("none", 64), ("seal", 64), ("seal", 1), pytest.param("paillier", 4, marks=pytest.mark.slow)],
)
def test_outputs_and_all_gradients_equal_an_unsplit_twins(tiny_files, tmp_path, encryption, width):
    noiseless = {"embedding_noise": 0, "gradient_noise": 0, "dropout": 0, "max_leakage": 1, "label_epsilon": 20}
    config = small(encryption=encryption, cut=width, epochs=1, batch_size=128, **noiseless)
    ours, theirs = Recorder(), Recorder()
    files = tiny_files.publisher, tiny_files.advertiser
    publisher, advertiser, _ = train_pair(
        *files, tmp_path, config, publishers={"callbacks": [ours]}, advertisers={"callbacks": [theirs]}
    )
    impressions, users = read_impressions(files[0], tmp_path, label="clicked"), read_users(files[1], tmp_path)
    shared = distinct(users.digests[locate(users.digests, impressions.digests) >= 0])
    owners = users_of(impressions, shared)
    x = torch.tensor(np.column_stack(list(publisher.half.encoder.columns(impressions.features))))
    their_x = torch.tensor(np.column_stack(list(advertiser.half.encoder.columns(users.features))))
    their_x, clicked = their_x[rows_of(users, shared)[owners]], torch.tensor(impressions.clicks, dtype=torch.float32)

    def after_backward(network, one, other):
        twin, rows = Twin(network, other["network"], add_shares(one["before"], other["before"])), one["rows"]
        logits = twin(x[rows], their_x[rows], one["z"]) + one["corrections"]
        torch.nn.functional.binary_cross_entropy_with_logits(logits, clicked[rows]).backward()
        return twin

    assert len(ours.batches) == len(theirs.batches) == 2
    for one, other in zip(ours.batches, theirs.batches, strict=True):
        twin = after_backward(one["network"], one, other)
        for found, expected in zip(
            one["gradients"], (each for each in twin.publishers.parameters() if each.requires_grad), strict=True
        ):
            assert_close(found, expected.grad)
        # The gradient that crosses the link is taken once the publisher has made its own steps.
        twin = after_backward(one["average"], one, other)
        for found, expected in zip(other["gradients"], twin.advertisers.parameters(), strict=True):
            assert_close(found, expected.grad)
        step = add_shares(one["before"], other["before"]) - add_shares(one["after"], other["after"])
        assert_close(step / config.shared_learning_rate, twin.w.grad)

    ctr, federated = predict_pair(replace(publisher.half, federates=True), advertiser.half, *files, tmp_path)
    twin = Twin(publisher.half.joint, advertiser.half.bottom, add_shares(publisher.half.share, advertiser.half.share))
    assert np.array_equal(federated, owners >= 0)
    expected = publisher.half.joint_calibration(twin(x[federated], their_x[federated]).detach().numpy())
    np.testing.assert_allclose(ctr[federated], expected, rtol=1e-4)
