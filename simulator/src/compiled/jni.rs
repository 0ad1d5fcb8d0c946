//! The C side of a JNI stub: the runtime's transitions, and the native function itself.
//!
//! The function reads its arguments by the processor's C convention, and then does what the
//! interpreter does for the same native method. Each of the three calls may collect.

use art_abi::layout::{sirt, thread};
use art_abi::{Entrypoint, Isa};

use super::Call;
use crate::classes::MethodId;
use crate::cpu::{RETURN_FLOAT, Registers, WIDE_JUNK};
use crate::fault::{Check, Run, Stop};
use crate::interpreter::Words;
use crate::interpreter::arithmetic::wide;
use crate::memory::{FLOAT_RESULT, JNI_ENV, JUNK, THREAD};
use crate::vm::{Activation, Vm};

/// What the first transition gives, and the last must be given.
const COOKIE: u32 = 0xc00c_1e00;
/// The local reference by which the function returns an object.
const LOCAL_REFERENCE: u32 = 0x10ca_1001;

/// Reads the arguments of a C function.
struct Arguments {
    registers: Registers,
    next: usize,
}

impl Vm<'_> {
    fn next_word(&self, arguments: &mut Arguments) -> u32 {
        let in_registers = match self.isa() {
            Isa::Thumb2 => 4,
            Isa::X86 => 0,
        };
        arguments.next += 1;
        match (arguments.next - 1).checked_sub(in_registers) {
            None => arguments.registers.core[arguments.next - 1],
            Some(index) => self.memory.get(arguments.registers.sp, 4 * index as i32),
        }
    }

    fn expect_word(&self, arguments: &mut Arguments, expected: u32, what: &str) -> Run<()> {
        if self.next_word(arguments) == expected {
            return Ok(());
        }
        Err(Check::Entrypoint.fails(format!("a JNI stub did not pass {what}")))
    }

    /// The object behind a handle, which must be null or lie in the stub's own table.
    fn next_object(&self, arguments: &mut Arguments) -> Run<u32> {
        let (handle, table) =
            (self.next_word(arguments), self.memory.get(THREAD, thread::TOP_SIRT));
        let first = table + sirt::REFERENCES as u32;
        let entries = first..first + 4 * self.memory.get(table, sirt::COUNT);
        match handle {
            0 => Ok(0),
            _ if entries.contains(&handle) && self.memory.get(handle, 0) != 0 => {
                Ok(self.memory.get(handle, 0))
            }
            _ => Err(Check::Entrypoint.fails(format!("{handle:#x} is not an object's handle"))),
        }
    }

    /// Runs `work` as C code under the frame that the stub has put in the thread, and leaves its
    /// result as C would.
    fn as_c_function(
        &mut self,
        call: Call,
        work: impl FnOnce(&mut Self, &mut Arguments) -> Run<u64>,
    ) -> Run<Registers> {
        let [sp, pc] = [thread::TOP_FRAME, thread::TOP_PC].map(|it| self.memory.get(THREAD, it));
        let top = Registers { core: [JUNK; 13], sp, pc, ..call.registers };
        self.activations.push(Activation::Compiled(Box::new(Call { registers: top, ..call })));
        let mut arguments = Arguments { registers: call.registers, next: 0 };
        let result = self.safepoint().and_then(|()| work(self, &mut arguments));
        self.activations.pop();

        let (mut registers, result) = (call.registers, result?);
        self.clobber_as_c(&mut registers);
        let [low, high] = self.isa().convention().results.map(usize::from);
        (registers.core[low], registers.core[high]) = (result as u32, (result >> 32) as u32);
        Ok(registers)
    }

    /// Serves one of the transitions, unless `entrypoint` is something else.
    pub(super) fn jni_transition(
        &mut self,
        entrypoint: Entrypoint,
        call: Call,
    ) -> Option<Run<Registers>> {
        use Entrypoint::*;
        let locks = matches!(
            entrypoint,
            JniMethodStartSynchronized
                | JniMethodEndSynchronized
                | JniMethodEndWithReferenceSynchronized
        );
        Some(match entrypoint {
            JniMethodStart | JniMethodStartSynchronized => {
                self.as_c_function(call, |vm, arguments| {
                    if locks {
                        vm.lock(vm.next_object(arguments)?)?;
                    }
                    vm.expect_word(arguments, THREAD, "the thread")?;
                    Ok(wide(COOKIE, JUNK))
                })
            }
            JniMethodEnd | JniMethodEndSynchronized => self.as_c_function(call, |vm, arguments| {
                vm.leave_native_code(arguments, locks).map(|()| WIDE_JUNK)
            }),
            JniMethodEndWithReference | JniMethodEndWithReferenceSynchronized => self
                .as_c_function(call, |vm, arguments| {
                    let object = vm.handles.pop().expect("the function has left its result");
                    let handle = if object == 0 { 0 } else { LOCAL_REFERENCE };
                    vm.expect_word(arguments, handle, "the result")?;
                    vm.leave_native_code(arguments, locks).map(|()| wide(object, JUNK))
                }),
            _ => return None,
        })
    }

    fn leave_native_code(&mut self, arguments: &mut Arguments, unlocks: bool) -> Run<()> {
        self.expect_word(arguments, COOKIE, "the cookie")?;
        if unlocks {
            self.unlock(self.next_object(arguments)?)?;
        }
        let table = self.memory.get(THREAD, thread::TOP_SIRT);
        self.memory.set(THREAD, thread::TOP_SIRT, self.memory.get(table, sirt::LINK));
        self.expect_word(arguments, THREAD, "the thread")
    }

    /// Serves the call of a native function. Gives the registers to go on with, and any code that
    /// finishes the call.
    pub(super) fn native_function(&mut self, call: Call) -> Run<(Registers, Option<u32>)> {
        self.begin_call(&call.registers)?;
        let frame = self.memory.get(THREAD, thread::TOP_FRAME);
        let method = self.method_from(self.memory.get(frame, 0))?;
        let (letter, mut bits) = (self[method].shorty[0], 0);
        let mut registers = self.as_c_function(call, |vm, arguments| {
            let words = vm.native_arguments(method, arguments)?;
            bits = match vm.call_without_code(method, &words) {
                Err(Stop::Throw(exception)) => {
                    vm.memory.set(THREAD, thread::EXCEPTION, exception);
                    0
                }
                result => result?,
            };
            Ok(vm.as_c_result(letter, bits))
        })?;
        // A call from within the function has put its own frames in the thread.
        self.memory.set(THREAD, thread::TOP_FRAME, frame);
        let returns_on_x87_stack = match self.isa() {
            Isa::Thumb2 => false,
            Isa::X86 => true,
        };
        if returns_on_x87_stack && matches!(letter, b'F' | b'D') {
            if letter == b'F' {
                bits = f64::from(f32::from_bits(bits as u32)).to_bits();
            }
            self.memory.store(FLOAT_RESULT, 8, bits);
            self.clobber_as_c(&mut registers);
            return Ok((registers, Some(RETURN_FLOAT)));
        }
        Ok((registers, None))
    }

    /// The managed argument words, from the C ones.
    fn native_arguments(&self, method: MethodId, arguments: &mut Arguments) -> Run<Words> {
        self.expect_word(arguments, JNI_ENV, "the environment")?;
        let mut words = Words::from(&[self.next_object(arguments)?]);
        if self[method].flags.is_static() && words.pop() != Some(self[self[method].class].address) {
            return Err(Check::Entrypoint.fails("a JNI stub did not pass the class"));
        }
        for letter in &self[method].shorty[1..] {
            match letter {
                b'L' => words.push(self.next_object(arguments)?),
                b'J' | b'D' => {
                    if self.isa().convention().c_aligns_wide {
                        arguments.next = arguments.next.next_multiple_of(2);
                    }
                    words.extend([self.next_word(arguments), self.next_word(arguments)]);
                }
                _ => words.push(self.next_word(arguments)),
            }
        }
        Ok(words)
    }

    /// Only the bits of the result's own type are defined.
    fn as_c_result(&mut self, letter: u8, bits: u64) -> u64 {
        let defined = match letter {
            b'V' => 0,
            b'Z' | b'B' => 0xff,
            b'C' | b'S' => 0xffff,
            b'J' | b'D' => u64::MAX,
            b'L' => {
                self.handles.push(bits as u32);
                return wide(if bits == 0 { 0 } else { LOCAL_REFERENCE }, JUNK);
            }
            _ => u32::MAX.into(),
        };
        bits & defined | WIDE_JUNK & !defined
    }
}
