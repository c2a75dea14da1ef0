"""The representation of user and item ids in a model file."""

from typing import Any

import numpy as np

from scorbench_models.data.ids import IdVocabulary

JSON_SCALAR_TYPES = (type(None), bool, int, float, str)


def encode_ids(ids: IdVocabulary) -> Any:
    """Return ids as an array, or as a JSON-compatible list if their dtype is `object`.

    An id that JSON cannot represent, such as a UUID, is stored as its string, which still matches.

    Args:
        ids: The vocabulary to store.
    """
    array = np.asarray(ids.values)
    if not array.dtype.hasobject:
        return array
    values = (
        value.item() if isinstance(value, np.integer | np.float64) else value for value in array
    )
    return [
        value if type(value) in JSON_SCALAR_TYPES else text
        for value, text in zip(values, ids.text, strict=True)
    ]


def decode_ids(values: Any) -> IdVocabulary:
    """Reconstruct a vocabulary.

    Args:
        values: A result of `encode_ids`.
    """
    return IdVocabulary(np.array(values, dtype=object) if isinstance(values, list) else values)
