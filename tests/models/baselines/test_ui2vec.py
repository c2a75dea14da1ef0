import json
import os
import subprocess
import sys

import numpy as np
import pytest

from commands import PROCESS_TIMEOUT_SECONDS
from scorbench_models import InputError
from scorbench_models.base.validation import validate_model
from scorbench_models.baselines import PMean, UI2vec
from scorbench_models.baselines.ui2vec import _build_sentences
from synthetic_ratings import make_ratings_frame

PRINT_EMBEDDINGS_SCRIPT = """
from synthetic_ratings import make_ratings_frame
from scorbench_models.baselines import UI2vec
print(UI2vec().fit(make_ratings_frame()).item_factors_.tolist())
"""


def test_ui2vec_score_averages_residuals_of_nearest_history_items(compute_reference_mean):
    frame = make_ratings_frame(n_users=40, n_items=30, ratings_per_user=12)
    model = UI2vec(neighbours=3, damping=0.5).fit(frame)
    train = model.train_
    user = 5
    residuals = train.values - model.fallback_.score(train.users, train.items)
    history_residuals = residuals[train.users == user]
    history_vectors = model.item_factors_[train.items[train.users == user]]
    corrections = [
        compute_reference_mean(history_vectors @ item_vector, history_residuals, 3, 0.5)
        for item_vector in model.item_factors_
    ]
    items = np.arange(train.n_items)
    expected = model.fallback_.score(np.full_like(items, user), items) + corrections
    np.testing.assert_allclose(model.score_all(np.array([user], np.int32))[0], expected, atol=1e-6)


def test_build_sentences_emits_each_rating_once_and_separates_positives():
    train = PMean().fit(make_ratings_frame(n_users=5, ratings_per_user=55)).train_
    tokens, sentence_bounds = _build_sentences(train, train.values > 3, np.random.default_rng(0))
    assert np.diff(sentence_bounds).max() == 21

    is_positive = train.matrix.toarray() > 3
    actual_pairs = []
    for start, stop in sentence_bounds:
        user = tokens[start] - train.n_items
        items = tokens[start + 1 : stop]
        assert len(set(is_positive[user, items])) == 1
        actual_pairs.extend((user, item) for item in items)
    assert sorted(actual_pairs) == sorted(zip(train.users, train.items, strict=True))


def test_ui2vec_fit_learns_positive_cosines_only_within_item_clusters():
    frame = make_ratings_frame(n_users=400, n_items=20, ratings_per_user=12)
    is_same_cluster = frame.user.str[1:].astype(int) % 2 == frame.item.str[1:].astype(int) % 2
    model = UI2vec().fit(frame.assign(rating=np.where(is_same_cluster, 5, 1)))
    item_clusters = model.train_.item_ids.text.str[1:].astype(int).to_numpy() % 2
    cosines = model.item_factors_ @ model.item_factors_.T
    np.testing.assert_array_equal(cosines > 0, item_clusters[:, None] == item_clusters)


def test_ui2vec_fit_is_independent_of_python_hash_seed():
    expected = UI2vec().fit(make_ratings_frame()).item_factors_.tolist()
    different_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    environment = {
        **os.environ,
        "PYTHONHASHSEED": different_seed,
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    output = subprocess.check_output(
        [sys.executable, "-c", PRINT_EMBEDDINGS_SCRIPT],
        env=environment,
        timeout=PROCESS_TIMEOUT_SECONDS,
    )
    assert json.loads(output) == expected


def test_validate_model_rejects_ui2vec_step_that_would_overflow():
    with pytest.raises(InputError, match="step"):
        validate_model(UI2vec(step=1e40))
