"""Merging of a previous run's optional measurements into the run that supersedes it.

Outside a sweep, only the newest run of a configuration is reported, so it must measure at least as
much as the previous run with the same key.
"""

from dataclasses import replace

from scorbench.evaluation.description import RunDescription
from scorbench.evaluation.metrics import NEW_USER_PREFIX, split_metric_name
from scorbench.evaluation.record import FINISHED, USERS_FILE, Run
from scorbench.evaluation.spec import Config, Spec


def merge_measurements(spec: Spec, previous_run: RunDescription) -> Spec:
    """Return a spec that also requests the extras and cutoffs of a previous run.

    Args:
        spec: The new request. Its key and tuning metric are preserved.
        previous_run: A run with the same key.
    """
    extra_flags: Config = dict.fromkeys(previous_run.extras, True)
    merged_spec = replace(spec, cutoffs=(*spec.cutoffs, *previous_run.cutoffs), **extra_flags)
    tuning_metric_name = spec.metric_selection.tuning_metric.name
    if merged_spec.metric_selection.tuning_metric.name == tuning_metric_name:
        return merged_spec
    return replace(merged_spec, objective=tuning_metric_name)


def merge_custom_metrics(run: Run, previous_run: Run) -> Run:
    """Return a run with the custom metrics that only a previous run has.

    Their values are copied, because their classes are not available to the new run.

    Args:
        run: The new run. It is returned unchanged unless it has finished.
        previous_run: A finished run with the same key.
    """
    if run.status != FINISHED:
        return run
    metric_values = {}
    definitions = {}
    code_hashes = {}
    for name, definition in previous_run.metric_definitions.items():
        base_name, _ = split_metric_name(name)
        if base_name not in run.extra_code_hashes:
            metric_values[name] = previous_run.metrics[name]
            if (new_user_name := NEW_USER_PREFIX + name) in previous_run.metrics:
                metric_values[new_user_name] = previous_run.metrics[new_user_name]
            definitions[name] = definition
            code_hashes[base_name] = previous_run.extra_code_hashes[base_name]
    if not metric_values:
        return run
    artifacts = dict(run.artifacts)
    if USERS_FILE in previous_run.artifacts:
        user_table = previous_run.read_table(USERS_FILE)
        if USERS_FILE in artifacts:
            copied_columns = user_table.filter(["user", *definitions])
            user_table = run.read_table(USERS_FILE).merge(copied_columns, on="user")
        artifacts[USERS_FILE] = user_table.to_parquet(index=False)
    return replace(
        run,
        metrics=metric_values | run.metrics,
        metric_definitions=definitions | run.metric_definitions,
        extra_code_hashes=code_hashes | run.extra_code_hashes,
        artifacts=artifacts,
    )
