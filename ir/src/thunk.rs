//! The routines that all methods of a file share, and how calls pass their operands.

use art_abi::{Entrypoint, EntrypointKind};

use crate::text::token_enum;
use crate::{Allocator, Native, Routine, Shortcut, Target, Width};

token_enum! {
    /// A routine shared by a whole file. It has no frame that a stack walk could see, so it enters
    /// the runtime only by a final jump, and its caller's return address is the one safepoint.
    pub enum Thunk {
        /// Jumps to an entrypoint.
        Runtime(entrypoint: Entrypoint) = "runtime",
        /// `[type]` or `[type, length]` Adds the caller's `Method*`, and allocates.
        Allocate(entrypoint: Entrypoint) = "allocate",
        /// A part of the thread-local allocator.
        Allocator(part: Allocator) = "allocator",
        /// `[_, receiver, ..]` Checks the receiver and calls through its vtable.
        Virtual(index: u16) = "virtual",
        /// Like `Virtual`, for a receiver that is not null, or whose fault stands for the check.
        UncheckedVirtual(index: u16) = "unchecked_virtual",
        /// `[_, receiver, ..]` Calls through the vtable of the caller's superclass.
        Super(index: u16) = "super",
        /// `[index, receiver, ..]` Has the runtime resolve, check and make an `invoke-super`.
        UnresolvedSuper = "unresolved_super",
        /// `[index, ..]` Calls a method from the dex cache.
        Cached(check: CallCheck) = "cached",
        /// `[_, ..]` Like `Cached`, for one method that many sites call.
        CachedAt(index: u16, check: CallCheck) = "cached_at",
        /// `[_, ..]` Calls a method of the boot image.
        Boot(address: u32, check: CallCheck) = "boot",
        /// `[_, ..]` Like `Boot`, by way of `Enter`.
        Direct(address: u32, check: CallCheck) = "direct",
        /// `[method, ..]` Jumps to the code of that method, which has this address. The linker of a
        /// boot OAT file puts the code itself in the thunk's place.
        Enter(address: u32) = "enter_method",
        /// `[method, receiver, ..]` Checks the receiver and calls through its interface table, in
        /// which the interface is expected at a position. The call has so many `words` in registers,
        /// and the thunk uses the others.
        Interface(position: u8, words: u8) = "interface",
        /// `[index, receiver, ..]` Like `Interface`, for a method in the dex cache.
        CachedInterface(position: u8, words: u8) = "cached_interface",
        /// `[_, receiver, ..]` Like `Interface`, for a method of the boot image.
        BootInterface(address: u32, position: u8, words: u8) = "boot_interface",
        /// `[_, receiver, ..]` Like `CachedInterface`, for one method. A receiver of the likely class,
        /// which has this type index, goes by a slot of its vtable instead.
        LikelyInterface(index: u16, class: u16, slot: u8, position: u8, words: u8) = "likely_interface",
        /// `[indices, receiver, ..]` Does `Trust` for the high half of the word, and then
        /// `CachedInterface` for the low half.
        TrustThenInterface(position: u8, words: u8) = "trust_then_interface",
        /// `[method, receiver, ..]` Goes on with `Interface` by a search of the whole table.
        SearchInterface(words: u8) = "search_interface",
        /// `[class]` Allocates an instance of a class that has a constructor.
        AllocateInstance = "allocate_instance",
        /// `[class, method]` The class's method for an interface's method, or null.
        FindInterface = "find_interface",
        /// `[_, object]` Calls `Object.<init>`, at this address, if the object has a finalizer.
        InitObject(address: u32) = "init_object",
        /// `[_, ..]` Does the common cases of the boot method at an address, and calls it for others.
        Routine(routine: Routine, address: u32) = "routine",
        /// `[_, ..]` Like `Routine`, with a body that has been made from the method's bytecode, in one
        /// of its `variant`s. If the call `dispatches`, that is the body for the likely receiver.
        Body(address: u32, dispatches: bool, variant: u8) = "body",
        /// `[target, source, count]` Copies units of memory, which may overlap.
        Move(unit: Width) = "move",
        /// `[target, count, value]` Fills units of memory.
        Fill(unit: Width) = "fill",
        /// `[thread]` Stands in for the thread's `JniMethodStart`.
        NativeHook = "native_hook",
        /// `[thread, end]` Goes on from there for one method, whose stub's frame ends at `end`.
        Native(native: Native) = "native",
        /// `[result, end]` Returns from that frame.
        LeaveNative = "leave_native",
        /// Stands in for another of the thread's entrypoints.
        Shortcut(shortcut: Shortcut) = "shortcut",
        /// `[object]` Enters a monitor.
        Lock = "lock",
        /// `[object]` Leaves a monitor.
        Unlock = "unlock",
        /// `[dividend, divisor]` The quotient, or remainder, of two longs.
        DivideLong(remainder: bool) = "divide_long",
        /// `[arguments.., pointer]` Calls the C function whose address is at the pointer, with up to
        /// four arguments.
        CallC(arguments: u8) = "call_c",
        /// `[arguments..]` Calls the kernel. Of six arguments, the last two are 0.
        SystemCall(number: u8) = "system_call",
        /// `[arguments.., pointer]` Jumps to the address at the pointer, with up to three arguments.
        JumpThrough(arguments: u8) = "jump_through",
        /// `[]` The address of the runtime's record of this thread.
        ThreadAddress = "thread_address",
        /// `[]` The entry point of the [hook](Thunk::hook) for an entrypoint.
        HookAddress(entrypoint: Entrypoint) = "hook_address",

        /// `[dividend, divisor]` The quotient of two ints.
        Divide = "divide",
        /// `[_, index]` A string or class from the dex cache, which the entrypoint fills on a miss.
        Resolve(entrypoint: Entrypoint) = "resolve",
        /// `[_, index]` An initialised class. The dex cache keeps it if it may: if it `vets`, only
        /// one that has not been replaced.
        Initialize(vets: bool) = "initialize",
        /// `[index]` Like `Preserving`: resolves a type, then calls `RunInitializer`.
        ResolveThenInitialize(vets: bool) = "resolve_then_initialize",
        /// `[index, referrer, class]` Has the runtime initialise a class, if it needs to.
        RunInitializer(vets: bool) = "run_initializer",
        /// `[_, index]` Puts a class where `Initialize` keeps it, if it is initialised already.
        Trust(vets: bool) = "trust",
        /// `[object, class]` `instance-of`, or `check-cast` if it `throws`.
        TypeTest(shape: Shape, throws: bool) = "type_test",
        /// `[object, index]` Like `TypeTest`, for a class in the dex cache.
        CachedTypeTest(shape: Shape, throws: bool) = "cached_type_test",
        /// `[array, value]` Throws unless the array can hold the value.
        CheckStore = "check_store",
        /// `[]` Takes the pending exception, and polls.
        Catch = "catch",
        /// `[]` Takes the pending exception.
        TakeException = "take_exception",
        /// `[a, b]` or `[a]` Calls an entrypoint from a runtime frame that keeps the other
        /// registers. Where the entrypoint takes a `Method*`, it gets the caller's.
        Preserving(entrypoint: Entrypoint) = "preserving",
        /// `[index, class]` Like `Preserving`: resolves a type, then has the runtime test whether
        /// the class is a subtype of it.
        ResolveThenTest(throws: bool) = "resolve_then_test",
        /// `[object]` or `[]` Suspends if asked to, and keeps every register. The first result
        /// register may hold a `root`.
        Suspend(root: bool) = "suspend",
        /// `[]` A whole poll, of which `Suspend` is the slow path.
        Poll = "poll",
        /// `[]` Throws if the stack is nearly full, and then perhaps `polls`.
        CheckStack(polls: bool) = "check_stack",
    }

    /// What a thunk makes sure of before it calls a method.
    pub enum CallCheck {
        /// Nothing.
        None = "none",
        /// That the receiver is not null.
        Receiver = "receiver",
        /// That the initialiser of the method's class has not failed.
        Class = "class",
    }

    /// What a type test must search.
    pub enum Shape {
        /// Nothing: the class has no subclasses.
        Exact = "exact",
        /// The chain of superclasses.
        Class = "class",
        /// The interface table.
        Interface = "interface",
        /// The same, after a look at one position in it.
        InterfaceAt(position: u8) = "interface_at",
        /// It asks the runtime.
        Any = "any",
    }

    /// Where a call's words go, and which registers it loses.
    pub enum Linkage {
        /// Four words in registers and the rest on the stack, with a home for each.
        Managed = "managed",
        /// Like `Managed`, but the callee finds word 0 for itself, so the call's words start at 1.
        Dispatch = "dispatch",
        /// Up to four words in registers.
        Runtime = "runtime",
        /// Up to two words, in the only two core registers that the call loses.
        Light = "light",
        /// Like `Light`, but the call's one word is word 1, which leaves word 0 to the result.
        Index = "index",
    }
}

impl Linkage {
    /// The number of a call's first word.
    pub fn first_word(self) -> u32 {
        matches!(self, Self::Dispatch | Self::Index).into()
    }

    /// Whether the caller reserves a word of its frame for each argument word.
    pub fn has_homes(self) -> bool {
        matches!(self, Self::Managed | Self::Dispatch)
    }

    /// Whether the call keeps most core registers.
    pub fn is_light(self) -> bool {
        matches!(self, Self::Light | Self::Index)
    }
}

/// What the bodies of thunks depend on.
#[derive(Clone, Copy, Debug)]
pub struct ThunkTarget {
    /// The processor and its runtime.
    pub machine: crate::Machine,
    /// The boot image's address of the runtime's `SaveAll` method.
    pub save_all: u32,
    /// The boot image's native methods that have a way round JNI.
    pub natives: crate::Natives,
}

impl Thunk {
    /// The thunk that stands in for one of the entrypoints that we replace.
    pub fn hook(entrypoint: Entrypoint) -> Self {
        match entrypoint {
            Entrypoint::AllocObject => Allocator::Hook(crate::Allocated::Object).into(),
            Entrypoint::AllocArray => Allocator::Hook(crate::Allocated::AnyArray).into(),
            _ => Shortcut::of(entrypoint).map_or(Self::NativeHook, Self::Shortcut),
        }
    }

    /// How the thunk is called.
    pub fn linkage(self) -> Linkage {
        use Thunk::*;
        match self {
            Runtime(entrypoint) => Target::Runtime(entrypoint).linkage(),
            Allocate(_) | AllocateInstance | Lock | Unlock | DivideLong(_) | RunInitializer(_) => {
                Linkage::Runtime
            }
            Allocator(part) => part.linkage(),
            Move(_) | Fill(_) | NativeHook | Native(_) | LeaveNative | Shortcut(_) => {
                Linkage::Runtime
            }
            CallC(4..) => Linkage::Managed,
            CallC(_) | SystemCall(_) | JumpThrough(_) | ThreadAddress | HookAddress(_) => {
                Linkage::Runtime
            }
            Cached(_)
            | Enter(_)
            | Interface(..)
            | CachedInterface(..)
            | SearchInterface(_)
            | TrustThenInterface(..)
            | UnresolvedSuper => Linkage::Managed,
            Virtual(_) | UncheckedVirtual(_) | CachedAt(..) | Boot(..) | Direct(..)
            | BootInterface(..) | LikelyInterface(..) | InitObject(_) | Routine(..) | Body(..)
            | Super(_) => Linkage::Dispatch,
            Resolve(_) | Initialize(_) | Trust(_) => Linkage::Index,
            TypeTest(..)
            | CachedTypeTest(..)
            | CheckStore
            | FindInterface
            | Catch
            | TakeException
            | Preserving(_)
            | ResolveThenTest(..)
            | ResolveThenInitialize(_)
            | Suspend(_)
            | Poll
            | CheckStack(_)
            | Divide => Linkage::Light,
        }
    }
}

impl Target {
    /// How the target is called.
    pub fn linkage(self) -> Linkage {
        match self {
            Self::Thunk(thunk) => thunk.linkage(),
            Self::Runtime(entrypoint) if entrypoint.kind() != EntrypointKind::Trampoline => {
                Linkage::Runtime
            }
            _ => Linkage::Managed,
        }
    }

    /// Whether the stack may be walked during the call.
    pub fn is_safepoint(self) -> bool {
        match self {
            Self::Runtime(entrypoint) | Self::Thunk(Thunk::Runtime(entrypoint)) => {
                entrypoint.kind() != EntrypointKind::Plain
            }
            Self::Thunk(Thunk::TypeTest(_, throws)) => throws,
            Self::Thunk(Thunk::Allocator(part)) => part.is_safepoint(),
            Self::Thunk(Thunk::CallC(_) | Thunk::SystemCall(_) | Thunk::Move(_)) => false,
            Self::Thunk(Thunk::ThreadAddress | Thunk::HookAddress(_) | Thunk::FindInterface) => {
                false
            }
            Self::Thunk(
                Thunk::Divide | Thunk::DivideLong(_) | Thunk::TakeException | Thunk::Trust(_),
            ) => false,
            _ => true,
        }
    }

    /// Whether the collector may run and the call still return, so that it must see the roots.
    pub fn collects(self) -> bool {
        self.is_safepoint()
            && !matches!(
                self,
                Self::Thunk(Thunk::TypeTest(..) | Thunk::CheckStore | Thunk::CheckStack(false))
            )
    }

    /// Whether the result is never collected.
    pub fn yields_immortal(self) -> bool {
        matches!(self, Self::Thunk(Thunk::Resolve(_) | Thunk::Initialize(_) | Thunk::Preserving(_)))
    }
}
