//! Selects blocks, their terminators, and checks.

use cranelift_entity::EntityRef;
use ir::{Block, Cond, Function, Op, Trap, Type, Value};
use regalloc2::Operand;
use smallvec::{SmallVec, smallvec};

use super::{OpenLoop, Selector, measured_array};
use crate::machine::vcode::{Immediate, InstKind, MachBlock};
use crate::machine::{Operands, Processor, Test, core};

impl<P: Processor> Selector<'_, P> {
    pub(super) fn select_blocks(&mut self) {
        let (func, order) = (self.func, &self.flow.loops.order);
        let has_handlers = order.iter().any(|&block| func.is_handler(block));
        self.tables.numbers.resize(func.blocks.len(), 0);
        for (position, block) in order.iter().enumerate() {
            self.tables.numbers[block.index()] = position as u32 + u32::from(has_handlers);
        }
        if has_handlers {
            self.code.handlers.resize(func.insts.len(), 0..0);
            let entries =
                order.iter().copied().filter(|&b| b == Function::ENTRY || func.is_handler(b));
            let succs = self.add_edges(entries);
            self.push_kind(InstKind::Dispatch, &[]);
            self.code.blocks.push(MachBlock { insts: 0..1, succs, ..MachBlock::default() });
        }
        for &block in order {
            self.start_block(block);
            if block == Function::ENTRY {
                self.define_arguments();
            }
            let (&end, mut body) =
                func[block].insts.split_last().expect("a block has a terminator");
            while let Some(&inst) = body.split_off_first() {
                match func[inst].op {
                    Op::Check(Trap::Fault) => body = self.faulting_access(inst, body),
                    _ => self.select_inst(inst),
                }
            }
            self.site = func[end].site;
            self.epoch = self.tables.values[end.index()].epoch;
            self.end_block(block, end);
            self.current().insts.end = self.code.insts.len() as u32;
        }
        self.code.link_blocks();
    }

    fn current(&mut self) -> &mut MachBlock {
        self.code.blocks.last_mut().expect("a block is open")
    }

    fn add_edges(&mut self, targets: impl Iterator<Item = Block>) -> std::ops::Range<u32> {
        let start = self.code.edges.len() as u32;
        let numbers = targets.map(|block| self.tables.numbers[block.index()] as usize);
        self.code.edges.extend(numbers.map(regalloc2::Block::new));
        start..self.code.edges.len() as u32
    }

    fn start_block(&mut self, block: Block) {
        let (func, loops) = (self.func, &self.flow.loops);
        self.block = block;
        self.end_leases();
        if self.open_loop.take_if(|open| !loops.contains(open.lp, block)).is_some() {
            self.loop_lease -= 1;
        }
        let headed = loops.headed_by(block);
        if let Some(lp) = headed.filter(|&lp| loops.data[lp].height == 0) {
            // A handler starts with nothing in any register.
            let has_handler = loops.blocks(lp).iter().any(|&block| func.is_handler(block));
            let is_plain = !has_handler && !loops.makes_calls(func, lp);
            self.code.has_tight_loop |= is_plain && !func[block].cold;
            let preheader = loops.preheader(func, &self.flow.cfg, lp).filter(|_| is_plain);
            self.open_loop = preheader.map(|preheader| {
                let preheader = self.tables.numbers[preheader.index()] as usize;
                OpenLoop { lp, preheader, spare: P::LOOP_REGISTERS }
            });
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
            handler: (first.op == Op::Catch).then_some(first.site.pc),
            cold: func[block].cold,
            in_loop: loops.innermost(block).is_some(),
            loop_blocks: headed.map_or(0, |lp| loops.blocks(lp).len() as u32),
            ..MachBlock::default()
        });
    }

    fn end_block(&mut self, block: Block, end: Value) {
        let func = self.func;
        let mut edges = &func[block].edges[..];
        match func[end].op {
            Op::Jump | Op::Try => {
                if func[end].op == Op::Try {
                    self.code.handlers[end.index()] =
                        self.add_edges(edges[1..].iter().map(|e| e.block));
                    edges = &edges[..1];
                }
                let start = self.code.lists.len() as u32;
                for &arg in func.list(edges[0].args) {
                    for word in self.words(arg) {
                        let reg = self.fresh_reg(word);
                        self.code.lists.push(reg);
                    }
                }
                self.current().args = start..self.code.lists.len() as u32;
                self.push_kind(InstKind::Jump, &[]);
            }
            Op::Branch(cond) => {
                let (test, operands) = P::select_test(self, cond, func.operands(end));
                self.push_kind(InstKind::Branch(test), &operands);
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
    }

    /// The operands of a trap are those of its test, then any array, then any arguments to keep.
    pub(super) fn check(&mut self, inst: Value, trap: Trap) {
        let args = self.func.args(inst);
        let immediate =
            |value| self.constant(value).and_then(|c| Some((c, P::compare_constant(c)?)));
        let (compare, cond, immediate, mut values): (_, _, _, SmallVec<[Value; 3]>) = match trap {
            Trap::Null | Trap::Zero => {
                let zero = P::compare_constant(0).expect("every processor compares with zero");
                (zero, Cond::Eq, Immediate::None, smallvec![args[0]])
            }
            _ if let Some(array) = measured_array::<P>(self.func, inst) => {
                let index = self.constant(args[0]);
                let compare = P::COMPARE_LENGTH_IN_MEMORY.expect("the array is measured")(index);
                let values = [array].into_iter().chain(index.is_none().then_some(args[0]));
                (compare, Cond::Ule, Immediate::Array(index), values.collect())
            }
            _ if let Some((index, compare)) = immediate(args[0]) => {
                (compare, Cond::Ule, Immediate::Index(index), smallvec![args[1]])
            }
            Trap::Bounds if let Some((length, compare)) = immediate(args[1]) => {
                (compare, Cond::Uge, Immediate::Length(length), smallvec![args[0]])
            }
            _ => (P::COMPARE_REGISTERS, Cond::Uge, Immediate::None, args[..2].into()),
        };
        values.extend(args.get(2).copied());
        let mut operands: Operands =
            values.iter().map(|&value| Operand::reg_use(self.reg(value))).collect();
        if trap == Trap::Element {
            // Only the throw reads the array, and it can do so from the frame.
            let count = 1 + usize::from(P::COMPARE_LENGTH_IN_MEMORY.is_some());
            for operand in operands.iter_mut().rev().take(count) {
                *operand = Operand::any_use(operand.vreg());
            }
        }
        if self.code.traps_keep_arguments {
            for word in 0..=usize::from(self.func.header.has_receiver) {
                let register = core(P::CONVENTION.arguments[word]);
                operands.push(Operand::reg_fixed_use(self.argument_word(word), register));
            }
        }
        self.push_kind(
            InstKind::Trap(trap, Test { compare, cond, ty: Type::I32 }, immediate),
            &operands,
        );
    }
}
