//! What is known of a class at a point in a function: that it is loaded, that it is initialised, or
//! that it is the very class that was compiled against. Nothing else answers these questions.
//!
//! A class counts as initialised if its initialiser has finished, or is running further up this
//! thread's stack (JLS 12.4.2). Neither can change while the function runs, so what an instruction
//! has established holds wherever it dominates.
//!
//! Little is known on entry. That a method runs says nothing of its superclasses, whose
//! initialisers may have made the first instance and still be running on another thread, or may
//! since have failed. In an instance method the same goes for the method's own class.

use super::{Callee, Cfg};
use crate::{
    Block, ClassId, ClassRef, Cond, Function, InvokeKind, Need, Op, Provenance, Value, World,
};

/// How many of the latest facts a question looks at, which keeps passes linear.
const FACTS_SEARCHED: usize = 32;

/// How far a class is known to have come. Each state implies those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ClassState {
    Unknown,
    Loaded,
    Initialized,
    /// A guard has shown that neither it nor a superclass has been replaced.
    Trusted,
}

impl ClassState {
    /// What a lookup that yields a class has shown.
    pub fn needed_by(need: Need) -> Self {
        match need {
            Need::Resolve | Need::IfResolved => Self::Loaded,
            Need::Initialize | Need::IfInitialized => Self::Initialized,
            Need::IfTrusted => Self::Trusted,
        }
    }
}

/// A test which has shown that a lookup did not miss.
#[derive(Clone, Copy)]
pub(crate) struct PassedGuard {
    class: ClassRef,
    need: Need,
    lookup: Value,
}

#[derive(Clone, Copy)]
struct Fact {
    class: ClassId,
    state: ClassState,
    /// The fact holds in the rest of this block, and in those that it dominates.
    block: Block,
    /// The class object, if the instruction yields it.
    object: Option<Value>,
}

/// Follows a walk that visits dominators first. Questions are about the point that it has reached.
pub(crate) struct ClassFacts<'a> {
    world: &'a dyn World,
    cfg: &'a Cfg,
    own_class: Option<ClassId>,
    is_static: bool,
    block: Block,
    facts: smallvec::SmallVec<Fact, 16>,
}

impl<'a> ClassFacts<'a> {
    pub fn new(func: &Function, world: &'a dyn World, cfg: &'a Cfg) -> Self {
        Self {
            world,
            cfg,
            own_class: func.header.method.map(|method| world.method(method).class),
            is_static: !func.header.has_receiver,
            block: Function::ENTRY,
            facts: smallvec::SmallVec::new(),
        }
    }

    /// Moves on to `block`, and learns from a guard that leads into it.
    pub fn enter(&mut self, func: &Function, block: Block) {
        self.enter_past(block, self.guard(func, block));
    }

    /// Like [`Self::enter`], for a pass that splits blocks as it goes, and so cannot look back.
    pub fn enter_past(&mut self, block: Block, guard: Option<PassedGuard>) {
        self.block = block;
        if let Some(PassedGuard { class, need, lookup }) = guard {
            self.note(class, ClassState::needed_by(need), Some(lookup));
        }
    }

    /// The guard that must have passed for control to be in `block`.
    pub fn guard(&self, func: &Function, block: Block) -> Option<PassedGuard> {
        let (cond, [x, y]) = self.cfg.entry_condition(func, block)?;
        [(x, y), (y, x)].into_iter().find_map(|(lookup, other)| {
            let Op::Class(class, need) = func[lookup].op else { return None };
            let is_found = match cond {
                Cond::Ne => func.as_constant(other) == Some(0),
                Cond::Eq => matches!(func[other].op, Op::ClassOf | Op::Implementer(_)),
                _ => false,
            };
            is_found.then_some(PassedGuard { class, need, lookup })
        })
    }

    /// Learns from an instruction that has run.
    pub fn learn(&mut self, func: &Function, inst: Value) {
        match func[inst].op {
            Op::Class(class, need) if !need.may_miss() => {
                self.note(class, ClassState::needed_by(need), Some(inst));
            }
            Op::New(class) => self.note(class, ClassState::Initialized, None),
            Op::NewArray(class, _) => self.note(class, ClassState::Loaded, None),
            Op::Invoke(InvokeKind::Static, _, method) => {
                // A replaced subclass could declare the method itself.
                let info = self.world.method(method);
                if info.named_class == info.class {
                    self.note(ClassRef::Resolved(info.class), ClassState::Initialized, None);
                }
            }
            _ => {}
        }
    }

    fn note(&mut self, class: ClassRef, state: ClassState, object: Option<Value>) {
        let Some(class) = class.known() else { return };
        let implies = |fact: &Fact| {
            let has_object = fact.object.is_some() || object.is_none();
            fact.class == class && fact.state >= state && has_object
        };
        if !self.holding().any(implies) {
            self.facts.push(Fact { class, state, block: self.block, object });
        }
    }

    fn holding(&self) -> impl Iterator<Item = &Fact> {
        let latest = self.facts.iter().rev().take(FACTS_SEARCHED);
        latest.filter(|fact| self.cfg.dominates(fact.block, self.block))
    }

    fn ancestry(&self, class: ClassId) -> impl Iterator<Item = ClassId> {
        std::iter::successors(Some(class), |&class| self.world.class(class).parent)
    }

    /// Whether `class` is known to have reached `state`.
    pub fn has_reached(&self, class: ClassId, state: ClassState) -> bool {
        match state {
            ClassState::Unknown => true,
            ClassState::Trusted => {
                self.has_reached(class, ClassState::Initialized) && self.trusts_hierarchy(class)
            }
            ClassState::Loaded | ClassState::Initialized => {
                self.holding().any(|fact| fact.class == class && fact.state >= state)
                    || self.state_on_entry(class) >= state
            }
        }
    }

    fn state_on_entry(&self, class: ClassId) -> ClassState {
        let info = self.world.class(class);
        if self.own_class == Some(class) {
            // Where no initialiser runs code, no instance can appear before all have finished.
            let is_quiet = |class| {
                let info = self.world.class(class);
                info.initialized || !info.has_initializer
            };
            let is_sure = self.is_static || self.ancestry(class).all(is_quiet);
            return if is_sure { ClassState::Initialized } else { ClassState::Loaded };
        }
        match info.address {
            Some(_) if info.initialized => ClassState::Initialized,
            Some(_) => ClassState::Loaded,
            None => ClassState::Unknown,
        }
    }

    /// A value that holds the class object, and came into being only once the class had reached
    /// `state`. So a static field's load, which takes it, cannot rise above the initialisation.
    pub fn object(&self, class: ClassId, state: ClassState) -> Option<Value> {
        let state = state.min(ClassState::Initialized);
        let mut facts = self.holding().filter(|fact| fact.class == class && fact.state >= state);
        facts.find_map(|fact| fact.object)
    }

    /// Whether what `class` itself declares is what was compiled against. The function's own class
    /// is, or this code would not be running.
    fn trusts_definition(&self, class: ClassId) -> bool {
        let is_covered = |fact: &Fact| {
            fact.state == ClassState::Trusted && self.ancestry(fact.class).any(|it| it == class)
        };
        self.world.class(class).provenance == Provenance::Fixed
            || self.own_class == Some(class)
            || self.holding().any(is_covered)
    }

    /// Whether a search that starts at `class` surely ends in the known definition of `ancestor`.
    fn trusts_up_to(&self, class: ClassId, ancestor: ClassId) -> bool {
        let below = self.ancestry(class).take_while(|&class| class != ancestor);
        below.chain([ancestor]).all(|class| self.trusts_definition(class))
    }

    /// Whether a call surely reaches the method that it would among the classes compiled against.
    pub fn trusts_callee(&self, callee: Callee) -> bool {
        self.trusts_up_to(callee.searched_from, self.world.method(callee.method).class)
    }

    /// Whether `class` and all its superclasses are what was compiled against.
    pub fn trusts_hierarchy(&self, class: ClassId) -> bool {
        self.ancestry(class).all(|class| self.trusts_definition(class))
    }
}
