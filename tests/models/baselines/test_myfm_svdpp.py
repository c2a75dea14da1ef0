import sys
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import sparse

from scorbench_models import Unavailable
from scorbench_models.base.validation import validate_model
from scorbench_models.baselines import MyFM
from scorbench_models.baselines.myfm_svdpp import _build_features
from synthetic_ratings import make_ratings_frame

USER_COUNT = 30
ITEM_COUNT = 20
FRAME = make_ratings_frame(n_users=USER_COUNT, n_items=ITEM_COUNT, ratings_per_user=8)
requires_myfm = pytest.mark.skipif(find_spec("myfm") is None, reason="requires the myfm extra")


@requires_myfm
@pytest.mark.filterwarnings("ignore:pkg_resources")
@pytest.mark.parametrize("ordered_probit", [False, True])
def test_myfm_scores_match_library_for_warm_and_cold_pairs(ordered_probit):
    import myfm

    model = MyFM(dimensions=3, iterations=12, burn_in=0.25, ordered_probit=ordered_probit, seed=2)
    train = model.fit(FRAME).train_

    def build_relation_blocks(users, items):
        return [
            myfm.RelationBlock(users, _build_features(train.matrix)),
            myfm.RelationBlock(items, _build_features(train.matrix.T)),
        ]

    reference_class = myfm.MyFMOrderedProbit if ordered_probit else myfm.MyFMRegressor
    reference = reference_class(rank=3, random_seed=2)
    reference.fit(
        None,
        train.values.astype(int) - 1 if ordered_probit else train.values.astype(float),
        X_rel=build_relation_blocks(train.users, train.items),
        n_iter=12,
        n_kept_samples=9,
        group_shapes=[USER_COUNT + 1, ITEM_COUNT, ITEM_COUNT + 1, USER_COUNT],
    )
    # The last user and the last item are the cold-start rows.
    users, items = np.indices((USER_COUNT + 1, ITEM_COUNT + 1)).reshape(2, -1)
    relation_blocks = build_relation_blocks(users, items)
    if ordered_probit:
        expected = reference.predict_proba(None, relation_blocks) @ np.arange(1, 6)
    else:
        expected = reference.predict(None, relation_blocks)

    actual = model.score(
        np.where(users == USER_COUNT, -1, users), np.where(items == ITEM_COUNT, -1, items)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    expected_warm_scores = expected.reshape(USER_COUNT + 1, ITEM_COUNT + 1)[:-1, :-1]
    actual_warm_scores = model.score_all(np.arange(USER_COUNT))
    np.testing.assert_allclose(actual_warm_scores, expected_warm_scores, atol=1e-4)


def test_build_features_returns_one_hot_id_and_normalized_neighbors():
    actual = _build_features(sparse.csr_array([[5.0, 1, 2, 3], [0, 4, 0, 0]])).toarray()
    assert actual.tolist() == [
        [1, 0, 0, 0.5, 0.5, 0.5, 0.5],
        [0, 1, 0, 0, 1, 0, 0],
        [0, 0, 1, 0, 0, 0, 0],
    ]


@requires_myfm
def test_myfm_fit_thins_samples_without_console_output(capfd):
    assert len(MyFM(dimensions=2, iterations=40, samples=4).fit(FRAME).samples_) == 4
    assert capfd.readouterr() == ("", "")


def test_validate_model_raises_unavailable_with_install_command_without_myfm(monkeypatch):
    monkeypatch.setitem(sys.modules, "myfm", None)
    with pytest.raises(Unavailable, match=r'pip install "\.\[myfm\]"'):
        validate_model(MyFM())
