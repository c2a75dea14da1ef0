import numpy as np
import pandas as pd

from scorbench_models.baselines import PMean


def test_p_mean_predict_returns_global_mean_plus_damped_biases():
    frame = pd.DataFrame({"user": list("aab"), "item": list("xyx"), "rating": [5, 1, 3]})
    model = PMean(damping=1).fit(frame)
    # The mean is 3. Item biases: x = 2/3, y = -1. User biases: a = (4/3 - 1) / 3, b = (-2/3) / 2.
    actual = model.predict(["b", "a", "new"], ["y", "new", "x"])
    np.testing.assert_allclose(actual, [3 - 1 - 1 / 3, 3 + 1 / 9, 3 + 2 / 3])
    np.testing.assert_allclose(model.score_all(np.array([1])), [[3 + 1 / 3, 3 - 4 / 3]])
