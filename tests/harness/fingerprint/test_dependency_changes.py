"""Tests that a score is never stored under a key that does not match its code and files."""

import importlib
import os
import shutil
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Lock

import pytest

import scorbench
import scorbench_models
from commands import SMALL_DATASET_OVERRIDES, plan_specs
from scorbench.evaluation.context import SINGLE_CORE_CONTEXT, ExecutionContext
from scorbench.evaluation.record import PREDICTIONS_FILE
from scorbench.execution.pickling import prefer_user_code_by_value
from scorbench.execution.preflight import bind_dataset
from scorbench.execution.worker import Worker
from scorbench.fingerprint.dependencies import Dependencies, DependencyChangedError
from scorbench.fingerprint.versions import VersionResolver, hash_code
from scorbench.tuning import trial_executor
from scorbench.tuning.search import tune_hyperparameters

# Each file contains one factor 1.0. The model predicts their product, and the metric is a constant.
PROJECT_FILES = {
    "my_model.py": """
import os
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from scorbench_models import Recommender

WEIGHT = float(Path("undeclared.txt").read_text())
Path(f"{os.getpid()}.pid").touch()

@dataclass(kw_only=True, eq=False)
class Product(Recommender):
    base_rating: float = 2.0
    libraries = ("my-library",)

    def input_files(self):
        return [Path("factor.txt")]

    def learn(self, train):
        import my_helper
        if len(train) > 200 and Path("during_fit.txt").exists():
            exec(Path("during_fit.txt").read_text())
        file_factor = float(Path("factor.txt").read_text())
        self.prediction_ = 1.0 * WEIGHT * self.base_rating * my_helper.FACTOR * file_factor

    def score(self, users, items):
        return np.full(len(users), self.prediction_)
""",
    "my_helper.py": "FACTOR = 1.0\n",
    "factor.txt": "1.0\n",
    "undeclared.txt": "1.0\n",
    "my_metric.py": """
import scorbench

class Constant(scorbench.RatingMetric):
    name = "constant"

    def per_pair(self, table):
        return 0 * table["rating"] + 1.0
""",
    "my_library-1.dist-info/METADATA": "Name: my-library\nVersion: 1.0\n",
    "algorithm/custom.yaml": "_target_: my_model.Product\n",
}
SMALL_DATASET_ARGUMENTS = {
    key: int(value) for key, value in (override.split("=") for override in SMALL_DATASET_OVERRIDES)
}


@pytest.fixture(autouse=True)
def _project_files(project_directory):
    for file_name, text in PROJECT_FILES.items():
        (project_directory / file_name).parent.mkdir(exist_ok=True)
        (project_directory / file_name).write_text(text)
    importlib.invalidate_caches()


def create_keyed_spec(*overrides):
    overrides = [
        "algorithm=custom",
        "metrics=[my_metric.Constant]",
        *SMALL_DATASET_OVERRIDES,
        *overrides,
    ]
    (spec,) = plan_specs(*overrides, config_dir=Path.cwd())
    return VersionResolver().attach_versions(bind_dataset(spec, spec.source.load()))


def execute_run(worker, spec):
    return worker.execute(spec, SINGLE_CORE_CONTEXT).run


def edit_file(file_name):
    Path(file_name).write_text(PROJECT_FILES[file_name].replace("1.0", "2.0"))


def restore_file(file_name):
    Path(file_name).write_text(PROJECT_FILES[file_name])


def get_prediction(run):
    assert run.status == "finished", run.reason
    return run.read_table(PREDICTIONS_FILE)["prediction"].median()


def compare_in_process(results):
    arguments = {"config_dir": Path.cwd(), "results": results, "cores": 1}
    (run,) = scorbench.compare(
        "synthetic", "custom", **arguments, **SMALL_DATASET_ARGUMENTS
    ).records
    return run


@pytest.mark.parametrize("file_name", ["my_model.py", "my_helper.py", "my_metric.py", "factor.txt"])
def test_worker_fails_run_after_edit_until_edit_is_reverted(worker, file_name):
    spec = create_keyed_spec()
    edit_file(file_name)
    run = execute_run(worker, spec)
    assert (run.status, run.metrics) == ("failed", {})
    assert f"{file_name} changed" in run.reason
    restore_file(file_name)
    run = execute_run(worker, spec)
    assert (get_prediction(run), run.metrics["constant"]) == (2, 1)


def test_worker_ignores_edit_after_import_until_restart(worker):
    spec = create_keyed_spec()
    Path("my_helper.py").write_text(PROJECT_FILES["my_helper.py"] + "# Only a comment.\n")
    assert get_prediction(execute_run(worker, spec)) == 2
    edit_file("my_helper.py")
    assert get_prediction(execute_run(worker, spec)) == 2
    Path("during_fit.txt").write_text("os.remove('during_fit.txt'); os._exit(1)")
    assert "process terminated" in execute_run(worker, spec).reason
    assert "my_helper.py changed" in execute_run(worker, spec).reason


def test_worker_executes_in_memory_model_unless_unpicklable(worker, monkeypatch):
    spec = create_keyed_spec()
    edit_file("my_model.py")
    with prefer_user_code_by_value([spec]):
        assert get_prediction(execute_run(worker, spec)) == 2
    monkeypatch.setattr(type(spec.algorithm.model), "lock", Lock(), raising=False)
    with prefer_user_code_by_value([spec]):
        assert "my_model.py changed" in execute_run(worker, spec).reason


def test_worker_uses_keyed_value_of_global_read_at_import(worker):
    spec = create_keyed_spec()
    edit_file("undeclared.txt")
    assert get_prediction(execute_run(worker, spec)) == 2


def test_worker_fails_run_after_edit_to_builtin_code(project_directory):
    spec = create_keyed_spec("algorithm=p_mean")
    package_copy = project_directory / "scorbench_models"
    shutil.copytree(Path(scorbench_models.__file__).parent, package_copy)
    edited_path = package_copy / "data" / "ratings.py"
    with edited_path.open("a") as file:
        file.write("EDITED = True\n")
    with closing(Worker(thread_count=1)) as worker:  # The copy comes first on its sys.path.
        assert f"{edited_path} changed" in execute_run(worker, spec).reason


def test_worker_fails_run_with_other_library_version(worker):
    spec = create_keyed_spec()
    edit_file("my_library-1.dist-info/METADATA")
    reason = execute_run(worker, spec).reason
    assert "started with my-library 1.0, but the run's environment has my-library 2.0" in reason


def test_check_imports_rejects_library_reinstalled_after_import(project_directory, monkeypatch):
    site_packages = project_directory / "site-packages"
    site_packages.mkdir()
    (site_packages / "my_library.py").write_text("VERSION = 0")
    monkeypatch.syspath_prepend(site_packages)
    monkeypatch.setattr(
        "scorbench.fingerprint.dependencies.get_package_distributions",
        lambda: {"my_library": ["my-library"]},
    )
    dependencies = Dependencies(libraries={"my-library": "1.0"})
    importlib.import_module("my_library")
    dependencies.check_imports()
    (site_packages / "my_library.py").write_text("VERSION = 1.0")
    with pytest.raises(DependencyChangedError, match="my_library was reinstalled"):
        dependencies.check_imports()
    del sys.modules["my_library"]


@pytest.mark.parametrize("file_name", ["my_helper.py", "undeclared.txt"])
def test_tune_hyperparameters_discards_trials_of_workers_with_edited_code(monkeypatch, file_name):
    monkeypatch.setattr(trial_executor, "WORKER_STARTUP_SECONDS", 0)
    spec = create_keyed_spec()
    tuning = replace(spec.tuning, method="grid", space={"base_rating": [1.0, 2.0]})
    spec = replace(spec, tuning=tuning)
    train = spec.source.load().ratings
    expected = tune_hyperparameters(spec, train)
    edit_file(file_name)
    assert tune_hyperparameters(spec, train, ExecutionContext(get_core_count=lambda: 2)) == expected
    assert len(list(Path.cwd().glob("*.pid"))) > 1


def test_compare_fails_run_if_input_file_is_edited_and_restored_during_fit(results):
    Path("during_fit.txt").write_text(
        "path = Path('factor.txt'); path.write_text('20.0'); path.write_text('1.0\\n')"
    )
    assert "factor.txt changed during the run" in compare_in_process(results).reason


def test_compare_does_not_store_stale_module_under_key_of_edited_file(results):
    assert get_prediction(compare_in_process(results)) == 2
    edit_file("my_helper.py")
    assert get_prediction(compare_in_process(results)) == 2
    importlib.reload(sys.modules["my_helper"])
    assert get_prediction(compare_in_process(results)) == 4


def test_compare_with_time_limit_executes_in_memory_model(results):
    model_class = importlib.import_module("my_model").Product
    edit_file("my_model.py")
    arguments = {"results": results, "time_limit": 600}
    (run,) = scorbench.compare(
        "synthetic", model_class, **arguments, **SMALL_DATASET_ARGUMENTS
    ).records
    assert get_prediction(run) == 2


def test_import_ignores_bytecode_of_edit_reverted_within_one_second(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    edit_file("my_helper.py")
    os.utime("my_helper.py", (1e9, 1e9))
    bytecode_path = importlib.import_module("my_helper").__spec__.cached
    os.utime(bytecode_path, (1e9 + 0.2, 1e9 + 0.2))
    restore_file("my_helper.py")
    os.utime("my_helper.py", (1e9 + 0.4, 1e9 + 0.4))
    assert importlib.reload(sys.modules["my_helper"]).FACTOR == 1


def test_hash_code_changes_on_edit_of_module_imported_inside_notebook_function():
    namespace = {"__name__": "__main__"}
    exec("def learn():\n    from my_helper import FACTOR", namespace)
    original_hash = hash_code(namespace["learn"]).hexdigest
    edit_file("my_helper.py")
    assert hash_code(namespace["learn"]).hexdigest != original_hash
