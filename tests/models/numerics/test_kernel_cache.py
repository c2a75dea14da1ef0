"""The on-disk kernel cache, under concurrent writes and with corrupt files."""

import importlib.util
import sys

import numpy as np
import pytest
from numba import config
from numba.core.caching import IndexDataCacheFile

KERNEL_SOURCE = """
from scorbench_models.numerics.jit import kernel

@kernel
def sum_values(values):
    return values[0] + values[1]
"""
FLOAT32_VALUES = np.array([1, 2], np.float32)
FLOAT64_VALUES = np.array([10, 20], np.float64)


@pytest.fixture
def import_kernel(tmp_path, monkeypatch):
    """A function that imports the kernel with no in-memory cache, as a new process would."""
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "cached_kernel.py").write_text(KERNEL_SOURCE)

    def import_kernel():
        spec = importlib.util.spec_from_file_location(
            "cached_kernel", tmp_path / "cached_kernel.py"
        )
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        return module.sum_values

    return import_kernel


def count_cache_hits(compiled_kernel):
    return sum(compiled_kernel.stats.cache_hits.values())


def test_kernel_cache_loads_both_signatures_after_interleaved_saves(import_kernel, monkeypatch):
    """Both workers read the index before either writes, and their writes then interleave."""
    pending_writes = []
    with monkeypatch.context() as patch:
        for method_name in ("_save_index", "_save_data"):
            save_method = getattr(IndexDataCacheFile, method_name)
            patch.setattr(
                IndexDataCacheFile,
                method_name,
                lambda *arguments, save_method=save_method: pending_writes.append(
                    (save_method, arguments)
                ),
            )
        import_kernel()(FLOAT32_VALUES)
        import_kernel()(FLOAT64_VALUES)
    first_index_write, first_data_write, second_index_write, second_data_write = pending_writes
    for save_method, arguments in (
        first_index_write,
        second_index_write,
        second_data_write,
        first_data_write,
    ):
        save_method(*arguments)

    compiled_kernel = import_kernel()
    assert compiled_kernel(FLOAT64_VALUES) == 30
    assert compiled_kernel(FLOAT32_VALUES) == 3
    assert count_cache_hits(compiled_kernel) == 2


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("byte_count", [0, 40])
def test_kernel_cache_replaces_truncated_file(import_kernel, tmp_path, suffix, byte_count):
    import_kernel()(FLOAT32_VALUES)
    (path,) = tmp_path.glob(f"__pycache__/*{suffix}")
    path.write_bytes(path.read_bytes()[:byte_count])

    for expected_hit_count in (0, 1):
        compiled_kernel = import_kernel()
        assert compiled_kernel(FLOAT32_VALUES) == 3
        assert count_cache_hits(compiled_kernel) == expected_hit_count


def test_kernel_cache_replaces_entry_with_mismatched_signature(import_kernel, tmp_path):
    import_kernel()(FLOAT32_VALUES)
    import_kernel()(FLOAT64_VALUES)
    first_path, second_path = tmp_path.glob("__pycache__/*.nbc")
    first_content = first_path.read_bytes()
    first_path.write_bytes(second_path.read_bytes())
    second_path.write_bytes(first_content)

    for expected_hit_count in (0, 2):
        compiled_kernel = import_kernel()
        assert compiled_kernel(FLOAT64_VALUES) == 30
        assert compiled_kernel(FLOAT32_VALUES) == 3
        assert count_cache_hits(compiled_kernel) == expected_hit_count


def test_kernel_recompiles_when_no_cache_directory_is_writable(
    import_kernel, tmp_path, monkeypatch
):
    (tmp_path / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))
    for _ in range(2):
        compiled_kernel = import_kernel()
        assert compiled_kernel(FLOAT32_VALUES) == 3
        assert count_cache_hits(compiled_kernel) == 0
