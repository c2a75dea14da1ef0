"""Annotations of a coordinate model's users and items, recorded as measurements of its run."""

from collections.abc import Mapping

from scorbench.evaluation.scorer import Scorer
from scorbench_models import Recommender
from scorbench_models.scor.annotations import annotate
from scorbench_models.scor.model import CoordinateModel


def add_annotations(
    model: Recommender, item_titles: Mapping[str, str], noisy_users: tuple[str, ...], scorer: Scorer
) -> None:
    """Record the annotations of a coordinate model that was fitted on explicit ratings.

    Args:
        model: The fitted model. Any other type of model is ignored.
        item_titles: The title of each item, by id.
        noisy_users: The ids of the users with random ratings that the protocol injected.
        scorer: The collector of the run's metrics and details.
    """
    if not (isinstance(model, CoordinateModel) and scorer.train.rated):
        return
    annotations = annotate(model, item_titles, noisy_users)
    scorer.details["annotations"] = annotations
    for entity_type in ("users", "items"):
        for share_name in ("similar_share", "outlier_share"):
            scorer.metrics[f"{entity_type}/{share_name}"] = annotations[entity_type][share_name]
    if annotations["noisy"]:
        scorer.metrics["noisy_users/auc"] = annotations["noisy"]["auc"]
