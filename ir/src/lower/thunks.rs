//! The bodies of the shared thunks.

use art_abi::Entrypoint;
use art_abi::layout::{array, class, method, object, thread};

use super::calls::{cached_method, vtable_entry};
use super::classes::{CACHE_BIAS, cache_filled_by};
use super::floats::REGISTER_WORDS;
use super::{initialization, interfaces, routines};
use crate::{
    Block, Builder, CallCheck, Cond, Fence, Function, Header, Op, Region, Shape, Slot, Target,
    Thunk, Type, Value, Width,
};

/// Builds a thunk, unless it is one that needs a backend's own knowledge of registers.
pub(crate) fn build_thunk(thunk: Thunk, target: &crate::ThunkTarget, func: &mut Function) -> bool {
    func.reset(Header { thunk: Some(thunk.linkage()), ..Header::default() });
    let b = &mut Builder::new(func);
    match thunk {
        Thunk::Preserving(_) | Thunk::ResolveThenTest(..) | Thunk::Suspend(_) => return false,
        Thunk::ResolveThenInitialize(_) | Thunk::Poll | Thunk::CheckStack(_) => return false,
        Thunk::Initialize(vets) => initialization::initialize(b, vets),
        Thunk::RunInitializer(vets) => initialization::run_initializer(b, vets),
        Thunk::Trust(vets) => {
            let (index, done) = (word(b, 1), returning(b, None));
            initialization::trust(b, index, vets, done);
        }
        Thunk::CallC(_) | Thunk::SystemCall(_) | Thunk::JumpThrough(_) => return false,
        Thunk::ThreadAddress | Thunk::HookAddress(_) | Thunk::LeaveNative => return false,
        Thunk::Body(..) => unreachable!("it is compiled along with its first caller"),
        Thunk::Allocator(part) => part.build(b, target),
        Thunk::Runtime(entrypoint) => pass_on(b, Target::Runtime(entrypoint), None),
        Thunk::Allocate(entrypoint) => {
            let args = [word(b, 0), referrer(b), word(b, 1)];
            let is_array = !matches!(
                entrypoint,
                Entrypoint::AllocObject | Entrypoint::AllocObjectWithAccessCheck
            );
            tail(b, Target::Runtime(entrypoint), &args[..2 + usize::from(is_array)]);
        }
        // The runtime wants a type index, and a method of the file that the index belongs to.
        Thunk::AllocateInstance => {
            let class = b.argument(0, Type::Ref);
            let referrer = b.meta(class, &[class::DIRECT_METHODS, array::element(0)]);
            let args = [b.word(class, class::TYPE_INDEX), referrer];
            tail(b, Target::Runtime(Entrypoint::AllocObject), &args);
        }
        Thunk::Virtual(index) | Thunk::UncheckedVirtual(index) => {
            let receiver = check_receiver(b, thunk == Thunk::Virtual(index));
            let class = b.class_of(receiver);
            let callee = vtable_entry(b, class, index);
            pass_on(b, Target::Method, Some(callee));
        }
        Thunk::Super(index) => {
            let referrer = referrer(b);
            let parent = b.meta(referrer, &[method::DECLARING_CLASS, class::SUPER]);
            let callee = vtable_entry(b, parent, index);
            pass_on(b, Target::Method, Some(callee));
        }
        Thunk::UnresolvedSuper => unresolved_super(b),
        Thunk::Cached(check) => {
            call_checked(b, check, |b| cache_argument(b, method::RESOLVED_METHODS, 0))
        }
        Thunk::CachedAt(index, check) => call_checked(b, check, |b| {
            let referrer = referrer(b);
            cached_method(b, referrer, index)
        }),
        Thunk::Boot(address, check) => call_checked(b, check, |b| b.image_object(address)),
        Thunk::Direct(address, check) => {
            check_receiver(b, check == CallCheck::Receiver);
            let callee = b.image_object(address);
            pass_on(b, Target::Thunk(Thunk::Enter(address)), Some(callee));
        }
        Thunk::Enter(_) => {
            let callee = b.argument(0, Type::Ref);
            pass_on(b, Target::Method, Some(callee));
        }
        Thunk::CachedInterface(position, words) => {
            let wanted = cache_argument(b, method::RESOLVED_METHODS, 0);
            interfaces::call(b, wanted, position, words);
        }
        Thunk::BootInterface(address, position, words) => {
            let callee = b.image_object(address);
            pass_words(b, Target::Thunk(Thunk::Interface(position, words)), Some(callee), words);
        }
        Thunk::Interface(position, words) => {
            let wanted = b.argument(0, Type::Ref);
            interfaces::call(b, wanted, position, words);
        }
        Thunk::LikelyInterface(index, class, slot, position, words) => {
            interfaces::call_likely(b, [index, class], slot, position, words)
        }
        Thunk::TrustThenInterface(position, words) => {
            interfaces::trust_and_call(b, position, words)
        }
        Thunk::SearchInterface(words) => interfaces::search_and_call(b, words),
        Thunk::FindInterface => interfaces::find_for_cache(b),
        Thunk::InitObject(address) => {
            let (receiver, done) = (check_receiver(b, false), returning(b, None));
            let class = b.class_of(receiver);
            let flags = b.load(Region::Meta, Type::I32, class, class::ACCESS_FLAGS);
            const { assert!(class::ACC_FINALIZABLE == i32::MIN) };
            let register = b.cold_block();
            b.exit_if_zero(Cond::Lt, flags, register);
            b.jump(done, &[]);
            b.block = register;
            call_boot(b, address);
        }
        Thunk::Routine(routine, address) => routine.build(b, address, target.machine),
        Thunk::Move(unit) => routines::move_units(b, unit),
        Thunk::Fill(unit) => routines::fill(b, unit),
        Thunk::NativeHook => routines::Native::build_hook(b, target.natives),
        Thunk::Native(native) => native.build(b),
        Thunk::Lock | Thunk::Unlock => monitor(b, thunk == Thunk::Lock),
        Thunk::Divide => {
            let operands = b.words();
            super::division::divide(b, operands, |_, quotient| quotient);
        }
        Thunk::Shortcut(shortcut) => shortcut.build(b),
        Thunk::DivideLong(remainder) => super::division::divide_long(b, remainder),
        Thunk::Resolve(entrypoint) => {
            let (cached, miss) =
                (cache_argument(b, cache_filled_by(entrypoint), 1), b.cold_block());
            b.exit_if_zero(Cond::Eq, cached, miss);
            b.end(Op::Return, &[cached], &[]);
            b.block = miss;
            let index = unbiased_index(b);
            tail(b, Target::Thunk(Thunk::Preserving(entrypoint)), &[index]);
        }
        Thunk::CachedTypeTest(shape, throws) => {
            let (actual, answers) = class_unless_null(b, throws);
            let (class, miss) = (cache_argument(b, method::RESOLVED_TYPES, 1), b.cold_block());
            b.exit_if_zero(Cond::Eq, class, miss);
            type_test(b, shape, throws, [actual, class], answers);
            b.block = miss;
            // Resolving may collect the object, but not its class.
            let index = unbiased_index(b);
            tail(b, Target::Thunk(Thunk::ResolveThenTest(throws)), &[index, actual]);
        }
        Thunk::TypeTest(shape, throws) => {
            let ((actual, answers), class) =
                (class_unless_null(b, throws), b.argument(1, Type::Ref));
            type_test(b, shape, throws, [actual, class], answers);
        }
        Thunk::CheckStore => check_store(b),
        Thunk::Catch | Thunk::TakeException => {
            let exception = b.ins(Op::LoadThread(Width::W32, thread::EXCEPTION), Type::Ref, &[]);
            let null = b.zero_like(exception);
            b.effect(Op::StoreThread(thread::EXCEPTION), &[null]);
            let polls = Op::TailCall(Target::Thunk(Thunk::Suspend(true)));
            b.end(if thunk == Thunk::Catch { polls } else { Op::Return }, &[exception], &[]);
        }
    }
    true
}

fn word(b: &mut Builder<'_>, word: u16) -> Value {
    b.argument(word, Type::I32)
}

/// The `Method*` of the thunk's caller.
pub(super) fn referrer(b: &mut Builder<'_>) -> Value {
    b.ins(Op::LoadSlot(Slot::Incoming(0)), Type::Ref, &[])
}

/// Like [`cache_slot`], for the index in an argument word.
pub(super) fn cache_argument(b: &mut Builder<'_>, cache: i32, index: u16) -> Value {
    let index = word(b, index);
    cache_slot(b, cache, index)
}

/// What an array of the caller's dex cache holds at a biased index.
pub(super) fn cache_slot(b: &mut Builder<'_>, cache: i32, index: Value) -> Value {
    let referrer = referrer(b);
    let cache = b.meta(referrer, &[cache]);
    b.ins(Op::Load(Region::Cache, Width::W32, 0), Type::Ref, &[cache, index])
}

pub(super) fn unbiased_index(b: &mut Builder<'_>) -> Value {
    let index = word(b, 1);
    b.immediate(Op::Sub, index, CACHE_BIAS.into())
}

pub(super) fn tail(b: &mut Builder<'_>, target: Target, args: &[Value]) {
    b.end(Op::TailCall(target), args, &[]);
}

/// Jumps to `target` with the thunk's own argument registers, and perhaps another word 0.
pub(super) fn pass_on(b: &mut Builder<'_>, target: Target, first: Option<Value>) {
    pass_words(b, target, first, REGISTER_WORDS as u8);
}

/// Like [`pass_on`], for a call that has only so many words.
pub(super) fn pass_words(b: &mut Builder<'_>, target: Target, first: Option<Value>, words: u8) {
    let args = [first.unwrap_or_else(|| word(b, 0)), word(b, 1), word(b, 2), word(b, 3)];
    tail(b, target, &args[..words.into()]);
}

/// Calls the method that `find` yields.
fn call_checked(
    b: &mut Builder<'_>,
    check: CallCheck,
    find: impl FnOnce(&mut Builder<'_>) -> Value,
) {
    check_receiver(b, check == CallCheck::Receiver);
    let callee = find(b);
    if check == CallCheck::Class {
        // The runtime points static methods at their code even if their initialiser has thrown. The
        // trampoline throws for such a class, and is what an unresolved method, with no class, runs.
        let (class, ask) = (b.meta(callee, &[method::DECLARING_CLASS]), b.cold_block());
        b.exit_if_zero(Cond::Eq, class, ask);
        let status = b.load(Region::Raw, Type::I32, class, class::STATUS);
        b.exit_if_zero(Cond::Lt, status, ask);
        let rest = std::mem::replace(&mut b.block, ask);
        pass_on(b, Target::Runtime(Entrypoint::QuickResolutionTrampoline), Some(callee));
        b.block = rest;
    }
    pass_on(b, Target::Method, Some(callee));
}

/// Once the method is in the dex cache, the runtime's trampoline reads the superclass's vtable
/// without a look at its length. So this throws where the superclass has no such slot.
fn unresolved_super(b: &mut Builder<'_>) {
    let (index, receiver, ask) = (word(b, 0), b.argument(1, Type::Ref), b.new_block());
    b.exit_if_zero(Cond::Eq, receiver, ask);
    let referrer = referrer(b);
    let methods = b.meta(referrer, &[method::RESOLVED_METHODS]);
    let named =
        b.ins(Op::Load(Region::Cache, Width::W32, array::DATA), Type::Ref, &[methods, index]);
    let class = b.meta(named, &[method::DECLARING_CLASS]);
    b.exit_if_zero(Cond::Eq, class, ask);
    let slot = b.load(Region::Meta, Type::I32, named, method::INDEX);
    let vtable = b.meta(referrer, &[method::DECLARING_CLASS, class::SUPER, class::VTABLE]);
    let length = b.length(vtable);
    b.exit_if(Cond::Ult, [slot, length], ask);
    tail(b, Target::Runtime(Entrypoint::ThrowNoSuchMethod), &[index]);
    b.block = ask;
    pass_on(b, Target::Runtime(Entrypoint::InvokeSuperTrampolineWithAccessCheck), None);
}

pub(super) fn call_boot(b: &mut Builder<'_>, address: u32) {
    let callee = b.image_object(address);
    pass_on(b, Target::Method, Some(callee));
}

/// A block that returns `result`.
pub(super) fn returning(b: &mut Builder<'_>, result: Option<i32>) -> Block {
    let (current, block) = (b.block, b.new_block());
    b.block = block;
    let result = result.map(|result| b.int(result));
    b.end(Op::Return, result.as_slice(), &[]);
    b.block = current;
    block
}

/// Yields the receiver, after throwing if it is null and the thunk `checks`.
pub(super) fn check_receiver(b: &mut Builder<'_>, checks: bool) -> Value {
    let receiver = b.argument(1, Type::Ref);
    if checks {
        let null = b.cold_block();
        b.exit_if_zero(Cond::Eq, receiver, null);
        let rest = std::mem::replace(&mut b.block, null);
        tail(b, Target::Runtime(Entrypoint::ThrowNullPointer), &[]);
        b.block = rest;
    }
    receiver
}

/// Leaves for `found` if `ancestor` is `class` or a superclass of it, else for `missing`.
pub(super) fn find_superclass(
    b: &mut Builder<'_>,
    class: Value,
    ancestor: Value,
    found: Block,
    missing: Block,
) {
    let search = b.new_block();
    let current = b.add_param(search, Type::Ref);
    b.jump(search, &[class]);
    b.block = search;
    b.exit_if(Cond::Eq, [current, ancestor], found);
    let parent = b.meta(current, &[class::SUPER]);
    let again = b.edge(search, &[parent]);
    b.exit_if_zero(Cond::Ne, parent, again);
    b.jump(missing, &[]);
}

/// Answers a type test of null, and otherwise yields the object's class. Also yields the blocks
/// that answer for an instance and for null.
fn class_unless_null(b: &mut Builder<'_>, throws: bool) -> (Value, [Block; 2]) {
    let (object, yes) = (b.argument(0, Type::Ref), returning(b, (!throws).then_some(1)));
    let null = if throws { yes } else { returning(b, Some(0)) };
    b.exit_if_zero(Cond::Eq, object, null);
    (b.class_of(object), [yes, null])
}

fn type_test(
    b: &mut Builder<'_>,
    shape: Shape,
    throws: bool,
    [actual, class]: [Value; 2],
    [yes, null]: [Block; 2],
) {
    let ask = b.cold_block();
    let no = if throws || shape == Shape::Any { ask } else { null };
    match shape {
        Shape::Class => find_superclass(b, actual, class, yes, no),
        Shape::Interface | Shape::InterfaceAt(_) => {
            if let Shape::InterfaceAt(position) = shape {
                let elsewhere = b.cold_block();
                interfaces::expect(b, actual, class, position, elsewhere);
                b.jump(yes, &[]);
                b.block = elsewhere;
            }
            interfaces::search(b, actual, class, no);
            b.jump(yes, &[]);
        }
        Shape::Exact | Shape::Any => {
            b.exit_if(Cond::Ne, [actual, class], no);
            b.jump(yes, &[]);
        }
    }
    b.block = ask;
    let (entrypoint, args) = if throws {
        (Entrypoint::CheckCast, [actual, class])
    } else {
        (Entrypoint::InstanceofNonTrivial, [class, actual])
    };
    tail(b, Target::Thunk(Thunk::Preserving(entrypoint)), &args);
}

fn check_store(b: &mut Builder<'_>) {
    let [array, value] = [0, 1].map(|word| b.argument(word, Type::Ref));
    let (fine, not_inherited, ask) = (returning(b, None), b.new_block(), b.cold_block());
    b.exit_if_zero(Cond::Eq, value, fine);
    let array_class = b.class_of(array);
    let component = b.meta(array_class, &[class::COMPONENT_TYPE]);
    // Only `Object` has no superclass.
    let parent = b.meta(component, &[class::SUPER]);
    b.exit_if_zero(Cond::Eq, parent, fine);
    let actual = b.class_of(value);
    find_superclass(b, actual, component, fine, not_inherited);
    b.block = not_inherited;
    let actual = b.load(Region::Raw, Type::Ref, value, object::CLASS);
    interfaces::search(b, actual, component, ask);
    b.jump(fine, &[]);
    b.block = ask;
    tail(
        b,
        Target::Thunk(Thunk::Preserving(Entrypoint::CanPutArrayElement)),
        &[value, array_class],
    );
}

/// Takes or releases a thin lock that is held once at most, and leaves the rest to the runtime.
fn monitor(b: &mut Builder<'_>, enters: bool) {
    let (object, slow) = (b.argument(0, Type::Ref), b.cold_block());
    if enters {
        take_thin_lock(b, object, slow);
    } else {
        let (lock, owned) = (b.word(object, object::LOCK), owned_lock(b));
        b.exit_if(Cond::Ne, [lock, owned], slow);
        release_thin_lock(b, object);
    }
    b.end(Op::Return, &[], &[]);
    b.block = slow;
    let entrypoint = if enters { Entrypoint::LockObject } else { Entrypoint::UnlockObject };
    tail(b, Target::Runtime(entrypoint), &[object]);
}

/// The lock word of an object that this thread has locked once.
fn owned_lock(b: &mut Builder<'_>) -> Value {
    let id = b.thread_word(thread::THIN_LOCK_ID);
    b.immediate(Op::Shl, id, object::LOCK_OWNER_SHIFT.into())
}

/// Locks an object that nobody holds, or leaves for `held`.
pub(super) fn take_thin_lock(b: &mut Builder<'_>, object: Value, held: Block) {
    let owned = owned_lock(b);
    let lock = b.ins(Op::LoadLinked(object::LOCK), Type::I32, &[object]);
    b.exit_if_zero(Cond::Ne, lock, held);
    b.commit(object, object::LOCK, [lock, owned], held);
    b.effect(Op::Fence(Fence::Acquire), &[]);
}

/// Only its owner changes a lock word that is held, so a plain store will do.
pub(super) fn release_thin_lock(b: &mut Builder<'_>, object: Value) {
    b.effect(Op::Fence(Fence::Release), &[]);
    b.set(object, object::LOCK, 0);
}
