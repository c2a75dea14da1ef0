"""The contract that every algorithm in conf/algorithm must satisfy."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from commands import plan_specs
from scorbench.config.discovery import find_config_files
from scorbench.data.dataset import Dataset
from scorbench.evaluation.description_builder import build_description
from scorbench.evaluation.metrics import RMSE
from scorbench.evaluation.pipeline import evaluate_run
from scorbench.evaluation.record import LISTS_FILE, PREDICTIONS_FILE
from scorbench_models import InputError, Ratings, Unavailable
from scorbench_models.adapters import Adapter
from scorbench_models.base import query_scoring
from scorbench_models.base.item_similarity import SimilarityNotSupportedError
from scorbench_models.base.prediction import get_pair_indices
from scorbench_models.base.top_n import select_top_items
from scorbench_models.base.validation import validate_model
from scorbench_models.data.queries import build_queries
from scorbench_models.persistence.serialization import get_learned_attributes
from scorbench_models.persistence.stored_names import find_stored_class, load_stored_classes
from synthetic_ratings import make_ratings_frame


def make_timestamped_frame(*sizes, **options):
    frame = make_ratings_frame(*sizes, **options)
    return frame.assign(timestamp=600 * frame.index)


ALGORITHM_NAMES = sorted(find_config_files("algorithm"))
FRAME = make_timestamped_frame()
TRAIN = FRAME[:2500]
TEST = FRAME[2500:]
# These take minutes on all of ml-latest-small, so they get only its least active users.
SLOW_ALGORITHM_NAMES = ("svdpp", "myfm", "myfm_time", "bayes_scor_time")
MAX_MOVIELENS_USER_DEGREE = 60
MAX_RARE_ITEM_DEGREE = 2


@pytest.fixture(scope="module")
def specs_by_algorithm():
    specs = plan_specs(f"algorithm={','.join(ALGORITHM_NAMES)}", "tuning.trials=3")
    return {spec.algorithm.name: spec for spec in specs}


@pytest.fixture(scope="module", params=ALGORITHM_NAMES)
def spec(request, specs_by_algorithm):
    algorithm_spec = specs_by_algorithm[request.param]
    try:
        validate_model(algorithm_spec.create_model())
    except Unavailable as error:
        pytest.skip(str(error))
    return algorithm_spec


@pytest.fixture(scope="module")
def model(spec):
    return spec.create_model().fit(TRAIN)


@pytest.fixture(scope="module")
def movielens_frame():
    frame = pd.read_csv(Path(os.environ["SCORBENCH_DATA"], "ml-latest-small", "ratings.csv"))
    frame.columns = ["user", "item", "rating", "timestamp"]
    return frame


def compute_outputs(model, frame=TEST):
    """Return the predicted ratings of the pairs in `frame`, or scores if `model` only ranks."""
    if model.predicts_ratings:
        return model.predict(frame["user"], frame["item"], frame["timestamp"])
    return model.score(*get_pair_indices(model, frame["user"], frame["item"]))


def assert_save_and_load_round_trip(model, path):
    model.save(path)
    loaded_model = model.load(path)  # Without allow_pickle.
    assert loaded_model.get_settings() == model.get_settings()
    assert loaded_model.seed == model.seed
    assert loaded_model.iterations_ == model.iterations_
    user_ids = [*model.train_.user_ids.values, "unknown"]
    pd.testing.assert_frame_equal(
        loaded_model.recommend(user_ids), model.recommend(user_ids), check_exact=True
    )
    return loaded_model


def test_load_stored_classes_lists_exactly_the_built_in_algorithms_as_data(specs_by_algorithm):
    built_in_classes = {type(spec.algorithm.model) for spec in specs_by_algorithm.values()}
    entries = load_stored_classes().values()
    data_classes = {entry.import_class() for entry in entries if entry.section == "models"}
    assert built_in_classes == data_classes
    assert not any(issubclass(cls, Adapter) for cls in data_classes)


def test_plan_specs_returns_label_and_note_for_each_algorithm(spec):
    assert spec.algorithm.label != spec.algorithm.name
    assert spec.algorithm.note


def test_build_description_returns_search_space_that_contains_defaults(spec):
    description = build_description(spec)
    for name, search_range in description.tuning.get("space", {}).items():
        default = description.settings[name]
        if "choices" in search_range:
            assert default in search_range["choices"]
        else:
            assert search_range["low"] <= default <= search_range["high"]


def test_predict_outperforms_global_mean_or_raises_for_ranking_model(model):
    if model.predicts_ratings:
        model_rmse = RMSE.from_errors(compute_outputs(model) - TEST["rating"])
        global_mean_rmse = RMSE.from_errors(TRAIN["rating"].mean() - TEST["rating"])
        assert model_rmse < global_mean_rmse
    else:
        with pytest.raises(InputError, match="only ranks"):
            model.predict("u1", "i1")


def test_fit_is_invariant_to_threads_refit_callback_id_strings_and_rating_scale(spec, model):
    """One fit covers all five changes. Doubling the ratings is exact in floating point."""

    def rename_ids(frame):
        return frame.assign(user=frame["user"].str[::-1], item="é " + frame["item"].str[::-1])

    renamed_test = rename_ids(TEST)
    refitted_model = replace(spec, threads=2).create_model()
    refitted_model.fit(make_timestamped_frame(30, 20, 8, seed=1))
    refitted_model.fit(
        rename_ids(TRAIN).assign(rating=2 * TRAIN["rating"]),
        on_iteration=lambda _: compute_outputs(refitted_model, renamed_test[:50]),
    )
    scale_factor = 2 if model.predicts_ratings else 1
    np.testing.assert_array_equal(
        compute_outputs(refitted_model, renamed_test), scale_factor * compute_outputs(model)
    )


def test_recommend_is_invariant_to_thread_count(model, monkeypatch):
    monkeypatch.setattr(query_scoring, "SCORES_PER_BLOCK", 1)  # The users form many blocks.
    expected = model.recommend()
    monkeypatch.setattr(model, "threads", 3)
    pd.testing.assert_frame_equal(model.recommend(), expected, check_exact=True)


def test_on_iteration_outputs_equal_those_of_fit_with_that_iteration_count(spec):
    hyperparameters = spec.create_model().get_settings()
    if "iterations" not in hyperparameters:
        pytest.skip("The model has no hyperparameter `iterations`.")
    overrides = {"weighted_iterations": 0} if "weighted_iterations" in hyperparameters else {}
    long_model = spec.create_model().with_settings(iterations=5, **overrides)
    short_model = spec.create_model().with_settings(iterations=3, **overrides)
    outputs_by_iteration = {}

    def record_outputs(iteration):
        outputs_by_iteration[iteration.number] = compute_outputs(long_model)

    long_model.fit(TRAIN, on_iteration=record_outputs)
    if not outputs_by_iteration:
        pytest.skip("The model does not call `end_iteration`.")
    np.testing.assert_array_equal(outputs_by_iteration[3], compute_outputs(short_model.fit(TRAIN)))


def test_recommend_raw_returns_highest_scoring_unseen_items(model):
    unseen_item_ids = sorted(set(TRAIN["item"]) - set(TRAIN["item"][TRAIN["user"] == "u3"]))
    user_indices, item_indices = get_pair_indices(model, "u3", unseen_item_ids)
    scores = pd.Series(model.score_all(user_indices[:1])[0, item_indices], index=unseen_item_ids)
    if model.reads_time:
        pair_scores = model.score(user_indices, item_indices, np.full(len(user_indices), np.nan))
    else:
        pair_scores = model.score(user_indices, item_indices)
    np.testing.assert_allclose(scores, pair_scores, rtol=1e-3, atol=1e-4)
    top_item_ids = model.recommend("u3", n=5, raw=True)["item"]
    np.testing.assert_allclose(scores[top_item_ids], scores.nlargest(5), rtol=1e-3, atol=1e-4)


def test_save_and_load_preserve_outputs_without_pickle(model, tmp_path):
    loaded_model = assert_save_and_load_round_trip(model, tmp_path / "model")
    np.testing.assert_array_equal(compute_outputs(loaded_model), compute_outputs(model))
    if loaded_model.accepts_histories:
        loaded_model.add_user("added", ["i1", "i2"], [5, 1])
        assert_save_and_load_round_trip(loaded_model, tmp_path / "model")


def test_fit_sets_exactly_the_attributes_in_stored_names(model):
    entry = find_stored_class(type(model))
    required_names = set(entry.get_required_state(has_ratings=True).values())
    actual_names = set(get_learned_attributes(model, entry))
    assert actual_names - set(entry.optional_state.values()) == required_names


def test_recommend_returns_same_items_as_select_top_items(model):
    train = model.train_
    recommendations = model.recommend(None, n=5)
    top_items, top_scores = select_top_items(model, np.arange(train.n_users, dtype=np.int32), 5)
    assert recommendations["item"].tolist() == train.item_ids.values[top_items.ravel()].tolist()
    assert (np.diff(top_scores) <= 0).all()
    assert not recommendations.duplicated(["user", "item"]).any()
    assert recommendations.merge(TRAIN, on=["user", "item"]).empty
    assert model.recommend("unknown", n=5)["cold"].tolist() == [True] * 5


def test_recommend_applies_candidates_exclusions_and_exclude_seen(model):
    seen_item_ids = set(TRAIN["item"][TRAIN["user"] == "u3"])
    ranking = model.recommend("u3", n=100)["item"].tolist()
    candidates = [*ranking[::2], *seen_item_ids, "unknown"]
    actual = model.recommend("u3", n=4, candidates=candidates, exclude=[ranking[2]])
    assert actual["item"].tolist() == [ranking[0], *ranking[4:10:2]]
    with_repeats = model.recommend("u3", n=100, exclude_seen=False)["item"]
    assert set(with_repeats) == {*ranking, *seen_item_ids}


def test_recommend_with_histories_is_stateless_and_independent_of_the_batch(model):
    user_ids = ["u1", "u2", "u3"]
    histories = TRAIN[TRAIN["user"].isin(user_ids)].assign(user=lambda rows: "new " + rows["user"])
    if not model.accepts_histories:
        with pytest.raises(InputError, match="does not implement score_queries"):
            model.recommend(histories=histories)
        return
    expected_training_lists = model.recommend()
    batch_lists = model.recommend(histories=histories)
    assert batch_lists.groupby("user").size().tolist() == [10, 10, 10]
    assert not batch_lists["cold"].any()
    assert batch_lists.merge(histories, on=["user", "item"]).empty
    actual = model.recommend(histories=histories[histories["user"] == "new u2"])
    expected = batch_lists[batch_lists["user"] == "new u2"].reset_index(drop=True)
    pd.testing.assert_frame_equal(actual, expected, check_exact=False, rtol=1e-4)
    pd.testing.assert_frame_equal(model.recommend(), expected_training_lists, check_exact=True)


def test_score_queries_of_a_training_history_approximates_score_all(model):
    if not model.accepts_histories:
        pytest.skip("The model does not implement `score_queries`.")
    user_indices = np.arange(40, dtype=np.int32)
    queries = replace(build_queries(model.train_, user_indices), users=np.full(40, -1, np.int32))
    is_unseen = queries.histories.to_matrix().toarray() == 0
    actual = model.score_queries(queries)
    expected = model.score_all(user_indices)
    error = np.abs(actual - expected)[is_unseen].mean()
    other_user_error = np.abs(actual - np.roll(expected, 1, axis=0))[is_unseen].mean()
    assert error <= 0.6 * other_user_error


def test_similar_items_returns_other_items_or_names_models_that_do(model):
    try:
        neighbors = model.similar_items("i1", n=5)
    except SimilarityNotSupportedError as error:
        assert "such as" in str(error)
    else:
        assert len(set(neighbors["item"]) - {"i1"}) == 5


def test_fit_learns_from_implicit_feedback_or_raises_unavailable(spec, tmp_path):
    # Even and odd users interact with disjoint item sets, in which low item ids are popular.
    rng = np.random.default_rng(0)
    user_ids, item_ranks = np.nonzero(rng.random((400, 30)) < np.linspace(0.9, 0.1, 30))
    item_ids = 2 * item_ranks + user_ids % 2
    frame = pd.DataFrame({"user": user_ids, "item": item_ids, "rating": 1, "timestamp": 0})
    frame = frame.sample(frac=1, random_state=0)
    test_frame = frame[:1000]
    train_frame = frame[1000:]
    interactions = replace(Ratings.from_frame(train_frame), rated=False)
    model = spec.create_model()
    if model.needs_ratings:
        with pytest.raises(Unavailable, match="requires ratings"):
            model.fit(interactions)
        return

    recommendations = model.fit(interactions).recommend(None, n=3)
    assert list(recommendations) == ["user", "item", "rank", "score", "cold"]
    recall = len(recommendations.merge(test_frame, on=["user", "item"])) / len(test_frame)
    random_recall = 3 / (60 - len(train_frame) / 400)
    assert recall > 2 * random_recall
    assert_save_and_load_round_trip(model, tmp_path / "model")


def test_with_settings_accepts_output_of_get_settings(model):
    hyperparameters = {
        name: value for name, value in model.get_settings().items() if "_target_" not in name
    }
    clone = model.with_settings(**hyperparameters)
    assert clone.get_settings() == model.get_settings()
    assert not hasattr(clone, "train_")


@pytest.mark.real_data
def test_recommend_returns_at_most_10_percent_rare_items(spec, movielens_frame):
    frame = movielens_frame
    if spec.algorithm.name in SLOW_ALGORITHM_NAMES:
        frame = frame[frame.groupby("user")["item"].transform("size") <= MAX_MOVIELENS_USER_DEGREE]
    assert (frame["item"].value_counts() <= MAX_RARE_ITEM_DEGREE).mean() > 0.4
    recommended_item_ids = spec.create_model().fit(frame).recommend(None, n=10)["item"]
    assert len(recommended_item_ids) == 10 * frame["user"].nunique()
    item_degrees = frame["item"].value_counts()
    rare_item_fraction = np.mean(item_degrees[recommended_item_ids] <= MAX_RARE_ITEM_DEGREE)
    print(f"{spec.algorithm.name}: {rare_item_fraction:.2%}")
    assert rare_item_fraction <= 0.1


@pytest.mark.parametrize(("user_count", "seed"), [(2, 0), (25, 1)])
def test_predict_after_fit_on_degenerate_data_returns_finite_values_within_scale(
    spec, user_count, seed
):
    rng = np.random.default_rng(seed)
    frame = make_timestamped_frame(user_count, 4, 3, seed=seed)
    frame["rating"] = np.where(frame["user"] == "u0", 0, rng.uniform(-10, 10, len(frame)))
    model = spec.create_model().fit(frame)
    if model.predicts_ratings:
        user_ids, item_ids = np.meshgrid(["u0", "u1", "new"], ["i0", "i1", "i2", "i3", "new"])
        predictions = model.predict(user_ids.ravel(), item_ids.ravel())
        min_rating, max_rating = frame["rating"].astype("float32").agg(["min", "max"])
        assert ((min_rating <= predictions) & (predictions <= max_rating)).all()
    else:
        assert np.isfinite(model.recommend("u0")["score"]).all()


def test_evaluate_run_does_not_leak_test_ratings_into_tuning_or_predictions(spec):
    dataset = Dataset(Ratings.from_frame(make_timestamped_frame(60, 40, 15)))
    test_rows = spec.protocol.split.split_indices(dataset, spec.seed, spec.fold).test
    altered_values = dataset.ratings.values.copy()
    # This reverses the order of the test ratings, and moves some outside the training scale.
    altered_values[test_rows] = 9 - altered_values[test_rows]
    altered_dataset = Dataset(replace(dataset.ratings, values=altered_values))
    original_run = evaluate_run(replace(spec, top_n=True), dataset)
    altered_run = evaluate_run(replace(spec, top_n=True), altered_dataset)

    assert original_run.tuned_settings.keys() == spec.tuning.space.keys()
    assert original_run.tuned_settings == altered_run.tuned_settings
    assert original_run.details.get("trials") == altered_run.details.get("trials")
    if PREDICTIONS_FILE in original_run.artifacts:
        original_predictions = original_run.read_table(PREDICTIONS_FILE)
        altered_predictions = altered_run.read_table(PREDICTIONS_FILE)
        assert (original_predictions["rating"] != altered_predictions["rating"]).all()
        pd.testing.assert_frame_equal(
            original_predictions.drop(columns="rating"), altered_predictions.drop(columns="rating")
        )
    # Every user has a relevant test item in the altered run, so its metric must differ.
    assert original_run.metrics["ndcg_at_10"] != altered_run.metrics["ndcg_at_10"]
    columns = ["user", "rank", "item"]
    original_lists = original_run.read_table(LISTS_FILE, columns).astype(str)
    altered_lists = altered_run.read_table(LISTS_FILE, columns).astype(str)
    assert len(original_lists.merge(altered_lists)) == len(original_lists) > 0
