//! The exceptions that the runtime raises, and their stack traces.

use std::fmt::Display;

use art_abi::layout::array;
use frontend_dex::dex::Insn;

use super::Lifetime;
use crate::classes::{ClassId, MethodId};
use crate::fault::{Check, Run, Stop};
use crate::vm::{Activation, Vm};

// The fields of the core library's `Throwable`.
const CAUSE: i32 = 8;
const MESSAGE: i32 = 12;
const STACK_STATE: i32 = 16;

impl Vm<'_> {
    /// Raises the `java.lang` exception with this simple name. No constructor runs.
    pub fn throw(&mut self, name: &str, message: impl Display) -> Stop {
        self.throw_caused(name, message, 0)
    }

    pub fn throw_caused(&mut self, name: &str, message: impl Display, cause: u32) -> Stop {
        let mut create = || {
            let class = self.core_class(&format!("Ljava/lang/{name};"))?;
            let exception = self.new_object(class)?;
            let (message, stack) = (self.new_text(&message.to_string())?, self.capture_stack()?);
            for (offset, value) in [(CAUSE, cause), (MESSAGE, message), (STACK_STATE, stack)] {
                self.set_reference(exception, offset, value);
            }
            Ok(exception)
        };
        create().map_or_else(|stop| stop, Stop::Throw)
    }

    /// Each frame's method and dex pc, innermost first.
    fn backtrace(&self) -> impl Iterator<Item = Run<(MethodId, u32)>> {
        self.activations.iter().rev().flat_map(|activation| {
            let (interpreted, call) = match activation {
                &Activation::Interpreted { method, pc } => (Some(Ok((method, pc))), None),
                Activation::Compiled(call) => (None, Some(call)),
            };
            let frames = call.into_iter().flat_map(|call| self.frames(call));
            frames.map(|frame| frame.map(|frame| (frame.method, frame.dex_pc))).chain(interpreted)
        })
    }

    /// The backtrace as an `int[]`, less the frames that construct the exception.
    pub fn capture_stack(&mut self) -> Run<u32> {
        let (throwable, ints) = (self.core_class("Ljava/lang/Throwable;")?, self.core_class("[I")?);
        let frames = self.backtrace().collect::<Run<Vec<_>>>()?.into_iter();
        let frames =
            frames.skip_while(|&(method, _)| self.is_assignable(self[method].class, throwable));
        // The interpreter has no frame for a native method, so traces list none.
        let frames = frames.filter(|&(method, _)| !self[method].flags.is_native());
        let words = Vec::from_iter(frames.flat_map(|(method, pc)| [self[method].address, pc]));
        let state = self.new_array(ints, words.len() as i32, Lifetime::Mortal)?;
        for (index, word) in (0..).zip(words) {
            self.memory.set(state, array::element(index), word);
        }
        Ok(state)
    }

    /// Like the real runtime, this describes the instruction that the innermost frame is at.
    pub fn throw_null_pointer(&mut self) -> Stop {
        let innermost = self.backtrace().next();
        let (method, pc) = match innermost {
            Some(Ok(frame)) => frame,
            Some(Err(stop)) => return stop,
            None => return Check::Frame.fails("a null check failed outside any frame"),
        };
        let dex = self.dex_of(method);
        let message = match self[method].instruction(pc) {
            Some(Insn::Invoke { method, .. }) => format!("invoke {}", dex.java_method(method)),
            Some(Insn::FieldGet { field, .. }) => format!("read from {}", dex.java_field(field)),
            Some(Insn::FieldPut { field, .. }) => format!("write to {}", dex.java_field(field)),
            Some(Insn::ArrayGet { .. }) => "read from an array".into(),
            Some(Insn::ArrayPut { .. } | Insn::FillArrayData { .. }) => "write to an array".into(),
            Some(Insn::ArrayLength { .. }) => "get the length of an array".into(),
            Some(Insn::MonitorEnter { .. } | Insn::MonitorExit { .. }) => "synchronize".into(),
            Some(Insn::Throw { .. }) => "throw".into(),
            other => return Check::Tables.fails(format!("a null check is mapped to {other:?}")),
        };
        self.throw("NullPointerException", format!("Attempt to {message} with a null reference"))
    }

    pub fn throw_bounds(&mut self, index: i32, length: i32) -> Stop {
        self.throw("ArrayIndexOutOfBoundsException", format!("length={length}; index={index}"))
    }

    pub fn throw_division(&mut self) -> Stop {
        self.throw("ArithmeticException", "divide by zero")
    }

    pub fn throw_stack_overflow(&mut self) -> Stop {
        self.throw("StackOverflowError", "stack size 256KB")
    }

    /// What a `throw` of this reference raises.
    pub fn throw_object(&mut self, exception: u32) -> Stop {
        match exception {
            0 => self.throw("NullPointerException", "throw with null exception"),
            _ => Stop::Throw(exception),
        }
    }

    pub fn check_cast(&mut self, class: ClassId, target: ClassId) -> Run<()> {
        self.require_assignable(class, target, "ClassCastException", "cannot be cast to")
    }

    /// Checks that `value`, which is not null, may be stored in an array of class `array`.
    pub fn check_store(&mut self, value: u32, array: ClassId) -> Run<()> {
        let component = self[array].component;
        let component = component.ok_or_else(|| Check::Entrypoint.fails("not an array class"))?;
        let relation = "cannot be stored in an array of";
        self.require_assignable(self.class_of(value)?, component, "ArrayStoreException", relation)
    }

    fn require_assignable(
        &mut self,
        from: ClassId,
        to: ClassId,
        error: &str,
        relation: &str,
    ) -> Run<()> {
        if self.is_assignable(from, to) {
            return Ok(());
        }
        Err(self.throw(
            error,
            format!("{} {relation} {}", self[from].java_name(), self[to].java_name()),
        ))
    }

    /// The dex pc of the handler that catches `exception` at `pc`, if `method` has one.
    pub fn find_handler(&mut self, method: MethodId, pc: u32, exception: u32) -> Run<Option<u32>> {
        let class = self.class_of(exception)?;
        let Some(code) = self[method].code else { return Ok(None) };
        for handler in code.try_at(pc).into_iter().flat_map(|range| code.handlers(range.handlers)) {
            let catches = match handler.ty {
                None => true,
                Some(ty) => {
                    let caught = self.find_class(self.dex_of(method).descriptor(ty))?;
                    caught.is_some_and(|caught| self.is_assignable(class, caught))
                }
            };
            if catches {
                return Ok(Some(handler.pc));
            }
        }
        Ok(None)
    }
}
