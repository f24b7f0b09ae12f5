"""Simulated trials of millions of rows, in each shape that `ab evaluate` reads."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

PIECE, SHOPS = 500_000, 2000
FIRST, START, END, DAYS = np.datetime64("2026-01-05T00:00:00"), "2026-03-02", "2026-04-26", 112

Piece = Callable[[np.ndarray, np.random.Generator], dict[str, object]]  # from the rows' numbers to their columns


def named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "-")


def one_of(words: list[str], picks: np.ndarray) -> pa.Array:
    return pa.array(words).take(picks)


def arms(units: np.ndarray) -> pa.Array:
    return one_of(["control", "treatment"], units % 2)


def ad_counts(units: int, rows: np.ndarray, rng: np.random.Generator) -> dict[str, object]:
    clicks = rng.binomial(displays := rng.poisson(40, len(rows)), 0.05)
    return {
        "unit_id": named("user", rows % units),
        "arm": arms(rows % units),
        "displays": displays,
        "clicks": clicks,
        "conversions": rng.binomial(clicks, 0.1),
        "income": rng.gamma(clicks, 0.4).round(2),
        "non_target_clicks": rng.binomial(clicks, 0.3),
        "advertiser_non_target_clicks": rng.binomial(clicks, 0.2),
    }


def shop_counts(units: int, rows: np.ndarray, rng: np.random.Generator) -> dict[str, object]:
    visits = rng.binomial(displays := rng.poisson(900, len(rows)), 0.06)
    triggered = rng.binomial(orders := rng.binomial(visits, 0.3), 0.2)
    triggered_gmv = rng.gamma(4 * triggered, 15).round(2)
    return {
        "shop_id": named("shop", rows % units),
        "arm": arms(rows % units),
        "period": one_of(["before", "after"], rows // units % 2),
        "net_gmv": (triggered_gmv + rng.gamma(4 * (orders - triggered), 9)).round(2),
        "orders": orders,
        "triggered_net_gmv": triggered_gmv,
        "triggered_orders": triggered,
        "visits": visits,
        "displays": displays,
    }


def times(rows: np.ndarray, total: int) -> np.ndarray:
    return FIRST + rows * (DAYS * 86_400) // total


def ad_events(total: int, assigned: bool, rows: np.ndarray, rng: np.random.Generator) -> dict[str, object]:
    users, kinds = rng.integers(total // 3, size=len(rows)), rng.choice(3, len(rows), p=[0.94, 0.05, 0.01])
    return {
        "date": times(rows, total),
        "id": named("user", users),
        **({} if assigned else {"arm": arms(users)}),
        "event": one_of(["display", "click", "conversion"], kinds),
        "cost": pa.array(rng.gamma(2, 0.2, len(rows)).round(2), mask=kinds != 1),
        "non_target": pa.array((users % 5 == 0).astype(int), mask=kinds != 1),
    }


def visits(total: int, as_lines: bool, rows: np.ndarray, rng: np.random.Generator) -> dict[str, object]:
    """One visit in four has an order. As lines, every row is an item, three to an order."""
    visit = rows // 3 if as_lines else rows
    browsed = np.zeros(len(rows), dtype=bool) if as_lines else rng.random(len(rows)) > 0.25
    return {
        "date": times(visit * 3 if as_lines else visit, total),
        "shop_id": named("shop", visit * 7919 % SHOPS),
        "customer_id": named("user", visit * 104_729 % (total // 10 + 1)),
        "basket": pa.array(rng.gamma(4, 3 if as_lines else 10, len(rows)).round(2), mask=browsed),
        "order_id": pc.if_else(browsed, None, named("order", visit)),
    }


def assignment(prefix: str, rows: np.ndarray, _: np.random.Generator) -> dict[str, object]:
    return {"unit_id": named(prefix, rows), "arm": arms(rows), "start": [START] * len(rows), "end": [END] * len(rows)}


def campaigns(rows: np.ndarray, _: np.random.Generator) -> dict[str, object]:
    tier = {"threshold": np.full(len(rows), 50), "discount": np.full(len(rows), 5)}
    return {"shop_id": named("shop", 2 * rows + 1), "start": [START] * len(rows), **tier}


def write(path: Path, total: int, piece: Piece) -> Path:
    """In the format that the name says."""
    rng = np.random.default_rng(0)
    starts = range(0, total, PIECE)
    tables: Iterator[pa.Table] = (pa.table(piece(np.arange(at, min(at + PIECE, total)), rng)) for at in starts)
    first, plain = next(tables), pyarrow.csv.WriteOptions(quoting_style="none")
    opener = pq.ParquetWriter if path.suffix == ".parquet" else partial(pyarrow.csv.CSVWriter, write_options=plain)
    with pa.output_stream(path) as file, opener(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
    return path


def table(name: str, piece: Callable[[int], Piece]) -> Callable[[Path, int], list[object]]:
    return lambda folder, rows: [write(folder / name, rows, piece(rows))]


def assigned_events(folder: Path, rows: int) -> list[object]:
    users = write(folder / "assignment.csv", rows // 3, partial(assignment, "user"))
    return [write(folder / "events.csv", rows, partial(ad_events, rows, True)), "--assignment", users]


def assigned_visits(name: str, folder: Path, rows: int) -> list[object]:
    write(folder / name, rows, partial(visits, rows, name.startswith("orders")))
    write(folder / "campaigns.csv", SHOPS // 2, campaigns)
    return [folder, "--assignment", write(folder / "assignment.csv", SHOPS, partial(assignment, "shop"))]


# Each writes so many rows into an empty folder, and gives the arguments that name them.
SHAPES: dict[str, Callable[[Path, int], list[object]]] = {
    "ads": table("ads.csv", lambda rows: partial(ad_counts, rows)),
    "ads-gzip": table("ads.csv.gz", lambda rows: partial(ad_counts, rows)),
    "ads-parquet": table("ads.parquet", lambda rows: partial(ad_counts, rows)),
    "shops": table("shops.csv", lambda rows: partial(shop_counts, min(SHOPS, rows // 2))),
    "shops-two-rows": table("shops.csv", lambda rows: partial(shop_counts, rows // 2)),
    "events": table("events.csv", lambda rows: partial(ad_events, rows, False)),
    "events-assigned": assigned_events,
    "visits": partial(assigned_visits, "visits.csv"),
    "visits-parquet": partial(assigned_visits, "visits.parquet"),
    "order-lines": partial(assigned_visits, "orders.csv"),
}
