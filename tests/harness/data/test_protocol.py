"""Split strategies, k-core filtering, subsampling and noise injection."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from scorbench.config.discovery import find_config_files
from scorbench.data.dataset import Dataset
from scorbench.data.filters import extract_k_core
from scorbench.data.protocol import Protocol
from scorbench.data.splits import ColdStart, Given, Holdout, KFold, Last, PerUser, Temporal
from scorbench.data.synthetic import Synthetic, SyntheticClicks
from scorbench_models import InputError, Ratings
from synthetic_ratings import make_ratings_frame

SPLITS = [
    Holdout(),
    Holdout(test_share=0.13),
    KFold(folds=3),
    Given(),
    Temporal(),
    ColdStart(),
    PerUser(),
    Last(),
    Last(moments=3),
]


def create_random_frame(seed):
    rng = np.random.default_rng(seed)
    source = Synthetic(users=40, items=50, ratings=int(rng.integers(300, 900)), seed=seed)
    frame = source.load().ratings.to_frame().sample(frac=1, random_state=seed).astype(int)
    return frame.assign(timestamp=rng.integers(100, size=len(frame)))


def create_dataset(frame):
    return Dataset(Ratings.from_frame(frame), np.arange(len(frame)) % 4 == 0)


CLICK_DATASET = SyntheticClicks(users=60, items=200, ratings=1500).load()


@pytest.mark.parametrize("split", SPLITS, ids=repr)
@pytest.mark.parametrize("seed", range(5))
def test_split_indices_partitions_rows(split, seed):
    dataset = create_dataset(create_random_frame(seed))
    for fold in range(split.n_folds):
        train, test = split.split_indices(dataset, seed, fold)[:2]
        assert min(len(train), len(test)) > 0
        assert sorted([*train, *test]) == list(range(len(dataset.ratings)))


@pytest.mark.parametrize("split", SPLITS, ids=repr)
def test_divide_is_independent_of_ids_and_rating_values(split):
    frame = create_random_frame(0)
    relabeled_frame = frame.assign(user=[f"u{999 - user}" for user in frame.user], item=-frame.item)
    relabeled_frame["rating"] = np.random.default_rng(0).permutation(frame.rating)
    protocol = Protocol(split, k_core=2, density=0.7, noisy_users=2)
    expected = protocol.divide(create_dataset(frame), 3)
    actual = protocol.divide(create_dataset(relabeled_frame), 3)
    np.testing.assert_array_equal(actual.train.get_pair_keys(), expected.train.get_pair_keys())
    np.testing.assert_array_equal(actual.test.get_pair_keys(), expected.test.get_pair_keys())


@pytest.mark.parametrize("split", SPLITS, ids=repr)
def test_divide_does_not_leak_test_ratings_into_train_set(split):
    dataset = create_dataset(create_random_frame(0))
    values = dataset.ratings.values.copy()
    values[split.split_indices(dataset, 0)[1]] = 99
    modified_dataset = replace(dataset, ratings=replace(dataset.ratings, values=values))
    protocol = Protocol(split, noisy_users=3)
    expected = protocol.divide(dataset, 0).train
    actual = protocol.divide(modified_dataset, 0).train
    assert Dataset(actual).fingerprint == Dataset(expected).fingerprint


@pytest.mark.parametrize("row_count", [10, 99, 100, 2999])
def test_holdout_split_indices_match_numpy_permutation(row_count):
    train, test = Holdout().split_indices(create_dataset(make_ratings_frame()[:row_count]), 0)[:2]
    assert [*train, *test] == list(np.random.default_rng(0).permutation(row_count))
    assert len(train) == int(0.8 * row_count)


@pytest.mark.parametrize("percent", [7, 13, 55, 90])
def test_holdout_test_size_is_exact(percent):
    split = Holdout(test_share=percent / 100)
    assert len(split.split_indices(create_dataset(make_ratings_frame()[:100]), 0)[1]) == percent
    assert split.describe() == f"{100 - percent}/{percent} hold-out"


def test_kfold_puts_every_row_in_exactly_one_test_set():
    dataset = create_dataset(make_ratings_frame()[:103])
    test_sets = [KFold().split_indices(dataset, 1, fold)[1] for fold in range(5)]
    assert sorted(np.concatenate(test_sets)) == list(range(103))
    assert {len(test) for test in test_sets} == {20, 21}


@pytest.mark.parametrize("seed", range(5))
def test_temporal_split_holds_out_rows_later_than_all_training_rows(seed):
    train, test, _ = Protocol(Temporal()).divide(create_dataset(create_random_frame(seed)), seed)
    assert train.timestamps.max() < test.timestamps.min()
    assert len(test) / (len(train) + len(test)) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("timestamps", "message"),
    [
        (None, "has none"),
        ([0] * 100, "all 100 timestamps are equal"),
        ([np.nan, *range(99)], "1 of 100 are missing"),
        ([1, 2, *[5] * 97, 9], "97 of 100 timestamps are equal at the cutoff"),
    ],
)
def test_temporal_rejects_missing_or_tied_timestamps(timestamps, message):
    frame = make_ratings_frame()[:100]
    with pytest.raises(InputError, match=message):
        Temporal().split_indices(
            create_dataset(frame.assign(timestamp=timestamps) if timestamps else frame), 0
        )


@pytest.mark.parametrize("ratings_left", [0, 1, 5])
@pytest.mark.parametrize("user_share", [0.2, 1])
def test_cold_start_split_keeps_ratings_left_training_rows_per_cold_user(ratings_left, user_share):
    protocol = Protocol(ColdStart(ratings_left=ratings_left, user_share=user_share))
    if (ratings_left, user_share) == (0, 1):
        with pytest.raises(InputError, match="Too few ratings"):
            protocol.divide(create_dataset(make_ratings_frame()), 0)
        return
    train, test, _ = protocol.divide(create_dataset(make_ratings_frame()), 0)
    is_cold_user = test.user_degrees > 0
    assert is_cold_user.sum() == 120 * user_share
    np.testing.assert_array_equal(train.user_degrees, np.where(is_cold_user, ratings_left, 25))


@pytest.mark.parametrize("split", [Holdout(), KFold(), ColdStart()], ids=repr)
def test_split_indices_rejects_too_few_ratings(split):
    with pytest.raises(InputError, match="Too few ratings to split"):
        split.split_indices(create_dataset(make_ratings_frame()[:2]), 0)


def test_predefined_split_rejects_dataset_without_test_mask():
    with pytest.raises(InputError, match="--test"):
        Given().split_indices(Dataset(Ratings.from_frame(make_ratings_frame())), 0)


@pytest.mark.parametrize(
    ("settings_class", "settings"),
    [
        (Holdout, {"test_share": 20}),
        (Temporal, {"test_share": 0}),
        (KFold, {"folds": 1}),
        (ColdStart, {"ratings_left": 2.5}),
        (Protocol, {"density": 0}),
        (Protocol, {"k_core": -1}),
        (Protocol, {"noisy_users": 10**9}),
    ],
)
def test_constructor_rejects_invalid_setting(settings_class, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        settings_class(**settings)


@pytest.mark.parametrize("name", sorted(find_config_files("split")))
def test_split_config_equals_class_defaults(build_from_config, name):
    split = build_from_config(f"split/{name}")
    assert split == type(split)()


@pytest.mark.parametrize("seed", range(5))
def test_extract_k_core_matches_row_by_row_pruning(to_triples, seed):
    dataset = create_dataset(create_random_frame(seed))
    rows = dict(enumerate(to_triples(dataset.ratings)))
    while True:
        users, items, _ = zip(*rows.values(), strict=True)
        sparse_rows = (
            index
            for index, (user, item, _) in rows.items()
            if min(users.count(user), items.count(item)) < 5
        )
        row_index = next(sparse_rows, None)
        if row_index is None:
            break
        del rows[row_index]
    k_core_subset = extract_k_core(dataset, 5)
    assert to_triples(k_core_subset.ratings) == list(rows.values())
    assert list(k_core_subset.test_mask) == list(dataset.test_mask[list(rows)])
    assert k_core_subset.ratings.item_degrees.min() >= 5


def test_divide_rejects_empty_k_core():
    with pytest.raises(InputError, match="k_core=500 removes all"):
        Protocol(k_core=500).divide(create_dataset(make_ratings_frame()), 0)


def test_divide_nests_densities_and_keeps_test_set():
    dataset = create_dataset(make_ratings_frame())
    full_split, half_split, tenth_split = (
        Protocol(density=density).divide(dataset, 2) for density in (1, 0.5, 0.1)
    )
    assert [len(split.train) for split in (full_split, half_split, tenth_split)] == [
        2400,
        1200,
        240,
    ]
    assert (
        set(tenth_split.train.get_pair_keys())
        < set(half_split.train.get_pair_keys())
        < set(full_split.train.get_pair_keys())
    )
    np.testing.assert_array_equal(tenth_split.test.get_pair_keys(), full_split.test.get_pair_keys())


@pytest.mark.parametrize(("n_items", "expected_degree"), [(60, 60), (150, 100)])
def test_divide_adds_noisy_users_only_to_train_set(to_triples, n_items, expected_degree):
    frame = make_ratings_frame(n_items=n_items).replace({"u0": "noisy-1"})
    noiseless_split = Protocol().divide(create_dataset(frame), 0)
    train, test, noisy_ids = Protocol(noisy_users=7).divide(create_dataset(frame), 0)
    assert to_triples(test) == to_triples(noiseless_split.test)
    assert train.user_ids is test.user_ids
    assert list(train.user_degrees[train.user_ids.get_indices(noisy_ids)]) == [expected_degree] * 7
    assert {row for row in to_triples(train) if row[0] not in noisy_ids} == set(
        to_triples(noiseless_split.train)
    )
    assert {row[2] for row in to_triples(train) if row[0] in noisy_ids} == {1, 2, 3, 4, 5}
    assert train.get_latest_row_mask().all()


def test_per_user_split_holds_out_test_share_and_keeps_one_training_rating():
    degree_by_user = {"one": 1, "two": 2, "ten": 10, "eleven": 11}
    rows = [
        (user, item, item % 5) for user, degree in degree_by_user.items() for item in range(degree)
    ]
    dataset = create_dataset(pd.DataFrame(rows, columns=["user", "item", "rating"]))
    for share, expected_sizes in [(0.2, [0, 1, 2, 3]), (0.99, [0, 1, 9, 10])]:
        test = Protocol(PerUser(test_share=share)).divide(dataset, 0).test
        assert test.user_degrees.tolist() == expected_sizes
    assert len({frozenset(PerUser().split_indices(dataset, seed)[1]) for seed in range(3)}) == 3


@pytest.mark.parametrize(("moments", "expected_indices"), [(1, [0, 2, 5]), (2, [0, 2, 3, 5])])
def test_last_split_holds_out_latest_timestamps_except_earliest_per_user(moments, expected_indices):
    frame = pd.DataFrame({"user": list("aaaabbcc"), "timestamp": [9, 1, 9, 5, 2, 3, 7, 7]})
    dataset = create_dataset(frame.assign(item=range(8), rating=[1, 2] * 4))
    assert sorted(Last(moments=moments).split_indices(dataset, 0)[1]) == expected_indices


@pytest.mark.parametrize(
    ("columns", "message"), [({}, "has none"), ({"timestamp": 5}, "are equal")]
)
def test_last_split_rejects_missing_or_equal_timestamps(columns, message):
    with pytest.raises(InputError, match=message):
        Last().split_indices(create_dataset(make_ratings_frame().assign(**columns)), 0)


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        (Holdout(), Holdout(test_share=0.1)),
        (KFold(), Holdout(test_share=0.1)),
        (Given(), Holdout(test_share=0.1)),
        (Temporal(), Temporal(test_share=0.1)),
        (PerUser(), PerUser(test_share=0.1)),
        (Last(moments=2), Last(moments=2)),
        (ColdStart(ratings_left=0), ColdStart(ratings_left=0, user_share=0.1)),
        (ColdStart(user_share=1), PerUser(test_share=0.1)),
    ],
    ids=repr,
)
def test_create_validation_split_returns_matching_strategy_with_validation_share(split, expected):
    assert split.create_validation_split(0.1) == expected
    train = Protocol(split).divide(create_dataset(create_random_frame(0)), 0).train
    assert sum(map(len, expected.split_indices(Dataset(train), 0)[:2])) == len(train)


def test_divide_preserves_implicit_feedback():
    protocol = Protocol(k_core=4, density=0.5, noisy_users=3)
    train, test, noisy_ids = protocol.divide(CLICK_DATASET, 0)
    k_core_subset = extract_k_core(CLICK_DATASET, 4).ratings
    assert not train.rated
    assert not test.rated
    assert len(k_core_subset) < len(CLICK_DATASET.ratings)
    assert min(k_core_subset.user_degrees.min(), k_core_subset.item_degrees.min()) >= 4
    is_noisy = np.isin(train.users, train.user_ids.get_indices(list(noisy_ids)))
    assert np.count_nonzero(~is_noisy) == -(-(len(k_core_subset) - len(test)) // 2)
    assert train.values[is_noisy].mean() == pytest.approx(train.values[~is_noisy].mean(), abs=0.25)


@pytest.mark.parametrize("split", [Temporal(), Last(), Holdout()], ids=repr)
def test_divide_preserves_counts(split):
    train, test, _ = Protocol(split).divide(CLICK_DATASET, 0)
    assert train.values.max() > 1
    assert train.values.sum() + test.values.sum() == CLICK_DATASET.ratings.values.sum()
