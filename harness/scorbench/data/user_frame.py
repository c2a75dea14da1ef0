"""The data source for a DataFrame that the user supplies."""

from dataclasses import dataclass, field, fields, replace
from typing import override
from uuid import UUID, uuid4

import pandas as pd

from scorbench.data.assembly import assemble_dataset, check_inferred_scale
from scorbench.data.dataset import Dataset, Source
from scorbench.data.reading.options import ReadOptions
from scorbench_models.data.parsing.conversion import convert_table, select_frame_columns
from scorbench_models.data.parsing.errors import ReadOptionError
from scorbench_models.data.parsing.options import FrameOptions


@dataclass(frozen=True, kw_only=True)
class UserFrame(Source):
    """Ratings or implicit feedback in a DataFrame, parsed by the same rules as a file.

    Attributes:
        frame: One rating or interaction per row.
        test: A second frame, which contains the predefined test set.
        options: The read options for both frames. Those that apply only to files must be unset.
        needs_scale: Whether to reject ratings that cover only the top of a scale. It is false
            when `min_rating` makes the scale irrelevant.
    """

    frame: pd.DataFrame = field(repr=False, compare=False)
    test: pd.DataFrame | None = field(default=None, repr=False, compare=False)
    options: ReadOptions = field(default_factory=ReadOptions)
    needs_scale: bool = True
    # Replaces the frame in equality tests, and survives pickling. A frame is mutable, so two
    # sources that wrap the same frame are not considered equal.
    _identity: UUID = field(default_factory=uuid4, init=False, repr=False)

    @override
    def load(self) -> Dataset:
        _check_no_file_options(self.options)
        source_name = f"The DataFrame {self.label!r}"
        try:
            dataset = self._parse_frames(source_name)
        except ReadOptionError as error:
            raise ReadOptionError(
                f"{error} In Python, pass each read.NAME=VALUE in the read dict: "
                'compare(frame, read={"NAME": VALUE}).'
            ) from None
        if self.needs_scale:
            check_inferred_scale(dataset, source_name, "compare")
        return dataset

    def _parse_frames(self, source_name: str) -> Dataset:
        raw_train = select_frame_columns(self.frame, self.options, source_name)
        raw_test = None
        if self.test is not None:
            raw_test = select_frame_columns(self.test, self.options, "The test frame")
        train_table = convert_table(raw_train, self.options)
        test_table = None if raw_test is None else convert_table(raw_test, self.options)
        dataset = assemble_dataset(train_table, self.options, test_table)
        role_assignments = ", ".join(
            f"{role} = {self.frame.columns[index]!r}"
            for role, index in raw_train.column_indices.items()
        )
        return replace(dataset, notes=(f"{source_name}: {role_assignments}", *dataset.notes))


def _check_no_file_options(options: ReadOptions) -> None:
    frame_option_names = {option.name for option in fields(FrameOptions)}
    file_option_names = [
        option.name
        for option in fields(ReadOptions)
        if option.name not in frame_option_names and getattr(options, option.name) != option.default
    ]
    if not file_option_names:
        return
    message = f"read.{file_option_names[0]} applies only to files, but the data is a DataFrame."
    if file_option_names[0] == "matrix":
        message += " Convert the frame to one row per rating, for example with DataFrame.melt."
    raise ReadOptionError(message)
