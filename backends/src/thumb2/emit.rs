//! Emits selected instructions, some of which are short sequences.

use art_abi::code::SHORT_JUMP_SIZE;
use art_abi::layout::array;
use ir::{Cond, Type, Width};
use regalloc2::{PReg, RegClass};

use super::branch::{
    EQ, GE, GT, HI, HS, Jump, LE, LO, LS, LT, MI, NE, PL, long_branch, relative_address,
};
use super::encode::{Out, modified_immediate};
use super::inst::{Alu, Compare, Flags, FloatUnary, Inst, Offset, Precision, Rhs};
use super::{LR, PC, SP, THREAD, Thumb2, precision};
use crate::Stub;
use crate::machine::{
    Access, Address, Callee, Emit, JumpTable, Label, Registers, Test, Transfer, core,
};

impl Emit for Thumb2 {
    const INSTRUCTION_ALIGNMENT: u32 = 2;
    const CALL_REACH: u32 = (1 << 24) - 8;
    const UNLINKED_CALL: &'static [u8] = &long_branch(0, Transfer::Call);
    const UNLINKED_JUMP: &'static [u8] = &long_branch(0, Transfer::Jump);
    /// The reach of `vldr`. Further words need the link register.
    const OUTLINED_STACK_REACH: u32 = 1020;

    fn emit(out: &mut Out, inst: Inst, regs: &Registers) {
        emit(out, inst, regs);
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
        access_register(out, Access::Load, to, ty, from);
    }

    fn store(out: &mut Out, from: PReg, ty: Type, to: Address) {
        access_register(out, Access::Store, from, ty, to);
    }

    fn stack_address(out: &mut Out, to: u8, offset: i32) {
        out.add_sp(to, offset);
    }

    fn set_stack(out: &mut Out, from: u8, offset: i32) {
        // A signal handler would overwrite whatever lay below the stack pointer meanwhile.
        out.alu(Alu::Sub, [from, from, 0], Rhs::Imm(offset.wrapping_neg() as u32), Flags::Any);
        out.copy(SP, from);
    }

    fn move_stack(out: &mut Out, bytes: i32) {
        out.add_sp(SP, bytes);
    }

    fn jump(out: &mut Out, to: Label) {
        out.jump(Jump::Always(to));
    }

    fn branch(out: &mut Out, test: Test<Compare>, regs: &Registers, to: Label) {
        if is_zero_test(test, regs) && !out.flags_reflect(regs[0]) {
            return out.jump(Jump::IfZero(
                if test.cond == Cond::Eq { EQ } else { NE },
                regs[0],
                to,
            ));
        }
        let cond = set_flags(out, test, regs);
        out.jump(Jump::If(cond, to));
    }

    fn trap_reach(test: Test<Compare>, regs: &[u8], hot: bool) -> u32 {
        // A little under the reach of `cbz` and of a narrow `b<cond>`, since distances are guessed.
        // Hot code pays for a wide branch, so that the usual path takes none. It keeps `cbz`,
        // though, whose long form is two instructions.
        if is_zero_test(test, regs) {
            112
        } else if hot {
            u32::MAX
        } else {
            224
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
        out.jump(Jump::Table(JumpTable::new(regs[0], regs[1], table)));
    }

    fn call(out: &mut Out, callee: Callee) {
        match callee {
            Callee::Entrypoint(slot) => Self::call(out, Callee::Indirect(Address::of(slot))),
            Callee::Indirect(address) => {
                Self::load(out, core(LR), Type::I32, address);
                out.branch_register(LR, Transfer::Call);
            }
            Callee::Stub(stub) => {
                out.relocate(stub);
                out.put(&long_branch(0, Transfer::Call));
            }
        }
    }

    fn call_label(out: &mut Out, entry: Label) {
        out.jump(Jump::Call(entry));
    }

    fn tail_call(out: &mut Out, callee: Callee) {
        match callee {
            Callee::Entrypoint(slot) => Self::tail_call(out, Callee::Indirect(Address::of(slot))),
            Callee::Indirect(address) => Self::load(out, core(PC), Type::I32, address),
            Callee::Stub(stub) => {
                out.relocate(stub);
                out.put(&long_branch(0, Transfer::Jump));
            }
        }
    }

    fn stub_address(out: &mut Out, to: u8, stub: Stub) {
        out.relocate(stub);
        out.put(&relative_address(to, 0));
    }

    fn short_jump(gap: usize) -> Option<[u8; SHORT_JUMP_SIZE]> {
        // The processor counts from 4 bytes past the start of the jump, in half words.
        (gap <= 2048).then(|| (0xe000 | (gap as u16 / 2).wrapping_sub(1) & 0x7ff).to_le_bytes())
    }

    fn patch(code: &mut [u8], distance: i32) {
        // The fourth byte tells a branch from a `movw`, whose register it holds, and `bl` from `b.w`.
        if code[3] & 0x80 == 0 {
            // The entry point of Thumb code is odd.
            let address = relative_address(code[3] & 15, distance + 1);
            return code[..address.len()].copy_from_slice(&address);
        }
        let transfer = if code[3] & 0x40 != 0 { Transfer::Call } else { Transfer::Jump };
        code[..4].copy_from_slice(&long_branch(distance, transfer));
    }
}

/// Loads or stores a register of either class.
fn access_register(out: &mut Out, access: Access, reg: PReg, ty: Type, address: Address) {
    let (is_float, reg) = (reg.class() == RegClass::Float, reg.hw_enc() as u8);
    let (base, offset) = match address {
        // Too far for an immediate. So large a frame has saved the link register, which is free.
        Address::Stack(offset) if offset > if is_float { 1020 } else { 4095 } => {
            out.add_sp(LR, offset & !1023);
            (LR, offset & 1023)
        }
        Address::Stack(offset) => (SP, offset),
        Address::Thread(offset) => (THREAD, offset),
        Address::Register(base, offset) => (base, offset),
    };
    if is_float {
        out.float_access(access, precision(ty), reg, base, offset);
    } else {
        out.access(access, Width::W32, [reg, base, 0], Offset::Imm(offset));
    }
}

/// The first `N` registers, padded for the operands that an instruction lacks.
fn first<const N: usize>(regs: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| regs.get(index).copied().unwrap_or(0))
}

fn compare(out: &mut Out, compare: Compare, regs: &[u8]) {
    let [n, m] = first(regs);
    match compare {
        Compare::Cmp(rhs) => out.compare(Alu::Sub, n, m, rhs),
        Compare::Cmn(rhs) => out.compare(Alu::Add, n, m, rhs),
        Compare::Tst(rhs) => out.compare(Alu::And, n, m, rhs),
        Compare::High(rhs) => out.alu(Alu::Sbc, [regs[1 + rhs.registers()], n, m], rhs, Flags::Set),
        Compare::Float(precision) => out.float_compare(precision, n, Some(m)),
        Compare::FloatZero(precision) => out.float_compare(precision, n, None),
    }
}

/// Sets the flags unless they are set already, and yields the condition code to test.
fn set_flags(out: &mut Out, test: Test<Compare>, regs: &[u8]) -> u32 {
    // An arithmetic instruction leaves overflow set as it happens, so only these tests hold.
    let known = match test.cond {
        _ if test.compare != Compare::Cmp(Rhs::Imm(0)) || !out.flags_reflect(regs[0]) => None,
        Cond::Eq => Some(EQ),
        Cond::Ne => Some(NE),
        Cond::Lt => Some(MI),
        Cond::Ge => Some(PL),
        _ => None,
    };
    known.unwrap_or_else(|| {
        compare(out, test.compare, regs);
        // In the order of `Cond`. An unordered comparison of floats sets carry and overflow, and
        // the unsigned relations are the ones that then hold.
        let integer = [EQ, NE, LT, LE, GT, GE, LO, LS, HI, HS];
        let float = [EQ, NE, MI, LS, GT, GE, LT, LE, HI, PL];
        (if test.ty.is_float() { float } else { integer })[test.cond as usize]
    })
}

/// Whether `cbz` or `cbnz` can do the test.
fn is_zero_test(test: Test<Compare>, regs: &[u8]) -> bool {
    test.compare == Compare::Cmp(Rhs::Imm(0)) && test.cond <= Cond::Ne && regs[0] < 8
}

/// Moves one arm or the other to the result. An arm that is there already needs no instruction.
fn select(out: &mut Out, test: Test<Compare>, arms: [Rhs; 2], regs: &[u8]) {
    let cond = set_flags(out, test, regs);
    let [d, a, b] = first(&regs[test.compare.operands()..]);
    let sources = [a, if arms[0].registers() == 0 { a } else { b }];
    let is_needed = |arm: usize| arms[arm] != Rhs::PLAIN || sources[arm] != d;
    match (is_needed(0), is_needed(1)) {
        (false, false) => {}
        (false, true) => out.if_then(cond ^ 1),
        (true, false) => out.if_then(cond),
        (true, true) => out.if_then_else(cond),
    }
    (0..2).filter(|&arm| is_needed(arm)).for_each(|arm| out.mov(d, sources[arm], arms[arm]));
}

fn emit(out: &mut Out, inst: Inst, regs: &[u8]) {
    let [a, b, c, d, e] = first(regs);
    match inst {
        Inst::Alu(op, rhs, flags) => out.alu(op, [a, b, c], rhs, flags),
        Inst::Move(rhs) => out.mov(a, b, rhs),
        Inst::Not(rhs) => out.not(a, b, rhs),
        Inst::Const(value) => out.constant(a, value),
        Inst::Shift(shift) => out.shift(shift, [a, b, c]),
        Inst::Unary(op) => out.unary(op, a, b),
        Inst::Field { low, width, signed } => out.field(a, b, low, width, signed),
        Inst::Multiply(kind) => out.multiply(kind, [a, b, c, d]),
        Inst::MultiplyLong { signed, accumulates } => {
            out.multiply_long(signed, accumulates, [a, b, c, d])
        }
        Inst::Divide => out.divide([a, b, c]),
        Inst::Compare(how) => compare(out, how, regs),
        Inst::Select(test, then, otherwise) => select(out, test, [then, otherwise], regs),
        Inst::FloatSelect(test) => {
            let cond = set_flags(out, test, regs);
            let [d, arms @ ..] = first::<3>(&regs[test.compare.operands()..]);
            out.if_then_else(cond);
            arms.into_iter()
                .for_each(|arm| out.float_unary(FloatUnary::Move, Precision::Double, d, arm));
        }
        Inst::Load(width, offset) => out.access(Access::Load, width, [a, b, c], offset),
        Inst::Store(width, offset) => out.access(Access::Store, width, [a, b, c], offset),
        Inst::LoadPair(offset) => out.access_pair(Access::Load, [a, b, c], offset),
        Inst::StorePair(offset) => out.access_pair(Access::Store, [a, b, c], offset),
        Inst::LoadAtomic => out.load_exclusive_pair([a, b, c]),
        Inst::StoreAtomic => {
            // Only an exclusive store of a pair is atomic, and it needs an exclusive load first.
            let retry = out.here();
            out.load_exclusive_pair([d, e, c]);
            out.store_exclusive_pair([d, a, b, c]);
            out.compare(Alu::Sub, d, 0, Rhs::Imm(0));
            out.jump(Jump::If(NE, retry));
        }
        Inst::LoadExclusive(offset) => out.load_exclusive(a, b, offset),
        Inst::StoreExclusive(offset) => out.store_exclusive([a, b, c], offset),
        Inst::StoreExclusivePair => out.store_exclusive_pair([a, b, c, d]),
        Inst::LengthOrZero => {
            // This copies the array and tests it at once, and null is the 0 that is wanted.
            out.alu(Alu::Add, [a, b, 0], Rhs::Imm(0), Flags::Set);
            out.if_then(NE);
            out.access(Access::Load, Width::W32, [a, a, 0], Offset::Imm(array::LENGTH));
        }
        Inst::Fence(kind) => out.barrier(kind),
        Inst::Address(blob) => out.jump(Jump::Address(a, out.blob(blob))),
        Inst::FloatLoad(precision, offset) => {
            out.float_access(Access::Load, precision, a, b, offset)
        }
        Inst::FloatStore(precision, offset) => {
            out.float_access(Access::Store, precision, a, b, offset)
        }
        Inst::FloatStep(access, precision) => out.float_step(access, precision, a, b),
        Inst::FloatConst(precision, immediate) => out.float_constant(precision, a, immediate),
        Inst::FloatBinary(op, precision) => out.float_binary(op, precision, [a, b, c]),
        Inst::FloatUnary(op, precision) => out.float_unary(op, precision, a, b),
        Inst::ToFloat(precision) => out.float_transfer(Access::Load, precision, a, [b, c]),
        Inst::FromFloat(Precision::Single) => {
            out.float_transfer(Access::Store, Precision::Single, b, [a, 0])
        }
        Inst::FromFloat(Precision::Double) => {
            out.float_transfer(Access::Store, Precision::Double, c, [a, b])
        }
    }
}
