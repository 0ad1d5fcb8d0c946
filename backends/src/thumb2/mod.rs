//! ARMv7 in Thumb state, with VFP. The link register is the scratch register wherever there is a
//! frame.

mod branch;
mod emit;
mod encode;
mod frame;
mod inst;
mod select;
#[cfg(test)]
mod tests;

use art_abi::Isa;
use ir::{Cond, Function, Machine, Thunk, Type, Value, Width};
use regalloc2::{PReg, RegClass, VReg};

use self::branch::{HS, Jump, long_branch};
use self::encode::{Out, modified_immediate};
use self::inst::{Alu, Compare, FloatUnary, Inst, Offset, Precision, Rhs, Unary};
use crate::machine::{
    Address, Callee, Family, Label, Mask, Operands, Processor, Registers, Selector, Test, core,
    float,
};
use crate::{Error, FrameShape, RuntimeFrames};

/// Counts down to the next poll, as in the stock compiler's code.
const COUNTDOWN: u8 = 4;
const THREAD: u8 = 9;
const IP: u8 = 12;
const SP: u8 = 13;
const LR: u8 = 14;
const PC: u8 = 15;

#[derive(Debug, Default)]
pub(crate) struct Thumb2;

fn precision(ty: Type) -> Precision {
    if ty.words() == 2 { Precision::Double } else { Precision::Single }
}

fn access(out: &mut Out, loads: bool, reg: PReg, ty: Type, address: Address) {
    let (is_float, reg) = (reg.class() == RegClass::Float, reg.hw_enc() as u8);
    let (base, offset) = match address {
        Address::Stack(offset) if offset > if is_float { 1020 } else { 4095 } => {
            out.add_sp(LR, offset & !1023);
            (LR, offset & 1023)
        }
        Address::Stack(offset) => (SP, offset),
        Address::Thread(offset) => (THREAD, offset),
        Address::Register(base, offset) => (base, offset),
    };
    if is_float {
        out.float_access(loads, precision(ty), reg, base, offset);
    } else {
        out.access(loads, Width::W32, [reg, base, 0], Offset::Imm(offset));
    }
}

impl Processor for Thumb2 {
    type Inst = Inst;
    type Compare = Compare;
    type Jump = Jump;

    const ISA: Isa = Isa::Thumb2;
    const CALLER_SAVED: Mask = {
        let mut set = Self::AWKWARD;
        let mut number = 0;
        while number < 8 {
            set = set.with(core(number / 2)).with(float(number));
            number += 1;
        }
        set
    };
    const AWKWARD: Mask = Mask::NONE.with(core(IP));
    const CALLEE_SAVED: &'static [u8] = &[5, 6, 7, 8, 10, 11];
    const CALLEE_SAVED_FLOATS: std::ops::Range<u8> = 8..16;
    const LIGHT: [u8; 2] = [0, IP];
    const LOOP_REGISTERS: [u8; 2] = [4, 6];
    const POLL_NEEDS_SCRATCH: bool = true;
    const RETURN_ADDRESS_BYTES: i32 = 0;
    const CODE_ALIGNMENT: u32 = 2;
    const CALL_REACH: u32 = (1 << 24) - 8;
    const POLLS_RETURNS_IN_PLACE: bool = true;
    const COMPARE_REGISTERS: Compare = Compare::Cmp(Rhs::PLAIN);

    fn machine(features: &[String]) -> Result<Machine, Error> {
        match features.iter().find(|&feature| feature != "div") {
            Some(unknown) => Err(Error::UnknownFeature(Self::ISA.name(), unknown.clone())),
            None => Ok(Machine {
                isa: Self::ISA,
                divides: !features.is_empty(),
                converts_longs: false,
                handles_faults: false,
            }),
        }
    }

    fn may_fold(func: &Function, value: Value) -> bool {
        select::may_fold(func, value)
    }

    fn select(s: &mut Selector<'_, Self>, inst: Value, family: Family) {
        match family {
            Family::Select(cond) => s.select(inst, cond),
            Family::Memory => s.memory(inst),
            Family::Float => s.float(inst),
            Family::Long => s.long(inst),
            Family::Integer => s.integer(inst),
        }
    }

    fn select_constant(s: &mut Selector<'_, Self>, ty: Type, bits: i64, result: VReg) {
        s.make_constant(ty, bits, result);
    }

    fn select_test(
        s: &mut Selector<'_, Self>,
        cond: Cond,
        operands: [Value; 2],
    ) -> (Test<Compare>, Operands) {
        s.test(cond, operands)
    }

    fn compare_constant(constant: i32) -> Option<Compare> {
        let [plain, negated] = [constant, constant.wrapping_neg()]
            .map(|c| modified_immediate(c as u32).map(|_| Rhs::Imm(c as u32)));
        plain.map(Compare::Cmp).or(negated.map(Compare::Cmn))
    }

    fn emit(out: &mut Out, inst: Inst, regs: &Registers) {
        emit::emit(out, inst, regs);
    }

    fn copy(out: &mut Out, to: PReg, from: PReg) {
        let [d, m] = [to, from].map(|reg| reg.hw_enc() as u8);
        match to.class() {
            RegClass::Int => out.copy(d, m),
            _ => out.float_unary(FloatUnary::Move, Precision::Double, d, m),
        }
    }

    fn set(out: &mut Out, to: u8, constant: i32) {
        out.constant(to, constant as u32);
    }

    fn load(out: &mut Out, to: PReg, ty: Type, from: Address) {
        access(out, true, to, ty, from);
    }

    fn store(out: &mut Out, from: PReg, ty: Type, to: Address) {
        access(out, false, from, ty, to);
    }

    fn thread_address(out: &mut Out, to: u8) {
        out.copy(to, THREAD);
    }

    fn stack_address(out: &mut Out, to: u8, offset: i32) {
        out.add_sp(to, offset);
    }

    fn move_stack(out: &mut Out, bytes: i32) {
        out.add_sp(SP, bytes);
    }

    fn jump(out: &mut Out, to: Label) {
        out.jump(Jump::Always(to));
    }

    fn branch(out: &mut Out, test: Test<Compare>, regs: &Registers, to: Label) {
        emit::branch(out, test, regs, to);
    }

    fn trap_reach(test: Test<Compare>, regs: &[u8], hot: bool) -> u32 {
        match (emit::is_zero_test(test, regs), hot) {
            (true, _) => 112,
            (false, false) => 224,
            (false, true) => u32::MAX,
        }
    }

    fn switch(out: &mut Out, regs: &[u8], table: Vec<Label>, default: Label) {
        let count = table.len() as u32;
        if modified_immediate(count).is_some() {
            out.compare(Alu::Sub, regs[0], 0, Rhs::Imm(count));
        } else {
            out.constant(regs[1], count);
            out.compare(Alu::Sub, regs[0], regs[1], Rhs::PLAIN);
        }
        out.jump(Jump::If(HS, default));
        out.jump(Jump::Table(regs[0], regs[1], table));
    }

    fn call(out: &mut Out, callee: Callee) {
        match callee {
            Callee::Indirect(address) => {
                Self::load(out, core(LR), Type::I32, address);
                out.branch_register(LR, true);
            }
            Callee::Stub(stub) => {
                out.relocate(stub);
                out.put(&long_branch(0, true));
            }
        }
    }

    fn call_label(out: &mut Out, entry: Label) {
        out.jump(Jump::Call(entry));
    }

    fn tail_call(out: &mut Out, callee: Callee) {
        match callee {
            Callee::Indirect(address) => Self::load(out, core(PC), Type::I32, address),
            Callee::Stub(stub) => {
                out.relocate(stub);
                out.put(&long_branch(0, false));
            }
        }
    }

    fn patch(code: &mut [u8], distance: i32) {
        let links = code[3] & 0x40 != 0;
        code[..4].copy_from_slice(&long_branch(distance, links));
    }

    fn poll(out: &mut Out, scratch: Option<u8>, slow: Label) {
        frame::poll(out, scratch, slow);
    }

    fn check_stack(out: &mut Out, extra: u32, overflow: Label) {
        frame::check_stack(out, extra, overflow);
    }

    fn probe_stack(out: &mut Out, distance: i32) {
        out.add_sp(IP, -distance);
        Self::load(out, core(IP), Type::I32, Address::Register(IP, 0));
    }

    fn build_frame(out: &mut Out, frame: FrameShape) {
        frame::build(out, frame, LR);
    }

    fn call_enter(out: &mut Out, frame: FrameShape) {
        frame::call_enter(out, frame);
    }

    fn drop_frame(out: &mut Out, frame: FrameShape, live: u32, returns: bool) {
        frame::drop(out, frame, live, returns);
    }

    fn enter_stub(out: &mut Out, frame: FrameShape) {
        frame::enter_stub(out, frame);
    }

    fn leave_stub(out: &mut Out, frame: FrameShape, root: bool) {
        frame::leave_stub(out, frame, root);
    }

    fn suspend_stub(out: &mut Out, root: bool, frames: RuntimeFrames) {
        frame::suspend_stub(out, root, frames);
    }

    fn preserving_stub(out: &mut Out, thunk: Thunk, frames: RuntimeFrames) {
        frame::preserving_stub(out, thunk, frames);
    }

    fn take_c_result(out: &mut Out, _: Type, width: Width) {
        let extensions = [Unary::Sxtb, Unary::Uxtb, Unary::Sxth, Unary::Uxth];
        if let Some(&extension) = extensions.get(width as usize) {
            out.unary(extension, 0, 0);
        }
    }

    /// Managed code takes floats in core registers too.
    fn give_float_result(_: &mut Out, _: Type) {}
}
