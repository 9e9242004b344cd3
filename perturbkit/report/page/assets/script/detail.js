// The selected row of the main table: its sentence, its samples or cohorts, and its other numbers.

let selected = null;
const share = (value) => d3.format(".0%")(Math.max(value, 0));
const FACTS = {
  p_value: ["p", short],
  estimate: ["Estimate, per unit of L and over all samples", short],
  std_error: ["Standard error of the estimate", short],
  band_low: ["Lower end of the estimate's band, which covers all rows at once", short],
  band_high: ["Upper end of that band", short],
  n_undefined: ["Samples left out because the change is undefined for them", String],
  r2_outcome: ["Variance of the outcome that the rest explains", share],
  r2_l: ["Variance of L that the rest explains", share],
  robustness_value: ["Remaining variance of both that a hidden confounder must explain to erase the effect", share],
  prevalence_reference: ["Samples that have the part, in the reference or the lower half", share],
  prevalence_level: ["The same in the other level, or the upper half", share],
  i_squared: ["Share of the cohorts' disagreement that is more than chance (I²)", share],
  p_heterogeneity: ["p for one effect common to all cohorts", short],
};

const plainPanel = (title, x, y, groups = []) => ({ title, x: { label: x }, y: { label: y }, groups, points: groups.map((_, group) => ({ group })) });

/** One of the two scatters of diagnostics.py, whose coordinates are a byte each. */
function samplesAndLine(samples, which, panel, width) {
  const bytes = atob(samples.points), count = bytes.length / 4, across = 2 * which, up = across + 1;
  const value = (axis, k) => samples.low[axis] + samples.unit[axis] * bytes.charCodeAt(axis * count + k);
  const jitter = (k) => (samples.jump && !which ? (((k * 0.618) % 1) - 0.5) * 0.3 : 0);
  const points = d3.range(count).map((k) => [value(across, k) + jitter(k), value(up, k)]);
  const line = [0, 255].map((level) => samples.low[across] + level * samples.unit[across])
    .map((x) => [x, samples.means[up] + samples.slopes[which] * (x - samples.means[across])]);
  const [x, y] = [0, 1].map((axis) => scaleOf({}, [...points, ...line].map((point) => point[axis]), 4));
  const marks = [Plot.dot(points, { r: 2, fill: data.colours[0], fillOpacity: 0.45 }), Plot.line(line, { stroke: data.colours[1], strokeWidth: 2 })];
  return framed(panel, { width, height: 180, x, y, marks: [Plot.frame({ anchor: "left" }), marks] });
}

function overlap(samples, panel, width) {
  const looks = looksOf(panel, false), edge = d3.scaleLinear([0, samples.overlap[0].length], samples.range);
  const steps = samples.overlap.map((tenths) => [...tenths, tenths.at(-1)].map((height, bin) => [edge(bin), height / 10]));
  return framed(panel, {
    width, height: 165, looks, x: scaleOf({}, samples.range, 4), y: scaleOf({ reference: 0 }, steps.flat().map(([, y]) => y), 4),
    marks: [Plot.frame({ anchor: "left" }), steps.map((own, k) => Plot.line(own, { curve: "step-after", stroke: looks[k].colour, strokeDasharray: k ? "4 2" : null }))],
  });
}

function diagnostics(samples) {
  const words = data.overlap[+samples.jump], [observed, residual] = samples.axes, drawn = atob(samples.points).length / 4;
  const thinned = drawn < samples.n ? ` The dots are ${drawn} of the ${samples.n} samples; the lines use all.` : "";
  const [naive, adjusted] = samples.slopes.map(short);
  return [
    { name: "naive", caption: `${words.ell} The line ignores everything else.${thinned}`,
      draw: (width) => samplesAndLine(samples, 0, plainPanel(`Naive: slope ${naive}`, "L", observed), width) },
    samples.isLinear && { name: "adjusted", caption: `What is left of each once the rest of the composition and the covariates are known. One step is ${samples.step} in L.`,
      draw: (width) => samplesAndLine(samples, 1, plainPanel(`Adjusted: slope ${adjusted}`, "Residual of L", residual), width) },
    { name: "overlap", caption: words.reading,
      draw: (width) => overlap(samples, plainPanel("Overlap", words.axis, "% of samples", words.sets), width) },
  ].filter(Boolean);
}

function cohorts({ cohorts: points, axis }, title) {
  return [{ name: "cohorts", draw: (width) => intervals({ title, x: axis, groups: ["Pooled", "One cohort"] }, width, points) }];
}

function drawDetail() {
  const box = byId("detail");
  if ((box.hidden = !selected)) return;
  const { k, part } = selected, detail = mainGrid.details[k], label = mainGrid.columns[0].text[k];
  const about = mainGrid.columns.filter(({ host, title }) => host === 0 && title !== "Remarks").map(({ text }) => text[k]);
  const title = (box.querySelector("h3").textContent = [label, ...about].filter(Boolean).join(" · "));
  byId("detail-part").textContent = label.includes(part) ? "" : part;
  byId("detail-sentence").textContent = detail.sentence;
  addPanels(box.querySelector(".panels"), detail.samples ? diagnostics(detail.samples) : detail.cohorts ? cohorts(detail, title) : []);
  const numbers = box.querySelector("dl");
  numbers.replaceChildren();
  const saved = recordAt(Object.fromEntries(mainGrid.saved), k);
  if (saved.estimate === (saved.change ?? saved.estimate)) delete saved.estimate; // the sentence has it
  for (const [name, [term, write]] of Object.entries(FACTS).filter(([name]) => +saved[name])) {
    add(numbers, "dt", { textContent: term });
    add(numbers, "dd", { textContent: write(+saved[name]) });
  }
}

function select(row) {
  const before = selected;
  selected = row;
  for (const changed of [before, row].filter(Boolean)) mainGrid.table.getRow(changed.k).reformat();
  drawDetail();
}

/** Shows the details of a row of any table, or of a list's entry: the strongest that is about it. */
function lookUp(wanted) {
  const agrees = (row) => row.part === wanted.part && Object.entries(wanted.scope).every(([key, value]) => row.scope[key] === value);
  const matches = mainGrid?.rows.includes(wanted) ? [wanted] : mainGrid?.rows.filter(agrees) ?? [];
  if (!matches.length) return;
  if (!matches.some((row) => row.isShown)) {
    form.reset();
    refresh();
  }
  select(matches.find((row) => row.isShown));
  data.figures.filter((figure) => figure.grid === mainGrid.name).forEach(drawFigure);
  byId("detail").focus({ preventScroll: true });
  byId("detail").scrollIntoView({ block: "nearest" });
}

async function backToTable() {
  await mainGrid.table.scrollToRow(selected.k, "center", false);
  mainGrid.table.getRow(selected.k).getElement().querySelector("button")?.focus();
}
