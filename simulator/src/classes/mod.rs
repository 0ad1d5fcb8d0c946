//! Classes and methods: loading them into the heap, resolving references, and initialisation.

mod initialize;
mod load;
mod resolve;

use std::cell::OnceCell;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use art_abi::Entrypoint;
use frontend_dex::dex::{AccessFlags, ClassDefIdx, CodeItem, DexFile, Insn, MethodIdx, Reg, names};
use frontend_dex::link::{self, DexId};
use rustc_hash::FxHashMap;

use crate::compiled::{Code, locks};
use crate::cpu::trap;
use crate::fault::{Check, Run};
use crate::interpreter::Native;
use crate::vm::Vm;

/// The core library's place in the world. The app comes next.
pub const CORE: DexId = DexId(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ClassId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MethodId(pub usize);

/// The values are those of `Class.status`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Failed = -1,
    Resolved = 3,
    Initializing = 8,
    Initialized = 9,
}

/// What the simulator keeps beside a `Class` object.
pub struct Class {
    pub address: u32,
    pub linked: link::ClassId,
    pub descriptor: Box<[u8]>,
    pub definition: Option<(DexId, ClassDefIdx)>,
    pub flags: AccessFlags,
    pub is_boot: bool,
    pub finalizable: bool,
    pub status: Status,
    /// The thread that began to initialise it.
    pub initializing_thread: u32,
    /// Whether the OAT file says that it fails verification.
    pub rejected: bool,
    pub superclass: Option<ClassId>,
    pub component: Option<ClassId>,
    /// Every interface, each with the implementations of its methods.
    pub interfaces: Vec<(ClassId, Vec<MethodId>)>,
    /// The declared methods: direct, then virtual.
    pub methods: Vec<MethodId>,
    pub vtable: Vec<MethodId>,
    pub object_size: u32,
    /// The offsets of an instance's reference fields.
    pub references: Rc<[i32]>,
    pub static_references: Rc<[i32]>,
}

impl Class {
    pub fn java_name(&self) -> String {
        names::java_type(&self.descriptor).to_string()
    }

    /// The bytes in an element of this array class.
    #[inline]
    pub fn element_width(&self) -> u32 {
        match self.descriptor[1] {
            b'Z' | b'B' => 1,
            b'C' | b'S' => 2,
            b'J' | b'D' => 8,
            _ => 4,
        }
    }
}

/// Each instruction and its width, by pc.
type Decoded = Rc<[Option<(Insn, u32)>]>;

/// What the simulator keeps beside an `ArtMethod`.
pub struct Method<'a> {
    pub address: u32,
    pub class: ClassId,
    pub dex: DexId,
    pub dex_index: MethodIdx,
    /// Its vtable slot, or its place among the direct methods or those of its interface.
    pub index: usize,
    pub name: &'a [u8],
    pub shorty: &'a [u8],
    pub flags: AccessFlags,
    pub word_is_reference: Rc<[bool]>,
    pub code: Option<CodeItem<'a>>,
    pub compiled: Option<Code<'a>>,
    pub native: Option<Native>,
    /// Whether the interpreter has run it.
    pub interpreted: bool,
    decoded: OnceCell<Decoded>,
    locks: OnceCell<FxHashMap<u32, Vec<Reg>>>,
}

impl Method<'_> {
    /// Where calls go once its class is initialised.
    pub fn entry(&self) -> u32 {
        self.compiled.as_ref().map_or(trap(Entrypoint::QuickToInterpreterBridge), |code| code.entry)
    }

    pub fn decoded(&self) -> Decoded {
        let decode =
            |code: CodeItem| (0..code.unit_count()).map(|pc| code.decode(pc).ok()).collect();
        self.decoded.get_or_init(|| self.code.map(decode).unwrap_or_default()).clone()
    }

    pub fn instruction(&self, pc: u32) -> Option<Insn> {
        Some(self.code?.decode(pc).ok()?.0)
    }

    pub fn locks_held_at(&self, pc: u32) -> &[Reg] {
        let held = self
            .locks
            .get_or_init(|| self.code.as_ref().map(locks::held_locks).unwrap_or_default());
        held.get(&pc).map_or(&[], Vec::as_slice)
    }
}

/// For each argument word of a call, whether it is a reference.
pub fn word_is_reference(shorty: &[u8], is_static: bool) -> Rc<[bool]> {
    let parameters = shorty[1..].iter().flat_map(|&letter| {
        std::iter::repeat_n(letter == b'L', if matches!(letter, b'J' | b'D') { 2 } else { 1 })
    });
    (!is_static).then_some(true).into_iter().chain(parameters).collect()
}

/// A `DexCache`, and what the simulator has resolved.
pub struct DexCache {
    pub address: u32,
    types: Vec<Option<ClassId>>,
    /// By whether the call is direct.
    methods: Vec<[Option<MethodId>; 2]>,
}

macro_rules! indexed {
    ($id:ty => $field:ident: $item:ty) => {
        impl<'a> Index<$id> for Vm<'a> {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0]
            }
        }

        impl<'a> IndexMut<$id> for Vm<'a> {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.0]
            }
        }
    };
}

indexed!(ClassId => classes: Class);
indexed!(MethodId => methods: Method<'a>);

impl<'a> Vm<'a> {
    #[inline]
    pub fn dex_of(&self, method: MethodId) -> DexFile<'a> {
        *self.world.dex(self[method].dex)
    }

    pub fn name(&self, method: MethodId) -> String {
        self.dex_of(method).java_method(self[method].dex_index).to_string()
    }

    /// The method whose `ArtMethod` must be at `address`.
    pub fn method_from(&self, address: u32) -> Run<MethodId> {
        let method = self.method_at.get(&address).copied();
        method.ok_or_else(|| Check::Entrypoint.fails(format!("{address:#x} is not a method")))
    }

    /// A class and then its superclasses.
    pub fn ancestry(&self, class: ClassId) -> impl Iterator<Item = ClassId> {
        std::iter::successors(Some(class), |&class| self[class].superclass)
    }

    /// Whether an instance of `from` is an instance of `to`.
    pub fn is_assignable(&self, from: ClassId, to: ClassId) -> bool {
        match self[from].component.zip(self[to].component) {
            _ if from == to => true,
            Some((from, to)) => self.is_assignable(from, to),
            None if self[to].flags.is_interface() => {
                self[from].interfaces.iter().any(|i| i.0 == to)
            }
            None => self.ancestry(from).any(|class| class == to),
        }
    }
}
