"use strict";
// Users' text reaches the page only through textContent and the canvas, so it is never markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const SHAPES = ["circle", "triangle", "rect", "rectRot"];
const PAGE = 15;

const rows = data.order.map((id) => {
  const row = { id };
  for (const [key, codes] of Object.entries(data.text)) row[key] = data.strings[codes[id]];
  row.words = Object.keys(data.text).map((key) => row[key]).join(" ").toLowerCase();
  for (const [key, values] of Object.entries(data.numbers)) row[key] = values[id];
  row.found = row.q_value != null && row.q_value <= data.found;
  return row;
});
const state = { shown: rows, page: 0, all: false, sort: null, selected: null };

function number(x) {
  if (x == null) return "";
  if (x !== 0 && Math.abs(x) < 1e-4) return x.toExponential(1).replace(/^-/, "−");
  const digits = Math.abs(x) < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return x.toLocaleString("en", digits).replace("-", "−");
}
const probability = (p) => (p === 0 ? "< 1e-300" : number(p));
const span = (low, high) => (low == null ? "" : `${number(low)} to ${number(high)}`);
const share = (x) => (x == null ? "" : `${number(Math.max(0, 100 * x))}%`);
const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));

// The table

const columns = [
  { key: "label", title: "Part", text: true, show: (row) => row.label || "whole composition" },
  { key: "effect", title: "Effect", text: true },
  ...data.varying.map((key) => ({ key, title: key[0].toUpperCase() + key.slice(1), text: true })),
  { key: "dose", title: "Dose", always: true },
  { key: "n_moving", title: "Samples", always: true },
  { key: "change", title: data.measure },
  { key: "low", title: `${data.level} interval`, show: (row) => span(row.low, row.high) },
  ...Object.entries({ p_value: "p", q_value: "q", p_adjusted: "Adjusted p" }).map(
    ([key, title]) => ({ key, title, show: (row) => probability(row[key]) })),
].filter(({ key }) => key in rows[0] || key === "change");

for (const column of columns) {
  column.header = add(byId("table").tHead.rows[0], "th", { scope: "col", className: column.text ? "text" : "" });
  add(column.header, "button", { textContent: column.title }).onclick = () => {
    state.sort = { column, sign: state.sort?.column === column ? -state.sort.sign : 1 };
    for (const other of columns) other.header.removeAttribute("aria-sort");
    column.header.ariaSort = state.sort.sign > 0 ? "ascending" : "descending";
    refresh();
  };
}

function refresh() {
  const terms = byId("search").value.toLowerCase().split(/\s+/);
  state.shown = rows.filter((row) => terms.every((term) => row.words.includes(term)));
  if (state.sort) {
    const { column: { key, text }, sign } = state.sort;
    const compare = text ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    state.shown.sort((a, b) => (a[key] == null) - (b[key] == null) || sign * compare(a[key], b[key]));
  }
  state.page = 0;
  drawTable();
  drawVolcano();
}

function drawTable() {
  const total = state.shown.length, size = state.all ? total : PAGE, first = state.page * size;
  const body = byId("table").tBodies[0];
  body.replaceChildren();
  for (const row of state.shown.slice(first, first + size)) {
    const line = add(body, "tr", { className: row.found ? "found" : "", ariaCurrent: row === state.selected });
    line.onclick = () => select(row, true);
    const filled = columns.filter((column) => !row.why || column.text || column.always);
    for (const { key, text, show } of filled) {
      const cell = add(line, "td", { className: text ? "text" : "" });
      const holder = key === "label" ? add(cell, "button") : cell;
      holder.textContent = show ? show(row) : text ? row[key] : number(row[key]);
    }
    if (row.why) add(line, "td", { colSpan: columns.length - filled.length, textContent: `No estimate: ${row.why}` });
  }
  const last = Math.min(first + size, total);
  byId("count").textContent = total ? `Rows ${number(first + 1)} to ${number(last)} of ${number(total)}` : "No row matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === total;
  for (const id of ["previous", "next", "all"]) byId(id).hidden = total <= PAGE;
}

byId("search").oninput = refresh;
byId("previous").onclick = () => { state.page--; drawTable(); };
byId("next").onclick = () => { state.page++; drawTable(); };
byId("all").onclick = () => { byId("all").ariaPressed = state.all = !state.all; refresh(); };
byId("back").onclick = (event) => {
  event.preventDefault();
  (document.querySelector('tr[aria-current="true"] button') ?? byId("search")).focus();
};
for (const link of document.querySelectorAll("a[data-row]")) {
  link.onclick = () => select(rows.find((row) => row.id === +link.dataset.row), true);
}

// The plots

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: "#333", locale: "en", devicePixelRatio: 2 });

function chart(id, datasets, x, y, options = {}) {
  Chart.getChart(id)?.destroy();
  const axis = (text) => ({ type: "linear", title: { display: true, text }, ticks: { maxRotation: 0 } });
  const legend = { labels: { usePointStyle: true, boxHeight: 7, filter: (item) => item.text } };
  return new Chart(id, {
    type: "scatter",
    data: { datasets },
    options: { scales: { x: axis(x), y: axis(y) }, ...options, plugins: { legend, tooltip: { enabled: false }, ...options.plugins } },
  });
}
const short = (text, most = 24) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

function drawVolcano() {
  const tested = rows.filter((row) => row.p_value != null);
  if ((byId("overview").hidden = tested.length < 2 || "dose" in rows[0])) return;
  const point = (row) => ({ x: row.change, y: -Math.log10(Math.max(row.p_value, 1e-300)), row });
  const effects = [...new Set(tested.sort((a, b) => a.id - b.id).map((row) => row.effect))];
  const visible = state.shown.filter((row) => row.p_value != null);
  const datasets = effects.map((effect, k) => {
    const colour = COLOURS[k % COLOURS.length];
    return {
      label: effect, data: visible.filter((row) => row.effect === effect).map(point),
      pointStyle: SHAPES[k % SHAPES.length], pointRadius: 4, pointHitRadius: 3, borderColor: colour,
      backgroundColor: ({ raw }) => (raw && !raw.row.found ? "transparent" : colour),
    };
  });
  const ring = visible.filter((row) => row === state.selected).map(point);
  datasets.push({ data: ring, pointRadius: 9, pointHoverRadius: 9, borderWidth: 2, borderColor: "#000", backgroundColor: "transparent" });
  const label = ({ raw: { row } }) =>
    `${short(row.label, 40)} (${["effect", ...data.varying].map((key) => row[key]).join(", ")}): ${number(row.change)}`;
  const outcome = data.varying.includes("outcome") ? "each outcome" : short(rows[0].outcome);
  chart("volcano", datasets, `${data.measure} (${outcome})`, "−log10 p", {
    interaction: { mode: "nearest", intersect: true },
    // Later, because selecting replaces the chart that is handling this click.
    onClick: (_, [hit]) => hit && setTimeout(select, 0, datasets[hit.datasetIndex].data[hit.index].row, true),
    plugins: { tooltip: { displayColors: false, callbacks: { label, title: () => "" } } },
  });
}

function drawDiagnostics(row, detail) {
  const bytes = atob(detail.points), count = bytes.length / 4;
  const value = (axis, k) => detail.low[axis] + detail.unit[axis] * bytes.charCodeAt(axis * count + k);
  const outcome = short(row.outcome, 20);
  [["naive", "L", outcome], ["adjusted", "Residual of L", `Residual of ${outcome}`]].forEach(([id, x, y], panel) => {
    const across = 2 * panel, up = across + 1, slope = detail.slopes[panel];
    const jitter = (k) => (detail.jump && !panel ? ((k * 0.618) % 1 - 0.5) * 0.3 : 0);
    const points = Array.from({ length: count }, (_, k) => ({ x: value(across, k) + jitter(k), y: value(up, k) }));
    const ends = [0, 255].map((level) => detail.low[across] + level * detail.unit[across]);
    const line = ends.map((x) => ({ x, y: detail.means[up] + slope * (x - detail.means[across]) }));
    chart(id, [
      { label: `slope ${number(slope)}`, data: line, showLine: true, pointRadius: 0, pointStyle: "line", borderColor: COLOURS[1] },
      { data: points, pointRadius: 2, borderWidth: 0, backgroundColor: `${COLOURS[0]}70` },
    ], x, y, { events: [] });
  });
  const [low, high] = detail.range, words = data.overlap[+detail.jump];
  chart("overlap", detail.overlap.map((bins, k) => ({
    label: words.sets[k], showLine: true, stepped: true, pointRadius: 0, pointStyle: "line",
    borderColor: COLOURS[k], borderWidth: 2, borderDash: k ? [4, 2] : [],
    data: [...bins, bins.at(-1)].map((tenths, b) => ({ x: low + (b * (high - low)) / bins.length, y: tenths / 10 })),
  })), words.axis, "% of samples", { events: [] });
  byId("step").textContent = number(detail.step);
  byId("about-l").textContent = words.ell;
  byId("about-overlap").textContent = words.reading;
  byId("thinned").textContent = count === detail.n ? "" : `The dots are ${number(count)} of the ${number(detail.n)} samples, `
    + "chosen to cover all values of L. The lines and the overlap use all of them.";
}

function select(row, jump) {
  state.selected = row;
  const detail = data.details[row.id] ?? {}, place = state.shown.indexOf(row);
  if (place >= 0 && !state.all) state.page = Math.floor(place / PAGE);
  drawTable();
  drawVolcano();
  byId("detail").hidden = false;
  byId("detail-name").textContent = [row.label, row.effect, ...data.varying.map((key) => row[key])].filter(Boolean).join(" · ");
  byId("detail-part").textContent = row.label.includes(row.part) ? "" : row.part;
  const fallback = row.why ? "No estimate." : `${data.measure}: ${number(row.change)}.`;
  const unplotted = row.why || detail.points ? "" : "This report holds no residuals for this row.";
  byId("detail-sentence").textContent = `${detail.sentence ?? fallback} ${row.note} ${unplotted}`;
  if (!(byId("detail-plots").hidden = !detail.points)) drawDiagnostics(row, detail);
  byId("detail-numbers").replaceChildren();
  for (const [term, value] of [
    [detail.points && !detail.jump ? "Estimate in the results file: the slope times the share of samples that change"
      : "Estimate in the results file", number(row.estimate)],
    ["Its standard error", number(row.std_error)],
    ["Its interval when all rows must be covered at once", span(row.band_low, row.band_high)],
    ["Variance of the outcome that the rest explains", share(row.r2_outcome)],
    ["Variance of L that the rest explains", share(row.r2_l)],
    ["Remaining variance of both that a hidden confounder must explain to erase the effect", share(row.robustness_value)],
  ].filter(([, value]) => value)) {
    add(byId("detail-numbers"), "dt", { textContent: term });
    add(byId("detail-numbers"), "dd", { textContent: value });
  }
  if (jump) {
    byId("detail").focus({ preventScroll: true });
    byId("detail").scrollIntoView({ block: "nearest" });
  }
}

select(rows[0], false);
