//! Counts the uses of values, and finds the calls and effects that lie between.

use super::{Selector, ValueState, is_alias, measured_array};
use crate::machine::Processor;
use cranelift_entity::EntityRef;
use ir::analysis::refill;
use ir::{Op, Value};
use regalloc2::VReg;

impl<P: Processor> Selector<'_, P> {
    /// Counts uses, and finds out what kind of function this is.
    pub(super) fn survey(&mut self) {
        let func = self.func;
        let blank = ValueState {
            regs: [VReg::invalid(); 2],
            expires: [0; 2],
            uses: 0,
            final_user: None,
            stretch: 0,
            quiet_stretch: 0,
            escapes: false,
            crosses_effect: false,
            waiting: 0,
            epoch: 0,
            survives_call: false,
            needs_keeping: false,
            kept: [VReg::invalid(); 2],
            last_user: Value::from_u32(0),
            block: 0,
        };
        let values = &mut self.tables.values;
        refill(values, func.insts.len(), blank);
        let (mut stretch, mut quiet, mut calls, mut traps, mut total) = (0, 0, false, 0, 0);
        let (cfg, loops, epochs) = (&self.flow.cfg, &self.flow.loops, &mut self.tables.epochs);
        refill(epochs, func.blocks.len(), 0);
        for &block in &loops.order {
            stretch += 1;
            // Cold calls do not count outside cold blocks: the allocator works around those well.
            let preds =
                cfg.preds(block).iter().filter(|(pred, _)| func[block].cold || !func[*pred].cold);
            let mut epoch = preds.map(|(pred, _)| epochs[pred.index()]).max().unwrap_or(0);
            epoch +=
                u32::from(loops.headed_by(block).is_some_and(|lp| loops.makes_calls(func, lp)));
            for param in &func[block].params {
                (values[param.index()].block, values[param.index()].epoch) =
                    (block.as_u32(), epoch);
            }
            for &inst in &func[block].insts {
                let op = func[inst].op;
                let measured =
                    measured_array::<P>(func, inst).map(|array| [func.args(inst)[0], array]);
                for arg in measured.as_ref().map_or(func.args(inst), |args| args) {
                    let state = &mut values[arg.index()];
                    state.note_use(&self.flow.loops, block, inst);
                    state.escapes |= state.stretch != stretch || is_alias(func, inst);
                    state.crosses_effect |= state.quiet_stretch != quiet;
                    state.survives_call |= epoch > state.epoch;
                    state.needs_keeping |= epoch > state.epoch && !func[block].cold;
                }
                let is_call = matches!(op, Op::Call(_) | Op::Poll(_) | Op::Catch);
                calls |= is_call;
                traps += u32::from(matches!(op, Op::Check(_)));
                stretch += u32::from(is_call);
                quiet += u32::from(!op.is_removable() && !matches!(op, Op::Check(_)));
                epoch += u32::from(op.is_call());
                let state = &mut values[inst.index()];
                (state.stretch, state.quiet_stretch, state.block) =
                    (stretch, quiet, block.as_u32());
                state.epoch = epoch;
            }
            total += func[block].insts.len();
            for arg in func[block].edges.iter().flat_map(|edge| func.list(edge.args)) {
                let state = &mut values[arg.index()];
                state.escapes = true;
                state.survives_call |= epoch > state.epoch;
                state.needs_keeping |= epoch > state.epoch && !func[block].cold;
                state.note_use(&self.flow.loops, block, func.terminator(block));
            }
            epochs[block.index()] = epoch;
        }
        self.code.calls = calls;
        let has_try =
            || self.flow.cfg.order.iter().any(|&b| func[func.terminator(b)].op == Op::Try);
        self.code.traps_keep_arguments = !calls
            && (1..=2).contains(&traps)
            && total <= 12
            && !self.flow.cfg.has_cycle
            && !has_try();
    }
}
