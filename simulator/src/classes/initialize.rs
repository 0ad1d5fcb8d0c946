//! Class initialisation.

use art_abi::layout::{class, method};
use frontend_dex::dex::{StaticValue, names};

use super::{ClassId, Status};
use crate::fault::{Check, Run, Stop};
use crate::vm::{TID, Vm};

impl Vm<'_> {
    /// Initialises a class, unless that has begun. A thread cannot wait here, so where it would wait
    /// for another's initialiser it throws `InternalError` instead.
    #[inline]
    pub fn initialize(&mut self, class: ClassId) -> Run<()> {
        match self[class].status {
            Status::Initializing if self[class].initializing_thread != self.thread => {
                Err(self.throw("InternalError", format!("waits for {}", self[class].java_name())))
            }
            Status::Initializing | Status::Initialized => Ok(()),
            Status::Failed => {
                let error =
                    if self[class].rejected { "VerifyError" } else { "NoClassDefFoundError" };
                Err(self.throw(error, self[class].java_name()))
            }
            Status::Resolved => {
                self[class].initializing_thread = self.thread;
                self.memory.set(self[class].address, class::INITIALIZING_THREAD, TID + self.thread);
                self.set_status(class, Status::Initializing);
                let result = self.run_initializer(class);
                self.set_status(
                    class,
                    if result.is_ok() { Status::Initialized } else { Status::Failed },
                );
                result
            }
        }
    }

    fn set_status(&mut self, class: ClassId, status: Status) {
        self[class].status = status;
        self.memory.set(self[class].address, class::STATUS, status as u32);
    }

    fn run_initializer(&mut self, class: ClassId) -> Run<()> {
        if self[class].rejected {
            return Err(self.throw("VerifyError", self[class].java_name()));
        }
        if let Some(parent) = self[class].superclass.filter(|_| !self[class].flags.is_interface()) {
            self.initialize(parent)?;
        }
        self.store_static_values(class)?;
        let methods = self[class].methods.clone();
        // The runtime goes by the name, with or without the constructor flag.
        let initializer = methods.iter().find(|&&method| self[method].name == b"<clinit>");
        let result = initializer.map_or(Ok(0), |&initializer| self.invoke(initializer, &[]));
        // The runtime opens the static methods to direct calls even if the initialiser has thrown.
        for method in methods {
            let code = self.code_pointer(self[method].entry());
            self.memory.set(self[method].address, method::CODE, code);
        }
        result.map(drop).map_err(|stop| self.wrap_failure(class, stop).unwrap_or_else(|stop| stop))
    }

    fn wrap_failure(&mut self, class: ClassId, stop: Stop) -> Run<Stop> {
        let error = self.core_class("Ljava/lang/Error;")?;
        Ok(match stop {
            Stop::Throw(cause) if !self.is_assignable(self.class_of(cause)?, error) => {
                self.throw_caused("ExceptionInInitializerError", self[class].java_name(), cause)
            }
            stop => stop,
        })
    }

    fn store_static_values(&mut self, class: ClassId) -> Run<()> {
        let Some((dex, def)) = self[class].definition else { return Ok(()) };
        let (file, fields) =
            (*self.world.dex(dex), self.world.definition(dex, def).static_fields().to_vec());
        for (field, value) in fields.into_iter().zip(file.static_values(def)) {
            let (width, bits) = match value {
                StaticValue::Null => continue,
                StaticValue::Int(int) => (4, int as u64),
                StaticValue::Long(long) => (8, long as u64),
                StaticValue::Float(bits) => (4, bits.into()),
                StaticValue::Double(bits) => (8, bits),
                StaticValue::String(index) => {
                    (4, self.intern(names::utf16(file.string(index)).collect())?.into())
                }
                StaticValue::Class(ty) => {
                    (4, self.try_resolve_type(dex, ty)?.map_or(0, |c| self[c].address).into())
                }
                StaticValue::Unsupported => {
                    return Err(Check::Load.fails("unsupported static value"));
                }
            };
            self.memory.store(self[class].address + field.offset, width, bits);
        }
        Ok(())
    }
}
