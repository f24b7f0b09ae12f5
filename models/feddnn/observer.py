"""How long work tells of itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Observer:
    """Hears one party's news, none of which holds an id."""

    say: Callable[[str], object] = lambda line: None
    progress: Callable[[float, str], object] = lambda share, detail: None
    metrics: Callable[[Mapping[str, float], int], object] = lambda metrics, epoch: None
