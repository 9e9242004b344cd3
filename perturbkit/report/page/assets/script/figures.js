// The kinds of figure. Each takes a panel (see panels.py), whose points carry their table's `row`.

const MOST_NAMED = 10;
const isShown = (point) => point.row?.isShown ?? true;
const isInScope = (point) => point.row?.isInScope ?? true;
const heightFor = (width) => Math.min(380, Math.max(240, 0.6 * width));

const dots = (points, looks, options) => d3.groups(points, (point) => point.group).sort(([a], [b]) => b - a)
  .map(([k, own]) => Plot.dot(own, {
    x: "x", y: "y", fill: looks[k].colour, symbol: looks[k].symbol,
    ...(own.length > data.crowd ? { r: 2.3, fillOpacity: 0.55 } : { r: looks[k].isBackground ? 3 : 4.5 }), ...options,
  }));

// Filtered-out points fade but stay, so the axes never move.
function scatter(panel, width) {
  const points = panel.points.filter(({ x, y }) => x != null && y != null), looks = looksOf(panel, true);
  const shown = points.filter(isShown), heights = panel.threshold == null ? [] : [0, 1.1 * panel.threshold];
  const svg = framed(panel, {
    width, height: heightFor(width), looks,
    x: scaleOf(panel.x, points.map((p) => p.x), width / 90),
    y: scaleOf(panel.y, [...points.map((p) => p.y), ...heights], 6),
    marks: [
      Plot.frame({ anchor: "left" }), references(panel),
      heights.length ? Plot.ruleY([panel.threshold], { strokeDasharray: "4 3", className: "threshold" }) : null,
      Plot.dot(points.filter((p) => !isShown(p)), { x: "x", y: "y", r: 2, fill: "#e3e3e3", className: "faded" }),
      dots(shown, looks, { className: "shown" }),
      Plot.dot(shown.filter((p) => p.row === selected), { x: "x", y: "y", r: 8, className: "selection" }),
      Plot.tip(shown, Plot.pointer({ x: "x", y: "y", title: "name", maxRadius: 20 })),
    ],
  });
  const notable = shown.filter((point) => point.is_notable || shown.length <= MOST_NAMED).slice(0, Math.min(MOST_NAMED, width / 55));
  const sparse = d3.groups(shown, (point) => point.group).flatMap(([, own]) => (own.length > data.crowd ? [] : own));
  namePoints(svg, notable, [...notable, ...sparse]);
  return svg;
}

function intervals(panel, width, points, span = []) {
  const room = Math.min(0.45 * width, d3.max(points, ({ name }) => widthOf(name)) ?? 0), looks = looksOf(panel, true);
  const x = scaleOf(panel.x, [...points.flatMap((p) => [p.x, p.low, p.high]), ...span], (width - room) / 80);
  const rows = points.map((point, y) => ({ ...point, y })), stroke = ({ group }) => looks[group].colour;
  // An end that is missing beside one that is not lies at infinity.
  const spans = rows.filter(({ low, high }) => low != null || high != null);
  return framed({ ...panel, points }, {
    width, height: 24 * Math.max(points.length, 1) + 6, looks, marginLeft: room + 12, x,
    y: { type: "point", domain: d3.range(points.length), tickSize: 0, label: null, tickFormat: (k) => shortened(points[k].name, room) },
    marks: [
      references(panel),
      Plot.ruleY(spans, { y: "y", x1: (p) => p.low ?? x.domain[0], x2: (p) => p.high ?? x.domain[1], stroke, strokeWidth: 2 }),
      dots(rows, looks, { r: 4, className: "shown" }),
      Plot.tip(rows, Plot.pointerY({ x: "x", y: "y", title: ({ name, x }) => `${name}: ${short(x)}` })),
    ],
  });
}
const forest = (panel, width, most) => intervals(panel, width, panel.points.filter(isShown).slice(0, most));
const gauge = (panel, width, most) => intervals(panel, width, panel.points.filter(isInScope).slice(0, most), [1]);

function curve(panel, width) {
  const points = panel.points.filter(isInScope), looks = looksOf(panel, false);
  const colour = ({ group }) => looks[group].colour, known = points.filter(({ y }) => y != null);
  return framed({ ...panel, points, groups: panel.groups.length > 1 ? panel.groups : [] }, {
    width, height: heightFor(width), looks,
    x: scaleOf(panel.x, points.map((p) => p.x), width / 90),
    y: scaleOf(panel.y, known.flatMap((p) => [p.y, p.low, p.high]), 6),
    marks: [
      Plot.frame({ anchor: "left" }), references(panel),
      Plot.areaY(points, { x: "x", y1: "low", y2: "high", z: "group", fill: colour, fillOpacity: 0.13 }),
      Plot.line(points, { x: "x", y: "y", z: "group", stroke: colour }),
      dots(known, looks, { r: 3, className: "shown" }),
      Plot.dot(points.filter(({ y }) => y == null), { x: "x", frameAnchor: "bottom", dy: -8, symbol: "times", stroke: colour }),
    ],
  });
}

function heat(panel, width) {
  const { points } = panel, parts = [...new Set([...points.map((p) => p.y), ...points.map((p) => p.x)])];
  const [across, down] = ["x", "y"].map((side) => parts.filter((part) => points.some((p) => p[side] === part)));
  const room = Math.min(0.25 * width, d3.max(parts, widthOf)), cell = (width - room - 45) / across.length;
  const reach = d3.max(points, ({ shade }) => Math.abs(shade)) || 1, isUpright = room > cell - 4;
  const names = { type: "band", label: null, tickSize: 0, padding: 0.04, tickFormat: (name) => shortened(name, room) };
  const decimals = d3.precisionFixed(reach / 10);
  const words = ({ value }) => (value == null ? "none" : d3.format(`.${decimals}f`)(value));
  const place = { x: "x", y: "y", opacity: (point) => (isShown(point) ? 1 : 0.15) };
  const text = { ...place, text: words, fontSize: 11, fill: ({ shade }) => (Math.abs(shade) > 0.6 * reach ? "white" : INK) };
  return framed(panel, {
    width, height: down.length * Math.max(LINE, Math.min(cell, 52)), marginLeft: room + 14, marginBottom: isUpright ? room + 14 : 22,
    x: { ...names, domain: across, tickRotate: isUpright ? -90 : 0 }, y: { ...names, domain: down }, opacity: { type: "identity" },
    marks: [
      Plot.cell(points, { ...place, fill: ({ shade }) => d3.interpolateRdBu(0.5 - (0.45 * shade) / reach) }),
      d3.groups(cell > 34 ? points : [], (p) => p.is_notable).map(([isBold, own]) => Plot.text(own, { ...text, fontWeight: isBold ? "bold" : "normal" })),
      Plot.tip(points, Plot.pointer({ x: "x", y: "y", title: (p) => `${p.y} → ${p.x}: ${words(p)}` })),
    ],
  });
}

const KINDS = { scatter, forest, gauge, curve, heat };

function setUpFigure(figure) {
  const holder = byId(`${figure.name}-figure`), grid = gridNamed(figure.grid);
  for (const point of figure.panels.flatMap((panel) => panel.points)) point.row = grid?.rowById.get(point.id);
  holder.querySelector("select").onchange = () => drawFigure(figure);
}

/** The panels that the filters leave. Where they are too many, a menu says which to start from. */
function drawFigure(figure) {
  const holder = byId(`${figure.name}-figure`), menu = holder.querySelector("select"), inScope = scopeTest();
  const left = figure.panels.filter((panel) => inScope(panel.scope) && (figure.kind !== "forest" || panel.points.some(isShown)));
  const before = menu.value, varying = (key) => left.some(({ scope }) => scope[key] !== left[0].scope[key]);
  const nameOf = ({ scope, title }) => [...["outcome", "level"].filter(varying).map((key) => scope[key]), title].filter(Boolean).join(" · ");
  menu.replaceChildren(...left.map((panel) => {
    const value = String(figure.panels.indexOf(panel));
    return new Option(nameOf(panel), value, false, value === before);
  }));
  const most = phone.matches ? Math.min(figure.most, 2) : figure.most;
  menu.parentNode.hidden = left.length <= most;
  const first = menu.parentNode.hidden ? 0 : menu.selectedIndex;
  holder.hidden = !left.length;
  addPanels(holder.querySelector(".panels"), left.slice(first, first + most).map((panel) => ({
    name: figure.name,
    draw(width) {
      const svg = KINDS[figure.kind](panel, width, figure.most_intervals);
      svg.onclick = () => svg.value?.row && lookUp(svg.value.row);
      return svg;
    },
  })));
}
