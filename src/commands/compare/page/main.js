
// ---- The chosen method, and the wiring between the parts. ----

/** Lines are related if their ranges of bytecode meet. If either range is inferred, that is a guess. */
function lighting(source) {
  const from = source.origin;
  const holds = ({ origin }, pc) => origin?.first <= pc && pc <= origin.last;
  return (line) => {
    const to = line.origin;
    if (!from || !to) return "";
    // One machine instruction may do the work of several bytecodes.
    const isFolded = line.folded.some((pc) => holds(source, pc)) || source.folded.some((pc) => holds(line, pc));
    if (!isFolded && (from.first > to.last || to.first > from.last)) return "";
    const isSameRange = from.first === to.first && from.last === to.last;
    // An inferred range shares its ends with its neighbours, which are no part of it.
    if (from.inferred && line.column === source.column && !isSameRange) return "";
    if (!from.inferred && !to.inferred) return "lit";
    return isSameRange ? "lit guess" : "lit guess near";
  };
}

function listingLine({ offset, origin, folded, text, comment }, column) {
  const node = element("div", "line",
    element("span", "offset", offset === null ? "" : `${hex(offset)} `),
    column === 0 ? briefBytecode(text) : text.replace(/\bdword ptr /g, ""));
  if (comment) node.append(element("span", "comment", ` ; ${comment}`));
  if (column === 0) node.title = text;
  if (origin?.inferred) node.title = `Inferred: probably from the bytecode at ${[...new Set([origin.first, origin.last])].map(hex).join(" to ")}`;
  return { node, origin, folded, column };
}

/** Returns false if the reader has chosen another method in the meantime. */
async function showMethod(method) {
  table.mark(method);
  scatter.mark(method);
  const lines = await listingsOf(method);
  if (method !== table.chosen) return false;
  const titles = ["bytecode", ...data.columns.map(({ title }) => title)];
  const sizes = [method.bytecode, ...method.sizes];
  listings.show(titles.map((title, column) => ({
    title: sizes[column] ? `${title}, ${grouped(sizes[column])} bytes` : title,
    colour: [BYTECODE_COLOUR, ...COLOURS][column],
    lines: lines[column].map((line) => listingLine(line, column)),
  })));
  byId("method").textContent = method.fullName;
  return true;
}

function chooseMethod(method, gesture) {
  address.update({ method: method.fullName, line: "" }, gesture);
  return showMethod(method);
}

/** The address names the method on show, since the first row will no longer be the same. */
function arrange(search, order, gesture) {
  address.update({ method: table.chosen?.fullName, search, order: order === MethodTable.DEFAULT_ORDER ? "" : order }, gesture);
  table.arrange(search, order);
  scatter.filter(table.shown);
}

async function followAddress() {
  const { search = "", order, method: name, line } = address.read();
  byId("search").value = search;
  table.arrange(search, order);
  scatter.filter(table.shown);
  const method = methods.find(({ fullName }) => fullName === name) ?? table.shown[0];
  if (method && await showMethod(method)) listings.restore(line);
}

/** Enter opens the row that the arrow keys have reached, or else the first. */
async function openRow({ key, target }) {
  const method = table.shown[Math.max(table.cursor, 0)];
  if (key === "Enter" && target.tagName !== "BUTTON" && method && await chooseMethod(method)) listings.focus();
}

const scatter = new Scatter(chooseMethod);
const table = new MethodTable({ onChoose: chooseMethod, onOrder: (order) => arrange(table.search, order) });
const listings = new Listings(byId("listings"), lighting, (line) =>
  address.update({ method: table.chosen.fullName, line }, "pinning"));

const listingCount = 1 + data.columns.length;
byId("listings").style.setProperty("--columns", listingCount);
byId("listings").style.setProperty("--half", Math.ceil(listingCount / 2));
byId("listings").classList.toggle("many", listingCount > 3);
document.title = `${data.input}: oatmill compare`;
byId("title").textContent = data.input;
byId("notes").textContent = data.notes.join(" ");
byId("search").oninput = ({ target }) => arrange(target.value, table.order, "typing");
byId("methods").addEventListener("keydown", openRow);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
  byId("search").select();
});
addEventListener("popstate", followAddress);
byId("search").focus({ preventScroll: true });
drawTotals();
followAddress();
