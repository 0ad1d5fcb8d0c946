//! The entrypoints that are plain functions: they need no frame, and neither throw nor collect.

use art_abi::{Entrypoint, Isa};
use frontend_dex::dex::{BinaryOp, CompareOp, NumType, UnaryOp};

use super::Reply;
use crate::cpu::Registers;
use crate::fault::{Check, Run};
use crate::interpreter::arithmetic::{self, Bits, wide};
use crate::memory::JUNK;
use crate::vm::Vm;

/// Unset or wrong in the stock x86 runtime.
const BROKEN_ON_X86: [Entrypoint; 9] = {
    use Entrypoint::*;
    [CmpgDouble, CmpgFloat, CmplDouble, CmplFloat, Sqrt, D2iz, F2iz, Memcmp16, StringCompareTo]
};

impl Vm<'_> {
    /// `None` if `entrypoint` is not of this kind.
    pub(super) fn helper(
        &mut self,
        entrypoint: Entrypoint,
        registers: &Registers,
    ) -> Run<Option<Reply>> {
        use Entrypoint::*;
        use NumType::{Double, Float, Int, Long};
        let refuse = |why| Check::Entrypoint.fails(format!("p{} {why}", entrypoint.name()));
        let [a0, a1, a2, a3, ..] = registers.core;
        let is_broken = match self.isa() {
            Isa::Thumb2 => false,
            Isa::X86 => BROKEN_ON_X86.contains(&entrypoint),
        };
        if is_broken {
            let right = entrypoint == StringCompareTo
                && (self.units(a0)?.len() == 0) == (self.units(a1)?.len() == 0);
            if !right {
                return Err(refuse("does not work on x86"));
            }
        }
        let (first, second) = (wide(a0, a1), wide(a2, a3));
        let operands =
            |ty: NumType| if ty.is_wide() { (first, second) } else { (a0.bits(), a1.bits()) };
        let reply = |ty, bits| match ty {
            Int => Reply::Word(bits as u32),
            Long => Reply::Wide(bits),
            Float => Reply::Real(wide(bits as u32, JUNK)),
            Double => Reply::Real(bits),
        };
        let evaluate = |op, ty| {
            let (a, b) = operands(ty);
            arithmetic::binary(op, ty, a, b).ok_or_else(|| refuse("was given a zero divisor"))
        };
        let binary = |op, ty| evaluate(op, ty).map(|bits| reply(ty, bits));
        let convert = |from, to| reply(to, arithmetic::unary(UnaryOp::Convert(to), from, first));
        let compare =
            |op, ty| reply(Int, arithmetic::compare(op, ty, operands(ty).0, operands(ty).1));
        let convention = self.isa().convention();
        Ok(Some(match entrypoint {
            CmpgDouble => compare(CompareOp::NanGreater, Double),
            CmpgFloat => compare(CompareOp::NanGreater, Float),
            CmplDouble => compare(CompareOp::NanLess, Double),
            CmplFloat => compare(CompareOp::NanLess, Float),
            Fmod => binary(BinaryOp::Rem, Double)?,
            Fmodf => binary(BinaryOp::Rem, Float)?,
            Sqrt => Reply::Real(f64::of(first).sqrt().bits()),
            L2d => convert(Long, Double),
            L2f => convert(Long, Float),
            D2iz => convert(Double, Int),
            F2iz => convert(Float, Int),
            D2l => convert(Double, Long),
            F2l => convert(Float, Long),
            Idivmod => {
                Reply::Wide(evaluate(BinaryOp::Div, Int)? | evaluate(BinaryOp::Rem, Int)? << 32)
            }
            Ldiv => binary(BinaryOp::Div, Long)?,
            Ldivmod => Reply::In(convention.long_remainder, evaluate(BinaryOp::Rem, Long)?),
            Lmul => binary(BinaryOp::Mul, Long)?,
            ShlLong => binary(BinaryOp::Shl, Long)?,
            ShrLong => binary(BinaryOp::Shr, Long)?,
            UshrLong => binary(BinaryOp::Ushr, Long)?,
            InstanceofNonTrivial => {
                Reply::Word(self.is_assignable(self.class_from(a1)?, self.class_from(a0)?).into())
            }
            IndexOf if a1 > 0xffff => return Err(refuse("was given more than a char")),
            IndexOf => Reply::Word(self.index_of(a0, a1, a2 as i32)? as u32),
            StringCompareTo => Reply::Word(self.compare_strings(a0, a1)? as u32),
            Memcmp16 => {
                let unit = |start: u32, index: u32| self.memory.load(start + 2 * index, 2) as u32;
                let mut differences = (0..a2).map(|i| unit(a0, i).wrapping_sub(unit(a1, i)));
                Reply::Word(differences.find(|&difference| difference != 0).unwrap_or(0))
            }
            Memcpy if a0.abs_diff(a1) < a2 => return Err(refuse("was given overlapping ranges")),
            Memcpy => {
                self.memory.copy(a1, a0, a2);
                Reply::Word(a0)
            }
            _ => return Ok(None),
        }))
    }
}
