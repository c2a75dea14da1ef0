"""Excel and OpenDocument workbooks."""

import zipfile

import openpyxl
import pytest

from scorbench.data.reader import read_ratings
from scorbench_models import InputError

CSV_CONTENT = b"user,item,rating\na,x,1\nb,y,2\n"


def write_workbook(tmp_path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


SHEET_ROWS = [["user", "item", "rating"], [7, "x", 1], [], ["007", "x", "2,5"]]


def test_read_ratings_reads_opendocument_sheet(tmp_path, to_triples):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = ("".join(map(cell.format, line.split(","))) for line in CSV_CONTENT.decode().split())
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    assert to_triples(read_ratings(tmp_path / "a.ods")) == [("a", "x", 1), ("b", "y", 2)]


def test_read_ratings_selects_sheet_with_ratings(tmp_path, to_triples):
    path = write_workbook(tmp_path, notes=[["Read me"]] * 9, data=[["Title"], *SHEET_ROWS])
    assert to_triples(read_ratings(path)) == [("7", "x", 1), ("007", "x", 2.5)]


def test_read_ratings_requires_sheet_option_for_two_rating_sheets(tmp_path):
    path = write_workbook(tmp_path, old=SHEET_ROWS, new=[*SHEET_ROWS, [8, "y", 3]])
    with pytest.raises(InputError, match=r"'new', 'old'.*read\.sheet"):
        read_ratings(path)
    assert len(read_ratings(path, sheet="new")) == len(read_ratings(path, sheet=3)) == 3
    with pytest.raises(InputError, match="Did you mean new"):
        read_ratings(path, sheet="neww")


def test_read_ratings_rejects_invalid_largest_sheet_despite_valid_summary_sheet(tmp_path):
    data_rows = [["who", "what", "much"], *[[i, i, i % 5] for i in range(20)]]
    path = write_workbook(tmp_path, data=data_rows, summary=[["mean", "all", 3], ["max", "all", 5]])
    with pytest.raises(InputError, match="'who', 'what', 'much'"):
        read_ratings(path)


def test_read_ratings_reports_sheet_and_row_of_invalid_cell(tmp_path):
    with pytest.raises(InputError, match="sheet 'data', row 5: the rating is ''"):
        read_ratings(write_workbook(tmp_path, data=[*SHEET_ROWS, [8, "y", None]]))


def test_read_ratings_rejects_oversized_sheet_before_loading(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "user"
    workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="17,179,869,184 cells"):
        read_ratings(tmp_path / "a.xlsx")
