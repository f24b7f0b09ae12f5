"""A team's own servers: an ordinary Prefect worker, and MLflow on PostgreSQL with its files in S3."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import fsspec
import pandas as pd
import pytest
from flows.driving import at_home, campaigns, command

from liftworks.registry import store, tracking, versions

PREFECT = [sys.executable, "-m", "prefect", "--no-prompt"]


def test_a_model_from_one_home_answers_on_a_worker_in_another(platform, postgres, bucket, data, tmp_path, monkeypatch):
    with at_home(tmp_path / "ann"), monkeypatch.context() as patch:
        patch.setenv("PREFECT_API_URL", f"{platform.prefect}/api")
        patch.setenv("MLFLOW_TRACKING_URI", postgres("team"))
        for root, cause in [("", store.ARTIFACT_ROOT), ("s3://missing/mlflow", "cannot store files")]:
            patch.setenv(store.ARTIFACT_ROOT, root)
            refused = command("campaigns", "train", data, "--model", "ours")
            assert (refused.code, cause in refused.err, "Training" in refused.err) == (2, True, False)
        patch.setenv(store.ARTIFACT_ROOT, f"{bucket}/mlflow")
        campaigns("train", data, "--model", "ours")
        assert not (tmp_path / "ann" / "mlflow" / "artifacts").exists()
        assert (
            "liftworks"
            not in (fsspec.filesystem("s3").cat(f"{bucket}/mlflow/**/requirements.txt").popitem()[1]).decode()
        )
        shutil.rmtree(tmp_path / "ann")

        # The colleague knows only the database.
        env = {name: value for name, value in os.environ.items() if name != store.ARTIFACT_ROOT}
        options = {"env": env | {"LIFTWORKS_HOME": str(tmp_path / "bo")}, "cwd": tmp_path, "check": True}
        deployments = (Path(__file__).parents[2] / "prefect.yaml").read_text()
        (tmp_path / "prefect.yaml").write_text(
            deployments.replace("name: recommend-menus", "name: team").replace(
                "&pool\n    name: liftworks", "&pool\n    name: team"
            )
        )
        platform.api("POST", "/work_pools/", {"name": "team", "type": "process"})
        subprocess.run([*PREFECT, "deploy", "--name", "team"], **options)
        run = platform.launch("recommend/team", data=str(data), model="ours", tiers=1)
        subprocess.run([*PREFECT, "worker", "start", "--pool", "team", "--run-once"], **options)
        assert platform.final_state(run)["type"] == "COMPLETED"

        results = store.client().get_experiment_by_name("results")
        (kept,) = store.client().search_runs([results.experiment_id])
        assert kept.data.tags["model"] == f"ours version {versions.champion('ours').number}"
        written = pd.read_csv(tmp_path / "bo" / "results" / "menus" / "menus.csv")
        pd.testing.assert_frame_equal(pd.read_csv(f"{kept.info.artifact_uri}/menus.csv"), written)


def test_a_database_whose_files_are_in_one_home_is_refused_elsewhere_until_they_move(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres("earlier"))
    with at_home(tmp_path / "ann"):
        store.client().create_experiment("campaigns", (tmp_path / "ann" / "mlflow" / "artifacts").as_uri())
        with tracking.start_run("campaigns", "hers") as hers:
            pass
    with at_home(tmp_path / "bo"):
        with pytest.raises(store.InputError, match="another user's home"):
            store.writable_experiment("campaigns")
        monkeypatch.setenv(store.ARTIFACT_ROOT, str(tmp_path / "shared"))
        with tracking.start_run("campaigns", "his") as his:
            assert store.client().get_run(his.id).info.artifact_uri.startswith((tmp_path / "shared").as_uri())
        assert store.client().get_run(hers.id).info.status == "FINISHED"


def test_a_missing_boto3_is_named_before_any_training(closed_port, monkeypatch):
    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri())
    store.client().create_experiment("in a bucket", "s3://never-asked")
    with pytest.raises(store.InputError, match=r"boto3.*s3 extra"), tracking.start_run("in a bucket", "run"):
        pytest.fail("The run began.")
