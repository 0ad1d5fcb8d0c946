//! Chooses x86 instructions.
//!
//! Most instructions overwrite their first operand, and can read the second from memory. So loads are
//! sunk and folded, operands may stay in their spill slots, and a commutative operation is turned so
//! that it overwrites the operand that dies.

mod float;
mod integer;
mod memory;

use art_abi::layout::array;
use ir::{Cond, Function, Op, Region, Type, Value};
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};

use super::X86;
use super::inst::{Alu, Compare, Inst, Mode};
use crate::machine::{CompareLength, OpClass, Operands, Select, Selector, Test, Word};

type S<'a> = Selector<'a, X86>;

impl Select for X86 {
    const LOOP_REGISTERS: [u8; 2] = [0, 4];
    const COMPARE_REGISTERS: Compare = Compare::Cmp(Mode::Operand, Mode::Operand);
    const COMPARE_LENGTH_IN_MEMORY: Option<CompareLength<Compare>> = Some(|index| {
        Compare::Cmp(Mode::Base(array::LENGTH), index.map_or(Mode::Operand, Mode::Imm))
    });

    fn may_sink(func: &Function, value: Value) -> bool {
        let args = func.args(value);
        let has = |wanted: fn(Op) -> bool| args.iter().any(|&arg| wanted(func[arg].op));
        match (func[value].op, func[value].ty) {
            (Op::Load(region, ..), _) => region != Region::Atomic,
            (Op::Shl, Type::I32) => matches!(func.as_constant(args[1]), Some(1..=3)),
            (Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor, Type::I32) => {
                has(|op| matches!(op, Op::Const(_) | Op::Load(..)))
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
        Some(Compare::Cmp(Mode::Operand, Mode::Imm(constant)))
    }
}

/// Where a value is, and the operands that name the place.
struct Input {
    mode: Mode,
    operands: Operands,
}

impl Input {
    fn new(mode: Mode, operands: Operands) -> Self {
        Self { mode, operands }
    }
}

/// How suitable an operand is for being overwritten, worst first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Overwrite {
    ConstantOrArgument,
    NeedsCopy,
    Load,
    Dying,
}

/// An operand in one of the four registers that have a byte form.
fn byte_register(reg: VReg, kind: OperandKind) -> Operand {
    let pos = if kind == OperandKind::Def { OperandPos::Late } else { OperandPos::Early };
    Operand::new(reg, OperandConstraint::Limit(4), kind, pos)
}

impl S<'_> {
    /// Appends `inst` with one result, in a register of its own.
    fn define(&mut self, inst: Inst, result: VReg, uses: &[Operand]) -> VReg {
        let mut operands: Operands = [Operand::reg_def(result)].into();
        operands.extend(uses);
        self.push(inst, &operands);
        result
    }

    /// Appends `inst`, whose result overwrites `first`.
    fn overwrite(&mut self, inst: Inst, result: VReg, first: VReg, rest: &[Operand]) -> VReg {
        let mut operands: Operands =
            [Operand::reg_reuse_def(result, 1), Operand::reg_use(first)].into();
        operands.extend(rest);
        self.push(inst, &operands);
        result
    }

    /// Like [`Self::overwrite`], for the result of `value` from an IR operand.
    fn apply(&mut self, inst: Inst, value: Value, first: Value, rest: &[Operand]) {
        let (first, result) = (self.overwritten(first), self.result(value));
        self.overwrite(inst, result, first, rest);
    }

    /// A register with `word` for an instruction to overwrite. Making an integer beats copying it.
    fn overwritten(&mut self, word: impl Into<Word>) -> VReg {
        let word = word.into();
        if self.func[word.0].ty.is_float() { self.reg(word) } else { self.fresh_reg(word) }
    }

    /// `word` in a register.
    fn in_register(&mut self, word: impl Into<Word>) -> Input {
        Input::new(Mode::Operand, [Operand::reg_use(self.reg(word))].into())
    }

    /// `word` in a register, its spill slot, or the memory that it would be loaded from.
    fn in_place(&mut self, word: impl Into<Word>) -> Input {
        let word = word.into();
        self.loaded(word)
            .unwrap_or_else(|| Input::new(Mode::Operand, [Operand::any_use(self.reg(word))].into()))
    }

    /// Like [`Self::in_place`], or as a constant.
    fn anywhere(&mut self, word: impl Into<Word>) -> Input {
        let word = word.into();
        self.immediate(word).unwrap_or_else(|| self.in_place(word))
    }

    /// `word` as the partner of an operand in memory.
    fn outside_memory(&mut self, word: impl Into<Word>) -> Input {
        let word = word.into();
        self.immediate(word).unwrap_or_else(|| self.in_register(word))
    }

    fn immediate(&self, word: Word) -> Option<Input> {
        self.constant(word).map(|value| Input::new(Mode::Imm(value), Operands::new()))
    }

    /// Orders the operands of a commutative operation, so that the first is the one to overwrite.
    fn commuted(&self, [x, y]: [Value; 2]) -> [Value; 2] {
        let rank = |value: Value| {
            if self.func[value].op.floats() {
                Overwrite::ConstantOrArgument
            } else if self.is_loadable(value) {
                Overwrite::Load
            } else if self.dies(value) {
                Overwrite::Dying
            } else {
                Overwrite::NeedsCopy
            }
        };
        // A load is better folded as the second operand, unless the first would need a copy.
        let folds_load =
            self.is_loadable(y) && self.constant(x).is_none() && rank(x) != Overwrite::NeedsCopy;
        if rank(y) > rank(x) && !folds_load { [y, x] } else { [x, y] }
    }

    pub(super) fn test(&mut self, cond: Cond, [x, y]: [Value; 2]) -> (Test<Compare>, Operands) {
        use Cond::*;
        let ty = self.func[x].ty;
        let (compare, first, second) = match ty {
            // NaN sets the flags as "below" does, so only "above" and its negation can be tested.
            Type::F32 | Type::F64 if matches!(cond, Lt | Le | Ugt | Uge) => {
                return self.test(cond.swapped(), [y, x]);
            }
            // After `cmp` and `sbb`, the zero flag tells only of the high words.
            Type::I64 if matches!(cond, Le | Gt | Ule | Ugt) => {
                return self.test(cond.swapped(), [y, x]);
            }
            Type::F32 | Type::F64 => {
                let (a, b) = (self.in_register(x), self.in_place(y));
                (Compare::Float(ty, b.mode), a, b)
            }
            Type::I64 => {
                let (low, high) =
                    (self.compared(Word(x, 0), Word(y, 0)), self.overwritten(Word(x, 1)));
                let (subtrahend, scratch) = (self.anywhere(Word(y, 1)), self.temporary());
                self.push(
                    Inst::Compare(Compare::Cmp(low[0].mode, low[1].mode)),
                    &[&low[0].operands[..], &low[1].operands].concat(),
                );
                self.overwrite(
                    Inst::Alu(Alu::Sbb, subtrahend.mode),
                    scratch,
                    high,
                    &subtrahend.operands,
                );
                return (Test { compare: Compare::Done, cond, ty }, Operands::new());
            }
            _ if self.constant(x).is_some() && self.constant(y).is_none() => {
                return self.test(cond.swapped(), [y, x]);
            }
            _ if self.constant(y) == Some(0)
                && cond <= Ne
                && let Some([a, b]) = self.fold(x, Op::And) =>
            {
                let [a, b] = self.compared(a.into(), b.into());
                (Compare::Test(a.mode, b.mode), a, b)
            }
            _ => {
                let [a, b] = self.compared(x.into(), y.into());
                (Compare::Cmp(a.mode, b.mode), a, b)
            }
        };
        (Test { compare, cond, ty }, first.operands.into_iter().chain(second.operands).collect())
    }

    /// Two words, of which one at most is in memory, and the first is no constant.
    fn compared(&mut self, x: Word, y: Word) -> [Input; 2] {
        if self.constant(y).is_some() || self.is_loadable(x) && !self.is_loadable(y) {
            [self.in_place(x), self.outside_memory(y)]
        } else {
            [self.in_register(x), self.in_place(y)]
        }
    }

    pub(super) fn select(&mut self, inst: Value, mut cond: Cond) {
        let [x, y, mut then, mut otherwise] = self.func.operands(inst);
        let (ty, result) = (self.func[x].ty, self.result(inst));
        let is_float_equality = ty.is_float() && cond <= Cond::Ne;
        let arms = [then, otherwise].map(|arm| self.constant(arm));
        // `otherwise` is overwritten, so it should be the one that dies. And `setcc` gives 1 for true.
        let prefers_other = arms == [Some(0), Some(1)] || self.dies(then) && !self.dies(otherwise);
        // Floats are unequal if either of two flags says so, which two moves can do. Equal needs both.
        let swaps = if is_float_equality { cond == Cond::Eq } else { prefers_other };
        if swaps {
            (cond, then, otherwise) = (cond.negated(ty), otherwise, then);
        }
        // The arms come first, since making a constant may change the flags.
        let is_flag = !is_float_equality
            && [then, otherwise].map(|arm| self.constant(arm)) == [Some(1), Some(0)];
        let arms = (!is_flag).then(|| (self.reg(then), self.overwritten(otherwise)));
        let (test, operands) = self.test(cond, [x, y]);
        if test.compare != Compare::Done {
            self.push(Inst::Compare(test.compare), &operands);
        }
        let Some((then, otherwise)) = arms else {
            return self
                .push(Inst::SetIf(test.cond, ty), &[byte_register(result, OperandKind::Def)]);
        };
        if self.func[inst].ty.is_float() {
            self.overwrite(
                Inst::FloatMoveIf(test.cond, ty),
                result,
                otherwise,
                &[Operand::reg_use(then)],
            );
        } else {
            self.overwrite(
                Inst::MoveIf(test.cond, ty),
                result,
                otherwise,
                &[Operand::any_use(then)],
            );
        }
    }
}
