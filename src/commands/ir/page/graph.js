
// ---- The drawing of the control flow. ----
//
// Blocks go in rows, each below all its predecessors but those that loop back to it. An edge gets a
// waypoint in every row that it passes, so it never runs through a block. Each row is then ordered
// and placed by the mean position of what its nodes hang from.

const BLOCK = { width: 58, height: 30, gap: 8, rowHeight: 54 };

function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS(byId("graph").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** `blocks` come in reverse postorder, so an edge to an earlier one is a loop's. */
function layOut(blocks) {
  const nodes = new Map(blocks.map((block, order) => [block.name, { block, order, row: 0, width: BLOCK.width, above: [] }]));
  const edges = [...nodes.values()].flatMap((from) =>
    [...new Set(from.block.successors)].map((name) => ({ from, to: nodes.get(name), isBack: nodes.get(name).order <= from.order })));
  for (const { from, to, isBack } of edges) if (!isBack) to.row = Math.max(to.row, from.row + 1);

  const rows = [];
  const add = (node) => (rows[node.row] ??= []).push(node);
  nodes.forEach(add);
  for (const edge of edges) {
    const { from, to, isBack } = edge;
    // A loop's edge goes round both its ends, so it has waypoints in its ends' rows too.
    const [first, last] = isBack ? [to.row, from.row] : [from.row + 1, to.row - 1];
    edge.waypoints = [];
    for (let row = first; row <= last; row++) {
      const previous = edge.waypoints.at(-1);
      const waypoint = { row, width: 2, above: previous ? [previous] : isBack ? [] : [from], beside: isBack && !previous ? to : null };
      edge.waypoints.push(waypoint);
      add(waypoint);
    }
    if (!isBack) to.above.push(edge.waypoints.at(-1) ?? from);
  }
  rows.forEach(placeRow);
  return { nodes: [...nodes.values()], edges, rows };
}

/** Puts nodes as near to where they want to be as their widths allow. */
function placeRow(row) {
  const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / (numbers.length || 1);
  for (const node of row) node.wanted = node.beside ? node.beside.wanted + BLOCK.width : mean(node.above.map(({ x }) => x));
  row.sort((a, b) => a.wanted - b.wanted);
  // Nodes that would overlap form a group, which moves as one to the mean of their wishes.
  const groups = [];
  for (const node of row) {
    let group = { nodes: [node], width: node.width + BLOCK.gap, centre: node.wanted };
    while (groups.length && groups.at(-1).centre + groups.at(-1).width / 2 > group.centre - group.width / 2) {
      const left = groups.pop();
      const nodes = [...left.nodes, ...group.nodes];
      group = { nodes, width: left.width + group.width, centre: mean(nodes.map(({ wanted }) => wanted)) };
    }
    groups.push(group);
  }
  for (const { nodes, width, centre } of groups) {
    let left = centre - width / 2;
    for (const node of nodes) {
      Object.assign(node, { x: left + (node.width + BLOCK.gap) / 2, y: node.row * BLOCK.rowHeight });
      left += node.width + BLOCK.gap;
    }
  }
}

function edgePath({ from, to, isBack, waypoints }) {
  const half = BLOCK.height / 2;
  const bend = (x1, y1, x2, y2) => `C${x1} ${(y1 + y2) / 2} ${x2} ${(y1 + y2) / 2} ${x2} ${y2}`;
  if (!isBack) {
    const stops = [from, ...waypoints, to];
    return `M${from.x} ${from.y + half}` + stops.slice(1).map((stop, index) =>
      bend(stops[index].x, stops[index].y + half, stop.x, stop.y - half) + (stop === to ? "" : `V${stop.y + half}`)).join("");
  }
  const stops = waypoints.toReversed();
  const [below, above] = [from.y + half + 5, to.y - half - 12];
  const corner = (node) => node.x + BLOCK.width / 3;
  return `M${corner(from)} ${from.y + half}V${below}H${stops[0].x}` + stops.slice(1).map((stop, index) =>
    `V${stops[index].y - half}` + bend(stops[index].x, stops[index].y - half, stop.x, stop.y + half)).join("")
    + `V${above}H${corner(to)}V${to.y - half}`;
}

function drawGraph(blocks, onChoose) {
  const { nodes, edges, rows } = layOut(blocks);
  const hottest = blocks.reduce((most, block) => Math.max(most, block.frequency), 8);
  const drawEdge = (edge) =>
    svgElement("path", { d: edgePath(edge), class: `edge ${edge.isBack ? "back" : ""} ${edge.to.block.frequency ? "" : "cold"}` });
  const drawBlock = ({ block: { name, frequency }, x, y }) => {
    const { width, height } = BLOCK;
    const node = svgElement("g", { class: `block ${frequency ? "" : "cold"}`, transform: `translate(${x} ${y})`, "data-block": name },
      svgElement("rect", { x: -width / 2, y: -height / 2, width, height, rx: 4 }),
      svgElement("text", { y: -2 }, name),
      svgElement("text", { y: 11 }, frequency ? `×${grouped(frequency)}` : "rare"));
    node.style.setProperty("--heat", `${(100 * Math.log(frequency || 1)) / Math.log(hottest)}%`);
    node.onclick = () => onChoose(name);
    return node;
  };
  byId("drawing").replaceChildren();
  for (const edge of edges) byId("drawing").append(drawEdge(edge));
  for (const node of nodes) byId("drawing").append(drawBlock(node));

  const left = rows.reduce((least, row) => Math.min(least, row[0].x - row[0].width / 2), 0) - 4;
  const right = rows.reduce((most, row) => Math.max(most, row.at(-1).x + row.at(-1).width / 2), 0) + 4;
  const [width, height] = [right - left, rows.length * BLOCK.rowHeight];
  // It shrinks to fit, but only as far as it stays legible.
  const scale = Math.max(0.75, Math.min(1, (byId("graph").parentNode.clientWidth - 16) / width));
  byId("graph").setAttribute("viewBox", `${left} ${-BLOCK.rowHeight / 2} ${width} ${height}`);
  Object.assign(byId("graph").style, { width: `${scale * width}px`, height: `${scale * height}px` });
  const frame = byId("graph").parentNode;
  frame.scrollLeft = scale * (nodes[0].x - left) - frame.clientWidth / 2;
}

function markBlock(name) {
  for (const node of byId("drawing").querySelectorAll(".block")) {
    if (node.classList.toggle("chosen", node.dataset.block === name)) node.scrollIntoView({ block: "nearest", inline: "center" });
  }
}
