
// ---- Lines, and what is related to what. ----

const WORD = /\b(v\d+|a\d+|block\d+)\b/;
const DEFINITION = /\bv\d+(?=:| =)/g;

/** A line of the IR knows its block, the names in it, and the values that it defines. */
function irLine({ text, pc, change }, block) {
  const [code, comment] = text.split(/ +\/\/ (.*)/s);
  const parts = code.replace(/^ {4}/, "  ").split(WORD);
  const isLabel = code.startsWith("block");
  const words = new Map();
  const node = element("div", `line ${change ?? ""} ${isLabel ? "label" : ""}`, ...parts.map((part, index) => {
    if (index % 2 === 0) return part;
    const word = element("span", "", part);
    word.dataset.word = part;
    words.set(word, part);
    return word;
  }));
  if (comment) node.append(Object.assign(element("span", "comment", ` // ${briefComment(comment)}`), { title: comment }));
  return { node, pcs: pc === null ? [] : [pc], words, isLabel, block: isLabel ? parts[1] : block, defines: code.match(DEFINITION) ?? [], isGone: change === "removed" };
}

/** Branch targets are spelt as the IR spells a pc. */
const bytecodeText = (text) => briefBytecode(text).replace(/[+-]\d+ \/\/ (0x[\da-f]+)$/, (_, target) => `@${Number(target)}`);

const briefComment = (comment) => (comment.startsWith('"') ? comment : withoutPackages(comment));

function linesOf(step) {
  let block = null;
  return step.lines.map((line) => {
    if (step.kind === "ir") {
      const made = irLine(line, /^( |block)/.test(line.text) ? block : null);
      block = made.block;
      return made;
    }
    const node = step.kind === "bytecode"
      ? Object.assign(element("div", "line", element("span", "offset", `@${line.pc}`.padEnd(5)), bytecodeText(line.text)), { title: line.text })
      : element("div", `line ${line.text.startsWith("block") ? "label" : ""}`, line.text.replace(/^ {4}/, "  "));
    return { node, pcs: line.pc === null ? [] : [...line.folded ?? [], line.pc], defines: [] };
  });
}

/**
 * A value keeps its number from step to step, until one puts another in its place. Returns the
 * value, those that it has replaced, and those that replace it.
 */
function lineage(value, steps) {
  const replacements = steps.flatMap((step) => Object.entries(step.replaced ?? {}));
  const reach = (pairs) => pairs.reduce((found, [from, to]) => (found.has(from) ? found.add(to) : found), new Set([value]));
  return new Set([...reach(replacements), ...reach(replacements.map(([from, to]) => [to, from]).reverse())]);
}

/** What to light for a block, a value, or else the line's bytecode instruction. */
function relate(source, word, steps, lines) {
  const name = word ?? (source.isLabel ? source.block : source.defines[0]);
  if (name?.startsWith("block")) {
    return { names: new Set([name]), classesOf: (line) => (line.block !== name ? "" : line.isLabel ? "lit" : "lit near") };
  }
  if (!name) return { names: new Set(), classesOf: (line) => (line.pcs.some((pc) => source.pcs.includes(pc)) ? "lit" : "") };

  const names = lineage(name, steps);
  const defines = (line) => line.defines.some((value) => names.has(value));
  const pcs = new Set(lines.filter(defines).flatMap((line) => line.pcs));
  const classesOf = (line) => {
    if (!line.words) return line.pcs.some((pc) => pcs.has(pc)) ? "lit" : "";
    if (defines(line)) return "lit";
    return line.words.values().some((other) => names.has(other)) ? "lit near" : "";
  };
  return { names, classesOf };
}
