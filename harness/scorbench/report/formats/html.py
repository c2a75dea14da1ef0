"""The report as a self-contained HTML page, whose figures Vega renders in the browser."""

from importlib.metadata import version
from zlib import crc32

import vl_convert
from jinja2 import Environment, PackageLoader, StrictUndefined

from scorbench.data.file_cache import load_cached_bytes
from scorbench.report.document import Document
from scorbench.report.formats.table_files import render_table_files
from scorbench.report.formats.vega.figures import build_figure_spec
from scorbench.report.table import Table
from scorbench.report.text_format import replace_control_characters


def render_html(document: Document) -> str:
    """Render `document` as one HTML page with embedded CSS, scripts, figures and table files.

    Args:
        document: The report's content.
    """
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_sanitize_output,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    figure_specs = {
        figure.name: build_figure_spec(figure, has_tooltips=True) for figure in document.figures
    }
    return environment.get_template("report.html.jinja").render(
        document=document,
        caption_labels=document.caption_labels,
        pinned_column_indices={
            table.name: _get_pinned_column_index(table) for table in document.tables
        },
        script_data={"figureSpecs": figure_specs, "tableFiles": render_table_files(document)},
        vega_bundle=_load_vega_bundle() if document.figures else "",
        vega_version=vl_convert.get_vega_version(),
    )


def _sanitize_output(value: object) -> object:
    # Not `isinstance`: `Markup` is a subclass of `str`, and contains scripts that must not change.
    return replace_control_characters(value) if type(value) is str else value


def _get_pinned_column_index(table: Table) -> int:
    """Return the index of the model name column of `table`, or 0 if it has none.

    That column remains visible during horizontal scrolling.
    """
    return next((index for index, column in enumerate(table.columns) if column.has_model_names), 0)


def _load_vega_bundle() -> str:
    """Return Vega's JavaScript bundle from the file cache, building it on a cache miss.

    Building the bundle takes as long as rendering all figures.
    """
    entry_point = "window.vegaEmbed = vegaEmbed"
    cache_key = f"scripts/vega-{version('vl-convert-python')}-{crc32(entry_point.encode()):08x}.js"
    bundle = load_cached_bytes(
        cache_key, lambda: vl_convert.javascript_bundle(entry_point).encode()
    )
    return bundle.decode()
