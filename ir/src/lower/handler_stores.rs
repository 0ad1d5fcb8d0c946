//! Keeps the slot of each handler's parameter up to date, with few stores.
//!
//! A `try`, and each instruction that throws to it, *demands* that the slot hold what the `try` passes.
//! A forward walk knows what the slot holds, and stores before a demand that it does not meet.
//!
//! That alone would store again after every merge, and so several times on each trip of an
//! interpreter's loop. So a backward walk first finds what each block *wants*: the value of the next
//! demand. A merge is given what it wants by stores on the edges that do not bring it, which are those
//! on which the variable has changed.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::analysis::{Flow, refill};
use crate::{Block, Edge, Function, Op, Site, Slot, Type, Value};

/// With more pairs of a block and a parameter, nothing is stored early, and nothing is
/// remembered past a merge.
const MAX_PAIRS: usize = 1 << 16;

/// Before `inst`, the slot of `param` must hold `value`.
#[derive(Clone, Copy)]
struct Demand {
    param: Value,
    block: Block,
    inst: Value,
    value: Value,
}

/// Where a value is to be stored in the slot of a parameter.
enum Place {
    Before(Value),
    OnEdge(Block, usize),
}

/// Adds the stores. It may split edges, and then leaves `flow` out of date.
pub(super) fn store_parameters(
    func: &mut Function,
    flow: &Flow,
    mut slot_of: impl FnMut(&Function, Value) -> Slot,
) {
    let handlers = flow.cfg.order.iter().filter(|&&block| func.is_handler(block));
    let params: usize = handlers.map(|&block| func[block].params.len()).sum();
    if params == 0 {
        return;
    }
    let looks_ahead = params * flow.cfg.order.len() <= MAX_PAIRS;
    let mut demands = find_demands(func, flow, looks_ahead);
    demands.sort_by_key(|demand| demand.param);
    let (homes, runs) = (func.homes(&flow.cfg.order), straight_runs(func, flow));
    let mut walk = Walk { func, flow, homes, wants: Vec::new(), holds: Vec::new() };
    let mut stores = Vec::new();
    for demands in demands.chunk_by(|a, b| a.param == b.param) {
        let store = &mut |place, value| stores.push((place, demands[0].param, value));
        if looks_ahead {
            walk.find_wants(demands);
            walk.place_stores(demands, store);
        } else {
            let in_one_run =
                |a: &Demand, b: &Demand| runs[a.block.index()] == runs[b.block.index()];
            demands.chunk_by(in_one_run).for_each(|demands| _ = meet(None, demands, store));
        }
    }

    let mut before = FxHashMap::<Value, Vec<(Slot, Value)>>::default();
    let mut jumps = FxHashMap::default();
    for (place, param, value) in stores {
        let inst = match place {
            Place::Before(inst) => inst,
            Place::OnEdge(block, _) if func[block].edges.len() == 1 => func.terminator(block),
            Place::OnEdge(block, edge) => *jumps.entry((block, edge)).or_insert_with(|| {
                let middle = func.split_edge(block, edge);
                func.terminator(middle)
            }),
        };
        before.entry(inst).or_default().push((slot_of(func, param), value));
    }
    for block in func.blocks.keys() {
        for inst in std::mem::take(&mut func[block].insts) {
            for (slot, value) in before.remove(&inst).unwrap_or_default() {
                let site = Site { pc: func[inst].site.pc, ..Site::default() };
                let store = func.create(Op::StoreSlot(slot), Type::Void, &[value], site);
                func[block].insts.push(store);
            }
            func[block].insts.push(inst);
        }
    }
}

/// For each block, the first of the run of blocks that lead to it by their first edges, with no merge.
fn straight_runs(func: &Function, flow: &Flow) -> Vec<Block> {
    let mut runs: Vec<Block> = func.blocks.keys().collect();
    for &block in &flow.cfg.order {
        if let &[(pred, 0)] = flow.cfg.preds(block) {
            runs[block.index()] = runs[pred.index()];
        }
    }
    runs
}

/// The demands in the order of the flow. Of those of one `try` in a row, the first stands for all.
/// Unless something `looks_ahead`, no store comes between a `try` and what throws to it.
fn find_demands(func: &Function, flow: &Flow, looks_ahead: bool) -> Vec<Demand> {
    let (mut demands, mut edges_of) = (Vec::new(), FxHashMap::default());
    for &block in &flow.cfg.order {
        let mut latest = None;
        for &inst in &func[block].insts {
            let is_try = matches!(func[inst].op, Op::Try);
            if is_try {
                edges_of.insert(inst, &func[block].edges[1..]);
            }
            let named = if is_try {
                Some(inst)
            } else {
                func[inst].site.handlers.expand().filter(|_| looks_ahead)
            };
            let Some(named) = named.filter(|&it| latest.replace(it) != Some(it)) else { continue };
            for edge in edges_of[&named] {
                let passed = func[edge.block].params.iter().zip(func.list(edge.args));
                demands.extend(passed.map(|(&param, &value)| Demand { param, block, inst, value }));
            }
        }
    }
    demands
}

/// Meets demands that follow one another, given what the slot holds before. Yields what it holds after.
fn meet(
    mut held: Option<Value>,
    demands: &[Demand],
    store: &mut impl FnMut(Place, Value),
) -> Option<Value> {
    for demand in demands {
        if held.replace(demand.value) != Some(demand.value) {
            store(Place::Before(demand.inst), demand.value);
        }
    }
    held
}

/// The walks for one parameter.
struct Walk<'a> {
    func: &'a Function,
    flow: &'a Flow,
    homes: Vec<Option<Block>>,
    /// For each block, what it wants at its start, and what the slot holds at its end.
    wants: Vec<Option<Value>>,
    holds: Vec<Option<Value>>,
}

impl Walk<'_> {
    /// What `edge` would have to bring for its block to have what it wants.
    fn wanted_on(&self, edge: Edge) -> Option<Value> {
        Some(self.func.value_on_edge(edge, self.wants[edge.block.index()]?))
    }

    fn find_wants(&mut self, demands: &[Demand]) {
        let Self { func, flow, .. } = *self;
        refill(&mut self.wants, func.blocks.len(), None);
        // The second round takes the wants of loops' headers round their back edges.
        for _ in 0..1 + usize::from(flow.cfg.has_cycle) {
            let mut demands = demands.chunk_by(|a, b| a.block == b.block).rev().peekable();
            for &block in flow.cfg.order.iter().rev() {
                let own = demands.next_if(|it| it[0].block == block).map(|it| it[0].value);
                // Neither cold code nor what follows a loop is a reason to store on every trip.
                let lp = flow.loops.innermost(block);
                let counts = |edge: &&Edge| {
                    !func[edge.block].cold
                        && lp.is_none_or(|it| flow.loops.contains(it, edge.block))
                };
                let mut onward = func[block].edges.iter().filter(counts);
                let wanted = own.or_else(|| onward.find_map(|&edge| self.wanted_on(edge)));
                let exists = |&value: &Value| {
                    func[value].op == Op::Param || self.homes[value.index()] != Some(block)
                };
                self.wants[block.index()] = wanted.filter(exists);
            }
        }
    }

    fn place_stores(&mut self, demands: &[Demand], store: &mut impl FnMut(Place, Value)) {
        let Self { func, flow, .. } = *self;
        refill(&mut self.holds, func.blocks.len(), None);
        let edges_into = |block| {
            let preds = flow.cfg.preds(block).iter();
            preds.map(|&(pred, at)| (pred, at as usize, func[pred].edges[at as usize]))
        };
        let (mut demands, mut served) =
            (demands.chunk_by(|a, b| a.block == b.block).peekable(), Vec::new());
        for &block in &flow.cfg.order {
            let (wanted, is_cycle) = (self.wants[block.index()], flow.cfg.is_cycle_entry(block));
            let mut brought = edges_into(block).map(|(pred, ..)| self.holds[pred.index()]);
            let is_half_done = edges_into(block)
                .any(|(pred, _, edge)| self.holds[pred.index()] == self.wanted_on(edge));
            let held = if func.is_handler(block) {
                None
            } else if wanted.is_some() && (is_cycle || is_half_done) {
                served.push(block);
                wanted
            } else {
                let first = brought.next().flatten();
                first.filter(|_| !is_cycle && brought.all(|held| held == first))
            };
            let demands = demands.next_if(|it| it[0].block == block).unwrap_or_default();
            self.holds[block.index()] = meet(held, demands, store);
        }
        for (pred, at, edge) in served.into_iter().flat_map(edges_into) {
            let wanted = self.wanted_on(edge).expect("the block wants something");
            if self.holds[pred.index()] != Some(wanted) {
                store(Place::OnEdge(pred, at), wanted);
            }
        }
    }
}
