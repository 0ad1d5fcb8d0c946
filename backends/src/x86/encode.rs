//! Encodes single instructions, each in its shortest form. `tests.rs` holds every form to a
//! disassembler.

use ir::{Type, Width};

use super::branch::Jump;
use super::inst::{Alu, Scalar, Shift, Unary};
use super::{EAX, EBP, ESP};
use crate::machine::{Access, Buffer, Transfer};

pub(super) type Out = Buffer<Jump>;

/// An address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Mem {
    pub base: Option<u8>,
    /// A register other than `esp`, and its shift. It needs a base.
    pub index: Option<(u8, u8)>,
    pub offset: i32,
    /// Whether it counts from the start of the thread.
    pub thread: bool,
}

/// An operand. An instruction has at most one in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arg {
    Reg(u8),
    Mem(Mem),
    Imm(i32),
}

pub(super) fn at(base: u8, offset: i32) -> Arg {
    Arg::Mem(Mem { base: Some(base), offset, ..Mem::default() })
}

pub(super) fn in_thread(offset: i32) -> Arg {
    Arg::Mem(Mem { offset, thread: true, ..Mem::default() })
}

/// An SSE operation on whole registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packed {
    Move,
    And,
    Xor,
    Equal,
    /// Interleaves the low words.
    Unpack,
}

/// An x87 operation on memory. Only that unit converts longs, and C returns floats in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum X87 {
    Load(Type),
    Pop(Type),
    LoadControl,
    StoreControl,
}

fn is_byte(value: i32) -> bool {
    i8::try_from(value).is_ok()
}

impl Out {
    /// An instruction with a ModRM byte, whose middle field is a register or more of the opcode.
    fn op(&mut self, opcode: &[u8], field: u8, arg: Arg) {
        let Arg::Mem(mem) = arg else {
            let Arg::Reg(reg) = arg else { unreachable!("selection puts no constant here") };
            self.put(opcode);
            return self.put(&[0xc0 | field << 3 | reg]);
        };
        self.segment(mem);
        self.put(opcode);
        let (mode, offset_bytes) = match mem.base {
            None => (0, 4),
            Some(base) if mem.offset == 0 && base != EBP => (0, 0),
            Some(_) if is_byte(mem.offset) => (1, 1),
            Some(_) => (2, 4),
        };
        // The numbers of `ebp` and `esp` also stand for no base, a SIB byte, and no index.
        let (first, base) = (mode << 6 | field << 3, mem.base.unwrap_or(EBP));
        match mem.index.or((base == ESP).then_some((ESP, 0))) {
            Some((index, shift)) => self.put(&[first | ESP, shift << 6 | index << 3 | base]),
            None => self.put(&[first | base]),
        }
        self.put(&mem.offset.to_le_bytes()[..offset_bytes]);
    }

    fn segment(&mut self, mem: Mem) {
        if mem.thread {
            self.put(&[0x64]);
        }
    }

    /// An instruction that has a second opcode for a constant that fits in a byte.
    fn op_with_constant(&mut self, opcode: u8, field: u8, arg: Arg, value: i32) {
        self.op(&[opcode | u8::from(is_byte(value)) << 1], field, arg);
        self.put(&value.to_le_bytes()[..if is_byte(value) { 1 } else { 4 }]);
    }

    fn op_with_word(&mut self, opcode: u8, word: i32) {
        self.put(&[opcode]);
        self.put(&word.to_le_bytes());
    }

    /// Copies a word, and keeps the flags.
    pub(super) fn mov(&mut self, to: Arg, from: Arg) {
        match (to, from) {
            _ if to == from => {}
            (Arg::Reg(to), Arg::Imm(value)) => self.op_with_word(0xb8 | to, value),
            (Arg::Reg(EAX), Arg::Mem(mem @ Mem { base: None, .. }))
            | (Arg::Mem(mem @ Mem { base: None, .. }), Arg::Reg(EAX)) => {
                self.segment(mem);
                self.op_with_word(if to == Arg::Reg(EAX) { 0xa1 } else { 0xa3 }, mem.offset);
            }
            (Arg::Reg(to), _) => self.op(&[0x8b], to, from),
            _ => self.store_as(&[0x89], &[0xc7], 4, to, from),
        }
    }

    /// An instruction with one opcode for a `register` source, and one for a `constant` of `bytes`.
    fn store_as(&mut self, register: &[u8], constant: &[u8], bytes: usize, to: Arg, from: Arg) {
        match from {
            Arg::Reg(from) => self.op(register, from, to),
            Arg::Imm(value) => {
                self.op(constant, 0, to);
                self.put(&value.to_le_bytes()[..bytes]);
            }
            Arg::Mem(_) => unreachable!("selection puts one operand at most in memory"),
        }
    }

    /// Only the first four registers have a byte to store.
    pub(super) fn store(&mut self, width: Width, to: Arg, from: Arg) {
        match width.shift() {
            0 => self.store_as(&[0x88], &[0xc6], 1, to, from),
            1 => self.store_as(&[0x66, 0x89], &[0x66, 0xc7], 2, to, from),
            _ => self.mov(to, from),
        }
    }

    /// Only the first four registers have a byte to extend.
    pub(super) fn load(&mut self, width: Width, to: u8, from: Arg) {
        match [0xbe, 0xb6, 0xbf, 0xb7].get(width as usize) {
            Some(&opcode) => self.op(&[0x0f, opcode], to, from),
            None => self.mov(Arg::Reg(to), from),
        }
    }

    pub(super) fn lea(&mut self, to: u8, address: Arg) {
        self.op(&[0x8d], to, address);
    }

    pub(super) fn alu(&mut self, op: Alu, to: Arg, from: Arg) {
        let opcode = (op as u8) << 3;
        match (to, from) {
            (Arg::Reg(EAX), Arg::Imm(value)) if !is_byte(value) => {
                self.op_with_word(opcode | 5, value)
            }
            (_, Arg::Imm(value)) => self.op_with_constant(0x81, op as u8, to, value),
            (_, Arg::Reg(from)) => self.op(&[opcode | 1], from, to),
            (Arg::Reg(to), _) => self.op(&[opcode | 3], to, from),
            _ => unreachable!("selection puts one operand at most in memory"),
        }
    }

    /// `inc` for `Add`, or `dec` for `Sub`. They keep the carry flag.
    pub(super) fn step(&mut self, op: Alu, arg: Arg) {
        let down = op == Alu::Sub;
        match arg {
            Arg::Reg(reg) => self.put(&[0x40 | u8::from(down) << 3 | reg]),
            _ => self.op(&[0xff], down.into(), arg),
        }
    }

    /// Sets the zero flag by the bits that both operands have.
    pub(super) fn test(&mut self, a: Arg, b: Arg) {
        match (a, b) {
            (Arg::Reg(0..4) | Arg::Mem(_), Arg::Imm(mask @ 0..256)) => {
                if a == Arg::Reg(EAX) {
                    self.put(&[0xa8])
                } else {
                    self.op(&[0xf6], 0, a)
                }
                self.put(&[mask as u8]);
            }
            (_, Arg::Mem(_)) => self.store_as(&[0x85], &[0xf7], 4, b, a),
            _ => self.store_as(&[0x85], &[0xf7], 4, a, b),
        }
    }

    pub(super) fn compare_half_with_zero(&mut self, arg: Arg) {
        self.op(&[0x66, 0x83], Alu::Cmp as u8, arg);
        self.put(&[0]);
    }

    pub(super) fn unary(&mut self, op: Unary, arg: Arg) {
        self.op(&[0xf7], op as u8, arg);
    }

    /// Shifts by a constant, or else by `cl`.
    pub(super) fn shift(&mut self, shift: Shift, reg: u8, count: Option<u8>) {
        let opcode = count.map_or(0xd3, |count| if count == 1 { 0xd1 } else { 0xc1 });
        self.op(&[opcode], shift as u8, Arg::Reg(reg));
        self.put(count.filter(|&count| count != 1).as_slice());
    }

    pub(super) fn multiply(&mut self, to: u8, by: Arg) {
        self.op(&[0x0f, 0xaf], to, by);
    }

    pub(super) fn multiply_by(&mut self, to: u8, from: Arg, factor: i32) {
        self.op_with_constant(0x69, to, from, factor);
    }

    /// `cdq`
    pub(super) fn extend_into_edx(&mut self) {
        self.put(&[0x99]);
    }

    pub(super) fn highest_bit(&mut self, to: u8, from: Arg) {
        self.op(&[0x0f, 0xbd], to, from);
    }

    pub(super) fn swap_bytes(&mut self, reg: u8) {
        self.put(&[0x0f, 0xc8 | reg]);
    }

    pub(super) fn move_if(&mut self, code: u8, to: u8, from: Arg) {
        self.op(&[0x0f, 0x40 | code], to, from);
    }

    pub(super) fn set_if(&mut self, code: u8, reg: u8) {
        self.op(&[0x0f, 0x90 | code], 0, Arg::Reg(reg));
    }

    /// Makes the next instruction atomic, and a full fence.
    pub(super) fn lock(&mut self) {
        self.put(&[0xf0]);
    }

    pub(super) fn compare_exchange(&mut self, to: Arg, from: u8) {
        self.op(&[0x0f, 0xb1], from, to);
    }

    /// Compares with `edx:eax`, and stores `ecx:ebx`.
    pub(super) fn compare_exchange_pair(&mut self, to: Arg) {
        self.op(&[0x0f, 0xc7], 1, to);
    }

    /// `int 0x80`
    pub(super) fn system_call(&mut self) {
        self.put(&[0xcd, 0x80]);
    }

    pub(super) fn push(&mut self, arg: Arg) {
        match arg {
            Arg::Reg(reg) => self.put(&[0x50 | reg]),
            Arg::Imm(value) if is_byte(value) => self.put(&[0x6a, value as u8]),
            Arg::Imm(value) => self.op_with_word(0x68, value),
            Arg::Mem(_) => self.op(&[0xff], 6, arg),
        }
    }

    pub(super) fn pop(&mut self, reg: u8) {
        self.put(&[0x58 | reg]);
    }

    /// Jumps to the address in `arg`, or calls it.
    pub(super) fn branch_indirect(&mut self, transfer: Transfer, arg: Arg) {
        self.op(&[0xff], if transfer == Transfer::Call { 2 } else { 4 }, arg);
    }

    pub(super) fn ret(&mut self) {
        self.put(&[0xc3]);
    }

    pub(super) fn scalar(&mut self, op: Scalar, ty: Type, reg: u8, arg: Arg) {
        self.op(&[if ty == Type::F32 { 0xf3 } else { 0xf2 }, 0x0f, op as u8], reg, arg);
    }

    pub(super) fn float_compare(&mut self, ty: Type, a: u8, b: Arg) {
        self.op(&[0x66, 0x0f, 0x2e][usize::from(ty == Type::F32)..], a, b);
    }

    pub(super) fn packed(&mut self, op: Packed, to: u8, from: u8) {
        let opcode: &[u8] = match op {
            Packed::Move => &[0x0f, 0x28],
            Packed::And => &[0x0f, 0x54],
            Packed::Xor => &[0x0f, 0x57],
            Packed::Equal => &[0x66, 0x0f, 0x76],
            Packed::Unpack => &[0x0f, 0x14],
        };
        self.op(opcode, to, Arg::Reg(from));
    }

    /// Shifts each lane, of the size of `ty`, by `Shl` or `Shr`.
    pub(super) fn shift_lanes(&mut self, ty: Type, shift: Shift, reg: u8, count: u8) {
        self.op(
            &[0x66, 0x0f, 0x71 + ty.words() as u8],
            if shift == Shift::Shl { 6 } else { 2 },
            Arg::Reg(reg),
        );
        self.put(&[count]);
    }

    /// Moves sixteen bytes, which need no alignment.
    pub(super) fn move_vector(&mut self, access: Access, reg: u8, memory: Arg) {
        self.op(&[0x0f, 0x10 | u8::from(access == Access::Store)], reg, memory);
    }

    pub(super) fn shuffle_words(&mut self, to: u8, from: u8, order: u8) {
        self.op(&[0x66, 0x0f, 0x70], to, Arg::Reg(from));
        self.put(&[order]);
    }

    /// Loads the low word of a float register from a core register or memory, or stores it there.
    pub(super) fn move_word(&mut self, access: Access, float: u8, core: Arg) {
        self.op(&[0x66, 0x0f, if access == Access::Store { 0x7e } else { 0x6e }], float, core);
    }

    pub(super) fn x87(&mut self, op: X87, arg: Arg) {
        let (opcode, field) = match op {
            X87::Load(Type::F32) => (0xd9, 0),
            X87::Load(Type::F64) => (0xdd, 0),
            X87::Load(_) => (0xdf, 5),
            X87::Pop(Type::F32) => (0xd9, 3),
            X87::Pop(Type::F64) => (0xdd, 3),
            X87::Pop(_) => (0xdf, 7),
            X87::LoadControl => (0xd9, 5),
            X87::StoreControl => (0xd9, 7),
        };
        self.op(&[opcode], field, arg);
    }
}
