"use strict";
// The tables are complete without this script. It sorts, filters and charts what they hold, and
// moves a user's words only through textContent.

const control = (id) => document.getElementById(id);
const sections = [...document.querySelectorAll("section")];
const contents = [...document.querySelectorAll("nav li")];
const groupsOf = (section) => [...section.querySelectorAll("tbody")];
const nameOf = (group) => group.rows[0].cells[0].textContent;
const valueOf = (group, index) => parseFloat(group.rows[0].cells[index].dataset.value);

// A row's improvements and published figures share its tbody: they move with it and are never ranked.
function sort(section, header) {
  const index = header.cellIndex;
  const natural = index === 0 || header.dataset.better === "-1" ? "ascending" : "descending";
  const current = header.getAttribute("aria-sort");
  const direction = current === null ? natural : current === "ascending" ? "descending" : "ascending";
  section.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction);
  const sign = direction === "ascending" ? 1 : -1;
  const compare = (a, b) => {
    if (index === 0) return sign * nameOf(a).localeCompare(nameOf(b), "en", { numeric: true });
    const [x, y] = [valueOf(a, index), valueOf(b, index)];
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
  };
  section.querySelector("table").append(...groupsOf(section).sort(compare));
  draw(section);
}

// Compatibility forms are folded, so that "s2la" finds "S²LA".
const folded = (text) => text.normalize("NFKD").toLowerCase();

function filter() {
  const [metric, data, query] = [control("metric").value, control("data").value, folded(control("search").value.trim())];
  for (const section of sections) {
    const groups = groupsOf(section);
    for (const group of groups) {
      const barred = group.classList.contains("labelled") && !control("labelled").checked;
      group.hidden = barred || !folded(nameOf(group)).includes(query);
    }
    for (const row of section.querySelectorAll("tr.improvement")) row.hidden = !control("improvements").checked;
    for (const row of section.querySelectorAll("tr.published")) row.hidden = !control("published").checked;
    section.hidden =
      (metric !== "" && section.dataset.metric !== metric) ||
      (data !== "" && !JSON.parse(section.dataset.sets).includes(data)) ||
      (section.classList.contains("paper") && !control("published").checked) ||
      groups.every((group) => group.hidden);
    if (!section.hidden) draw(section);
  }
  const narrowed = query || !["", "linear"].includes(metric) || !["", "CIFAR-100-LT"].includes(data);
  control("wanted")?.toggleAttribute("hidden", Boolean(narrowed) || !control("published").checked);
  contents.forEach((item, place) => (item.hidden = sections[place].hidden));
  const visible = sections.filter((section) => !section.hidden);
  visible.forEach((section, place) => (section.querySelector(".number").textContent = place + 1));
  control("empty").hidden = visible.length > 0;
}

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Round positions that enclose low to high.
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) / 10 || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const [first, last] = [Math.ceil(low / step - 1), Math.floor(high / step + 1)];
  return Array.from({ length: last - first + 1 }, (_, i) => Number(((first + i) * step).toPrecision(10)));
}

function chart(parent, title, points) {
  const label = (name) => (name.length > 44 ? `${name.slice(0, 20)}…${name.slice(-23)}` : name);
  const left = 16 + 6.6 * Math.max(...points.map((point) => label(point.name).length));
  const [top, line, span] = [24, 20, 240];
  const bottom = top + line * points.length;
  const [width, height] = [left + span + 20, bottom + 22];
  const svg = add(parent, "svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  const axis = ticks(Math.min(...points.map((p) => p.bar[0])), Math.max(...points.map((p) => p.bar[1])));
  const x = (value) => left + (span * (value - axis[0])) / (axis.at(-1) - axis[0]);
  add(svg, "text", { x: left + span, y: 14, "font-weight": 600, "text-anchor": "end" }, title);
  for (const tick of axis) {
    add(svg, "line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom });
    add(svg, "text", { x: x(tick), y: bottom + 14, "text-anchor": "middle" }, tick);
  }
  points.forEach(({ name, value, bar, plugin, text }, place) => {
    const y = top + line * (place + 0.5);
    add(svg, "text", { x: left - 10, y: y + 4, "text-anchor": "end" }, label(name));
    const mark = add(svg, "g", { class: plugin ? "mark plugin" : "mark" });
    add(mark, "title", {}, `${name}: ${text}`);
    add(mark, "line", { x1: x(bar[0]), x2: x(bar[1]), y1: y, y2: y });
    add(mark, "circle", { cx: x(value), cy: y, r: 3.5 });
  });
}

// One chart for each protocol, of the rows now shown and in their order.
function draw(section) {
  const charts = section.querySelector(".charts");
  const titles = section.querySelectorAll("th[scope=colgroup]");
  const shown = groupsOf(section).filter((group) => !group.hidden);
  charts.replaceChildren();
  for (const header of section.querySelectorAll(`th[data-stat="${section.querySelector(".stat").value}"]`)) {
    const index = header.cellIndex;
    const points = shown
      .filter((group) => !isNaN(valueOf(group, index)))
      .map((group) => ({
        name: nameOf(group),
        value: valueOf(group, index),
        bar: group.rows[0].cells[index].dataset.bar.split(" ").map(Number),
        text: group.rows[0].cells[index].textContent.trim(),
        plugin: group.classList.contains("plugin"),
      }));
    if (points.length) chart(charts, `${titles[header.dataset.column].textContent}: ${header.textContent}`, points);
  }
}

for (const section of sections) {
  for (const button of section.querySelectorAll("thead button")) {
    button.addEventListener("click", () => sort(section, button.parentElement));
  }
  section.querySelector(".stat").addEventListener("change", () => draw(section));
}
control("filters").addEventListener("input", filter);
control("filters").addEventListener("change", filter);
control("filters").addEventListener("submit", (event) => event.preventDefault());
filter();
