import numpy as np

from scorbench_models.runtime.threads import ThreadPool
from scorbench_models.two_stage.reranker import Reranker, TrainingLists


def test_fit_ranks_target_first_when_it_depends_nonlinearly_on_one_feature():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2000, 20, 3)).astype(np.float32)
    is_target = np.abs(features[..., 2]).argmax(axis=1)[:, None] == np.arange(20)
    is_eligible = np.ones_like(is_target)
    training_lists = TrainingLists(features[:1500], is_eligible[:1500], is_target[:1500])
    reranker = Reranker.fit(training_lists, rng, ThreadPool(1))
    probabilities = reranker.predict_probabilities(features[1500:], is_eligible[1500:])
    assert np.mean(probabilities.argmax(axis=1) == is_target[1500:].argmax(axis=1)) > 0.7
