"use strict";
// A table's cells are held as JSON, and only one page of them is in the document. All text goes in through textContent.

const PAGE = {{ page }};

function element(tag, parent, text = "") {
  const made = parent.appendChild(document.createElement(tag));
  made.textContent = text;
  return made;
}

const numberOf = text => (text === "" ? NaN : Number(text.replace("∞", "Infinity")));

// A filter is words that must all match: text in any cell, or a comparison such as observed<1.
function testOf(table, word) {
  const [, heading, sign, wanted] = word.match(/^(.+?)(<=|>=|!=|<|>|=)(.+)$/) ?? [];
  const index = table.headings.indexOf(heading);
  if (index < 0) {
    const part = word.toLowerCase();
    return row => table.columns.some(cells => cells[row].toLowerCase().includes(part));
  }
  const value = table.is_numeric[index] ? numberOf : String;
  const holds = {
    "<": (a, b) => a < b, ">": (a, b) => a > b, "<=": (a, b) => a <= b, ">=": (a, b) => a >= b,
    "=": (a, b) => a === b, "!=": (a, b) => a !== b,
  }[sign];
  return row => holds(value(table.columns[index][row]), value(wanted));
}

function setUp(section) {
  const body = section.querySelector("tbody"), headings = [...section.querySelectorAll("thead th")];
  const [filter, previous, next, count] = [".filter", ".previous", ".next", ".count"].map(one => section.querySelector(one));
  let parsed, order, rows, first = 0;

  function data() {
    parsed ??= JSON.parse(section.querySelector("script").textContent);
    order ??= rows = [...parsed.columns[0].keys()];
    return parsed;
  }

  function show(start) {
    const table = data();
    first = start;
    body.replaceChildren();
    for (const row of rows.slice(first, first + PAGE)) {
      const line = element("tr", body);
      line.dataset.row = row;
      line.classList.toggle("failed", row < table.failed);
      for (let index = 0; index < table.shown; index++) {
        element("td", line, table.columns[index][row]).classList.toggle("number", table.is_numeric[index]);
      }
      if (headings.length > table.shown) element("button", element("td", line), "show");
    }
    count.textContent = rows.length ? `${first + 1} to ${Math.min(first + PAGE, rows.length)} of ${rows.length}` : "no row";
    previous.disabled = first === 0;
    next.disabled = first + PAGE >= rows.length;
  }

  function select() {
    const table = data(), tests = filter.value.split(/\s+/).filter(Boolean).map(word => testOf(table, word));
    rows = order.filter(row => tests.every(test => test(row)));
    show(0);
  }

  function sort(heading) {
    const table = data(), cells = table.columns[heading.cellIndex];
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keys = table.is_numeric[heading.cellIndex] ? cells.map(numberOf) : cells;
    // Empty cells go last in either direction.
    order.sort((a, b) => (cells[a] === "") - (cells[b] === "") || sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
    select();
  }

  function toggle(line) {
    if (line.nextElementSibling?.className === "details") return line.nextElementSibling.remove();
    const table = data(), row = Number(line.dataset.row), details = document.createElement("tr");
    details.className = "details";
    line.after(details);
    const cell = element("td", details), cells = Object.fromEntries(table.headings.map((key, k) => [key, table.columns[k][row]]));
    cell.colSpan = headings.length;
    const box = element("div", cell), others = table.headings.slice(table.shown).filter(key => cells[key]);
    if (table.curves[row]?.[1] > 1) drawCurves(box, ...table.curves[row], 1 - numberOf(cells.cl ?? ""));
    element("pre", box, others.map(key => `${key}: ${cells[key]}`).join("\n"));
  }

  filter.addEventListener("input", select);
  previous.addEventListener("click", () => show(first - PAGE));
  next.addEventListener("click", () => show(first + PAGE));
  for (const heading of headings) heading.querySelector("button")?.addEventListener("click", () => sort(heading));
  body.addEventListener("click", event => {
    const line = event.target.closest("tr[data-row]");
    if (line?.querySelector("button")) toggle(line);
  });
}

// The records are laid out as curves.py says.
function readCurves(start, count) {
  const text = document.getElementById("curves").firstChild.substringData(16 * start, 16 * count);
  const bytes = Uint8Array.from(atob(text), character => character.charCodeAt(0)), view = new DataView(bytes.buffer);
  return Array.from({ length: count }, (_, k) => ({
    mu: view.getFloat32(12 * k, true) ** 3,
    heights: [...bytes.slice(12 * k + 4, 12 * k + 12)].map(byte => (byte === 255 ? NaN : byte / 254)),
  }));
}

function drawCurves(parent, start, count, isPosterior, alpha) {
  const records = readCurves(start, count), low = records[0].mu, high = records.at(-1).mu;
  const svg = parent.appendChild(document.getElementById("frame").content.firstElementChild.cloneNode(true));
  const add = (tag, attributes, text = "") => {
    const made = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
    made.textContent = text;
  };
  const isLog = low > 0 && high > 1000 * low, scale = isLog ? Math.log : Number;
  const x = mu => 55 + (340 * (scale(mu) - scale(low))) / (scale(high) - scale(low)), y = height => 210 - 200 * height;
  const track = k => records.filter(one => one.heights[k] >= 0).map(one => `${x(one.mu)},${y(one.heights[k])}`);
  const key = [];
  for (const [name, below, above] of [["outer", 1, 5], ["inner", 2, 4]]) {
    add("polygon", { class: name, points: [...track(below), ...track(above).reverse()].join(" ") });
  }
  for (const [name, k] of [["expected", 3], ["clsb", 6], ["clb", 7], ["observed", 0]]) {
    if (track(k).length) add("polyline", { class: name, points: track(k).join(" ") }), key.unshift(name);
  }
  key.forEach((name, k) => {
    add("polyline", { class: name, points: `405,${20 + 18 * k} 430,${20 + 18 * k}` });
    add("text", { x: 436, y: 24 + 18 * k }, isPosterior ? "posterior" : name);
  });
  for (let power = 0; power <= 4 && !isPosterior; power++) {
    add("text", { x: 50, y: y(1 - power / 4) + 4, "text-anchor": "end" }, (10 ** -power).toFixed(power));
  }
  if (!isPosterior && alpha >= 1e-4) add("polyline", { class: "level", points: [55, 395].map(at => `${at},${y(1 + Math.log10(alpha) / 4)}`).join(" ") });
  const step = Number(((high - low) / 4).toPrecision(1));
  for (let k = 0; k < 8; k++) {
    const mu = isLog ? 10 ** (Math.ceil(Math.log10(low)) + k * Math.ceil(Math.log10(high / low) / 5)) : (Math.ceil(low / step) + k) * step;
    if (mu > high) break;
    add("polyline", { class: "tick", points: `${x(mu)},210 ${x(mu)},204` });
    add("text", { x: x(mu), y: 226, "text-anchor": "middle" }, Number(mu.toPrecision(4)));
  }
}

document.querySelectorAll("section.table").forEach(setUp);
