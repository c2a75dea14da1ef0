import pytest

from scorbench_models import BayesSCoR, ERSCoR
from synthetic_ratings import make_ratings_frame


def record_predictions(model, will_score):
    """Fit `model`, and return one prediction per iteration, or None where it is not scored."""
    predictions = {}

    def record_prediction(iteration):
        is_scored = model.is_scored(iteration.number)
        predictions[iteration.number] = model.predict("u1", "i1")[0] if is_scored else None

    model.fit(make_ratings_frame(), on_iteration=record_prediction, will_score=will_score)
    return predictions


@pytest.mark.parametrize("model_class", [ERSCoR, BayesSCoR])
def test_will_score_does_not_change_predictions_of_scored_iterations(model_class):
    all_predictions = record_predictions(model_class(), will_score=None)
    actual = record_predictions(model_class(), will_score=lambda number: number % 24 == 0)
    expected = {
        number: prediction if number % 24 == 0 else None
        for number, prediction in all_predictions.items()
    }
    assert len({prediction for prediction in actual.values() if prediction}) > 2
    assert actual == expected
