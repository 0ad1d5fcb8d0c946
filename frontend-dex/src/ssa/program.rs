//! One thread's view of the program, which answers the optimiser's questions.

use std::cell::RefCell;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use ir::{ClassInfo, Function, Guess, Header, MethodInfo, Provenance, Shape};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::blocks::{Purpose, Scratch, translate};
use super::guesses::{guess_targets, usual_position};
use super::{FrameTypes, References, Survey, TooCostly};
use crate::dex::{CodeItem, DexFile, Insn, InvokeKind, MethodIdx, StringIdx, TypeIdx};
use crate::link::{Call, Class, ClassId, DexId, Method, MethodId, World};
use crate::verify::{Analysis, Fact, Verdict, Verifier};

/// Longer methods are taken to make calls without a look.
const SEARCHED_FOR_CALLS: u32 = 400;

/// The objects of the boot image, whose addresses code may use as constants.
pub trait Image: Sync {
    /// The address of the class that a boot dex file's type index names, and whether the class is
    /// initialised.
    fn class(&self, dex: DexId, ty: TypeIdx) -> Option<(u32, bool)>;

    /// The address of the string that a boot dex file's string index names.
    fn string(&self, dex: DexId, string: StringIdx) -> Option<u32>;

    /// Whether the boot methods' code is the stock compiler's, and will be when ours runs.
    fn has_stock_code(&self) -> bool;

    /// The address of a method, by its position among the direct or virtual methods of the class
    /// at `class`.
    fn method(&self, class: u32, is_direct: bool, position: u32) -> Option<u32>;
}

/// Whether the device may resolve the names of the file's classes elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassPath {
    /// It may: code guards whatever it assumes of another class.
    Open,
    /// The user has promised that it does not.
    Closed,
}

/// What an [`ir::MethodId`] stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Callee {
    method: MethodId,
    /// Its vtable slot, if it is called through one.
    slot: Option<u16>,
    /// The class at which the search for it has started. A receiver is an instance of that.
    receiver: ClassId,
}

#[derive(Default)]
struct Known {
    /// Positions among `methods`.
    ids: HashTable<u32>,
    methods: Vec<(Callee, MethodInfo)>,
    classes: FxHashMap<ClassId, ClassInfo>,
    guesses: FxHashMap<ir::MethodId, Option<Guess>>,
}

/// Builds methods' IR, and implements [`ir::World`] for them.
pub struct Program<'w> {
    pub(super) world: &'w World<'w>,
    pub(super) image: &'w dyn Image,
    survey: &'w Survey,
    class_path: ClassPath,
    object_init: u32,
    known: RefCell<Known>,
    scratch: RefCell<Scratch>,
    /// For the methods and classes that inlining asks about.
    verifier: RefCell<Verifier>,
}

pub(super) fn ir_class(class: ClassId) -> ir::ClassId {
    ir::ClassId::from_u32(class.to_bits())
}

/// Spares the work on a method that does what no inlined body may before its first branch.
fn may_inline(code: &CodeItem<'_>) -> bool {
    let certain = code.events().map(|(_, insn)| insn);
    !certain
        .take_while(|insn| {
            insn.falls_through() && !matches!(insn, Insn::If { .. } | Insn::Switch { .. })
        })
        .any(|insn| {
            matches!(
                insn,
                Insn::NewArray { .. } | Insn::FilledNewArray { .. } | Insn::MonitorEnter { .. }
            )
        })
}

pub(super) fn linked_class(class: ir::ClassId) -> ClassId {
    ClassId::from_bits(class.as_u32())
}

impl<'w> Program<'w> {
    /// Yields `None` if the image lacks `Object.<init>`, as no real one does.
    pub fn new(
        world: &'w World<'w>,
        image: &'w dyn Image,
        survey: &'w Survey,
        class_path: ClassPath,
    ) -> Option<Self> {
        let mut this = Self {
            world,
            image,
            survey,
            class_path,
            object_init: 0,
            known: RefCell::default(),
            scratch: RefCell::default(),
            verifier: Verifier::new().into(),
        };
        let object = world.class(world.object_class()?)?;
        let is_constructor =
            |method: &&Method| this.dex_of(method).method_name(method.idx) == b"<init>";
        this.object_init = this.address_of(object.direct_methods().iter().find(is_constructor)?)?;
        Some(this)
    }

    /// Builds the IR of a method that has code, from the verifier's analysis of it. Given the types
    /// of its frames, the method is debuggable.
    pub fn translate(
        &self,
        method: &'w Method,
        analysis: &Analysis,
        frames: Option<&FrameTypes>,
        func: &mut Function,
    ) -> Result<References, TooCostly> {
        self.translate_for(Purpose::Compile(frames), method, analysis, func)
    }

    fn translate_for(
        &self,
        purpose: Purpose<'_>,
        method: &'w Method,
        analysis: &Analysis,
        func: &mut Function,
    ) -> Result<References, TooCostly> {
        let code = self.world.code(method).expect("the method has code");
        let slot = (!method.flags.is_direct()).then_some(method.index);
        func.reset(Header {
            method: Some(self.intern(Callee {
                method: method.id,
                slot,
                receiver: method.id.class,
            })),
            has_receiver: !method.flags.is_static(),
            registers: code.registers,
            ins: code.ins,
            hot: method.dex == self.world.current() && self.survey.is_hot(method.idx),
            for_size: self.survey.is_for_size(method.idx),
            no_allocator: self.survey.spares_allocator(),
            debuggable: matches!(purpose, Purpose::Compile(Some(_))),
            ..Header::default()
        });
        translate(self, method, code, analysis, purpose, &mut self.scratch.borrow_mut(), func)
    }

    fn dex_of(&self, method: &Method) -> &'w DexFile<'w> {
        self.world.dex(method.dex)
    }

    /// Names the method that a call in `caller` is for. What the verifier knows of the receiver may
    /// narrow it.
    pub(super) fn callee(
        &self,
        caller: &Class,
        kind: InvokeKind,
        idx: MethodIdx,
        call: &Call<'_>,
        fact: Fact,
    ) -> ir::MethodId {
        let (world, declared) = (self.world, call.method.id.class);
        let named = || world.resolve_type(caller.dex, world.dex(caller.dex).method(idx).class);
        let (method, slot, receiver) = match (kind, call.target, fact) {
            (InvokeKind::Super, Some(target), _) => {
                (target.id, Some(call.index), caller.superclass)
            }
            (InvokeKind::Static | InvokeKind::Direct, ..) => (call.method.id, None, named()),
            (InvokeKind::Interface, ..) => (call.method.id, None, None),
            (_, None, Fact::Class(class))
                if world.is_subclass(class, declared)
                    && let Some(entry) =
                        world.class(class).and_then(|it| it.vtable_entry(call.index)) =>
            {
                (entry, Some(call.index), Some(class))
            }
            // A method that an abstract class only has from an interface has its slot in that class.
            _ if world.flags(declared).is_interface() => {
                (call.method.id, Some(call.index), named())
            }
            _ => (call.method.id, Some(call.index), None),
        };
        self.intern(Callee { method, slot, receiver: receiver.unwrap_or(declared) })
    }

    fn intern(&self, callee: Callee) -> ir::MethodId {
        let hash = FxBuildHasher.hash_one(callee);
        let find = |known: &Known| {
            known.ids.find(hash, |&id| known.methods[id as usize].0 == callee).copied()
        };
        let id = find(&self.known.borrow());
        ir::MethodId::from_u32(id.unwrap_or_else(|| {
            let info = self.describe_method(callee);
            let Known { ids, methods, .. } = &mut *self.known.borrow_mut();
            let id = methods.len() as u32;
            methods.push((callee, info));
            ids.insert_unique(hash, id, |&id| FxBuildHasher.hash_one(methods[id as usize].0));
            id
        }))
    }

    pub(super) fn linked_method(&self, method: ir::MethodId) -> MethodId {
        self.lookup(method).method
    }

    fn lookup(&self, method: ir::MethodId) -> Callee {
        self.known.borrow().methods[method.as_u32() as usize].0
    }

    fn address_of(&self, method: &Method) -> Option<u32> {
        let class = ir::World::class(self, ir_class(method.id.class)).address?;
        let direct = self.world.declaring_class(method.id).direct_methods().len() as u32;
        match method.id.position.checked_sub(direct) {
            Some(position) => self.image.method(class, false, position),
            None => self.image.method(class, true, method.id.position),
        }
    }

    fn describe_method(&self, callee: Callee) -> MethodInfo {
        let method = self.world.method(callee.method);
        let code = self.world.code(method);
        let calls = code.is_none_or(|code| {
            code.unit_count() > SEARCHED_FOR_CALLS
                || code.events().any(|(_, insn)| matches!(insn, Insn::Invoke { .. }))
        });
        MethodInfo {
            class: ir_class(method.id.class),
            named_class: ir_class(callee.receiver),
            address: self.address_of(method),
            vtable_index: callee.slot.unwrap_or(0),
            other_file: method.dex != self.world.current(),
            stock_code: self.world.is_boot(method.id.class) && self.image.has_stock_code(),
            is_linkable: self.world.is_boot_file(self.world.current())
                && !method.flags.is_class_initializer()
                && code.is_some_and(|code| code.tries().len() == 0),
            is_final: !method.flags.is_abstract()
                && (method.flags.is_final()
                    || callee.receiver.is_array()
                    || self.world.is_exact(callee.receiver)),
            calls,
            size: code.map_or(0, |code| code.unit_count()),
        }
    }

    fn describe_class(&self, id: ClassId) -> ClassInfo {
        let (world, class) = (self.world, self.world.class(id));
        let home = id.element().definition().map_or(DexId(0), |(dex, _)| dex);
        let in_image = world
            .is_boot(id)
            .then(|| self.image.class(home, world.type_index_in(home, id)?))
            .flatten();
        let shape = match () {
            () if world.is_exact(id) => Shape::Exact,
            () if id.is_array() => Shape::Any,
            () if world.flags(id).is_interface() => Shape::Interface,
            () => Shape::Class,
        };
        ClassInfo {
            index: world.type_index_in(world.current(), id).and_then(|ty| ty.0.try_into().ok()),
            address: in_image.map(|(address, _)| address),
            parent: if id.is_array() {
                world.object_class()
            } else {
                class.and_then(|c| c.superclass)
            }
            .map(ir_class),
            component: id.component().map(ir_class),
            element: id.component().map(element_width),
            shape,
            initialized: in_image.is_some_and(|(_, initialized)| initialized),
            usual_position: if shape == Shape::Interface { usual_position(world, id) } else { 0 },
            has_initializer: class.is_some_and(|class| class.has_initializer),
            finalizable: class.is_some_and(|class| class.finalizable),
            provenance: self.provenance(id),
        }
    }

    /// A library on the class path is the user's promise, like the boot image.
    fn provenance(&self, id: ClassId) -> Provenance {
        let world = self.world;
        let is_replaceable = |id| world.is_in_current_file(id) && !world.is_boot(id);
        if self.class_path == ClassPath::Closed || !is_replaceable(id) {
            Provenance::Fixed
        } else if !id.is_array()
            && world.ancestry(id).all(|class| is_replaceable(class.id) || world.is_boot(class.id))
        {
            Provenance::Guardable
        } else {
            Provenance::Unguardable
        }
    }
}

/// How wide the elements of an array of `component` are.
fn element_width(component: ClassId) -> ir::Width {
    match component.primitive_letter() {
        Some(b'Z') => ir::Width::U8,
        Some(b'B') => ir::Width::I8,
        Some(b'C') => ir::Width::U16,
        Some(b'S') => ir::Width::I16,
        Some(b'J' | b'D') => ir::Width::W64,
        _ => ir::Width::W32,
    }
}

impl ir::World for Program<'_> {
    fn class(&self, class: ir::ClassId) -> ClassInfo {
        let id = linked_class(class);
        *self.known.borrow_mut().classes.entry(id).or_insert_with(|| self.describe_class(id))
    }

    fn method(&self, method: ir::MethodId) -> MethodInfo {
        self.known.borrow().methods[method.as_u32() as usize].1
    }

    fn boot_name(&self, method: ir::MethodId) -> Option<[&[u8]; 3]> {
        let method = self.world.method(self.lookup(method).method);
        if !self.world.is_boot(method.id.class) {
            return None;
        }
        let (dex, class) = (self.dex_of(method), self.world.declaring_class(method.id));
        Some([self.world.name(class), dex.method_name(method.idx), dex.method_shorty(method.idx)])
    }

    fn is_subtype(&self, class: ir::ClassId, ancestor: ir::ClassId) -> bool {
        self.world.is_assignable(linked_class(class), linked_class(ancestor))
    }

    fn dispatch(&self, method: ir::MethodId, class: ir::ClassId) -> Option<ir::MethodId> {
        let (callee, class) = (self.lookup(method), linked_class(class));
        let target = match callee.slot {
            Some(slot) => {
                let owns_slot = !self.world.flags(callee.receiver).is_interface()
                    && self.world.is_assignable(class, callee.receiver);
                let class = self.world.class(class).filter(|_| owns_slot)?;
                self.world.method(class.vtable_entry(slot)?)
            }
            // A miranda method is the interface's own, whose index is no slot of the vtable.
            None => self
                .world
                .dispatch(class, self.world.method(callee.method))
                .filter(|target| !self.world.flags(target.id.class).is_interface())?,
        };
        let slot = Some(callee.slot.unwrap_or(target.index));
        Some(self.intern(Callee { method: target.id, slot, receiver: target.id.class }))
    }

    fn guess(&self, method: ir::MethodId) -> Option<Guess> {
        if let Some(&known) = self.known.borrow().guesses.get(&method) {
            return known;
        }
        let Callee { receiver, slot, .. } = self.lookup(method);
        let guess = guess_targets(self, method, receiver, slot.is_some());
        self.known.borrow_mut().guesses.insert(method, guess);
        guess
    }

    fn call_count(&self, index: u16) -> u32 {
        self.survey.call_count(index)
    }

    fn string_class(&self) -> Option<ir::ClassId> {
        self.world.string_class().map(ir_class)
    }

    fn instance_size(&self, class: ir::ClassId) -> Option<u32> {
        self.world.class(linked_class(class)).map(|class| class.object_size)
    }

    fn object_init(&self) -> u32 {
        self.object_init
    }

    fn build(&self, method: ir::MethodId, func: &mut Function) -> bool {
        let method = self.world.method(self.lookup(method).method);
        // Passes take a string's fields for constant, so they must never see them being set.
        if method.flags.is_constructor() && Some(method.id.class) == self.world.string_class() {
            return false;
        }
        let verifier = &mut *self.verifier.borrow_mut();
        let is_plain = self
            .world
            .code(method)
            .is_some_and(|code| code.tries().len() == 0 && may_inline(&code));
        if !is_plain || verifier.verify(self.world, method) != Verdict::Verified {
            return false;
        }
        let Ok(analysis) = verifier.analysis() else { return false };
        self.translate_for(Purpose::Inline, method, analysis, func).is_ok()
    }
}
