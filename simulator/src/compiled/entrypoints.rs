//! The entrypoints that are safepoints. Each roots only the arguments that the real one roots.

use art_abi::Entrypoint;
use art_abi::layout::{array, method, thread};
use frontend_dex::dex::{Category, FieldIdx, InvokeKind, StringIdx, TypeIdx};

use super::{Call, Frame, Reply};
use crate::classes::MethodId;
use crate::fault::{Check, Run};
use crate::interpreter::arithmetic::wide;
use crate::memory::{APP_OAT, Access, THREAD, access};
use crate::vm::Vm;

impl<'a> Vm<'a> {
    pub(super) fn entrypoint(&mut self, entrypoint: Entrypoint, call: &Call) -> Run<Reply> {
        use Entrypoint::*;
        // The real runtime looks at the caller only when it throws or collects, which it may.
        let caller = self.frames(call).next().transpose()?;
        if let Some(caller) = &caller {
            self.check_exposed_vregs(caller, |_| true)?;
        }
        if caller.as_ref().is_some_and(|caller| self[caller.method].flags.is_native()) {
            // A JNI stub throws what is pending.
            self.memory.set(THREAD, thread::EXCEPTION, 0);
        }
        if self.memory.get(THREAD, thread::EXCEPTION) != 0 {
            return Err(Check::Entrypoint.fails("a handler left its exception pending"));
        }
        let [a0, a1, a2, ..] = call.registers.core;
        match entrypoint {
            QuickResolutionTrampoline => return self.resolution_trampoline(call, caller),
            QuickToInterpreterBridge => return self.interpreter_bridge(call),
            InvokeInterfaceTrampoline => return self.interface_trampoline(call, caller),
            InvokeDirectTrampolineWithAccessCheck => {
                return self.checked_invoke(call, InvokeKind::Direct);
            }
            InvokeInterfaceTrampolineWithAccessCheck => {
                return self.checked_invoke(call, InvokeKind::Interface);
            }
            InvokeStaticTrampolineWithAccessCheck => {
                return self.checked_invoke(call, InvokeKind::Static);
            }
            InvokeSuperTrampolineWithAccessCheck => {
                return self.checked_invoke(call, InvokeKind::Super);
            }
            InvokeVirtualTrampolineWithAccessCheck => {
                return self.checked_invoke(call, InvokeKind::Virtual);
            }
            // These collect only when they throw, by when they have finished with their arguments.
            UnlockObject => return self.unlock(a0).map(|()| Reply::Nothing),
            CanPutArrayElement => {
                return self.check_store(a0, self.class_from(a1)?).map(|()| Reply::Nothing);
            }
            HandleFillArrayData => {
                return self.fill_array_from_code(a0, a1).map(|()| Reply::Nothing);
            }
            DeliverException => return Err(self.throw_object(a0)),
            _ => self.safepoint()?,
        }
        let ty = TypeIdx(a0);
        Ok(match entrypoint {
            AllocObject | AllocObjectWithAccessCheck => Reply::Word(self.instantiate(
                self.method_from(a1)?,
                ty,
                entrypoint != AllocObject,
            )?),
            AllocArray
            | AllocArrayWithAccessCheck
            | CheckAndAllocArray
            | CheckAndAllocArrayWithAccessCheck => {
                let check = !matches!(entrypoint, AllocArray | CheckAndAllocArray);
                Reply::Word(self.instantiate_array(self.method_from(a1)?, ty, a2 as i32, check)?)
            }
            CheckCast => {
                self.check_cast(self.class_from(a0)?, self.class_from(a1)?)?;
                Reply::Nothing
            }
            InitializeType => {
                let class = self.resolve_type(self.method_from(a1)?, ty)?;
                Reply::Word(self[class].address)
            }
            InitializeTypeAndVerifyAccess => {
                let class = self.resolve_accessible_type(self.method_from(a1)?, ty)?;
                Reply::Word(self[class].address)
            }
            InitializeStaticStorage => Reply::Word(self.static_storage(self.method_from(a1)?, ty)?),
            ResolveString => {
                Reply::Word(self.resolve_string(self.method_from(a0)?, StringIdx(a1))?)
            }
            LockObject => self.lock(a0).map(|()| Reply::Nothing)?,
            TestSuspend => {
                self.answer_suspend_request();
                Reply::Nothing
            }
            ThrowArrayBounds if a0 < a1 => {
                return Err(Check::Entrypoint.fails(format!("index {a0} is within length {a1}")));
            }
            ThrowArrayBounds => return Err(self.throw_bounds(a0 as i32, a1 as i32)),
            ThrowDivZero => return Err(self.throw_division()),
            ThrowNoSuchMethod => {
                return Err(self.throw("NoSuchMethodError", format!("method {a0}")));
            }
            ThrowNullPointer => return Err(self.throw_null_pointer()),
            ThrowStackOverflow => return Err(self.throw_stack_overflow()),
            _ => self.field_entrypoint(entrypoint, call)?,
        })
    }

    fn field_entrypoint(&mut self, entrypoint: Entrypoint, call: &Call) -> Run<Reply> {
        use Entrypoint::*;
        let kind = match entrypoint {
            Get32Instance | Get32Static | Set32Instance | Set32Static => Category::Single,
            Get64Instance | Get64Static | Set64Instance | Set64Static => Category::Wide,
            GetObjInstance | GetObjStatic | SetObjInstance | SetObjStatic => Category::Object,
            _ => {
                return Err(
                    Check::Load.fails(format!("the simulator lacks p{}", entrypoint.name()))
                );
            }
        };
        let [a0, a1, a2, a3, ..] = call.registers.core;
        let (object, value) = match entrypoint {
            Get32Instance | Get64Instance | GetObjInstance => (Some(a1), None),
            Set32Instance | Set64Instance | SetObjInstance => (Some(a1), Some(wide(a2, a3))),
            Set32Static | Set64Static | SetObjStatic => (None, Some(wide(a1, a2))),
            _ => (None, None),
        };
        let (referrer, field) = (self.method_at_sp(call)?, FieldIdx(a0));
        match value {
            Some(value) => {
                self.put_field(referrer, field, object, kind, value).map(|()| Reply::Nothing)
            }
            None if kind == Category::Wide => {
                self.get_field(referrer, field, object, kind).map(Reply::Wide)
            }
            None => {
                self.get_field(referrer, field, object, kind).map(|bits| Reply::Word(bits as u32))
            }
        }
    }

    /// The method of the frame that made a call, for entrypoints that cannot see past a thunk's.
    pub(super) fn method_at_sp(&self, call: &Call) -> Run<MethodId> {
        self.method_from(self.memory.get(call.registers.sp, 0))
    }

    /// The calling frame, which must be the one at the stack pointer.
    pub(super) fn direct_caller(&self, call: &Call, caller: Option<Frame<'a>>) -> Run<Frame<'a>> {
        let caller = caller.filter(|frame| frame.registers.sp == call.registers.sp);
        caller
            .ok_or_else(|| Check::Frame.fails("a trampoline was not called from a method's frame"))
    }

    /// The real runtime fills this cache even while the class is being initialised.
    fn static_storage(&mut self, referrer: MethodId, ty: TypeIdx) -> Run<u32> {
        let class = self.resolve_type(referrer, ty)?;
        let own_initializer =
            class == self[referrer].class && self[referrer].flags.is_class_initializer();
        if !own_initializer {
            self.initialize(class)?;
            let cache = self.memory.get(self[referrer].address, method::STATIC_STORAGE);
            self.memory.set(cache, array::element(ty.0), self[class].address);
        }
        Ok(self[class].address)
    }

    fn fill_array_from_code(&mut self, array: u32, payload: u32) -> Run<()> {
        let size = 8 + self.memory.load(payload + 2, 2) * u64::from(self.memory.get(payload, 4));
        if access(payload) != Some(Access::Code)
            || !payload.is_multiple_of(4)
            || size > APP_OAT.len() as u64
        {
            return Err(Check::Entrypoint.fails(format!("{payload:#x} is not aligned array data")));
        }
        let payload = self.memory.bytes(payload, size as u32).to_vec();
        self.fill_array(array, &payload)
    }

    /// Lowers the thread's flag, unless every poll is to be a safepoint.
    pub fn answer_suspend_request(&mut self) {
        self.memory.set(THREAD, thread::FLAGS, self.options.collect_at_every_safepoint.into());
        if let Some(cpu) = &mut self.cpu {
            cpu.polled();
        }
    }
}
