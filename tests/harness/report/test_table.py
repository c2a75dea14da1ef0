from scorbench.report.entries import make_text_entries
from scorbench.report.table import MODEL_COLUMN, Column, Table


def test_split_into_pages_preserves_columns_and_groups():
    columns = [MODEL_COLUMN, *(Column(str(index), f"Data {index // 3}") for index in range(60))]
    rows = [make_text_entries("model", *["0.1234"] * 60)]
    table = Table("wide", "Title", columns, rows, ["Note"], description="Description.")
    pages = table.split_into_pages()
    assert [column for page in pages for column in page.columns[1:]] == columns[1:]
    assert all(page.rows[0][0].text == "model" for page in pages)
    assert all(len(page.columns) % 3 == 1 for page in pages)
    assert pages[0].caption == "Title. Description."
    assert pages[1].name == "wide-part-2"
    assert pages[1].caption == "Title (continued)."
