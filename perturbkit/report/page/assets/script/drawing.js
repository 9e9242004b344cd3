// What every kind of figure shares. Titles and legends are drawn inside the SVG, to be saved with it.

const FONT = "Helvetica, Arial, sans-serif", FONT_SIZE = 12, LINE = 15;
const INK = "#1b1b1b", GREY = "#9a9a9a";
const SYMBOLS = ["circle", "triangle", "square", "diamond", "star", "cross", "wye"];
const ruler = Object.assign(element("canvas").getContext("2d"), { font: `${FONT_SIZE}px ${FONT}` });
const widthOf = (text) => ruler.measureText(text).width;
const short = d3.format(".3~g");

function wrapped(text, width) {
  if (text.includes("\n")) return text.split("\n").flatMap((line) => wrapped(line, width));
  const lines = [];
  for (const word of text.split(" ").filter(Boolean)) {
    if (lines.length && widthOf(`${lines.at(-1)} ${word}`) <= width) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}

/** Cuts out the middle, since names differ at either end. */
function shortened(text, width) {
  const letters = [...text];
  for (let half = letters.length >> 1; widthOf(text) > width && half > 1; half--) {
    text = `${letters.slice(0, half).join("")}…${letters.slice(1 - half).join("")}`;
  }
  return text;
}

/** The colour and symbol of each group. With a background, the last group is grey. */
function looksOf({ groups }, hasBackground) {
  return d3.range(Math.max(groups.length, 2)).map((k) =>
    hasBackground && k === groups.length - 1
      ? { colour: GREY, symbol: "circle", isBackground: true }
      : { colour: data.colours[k % data.colours.length], symbol: SYMBOLS[k % SYMBOLS.length] });
}

/** A scale that covers these values and the line of no effect, with about `count` ticks. */
function scaleOf(axis, values, count) {
  const domain = d3.extent([...values, axis.reference].filter((v) => v != null && (v > 0 || !axis.is_log)));
  // Most ratios span less than the decades that logarithmic ticks need.
  const ticks = axis.is_log && domain[1] > 5 * domain[0] ? logTicks(domain, count) : d3.ticks(...domain, count);
  return { type: axis.is_log ? "log" : "linear", domain, inset: 10, ticks, tickFormat: d3.format(",.6~g"), label: null };
}

function logTicks(domain, count) {
  const base = Math.log2(domain[1] / domain[0]) < 1.5 * count ? 2 : 10;
  return d3.ticks(...domain.map((end) => Math.log(end) / Math.log(base)), count).filter(Number.isInteger).map((power) => base ** power);
}

const references = ({ x, y }) => [
  x.reference != null && Plot.ruleX([x.reference], { stroke: GREY }),
  y?.reference != null && Plot.ruleY([y.reference], { stroke: GREY }),
].filter(Boolean);

function legendOf(panel, looks, width) {
  const present = new Set(panel.points.map((point) => point.group));
  let x = 0, line = 0;
  return panel.groups.flatMap((name, k) => {
    if (!present.has(k)) return [];
    const text = shortened(name, width - 30), size = widthOf(text) + 28;
    if (x && x + size > width) [x, line] = [0, line + 1];
    return { ...looks[k], text, line, x: (x += size) - size };
  });
}

/** A plot whose data take `height` pixels, with its title, legend and axes' labels around them. */
function framed(panel, { width, height, looks = [], marginLeft = 46, marginBottom = 22, marks, ...scales }) {
  const title = wrapped(panel.title, width / 1.15), legend = legendOf(panel, looks, width);
  const up = wrapped(panel.y?.label ?? "", height + 30), across = wrapped(panel.x.label, width - 16);
  const legendTop = LINE * title.length + 4, marginTop = legendTop + LINE * (legend.length && legend.at(-1).line + 1) + 8;
  marginLeft += LINE * up.length;
  const below = marginTop + height + marginBottom, total = below + LINE * across.length + 8;
  const svg = Plot.plot({
    ...scales, width, height: total, marginTop, marginLeft, marginRight: 14, marginBottom: total - marginTop - height,
    marks: [Plot.frame({ anchor: "bottom" }), ...marks],
    ariaLabel: [panel.title, panel.y?.label, panel.x.label].filter(Boolean).join(". "),
  });
  const root = d3.select(svg).attr("font-family", FONT).attr("font-size", FONT_SIZE).attr("color", INK).attr("role", "img");
  root.insert("rect", ":first-child").attr("width", width).attr("height", total).attr("fill", "white");
  const write = (lines, transform) => root.append("g").attr("transform", transform)
    .call((g) => g.selectAll("text").data(lines).join("text").attr("y", (_, k) => LINE * k + FONT_SIZE).text(String));
  const half = d3.max(across, widthOf) / 2 || 0;
  write(title, "translate(2,0)").attr("text-anchor", "start").attr("font-weight", "bold");
  write(across, `translate(${Math.min((marginLeft + width - 14) / 2, width - half - 4)},${below + 2})`);
  write(up, `translate(1,${marginTop + height / 2}) rotate(-90)`);
  for (const { text, line, x, colour, symbol } of legend) {
    write([text], `translate(${x + 16},${legendTop + LINE * line})`).attr("text-anchor", "start")
      .append("path").attr("transform", "translate(-9,8)").attr("fill", colour)
      .attr("d", d3.symbol(d3[`symbol${symbol[0].toUpperCase()}${symbol.slice(1)}`], 45));
  }
  return svg;
}

// Where a name may start, from its point: beside it, or at the end of a line.
const OFFSETS = d3.cross([0, -13, 13, -26, 26, -39, 39], [1, -1], (dy, side) => [side * (7 + Math.abs(dy) / 4), dy]);

/** Names points in the order given, leaving out those that find no free place. */
function namePoints(svg, points, obstacles) {
  const x = svg.scale("x"), y = svg.scale("y"), [left, right] = d3.extent(x.range), [top, bottom] = d3.extent(y.range);
  const boxAt = (point, dx, dy, size, tall) => {
    const x0 = x.apply(point.x) + dx, y0 = y.apply(point.y) + dy - tall / 2;
    return { x0, y0, x1: x0 + size, y1: y0 + tall };
  };
  const taken = obstacles.map((point) => boxAt(point, -3, 0, 6, 6));
  const isFree = (a) => a.x0 >= left - 8 && a.x1 <= right + 20 && a.y0 >= top - 14 && a.y1 <= bottom + 8
    && !taken.some((b) => a.x0 < b.x1 && b.x0 < a.x1 && a.y0 < b.y1 && b.y0 < a.y1);
  for (const point of points) {
    const text = shortened(point.name, 190), size = widthOf(text) * (11 / FONT_SIZE);
    const boxOf = ([dx, dy]) => boxAt(point, dx > 0 ? dx : dx - size, dy, size, 12);
    const offset = OFFSETS.find((own) => isFree(boxOf(own)));
    if (!offset) continue;
    const box = boxOf(offset), start = [x.apply(point.x), y.apply(point.y)];
    taken.push(box);
    if (offset[1]) d3.select(svg).append("path").attr("d", `M${start}l${offset}`).attr("stroke", "#555").attr("stroke-width", 0.6);
    d3.select(svg).append("text").text(text).attr("class", "name").attr("x", box.x0).attr("y", box.y1 - 2)
      .attr("text-anchor", "start").attr("font-size", 11).attr("pointer-events", "none")
      .attr("stroke", "white").attr("stroke-width", 2.5).attr("stroke-linejoin", "round").attr("paint-order", "stroke");
  }
}

/** Adds a figure with the buttons that save it. `draw` gets the width that is free for it. */
function addPanels(holder, drawings) {
  holder.replaceChildren();
  const boxes = drawings.map(() => add(holder, "div", { className: "panel" }));
  drawings.forEach(({ name, draw, caption }, k) => {
    const svg = boxes[k].appendChild(draw(boxes[k].clientWidth)), buttons = add(boxes[k], "p", { className: "save screen" });
    add(buttons, "button", { textContent: "Save SVG", onclick: () => saveSvg(svg, name) });
    add(buttons, "button", { textContent: "Save PNG", onclick: () => savePng(svg, name) });
    if (caption) add(boxes[k], "p", { className: "small", textContent: caption });
  });
}
