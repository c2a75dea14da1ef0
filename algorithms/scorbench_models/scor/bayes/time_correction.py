"""A linear correction of the rating model's logits by time features, and its cross-fitting."""

from typing import NamedTuple

import numpy as np

from scorbench_models.base.prediction import get_pair_indices
from scorbench_models.data.extendable_ratings import ExtendableRatings
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.threads import split_into_chunks
from scorbench_models.scor.bayes.model import BayesSCoR
from scorbench_models.scor.bayes.rating_model import PREDICTION_CHUNK_SIZE
from scorbench_models.scor.bayes.time_features import (
    FEATURE_CHUNK_SIZE,
    TIME_FEATURE_COUNT,
    TimeFeatureExtractor,
    build_item_timeline,
)

FOLD_COUNT = 5
TARGET_HELD_OUT_COUNT = 60_000  # No further fold is fitted once this many ratings are held out.
MIN_FOLD_TOLERANCE = 0.004  # Keeps the fits on the folds short.
RIDGE_PSEUDO_COUNT = 500  # The L2 regularization of each weight, as a number of ratings.


class TimeAwarePredictor(NamedTuple):
    """A rating predictor whose logits are shifted by `features @ weights`.

    Attributes:
        extractor: The time-independent predictor, with the data for the time features.
        weights: The coefficient of each time feature.
    """

    extractor: TimeFeatureExtractor
    weights: np.ndarray

    def predict_exceedance(
        self, user_indices: np.ndarray, item_indices: np.ndarray, timestamps: np.ndarray
    ) -> np.ndarray:
        """Return pairs x cutpoints probabilities of a rating above each level.

        Args:
            user_indices: The user of each pair, or -1.
            item_indices: The item of each pair, or -1.
            timestamps: The time of each pair in seconds, or NaN for no correction.
        """
        exceedance = self.extractor.predictor.predict_exceedance(user_indices, item_indices)
        if np.isnan(timestamps).all():
            return exceedance
        # Sorted by user, each history is read about once.
        order = np.argsort(user_indices, kind="stable")
        for chunk in split_into_chunks(len(order), FEATURE_CHUNK_SIZE):
            pair_indices = order[chunk]
            features = self.extractor.compute_features(
                user_indices[pair_indices],
                item_indices[pair_indices],
                timestamps[pair_indices],
                exceedance[pair_indices],
            )
            numerators = exceedance[pair_indices] * np.exp(features @ self.weights)[:, None]
            exceedance[pair_indices] = numerators / (
                numerators + np.maximum(1 - exceedance[pair_indices], 0)
            )
        return exceedance

    def predict_ratings(
        self, user_indices: np.ndarray, item_indices: np.ndarray, timestamps: np.ndarray
    ) -> np.ndarray:
        """Return the expected rating of each pair.

        Args:
            user_indices: The user of each pair, or -1.
            item_indices: The item of each pair, or -1.
            timestamps: The time of each pair in seconds, or NaN for no correction.
        """
        levels = self.extractor.predictor.posterior.levels
        ratings = np.empty(len(user_indices))
        for chunk in split_into_chunks(len(user_indices), PREDICTION_CHUNK_SIZE):
            ratings[chunk] = levels.compute_mean(
                self.predict_exceedance(user_indices[chunk], item_indices[chunk], timestamps[chunk])
            )
        return ratings


def fit_time_weights(train: Ratings, tolerance: float, seed: int, thread_count: int) -> np.ndarray:
    """Fit the weights by ridge regression on held-out residuals, linearized in the logit shift.

    Args:
        train: The train set, with explicit ratings and timestamps.
        tolerance: The tolerance of the final rating model.
        seed: The seed of the folds and of their rating models.
        thread_count: The number of threads for each fold's fit.
    """
    rating_folds = np.random.default_rng(seed).integers(FOLD_COUNT, size=len(train))
    fold_tolerance = max(tolerance, MIN_FOLD_TOLERANCE)
    gram_matrix = np.zeros((TIME_FEATURE_COUNT, TIME_FEATURE_COUNT))
    cross_products = np.zeros(TIME_FEATURE_COUNT)
    held_out_count = 0
    for fold in range(FOLD_COUNT):
        if held_out_count >= TARGET_HELD_OUT_COUNT:
            break
        fold_train = train.take(rating_folds != fold)
        held_out = train.take(np.flatnonzero(rating_folds == fold)[:FEATURE_CHUNK_SIZE])
        if not len(held_out) or len(fold_train.levels) < 2:
            continue
        fold_model = BayesSCoR(tolerance=fold_tolerance, seed=seed, threads=thread_count)
        design_matrix, residuals = _build_regression_data(fold_model.fit(fold_train), held_out)
        gram_matrix += design_matrix.T @ design_matrix
        cross_products += design_matrix.T @ residuals
        held_out_count += len(held_out)
    regularization = np.diag(gram_matrix) * RIDGE_PSEUDO_COUNT / max(held_out_count, 1) + 1
    return np.linalg.solve(gram_matrix + np.diag(regularization), cross_products)


def _build_regression_data(model: BayesSCoR, held_out: Ratings) -> tuple[np.ndarray, np.ndarray]:
    """Return the design matrix and the residuals of `model` on `held_out`.

    The design matrix contains the derivatives of the predictions with respect to the time weights.
    """
    assert held_out.timestamps is not None
    predictor = model.get_rating_predictor()
    levels = predictor.posterior.levels
    extractor = TimeFeatureExtractor(
        predictor,
        ExtendableRatings.from_ratings(model.train_),
        build_item_timeline(predictor, model.train_),
    )
    user_indices, item_indices = get_pair_indices(
        model, held_out.user_ids.values[held_out.users], held_out.item_ids.values[held_out.items]
    )
    exceedance = predictor.predict_exceedance(user_indices, item_indices)
    features = extractor.compute_features(
        user_indices, item_indices, held_out.timestamps, exceedance
    )
    features *= levels.compute_mean_derivative(exceedance)[:, None]
    return features, held_out.values - levels.compute_mean(exceedance)
