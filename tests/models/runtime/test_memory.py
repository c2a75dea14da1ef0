from types import SimpleNamespace

import psutil
import pytest

from scorbench_models import ERSCoR, Unavailable
from scorbench_models.runtime import memory
from synthetic_ratings import make_ratings_frame

GB = 10**9
CGROUP_V1_UNLIMITED = 2**63 - 4096


@pytest.fixture
def write_cgroup_files(tmp_path, monkeypatch):
    """A function that writes mock cgroup files, on a host with 60 of 64 GB available."""
    physical_memory = SimpleNamespace(total=64 * GB, available=60 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: physical_memory)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)

    def write_files(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write_files


CGROUP_CASES = {
    "not Linux": ({}, 64, 60),
    "version 2 without a limit": (
        {"cgroup": "0::/job", "job/memory.max": "max", "job/memory.current": GB},
        64,
        60,
    ),
    "version 2, limited by an ancestor, with cached files": (
        {
            "cgroup": "0::/job/step",
            "job/step/memory.max": "max",
            "job/step/memory.current": GB,
            "job/memory.max": 8 * GB,
            "job/memory.current": 7 * GB,
            "job/memory.stat": f"anon {4 * GB}\nactive_file {GB}\ninactive_file {2 * GB}",
        },
        8,
        4,
    ),
    "version 1 in a container that sees only its own group": (
        {
            "cgroup": "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/",
            "memory/memory.limit_in_bytes": 4 * GB,
            "memory/memory.usage_in_bytes": 3 * GB,
            "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}",
        },
        4,
        2,
    ),
    "version 1 without a limit": (
        {
            "cgroup": "4:memory:/",
            "memory/memory.limit_in_bytes": CGROUP_V1_UNLIMITED,
            "memory/memory.usage_in_bytes": GB,
        },
        64,
        60,
    ),
    "over its limit": ({"cgroup": "0::/", "memory.max": GB, "memory.current": 2 * GB}, 1, 0),
}


@pytest.mark.parametrize(
    ("files", "total_gb", "available_gb"), CGROUP_CASES.values(), ids=CGROUP_CASES
)
def test_get_total_and_available_bytes_return_lowest_cgroup_limit(
    write_cgroup_files, files, total_gb, available_gb
):
    write_cgroup_files(files)
    assert memory.get_total_bytes() == total_gb * GB
    assert memory.get_available_bytes() == available_gb * GB


@pytest.mark.parametrize(
    ("variables", "expected_bytes"),
    [
        ({"MEM_PER_NODE": "8192"}, 2**33),
        ({"MEM_PER_CPU": "2048", "CPUS_ON_NODE": "4"}, 2**33),
        ({"MEM_PER_NODE": "0"}, 64 * GB),
    ],
)
def test_get_total_and_available_bytes_are_capped_by_slurm_limit(
    write_cgroup_files, monkeypatch, variables, expected_bytes
):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory.get_total_bytes() == expected_bytes
    assert 0 < memory.get_available_bytes() < expected_bytes


def test_fit_raises_unavailable_above_cgroup_limit(write_cgroup_files):
    ERSCoR(iterations=1).fit(make_ratings_frame())
    write_cgroup_files({"cgroup": "0::/", "memory.max": GB, "memory.current": GB - 1000})
    with pytest.raises(Unavailable, match="GB is available"):
        ERSCoR(iterations=1).fit(make_ratings_frame())
