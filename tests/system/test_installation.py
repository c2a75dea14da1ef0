"""Tests of the installed package, executed in an empty directory outside the checkout."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from commands import PROCESS_TIMEOUT_SECONDS
from project_paths import PROJECT_ROOT

pytestmark = pytest.mark.system

UV_COMMAND = [sys.executable, "-m", "uv", "--quiet"]


def run_uv(*arguments, cwd=None):
    subprocess.run([*UV_COMMAND, *arguments], cwd=cwd, check=True, timeout=PROCESS_TIMEOUT_SECONDS)


def install_package(directory, requirement):
    """Install `requirement` in a new environment, and return the path of its console script.

    Dependencies are constrained to the locked versions, which uv has already cached.
    """
    constraints_path = directory / "constraints.txt"
    export_flags = ["--locked", "--no-dev", "--no-hashes", "--no-emit-project"]
    run_uv("export", *export_flags, "-o", constraints_path, cwd=PROJECT_ROOT)
    run_uv("venv", "--python", sys.executable, directory / "venv")
    python_path = directory / "venv" / "bin" / "python"
    run_uv("pip", "install", "--python", python_path, "-c", constraints_path, requirement)
    return python_path.with_name("scorbench")


@pytest.fixture(scope="module")
def wheel_executable(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_uv("build", "--wheel", "--out-dir", directory, PROJECT_ROOT)
    return install_package(directory, *directory.glob("*.whl"))


def run_sweep_command(command, directory):
    process = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=PROCESS_TIMEOUT_SECONDS
    )
    assert process.returncode == 0, process.stdout + process.stderr
    runs = pd.read_csv(directory / "results" / "report" / "runs.csv")
    assert (runs["status"] == "finished").all()
    return process.stdout, runs


def test_run_from_wheel_finishes_default_sweep(wheel_executable, tmp_path):
    output, runs = run_sweep_command([wheel_executable, "run"], tmp_path)
    assert "RANK" in output
    assert set(runs["dataset"]) == {"synthetic"}
    assert len(runs) >= 5
    assert [path.name for path in tmp_path.iterdir()] == ["results"]


def test_run_from_wheel_executes_custom_algorithm_guide(wheel_executable, tmp_path):
    guide = (PROJECT_ROOT / "docs" / "guides" / "custom-algorithms.md").read_text()
    for file_name, content in re.findall(r"`(mine/\S+)`:\n\n```\w+\n(.*?)```", guide, re.DOTALL):
        Path(tmp_path, file_name).parent.mkdir(exist_ok=True)
        Path(tmp_path, file_name).write_text(content)
    (command,) = re.findall(r"```sh\nscorbench (.*)\n", guide)
    output, runs = run_sweep_command([wheel_executable, *shlex.split(command)], tmp_path)
    assert "Item mean (tuned)" in output
    assert set(runs["algorithm"]) == {"item_mean", "p_mean"}


def test_run_from_wheel_skips_neural_models_with_install_command(wheel_executable, tmp_path):
    output = subprocess.check_output(
        [wheel_executable, "run", "algorithm=popular,mult_vae", "report=false"],
        cwd=tmp_path,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    assert 'pip install ".[neural]"' in output
    assert "1 finished, 0 reused, 1 skipped, 0 failed" in output


def test_run_succeeds_after_install_from_git_url(tmp_path_factory, tmp_path):
    if not (PROJECT_ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    executable = install_package(
        tmp_path_factory.mktemp("git"), f"scorbench @ git+{PROJECT_ROOT.as_uri()}"
    )
    _, runs = run_sweep_command([executable, "run", "algorithm=p_mean", "seed=0,1"], tmp_path)
    assert len(runs) == 2
