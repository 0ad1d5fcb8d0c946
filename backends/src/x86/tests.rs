//! Every instruction form against a disassembler.

use std::fmt;

use capstone::prelude::*;
use ir::{Type, Width};

use super::branch::{Jump, long_branch};
use super::encode::Arg::{self, Imm, Reg};
use super::encode::{Mem, Out, Packed, X87};
use super::inst::{Alu, Scalar, Shift, Unary};
use super::{ESP, X86};
use crate::machine::oracle::{Oracle, encodes, relaxed};
use crate::machine::{Access, Emit, JumpTable, Transfer};

const NAMES: [&str; 8] = ["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"];
const CODES: [&str; 16] =
    ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

fn run(round: impl Fn(&mut Oracle)) {
    Oracle::run(Capstone::new().x86().mode(arch::x86::ArchMode::Mode32).build().unwrap(), round);
}

impl fmt::Display for Mem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base = self.base.map_or("", |base| NAMES[usize::from(base)]);
        let index = self.index.map(|(reg, shift)| format!("{}*{}", Reg(reg), 1 << shift));
        let segment = if self.thread { "fs:" } else { "" };
        write!(f, "{segment}[{base} {} {}]", index.unwrap_or_default(), self.offset)
    }
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Reg(reg) => f.write_str(NAMES[usize::from(reg)]),
            Self::Mem(mem) => write!(f, "dword ptr {mem}"),
            Imm(value) => write!(f, "{value}"),
        }
    }
}

fn memory(o: &mut Oracle) -> Mem {
    let base = (o.rng.u8(..4) > 0).then(|| o.rng.u8(..8));
    let index = Some((o.rng.u8(..8), o.rng.u8(..4))).filter(|&(reg, _)| reg != ESP && o.rng.bool());
    Mem { base, index: base.and(index), offset: o.number(), thread: base.is_none() && o.rng.bool() }
}

fn register_or_memory(o: &mut Oracle) -> Arg {
    if o.rng.bool() { Reg(o.rng.u8(..8)) } else { Arg::Mem(memory(o)) }
}

/// An operand of 1 or 2 bytes, and its text.
fn narrow(bytes: usize, arg: Arg) -> (Arg, String) {
    match arg {
        Reg(reg) if bytes == 1 => {
            (Reg(reg & 3), format!("{}l", &NAMES[usize::from(reg & 3)][1..2]))
        }
        Reg(reg) => (arg, NAMES[usize::from(reg)][1..].into()),
        Arg::Mem(mem) => (arg, format!("{} ptr {mem}", ["byte", "word"][bytes - 1])),
        Imm(value) => (arg, (value & ((1 << (8 * bytes)) - 1)).to_string()),
    }
}

fn name(op: impl fmt::Debug) -> String {
    format!("{op:?}").to_lowercase()
}

#[test]
fn moves() {
    run(|o| {
        let (d, rm, mem) = (o.rng.u8(..8), register_or_memory(o), memory(o));
        let (reg, imm, place) = (Reg(d), Imm(o.number()), Arg::Mem(mem));
        for (to, from) in [(reg, rm), (rm, reg), (rm, imm)].into_iter().filter(|(a, b)| a != b) {
            encodes!(o, mov(to, from) => "mov {to}, {from}");
        }
        for (width, op) in
            [Width::I8, Width::U8, Width::I16, Width::U16].into_iter().zip(["sx", "zx"].repeat(2))
        {
            let bytes = 1 << width.shift();
            let ((from, text), (_, to)) = (narrow(bytes, rm), narrow(bytes, place));
            encodes!(o, load(width, d, from) => "mov{op} {reg}, {text}");
            let (from, text) = narrow(bytes, o.pick(&[reg, imm]));
            encodes!(o, store(width, place, from) => "mov {to}, {text}");
        }
        let address = Mem { thread: false, ..mem };
        encodes!(o, lea(d, Arg::Mem(address)) => "lea {reg}, {address}");
        for arg in [rm, imm] {
            encodes!(o, push(arg) => "push {arg}");
        }
        encodes!(o, pop(d) => "pop {reg}");
        let (code, (byte, byte_name)) = (o.rng.u8(..16), (d & 3, narrow(1, reg).1));
        let suffix = CODES[usize::from(code)];
        encodes!(o, move_if(code, d, rm) => "cmov{suffix} {reg}, {rm}");
        encodes!(o, set_if(code, byte) => "set{suffix} {byte_name}");
        encodes!(o, compare_exchange_pair(place) => "cmpxchg8b qword ptr {mem}");
        encodes!(o, system_call() => "int 128");
        let locked = |out: &mut Out| {
            out.lock();
            out.compare_exchange(place, d);
        };
        o.check(locked, &[format!("lock cmpxchg {place}, {reg}")]);
    });
}

#[test]
fn arithmetic() {
    use Alu::*;
    run(|o| {
        let (d, rm, value) = (o.rng.u8(..8), register_or_memory(o), o.number());
        let (reg, op) = (Reg(d), o.pick(&[Add, Or, Adc, Sbb, And, Sub, Xor, Cmp]));
        for (to, from) in [(reg, rm), (rm, reg), (rm, Imm(value))] {
            let text = name(op);
            encodes!(o, alu(op, to, from) => "{text} {to}, {from}");
        }
        encodes!(o, test(reg, rm) => "test {rm}, {reg}" | "test {reg}, {rm}");
        match (rm, value) {
            (Reg(..4) | Arg::Mem(_), 0..256) => {
                let byte = narrow(1, rm).1;
                encodes!(o, test(rm, Imm(value)) => "test {byte}, {value}")
            }
            _ => encodes!(o, test(rm, Imm(value)) => "test {rm}, {value}"),
        };
        let half = narrow(2, rm).1;
        encodes!(o, compare_half_with_zero(rm) => "cmp {half}, 0");
        encodes!(o, step(Alu::Add, rm) => "inc {rm}");
        encodes!(o, step(Alu::Sub, rm) => "dec {rm}");
        let op = o.pick(&[Unary::Not, Unary::Neg, Unary::Mul, Unary::Imul, Unary::Idiv]);
        let text = name(op);
        encodes!(o, unary(op, rm) => "{text} {rm}");
        let (op, count) =
            (o.pick(&[Shift::Ror, Shift::Shl, Shift::Shr, Shift::Sar]), o.rng.u8(..32));
        let text = name(op);
        encodes!(o, shift(op, d, Some(count)) => "{text} {reg}, {count}");
        encodes!(o, shift(op, d, None) => "{text} {reg}, cl");
        encodes!(o, multiply(d, rm) => "imul {reg}, {rm}");
        encodes!(o, multiply_by(d, rm, value) => "imul {reg}, {rm}, {value}");
        encodes!(o, extend_into_edx() => "cdq");
        encodes!(o, highest_bit(d, rm) => "bsr {reg}, {rm}");
        encodes!(o, swap_bytes(d) => "bswap {reg}");
    });
}

#[test]
fn floats() {
    run(|o| {
        let (d, s, count, rm) = (o.rng.u8(..8), o.rng.u8(..8), o.rng.u8(..), register_or_memory(o));
        let (ty, t, other, size, lane) =
            o.pick(&[(Type::F32, "ss", "sd", "dword", "d"), (Type::F64, "sd", "ss", "qword", "q")]);
        let (reg, source) = match rm {
            Reg(source) => (Reg(d), format!("xmm{source}")),
            _ => (Reg(d), rm.to_string().replace("dword", size)),
        };
        for op in [Scalar::Sqrt, Scalar::Add, Scalar::Mul, Scalar::Sub, Scalar::Div] {
            let text = name(op);
            encodes!(o, scalar(op, ty, d, rm) => "{text}{t} xmm{d}, {source}");
        }
        encodes!(o, scalar(Scalar::Load, ty, d, rm) => "mov{t} xmm{d}, {source}");
        encodes!(o, scalar(Scalar::Store, ty, d, rm) => "mov{t} {source}, xmm{d}");
        encodes!(o, scalar(Scalar::FromInt, ty, d, rm) => "cvtsi2{t} xmm{d}, {rm}");
        encodes!(o, scalar(Scalar::Truncate, ty, d, rm) => "cvtt{t}2si {reg}, {source}");
        encodes!(o, scalar(Scalar::Resize, ty, d, rm) => "cvt{t}2{other} xmm{d}, {source}");
        encodes!(o, float_compare(ty, d, rm) => "ucomi{t} xmm{d}, {source}");
        for (op, text) in [
            (Packed::Move, "movaps"),
            (Packed::And, "andps"),
            (Packed::Xor, "xorps"),
            (Packed::Equal, "pcmpeqd"),
            (Packed::Unpack, "unpcklps"),
        ] {
            encodes!(o, packed(op, d, s) => "{text} xmm{d}, xmm{s}");
        }
        encodes!(o, shift_lanes(ty, Shift::Shl, d, count) => "psll{lane} xmm{d}, {count}");
        encodes!(o, shift_lanes(ty, Shift::Shr, d, count) => "psrl{lane} xmm{d}, {count}");
        encodes!(o, shuffle_words(d, s, count) => "pshufd xmm{d}, xmm{s}, {count}");
        encodes!(o, move_word(Access::Load, d, rm) => "movd xmm{d}, {rm}");
        encodes!(o, move_word(Access::Store, d, rm) => "movd {rm}, xmm{d}");
        let mem = memory(o);
        encodes!(o, move_vector(Access::Load, d, Arg::Mem(mem)) => "movups xmm{d}, xmmword ptr {mem}");
        encodes!(o, move_vector(Access::Store, d, Arg::Mem(mem)) => "movups xmmword ptr {mem}, xmm{d}");
        for (op, text, size) in [
            (X87::Load(ty), "fld", size),
            (X87::Pop(ty), "fstp", size),
            (X87::Load(Type::I64), "fild", "qword"),
            (X87::Pop(Type::I64), "fistp", "qword"),
            (X87::LoadControl, "fldcw", "word"),
            (X87::StoreControl, "fnstcw", "word"),
        ] {
            encodes!(o, x87(op, Arg::Mem(mem)) => "{text} {size} ptr {mem}");
        }
    });
}

#[test]
fn branches() {
    run(|o| {
        let (rm, code, backwards) = (register_or_memory(o), o.rng.u8(..16), o.rng.bool());
        encodes!(o, branch_indirect(Transfer::Call, rm) => "call {rm}");
        encodes!(o, branch_indirect(Transfer::Jump, rm) => "jmp {rm}");
        encodes!(o, ret() => "ret");
        let gaps = [o.rng.usize(120..136), o.rng.usize(..70_000)];
        let gap = o.pick(&gaps);
        let is_near = gap < if backwards { 127 } else { 128 };
        let (bytes, at, to) = relaxed(Jump::Always, gap, backwards);
        o.check_bytes(&bytes, at, &[format!("jmp {to}")]);
        assert_eq!(bytes.len() == 2, is_near);
        let (bytes, at, to) = relaxed(|to| Jump::If(code, to), gap, backwards);
        o.check_bytes(&bytes, at, &[format!("j{} {to}", CODES[usize::from(code)])]);
        assert_eq!(bytes.len() == 2, is_near);
        let (bytes, at, to) = relaxed(Jump::Call, gap, backwards);
        o.check_bytes(&bytes, at, &[format!("call {to}")]);

        let (transfer, distance) = (o.pick(&[Transfer::Jump, Transfer::Call]), o.number() / 2);
        let mut bytes = long_branch(0, transfer);
        X86::patch(&mut bytes, distance);
        o.check_bytes(
            &bytes,
            0,
            &[format!("{} {distance}", if transfer == Transfer::Call { "call" } else { "jmp" })],
        );

        let (reg, mut out) = (o.rng.u8(..8), Out::default());
        let (start, end) = (out.here(), out.label());
        out.jump(Jump::AddDistance(reg, start, end));

        out.put(&vec![0; gap]);
        out.bind(end);
        let bytes = out.finish(1).bytes;
        o.check_bytes(&bytes[..6], 0, &[format!("add {}, {}", Reg(reg), bytes.len())]);

        let (i, s) = (o.rng.u8(..4), o.rng.u8(5..8));
        let (index, scratch) = (Reg(i), Reg(s));
        let (bytes, at, to) =
            relaxed(|to| Jump::Table(JumpTable::new(i, s, vec![to; 2])), 2 * gap, backwards);
        let (load, width, code) = match bytes.len() {
            18 => ("movzx", "byte", 16),
            20 => ("movsx", "word", 16),
            _ => ("mov", "dword", 15),
        };
        let (size, entry) = ((bytes.len() - code) / 2, to as i64 - at as i64);
        let text = format!(
            "mov {scratch}, dword ptr [esp] ; {load} {scratch}, {width} ptr [{scratch} {index}*{size} {code}] ; \
             add {scratch}, dword ptr [esp] ; add esp, 4 ; jmp {scratch}"
        );
        o.check_bytes(&bytes[..code], at, &[text]);
        let mut word = [if size > 1 && bytes[bytes.len() - 1] >= 0x80 { 0xff } else { 0 }; 8];
        word[..size].copy_from_slice(&bytes[code + size..]);
        assert_eq!(i64::from_le_bytes(word), entry);
    });
}
