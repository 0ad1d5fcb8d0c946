
// ---- The steps side by side, and the wiring between the parts. ----

const STEP_COLOURS = { bytecode: "#8a8f98", ir: "#2f7fd1", machine: "#1f9e7a" };
/** The method on show: its `index`, its `steps`, and all their `lines`. */
let shown = null;
let drawnStep = null;

function lighting(source, word) {
  const { names, classesOf } = relate(source, word, shown.steps, shown.lines);
  for (const { words = [] } of shown.lines) {
    for (const [node, name] of words) if (names.has(name)) node.classList.add("followed");
  }
  return classesOf;
}

function stepTitle({ name, lines, unchanged }) {
  const count = (change) => lines.filter((line) => line.change === change).length;
  if (unchanged) return `${name}: no change`;
  return count("added") + count("removed") ? `${name}  +${count("added")} −${count("removed")}` : name;
}

/** Draws the blocks of the step in this column, or of the last step before it that has any. */
function showGraph(position) {
  const step = shown.steps.slice(0, position + 1).findLast(({ blocks }) => blocks) ?? shown.steps.find(({ blocks }) => blocks);
  byId("flow").style.visibility = step ? "" : "hidden";
  if (!step || step === drawnStep) return;
  drawnStep = step;
  byId("flow-step").textContent = `after ${step.name}`;
  drawGraph(step.blocks, (name) => pinLine(shown.steps.indexOf(step), (line) => line.isLabel && !line.isGone && line.block === name));
}

function openStep(position) {
  const { node } = listings.columns[position];
  node.classList.remove("folded");
  node.scrollIntoView({ block: "nearest", inline: "nearest" });
  showGraph(position);
}

function pinLine(position, isWanted) {
  openStep(position);
  const index = listings.columns[position].lines.findIndex(isWanted);
  if (index >= 0) listings.choose({ column: position, index });
}

/** The graph follows the pin. */
function followPin() {
  const spot = listings.pinned;
  if (!spot) return markBlock(null);
  openStep(spot.column);
  markBlock(spot.word?.startsWith("block") ? spot.word : listings.lineAt(spot).block);
}

function showRemarks(remarks) {
  byId("remarks").hidden = !remarks.length;
  byId("remarks").firstChild.textContent = `Remarks (${remarks.length})`;
  byId("remarks").lastChild.replaceChildren(...remarks.map(({ pc, text }) => {
    const label = element("span", "", element("span", "offset", `@${pc} `), withoutPackages(text));
    return button("", label, () => pinLine(0, (line) => line.pcs.includes(pc)));
  }));
}

async function showMethod(index) {
  const { steps, remarks, error } = await unpack(data.chunks[index]);
  // A step that has changed nothing is sent without its lines.
  steps.forEach((step, position) => {
    if (!step.unchanged) return;
    const { lines, blocks } = steps[position - 1];
    Object.assign(step, { blocks, lines: lines.filter(({ change }) => change !== "removed").map((line) => ({ ...line, change: null })) });
  });
  const columns = steps.map((step) => ({ title: stepTitle(step), colour: STEP_COLOURS[step.kind], lines: linesOf(step) }));
  shown = { index, steps, lines: columns.flatMap((column) => column.lines) };
  listings.show(columns);
  columns.forEach(({ node, heading, more }, position) => {
    node.classList.add(steps[position].kind);
    node.classList.toggle("folded", steps[position].unchanged);
    heading.onclick = ({ target }) => target === more || node.classList.toggle("folded") || openStep(position);
  });
  byId("steps").replaceChildren(...steps.map(({ name, unchanged }, position) =>
    button(unchanged ? "unchanged" : "", name, () => openStep(position))));
  showRemarks(remarks);
  showGraph(0);
  byId("methods").selectedIndex = index;
  byId("summary").textContent = `${data.input}, compiled for ${data.backend}${error ? `; it gets no code: ${error}` : ""}`;
  byId("method").textContent = data.methods[index];
}

async function followAddress() {
  const { method, line } = address.read();
  const index = Math.max(0, data.methods.indexOf(method));
  if (index !== shown?.index) await showMethod(index);
  listings.restore(line);
  followPin();
}

const listings = new Listings(byId("listings"), lighting, (line) => {
  address.update({ line }, "pinning");
  followPin();
});

document.title = `${data.input}: oatmill ir`;
byId("methods").append(...data.methods.map((name) => element("option", "", withoutPackages(name))));
byId("methods").hidden = data.methods.length === 1;
byId("methods").onchange = ({ target }) => {
  address.update({ method: data.methods[target.selectedIndex], line: "" });
  showMethod(target.selectedIndex);
};
byId("show-removed").onchange = ({ target }) => document.body.classList.toggle("hide-removed", !target.checked);
addEventListener("popstate", followAddress);
followAddress();
