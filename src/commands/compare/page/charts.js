
// ---- The totals. ----

/** Bars are of code alone, which every column has. */
function bar(column, colour) {
  const widest = Math.max(1, ...data.columns.map((other) => other.code_bytes));
  const parts = Object.entries({ "methods' own code": column.code_bytes - column.thunk_bytes, thunks: column.thunk_bytes });
  return element("div", "bar", ...parts.map(([name, bytes]) => {
    const part = Object.assign(element("div", ""), { title: `${name}: ${grouped(bytes)} bytes` });
    Object.assign(part.style, { width: `${(100 * bytes) / widest}%`, background: colour });
    return part;
  }));
}

function drawTotals() {
  const share = (column) => (reference.code_bytes ? (column.code_bytes / reference.code_bytes).toFixed(2) : null);
  const figures = [
    ["code bytes", (column) => column.code_bytes],
    ...(reference ? [[`÷ ${reference.title}`, share]] : []),
    ["bytecode compiled", (column) => column.compiled_bytecode_bytes],
    ["code ÷ bytecode", (column) => column.expansion.toFixed(2)],
    ["table bytes", (column) => column.table_bytes],
    ["compile seconds", (column) => column.seconds?.toFixed(2)],
  ];
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  byId("totals").append(
    row("th", ["", "", ...figures.map(([title]) => title)]),
    ...data.columns.map((column, index) =>
      row("td", [column.title, bar(column, COLOURS[index]), ...figures.map(([, of]) => grouped(of(column) ?? "–"))])));

  const comparison = reference?.code_bytes ? `${share(subject)} of the size of ${reference.title}'s` : `${subject.expansion.toFixed(2)} times the size of its bytecode`;
  byId("headline").textContent = `${grouped(methods.length)} methods, ${grouped(data.bytecode_bytes)} bytes of bytecode. The ${subject.title} code is ${comparison}.`;
  byId("sharing").textContent = `Shared code counts once, so the methods below do not add up to this. `
    + `The faint end of a bar is thunks, the routines that all methods call (${grouped(subject.thunk_bytes)} bytes of ${subject.title}). `
    + `Methods with equal code keep one copy (saving ${grouped(subject.deduplicated_bytes)} bytes).`;
}

// ---- A point for each method of each column, on logarithmic axes. ----

class Scatter {
  static MARGIN = { left: 68, right: 24, top: 12, bottom: 40 };
  /** How near a point the pointer must be, in pixels. */
  static REACH = 8;

  canvas = byId("scatter");
  points = methods.flatMap((method) =>
    method.sizes.flatMap((size, column) => (size && method.bytecode ? [{ method, size, column }] : [])));
  shown = new Set(methods);
  chosen = null;

  constructor(onChoose) {
    this.canvas.onmousemove = (event) => this.describe(this.pointAt(event));
    this.canvas.onmouseleave = () => this.describe(null);
    this.canvas.onclick = (event) => {
      const point = this.pointAt(event);
      if (point) onChoose(point.method);
    };
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  /** Fades all methods but these. */
  filter(shown) {
    this.shown = new Set(shown);
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);

    const { left, right, top, bottom } = Scatter.MARGIN;
    const axis = (bytesOf, from, to) => {
      const limit = 1.4 * this.points.reduce((most, point) => Math.max(most, bytesOf(point)), 10);
      const ticks = Array.from({ length: 1 + Math.log10(limit) }, (_, power) => 10 ** power);
      return { from, to, ticks, at: (bytes) => from + ((to - from) * Math.log(bytes)) / Math.log(limit) };
    };
    const x = axis((point) => point.method.bytecode, left, width - right);
    const y = axis((point) => point.size, height - bottom, top);
    this.drawAxes(pen, x, y);

    const side = this.shown.size > 100 ? 2.5 : 5;
    const strength = this.shown.size > 1000 ? 0.3 : 0.8;
    for (const point of this.points) {
      Object.assign(point, { x: x.at(point.method.bytecode), y: y.at(point.size) });
      const isShown = this.shown.has(point.method);
      const size = isShown ? side : 2;
      pen.globalAlpha = isShown ? strength : 0.07;
      pen.fillStyle = COLOURS[point.column];
      pen.fillRect(point.x - size / 2, point.y - size / 2, size, size);
    }
    this.mark(this.chosen);
  }

  drawAxes(pen, x, y) {
    Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: getComputedStyle(this.canvas).color });
    pen.globalAlpha = 0.25;
    for (const bytes of x.ticks) pen.fillRect(x.at(bytes), y.to, 1, y.from - y.to);
    for (const bytes of y.ticks) pen.fillRect(x.from, y.at(bytes), x.to - x.from, 1);
    pen.globalAlpha = 1;
    pen.textAlign = "right";
    for (const bytes of y.ticks) pen.fillText(grouped(bytes), x.from - 5, y.at(bytes) + 4);
    pen.textAlign = "center";
    for (const bytes of x.ticks) pen.fillText(grouped(bytes), x.at(bytes), y.from + 14);
    pen.fillText("bytecode bytes of each method", (x.from + x.to) / 2, y.from + 30);
    pen.rotate(-Math.PI / 2);
    pen.fillText("code bytes", -(y.from + y.to) / 2, 18);
    pen.rotate(Math.PI / 2);
  }

  /** Rings the points of a method. */
  mark(method) {
    this.chosen = method;
    byId("marks").replaceChildren(...this.points.filter((point) => point.method === method).map(({ x, y, column }) => {
      const ring = element("div", "mark");
      Object.assign(ring.style, { left: `${x}px`, top: `${y}px`, background: COLOURS[column] });
      return ring;
    }));
  }

  pointAt({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect();
    let [nearest, least] = [null, Scatter.REACH];
    for (const point of this.points) {
      const distance = Math.hypot(box.left + point.x - clientX, box.top + point.y - clientY);
      if (distance < least && this.shown.has(point.method)) [nearest, least] = [point, distance];
    }
    return nearest;
  }

  describe(point) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !point;
    this.canvas.style.cursor = point ? "pointer" : "";
    if (!point) return;
    const { method, size, column } = point;
    tooltip.textContent = `${method.className}.${method.name}\n${data.columns[column].title}: `
      + `${grouped(size)} bytes, from ${grouped(method.bytecode)} of bytecode`;
    const left = Math.max(0, Math.min(point.x, this.canvas.clientWidth - tooltip.offsetWidth));
    Object.assign(tooltip.style, { left: `${left}px`, top: `${point.y + 12}px` });
  }
}
