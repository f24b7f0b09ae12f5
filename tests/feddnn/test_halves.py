import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from feddnn.pairs import predict_pair

from liftworks.errors import InputError
from liftworks.models.feddnn.halves import AdvertiserHalf, PublisherHalf, load_either
from liftworks.privacy.roles import ADVERTISER, PUBLISHER, play_together
from liftworks.tables.ids import digests
from liftworks.tables.sheets.sheet import Sheet

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def halves(trained_pair):
    return trained_pair[0].half, trained_pair[1].half


@pytest.mark.parametrize(("version", "expected"), [(1, "publisher.csv"), (2, "expected-2.csv")])
def test_stored_halves_still_score_alike(tmp_path, version, expected):
    ours, theirs = (load_either(STORED / f"{role}-{version}") for role in (PUBLISHER, ADVERTISER))
    ctr, federated = predict_pair(ours, theirs, STORED / "publisher.csv", STORED / "advertiser.csv", tmp_path)
    assert 0 < federated.sum() < len(ctr)
    np.testing.assert_allclose(ctr, pd.read_csv(STORED / expected)["expected_ctr"], rtol=1e-4)


def test_one_user_and_ten_ads_score_as_in_a_table(ad_market, ad_files, halves, tmp_path):
    for half, name in zip(halves, ("ours", "theirs"), strict=True):
        half.save(tmp_path / name)
    ours, theirs = PublisherHalf.load(tmp_path / "ours"), AdvertiserHalf.load(tmp_path / "theirs")
    users, requests = ad_market.advertiser_table(), ad_market.requests(5, 10)
    requests.to_csv(tmp_path / "rows.csv", index=False)
    ctr, federated = predict_pair(*halves, tmp_path / "rows.csv", ad_files.advertiser, tmp_path)
    ads = requests[federated].head(10)
    user = users[users["id"] == ads["id"].iloc[0]]

    def ask():
        layer = yield from ours.meet()
        return ours.score(ours.encoder.encode(ads), (yield from layer.forward()))

    def answer():
        layer = yield from theirs.meet()
        yield from layer.forward(
            theirs.embed(theirs.encoder.encode(user), digests(Sheet(Path(), user).column("id")).values)
        )

    np.testing.assert_allclose(
        play_together({PUBLISHER: ask(), ADVERTISER: answer()})[PUBLISHER], ctr[ads.index], rtol=1e-4
    )


def test_noise_is_fixed_for_a_user_and_differs_between_users(ad_market, halves):
    theirs, users = halves[1], ad_market.advertiser_table().head(300)
    rows = theirs.encoder.encode(users.head(1)).repeat(len(users), axis=0)
    ids = digests(Sheet(Path(), users).column("id")).values
    embeddings = theirs.embed(rows, ids)
    assert np.array_equal(embeddings, theirs.embed(rows, ids))
    assert embeddings.std(axis=0).mean() == pytest.approx(theirs.noise[-1] * len(theirs.share) ** 0.5, rel=0.2)


def test_halves_of_different_runs_refuse_each_other(halves, tiny_files, tmp_path):
    with pytest.raises(InputError, match="another training run"):
        predict_pair(
            halves[0], replace(halves[1], pair="0" * 32), tiny_files.publisher, tiny_files.advertiser, tmp_path
        )


@pytest.mark.parametrize(
    ("party", "change", "cause"),
    [
        ("publisher", {"age": "old"}, r"row 2, column 'age': 'old' is not a number.*held numbers when"),
        ("publisher", {"device": 3}, r"row 2, column 'device': '3' is a number.*held text when"),
        ("advertiser", {"spend": "high"}, r"column 'spend': 'high'.*held numbers when"),
        ("advertiser", {"sessions": None}, r"lacks columns that the model was trained with: 'sessions'"),
    ],
)
def test_a_column_that_changed_is_refused(halves, tiny_files, tmp_path, party, change, cause):
    rows = pd.read_csv(getattr(tiny_files, party)).assign(**change).dropna(axis="columns", how="all")
    rows.to_csv(tmp_path / "changed.csv", index=False)
    files = tiny_files._replace(**{party: tmp_path / "changed.csv"})
    with pytest.raises(InputError, match=cause):
        predict_pair(*halves, files.publisher, files.advertiser, tmp_path)


def test_a_table_saved_another_way_scores_the_same(halves, tiny_files, tmp_path):
    expected = predict_pair(*halves, tiny_files.publisher, tiny_files.advertiser, tmp_path).ctr
    log, users = pd.read_csv(tiny_files.publisher), pd.read_csv(tiny_files.advertiser)
    log.iloc[::-1, ::-1].rename(columns=str.upper).to_csv(tmp_path / "log.csv", sep=";", decimal=",", na_rep="NULL")
    users.sample(frac=1, random_state=0).assign(more="x").to_parquet(tmp_path / "users.parquet")
    found = predict_pair(*halves, tmp_path / "log.csv", tmp_path / "users.parquet", tmp_path).ctr
    np.testing.assert_allclose(found[::-1], expected, rtol=1e-4)


def test_strangers_and_unseen_values_are_scored(halves, tiny_files, tmp_path):
    rows = (
        pd.read_csv(tiny_files.publisher).head(3).assign(id=["new", None, "new"], city="Atlantis", age=[1e30, None, -5])
    )
    rows.to_csv(tmp_path / "log.csv", index=False)
    ctr, federated = predict_pair(*halves, tmp_path / "log.csv", tiny_files.advertiser, tmp_path)
    assert federated.tolist() == [False] * 3
    assert ((ctr > 0.001) & (ctr < 0.9)).all()


def test_the_wrong_half_a_newer_format_and_damage_are_refused(tmp_path):
    with pytest.raises(InputError, match="not the publisher's half"):
        PublisherHalf.load(STORED / "advertiser-1")
    folder = shutil.copytree(STORED / "publisher-1", tmp_path / "half")
    (folder / "weights.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="missing or damaged"):
        PublisherHalf.load(folder)
    (folder / "model.json").write_text(json.dumps({"role": "publisher", "format": 99}))
    with pytest.raises(InputError, match="Upgrade liftworks"):
        PublisherHalf.load(folder)
