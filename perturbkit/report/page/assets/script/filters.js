// One set of filters governs the whole page.

const form = byId("filters");

/** Whether labels agree with the menus. What lacks a label is about all of its values. */
function scopeTest() {
  const chosen = [...form.querySelectorAll("[data-scope]")].filter((menu) => menu.value);
  return (scope) => chosen.every(({ name, value }) => (scope[name] ?? value) === value);
}

// A term must start a word, so "male" is not in "female" and "L. iners" is Lactobacillus iners.
// One that starts no word may lie inside one, as "coccus" does.
function searchTest() {
  const startsAWord = (term) => data.grids.some(({ rows }) => rows.some(({ words }) => words.includes(` ${term}`)));
  const terms = wordsOf(form.elements.search.value).map((term) => (startsAWord(term) ? ` ${term}` : term));
  return (words) => terms.every((term) => words.includes(term));
}

function applyFilters() {
  const inScope = scopeTest(), isSought = searchTest(), kind = form.elements.kind.value;
  for (const row of data.grids.flatMap((grid) => grid.rows)) {
    row.isInScope = inScope(row.scope);
    row.isShown = row.isInScope && isSought(row.words) && (!row.kinds || row.kinds.includes(kind));
  }
  for (const item of document.querySelectorAll("li[data-scope]")) item.hidden = !inScope(JSON.parse(item.dataset.scope));
}
