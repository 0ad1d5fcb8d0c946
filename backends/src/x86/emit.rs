//! Emits selected instructions, some of which are short sequences.

use art_abi::Entrypoint;
use art_abi::code::SHORT_JUMP_SIZE;
use art_abi::layout::{array, thread};
use ir::{Cond, Type, Width};
use regalloc2::{PReg, RegClass};

use super::branch::{A, AE, B, BE, E, G, GE, Jump, L, LE, NE, NO, NP, NS, P, S, long_branch};
use super::encode::Arg::{self, Imm, Reg};
use super::encode::{Mem, Out, Packed, X87, at, in_thread};
use super::inst::{Alu, Compare, Goal, Inst, Mode, Scalar, Shift, Unary};
use super::{EAX, EDX, ESP, X86, X86Stub};
use crate::Stub;
use crate::machine::{Access, Address, Callee, Emit, JumpTable, Label, Registers, Test, Transfer};

/// The x87 control word that rounds towards zero, with every exception masked.
const TRUNCATING: i32 = 0x0f7f;

impl Emit for X86 {
    /// The runtime drops the lowest bit of an entry point, as it must for Thumb.
    const INSTRUCTION_ALIGNMENT: u32 = 1;
    const CALL_REACH: u32 = i32::MAX as u32 - 8;
    const UNLINKED_CALL: &'static [u8] = &long_branch(0, Transfer::Call);
    const UNLINKED_JUMP: &'static [u8] = &long_branch(0, Transfer::Jump);
    /// A call moves the stack pointer.
    const OUTLINED_STACK_REACH: u32 = 0;

    fn emit(out: &mut Out, inst: Inst, regs: &Registers) {
        emit(out, inst, regs);
    }

    fn copy(out: &mut Out, to: PReg, from: PReg) {
        let [d, s] = [to, from].map(|reg| reg.hw_enc() as u8);
        match to.class() {
            RegClass::Int => out.mov(Reg(d), Reg(s)),
            _ => out.packed(Packed::Move, d, s),
        }
    }

    fn set(out: &mut Out, to: u8, constant: i32) {
        out.constant(to, constant, Goal::Size);
    }

    fn load(out: &mut Out, to: PReg, ty: Type, from: Address) {
        match to.class() {
            RegClass::Int => out.mov(Reg(to.hw_enc() as u8), from.into()),
            _ => out.scalar(Scalar::Load, ty, to.hw_enc() as u8, from.into()),
        }
    }

    fn store(out: &mut Out, from: PReg, ty: Type, to: Address) {
        match from.class() {
            RegClass::Int => out.mov(to.into(), Reg(from.hw_enc() as u8)),
            _ => out.scalar(Scalar::Store, ty, from.hw_enc() as u8, to.into()),
        }
    }

    fn stack_address(out: &mut Out, to: u8, offset: i32) {
        out.lea(to, at(ESP, offset));
    }

    fn set_stack(out: &mut Out, from: u8, offset: i32) {
        out.lea(ESP, at(from, offset));
    }

    fn move_stack(out: &mut Out, bytes: i32) {
        out.move_stack(bytes);
    }

    fn jump(out: &mut Out, to: Label) {
        out.jump(Jump::Always(to));
    }

    fn branch(out: &mut Out, test: Test<Compare>, regs: &Registers, to: Label) {
        let is_known =
            test.compare == Compare::Cmp(Mode::Operand, Mode::Imm(0)) && out.flags_reflect(regs[0]);
        match test.cond {
            Cond::Lt if is_known => return out.jump(Jump::If(S, to)),
            Cond::Ge if is_known => return out.jump(Jump::If(NS, to)),
            Cond::Eq | Cond::Ne if is_known => {}
            _ => compare(out, test.compare, &mut Operands { regs, next: 0 }),
        }
        branch_on_flags(out, test.cond, test.ty, to);
    }

    fn trap_reach(_: Test<Compare>, _: &[u8], hot: bool) -> u32 {
        // A little under the reach of a short jump, since distances are guessed.
        if hot { u32::MAX } else { 96 }
    }

    fn switch(out: &mut Out, regs: &[u8], table: Vec<Label>, default: Label) {
        let (index, scratch) = (regs[0], regs[1]);
        out.alu(Alu::Cmp, Reg(index), Imm(table.len() as i32));
        out.jump(Jump::If(AE, default));
        out.push_next_address();
        out.jump(Jump::Table(JumpTable::new(index, scratch, table)));
    }

    fn call(out: &mut Out, callee: Callee) {
        transfer_to(out, callee, Transfer::Call);
    }

    fn call_label(out: &mut Out, entry: Label) {
        out.jump(Jump::Call(entry));
    }

    fn tail_call(out: &mut Out, callee: Callee) {
        transfer_to(out, callee, Transfer::Jump);
    }

    /// The last instruction has the layout of a jump, so one `patch` serves both.
    fn stub_address(out: &mut Out, to: u8, stub: Stub) {
        const ADD_TO_EAX: [u8; 5] = [0x05, 0, 0, 0, 0];
        /// The lengths of the `pop` and of the two `add`s.
        const TO_END: i32 = 1 + 3 + 5;
        assert_eq!(to, EAX, "only eax has the short form of `add`");
        out.push_next_address();
        out.pop(EAX);
        out.alu(Alu::Add, Reg(EAX), Imm(TO_END));
        out.relocate(stub);
        out.put(&ADD_TO_EAX);
    }

    fn short_jump(gap: usize) -> Option<[u8; SHORT_JUMP_SIZE]> {
        i8::try_from(gap).ok().map(|gap| [0xeb, gap as u8])
    }

    fn patch(code: &mut [u8], distance: i32) {
        code[1..5].copy_from_slice(&long_branch(distance, Transfer::Jump)[1..]);
    }
}

impl From<Address> for Arg {
    fn from(address: Address) -> Self {
        match address {
            Address::Stack(offset) => at(ESP, offset),
            Address::Thread(offset) => in_thread(offset),
            Address::Register(base, offset) => at(base, offset),
        }
    }
}

fn transfer_to(out: &mut Out, callee: Callee, transfer: Transfer) {
    match callee {
        Callee::Entrypoint(Entrypoint::Memcpy) => {
            transfer_to(out, X86Stub::CopyBytes.into(), transfer)
        }
        Callee::Entrypoint(slot) => out.branch_indirect(transfer, Address::of(slot).into()),
        Callee::Indirect(address) => out.branch_indirect(transfer, address.into()),
        Callee::Stub(stub) => {
            out.relocate(stub);
            out.put(&long_branch(0, transfer));
        }
    }
}

/// Takes an instruction's operands in order.
struct Operands<'a> {
    regs: &'a Registers,
    next: usize,
}

impl Operands<'_> {
    fn reg(&mut self) -> u8 {
        self.next += 1;
        self.regs[self.next - 1]
    }

    /// A result and the operand that shares its register.
    fn tied(&mut self) -> u8 {
        self.next += 1;
        self.reg()
    }

    fn arg(&mut self, mode: Mode) -> Arg {
        match mode {
            Mode::Operand => {
                let (slot, reg) = (self.regs.spilled(self.next), self.reg());
                slot.map_or(Reg(reg), |offset| at(ESP, offset))
            }
            Mode::Imm(value) => Imm(value),
            Mode::Base(offset) => at(self.reg(), offset),
            Mode::Indexed(offset, shift) => {
                let (base, index) = (Some(self.reg()), Some((self.reg(), shift)));
                Arg::Mem(Mem { base, index, offset, thread: false })
            }
            Mode::Absolute(offset) => Arg::Mem(Mem { offset, ..Mem::default() }),
            Mode::Thread(offset) => in_thread(offset),
        }
    }
}

impl Out {
    /// Sets a register to any value. The flags may change.
    pub(super) fn constant(&mut self, d: u8, value: i32, goal: Goal) {
        match value {
            0 => self.alu(Alu::Xor, Reg(d), Reg(d)),
            -1 if goal == Goal::Size => self.alu(Alu::Or, Reg(d), Imm(-1)),
            -128..128 if goal == Goal::Size => {
                self.push(Imm(value));
                self.pop(d);
            }
            _ => self.mov(Reg(d), Imm(value)),
        }
    }

    pub(super) fn move_stack(&mut self, bytes: i32) {
        if bytes != 0 {
            self.alu(if bytes < 0 { Alu::Sub } else { Alu::Add }, Reg(ESP), Imm(bytes.abs()));
        }
    }

    /// Runs `body` unless the flags show the condition.
    pub(super) fn unless(&mut self, code: u8, body: impl FnOnce(&mut Self)) {
        let done = self.label();
        self.jump(Jump::If(code, done));
        body(self);
        self.bind(done);
    }

    /// Overwrites the register of the object.
    pub(super) fn mark_card(&mut self, object: u8) {
        self.shift(Shift::Shr, object, Some(thread::CARD_SHIFT as u8));
        self.alu(Alu::Add, Reg(object), in_thread(thread::CARD_TABLE));
        self.store(Width::U8, at(object, 0), Imm(thread::CARD_DIRTY));
    }

    /// Pushes the address of the next instruction, by calling it. Processors know this idiom, and do
    /// not let it upset their prediction of returns.
    fn push_next_address(&mut self) {
        self.put(&long_branch(5, Transfer::Call));
    }

    /// Like `alu`, where nothing needs the carry.
    fn arithmetic(&mut self, op: Alu, to: Arg, from: Arg) {
        match (op, from) {
            (Alu::Add, Imm(step @ (1 | -1))) => {
                self.step(if step < 0 { Alu::Sub } else { Alu::Add }, to)
            }
            _ => self.alu(op, to, from),
        }
        if let Reg(reg) = to {
            self.note_flags(reg);
        }
    }
}

/// The condition code of a relation. A float's `Eq` and `Ne` need the parity flag too.
fn code(cond: Cond, ty: Type) -> u8 {
    match cond {
        Cond::Gt if ty.is_float() => A,
        Cond::Ge if ty.is_float() => AE,
        _ => [E, NE, L, LE, G, GE, B, BE, A, AE][cond as usize],
    }
}

fn compare(out: &mut Out, compare: Compare, operands: &mut Operands<'_>) {
    match compare {
        Compare::Cmp(a, b) => match (operands.arg(a), operands.arg(b)) {
            (a @ Reg(_), Imm(0)) => out.test(a, a),
            (a, b) => out.alu(Alu::Cmp, a, b),
        },
        Compare::Test(a, b) => out.test(operands.arg(a), operands.arg(b)),
        Compare::Float(ty, b) => out.float_compare(ty, operands.reg(), operands.arg(b)),
        Compare::Done => {}
    }
}

fn branch_on_flags(out: &mut Out, cond: Cond, ty: Type, to: Label) {
    let jump = |out: &mut Out| out.jump(Jump::If(code(cond, ty), to));
    if ty.is_float() && cond == Cond::Eq {
        return out.unless(P, jump);
    }
    jump(out);
    if ty.is_float() && cond == Cond::Ne {
        out.jump(Jump::If(P, to));
    }
}

fn emit(out: &mut Out, inst: Inst, regs: &Registers) {
    let o = &mut Operands { regs, next: 0 };
    match inst {
        Inst::Const { value, goal } => out.constant(o.reg(), value, goal),
        Inst::Load(width, from) => extend(out, width, o.reg(), o.arg(from)),
        Inst::Store(width, value, to) => {
            let value = o.arg(value);
            out.store(width, o.arg(to), value);
        }
        Inst::Lea(address) => sum(out, o.reg(), o.arg(address)),
        Inst::Alu(op, b) => out.arithmetic(op, Reg(o.tied()), o.arg(b)),
        Inst::AluLow(op, b) => out.alu(op, Reg(o.tied()), o.arg(b)),
        Inst::Update(op, value, to) => {
            let value = o.arg(value);
            out.arithmetic(op, o.arg(to), value);
        }
        Inst::Unary(op) => out.unary(op, Reg(o.tied())),
        Inst::Shift(shift, count) => out.shift(shift, o.tied(), count),
        Inst::Multiply(b) => out.multiply(o.tied(), o.arg(b)),
        Inst::MultiplyBy(a, factor) => out.multiply_by(o.reg(), o.arg(a), factor),
        Inst::MultiplyLong(op, b) => out.unary(op, Operands { regs, next: 3 }.arg(b)),
        Inst::Divide { guarded } => {
            divide(out, Operands { regs, next: 3 }.arg(Mode::Operand), guarded)
        }
        Inst::LeadingZeros => {
            let d = o.reg();
            // `bsr` finds the highest bit, or sets the zero flag if there is none. The count is 31
            // less that position, which is the same as the position xor 31.
            out.highest_bit(d, o.arg(Mode::Operand));
            out.unless(NE, |out| out.constant(d, 32 ^ 31, Goal::Size));
            out.alu(Alu::Xor, Reg(d), Imm(31));
        }
        Inst::SwapBytes => out.swap_bytes(o.tied()),
        Inst::Compare(how) => compare(out, how, o),
        Inst::MoveIf(cond, ty) => {
            let (d, b) = (o.tied(), o.arg(Mode::Operand));
            out.move_if(code(cond, ty), d, b);
            if ty.is_float() && cond == Cond::Ne {
                out.move_if(P, d, b);
            }
        }
        Inst::FloatMoveIf(cond, ty) => {
            let done = out.label();
            branch_on_flags(out, cond.negated(ty), ty, done);
            out.packed(Packed::Move, o.tied(), o.reg());
            out.bind(done);
        }
        Inst::SetIf(cond, ty) => {
            out.set_if(code(cond, ty), regs[0]);
            out.load(Width::U8, regs[0], Reg(regs[0]));
        }
        Inst::MarkCard => out.mark_card(o.tied()),
        Inst::MarkCardByStub => X86::call(out, X86Stub::MarkCard { object: regs[0] }.into()),
        Inst::CompareExchange(ty, offset) => {
            let place = at(regs[1], offset);
            out.lock();
            if ty == Type::I64 {
                out.compare_exchange_pair(place);
            } else {
                out.compare_exchange(place, regs[3]);
            }
            out.set_if(NE, EAX);
            out.load(Width::U8, EAX, Reg(EAX));
        }
        Inst::LengthOrZero => {
            let d = o.tied();
            out.test(Reg(d), Reg(d));
            out.unless(E, |out| out.mov(Reg(d), at(d, array::LENGTH)));
        }
        Inst::Fence => {
            // Any locked instruction is a full fence, and this one is faster than `mfence`.
            out.lock();
            out.alu(Alu::Or, at(ESP, 0), Imm(0));
        }
        Inst::Address(blob) => {
            out.push_next_address();
            let anchor = out.here();
            out.pop(regs[0]);
            out.jump(Jump::AddDistance(regs[0], anchor, out.blob(blob)));
        }
        Inst::FloatZero => out.packed(Packed::Xor, regs[0], regs[0]),
        Inst::FloatUnary(op, ty, from) => {
            let (d, from) = (o.reg(), o.arg(from));
            // These write part of the register, and would wait for whatever wrote the rest.
            if op == Scalar::FromInt || op != Scalar::Load && from != Reg(d) {
                out.packed(Packed::Xor, d, d);
            }
            out.scalar(op, ty, d, from);
        }
        Inst::FloatBinary(op, ty, b) => out.scalar(op, ty, o.tied(), o.arg(b)),
        Inst::FloatStore(ty, to) => out.scalar(Scalar::Store, ty, o.reg(), o.arg(to)),
        Inst::Sign { ty, flips } => {
            let d = o.reg();
            // All ones, shifted, make the mask without a constant in memory.
            out.packed(Packed::Equal, d, d);
            let sign_bit = 32 * ty.words() as u8 - 1;
            let (shift, count) = if flips { (Shift::Shl, sign_bit) } else { (Shift::Shr, 1) };
            out.shift_lanes(ty, shift, d, count);
            out.packed(if flips { Packed::Xor } else { Packed::And }, d, o.reg());
        }
        Inst::ToFloat(from) => out.move_word(Access::Load, o.reg(), o.arg(from)),
        Inst::ToHighWord => out.shift_lanes(Type::F64, Shift::Shl, o.tied(), 32),
        Inst::Join => out.packed(Packed::Unpack, o.tied(), o.reg()),
        Inst::FromFloat => out.move_word(Access::Store, regs[1], Reg(regs[0])),
        Inst::FromHighWord => out.shuffle_words(regs[0], regs[1], 1),
        Inst::FromLong(ty) => {
            out.push(Reg(regs[2]));
            out.push(Reg(regs[1]));
            out.x87(X87::Load(Type::I64), at(ESP, 0));
            out.x87(X87::Pop(ty), at(ESP, 0));
            out.scalar(Scalar::Load, ty, regs[0], at(ESP, 0));
            out.move_stack(8);
        }
        Inst::ToInteger(from, to) => {
            let (words, floats) = regs.split_at(to.words() as usize);
            to_integer(out, from, words, floats[0], floats[1]);
        }
    }
}

fn extend(out: &mut Out, width: Width, d: u8, from: Arg) {
    if width.shift() > 0 || !matches!(from, Reg(4..)) {
        return out.load(width, d, from);
    }
    // This register has no byte form.
    out.mov(Reg(d), from);
    match width {
        _ if d < 4 => out.load(width, d, Reg(d)),
        Width::U8 => out.alu(Alu::And, Reg(d), Imm(0xff)),
        _ => [Shift::Shl, Shift::Sar].into_iter().for_each(|shift| out.shift(shift, d, Some(24))),
    }
}

/// `lea`, or the shorter `add` where the result overwrites an operand.
fn sum(out: &mut Out, d: u8, address: Arg) {
    let other = match address {
        Arg::Mem(Mem { base: Some(base), index: None, offset, .. }) if base == d => Imm(offset),
        Arg::Mem(Mem { base: Some(a), index: Some((b, 0)), offset: 0, .. }) if d == a || d == b => {
            Reg(if d == a { b } else { a })
        }
        _ => return out.lea(d, address),
    };
    out.arithmetic(Alu::Add, Reg(d), other);
}

/// `idiv` traps on the least integer divided by -1, so if `guarded`, -1 negates instead, and
/// leaves no remainder.
fn divide(out: &mut Out, divisor: Arg, guarded: bool) {
    let done = out.label();
    if guarded {
        out.alu(Alu::Cmp, divisor, Imm(-1));
        out.unless(NE, |out| {
            out.unary(Unary::Neg, Reg(EAX));
            out.constant(EDX, 0, Goal::Size);
            out.jump(Jump::Always(done));
        });
    }
    out.extend_into_edx();
    out.unary(Unary::Idiv, divisor);
    out.bind(done);
}

/// The processor gives the least integer for all that is out of range, where Java saturates, and
/// gives 0 for NaN.
fn to_integer(out: &mut Out, ty: Type, words: &[u8], scratch: u8, source: u8) {
    let high = words[words.len() - 1];
    if let [low, _] = *words {
        // Only the x87 unit makes a long, and it must be told to round towards zero.
        let (value, saved, truncating) = (at(ESP, 0), at(ESP, 8), at(ESP, 12));
        out.push(Imm(TRUNCATING));
        out.move_stack(-12);
        out.scalar(Scalar::Store, ty, source, value);
        out.x87(X87::Load(ty), value);
        out.x87(X87::StoreControl, saved);
        out.x87(X87::LoadControl, truncating);
        out.x87(X87::Pop(Type::I64), value);
        out.x87(X87::LoadControl, saved);
        out.pop(low);
        out.pop(high);
        out.move_stack(8);
    } else {
        out.scalar(Scalar::Truncate, ty, high, Reg(source));
    }
    // Subtracting 1 overflows only for the least integer.
    out.alu(Alu::Cmp, Reg(high), Imm(1));
    out.unless(NO, |out| {
        out.packed(Packed::Xor, scratch, scratch);
        out.float_compare(ty, source, Reg(scratch));
        // A positive source turns the least integer into the greatest, and NaN into 0.
        out.unless(B, |out| words.iter().for_each(|&word| out.unary(Unary::Not, Reg(word))));
        out.unless(NP, |out| out.constant(high, 0, Goal::Speed));
    });
}
