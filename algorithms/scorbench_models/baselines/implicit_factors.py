"""Matrix factorization from the `implicit` library: one rating model and two ranking models."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, override

import numpy as np
from scipy import sparse

from scorbench_models.base.hyperparameters import MAX_DIMENSIONS, MAX_ITERATIONS, setting
from scorbench_models.baselines.factors import FactorModel, FoldInFactorModel, compute_factor_bytes
from scorbench_models.baselines.fold_in import compute_cosines, solve_ridge_regressions
from scorbench_models.baselines.implicit_fold_in import FeedbackFactorModel, descend_bpr_loss
from scorbench_models.baselines.positive_feedback import (
    MAX_WEIGHT_POWER,
    PositiveFeedbackModel,
    WeightedPositiveFeedbackModel,
)
from scorbench_models.data.ratings import MAX_RATING, Ratings
from scorbench_models.runtime.errors import Diverged

if TYPE_CHECKING:
    from implicit.cpu.matrix_factorization_base import MatrixFactorizationBase

RATING_CONFIDENCE = 1e6  # So large that unobserved pairs, with a confidence of 1, are negligible.
NEGATIVE_SAMPLE_SIZE = 16_381  # A prime, so that a positive item meets every sampled negative.


@dataclass(kw_only=True, eq=False)
class ImplicitFactors(FactorModel):
    """The base class of the models from `implicit`, with the defaults of `ALS`.

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of training iterations.
        penalty: The L2 regularization weight of the factors.
    """

    dimensions: int = setting(5, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(10, low=1, high=MAX_ITERATIONS)
    penalty: float = setting(4.0, above=0)

    libraries = ("implicit",)

    @override
    def memory_needed(self, train: Ratings) -> int:
        return 64 * len(train) + 2 * compute_factor_bytes(train, self.dimensions)

    def _fit_estimator(
        self,
        estimator: MatrixFactorizationBase,
        confidences: sparse.csr_matrix,
        score_scale: float = 1.0,
    ) -> None:
        """Fit `estimator`, and store its factors with the scores multiplied by `score_scale`."""
        from implicit.recommender_base import ModelFitError

        def end_epoch(epoch: int, *_: object) -> None:
            with self.untimed():
                user_factors = estimator.user_factors * np.float32(score_scale)
                self.store_factors(user_factors, estimator.item_factors)
            self.end_iteration(epoch + 1)

        try:
            estimator.fit(confidences, show_progress=False, callback=end_epoch)
        except (ModelFitError, ValueError) as error:  # NaN factors, or a singular system.
            raise Diverged(f"{type(self).__name__} diverged: {error}") from error

    def _create_als_estimator(self, **options: float | bool) -> MatrixFactorizationBase:
        with self.untimed():
            from implicit.cpu.als import AlternatingLeastSquares

        return AlternatingLeastSquares(
            factors=self.dimensions,
            iterations=self.iterations,
            num_threads=self.threads,
            random_state=self.seed,
            **options,
        )


@dataclass(kw_only=True, eq=False)
class ALS(ImplicitFactors, FoldInFactorModel):
    """Alternating least squares on explicit ratings, without biases, from `implicit`.

    ```
    r = p_u . q_i
    loss = sum of squared errors + penalty (|P|^2 + |Q|^2)
    ```

    This is the ALS baseline of the SCoR paper. Each least-squares problem is solved exactly.

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of iterations, each of which solves for all users, then all items.
        penalty: The L2 regularization weight of the factors, independent of the degree.
    """

    @override
    def learn(self, train: Ratings) -> None:
        with self.untimed():
            confidences = _encode_ratings_as_confidences(train.matrix)
        estimator = self._create_als_estimator(
            regularization=RATING_CONFIDENCE * self.penalty / MAX_RATING, use_cg=False
        )
        self._fit_estimator(estimator, confidences, score_scale=MAX_RATING)

    @override
    def fold_in_users(self, ratings: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        # This is the regularization of the fit, relative to the confidence of a rating.
        precision = self.penalty / MAX_RATING
        user_factors = solve_ridge_regressions(ratings, self.item_factors_, precision)
        return user_factors, np.zeros(len(user_factors))


@dataclass(kw_only=True, eq=False)
class ImplicitALS(WeightedPositiveFeedbackModel, FeedbackFactorModel, ImplicitFactors):
    """Weighted matrix factorization for implicit feedback (Hu et al. 2008), from `implicit`.

    ```
    score = p_u . q_i
    loss = sum over positive pairs of confidence X_ui (score - 1)^2
         + sum over all other pairs of score^2
         + penalty (|P|^2 + |Q|^2)
    ```

    X is the positive feedback matrix, which `liked_from` and `weight_power` define.

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of iterations, each of which solves for all users, then all items.
        penalty: The L2 regularization weight of the factors.
        confidence: The loss weight of a positive pair. Any other pair has the weight 1.
    """

    dimensions: int = setting(32, low=1, high=MAX_DIMENSIONS)
    penalty: float = setting(50.0, above=0)
    confidence: float = setting(6.0, above=0)
    weight_power: float = setting(0.0, low=0, high=MAX_WEIGHT_POWER)

    # With the default `weight_power`, ratings are not weighted.
    _threshold_margin = PositiveFeedbackModel._threshold_margin

    @override
    def learn(self, train: Ratings) -> None:
        with self.untimed():
            feedback = self.build_feedback_matrix(train)
        estimator = self._create_als_estimator(regularization=self.penalty, alpha=self.confidence)
        self._fit_estimator(estimator, feedback)

    @override
    def fold_in_feedback(self, feedback: sparse.csr_matrix) -> np.ndarray:
        confidences = self.confidence * feedback
        regularization = np.full(feedback.shape[0], self.penalty)
        # The Gram matrix already gives every pair the weight 1.
        return self.solve_user_factors(confidences, confidences.data - 1, 1, regularization)


@dataclass(kw_only=True, eq=False)
class ImplicitBPR(FeedbackFactorModel, ImplicitFactors):
    """Bayesian personalized ranking (Rendle et al. 2009), from `implicit`.

    ```
    score = b_i + p_u . q_i
    loss = -sum over triples (u, i, j) of ln sigmoid(score_ui - score_uj)
    ```

    In a triple, item i is positive for user u, as `liked_from` defines, and item j is not.
    Interaction counts are ignored.

    Args:
        dimensions: The number of latent factors per user and item.
        iterations: The number of epochs, each of which samples one triple per positive pair.
        penalty: The L2 regularization weight of the factors, applied at each triple.
        step: The learning rate.
    """

    dimensions: int = setting(64, low=1, high=MAX_DIMENSIONS)
    iterations: int = setting(50, low=1, high=MAX_ITERATIONS)
    penalty: float = setting(0.01, low=0)
    step: float = setting(0.01, above=0)

    @override
    def learn(self, train: Ratings) -> None:
        with self.untimed():
            from implicit.cpu.bpr import BayesianPersonalizedRanking

            feedback = self.build_feedback_matrix(train)
        estimator = BayesianPersonalizedRanking(
            factors=self.dimensions,
            iterations=self.iterations,
            learning_rate=self.step,
            regularization=self.penalty,
            num_threads=1,  # With more threads, data races make the result nondeterministic.
            random_state=self.seed,
        )
        self._fit_estimator(estimator, feedback)

    @override
    def fold_in_feedback(self, feedback: sparse.csr_matrix) -> np.ndarray:
        # As in the fit, the negative items are sampled in proportion to their popularity.
        rng = np.random.default_rng(self.seed)
        counts = rng.multinomial(
            NEGATIVE_SAMPLE_SIZE, self.popularity_ / self.popularity_.sum(dtype=np.float64)
        )
        return descend_bpr_loss(
            feedback.indptr,
            feedback.indices,
            self.item_factors_,
            rng.permutation(np.repeat(np.arange(len(counts)), counts)),
            self.iterations,
            float(self.step),
            float(self.penalty),
        )

    @override
    def score_similar_items(self, item: int) -> np.ndarray:
        """Compute the cosine similarities of the item factors, without the column of biases."""
        return compute_cosines(self.item_factors_[:, :-1], item)


def _encode_ratings_as_confidences(ratings: sparse.csr_array) -> sparse.csr_matrix:
    """Encode each of `ratings` as two duplicate entries, so ALS fits `t = rating / MAX_RATING`.

    `implicit` fits 1 to a positive entry and 0 to a negative one, weighted by their magnitudes.
    The entries `t` and `t - 1` thus have the loss `t (score - 1)^2 + (1 - t) score^2`, which is
    `(score - t)^2` plus a constant.
    """
    targets = ratings.data / np.float32(MAX_RATING)
    confidences = np.float32(RATING_CONFIDENCE) * np.column_stack([targets, targets - 1]).ravel()
    indices = np.repeat(ratings.indices, 2)
    return sparse.csr_matrix((confidences, indices, 2 * ratings.indptr), shape=ratings.shape)
