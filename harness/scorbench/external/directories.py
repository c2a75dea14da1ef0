"""The directory layout of an export: one directory for each seed, and each fold or window."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scorbench.data.splits import Rolling
from scorbench.evaluation.spec import Spec
from scorbench.external.split_manifest import MANIFEST_FILE, SplitManifest, read_manifest
from scorbench_models import InputError

WINDOW_PREFIX = "window-"
SEED_PREFIX = "seed-"
# The locations of the splits within a directory. Only the first pattern with a match is used.
_LAYOUT_PATTERNS = (f"{WINDOW_PREFIX}*", f"{SEED_PREFIX}*/{WINDOW_PREFIX}*", f"{SEED_PREFIX}*")


def assign_directories(specs: Sequence[Spec], output_directory: Path) -> list[Path]:
    """Return the directory of each of `specs`.

    Args:
        specs: The specs of one export, with their final splits.
        output_directory: The directory of a single split, or the parent of several.

    Raises:
        InputError: If two specs have the same seed and fold.
    """
    has_several_seeds = len({spec.seed for spec in specs}) > 1
    directories = []
    for spec in specs:
        split = spec.protocol.split
        seed_name = f"{SEED_PREFIX}{spec.seed}"
        if isinstance(split, Rolling):
            parent = output_directory / seed_name if has_several_seeds else output_directory
            directories.append(parent / f"{WINDOW_PREFIX}{spec.fold + 1}")
        elif split.n_folds > 1:
            directories.append(output_directory / f"{seed_name}-fold-{spec.fold}")
        else:
            directories.append(output_directory / seed_name if len(specs) > 1 else output_directory)
    has_several_protocols = len({(spec.source, spec.protocol) for spec in specs}) > 1
    if has_several_protocols or len(set(directories)) < len(directories):
        raise InputError(
            "scorbench split accepts one data set and one protocol, but the overrides give "
            "several. Only seed may be a list."
        )
    return directories


def find_splits(directory: Path) -> dict[Path, SplitManifest]:
    """Return the manifest of each split of an export, by directory and in order of seed and fold.

    Args:
        directory: The directory of one split, or the parent of several.

    Raises:
        InputError: If it has no split, or the splits of several exports.
    """
    if manifest := read_manifest(directory):
        return {directory: manifest}
    for pattern in _LAYOUT_PATTERNS:
        manifests = _read_manifests(list(directory.glob(pattern)))
        if not manifests:
            continue
        first_path, *other_paths = manifests
        for path in other_paths:
            if manifests[path].request != manifests[first_path].request:
                raise InputError(
                    f"{first_path} and {path} were exported with different arguments. Score each "
                    "of them by itself."
                )
        return manifests
    raise InputError(
        f"{directory} has no {MANIFEST_FILE}. Pass a directory that scorbench split wrote."
    )


def check_overwrite(split_directory: Path, file_names: Sequence[str]) -> None:
    """Raise `InputError` if one of `file_names` exists, and an export did not write it.

    Args:
        split_directory: The directory of a split that is about to be written.
        file_names: The files of that split, other than its manifest.
    """
    manifest = read_manifest(split_directory)
    exported_names = [MANIFEST_FILE, *manifest.table_files] if manifest else []
    for name in (MANIFEST_FILE, *file_names):
        if name not in exported_names and (split_directory / name).exists():
            raise InputError(
                f"{split_directory / name} exists, and scorbench did not write it. Pass another "
                "output directory with --out."
            )


def remove_replaced_splits(
    output_directory: Path, split_directories: Sequence[Path], is_backtest: bool
) -> None:
    """Delete the files of the earlier splits that a program could mistake for a new export's.

    These are the splits in `split_directories`, every window, and any single split where a
    backtest is now written. Other seeds are kept, as is each file that no export wrote.

    Args:
        output_directory: The directory of the new export.
        split_directories: The directories of its splits.
        is_backtest: Whether those are windows.
    """
    directories = list(split_directories)
    for pattern in _LAYOUT_PATTERNS[:2]:
        directories += output_directory.glob(pattern)
    if is_backtest:
        directories += [output_directory, *(directory.parent for directory in split_directories)]
    for directory, manifest in _read_manifests(directories).items():
        for name in (*manifest.table_files, MANIFEST_FILE):
            (directory / name).unlink(missing_ok=True)
        if directory != output_directory and directory not in split_directories:
            with suppress(OSError):  # It is not empty.
                directory.rmdir()


def _read_manifests(directories: Sequence[Path]) -> dict[Path, SplitManifest]:
    manifests = {
        directory: manifest for directory in directories if (manifest := read_manifest(directory))
    }
    return dict(sorted(manifests.items(), key=lambda entry: (entry[1].seed, entry[1].fold)))
