import mlflow.pyfunc
import pandas as pd
import pytest
from flows.driving import campaigns
from mlflow.pyfunc import scoring_server
from starlette.testclient import TestClient

from liftworks.registry import store, versions
from liftworks.tables import read_dataset

pytestmark = pytest.mark.usefixtures("platform")

OFFERS = pd.DataFrame(
    {"date": "2030-01-01", "shop_id": ["shop-002", "shop-003"], "threshold": [30.0, 45.5], "discount": [4.0, 6.0]}
)


def test_a_training_is_a_run_that_can_be_compared(data, champion):
    run = store.client().get_run(champion.run_id)
    assert run.info.status == "FINISHED"
    assert run.info.run_name.startswith("tiny v1 (champion): intent")
    assert run.info.run_name.endswith("(simulated)")
    assert run.data.params["data_fingerprint"] == read_dataset(data).fingerprint
    assert {"learning_rate", "seed", "width"} <= run.data.params.keys()
    assert min(run.data.metrics["auc"], run.data.metrics["baseline_auc"]) > 0.5
    for curve in ("train_loss", "validation_loss"):
        assert len(store.client().get_metric_history(champion.run_id, curve)) > 1
    assert "calibration.png" in [file.path for file in store.client().list_artifacts(champion.run_id)]


def test_the_champion_holds_no_pickle(champion):
    stored = [file for file in versions.fetch(champion).parents[1].rglob("*") if file.is_file()]
    assert {file.suffix for file in stored} <= {"", ".json", ".parquet", ".safetensors", ".txt", ".yaml"}


def test_the_pyfunc_needs_no_optional_column(champion):
    model = mlflow.pyfunc.load_model(str(versions.fetch(champion).parents[1]))
    pd.testing.assert_frame_equal(model.predict(OFFERS), model.predict(OFFERS.assign(customer_id=None)))


def test_the_served_champion_answers_as_score_does(champion, tmp_path):
    """This is the application that `mlflow models serve` runs. That command is tried in tests/registry."""
    offers = OFFERS.assign(customer_id=["a", "b"])
    offers.to_csv(tmp_path / "offers.csv", index=False)
    campaigns("score", tmp_path / "offers.csv", "--model", "tiny", "--out", tmp_path / "scores.csv")
    server = TestClient(scoring_server.init(mlflow.pyfunc.load_model(str(versions.fetch(champion).parents[1]))))
    answer = server.post("/invocations", json={"dataframe_records": offers.to_dict("records")})
    served, scored = pd.DataFrame(answer.json()["predictions"]), pd.read_csv(tmp_path / "scores.csv")
    assert list(served["probability"]) == pytest.approx(list(scored["probability"]), abs=1e-7)
