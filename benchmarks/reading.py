"""The read time of each format, beside the fastest library's read plus the encoding of its ids.

Plain text is compared with PyArrow's read of the same ratings as CSV, and every other format with
a library that reads the same file.
"""

import gzip
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from scorbench.data.reader import read_ratings
from scorbench.data.synthetic import Synthetic
from scorbench_models import Ratings
from timing import create_parser, get_netflix_shape, time_interleaved

WORKBOOK_ROW_COUNT = 100_000
REPETITIONS = 4


def to_arrow_table(ratings: Ratings) -> pa.Table:
    """Return `ratings` as a table, with random timestamps."""
    rng = np.random.default_rng(0)
    timestamps = rng.integers(900_000_000, 1_500_000_000, len(ratings), dtype=np.int32)
    columns = [ratings.users + 1, ratings.items + 1, ratings.values, timestamps]
    return pa.table(columns, names=["user", "item", "rating", "timestamp"])


def write_text(
    table: pa.Table, path: Path, separator: str = ",", header: str | None = None
) -> Path:
    if header is None:
        header = separator.join(table.column_names) + "\n"
    with path.open("wb") as file:
        file.write(header.encode())
        for batch in table.to_batches(1_000_000):
            buffer = pa.BufferOutputStream()
            pyarrow.csv.write_csv(batch, buffer, pyarrow.csv.WriteOptions(include_header=False))
            file.write(buffer.getvalue().to_pybytes().replace(b",", separator.encode()))
    return path


def write_formats(table: pa.Table, directory: Path) -> dict[str, tuple[Path, int]]:
    """Write `table` in each format, and return each file's path and row count."""
    row_count = len(table)
    csv_path = write_text(table, directory / "ratings.csv")
    gzip_path = directory / "ratings.csv.gz"
    with csv_path.open("rb") as csv_file, gzip.open(gzip_path, "wb", 6) as gzip_file:
        shutil.copyfileobj(csv_file, gzip_file)
    user_count, item_count = (int(table[name].to_numpy().max()) for name in ("user", "item"))
    matrix_header = "%%MatrixMarket matrix coordinate real general\n"
    matrix_header += f"{user_count} {item_count} {row_count}\n"
    matrix_path = write_text(table.select(range(3)), directory / "ratings.mtx", " ", matrix_header)
    pyarrow.parquet.write_table(table, directory / "ratings.parquet")
    sheet = table[:WORKBOOK_ROW_COUNT]
    sheet.to_pandas().to_excel(directory / "ratings.xlsx", index=False)
    return {
        "CSV": (csv_path, row_count),
        "::": (write_text(table, directory / "ratings.dat", "::", ""), row_count),
        "tabs": (write_text(table, directory / "ratings.tsv", "\t"), row_count),
        "Matrix Market": (matrix_path, row_count),
        "gzip": (gzip_path, row_count),
        "Parquet": (directory / "ratings.parquet", row_count),
        "runs of spaces": (write_text(table, directory / "ratings.txt", "  "), row_count),
        "Excel": (directory / "ratings.xlsx", len(sheet)),
    }


def read_with_pyarrow(read: Callable[[Path], pa.Table], path: Path) -> object:
    table = read(path)
    return table, table["user"].dictionary_encode(), table["item"].dictionary_encode()


def read_with_pandas(read: Callable[..., pd.DataFrame], path: Path, **options: str) -> object:
    frame = read(path, **options)
    return frame, frame["user"].factorize(), frame["item"].factorize()


REFERENCE_READERS = {
    "CSV": ("PyArrow, CSV", partial(read_with_pyarrow, pyarrow.csv.read_csv)),
    "gzip": ("PyArrow, gzip", partial(read_with_pyarrow, pyarrow.csv.read_csv)),
    "Parquet": ("PyArrow, Parquet", partial(read_with_pyarrow, pyarrow.parquet.read_table)),
    "runs of spaces": ("pandas, C parser", partial(read_with_pandas, pd.read_csv, sep=r"\s+")),
    "Excel": ("pandas, calamine", partial(read_with_pandas, pd.read_excel, engine="calamine")),
}


def compare_read_times(directory: Path, rating_count: int) -> None:
    ratings = Synthetic(**get_netflix_shape(rating_count)).load().ratings
    files_by_format = write_formats(to_arrow_table(ratings), directory)
    print(f"\n{'':16}{'ratings':>12}{'seconds':>9}{'reference':>11}{'ratio':>7}")
    for format_name, (path, row_count) in files_by_format.items():
        reference_format = format_name if format_name in REFERENCE_READERS else "CSV"
        reference_name, read_reference = REFERENCE_READERS[reference_format]
        reference_path, _ = files_by_format[reference_format]
        tasks = {
            "scorbench": partial(read_ratings, path),
            "reference": partial(read_reference, reference_path),
        }
        seconds, reference_seconds = time_interleaved(tasks, REPETITIONS).values()
        print(
            f"{format_name:16}{row_count:12,}{seconds:9.3f}{reference_seconds:11.3f}"
            f"{seconds / reference_seconds:7.2f}  {reference_name}",
            flush=True,
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--ratings", type=int, nargs="+", default=[100_000, 10_000_000])
    rating_counts = parser.parse_args().ratings
    print(f"Threads: {pa.cpu_count()}")
    for rating_count in rating_counts:
        with TemporaryDirectory() as directory:
            compare_read_times(Path(directory), rating_count)


if __name__ == "__main__":
    main()
