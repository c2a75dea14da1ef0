"""The reading of an external program's output, and the selection of each split's rows from it."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from scorbench.data.reader import read_pairs
from scorbench.external.recomputation import ExportedTask
from scorbench.external.split_manifest import SplitManifest
from scorbench_models import InputError
from scorbench_models.data.parsing.errors import ReadOptionError

_TASK_PLACEHOLDER = "{exclude_seen}"


class Submission(NamedTuple):
    """An external program's output for one split and task.

    Attributes:
        rows: The columns user, item, and either prediction or rank.
        source_name: The file, and the window or fold within it, for error messages.
    """

    rows: pd.DataFrame
    source_name: str

    @property
    def has_lists(self) -> bool:
        """Whether the rows are top-N lists, as opposed to predicted ratings."""
        return "rank" in self.rows


class SubmissionReader:
    """A reader of the files that answer one or more splits.

    A column of the file, or a placeholder in its path, tells the splits apart.

    Args:
        path_template: The path, in which `{window}`, `{fold}`, `{seed}` and `{exclude_seen}` are
            replaced by their values.
        manifests: The manifests of the splits to score.
    """

    def __init__(self, path_template: Path, manifests: Collection[SplitManifest]) -> None:
        self._path_template = str(path_template)
        coordinates = pd.DataFrame([manifest.coordinates for manifest in manifests])
        self._required_columns = [
            name
            for name in coordinates
            if coordinates[name].nunique() > 1 and f"{{{name}}}" not in self._path_template
        ]
        # A file of all windows is valid for one window, too.
        self._columns = list(
            dict.fromkeys([*self._required_columns, *coordinates.columns.intersection(["window"])])
        )
        self._cached_path: Path | None = None
        self._cached_rows = pd.DataFrame()

    def read_submission(self, task: ExportedTask) -> Submission:
        """Return the rows for one split and task.

        Args:
            task: A task of one of the splits.

        Raises:
            InputError: If the file is invalid, or has no rows for the split.
        """
        coordinates = task.manifest.coordinates
        task_text = str(task.spec.protocol.excludes_seen).lower()
        path_text = self._path_template.replace(_TASK_PLACEHOLDER, task_text)
        for name, value in coordinates.items():
            path_text = path_text.replace(f"{{{name}}}", str(value))
        path = Path(path_text)
        if path != self._cached_path:
            self._cached_rows = self._read_file(path, task)
            self._cached_path = path
        rows = self._cached_rows
        selectors = []
        for name in rows.columns.intersection(self._columns):
            rows = rows[rows[name] == coordinates[name]].drop(columns=name)
            selectors.append(f"{name} {coordinates[name]}")
        if rows.empty:
            raise InputError(
                f"{path} has no rows for {', '.join(selectors)}. Add them, or pass the directory "
                "of a single split."
            )
        return Submission(rows, f"{path} ({', '.join(selectors)})" if selectors else str(path))

    def _read_file(self, path: Path, task: ExportedTask) -> pd.DataFrame:
        try:
            rows = read_pairs(path, ("prediction", "rank", *self._columns), timestamp=False)
        except ReadOptionError as error:
            raise InputError(
                f"{error} scorbench score takes no read options, so change the file instead."
            ) from error
        if ("rank" in rows) == ("prediction" in rows):
            raise InputError(
                f"{path} must have user, item and exactly one of the columns prediction and rank."
            )
        if "prediction" in rows and not task.manifest.has_test_pairs:
            cause = "The data is implicit feedback, with no ratings to predict"
            if task.split.train.rated:
                cause = "The split was exported with top_n=true, so it has no pairs to predict"
            raise InputError(f"{cause}. {path} must have the columns user, item and rank.")
        for name in self._required_columns:
            if name not in rows:
                raise InputError(
                    f"The directory has several {name}s, but {path} has no column {name}. Add that "
                    f"column, or pass a path with a placeholder, such as 'output-{{{name}}}.csv', "
                    "or pass the directory of a single split."
                )
        if "window" in rows:
            window_count = task.spec.protocol.split.n_folds
            invalid_values = rows["window"][~rows["window"].isin(range(1, window_count + 1))]
            if len(invalid_values):
                raise InputError(
                    f"{path} has the window {invalid_values.iloc[0]:g}, but the windows are "
                    f"numbered from 1 to {window_count}."
                )
        return rows
