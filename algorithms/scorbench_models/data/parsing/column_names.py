"""The conventional header names of each column role."""

import re
from collections.abc import Sequence

from scorbench_models.data.parsing.options import FrameOptions

ID_ROLES = ("user", "item")
RATING_ROLES = (*ID_ROLES, "rating")
ROLES = (*RATING_ROLES, "weight", "timestamp", "title", "event")


def _expand_id_names(nouns: str) -> set[str]:
    templates = ("{}", "{}s", "{}id", "{}ids", "id{}", "{}idx", "{}index", "{}no", "{}key")
    return {template.format(noun) for noun in nouns.split() for template in templates}


TITLE_NAMES = {"title", "movietitle", "booktitle", "itemname", "productname"}
# Normalized names in tiers of descending priority. Only the first tier with a match is used.
NAME_TIERS_BY_ROLE = {
    "user": [
        _expand_id_names("user customer cust reviewer rater member") | {"uid"},
        _expand_id_names("client person student reader visitor") | {"username", "u"},
    ],
    "item": [
        _expand_id_names("item movie film product book song track joke anime game business recipe")
        | {"iid", "isbn", "asin", "sku"},
        _expand_id_names("article course restaurant hotel beer artist") | {"i"},
        {"parentasin"},
        TITLE_NAMES,
        {"stockcode", "productcode", "itemcode"},
    ],
    "rating": [
        {"rating", "ratings", "score", "stars", "overall", "bookrating", "userrating"}
        | {"starrating", "ratingvalue"},
        {"rate", "grade", "vote", "value", "r"},
    ],
    "weight": [
        {"weight", "count", "quantity", "qty", "plays", "playcount", "listencount"},
        {"clicks", "views", "purchases"},
    ],
    "timestamp": [
        {"timestamp", "unixreviewtime", "unixtime", "unixtimestamp", "ratingtimestamp"},
        {"datetime", "date", "ts", "ratedat", "createdat", "ratingdate", "reviewdate"},
        {"time"},
    ],
    "title": [TITLE_NAMES, {"description", "productdescription", "itemdescription"}],
}
# These contain the timestamp of an interaction, but not that of a rating in the same row.
EVENT_TIME_NAMES = {"invoicedate", "orderdate", "purchasedate", "transactiondate", "eventtime"}
# Numeric columns that contain neither ratings nor event flags.
NON_FEEDBACK_NAME = re.compile(r"(id|no|number|index|key|code|price|amount|year|^unnamed\d+)$")


def normalize_column_name(name: str) -> str:
    """Return a column name without case, punctuation, a type suffix or a parenthesized suffix.

    `User-ID`, `userId` and RecBole's `user_id:token` all become `userid`.

    Args:
        name: The name as it appears in the header.
    """
    return re.sub(r":(token|float)$|\(.*\)$|[\W_]", "", name.strip().casefold())


def find_role_candidates(role: str, header: Sequence[str], options: FrameOptions) -> list[int]:
    """Return the indices of the columns whose name matches a role.

    Args:
        role: One of `ROLES`.
        header: The column names.
        options: A name that is set here for `role` replaces the conventional names.
    """
    configured_name = getattr(options, role)
    if not isinstance(configured_name, str):
        return match_name_tiers(header, NAME_TIERS_BY_ROLE[role])
    if configured_name in header:
        return [index for index, name in enumerate(header) if name == configured_name]
    return match_name_tiers(header, [{normalize_column_name(configured_name)} - {""}])


def count_named_roles(header: Sequence[str], options: FrameOptions) -> int:
    """Return how many of the roles user, item and rating match a name in `header`.

    Args:
        header: The fields of a possible header row.
        options: The read options, which may configure column names.
    """
    return sum(bool(find_role_candidates(role, header, options)) for role in RATING_ROLES)


def match_name_tiers(header: Sequence[str], tiers: Sequence[set[str]]) -> list[int]:
    """Return the indices of the columns in the first tier that matches any column.

    Args:
        header: The column names.
        tiers: Sets of normalized names, in descending priority.
    """
    normalized_names = [normalize_column_name(name) for name in header]
    for tier in tiers:
        column_indices = [index for index, name in enumerate(normalized_names) if name in tier]
        if column_indices:
            return column_indices
    return []
