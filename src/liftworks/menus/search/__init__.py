"""Searches for a shop's best menu. Each takes the legal menus and a scoring function, and returns a legal menu."""

from collections.abc import Callable

import numpy as np

from liftworks.menus.options import SearchName
from liftworks.menus.rules import SearchSpace
from liftworks.menus.search.exhaustive import exhaustive
from liftworks.menus.search.hill_climbing import best
from liftworks.menus.search.paper import greedy, usm
from liftworks.menus.search.scoring import Score
from liftworks.tiers import Menu

Search = Callable[[SearchSpace, Score, np.random.Generator], Menu]

SEARCHES: dict[SearchName, Search] = {"best": best, "usm": usm, "greedy": greedy, "exhaustive": exhaustive}
