//! A first look at a whole dex file: what is called how often, and what is likely to be hot.

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::dex::{CodeItem, DexFile, Insn, InvokeKind, MethodIdx};
use crate::link::{ClassId, World};
use crate::profile::Profile;

/// How many calls away from a loop a method still counts as hot.
const HOT_DEPTH: usize = 2;
/// A method with more calls than this spends its time in them, and gains little from being hot.
const HOT_CALLS: u8 = 12;
/// With hot calls on this many classes, every method of their name and prototype counts as reached.
const MAX_RECEIVERS: usize = 32;
/// How many instructions the search for a method's loops may visit, for each that it has.
const LOOP_SEARCH_EFFORT: usize = 8;
/// With fewer code units than this, the allocator's thunks could make a file larger than Quick's.
const SMALL_FILE: u32 = 2048;

/// What the bytecode of the app's dex file shows about its calls.
#[derive(Default)]
pub struct Survey {
    call_counts: Vec<u16>,
    hot: Vec<bool>,
    /// Whether `hot` is the user's word, so that no loop of another method counts as hot.
    is_heat_given: bool,
    spares_allocator: bool,
}

/// A call, or an allocation.
#[derive(Clone, Copy)]
struct Site {
    caller: MethodIdx,
    callee: Option<MethodIdx>,
    is_virtual: bool,
    repeats: bool,
}

impl Survey {
    /// Looks at every method, on the current thread pool.
    pub fn new(world: &World<'_>) -> Self {
        let dex = world.dex(world.current());
        let classes: Vec<_> = dex.class_defs().collect();
        let per_class =
            classes.par_iter().with_min_len(64).fold(Scan::default, |mut scan, &def| {
                for method in &world.definition(world.current(), def).methods {
                    if let Some(code) =
                        world.code(method).filter(|_| !method.flags.is_class_initializer())
                    {
                        scan.method(method.idx, &code);
                    }
                }
                scan
            });
        let (group_of, scans): (_, Vec<_>) = rayon::join(|| group(dex), || per_class.collect());
        let mut this =
            Self { call_counts: vec![0; dex.method_count() as usize], ..Self::default() };
        for (_, callee) in calls(&scans) {
            if let Some(count) = this.call_counts.get_mut(callee.index()) {
                *count = count.saturating_add(1);
            }
        }
        this.spread_heat(world, &group_of, &scans);
        let units = scans.iter().fold(0u32, |sum, scan| sum.saturating_add(scan.units));
        // The boot files share one allocator.
        let is_small = units < SMALL_FILE && !world.is_boot_file(world.current());
        this.spares_allocator = is_small && !may_allocate_repeatedly(&scans);
        this
    }

    /// Whether the file is too small to carry the allocator, and has no loop that could gain by it.
    pub fn spares_allocator(&self) -> bool {
        self.spares_allocator
    }

    /// The same, with nothing hot: size comes first everywhere.
    pub fn without_heat(self) -> Self {
        Self { hot: Vec::new(), is_heat_given: true, ..self }
    }

    /// The same, with those methods of `dex` hot that a profile names, in place of our guess.
    pub fn with_profile(self, profile: &Profile, dex: &DexFile<'_>) -> Self {
        let methods = (0..dex.method_count()).into_par_iter().map(MethodIdx);
        let hot = methods.map(|method| profile.rank(dex, method).is_some()).collect();
        Self { hot, is_heat_given: true, ..self }
    }

    fn spread_heat(&mut self, world: &World<'_>, group_of: &[u32], scans: &[Scan]) {
        let count = self.call_counts.len();
        let mut calls_made = vec![0u8; count];
        for (site, _) in calls(scans) {
            calls_made[site.caller.index()] = calls_made[site.caller.index()].saturating_add(1);
        }
        self.hot = vec![false; count];
        let class_of = |method: usize| {
            let class = world.dex(world.current()).method(MethodIdx(method as u32)).class;
            world.resolve_type(world.current(), class)
        };
        for _ in 0..HOT_DEPTH {
            let (mut named, mut dispatched) = (self.hot.clone(), vec![false; count]);
            // For each group, the classes on which hot virtual calls name it.
            let mut receivers = FxHashMap::<u32, SmallVec<ClassId, 2>>::default();
            for (site, callee) in calls(scans) {
                let callee = callee.index();
                if callee < count && (site.repeats || self.hot[site.caller.index()]) {
                    named[callee] = true;
                    if site.is_virtual && !std::mem::replace(&mut dispatched[callee], true) {
                        let classes = receivers.entry(group_of[callee]).or_default();
                        classes.extend(class_of(callee).filter(|_| classes.len() < MAX_RECEIVERS));
                    }
                }
            }
            let is_reached = |method: usize| {
                let receivers = receivers.get(&group_of[method])?;
                let class = class_of(method)?;
                let is_related = |&it: &ClassId| {
                    world.is_assignable(class, it) || world.is_assignable(it, class)
                };
                Some(receivers.len() == MAX_RECEIVERS || receivers.iter().any(is_related))
            };
            let is_hot = |method: usize| {
                calls_made[method] <= HOT_CALLS
                    && (named[method] || is_reached(method) == Some(true))
            };
            self.hot = (0..count).map(is_hot).collect();
        }
    }

    pub(super) fn is_hot(&self, method: MethodIdx) -> bool {
        self.hot.get(method.index()).is_some_and(|&hot| hot)
    }

    pub(super) fn is_for_size(&self, method: MethodIdx) -> bool {
        self.is_heat_given && !self.is_hot(method)
    }

    pub(super) fn call_count(&self, index: u16) -> u32 {
        self.call_counts.get(usize::from(index)).map_or(0, |&count| count.into())
    }
}

fn calls(scans: &[Scan]) -> impl Iterator<Item = (&Site, MethodIdx)> {
    scans.iter().flat_map(|scan| &scan.sites).filter_map(|site| Some((site, site.callee?)))
}

/// Whether a loop or a recursion can reach an allocation, or a method whose code is not known.
fn may_allocate_repeatedly(scans: &[Scan]) -> bool {
    let sites = || scans.iter().flat_map(|scan| &scan.sites);
    let mut unvisited: Vec<_> = sites().filter(|site| site.repeats).collect();
    let mut reached = FxHashSet::default();
    while let Some(site) = unvisited.pop() {
        let has_code = |callee: &MethodIdx| scans.iter().any(|scan| scan.methods.contains(callee));
        let Some(callee) = site.callee.filter(|it| !site.is_virtual && has_code(it)) else {
            return true;
        };
        if reached.insert(callee) {
            unvisited.extend(sites().filter(|site| site.caller == callee));
        }
    }
    false
}

/// For each method, the first with its name and prototype. A virtual call may reach any of those.
fn group(dex: &DexFile<'_>) -> Vec<u32> {
    let mut firsts =
        FxHashMap::with_capacity_and_hasher(dex.method_count() as usize, FxBuildHasher);
    let first = |index| {
        let method = dex.method(MethodIdx(index));
        *firsts.entry((method.name, method.proto)).or_insert(index)
    };
    (0..dex.method_count()).map(first).collect()
}

/// An instruction that calls or allocates, or that does not simply go on.
struct Step {
    pc: u32,
    target: Option<u32>,
    falls_through: bool,
    site: Option<usize>,
}

#[derive(Default)]
struct Scan {
    methods: Vec<MethodIdx>,
    units: u32,
    sites: Vec<Site>,
    steps: Vec<Step>,
    reached: Vec<bool>,
}

impl Scan {
    fn method(&mut self, caller: MethodIdx, code: &CodeItem<'_>) {
        self.methods.push(caller);
        self.units = self.units.saturating_add(code.unit_count());
        self.steps.clear();
        for (pc, insn) in code.events() {
            let mut step =
                Step { pc, target: None, falls_through: insn.falls_through(), site: None };
            match insn {
                Insn::Invoke { kind, method: callee, .. } => {
                    let is_virtual = matches!(kind, InvokeKind::Virtual | InvokeKind::Interface);
                    step.site = Some(self.sites.len());
                    let repeats = callee == caller;
                    self.sites.push(Site { caller, callee: Some(callee), is_virtual, repeats });
                }
                // A new instance has its constructor's call.
                Insn::NewArray { .. } | Insn::FilledNewArray { .. } => {
                    step.site = Some(self.sites.len());
                    self.sites.push(Site {
                        caller,
                        callee: None,
                        is_virtual: false,
                        repeats: false,
                    });
                }
                Insn::Goto { target } | Insn::If { target, .. } => step.target = Some(target),
                Insn::Switch { packed, payload, .. } => {
                    let cases = code
                        .switch_table(pc, payload, packed)
                        .into_iter()
                        .flat_map(|table| table.cases());
                    let branch = |(_, target)| Step {
                        pc,
                        target: Some(target),
                        falls_through: true,
                        site: None,
                    };
                    self.steps.extend(cases.take(256).map(branch));
                }
                _ if step.falls_through => continue,
                _ => {}
            }
            self.steps.push(step);
        }
        let mut effort = LOOP_SEARCH_EFFORT * self.steps.len();
        for latch in (0..self.steps.len()).rev() {
            if let Some(target) =
                self.steps[latch].target.filter(|&target| target <= self.steps[latch].pc)
            {
                self.mark_loop(
                    self.steps.partition_point(|step| step.pc < target),
                    latch,
                    &mut effort,
                );
            }
        }
    }

    /// Many backward branches only lead to a shared return. One is a loop's if control gets from
    /// its target back to it.
    fn mark_loop(&mut self, first: usize, latch: usize, effort: &mut usize) {
        let steps = &self.steps[first..=latch];
        self.reached.clear();
        self.reached.push(true);
        let mut position = 0;
        while position < self.reached.len().min(steps.len()) && *effort > 0 {
            *effort -= 1;
            let step = &steps[position];
            let jump = step
                .target
                .filter(|&target| target > step.pc)
                .map(|target| steps.partition_point(|s| s.pc < target));
            let next = step.falls_through.then_some(position + 1).into_iter().chain(jump);
            for next in next.filter(|&next| next < steps.len()) {
                if self.reached[position] {
                    self.reached.resize(self.reached.len().max(next + 1), false);
                    self.reached[next] = true;
                }
            }
            position += 1;
        }
        if self.reached.len() == steps.len() {
            let reached = steps.iter().zip(&self.reached).filter(|&(_, &reached)| reached);
            reached
                .filter_map(|(step, _)| step.site)
                .for_each(|site| self.sites[site].repeats = true);
        }
    }
}
