//! Every instruction form against a disassembler.

use capstone::prelude::*;
use ir::{Fence, Width};

use super::branch::{EQ, Jump, NE, long_branch};
use super::encode::{Out, float_immediate, modified_immediate};
use super::inst::{
    Alu, Flags, FloatBinary, FloatUnary, Multiply, Offset, Precision, Rhs, Shift, Unary,
};
use super::{LR, PC, SP, Thumb2};
use crate::machine::oracle::{Oracle, encodes, relaxed};
use crate::machine::{Access, Emit, JumpTable, Transfer};

const CODES: [&str; 14] =
    ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"];
const SHIFTS: [Shift; 4] = [Shift::Lsl, Shift::Lsr, Shift::Asr, Shift::Ror];

fn run(round: impl Fn(&mut Oracle)) {
    let arm = Capstone::new().arm().mode(arch::arm::ArchMode::Thumb);
    Oracle::run(arm.syntax(arch::arm::ArchSyntax::NoRegName).build().unwrap(), round);
}

/// Registers, often low and often the same, as the short forms need them.
fn registers<const N: usize>(o: &mut Oracle) -> [u8; N] {
    let end = o.pick(&[2, 8, 13]);
    [(); N].map(|()| o.rng.u8(..end))
}

fn name(op: impl std::fmt::Debug) -> String {
    format!("{op:?}").to_lowercase()
}

/// A constant that the architecture's rule for modified immediates yields.
fn immediate(o: &mut Oracle) -> u32 {
    let (byte, small, shift) = (o.rng.u32(..256), o.rng.u32(..9), o.rng.u32(..=24));
    o.pick(&[small, byte, byte << shift, byte * 0x1_0001, byte * 0x100_0100, byte * 0x101_0101])
}

/// A flexible operand on the register `m`, and its text.
fn flexible(o: &mut Oracle, m: u8) -> (Rhs, String) {
    let (value, shift, count) = (immediate(o), o.pick(&SHIFTS), o.rng.u8(1..32));
    match o.rng.u8(..3) {
        0 => (Rhs::Imm(value), value.to_string()),
        1 => (Rhs::PLAIN, format!("r{m}")),
        _ => (Rhs::Reg(shift, count), format!("r{m}, {} {count}", name(shift))),
    }
}

#[test]
fn data_processing() {
    use Alu::*;
    run(|o| {
        let [d, n, m] = registers(o);
        let (rhs, b) = flexible(o, m);
        for op in [And, Bic, Orr, Orn, Eor, Add, Adc, Sbc, Sub, Rsb] {
            let commutes = matches!(op, And | Orr | Eor | Add | Adc) && rhs == Rhs::PLAIN;
            let mut operands = vec![format!("r{d}, r{n}, {b}")];
            operands.extend((d == n).then(|| format!("r{d}, {b}")));
            if commutes && d == m {
                operands.extend([format!("r{d}, r{n}"), format!("r{d}, r{m}, r{n}")]);
            }
            for (flags, suffixes) in
                [(Flags::Set, &["s"][..]), (Flags::Keep, &[""]), (Flags::Any, &["s", ""])]
            {
                let with = |s| operands.iter().map(move |text| format!("{}{s} {text}", name(op)));
                let texts: Vec<_> = suffixes.iter().flat_map(with).collect();
                o.check(|out: &mut Out| out.alu(op, [d, n, m], rhs, flags), &texts);
            }
        }
        let wide = o.rng.u32(257..4096) | 0x201;
        encodes!(o, alu(Add, [d, n, 0], Rhs::Imm(wide), Flags::Any) => "addw r{d}, r{n}, {wide}");
        encodes!(o, alu(Sub, [d, n, 0], Rhs::Imm(wide), Flags::Any) => "subw r{d}, r{n}, {wide}");
        for (op, text) in [(Sub, "cmp"), (Add, "cmn"), (And, "tst")] {
            encodes!(o, compare(op, n, m, rhs) => "{text} r{n}, {b}");
        }
        encodes!(o, not(d, m, rhs) => "mvn r{d}, {b}" | "mvns r{d}, {b}");
    });
}

#[test]
fn moves_and_shifts() {
    run(|o| {
        let ([d, n, m], shift, count) = (registers(o), o.pick(&SHIFTS), o.rng.u8(1..32));
        let (op, valid, any) = (name(shift), immediate(o), o.number() as u32);
        encodes!(o, copy(d, m) => "mov r{d}, r{m}");
        encodes!(o, mov(d, m, Rhs::Reg(shift, count)) => "{op} r{d}, r{m}, {count}" | "{op}s r{d}, r{m}, {count}");
        let short = if d == n { format!("{op}s r{d}, r{m}") } else { String::new() };
        encodes!(o, shift(shift, [d, n, m]) => "{op} r{d}, r{n}, r{m}" | "{short}");
        assert!(modified_immediate(valid).is_some());
        for value in [valid, !valid, any] {
            let (inverse, low, high) = (!value, value & 0xffff, value >> 16);
            encodes!(o, constant(d, value) => "movs r{d}, {value}" | "mov r{d}, {value}" | "movw r{d}, {value}"
                | "mvn r{d}, {inverse}" | "movw r{d}, {low} ; movt r{d}, {high}");
        }
        for op in [Unary::Sxth, Unary::Sxtb, Unary::Uxth, Unary::Uxtb, Unary::Rev, Unary::Clz] {
            let text = name(op);
            encodes!(o, unary(op, d, m) => "{text} r{d}, r{m}");
        }
        let low = o.rng.u8(..32);
        let width = o.rng.u8(1..=32 - low);
        encodes!(o, field(d, n, low, width, true) => "sbfx r{d}, r{n}, {low}, {width}");
        encodes!(o, field(d, n, low, width, false) => "ubfx r{d}, r{n}, {low}, {width}");
    });
}

#[test]
fn products() {
    run(|o| {
        let regs @ [d, n, m, a] = registers(o);
        encodes!(o, multiply(Multiply::Plain, regs) => "mul r{d}, r{n}, r{m}" | "muls r{d}, r{n}, r{m}" | "muls r{d}, r{m}, r{n}");
        encodes!(o, multiply(Multiply::Add, regs) => "mla r{d}, r{n}, r{m}, r{a}");
        encodes!(o, multiply(Multiply::Subtract, regs) => "mls r{d}, r{n}, r{m}, r{a}");
        encodes!(o, divide([d, n, m]) => "sdiv r{d}, r{n}, r{m}");
        let ((signed, sign), (adds, op)) =
            (o.pick(&[(true, "s"), (false, "u")]), o.pick(&[(true, "mlal"), (false, "mull")]));
        encodes!(o, multiply_long(signed, adds, regs) => "{sign}{op} r{d}, r{n}, r{m}, r{a}");
    });
}

/// The text of a register list.
fn list(prefix: &str, mask: u32) -> String {
    let names = (0..16).filter(|reg| mask >> reg & 1 != 0).map(|reg| format!("{prefix}{reg}"));
    format!("{{{}}}", names.collect::<Vec<_>>().join(", "))
        .replace("r14", "lr")
        .replace("r15", "pc")
}

#[test]
fn memory() {
    run(|o| {
        let ([t, u, base, m], shift) = (registers(o), o.rng.u8(..4));
        let (n, words) = (o.pick(&[base, SP]), 4 * o.rng.i32(-255..256));
        let offsets = [o.rng.i32(-255..4096), o.rng.i32(0..130), words.abs()];
        let offset = o.pick(&offsets);
        let scaled = if shift == 0 { String::new() } else { format!(", lsl {shift}") };
        for (width, load, store) in [
            (Width::I8, "ldrsb", "strb"),
            (Width::U8, "ldrb", "strb"),
            (Width::I16, "ldrsh", "strh"),
            (Width::U16, "ldrh", "strh"),
            (Width::W32, "ldr", "str"),
        ] {
            for (access, op) in [(Access::Load, load), (Access::Store, store)] {
                encodes!(o, access(access, width, [t, n, 0], Offset::Imm(offset)) => "{op} r{t}, [r{n}, {offset}]");
                encodes!(o, access(access, width, [t, n, m], Offset::Reg(shift)) => "{op} r{t}, [r{n}, r{m}{scaled}]");
            }
        }
        let ahead = words.abs();
        encodes!(o, access_pair(Access::Load, [t, u, n], words) => "ldrd r{t}, r{u}, [r{n}, {words}]");
        encodes!(o, access_pair(Access::Store, [t, u, n], words) => "strd r{t}, r{u}, [r{n}, {words}]");
        encodes!(o, load_exclusive(t, n, ahead) => "ldrex r{t}, [r{n}, {ahead}]");
        encodes!(o, store_exclusive([m, t, n], ahead) => "strex r{m}, r{t}, [r{n}, {ahead}]");
        encodes!(o, load_exclusive_pair([t, u, n]) => "ldrexd r{t}, r{u}, [r{n}]");
        encodes!(o, store_exclusive_pair([m, t, u, n]) => "strexd r{m}, r{t}, r{u}, [r{n}]");
        encodes!(o, supervisor_call() => "svc 0");
        encodes!(o, barrier(Fence::Full) => "dmb ish");
        encodes!(o, barrier(Fence::Publish) => "dmb ishst");
    });
}

#[test]
fn stack() {
    run(|o| {
        let ([d], end) = (registers(o), o.pick(&[1 << 8, 1 << 13]));
        let (mask, link) = (o.rng.u32(..end) | 3, o.pick(&[0, 1 << LR, 1 << PC]));
        let (pushed, popped) = (list("r", (mask | link) & 0x7fff), list("r", mask | link));
        encodes!(o, push((mask | link) & 0x7fff) => "push {pushed}");
        encodes!(o, pop(mask | link) => "pop {popped}");
        encodes!(o, push(1 << d) => "push {{r{d}}}" | "str r{d}, [sp, -4]!");
        encodes!(o, pop(1 << d) => "pop {{r{d}}}" | "ldr r{d}, [sp], 4");
        let first = o.rng.u8(..16);
        let count = o.rng.u8(1..=16 - first);
        let floats = list("d", ((1 << count) - 1) << first);
        encodes!(o, transfer_floats(Access::Store, first, count) => "vpush {floats}");
        encodes!(o, transfer_floats(Access::Load, first, count) => "vpop {floats}");
        let (d, offset) = (o.pick(&[d, SP]), (o.number() % 0x1_0000) & !3 | 4);
        let (op, size) = (if offset < 0 { "sub" } else { "add" }, offset.abs());
        let short = if d == SP { format!("{op} sp, {size}") } else { String::new() };
        encodes!(o, add_sp(d, offset) => "{short}" | "{op} r{d}, sp, {size}" | "{op}w r{d}, sp, {size}"
            | "movw lr, {size} ; {op} r{d}, sp, lr");
    });
}

#[test]
fn floats() {
    run(|o| {
        let ([t, u, base], regs) = (registers(o), [(); 3].map(|()| o.rng.u8(..16)));
        let (p, ty) = o.pick(&[(Precision::Single, "f32"), (Precision::Double, "f64")]);
        let [singles, doubles] =
            [regs.map(|r| format!("s{}", 2 * r)), regs.map(|r| format!("d{r}"))];
        let is_single = p == Precision::Single;
        let ([d, n, m], [resized, ..], other) =
            if is_single { (&singles, &doubles, "f64") } else { (&doubles, &singles, "f32") };
        let ([rd, _, rm], [sd, _, sm], offset) = (regs, &singles, 4 * o.rng.i32(-255..256));
        encodes!(o, float_access(Access::Load, p, rd, base, offset) => "vldr {d}, [r{base}, {offset}]");
        encodes!(o, float_step(Access::Load, p, rd, base) => "vldmia r{base}!, {{{d}}}");
        encodes!(o, float_step(Access::Store, p, rd, base) => "vstmia r{base}!, {{{d}}}");
        encodes!(o, float_access(Access::Store, p, rd, base, offset) => "vstr {d}, [r{base}, {offset}]");
        for (op, text) in [
            (FloatBinary::Add, "add"),
            (FloatBinary::Sub, "sub"),
            (FloatBinary::Mul, "mul"),
            (FloatBinary::Div, "div"),
            (FloatBinary::MulAdd, "mla"),
            (FloatBinary::MulSub, "mls"),
        ] {
            encodes!(o, float_binary(op, p, regs) => "v{text}.{ty} {d}, {n}, {m}");
        }
        for op in [FloatUnary::Move, FloatUnary::Abs, FloatUnary::Neg, FloatUnary::Sqrt] {
            let text = name(op).replace("move", "mov");
            encodes!(o, float_unary(op, p, rd, rm) => "v{text}.{ty} {d}, {m}");
        }
        encodes!(o, float_unary(FloatUnary::Resize, p, rd, rm) => "vcvt.{other}.{ty} {resized}, {m}");
        encodes!(o, float_unary(FloatUnary::FromInt, p, rd, rm) => "vcvt.{ty}.s32 {d}, {sm}");
        encodes!(o, float_unary(FloatUnary::ToInt, p, rd, rm) => "vcvt.s32.{ty} {sd}, {m}");
        encodes!(o, float_compare(p, rd, Some(rm)) => "vcmp.{ty} {d}, {m} ; vmrs apsr_nzcv, fpscr");
        encodes!(o, float_compare(p, rd, None) => "vcmp.{ty} {d}, 0 ; vmrs apsr_nzcv, fpscr");
        let core = if is_single { format!("r{t}") } else { format!("r{t}, r{u}") };
        encodes!(o, float_transfer(Access::Load, p, rd, [t, u]) => "vmov {d}, {core}");
        encodes!(o, float_transfer(Access::Store, p, rd, [t, u]) => "vmov {core}, {d}");

        let (sixteenths, exponent) = (o.rng.i32(16..32) * o.pick(&[1, -1]), o.rng.i32(-5..7));
        let value = f64::from(sixteenths) / 16.0 * 2f64.powi(exponent);
        let bits = if is_single { (value as f32).to_bits().into() } else { value.to_bits() };
        assert_eq!(float_immediate(p, bits | 1), None);
        assert_eq!(float_immediate(p, bits).is_some(), (-3..=4).contains(&exponent));
        if let Some(immediate) = float_immediate(p, bits) {
            let text =
                format!("{value:.6e}").replace("e-", "E-0").replace('e', "e+0").to_lowercase();
            encodes!(o, float_constant(p, rd, immediate) => "vmov.{ty} {d}, {text}");
        }
    });
}

#[test]
fn branches() {
    run(|o| {
        let ([reg], cond, backwards) = (registers(o), o.rng.u32(..14), o.rng.bool());
        let [code, opposite] = [cond, cond ^ 1].map(|cond| CODES[cond as usize]);
        encodes!(o, branch_register(reg, Transfer::Jump) => "bx r{reg}");
        encodes!(o, branch_register(reg, Transfer::Call) => "blx r{reg}");
        for both in [false, true] {
            let block = |out: &mut Out| {
                if both {
                    out.if_then_else(cond)
                } else {
                    out.if_then(cond)
                }
                (0..2).for_each(|_| out.copy(0, 1));
            };
            let (it, second) = if both { ("ite", opposite) } else { ("it", "") };
            o.check(block, &[format!("{it} {code} ; mov{code} r0, r1 ; mov{second} r0, r1")]);
        }

        // LocalAllocator near the reach of each form.
        let gap = o.pick(&[8, 128, 256, 2048, 9000, 1 << 20]) - 8 + 2 * o.rng.usize(..8);
        let (bytes, at, to) = relaxed(Jump::Always, gap, backwards);
        o.check_bytes(&bytes, at, &[format!("b {to}")]);
        assert_eq!(bytes.len() == 2, gap <= if backwards { 2044 } else { 2048 });
        let (bytes, at, to) = relaxed(Jump::Call, gap, backwards);
        o.check_bytes(&bytes, at, &[format!("bl {to}")]);
        let (bytes, at, to) = relaxed(|to| Jump::If(cond, to), gap, backwards);
        o.check_bytes(
            &bytes,
            at,
            &[format!("b{code} {to}"), format!("b{opposite} {} ; b {to}", at + 6)],
        );
        assert_eq!(bytes.len() == 2, gap <= if backwards { 252 } else { 256 });
        let (low, (cond, short, code, opposite)) =
            (reg & 7, o.pick(&[(EQ, "cbz", "eq", "ne"), (NE, "cbnz", "ne", "eq")]));
        let (bytes, at, to) = relaxed(|to| Jump::IfZero(cond, low, to), gap, backwards);
        let far = format!("cmp r{low}, 0 ; b{opposite} {} ; b {to}", at + 8);
        o.check_bytes(
            &bytes,
            at,
            &[format!("{short} r{low}, {to}"), format!("cmp r{low}, 0 ; b{code} {to}"), far],
        );
        let (bytes, at, to) = relaxed(|to| Jump::Address(reg, to), gap, false);
        let (low, high) = ((to as i32 - 12) & 0xffff, (to as i32 - 12) as u32 >> 16);
        o.check_bytes(
            &bytes,
            at,
            &[format!("movw r{reg}, {low} ; movt r{reg}, {high} ; add r{reg}, pc")],
        );

        let (transfer, distance) = (
            o.pick(&[Transfer::Jump, Transfer::Call]),
            (o.number() % Thumb2::CALL_REACH as i32) & !1,
        );
        let mut bytes = long_branch(0, transfer);
        Thumb2::patch(&mut bytes, distance);
        o.check_bytes(
            &bytes,
            0,
            &[format!("{} {distance}", if transfer == Transfer::Call { "bl" } else { "b" })],
        );
    });
}

#[test]
fn jump_tables() {
    run(|o| {
        let ([index, scratch], backwards) = (registers(o), o.rng.u8(..4) == 0);
        let gap = o.pick(&[8, 510, 131_070]) - 8 + 2 * o.rng.usize(..8);
        let (bytes, at, to) =
            relaxed(|to| Jump::Table(JumpTable::new(index, scratch, vec![to; 2])), gap, backwards);
        let (code, entries) = match bytes.len() {
            6 => (format!("tbb [pc, r{index}]"), [bytes[4], bytes[5]].map(usize::from)),
            10 => {
                let half = |at: usize| usize::from(u16::from_le_bytes([bytes[at], bytes[at + 1]]));
                (format!("tbh [pc, r{index}, lsl 1]"), [half(4), half(6)])
            }
            _ => {
                let text = format!(
                    "lsl r{scratch}, r{index}, 2 ; add pc, r{scratch} ; nop ; b {to} ; b {to}"
                );
                return o.check_bytes(&bytes, at, &[text]);
            }
        };
        o.check_bytes(&bytes[..4], at, &[code]);
        assert_eq!(entries.map(|entry| at + 4 + 2 * entry), [to; 2]);
    });
}
