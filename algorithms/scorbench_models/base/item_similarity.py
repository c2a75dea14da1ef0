"""The nearest neighbors of an item, for any model that implements `score_similar_items`."""

from typing import Any

import numpy as np
import pandas as pd

from scorbench_models.base.fitted_state import get_train_set
from scorbench_models.base.option_validation import validate_integer
from scorbench_models.base.prediction import create_divergence_error
from scorbench_models.base.protocols import RecommenderProtocol
from scorbench_models.base.query_scoring import format_alternatives
from scorbench_models.base.top_n import add_item_titles
from scorbench_models.runtime.errors import InputError
from scorbench_models.runtime.threads import limit_blas_threads

SIMILARITY_ALGORITHMS = ("bayes_scor", "er_scor", "ease", "ials", "slim", "rp3beta")


class SimilarityNotSupportedError(InputError):
    """A request for similar items to a model that has no item similarity.

    Args:
        model: The model that received the request.
    """

    def __init__(self, model: object) -> None:
        super().__init__(
            f"{type(model).__name__} has no item similarity, because it does not implement "
            "score_similar_items. Use a model that has one, such as "
            f"{format_alternatives(SIMILARITY_ALGORITHMS)}."
        )


def find_similar_items(model: RecommenderProtocol, item_id: Any, n: int) -> pd.DataFrame:
    """Return the table that `Recommender.similar_items` documents.

    Args:
        model: A fitted model.
        item_id: A known item id.
        n: The number of neighbors.
    """
    # Imported here because it loads numba.
    from scorbench_models.numerics.top_k import argsort_top_k

    validate_integer("n", n, minimum=1)
    item_ids = get_train_set(model).item_ids
    item_index = item_ids.get_index(item_id, "item")
    with limit_blas_threads():
        similarities = np.asarray(model.score_similar_items(item_index), np.float64)
    if similarities.shape != (len(item_ids),):
        raise InputError(
            f"score_similar_items returned shape {similarities.shape}, expected ({len(item_ids)},)."
        )
    other_items = np.delete(np.arange(len(item_ids)), item_index)
    if not np.isfinite(similarities[other_items]).all():
        raise create_divergence_error(model)
    neighbors = other_items[argsort_top_k(similarities[other_items], n)]
    table = pd.DataFrame(
        {"item": item_ids.values[neighbors], "similarity": similarities[neighbors]}
    )
    return add_item_titles(model, table)
