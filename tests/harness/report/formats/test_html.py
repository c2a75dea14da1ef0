from scorbench.report.formats.html import render_html
from synthetic_report import make_dense_document


def test_render_html_returns_identical_page_with_unwritable_cache(tmp_path, monkeypatch):
    document = make_dense_document()
    expected = render_html(document)
    assert render_html(document) == expected
    (tmp_path / "file").touch()
    monkeypatch.setenv("SCORBENCH_CACHE", str(tmp_path / "file"))
    assert render_html(document) == expected
