"""The serialization of a run as MLflow tags and parameters."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import mlflow.entities as mlflow

from scorbench.analysis.windows import format_window_bounds
from scorbench.evaluation.hashing import hash_json
from scorbench.evaluation.record import FAILED, FINISHED, SKIPPED, Run
from scorbench.tracking.location import StoreError
from scorbench_models import InputError

FORMAT_VERSION = 3
MAX_VALUE_LENGTH = 4000  # Every MLflow store accepts tags and parameters of 5,000 characters.
MAX_NAME_LENGTH = 240
MLFLOW_STATUSES = {FINISHED: "FINISHED", FAILED: "FAILED", SKIPPED: "KILLED"}
# The UI can edit and delete tags, but not parameters or artifacts. Therefore the tags have a
# checksum and a backup file, and runs are looked up by a parameter, absent in format 1.
CHECKSUM_TAG = "checksum"
TAGS_FILE = "tags.json"
RUN_KEY_PARAM = "run_key"
PRIMARY_METRIC_PREFIX = "Test "  # Marks the copies of the primary metrics that the UI sorts first.
COMMON_PARAMS = ("dataset", "algorithm", "seed", "fold", "threads", "trials")
# Formats 1 and 2 recorded the experiments and sweeps of a run in tags with these prefixes.
EXPERIMENT_TAG_PREFIX = "experiment."
SWEEP_TAG_PREFIX = "sweep."


class StoredField(NamedTuple):
    """The mapping of one tag to an attribute of `Run`.

    Attributes:
        attribute: The name of the attribute.
        is_json: Whether the tag contains JSON instead of plain text.
    """

    attribute: str
    is_json: bool


# The keys are tag names, which belong to the stored format: renaming an attribute keeps its tag.
RUN_TAGS = {
    "dataset": StoredField("dataset", is_json=False),
    "dataset_label": StoredField("dataset_label", is_json=False),
    "source": StoredField("source_hash", is_json=False),
    "reading": StoredField("read_options", is_json=True),
    "fingerprint": StoredField("fingerprint", is_json=False),
    "credit": StoredField("credit", is_json=False),
    "synthetic": StoredField("is_synthetic", is_json=True),
    "protocol": StoredField("protocol", is_json=True),
    "split": StoredField("split", is_json=False),
    "seed": StoredField("seed", is_json=True),
    "fold": StoredField("fold", is_json=True),
    "algorithm": StoredField("algorithm", is_json=False),
    "label": StoredField("label", is_json=False),
    "note": StoredField("note", is_json=False),
    "settings": StoredField("settings", is_json=True),
    "changed": StoredField("changed_settings", is_json=True),
    "tuning": StoredField("tuning", is_json=True),
    "reads_time": StoredField("reads_time", is_json=True),
    "key": StoredField("key", is_json=False),
    "threads": StoredField("threads", is_json=True),
    "extras": StoredField("extras", is_json=True),
    "cutoffs": StoredField("cutoffs", is_json=True),
    "extra_code": StoredField("extra_code_hashes", is_json=True),
    "outside": StoredField("is_external", is_json=True),
    "versions": StoredField("versions", is_json=True),
    "status": StoredField("status", is_json=False),
    "reason": StoredField("reason", is_json=False),
    "tuned": StoredField("tuned_settings", is_json=True),
    "at_edge": StoredField("settings_at_bounds", is_json=True),
    "implementation": StoredField("implementation", is_json=False),
    "remarks": StoredField("remarks", is_json=True),
    "definitions": StoredField("metric_definitions", is_json=True),
    "used_at": StoredField("used_at", is_json=True),
}


def encode_tags(run: Run) -> dict[str, str]:
    """Return the tags from which `run` can be decoded, including their checksum.

    Args:
        run: The run to store.
    """
    tags = {}
    for tag_name, field in RUN_TAGS.items():
        value = getattr(run, field.attribute)
        tags[tag_name] = json.dumps(value) if field.is_json else value[:MAX_VALUE_LENGTH]
    return tags | {CHECKSUM_TAG: hash_json(tags)}


def decode_tags(tags: Mapping[str, str]) -> dict[str, Any]:
    """Return the decoded values of `tags`, keyed by tag name.

    Args:
        tags: The tags of an MLflow run. Those that are not in `RUN_TAGS` are ignored.
    """
    return {
        tag_name: json.loads(tags[tag_name]) if field.is_json else tags[tag_name]
        for tag_name, field in RUN_TAGS.items()
        if tag_name in tags
    }


def build_run(mlflow_run: mlflow.Run, tag_values: Mapping[str, Any]) -> Run:
    """Build a `Run` without artifacts from `mlflow_run` and `tag_values`.

    Args:
        mlflow_run: The source of the id and the metrics.
        tag_values: The decoded tags, by tag name.

    Raises:
        StoreError: If a key of `RUN_TAGS` is missing from `tag_values`.
    """
    run_id = mlflow_run.info.run_id
    if missing_names := sorted(RUN_TAGS.keys() - tag_values.keys()):
        raise StoreError(f"Run {run_id} is corrupt: missing tags {', '.join(missing_names)}.")
    attributes = {field.attribute: tag_values[tag_name] for tag_name, field in RUN_TAGS.items()}
    metrics = {
        name: value
        for name, value in mlflow_run.data.metrics.items()
        if not name.startswith(PRIMARY_METRIC_PREFIX)
    }
    return Run(id=run_id, metrics=metrics, **attributes)


def encode_params(run: Run) -> dict[str, Any]:
    """Return the MLflow parameters by which runs are looked up, filtered and compared.

    Args:
        run: The run to store.
    """
    return {
        "dataset": run.dataset,
        "algorithm": run.algorithm,
        "seed": run.seed,
        "fold": run.fold,
        "threads": run.threads,
        "trials": run.tuning.get("trials", 0),
        **run.protocol,
        **format_window_bounds(run),
        **{f"algorithm.{name}": value for name, value in run.params.items()},
        RUN_KEY_PARAM: run.key,
    }


def is_evaluation_run(mlflow_run: mlflow.Run) -> bool:
    """Return whether `mlflow_run` encodes a `Run`, unlike a manifest, a summary or a user's run.

    Args:
        mlflow_run: Any run of the experiment.
    """
    return mlflow_run.data.params.keys() >= {*COMMON_PARAMS, "split", "k_core"}


def has_valid_checksum(tags: Mapping[str, str]) -> bool:
    """Return whether the `CHECKSUM_TAG` of `tags` equals the hash of its tags in `RUN_TAGS`.

    Args:
        tags: The tags of a run of format 2 or later.
    """
    run_tags = {name: value for name, value in tags.items() if name in RUN_TAGS}
    if tags.get(CHECKSUM_TAG) == hash_json(run_tags):
        return True
    # The checksum of format 2 also covers the membership tags.
    prefixes = (EXPERIMENT_TAG_PREFIX, SWEEP_TAG_PREFIX)
    membership_tags = {name: value for name, value in tags.items() if name.startswith(prefixes)}
    return tags.get(CHECKSUM_TAG) == hash_json(run_tags | membership_tags)


def check_format_version(version: str, run_id: str) -> None:
    """Check that this release supports the stored format `version` of a run or a manifest.

    Args:
        version: The stored format version. A value that is not a number is accepted.
        run_id: The MLflow run id, for the error message.

    Raises:
        InputError: If `version` exceeds `FORMAT_VERSION`.
    """
    if version.isdecimal() and int(version) > FORMAT_VERSION:
        raise InputError(
            f"Run {run_id} has format version {version}, but this scorbench supports versions "
            f"up to {FORMAT_VERSION}. Upgrade scorbench to open these results."
        )


def sanitize_name(name: str) -> str:
    """Replace invalid characters in `name` with "_", and truncate it to `MAX_NAME_LENGTH`.

    One invalid character would make MLflow reject a whole `log_batch` call.

    Args:
        name: The name of a metric or a parameter.
    """
    return re.sub(r"[^\w./ -]", "_", name)[:MAX_NAME_LENGTH]
