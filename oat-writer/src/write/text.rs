//! Lays out the executable part of a file: each distinct method once, and the thunks they need.
//!
//! The text is a series of groups, each no larger than a call can reach: some methods, then a
//! copy of every thunk that they use. Most files have one group.
//!
//! Some thunks only jump to a method's code. If the text is one group, and the caller says which
//! method that is, calls are *bound* to the method itself and the thunk is left out.

use std::ops::Range;

use art_abi::code::{Code, Relocation, Thunks};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::LinkError;
use super::method::{Body, EncodedMethod};

/// The size word that precedes each method. Only tools read it.
const SIZE_WORD: usize = 4;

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
    let body_of_method: Vec<usize> = (methods.iter().map(|method| method.body()))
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

/// The methods, every thunk that they can reach, and who refers to which. A node is a method's
/// index, or the number of methods plus a thunk's index.
struct Graph<'a, T> {
    bodies: Vec<Body<'a, T>>,
    /// Thunks are numbered by first use, so their order does not depend on threads.
    names: Vec<T>,
    thunks: Vec<Code<T>>,
    /// The node that each relocation refers to, node after node.
    edges: Vec<u32>,
    /// Where each node's edges start, and where the last one's end.
    edge_starts: Vec<usize>,
}

impl<'a, T: Copy + Eq + std::hash::Hash + Send + Sync> Graph<'a, T> {
    fn new(
        bodies: Vec<Body<'a, T>>,
        source: &impl Thunks<Name = T>,
        bound_body: impl Fn(T) -> Option<usize>,
    ) -> Self {
        let mut edges = Vec::with_capacity(bodies.iter().map(|body| body.relocations.len()).sum());
        let (mut names, mut thunks, mut edge_starts) = (Vec::new(), Vec::new(), vec![0]);
        let mut nodes = FxHashMap::default();
        let mut add_node = |relocations: &[Relocation<T>], names: &mut Vec<T>| {
            edges.extend(relocations.iter().map(|relocation| {
                *nodes.entry(relocation.thunk).or_insert_with(|| {
                    if let Some(body) = bound_body(relocation.thunk) {
                        return body as u32;
                    }
                    names.push(relocation.thunk);
                    (bodies.len() + names.len() - 1) as u32
                })
            }));
            edge_starts.push(edges.len());
        };
        for body in &bodies {
            add_node(body.relocations, &mut names);
        }
        while thunks.len() < names.len() {
            let done = thunks.len();
            let pending = names[done..].par_iter().with_min_len(64);
            thunks.par_extend(
                pending.map_init(|| source.generator(), |generate, &name| generate(name)),
            );
            for Code { relocations, .. } in &thunks[done..] {
                add_node(relocations, &mut names);
            }
        }
        Self { bodies, names, thunks, edges, edge_starts }
    }

    fn code(&self, node: usize) -> Body<'_, T> {
        self.bodies.get(node).copied().unwrap_or_else(|| {
            let Code { bytes, relocations, alignment } = &self.thunks[node - self.bodies.len()];
            Body { bytes, relocations, alignment: *alignment }
        })
    }

    fn targets(&self, node: usize) -> impl Iterator<Item = usize> {
        self.edges[self.edge_starts[node]..self.edge_starts[node + 1]].iter().map(|&to| to as usize)
    }

    fn is_thunk(&self, node: usize) -> bool {
        node >= self.bodies.len()
    }

    fn binds_calls(&self) -> bool {
        self.edges.iter().any(|&to| !self.is_thunk(to as usize))
    }

    fn total_room(&self) -> usize {
        (0..self.bodies.len() + self.thunks.len()).map(|node| self.room(node)).sum()
    }

    /// The most room that a node can take, with its padding.
    fn room(&self, node: usize) -> usize {
        let code = self.code(node);
        SIZE_WORD + code.bytes.len() + code.alignment as usize
    }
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
        let mut included = vec![false; graph.edge_starts.len()];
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
        let Group { methods, mut thunks, room } = self.choose_group();
        if methods.is_empty() {
            return Err(LinkError::OutOfReach { size: graph.bodies[methods.start].bytes.len() });
        }
        if self.bytes.len() + room > super::SIZE_LIMIT {
            return Err(LinkError::FileTooLarge);
        }
        self.bytes.reserve(room);
        // Thunks of one alignment pack without gaps.
        thunks.sort_by_key(|&node| std::cmp::Reverse(graph.code(node).alignment));

        let mut starts = vec![0; graph.edge_starts.len()];
        for node in methods.clone() {
            let size = graph.bodies[node].bytes.len() as u32;
            starts[node] = self.append(node, &size.to_le_bytes());
            self.starts.push(starts[node]);
        }
        for &node in &thunks {
            starts[node] = self.append(node, &[]);
            let name = graph.names[node - graph.bodies.len()];
            self.placed.push(PlacedThunk { name, code: starts[node]..self.bytes.len() as u32 });
        }
        for node in methods.chain(thunks) {
            for (relocation, target) in graph.code(node).relocations.iter().zip(graph.targets(node))
            {
                let site = starts[node] + relocation.offset;
                let distance = starts[target].wrapping_sub(site) as i32;
                self.source.patch(&mut self.bytes[site as usize..], distance);
            }
        }
        Ok(())
    }

    fn append(&mut self, node: usize, prefix: &[u8]) -> u32 {
        let code = self.graph.code(node);
        let start = (self.bytes.len() + prefix.len()).next_multiple_of(code.alignment as usize);
        self.bytes.resize(start - prefix.len(), 0);
        self.bytes.extend_from_slice(prefix);
        self.bytes.extend_from_slice(code.bytes);
        start as u32
    }
}
