"""The default hyperparameters of the rating baselines, on the two sparsest published data sets."""

import pytest
import yaml

from scorbench.config.discovery import find_config_files
from scorbench.data.published import Published
from scorbench.data.splits import Holdout
from scorbench.evaluation.metrics import RMSE
from scorbench_models import Unavailable, baselines

pytestmark = pytest.mark.real_data

# The SCoR paper's ALS has no biases and unweighted regularization, and is worse than the mean here.
RATING_CLASS_NAMES = sorted(
    name
    for name in baselines.__all__
    if getattr(baselines, name).predicts_ratings and name != "ALS"
)
# A Gibbs chain gains accuracy with length, so a tenth of the default is a stricter, faster test.
HYPERPARAMETER_OVERRIDES = {"MyFM": {"iterations": 20}, "TimedMyFM": {"iterations": 20}}


@pytest.fixture(scope="module", params=["filmtrust", "movietweetings"])
def train_and_test(request):
    config = yaml.safe_load(find_config_files("dataset")[request.param].read_text())
    del config["_target_"]
    del config["address"]  # Without a URL, nothing can be downloaded.
    dataset = Published(**config).load()
    return [dataset.ratings.take(indices) for indices in Holdout().split_indices(dataset, 0, 0)[:2]]


@pytest.mark.parametrize("class_name", RATING_CLASS_NAMES)
def test_rating_baseline_has_lower_rmse_than_global_mean(class_name, train_and_test):
    train, test = train_and_test
    model = getattr(baselines, class_name)(**HYPERPARAMETER_OVERRIDES.get(class_name, {}))
    try:
        model.fit(train)
    except Unavailable as error:
        pytest.skip(str(error))
    predictions = model.predict(test.user_ids.values[test.users], test.item_ids.values[test.items])
    global_mean_rmse = RMSE.from_errors(train.values.mean() - test.values)
    assert RMSE.from_errors(predictions - test.values) < global_mean_rmse
