import pandas as pd

from scorbench.evaluation.metrics import MAE, RMSE


def test_rmse_and_mae_average_over_all_rows():
    predictions = pd.DataFrame({"rating": [1, 2, 1, 0], "prediction": [2, 1, 4, 5]})
    assert RMSE(predictions) == 3
    assert MAE(predictions) == 2.5
