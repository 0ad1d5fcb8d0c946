//! The shared routines that only x86 code needs.

use std::fmt;

use art_abi::code::Code;
use ir::Width;

use super::branch::{A, AE, B, Jump};
use super::encode::Arg::{self, Imm, Reg};
use super::encode::{Mem, Out};
use super::inst::{Alu, Goal};
use super::{EAX, EBX, ECX, EDX, X86};
use crate::machine::{Access, Callee, Emit};
use crate::{IsaStub, Stub};

/// A shared routine that only x86 code calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum X86Stub {
    /// Dirties an object's card, and changes no register.
    MarkCard {
        /// The register that holds the object.
        object: u8,
    },
    /// Replaces the entrypoint `Memcpy`.
    CopyBytes,
}

impl X86Stub {
    pub(crate) fn generate(self) -> Code<Stub> {
        let mut out = Out::default();
        match self {
            Self::MarkCard { object } => mark_card(&mut out, object),
            Self::CopyBytes => copy_bytes(&mut out),
        }
        out.finish(X86::INSTRUCTION_ALIGNMENT)
    }
}

impl From<X86Stub> for Callee {
    fn from(stub: X86Stub) -> Self {
        Self::Stub(Stub::Isa(IsaStub::X86(stub)))
    }
}

impl fmt::Display for X86Stub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MarkCard { .. } => "mark_card",
            Self::CopyBytes => "copy_bytes",
        })
    }
}

fn mark_card(out: &mut Out, object: u8) {
    out.push(Reg(object));
    out.mark_card(object);
    out.pop(object);
    out.ret();
}

/// Copies `edx` bytes from `ecx` to `eax`, which do not overlap. The C library does that with
/// string instructions, which take long to start and are slow backwards.
fn copy_bytes(out: &mut Out) {
    const VECTOR: i32 = 16;
    let last = |base, offset| {
        Arg::Mem(Mem { base: Some(base), index: Some((EDX, 0)), offset, thread: false })
    };
    let (short, next_byte) = (out.label(), out.label());
    out.alu(Alu::Sub, Reg(EDX), Imm(VECTOR));
    out.jump(Jump::If(B, short));
    // From the end, and the first bytes last, whether or not some have been copied.
    let next_vector = out.here();
    let copy_vector = |out: &mut Out| {
        out.move_vector(Access::Load, 0, last(ECX, 0));
        out.move_vector(Access::Store, 0, last(EAX, 0));
    };
    copy_vector(out);
    out.alu(Alu::Sub, Reg(EDX), Imm(VECTOR));
    out.jump(Jump::If(AE, next_vector));
    out.constant(EDX, 0, Goal::Speed);
    copy_vector(out);
    out.ret();

    out.bind(next_byte);
    out.load(Width::U8, EBX, last(ECX, VECTOR - 1));
    out.store(Width::U8, last(EAX, VECTOR - 1), Reg(EBX));
    out.step(Alu::Sub, Reg(EDX));
    out.bind(short);
    out.alu(Alu::Cmp, Reg(EDX), Imm(-VECTOR));
    out.jump(Jump::If(A, next_byte));
    out.ret();
}
