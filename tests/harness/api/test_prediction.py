"""Tests of `scorbench.predict_file`."""

import scorbench
from scorbench_models.baselines import PMean
from synthetic_ratings import make_ratings_frame


def test_predict_file_reads_columns_from_read_options_and_marks_cold_pairs(tmp_path):
    model = PMean().fit(make_ratings_frame())
    pairs_path = tmp_path / "pairs.csv"
    pairs_path.write_text("first,second\ni2,u3\ni2,unknown\n")
    actual = scorbench.predict_file(
        model, str(pairs_path), read={"user": "second", "item": "first"}
    )
    expected = model.predict(["u3", "unknown"], ["i2", "i2"])
    assert list(actual) == ["user", "item", "prediction", "cold"]
    assert actual["prediction"].tolist() == expected.tolist()
    assert actual["cold"].tolist() == [False, True]
