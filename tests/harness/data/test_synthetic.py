"""The synthetic data generators."""

import numpy as np
import pytest

from scorbench.data.synthetic import PreferenceModel, Synthetic, SyntheticClicks
from scorbench_models import InputError


@pytest.fixture(scope="module")
def default_dataset():
    return Synthetic().load()


@pytest.mark.parametrize(
    ("user_count", "item_count", "row_count"),
    [(1000, 1500, 100_000), (5, 4, 20), (50, 9, 50), (4000, 300, 300_000)],
)
def test_load_returns_exact_size_without_duplicate_pairs(user_count, item_count, row_count):
    ratings = Synthetic(users=user_count, items=item_count, ratings=row_count).load().ratings
    assert len(np.unique(ratings.get_pair_keys())) == len(ratings) == row_count
    assert ratings.n_users == user_count
    assert ratings.n_items <= item_count
    assert set(ratings.values) <= {1, 2, 3, 4, 5}


def test_load_returns_same_fingerprint_only_for_same_seed(build_from_config, default_dataset):
    assert build_from_config("dataset/synthetic").load().fingerprint == default_dataset.fingerprint
    assert Synthetic(seed=1).load().fingerprint != default_dataset.fingerprint


def test_load_generates_skewed_degrees(default_dataset):
    ratings = default_dataset.ratings
    for degrees in (ratings.user_degrees, ratings.item_degrees):
        top_decile = np.sort(degrees)[-len(degrees) // 10 :]
        assert 0.3 < top_decile.sum() / len(ratings) < 0.8


def test_compute_components_has_identity_covariance():
    rng = np.random.default_rng(0)
    components = PreferenceModel(20_000, 20_000, rng).compute_components(
        *rng.integers(20_000, size=(2, 100_000))
    )
    np.testing.assert_allclose(np.cov(components), np.eye(4), atol=0.05)


@pytest.mark.parametrize(
    "settings",
    [{"ratings": 10**12}, {"ratings": 2_000_000}, {"ratings": 10}, {"users": 0}, {"seed": -1}],
    ids=str,
)
def test_constructor_rejects_infeasible_settings(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Synthetic(**settings)


@pytest.mark.parametrize(
    ("user_count", "item_count", "row_count"), [(300, 400, 6000), (5, 4, 20), (3000, 900, 150_000)]
)
def test_clicks_load_returns_distinct_timestamped_reproducible_pairs(
    user_count, item_count, row_count
):
    source = SyntheticClicks(users=user_count, items=item_count, ratings=row_count)
    dataset = source.load()
    clicks = dataset.ratings
    assert (clicks.rated, clicks.n_users, len(set(clicks.get_pair_keys()))) == (
        False,
        user_count,
        row_count,
    )
    assert clicks.values.min() >= 1
    assert np.isfinite(clicks.timestamps).all()
    assert source.load().fingerprint == dataset.fingerprint


@pytest.mark.parametrize(
    ("source_class", "is_personalized"), [(SyntheticClicks, True), (Synthetic, False)]
)
def test_load_samples_pairs_by_preference_only_for_clicks(source_class, is_personalized):
    """EASE outperforms the popularity baseline only if the sampled pairs depend on preferences."""
    ratings = source_class(users=600, items=300, ratings=12_000).load().ratings
    is_held_out = np.random.default_rng(0).random(len(ratings)) < 0.2
    train_matrix = ratings.take(~is_held_out).matrix.toarray() > 0
    test_matrix = ratings.take(is_held_out).matrix.toarray() > 0
    inverse_gram = np.linalg.inv(
        train_matrix.T.astype(float) @ train_matrix + 100 * np.eye(ratings.n_items)
    )

    def count_hits(scores):
        top_items = np.argsort(np.where(train_matrix, np.inf, -scores))[:, :10]
        return np.take_along_axis(test_matrix, top_items, axis=1).sum()

    ease_hit_count = count_hits(train_matrix @ (-inverse_gram / inverse_gram.diagonal()))
    popularity_hit_count = count_hits(train_matrix.sum(axis=0))
    assert (ease_hit_count > 1.2 * popularity_hit_count) == is_personalized
