import sys

import numpy as np
import pandas as pd
import pytest

from scorbench_models import Ratings, Unavailable, load
from scorbench_models.adapters import adapt
from synthetic_events import get_baskets, make_basket_frame, make_cycle_frame

cornac = pytest.importorskip("cornac")

BASKET_FRAME = make_basket_frame()
CYCLE_FRAME = make_cycle_frame(30)


def test_next_item_model_receives_sessions_in_time_order():
    class Successor(cornac.models.NextItemRecommender):
        def __init__(self):
            super().__init__("Successor")

        def fit(self, train_set, val_set=None):
            self.counts = np.zeros((train_set.num_items, train_set.num_items))
            for _, _, [items] in train_set.si_iter():
                np.add.at(self.counts, (items[:-1], items[1:]), 1)
            return self

        def score(self, user_idx, history_items, **kwargs):
            return self.counts[history_items[-1]]

    model = adapt(Successor).fit(make_cycle_frame())
    latest_items = make_cycle_frame().sort_values("timestamp").groupby("user")["item"].last()
    actual = model.recommend(latest_items.index, n=1)["item"]
    assert actual.tolist() == ((latest_items + 1) % 20).tolist()
    history = pd.DataFrame({"user": -1, "item": [7, 2], "timestamp": [1.9e9, 1.8e9]})
    assert model.recommend(-1, n=1, histories=history)["item"].tolist() == [8]


@pytest.mark.parametrize(
    ("class_name", "keywords"), [("GPTop", {}), ("TIFUKNN", {"n_neighbors": 5, "n_groups": 3})]
)
def test_score_all_of_next_basket_model_matches_cornac_and_prints_nothing(
    class_name, keywords, capfd
):
    model_class = getattr(cornac.models, class_name)
    model = adapt(model_class(**keywords)).fit(BASKET_FRAME)
    actual = model.score_all(np.arange(30))
    assert capfd.readouterr() == ("", "")

    rows = BASKET_FRAME.sort_values("timestamp").to_numpy().tolist()
    dataset = cornac.data.BasketDataset.from_ubi(
        [(user_id, (user_id, timestamp), item_id) for user_id, item_id, timestamp in rows]
    )
    reference_model = model_class(**keywords).fit(dataset)
    item_indices = [dataset.iid_map[item_id] for item_id in model.train_.item_ids.values]
    for user_id, scores in zip(model.train_.user_ids.values, actual, strict=True):
        baskets = [
            [dataset.iid_map[item_id] for item_id in basket]
            for basket in get_baskets(BASKET_FRAME, user_id)
        ]
        expected = reference_model.score(dataset.uid_map[user_id], baskets)[item_indices]
        np.testing.assert_allclose(scores, expected, rtol=1e-5)


def test_next_basket_model_receives_weights_as_quantities():
    frame = BASKET_FRAME.assign(count=1 + BASKET_FRAME.index % 4)
    model = adapt(cornac.models.GPTop, use_quantity=True, use_global_popularity=False)
    model.fit(Ratings.from_frame(frame, weight="count"))
    assert model.train_.values.sum() == frame["count"].sum()
    np.testing.assert_array_equal(model.score_all(np.arange(30)), model.train_.matrix.toarray())


@pytest.mark.parametrize("class_name", ["SASRec", "GRU4Rec", "FPMC"])
def test_torch_model_is_seeded_and_survives_save_and_load(class_name, tmp_path, capfd):
    torch = pytest.importorskip("torch")
    rng_state = torch.get_rng_state()
    model = adapt(getattr(cornac.models, class_name), n_epochs=1, n_sample=8, batch_size=16)
    expected = model.fit(CYCLE_FRAME).recommend()
    assert capfd.readouterr() == ("", "")
    assert torch.equal(torch.get_rng_state(), rng_state)
    model.fit(CYCLE_FRAME).save(tmp_path / "model")
    actual = load(tmp_path / "model", allow_pickle=True).recommend()
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    assert not model.with_settings(seed=1).fit(CYCLE_FRAME).recommend().equals(expected)


def test_fit_without_timestamps_or_torch_raises_unavailable(monkeypatch):
    with pytest.raises(Unavailable, match="requires timestamps"):
        adapt(cornac.models.SPop).fit(CYCLE_FRAME[["user", "item"]])
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(Unavailable, match=r'pip install "\.\[neural\]"'):
        adapt(cornac.models.GRU4Rec).fit(CYCLE_FRAME)
