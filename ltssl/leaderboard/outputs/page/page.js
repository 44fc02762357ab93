// The tables are complete without this script. It shows one section at a time, and unfolds and charts
// the rows. It moves a user's words only through textContent.

const PENS = 8;

function show() {
  const sections = all("section");
  const place = Math.max(0, all("nav a").findIndex((link) => link.hash === location.hash));
  sections.forEach((section, index) => (section.hidden = index !== place));
  all("nav a").forEach((link, index) => link.toggleAttribute("aria-current", index === place));
  drawAll();
}

function unfold(button) {
  const detail = button.closest("tbody").querySelector(".detail");
  detail.hidden = !detail.hidden;
  button.setAttribute("aria-expanded", !detail.hidden);
}

// Compatibility forms are folded, so that "s2la" finds "S²LA".
const folded = (text) => text.normalize("NFKD").toLowerCase();

function filter(form) {
  const [metric, words] = [form.elements.metric.value, folded(form.elements.words.value.trim())];
  const tables = all("details", form.parentElement);
  for (const table of tables) {
    const titled = folded(table.querySelector("summary").textContent).includes(words);
    const bodies = all("tbody", table);
    for (const body of bodies) body.hidden = !titled && !folded(body.dataset.name).includes(words);
    table.hidden = (metric !== "" && table.dataset.metric !== metric) || bodies.every((body) => body.hidden);
  }
  const shown = tables.filter((table) => !table.hidden);
  if (shown.length && !shown.some((table) => table.open)) shown[0].open = true;
  form.parentElement.querySelector(".empty").hidden = shown.length > 0;
  drawAll();
}

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Round positions that enclose low to high.
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) / 10 || 1) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const [first, last] = [Math.ceil(low / step - 1), Math.floor(high / step + 1)];
  return Array.from({ length: last - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(10)));
}

// Each measured column has a slot, and the rows stand side by side in it, so that no interval hides another.
function draw(figure) {
  const [chart, stat] = [figure.querySelector(".chart"), figure.querySelector("select").value];
  const known = JSON.parse(figure.dataset.columns);
  const rows = all("tbody:not([hidden])", figure.parentElement)
    .map((body) => ({ name: body.dataset.name, points: JSON.parse(body.dataset.points) }))
    .filter((row) => known.some((column) => row.points[column.key]?.[stat]))
    .slice(0, PENS);
  const columns = known.filter((column) => rows.some((row) => row.points[column.key]?.[stat]));
  chart.replaceChildren();
  if (!columns.length) return;

  const [left, top, bottom] = [40, 10, 220];
  const slot = Math.max(104, Math.min(240, (figure.clientWidth - left) / columns.length));
  const right = left + slot * columns.length;
  const scroll = chart.appendChild(Object.assign(document.createElement("div"), { className: "scroll" }));
  const svg = add(scroll, "svg", { width: right, height: bottom + 40, role: "img", "aria-label": "Chart of the table" });
  const values = rows.flatMap((row) => columns.flatMap((column) => row.points[column.key]?.[stat] ?? []));
  const axis = ticks(Math.min(...values), Math.max(...values));
  const y = (value) => bottom - ((bottom - top) * (value - axis[0])) / (axis.at(-1) - axis[0]);
  for (const tick of axis) {
    add(svg, "line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) });
    add(svg, "text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, tick);
  }
  columns.forEach(({ title, ratio }, place) => {
    const at = { x: left + slot * (place + 0.5), "text-anchor": "middle" };
    const room = Math.floor(slot / 6);
    add(svg, "text", { ...at, y: bottom + 16, "font-weight": 600 }, ratio ? `ratio ${ratio}` : "");
    add(svg, "text", { ...at, y: bottom + 32, "font-size": 11 }, title.length > room ? `${title.slice(0, room - 1)}…` : title);
  });

  const keys = chart.appendChild(Object.assign(document.createElement("ul"), { className: "keys" }));
  rows.forEach(({ name, points }, pen) => {
    keys.appendChild(Object.assign(document.createElement("li"), { textContent: name })).style.setProperty("--pen", `var(--pen${pen})`);
    const mark = add(svg, "g", { class: "mark" });
    mark.style.color = `var(--pen${pen})`;
    let last = null;
    columns.forEach((column, place) => {
      const [mean, low, high] = points[column.key]?.[stat] ?? [];
      if (mean === undefined) return;
      const x = left + slot * (place + 0.5) + 7 * (pen - (rows.length - 1) / 2);
      if (last?.data === column.data && last.ratio > column.ratio) {
        add(mark, "polyline", { points: `${last.x},${last.y} ${x},${y(mean)}` });
      }
      if (low !== undefined) add(mark, "line", { x1: x, x2: x, y1: y(low), y2: y(high) });
      add(add(mark, "circle", { cx: x, cy: y(mean), r: 3.5 }), "title", {}, `${name}, ${column.title}: ${mean.toFixed(2)}`);
      last = { ...column, x, y: y(mean) };
    });
  });
}

function drawAll() {
  all("section:not([hidden]) > figure, section:not([hidden]) > details[open]:not([hidden]) > figure").forEach(draw);
}

for (const button of all("thead button")) button.addEventListener("click", drawAll);
for (const button of all(".unfold")) button.addEventListener("click", () => unfold(button));
for (const select of all("figure select")) select.addEventListener("change", drawAll);
for (const table of all("details")) table.addEventListener("toggle", drawAll);
for (const form of all("form")) {
  for (const event of ["input", "change"]) form.addEventListener(event, () => filter(form));
  form.addEventListener("submit", (event) => event.preventDefault());
  filter(form);
}
addEventListener("hashchange", show);
addEventListener("resize", drawAll);
show();
