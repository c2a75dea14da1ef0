"""Tests that the exports of release 0.2.0 are scored on the test sets that they were made for."""

import json

import pytest

import scorbench
from scorbench.external.directories import find_splits
from scorbench.external.recomputation import recompute_tasks
from scorbench.external.split_manifest import hash_pairs, read_manifest
from scorbench_models import InputError

# Release 0.2.0 wrote this fingerprint, and the hashes below, for `make_purchase_frame()`.
RELEASED_FINGERPRINT = "6d40e6a7d2614d66"


def recompute_released_export(data_path, overrides, pairs_hash, seed=0, fold=0):
    stored_values = {
        "format": "scorbench split 1",
        "overrides": overrides,
        "paths": {"data": [str(data_path)], "test": None, "config_dir": None},
        "seed": seed,
        "fold": fold,
        "fingerprint": RELEASED_FINGERPRINT,
        "pairs": pairs_hash,
        "scale": None,
    }
    (data_path.parent / "split.json").write_text(json.dumps(stored_values))
    (task,) = recompute_tasks(find_splits(data_path.parent))
    return task


def test_recompute_tasks_keeps_released_default_as_holdout(purchases_path, tmp_path):
    task = recompute_released_export(purchases_path, [], "946e3a86d8fd52657953")
    assert task.spec.protocol.get_settings()["split"] == "Holdout"
    (directory,) = scorbench.export_splits(tmp_path / "new", "split=holdout", data=purchases_path)
    assert task.spec.preflight.fingerprint == read_manifest(directory).data_fingerprint


def test_recompute_tasks_selects_seed_and_fold_of_released_export(purchases_path):
    pairs_hash = "a537f31ec47026edbbcf"
    task = recompute_released_export(purchases_path, ["split=kfold", "seed=1,2"], pairs_hash, 2, 4)
    assert hash_pairs(task.split.test) == pairs_hash


@pytest.mark.parametrize(
    ("override", "pairs_hash"),
    [("split=temporal", "9da2bef0e9c6bc84c85c"), ("split=last", "9cabad035e6ef14038b2")],
)
def test_recompute_tasks_cuts_pairs_for_released_split_by_time(
    purchases_path, override, pairs_hash
):
    task = recompute_released_export(purchases_path, [override], pairs_hash)
    assert hash_pairs(task.split.test) == pairs_hash
    # New sweeps cut events, so this run must not share their column.
    assert task.spec.preflight.fingerprint == RELEASED_FINGERPRINT


def test_recompute_tasks_applies_k_core_before_released_split_by_time(purchases_path, tmp_path):
    overrides = ["split=temporal", "k_core=5"]
    task = recompute_released_export(purchases_path, overrides, "377d597146a9f054a836")
    assert task.spec.protocol.k_core == 5
    (directory,) = scorbench.export_splits(tmp_path / "new", overrides, data=purchases_path)
    assert task.spec.preflight.fingerprint != read_manifest(directory).data_fingerprint


def test_recompute_tasks_rejects_export_whose_test_set_differs(purchases_path):
    with pytest.raises(InputError, match="now give another test set"):
        recompute_released_export(purchases_path, ["seed=1"], "946e3a86d8fd52657953", seed=1)
