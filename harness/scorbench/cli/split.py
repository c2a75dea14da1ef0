"""The `scorbench split` command."""

import shlex
from argparse import Namespace

from scorbench.analysis.text_format import format_enumeration
from scorbench.api.external import export_splits
from scorbench.external.split_manifest import SplitManifest, read_manifest


def execute_command(args: Namespace) -> int:
    """Export each split, print the command that scores it, and return the exit status.

    Args:
        args: The parsed overrides, `--out`, `--data`, `--test` and `--config-dir`.
    """
    split_directories = export_splits(
        args.out,
        args.overrides,
        data=args.data,
        test=args.test,
        config_dir=args.config_dir,
        on_note=print,
    )
    for directory in split_directories:
        manifest = read_manifest(directory)
        assert manifest is not None
        period = f", for {manifest.window}" if manifest.window else ""
        print(f"Wrote {format_enumeration(manifest.table_files)} in {directory}{period}")
    assert manifest is not None
    scored_directory = split_directories[0].parent if manifest.window else split_directories[0]
    print(*_describe_expected_output(manifest), sep="\n")
    print(f"Then: scorbench score {shlex.quote(str(scored_directory))} FILE --name NAME")
    return 0


def _describe_expected_output(manifest: SplitManifest) -> list[str]:
    lines = ["Write user,item,rank for each user of test.csv."]
    if manifest.has_test_pairs:
        lines = [
            "Write user,item,prediction for each pair of test.csv, or user,item,rank for each "
            "user. For lists, export with top_n=true, which hides the test items."
        ]
    if manifest.window:
        lines.append(
            "Add the column window to FILE, or write a file for each window and pass a path such "
            "as 'output-{window}.csv'."
        )
    if len(manifest.test_pairs_hashes) > 1:
        lines.append(
            "FILE is scored under both tasks. To submit a file for each, put {exclude_seen} in the "
            "path: it is replaced by true and by false."
        )
    return lines
