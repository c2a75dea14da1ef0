// Names are inserted only through textContent and Vega data, so they are never parsed as markup.
const FIGURE_SCALE = 1.2; // The figures' font sizes are designed for print.
const RESIZE_DEBOUNCE_MS = 150;
const NEXT_SORT_ORDER = { null: "ascending", ascending: "descending", descending: null };
const SORT_SIGNS = { ascending: 1, descending: -1 };

const { figureSpecs, tableFiles } = JSON.parse(document.getElementById("report-data").textContent);
const selectionStatus = document.getElementById("selection-status");
const darkModeQuery = matchMedia("screen and (prefers-color-scheme: dark)");
const viewsByFigure = new Map();
const selectedNames = new Set();
let renderQueue = []; // The names of the figures that remain to be rendered.

function queryAll(selector, parent = document) {
  return [...parent.querySelectorAll(selector)];
}

// An empty result leaves the figure unchanged, so a figure without a selected model does not fade.
function getSelectedNames(figureName) {
  return figureSpecs[figureName].usermeta.selectableNames.filter((name) => selectedNames.has(name));
}

function highlightSelection() {
  for (const button of queryAll("td button")) {
    button.ariaPressed = selectedNames.has(button.textContent);
  }
  for (const [figureName, view] of viewsByFigure) {
    view.signal("selected_names", getSelectedNames(figureName)).runAsync();
  }
  selectionStatus.firstChild.textContent = `Selected: ${[...selectedNames].join(", ")}`;
  selectionStatus.hidden = !selectedNames.size;
}

function toggleSelection(name) {
  if (!selectedNames.delete(name)) selectedNames.add(name);
  highlightSelection();
}

function clearSelection() {
  selectedNames.clear();
  highlightSelection();
}

function embedFigure(container, figureName, signalValues = {}) {
  const spec = structuredClone(figureSpecs[figureName]);
  for (const signal of spec.signals) {
    if (signal.name in signalValues) signal.value = signalValues[signal.name];
  }
  const options = { mode: "vega", renderer: "svg", actions: false, defaultStyle: false };
  return vegaEmbed(container, spec, options);
}

async function renderFigure(figureName) {
  const container = document.getElementById(figureName).querySelector(".chart");
  const signalValues = {
    available_width: container.clientWidth / FIGURE_SCALE,
    is_interactive: true,
    is_dark_mode: darkModeQuery.matches,
    selected_names: getSelectedNames(figureName),
  };
  viewsByFigure.get(figureName)?.finalize();
  const { view } = await embedFigure(container, figureName, signalValues);
  viewsByFigure.set(figureName, view);
  view.addEventListener("click", (event, item) => {
    view.tooltip()(null, event, item, item?.tooltip); // Touch screens have no hover event.
    if (item?.selection_name) toggleSelection(item.selection_name);
  });
  const svg = container.querySelector("svg");
  svg.style.width = `${FIGURE_SCALE * svg.getAttribute("width")}px`;
}

function getViewportDistance(figureName) {
  return Math.abs(document.getElementById(figureName).getBoundingClientRect().top);
}

// Render one figure per task, nearest to the viewport first, so that the page stays responsive.
async function renderAllFigures() {
  const isRendering = renderQueue.length > 0;
  renderQueue = Object.keys(figureSpecs);
  if (isRendering) return;
  document.body.ariaBusy = true;
  while (renderQueue.length) {
    await new Promise((resolve) => setTimeout(resolve));
    // A call during the await replaces renderQueue, and this figure must then stay in the new one.
    const currentQueue = renderQueue.sort((a, b) => getViewportDistance(a) - getViewportDistance(b));
    await renderFigure(currentQueue[0]);
    currentQueue.shift();
  }
  document.body.ariaBusy = false;
}

function compareTextCells(firstCell, secondCell, sign) {
  return sign * firstCell.textContent.localeCompare(secondCell.textContent, "en", { numeric: true });
}

// Cells without a sort key come last in both directions.
function compareNumericCells(firstCell, secondCell, sign) {
  const firstKey = parseFloat(firstCell.dataset.sortKey);
  const secondKey = parseFloat(secondCell.dataset.sortKey);
  return isNaN(firstKey) - isNaN(secondKey) || sign * (firstKey - secondKey) || 0;
}

// Clicks on a header cycle through ascending, descending and the original row order.
function enableSorting(table) {
  const originalRows = queryAll("tbody tr", table);
  const headers = queryAll("thead tr:last-child th", table);
  headers.forEach((header, columnIndex) => header.addEventListener("click", () => {
    const sortOrder = NEXT_SORT_ORDER[header.ariaSort];
    for (const otherHeader of headers) otherHeader.ariaSort = null;
    header.ariaSort = sortOrder;
    const compareCells = header.matches(".number") ? compareNumericCells : compareTextCells;
    const compareRows = (a, b) =>
      compareCells(a.cells[columnIndex], b.cells[columnIndex], SORT_SIGNS[sortOrder]);
    table.tBodies[0].append(...(sortOrder ? originalRows.toSorted(compareRows) : originalRows));
  }));
}

async function exportSvg(figureName) {
  const { view } = await embedFigure(document.createElement("div"), figureName);
  return view.toSVG();
}

// Generate the file in the browser, because the page may be shared without its directory.
async function downloadFile(event) {
  event.preventDefault();
  const path = event.target.getAttribute("href");
  const fileContent = tableFiles[path] ?? (await exportSvg(event.target.closest("figure").id));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([fileContent]));
  link.download = path.split("/")[1];
  link.click();
}

function updateScrollHints() {
  for (const container of queryAll(".scroll-container")) {
    container.previousElementSibling.hidden = container.scrollWidth <= container.clientWidth;
  }
}

function hideTooltip() {
  document.getElementById("vg-tooltip-element")?.classList.remove("visible");
}

function observeWidth(element) {
  let previousWidth;
  let debounceTimer;
  const updateLayout = () => {
    updateScrollHints();
    renderAllFigures();
  };
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width === previousWidth) return;
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(updateLayout, previousWidth ? RESIZE_DEBOUNCE_MS : 0);
    previousWidth = contentRect.width;
  }).observe(element);
}

queryAll("table").forEach(enableSorting);
for (const link of queryAll("a[download]")) link.addEventListener("click", downloadFile);
for (const button of queryAll("td button")) {
  button.addEventListener("click", () => toggleSelection(button.textContent));
}
selectionStatus.lastChild.addEventListener("click", clearSelection);
addEventListener("scroll", hideTooltip);
darkModeQuery.addEventListener("change", renderAllFigures);
document.querySelector("details").open = matchMedia("(min-width: 64rem)").matches;
observeWidth(document.querySelector("main"));
