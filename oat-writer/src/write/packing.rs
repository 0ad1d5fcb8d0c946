//! Orders thunks so that the jumps between them shrink or vanish.
//!
//! Most thunks are a few instructions and a jump to another, their *parent*. So each is laid out
//! with its children just before it, from the back:
//!
//! ```text
//! d:  mov r1, r6          a child within reach of a short jump
//!     b   parent
//! c:  mov r2, r0          a child that ends like its neighbour, and runs on into that
//! b:  mov r1, r5          the child with the most callers, which runs on into the parent
//! parent: ...
//! ```
//!
//! Where a short jump no longer reaches, a further copy of the parent starts a new row if that pays.

use std::cmp::Reverse;

use art_abi::code::{SHORT_JUMP_SIZE, Thunks};
use rustc_hash::FxHashMap;

use super::graph::Graph;

/// What is placed of one thunk.
pub(super) struct Piece {
    pub node: usize,
    /// How many of its bytes stay, with their relocations.
    pub kept: usize,
    /// What takes the place of the others.
    pub jump: Option<[u8; SHORT_JUMP_SIZE]>,
}

/// A thunk that ends in a jump.
struct Child<'a> {
    node: usize,
    /// All that comes before the jump.
    body: &'a [u8],
    /// Whether that refers to no other thunk.
    is_plain: bool,
}

struct Packer<'a, G: Thunks> {
    graph: &'a Graph<'a, G::Name>,
    source: &'a G,
    /// The thunks that wait for each parent.
    children: FxHashMap<usize, Vec<Child<'a>>>,
    callers: Vec<u32>,
    /// Last first.
    pieces: Vec<Piece>,
    size: usize,
}

/// The pieces for `thunks`, in order. They take no more room than the thunks would alone.
pub(super) fn pack<G: Thunks>(
    graph: &Graph<'_, G::Name>,
    source: &G,
    thunks: &[usize],
) -> Vec<Piece> {
    let (mut children, mut roots) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
    for &node in thunks {
        match as_child(graph, source, node) {
            Some((parent, child)) => children.entry(parent).or_default().push(child),
            None => roots.push(node),
        }
    }
    // Thunks of one alignment pack without gaps.
    roots.sort_by_key(|&node| Reverse(graph.code(node).alignment));
    let callers = graph.count_callers();
    let mut packer = Packer { graph, source, children, callers, pieces: Vec::new(), size: 0 };
    for &node in roots.iter().rev() {
        packer.add(node, graph.code(node).bytes.len(), None);
        packer.add_children(node);
    }
    // Those whose jumps go round in a circle have no root.
    let mut left: Vec<_> = packer.children.values().flatten().map(|child| child.node).collect();
    left.sort_unstable();
    for node in left {
        packer.add(node, graph.code(node).bytes.len(), None);
    }
    packer.pieces.reverse();
    packer.pieces
}

/// The parent of a thunk, if it has one and no padding could come between the two.
fn as_child<'a, G: Thunks>(
    graph: &'a Graph<'a, G::Name>,
    source: &G,
    node: usize,
) -> Option<(usize, Child<'a>)> {
    let (code, parent) = (graph.code(node), graph.targets(node).last()?);
    let (body, end) = code.bytes.split_at(code.relocations.last()?.offset as usize);
    let needs_no_padding = |node| graph.code(node).alignment <= source.instruction_alignment();
    let is_child = graph.is_thunk(parent)
        && source.is_jump(end)
        && needs_no_padding(node)
        && needs_no_padding(parent);
    is_child.then_some((parent, Child { node, body, is_plain: code.relocations.len() == 1 }))
}

impl<G: Thunks> Packer<'_, G> {
    fn add(&mut self, node: usize, kept: usize, jump: Option<[u8; SHORT_JUMP_SIZE]>) {
        self.size += kept + jump.map_or(0, |jump| jump.len());
        self.pieces.push(Piece { node, kept, jump });
    }

    /// `parent` is the latest piece.
    fn add_children(&mut self, parent: usize) {
        let Some(mut children) = self.children.remove(&parent) else { return };
        // This puts each body just after the longest one that it ends with.
        children.sort_by(|a, b| a.body.iter().rev().cmp(b.body.iter().rev()));
        let busiest = (0..children.len()).max_by_key(|&at| self.callers[children[at].node]);
        children.rotate_left(busiest.unwrap_or(0));

        let parent_size = self.graph.code(parent).bytes.len();
        let (mut entry, mut neighbour) = (self.size, None::<&Child<'_>>);
        for (position, child) in children.iter().enumerate() {
            let (node, body, whole) = (child.node, child.body, self.graph.code(child.node).bytes);
            let gap = self.size - entry;
            let head = neighbour
                .filter(|neighbour| neighbour.is_plain && child.is_plain)
                .and_then(|neighbour| body.strip_suffix(neighbour.body));
            // Each thunk keeps an address of its own, for its name.
            if let Some(head) = head.filter(|head| !head.is_empty()) {
                self.add(node, head.len(), None);
            } else if gap == 0 && !body.is_empty() {
                self.add(node, body.len(), None);
            } else if let Some(jump) = self.source.short_jump(gap) {
                self.add(node, body.len(), Some(jump));
            } else if !body.is_empty() && self.pays_to_copy(parent_size, &children[position..]) {
                self.add(parent, parent_size, None);
                entry = self.size;
                self.add(node, body.len(), None);
            } else {
                self.add(node, whole.len(), None);
            }
            let size = self.size;
            self.add_children(node);
            neighbour = (self.size == size).then_some(child);
        }
    }

    /// Whether the children that would reach a copy of their parent save more than its size.
    fn pays_to_copy(&self, parent_size: usize, children: &[Child<'_>]) -> bool {
        let (mut gap, mut saved) = (0, 0);
        for child in children {
            let has_children = self.children.contains_key(&child.node);
            if saved > parent_size || has_children || self.source.short_jump(gap).is_none() {
                break;
            }
            let size = child.body.len() + SHORT_JUMP_SIZE;
            (gap, saved) = (gap + size, saved + self.graph.code(child.node).bytes.len() - size);
        }
        saved > parent_size
    }
}
