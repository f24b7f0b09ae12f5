import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest

from liftworks.errors import InputError
from liftworks.registry.names import check_name
from liftworks.registry.store import client, tracking_uri
from liftworks.registry.tracking import start_run
from liftworks.registry.versions import champion, fetch, find, promote, register, rollback

EXAMPLE = pd.DataFrame(
    {
        "shop": pd.Categorical(["007", "008"]),
        "date": pd.to_datetime(["2026-01-01", "2026-01-02"]),
        "amount": [1, 2],
        "age": [30.0, None],
        "city": ["Oslo", "Rome"],
    }
)


@pytest.fixture
def add(tmp_path):
    def add(name, factor=2, **tags):
        (tmp_path / "model.json").write_text(json.dumps({"factor": factor}))
        with start_run("versions", name) as run:
            return register(
                name,
                run,
                tmp_path,
                loader_module="toy_model",
                example=EXAMPLE,
                output=pd.DataFrame({"answer": [2.0, 4.0]}),
                tags=tags,
                optional=["city"],
            )

    return add


def test_files_come_back_as_they_were_given(add):
    first, second = add("files", 2), add("files", 3)
    assert (first.number, second.number) == (1, 2)
    assert [file.name for file in fetch(first).iterdir()] == ["model.json"]
    assert json.loads((fetch(second) / "model.json").read_text()) == {"factor": 3}


def test_a_pickle_is_refused_and_leaves_no_version(add, tmp_path):
    (tmp_path / "weights.pkl").touch()
    with pytest.raises(ValueError, match=r"weights\.pkl"):
        add("pickled")
    assert find({}, "pickled") is None


def test_rollback_walks_back_through_the_champions(add):
    one, _never_champion, three, deleted = (add("history") for _ in range(4))
    for version in (one, three, three, deleted, one):
        promote(version)
    client().delete_model_version("history", str(deleted.number))
    assert champion("history") == one
    assert [rollback("history"), champion("history"), rollback("history")] == [three, three, one]
    with pytest.raises(InputError, match="no earlier champion"):
        rollback("history")


def test_an_unknown_model_lists_the_known_ones(add):
    promote(add("known"))
    add("never-promoted")
    for name in ("unknown", "never-promoted"):
        with pytest.raises(InputError, match=f"'{name}'.*known"):
            champion(name)


@pytest.mark.parametrize("text", ["abc123", 'o\'brien "x" 100%', "x' OR name != '", "店", ""])
def test_find_takes_tags_as_text(add, text):
    add("tagged", data=text, kind="toy")
    newest = add("also-tagged", data=text, kind="toy")
    add("tagged", data=text + "x", kind="toy")
    assert find({"data": text, "kind": "toy"}) == newest
    assert find({"data": text}, "tagged").tags == {"data": text, "kind": "toy"}
    assert find({"data": text, "kind": "other"}) is None


@pytest.mark.parametrize("name", ["", " ", "a/b", "a:b", "a@b", "..", "a b", "it's", "a\n", "x" * 101])
def test_names_that_would_break_a_path_or_a_uri(name):
    with pytest.raises(InputError, match="cannot name a model"):
        check_name(name)


def test_the_champion_answers_through_mlflow_models_serve(add, tmp_path):
    promote(add("served", 3))
    add("served", 5)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = os.environ | {
        "MLFLOW_TRACKING_URI": tracking_uri(),
        "PYTHONPATH": str(Path(__file__).parent),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    command = f"mlflow models serve -m models:/served@champion --env-manager local --port {port}".split()
    rows = [{"shop": "007", "date": "2026-01-01", "amount": 7}]
    requests = [{"dataframe_records": rows}, {"dataframe_records": [rows[0] | {"age": None, "city": None}]}]
    with subprocess.Popen(command, env=env, cwd=tmp_path) as server:
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http:
                while server.poll() is None and not _listens(port):
                    time.sleep(0.2)
                answers = [http.post("/invocations", json=request).json() for request in requests]
        finally:
            for process in psutil.Process(server.pid).children(recursive=True):
                process.kill()
            server.kill()
    assert answers == [{"predictions": [{"answer": 21.0}]}] * 2


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
