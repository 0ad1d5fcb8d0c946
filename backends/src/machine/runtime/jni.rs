//! JNI stubs: the code through which a managed caller reaches a native method's C function.
//!
//! Android 4.4 has no generic trampoline, so each native method needs one. It goes through these steps:
//!
//! 1. Build a frame that saves every callee-saved register, where the collector will look for the
//!    callers' roots.
//! 2. Put the reference arguments in a table in the frame (the runtime's "SIRT"), and link that to the
//!    thread. C gets the addresses of its entries, as *handles*.
//! 3. Tell the runtime that the thread leaves managed code. From here on the collector may run.
//! 4. Call the C function, with the arguments rearranged for its convention.
//! 5. Tell the runtime that the thread is back, which unlinks the table and unwraps a handle.
//! 6. Throw any pending exception, or return.

use art_abi::Entrypoint;
use art_abi::code::CompiledMethod;
use art_abi::layout::{method, sirt, thread};
use ir::{Cond, Type, Width};

use super::frame::{FRAME_ALIGNMENT, declare};
use super::stubs::{branch_on_zero, copy};
use crate::machine::{Address, Buffer, Callee, Processor, core};
use crate::{FrameShape, Stub};

/// What a JNI stub depends on.
#[derive(Clone, Copy, Debug)]
pub struct NativeMethod<'a> {
    /// The result's type, then the parameters', a letter each.
    pub shorty: &'a [u8],
    /// Whether the method has no receiver.
    pub is_static: bool,
    /// Whether the method holds a monitor while it runs.
    pub is_synchronized: bool,
}

/// Where the runtime expects the frame's reference table.
const SIRT: i32 = 4;

/// A word that a C function takes.
#[derive(Clone, Copy)]
enum CWord {
    Thread,
    /// The `JNIEnv*`.
    Environment,
    Register(u8),
    /// The word at this offset in the frame.
    Frame(i32),
    /// The handle of the reference at this offset in the frame, or null for null.
    Handle(i32),
    Padding,
}

struct Jni<'a, P: Processor> {
    out: &'a mut Buffer<P::Jump>,
    /// How far the stack pointer is below the frame.
    below: i32,
}

/// The type that a letter of a shorty stands for, and how many of its bits C defines.
fn value_type(letter: u8) -> (Type, Width) {
    match letter {
        b'V' => (Type::Void, Width::W32),
        b'Z' => (Type::I32, Width::U8),
        b'B' => (Type::I32, Width::I8),
        b'C' => (Type::I32, Width::U16),
        b'S' => (Type::I32, Width::I16),
        b'I' => (Type::I32, Width::W32),
        b'F' => (Type::F32, Width::W32),
        b'J' => (Type::I64, Width::W64),
        b'D' => (Type::F64, Width::W64),
        _ => (Type::Ref, Width::W32),
    }
}

pub(crate) fn generate<P: Processor>(
    out: &mut Buffer<P::Jump>,
    native: NativeMethod<'_>,
) -> CompiledMethod<Stub> {
    out.reset(0);
    let (result, width) = value_type(native.shorty[0]);
    let receiver = (!native.is_static).then_some(Type::Ref);
    let params: Vec<Type> =
        receiver.into_iter().chain(native.shorty[1..].iter().map(|&l| value_type(l).0)).collect();
    let references =
        params.iter().filter(|&&ty| ty == Type::Ref).count() as i32 + i32::from(native.is_static);
    let mut shape =
        FrameShape { core: P::CONVENTION.callee_saved, walkable: true, ..FrameShape::default() };
    shape.size = ((SIRT + sirt::REFERENCES + 4 * references) as u32 + 4 * shape.saved_words())
        .next_multiple_of(FRAME_ALIGNMENT);
    P::build_frame(out, shape);

    let [a0, a1, ..] = P::CONVENTION.arguments;
    // These hold the `Method*`, what step 3 returns for step 5, and later the result's two words.
    let [own, cookie, high] =
        *P::CALLEE_SAVED.first_chunk().expect("three registers survive calls");
    let home = |word: u32| (shape.size + 4 * word) as i32;
    let words: u32 = params.iter().map(|ty| ty.words()).sum();
    for (word, &reg) in (1..=words).zip(&P::CONVENTION.arguments[1..]) {
        P::store(out, core(reg), Type::I32, Address::Stack(home(word)));
    }
    copy::<P>(out, own, a0);

    // Fill the table, and list the C function's arguments.
    let mut args = vec![CWord::Environment];
    let (mut entry, mut word) = (SIRT + sirt::REFERENCES, 1);
    let mut add_reference = |out: &mut Buffer<P::Jump>, from: Address| {
        P::load(out, core(a1), Type::Ref, from);
        P::store(out, core(a1), Type::Ref, Address::Stack(entry));
        entry += 4;
        CWord::Handle(entry - 4)
    };
    if native.is_static {
        args.push(add_reference(out, Address::Register(own, method::DECLARING_CLASS)));
    }
    for ty in params {
        if ty.words() == 2 && P::CONVENTION.c_aligns_wide && args.len() % 2 == 1 {
            args.push(CWord::Padding);
        }
        match ty {
            Type::Ref => args.push(add_reference(out, Address::Stack(home(word)))),
            _ => args.extend((word..word + ty.words()).map(|word| CWord::Frame(home(word)))),
        }
        word += ty.words();
    }
    link_frame::<P>(out, references);

    // The calls of the runtime take up to four words.
    let on_stack = args.len().max(4) - P::CONVENTION.c_argument_registers;
    let mut jni =
        Jni::<P> { out, below: (4 * on_stack as u32).next_multiple_of(FRAME_ALIGNMENT) as i32 };
    P::move_stack(jni.out, -jni.below);
    // The object to lock is the receiver or the class, which follows the environment.
    let lock = native.is_synchronized.then_some(args[1]);
    let start = if lock.is_some() {
        Entrypoint::JniMethodStartSynchronized
    } else {
        Entrypoint::JniMethodStart
    };
    jni.transition(start, lock);
    copy::<P>(jni.out, cookie, a0);
    jni.call(&args, Callee::Indirect(Address::Register(own, method::NATIVE_FUNCTION)));
    P::take_c_result(jni.out, result, width);

    let kept = [own, high].into_iter().zip(P::CONVENTION.results).take(result.words() as usize);
    kept.clone().for_each(|(saved, reg)| copy::<P>(jni.out, saved, reg));
    let handle = (result == Type::Ref).then_some(CWord::Register(own));
    let end = match (handle, lock) {
        (None, None) => Entrypoint::JniMethodEnd,
        (None, Some(_)) => Entrypoint::JniMethodEndSynchronized,
        (Some(_), None) => Entrypoint::JniMethodEndWithReference,
        (Some(_), Some(_)) => Entrypoint::JniMethodEndWithReferenceSynchronized,
    };
    jni.transition(end, handle.into_iter().chain([CWord::Register(cookie)]).chain(lock));
    P::move_stack(jni.out, jni.below);

    let throw = out.label();
    P::load(out, core(cookie), Type::Ref, Address::Thread(thread::EXCEPTION));
    branch_on_zero::<P>(out, Cond::Ne, cookie, throw);
    // A reference result is the one that the runtime has just returned.
    kept.filter(|_| handle.is_none()).for_each(|(saved, reg)| copy::<P>(out, reg, saved));
    if result.is_float() {
        P::give_float_result(out, result);
    }
    P::ret(out, shape, 2);
    out.bind(throw);
    copy::<P>(out, a0, cookie);
    P::call(out, Callee::Entrypoint(Entrypoint::DeliverException));

    CompiledMethod {
        code: out.finish(P::INSTRUCTION_ALIGNMENT),
        frame: declare::<P>(shape),
        safepoints: Vec::new(),
        handlers: Vec::new(),
        register_names: Vec::new(),
        roots: Vec::new(),
        extra_registers: 0,
        source_map: Vec::new(),
    }
}

/// Makes the frame the start of stack walks, and its reference table the newest.
fn link_frame<P: Processor>(out: &mut Buffer<P::Jump>, references: i32) {
    let scratch = P::CONVENTION.arguments[1];
    let store = |out: &mut Buffer<P::Jump>, to| P::store(out, core(scratch), Type::I32, to);
    P::set(out, scratch, references);
    store(out, Address::Stack(SIRT + sirt::COUNT));
    P::load(out, core(scratch), Type::I32, Address::Thread(thread::TOP_SIRT));
    store(out, Address::Stack(SIRT + sirt::LINK));
    P::stack_address(out, scratch, SIRT);
    store(out, Address::Thread(thread::TOP_SIRT));
    P::stack_address(out, scratch, 0);
    store(out, Address::Thread(thread::TOP_FRAME));
    P::set(out, scratch, 0);
    store(out, Address::Thread(thread::TOP_PC));
}

impl<P: Processor> Jni<'_, P> {
    /// Calls one of the runtime's transitions, which all take the thread last.
    fn transition(&mut self, slot: Entrypoint, args: impl IntoIterator<Item = CWord>) {
        let args: Vec<CWord> = args.into_iter().chain([CWord::Thread]).collect();
        self.call(&args, Callee::Entrypoint(slot));
    }

    fn call(&mut self, args: &[CWord], callee: Callee) {
        let registers = &P::CONVENTION.arguments[..P::CONVENTION.c_argument_registers];
        let scratch = P::CONVENTION.arguments[0];
        for (position, &word) in args.iter().skip(registers.len()).enumerate() {
            self.fetch(word, scratch);
            P::store(self.out, core(scratch), Type::I32, Address::Stack(4 * position as i32));
        }
        args.iter().zip(registers).for_each(|(&word, &reg)| self.fetch(word, reg));
        P::call(self.out, callee);
    }

    fn fetch(&mut self, word: CWord, to: u8) {
        match word {
            CWord::Thread => P::thread_address(self.out, to),
            CWord::Environment => {
                P::load(self.out, core(to), Type::I32, Address::Thread(thread::JNI_ENV))
            }
            CWord::Register(from) => copy::<P>(self.out, to, from),
            CWord::Frame(offset) => {
                P::load(self.out, core(to), Type::I32, Address::Stack(self.below + offset))
            }
            CWord::Handle(offset) => {
                let null = self.out.label();
                self.fetch(CWord::Frame(offset), to);
                branch_on_zero::<P>(self.out, Cond::Eq, to, null);
                P::stack_address(self.out, to, self.below + offset);
                self.out.bind(null);
            }
            CWord::Padding => {}
        }
    }
}
