
// ---- The table of methods. Only the rows in view exist. ----

class MethodTable {
  static ROW_HEIGHT = 20;
  static DEFAULT_ORDER = "-bytecode";

  fields = [
    { title: "method", of: (method) => `${method.className} ${method.name}`.toLowerCase() },
    { title: "bytecode", of: (method) => method.bytecode },
    ...data.columns.map(({ title }, column) => ({ title, of: (method) => method.sizes[column] })),
    { title: "ratio", of: (method) => method.ratio, digits: 2 },
  ];
  scroller = byId("scroller");
  /** A field's title, after a `-` if the largest come first. */
  order = null;
  search = null;
  shown = [];
  chosen = null;
  /** The row that the arrow keys go on from. A new search or order puts it above the first. */
  cursor = -1;

  constructor({ onChoose, onOrder }) {
    this.onChoose = onChoose;
    byId("head").append(...this.fields.map(({ title }, position) => {
      const [usual, reverse] = position === 0 ? [title, `-${title}`] : [`-${title}`, title];
      return Object.assign(button("", "", () => onOrder(this.order === usual ? reverse : usual)), { title });
    }));
    this.scroller.onscroll = () => this.drawRows();
    new ResizeObserver(() => this.drawRows()).observe(this.scroller);
    byId("methods").addEventListener("keydown", (event) => this.step(event));
  }

  arrange(search, order) {
    const fieldOf = (name) => this.fields.find(({ title }) => name === title || name === `-${title}`);
    Object.assign(this, { search, order: fieldOf(order) ? order : MethodTable.DEFAULT_ORDER, cursor: -1 });
    const field = fieldOf(this.order);
    const direction = this.order === field.title ? 1 : -1;
    const words = search.toLowerCase().split(/\s+/);
    this.shown = methods
      .filter(({ key }) => words.every((word) => key.includes(word)))
      .map((method) => ({ method, value: field.of(method) }))
      .sort(({ value: a }, { value: b }) => (a === null) - (b === null) || direction * ((a > b) - (a < b)))
      .map(({ method }) => method);

    this.fields.forEach((other, position) => {
      const arrow = direction > 0 ? "▲" : "▼";
      byId("head").children[position].textContent = other.title + (other === field ? arrow : "");
    });
    byId("count").textContent = `${grouped(this.shown.length)} of ${grouped(methods.length)} methods; `
      + `ratio is ${subject.title} ÷ ${reference?.title ?? "bytecode"}`;
    byId("rows").style.height = `${this.shown.length * MethodTable.ROW_HEIGHT}px`;
    this.scroller.scrollTop = 0;
    this.drawRows();
  }

  /** Highlights a method's row, and scrolls to it. */
  mark(method) {
    this.chosen = method;
    this.cursor = this.shown.indexOf(method);
    const { scrollTop, clientHeight } = this.scroller;
    const top = this.cursor * MethodTable.ROW_HEIGHT;
    if (this.cursor >= 0) {
      this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + MethodTable.ROW_HEIGHT - clientHeight));
    }
    this.drawRows();
  }

  step(event) {
    const distance = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!distance) return;
    event.preventDefault();
    const method = this.shown[this.cursor + distance];
    if (method) this.onChoose(method, "stepping");
  }

  drawRows() {
    const { ROW_HEIGHT } = MethodTable;
    const first = Math.floor(this.scroller.scrollTop / ROW_HEIGHT);
    const count = Math.ceil(this.scroller.clientHeight / ROW_HEIGHT) + 1;
    byId("rows").replaceChildren(...this.shown.slice(first, first + count).map((method, position) => {
      const row = this.row(method);
      row.style.top = `${(first + position) * ROW_HEIGHT}px`;
      return row;
    }));
  }

  row(method) {
    const name = element("span", "",
      element("span", "class", method.className),
      element("span", "name", `.${method.name}`),
      element("span", "rest", withoutPackages(method.parameters), element("span", "faint", `  ${method.packageName}`)));
    const figures = this.fields.slice(1).map(({ of, digits }) => {
      const value = of(method);
      return element("span", "", (digits ? value?.toFixed(digits) : value?.toLocaleString("en-US")) ?? "–");
    });
    const row = element("div", method === this.chosen ? "row chosen" : "row", name, ...figures);
    return Object.assign(row, { title: method.fullName, onclick: () => this.onChoose(method) });
  }
}
