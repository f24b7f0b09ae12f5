"""One log gives one dataset, wherever it lies and however it is cut."""

import sqlite3
from datetime import date
from decimal import Decimal

import fsspec
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from liftworks import urls
from liftworks.errors import InputError
from liftworks.experiments.ab.trial import evaluate_trial
from liftworks.tables import read_dataset

rng = np.random.default_rng(0)
ORDERS = pd.DataFrame(
    {
        "date": [date(2026, 1 + n % 3, 1 + n % 28) for n in range(120)],
        "shop_id": rng.choice(["007", "12", "Łódź"], 120),
        "customer_id": pd.array(rng.choice([1, 2, 2**60 + 1, None], 120).tolist(), "Int64"),
        "basket": rng.integers(100, 9000, 120) / 100,
    }
)
MONTHS = pd.to_datetime(ORDERS["date"]).dt.strftime("%Y-%m")
CAMPAIGNS = pd.DataFrame({"shop_id": ["007"], "start": ["2026-02-01"], "threshold": [50], "discount": [5]})


@pytest.fixture
def plain(tmp_path):
    (folder := tmp_path / "plain").mkdir()
    ORDERS.to_csv(folder / "orders.csv", index=False)
    CAMPAIGNS.to_csv(folder / "campaigns.csv", index=False)
    return folder


def by_month(folder, name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for month, rows in ORDERS.groupby(MONTHS):
        rows.to_csv(folder / name.format(month), index=False)


def unlike_months(folder):
    first, second, third = (rows for _, rows in ORDERS.groupby(MONTHS))
    first.assign(note="x").to_csv(folder / "January.csv", sep=";", index=False)
    second.rename(columns={"shop_id": "Store ID", "basket": "Basket"}).to_parquet(folder / "February.parquet")
    third[third.columns[::-1]].astype({"customer_id": "string"}).to_excel(folder / "March.xlsx", index=False)


LAYOUTS = {
    "exports by month": lambda folder: by_month(folder, "export-{}.csv"),
    "named by month": lambda folder: by_month(folder, "orders_{}.csv.gz"),
    "in a folder": lambda folder: by_month(folder, "orders/{}.csv"),
    "unlike months": unlike_months,
    "partitions": lambda folder: ORDERS.assign(month=MONTHS).to_parquet(folder, partition_cols=["month"]),
    "by shop": lambda folder: ORDERS.to_parquet(folder / "visits.parquet", partition_cols=["shop_id"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_log_in_several_files(plain, tmp_path, layout):
    (folder := tmp_path / "cut").mkdir()
    LAYOUTS[layout](folder)
    CAMPAIGNS.to_csv(folder / "campaigns.csv", index=False)
    (folder / "README.txt").write_text("Exported by month\n")
    assert read_dataset(folder).fingerprint == read_dataset(plain).fingerprint


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.csv", "date,basket\n2026-04-01,5\n2026-04-02,x\n", r"b.csv, row 3, column 'basket': 'x'"),
        ("b.csv", "date,total\n2026-04-01,5\n", r"b.csv, row 2: from here on there is no column 'basket'"),
        ("b.csv", "name,age\nx,5\n", r"b.csv, row 2: .*no column 'date'.*ignore=FILE"),
        ("b.xls", b"\xd0\xcf\x11\xe0", "b.xls is an old"),
    ],
)
def test_a_file_that_does_not_fit_the_others_is_named(save, tmp_path, name, content, message):
    save("date,basket\n2026-03-02,5\n", "a.csv"), save(content, name)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path)
    assert len(read_dataset(tmp_path, answers=[f"ignore={name}"]).visits) == 1


def test_two_shops_files_are_not_taken_for_periods(save, tmp_path):
    for name, basket in [("berlin", 5), ("paris", 6)]:
        save("date,basket\n" + "".join(f"2026-03-{day:02},{basket}\n" for day in range(1, 9)), f"{name}.csv")
    with pytest.raises(InputError, match="cover the same days"):
        read_dataset(tmp_path)


def fill(url):
    kinds = {"date": sa.Date, "basket": sa.Numeric(12, 3), "customer_id": sa.BigInteger}
    with sa.create_engine(url).begin() as connection:
        ORDERS.to_sql("sales", connection, index=False, dtype=kinds)
        CAMPAIGNS.to_sql("campaigns", connection, index=False)
        connection.execute(sa.text('CREATE VIEW "Orders" AS SELECT * FROM sales'))
    return url


def test_sqlite(plain, tmp_path):
    url = fill(f"sqlite:///{tmp_path}/shop.db")
    for data in (url, f"{url}#sales", tmp_path / "shop.db"):
        assert read_dataset(data).fingerprint == read_dataset(plain).fingerprint
    with pytest.raises(InputError, match="does not exist"):
        read_dataset(f"sqlite:///{tmp_path}/none.db")
    with pytest.raises(InputError, match="no such table"):
        read_dataset(f'{url}#x"; DROP TABLE sales; --')
    assert sqlite3.connect(tmp_path / "shop.db").execute("SELECT count(*) FROM sales").fetchone() == (120,)


def test_postgres(plain, postgres, monkeypatch):
    url = fill(postgres("shop"))
    assert read_dataset(url).fingerprint == read_dataset(plain).fingerprint
    secret = sa.make_url(url).password
    with pytest.raises(InputError, match=r"analyst:\*\*\*@.*authentication failed") as refusal:
        read_dataset(url.replace(secret, "wrong-word"))
    assert "wrong-word" not in str(refusal.value)
    monkeypatch.setenv(urls.PASSWORD, secret)
    assert len(read_dataset(url.replace(f":{secret}", "")).visits) == 120


def test_a_typed_number_is_never_ambiguous(postgres):
    rows = pd.DataFrame({"arm": ["old", "new"] * 20, "spend": [Decimal("1.125")] * 20 + [Decimal("1.375")] * 20})
    with sa.create_engine(url := postgres("typed")).begin() as connection:
        rows.to_sql("outcomes", connection, index=False, dtype={"spend": sa.Numeric(6, 3)})
    assert evaluate_trial(f"{url}#outcomes", "old", metrics=["spend"]).table()["value"].tolist() == [1.25]


def test_a_bucket(plain, bucket, tmp_path):
    by_month(tmp_path / "cut", "orders/{}.csv")
    CAMPAIGNS.rename(columns={"start": "Since"}).to_csv(tmp_path / "cut/campaigns.csv", index=False)
    (tmp_path / "cut/answers.yaml").write_text("columns: {start: Since}\n")
    fsspec.filesystem("s3", skip_instance_cache=True).put(f"{tmp_path}/cut/", "exports/shop/", recursive=True)
    assert read_dataset(f"{bucket}/shop").fingerprint == read_dataset(plain).fingerprint
    assert len(read_dataset(f"{bucket}/shop/orders/2026-01.csv").visits) == 40
    with pytest.raises(InputError, match=r"^s3://exports/shop/orders has no column 'Each'"):
        read_dataset(f"{bucket}/shop", {"basket": "Each"})
    with pytest.raises(InputError, match="s3://exports/none does not exist"):
        read_dataset(f"{bucket}/none")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@db/shop",
        "postgresql://ann:hun@t/e#r2@db:5432/shop#sales",
        "postgresql://ann:12/hunter2@db/shop",
        "postgresql://ann@db/shop?sslmode=require&password=hunter2",
        "mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3Dhunter2",
        "s3://key:hunter2@exports/shop",
    ],
)
def test_secrets_in_a_url_are_hidden(url):
    shown = urls.stash_secrets(url)
    assert not any(part in shown + urls.name_of(url) for part in ("hun", "r2"))
    assert (urls.restore_secrets(shown), urls.redacted(shown)) == (url, shown)
