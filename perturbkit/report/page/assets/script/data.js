// The files of this folder are joined into one module, in the order that report.html gives.
// Users' text reaches the page only through textContent, so it is never markup.

const byId = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const add = (parent, tag, properties) => parent.appendChild(element(tag, properties));
const phone = matchMedia("(max-width: 700px)");

async function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
const data = await unpacked(byId("data").textContent);

/** The k-th record of an object whose values are columns. */
const recordAt = (columns, k) => Object.fromEntries(Object.entries(columns).map(([key, cells]) => [key, cells[k]]));
const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

for (const grid of data.grids) {
  grid.rows = grid.ids.map((id, k) => {
    // Numbers are not searched, but the words that stand in for a missing one are.
    const texts = grid.columns.filter(({ numbers }) => numbers?.[k] == null).map(({ text }) => text[k]);
    const scope = recordAt(grid.scope, k), part = grid.parts[k];
    const words = ` ${wordsOf([part, scope.effect, ...texts].join(" ")).join(" ")}`;
    return { id, k, scope, part, words, kinds: grid.kinds[k] };
  });
  grid.rowById = d3.index(grid.rows, (row) => row.id);
}
for (const panel of data.figures.flatMap((figure) => figure.panels)) {
  panel.points = panel.points.id.map((_, k) => recordAt(panel.points, k));
}
const gridNamed = (name) => data.grids.find((grid) => grid.name === name);
const mainGrid = data.grids.find((grid) => grid.details);
