"""The limit on what the advertiser's embeddings give away, against attackers that the audit does not use."""

import shutil
from pathlib import Path

import lightning
import numpy as np
import pandas as pd
import pytest
from feddnn.pairs import predict_pair, small, train_pair
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_score

from liftworks.errors import InputError, SharedError
from liftworks.jobs.contracts import checks, load
from liftworks.models.feddnn.advertiser import secret_network
from liftworks.models.feddnn.config import Config
from liftworks.models.feddnn.halves import load_either
from liftworks.models.feddnn.leakage_guard import LeakageGuard, within_limit
from liftworks.models.feddnn.perturbation import lasting_noise, noise_levels
from liftworks.privacy.aes import random_digests
from liftworks.tables.clicks import read_users
from liftworks.tables.digest import locate

STORED = Path(__file__).with_name("stored")


class Transcript(lightning.Callback):
    """All that the advertiser sent in training, by user."""

    def __init__(self):
        self.epochs = []

    def on_validation_end(self, trainer, module):
        self.shared = module.shared
        self.epochs.append(module.sent.clone().numpy())


def rebuilt_by_trees(seen, rows, numbers):
    shares = []
    for position, values in enumerate(rows.T):
        targets = [np.nan_to_num(values)] if position < numbers else [values == each for each in np.unique(values)]
        trees = HistGradientBoostingRegressor(max_iter=40, max_depth=3, min_samples_leaf=40)
        shares.append(np.mean([max(0, cross_val_score(trees, seen, 1.0 * each, cv=2).mean()) for each in targets]))
    return np.mean(shares)


@pytest.mark.parametrize(("settings", "least", "most"), [({}, 0.25, 0.35), ({"cut": 16, "max_leakage": 0.5}, 0.3, 0.5)])
def test_all_that_a_training_sends_rebuilds_no_more_than_the_limit(ad_files, tmp_path, settings, least, most):
    heard = Transcript()
    config = small(epochs=3, batch_size=2048, **settings)
    _, theirs, _ = train_pair(
        ad_files.publisher, ad_files.advertiser, tmp_path, config, advertisers={"callbacks": [heard]}
    )
    half, users = theirs.half, read_users(ad_files.advertiser, tmp_path)
    rows = np.column_stack(list(half.encoder.columns(users.features)))[locate(heard.shared, users.digests)]
    seen = np.hstack([*heard.epochs, np.mean(heard.epochs, 0), half.embed(rows, heard.shared)])
    assert least < rebuilt_by_trees(seen, rows, len(half.encoder.numbers)) < most + 0.03  # for the sample of 1,000
    assert least < theirs.figures["features_rebuilt"] <= most


def test_without_a_limit_the_papers_cut_gives_most_away(ad_files, tmp_path):
    config = small(epochs=1, cut=64, max_leakage=1)
    assert train_pair(ad_files.publisher, ad_files.advertiser, tmp_path, config)[1].figures["features_rebuilt"] > 0.8


def test_more_noise_is_less_noise_plus_an_independent_part():
    users, rows, rungs = random_digests(20_000), np.zeros((20_000, 1), np.float32), noise_levels(0.1)
    low, high = (lasting_noise(b"key", users, rows, 1, rungs[:count])[:, 0].numpy() for count in (5, 20))
    assert (low.std(), high.std()) == pytest.approx((rungs[4], rungs[19]), rel=0.03)
    assert abs(np.corrcoef(low, high - low)[0, 1]) < 0.04


def test_two_predictions_do_not_show_whose_features_changed(ad_files, trained_pair, tmp_path):
    ours, theirs = trained_pair[0].half, trained_pair[1].half
    users = pd.read_csv(ad_files.advertiser)
    users[:900].to_csv(tmp_path / "before.csv", index=False)
    users.assign(sessions=users["sessions"] + 9 * (users.index % 10 == 0)).to_csv(tmp_path / "after.csv", index=False)

    def predicted(name, **answering):
        return predict_pair(ours, theirs, ad_files.publisher, tmp_path / name, tmp_path, **answering)

    before, after = (predicted(name, folder=tmp_path / "answers") for name in ("before.csv", "after.csv"))
    np.testing.assert_allclose(after.ctr[before.federated], before.ctr[before.federated], rtol=1e-4)
    # A newcomer is answered for as they now are, and without the record the change would show.
    afresh, new = predicted("after.csv"), after.federated & ~before.federated
    np.testing.assert_allclose(after.ctr[new], afresh.ctr[new], rtol=1e-4)
    assert new.any()
    assert 0.05 < (np.abs(afresh.ctr / before.ctr - 1)[before.federated] > 1e-3).mean() < 0.15


def test_stored_answers_still_stand(tmp_path):
    ours, theirs = (load_either(STORED / f"{role}-2") for role in ("publisher", "advertiser"))
    pd.read_csv(STORED / "advertiser.csv").assign(sessions=50).to_csv(tmp_path / "users.csv", index=False)
    folder = shutil.copytree(STORED / "answers-1", tmp_path / "answers")
    ctr, _ = predict_pair(ours, theirs, STORED / "publisher.csv", tmp_path / "users.csv", tmp_path, folder=folder)
    np.testing.assert_allclose(ctr, pd.read_csv(STORED / "expected-2.csv")["expected_ctr"], rtol=1e-4)
    next(folder.glob("*.safetensors")).write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        predict_pair(ours, theirs, STORED / "publisher.csv", tmp_path / "users.csv", tmp_path, folder=folder)


def test_a_prediction_is_refused_under_a_lower_limit_and_gets_more_noise_on_a_table_that_leaks_more(
    ad_market, trained_pair
):
    half = trained_pair[1].half
    rows = half.encoder.encode(ad_market.advertiser_table())
    assert within_limit(half, rows[:10], 0.35) is half
    with pytest.raises(SharedError, match="than the 20%"):
        within_limit(half, rows, 0.2)
    outputs = half.embed(rows, random_digests(len(rows)))[:, 0]
    two_kinds = np.tile(rows[[outputs.argmin(), outputs.argmax()]], (1000, 1))
    noisier = within_limit(half, two_kinds, 0.35)
    assert noisier.noise[: len(half.noise)] == half.noise
    assert noisier.noise[-1] > 1.5 * half.noise[-1]


def test_a_contract_of_the_release_opens_and_is_refused_before_anything_is_sent(ad_files, tmp_path):
    plan = checks.recompiled(load(STORED.parents[1] / "contracts" / "stored" / "training_1.json")).steps[0].plan()
    assert (plan.cut, plan.embedding_noise, plan.ids) == (64, 0.1, "raw")
    config = Config(**plan.terms() | {"encryption": "none", "epochs": 1})

    class Untouched(lightning.Callback):
        def on_exception(self, trainer, module, exception):
            self.sent = int((module.sent_in >= 0).sum())

    with pytest.raises(SharedError, match="renew the contract: run `liftworks job propose`"):
        train_pair(
            ad_files.publisher, ad_files.advertiser, tmp_path, config, advertisers={"callbacks": [seen := Untouched()]}
        )
    assert seen.sent == 0
    _, theirs, _ = train_pair(
        ad_files.publisher, ad_files.advertiser, tmp_path, config.model_copy(update={"embedding_noise": 1.5})
    )
    assert theirs.figures["embedding_noise"] == 1.5


def test_a_table_past_the_contracts_bound_is_refused_by_the_other_side(tiny_files, tmp_path):
    with pytest.raises(SharedError, match="more than the contract's 50 ids"):
        train_pair(tiny_files.publisher, tiny_files.advertiser, tmp_path, small(), advertisers={"most_ids": 50})


def test_a_sample_in_which_nothing_varies_gives_a_cut_of_one_and_leaks_nothing(trained_pair):
    encoder = trained_pair[1].half.encoder
    sample = np.ones((50, len(encoder.features)), np.float32)
    network = secret_network(encoder, small(), sample)
    assert LeakageGuard(encoder, sample, small(), len(network.wide.bias)).last_noise(0, network) == ([0.05], (0, 0))
