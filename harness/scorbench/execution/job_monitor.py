"""Monitoring of submitit jobs, and diagnosis of a job that ended without a result.

submitit learns a Slurm job's state only from `sacct`, which needs an accounting database and may
never list a task that was cancelled while pending. `squeue` works on every cluster.
"""

import os
import pickle
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scorbench.evaluation.record import Run

if TYPE_CHECKING:
    from submitit import Job

MIN_POLL_SECONDS = 0.5
MAX_POLL_SECONDS = 30.0  # A cluster's controller is shared, so polling backs off.
COMMAND_TIMEOUT_SECONDS = 120
# A network file system may expose a result file this long after its job has ended.
RESULT_DELAY_SECONDS = 60.0

UNLISTED = "UNLISTED"
COMPLETED = "COMPLETED"
# The states in which a job has terminated, and the cause that each implies if it has no result.
FINAL_STATES = {
    "TIMEOUT": "exceeded hydra.launcher.timeout_min. Increase it, or set a time_limit below it",
    "OUT_OF_MEMORY": "exceeded its memory limit. Increase hydra.launcher.mem_gb",
    "CANCELLED": "was cancelled",
    "PREEMPTED": "was preempted",
    "DEADLINE": "was terminated at its Slurm deadline",
    "NODE_FAIL": "was terminated by a node failure",
    "BOOT_FAIL": "failed because its node did not boot",
    "FAILED": "failed",
    COMPLETED: "completed without writing a result file",
    UNLISTED: "is not listed by squeue and has no result file, so it was probably cancelled",
}

# Returns the state of each job that the scheduler lists, or None if it cannot be reached.
StateReader = Callable[[Sequence["Job[Run]"]], Mapping[str, str] | None]


@dataclass(frozen=True)
class LostJob:
    """A job that ended without a result.

    Attributes:
        cause: The explanation, which becomes the `reason` of the failed run.
    """

    cause: str


def wait_for_jobs(
    jobs: Sequence[Job[Run]], read_states: StateReader
) -> Iterator[tuple[int, Run | LostJob]]:
    """Yield each job's index and outcome, in completion order.

    Args:
        jobs: The submitted jobs.
        read_states: Queries the scheduler for the states of the pending jobs.
    """
    pending_jobs = dict(enumerate(jobs))
    end_times: dict[int, float] = {}
    started_at = time.monotonic()
    while pending_jobs:
        # States are read before results, so that a job that ends in between is not lost.
        states = read_states(list(pending_jobs.values()))
        for index, job in list(pending_jobs.items()):
            state = None if states is None else states.get(job.job_id, UNLISTED)
            if job.paths.result_pickle.exists():
                yield index, _read_result(pending_jobs.pop(index))
            elif state not in FINAL_STATES:
                end_times.pop(index, None)  # It may have been requeued.
            elif index not in end_times:
                end_times[index] = time.monotonic()
            elif time.monotonic() - end_times[index] >= _get_result_delay(job, state):
                yield index, _diagnose_lost_job(pending_jobs.pop(index), state)
        if pending_jobs:
            elapsed_seconds = time.monotonic() - started_at
            time.sleep(min(MIN_POLL_SECONDS + elapsed_seconds / 10, MAX_POLL_SECONDS))


def read_slurm_states(jobs: Sequence[Job[Run]], cluster_name: str | None) -> dict[str, str] | None:
    """Return the state of each job that Slurm lists, by job id; or None if `squeue` fails.

    Args:
        jobs: The pending jobs. `sacct` is queried for those that `squeue` no longer lists.
        cluster_name: The value of Slurm's `--clusters`, or None for the local cluster.
    """
    cluster_flags = [f"--clusters={cluster_name}"] if cluster_name else []
    # With --jobs, an id that Slurm has purged would be indistinguishable from an outage.
    flags = ["--all", "--array", "--states=all", f"--user={os.getuid()}", "--format=%i|%T"]
    states = _query_states("squeue", *flags, *cluster_flags)
    if states is None:
        return None
    unlisted_jobs = [job for job in jobs if job.job_id not in states]
    lost_job_ids = [job.job_id for job in unlisted_jobs if not job.paths.result_pickle.exists()]
    if lost_job_ids and shutil.which("sacct"):
        flags = ["--parsable2", "--format=JobID,State", f"--jobs={','.join(lost_job_ids)}"]
        accounting_states = _query_states("sacct", *flags, *cluster_flags) or {}
        # The accounting database can lag, and list a job that has ended as running.
        for job_id, state in accounting_states.items():
            if state in FINAL_STATES:
                states.setdefault(job_id, state)
    return states


def read_local_states(jobs: Sequence[Job[Run]]) -> dict[str, str]:
    """Return the Slurm state that each `submitit_local` job is in unless it has a result.

    Args:
        jobs: The pending jobs.
    """
    return {job.job_id: "FAILED" if job.done() else "RUNNING" for job in jobs}


def _query_states(*command: str) -> dict[str, str] | None:
    """Return the `ID|STATE` lines that `command` prints as a dict, or None if it fails."""
    # These variables are a user's default filters, which could hide a job.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        output = subprocess.check_output(
            [*command, "--noheader"],
            env=environment,
            text=True,
            stderr=subprocess.DEVNULL,
            timeout=COMMAND_TIMEOUT_SECONDS,
        )
    except subprocess.SubprocessError:
        return None
    return dict(re.findall(r"^(\S+)\|(\w+)", output, re.MULTILINE))


def _get_result_delay(job: Job[Run], state: str) -> float:
    """Return the seconds to wait for the result file of `job`, which has ended in `state`."""
    may_have_completed = state == COMPLETED or (state == UNLISTED and job.paths.stdout.exists())
    return RESULT_DELAY_SECONDS if may_have_completed else 0.0


def _read_result(job: Job[Run]) -> Run | LostJob:
    if not job.exception():
        return job.result()
    # submitit's exception has the traceback only inside its message, but the result file has it.
    _, traceback_text = pickle.loads(job.paths.result_pickle.read_bytes())
    return LostJob(_format_cause(job, "failed", traceback_text.strip().splitlines()[-1]))


def _diagnose_lost_job(job: Job[Run], state: str) -> LostJob:
    log_paths = [path for path in (job.paths.stderr, job.paths.stdout) if path.exists()]
    log_text = log_paths[0].read_text(errors="replace") if log_paths else ""
    log_lines = log_text.strip().splitlines()
    # slurmstepd's lines are the most specific. srun and submitit only report the task's exit.
    slurm_lines = [line for line in log_lines if line.startswith("slurmstepd")]
    task_lines = [line for line in log_lines if not line.startswith(("srun:", "submitit "))]
    detail = (slurm_lines or task_lines or log_lines or [""])[-1]
    return LostJob(_format_cause(job, FINAL_STATES[state], detail))


def _format_cause(job: Job[Run], summary: str, detail: str) -> str:
    sentences = [f"Job {job.job_id} {summary}."]
    if detail:
        sentences.append(f"Last log message: {detail.strip().rstrip('.')}.")
    if job.paths.stdout.exists():
        sentences.append(f"The logs are in {job.paths.folder}")
    return " ".join(sentences)
