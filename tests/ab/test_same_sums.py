"""`prepare` and `ab evaluate` agree with each other, and with the books from which a log was made."""

import re

import numpy as np
import pandas as pd
import pytest

from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.tables import read_dataset
from liftworks.tables.sheets import formats


def made_up(rng, count):
    """A log, and its orders that stand. The first orders have one line each, and so hide the export's habits."""
    repeats_totals, lines, books = rng.random() < 0.5, [], []
    for order in range(count):
        items = rng.choice(np.arange(100, 4000), 1 if order < count * 0.7 else rng.integers(1, 4), replace=False)
        fate, total = rng.choice(["paid", "cancelled", "part", "credit"], p=[0.7, 0.1, 0.1, 0.1]), items.sum()
        line = {"date": f"2026-03-{1 + order % 20:02}", "shop_id": f"s{order % 8}", "customer_id": f"c{order}"}
        line |= {"order_id": order, "discount": order % 3 / 4, "status": "cancelled" if fate == "cancelled" else "paid"}
        lines += [line | {"item": item, "amount": (total if repeats_totals else item) / 100} for item in items]
        back = line | {"date": "2026-03-25", "discount": 0}
        lines += [back | {"amount": -0.3}] * (fate == "part")
        lines += [back | {"amount": -total / 100, "order_id": f"C{order}"}] * (fate == "credit")
        books += [(order % 2, total - 30 * (fate == "part"), order % 3 * 25)] * (fate in ("paid", "part"))
    names = {"amount": "order_total" if repeats_totals else "amount", "discount": "discount_paid"}
    return pd.DataFrame(lines).rename(columns=names), pd.DataFrame(books, columns=["arm", "basket", "discount"])


@pytest.mark.parametrize(("seed", "count"), list(enumerate([40, 40, 300, 300, 3000, 3000])))
def test_the_sums_of_a_log_of_any_size_and_order(tmp_path, monkeypatch, seed, count):
    monkeypatch.setattr(formats, "PIECE_BYTES", 30_000)
    log, books = made_up(np.random.default_rng(seed), count)
    arms = pd.DataFrame({"shop_id": [f"s{n}" for n in range(8)], "arm": ["old", "new"] * 4})
    arms.to_csv(tmp_path / "arms.csv", index=False)
    for rows in (log, log.sample(frac=1, random_state=seed)):
        rows.to_csv(file := tmp_path / "orders.csv", index=False)
        dataset = read_dataset(file)
        assert sorted(dataset.visits["basket"]) == sorted(books["basket"])
        assert dataset.visits["discount_paid"].sum() == books["discount"].sum()
        found = evaluate_trial(file, "old", assignment=tmp_path / "arms.csv", metrics=["net_gmv"]).table().iloc[0]
        net = (books["basket"] - books["discount"]).groupby(books["arm"]).sum() / 100 / 4
        assert [found["control_value"], found["value"]] == pytest.approx(net.tolist())

    *steps, kept = (float(re.search(r"[-+]?[\d,]+\.\d\d", line)[0].replace(",", "")) for line in dataset.reconciliation)
    assert [sum(steps), kept] == pytest.approx([books["basket"].sum() / 100] * 2)
