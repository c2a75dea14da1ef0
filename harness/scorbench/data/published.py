"""Named data sets, which are read from the publisher's archive or its extracted directory."""

import csv
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import override

import numpy as np

from scorbench.data.assembly import create_dataset
from scorbench.data.cache import load_cached_dataset
from scorbench.data.dataset import Dataset, Source
from scorbench.data.download import download_file
from scorbench.data.locations import format_manual_download_hint, locate_dataset
from scorbench.data.reader import ReadOptions, read_files
from scorbench.data.reading.files import InputFile
from scorbench.data.reading.workbook import read_sheets
from scorbench_models.data.ids import IdVocabulary
from scorbench_models.data.ratings import Ratings, Scale
from scorbench_models.runtime.errors import InputError, Unavailable

JESTER_SCALE = Scale(-10, 10)
JESTER_UNRATED_VALUE = 99


@dataclass(frozen=True, kw_only=True)
class Published(Source):
    """A data set that is read from `SCORBENCH_DATA`, or downloaded if it is absent there.

    Attributes:
        address: The publisher's download URL, if there is one.
        mirrors: Fallback URLs, which are tried in order if the download fails.
        sha256: The expected checksum of the download, from any URL.
        archive: The file name of the download, if it is a zip archive.
        folders: The possible names of the extracted directory.
        files: The rating files. A second file is the predefined test set.
        test_pairs: A file with the subset of the ratings that is the predefined test set.
        titles: A file of item ids and titles.
        titles_encoding: The text encoding of `titles`.
        scale: The minimum and maximum rating. None if the third column contains counts.
        size: The published number of ratings. None skips this check.
    """

    address: str | None = None
    mirrors: tuple[str, ...] = ()
    sha256: str | None = None
    archive: str | None = None
    folders: tuple[str, ...]
    files: tuple[str, ...]
    test_pairs: str | None = None
    titles: str | None = None
    titles_encoding: str = "utf-8"
    scale: tuple[float, float] | None
    size: int | None = None

    @override
    def load(self) -> Dataset:
        dataset_path = self._locate_or_download()
        file_names = [name for name in (*self.files, self.test_pairs, self.titles) if name]
        files_by_name = _find_dataset_files(dataset_path, file_names)
        missing_names = [name for name in self.files if name not in files_by_name]
        if missing_names:
            raise InputError(
                f"{dataset_path} does not contain {missing_names[0]}, which {self.label} requires. "
                "Replace or delete it."
            )
        input_paths = sorted({file.path for file in files_by_name.values()})
        return load_cached_dataset(self, input_paths, lambda: self._parse_files(files_by_name))

    def _locate_or_download(self) -> Path:
        if dataset_path := locate_dataset(self.archive, self.folders, self.files):
            return dataset_path
        hint = format_manual_download_hint(self.files)
        if not self.address:
            raise Unavailable(f"{self.label} has no public download URL: {hint}.")
        file_name = self.archive or f"{self.folders[0]}/{self.files[0]}"
        download_file([self.address, *self.mirrors], self.sha256, file_name)
        if dataset_path := locate_dataset(self.archive, self.folders, self.files):
            return dataset_path
        raise Unavailable(f"The download of {self.label} contains only {file_name}: {hint}.")

    def _parse_files(self, files_by_name: dict[str, InputFile]) -> Dataset:
        rating_sets = [self._read_ratings(files_by_name[name]) for name in self.files]
        rating_count = sum(map(len, rating_sets))
        if self.size is not None and rating_count != self.size:
            raise InputError(
                f"{files_by_name[self.files[0]]} has {rating_count:,} ratings, but {self.label} "
                f"has {self.size:,}. Replace the file, or disable this check with "
                "dataset.size=null."
            )
        dataset = create_dataset(rating_sets[0], ReadOptions.repeats, *rating_sets[1:])
        if self.test_pairs in files_by_name:
            test = self._read_ratings(files_by_name[self.test_pairs])
            dataset = replace(dataset, test_mask=_compute_test_mask(dataset.ratings, test))
        if self.titles in files_by_name:
            titles = _read_titles(files_by_name[self.titles], self.titles_encoding)
            dataset = replace(dataset, titles=titles)
        return dataset

    def _read_ratings(self, file: InputFile) -> Ratings:
        if self.scale is None:
            options = ReadOptions(user=1, item=2, rating=False, weight=3)
        else:
            options = ReadOptions(rating=3, scale=self.scale)
        return Ratings.from_converted(read_files([file], options), options)


@dataclass(frozen=True, kw_only=True)
class Jester(Published):
    """A Jester workbook, with a row per user: a rating count and then a cell per joke.

    Cells contain a rating in -10..10, or 99 for "not rated". The ratings are rescaled to 1..5, the
    scale on which the SCoR papers report.
    """

    @override
    def _read_ratings(self, file: InputFile) -> Ratings:
        (sheet,) = read_sheets(str(file), file.read_content(), 1).values()
        try:
            matrix = np.array(sheet, dtype=np.float64)[:, 1:]
        except (ValueError, IndexError) as error:
            raise InputError(f"{file} is not a numeric Jester matrix: {error}") from error
        user_indices, item_indices = np.nonzero(matrix != JESTER_UNRATED_VALUE)
        user_count, item_count = matrix.shape
        ratings = Ratings(
            user_indices.astype(np.int32),
            item_indices.astype(np.int32),
            JESTER_SCALE.to_common(matrix[user_indices, item_indices]).astype(np.float32),
            IdVocabulary(np.arange(user_count) + 1),
            IdVocabulary(np.arange(item_count) + 1),
            declared_scale=Scale.from_bounds(self.scale),
        )
        return ratings.compact_ids()


def _find_dataset_files(dataset_path: Path, file_names: list[str]) -> dict[str, InputFile]:
    """Return the `file_names` found in the directory or zip at `dataset_path`, keyed by name."""
    if dataset_path.is_dir():
        paths = {name: dataset_path / name for name in file_names}
        return {name: InputFile(path) for name, path in paths.items() if path.is_file()}
    try:
        with zipfile.ZipFile(dataset_path) as archive:
            members = {PurePosixPath(member).name: member for member in archive.namelist()}
    except zipfile.BadZipFile as error:
        raise InputError(
            f"{dataset_path} is truncated or is not a zip archive. Replace or delete it."
        ) from error
    return {name: InputFile(dataset_path, members[name]) for name in file_names if name in members}


def _compute_test_mask(ratings: Ratings, test: Ratings) -> np.ndarray:
    """Return a mask of the rows of `ratings` whose user-item pair is also in `test`."""
    user_indices = ratings.user_ids.get_indices(test.user_ids.values)[test.users]
    item_indices = ratings.item_ids.get_indices(test.item_ids.values)[test.items]
    pair_keys = user_indices.astype(np.int64) * ratings.n_items + item_indices
    is_known = (user_indices >= 0) & (item_indices >= 0)
    return np.isin(ratings.get_pair_keys(), pair_keys[is_known])


def _read_titles(file: InputFile, encoding: str) -> dict[str, str]:
    """Return titles keyed by item id, from the first two fields of the MovieLens item `file`."""
    lines = str(file.read_content(), encoding, errors="replace").split("\n")
    suffix = PurePosixPath(file.name).suffix
    if suffix == ".csv":
        rows = list(csv.reader(lines[1:]))
    else:
        rows = [line.split("::" if suffix == ".dat" else "|") for line in lines]
    return {row[0]: row[1].strip() for row in rows if len(row) > 1}
