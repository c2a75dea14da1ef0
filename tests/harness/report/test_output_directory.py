from concurrent.futures import ThreadPoolExecutor

import pytest

from scorbench.report.output_directory import MANIFEST_FILE_NAME, replace_report
from scorbench_models import InputError
from synthetic_report import read_report_files


def test_replace_report_deletes_only_stale_report_files(tmp_path):
    replace_report(tmp_path, {"runs.csv": b"1", "tables/old.tex": b"1", "figures/old.svg": b"1"})
    user_files = {"notes.txt": b"x", "tables/user.tex": b"x", "figures/user.pdf": b"x"}
    for name, content in user_files.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / MANIFEST_FILE_NAME).open("a") as manifest:
        manifest.write("tables/../notes.txt\n")
    new_files = {"runs.csv": b"2", "tables/new.tex": b"2"}
    replace_report(tmp_path, new_files)
    assert read_report_files(tmp_path) == user_files | new_files


def test_replace_report_rejects_overwriting_user_file(tmp_path):
    (tmp_path / "report.pdf").write_bytes(b"a thesis")
    with pytest.raises(InputError, match=r"report\.pdf, .* not listed in \.scorbench-files"):
        replace_report(tmp_path, {"runs.csv": b"1", "report.pdf": b"1"})
    assert read_report_files(tmp_path) == {"report.pdf": b"a thesis"}


def test_replace_report_rejects_symlink_destination(tmp_path):
    output_directory = tmp_path / "report"
    link_target = tmp_path / "thesis.pdf"
    link_target.write_bytes(b"a thesis")
    replace_report(output_directory, {"report.pdf": b"1"})
    (output_directory / "report.pdf").unlink()
    (output_directory / "report.pdf").symlink_to(link_target)
    with pytest.raises(InputError, match=r"overwrite .*report\.pdf, which is a symbolic link"):
        replace_report(output_directory, {"report.pdf": b"2"})
    assert link_target.read_bytes() == b"a thesis"


def test_replace_report_is_atomic_under_concurrent_calls(tmp_path):
    reports = []
    for report_index in range(4):
        table_files = {f"tables/{report_index}-{index}.tex": b"" for index in range(30)}
        reports.append({"runs.csv": bytes([report_index]), **table_files})
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda files: replace_report(tmp_path, files), reports))
    assert read_report_files(tmp_path) in reports
