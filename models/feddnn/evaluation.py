"""From the publisher's trained networks to its calibrated half, and the figures that judge it."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from liftworks.models.feddnn.calibration import Calibration, Prior, log_losses
from liftworks.models.feddnn.features import Encoder
from liftworks.models.feddnn.halves import PublisherHalf
from liftworks.models.feddnn.label_attack import auc
from liftworks.models.feddnn.learner import Labels
from liftworks.models.feddnn.networks import FederatedNetwork, PublisherOnlyNetwork, logits_of
from liftworks.models.feddnn.publisher import PublisherTraining
from liftworks.models.feddnn.split import Rows, ValidationSplit
from liftworks.models.feddnn.supervised import CURVE, LocalTraining
from liftworks.models.feddnn.wide import refit

ENOUGH_CLICKS = 400  # to know a rate within 5%
SOME_CLICKS = 30
LEVEL_ROWS = 50_000  # suffice for the mean of their chances


def calibrate_and_evaluate(
    module: PublisherTraining,
    pair: str,
    encoder: Encoder,
    split: ValidationSplit,
    labels: Labels,
    alone: PublisherOnlyNetwork,
    z: Tensor,
) -> tuple[PublisherHalf, dict[str, float], list[dict[str, float]]]:
    """Fit FedDNN to each shared user's last `z`. Returns the half, its figures on held-out rows, and each epoch's."""
    config, clicked, matrix = module.config, split.clicked, module.matrix
    joint = labels.start(
        FederatedNetwork(encoder, config, module.width)
    )  # afresh, since the exchange knew only flipped labels
    LocalTraining(joint, config, matrix, split, labels, module.observer, z).keep_best()
    prior = Prior.of(config.prior, float(clicked.mean()), config.positive_only)

    def logits(network: nn.Module, rows: Rows) -> NDArray[np.float32]:
        return logits_of(network, matrix, rows, z if network is joint else None, split.users[rows]).numpy()

    def loss(scores: NDArray[np.float32]) -> float:
        """On the shared users, each model calibrated to them."""
        return float(
            log_losses(clicked[shared], prior.logged(Calibration.fit(scores, clicked[shared], prior)(scores))).mean()
        )

    shared, others = split.shared(split.validation), split.validation[split.users[split.validation] < 0]
    together, apart, leakage = logits(joint, shared), logits(alone, shared), module.audit.leakage()
    federates = loss(together) <= loss(apart)
    figures = {
        "auc": auc(clicked[shared], together),
        "auc_publisher_alone": auc(clicked[shared], apart),
        "auc_baseline": auc(clicked[shared], logits(labels.wide, shared)),
        "auc_unshared": auc(clicked[others], logits(alone, others)),
        "federates": int(federates),
        "log_loss": loss(together if federates else apart),
        "leakage_per_batch": leakage.per_batch,
        **{f"leakage_{name}": value for name, value in leakage._asdict().items()},
        "label_epsilon": config.label_epsilon,
        "rows": len(clicked),
        "shared_training_rows": len(module.rows),
        "shared_validation_rows": len(shared),
        "shared_validation_clicks": int(clicked[shared].sum()),
        "click_rate": float(clicked.mean()),
        "epochs_run": int(module.epoch),
        "best_epoch": int(module.best_epoch) + 1,
    }
    slopes = (
        Calibration.fit(together, clicked[shared], prior),
        Calibration.fit(logits(alone, split.validation), clicked[split.validation], prior),
    )
    refit(alone.wide, matrix, clicked, labels.variance, config.seed)
    joint.wide.load_state_dict(alone.wide.state_dict())

    # The publisher's own model answers for unshared users, who may click more or less than the rest.
    is_apart = federates and clicked[split.users < 0].sum() >= SOME_CLICKS
    level, own_level = (
        _level(split, split.users >= 0),
        _level(split, split.users < 0 if is_apart else np.ones_like(clicked)),
    )
    calibrations = (
        slopes[0].centred(logits(joint, level[:LEVEL_ROWS]), _rate(split, level), prior),
        slopes[1].centred(logits(alone, own_level[:LEVEL_ROWS]), _rate(split, own_level), prior),
    )
    curve = [dict(zip(CURVE, epoch, strict=True)) for epoch in module.curve[: module.epoch].tolist()]
    half = PublisherHalf(
        pair, config, encoder, module.best_share.numpy(), joint, alone, *calibrations, prior, federates
    )
    return half, figures, curve


def _level(split: ValidationSplit, group: NDArray[np.bool_]) -> Rows:
    """The rows whose click rate a model should give: a group's last days if they are enough to tell, else all."""
    recent = group & split.held_out
    is_enough = split.first_day_held_out is not None and split.clicked[recent].sum() >= ENOUGH_CLICKS
    return np.random.default_rng(0).permutation(np.flatnonzero(recent if is_enough else group))


def _rate(split: ValidationSplit, rows: Rows) -> float:
    return (split.clicked[rows].sum() + 0.5) / (len(rows) + 1)
