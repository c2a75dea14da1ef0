"""Independently trained sequence models, prepared for queries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scorbench_models.base.fitted_state import validate_array
from scorbench_models.data.histories import Histories
from scorbench_models.two_stage.temporal.history_features import get_recent_positions
from scorbench_models.two_stage.temporal.sequence_model import (
    CONTEXT_LENGTH,
    DECAYS,
    INVERSE_TEMPERATURE,
    SUM_SCALES,
    SequenceModel,
    normalize_rows,
)

RECENT_ITEM_COUNT = 8  # The candidates are compared with this many of the last items.
SEPARATE_ITEM_COUNT = 3  # This many of those get a feature each.


class SequenceEnsemble(NamedTuple):
    """Sequence models with their items' unit vectors.

    Attributes:
        models: The models.
        unit_vectors: Models x items x dimensions.
    """

    models: tuple[SequenceModel, ...]
    unit_vectors: np.ndarray

    @classmethod
    def from_models(cls, models: Sequence[SequenceModel]) -> SequenceEnsemble:
        """Normalize the item vectors.

        Args:
            models: Trained models of the same shape.
        """
        return cls(
            tuple(models), np.array([normalize_rows(model.item_vectors)[0] for model in models])
        )

    def compute_weights(self, histories: Histories) -> list[np.ndarray]:
        """Return each model's users x items unnormalized probabilities of the next item.

        Args:
            histories: Histories with at least one event each.
        """
        weights = []
        for model, vectors in zip(self.models, self.unit_vectors, strict=True):
            logits = (INVERSE_TEMPERATURE * model.compute_positions(histories)) @ vectors.T
            logits += model.item_biases[:, 0]
            weights.append(np.exp(logits, out=logits))
        return weights

    def compute_similarities(self, histories: Histories, item_indices: np.ndarray) -> np.ndarray:
        """Return users x candidates x the cosines with the user's last items, and among those.

        Args:
            histories: Histories with at least one event each.
            item_indices: Users x candidates.
        """
        recent_items = histories.items[get_recent_positions(histories, RECENT_ITEM_COUNT)]
        # The last item's own row measures how coherent the end of the history is.
        compared_items = np.hstack([recent_items[:, :1], item_indices])
        cosines = np.mean(
            [vectors[compared_items] @ vectors[recent_items].mT for vectors in self.unit_vectors],
            axis=0,
        )
        last_cosines = cosines[:, :1]
        cosines = cosines[:, 1:]
        features = np.broadcast_arrays(
            *np.moveaxis(cosines[..., :SEPARATE_ITEM_COUNT], 2, 0),
            cosines.max(axis=2),
            cosines.mean(axis=2),
            last_cosines[..., 1],
            last_cosines.mean(axis=2),
        )
        return np.dstack(features)

    def compute_contributions(self, histories: Histories, item_indices: np.ndarray) -> np.ndarray:
        """Return items x latest events terms, whose row sums are the sums of the cosines.

        With its active hidden units fixed, a model is linear in the vectors of the history.

        Args:
            histories: The events of one user.
            item_indices: The items whose scores are decomposed.
        """
        context_items = histories.items[-1 - CONTEXT_LENGTH :]
        steps = np.arange(len(context_items))[::-1, None]
        event_weights = DECAYS**steps * SUM_SCALES[len(context_items) - 1]
        terms = np.zeros((len(item_indices), len(context_items)))
        for model, vectors in zip(self.models, self.unit_vectors, strict=True):
            event_inputs = event_weights[..., None] * model.item_vectors[context_items, None]
            event_inputs = event_inputs.reshape(len(context_items), -1)
            position, activations = model.run_forward_pass(event_inputs.sum(axis=0, keepdims=True))
            linear_weights, hidden_weights = np.hsplit(model.input_weights, [vectors.shape[1]])
            jacobian = linear_weights + (hidden_weights * (activations > 0)) @ model.output_weights
            event_positions = event_inputs @ jacobian * normalize_rows(position)[1]
            terms += vectors[item_indices] @ event_positions.T
        return terms

    def validate_arrays(self, item_count: int) -> None:
        """Raise `ValueError` if the dtypes or shapes of the arrays are inconsistent.

        Args:
            item_count: The number of items in the train set.
        """
        for model in self.models:
            model.validate_arrays(item_count)
            validate_array(
                "unit_vectors",
                self.unit_vectors,
                np.float32,
                len(self.models),
                *model.item_vectors.shape,
            )
