"""A disk cache for compiled kernels that concurrent processes cannot corrupt.

numba keeps one index file for each function, and numbers its data files in the order of saving,
with no lock. Two processes that save different signatures at the same time choose the same number,
so the index can point at the machine code of another signature or another processor.

This cache has a separate index per signature and processor. Concurrent writers of one file then
write equivalent content, so no lock is needed, even on a network file system.
"""

from contextlib import suppress
from types import FunctionType
from typing import Any, override

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.sigutils import normalize_signature

from scorbench_models.runtime.file_hash import hash_bytes


class KernelCache(NullCache):
    """A numba cache with one `FunctionCache` for each signature and processor.

    Args:
        function: The Python function whose compiled code is cached.
    """

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    @override
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the cached compile result for `sig`, or None if it is missing or corrupt."""
        variant_cache = self._open_variant_cache(sig, target_context)
        try:
            compile_result = variant_cache.load_overload(sig, target_context)
            if compile_result is None or compile_result.signature.args == _get_argument_types(sig):
                return compile_result
        except Exception:  # Unpickling a corrupt file can raise any exception.
            pass
        with suppress(OSError):
            variant_cache.flush()
        return None

    @override
    def save_overload(self, sig: Any, cres: Any) -> None:
        """Save the compile result `cres`, unless the disk is full or read-only."""
        with suppress(OSError):
            self._open_variant_cache(sig, cres.target_context).save_overload(sig, cres)

    def _open_variant_cache(self, signature: Any, target_context: Any) -> Any:
        cpu_description = target_context.codegen().magic_tuple()
        variant_key = repr((_get_argument_types(signature), cpu_description, numba.__version__))
        variant_digest = hash_bytes(variant_key.encode())[:16]
        # numba names the cache files after the function, so it is given a renamed copy.
        original_function = self._function
        renamed_function = FunctionType(
            original_function.__code__,
            original_function.__globals__,
            closure=original_function.__closure__,
        )
        renamed_function.__qualname__ = f"{original_function.__qualname__}_{variant_digest}"
        try:
            return FunctionCache(renamed_function)
        except RuntimeError:  # No cache directory is writable, so each process compiles.
            return NullCache()


def _get_argument_types(signature: Any) -> tuple[Any, ...]:
    argument_types, _ = normalize_signature(signature)
    return tuple(argument_types)
