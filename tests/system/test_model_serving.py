"""A registered model, served by `mlflow models serve` on loopback with the printed commands."""

import json
import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pandas as pd
import pytest

import scorbench
import scorbench_models
from commands import PROCESS_TIMEOUT_SECONDS, run_cli
from polling import wait_until
from scorbench.tracking.registry import SERVING_PORT
from scorbench.tracking.ui.server import HOST, is_port_open
from scorbench_models.baselines import PMean
from synthetic_ratings import make_ratings_frame
from tracking_server import find_free_port

pytestmark = pytest.mark.system

EVENTS = [
    {"user": "new", "item": "007", "weight": 2, "timestamp": 1_000_000_000},
    {"user": "new", "item": "i5", "weight": 1, "timestamp": 1_000_000_060},
    {"user": "7", "item": "i9", "weight": 1, "timestamp": 1_000_000_120},
]
REQUESTS = [
    {"users": ["007", "7", "unknown"]},
    {"users": ["007"], "n": 4, "candidates": ["007", "7", "i5", "i6", "i7"], "exclude": ["7"]},
    {"users": ["007"], "exclude_seen": False},
    {"users": ["new", "7", "u3"], "histories": EVENTS, "n": 5},
    {"histories": EVENTS},
]


@contextmanager
def serve_model(serve_command, directory):
    """Run `serve_command` in a shell, on a free port, and yield that port."""
    port = find_free_port()
    log_path = directory / "server.log"
    with log_path.open("w") as log_file:
        process = subprocess.Popen(
            serve_command.replace(f"--port {SERVING_PORT}", f"--port {port}"),
            shell=True,
            cwd=directory,
            start_new_session=True,
            stdout=log_file,
            stderr=log_file,
        )
    try:
        wait_until(lambda: process.poll() is not None or is_port_open(port))
        assert process.poll() is None, log_path.read_text()
        yield port
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def post_json(port, body, path="/invocations"):
    """Return the status and the decoded response of a request to the server on `port`."""
    with closing(HTTPConnection(HOST, port, timeout=PROCESS_TIMEOUT_SECONDS)) as connection:
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, json.load(response)


def compute_expected_rows(model, request):
    arguments = dict(request)
    if "histories" in arguments:
        arguments["histories"] = pd.DataFrame(arguments["histories"])
    return model.recommend(**arguments).to_dict("records")


def test_served_model_answers_as_recommend_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.defpath)  # The environment is not activated.
    ids = {"u0": "007", "u1": "7", "i0": "007", "i1": "7"}
    make_ratings_frame().replace(ids)[["user", "item"]].to_csv("clicks.csv", index=False)
    arguments = ["--data", "clicks.csv", "--out", "model.npz", "--results", "the results"]
    assert run_cli("train", "algorithm=ease", *arguments, "--register", "shop") == 0
    *_, serve_command, _, request_command = capsys.readouterr().out.splitlines()
    model = scorbench_models.load("model.npz")
    expected = [compute_expected_rows(model, request) for request in REQUESTS]
    assert len({json.dumps(rows) for rows in expected}) == len(REQUESTS)

    with serve_model(serve_command, tmp_path) as port:
        _, url, *_, sample_body = shlex.split(request_command)
        (sample_request,) = json.loads(sample_body)["inputs"]
        assert post_json(port, sample_body, urlsplit(url).path) == (
            200,
            {"predictions": [compute_expected_rows(model, sample_request)]},
        )
        bodies = [json.dumps({"inputs": REQUESTS})] * 4
        with ThreadPoolExecutor(len(bodies)) as pool:
            for response in pool.map(lambda body: post_json(port, body), bodies):
                assert response == (200, {"predictions": expected})
        for body, cause in [
            ('{"inputs": [{"users": ["7"], "n": 0}]}', "n must be"),
            ('{"inputs": [{"users": ["7"], "candidate": ["7"]}]}', "Extra inputs"),
            ('{"inputs": {"users": ["7"]}}', "Expected list"),
            ('{"users": ["7"]}', "'inputs' key"),
            ('{"inputs": [', "valid JSON"),
        ]:
            status, error = post_json(port, body)
            assert status == 400
            assert cause in error["message"]
    assert not (tmp_path / "mlflow.db").exists()


def test_model_on_tracking_server_loads_without_the_installed_scorbench(server, tmp_path):
    model = PMean().fit(make_ratings_frame())
    registered = scorbench.register_model(model, "films", tmp_path / "results")
    script = f"""
import json, sys
sys.modules["scorbench"] = None  # Importing it now raises an error.
import mlflow.pyfunc
(rows,) = mlflow.pyfunc.load_model({registered.uri!r}).predict([{{"users": ["u1"]}}])
print(json.dumps([sys.modules["scorbench_models"].__file__, [row.model_dump() for row in rows]]))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    package_path, rows = json.loads(output)
    assert package_path != scorbench_models.__file__
    assert rows == compute_expected_rows(model, {"users": ["u1"]})
