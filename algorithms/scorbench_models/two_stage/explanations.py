"""Attribution of a recommendation to the items in the user's history."""

from typing import Any

import numpy as np
import pandas as pd

from scorbench_models.base.fitted_state import get_user_ids
from scorbench_models.base.option_validation import validate_integer
from scorbench_models.base.query_scoring import get_stored_histories
from scorbench_models.base.recommender import Recommender
from scorbench_models.data.ids import to_column
from scorbench_models.numerics.top_k import argsort_top_k
from scorbench_models.two_stage.ranker import TwoStageRanker


def explain_recommendations(
    model: Recommender, ranker: TwoStageRanker, user: Any, items: Any, n: int
) -> pd.DataFrame:
    """Return the largest terms of the retrieval score, which has one term per history item.

    Args:
        model: The fitted model, which provides the train set and the item titles.
        ranker: The model's two-stage ranker.
        user: A known user id.
        items: The item ids to explain, or None for the user's top-10 recommendations.
        n: The maximum number of history items per explained item.

    Returns:
        The columns `item`, `because` (the history item) and `share` (its fraction of all positive
        terms). If the model has item titles, also `title` and `because_title`.
    """
    validate_integer("n", n, minimum=1)
    train = model.train_
    user_index = get_user_ids(model).get_index(user, "user")
    histories = get_stored_histories(model, np.array([user_index]))
    history_items = np.unique(histories.items)
    item_ids = model.recommend(user)["item"] if items is None else to_column(items)
    item_indices = np.array([train.item_ids.get_index(item, "item") for item in item_ids], np.int32)

    contributions = ranker.retriever.compute_contributions(histories, item_indices)
    contributions = np.maximum(contributions, 0)
    top_columns = argsort_top_k(contributions, n)
    rows, ranks = np.nonzero(np.take_along_axis(contributions, top_columns, axis=1))
    columns = top_columns[rows, ranks]

    explained_items = item_indices[rows]
    contributing_items = history_items[columns]
    explanations = pd.DataFrame(
        {
            "item": train.item_ids.values[explained_items],
            "because": train.item_ids.values[contributing_items],
            "share": contributions[rows, columns] / contributions.sum(axis=1)[rows],
        }
    )
    titles = getattr(model, "item_titles_", None)
    if titles is not None:
        explanations["title"] = titles[explained_items]
        explanations["because_title"] = titles[contributing_items]
    return explanations
