//! Takes every value off the exception edges. A handler has one address and starts with no
//! register set, so what it needs goes through frame slots.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::analysis::Flow;
use crate::builder::{Rewrite, rewrite_block};
use crate::{Block, Builder, Function, List, Op, Site, Slot, Value};

pub(crate) fn isolate_handlers(func: &mut Function, flow: &Flow) {
    let is_handler = |&block: &Block| func.is_handler(block);
    let handlers: Vec<Block> = flow.cfg.order.iter().copied().filter(is_handler).collect();
    if handlers.is_empty() {
        return;
    }
    let mut slots = Slots::default();
    pass_parameters(func, flow, &handlers, &mut slots);
    reload_values(func, flow, &handlers, &mut slots);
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
            Op::Argument(word) => Slot::Incoming(word),
            _ => next,
        })
    }
}

/// Turns the parameters of handlers into stores before each `Try`, and loads after the `Catch`.
fn pass_parameters(func: &mut Function, flow: &Flow, handlers: &[Block], slots: &mut Slots) {
    let mut stored = FxHashMap::<Value, Value>::default();
    let mut previous = Function::ENTRY;
    for &block in &flow.cfg.preorder {
        let follows = matches!(flow.cfg.preds(block), &[(pred, 0)] if pred == previous);
        if !follows && !stored.is_empty() {
            stored = FxHashMap::default();
        }
        previous = block;
        let end = func.terminator(block);
        if func[end].op != Op::Try {
            continue;
        }
        for index in 1..func[block].edges.len() {
            let edge = func[block].edges[index];
            func[block].edges[index].args = List::default();
            for position in 0..func[edge.block].params.len() {
                let (param, arg) =
                    (func[edge.block].params[position], func.list(edge.args)[position]);
                if stored.insert(param, arg) != Some(arg) {
                    let store = Op::StoreSlot(slots.get(func, param));
                    let store = func.create(store, crate::Type::Void, &[arg], func[end].site);
                    func.insert_last(block, store);
                }
            }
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
}

/// Stores each value that may be live into a handler, and loads it wherever a handler leads.
fn reload_values(func: &mut Function, flow: &Flow, handlers: &[Block], slots: &mut Slots) {
    let mut follows_handler = vec![false; func.blocks.len()];
    let mut work = handlers.to_vec();
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut follows_handler[block.index()], true) {
            work.extend(func[block].edges.iter().map(|edge| edge.block));
        }
    }
    // Only what is defined in a block that dominates a handler can be live into it.
    let mut at_risk = vec![None; func.insts.len()];
    let mut dominates_handler = vec![false; func.blocks.len()];
    for &handler in handlers {
        let mut block = flow.cfg.dominator(handler);
        while !std::mem::replace(&mut dominates_handler[block.index()], true) {
            for value in func[block].params.iter().chain(&func[block].insts) {
                at_risk[value.index()] = Some(block);
            }
            block = flow.cfg.dominator(block);
        }
    }

    let mut loaded = FxHashMap::<Value, Value>::default();
    let mut arguments = Vec::new();
    for &block in flow.cfg.order.iter().filter(|block| follows_handler[block.index()]) {
        let mut reload = |b: &mut Builder<'_>, list: List, loaded: &mut FxHashMap<Value, Value>| {
            for position in 0..b.list(list).len() {
                let value = b.list(list)[position];
                let crosses = match b[value].op {
                    Op::Argument(word) => (1..4).contains(&word),
                    _ => at_risk
                        .get(value.index())
                        .is_some_and(|home| home.is_some_and(|h| h != block)),
                };
                if crosses {
                    if b[value].op.floats()
                        && !b.is_receiver(value)
                        && !slots.of.contains_key(&value)
                    {
                        arguments.push(value);
                    }
                    let load = Op::LoadSlot(slots.get(b, value));
                    let copy =
                        *loaded.entry(value).or_insert_with(|| b.ins(load, b[value].ty, &[]));
                    b.list_mut(list)[position] = copy;
                }
            }
        };
        let edges = func[block].edges.clone();
        loaded.clear();
        rewrite_block(func, block, |b, inst| {
            reload(b, b[inst].args, &mut loaded);
            if b[inst].op.is_terminator() {
                edges.iter().for_each(|edge| reload(b, edge.args, &mut loaded));
            } else if b[inst].op.is_call() {
                loaded.clear();
            }
            Rewrite::Keep
        });
    }

    for &block in flow.cfg.order.iter().filter(|block| dominates_handler[block.index()]) {
        let params = func[block].params.clone();
        let mut defined =
            if block == Function::ENTRY { arguments.clone() } else { params.to_vec() };
        rewrite_block(func, block, |b, inst| {
            b.site = Site { pc: b.site.pc, ..Site::default() };
            for value in defined.drain(..) {
                if let Some(&slot) = slots.of.get(&value) {
                    b.effect(Op::StoreSlot(slot), &[value]);
                }
            }
            defined.push(inst);
            Rewrite::Keep
        });
    }
}
