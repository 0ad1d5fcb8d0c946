//! Chooses Thumb2 instructions.
//!
//! Most data-processing instructions take a *flexible second operand*: a constant of certain shapes, or
//! a register shifted by a constant. So shifts by constants are sunk and folded, and so are products
//! (`mla`), masks (`tst`, `ubfx`), complements (`bic`) and the constants added to indices.

mod float;
mod integer;
mod memory;

use ir::{Cond, Function, Op, Type, Value};
use regalloc2::{Operand, VReg};

use super::encode::{is_one_move, modified_immediate};
use super::inst::{Compare, Inst, Rhs, Shift};
use super::{Thumb2, precision};
use crate::machine::{OpClass, Operands, Select, Selector, Test, Word};

type S<'a> = Selector<'a, Thumb2>;

impl Select for Thumb2 {
    const LOOP_REGISTERS: [u8; 2] = [4, 6];
    const COMPARE_REGISTERS: Compare = Compare::Cmp(Rhs::PLAIN);

    fn may_sink(func: &Function, value: Value) -> bool {
        let by_constant = || func.as_constant(func.args(value)[1]).is_some();
        match (func[value].op, func[value].ty) {
            (Op::Mul | Op::MulWide(_), _) | (Op::And, Type::I32) => true,
            (Op::Shl | Op::Shr | Op::Ushr | Op::Ror | Op::Add | Op::Xor, Type::I32) => {
                by_constant()
            }
            _ => false,
        }
    }

    fn select(s: &mut Selector<'_, Self>, inst: Value, class: OpClass) {
        match class {
            OpClass::Select(cond) => s.select(inst, cond),
            OpClass::Memory => s.memory(inst),
            OpClass::Float => s.float(inst),
            OpClass::Long => s.long(inst),
            OpClass::Integer => s.integer(inst),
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
}

fn shift_of(op: Op) -> Option<Shift> {
    Some(match op {
        Op::Shl => Shift::Lsl,
        Op::Ushr => Shift::Lsr,
        Op::Shr => Shift::Asr,
        Op::Ror => Shift::Ror,
        _ => return None,
    })
}

fn shifted_by(shift: Shift, count: i32) -> Rhs {
    if count & 31 == 0 { Rhs::PLAIN } else { Rhs::Reg(shift, count as u8 & 31) }
}

impl S<'_> {
    fn used(&mut self, word: impl Into<Word>) -> Operand {
        Operand::reg_use(self.reg(word))
    }

    fn defined(&mut self, word: impl Into<Word>) -> Operand {
        Operand::reg_def(self.result(word))
    }

    /// Appends `inst` with one result and the given operands.
    fn define(&mut self, inst: Inst, result: VReg, uses: &[VReg]) -> VReg {
        let mut operands: Operands = [Operand::reg_def(result)].into();
        operands.extend(uses.iter().copied().map(Operand::reg_use));
        self.push(inst, &operands);
        result
    }

    /// Like [`Self::define`], into a new core register.
    fn derive(&mut self, inst: Inst, uses: &[VReg]) -> VReg {
        let result = self.temporary();
        self.define(inst, result, uses)
    }

    /// Like [`Self::define`], for the result of `value` from IR operands.
    fn apply(&mut self, inst: Inst, value: Value, args: &[Value]) {
        let uses: smallvec::SmallVec<VReg, 3> = args.iter().map(|&arg| self.reg(arg)).collect();
        let result = self.result(value);
        self.define(inst, result, &uses);
    }

    /// The shift that `word` is, and its operand, if that can be part of the next instruction.
    fn shifted(&self, word: impl Into<Word>) -> Option<(Rhs, Value)> {
        let Word(value, _) = self.resolve(word);
        let shift = shift_of(self.func[value].op).filter(|_| self.is_sunk(value))?;
        let [inner, count] = self.func.operands(value);
        Some((shifted_by(shift, self.constant(count)?), inner))
    }

    /// A word as the flexible second operand.
    fn flexible(&mut self, word: impl Into<Word>) -> (Rhs, Option<Operand>) {
        let word = word.into();
        match (self.constant(word), self.shifted(word)) {
            (Some(constant), _) if modified_immediate(constant as u32).is_some() => {
                (Rhs::Imm(constant as u32), None)
            }
            (_, Some((rhs, inner))) => (rhs, Some(self.used(inner))),
            _ => (Rhs::PLAIN, Some(self.used(word))),
        }
    }

    pub(super) fn test(&mut self, cond: Cond, [x, y]: [Value; 2]) -> (Test<Compare>, Operands) {
        let ty = self.func[x].ty;
        let test = |compare, cond| Test { compare, cond, ty };
        match ty {
            // 0.0 and -0.0 compare alike, so the form with an implied zero serves.
            Type::F32 | Type::F64 if self.func.as_constant(y) == Some(0) => {
                (test(Compare::FloatZero(precision(ty)), cond), [self.used(x)].into())
            }
            Type::F32 | Type::F64 => {
                (test(Compare::Float(precision(ty)), cond), [self.used(x), self.used(y)].into())
            }
            // The zero flag would tell only of the high words, so these swap their operands.
            Type::I64 if matches!(cond, Cond::Le | Cond::Gt | Cond::Ule | Cond::Ugt) => {
                self.test(cond.swapped(), [y, x])
            }
            Type::I64 => {
                // `cmp` of the low words, then `sbcs` of the high ones into a scratch register.
                let [low, high] = [0, 1].map(|half| self.compared(Word(x, half), Word(y, half)));
                self.push(Inst::Compare(Compare::Cmp(low.0)), &low.1);
                let mut operands = high.1;
                operands.push(Operand::reg_def(self.temporary()));
                (test(Compare::High(high.0), cond), operands)
            }
            _ if self.constant(y) == Some(0)
                && cond <= Cond::Ne
                && let Some([a, b]) = self.fold(x, Op::And) =>
            {
                let (rhs, operands) = self.compared(a.into(), b.into());
                (test(Compare::Tst(rhs), cond), operands)
            }
            _ if let Some(compare) = self.constant(y).and_then(Thumb2::compare_constant) => {
                (test(compare, cond), [self.used(x)].into())
            }
            _ => {
                let (rhs, operands) = self.compared(x.into(), y.into());
                (test(Compare::Cmp(rhs), cond), operands)
            }
        }
    }

    fn compared(&mut self, x: Word, y: Word) -> (Rhs, Operands) {
        let (first, (rhs, second)) = (self.used(x), self.flexible(y));
        (rhs, [first].into_iter().chain(second).collect())
    }

    pub(super) fn select(&mut self, inst: Value, cond: Cond) {
        let [x, y, then, otherwise] = self.func.operands(inst);
        // The arms come first, since a test may have set the flags by the time that it returns.
        let [then, otherwise] =
            [then, otherwise].map(|arm| match (self.constant(arm), self.shifted(arm)) {
                (Some(constant), _) if is_one_move(constant as u32) => {
                    (Rhs::Imm(constant as u32), None)
                }
                (_, Some((rhs, inner))) => (rhs, Some(self.used(inner))),
                _ => (Rhs::PLAIN, Some(self.used(arm))),
            });
        let (test, mut operands) = self.test(cond, [x, y]);
        // The test's scratch register is written before the arms are read.
        let is_long = test.ty == Type::I64;
        let arms = then.1.into_iter().chain(otherwise.1);
        operands.push(self.defined(inst));
        operands.extend(
            arms.map(|arm| if is_long { Operand::reg_use_at_end(arm.vreg()) } else { arm }),
        );
        let is_float = self.func[inst].ty.is_float();
        self.push(
            if is_float {
                Inst::FloatSelect(test)
            } else {
                Inst::Select(test, then.0, otherwise.0)
            },
            &operands,
        );
    }
}
