// Text from the input reaches a page only as text nodes and properties, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const grouped = (number) => number.toLocaleString("en-US");
const hex = (number) => number.toString(16).padStart(4, "0");

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function button(className, label, onclick) {
  return Object.assign(element("button", className, label), { onclick });
}

/** Undoes `pack` in mod.rs. */
async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const source = new ReadableStream({ start(queue) { queue.enqueue(bytes); queue.close(); } });
  return new Response(source.pipeThrough(new DecompressionStream("deflate-raw"))).json();
}

/** `String[] Main.args` for `java.lang.String[] app.Main.args`. */
const withoutPackages = (text) => text.replace(/(?<![\w$.])(?:[a-z_]\w*\.)+(?=[A-Z])/g, "");

/** A bytecode instruction, less the packages and indices that a narrow column has no room for. */
function briefBytecode(text) {
  const brief = text.replace(/ \/\/ \w+@\d+$/, "");
  return brief.startsWith("const-string") ? brief : withoutPackages(brief);
}

/** The page's state, kept after the `#` of its address so that links, reloads and Back keep it. */
const address = {
  lastGesture: null,

  read() {
    this.lastGesture = null;
    return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  },

  /** Changes in a row that name the same `gesture`, such as typing, are one step for Back. */
  update(changes, gesture = null) {
    const state = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of Object.entries(changes)) {
      if (value) state.set(key, value);
      else state.delete(key);
    }
    if (state.toString() === location.hash.slice(1)) return;
    const continues = gesture !== null && gesture === this.lastGesture;
    history[continues ? "replaceState" : "pushState"](null, "", `#${state}`);
    this.lastGesture = gesture;
  },
};

/**
 * Listings side by side, in which pointing at a line lights the related lines of all of them. A
 * click or an arrow key pins the light, so that it stays while the reader scrolls.
 *
 * A spot is `{ column, index, word }`: a line, and the `data-word` within it that was pointed at.
 * The page says what is related: `lighting(line, word)` returns a function that gives each line its
 * classes, such as "lit" or "lit guess", or else "".
 */
class Listings {
  columns = [];
  pinned = null;

  constructor(container, lighting, onPin) {
    Object.assign(this, { container, lighting, onPin });
    // Not `mouseover`, which also comes when a listing scrolls under a resting pointer.
    container.onmousemove = ({ target }) => this.hover(this.spotAt(target));
    container.onmouseleave = () => this.hover(null);
    container.onclick = ({ target }) => {
      const spot = this.spotAt(target);
      if (spot && getSelection().isCollapsed) this.choose(Listings.same(spot, this.pinned) ? null : spot);
    };
    container.onkeydown = (event) => this.press(event);
    addEventListener("keydown", ({ key }) => key === "Escape" && this.pinned && this.choose(null));
  }

  static same(a, b) {
    return Listings.spelt(a) === Listings.spelt(b);
  }

  /** A spot as it stands in the address. */
  static spelt(spot) {
    return spot ? [spot.column, spot.index, spot.word].filter((part) => part !== undefined).join("-") : "";
  }

  /** Each column has a `title`, a `colour`, and `lines`, each with its `node`. */
  show(columns) {
    this.pinned = this.hovered = null;
    this.spots = new Map();
    this.columns = columns;
    columns.forEach((column, position) => {
      column.more = button("more", "", () => this.revealMore(column));
      column.heading = element("h3", "", element("span", "", column.title), column.more);
      column.heading.style.borderColor = column.colour;
      column.body = Object.assign(element("div", "listing"), { tabIndex: 0, ariaLabel: column.title });
      column.body.onscroll = () => this.countHidden(column);
      column.node = element("div", "column", column.heading, column.body);
      column.lit = [];
      column.lines.forEach((line, index) => {
        column.body.append(line.node);
        this.spots.set(line.node, { column: position, index });
      });
    });
    this.container.replaceChildren(...columns.map((column) => column.node));
  }

  spotAt(target) {
    const spot = this.spots?.get(target.closest(".line"));
    return spot ? { ...spot, word: target.dataset.word } : null;
  }

  lineAt(spot) {
    return spot ? this.columns[spot.column]?.lines[spot.index] : undefined;
  }

  hover(spot) {
    if (this.pinned || Listings.same(spot, this.hovered)) return;
    this.hovered = spot;
    this.light(spot);
  }

  /** Pins a spot, or none, because the reader has asked. */
  choose(spot) {
    this.pin(spot);
    this.onPin(Listings.spelt(spot));
  }

  /** Pins the spot that the address spells. */
  restore(spelling = "") {
    const [column, index, word] = spelling.split("-");
    const spot = { column: Number(column), index: Number(index), word };
    this.pin(this.lineAt(spot) ? spot : null);
  }

  pin(spot) {
    this.lineAt(this.pinned)?.node.classList.remove("pinned");
    this.pinned = spot;
    this.hovered = null;
    const node = this.lineAt(spot)?.node;
    node?.classList.add("pinned");
    if (node) this.container.scrollIntoView({ block: "nearest" });
    node?.scrollIntoView({ block: "nearest" });
    this.light(spot);
  }

  light(spot) {
    const source = this.lineAt(spot);
    for (const node of this.container.querySelectorAll(".followed")) node.classList.remove("followed");
    const classesOf = source ? this.lighting(source, spot.word) : () => "";
    for (const column of this.columns) {
      for (const line of column.lit) line.node.classList.remove("lit", "guess", "near");
      column.lit = column.lines.filter((line) => classesOf(line));
      for (const line of column.lit) line.node.classList.add(...classesOf(line).split(" "));
    }
    this.columns.forEach((column, position) => {
      const drawn = column.lit.filter(({ node }) => node.checkVisibility());
      const best = drawn.find(({ node }) => !node.classList.contains("near")) ?? drawn[0];
      if (best && position !== spot.column && !this.isInView(column, best)) this.reveal(column, best);
      this.countHidden(column);
    });
  }

  /** The part of a listing that the window shows, or all of it if the window shows none. */
  view({ body }) {
    const box = body.getBoundingClientRect();
    const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
    return top < bottom ? { top, bottom } : box;
  }

  isInView(column, line, view = this.view(column)) {
    const { top, bottom } = line.node.getBoundingClientRect();
    return top >= view.top - 1 && bottom <= view.bottom + 1;
  }

  reveal(column, line) {
    const { top, bottom } = this.view(column);
    column.body.scrollTop += line.node.getBoundingClientRect().top - top - (bottom - top) / 4;
  }

  /** A bytecode's slow path lies far from its other code, so the heading tells of it. */
  countHidden(column) {
    const view = this.view(column);
    column.hidden = column.lit.filter((line) => line.node.checkVisibility() && !this.isInView(column, line, view));
    column.more.textContent = `${column.hidden.length} more lit`;
    column.more.hidden = !column.hidden.length;
  }

  revealMore(column) {
    const { top } = this.view(column);
    const line = column.hidden.find(({ node }) => node.getBoundingClientRect().top > top) ?? column.hidden[0];
    if (line) this.reveal(column, line);
    line?.node.scrollIntoView({ block: "nearest" });
  }

  focus() {
    this.columns[this.pinned?.column ?? 0]?.body.focus();
  }

  press(event) {
    const position = this.columns.findIndex(({ body }) => body === event.target);
    if (position < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    const { lines, lit } = this.columns[position];
    const index = this.pinned?.column === position ? this.pinned.index : lines.indexOf(lit[0]);
    const goTo = (line) => this.choose({ column: position, index: Math.max(0, Math.min(line, lines.length - 1)) });
    const action = {
      ArrowDown: () => goTo(index + 1),
      ArrowUp: () => goTo(index - 1),
      Home: () => goTo(0),
      End: () => goTo(lines.length),
      ArrowLeft: () => this.cross(this.columns.slice(0, position).reverse()),
      ArrowRight: () => this.cross(this.columns.slice(position + 1)),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  /** Moves the pin to the first lit line of the first of `columns` that is open. */
  cross(columns) {
    const column = columns.find(({ body }) => body.checkVisibility());
    if (!column) return;
    column.body.focus();
    if (column.lit.length) this.choose(this.spots.get(column.lit[0].node));
  }
}
