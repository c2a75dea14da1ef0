"""Annotations: similar nodes, outliers and clusters in the embedding of a coordinate model.

A node is a user or an item. Distances and beliefs are in the papers' units, in which 100 spans the
rating scale. Differences between predictions, and mean ratings, are on the data's rating scale.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scorbench_models.base.fitted_state import get_train_set
from scorbench_models.base.option_validation import InvalidOptionError
from scorbench_models.data.ids import IdVocabulary
from scorbench_models.numerics.top_k import argsort_top_k
from scorbench_models.runtime.errors import create_unknown_name_error
from scorbench_models.scor.annotations_geometry import (
    compute_merge_diameters,
    find_nearest_neighbors,
    project_to_plane,
    sample_rows,
)
from scorbench_models.scor.model import CoordinateModel, EntityType
from scorbench_models.scor.noise_detection import Detection, evaluate_detection

type Titles = Mapping[Any, str] | None

# Complete linkage stores every pairwise distance twice, which takes 0.5 GB at this size.
MAX_CLUSTERED_NODES = 8_000
MAX_MAPPED_ITEMS = 1_000


class Clusters(NamedTuple):
    """The number of complete-linkage clusters as a function of the maximum diameter.

    Attributes:
        diameters: The maximum cluster diameters.
        counts: The number of clusters at each diameter.
        sampled: The size of the sample that was clustered, or None if all nodes were.
    """

    diameters: np.ndarray
    counts: np.ndarray
    sampled: int | None


class ItemMap(NamedTuple):
    """A two-dimensional PCA projection of item positions.

    Attributes:
        items: The columns `item`, `name`, `x`, `y`, `mean_rating` and `degree`.
        explained: The fraction of these items' variance that `x` and `y` explain.
    """

    items: pd.DataFrame
    explained: float


def nearest_neighbours(
    model: CoordinateModel, kind: EntityType = "user", titles: Titles = None
) -> pd.DataFrame:
    """Find every node's nearest neighbor of the same type.

    Args:
        model: A fitted coordinate model.
        kind: The entity type: `"user"` or `"item"`.
        titles: Display names by id. A node without one is named by its id.

    Returns:
        The columns `id`, `name`, `other_id`, `other` and `distance` (the papers' Dmin). The table
            is empty if there is only one node.
    """
    ids = _get_ids(model, kind)
    positions, _ = model.get_coordinates(kind)
    if len(ids) > 1:
        neighbor_indices, distances = find_nearest_neighbors(positions)
    else:
        neighbor_indices = np.empty(0, dtype=int)
        distances = np.empty(0)
    node_indices = np.arange(len(neighbor_indices))
    names = _get_display_names(ids, titles)
    return pd.DataFrame(
        {
            "id": ids.values[node_indices],
            "name": names[node_indices],
            "other_id": ids.values[neighbor_indices],
            "other": names[neighbor_indices],
            "distance": distances,
        }
    )


def similar(
    model: CoordinateModel, kind: EntityType = "user", titles: Titles = None
) -> pd.DataFrame:
    """Return the `nearest_neighbours` rows with a distance below `model.similar_below`.

    The rows are in ascending order of distance.

    Args:
        model: A fitted coordinate model.
        kind: The entity type: `"user"` or `"item"`.
        titles: Display names by id.
    """
    neighbors = _sort_by_distance(nearest_neighbours(model, kind, titles), ascending=True)
    return neighbors[neighbors["distance"] < model.similar_below]


def outliers(
    model: CoordinateModel, kind: EntityType = "user", titles: Titles = None
) -> pd.DataFrame:
    """Return the `nearest_neighbours` rows with a distance above `model.outlier_above`.

    The rows are in descending order of distance.

    Args:
        model: A fitted coordinate model.
        kind: The entity type: `"user"` or `"item"`.
        titles: Display names by id.
    """
    neighbors = _sort_by_distance(nearest_neighbours(model, kind, titles), ascending=False)
    return neighbors[neighbors["distance"] > model.outlier_above]


def gap_bound(model: CoordinateModel, one: Any, other: Any, kind: EntityType = "user") -> float:
    """Bound the difference between two users' predictions on any item, or two items' for any user.

    By the triangle inequality, the bound is (distance + |difference of beliefs|) / 100 of the
    rating scale. That does not hold for `BayesSCoR`, whose positions only summarize its posterior,
    so there the result is the actual maximum difference.

    Args:
        model: A fitted coordinate model.
        one: The id of a user or an item.
        other: The id of another node of the same type.
        kind: The entity type: `"user"` or `"item"`.
    """
    ids = _get_ids(model, kind)
    return model.compute_gap_bound(ids.get_index(one, kind), ids.get_index(other, kind), kind)


def beliefs(
    model: CoordinateModel, kind: EntityType = "user", titles: Titles = None
) -> pd.DataFrame:
    """Return every node's belief: its bias on the distance, which raises ratings if negative.

    Args:
        model: A fitted coordinate model.
        kind: The entity type: `"user"` or `"item"`.
        titles: Display names by id.

    Returns:
        The columns `id`, `name` and `belief`, in ascending order of belief.
    """
    ids = _get_ids(model, kind)
    _, node_beliefs = model.get_coordinates(kind)
    columns = {
        "id": ids.values,
        "name": _get_display_names(ids, titles),
        "belief": node_beliefs.astype(float),
    }
    return pd.DataFrame(columns).sort_values("belief", kind="stable", ignore_index=True)


def clusters(
    model: CoordinateModel,
    kind: EntityType = "user",
    diameters: Sequence[float] | None = None,
    limit: int = MAX_CLUSTERED_NODES,
) -> Clusters:
    """Count the complete-linkage clusters at each of several maximum diameters.

    Args:
        model: A fitted coordinate model.
        kind: The entity type: `"user"` or `"item"`.
        diameters: The maximum diameters. The default is 100 equal steps from 0 to the diameter of
            the cluster of all nodes.
        limit: The maximum number of nodes. Above it, a sample is drawn with the model's seed.
    """
    _validate_limit(limit)
    node_count = len(_get_ids(model, kind))
    positions, _ = model.get_coordinates(kind)
    sample = sample_rows(positions, limit, model.seed)
    merge_diameters = compute_merge_diameters(sample)
    if diameters is None:
        thresholds = np.linspace(0, merge_diameters.max(initial=0), 101)
    else:
        thresholds = np.array(diameters)
    cluster_counts = len(sample) - np.searchsorted(merge_diameters, thresholds, side="right")
    return Clusters(thresholds, cluster_counts, len(sample) if len(sample) < node_count else None)


def item_map(
    model: CoordinateModel, titles: Titles = None, limit: int = MAX_MAPPED_ITEMS
) -> ItemMap:
    """Project the most rated items onto their first two principal components.

    Args:
        model: A fitted coordinate model.
        titles: Display names by item id.
        limit: The maximum number of items. They are listed in descending order of degree.
    """
    _validate_limit(limit)
    train = get_train_set(model)
    item_indices = argsort_top_k(train.item_degrees, limit)
    degrees = train.item_degrees[item_indices]
    coordinates, explained_variance_ratio = project_to_plane(model.item_positions_[item_indices])
    mean_ratings = np.bincount(train.items, train.values)[item_indices] / degrees
    columns = {
        "item": train.item_ids.values[item_indices],
        "name": _get_display_names(train.item_ids, titles)[item_indices],
        "x": coordinates[:, 0],
        "y": coordinates[:, 1],
        "mean_rating": model.scale_.from_common(mean_ratings),
        "degree": degrees,
    }
    return ItemMap(pd.DataFrame(columns), explained_variance_ratio)


def noisy_detection(model: CoordinateModel, noisy: Collection[Any]) -> Detection:
    """Evaluate how well the nearest-neighbor distance identifies noisy users.

    Args:
        model: A fitted coordinate model.
        noisy: The ids of the users known to rate randomly. Ids without training ratings are
            ignored.

    Raises:
        InputError: No user, or every user, is noisy.
    """
    return evaluate_detection(model, noisy, nearest_neighbours(model)["distance"].to_numpy())


def annotate(
    model: CoordinateModel, titles: Titles = None, noisy: Collection[Any] = ()
) -> dict[str, Any]:
    """Summarize all annotations in a JSON-compatible dict whose size is independent of the data.

    Args:
        model: A fitted coordinate model.
        titles: Display names by item id.
        noisy: The ids of the users known to rate randomly. If empty, the key `noisy` is None.
    """
    user_neighbors = nearest_neighbours(model)
    item_neighbors = nearest_neighbours(model, "item", titles)
    summary: dict[str, Any] = {
        "similar_below": model.similar_below,
        "outlier_above": model.outlier_above,
        "global_belief": float(model.global_belief_),
        "users": _summarize_nodes(model, "user", user_neighbors, titles=None),
        "items": _summarize_nodes(model, "item", item_neighbors, titles),
        "item_map": _summarize_item_map(item_map(model, titles)),
        "noisy": None,
    }
    if len(noisy):
        detection = evaluate_detection(model, noisy, user_neighbors["distance"].to_numpy())
        summary["noisy"] = _summarize_detection(detection)
    return summary


def _get_ids(model: CoordinateModel, entity_type: EntityType) -> IdVocabulary:
    train = get_train_set(model)
    ids_by_type = {"user": train.user_ids, "item": train.item_ids}
    if entity_type not in ids_by_type:
        raise create_unknown_name_error("kind", str(entity_type), ids_by_type)
    return ids_by_type[entity_type]


def _get_display_names(ids: IdVocabulary, titles: Titles) -> np.ndarray:
    return ids.get_labels({} if titles is None else titles, ids.text)


def _validate_limit(limit: int) -> None:
    if limit < 1:
        raise InvalidOptionError("limit", "at least 1", limit)


def _sort_by_distance(neighbors: pd.DataFrame, ascending: bool) -> pd.DataFrame:
    return neighbors.sort_values("distance", ascending=ascending, kind="stable", ignore_index=True)


def _summarize_nodes(
    model: CoordinateModel, entity_type: EntityType, neighbors: pd.DataFrame, titles: Titles
) -> dict[str, Any]:
    distances = neighbors["distance"].to_numpy()
    closest_pairs = _find_closest_pairs(model, entity_type, neighbors, pair_count=10)
    top_outliers = _sort_by_distance(neighbors, ascending=False).head(10)
    belief_table = beliefs(model, entity_type, titles)
    clustering = clusters(model, entity_type)
    return {
        "count": len(belief_table),
        "nearest_quantiles": _compute_quantiles(distances),
        "similar_share": _compute_fraction(distances < model.similar_below),
        "outlier_share": _compute_fraction(distances > model.outlier_above),
        "closest_pairs": _to_records(closest_pairs, ["name", "other", "distance", "gap_bound"]),
        "outliers": _to_records(top_outliers, ["name", "distance"]),
        "belief_quantiles": _compute_quantiles(belief_table["belief"].to_numpy()),
        "belief_mean": float(belief_table["belief"].mean()),
        "belief_spread": float(belief_table["belief"].std(ddof=0)),
        "lowest_beliefs": _to_records(belief_table.head(5), ["name", "belief"]),
        "highest_beliefs": _to_records(belief_table[::-1].head(5), ["name", "belief"]),
        "clusters": {
            "diameters": _round_values(clustering.diameters),
            "counts": clustering.counts.tolist(),
            "sampled": clustering.sampled,
        },
    }


def _find_closest_pairs(
    model: CoordinateModel, entity_type: EntityType, neighbors: pd.DataFrame, pair_count: int
) -> pd.DataFrame:
    """Return the `pair_count` rows of `neighbors` with the smallest distances.

    The column `gap_bound` is added, and each pair of mutual neighbors appears once.
    """
    node_indices = np.arange(len(neighbors))
    neighbor_indices = _get_ids(model, entity_type).get_indices(neighbors["other_id"])
    is_mutual = neighbor_indices[neighbor_indices] == node_indices
    is_duplicate = is_mutual & (neighbor_indices < node_indices)
    pairs = _sort_by_distance(neighbors[~is_duplicate], ascending=True).head(pair_count)
    gap_bounds = [
        gap_bound(model, node_id, neighbor_id, entity_type)
        for node_id, neighbor_id in zip(pairs["id"], pairs["other_id"], strict=True)
    ]
    return pairs.assign(gap_bound=gap_bounds)


def _summarize_item_map(projection: ItemMap) -> dict[str, Any]:
    items = projection.items
    return {
        "x": _round_values(items["x"], significant_digits=3),
        "y": _round_values(items["y"], significant_digits=3),
        "mean_rating": _round_values(items["mean_rating"], significant_digits=3),
        "degree": items["degree"].tolist(),
        "names": items["name"].tolist(),
        "explained": projection.explained,
    }


def _summarize_detection(detection: Detection) -> dict[str, Any]:
    return {
        "count": detection.users,
        "auc": detection.auc,
        "found_in_top": detection.found_in_top,
        "outlier_share": detection.outlier_share,
        "edges": _round_values(detection.edges),
        "user_density": _round_values(detection.user_density),
        "noisy_density": _round_values(detection.noisy_density),
        "item_density": _round_values(detection.item_density),
    }


def _to_records(table: pd.DataFrame, column_names: list[str]) -> list[dict[str, Any]]:
    return table[column_names].to_dict("records")


def _compute_fraction(mask: np.ndarray) -> float:
    """Return the fraction of true values in `mask`, or 0 if it is empty."""
    return float(mask.mean()) if len(mask) else 0.0


def _compute_quantiles(values: np.ndarray) -> list[float]:
    """Return the rounded quantiles of `values` at 201 evenly spaced probabilities."""
    return _round_values(np.quantile(values, np.linspace(0, 1, 201))) if len(values) else []


def _round_values(values: Iterable[float], significant_digits: int = 4) -> list[float]:
    """Round `values` to `significant_digits`, which keeps the stored summary small."""
    return [float(f"{value:.{significant_digits}g}") for value in values]
