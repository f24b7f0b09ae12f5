"""What can be chosen about a DMCNet and its training."""

from dataclasses import dataclass, replace
from typing import Literal

Variant = Literal["auto", "intent", "paper", "paper-no-attention", "paper-no-lstm"]


@dataclass(frozen=True)
class DMCNetConfig:
    """Hyperparameters. The defaults are the intent network's; `for_variant` gives each variant's own."""

    variant: Variant = "intent"
    seed: int = 0
    epochs: int = 6  # of gradient descent, at most: it stops when the validation days stop improving
    patience: int = 2
    finish_epochs: int = 2  # on all days, while the learning rate falls to zero
    learning_rate: float = 0.01
    width: int = 32
    shrinkage: float = 1.0  # multiplies the weight decay
    steps: int = 30  # of Fisher scoring, at most (intent network)
    draws: int = 48  # from the posterior, whose spread gives the intervals (intent network)
    replicas: int = 0  # bootstrap refits, which do the same for the paper's network
    replica_epochs: int = 1
    dropout: float = 0.0  # paper network
    classes: int = 3  # latent kinds of customer, in intent networks stored in format version 1

    @classmethod
    def for_variant(cls, variant: Variant, **changes: float) -> "DMCNetConfig":
        config = cls(variant)
        if variant != "intent":
            config = replace(config, epochs=12, finish_epochs=1, replicas=3, learning_rate=0.002, width=64, dropout=0.1)
        return replace(config, **changes)  # type: ignore[arg-type]
