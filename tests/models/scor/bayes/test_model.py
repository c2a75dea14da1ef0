import copy
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scorbench_models
from scorbench_models import BayesSCoR, ERSCoR, InputError
from scorbench_models.base.prediction import convert_to_ratings, get_pair_indices
from scorbench_models.baselines.p_mean import PMean
from scorbench_models.scor.annotations import annotate
from scorbench_models.scor.bayes import layout
from scorbench_models.scor.bayes.sampler import PosteriorSampler
from scorbench_models.two_stage import training_lists
from synthetic_ratings import make_ratings_frame

RATINGS = make_ratings_frame(n_users=300, n_items=80, ratings_per_user=30)
TRAIN = RATINGS[:7000]
TEST = RATINGS[7000:]


def compute_rmse(model, frame):
    return np.sqrt(np.mean((model.predict(frame.user, frame.item) - frame.rating) ** 2))


def compute_coverage(model, frame, level):
    lower_bounds, upper_bounds = model.predict_interval(frame.user, frame.item, level)
    return np.mean((lower_bounds <= frame.rating) & (frame.rating <= upper_bounds))


def load_movietweetings():
    path = Path(os.environ["SCORBENCH_DATA"], "movietweetings-100k", "ratings.dat")
    return pd.read_csv(path, sep=":", usecols=[0, 2, 4], names=["user", "item", "rating"])


def get_learned_arrays(model):
    return {name: value for name, value in vars(model).items() if isinstance(value, np.ndarray)}


def count_array_bytes(model):
    return sum(array.nbytes for array in get_learned_arrays(model).values())


@pytest.fixture(scope="module")
def model():
    return BayesSCoR().fit(TRAIN)


@pytest.fixture
def single_fold_ranker(monkeypatch):
    """Set `TARGET_LIST_COUNT` to 0, so that the ranker trains on one fold and fits faster."""
    monkeypatch.setattr(training_lists, "TARGET_LIST_COUNT", 0)


def test_fit_has_lower_rmse_than_er_scor(model):
    assert compute_rmse(model, TEST) < compute_rmse(ERSCoR().fit(TRAIN), TEST) - 0.02


def test_fit_is_independent_of_thread_count():
    # Both partitions are large enough to be split into several blocks.
    frame = make_ratings_frame(n_users=1700, n_items=900, ratings_per_user=12)
    expected_arrays = get_learned_arrays(BayesSCoR(tolerance=0.01).fit(frame))
    for thread_count in (3, 16):
        threaded_model = BayesSCoR(tolerance=0.01, threads=thread_count).fit(frame)
        for name, expected in expected_arrays.items():
            assert np.array_equal(getattr(threaded_model, name), expected), (name, thread_count)


def test_fit_with_lower_tolerance_runs_more_steps_in_constant_memory(model):
    high_tolerance_model = BayesSCoR(tolerance=0.05).fit(TRAIN)
    low_tolerance_model = BayesSCoR(tolerance=0.0002).fit(TRAIN)
    assert (
        high_tolerance_model.iterations_ < model.iterations_ < low_tolerance_model.iterations_ / 2
    )
    reference_model = BayesSCoR(tolerance=0.0004, seed=1).fit(TRAIN)
    reference_frame = TEST.assign(rating=reference_model.predict(TEST.user, TEST.item))
    assert compute_rmse(low_tolerance_model, reference_frame) < 0.7 * compute_rmse(
        high_tolerance_model, reference_frame
    )
    assert count_array_bytes(low_tolerance_model) < 1.1 * count_array_bytes(model)


@pytest.mark.parametrize("noise_std", [0, 0.3], ids=["discrete", "continuous"])
def test_predict_interval_attains_target_coverage(noise_std):
    noise = np.random.default_rng(0).normal(0, noise_std, len(RATINGS))
    frame = RATINGS.assign(rating=10 * (RATINGS.rating + noise))
    model = BayesSCoR(tolerance=0.002).fit(frame[:7000])
    for level in (0.5, 0.8, 0.9):
        assert compute_coverage(model, frame[7000:], level) == pytest.approx(level, abs=0.045)


def test_predict_interval_returns_nested_intervals_around_prediction(model):
    predictions = model.predict(TEST.user, TEST.item)
    inner_lower, inner_upper = model.predict_interval(TEST.user, TEST.item, 0.5)
    outer_lower, outer_upper = model.predict_interval(TEST.user, TEST.item, 0.95)
    ordered_values = [outer_lower, inner_lower, predictions, inner_upper, outer_upper]
    assert (np.diff(ordered_values, axis=0) >= 0).all()


def test_predict_interval_attains_coverage_for_unknown_user(model):
    coverage = compute_coverage(model, TEST.assign(user="unknown"), 0.9)
    assert coverage == pytest.approx(0.9, abs=0.045)


def test_predict_accepts_times_in_subclass_that_sets_reads_time():
    class TimeReadingModel(BayesSCoR):
        reads_time = True

    model = TimeReadingModel(tolerance=0.05).fit(TRAIN.assign(timestamp=1e9))
    expected = model.predict(TEST.user, TEST.item)
    assert np.array_equal(model.predict(TEST.user, TEST.item, times=2e9), expected)


@pytest.mark.parametrize("level", [0, 1, 90, float("nan")])
def test_predict_interval_rejects_level_out_of_range(model, level):
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_interval("u1", "i1", level)


def test_predict_approximates_item_mean_for_unknown_user(model):
    item_means = TRAIN.groupby("item").rating.mean()
    assert np.abs(model.predict("unknown", item_means.index) - item_means).mean() < 0.12


def test_predict_for_unknown_users_is_not_biased_toward_inactive_users():
    """Users with one rating rate highly, but account for few of the ratings of unknown users."""
    single_rating_frame = RATINGS.sample(300, random_state=0)
    single_rating_frame = single_rating_frame.assign(user=np.arange(300).astype(str), rating=5)
    is_held_out = RATINGS.user.isin(RATINGS.user.unique()[:100])
    train = pd.concat([RATINGS[~is_held_out], single_rating_frame])
    test = RATINGS[is_held_out]
    model = BayesSCoR(tolerance=0.003).fit(train)
    assert compute_rmse(model, test) < compute_rmse(PMean().fit(train), test) + 0.015
    assert compute_coverage(model, test, 0.9) > 0.87
    # Intervals are calibrated for the training population, which includes single-rating users.
    representative_test = pd.concat([test, single_rating_frame[:150].assign(user="unknown")])
    assert compute_coverage(model, representative_test, 0.9) == pytest.approx(0.9, abs=0.03)


def test_predict_in_on_iteration_equals_fit_stopped_at_that_step(monkeypatch):
    users = [*TEST.user, "unknown"]
    items = [*TEST.item, "i1"]
    monitored_model = BayesSCoR(tolerance=0.01)
    predictions_by_step = {}

    def record_predictions(iteration):
        predictions_by_step[iteration.number] = monitored_model.predict(users, items)

    monitored_model.fit(TRAIN, on_iteration=record_predictions)
    monkeypatch.setattr(
        PosteriorSampler, "has_converged", lambda sampler: sampler.chain.step_count == 48
    )
    assert np.array_equal(BayesSCoR().fit(TRAIN).predict(users, items), predictions_by_step[48])
    final_predictions = predictions_by_step[monitored_model.iterations_]
    assert not np.array_equal(predictions_by_step[48], final_predictions)


def test_predict_has_higher_variance_for_users_with_only_extreme_ratings():
    is_extreme_user = RATINGS.user.str[1:].astype(int) % 2 == 0
    extreme_ratings = 1 + 4 * (RATINGS.rating > 3)
    frame = RATINGS.assign(rating=RATINGS.rating.mask(is_extreme_user, extreme_ratings))
    predictions = BayesSCoR(tolerance=0.002).fit(frame[:7000]).predict(TEST.user, TEST.item)
    is_extreme_pair = is_extreme_user[7000:]
    assert predictions[is_extreme_pair].std() > 1.4 * predictions[~is_extreme_pair].std()


def test_predict_has_low_rmse_when_only_interactions_identify_user_cluster():
    """Each user rates two items of their cluster, and the clusters disagree on a shared item."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(4000), 3)
    clusters = users % 2
    is_shared = np.tile([False, False, True], 4000)
    items = np.where(is_shared, 20 + users % 3, 10 * clusters + rng.integers(10, size=len(users)))
    scores = 3 + is_shared * (2 * clusters - 1) + rng.normal(0, 0.5, len(users))
    frame = pd.DataFrame({"user": users, "item": items, "rating": np.clip(np.round(scores), 1, 5)})
    is_held_out = is_shared & (users < 1000)
    model = BayesSCoR(tolerance=0.003).fit(frame[~is_held_out].drop_duplicates(["user", "item"]))
    assert compute_rmse(model, frame[is_held_out]) < 0.7  # It is 1.15 without the cluster.


@pytest.mark.parametrize("mass_divisor", [10, 100])
def test_fit_does_not_diverge_with_underestimated_masses(model, monkeypatch, mass_divisor):
    for name in "DISTANCE_CURVATURE", "SHARPNESS_CURVATURE", "GAP_CURVATURE":
        monkeypatch.setattr(layout, name, getattr(layout, name) / mass_divisor)
    # A factor of 10 costs no accuracy. A factor of 100 does, but still beats the global mean.
    max_rmse = compute_rmse(model, TEST) + 0.01 if mass_divisor == 10 else TEST.rating.std()
    assert compute_rmse(BayesSCoR().fit(TRAIN), TEST) < max_rmse


@pytest.mark.usefixtures("single_fold_ranker")
def test_add_user_approaches_rmse_of_full_fit(model):
    added_users = [f"u{index}" for index in range(30)]
    is_added_in_train = TRAIN.user.isin(added_users)
    is_added_in_test = TEST.user.isin(added_users)
    added_test = TEST[is_added_in_test]
    unaffected_test = TEST[~is_added_in_test]
    fold_in_model = BayesSCoR().fit(TRAIN[~is_added_in_train])
    cold_start_rmse = compute_rmse(fold_in_model, added_test)
    expected_unaffected = fold_in_model.predict(unaffected_test.user, unaffected_test.item)

    for user, history in TRAIN[is_added_in_train].groupby("user"):
        fold_in_model.add_user(user, history.item, history.rating)

    max_rmse = min(compute_rmse(model, added_test) + 0.02, cold_start_rmse - 0.1)
    assert compute_rmse(fold_in_model, added_test) < max_rmse
    predictions = fold_in_model.predict(TEST.user, TEST.item)
    assert predictions[~is_added_in_test] == pytest.approx(expected_unaffected)
    assert len(fold_in_model.recommend("u0")) == len(fold_in_model.similar_users("u0")) == 10


@pytest.mark.usefixtures("single_fold_ranker")
def test_save_and_load_preserve_intervals_and_fold_in(model, tmp_path):
    copy.copy(model).save(tmp_path / "first.npz")
    first_model = scorbench_models.load(tmp_path / "first.npz")
    first_model.add_user("first", ["i1", "i2"], [5, 1])
    first_model.save(tmp_path / "second.npz")
    second_model = scorbench_models.load(tmp_path / "second.npz")
    second_model.add_user("second", ["i1", "i2"], [5, 1])
    assert np.array_equal(
        second_model.predict_interval(TEST.user, TEST.item),
        model.predict_interval(TEST.user, TEST.item),
    )
    assert np.array_equal(
        second_model.predict("second", TEST.item), first_model.predict("first", TEST.item)
    )


def test_predict_rejects_inconsistent_array_shapes(model):
    corrupt_model = copy.copy(model)
    corrupt_model.item_rows_ = model.item_rows_[:, :8].copy()
    with pytest.raises(InputError, match="corrupt: item_rows has shape"):
        corrupt_model.predict("u1", "i1")


def test_er_scor_score_on_summary_coordinates_approximates_bayes_scor_score(model):
    user_indices, item_indices = get_pair_indices(model, TEST.user, TEST.item)
    summary_scores = ERSCoR.score(model, user_indices, item_indices)
    assert np.sqrt(np.mean((summary_scores - model.score(user_indices, item_indices)) ** 2)) < 0.25
    assert annotate(model)["items"]["count"] == 80


@pytest.mark.real_data
def test_fit_with_low_tolerance_has_lower_rmse_than_biases_on_sparse_ratings():
    frame = load_movietweetings().sample(frac=1, random_state=0)
    test = frame[80_000:]
    model = BayesSCoR(tolerance=0.0003).fit(frame[:80_000])
    bias_scores = model.fallback_.score(*get_pair_indices(model, test.user, test.item))
    bias_errors = convert_to_ratings(model, bias_scores) - test.rating
    assert compute_rmse(model, test) < np.std(bias_errors) - 0.03
    assert 0.88 < compute_coverage(model, test, 0.9) < 0.92


@pytest.mark.real_data
def test_predict_for_unknown_users_has_at_most_rmse_of_p_mean():
    frame = load_movietweetings()
    is_held_out = frame.user.isin(frame.user.drop_duplicates().sample(frac=0.2, random_state=0))
    train = frame[~is_held_out]
    test = frame[is_held_out]
    assert compute_rmse(BayesSCoR().fit(train), test) <= compute_rmse(PMean().fit(train), test)
