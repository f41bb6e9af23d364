// Sorts the table of targets by a column, and filters its rows.
"use strict";
(() => {
  const table = document.getElementById("targets");
  if (!table) return;
  const body = table.tBodies[0], rows = [...body.rows], heads = [...table.tHead.rows[0].cells];
  const filter = document.getElementById("filter"), state = document.getElementById("state"), count = document.getElementById("count");
  // The last cell's details would match nearly any word.
  const words = new Map(rows.map(row => [row, [...row.cells].map(cell => (cell.querySelector("p.why") ?? cell.querySelector("summary") ?? cell).textContent).join(" ").toLowerCase()]));
  const collator = new Intl.Collator("en", {numeric: true});

  function show() {
    const wanted = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const row of rows) {
      row.hidden = !wanted.every(word => words.get(row).includes(word)) || !row.dataset.state.split(" ").includes(state.value);
    }
    count.textContent = `${rows.filter(row => !row.hidden).length} of ${rows.length}`;
  }

  // An empty cell comes last either way.
  function sort(head) {
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1, key = row => row.cells[head.cellIndex].textContent.trim();
    const compare = "number" in head.dataset ? (a, b) => parseFloat(a) - parseFloat(b) : collator.compare;
    heads.forEach(other => other.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.append(...rows.map(row => [key(row), row]).sort(([a], [b]) => !a || !b ? !a - !b : sign * compare(a, b)).map(([, row]) => row));
  }

  heads.forEach(head => head.querySelector("button")?.addEventListener("click", () => sort(head)));
  filter.oninput = state.onchange = show;
  show();
})();
