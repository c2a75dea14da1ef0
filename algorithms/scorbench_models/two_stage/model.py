"""The two-stage ranker as a standalone recommender."""

from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np
import pandas as pd

from scorbench_models.base.fitted_state import get_train_set
from scorbench_models.base.recommender import Recommender
from scorbench_models.data.queries import Queries, build_queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.two_stage.explanations import explain_recommendations
from scorbench_models.two_stage.ranker import TwoStageRanker, estimate_ranker_memory


@dataclass(kw_only=True, eq=False)
class ChoiceModel(Recommender):
    """A two-stage ranker for the probability that an item is a user's next interaction.

    It accepts ratings or implicit feedback, and predicts interaction regardless of the rating.

    1. Retrieval selects the 128 best unseen items by a low-rank approximation of EASE
       (Steck 2019) plus sparse item-item weights as in SLIM (Ning and Karypis 2011).
    2. A small neural network reranks these candidates with a softmax. Its features include their
       similarities and weights to the user's history, the votes of similar users, and popularity.

    The network is trained on interactions that are held out from the first stage, so the model has
    no hyperparameters to tune. The combination is original to this project.
    """

    predicts_ratings: ClassVar[bool] = False
    thread_safe: ClassVar[bool] = True
    fit_cost: ClassVar[float] = 12
    _memory_hint: ClassVar[str] = "Use a smaller data set."

    @override
    def memory_needed(self, train: Ratings) -> int:
        return estimate_ranker_memory(train)

    @override
    def _validate_learned_state(self) -> None:
        super()._validate_learned_state()
        self.ranker_.validate_arrays(self.train_.n_items)

    @override
    def learn(self, train: Ratings) -> None:
        self.ranker_: TwoStageRanker = TwoStageRanker.fit(train, self.seed, self.threads)

    @override
    def score(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.ranker_.predict_pair_probabilities(self.train_, users, items, self.threads)

    @override
    def score_all(self, users: np.ndarray) -> np.ndarray:
        return self.score_queries(build_queries(self.train_, users))

    @override
    def score_queries(self, queries: Queries) -> np.ndarray:
        return self.ranker_.predict_probabilities(queries)

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        """Compute the cosine similarities along the graph filter's leading eigenvectors."""
        embeddings = self.ranker_.retriever.compute_item_embeddings()
        return embeddings @ embeddings[item]

    def explain(self, user: Any, items: Any = None, n: int = 3) -> pd.DataFrame:
        """Return the history items that contribute most to each item's retrieval score.

        Args:
            user: A known user id.
            items: The item ids to explain, or None for the user's top-10 recommendations.
            n: The maximum number of history items per explained item.

        Returns:
            The columns `item`, `because` (the history item) and `share` (its fraction of all
                positive contributions). After `name_items`, also `title` and `because_title`.
        """
        get_train_set(self)  # Raises `InputError` if the model is not fitted.
        return explain_recommendations(self, self.ranker_, user, items, n)
