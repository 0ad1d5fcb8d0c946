//! Removes the instructions, parameters and exception edges that nothing needs.

use cranelift_entity::EntityRef;

use super::prune::{prune, retain_params};
use crate::analysis::{Flow, refill};
use crate::{Block, Function, Op, Value};

#[derive(Default)]
pub(crate) struct Dce {
    live: Vec<bool>,
    work: Vec<Value>,
    /// The block and position of each parameter.
    params: Vec<(Block, u32)>,
}

impl Dce {
    pub fn run(&mut self, func: &mut Function, flow: &mut Flow) {
        // A handler that goes may take with it the last need for some values.
        if self.sweep(func, flow) {
            prune(func, flow);
            if self.sweep(func, flow) {
                prune(func, flow);
            }
        }
    }

    /// Returns whether any exception edges went.
    fn sweep(&mut self, func: &mut Function, flow: &Flow) -> bool {
        self.mark(func, flow);
        let mut lost_edges = false;
        for &block in &flow.cfg.order {
            retain_params(func, &flow.cfg, block, |param| self.live[param.index()]);
            let end = func.terminator(block);
            func[block].insts.retain(|inst| self.live[inst.index()] || *inst == end);
            if !self.live[end.index()] {
                func.keep_edge(block, 0);
                lost_edges = true;
            }
        }
        lost_edges
    }

    fn mark(&mut self, func: &Function, flow: &Flow) {
        refill(&mut self.live, func.insts.len(), false);
        self.params.resize(self.params.len().max(func.insts.len()), (Function::ENTRY, 0));
        for &block in &flow.cfg.order {
            for (position, param) in func[block].params.iter().enumerate() {
                self.params[param.index()] = (block, position as u32);
            }
            for &inst in &func[block].insts {
                if !func[inst].op.is_removable() && func[inst].op != Op::Try {
                    self.need(inst);
                }
            }
        }
        while let Some(value) = self.work.pop() {
            func.args(value).iter().for_each(|&arg| self.need(arg));
            if let Some(handlers) = func[value].site.handlers.expand() {
                self.need(handlers);
            }
            if func[value].op == Op::Param {
                let (block, position) = self.params[value.index()];
                for &(pred, edge) in flow.cfg.preds(block) {
                    self.need(func.list(func[pred].edges[edge as usize].args)[position as usize]);
                }
            }
        }
    }

    fn need(&mut self, value: Value) {
        if !std::mem::replace(&mut self.live[value.index()], true) {
            self.work.push(value);
        }
    }
}
