"""Validation nDCG@10 for each popularity weight in the default ranking of rating models.

Of each file, 64% is the train set and 16% the validation set. The last 20% is unused, as a test
set would be.
"""

from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from scorbench.data.reader import read_ratings
from scorbench_models import ERSCoR, Ratings, Recommender, SCoR
from scorbench_models.base import top_n
from scorbench_models.base.prediction import get_pair_indices
from scorbench_models.baselines import ALSWR, PMean
from timing import create_parser

MODELS = (PMean(), ALSWR(), SCoR(), ERSCoR())
POPULARITY_WEIGHTS = (0.25, 0.5, 1, 1.5, 2, 3, 1000)  # The last ranks by popularity alone.
CUTOFF = 10
MAX_USER_COUNT = 1000
MAX_RARE_ITEM_DEGREE = 2


def evaluate_weights(model: Recommender, validation: Ratings) -> Iterator[dict[str, object]]:
    frame = validation.to_frame()
    user_indices, item_indices = get_pair_indices(model, frame["user"], frame["item"])
    is_relevant = (model.scale_.to_common(validation.values) >= 4 - 1e-5) & (user_indices >= 0)
    rng = np.random.default_rng(0)
    sampled_users = rng.permutation(np.unique(user_indices[is_relevant]))[:MAX_USER_COUNT]
    relevant_items = [item_indices[is_relevant & (user_indices == user)] for user in sampled_users]
    discounts = 1 / np.log2(np.arange(CUTOFF) + 2)
    ideal_dcg = np.array([discounts[: len(items)].sum() for items in relevant_items])
    for weight in ("raw", *POPULARITY_WEIGHTS):
        with patch.object(top_n, "POPULARITY_WEIGHT", weight):
            top_items, _ = top_n.select_top_items(model, sampled_users, CUTOFF, raw=weight == "raw")
        is_filled = top_items >= 0
        is_hit = np.array(list(map(np.isin, top_items, relevant_items, strict=True))) & is_filled
        item_degrees = model.train_.item_degrees[top_items[is_filled]]
        yield {
            "weight": weight,
            "ndcg": np.mean(is_hit @ discounts / ideal_dcg),
            "rare_share": np.mean(item_degrees <= MAX_RARE_ITEM_DEGREE),
        }


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="rating files")
    rows = []
    for path in parser.parse_args().files:
        ratings = read_ratings(path)
        permutation = np.random.default_rng(0).permutation(len(ratings))
        boundaries = [len(ratings) * 64 // 100, len(ratings) * 80 // 100]
        train_rows, validation_rows, _ = np.split(permutation, boundaries)
        for model in MODELS:
            model.fit(ratings.take(train_rows))
            for row in evaluate_weights(model, ratings.take(validation_rows)):
                rows.append(row | {"data": f"{path.parent.name}/{path.name}"})
    scores = pd.DataFrame(rows)
    table = scores.pivot_table("ndcg", "weight", "data", sort=False)
    table["mean"] = table.mean(axis=1)
    table["largest share of rare items"] = scores.groupby("weight", sort=False)["rare_share"].max()
    print("Means over", ", ".join(type(model).__name__ for model in MODELS))
    print(table.to_string(float_format="{:.4f}".format))


if __name__ == "__main__":
    main()
