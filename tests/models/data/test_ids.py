import numpy as np
import pandas as pd

from scorbench_models import ERSCoR, Ratings
from synthetic_ratings import make_ratings_frame


def make_ratings(*rows):
    return Ratings.from_frame(pd.DataFrame(rows, columns=["user", "item", "rating"]))


def test_get_indices_matches_ids_by_string_form():
    ratings = make_ratings(("12", "7", 1), (12, "007", 2), ("x", "7", 3))
    assert ratings.users.tolist() == [0, 0, 1]
    assert ratings.items.tolist() == [0, 1, 0]
    assert ratings.user_ids.get_indices([12, "12", 12.0, "012"]).tolist() == [0, 0, 0, -1]
    assert ratings.item_ids.get_indices(np.array([7, 8])).tolist() == [0, -1]


def test_get_indices_matches_integer_ids_of_any_dtype():
    user_ids = make_ratings((300, 1, 1), (2**53 + 1, 1, 2), (44, 1, 3)).user_ids
    assert user_ids.get_indices(np.array([44, -1], np.int8)).tolist() == [2, -1]
    assert user_ids.get_indices(np.array([2**53, 2**53 + 1, 300])).tolist() == [-1, 1, 0]
    assert user_ids.get_indices(["300", "0300", 44.0]).tolist() == [0, -1, 2]


def test_add_user_accepts_single_column_frames():
    frame = make_ratings_frame()
    actual_model = ERSCoR(iterations=2).fit(frame)
    expected_model = ERSCoR(iterations=2).fit(frame)
    actual_model.add_user("new", frame[["item"]][:2], frame[["rating"]][:2])
    expected_model.add_user("new", frame["item"][:2].tolist(), frame["rating"][:2].tolist())
    np.testing.assert_array_equal(actual_model.user_positions_, expected_model.user_positions_)
