import csv

from scorbench.report.formats.table_files import render_csv_table
from synthetic_report import make_score_table


def test_render_csv_table_separates_numbers_spreads_and_marks():
    table = make_score_table(model_labels=["=1+2", "b", "c"])
    header, *rows = csv.reader(render_csv_table(table).splitlines())
    assert header[:3] == ["Settings", "Model", "Change"]
    assert header[3:6] == ["Data 0: RMSE", "Data 0: RMSE (spread)", "Data 0: RMSE (mark)"]
    assert [row[:6] for row in rows] == [
        ["default", "'=1+2", "", "0.8", "0.0012", ""],
        ["default", "b", "1000", "0.81", "0.0012", "†"],
        ["default", "c", "900", "0.82", "0.0012", ""],
    ]
