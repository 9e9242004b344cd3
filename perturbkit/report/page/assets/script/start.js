function drawAll() {
  data.figures.forEach(drawFigure);
  if (mainGrid) drawDetail();
}

function refresh() {
  applyFilters();
  data.grids.forEach(filterTable);
  if (mainGrid && !selected?.isShown) select(shownRows(mainGrid)[0] ?? null);
  data.figures.forEach(drawFigure);
}

data.figures.forEach(setUpFigure);
await Promise.all(data.grids.map(setUpTable));
refresh();

form.oninput = refresh;
form.onsubmit = (event) => event.preventDefault();
if (mainGrid) byId("back").onclick = backToTable;
for (const item of document.querySelectorAll("li[data-part]:has(button)")) {
  item.querySelector("button").onclick = () => lookUp({ part: item.dataset.part, scope: JSON.parse(item.dataset.scope) });
}

// A phone's height changes with every scroll, and only the width matters to a figure.
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (drawnWidth !== innerWidth) drawAll();
  drawnWidth = innerWidth;
});
document.body.classList.add("ready");
