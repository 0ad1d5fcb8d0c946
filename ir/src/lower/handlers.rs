//! Takes every value off the exception edges. A handler has one address and starts with no
//! register set, so what it needs goes through frame slots.
//!
//! A handler's parameters each have a slot, which [`handler_stores`](super::handler_stores) keeps up
//! to date. Any other value that is live into a handler is stored where it is defined, and loaded after
//! the `catch`. That load is a second definition, so SSA form is rebuilt for the uses that it can reach.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::handler_stores::store_parameters;
use crate::analysis::{Cfg, Flow};
use crate::transform::{SsaBuilder, Use, simplify_cfg};
use crate::{Block, Function, List, Op, Site, Slot, Type, Value};

pub(super) fn isolate_handlers(func: &mut Function, flow: &mut Flow, ssa: &mut SsaBuilder) {
    let is_handler = |&block: &Block| func.is_handler(block);
    let handlers: Vec<Block> = flow.cfg.order.iter().copied().filter(is_handler).collect();
    if handlers.is_empty() {
        return;
    }
    let mut slots = Slots::default();
    pass_parameters(func, flow, &handlers, &mut slots);
    if reload_values(func, &flow.cfg, &handlers, &mut slots, ssa) {
        simplify_cfg(func, flow);
    }
}

/// The slot of each value that has one.
#[derive(Default)]
struct Slots {
    of: FxHashMap<Value, Slot>,
}

impl Slots {
    fn get(&mut self, func: &Function, value: Value) -> Slot {
        let next = Slot::Local(self.of.len() as u32);
        *self.of.entry(value).or_insert(match func[value].op {
            // In a debuggable frame, a home holds whatever the bytecode has put in its register.
            Op::Argument(word) if func.dex_frame.is_none() || func.is_receiver(value) => {
                Slot::Incoming(word)
            }
            _ => next,
        })
    }
}

/// Turns the parameters of handlers into stores, and loads after the `Catch`.
fn pass_parameters(func: &mut Function, flow: &mut Flow, handlers: &[Block], slots: &mut Slots) {
    let blocks = func.blocks.len();
    store_parameters(func, flow, |func, param| slots.get(func, param));
    for &block in &flow.cfg.order {
        if matches!(func[func.terminator(block)].op, Op::Try) {
            func[block].edges[1..].iter_mut().for_each(|edge| edge.args = List::default());
        }
    }
    for &handler in handlers {
        let site = func[func[handler].insts[0]].site;
        for param in std::mem::take(&mut func[handler].params) {
            // A later `Try` may overwrite the slot while the value is still in use.
            let load = func.create(Op::LoadSlot(slots.get(func, param)), func[param].ty, &[], site);
            func[handler].insts.insert(1, load);
            func.replace(param, load);
        }
    }
    func.resolve_all();
    if func.blocks.len() != blocks {
        flow.compute(func);
    }
}

/// Stores and reloads the other values that are live into handlers. Returns whether any may be.
fn reload_values(
    func: &mut Function,
    cfg: &Cfg,
    handlers: &[Block],
    slots: &mut Slots,
    ssa: &mut SsaBuilder,
) -> bool {
    let homes = find_values_at_risk(func, cfg, handlers);
    let mut uses = Vec::new();
    for block in reachable_from(func, handlers) {
        let crosses = |value: Value| homes[value.index()].is_some_and(|home| home != block);
        uses.extend(Use::all_in(func, block).filter(|it| crosses(it.value)));
    }
    uses.sort_by_key(|it| it.value);
    let mut stored = FxHashMap::default();
    for uses in uses.chunk_by(|a, b| a.value == b.value) {
        let (value, ty) = (uses[0].value, func[uses[0].value].ty);
        ssa.start(func, ty);
        ssa.define(homes[value.index()].expect("it is at risk"), value);
        let reload = &mut |func: &mut Function, block: Block| {
            func.is_handler(block).then(|| {
                let slot = *stored.entry(value).or_insert_with(|| slots.get(func, value));
                let load =
                    func.create(Op::LoadSlot(slot), ty, &[], func[func[block].insts[0]].site);
                func[block].insts.insert(1, load);
                load
            })
        };
        for used in uses {
            let reaching = ssa.value_at_start(func, cfg, used.block, reload);
            used.set(func, reaching);
        }
    }
    store_at_definitions(func, cfg, &stored);
    !uses.is_empty()
}

/// The block of each value that could be live into a handler, which that block must dominate.
fn find_values_at_risk(func: &Function, cfg: &Cfg, handlers: &[Block]) -> Vec<Option<Block>> {
    let mut homes = vec![None; func.insts.len()];
    let mut is_seen = vec![false; func.blocks.len()];
    for &handler in handlers {
        let mut block = cfg.dominator(handler);
        while !std::mem::replace(&mut is_seen[block.index()], true) {
            for value in func[block].params.iter().chain(&func[block].insts) {
                homes[value.index()] = Some(block);
            }
            block = cfg.dominator(block);
        }
    }
    // The other arguments are in the frame anyway.
    for value in func.arguments().filter(|&value| matches!(func[value].op, Op::Argument(1..4))) {
        homes[value.index()] = Some(Function::ENTRY);
    }
    homes
}

fn reachable_from(func: &Function, starts: &[Block]) -> Vec<Block> {
    let (mut is_seen, mut found) = (vec![false; func.blocks.len()], Vec::new());
    let mut work = starts.to_vec();
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut is_seen[block.index()], true) {
            found.push(block);
            work.extend(func[block].edges.iter().map(|edge| edge.block));
        }
    }
    found
}

fn store_at_definitions(func: &mut Function, cfg: &Cfg, slots: &FxHashMap<Value, Slot>) {
    for &block in cfg.order.iter().filter(|_| !slots.is_empty()) {
        let mut defined = func[block].params.clone();
        if block == Function::ENTRY {
            // The prologue stores the receiver.
            defined.extend(func.arguments().filter(|&value| !func.is_receiver(value)));
        }
        for inst in std::mem::take(&mut func[block].insts) {
            let site = Site { pc: func[inst].site.pc, ..Site::default() };
            for value in defined.drain(..) {
                if let Some(&slot) = slots.get(&value) {
                    let store = func.create(Op::StoreSlot(slot), Type::Void, &[value], site);
                    func[block].insts.push(store);
                }
            }
            func[block].insts.push(inst);
            defined.push(inst);
        }
    }
}
