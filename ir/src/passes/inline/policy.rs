//! Decides which bodies take the place of a call, and behind which guards.

use std::rc::Rc;

use smallvec::SmallVec;

use super::decision::Refusal;
use super::template::Template;
use super::walk::{CallSite, Inliner};
use crate::analysis::{Callee, ClassState, Frequency};
use crate::{ClassId, Function, Guess, InvokeKind, MethodId, Need, Op, Pass, Provenance, Routine};

/// The longest bytecode worth looking at anywhere, and the dearest template worth inlining.
pub(super) const MAX_SIZE: u32 = 160;
pub(super) const MAX_COST: u32 = 80;
/// The dearest for a [shared body](super::shared), of which a file has just one copy.
pub(super) const SHARED_COST: u32 = 160;
/// The limits outside loops.
const HOT_SIZE: u32 = 64;
const HOT_COST: u32 = 24;
/// About how many machine instructions a guard takes.
const GUARD_COST: u32 = 4;
/// The longest bytecode that could be smaller than a call.
const TINY_SIZE: u32 = 12;

/// A body, and the test that must pass before it may run.
pub(super) struct Case {
    pub guard: Guard,
    pub template: Rc<Template>,
}

/// The cases of a call, in the order of their tests.
pub(super) type Cases = SmallVec<Case, 2>;

/// What must be done or tested before an inlined body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Guard {
    None,
    /// The class, which cannot be replaced, must be initialised.
    Initialize(ClassId),
    /// The class must be initialised and as compiled against.
    Trusted(ClassId),
    /// The receiver must have exactly the class that this lookup finds.
    Receiver {
        class: ClassId,
        need: Need,
    },
    /// The method in a slot of the receiver's vtable must be of the class that this lookup finds.
    Implementer {
        slot: u16,
        class: ClassId,
        need: Need,
    },
}

impl Inliner<'_> {
    /// The plan for a call that has one target.
    pub(super) fn plan_known(
        &mut self,
        func: &Function,
        site: CallSite<'_>,
        callee: Callee,
    ) -> Result<Cases, Refusal> {
        let has_routine = self.machine.text_classes.is_some()
            && self.world.boot_name(callee.method).is_some_and(Routine::builds_strings);
        if has_routine {
            return Err(Refusal::HasRoutine);
        }
        let class = self.world.method(callee.method).class;
        let initializes = matches!(func[site.call].op, Op::Invoke(InvokeKind::Static, ..))
            && !site.classes.has_reached(class, ClassState::Initialized);
        let guard = if site.classes.trusts_callee(callee) {
            if initializes { Guard::Initialize(class) } else { Guard::None }
        } else if self.can_guard(callee.searched_from)
            // That a subclass is initialised says nothing of the callee's own class.
            && (!initializes || callee.searched_from == class)
        {
            Guard::Trusted(callee.searched_from)
        } else {
            return Err(Refusal::Unguardable);
        };
        if initializes && self.world.class(class).index.is_none() {
            return Err(Refusal::Unguardable);
        }
        Ok([self.case(func, site, callee.method, guard)?].into())
    }

    /// The plan for the likely targets of a virtual or interface call.
    pub(super) fn plan_guessed(
        &mut self,
        func: &Function,
        site: CallSite<'_>,
        named: MethodId,
    ) -> Result<Cases, Refusal> {
        if !self.passes.has(Pass::Devirtualize) {
            return Err(Refusal::SwitchedOff);
        }
        if !site.frequency.is_hot() {
            return Err(Refusal::ColdDispatch);
        }
        match self.world.guess(named).ok_or(Refusal::NoLikelyTarget)? {
            Guess::SameFile(method) => {
                let class = self.world.method(method).class;
                let need = self.lookup(site, Callee { method, searched_from: class })?;
                let slot = self.world.method(named).vtable_index;
                let guard = Guard::Implementer { slot, class, need };
                Ok([self.case(func, site, method, guard)?].into())
            }
            Guess::Classes(first, second) => {
                let case = |class| {
                    let method =
                        self.world.dispatch(named, class).ok_or(Refusal::NoLikelyTarget)?;
                    let need = self.lookup(site, Callee { method, searched_from: class })?;
                    self.case(func, site, method, Guard::Receiver { class, need })
                };
                [first].into_iter().chain(second).map(case).collect()
            }
        }
    }

    fn can_guard(&self, class: ClassId) -> bool {
        let info = self.world.class(class);
        info.provenance == Provenance::Guardable && info.index.is_some()
    }

    /// How a guard must look up the class that it compares with, so that a match means `callee`.
    fn lookup(&self, site: CallSite<'_>, callee: Callee) -> Result<Need, Refusal> {
        let info = self.world.class(callee.searched_from);
        let (need, is_possible) = if site.classes.trusts_callee(callee) {
            (Need::IfResolved, info.index.is_some() || info.address.is_some())
        } else {
            (Need::IfTrusted, self.can_guard(callee.searched_from))
        };
        if is_possible { Ok(need) } else { Err(Refusal::Unguardable) }
    }

    /// The body of `method` behind `guard`, if that is worth its size here.
    fn case(
        &mut self,
        func: &Function,
        site: CallSite<'_>,
        method: MethodId,
        guard: Guard,
    ) -> Result<Case, Refusal> {
        if !self.passes.has(Pass::Inline) {
            return Err(Refusal::SwitchedOff);
        }
        let args = func.args(site.call);
        let may_be_shared = self.may_be_shared(func);
        let (max_size, max_cost) = if may_be_shared && site.frequency.is_hot() {
            (MAX_SIZE, SHARED_COST)
        } else if site.frequency >= Frequency::LOOP {
            (MAX_SIZE, MAX_COST)
        } else if site.frequency.is_hot() {
            (HOT_SIZE, HOT_COST)
        } else if guard == Guard::None {
            // No larger than the call. Inlining a constructor may also let its object go.
            let is_constructor = matches!(func[site.call].op, Op::Invoke(InvokeKind::Direct, ..))
                && matches!(func[args[0]].op, Op::New(_));
            (TINY_SIZE, 1 + args.len() as u32 + u32::from(is_constructor))
        } else {
            return Err(Refusal::ColdGuard);
        };
        match self.world.method(method).size {
            0 => return Err(Refusal::NoBytecode),
            size if size > max_size => return Err(Refusal::TooLong { size, limit: max_size }),
            _ => {}
        }
        let template = self.template(method)?;
        if template.loops && !may_be_shared {
            return Err(Refusal::Loops);
        }
        // Registering is a call, which must have the body's frame below it: it may throw for want of
        // memory, and a debugger may rebuild the frames. The site that takes a template judges it.
        if template.may_register_finalizer && !self.is_making_template() {
            let made = args.first().and_then(|&object| match func[object].op {
                Op::New(class) => class.known(),
                _ => None,
            });
            if made.is_none_or(|class| self.world.class(class).finalizable) {
                return Err(Refusal::RegistersFinalizer);
            }
        }
        let is_worthwhile = if site.frequency >= Frequency::LOOP {
            true
        } else if !site.frequency.is_hot() {
            !template.bails
        } else if self.is_making_template() {
            // The site that takes the whole template judges what is partial in it.
            !template.is_partial || func.header.method != Some(method)
        } else {
            // Half of a recursion's calls are its leaves, which the short path serves.
            !template.is_partial || func.header.method == Some(method)
        };
        // Where the real call may follow anyway, only a short way round it pays.
        let max_cost =
            if template.is_partial && !may_be_shared { max_cost.min(HOT_COST) } else { max_cost };
        if !is_worthwhile {
            return Err(Refusal::NeedsFallback);
        }
        if template.cost > max_cost {
            return Err(Refusal::TooCostly { cost: template.cost, limit: max_cost });
        }
        let is_guarded = !matches!(guard, Guard::None | Guard::Initialize(_));
        // Unless the real call stays for a fallback, the body takes its place.
        let growth =
            if is_guarded { template.cost + GUARD_COST } else { template.cost.saturating_sub(2) };
        self.budget = self.budget.checked_sub(growth).ok_or(Refusal::OverBudget)?;
        Ok(Case { guard, template })
    }
}
