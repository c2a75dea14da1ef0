"""A disk cache for deterministic files that are slow to generate."""

from collections.abc import Callable
from contextlib import suppress

from scorbench.data.locations import get_cache_directory
from scorbench_models.persistence.atomic_write import write_atomically
from scorbench_models.runtime.errors import InputError


def load_cached_bytes(cache_key: str, generate_content: Callable[[], bytes]) -> bytes:
    """Return the content cached under `cache_key`. On a miss, generate it and try to cache it.

    Args:
        cache_key: A path relative to the cache directory. It must encode everything that the
            content depends on, because entries are never invalidated.
        generate_content: Creates the content on a cache miss.
    """
    cache_path = get_cache_directory() / cache_key
    with suppress(OSError):
        return cache_path.read_bytes()
    content = generate_content()
    with suppress(OSError, InputError), write_atomically(cache_path) as file:
        file.write(content)
    return content
