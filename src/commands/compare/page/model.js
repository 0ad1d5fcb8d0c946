
// ---- The methods. ----

const COLOURS = ["#2f7fd1", "#1f9e7a", "#d9772b", "#9a5fc9", "#c9486b"];
const BYTECODE_COLOUR = "#8a8f98";
const JAVA_NAME = /^\S+ (?:([^(]*)\.)?([^.(]*)\.([^.(]*)(\(.*\))$/s;

const subject = data.columns[data.subject];
const reference = data.columns[data.reference];

const methods = data.methods.map(([fullName, bytecode, ...sizes], index) => {
  const [, packageName = "", className = "", name = fullName, parameters = ""] = fullName.match(JAVA_NAME) ?? [];
  const below = reference ? sizes[data.reference] : bytecode;
  const ratio = sizes[data.subject] && below ? sizes[data.subject] / below : null;
  return { index, fullName, packageName, className, name, parameters, bytecode, sizes, ratio, key: fullName.toLowerCase() };
});

/** The lines of a method's bytecode, and then of each column. Undoes `Packed` in html.rs. */
async function listingsOf({ index }) {
  const chunk = await unpack(data.chunks[Math.floor(index / data.chunk_size)]);
  return chunk.map(({ lengths, offsets, pcs, spans, folded, texts }) => {
    const wanted = index % data.chunk_size;
    const start = lengths.slice(0, wanted).reduce((sum, length) => sum + length, 0);
    let [offset, pc] = [0, 0];
    return texts.slice(start, start + lengths[wanted]).map((textAndComment, line) => {
      const [text, comment] = textAndComment.split("\t");
      const span = spans[start + line];
      offset += offsets[start + line];
      pc += pcs[start + line];
      const origin = pc < 0 ? null : { first: pc - Math.max(span, 0), last: pc, inferred: span >= 0 };
      return { offset: offset < 0 ? null : offset, origin, folded: folded[start + line] ?? [], text, comment };
    });
  });
}
