//! A plain dex interpreter. It trusts the bytecode to be valid.

pub mod arithmetic;
mod natives;
mod resume;

use frontend_dex::dex::{
    Args, BinaryOp, Category, CodeItem, Insn, InvokeKind, NumType, Reg, ValueKind,
};
use smallvec::SmallVec;

use self::arithmetic::{Bits, wide};
pub use self::natives::Native;
pub use self::resume::{Rebuilt, Slot};
use crate::classes::{ClassId, MethodId};
use crate::fault::{Check, Run, Stop};
use crate::heap::Lifetime;
use crate::memory::STACK_END;
use crate::vm::{Activation, Vm};

/// The guest stack that an interpreted frame counts as, so that recursion overflows.
const FRAME_COST: u32 = 192;
/// Marks a register that holds a reference.
const REFERENCE: u64 = 1 << 32;

/// A call's argument words, receiver first.
pub type Words = SmallVec<u32, 8>;

/// The registers of all interpreted frames.
#[derive(Default)]
pub struct Registers(Vec<u64>);

impl Registers {
    pub fn references(&self) -> impl Iterator<Item = u32> {
        self.0.iter().filter(|&&slot| slot & REFERENCE != 0).map(|&slot| slot as u32)
    }
}

/// An interpreted call in progress.
struct Frame<'a> {
    method: MethodId,
    code: CodeItem<'a>,
    /// Where its registers start.
    base: usize,
    pc: u32,
    /// What `move-result` or `move-exception` would take.
    result: u64,
}

enum Step {
    Next,
    Jump(u32),
    Return(u64),
}

fn category(kind: ValueKind) -> Category {
    match kind {
        ValueKind::Wide => Category::Wide,
        ValueKind::Object => Category::Object,
        _ => Category::Single,
    }
}

fn number(ty: NumType) -> Category {
    if ty.is_wide() { Category::Wide } else { Category::Single }
}

impl<'a> Vm<'a> {
    /// Runs a method that has no machine code.
    pub fn interpret(&mut self, method: MethodId, arguments: &[u32]) -> Run<u64> {
        let Some(code) = self[method].code else {
            return self.call_without_code(method, arguments);
        };
        if self.sp < STACK_END + FRAME_COST {
            return Err(self.throw_stack_overflow());
        }
        self[method].interpreted = true;
        let registers = &mut self.interpreter.0;
        let base = registers.len();
        registers.resize(base + usize::from(code.registers - code.ins), 0);
        let tags = self.methods[method.0].word_is_reference.iter().map(|&is| u64::from(is) << 32);
        registers.extend(arguments.iter().zip(tags).map(|(&word, tag)| u64::from(word) | tag));
        self.sp -= FRAME_COST;
        self.activations.push(Activation::Interpreted { method, pc: 0 });
        let result = self.run_frame(&mut Frame { method, code, base, pc: 0, result: 0 });
        self.activations.pop();
        self.sp += FRAME_COST;
        self.interpreter.0.truncate(base);
        result
    }

    fn run_frame(&mut self, frame: &mut Frame<'a>) -> Run<u64> {
        let instructions = self[frame.method].decoded();
        loop {
            let Some(&Some((insn, width))) = instructions.get(frame.pc as usize) else {
                return Err(
                    Check::Load.fails(format!("bad bytecode in {}", self.name(frame.method)))
                );
            };
            if let Some(Activation::Interpreted { pc, .. }) = self.activations.last_mut() {
                *pc = frame.pc;
            }
            frame.pc = match self.step(frame, insn) {
                Ok(Step::Next) => frame.pc + width,
                Ok(Step::Jump(target)) => target,
                Ok(Step::Return(value)) => return Ok(value),
                Err(Stop::Throw(exception)) => {
                    frame.result = exception.into();
                    let handler = self.find_handler(frame.method, frame.pc, exception)?;
                    handler.ok_or(Stop::Throw(exception))?
                }
                Err(fault) => return Err(fault),
            };
        }
    }

    #[inline]
    fn word(&self, frame: &Frame, reg: Reg) -> u32 {
        self.interpreter.0[frame.base + usize::from(reg)] as u32
    }

    #[inline]
    fn read(&self, frame: &Frame, kind: Category, reg: Reg) -> u64 {
        wide(
            self.word(frame, reg),
            if kind == Category::Wide { self.word(frame, reg + 1) } else { 0 },
        )
    }

    fn words(&self, frame: &Frame, args: Args) -> Words {
        args.iter().map(|reg| self.word(frame, reg)).collect()
    }

    #[inline]
    fn non_null(&mut self, frame: &Frame, reg: Reg) -> Run<u32> {
        match self.word(frame, reg) {
            0 => Err(self.throw_null_pointer()),
            object => Ok(object),
        }
    }

    /// The class of an array, and the address of an element that is in bounds.
    #[inline]
    fn element(&mut self, frame: &Frame, array: Reg, index: Reg) -> Run<(ClassId, u32)> {
        let (array, index) = (self.non_null(frame, array)?, self.word(frame, index));
        let (class, length) = (self.class_of(array)?, self.length(array));
        if index >= length {
            return Err(self.throw_bounds(index as i32, length as i32));
        }
        Ok((class, self.element_address(array, class, index)))
    }

    #[inline]
    fn step(&mut self, frame: &mut Frame<'a>, insn: Insn) -> Run<Step> {
        use Category::{Object, Single, Wide};
        let method = frame.method;
        let (dst, kind, value) = match insn {
            Insn::Move { kind, dst, src } => (dst, kind, self.read(frame, kind, src)),
            Insn::MoveResult { kind, dst } => (dst, kind, frame.result),
            Insn::MoveException { dst } => (dst, Object, frame.result),
            Insn::Const { dst, value } => (dst, Single, value.bits()),
            Insn::ConstWide { dst, value } => (dst, Wide, value.bits()),
            Insn::ConstString { dst, string } => {
                (dst, Object, self.resolve_string(method, string)?.bits())
            }
            Insn::ConstClass { dst, ty } => {
                let class = self.resolve_accessible_type(method, ty)?;
                (dst, Object, self[class].address.bits())
            }
            Insn::InstanceOf { dst, object, ty } => {
                let (target, object) =
                    (self.resolve_accessible_type(method, ty)?, self.word(frame, object));
                (
                    dst,
                    Single,
                    (object != 0 && self.is_assignable(self.class_of(object)?, target)).into(),
                )
            }
            Insn::ArrayLength { dst, array } => {
                let array = self.non_null(frame, array)?;
                (dst, Single, self.length(array).bits())
            }
            Insn::NewInstance { dst, ty } => {
                self.collect_if_due()?;
                (dst, Object, self.instantiate(method, ty, true)?.bits())
            }
            Insn::NewArray { dst, length, ty } => {
                self.collect_if_due()?;
                let length = self.word(frame, length) as i32;
                (dst, Object, self.instantiate_array(method, ty, length, true)?.bits())
            }
            Insn::ArrayGet { kind, dst, array, index } => {
                let (class, address) = self.element(frame, array, index)?;
                let bits = self.memory.load(address, self[class].element_width());
                let value = match kind {
                    ValueKind::Byte => i32::from(bits as i8).bits(),
                    ValueKind::Short => i32::from(bits as i16).bits(),
                    _ => bits,
                };
                (dst, category(kind), value)
            }
            Insn::FieldGet { kind, dst, object, field } => {
                let object = object.map(|reg| self.word(frame, reg));
                (dst, category(kind), self.get_field(method, field, object, category(kind))?)
            }
            Insn::Compare { op, ty, dst, a, b } => {
                let [a, b] = [a, b].map(|reg| self.read(frame, number(ty), reg));
                (dst, Single, arithmetic::compare(op, ty, a, b))
            }
            Insn::Unary { op, ty, dst, src } => {
                let value = arithmetic::unary(op, ty, self.read(frame, number(ty), src));
                (dst, number(op.result(ty)), value)
            }
            Insn::Binary { op, ty, dst, a, b } => {
                let (a, b) = (
                    self.read(frame, number(ty), a),
                    self.read(frame, number(op.right_type(ty)), b),
                );
                (
                    dst,
                    number(ty),
                    arithmetic::binary(op, ty, a, b).ok_or_else(|| self.throw_division())?,
                )
            }
            Insn::BinaryLit { op, dst, a, literal } => {
                let (a, b) = (self.read(frame, Single, a), literal.bits());
                let (a, b) = if op == BinaryOp::Sub { (b, a) } else { (a, b) };
                let value = arithmetic::binary(op, NumType::Int, a, b);
                (dst, Single, value.ok_or_else(|| self.throw_division())?)
            }
            _ => return self.effect(frame, insn),
        };
        let slots = &mut self.interpreter.0[frame.base + usize::from(dst)..];
        slots[0] = u64::from(value as u32) | if kind == Object { REFERENCE } else { 0 };
        if kind == Wide {
            slots[1] = value >> 32;
        }
        Ok(Step::Next)
    }

    /// Executes an instruction that writes no register.
    #[inline]
    fn effect(&mut self, frame: &mut Frame<'a>, insn: Insn) -> Run<Step> {
        let method = frame.method;
        let malformed = || Check::Load.fails(format!("cannot interpret {insn:?}"));
        match insn {
            Insn::Nop => {}
            Insn::ReturnVoid | Insn::ReturnVoidBarrier => return Ok(Step::Return(0)),
            Insn::Return { kind, src } => return Ok(Step::Return(self.read(frame, kind, src))),
            Insn::Throw { exception } => return Err(self.throw_object(self.word(frame, exception))),
            Insn::Goto { target } => return Ok(Step::Jump(target)),
            Insn::If { cond, a, b, target } => {
                let (a, b) = (self.word(frame, a), b.map_or(0, |b| self.word(frame, b)));
                if arithmetic::holds(cond, a as i32, b as i32) {
                    return Ok(Step::Jump(target));
                }
            }
            Insn::Switch { packed, value, payload } => {
                let table =
                    frame.code.switch_table(frame.pc, payload, packed).ok_or_else(malformed)?;
                let value = self.word(frame, value) as i32;
                let case = table.cases().find(|&(key, _)| key == value);
                return Ok(case.map_or(Step::Next, |(_, target)| Step::Jump(target)));
            }
            Insn::MonitorEnter { object } => {
                self.non_null(frame, object).and_then(|o| self.lock(o))?
            }
            Insn::MonitorExit { object } => {
                self.non_null(frame, object).and_then(|o| self.unlock(o))?
            }
            Insn::CheckCast { object, ty } => {
                let (target, object) =
                    (self.resolve_accessible_type(method, ty)?, self.word(frame, object));
                if object != 0 {
                    self.check_cast(self.class_of(object)?, target)?;
                }
            }
            Insn::FilledNewArray { ty, args } => {
                let class = self.resolve_accessible_type(method, ty)?;
                let array = self.new_array(class, args.len() as i32, Lifetime::Mortal)?;
                for (index, word) in (0..).zip(self.words(frame, args)) {
                    self.set_reference(self.element_address(array, class, index), 0, word);
                }
                frame.result = array.bits();
            }
            Insn::FillArrayData { array, payload } => {
                let data = frame.code.array_data(payload).ok_or_else(malformed)?;
                self.fill_array(self.word(frame, array), data.payload)?;
            }
            Insn::ArrayPut { kind, src, array, index } => {
                let (class, address) = self.element(frame, array, index)?;
                let value = self.read(frame, category(kind), src);
                if kind == ValueKind::Object && value != 0 {
                    self.check_store(value as u32, class)?;
                    self.set_reference(address, 0, value as u32);
                } else {
                    self.memory.store(address, self[class].element_width(), value);
                }
            }
            Insn::FieldPut { kind, src, object, field } => {
                let (kind, object) = (category(kind), object.map(|reg| self.word(frame, reg)));
                self.put_field(method, field, object, kind, self.read(frame, kind, src))?;
            }
            Insn::Invoke { kind, method: index, args } => {
                let words = self.words(frame, args);
                let receiver = if kind == InvokeKind::Static { 0 } else { words[0] };
                let callee = self.find_callee(method, index, kind, receiver)?;
                frame.result = self.invoke(callee, &words)?;
            }
            _ => return Err(malformed()),
        }
        Ok(Step::Next)
    }
}
