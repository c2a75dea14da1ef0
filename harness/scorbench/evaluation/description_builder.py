"""Conversion of a spec to its run's description and key."""

import platform
from dataclasses import fields, replace
from importlib.metadata import version

from scorbench.data.dataset import Source
from scorbench.data.synthetic import Synthetic
from scorbench.evaluation.description import RunDescription
from scorbench.evaluation.hashing import hash_json
from scorbench.evaluation.spec import Config, Spec
from scorbench.fingerprint.object_hash import to_json_compatible
from scorbench.tuning.search_space import resolve_threshold_bounds
from scorbench_models.base.relevance import DEFAULT_RELEVANCE_THRESHOLD

# Recorded with each run, but not part of its key.
RUNTIME_VERSIONS = {"scorbench": version("scorbench"), "python": platform.python_version()}


def build_description(spec: Spec) -> RunDescription:
    """Return the description of a run, including its key.

    Args:
        spec: The run's request. The key covers the fingerprint and versions in its `preflight`.
    """
    algorithm = spec.algorithm
    preflight = spec.preflight
    protocol_settings = spec.protocol.get_settings()
    if _has_custom_threshold(spec):
        protocol_settings["relevant_from"] = spec.relevant_from
        # Threshold-dependent defaults stay unresolved: they depend on the train set's scale.
        settings = algorithm.settings
    else:
        settings = algorithm.default_threshold_settings
    order_settings = {"raw_order": True} if spec.uses_raw_order else {}
    needs_lists = spec.needs_lists
    extras = []
    if spec.annotations:
        extras.append("annotations")
    if needs_lists:
        extras.append("top_n")
    description = RunDescription(
        dataset=spec.dataset,
        dataset_label=spec.source.label,
        source_hash=hash_json(repr(spec.source)),
        read_options=_get_changed_read_options(spec.source),
        fingerprint=preflight.fingerprint,
        credit=spec.source.credit,
        is_synthetic=isinstance(spec.source, Synthetic),
        protocol=protocol_settings,
        split=spec.protocol.split.describe(),
        seed=spec.seed,
        fold=spec.fold,
        algorithm=algorithm.name,
        label=algorithm.label,
        note=algorithm.note,
        settings=settings | order_settings,
        changed_settings=algorithm.changed_settings | order_settings,
        tuning=_describe_tuning(spec),
        reads_time=algorithm.model.reads_time,
        threads=spec.threads or 1,
        extras=extras,
        cutoffs=list(spec.cutoffs) if needs_lists else [],
        extra_code_hashes=preflight.extra_code_hashes,
        versions=preflight.versions | RUNTIME_VERSIONS,
    )
    class_name = type(algorithm.model).__name__
    key = hash_json(
        [description.configuration_key, class_name, preflight.fingerprint, preflight.versions]
    )
    return replace(description, key=key)


def _has_custom_threshold(spec: Spec) -> bool:
    return spec.relevant_from is not None and spec.preflight.has_ratings


def _describe_tuning(spec: Spec) -> Config:
    if not spec.tuning.space:
        return {}
    options = dict(spec.tuning.options)
    if not _has_custom_threshold(spec):
        options["space"] = resolve_threshold_bounds(options["space"], DEFAULT_RELEVANCE_THRESHOLD)
    metric_selection = spec.metric_selection
    if not metric_selection.has_default_tuning_metric:
        options["objective"] = metric_selection.tuning_metric.name
    return options


def _get_changed_read_options(source: Source) -> Config:
    read_options = getattr(source, "options", None)
    if not read_options:
        return {}
    changed_options = {
        option.name: getattr(read_options, option.name)
        for option in fields(read_options)
        if getattr(read_options, option.name) != option.default
    }
    return to_json_compatible(changed_options)
