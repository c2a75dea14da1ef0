"""Tests of the edits that change a run's key, and of those that do not."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import scorbench_models.scor.annotations
from commands import PROCESS_TIMEOUT_SECONDS, plan_specs
from scorbench.config.compare_arguments import build_axes
from scorbench.config.sweep import plan_sweep_from_axes
from scorbench.evaluation.description_builder import build_description
from scorbench.fingerprint.source_hash import FACADE_PACKAGES, find_source_file, hash_sources
from scorbench.fingerprint.versions import ANNOTATION_MODULE, PROTOCOL_MODULES, VersionResolver
from scorbench_models import InputError
from scorbench_models.baselines import PMean

MODEL_TEMPLATE = """
from scorbench_models.baselines import PMean

class CustomModel(PMean):
    def learn(self, train):
        {statement}
"""
NOTEBOOK_CELL = """
from dataclasses import dataclass
import numpy as np
from scorbench.fingerprint.versions import hash_code
from scorbench_models import Recommender, setting
WEIGHTS = np.arange(3)
UNUSED = 1

def get_weights():
    return WEIGHTS * 2

@dataclass(kw_only=True, eq=False)
class CustomModel(Recommender):
    damping: float = setting(5.0, low=0)
    def learn(self, train):
        super().get_settings()
        self.weights_ = [get_weights() for _ in {"a", "b", "c"}]
    def score(self, users, items):
        return users + 3
print(hash_code(CustomModel).hexdigest)
"""


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An importable working directory, whose modules are unloaded after the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    for name in list(sys.modules):
        if name.partition(".")[0] in ("custom", "helper", "intermediate"):
            del sys.modules[name]


def plan_spec(model, **overrides):
    axes = build_axes(None, None, [model], {}, overrides, None)
    return plan_sweep_from_axes(axes, None).specs[0]


def describe_run(spec):
    """Return the description of `spec`, with its key under the current code and files."""
    return build_description(VersionResolver().attach_versions(spec))


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    importlib.invalidate_caches()


def simulate_edit(monkeypatch, module_name):
    """Patch `Path.read_bytes` to append a statement to the source file of `module_name`."""
    edited_path = find_source_file(module_name)
    assert edited_path
    read_original_bytes = Path.read_bytes

    def read_edited_bytes(path):
        content = read_original_bytes(path)
        return content + b"\nEDITED = True" if path == edited_path else content

    monkeypatch.setattr(Path, "read_bytes", read_edited_bytes)


def run_notebook_cells(*cells):
    """Execute `cells` in a new interpreter, and return the printed hashes."""
    script = "".join(
        f"exec(compile({cell!r}, 'cell {index}', 'exec'))\n" for index, cell in enumerate(cells)
    )
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, timeout=PROCESS_TIMEOUT_SECONDS).split()


@pytest.mark.parametrize(
    ("model_file", "statement", "helper_file"),
    [
        ("custom.py", "import helper", "helper.py"),
        ("custom.py", "from helper.tools import K", "helper/tools.py"),
        ("custom.py", "import helper.tools", "helper/__init__.py"),
        ("custom.py", "__import__('importlib').import_module('helper')", "helper.py"),
        ("custom.py", "import intermediate", "helper.py"),
        ("conf/custom.py", "import helper", "helper.py"),
        ("custom/__init__.py", "import helper", "helper.py"),
        ("custom/__init__.py", "import helper", "conf/helper.py"),
        ("custom/__init__.py", "from . import tools", "custom/tools.py"),
    ],
)
def test_run_key_depends_on_imported_code_but_not_comments(
    working_directory, model_file, statement, helper_file
):
    write_file(working_directory / model_file, MODEL_TEMPLATE.format(statement=statement))
    write_file(working_directory / "intermediate.py", "import helper")
    if helper_file.startswith("helper/"):
        write_file(working_directory / "helper" / "tools.py", "")
    config_directory = working_directory / "conf"
    write_file(config_directory / "algorithm" / "custom.yaml", "_target_: custom.CustomModel")
    (spec,) = plan_specs("algorithm=custom", config_dir=config_directory)

    def compute_key(helper_source):
        write_file(working_directory / helper_file, helper_source)
        return describe_run(spec).key

    original_key = compute_key("K = 1")
    assert compute_key('"""A docstring."""\nK  =  1  # A comment.') == original_key
    assert compute_key("K = 2") != original_key


def test_attach_versions_returns_different_versions_for_stale_and_reloaded_module(
    working_directory,
):
    model_path = working_directory / "custom.py"
    write_file(model_path, MODEL_TEMPLATE.format(statement="self.value_ = 1"))
    module = importlib.import_module("custom")
    write_file(model_path, MODEL_TEMPLATE.format(statement="self.value_ = 2"))
    stale_spec = VersionResolver().attach_versions(plan_spec(module.CustomModel))
    importlib.reload(module)
    reloaded_spec = VersionResolver().attach_versions(plan_spec(module.CustomModel))
    assert stale_spec.preflight.versions != reloaded_spec.preflight.versions


def test_hash_code_of_notebook_class_depends_only_on_referenced_code_and_globals():
    edits = [("arange(3)", "arange(4)"), ("* 2", "* 5"), ("+ 3", "- 3")]
    edited_cells = [NOTEBOOK_CELL.replace(old_text, new_text) for old_text, new_text in edits]
    original_hash, *edited_hashes = run_notebook_cells(NOTEBOOK_CELL, *edited_cells)
    assert len({original_hash, *edited_hashes}) == 4
    equivalent_cell = "\n" + NOTEBOOK_CELL.replace("UNUSED = 1", "UNUSED = 2")
    assert run_notebook_cells("", equivalent_cell) == [original_hash]


def test_run_key_depends_on_content_of_input_file(tmp_path):
    input_path = tmp_path / "genres.csv"

    class FileReadingModel(PMean):
        def input_files(self):
            return [input_path]

    spec = plan_spec(FileReadingModel)

    def compute_key(file_content):
        input_path.write_text(file_content)
        return describe_run(spec).key

    with pytest.raises(InputError, match=r"genres\.csv cannot be read"):
        describe_run(spec)
    assert compute_key("a") == compute_key("a") != compute_key("b")


def test_attach_versions_invalidates_only_annotated_runs_on_annotation_code_edit(monkeypatch):
    annotated_spec = plan_spec("er_scor", annotations=True)
    original_run = describe_run(annotated_spec)
    simulate_edit(monkeypatch, scorbench_models.scor.annotations.__name__)
    assert not original_run.measurements.is_superset_of(describe_run(annotated_spec).measurements)
    unannotated_run = describe_run(plan_spec("er_scor"))
    assert original_run.measurements.is_superset_of(unannotated_run.measurements)
    assert unannotated_run.key == original_run.key


@pytest.mark.parametrize(
    ("module_name", "expected_algorithms"),
    [
        ("scorbench_models.scor.beliefs", {"er_scor"}),
        ("scorbench.evaluation.scorer", {"er_scor", "p_mean"}),
    ],
)
def test_run_key_changes_only_for_algorithms_that_import_edited_builtin_module(
    monkeypatch, module_name, expected_algorithms
):
    specs = {name: plan_spec(name) for name in ("er_scor", "p_mean")}
    original_keys = {name: describe_run(spec).key for name, spec in specs.items()}
    simulate_edit(monkeypatch, module_name)
    actual = {name for name, spec in specs.items() if describe_run(spec).key != original_keys[name]}
    assert actual == expected_algorithms


@pytest.mark.parametrize("module_name", [*PROTOCOL_MODULES, ANNOTATION_MODULE, *FACADE_PACKAGES])
def test_find_source_file_resolves_hard_coded_module_names(module_name):
    assert find_source_file(module_name)


def test_hash_sources_of_protocol_includes_evaluation_but_not_presentation_or_storage():
    module_names = hash_sources(PROTOCOL_MODULES, [ANNOTATION_MODULE]).module_hashes.keys()
    expected_modules = {
        "scorbench.data.protocol",
        "scorbench.data.splits",
        "scorbench.evaluation.metrics.ranking",
        "scorbench.evaluation.scorer",
        "scorbench.tuning.search",
    }
    assert expected_modules <= module_names
    subpackages = {name.split(".")[1] for name in module_names if name.startswith("scorbench.")}
    assert subpackages.isdisjoint(["analysis", "api", "cli", "config", "report", "tracking"])
