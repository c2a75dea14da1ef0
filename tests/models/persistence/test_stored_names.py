"""The table of stored names agrees with the code, and keeps files valid across a rename."""

import inspect
import json
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import scorbench_models
from commands import PROCESS_TIMEOUT_SECONDS
from project_paths import SUPPORT_DIRECTORY
from saved_model_fixtures import extract_version_2_fixtures
from scorbench_models import Recommender, load
from scorbench_models.persistence.archive import VERSION
from scorbench_models.persistence.migrations import MIGRATIONS
from scorbench_models.persistence.stored_names import (
    PACKAGE_PREFIX,
    find_stored_class,
    load_stored_classes,
)

ENTRIES = load_stored_classes()
# A module, a model class, a named tuple, and attributes of data and pickled models.
RENAMES = {
    "p_mean": "bias_baseline",
    "PMean": "BiasBaseline",
    "Biases": "BiasTerms",
    "biases_": "bias_terms_",
    "user_ids": "user_vocabulary",
    "fallback_": "cold_start_biases_",
}
PREDICT_AND_SAVE_SCRIPT = """
import json, sys
from scorbench_models import load
model = load(sys.argv[1], allow_pickle=True)
model.save(sys.argv[2])
predictions = model.predict(["u1", "u2", "unknown"], "i1").tolist()
print(json.dumps([type(model).__name__, sorted(vars(model)), predictions]))
"""


def test_find_stored_class_returns_entry_for_every_model_class():
    model_classes = set()
    for module in pkgutil.walk_packages(scorbench_models.__path__, "scorbench_models."):
        for name, cls in inspect.getmembers(import_module(module.name), inspect.isclass):
            if issubclass(cls, Recommender) and not name.startswith("_"):
                model_classes.add(cls)
    assert len(model_classes) > 30
    assert [cls for cls in model_classes if find_stored_class(cls) is None] == []


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
def test_load_stored_classes_entry_matches_its_class(entry):
    """Compare the declared names only: test_contract.py compares the learned attributes."""
    cls = entry.import_class()
    assert find_stored_class(cls) is entry
    attribute_names = list(entry.attribute_names.values())
    assert len(set(attribute_names)) == len(attribute_names)
    if issubclass(cls, tuple):
        assert tuple(entry.arguments.values()) == cls._fields  # Pickles depend on the order.
    elif is_dataclass(cls):
        assert set(entry.arguments.values()) == {field.name for field in fields(cls)}
    base_classes = [base for base in cls.__mro__ if base.__module__.startswith(PACKAGE_PREFIX)]
    source = "".join(inspect.getsource(base) for base in base_classes)
    for name in (entry.optional_state | entry.pickled_state).values():
        assert re.search(rf"\b{name}\b", source), name


def test_migrations_has_entry_for_every_earlier_format_version():
    assert list(MIGRATIONS) == list(range(1, VERSION))


@pytest.fixture(scope="module")
def renamed_source_directory(tmp_path_factory):
    """A copy of the package after `RENAMES`, with the table's stored names unchanged."""
    directory = tmp_path_factory.mktemp("renamed")
    package = directory / "scorbench_models"
    source_package = Path(scorbench_models.__file__).parent
    shutil.copytree(source_package, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "baselines/p_mean.py").rename(package / "baselines/bias_baseline.py")
    name_pattern = "|".join(RENAMES)

    def rename_identifiers(text):
        return re.sub(rf"\b({name_pattern})\b", lambda match: RENAMES[match[1]], text)

    for path in package.rglob("*.py"):
        # A string literal in the persistence package is a stored name.
        segments = re.split(r'("\w+")', path.read_text())
        keeps_literals = path.parent.name == "persistence"
        path.write_text(
            "".join(
                segment if keeps_literals and index % 2 else rename_identifiers(segment)
                for index, segment in enumerate(segments)
            )
        )
    table_path = package / "persistence/stored_names.toml"
    code_name_pattern = re.compile(r'^(class|\w+\.\w+) = (".*")$', re.MULTILINE)
    table_path.write_text(
        code_name_pattern.sub(
            lambda match: f"{match[1]} = {rename_identifiers(match[2])}", table_path.read_text()
        )
    )
    return directory


@pytest.mark.parametrize(
    ("name", "expected_class"), [("p_mean", "BiasBaseline"), ("pickled_item_mean", "ItemMean")]
)
def test_load_reads_same_files_after_rename_in_source(
    name, expected_class, renamed_source_directory, tmp_path
):
    released_path = extract_version_2_fixtures(tmp_path) / f"ratings/{name}.npz"
    model = load(released_path, allow_pickle=True)
    expected_predictions = model.predict(["u1", "u2", "unknown"], "i1").tolist()
    model.save(tmp_path / "before_rename")
    import_path = os.pathsep.join([str(renamed_source_directory), str(SUPPORT_DIRECTORY)])

    for path in (released_path, tmp_path / "before_rename"):
        output = subprocess.check_output(
            [sys.executable, "-c", PREDICT_AND_SAVE_SCRIPT, path, tmp_path / "after_rename"],
            env={**os.environ, "PYTHONPATH": import_path},
            timeout=PROCESS_TIMEOUT_SECONDS,
        )
        class_name, attribute_names, predictions = json.loads(output)
        assert class_name == expected_class
        assert "cold_start_biases_" in attribute_names
        assert not RENAMES.keys() & set(attribute_names)
        assert predictions == expected_predictions

    # The renamed code writes the same stored names, so the original code reads its file.
    model = load(tmp_path / "after_rename", allow_pickle=True)
    np.testing.assert_array_equal(
        model.predict(["u1", "u2", "unknown"], "i1"), expected_predictions
    )
