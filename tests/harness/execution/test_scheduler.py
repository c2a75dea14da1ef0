from threading import Thread

import pytest

from commands import plan_specs
from polling import wait_until
from scorbench.execution.scheduler import ResourceScheduler, sort_longest_first

FIRST_DATASET_SPEC, SECOND_DATASET_SPEC = plan_specs("algorithm=p_mean", "dataset.seed=1,2")
TIMEOUT_SECONDS = 30


def create_spec(estimated_seconds, byte_count=0, base_spec=FIRST_DATASET_SPEC):
    return base_spec.with_preflight(estimated_seconds=estimated_seconds, estimated_bytes=byte_count)


def test_sort_longest_first_groups_short_runs_by_dataset():
    specs = [create_spec(estimated_seconds) for estimated_seconds in (1, 3, 20)]
    specs += [
        create_spec(estimated_seconds, base_spec=SECOND_DATASET_SPEC)
        for estimated_seconds in (2, 4, 50)
    ]
    actual_seconds = [spec.preflight.estimated_seconds for spec in sort_longest_first(specs)]
    assert actual_seconds == [50, 20, 3, 1, 4, 2]


def test_get_core_count_is_proportional_to_duration_and_grows_as_runs_finish():
    long_spec = create_spec(9)
    short_spec = create_spec(3)
    scheduler = ResourceScheduler(core_count=10, memory_bytes=1, run_count=2, worker_count=2)
    with scheduler.reserve_memory(long_spec, pytest.fail):
        with scheduler.reserve_memory(short_spec, pytest.fail):
            assert scheduler.get_core_count(long_spec) == 7
            assert scheduler.get_core_count(short_spec) == 3
        scheduler.record_completion()
        assert scheduler.get_core_count(long_spec) == 10


def test_get_core_count_is_one_while_other_runs_are_pending():
    spec = create_spec(9)
    scheduler = ResourceScheduler(core_count=2, memory_bytes=1, run_count=3, worker_count=2)
    with scheduler.reserve_memory(spec, pytest.fail):
        assert scheduler.get_core_count(spec) == 1


def test_reserve_memory_blocks_and_releases_core_until_memory_is_available():
    first_spec = create_spec(1, byte_count=6)
    second_spec = create_spec(1, byte_count=6)
    scheduler = ResourceScheduler(core_count=2, memory_bytes=10, run_count=2, worker_count=2)
    events = []

    def execute_second_run():
        with scheduler.reserve_memory(second_spec, lambda: events.append("second waits")):
            events.append("second starts")

    thread = Thread(target=execute_second_run, daemon=True)
    with scheduler.reserve_memory(first_spec, pytest.fail):
        thread.start()
        wait_until(lambda: scheduler.get_core_count(first_spec) == 2, TIMEOUT_SECONDS)
        events.append("first ends")
    thread.join(TIMEOUT_SECONDS)
    assert events == ["second waits", "first ends", "second starts"]
