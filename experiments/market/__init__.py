"""A simulated marketplace whose truth is known, for the demo, the tests and the benchmarks.

It shares no formula with the models that it tests. See docs/simulator.md.
"""

from liftworks.experiments.market.behaviours import BEHAVIOURS
from liftworks.experiments.market.market import Market, TrueResult
from liftworks.tiers import Menu

__all__ = ["BEHAVIOURS", "Market", "Menu", "TrueResult"]
