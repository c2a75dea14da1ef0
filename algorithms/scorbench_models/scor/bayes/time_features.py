"""Features of a user-item pair from the training ratings that are close to it in time."""

from typing import NamedTuple

import numpy as np

from scorbench_models.data.extendable_ratings import ExtendableRatings, concatenate_histories
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.threads import split_into_chunks
from scorbench_models.scor.bayes.rating_model import RatingPredictor
from scorbench_models.scor.bayes.timeline import Timeline

SECONDS_PER_DAY = 86_400.0
# The decay constants of the time kernel, in seconds.
USER_TIME_SCALES = np.r_[0.5, 15, 90, 600, 7200, SECONDS_PER_DAY * np.array([2, 20, 200])]
ITEM_TIME_SCALES = SECONDS_PER_DAY * np.array([1, 10, 100])
USER_DAMPINGS = (1.0, 6.0)
ITEM_DAMPING = 8.0
TIME_FEATURE_COUNT = (len(USER_DAMPINGS) + 2) * len(USER_TIME_SCALES) + len(ITEM_TIME_SCALES)
FEATURE_CHUNK_SIZE = 2**17  # In pairs.


class TimeFeatureExtractor(NamedTuple):
    """The data from which time features are computed.

    Attributes:
        predictor: The time-independent rating model.
        histories: The users' ratings. They are read on every call, so `add_user` takes effect.
        item_timeline: The result of `build_item_timeline`.
    """

    predictor: RatingPredictor
    histories: ExtendableRatings
    item_timeline: Timeline

    def compute_features(
        self,
        user_indices: np.ndarray,
        item_indices: np.ndarray,
        timestamps: np.ndarray,
        exceedance: np.ndarray,
    ) -> np.ndarray:
        """Return pairs x `TIME_FEATURE_COUNT` damped means.

        Every feature decays to zero far from all training ratings, so none extrapolates.

        Args:
            user_indices: The user of each pair, or -1.
            item_indices: The item of each pair, or -1.
            timestamps: The time of each pair in seconds, or NaN.
            exceedance: The time-independent predictive distribution of each pair.
        """
        known_users = np.unique(user_indices[user_indices >= 0])
        timeline_nodes = np.where(user_indices < 0, -1, np.searchsorted(known_users, user_indices))
        user_timeline, user_means = self._build_user_timeline(known_users)
        residual_sums, derivative_sums, deviation_sums, weight_sums = (
            user_timeline.compute_decayed_sums(timeline_nodes, timestamps, USER_TIME_SCALES)
        )
        item_residual_sums, item_weight_sums = self.item_timeline.compute_decayed_sums(
            item_indices, timestamps, ITEM_TIME_SCALES
        )
        predictions = self.predictor.posterior.levels.compute_mean(exceedance)
        mean_minus_prediction = np.append(user_means, 0)[timeline_nodes] - predictions
        return np.hstack(
            [
                *(residual_sums / (derivative_sums + damping) for damping in USER_DAMPINGS),
                deviation_sums / (weight_sums + 1),
                mean_minus_prediction[:, None] * weight_sums / (weight_sums + 1),
                item_residual_sums / (item_weight_sums + ITEM_DAMPING),
            ]
        )

    def _build_user_timeline(self, user_indices: np.ndarray) -> tuple[Timeline, np.ndarray]:
        """Return a timeline of `user_indices`, and each user's mean predicted rating.

        The timeline's columns are the residual, the derivative of the prediction with respect to
        the logits, the deviation of the prediction from the user's mean, and 1.
        """
        if not len(user_indices):  # User 0 is a placeholder that no query refers to.
            user_indices = np.zeros(1, np.int32)
        histories = [self.histories.get_history(index) for index in user_indices.tolist()]
        entry_items, entry_ratings, entry_times = concatenate_histories(histories)
        history_lengths = [len(history.items) for history in histories]
        entry_nodes = np.repeat(np.arange(len(histories)), history_lengths)
        entry_users = user_indices.astype(np.int32)[entry_nodes]

        levels = self.predictor.posterior.levels
        predictions = np.empty(len(entry_items))
        derivatives = np.empty(len(entry_items))
        for chunk in split_into_chunks(len(entry_items), FEATURE_CHUNK_SIZE):
            exceedance = self.predictor.predict_exceedance(entry_users[chunk], entry_items[chunk])
            predictions[chunk] = levels.compute_mean(exceedance)
            derivatives[chunk] = levels.compute_mean_derivative(exceedance)
        user_means = np.bincount(entry_nodes, predictions) / np.bincount(entry_nodes)
        values = np.column_stack(
            [
                entry_ratings - predictions,
                derivatives,
                predictions - user_means[entry_nodes],
                np.ones(len(entry_items)),
            ]
        )
        return Timeline.from_entries(entry_nodes, len(user_means), entry_times, values), user_means


def build_item_timeline(predictor: RatingPredictor, train: Ratings) -> Timeline:
    """Return a timeline with one node per item, whose columns are the training residual and 1.

    Args:
        predictor: The time-independent rating model.
        train: The train set, with timestamps.
    """
    assert train.timestamps is not None
    residuals = train.values - predictor.predict_ratings(train.users, train.items)
    values = np.column_stack([residuals, np.ones(len(train))])
    return Timeline.from_entries(train.items, train.n_items, train.timestamps, values)
