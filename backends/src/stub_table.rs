//! Numbers the stubs, and generates them for the linker.
//!
//! A file has several relocations for each method, and all wait until it is linked. A number takes
//! a tenth of the room of a [`Stub`], and is quicker to compare.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::{BuildHasher, BuildHasherDefault};
use std::sync::{Arc, Mutex, MutexGuard};

use art_abi::Trampoline;
use art_abi::code::{BootThunks, Code, CompiledMethod, SHORT_JUMP_SIZE, Thunks};
use hashbrown::HashTable;

use crate::machine::{self, Emit};
use crate::stable_hash::StableHasher;
use crate::{Backend, Stub, with_processor};

/// A stub's number in a [`StubTable`]. It depends on which thread came first, so nothing in the
/// output may depend on more than whether two are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StubId(u32);

/// The stubs that some methods call, and the backend that makes their code.
#[derive(Clone)]
pub struct StubTable {
    backend: Backend,
    entries: Arc<Mutex<Entries>>,
}

#[derive(Default)]
pub(crate) struct Entries {
    /// Each stub, and its hash.
    stubs: Vec<(Stub, u64)>,
    ids: HashTable<StubId>,
    /// The code of the stubs that no backend could make from their names.
    defined: BTreeMap<Stub, Code<Stub>>,
}

impl Entries {
    pub fn intern(&mut self, stub: Stub) -> StubId {
        let Self { stubs, ids, .. } = self;
        let hash = BuildHasherDefault::<StableHasher>::new().hash_one(stub);
        let entry = |id: &StubId| &stubs[id.0 as usize];
        let found = ids.entry(hash, |id| entry(id).0 == stub, |id| entry(id).1);
        let add = || {
            stubs.push((stub, hash));
            StubId(stubs.len() as u32 - 1)
        };
        *found.or_insert_with(add).get()
    }

    pub fn stub(&self, id: StubId) -> Stub {
        self.stubs[id.0 as usize].0
    }

    /// Unlike the number, this is the same in every run and on every host.
    pub fn hash(&self, id: StubId) -> u64 {
        self.stubs[id.0 as usize].1
    }
}

impl StubTable {
    /// An empty table.
    pub fn new(backend: Backend) -> Self {
        Self { backend, entries: Arc::default() }
    }

    /// The backend.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// A table with the same numbers, whose stubs another backend makes.
    #[must_use]
    pub fn with_backend(&self, backend: Backend) -> Self {
        Self { backend, ..self.clone() }
    }

    /// The method, with numbers in the place of its stubs.
    pub fn intern(&self, method: CompiledMethod<Stub>) -> CompiledMethod<StubId> {
        let mut entries = self.lock();
        method.rename(|stub| entries.intern(stub))
    }

    /// Supplies the code of a [shared body](ir::Thunk::Body).
    pub fn define(&self, stub: Stub, code: Code<Stub>) {
        self.lock().defined.entry(stub).or_insert(code);
    }

    /// The stub with a number.
    pub fn stub(&self, id: StubId) -> Stub {
        self.lock().stub(id)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().expect("nothing panics while it holds the lock")
    }
}

impl Thunks for StubTable {
    type Name = StubId;

    fn label(&self, id: StubId) -> impl Display {
        self.stub(id)
    }

    fn reach(&self) -> u32 {
        with_processor!(self.backend.machine.isa, P => P::CALL_REACH)
    }

    fn generator(&self) -> impl FnMut(StubId) -> Code<StubId> {
        let mut codegen = self.backend.codegen();
        move |id| {
            let stub = self.stub(id);
            let defined = self.lock().defined.get(&stub).cloned();
            defined.unwrap_or_else(|| codegen.stub(stub)).rename(|stub| self.lock().intern(stub))
        }
    }

    fn patch(&self, code: &mut [u8], distance: i32) {
        with_processor!(self.backend.machine.isa, P => P::patch(code, distance));
    }

    fn instruction_alignment(&self) -> u32 {
        with_processor!(self.backend.machine.isa, P => P::INSTRUCTION_ALIGNMENT)
    }

    fn is_jump(&self, code: &[u8]) -> bool {
        with_processor!(self.backend.machine.isa, P => code == P::UNLINKED_JUMP)
    }

    fn short_jump(&self, gap: usize) -> Option<[u8; SHORT_JUMP_SIZE]> {
        with_processor!(self.backend.machine.isa, P => P::short_jump(gap))
    }
}

impl BootThunks for StubTable {
    fn trampoline(&self, trampoline: Trampoline) -> Vec<u8> {
        with_processor!(self.backend.machine.isa, P => machine::trampoline::<P>(trampoline))
    }

    fn entered_method(&self, id: StubId) -> Option<u32> {
        let Stub::Thunk(ir::Thunk::Enter(address)) = self.stub(id) else { return None };
        Some(address)
    }
}
