"""The recomputation of exported splits from the original data, because no export has a test set."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scorbench.data.dataset import Dataset
from scorbench.data.train_test_split import TrainTestSplit
from scorbench.evaluation.spec import Spec
from scorbench.execution.preflight import bind_dataset
from scorbench.execution.protocol_resolver import ProtocolResolver
from scorbench.external.split_files import select_task
from scorbench.external.split_manifest import SplitManifest, hash_pairs
from scorbench_models import InputError


class ExportedTask(NamedTuple):
    """One exported split under one value of `exclude_seen`.

    Attributes:
        manifest: The manifest of the split.
        spec: The spec with the final protocol, and with the data set's fingerprint.
        split: The train set, the test set and any histories.
    """

    manifest: SplitManifest
    spec: Spec
    split: TrainTestSplit


class _Candidate(NamedTuple):
    """A way to recompute a split: a spec, its data, and the `k_core` that remains to be applied."""

    spec: Spec
    dataset: Dataset
    k_core: int


def recompute_tasks(manifests: Mapping[Path, SplitManifest]) -> Iterator[ExportedTask]:
    """Load the data once, and yield each task of each split.

    Args:
        manifests: The manifests of one export, by directory.

    Raises:
        InputError: If the data or a test set differs from that of the export.
    """
    first_manifest = next(iter(manifests.values()))
    planned_spec = first_manifest.request.plan_specs()[0]
    dataset = planned_spec.source.load()
    if first_manifest.is_format_1:
        candidates = _list_format_1_candidates(planned_spec, dataset)
    else:
        spec = ProtocolResolver(dataset).resolve_splits([planned_spec])[0]
        candidates = [_Candidate(spec, dataset, spec.protocol.k_core)]
    fingerprints = {candidate.dataset.fingerprint for candidate in candidates}
    for directory, manifest in manifests.items():
        if manifest.data_fingerprint not in fingerprints:
            raise InputError(
                f"The data has changed since {directory} was written. Export the split again."
            )
        for exclude_seen in manifest.test_pairs_hashes:
            yield _recompute_task(directory, manifest, exclude_seen, candidates)


def _list_format_1_candidates(planned_spec: Spec, dataset: Dataset) -> list[_Candidate]:
    """Return today's protocol, whose runs are comparable with new sweeps, and then format 1's.

    Format 1 had no default backtest, and merged repeats and applied `k_core` before any split. Its
    data set has another fingerprint, so a run on a different test set gets a column of its own.
    """
    planned_spec = replace(planned_spec, has_default_split=False)
    protocol = planned_spec.protocol
    (resolved_spec,) = ProtocolResolver(dataset).resolve_splits([planned_spec])
    pair_dataset = replace(dataset, events=None)
    return [
        _Candidate(resolved_spec, dataset, protocol.k_core),
        _Candidate(planned_spec, pair_dataset, protocol.k_core),
        _Candidate(planned_spec, protocol.filter_dataset(pair_dataset), k_core=0),
    ]


def _recompute_task(
    directory: Path, manifest: SplitManifest, exclude_seen: bool, candidates: list[_Candidate]
) -> ExportedTask:
    """Return the task from the first of `candidates` that reproduces the exported test set."""
    for spec, dataset, k_core in candidates:
        spec = select_task(replace(spec, seed=manifest.seed, fold=manifest.fold), exclude_seen)
        protocol = replace(spec.protocol, k_core=k_core)
        try:
            split = protocol.divide(dataset, spec.seed, spec.fold, with_events=False)
        except InputError:  # The export succeeded, so it used another protocol.
            continue
        if hash_pairs(split.test) == manifest.test_pairs_hashes[exclude_seen]:
            return ExportedTask(manifest, bind_dataset(spec, dataset), split)
    raise InputError(
        f"The overrides of {directory} now give another test set, because a config or scorbench "
        "has changed since it was written. Export the split again."
    )
