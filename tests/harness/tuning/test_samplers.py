import pytest

from scorbench.tuning.samplers import run_tpe_search


def record_batches(search_range, trial_count):
    """Return each batch's values in a search of `trial_count` trials over `search_range`."""
    batches = []

    def evaluate_batch(batch):
        batches.append([hyperparameters["level"] for hyperparameters in batch])
        return batches[-1]

    run_tpe_search({"level": search_range}, trial_count, 0, {}, evaluate_batch)
    return batches


@pytest.mark.parametrize(
    ("trial_count", "expected_sizes"), [(2, [2]), (6, [6]), (7, [6, 1]), (20, [6, 4, 4, 4, 2])]
)
def test_run_tpe_search_proposes_fixed_size_batches(trial_count, expected_sizes):
    batches = record_batches({"low": 0.0, "high": 1.0}, trial_count)
    assert [len(batch) for batch in batches] == expected_sizes


def test_run_tpe_search_evaluates_repeated_proposal_once():
    batches = record_batches({"choices": [1, 2]}, 12)
    assert sorted(level for batch in batches for level in batch) == [1, 2]
