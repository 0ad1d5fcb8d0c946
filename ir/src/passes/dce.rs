//! Removes the instructions, parameters and exception edges that nothing needs.
//!
//! A value is live if it has an effect, or a live value uses it. One backward walk finds nearly all
//! of those, since it meets uses before definitions. What a back edge passes is met too late for
//! that, and goes on a work list. A `try` is live only if something that can throw still names it.

use cranelift_entity::EntityRef;

use crate::analysis::{Cfg, Flow, refill};
use crate::pipeline::Context;
use crate::transform::{retain_params, simplify_cfg};
use crate::{Block, Function, Op, Value};

pub(crate) fn remove_dead_code(func: &mut Function, cx: &mut Context<'_>) {
    cx.scratch.dce.run(func, cx.flow);
}

#[derive(Default)]
pub(crate) struct Dce {
    live: Vec<bool>,
    /// The blocks in which something was dead when first seen.
    suspects: Vec<Block>,
    /// The values that edges need of blocks already seen.
    late: Vec<Value>,
    /// The block and position of each parameter that was dead when first seen.
    params: Vec<(Block, u32)>,
}

impl Dce {
    pub fn run(&mut self, func: &mut Function, flow: &mut Flow) {
        // A handler that goes may take with it the last need for some values.
        if self.sweep(func, flow) {
            simplify_cfg(func, flow);
            if self.sweep(func, flow) {
                simplify_cfg(func, flow);
            }
        }
    }

    /// Returns whether any exception edges went.
    fn sweep(&mut self, func: &mut Function, flow: &Flow) -> bool {
        self.mark_backwards(func, &flow.cfg);
        self.mark_late(func, &flow.cfg);
        let mut lost_edges = false;
        for block in self.suspects.drain(..).rev() {
            retain_params(func, &flow.cfg, block, |_, param| self.live[param.index()]);
            let end = func.terminator(block);
            func[block].insts.retain(|inst| self.live[inst.index()] || *inst == end);
            if !self.live[end.index()] {
                func.keep_edge(block, 0);
                lost_edges = true;
            }
        }
        lost_edges
    }

    /// Uses come before definitions in this walk, other than those on retreating edges.
    fn mark_backwards(&mut self, func: &Function, cfg: &Cfg) {
        refill(&mut self.live, func.insts.len(), false);
        self.params.resize(self.params.len().max(func.insts.len()), (Function::ENTRY, 0));
        let live = &mut self.live[..];
        for &block in cfg.order.iter().rev() {
            let mut is_suspect = false;
            for &inst in func[block].insts.iter().rev() {
                let op = func[inst].op;
                if live[inst.index()] || !op.is_removable() && !matches!(op, Op::Try) {
                    live[inst.index()] = true;
                    needed_by(func, inst).for_each(|value| live[value.index()] = true);
                } else {
                    is_suspect = true;
                }
            }
            for (position, &param) in func[block].params.iter().enumerate() {
                if !live[param.index()] {
                    (self.params[param.index()], is_suspect) = ((block, position as u32), true);
                    continue;
                }
                for (pred, arg) in cfg.incoming(func, block, position) {
                    match cfg.retreats(pred, block) {
                        true => self.late.push(arg),
                        false => live[arg.index()] = true,
                    }
                }
            }
            self.suspects.extend(is_suspect.then_some(block));
        }
    }

    fn mark_late(&mut self, func: &Function, cfg: &Cfg) {
        while let Some(value) = self.late.pop() {
            if std::mem::replace(&mut self.live[value.index()], true) {
                continue;
            }
            self.late.extend(needed_by(func, value));
            if func[value].op == Op::Param {
                let (block, position) = self.params[value.index()];
                self.late.extend(cfg.incoming(func, block, position as usize).map(|(_, arg)| arg));
            }
        }
    }
}

fn needed_by(func: &Function, inst: Value) -> impl Iterator<Item = Value> {
    func.args(inst).iter().copied().chain(func[inst].site.handlers.expand())
}
