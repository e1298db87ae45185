const COLOURS = ["#0b62c4", "#d55e00", "#00875f", "#a8459a", "#8a6d00", "#3a9fd1", "#5b6472"];
const SYMBOLS = ["circle", "diamond", "square", "triangle-up", "cross", "triangle-down"];
const REACH = 24; // pixels from a point at which it is chosen: about a fingertip
const LABEL_GAP = 15; // pixels from a point to the middle of its label

function sortOnClick(heading) {
  const compare = (a, b) => (a && b && !isNaN(a - b) ? a - b : a.localeCompare(b, "en", { numeric: true }));
  const text = (row) => row.cells[heading.cellIndex].textContent;
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    body.append(...[...body.rows].sort((a, b) => sign * compare(text(a), text(b))));
  });
}
document.querySelectorAll("thead th").forEach(sortOnClick);

// Each point gains its `row` in the table and, once drawn, its `mark` in the plot.
const points = JSON.parse(document.getElementById("points").textContent);
const plot = document.getElementById("plot");
const table = document.getElementById("variants");
const groups = [...new Set(points.map((point) => point.group))].sort();
const pointsOf = (group) => points.filter((point) => point.group === group);
const bySpeed = [...points].sort((a, b) => a.speed - b.speed);
let lit = null;

function traces() {
  const frontier = points.filter((point) => point.onFrontier);
  const place = (some) => ({ x: some.map((point) => point.speed), y: some.map((point) => point.bleu) });
  const line = { ...place(frontier), mode: "lines", line: { color: "#7b8696", width: 1.5, dash: "dot" }, showlegend: false };
  return [line, ...groups.map((group, index) => {
    const some = pointsOf(group);
    const color = COLOURS[index % COLOURS.length];
    const tails = { symmetric: false, array: some.map(() => 0), arrayminus: some.map((point) => point.speed - point.typicalSpeed) };
    return {
      ...place(some),
      name: group.replace(/&/g, "&amp;").replace(/</g, "&lt;"), // Plotly reads tags in names
      mode: "markers",
      marker: { color, symbol: SYMBOLS[index % SYMBOLS.length], size: some.map((point) => (point.onFrontier ? 13 : 9)), opacity: 0.9, line: { color: "#fff", width: 1 } },
      error_x: { ...tails, color: `${color}40`, thickness: 1.5, width: 0 },
    };
  })];
}

function layout() {
  const axis = (text) => ({ title: { text, standoff: 6 }, gridcolor: "#e9edf2", zeroline: false, automargin: true });
  const isWide = bySpeed.at(-1).speed > 8 * bySpeed[0].speed;
  return {
    font: { family: "system-ui, sans-serif", size: 13, color: "#4d5868" },
    margin: { l: 40, r: 16, t: 8, b: 36 },
    xaxis: { ...axis("sentences a second"), tickformat: ",~r", ...(isWide && { type: "log", dtick: "D2" }) },
    yaxis: axis("BLEU"),
    showlegend: groups.length > 1 && groups.length <= COLOURS.length,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  };
}

function centre(point) {
  const box = point.mark.getBoundingClientRect();
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

// A point is labelled with its row's number, where there is room. The most important come first.
function labels() {
  const taken = points.map(centre);
  const frame = plot.querySelector(".gridlayer").getBoundingClientRect();
  const isFree = (spot) => spot.x > frame.left + 8 && spot.x < frame.right + 4 && spot.y > frame.top + 4 && spot.y < frame.bottom - 8
    && taken.every((other) => Math.abs(other.x - spot.x) >= (other.isLabel ? 24 : 14) || Math.abs(other.y - spot.y) >= (other.isLabel ? 18 : 13));
  const ships = (point) => point.row.classList.contains("ship");
  const importance = (point) => 2 * ships(point) + point.onFrontier;
  return [...points].sort((a, b) => importance(b) - importance(a)).flatMap((point) => {
    const { x, y } = centre(point);
    const spot = [[0, -1], [1, 0], [1, -1], [0, 1], [-1, -1]]
      .map(([right, down]) => ({ x: x + right * LABEL_GAP, y: y + down * LABEL_GAP, isLabel: true }))
      .find(isFree);
    if (!spot) return [];
    taken.push(spot);
    return {
      x: plot.layout.xaxis.type === "log" ? Math.log10(point.speed) : point.speed,
      y: point.bleu,
      xshift: spot.x - x,
      yshift: y - spot.y,
      text: importance(point) ? `<b>${point.place}</b>` : `${point.place}`,
      font: { size: 12, color: importance(point) ? "#1c2430" : "#4d5868" },
      showarrow: false,
    };
  });
}

function light(point) {
  lit = point;
  for (const each of points) {
    for (const element of [each.mark, each.row]) {
      element.classList.toggle("lit", each === point);
      element.setAttribute("tabindex", each === (point || points[0]) ? 0 : -1);
    }
  }
  if (point) document.getElementById("reading").textContent = describe(point);
}

function describe(point) {
  const speed = point.speed.toLocaleString("en", { maximumFractionDigits: point.speed < 100 ? 1 : 0 });
  return `${point.place}. ${point.name}: BLEU ${point.bleu.toFixed(2)}, ${speed} sentences a second`;
}

// Only the table scrolls: the page must not move under the pointer.
function lightAndReveal(point) {
  light(point);
  const [frame, row] = [table, point.row].map((element) => element.getBoundingClientRect());
  const top = frame.top + table.querySelector("thead").offsetHeight;
  if (row.top < top || row.bottom > frame.bottom) table.scrollTop += row.top - (top + frame.bottom - row.height) / 2;
}

function chooseNearest(event) {
  const distance = (point) => Math.hypot(centre(point).x - event.clientX, centre(point).y - event.clientY);
  const nearest = points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
  if (distance(nearest) <= REACH) lightAndReveal(nearest);
}

function stepOnArrows(container, inOrder, elementOf) {
  container.addEventListener("keydown", (event) => {
    const sideways = container === plot ? { ArrowRight: 1, ArrowLeft: -1 } : {};
    const step = { ArrowDown: 1, ArrowUp: -1, ...sideways }[event.key];
    const order = inOrder(event.key in sideways);
    const index = order.findIndex((point) => elementOf(point) === event.target);
    if (!step || index < 0) return;
    event.preventDefault();
    if (order[index + step]) elementOf(order[index + step]).focus({ preventScroll: true });
  });
}

function findMarks() {
  const drawn = plot.querySelectorAll(".scatterlayer .trace:has(.point)");
  groups.forEach((group, index) => {
    const marks = drawn[index].querySelectorAll(".point");
    pointsOf(group).forEach((point, at) => {
      point.mark = marks[at];
      point.mark.dataset.place = point.place;
      point.mark.setAttribute("role", "img");
      point.mark.setAttribute("aria-label", describe(point));
      point.mark.onfocus = () => lightAndReveal(point);
    });
  });
  light(lit);
}

async function draw() {
  // Static, so that a finger on the plot still scrolls the page.
  await Plotly.newPlot(plot, traces(), layout(), { staticPlot: true });
  findMarks();
  const fixed = (name) => ({ [`${name}.range`]: plot.layout[name].range });
  await Plotly.relayout(plot, { annotations: labels(), ...fixed("xaxis"), ...fixed("yaxis") });
  findMarks();
}

if (points.length) {
  for (const point of points) {
    point.row = table.querySelector(`tr[data-place="${point.place}"]`);
    for (const type of ["pointermove", "pointerdown"]) point.row.addEventListener(type, () => light(point));
    point.row.addEventListener("focus", () => lightAndReveal(point));
  }
  for (const type of ["pointermove", "pointerdown"]) plot.addEventListener(type, chooseNearest);
  stepOnArrows(plot, (isSideways) => (isSideways ? bySpeed : points), (point) => point.mark);
  stepOnArrows(table, () => [...points].sort((a, b) => a.row.rowIndex - b.row.rowIndex), (point) => point.row);
  new ResizeObserver(draw).observe(plot);
}
