"""What can be chosen about a DMCNet and its training."""

from dataclasses import dataclass, replace
from typing import Literal

Variant = Literal["auto", "intent", "paper", "paper-no-attention", "paper-no-lstm"]


@dataclass(frozen=True)
class Config:
    """Hyperparameters. The defaults are the intent network's; `for_variant` gives each variant's own."""

    variant: Variant = "intent"
    seed: int = 0
    epochs: int = 14  # at most: training stops when the validation days stop improving
    patience: int = 4
    finish_epochs: int = 25  # on all days, while the learning rate falls to zero
    replicas: int = 8  # bootstrap refits, whose spread gives the intervals
    replica_epochs: int = 4
    learning_rate: float = 0.02
    width: int = 32
    shrinkage: float = 1.0  # multiplies the pull of every prior, or the weight decay
    classes: int = 3  # latent kinds of customer (intent network)
    dropout: float = 0.0  # paper network

    @classmethod
    def for_variant(cls, variant: Variant, **changes: float) -> "Config":
        config = cls(variant)
        if variant != "intent":
            config = replace(
                config,
                epochs=12,
                patience=2,
                finish_epochs=1,
                replicas=3,
                replica_epochs=1,
                learning_rate=0.002,
                width=64,
                dropout=0.1,
            )
        return replace(config, **changes)  # type: ignore[arg-type]
