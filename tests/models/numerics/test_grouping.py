import numpy as np
import pandas as pd
import pytest

from scorbench_models.numerics import grouping

RNG = np.random.default_rng(0)
GROUP_COUNT = 50  # The last ten groups are empty.
GROUP_INDICES, BIAS_INDICES = RNG.integers(40, size=(2, 100), dtype=np.int32)
VALUES = RNG.random(100, np.float32)
BIASES = RNG.random(40)


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(grouping, "CHUNK_SIZE", 7)


def test_count_by_group_matches_bincount():
    actual = grouping.count_by_group(GROUP_INDICES, GROUP_COUNT)
    np.testing.assert_array_equal(actual, np.bincount(GROUP_INDICES, minlength=GROUP_COUNT))


def test_sum_residuals_by_group_matches_weighted_bincount():
    residuals = VALUES.astype(float) - 0.3 - BIASES[BIAS_INDICES]
    actual = grouping.sum_residuals_by_group(
        GROUP_INDICES, GROUP_COUNT, VALUES, 0.3, BIAS_INDICES, BIASES
    )
    np.testing.assert_array_equal(actual, np.bincount(GROUP_INDICES, residuals, GROUP_COUNT))


def test_factorize_indices_matches_pandas():
    actual_codes, actual_groups = grouping.factorize_indices(GROUP_INDICES, GROUP_COUNT)
    expected_codes, expected_groups = pd.factorize(GROUP_INDICES)
    np.testing.assert_array_equal(actual_codes, expected_codes)
    np.testing.assert_array_equal(actual_groups, expected_groups)


@pytest.mark.parametrize("grouping_function", [grouping.count_by_group, grouping.factorize_indices])
@pytest.mark.parametrize("group_index", [-1, 3])
def test_count_and_factorize_raise_index_error_for_out_of_range_group(
    grouping_function, group_index
):
    with pytest.raises(IndexError):
        grouping_function(np.array([0, group_index], np.int32), 3)


@pytest.mark.parametrize("row_count", [0, 100])
def test_sort_by_group_matches_stable_argsort(row_count):
    group_indices = GROUP_INDICES[:row_count]
    indptr, order = grouping.sort_by_group(group_indices, GROUP_COUNT)
    np.testing.assert_array_equal(order, np.argsort(group_indices, kind="stable"))
    expected_indptr = np.searchsorted(group_indices[order], np.arange(GROUP_COUNT + 1))
    np.testing.assert_array_equal(indptr, expected_indptr)


@pytest.mark.parametrize("row_count", [0, 100])
def test_enumerate_within_groups_matches_pandas_cumcount(row_count):
    series = pd.Series(GROUP_INDICES[:row_count])
    actual = grouping.enumerate_within_groups(series.to_numpy())
    np.testing.assert_array_equal(actual, series.groupby(series).cumcount())


def test_enumerate_segments_returns_zero_based_index_within_each_segment():
    assert grouping.enumerate_segments(np.array([2, 0, 3])).tolist() == [0, 1, 0, 1, 2]
