//! Encodes single instructions, each in its shortest form.
//!
//! Most instructions have a 16-bit (*narrow*) form, which takes only the *low* registers r0 to r7 and
//! small constants, and a 32-bit (*wide*) one. Registers are named as in the ARM manual: `d` is the
//! destination, `n` and `m` are operands, and `t` is what a load or a store transfers. `tests.rs` holds
//! every form to a disassembler.

use ir::{Fence, Width};

use super::branch::Jump;
use super::inst::{
    Alu, Flags, FloatBinary, FloatUnary, Multiply, Offset, Precision, Rhs, Shift, Unary,
};
use super::{LR, PC, SP};
use crate::machine::{Access, Buffer, Transfer};

pub(super) type Out = Buffer<Jump>;

/// The twelve bits that stand for `value` in a data-processing instruction, if any do. They hold a
/// byte, which is repeated in one of three patterns or else rotated.
pub(super) fn modified_immediate(value: u32) -> Option<u32> {
    let (low, second) = (value & 0xff, value >> 8 & 0xff);
    if value == low {
        Some(low)
    } else if value == low * 0x0001_0001 {
        Some(0x100 | low)
    } else if value == second * 0x0100_0100 {
        Some(0x200 | second)
    } else if value == low * 0x0101_0101 {
        Some(0x300 | low)
    } else {
        // The byte's top bit is always set, and is not stored.
        let rotation = value.leading_zeros() + 8;
        let byte = value.rotate_left(rotation);
        (byte <= 0xff).then_some(rotation << 7 | byte & 0x7f)
    }
}

/// The eight bits that stand for a float in `vmov`, if any do.
pub(super) fn float_immediate(precision: Precision, bits: u64) -> Option<u8> {
    // Such a float is a sign, a bit and a run of its opposite, six more bits, and a tail of zeros.
    let (tail, repeats) = if precision == Precision::Single { (19, 5) } else { (48, 8) };
    let run = bits >> (tail + 6) & ((2 << repeats) - 1);
    let fits = bits.trailing_zeros() >= tail && (run == 1 << repeats || run == (1 << repeats) - 1);
    fits.then_some(((bits >> (tail + 7 + repeats) & 1) << 7 | bits >> tail & 0x7f) as u8)
}

pub(super) fn are_low(regs: &[u8]) -> bool {
    regs.iter().all(|&reg| reg < 8)
}

/// The fields of a twelve-bit immediate, in the two halves of an instruction.
fn spread(imm12: u32) -> u32 {
    (imm12 >> 11) << 26 | (imm12 >> 8 & 7) << 12 | imm12 & 0xff
}

/// The `movw` and the `movt` that set a register to `value`.
pub(super) fn move_halves(d: u8, value: u32) -> [u32; 2] {
    let fields = |half: u32| (half >> 12) << 16 | spread(half & 0xfff) | u32::from(d) << 8;
    [0xf240_0000 | fields(value & 0xffff), 0xf2c0_0000 | fields(value >> 16)]
}

/// The two halves of a 32-bit instruction, as they lie in memory.
pub(super) const fn wide_bytes(inst: u32) -> [u8; 4] {
    inst.rotate_left(16).to_le_bytes()
}

impl Out {
    pub(super) fn narrow(&mut self, inst: u32) {
        self.put(&(inst as u16).to_le_bytes());
    }

    pub(super) fn wide(&mut self, inst: u32) {
        self.put(&wide_bytes(inst));
    }

    /// A 32-bit instruction with registers in its usual four fields.
    fn fields(&mut self, opcode: u32, [n, t, d, m]: [u8; 4]) {
        self.wide(
            opcode | u32::from(n) << 16 | u32::from(t) << 12 | u32::from(d) << 8 | u32::from(m),
        );
    }

    /// A 16-bit instruction with low registers in its three fields.
    fn low(&mut self, opcode: u32, [m, n, d]: [u8; 3]) {
        self.narrow(opcode | u32::from(m) << 6 | u32::from(n) << 3 | u32::from(d));
    }

    /// A 16-bit `add`, `cmp` or `mov` of any two registers.
    fn high(&mut self, opcode: u32, d: u8, m: u8) {
        self.narrow(opcode | u32::from(d >> 3) << 7 | u32::from(m) << 3 | u32::from(d & 7));
    }

    /// A wide data-processing instruction. With `pc` as `n`, `orr` is `mov` and `orn` is `mvn`. With
    /// `pc` as `d`, it only sets the flags.
    fn data(&mut self, op: Alu, flags: Flags, [d, n, m]: [u8; 3], rhs: Rhs) {
        let common = (op as u32) << 21 | u32::from(flags == Flags::Set) << 20;
        match rhs {
            Rhs::Imm(value) => {
                let imm12 = modified_immediate(value).expect("selection checks immediates");
                self.fields(0xf000_0000 | common | spread(imm12), [n, 0, d, 0]);
            }
            Rhs::Reg(shift, count) => {
                let amount = u32::from(count >> 2) << 12 | u32::from(count & 3) << 6;
                self.fields(0xea00_0000 | common | amount | (shift as u32) << 4, [n, 0, d, m]);
            }
        }
    }

    /// `d = n op rhs`, where `m` is the register of `rhs`, if it has one.
    pub(super) fn alu(&mut self, op: Alu, [d, n, m]: [u8; 3], rhs: Rhs, flags: Flags) {
        let commutes = matches!(op, Alu::And | Alu::Orr | Alu::Eor | Alu::Add | Alu::Adc);
        let (n, m) = if commutes && rhs == Rhs::PLAIN && d == m { (m, n) } else { (n, m) };
        let short = flags != Flags::Keep && are_low(&[d, n]);
        let subtracts = u32::from(op == Alu::Sub);
        let two_address = match op {
            Alu::And => Some(0x4000),
            Alu::Eor => Some(0x4040),
            Alu::Adc => Some(0x4140),
            Alu::Sbc => Some(0x4180),
            Alu::Orr => Some(0x4300),
            Alu::Bic => Some(0x4380),
            _ => None,
        };
        match (op, rhs) {
            (Alu::Add | Alu::Sub, Rhs::Imm(value @ 0..8)) if short => {
                self.low(0x1c00 | subtracts << 9, [value as u8, n, d])
            }
            (Alu::Add | Alu::Sub, Rhs::Imm(value @ 0..256)) if short && d == n => {
                self.narrow(0x3000 | subtracts << 11 | u32::from(d) << 8 | value);
            }
            (Alu::Rsb, Rhs::Imm(0)) if short => self.low(0x4240, [0, n, d]),
            (Alu::Add | Alu::Sub, Rhs::PLAIN) if short && m < 8 => {
                self.low(0x1800 | subtracts << 9, [m, n, d])
            }
            (_, Rhs::PLAIN)
                if short
                    && d == n
                    && m < 8
                    && let Some(opcode) = two_address =>
            {
                self.low(opcode, [0, m, d])
            }
            (Alu::Add, Rhs::PLAIN) if d == n && flags != Flags::Set => {
                return self.high(0x4400, d, m);
            }
            (Alu::Add | Alu::Sub, Rhs::Imm(value)) if modified_immediate(value).is_none() => {
                assert!(value < 4096 && flags != Flags::Set, "selection checks immediates");
                return self
                    .fields(0xf200_0000 | (subtracts * 0xa0_0000) | spread(value), [n, 0, d, 0]);
            }
            _ => {
                // Setting the flags is free, and may save a comparison with zero.
                let sets = flags != Flags::Keep && d != SP;
                self.data(op, if sets { Flags::Set } else { Flags::Keep }, [d, n, m], rhs);
                if !sets {
                    return;
                }
            }
        }
        self.note_flags(d);
    }

    pub(super) fn compare(&mut self, op: Alu, n: u8, m: u8, rhs: Rhs) {
        match (op, rhs) {
            (Alu::Sub, Rhs::Imm(value @ 0..256)) if n < 8 => {
                self.narrow(0x2800 | u32::from(n) << 8 | value)
            }
            (Alu::Sub, Rhs::PLAIN) if are_low(&[n, m]) => self.low(0x4280, [0, m, n]),
            (Alu::Sub, Rhs::PLAIN) => self.high(0x4500, n, m),
            (Alu::And, Rhs::PLAIN) if are_low(&[n, m]) => self.low(0x4200, [0, m, n]),
            _ => self.data(op, Flags::Set, [PC, n, m], rhs),
        }
    }

    /// Copies a register, and keeps the flags.
    pub(super) fn copy(&mut self, d: u8, m: u8) {
        self.high(0x4600, d, m);
    }

    /// `d = rhs`. In an IT block this keeps the flags, and elsewhere it may change them.
    pub(super) fn mov(&mut self, d: u8, m: u8, rhs: Rhs) {
        match rhs {
            Rhs::PLAIN => self.copy(d, m),
            Rhs::Imm(value @ 0..256) if d < 8 => self.narrow(0x2000 | u32::from(d) << 8 | value),
            Rhs::Imm(value) if modified_immediate(value).is_some() => {
                self.data(Alu::Orr, Flags::Keep, [d, PC, m], rhs)
            }
            Rhs::Imm(value) if value <= 0xffff => self.wide(move_halves(d, value)[0]),
            Rhs::Imm(value) => self.data(Alu::Orn, Flags::Keep, [d, PC, m], Rhs::Imm(!value)),
            Rhs::Reg(shift, count) if shift != Shift::Ror && are_low(&[d, m]) => {
                self.low((shift as u32) << 11 | u32::from(count) << 6, [0, m, d]);
            }
            Rhs::Reg(..) => self.data(Alu::Orr, Flags::Keep, [d, PC, m], rhs),
        }
    }

    pub(super) fn not(&mut self, d: u8, m: u8, rhs: Rhs) {
        if rhs == Rhs::PLAIN && are_low(&[d, m]) {
            self.low(0x43c0, [0, m, d]);
        } else {
            self.data(Alu::Orn, Flags::Keep, [d, PC, m], rhs);
        }
    }

    /// Sets a register to any value. Only a low register's small values change the flags.
    pub(super) fn constant(&mut self, d: u8, value: u32) {
        if is_one_move(value) {
            return self.mov(d, 0, Rhs::Imm(value));
        }
        move_halves(d, value).into_iter().for_each(|inst| self.wide(inst));
    }

    pub(super) fn shift(&mut self, shift: Shift, [d, n, m]: [u8; 3]) {
        if d == n && are_low(&[d, m]) {
            self.low([0x4080, 0x40c0, 0x4100, 0x41c0][shift as usize], [0, m, d]);
        } else {
            self.fields(0xfa00_0000 | (shift as u32) << 21, [n, PC, d, m]);
        }
    }

    pub(super) fn unary(&mut self, op: Unary, d: u8, m: u8) {
        let (narrow, wide, n) = match op {
            Unary::Sxth => (0xb200, 0xfa00_0080, PC),
            Unary::Sxtb => (0xb240, 0xfa40_0080, PC),
            Unary::Uxth => (0xb280, 0xfa10_0080, PC),
            Unary::Uxtb => (0xb2c0, 0xfa50_0080, PC),
            Unary::Rev => (0xba00, 0xfa90_0080, m),
            Unary::Clz => (0, 0xfab0_0080, m),
        };
        if narrow != 0 && are_low(&[d, m]) {
            self.low(narrow, [0, m, d])
        } else {
            self.fields(wide, [n, PC, d, m])
        }
    }

    pub(super) fn field(&mut self, d: u8, n: u8, low: u8, width: u8, signed: bool) {
        let position = u32::from(low >> 2) << 12 | u32::from(low & 3) << 6 | u32::from(width - 1);
        self.fields(0xf340_0000 | u32::from(!signed) << 23 | position, [n, 0, d, 0]);
    }

    pub(super) fn multiply(&mut self, kind: Multiply, [d, n, m, addend]: [u8; 4]) {
        match kind {
            Multiply::Plain if (d == n || d == m) && are_low(&[n, m]) => {
                self.low(0x4340, [0, if d == n { m } else { n }, d])
            }
            Multiply::Plain => self.fields(0xfb00_0000, [n, PC, d, m]),
            Multiply::Add => self.fields(0xfb00_0000, [n, addend, d, m]),
            Multiply::Subtract => self.fields(0xfb00_0010, [n, addend, d, m]),
        }
    }

    pub(super) fn multiply_long(
        &mut self,
        signed: bool,
        accumulates: bool,
        [low, high, n, m]: [u8; 4],
    ) {
        self.fields(
            0xfb80_0000 | u32::from(accumulates) << 22 | u32::from(!signed) << 21,
            [n, low, high, m],
        );
    }

    pub(super) fn divide(&mut self, [d, n, m]: [u8; 3]) {
        self.fields(0xfb90_00f0, [n, PC, d, m]);
    }

    /// `it`: makes the next instruction depend on `cond`.
    pub(super) fn if_then(&mut self, cond: u32) {
        self.narrow(0xbf08 | cond << 4);
    }

    /// `ite`: likewise, and the one after that on its opposite.
    pub(super) fn if_then_else(&mut self, cond: u32) {
        self.narrow(0xbf04 | cond << 4 | (!cond & 1) << 3);
    }

    /// Loads or stores a core register. An immediate offset is from -255 to 4095.
    pub(super) fn access(
        &mut self,
        access: Access,
        width: Width,
        [t, n, m]: [u8; 3],
        offset: Offset,
    ) {
        let (size, load) = (u32::from(width.shift()), access as u32);
        let signed = access == Access::Load && matches!(width, Width::I8 | Width::I16);
        let wide = 0xf800_0000 | u32::from(signed) << 24 | size << 21 | load << 20;
        match offset {
            Offset::Reg(0) if are_low(&[t, n, m]) => {
                let opcode = if signed {
                    [0x5600, 0x5e00][size as usize]
                } else {
                    0x5400 - (size << 9) + (load << 11)
                };
                self.low(opcode, [m, n, t]);
            }
            Offset::Reg(shift) => self.fields(wide | u32::from(shift) << 4, [n, t, 0, m]),
            Offset::Imm(offset @ ..0) => {
                self.fields(wide | 0xc00 | offset.unsigned_abs(), [n, t, 0, 0])
            }
            Offset::Imm(offset) => {
                let (offset, units) = (offset as u32, offset as u32 >> size);
                let scales = !signed && units << size == offset && t < 8;
                if scales && n < 8 && units < 32 {
                    self.low(
                        [0x7000, 0x8000, 0x6000][size as usize] | load << 11 | units << 6,
                        [0, n, t],
                    );
                } else if scales && n == SP && size == 2 && units < 256 {
                    self.narrow(0x9000 | load << 11 | u32::from(t) << 8 | units);
                } else {
                    self.fields(wide | 1 << 23 | offset, [n, t, 0, 0]);
                }
            }
        }
    }

    /// `str t, [sp, #-bytes]!`, which moves the stack pointer down to what it stores.
    pub(super) fn store_below_stack(&mut self, t: u8, bytes: u8) {
        self.fields(0xf840_0d00 | u32::from(bytes), [SP, t, 0, 0]);
    }

    /// The sign and magnitude of an offset of up to 1020 bytes, in words.
    fn word_offset(offset: i32) -> u32 {
        u32::from(offset >= 0) << 23 | offset.unsigned_abs() >> 2
    }

    pub(super) fn access_pair(&mut self, access: Access, [low, high, n]: [u8; 3], offset: i32) {
        self.fields(
            0xe940_0000 | (access as u32) << 20 | Self::word_offset(offset),
            [n, low, high, 0],
        );
    }

    pub(super) fn load_exclusive(&mut self, t: u8, n: u8, offset: i32) {
        self.fields(0xe850_0000 | offset as u32 >> 2, [n, t, PC, 0]);
    }

    pub(super) fn store_exclusive(&mut self, [failed, t, n]: [u8; 3], offset: i32) {
        self.fields(0xe840_0000 | offset as u32 >> 2, [n, t, failed, 0]);
    }

    pub(super) fn load_exclusive_pair(&mut self, [low, high, n]: [u8; 3]) {
        self.fields(0xe8d0_0070, [n, low, high, PC]);
    }

    pub(super) fn store_exclusive_pair(&mut self, [failed, low, high, n]: [u8; 4]) {
        self.fields(0xe8c0_0070, [n, low, high, failed]);
    }

    pub(super) fn supervisor_call(&mut self) {
        self.narrow(0xdf00);
    }

    /// `dmb ish`, or `dmb ishst` where only stores need ordering.
    pub(super) fn barrier(&mut self, kind: Fence) {
        self.wide(if kind == Fence::Publish { 0xf3bf_8f5a } else { 0xf3bf_8f5b });
    }

    /// Pushes the registers of `mask`, a bit each.
    pub(super) fn push(&mut self, mask: u32) {
        self.transfer(Access::Store, mask, LR);
    }

    pub(super) fn pop(&mut self, mask: u32) {
        self.transfer(Access::Load, mask, PC);
    }

    /// `push` or `pop`. The narrow form takes the low registers and one `extra`.
    fn transfer(&mut self, access: Access, mask: u32, extra: u8) {
        let pops = access as usize;
        if mask & !(0xff | 1 << extra) == 0 {
            self.narrow([0xb400, 0xbc00][pops] | mask >> extra << 8 | mask & 0xff);
        } else if mask.is_power_of_two() {
            self.wide([0xf84d_0d04, 0xf85d_0b04][pops] | mask.trailing_zeros() << 12);
        } else {
            self.wide([0xe92d_0000, 0xe8bd_0000][pops] | mask);
        }
    }

    /// Pushes or pops `count` double registers from `first`.
    pub(super) fn transfer_floats(&mut self, access: Access, first: u8, count: u8) {
        if count > 0 {
            self.wide(
                if access == Access::Load { 0xecbd_0b00 } else { 0xed2d_0b00 }
                    | u32::from(first) << 12
                    | u32::from(2 * count),
            );
        }
    }

    /// `d = sp + offset`, which keeps the flags. A far offset goes through the link register.
    pub(super) fn add_sp(&mut self, d: u8, offset: i32) {
        let (op, size) = (if offset < 0 { Alu::Sub } else { Alu::Add }, offset.unsigned_abs());
        match size {
            0 if d == SP => {}
            0..512 if d == SP => self.narrow(0xb000 | u32::from(offset < 0) << 7 | size >> 2),
            0..1024 if d < 8 && offset >= 0 => self.narrow(0xa800 | u32::from(d) << 8 | size >> 2),
            _ if size < 4096 || modified_immediate(size).is_some() => {
                self.alu(op, [d, SP, 0], Rhs::Imm(size), Flags::Keep)
            }
            _ => {
                self.constant(LR, size);
                self.data(op, Flags::Keep, [d, SP, LR], Rhs::PLAIN);
            }
        }
    }

    /// `bx`, or `blx` for a call.
    pub(super) fn branch_register(&mut self, m: u8, transfer: Transfer) {
        self.narrow(0x4700 | (transfer as u32) << 7 | u32::from(m) << 3);
    }

    /// A VFP instruction. A single-precision value is in the even half of its double register.
    fn vfp(&mut self, opcode: u32, precision: Precision, [d, n, m]: [u8; 3]) {
        self.fields(opcode | 0xa00 | u32::from(precision == Precision::Double) << 8, [n, d, 0, m]);
    }

    pub(super) fn float_access(
        &mut self,
        access: Access,
        precision: Precision,
        d: u8,
        n: u8,
        offset: i32,
    ) {
        self.vfp(
            0xed00_0000 | (access as u32) << 20 | Self::word_offset(offset),
            precision,
            [d, n, 0],
        );
    }

    /// `vldmia n!, {d}` or `vstmia n!, {d}`
    pub(super) fn float_step(&mut self, access: Access, precision: Precision, d: u8, n: u8) {
        let words = if precision == Precision::Single { 1 } else { 2 };
        self.vfp(0xeca0_0000 | (access as u32) << 20 | words, precision, [d, n, 0]);
    }

    pub(super) fn float_constant(&mut self, precision: Precision, d: u8, immediate: u8) {
        self.vfp(0xeeb0_0000, precision, [d, immediate >> 4, immediate & 15]);
    }

    pub(super) fn float_binary(&mut self, op: FloatBinary, precision: Precision, regs: [u8; 3]) {
        let opcode = match op {
            FloatBinary::Add => 0xee30_0000,
            FloatBinary::Sub => 0xee30_0040,
            FloatBinary::Mul => 0xee20_0000,
            FloatBinary::Div => 0xee80_0000,
            FloatBinary::MulAdd => 0xee00_0000,
            FloatBinary::MulSub => 0xee00_0040,
        };
        self.vfp(opcode, precision, regs);
    }

    pub(super) fn float_unary(&mut self, op: FloatUnary, precision: Precision, d: u8, m: u8) {
        let opcode = match op {
            FloatUnary::Move => 0xeeb0_0040,
            FloatUnary::Abs => 0xeeb0_00c0,
            FloatUnary::Neg => 0xeeb1_0040,
            FloatUnary::Sqrt => 0xeeb1_00c0,
            FloatUnary::Resize => 0xeeb7_00c0,
            FloatUnary::FromInt => 0xeeb8_00c0,
            FloatUnary::ToInt => 0xeebd_00c0,
        };
        self.vfp(opcode, precision, [d, 0, m]);
    }

    /// Compares with another register or with zero, and copies the result to the core's flags.
    pub(super) fn float_compare(&mut self, precision: Precision, d: u8, m: Option<u8>) {
        self.vfp(0xeeb4_0040 | u32::from(m.is_none()) << 16, precision, [d, 0, m.unwrap_or(0)]);
        self.wide(0xeef1_fa10);
    }

    /// Loads a float register from one or two core registers, or stores it in them.
    pub(super) fn float_transfer(
        &mut self,
        access: Access,
        precision: Precision,
        float: u8,
        [low, high]: [u8; 2],
    ) {
        let direction = u32::from(access == Access::Store) << 20;
        match precision {
            Precision::Single => self.fields(0xee00_0a10 | direction, [float, low, 0, 0]),
            Precision::Double => self.fields(0xec40_0b10 | direction, [high, low, 0, float]),
        }
    }
}

/// Whether one instruction can set a register to `value`.
pub(super) fn is_one_move(value: u32) -> bool {
    value <= 0xffff || modified_immediate(value).or(modified_immediate(!value)).is_some()
}
