"""Decorators that compile kernels with numba, and cache them on disk by source hash."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from llvmlite.binding import get_host_cpu_features
from numba import config, extending, njit

from scorbench_models.numerics.kernel_cache import KernelCache
from scorbench_models.runtime.file_hash import hash_files

PACKAGE_DIRECTORY = Path(__file__).parents[1]
IMPORT_PATTERN = re.compile(rb"^from scorbench_models\.([\w.]+) import", re.MULTILINE)

# numba's type stubs require the typing context argument, which callers never pass.
intrinsic: Any = extending.intrinsic


def kernel(function: Callable[..., Any], fastmath: set[str] | bool = False) -> Any:
    """Compile `function` on first use. The compiled code releases the GIL.

    A change to the function's module, or to a package module that it imports from directly or
    transitively, invalidates the cached code.

    Args:
        function: A function that numba can compile in nopython mode.
        fastmath: The LLVM fast-math flags to enable.
    """
    # numba checks only the function's source file, but it names cache files after `__qualname__`.
    function.__qualname__ += "_" + _hash_module_and_imports(Path(function.__code__.co_filename))
    dispatcher = njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
    # `enable_caching` sets this attribute, and has no parameter for another cache class.
    dispatcher._cache = KernelCache(dispatcher.py_func)
    return dispatcher


def fastmath_kernel(*fastmath_flags: str) -> Callable[[Callable[..., Any]], Any]:
    """Return a `kernel` decorator that relaxes IEEE floating-point semantics.

    Args:
        *fastmath_flags: LLVM fast-math flags, such as `"reassoc"` or `"contract"`.
    """
    return partial(kernel, fastmath=set(fastmath_flags))


def inlined(function: Callable[..., Any]) -> Any:
    """Inline `function` into the kernels that call it. A call from Python is not compiled.

    Args:
        function: A function that numba can compile in nopython mode.
    """
    # This compiles faster than `njit`, because it generates no Python entry point.
    return extending.register_jitable(forceinline=True, error_model="numpy")(function)


def has_avx512() -> bool:
    """Return whether numba's target processor, which is part of the cache key, has AVX-512."""
    cpu_features = config.CPU_FEATURES  # type: ignore[attr-defined]  # numba sets it dynamically.
    if cpu_features is None:
        cpu_features = get_host_cpu_features().flatten()
    return "+avx512f" in cpu_features


@cache
def _hash_module_and_imports(module_path: Path) -> str:
    """Return a 12-character hash of `module_path` and its transitive package imports."""
    source_paths = [module_path]
    for source_path in source_paths:  # The list grows during this breadth-first traversal.
        for module_name in IMPORT_PATTERN.findall(source_path.read_bytes()):
            name_segments = module_name.decode().split(".")
            imported_path = PACKAGE_DIRECTORY.joinpath(*name_segments).with_suffix(".py")
            if imported_path not in source_paths and imported_path.exists():
                source_paths.append(imported_path)
    return hash_files(source_paths)[:12]
