"""A loader module for the tests: a model that multiplies."""

import json
from pathlib import Path

import pandas as pd


class Multiplier:
    def __init__(self, factor):
        self.factor = factor

    def predict(self, rows):
        return pd.DataFrame({"answer": rows["amount"] * self.factor})


def _load_pyfunc(path):
    return Multiplier(json.loads(Path(path, "model.json").read_text())["factor"])
