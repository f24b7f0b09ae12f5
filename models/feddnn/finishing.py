"""From the publisher's trained networks to its calibrated half, and the figures that judge it."""

import numpy as np
from numpy.typing import NDArray

from liftworks.models.feddnn.audit import auc
from liftworks.models.feddnn.calibration import Calibration, Prior, log_losses
from liftworks.models.feddnn.features import Encoder
from liftworks.models.feddnn.halves import PublisherHalf
from liftworks.models.feddnn.networks import Joint, logits_of
from liftworks.models.feddnn.publisher import PublisherTraining
from liftworks.models.feddnn.split import Rows, Split
from liftworks.models.feddnn.supervised import CURVE

ENOUGH_CLICKS = 400  # to know a rate within 5%
SOME_CLICKS = 30


def finish(
    module: PublisherTraining, pair: str, encoder: Encoder, split: Split
) -> tuple[PublisherHalf, dict[str, float], list[dict[str, float]]]:
    """Returns the half, its figures on the held-out rows, and those of each epoch."""
    config, clicked, joint, alone = module.config, split.clicked, module.learner.best, module.alone.eval()
    assert isinstance(joint, Joint)
    prior = Prior.of(config.prior, float(clicked.mean()), config.positive_only)

    shared, logits = module.held_out, module.best_logits.numpy()
    level = _level(split, split.users >= 0)
    joint_calibration = Calibration.fit(logits, clicked[shared], prior).centred(logits, _rate(split, level), prior)

    def alone_logits(rows: Rows) -> NDArray[np.float32]:
        return logits_of(alone, module.matrix, rows).numpy()

    # This model answers for unshared users, who may click more or less than the rest.
    level = _level(split, split.users < 0 if clicked[split.users < 0].sum() >= SOME_CLICKS else np.ones_like(clicked))
    alone_calibration = Calibration.fit(alone_logits(split.validation), clicked[split.validation], prior)
    alone_calibration = alone_calibration.centred(alone_logits(level), _rate(split, level), prior)

    others, leakage = split.validation[split.users[split.validation] < 0], module.audit.leakage()
    figures = {
        "auc": auc(clicked[shared], logits),
        "auc_publisher_alone": auc(clicked[shared], alone_logits(shared)),
        "auc_unshared": auc(clicked[others], alone_logits(others)),
        "log_loss": float(log_losses(clicked[shared], prior.logged(joint_calibration(logits))).mean()),
        "leakage_per_batch": leakage.per_batch,
        **{f"leakage_{name}": value for name, value in leakage._asdict().items()},
        "rows": len(clicked),
        "shared_training_rows": len(module.rows),
        "shared_validation_rows": len(shared),
        "shared_validation_clicks": int(clicked[shared].sum()),
        "click_rate": float(clicked.mean()),
        "epochs_run": int(module.epoch),
        "best_epoch": int(module.best_epoch) + 1,
    }
    curve = [dict(zip(CURVE, epoch, strict=True)) for epoch in module.curve[: module.epoch].tolist()]
    calibrations = joint_calibration, alone_calibration
    half = PublisherHalf(pair, config, encoder, module.best_share.numpy(), joint.eval(), alone, *calibrations, prior)
    return half, figures, curve


def _level(split: Split, group: NDArray[np.bool_]) -> Rows:
    """The rows whose click rate a model should give: a group's last days if they are enough to tell, else all."""
    recent = group & split.held_out
    is_enough = split.first_day_held_out is not None and split.clicked[recent].sum() >= ENOUGH_CLICKS
    return np.flatnonzero(recent if is_enough else group)


def _rate(split: Split, rows: Rows) -> float:
    return (split.clicked[rows].sum() + 0.5) / (len(rows) + 1)
