// The tables, by Tabulator. On a phone a row folds into three cells, so nothing is out of sight.

const WRAPS_FROM = 150; // pixels; wider columns of words share the room that is left
const byName = new Intl.Collator("en", { numeric: true }).compare;

const boldRuler = Object.assign(element("canvas").getContext("2d"), { font: "600 14px system-ui, sans-serif" });
const roomFor = (texts) => Math.ceil(d3.max(new Set(texts), (text) => boldRuler.measureText(text).width) ?? 0);

function cellOf(grid, position, row) {
  const cell = element("div"), isButton = position === 0 && row.part !== "" && mainGrid;
  add(cell, isButton ? "button" : "span", { textContent: grid.columns[position].text[row.k], className: isButton ? "link" : "" });
  for (const guest of grid.columns.filter(({ host }) => phone.matches && host === position)) {
    add(cell, "small", { textContent: guest.text[row.k] });
  }
  return cell;
}

function columnsOf(grid) {
  return grid.columns.flatMap(({ title, text, numbers, host, isMinor }, position) => {
    if (phone.matches && (host != null || isMinor)) return [];
    const size = Math.max(roomFor(text) + 18, roomFor(title.split(" ")) + 30);
    const isResult = grid.columns.some((other) => other.host === position);
    // Gaps go last, whichever way the column is sorted.
    const compare = (a, b, direction) => numbers
      ? ((numbers[a] == null) - (numbers[b] == null)) * (direction === "asc" ? 1 : -1) || numbers[a] - numbers[b]
      : byName(text[a], text[b]);
    return {
      title, field: `column${position}`, frozen: position === 0, titleFormatter: "plaintext", headerWordWrap: true,
      ...(numbers && { hozAlign: "right", headerHozAlign: "right" }),
      ...(numbers || (position && size < WRAPS_FROM) ? { width: phone.matches && isResult ? 110 : size } : { minWidth: 110, maxWidth: Math.max(size, 200), variableHeight: true }),
      formatter: (cell) => cellOf(grid, position, grid.rows[cell.getData().k]),
      sorter: (_a, _b, a, b, _column, direction) => compare(a.getData().k, b.getData().k, direction),
    };
  });
}

const shownRows = (grid) => grid.table.getData("active").map(({ k }) => grid.rows[k]);

function setUpTable(grid) {
  const holder = byId(`${grid.name}-grid`);
  grid.table = new Tabulator(holder.querySelector(".table"), {
    data: grid.rows.map(({ k }) => ({ k })), index: "k", columns: columnsOf(grid), columnDefaults: { resizable: false },
    layout: "fitColumns", maxHeight: "min(27rem, 65vh)", placeholder: "No row matches.", columnHeaderVertAlign: "bottom",
    rowFormatter(line) {
      const row = grid.rows[line.getData().k];
      line.getElement().classList.toggle("found", row.kinds.includes("found"));
      line.getElement().ariaCurrent = row === selected;
    },
  });
  grid.table.on("rowClick", (_, line) => lookUp(grid.rows[line.getData().k]));
  holder.querySelector("button").onclick = () => saveRows(grid, shownRows(grid));
  phone.addEventListener("change", () => grid.table.setColumns(columnsOf(grid)));
  return new Promise((resolve) => grid.table.on("tableBuilt", resolve));
}

function filterTable(grid) {
  grid.table.setFilter(({ k }) => grid.rows[k].isShown);
  const [shown, all] = [grid.table.getDataCount("active"), grid.rows.length].map(d3.format(","));
  byId(`${grid.name}-grid`).querySelector("[role=status]").textContent = `${shown} of ${all} rows`;
}
