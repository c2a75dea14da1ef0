"""The memory limits of this process, including those of cgroups and Slurm, which psutil misses."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
BYTES_PER_MEBIBYTE = 2**20  # Slurm reports memory in MiB.


class _MemoryLimit(NamedTuple):
    total_bytes: int
    available_bytes: int


class _CgroupLayout(NamedTuple):
    """The location and file names of the memory controller in one version of cgroups."""

    subdirectory: str
    limit_file: str
    usage_file: str
    statistics_prefix: str


_CGROUP_V1 = _CgroupLayout("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_CGROUP_V2 = _CgroupLayout("", "memory.max", "memory.current", "")


def get_total_bytes() -> int:
    """Return the minimum of the physical memory and the cgroup and Slurm limits, in bytes."""
    return min(limit.total_bytes for limit in _read_memory_limits())


def get_available_bytes() -> int:
    """Return the number of bytes that can be allocated without exceeding any memory limit."""
    return max(0, min(limit.available_bytes for limit in _read_memory_limits()))


def _read_memory_limits() -> list[_MemoryLimit]:
    physical_memory = psutil.virtual_memory()
    physical_limit = _MemoryLimit(physical_memory.total, physical_memory.available)
    return [physical_limit, *_read_cgroup_limits(), *_read_slurm_limits()]


def _read_cgroup_limits() -> Iterator[_MemoryLimit]:
    try:
        membership_lines = CGROUP_MEMBERSHIP_FILE.read_text().splitlines()
    except OSError:  # The file exists only on Linux.
        return
    for line in membership_lines:
        _, controllers, cgroup_name = line.split(":", 2)
        if not controllers:
            layout = _CGROUP_V2
        elif "memory" in controllers.split(","):
            layout = _CGROUP_V1
        else:
            continue
        # The limits of all ancestors apply too. In a container, the root is the process's cgroup.
        cgroup_path = Path(cgroup_name.lstrip("/"))
        for relative_path in (cgroup_path, *cgroup_path.parents):
            directory = CGROUP_ROOT / layout.subdirectory / relative_path
            with suppress(OSError, ValueError):  # The cgroup is not mounted, or its limit is "max".
                limit_bytes = int((directory / layout.limit_file).read_text())
                used_bytes = int((directory / layout.usage_file).read_text())
                page_cache_bytes = _read_page_cache_bytes(directory, layout)
                yield _MemoryLimit(limit_bytes, limit_bytes - used_bytes + page_cache_bytes)


def _read_page_cache_bytes(directory: Path, layout: _CgroupLayout) -> int:
    """Return the bytes of reclaimable page cache that the cgroup at `directory` counts as used."""
    try:
        lines = (directory / "memory.stat").read_text().splitlines()
    except OSError:
        return 0
    statistics = dict(line.split() for line in lines)
    return sum(
        int(statistics.get(layout.statistics_prefix + key, 0))
        for key in ("active_file", "inactive_file")
    )


def _read_slurm_limits() -> Iterator[_MemoryLimit]:
    """Yield the Slurm job's memory limit in bytes, which may be enforced without a cgroup."""
    limit_mebibytes = _read_integer_environment_variable("SLURM_MEM_PER_NODE")
    if not limit_mebibytes:
        cpu_count = _read_integer_environment_variable("SLURM_CPUS_ON_NODE")
        limit_mebibytes = _read_integer_environment_variable("SLURM_MEM_PER_CPU") * cpu_count
    if limit_mebibytes:  # 0 requests all of the node's memory.
        limit_bytes = limit_mebibytes * BYTES_PER_MEBIBYTE
        yield _MemoryLimit(limit_bytes, limit_bytes - psutil.Process().memory_info().rss)


def _read_integer_environment_variable(variable_name: str) -> int:
    value = os.environ.get(variable_name, "")
    return int(value) if value.isdecimal() else 0
