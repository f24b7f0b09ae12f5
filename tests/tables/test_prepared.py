import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from liftworks.errors import InputError
from liftworks.tables import read_dataset, write_dataset
from liftworks.tables.market import prepared


@pytest.fixture
def dataset(save):
    save("shop_id,start,threshold,discount\n007,2026-03-01,50,5\n", "in/campaigns.csv")
    save("customer_id,age\nc1,25-34\n", "in/customers.csv")
    save("", "in/SIMULATED.txt")
    log = "date,shop_id,customer_id,basket\n2026-03-02,007,c1,19.99\n2026-03-03,007,,\n2026-03-04,007,c2,-5\n"
    return read_dataset(save(log, "in/visits.csv").parent)


@pytest.fixture
def offers(save):
    log = "date,shop_id,customer_id,threshold,discount,triggered,basket_size,app\n2026-03-02,a,c,30,5,1,2.5,ios\n"
    return read_dataset(save(log, "coupons.csv"))


def test_a_prepared_folder_opens_as_it_was_written(dataset, offers, tmp_path):
    for original in (dataset, offers):  # the second replaces the first, leaving nothing of it
        write_dataset(original, tmp_path / "out")
        opened = read_dataset(tmp_path / "out")
        assert opened == original
        for name, frame in original.tables.items():
            pd.testing.assert_frame_equal(opened.tables[name], frame)
    assert not (tmp_path / "out/visits.parquet").exists()


def test_analysts_get_money_in_units(dataset, tmp_path):
    write_dataset(dataset, tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out/visits.parquet")["basket"].dropna().tolist() == [19.99]
    assert json.loads((tmp_path / "out/findings.json").read_text())["findings"][0]["rows"] == [4]


def test_the_sample_of_format_1_opens(dataset):
    assert read_dataset(Path(__file__).parent / "format_1") == dataset


def test_the_tables_alone_give_the_same_data(dataset, tmp_path):
    write_dataset(dataset, tmp_path / "out")
    (tmp_path / "out/findings.json").unlink()
    assert read_dataset(tmp_path / "out").fingerprint == dataset.fingerprint


def test_an_edited_table_is_checked_afresh(dataset, tmp_path):
    write_dataset(dataset, tmp_path / "out")
    pd.DataFrame({"shop_id": ["007"], "margin": ["30%"]}).to_parquet(tmp_path / "out/shops.parquet")
    assert read_dataset(tmp_path / "out").shops["margin"].tolist() == [0.3]


def test_a_newer_format_is_refused(dataset, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(prepared, "_format_of_tables", lambda _: 4)
        write_dataset(dataset, tmp_path / "out")
    for path in (tmp_path / "out", tmp_path / "out/visits.parquet"):
        with pytest.raises(InputError, match="format version 4"):
            read_dataset(path)


def test_tables_of_two_runs_never_mix(dataset, offers, tmp_path):
    write_dataset(dataset, tmp_path / "out")
    write_dataset(offers, tmp_path / "other")
    shutil.copy(tmp_path / "other/campaigns.parquet", tmp_path / "out")
    with pytest.raises(InputError, match="Prepare the data again"):
        read_dataset(tmp_path / "out")


def test_the_users_files_are_never_overwritten(dataset, tmp_path):
    (tmp_path / "own").mkdir()
    dataset.visits.to_parquet(tmp_path / "own/visits.parquet")
    for folder in (tmp_path / "in", tmp_path / "own"):
        before = {file: file.read_bytes() for file in folder.iterdir()}
        with pytest.raises(InputError, match="which liftworks did not write"):
            write_dataset(dataset, folder)
        assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_full_disk_leaves_the_earlier_folder_whole(dataset, offers, tmp_path, monkeypatch):
    def full(*args, **kwargs):
        raise OSError(28, "No space left on device")

    write_dataset(dataset, tmp_path / "out")
    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(OSError, match="No space"):
        write_dataset(offers, tmp_path / "out")
    assert read_dataset(tmp_path / "out") == dataset


def test_every_row_that_was_changed_or_dropped_is_listed(save, tmp_path):
    log = """
        date,order_id,basket,discount_paid,status
        2026-03-02,untouched,5.00,,paid
        2026-03-02,split,5.00,,paid
        ,split,5.00,,
        2026-03-02,rounded,5.0049,,paid
        2026-03-02,signed,5.00,-1.00,paid
        2026-03-02,cancelled,5.00,,cancelled
        2026-03-02,refund,-4.00,,paid
        Total,,25.00,,
        """
    write_dataset(read_dataset(save(log)), tmp_path / "out", by_row=True)
    listed = pd.read_csv(tmp_path / "out/findings.csv")
    assert set(listed["row"].dropna()) == set(range(4, 10))
    assert listed.loc[listed["row"] == 7, "finding"].tolist() == [
        "Cancelled, unpaid and fully refunded orders were dropped."
    ]
