// Taking things out of the page.

const PNG_SCALE = 4; // 384 dots per inch at the size on the screen

function download(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The figure as a file of its own, without what only marks the reader's place. */
function markupOf(svg) {
  const copy = svg.cloneNode(true);
  for (const mark of copy.querySelectorAll('[aria-label="tip"], .selection')) mark.remove();
  return new XMLSerializer().serializeToString(copy);
}

function saveSvg(svg, name) {
  download(`${name}.svg`, new Blob([markupOf(svg)], { type: "image/svg+xml" }));
}

async function savePng(svg, name) {
  const image = element("img", { src: `data:image/svg+xml,${encodeURIComponent(markupOf(svg))}` });
  await image.decode();
  const canvas = element("canvas", { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(`${name}.png`, blob));
}

/** The byte-order mark tells Excel that the file is UTF-8. */
function saveRows(grid, rows) {
  const lines = [grid.saved.map(([name]) => name), ...rows.map(({ k }) => grid.saved.map(([, cells]) => cells[k]))];
  download(`${grid.name}.csv`, new Blob(["\ufeff", d3.csvFormatRows(lines), "\n"], { type: "text/csv" }));
}

// The text stays selected, so where the browser refuses, the reader can copy it by hand.
for (const button of document.querySelectorAll("[data-copy]")) {
  const source = byId(button.dataset.copy), label = button.textContent;
  button.onclick = async () => {
    getSelection().selectAllChildren(source);
    try {
      await navigator.clipboard.writeText(source.innerText);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected: now copy it";
    }
    setTimeout(() => (button.textContent = label), 2500);
  };
}
