"""The one-line summary of a data set."""

from scorbench_models.data.ratings import Ratings


def format_summary(ratings: Ratings) -> str:
    """Return one line with the row, user and item counts of `ratings`, and any rating scale.

    Args:
        ratings: Explicit ratings or implicit feedback.

    Raises:
        InputError: If the ratings are all equal, or are outside their declared scale.
    """
    if not ratings.rated:
        return (
            f"{len(ratings):,} interactions (implicit feedback) by {ratings.n_users:,} users with "
            f"{ratings.n_items:,} items"
        )
    low, high = ratings.scale
    scale_origin = "inferred" if ratings.declared_scale is None else "declared"
    return (
        f"{len(ratings):,} ratings by {ratings.n_users:,} users of {ratings.n_items:,} items, "
        f"on the scale {low:g}..{high:g} ({scale_origin})"
    )
