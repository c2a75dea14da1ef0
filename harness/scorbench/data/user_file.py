"""The data source for a file or directory that the user supplies."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import override

from scorbench.data.assembly import assemble_dataset, check_inferred_scale
from scorbench.data.cache import load_cached_dataset
from scorbench.data.dataset import Dataset, Source
from scorbench.data.reader import ReadOptions, read_files
from scorbench.data.reading.files import InputFile, find_input_files

# Other formats are parsed about as fast as they could be hashed and loaded from the cache.
CACHED_SUFFIXES = {".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".bz2", ".xz"}


@dataclass(frozen=True, kw_only=True)
class UserFile(Source):
    """Ratings or implicit feedback in a file, or in a directory of shards.

    Attributes:
        path: The file or directory.
        test: A second file or directory, which contains the predefined test set.
        options: The read options for both paths.
        needs_scale: Whether to reject ratings that cover only the top of a scale. It is false
            when `min_rating` makes the scale irrelevant.
    """

    path: Path
    test: Path | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    needs_scale: bool = True

    @override
    def load(self) -> Dataset:
        train_files = find_input_files(self.path, self.options.member)
        test_files = find_input_files(self.test, self.options.member) if self.test else []
        all_files = [*train_files, *test_files]
        if any(Path(file.name).suffix.lower() in CACHED_SUFFIXES for file in all_files):
            input_paths = [file.path for file in all_files]
            return load_cached_dataset(
                self, input_paths, lambda: self._parse_files(train_files, test_files)
            )
        return self._parse_files(train_files, test_files)

    def _parse_files(self, train_files: list[InputFile], test_files: list[InputFile]) -> Dataset:
        train_table = read_files(train_files, self.options)
        test_table = read_files(test_files, self.options) if test_files else None
        dataset = assemble_dataset(train_table, self.options, test_table)
        if self.needs_scale:
            check_inferred_scale(dataset, str(self.path), "command_line")
        return dataset
