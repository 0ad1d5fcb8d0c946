//! What each instruction needs of the registers, and what it leaves in them.

use super::checker::{Checked, Checker, Pass};
use super::types::{Fits, Ty};
use super::{Catch, Severity};
use crate::dex::{BinaryOp, Category, Cond, Insn, NumType, Reg, TypeIdx, UnaryOp};
use crate::link::ClassId;

const MAX_LOCKS: u8 = 32;

fn is_of(ty: Ty, kind: Category) -> bool {
    match kind {
        Category::Single => ty.is_single(),
        Category::Wide => ty.high_half().is_some(),
        Category::Object => ty.is_reference_or_null(),
    }
}

fn describe(kind: Category) -> &'static str {
    match kind {
        Category::Single => "an int or float",
        Category::Wide => "a long or double",
        Category::Object => "a reference",
    }
}

fn is_bitwise(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
}

fn boot_class(class: Option<ClassId>) -> Ty {
    class.map_or(Ty::Unknown, Ty::Ref)
}

impl Checker<'_> {
    /// `is_target` says whether something jumps to the instruction.
    #[inline(always)]
    pub fn transfer(&mut self, insn: &Insn, is_target: bool) -> Checked {
        use Insn::*;
        let world = self.scope.world;
        match *insn {
            Nop | Goto { .. } => {}
            Payload | Unsupported { .. } => return self.reject("control reaches a table of data"),
            Move { kind, dst, src } => self.copy(kind, dst, src)?,
            MoveResult { kind, dst } => self.move_result(kind, dst, is_target)?,
            MoveException { .. } if !is_target => {
                return self.reject("control reaches move-exception without an exception");
            }
            MoveException { dst } => {
                let caught = self.caught_type()?;
                self.set(dst, caught);
            }
            ReturnVoid => self.leave(None)?,
            Return { kind, src } => self.leave(Some((kind, src)))?,
            ReturnVoidBarrier => {
                if !self.method.flags.is_constructor() || self.method.flags.is_static() {
                    return self.reject("return-void-barrier belongs in a constructor");
                }
                self.check_unlocked()?;
                if self.scope.file.method_shorty(self.method.idx).first() != Some(&b'V') {
                    return Err(self.stop(Severity::Doubt, "the constructor must return a value"));
                }
            }
            Const { dst, value } => self.set(dst, Ty::constant(value)),
            ConstWide { dst, .. } => self.set(dst, Ty::ConstLow),
            ConstString { dst, .. } => self.set(dst, boot_class(world.string_class())),
            ConstClass { dst, ty } => {
                self.named_type(ty)?;
                self.set(dst, boot_class(world.class_class()));
            }
            MonitorEnter { object } => self.change_lock_depth(object, 1)?,
            MonitorExit { object } => self.change_lock_depth(object, -1)?,
            CheckCast { object, ty } => {
                let tested = self.type_test(object, ty)?;
                self.set(object, tested);
            }
            InstanceOf { dst, object, ty } => {
                self.type_test(object, ty)?;
                self.set(dst, Ty::BOOLEAN);
            }
            NewInstance { dst, ty } => self.new_instance(dst, ty)?,
            Throw { exception } => {
                self.unjudged(|this| this.expect(exception, boot_class(world.throwable_class())))?;
            }
            Switch { value, .. } => drop(self.int(value)?),
            If { cond, a, b, .. } => self.condition(cond, a, b)?,
            Compare { ty, dst, a, b, .. } => {
                self.number(a, ty)?;
                self.number(b, ty)?;
                self.set(dst, Ty::INT);
            }
            Unary { op, ty, dst, src } => {
                self.number(src, ty)?;
                let result = match op {
                    UnaryOp::ToByte => Ty::Int(Fits::BYTE),
                    UnaryOp::ToChar => Ty::Int(Fits::CHAR),
                    UnaryOp::ToShort => Ty::Int(Fits::SHORT),
                    _ => Ty::number(op.result(ty)),
                };
                self.set(dst, result);
            }
            Binary { op, ty, dst, a, b } => {
                let (a, b) = (self.number(a, ty)?, self.number(b, op.right_type(ty))?);
                let boolean = is_bitwise(op) && a.is_boolean() && b.is_boolean();
                self.set(dst, if boolean { Ty::BOOLEAN } else { Ty::number(ty) });
            }
            BinaryLit { op, dst, a, literal } => {
                let boolean =
                    self.int(a)?.is_boolean() && is_bitwise(op) && matches!(literal, 0 | 1);
                self.set(dst, if boolean { Ty::BOOLEAN } else { Ty::INT });
            }
            ArrayLength { dst, array } => self.array_length(dst, array)?,
            NewArray { dst, length, ty } => {
                let array = self.named_type(ty)?;
                self.int(length)?;
                self.set(dst, array);
            }
            FilledNewArray { ty, args } => self.filled_new_array(ty, args)?,
            FillArrayData { array, payload } => self.fill_array(array, payload)?,
            ArrayGet { kind, dst, array, index } => self.array_get(kind, dst, array, index)?,
            ArrayPut { kind, src, array, index } => self.array_put(kind, src, array, index)?,
            FieldGet { kind, dst, object, field } => self.field_get(kind, dst, object, field)?,
            FieldPut { kind, src, object, field } => self.field_put(kind, src, object, field)?,
            Invoke { kind, method, args } => self.invoke(kind, method, args)?,
        }
        Ok(())
    }

    #[inline]
    fn number(&self, reg: Reg, ty: NumType) -> Checked<Ty> {
        let (held, needed) = (self.get(reg), Ty::number(ty));
        if !held.is_usable_as(needed) {
            return self.misused(reg, self.scope.describe(needed));
        }
        self.pair(reg, held).map(|()| held)
    }

    #[inline]
    fn copy(&mut self, kind: Category, dst: Reg, src: Reg) -> Checked {
        let ty = self.get(src);
        if !is_of(ty, kind) {
            let is_soft = ty == Ty::Conflict && kind != Category::Wide;
            let severity = if is_soft { Severity::Doubt } else { Severity::Hard };
            return Err(self.stop(severity, self.mismatch(src, describe(kind))));
        }
        self.pair(src, ty)?;
        self.set(dst, ty);
        Ok(())
    }

    fn move_result(&mut self, kind: Category, dst: Reg, is_target: bool) -> Checked {
        let scope = self.scope;
        let ty = match self.at.checked_sub(1).map(|before| self.insn(before)) {
            Some(Insn::Invoke { method, .. }) => {
                scope.declared(scope.file.method_proto(method).return_type)
            }
            Some(Insn::FilledNewArray { ty, .. }) => scope.declared(ty),
            _ => return self.reject("no call comes just before it"),
        };
        if ty == Ty::Conflict {
            return self.reject("the call before it returns nothing");
        } else if !is_of(ty, kind) {
            let (result, opcode, needed) = (scope.describe(ty), self.opcode(), describe(kind));
            return self
                .reject(format_args!("the result is {result}, but {opcode} needs {needed}"));
        }
        self.set(dst, ty);
        if is_target {
            return Err(self.stop(Severity::Doubt, "a jump to it bypasses the call"));
        }
        Ok(())
    }

    /// What the catches that lead to this instruction have in common.
    fn caught_type(&mut self) -> Checked<Ty> {
        let (scope, catches, pc) = (self.scope, self.catches, self.pcs[self.at]);
        let throwable = boot_class(scope.world.throwable_class());
        let first = self.scratch.scan.by_handler.partition_point(|&i| catches[i as usize].pc < pc);
        let mut common = None;
        for position in first..catches.len() {
            let Catch { ty, pc: handler, .. } =
                catches[self.scratch.scan.by_handler[position] as usize];
            if handler != pc {
                break;
            }
            self.steps += 1;
            let Some(ty) = ty else {
                common = Some(throwable);
                continue;
            };
            let caught = self.named_type(ty)?;
            if !caught.is_reference() {
                return Err(self.stop(Severity::Doubt, "it catches a primitive type"));
            }
            // The device looks at the types only where there are several.
            let joined =
                common.filter(|&old| old != caught).map_or(caught, |old| scope.join(old, caught));
            if common.is_some() && !scope.is_assignable(joined, throwable) {
                let severity =
                    if scope.is_unresolved(joined) { Severity::Linkage } else { Severity::Doubt };
                let joined = scope.describe(joined);
                self.defer(
                    severity,
                    format_args!("it catches {joined}, which may be no Throwable"),
                );
            }
            common = Some(joined);
        }
        match common {
            Some(ty) if self.at > 0 => Ok(ty),
            _ => {
                Err(self
                    .stop(Severity::Doubt, "control reaches move-exception without an exception"))
            }
        }
    }

    fn check_unlocked(&self) -> Checked {
        if self.locks > 0 { self.reject("it returns while a monitor is held") } else { Ok(()) }
    }

    /// Checks a return, of the value in a register or of nothing.
    fn leave(&mut self, value: Option<(Category, Reg)>) -> Checked {
        let (scope, flags) = (self.scope, self.method.flags);
        self.check_unlocked()?;
        // The device clears the unused registers on each edge into a return. So it sees an
        // unconstructed receiver only where the return is the first instruction.
        if self.at == 0
            && !flags.is_static()
            && self.get(self.code.registers - self.code.ins) == Ty::FreshThis
        {
            return Err(
                self.stop(Severity::Doubt, "the constructor returns without calling another")
            );
        }
        let result = scope.file.method_proto(self.method.idx).return_type;
        let declared = scope.declared(result);
        let src = match value {
            None if declared == Ty::Conflict => return Ok(()),
            Some((kind, src)) if is_of(declared, kind) => src,
            _ => {
                let (opcode, result) = (self.opcode(), scope.file.java_type(result));
                return self.reject(format_args!("{opcode} in a method that returns {result}"));
            }
        };
        let held = self.get(src);
        if !declared.is_reference() {
            // The device lets these be returned as a narrower type.
            let truncates = held == Ty::INT && declared.is_integral()
                || held == Ty::Int(Fits::BYTE) && declared == Ty::BOOLEAN;
            self.expect(src, if truncates { held } else { declared })?;
        } else if held.is_fresh() {
            self.defer(Severity::Doubt, self.mismatch(src, "a constructed object"));
        } else if scope.is_unresolved(declared) || scope.is_unresolved(held) {
            self.unjudged(|this| this.expect(src, declared))?;
        } else if !held.is_reference_or_null() || !scope.is_assignable(held, declared) {
            return self.misused(src, scope.describe(declared));
        }
        Ok(())
    }

    fn change_lock_depth(&mut self, object: Reg, change: i8) -> Checked {
        self.reference(object)?;
        if self.pass != Pass::Typing {
            self.locks = match self.locks.checked_add_signed(change) {
                Some(locks @ ..=MAX_LOCKS) => locks,
                Some(_) => {
                    return self.reject(format_args!("more than {MAX_LOCKS} monitors are held"));
                }
                None => return self.reject("no monitor is held here"),
            };
        }
        Ok(())
    }

    fn type_test(&mut self, object: Reg, ty: TypeIdx) -> Checked<Ty> {
        let tested = self.named_type(ty)?;
        if !tested.is_reference() {
            return self.reject(format_args!("{} is not a class", self.scope.describe(tested)));
        }
        self.note_class(self.reference(object)?);
        Ok(tested)
    }

    fn new_instance(&mut self, dst: Reg, ty: TypeIdx) -> Checked {
        let scope = self.scope;
        let class = scope.class_of(self.named_type(ty)?).and_then(|id| scope.world.class(id));
        if class.is_some_and(|class| !class.is_instantiable()) {
            self.defer(Severity::Linkage, format_args!("{} is abstract", scope.file.java_type(ty)));
        }
        // An object from an earlier turn of a loop must not be taken for the new one.
        let fresh = Ty::Fresh(self.at as u32);
        self.replace_fresh(fresh, Ty::Conflict);
        self.set(dst, fresh);
        Ok(())
    }

    #[inline]
    fn condition(&self, cond: Cond, a: Reg, b: Option<Reg>) -> Checked {
        let (x, y) = (self.get(a), b.map_or(Ty::Zero, |b| self.get(b)));
        let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
        if x.is_integral() && y.is_integral()
            || is_equality && x.is_reference_or_null() && y.is_reference_or_null()
        {
            return Ok(());
        }
        let either = if is_equality { "an int or a reference" } else { "int" };
        match b {
            Some(b) if x == Ty::Zero => self.misused(b, either),
            Some(b) if x.is_integral() => self.misused(b, "int"),
            Some(b) if x.is_reference() && is_equality => self.misused(b, "a reference"),
            _ => self.misused(a, either),
        }
    }
}
