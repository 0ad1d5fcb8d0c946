//! Selects blocks and their terminators.
//!
//! Machine blocks are the IR's, in the order that keeps each loop together. Exception edges are
//! not among their edges: the runtime enters a handler with nothing in any register, and lowering
//! has passed what it needs through the frame. But regalloc2 wants every block to be reachable, so
//! a function with handlers gets an extra first block that "branches" to the entry and to each.

use std::ops::Range;

use cranelift_entity::EntityRef;
use ir::analysis::{Loop, TripCalls};
use ir::{Block, Function, Op, Trap, Value};
use regalloc2::Operand;

use super::Selector;
use super::remat::HoistingLoop;
use crate::machine::Processor;
use crate::machine::vcode::{InstKind, MachBlock};

/// What an instruction costs for its size, and for running once in each call.
const SIZE_WEIGHT: u32 = 8;
const RUN_WEIGHT: f32 = 256.0;
const MAX_WEIGHT: f32 = (1 << 22) as f32;

impl<P: Processor> Selector<'_, P> {
    pub(super) fn select_blocks(&mut self) {
        let (func, order) = (self.func, &self.flow.loops.order);
        let has_handlers = order.iter().any(|&block| func.is_handler(block));
        self.block_numbers.resize(func.blocks.len(), 0);
        for (number, block) in (u32::from(has_handlers)..).zip(order) {
            self.block_numbers[block.index()] = number;
        }
        if has_handlers {
            self.code.handlers.resize(func.insts.len(), 0..0);
            let is_entry = |&block: &Block| block == Function::ENTRY || func.is_handler(block);
            let succs = self.add_edges(order.iter().copied().filter(is_entry));
            self.push_kind(InstKind::Dispatch, &[]);
            self.code.blocks.push(MachBlock { insts: 0..1, succs, ..MachBlock::default() });
        }
        let calls = TripCalls::new(func, self.flow);
        let is_busy = self.flow.is_spent_in_calls(func);
        for &block in order {
            let lp = self.flow.loops.innermost(block);
            let frequency = self.flow.frequency(func, block);
            let is_hot = match lp {
                Some(_) => frequency.among_calls(calls.through(block)).is_hot(),
                None => frequency.is_hot() && !is_busy,
            };
            self.start_block(block, is_hot);
            if block == Function::ENTRY {
                self.define_arguments();
            }
            let (&end, body) = func[block].insts.split_last().expect("a block has a terminator");
            self.rest = body;
            while let Some(&inst) = self.rest.split_off_first() {
                match func[inst].op {
                    Op::Check(Trap::Fault) => self.faulting_access(inst),
                    _ => self.select_inst(inst),
                }
            }
            self.end_block(block, end);
        }
        self.code.link_blocks();
    }

    fn current(&mut self) -> &mut MachBlock {
        self.code.blocks.last_mut().expect("a block is open")
    }

    fn add_edges(&mut self, targets: impl Iterator<Item = Block>) -> Range<u32> {
        let start = self.code.edges.len() as u32;
        let numbers = targets.map(|block| self.block_numbers[block.index()] as usize);
        self.code.edges.extend(numbers.map(regalloc2::Block::new));
        start..self.code.edges.len() as u32
    }

    fn start_block(&mut self, block: Block, hot: bool) {
        let (func, loops) = (self.func, &self.flow.loops);
        self.block = block;
        self.remat.forget_recent();
        self.remat.leave_loop_unless(|lp| loops.contains(lp, block));
        let (lp, headed) = (loops.innermost(block), loops.headed_by(block));
        if let Some(lp) = headed.filter(|&lp| loops.data[lp].height == 0) {
            self.start_innermost_loop(lp);
        }
        let start = self.code.lists.len() as u32;
        for &param in &func[block].params {
            for word in self.words(param) {
                let reg = self.result(word);
                self.code.lists.push(reg);
            }
        }
        let (first, at) = (&func[func[block].insts[0]], self.code.insts.len() as u32);
        self.code.blocks.push(MachBlock {
            insts: at..at,
            params: start..self.code.lists.len() as u32,
            handler: matches!(first.op, Op::Catch).then_some(first.site.pc),
            cold: func[block].cold,
            hot,
            loop_depth: loops.around(block).count() as u8,
            weight: SIZE_WEIGHT + (self.weights.of(block) * RUN_WEIGHT).min(MAX_WEIGHT) as u32,
            is_crowded: lp.is_some() && lp == self.tight_loop && !func[block].cold,
            loop_blocks: headed.map_or(0, |lp| loops.blocks(lp).len() as u32),
            ..MachBlock::default()
        });
    }

    /// Lets the loop hoist values if it is tight: neither a call nor a handler would lose them.
    fn start_innermost_loop(&mut self, lp: Loop) {
        let (func, loops) = (self.func, &self.flow.loops);
        let has_handler = loops.blocks(lp).iter().any(|&block| func.is_handler(block));
        let is_tight = !has_handler && !loops.makes_calls(func, lp);
        self.tight_loop = is_tight.then_some(lp);
        let preheader = loops.preheader(func, &self.flow.cfg, lp).filter(|_| is_tight);
        self.remat.enter_loop(preheader.map(|preheader| HoistingLoop {
            lp,
            preheader: self.block_numbers[preheader.index()] as usize,
            spare_registers: P::LOOP_REGISTERS,
        }));
    }

    fn end_block(&mut self, block: Block, end: Value) {
        let func = self.func;
        (self.site, self.epoch) = (func[end].site, self.uses[end].epoch);
        let mut edges = &func[block].edges[..];
        match func[end].op {
            Op::Jump => self.jump(func.list(edges[0].args)),
            Op::Try => {
                // Its handlers matter only to the search for roots.
                let handlers = edges.split_off(1..).expect("a try has a first edge");
                self.code.handlers[end.index()] = self.add_edges(handlers.iter().map(|e| e.block));
                self.jump(func.list(edges[0].args));
            }
            Op::Branch(cond) => {
                let (test, operands) = P::select_test(self, cond, func.operands(end));
                self.push_kind(InstKind::Branch(test), &operands);
                self.note_folded(end);
            }
            Op::Switch(table) => {
                let index = Operand::reg_use(self.reg(func.args(end)[0]));
                let scratch = Operand::reg_temp(self.temporary());
                self.push_kind(InstKind::Switch(table), &[index, scratch]);
            }
            Op::Return => self.select_return(func.args(end).first().copied()),
            Op::TailCall(target) => self.tail_call(end, target),
            Op::Unreachable => self.push_kind(InstKind::Unreachable, &[]),
            op => unreachable!("{op} ends no lowered block"),
        }
        self.current().succs = self.add_edges(edges.iter().map(|edge| edge.block));
        self.current().insts.end = self.code.insts.len() as u32;
    }

    fn jump(&mut self, args: &[Value]) {
        let start = self.code.lists.len() as u32;
        for &arg in args {
            for word in self.words(arg) {
                let reg = self.fresh_reg(word);
                self.code.lists.push(reg);
            }
        }
        self.current().args = start..self.code.lists.len() as u32;
        self.push_kind(InstKind::Jump, &[]);
    }
}
