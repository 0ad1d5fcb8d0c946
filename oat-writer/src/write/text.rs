//! Lays out the executable part of a file: each distinct method once, and the thunks they need.
//!
//! The text is a series of groups, each no larger than a call can reach: some methods, then a
//! copy of every thunk that they use. Most files have one group.
//!
//! Some thunks only jump to a method's code. If the text is one group, and the caller says which
//! method that is, calls are *bound* to the method itself and the thunk is left out.

use std::ops::Range;

use art_abi::code::Thunks;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::LinkError;
use super::graph::Graph;
use super::method::EncodedMethod;
use super::packing::{Piece, pack};

/// The finished text. Offsets count from its start, which must be aligned to 16.
pub(super) struct Text<T> {
    pub bytes: Vec<u8>,
    /// Where each method's code starts.
    pub methods: Vec<u32>,
    /// Every copy of every thunk, ascending.
    pub thunks: Vec<PlacedThunk<T>>,
}

pub(super) struct PlacedThunk<T> {
    pub name: T,
    pub code: Range<u32>,
}

/// For a thunk that only jumps to one of the methods being linked, that method's position.
pub(super) type Binding<'a, T> = &'a (dyn Fn(T) -> Option<usize> + Sync);

pub(super) fn build<G: Thunks>(
    methods: &[&EncodedMethod<G::Name>],
    source: &G,
    binding: Binding<'_, G::Name>,
) -> Result<Text<G::Name>, LinkError> {
    let mut bodies = Vec::new();
    let mut seen = FxHashMap::with_capacity_and_hasher(methods.len(), FxBuildHasher);
    let body_of_method: Vec<usize> = (methods.iter().map(|method| method.0.body()))
        .map(|body| {
            *seen.entry(body).or_insert_with(|| {
                bodies.push(body.value);
                bodies.len() - 1
            })
        })
        .collect();
    drop(seen);

    let mut graph = Graph::new(bodies, source, |name| Some(body_of_method[binding(name)?]));
    if graph.total_room() > source.reach() as usize && graph.binds_calls() {
        graph = Graph::new(graph.bodies, source, |_| None);
    }
    let mut layout = Layout::new(&graph, source);
    while layout.starts.len() < graph.bodies.len() {
        layout.add_group()?;
    }
    let Layout { mut bytes, starts, placed, .. } = layout;
    // The `oatlastword` symbol needs a word to name.
    bytes.resize(bytes.len().max(4), 0);
    let methods = body_of_method.into_iter().map(|body| starts[body]).collect();
    Ok(Text { bytes, methods, thunks: placed })
}

struct Layout<'a, G: Thunks> {
    graph: &'a Graph<'a, G::Name>,
    source: &'a G,
    bytes: Vec<u8>,
    /// Where each method placed so far starts.
    starts: Vec<u32>,
    placed: Vec<PlacedThunk<G::Name>>,
}

/// Some consecutive methods, and every thunk that they can reach.
struct Group {
    methods: Range<usize>,
    thunks: Vec<usize>,
    /// The most bytes that they can take.
    room: usize,
}

impl<'a, G: Thunks> Layout<'a, G> {
    fn new(graph: &'a Graph<'a, G::Name>, source: &'a G) -> Self {
        Self { graph, source, bytes: Vec::new(), starts: Vec::new(), placed: Vec::new() }
    }

    /// Takes methods for as long as they and their thunks stay within reach of each other.
    fn choose_group(&self) -> Group {
        let graph = self.graph;
        let mut included = vec![false; graph.node_count()];
        let mut methods = self.starts.len()..self.starts.len();
        let (mut thunks, mut room) = (Vec::new(), 0);
        while methods.end < graph.bodies.len() {
            // A breadth-first search from the next method, with the end of `thunks` as its queue.
            let (before, mut needed) = (thunks.len(), 0);
            let mut next = Some(methods.end);
            let mut visited = before;
            while let Some(node) = next {
                needed += graph.room(node);
                let targets = graph.targets(node).filter(|&to| graph.is_thunk(to));
                thunks.extend(targets.filter(|&to| !std::mem::replace(&mut included[to], true)));
                next = thunks.get(visited).copied();
                visited += 1;
            }
            if room + needed > self.source.reach() as usize {
                thunks.truncate(before);
                break;
            }
            room += needed;
            methods.end += 1;
        }
        Group { methods, thunks, room }
    }

    fn add_group(&mut self) -> Result<(), LinkError> {
        let graph = self.graph;
        let Group { methods, thunks, room } = self.choose_group();
        if methods.is_empty() {
            return Err(LinkError::OutOfReach { size: graph.bodies[methods.start].bytes.len() });
        }
        if self.bytes.len() + room > super::SIZE_LIMIT {
            return Err(LinkError::FileTooLarge);
        }
        self.bytes.reserve(room);

        // Where each node starts, or its last copy does; and each start, with how much stays there.
        let (mut starts, mut placed) = (vec![0; graph.node_count()], Vec::new());
        for node in methods {
            let size = graph.bodies[node].bytes.len();
            starts[node] = self.append(node, &(size as u32).to_le_bytes(), size);
            self.starts.push(starts[node]);
            placed.push((node, starts[node], size));
        }
        for Piece { node, kept, jump } in pack(graph, self.source, &thunks) {
            starts[node] = self.append(node, &[], kept);
            self.bytes.extend(jump.into_iter().flatten());
            let name = graph.names[node - graph.bodies.len()];
            self.placed.push(PlacedThunk { name, code: starts[node]..self.bytes.len() as u32 });
            placed.push((node, starts[node], kept));
        }
        for (node, start, kept) in placed {
            let relocations = graph.code(node).relocations.iter().zip(graph.targets(node));
            for (relocation, target) in relocations.filter(|(it, _)| (it.offset as usize) < kept) {
                let site = start + relocation.offset;
                let distance = starts[target].wrapping_sub(site) as i32;
                self.source.patch(&mut self.bytes[site as usize..], distance);
            }
        }
        Ok(())
    }

    /// Places the first `size` bytes of a node after `prefix`, and yields where they start.
    fn append(&mut self, node: usize, prefix: &[u8], size: usize) -> u32 {
        let code = self.graph.code(node);
        let start = (self.bytes.len() + prefix.len()).next_multiple_of(code.alignment as usize);
        self.bytes.resize(start - prefix.len(), 0);
        self.bytes.extend_from_slice(prefix);
        self.bytes.extend_from_slice(&code.bytes[..size]);
        start as u32
    }
}
