"""Tests of the HTML report in Chromium, at desktop and phone widths."""

import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from scorbench.report.formats.html import render_html
from scorbench.report.formats.table_files import render_table_files
from synthetic_report import MARKUP_LABELS, MODEL_LABELS, make_dense_document

pytestmark = pytest.mark.system

DESKTOP_WIDTH = 1280
PHONE_WIDTH = 390
VIEWPORT_HEIGHT = 800
parametrize_width = pytest.mark.parametrize("width", [DESKTOP_WIDTH, PHONE_WIDTH])

# Returns a message for each figure that is clipped or too small, and each clipped or overlapping
# text element.
FIND_LAYOUT_ERRORS_SCRIPT = """() => [...document.querySelectorAll(".chart svg")].flatMap(svg => {
  const tolerance = 3.5;
  const frame = svg.getBoundingClientRect();
  const name = svg.closest("figure").id;
  const scale = frame.width / svg.viewBox.baseVal.width;
  const labels = [...svg.querySelectorAll("text:not([opacity='0'])")]
    .filter(element => element.textContent)
    .map(element => ({ text: element.textContent, box: element.getBoundingClientRect() }));
  const isClipped = box => box.left < frame.left - 1 || box.right > frame.right + 1
    || box.top < frame.top - tolerance || box.bottom > frame.bottom + tolerance;
  const hasOverlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > tolerance;

  const errors = [];
  if (frame.left < 0 || frame.right > innerWidth) errors.push(`${name} exceeds the viewport`);
  if (scale < 0.85) errors.push(`${name} is scaled to ${scale}`);
  labels.forEach(({ text, box }, index) => {
    if (isClipped(box)) errors.push(`${name}: ${text} is clipped`);
    for (const previous of labels.slice(0, index)) {
      if (hasOverlap(box, previous.box)) errors.push(`${name}: ${text} overlaps ${previous.text}`);
    }
  });
  return errors;
})"""
# Scrolls each table to its right end, and returns its state there.
SCROLL_TABLES_SCRIPT = """() => [...document.querySelectorAll(".scroll-container")].map(element => {
  element.scrollLeft = element.scrollWidth;
  const frame = element.getBoundingClientRect();
  const nameBoxes = [...element.querySelectorAll("td button")]
    .map(button => button.getBoundingClientRect());
  return {
    name: element.closest("figure").id,
    hasOverflow: element.scrollLeft > 0,
    hasScrollHint: element.previousElementSibling.checkVisibility(),
    hasVisibleNames: nameBoxes.every(box => box.left >= frame.left && box.right <= frame.right),
  };
})"""
# Returns the lowest WCAG contrast ratio of any line or text against a dark page background.
MIN_CONTRAST_SCRIPT = """() => {
  const weights = [0.2126, 0.7152, 0.0722];
  const getOffsetLuminance = color => color.match(/[\\d.]+/g).slice(0, 3)
    .map((channel, index) => weights[index] * ((channel / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, term) => sum + term) + 0.05;
  const targets = [
    ["#curves .mark-line path", "stroke"], ["svg text", "fill"], ["td, p, a", "color"],
  ];
  const luminances = targets.flatMap(([selector, property]) =>
    [...document.querySelectorAll(selector)]
      .map(element => getOffsetLuminance(getComputedStyle(element)[property])));
  const backgroundColor = getComputedStyle(document.body).backgroundColor;
  return Math.min(...luminances) / getOffsetLuminance(backgroundColor);
}"""
# A scroll event is dispatched in the frame after the scroll.
AWAIT_TWO_FRAMES_SCRIPT = """() => new Promise(resolve =>
  requestAnimationFrame(() => requestAnimationFrame(resolve)))"""
# Clicks without a preceding hover event, as on a touch screen.
TAP_SCRIPT = """([clientX, clientY]) => document.elementFromPoint(clientX, clientY)
  .dispatchEvent(new PointerEvent("click", { clientX, clientY, bubbles: true }))"""


@pytest.fixture(scope="module")
def dense_page_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("standalone") / "report.html"
    path.write_text(render_html(make_dense_document()), "utf-8")
    return path


@pytest.fixture
def open_page(browser_page):
    """A function that opens an HTML file at `path` with a viewport `width` in pixels.

    Teardown fails the test on any page error, or any request other than for an opened file.
    """
    opened_urls = []
    requested_urls = []
    errors = []
    browser_page.on("request", lambda request: requested_urls.append(request.url))
    browser_page.on("pageerror", errors.append)
    browser_page.on("console", lambda message: message.type == "error" and errors.append(message))

    def open_file(path, width=DESKTOP_WIDTH):
        opened_urls.append(path.as_uri())
        browser_page.set_viewport_size({"width": width, "height": VIEWPORT_HEIGHT})
        browser_page.goto(path.as_uri())
        browser_page.wait_for_selector("body[aria-busy=false]", timeout=120_000)
        return browser_page

    yield open_file
    assert errors == []
    assert requested_urls == opened_urls


def assert_legible_layout(page, width):
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(FIND_LAYOUT_ERRORS_SCRIPT) == []
    table_states = page.evaluate(SCROLL_TABLES_SCRIPT)
    for state in table_states:
        assert state["hasScrollHint"] == state["hasOverflow"], state
        assert state["hasVisibleNames"], state
    if width == PHONE_WIDTH:
        assert any(state["hasOverflow"] for state in table_states)


def get_model_labels(page):
    return page.locator("#scores td button").all_inner_texts()


def scroll_to_marker(page, marker):
    """Scroll `marker` into view, and return its center in viewport coordinates."""
    marker.scroll_into_view_if_needed()
    page.evaluate(AWAIT_TWO_FRAMES_SCRIPT)  # A pending scroll event would hide the tooltip.
    box = marker.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def download_file(page, block_name, link_text):
    with page.expect_download() as download:
        page.locator(f"#{block_name}").get_by_role("link", name=link_text).click()
    return download.value.suggested_filename, download.value.path().read_bytes().decode()


@parametrize_width
def test_html_report_renders_all_blocks_without_external_requests_or_clipping(
    full_report, markup_report, open_page, tmp_path, width
):
    for report in (full_report, markup_report):
        path = shutil.copyfile(report.output_directory / "report.html", tmp_path / "copy.html")
        page = open_page(path, width)
        assert page.locator(".chart svg").count() == len(report.document.figures)
        assert page.locator("table").count() == len(report.document.tables)
        assert_legible_layout(page, width)


def test_html_report_shows_markup_in_labels_as_literal_text(markup_report, open_page):
    page = open_page(markup_report.output_directory / "report.html")
    buttons = page.locator("#rmse td button")
    assert sorted(buttons.all_inner_texts()) == sorted(MARKUP_LABELS)
    for label in MARKUP_LABELS:
        buttons.get_by_text(label, exact=True).click()
        expect(page.locator("#selection-status")).to_contain_text(label)
        marker = page.locator("#error-density .mark-symbol path[opacity='1']").last
        page.mouse.move(*scroll_to_marker(page, marker))
        expect(page.locator("#vg-tooltip-element.visible")).to_contain_text(label)
        page.get_by_text("Show all").click()
    assert page.evaluate("window.ran") is None
    assert page.locator("b").count() == 0


@parametrize_width
def test_html_report_renders_22_models_without_clipped_or_overlapping_labels(
    dense_page_path, open_page, width
):
    page = open_page(dense_page_path, width)
    assert_legible_layout(page, width)
    for figure_name in ("curves", "categories"):
        assert set(MODEL_LABELS) <= set(page.locator(f"#{figure_name} text").all_text_contents())


def test_viewport_resize_rerenders_figures(dense_page_path, open_page):
    page = open_page(dense_page_path)
    page.set_viewport_size({"width": PHONE_WIDTH, "height": VIEWPORT_HEIGHT})
    page.wait_for_selector("#scores .scroll-hint:visible")
    page.wait_for_selector("body[aria-busy=false]")
    assert_legible_layout(page, PHONE_WIDTH)


@parametrize_width
def test_tooltip_shows_exact_values_within_viewport(dense_page_path, open_page, width):
    page = open_page(dense_page_path, width)
    position = scroll_to_marker(page, page.locator("#curves .mark-symbol path").last)
    if width == PHONE_WIDTH:
        page.evaluate(TAP_SCRIPT, position)
    else:
        page.mouse.move(*position)
    tooltip = page.locator("#vg-tooltip-element.visible")
    assert tooltip.inner_text() == f"{MODEL_LABELS[-1]}\nUpdates: 12,345,678\nRMSE: 1.22346"
    box = tooltip.bounding_box()
    assert box["x"] >= 0
    assert box["x"] + box["width"] <= width


def test_model_selection_highlights_every_table_and_figure(dense_page_path, open_page):
    page = open_page(dense_page_path)
    opaque_lines = page.locator("#curves .mark-line path[opacity='1']")
    pressed_buttons = page.locator("td button[aria-pressed=true]")
    expect(opaque_lines).to_have_count(2 * len(MODEL_LABELS))
    page.locator("#scores").get_by_text(MODEL_LABELS[3], exact=True).click()
    expect(opaque_lines).to_have_count(2)
    page.locator("#curves").get_by_text(MODEL_LABELS[5], exact=True).click()
    page.locator("#categories").get_by_text(MODEL_LABELS[7], exact=True).click()
    expect(opaque_lines).to_have_count(6)
    expect(pressed_buttons).to_have_text([MODEL_LABELS[3], MODEL_LABELS[5], MODEL_LABELS[7]])
    # Three categories in each of four panels, plus the legend symbol, which is not a model.
    expect(page.locator("#categories .mark-symbol path[opacity='1']")).to_have_count(3 * 4 + 1)
    expect(page.locator("#ratings .mark-rect path[opacity='1']")).to_have_count(3)
    page.get_by_text("Show all").click()
    expect(opaque_lines).to_have_count(2 * len(MODEL_LABELS))
    expect(pressed_buttons).to_have_count(0)


def test_header_click_sorts_numerically_with_missing_values_last(dense_page_path, open_page):
    page = open_page(dense_page_path)
    header = page.locator("#scores th", has_text="Change")
    # The first model has no change, and the others fall from +1,000 to −1,000.
    missing_label, *descending_labels = MODEL_LABELS
    expected_orders = [
        [*reversed(descending_labels), missing_label],
        [*descending_labels, missing_label],
        MODEL_LABELS,
    ]
    for expected_labels in expected_orders:
        header.click()
        assert get_model_labels(page) == expected_labels
    page.locator("#scores th button", has_text="Model").press("Enter")
    assert get_model_labels(page) == [MODEL_LABELS[-1], *MODEL_LABELS[:-1]]


def test_download_links_return_table_and_figure_files_without_report_directory(
    dense_page_path, open_page
):
    page = open_page(dense_page_path)
    expected_files = render_table_files(make_dense_document())
    for link_text, file_name in (("LaTeX", "scores.tex"), ("CSV", "scores.csv")):
        expected = (file_name, expected_files[f"tables/{file_name}"])
        assert download_file(page, "scores", link_text) == expected
    file_name, svg = download_file(page, "curves", "SVG")
    assert file_name == "curves.svg"
    assert set(MODEL_LABELS) <= set(ElementTree.fromstring(svg).itertext())


def test_html_report_has_contrast_ratio_of_at_least_4_in_dark_mode(
    dense_page_path, open_page, browser_page
):
    browser_page.emulate_media(color_scheme="dark")
    assert open_page(dense_page_path).evaluate(MIN_CONTRAST_SCRIPT) >= 4
