"""Training on offers, scoring, and the stored form."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from liftworks.errors import InputError
from liftworks.menus.request import Request
from liftworks.models.dmcnet.model import DMCNet
from liftworks.models.dmcnet.recommendation import recommend
from liftworks.models.dmcnet.training import TimeSplit, fit
from liftworks.models.dmcnet.validation import Predictions, compare_with_trees
from liftworks.tables import offers_in, read_dataset

STORED = Path(__file__).with_name("stored")
OFFERS = offers_in(
    pd.DataFrame(
        {
            "date": "2025-03-03",
            "shop_id": ["shop-001", "shop-001", "never seen"],
            "customer_id": ["a", "a", None],
            "threshold": [40.0, 70.0, 50.0],
            "discount": [4.0, 12.0, 5.0],
        }
    )
)


def coupons(count, seed):
    """Offers whose true chances are known, with a numeric feature that is often missing and a categorical one."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "date": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 30, count) + 30 * seed, unit="D"),
            "shop_id": rng.integers(0, 20, count),
            "customer_id": rng.integers(0, 10**6, count),
            "threshold": rng.choice([20, 50, 100, 200], count),
            "discount": rng.choice([2, 5, 10], count),
            "distance": np.where(rng.random(count) < 0.2, np.nan, rng.exponential(3, count)),
            "channel": rng.choice(["app", "web"], count),
        }
    )
    logit = 4 * table.discount / table.threshold - np.log1p(table.distance.fillna(5)) + (table.channel == "app") - 1
    return table.assign(triggered=(rng.random(count) < expit(logit)).astype(int)), expit(logit)


@pytest.fixture(scope="module")
def offers_log(tmp_path_factory):
    file = tmp_path_factory.mktemp("offers") / "offers.parquet"
    coupons(12_000, seed=0)[0].to_parquet(file)
    return read_dataset(file)


@pytest.fixture(scope="module")
def offers_model(offers_log, train_briefly):
    return train_briefly(offers_log, epochs=5, finish_epochs=1, replicas=1)


def test_an_offers_model_comes_close_to_the_true_chances(offers_model):
    later, truth = coupons(8000, seed=1)
    chances = offers_model.score(offers_in(later.drop(columns="triggered")))
    assert roc_auc_score(later["triggered"], chances) > roc_auc_score(later["triggered"], truth) - 0.015
    assert Predictions(later["triggered"].to_numpy(), chances).metrics()["calibration_error"] < 0.03


def test_offers_without_a_trained_feature_are_refused(offers_model):
    with pytest.raises(InputError, match="lack: distance"):
        offers_model.score(offers_in(coupons(5, seed=1)[0].drop(columns=["triggered", "distance"])))


def test_a_variant_that_cannot_learn_from_the_log_is_refused(offers_log, small):
    with pytest.raises(InputError, match="needs baskets"):
        TimeSplit.of(offers_log).config("intent")
    with pytest.raises(InputError, match="holds no campaigns"):
        TimeSplit.of(replace(small, campaigns=small.campaigns[:0])).config("paper")


def test_early_stopping_returns_the_best_epoch(offers_log):
    split, losses = TimeSplit.of(offers_log.until("2026-01-08")), []
    config = replace(split.config(), epochs=60, patience=2, learning_rate=0.02)
    model = fit(split, config, lambda stage, epoch, of: losses.append(of["validation_loss"]))
    assert len(losses) == np.argmin(losses) + 3 < 60
    scores = compare_with_trees(model, split.training, split.validation)
    assert scores["DMCNet"].metrics()["log_loss"] == pytest.approx(min(losses), rel=1e-4)
    assert scores["Boosted trees"].metrics()["auc"] > 0.55


@pytest.mark.slow
def test_a_seed_repeats_a_training(small, train_briefly):
    first, again, other = (train_briefly(small, seed=seed).score(OFFERS).tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_a_saved_model_scores_as_it_did(small, train_briefly, tmp_path):
    model = train_briefly(small)
    model.save(tmp_path)
    assert DMCNet.load(tmp_path).score(OFFERS).tolist() == model.score(OFFERS).tolist()
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".parquet", ".safetensors"}


@pytest.mark.parametrize("name", ["intent-1", "assumed-1", "paper-1", "intent-2", "intent-3"])
def test_a_model_stored_in_each_released_format_scores_as_it_did(name):
    expected = json.loads((STORED / "scores.json").read_text())[name]
    assert DMCNet.load(STORED / name).score(OFFERS).tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("name", "status"), [("intent-1", "change"), ("assumed-1", "test"), ("intent-2", "test")])
def test_a_model_of_an_earlier_format_still_recommends_and_is_saved_as_it_was(name, status, simulate, tmp_path):
    model = DMCNet.load(STORED / name)
    plan = recommend(model, simulate(shops=6, weeks=9, visits_per_week=60)[1], Request(objective="gmv"))
    assert status in {advice.verdict for advice in plan.advice}
    model.save(tmp_path)
    assert DMCNet.load(tmp_path).score(OFFERS).tolist() == model.score(OFFERS).tolist()


def test_rival_responses_are_stored_from_format_3():
    models = [DMCNet.load(STORED / name) for name in ("intent-1", "intent-2", "intent-3")]
    assert [(model.rivals, model.card.superseded) for model in models] == [(0, True), (0, True), (3, False)]


def test_a_model_from_a_newer_release_is_refused(tmp_path):
    shutil.copytree(STORED / "intent-1", tmp_path, dirs_exist_ok=True)
    description = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(description | {"format_version": 4}))
    with pytest.raises(InputError, match="Upgrade liftworks"):
        DMCNet.load(tmp_path)
