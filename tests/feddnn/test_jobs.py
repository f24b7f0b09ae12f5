"""The commands and jobs, with each party in a process of its own. Every job costs seconds, so few are run."""

from contextlib import suppress

import mlflow.pyfunc
import pandas as pd
import psutil
import pytest
from flows.driving import command
from mlflow import MlflowClient

from liftworks.errors import PeerError
from liftworks.jobs import ctr_jobs
from liftworks.jobs.ctr_jobs import Parties
from liftworks.jobs.runtime.local import home_of
from liftworks.jobs.runtime.supervision import Listener
from liftworks.models.feddnn.config import Config
from liftworks.registry import feddnn, store, versions

pytestmark = pytest.mark.usefixtures("prefect_api")

SHAPES = {"bottom": (8, 4), "interactive": 8, "top": (4,), "batch_size": 16, "epochs": 3}
FLAGS = "--bottom", "8,4", "--interactive", 8, "--top", 4, "--batch-size", 16, "--epochs", 3


def kill_the_side_of(role):
    """Its process is a descendant of this one."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "jobs.runtime.side" in " ".join(child.cmdline()) and child.environ()["LIFTWORKS_HOME"] == str(
                home_of(role)
            ):
                child.kill()


@pytest.mark.slow
def test_a_killed_training_resumes_and_its_halves_predict(tiny_files, tmp_path):
    tables = "--publisher", tiny_files.publisher, "--advertiser", tiny_files.advertiser, "--model", "killed"

    def progress(share, detail):
        if detail.startswith("epoch 2"):
            kill_the_side_of("advertiser")

    parties = Parties(tiny_files.publisher, tiny_files.advertiser)
    with pytest.raises((PeerError, ChildProcessError), match="advertiser"):
        ctr_jobs.train(parties, "killed", Config(**SHAPES), listener=Listener(progress=progress))
    assert versions.find({}, "killed") is None

    trained = command("ctr", "train", *tables, *FLAGS)
    assert trained.code == 0, trained.err
    assert "Resuming from the last checkpoint that both parties hold" in trained.err
    assert "Expected with --encryption seal" in trained.err
    assert all(words in trained.out for words in ("SIMULATED", "publisher alone", "Label leakage", "epsilon"))
    assert not list(home_of("advertiser").glob("checkpoints/*/*"))

    version = feddnn.champion("killed")
    metrics = store.client().get_run(version.run_id).data.metrics
    assert {"auc", "auc_publisher_alone", "leakage_per_batch", "leakage_run_average"} <= metrics.keys()
    assert "features_rebuilt" not in metrics
    assert "leakage.png" in [file.path for file in store.client().list_artifacts(version.run_id)]
    theirs = MlflowClient(uri := f"sqlite:///{home_of('advertiser')}/mlflow/mlflow.db", uri)
    (partner,) = theirs.search_model_versions("name = 'killed'")
    assert (partner.tags["holds"], partner.tags["pair"]) == ("advertiser-half", version.tags["pair"])
    assert "features_rebuilt" in theirs.get_run(partner.run_id).data.metrics
    assert "sessions" not in (versions.fetch(version) / "features.json").read_text()

    predicted = command("ctr", "predict", *tables, "--out", tmp_path / "ctr.csv")
    assert predicted.code == 0, predicted.err
    log, scored = pd.read_csv(tiny_files.publisher), pd.read_csv(tmp_path / "ctr.csv")
    assert list(scored) == ["id", "ad_id", "ctr", "source"]
    assert scored[["id", "ad_id"]].equals(log[["id", "ad_id"]])
    alone = ~log["id"].isin(pd.read_csv(tiny_files.advertiser)["id"])
    assert scored["source"].tolist() == alone.map({True: "publisher", False: "federated"}).tolist()
    source = store.client().get_model_version("killed", str(version.number)).source
    served = mlflow.pyfunc.load_model(source).predict(log[alone].drop(columns=["id", "date", "clicked"]))
    assert served["ctr"].tolist() == pytest.approx(scored["ctr"][alone].tolist(), rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "--model", "m", "--prior", 2], "--prior cannot be 2"),
        (["train", "--model", "m", "--publisher", "absent.csv"], "absent.csv does not exist"),
        (["train", "--model", "m", "--advertiser", ""], "--advertiser is empty"),
        (["predict", "--model", "untrained", "--out", "unwritten.csv"], "no champion for the model 'untrained'"),
    ],
)
def test_bad_parameters_exit_2(tiny_files, arguments, cause):
    tables = "--publisher", tiny_files.publisher, "--advertiser", tiny_files.advertiser
    ended = command("ctr", arguments[0], *tables, *arguments[1:])
    assert ended.code == 2
    assert cause in ended.err
