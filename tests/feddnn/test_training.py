import lightning
import numpy as np
import pandas as pd
import pytest
import torch
from feddnn.pairs import predict_pair, small, train_pair
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from liftworks.errors import InputError, PeerError
from liftworks.models.feddnn import advertiser, publisher, training
from liftworks.models.feddnn.checkpoints import Checkpoints
from liftworks.models.feddnn.perturbation import randomised_response
from liftworks.privacy.encryption import randomness


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def true_auc(chances, scores):
    """The expected AUC when each row is clicked with its true chance."""
    outcomes, weights = np.repeat([1, 0], len(chances)), np.r_[chances, 1 - chances]
    return roc_auc_score(outcomes, np.tile(scores, 2), sample_weight=weights)


def test_the_advertiser_helps_and_the_chances_are_calibrated(ad_market, ad_files, trained_pair, tmp_path):
    ours, theirs, _ = trained_pair
    rows = ad_market.requests(2000)
    truth = ad_market.click_chance(rows)
    ctr, federated = predict_pair(
        ours.half, theirs.half, saved(rows, tmp_path / "rows.csv"), ad_files.advertiser, tmp_path
    )
    alone = ours.half.score(ours.half.encoder.encode(rows))

    assert np.array_equal(federated, rows["id"].isin(ad_market.advertiser_table()["id"]))
    np.testing.assert_allclose(ctr[~federated], alone[~federated], rtol=1e-4)
    assert true_auc(truth[federated], ctr[federated]) > true_auc(truth[federated], alone[federated]) + 0.03
    assert true_auc(truth, alone) > 0.56
    for group in (federated, ~federated):
        assert ctr[group].mean() == pytest.approx(truth[group].mean(), rel=0.15)


def test_the_noise_holds_attacks_that_otherwise_read_every_label(ad_files, trained_pair, tmp_path):
    assert trained_pair[0].figures["leakage_per_batch"] < 0.63
    assert trained_pair[0].figures["leakage_run_average"] < 0.70
    config = small(epochs=1, gradient_noise=0, label_epsilon=20)
    ours, _, _ = train_pair(ad_files.publisher, ad_files.advertiser, tmp_path, config)
    assert ours.figures["leakage_per_batch"] > 0.95


def test_more_noise_on_the_embeddings_hides_more_of_the_features(ad_files, trained_pair, tmp_path):
    _, theirs, _ = train_pair(ad_files.publisher, ad_files.advertiser, tmp_path, small(epochs=1, embedding_noise=2))
    assert theirs.figures["features_rebuilt"] < 0.1 < 0.25 < trained_pair[1].figures["features_rebuilt"]


def test_positive_only_recovers_the_true_rate_from_a_prior(ad_market, ad_files, tmp_path):
    log = ad_market.publisher_table()
    known = log["clicked"].where((log["clicked"] == 1) & (np.random.default_rng(0).random(len(log)) < 0.5))
    file = saved(log.assign(clicked=known), tmp_path / "log.csv")
    config = small(positive_only=True, prior=log["clicked"].mean(), epochs=3, batch_size=2048)
    ours, theirs, _ = train_pair(file, ad_files.advertiser, tmp_path, config)
    ctr, federated = predict_pair(ours.half, theirs.half, file, ad_files.advertiser, tmp_path)
    assert ours.half.joint.heads.out_features > 1
    assert ctr.mean() == pytest.approx(config.prior, rel=0.1)
    assert true_auc(ad_market.click_chance(log)[federated], ctr[federated]) > 0.62


@pytest.mark.parametrize("dated", [True, False])
def test_batches_are_the_same_whatever_the_labels_and_the_files_order(tiny_files, tmp_path, dated):
    log = pd.read_csv(tiny_files.publisher).drop(columns=[] if dated else "date")
    other = log.assign(clicked=np.random.default_rng(0).permutation(log["clicked"])).sort_values("clicked")
    config, heard = small(epochs=2, batch_size=64, positive_only=True), []
    for name, rows in {"one": log, "other": other}.items():
        *_, sent = train_pair(saved(rows, tmp_path / f"{name}.csv"), tiny_files.advertiser, tmp_path / name, config)
        heard.append([(each.kind, each.fields["users"].tolist()) for each in sent if "users" in each.fields])
        assert {tuple(each.fields) for each in sent if each.kind == "feddnn.verdict"} == {
            ("best", "stop", "checkpoint")
        }
    assert heard[0] == heard[1]
    trained_on, validated_on = (
        {user for kind, users in heard[0] if kind.endswith(end) for user in users} for end in ("batch", "validate")
    )
    assert validated_on
    assert bool(trained_on & validated_on) == dated


class Dies(lightning.Callback):
    def on_train_batch_start(self, trainer, module, number, _):
        if (module.epoch, number) == (1, 2):
            raise MemoryError


class Notes(lightning.Callback):
    def __init__(self):
        self.batches = []

    def on_train_batch_start(self, trainer, module, number, _):
        if not self.batches:
            self.first = {name: value.clone() for name, value in module.state_dict().items()}, module.layer.share
            self.moments = len(module.optimiser.state)
        self.batches.append((int(module.epoch), number))


@pytest.mark.parametrize(("victim", "loses_its_newest"), [("publishers", True), ("advertisers", False)])
def test_a_second_run_resumes_from_the_last_checkpoint_of_both(
    tiny_files, tmp_path, monkeypatch, victim, loses_its_newest
):
    monkeypatch.setattr(publisher, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    arguments = tiny_files.publisher, tiny_files.advertiser, tmp_path, small(epochs=2, batch_size=64)
    with pytest.raises(MemoryError):
        train_pair(*arguments, **{victim: {"callbacks": [Dies()]}})
    checkpoints = Checkpoints(tmp_path / "unused")
    (checkpoints.folder,) = (tmp_path / victim).iterdir()
    newest, _ = checkpoints.tokens()
    if loses_its_newest:
        (checkpoints.folder / f"{newest}.safetensors").write_bytes(b"cut short")

    ours, theirs, said = Notes(), Notes(), []
    observer = publisher.Observer(say=said.append)
    one, other, _ = train_pair(
        *arguments, publishers={"callbacks": [ours], "observer": observer}, advertisers={"callbacks": [theirs]}
    )
    first = 1 if loses_its_newest else 2
    assert ours.batches == theirs.batches == [(1, number) for number in range(first, 4)]
    assert f"Resuming from the last checkpoint that both parties hold, after batch {first} of epoch 2." in said
    assert ours.moments > 0 and theirs.moments > 0  # noqa: PT018
    assert all(torch.equal(state["share"], torch.tensor(share)) for state, share in (ours.first, theirs.first))
    assert one.figures["epochs_run"] == 2
    assert np.isfinite(predict_pair(one.half, other.half, *arguments[:3]).ctr).all()


def test_other_data_does_not_resume(tiny_files, tmp_path):
    config = small(epochs=2, batch_size=64)
    with pytest.raises(MemoryError):
        train_pair(tiny_files.publisher, tiny_files.advertiser, tmp_path, config, advertisers={"callbacks": [Dies()]})
    changed = saved(
        pd.read_csv(tiny_files.advertiser).assign(sessions=lambda rows: rows["sessions"] + 1), tmp_path / "a.csv"
    )
    train_pair(tiny_files.publisher, changed, tmp_path, config, publishers={"callbacks": [notes := Notes()]})
    assert notes.batches[0] == (0, 0)


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        (lambda log: log.assign(id="x" + log["id"]), {}, "no shared ids"),
        (lambda log: log.assign(clicked=0), {}, "single class: all 400 rows are unclicked"),
        (lambda log: log[log["clicked"] == 1], {"positive_only": True}, "single class.*are clicked"),
        (lambda log: log.assign(clicked=log["date"].eq(log["date"].max()) * 1), {}, "single class.*training rows"),
        (lambda log: log[["id", "clicked"]], {}, "no feature"),
        (lambda log: log, {"categorical": ("sessions", "agee")}, "--categorical names 'agee'"),
    ],
)
def test_tables_that_cannot_train_are_refused_with_the_cause(tiny_files, tmp_path, change, settings, cause):
    file = saved(change(pd.read_csv(tiny_files.publisher)), tmp_path / "log.csv")
    with pytest.raises(InputError, match=cause):
        train_pair(file, tiny_files.advertiser, tmp_path, small(**settings))


def test_a_few_dozen_rows_give_sane_chances(tiny_files, tmp_path):
    file = saved(pd.read_csv(tiny_files.publisher).head(30), tmp_path / "log.csv")
    ours, theirs, _ = train_pair(file, tiny_files.advertiser, tmp_path, small(categorical=("sessions",)))
    ctr = predict_pair(ours.half, theirs.half, tiny_files.publisher, tiny_files.advertiser, tmp_path).ctr
    assert 0.1 < ctr.mean() < 0.6
    assert "sessions" not in [each.name for each in theirs.half.encoder.numbers]


def test_the_advertiser_refuses_users_that_are_not_shared(tiny_files, tmp_path):
    class Overreaches(lightning.Callback):
        def on_train_start(self, trainer, module):
            module.users = module.users + 10**6

    with pytest.raises(PeerError, match="not a batch of shared users"):
        train_pair(
            tiny_files.publisher, tiny_files.advertiser, tmp_path, small(), publishers={"callbacks": [Overreaches()]}
        )


def test_codes_that_look_like_numbers_are_learnt_as_well_as_by_a_one_hot_regression(tmp_path):
    """A short log of many categories, with an id a row, as ad exchanges write."""
    rng = np.random.default_rng(3)
    codes = np.minimum(rng.zipf(1.3, (9000, 4)), 300)
    effects = rng.normal(0, 0.5, (4, 301))
    truth = expit(effects[np.arange(4), codes].sum(1) - 1.5)
    log = pd.DataFrame(codes).add_prefix("C").assign(id=range(9000), clicked=(rng.random(9000) < truth) * 1)
    users = saved(pd.DataFrame({"id": range(9000), "height": rng.normal(size=9000)}), tmp_path / "users.csv")
    ours, theirs, _ = train_pair(saved(log[:6000], tmp_path / "log.csv"), users, tmp_path, small())
    ctr = predict_pair(ours.half, theirs.half, saved(log[6000:], tmp_path / "later.csv"), users, tmp_path).ctr

    peer = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression(C=0.25))
    expected = peer.fit(codes[:6000], log["clicked"][:6000]).decision_function(codes[6000:])
    assert true_auc(truth[6000:], ctr) > true_auc(truth[6000:], expected) - 0.01
    assert ours.figures["auc_baseline"] == pytest.approx(true_auc(truth[6000:], expected), abs=0.06)


def test_a_federated_model_that_loses_to_the_publishers_own_is_not_served(tmp_path):
    """The advertiser's feature tells clicks for eight days, and then tells the opposite."""
    rng = np.random.default_rng(0)
    users = pd.DataFrame({"id": range(3000), "keen": rng.normal(size=3000)})
    days = np.arange(3000) // 300
    chances = expit(np.where(days < 8, 2, -2) * users["keen"])
    log = users[["id"]].assign(date=np.datetime64("2026-03-01") + days, hour=rng.integers(24, size=3000))
    files = (
        saved(log.assign(clicked=(rng.random(3000) < chances) * 1), tmp_path / "log.csv"),
        saved(users, tmp_path / "u.csv"),
    )
    ours, theirs, _ = train_pair(*files, tmp_path, small())
    assert (ours.figures["federates"], ours.figures["auc"] < ours.figures["auc_publisher_alone"]) == (0, True)
    ctr, federated = predict_pair(ours.half, theirs.half, *files, tmp_path)
    assert not federated.any()
    np.testing.assert_allclose(ctr, ours.half.score(ours.half.encoder.encode(log)), rtol=1e-5)


def test_the_advertiser_gets_nothing_but_the_randomised_labels(tiny_files, tmp_path, monkeypatch):
    log = pd.read_csv(tiny_files.publisher)
    flipped = randomised_response(np.zeros(50_000, bool), 1.0, b"secret")
    # With every secret draw held still, other true labels must leave the advertiser with the very same network.
    monkeypatch.setattr(training, "randomised_response", lambda clicked, *_: flipped[: len(clicked)])
    monkeypatch.setattr(advertiser, "secret_normal", lambda *shape: torch.full(shape, 0.1))
    config, weights = small(gradient_noise=0, embedding_noise=0, max_leakage=1, cut=1, dropout=0), []
    for name, clicked in {"true": log["clicked"], "other": 1 - log["clicked"]}.items():
        file = saved(log.assign(clicked=clicked), tmp_path / f"{name}.csv")
        monkeypatch.setattr(randomness, "orthonormal", lambda rows, columns: np.eye(rows, columns))
        ours, theirs, _ = train_pair(file, tiny_files.advertiser, tmp_path / name, config)
        assert ours.figures["click_rate"] == clicked.mean()
        weights.append(theirs.half.bottom.wide.slopes.detach())
    torch.testing.assert_close(*weights, rtol=0, atol=2e-3)
