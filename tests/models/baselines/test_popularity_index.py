import numpy as np
import pytest

from scorbench_models.baselines.popularity_index import MIN_CHECKPOINT_INTERVAL, PopularityIndex


@pytest.mark.parametrize("half_life", [0.01, 40.0, 1e9])
def test_compute_popularity_matches_direct_sum_around_every_checkpoint(half_life):
    rng = np.random.default_rng(0)
    items = rng.integers(0, 30, 3 * MIN_CHECKPOINT_INTERVAL)
    timestamps = np.sort(rng.integers(0, 2000, len(items))).astype(float)
    times = np.arange(timestamps[0], 2001)
    index = PopularityIndex.from_events(items, timestamps, 31, half_life)

    expected = []
    for time in times:
        is_past = timestamps <= time
        ages = timestamps[is_past].max() - timestamps[is_past]
        counts = np.bincount(items[is_past], 0.5 ** (ages / half_life), 31)
        expected.append(counts / counts.max())
    np.testing.assert_allclose(index.compute_popularity(times), expected, rtol=1e-9, atol=1e-200)


def test_compute_popularity_counts_no_events_before_the_first_and_all_after_the_last():
    index = PopularityIndex.from_events(np.array([0, 1]), np.array([10.0, 11.0]), 2, 1.0)
    actual = index.compute_popularity(np.array([9, 1e12, np.nan]))
    assert actual.tolist() == [[0, 0], [0.5, 1], [0.5, 1]]
    assert index.compute_popularity(np.array([11.0, 12.0])).tolist() == [[0.5, 1]]
