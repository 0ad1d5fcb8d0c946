// Text from the input reaches the page only as text nodes, through `element`.
"use strict";

const ROW_HEIGHT = 20;
const COLOURS = ["#2f7fd1", "#1f9e7a", "#d9772b", "#9a5fc9"];
const BYTECODE_COLOUR = "#8a8f98";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const grouped = (number) => number.toLocaleString("en-US");
const [subject, reference] = data.ratio;
const methods = data.methods.map(([name, bytecode, ...sizes], index) => {
  const below = reference === null ? bytecode : sizes[reference];
  const ratio = sizes[subject] && below ? sizes[subject] / below : null;
  return { index, name, bytecode, sizes, key: name.toLowerCase(), cells: [name, bytecode, ...sizes, ratio] };
});

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// ---- The charts. ----

function drawBars() {
  const bars = [
    { title: "bytecode", code_bytes: data.bytecode_bytes, colour: BYTECODE_COLOUR },
    ...data.columns.map((column, index) => ({ ...column, colour: COLOURS[index] })),
  ];
  const whole = (bar) => bar.file_less_dex ?? bar.code_bytes;
  const widest = Math.max(1, ...bars.map(whole));
  for (const bar of bars) {
    const parts = [bar.code_bytes, whole(bar) - bar.code_bytes].map((bytes) => {
      const part = element("div", "");
      Object.assign(part.style, { width: `${(100 * bytes) / widest}%`, background: bar.colour });
      part.title = `${grouped(bytes)} bytes`;
      return part;
    });
    const facts = [];
    if (bar.expansion) facts.push(`${bar.expansion.toFixed(2)}×`);
    if (bar.seconds) facts.push(`${bar.seconds.toFixed(2)} s`);
    const figures = element("span", "", grouped(bar.code_bytes), " ", element("span", "comment", facts.join(", ")));
    byId("bars").append(element("span", "", bar.title), element("div", "bar", ...parts), figures);
  }
}

function drawScatter() {
  const canvas = byId("scatter");
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);

  const points = methods.flatMap((method) =>
    method.sizes.flatMap((size, column) => (size && method.bytecode ? [{ method, size, column }] : [])));
  const top = (value) => Math.log(points.reduce((most, point) => Math.max(most, value(point)), 10) * 1.4);
  const [right, highest] = [top((point) => point.method.bytecode), top((point) => point.size)];
  const x = (bytes) => 48 + ((width - 72) * Math.log(bytes)) / right;
  const y = (bytes) => (height - 16) * (1 - Math.log(bytes) / highest);

  pen.font = "11px sans-serif";
  pen.fillStyle = getComputedStyle(canvas).color;
  for (let bytes = 10; Math.log(bytes) < Math.max(right, highest); bytes *= 10) {
    pen.globalAlpha = 0.25;
    pen.fillRect(x(bytes), 0, 1, height - 16);
    pen.fillRect(48, y(bytes), width, 1);
    pen.globalAlpha = 1;
    pen.textAlign = "right";
    pen.fillText(grouped(bytes), x(bytes) + 4, height - 3);
    pen.fillText(grouped(bytes), 44, y(bytes) + 4);
  }
  pen.globalAlpha = points.length > 3000 ? 0.3 : 0.7;
  const side = points.length > 300 ? 2.5 : 5;
  for (const { method, size, column } of points) {
    pen.fillStyle = COLOURS[column];
    pen.fillRect(x(method.bytecode) - side / 2, y(size) - side / 2, side, side);
  }
  canvas.onclick = ({ offsetX, offsetY }) => {
    const distance = ({ method, size }) => Math.hypot(x(method.bytecode) - offsetX, y(size) - offsetY);
    if (points.length) choose(points.reduce((a, b) => (distance(b) < distance(a) ? b : a)).method);
  };
}

// ---- The table. Only the rows in view exist. ----

const titles = ["method", "bytecode", ...data.columns.map((column) => column.title), "ratio"];
const order = { cell: 1, direction: -1 };
let shown = methods;
let chosen = null;

function drawRows() {
  const { scrollTop, clientHeight } = byId("scroller");
  const first = Math.floor(scrollTop / ROW_HEIGHT);
  const rows = shown.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 1).map((method, place) => {
    const cells = method.cells.map((value, cell) => {
      const isRatio = cell === titles.length - 1;
      return element("span", "", value === null ? "–" : isRatio ? value.toFixed(2) : grouped(value));
    });
    const row = element("div", method === chosen ? "row chosen" : "row", ...cells);
    row.style.top = `${(first + place) * ROW_HEIGHT}px`;
    row.title = method.name;
    row.onclick = () => choose(method);
    return row;
  });
  byId("rows").replaceChildren(...rows);
}

function drawTable() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  shown = methods.filter(({ key }) => words.every((word) => key.includes(word)));
  shown.sort((first, second) => {
    const [a, b] = [first.cells[order.cell], second.cells[order.cell]];
    return (a === null) - (b === null) || order.direction * ((a > b) - (a < b));
  });
  titles.forEach((title, cell) => {
    const arrow = cell !== order.cell ? "" : order.direction > 0 ? " ▲" : " ▼";
    byId("head").children[cell].textContent = title + arrow;
  });
  const ratio = `${titles[2 + subject]} ÷ ${titles[reference === null ? 1 : 2 + reference]}`;
  byId("count").textContent = `${grouped(shown.length)} of ${grouped(methods.length)} methods; ratio is ${ratio}`;
  byId("rows").style.height = `${shown.length * ROW_HEIGHT}px`;
  byId("scroller").scrollTop = 0;
  drawRows();
}

function sortBy(cell) {
  order.direction = cell === order.cell ? -order.direction : cell === 0 ? 1 : -1;
  order.cell = cell;
  drawTable();
}

function stepThroughRows(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const place = shown.indexOf(chosen) + step;
  if (!shown[place]) return;
  event.preventDefault();
  byId("scroller").scrollTop = (place - 3) * ROW_HEIGHT;
  choose(shown[place]);
}

// ---- The listings, which stay compressed until they are wanted. ----

async function listingsOf({ index }) {
  const packed = Uint8Array.from(atob(data.chunks[Math.floor(index / data.chunk_size)]), (c) => c.charCodeAt(0));
  const source = new ReadableStream({ start(queue) { queue.enqueue(packed); queue.close(); } });
  const chunk = await new Response(source.pipeThrough(new DecompressionStream("deflate-raw"))).json();
  return chunk.map(({ lengths, places, pcs, texts }) => {
    const wanted = index % data.chunk_size;
    const start = lengths.slice(0, wanted).reduce((sum, length) => sum + length, 0);
    let [place, pc] = [0, 0];
    return texts.slice(start, start + lengths[wanted]).map((text, line) =>
      [(place += places[start + line]), (pc += pcs[start + line]), ...text.split("\t")]);
  });
}

function listing(title, colour, lines) {
  const heading = element("h3", "", title);
  heading.style.borderColor = colour;
  const body = element("div", "listing");
  for (const [place, pc, text, comment] of lines) {
    const line = element("div", "", element("span", "place", place < 0 ? "" : `${place.toString(16).padStart(4, "0")} `), text);
    if (comment) line.append(element("span", "comment", ` ; ${comment}`));
    if (pc >= 0) line.dataset.pc = pc;
    body.append(line);
  }
  return element("div", "", heading, body);
}

async function choose(method) {
  chosen = method;
  drawRows();
  const [bytecode, ...columns] = await listingsOf(method);
  if (method !== chosen) return;
  const titled = (title, size) => (size ? `${title}, ${grouped(size)} bytes` : title);
  byId("method").textContent = method.name;
  byId("listings").replaceChildren(
    listing(titled("bytecode", method.bytecode), BYTECODE_COLOUR, bytecode),
    ...columns.map((lines, column) => listing(titled(titles[2 + column], method.sizes[column]), COLOURS[column], lines)));
}

/** Lights every line of one bytecode instruction, and brings it into view in the other listings. */
function light({ target }) {
  const pc = target.closest("[data-pc]")?.dataset.pc;
  for (const line of document.querySelectorAll(".lit")) line.classList.remove("lit");
  if (pc === undefined) return;
  for (const body of document.querySelectorAll(".listing")) {
    const lines = body.querySelectorAll(`[data-pc="${pc}"]`);
    for (const line of lines) line.classList.add("lit");
    const top = lines[0]?.offsetTop;
    const hidden = top < body.scrollTop || top + ROW_HEIGHT > body.scrollTop + body.clientHeight;
    if (hidden && !body.contains(target)) body.scrollTop = top - body.clientHeight / 3;
  }
}

document.title = `${data.input}: oatmill compare`;
byId("title").textContent = data.input;
byId("notes").textContent = data.notes.join(" ");
byId("head").append(...titles.map((_, cell) => Object.assign(element("button", ""), { onclick: () => sortBy(cell) })));
byId("search").oninput = drawTable;
byId("search").onkeydown = byId("scroller").onkeydown = stepThroughRows;
byId("scroller").onscroll = drawRows;
byId("listings").onmouseover = light;
window.onresize = drawScatter;
drawBars();
drawScatter();
drawTable();
if (shown.length) choose(shown[0]);
