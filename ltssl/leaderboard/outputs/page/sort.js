"use strict";
// Sorts a table by the heading that is clicked. The leaderboard and the report share it.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A row's gains and published figures share its tbody: they move with it and are never ranked.
function sort(header) {
  const [table, index] = [header.closest("table"), header.cellIndex];
  const natural = header.dataset.better === "-1" ? "ascending" : "descending";
  const current = header.getAttribute("aria-sort");
  const direction = current === null ? natural : current === "ascending" ? "descending" : "ascending";
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction);
  const sign = direction === "ascending" ? 1 : -1;
  const cell = (body) => body.rows[0].cells[index];
  const numeric = all("tbody", table).some((body) => "value" in cell(body).dataset);
  const compare = (a, b) => {
    if (!numeric) return sign * cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true });
    const [x, y] = [a, b].map((body) => parseFloat(cell(body).dataset.value));
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
  };
  table.append(...all("tbody", table).sort(compare));
}

for (const button of all("thead button")) button.addEventListener("click", () => sort(button.parentElement));
