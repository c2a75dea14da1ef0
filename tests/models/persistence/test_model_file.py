"""Saving and loading models as data, and the rejection of invalid files."""

import errno
import io
import json
import os
import sys
import tracemalloc
import uuid
import zipfile
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scorbench_models
from model_outputs import assert_same_outputs
from scorbench_models import ERSCoR, InputError, SCoR, load
from scorbench_models.base.biases import Biases
from scorbench_models.persistence.model_file import is_saved_model
from scorbench_models.scor.annotations import annotate
from scorbench_models.scor.model import CoordinateModel
from synthetic_ratings import make_ratings_frame

EXPORTS = [getattr(scorbench_models, name) for name in scorbench_models.__all__]
COORDINATE_MODEL_CLASSES = [
    export for export in EXPORTS if isinstance(export, type) and issubclass(export, CoordinateModel)
]


@pytest.fixture(scope="module")
def model():
    return ERSCoR(dimensions=3).fit(make_ratings_frame(12, 8, 5))


@pytest.fixture
def model_path(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def read_header(path):
    with np.load(path) as arrays:
        return json.loads(arrays["header"].tobytes())


def edit_model_file(path, header_changes=(), **array_changes):
    """Apply `header_changes` and `array_changes` (arrays or .npy bytes) to the file at `path`."""
    header_json = json.dumps(read_header(path) | dict(header_changes))
    with np.load(path) as stored_arrays:
        arrays = dict(stored_arrays)
    arrays |= {"header": np.frombuffer(header_json.encode(), np.uint8), **array_changes}
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                if isinstance(array, bytes):
                    member.write(array)
                else:
                    np.save(member, array)


@pytest.mark.parametrize("model_class", COORDINATE_MODEL_CLASSES)
def test_load_restores_predictions_annotations_and_fold_in(model_class, tmp_path):
    frame = make_ratings_frame(40, 30, 12)
    frame = frame.assign(rating=4 * frame["rating"] - 12, timestamp=frame.index)
    has_dimensions = hasattr(model_class, "dimensions")
    hyperparameters = {"dimensions": 5} if has_dimensions else {"tolerance": 0.01}
    model = model_class(seed=np.int64(3), **hyperparameters).fit(frame, scale=(-10, 10))
    model.save(tmp_path / "model")
    loaded_model = load(tmp_path / "model")

    assert type(loaded_model) is model_class
    assert asdict(loaded_model) == asdict(model)
    assert loaded_model.scale_ == (-10, 10)
    assert loaded_model.iterations_ == model.iterations_
    assert_same_outputs(loaded_model, model)
    assert annotate(loaded_model, noisy=["u1"]) == annotate(model, noisy=["u1"])
    if hasattr(model_class, "predict_interval"):
        np.testing.assert_array_equal(
            loaded_model.predict_interval(frame["user"], frame["item"]),
            model.predict_interval(frame["user"], frame["item"]),
        )

    model.add_user(99, ["i1", "i2", "i3"], [8, -8, 0])
    loaded_model.add_user(99, ["i1", "i2", "i3"], [8, -8, 0])
    assert_same_outputs(loaded_model, model)
    loaded_model.save(tmp_path / "model")
    assert_same_outputs(model_class.load(tmp_path / "model"), model)


@pytest.mark.parametrize(
    "ids",
    [
        [7, 8, 2**62 + 1],
        np.array([7, 8, 2**64 - 1], np.uint64),
        ["7", "007", "7.5"],
        [7, "007", 2.5],
        [2**70, True, "x"],
        [0.1, 2.0, 1e300],
        ["Ζωή", "千尋 🎬", "a\0"],
        ["null", " a b ", 'NaN "\n'],
        pd.Categorical(["b", "a", "c"]),
        pd.to_datetime(["2001-01-01", "2002-02-02", "2003-03-03"]),
    ],
    ids=ascii,
)
def test_load_preserves_type_and_value_of_ids(ids, tmp_path):
    ids = pd.Series(ids).array
    columns = {"user": ids[[0, 0, 1, 2]], "item": ids[[0, 1, 2, 0]], "rating": [1, 2, 4, 5]}
    model = ERSCoR(dimensions=2).fit(pd.DataFrame(columns))
    model.save(tmp_path / "model")
    loaded_model = load(tmp_path / "model")
    expected_reprs = list(map(repr, pd.Series(ids).tolist()))
    for vocabulary in (loaded_model.train_.user_ids, loaded_model.train_.item_ids):
        assert list(map(repr, vocabulary.values.tolist())) == expected_reprs
    assert_same_outputs(loaded_model, model)


def test_save_stores_uuid_ids_as_strings_that_still_match(tmp_path):
    frame = make_ratings_frame(6, 5, 3)
    frame["user"] = [uuid.UUID(int=int(user_id[1:])) for user_id in frame["user"]]
    model = ERSCoR(dimensions=2).fit(frame)
    model.save(tmp_path / "model")
    loaded_model = load(tmp_path / "model")
    assert str(uuid.UUID(int=0)) in loaded_model.train_.user_ids.values
    assert_same_outputs(loaded_model, model)


def test_save_writes_documented_format_that_numpy_can_read(model, model_path):
    with np.load(model_path, allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].tobytes())
        np.testing.assert_array_equal(arrays["item_positions_"], model.item_positions_)
    assert header["version"] == 3
    assert header["class"] == "ERSCoR"
    assert header["scale"] == [1, 5]
    assert header["values"]["item_ids"] == list(model.train_.item_ids.values)


def test_save_creates_directory_and_appends_no_suffix(model, tmp_path):
    path = tmp_path / "new directory" / "modèle.v2"
    model.save(str(path))
    assert list(path.parent.iterdir()) == [path]


def test_save_preserves_symlink_and_permissions(model, model_path):
    link_path = model_path.with_name("latest")
    link_path.symlink_to(model_path)
    model_path.write_text("previous content")
    model_path.chmod(0o600)
    model.save(link_path)
    assert link_path.is_symlink()
    assert model_path.stat().st_mode & 0o777 == 0o600
    assert_same_outputs(load(model_path), model)


@pytest.mark.parametrize(
    ("fsync_error", "expected_error"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_save_keeps_previous_file_on_failure(
    model, model_path, monkeypatch, fsync_error, expected_error
):
    def raise_fsync_error(_):
        raise fsync_error

    model_path.write_text("previous content")
    monkeypatch.setattr(os, "fsync", raise_fsync_error)
    with pytest.raises(expected_error):
        model.save(model_path)
    assert model_path.read_text() == "previous content"
    assert list(model_path.parent.iterdir()) == [model_path]


def test_save_rejects_unfitted_model_and_directory_path(model, tmp_path):
    with pytest.raises(InputError, match="not fitted"):
        ERSCoR().save(tmp_path / "model")
    with pytest.raises(InputError, match="is a directory"):
        model.save(tmp_path)
    assert not list(tmp_path.iterdir())


def test_load_rejects_missing_file_and_file_of_other_format(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        load(tmp_path / "absent")
    (tmp_path / "empty").touch()
    (tmp_path / "ratings.csv").write_text("user,item,rating\n")
    np.save(tmp_path / "array.npy", np.ones(3))
    np.savez(tmp_path / "arrays.npz", factors=np.ones(3))
    np.savez(tmp_path / "other.npz", header=np.frombuffer(b'{"format": "other"}', np.uint8))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name}. The file is not a saved scorbench"):
            load(path)
        assert not is_saved_model(path)


def test_load_rejects_file_truncated_at_any_length(model_path):
    content = model_path.read_bytes()
    for length in [*range(4, len(content), 97), len(content) - 1]:
        model_path.write_bytes(content[:length])
        with pytest.raises(InputError, match="truncated"):
            load(model_path)


def test_load_rejects_flipped_bit_or_returns_model_with_same_outputs(model, model_path):
    content = model_path.read_bytes()
    rng = np.random.default_rng(0)
    rejection_count = 0
    for byte_index in rng.choice(len(content), 200, replace=False):
        corrupt_content = bytearray(content)
        corrupt_content[byte_index] ^= 1 << int(rng.integers(8))
        model_path.write_bytes(corrupt_content)
        try:
            loaded_model = load(model_path)
        except InputError:
            rejection_count += 1
        else:  # Some bytes of a zip file, such as modification times, are never read.
            assert_same_outputs(loaded_model, model)
    assert rejection_count > 100


@pytest.mark.parametrize(
    ("header_changes", "expected_message"),
    [
        ({"version": 4}, "version 4.*Upgrade"),
        ({"class": "this.Model"}, "class this.Model, which is not listed"),
        ({"class": "Ratings"}, "class Ratings, which is not listed"),
        ({"class": "saving.Path"}, "class saving.Path, which is not listed"),
        ({"class": "adapters.surprise_models.SurpriseAdapter"}, "not listed"),
        ({"values": {"x_": {"named_tuple": "saving.Path", "parts": {}}}}, "not listed"),
        ({"class": "recommender.Recommender"}, "not listed"),
        ({"class": "biases.Biases"}, "not listed"),
        ({"settings": asdict(ERSCoR(dimensions=10**9))}, "dimensions must be"),
        ({"values": {"x_": {"unknown": 1}}}, "unknown combination of keys"),
        ({"settings": {"colour": 1}}, "colour"),
        ({"arrays": ["users"]}, "corrupt"),
    ],
)
def test_load_rejects_invalid_header(model_path, header_changes, expected_message):
    edit_model_file(model_path, header_changes)
    with pytest.raises(InputError, match=expected_message):
        load(model_path)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("array_changes", "expected_message"),
    [
        ({"users": np.array([{}], dtype=object)}, "pickled"),
        ({"items": np.full(60, 8, np.int32)}, "out of range for 8 items"),
        ({"users": np.full(60, -1, np.int32)}, "out of range for 12 users"),
        ({"users": np.zeros(60, np.int64)}, "users has dtype int64, expected int32"),
        ({"user_positions_": np.zeros((11, 3), np.float32)}, r"positions_ has shape \(11, 3\)"),
    ],
)
def test_load_rejects_inconsistent_arrays(model_path, array_changes, expected_message):
    edit_model_file(model_path, **array_changes)
    with pytest.raises(InputError, match=expected_message):
        load(model_path)


@pytest.mark.parametrize("row_count", [10**8, 10**12, 10**30])
def test_load_rejects_oversized_array_header_before_allocating(model_path, row_count):
    npy_file = io.BytesIO()
    array_header = {"descr": "<f4", "fortran_order": False, "shape": (row_count, 4)}
    np.lib.format.write_array_header_1_0(npy_file, array_header)
    edit_model_file(model_path, user_positions_=npy_file.getvalue())
    tracemalloc.start()
    try:
        with pytest.raises(
            InputError, match=f"declares {16 * row_count:,} bytes, but its size is 0"
        ):
            load(model_path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10**6


def test_load_rejects_archive_that_expands_beyond_its_file_size(model_path):
    compressed_path = model_path.with_name("deflated.npz")
    with np.load(model_path) as arrays:
        np.savez_compressed(compressed_path, **arrays)
    with pytest.raises(InputError, match="is compressed"):
        load(compressed_path)
    with zipfile.ZipFile(model_path, "a") as archive:
        archive.writestr("extra.npy", b"")
        archive.getinfo("extra.npy").file_size = 10**12
    with pytest.raises(InputError, match="declares 1,000,000,0"):
        load(model_path)


def test_load_restores_item_titles(tmp_path):
    frame = pd.DataFrame({"user": [1, 2, 2, 2], "item": [10, 20, 30, 40], "rating": [1, 5, 3, 4]})
    model = ERSCoR(iterations=2).fit(frame)
    model.name_items({20: "Twenty", "30": "Thirty", 99: "Unrated"})
    model.save(tmp_path / "model")
    loaded_model = ERSCoR.load(tmp_path / "model")
    loaded_model.name_items({30: "A longer title"})
    for table in (loaded_model.recommend(1), loaded_model.similar_items(10)):
        actual_titles = table.set_index("item")["title"].to_dict()
        assert actual_titles == {20: "Twenty", 30: "A longer title", 40: ""}


def test_save_stores_every_supported_value_type_as_data(tmp_path):
    frame = make_ratings_frame(6, 5, 3)
    model = ERSCoR(iterations=2).fit(frame)
    matrix = sparse.csc_array(model.train_.matrix)
    values = [None, ("text", np.float32(2), np.inf), Biases(0.5, np.ones(2), np.arange(3))]
    inner_model = SCoR(iterations=3, weighted_iterations=0).fit(frame)
    model.rating_noise_ = [matrix, values, inner_model]  # Predictions do not read this attribute.
    model.save(tmp_path / "model")
    loaded_matrix, loaded_values, loaded_inner_model = load(tmp_path / "model").rating_noise_
    assert type(loaded_matrix) is sparse.csc_array
    np.testing.assert_array_equal(loaded_matrix.toarray(), matrix.toarray())
    assert repr(loaded_values) == repr(values)
    assert_same_outputs(loaded_inner_model, inner_model)

    edit_model_file(tmp_path / "model", **{"rating_noise_.0.indices": matrix.indices + 6})
    with pytest.raises(InputError, match="corrupt"):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    ("section", "name"),
    [("settings", "offset"), ("settings", "relevant_from"), ("values", "offset_")],
)
def test_load_rejects_missing_stored_name_that_has_a_class_default(model_path, section, name):
    values = read_header(model_path)[section]
    del values[name]
    edit_model_file(model_path, {section: values})
    with pytest.raises(InputError, match=rf"ERSCoR is missing the stored names \['{name}'\]"):
        load(model_path)


@pytest.mark.parametrize("section", ["settings", "values"])
def test_load_rejects_unknown_stored_name(model_path, section):
    edit_model_file(model_path, {section: read_header(model_path)[section] | {"colour_": 1}})
    with pytest.raises(InputError, match=r"ERSCoR has the unknown stored names \['colour_'\]"):
        load(model_path)


def test_load_rejects_renamed_field_of_named_tuple(model_path):
    biases = {"named_tuple": "biases.Biases", "parts": {"mean": 0, "users": 0, "columns": 0}}
    values = read_header(model_path)["values"] | {"rating_noise_": biases}
    edit_model_file(model_path, {"values": values})
    with pytest.raises(InputError, match=r"unknown .*'columns'.* is missing .*'items'"):
        load(model_path)


def test_save_during_fit_stores_checkpoint_as_data(tmp_path):
    model = ERSCoR(iterations=2)
    model.fit(make_ratings_frame(6, 5, 3), on_iteration=lambda _: model.save(tmp_path / "model"))
    assert_same_outputs(load(tmp_path / "model"), model)
