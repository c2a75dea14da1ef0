"""Canonical text and hashes of JSON-compatible values. Stored keys depend on both."""

import json

from scorbench_models.runtime.file_hash import hash_bytes

HASH_LENGTH = 20


def to_canonical_json(value: object) -> str:
    """Return JSON text that is equal for equal values, including `1` and `1.0`.

    Args:
        value: A JSON-compatible value.
    """
    normalized_value = json.loads(json.dumps(value), parse_int=float)
    return json.dumps(normalized_value, sort_keys=True)


def hash_json(value: object) -> str:
    """Return a truncated SHA-256 hash that is stable across processes.

    Args:
        value: A JSON-compatible value. Any other object in it is hashed as its `str`.
    """
    json_text = json.dumps(value, sort_keys=True, default=str)
    return hash_bytes(json_text.encode())[:HASH_LENGTH]
