//! The mark-sweep collector, which also audits roots and card marks.

use art_abi::layout::{array, sirt, thread};

use super::State;
use crate::compiled::Frame;
use crate::fault::{Check, Run};
use crate::memory::{CARD_TABLE, THREAD};
use crate::vm::{Activation, Vm};

/// How often a safepoint, reached from one call site, collects whatever that costs.
const CERTAIN_VISITS: u32 = 4;
/// How many objects and frames each later visit pays for. Collecting at all of them would take
/// time quadratic in the size of the heap or the depth of the stack.
const WORK_PER_VISIT: usize = 24;

fn card(holder: u32) -> u32 {
    CARD_TABLE + (holder >> thread::CARD_SHIFT)
}

impl Vm<'_> {
    /// Collects if enough has been allocated.
    #[inline]
    pub fn collect_if_due(&mut self) -> Run<()> {
        if self.heap.is_due() { self.collect() } else { Ok(()) }
    }

    /// Gives the collector its chance during a call from compiled code.
    pub fn safepoint(&mut self) -> Run<()> {
        if !self.options.collect_at_every_safepoint {
            return self.collect_if_due();
        }
        let mut place = [0; 2];
        if let Some(Activation::Compiled(call)) = self.activations.last() {
            for (pc, frame) in place.iter_mut().zip(self.frames(call)) {
                *pc = frame?.registers.pc;
            }
        }
        let visits = self.heap.visits.entry(place).or_default();
        *visits = visits.saturating_add(1);
        self.heap.debt = self.heap.debt.saturating_sub(WORK_PER_VISIT);
        if *visits <= CERTAIN_VISITS || self.heap.debt == 0 {
            self.collect()
        } else {
            self.collect_if_due()
        }
    }

    pub fn collect(&mut self) -> Run<()> {
        let mut marking = Marking::default();
        let mut frames = Vec::new();
        for activation in &self.activations {
            if let Activation::Compiled(call) = activation {
                frames.extend(self.frames(call).collect::<Run<Vec<Frame>>>()?);
            }
        }
        for frame in &frames {
            let count = self.register_count(frame);
            for vreg in frame.roots.iter().take_while(|&vreg| vreg < count) {
                let root = self.vreg(frame, vreg)?;
                self.mark(root, &mut marking).map_err(|what| {
                    self.frame_fault(frame, Check::DeadRoot, format!("root v{vreg} {what}"))
                })?;
            }
        }
        for root in self.runtime_roots()? {
            self.mark(root, &mut marking)
                .map_err(|what| Check::DeadRoot.fails(format!("a root of the runtime {what}")))?;
        }
        marking.pending.extend(&self.heap.holders);
        self.trace(&mut marking)?;
        for frame in &frames {
            self.check_exposed_vregs(frame, |state| state != State::Unmarked)?;
        }

        let finalizable = std::mem::take(&mut self.heap.finalizable);
        let (lost, kept) =
            finalizable.into_iter().partition(|&o| self.heap.state(o) == State::Unmarked);
        self.heap.finalizable = kept;
        for object in lost as Vec<u32> {
            self.heap.to_finalize.push(object);
            self.heap.set_state(object, State::Marked);
            marking.pending.push(object);
        }
        self.trace(&mut marking)?;

        let mortals = self.heap.objects.iter().map(|object| object.start);
        for holder in mortals.chain(self.heap.holders.iter().copied()) {
            self.memory.store(card(holder), 1, 0);
        }
        let dead_chunks = self.heap.sweep(&mut self.memory);
        self.sweep_chunks(&dead_chunks)?;
        self.heap.debt = frames.len() + self.heap.holders.len() + marking.work;
        self.heap.collections += 1;
        Ok(())
    }

    /// The roots outside compiled frames.
    fn runtime_roots(&self) -> Run<Vec<u32>> {
        let mut roots = Vec::from_iter(self.interpreter.references());
        roots.extend(self.handles.iter().chain(&self.heap.to_finalize));
        roots.push(self.memory.get(THREAD, thread::EXCEPTION));
        let (mut table, mut floor) = (self.memory.get(THREAD, thread::TOP_SIRT), self.sp);
        while table != 0 {
            let count = self.memory.get(table, sirt::COUNT);
            if !(floor..crate::memory::STACK.end).contains(&table) || count > 1024 {
                return Err(Check::Frame.fails(format!("the SIRT at {table:#x} is dangling")));
            }
            roots.extend((0..count).map(|i| self.memory.get(table + 4 * i, sirt::REFERENCES)));
            (floor, table) = (table + 1, self.memory.get(table, sirt::LINK));
        }
        Ok(roots)
    }

    /// Fails with a description of `reference`, if it is not an object.
    fn mark(&mut self, reference: u32, marking: &mut Marking) -> Result<(), String> {
        match self.heap.state(reference) {
            State::Nothing if reference != 0 => {
                return Err(format!("holds {reference:#x}, which is no live object"));
            }
            State::Unmarked => {
                self.heap.set_state(reference, State::Marked);
                marking.pending.push(reference);
                marking.work += 1;
            }
            _ => {}
        }
        Ok(())
    }

    fn trace(&mut self, marking: &mut Marking) -> Run<()> {
        while let Some(holder) = marking.pending.pop() {
            let class = self.class_of(holder)?;
            if self.holds_references(class) {
                let length = self.memory.get(holder, array::LENGTH);
                marking.work += length as usize / 16;
                (0..length).try_for_each(|i| self.scan(holder, array::element(i), marking))?;
            } else {
                let offsets = match self.class_at.get(&holder) {
                    Some(&itself) => self[itself].static_references.clone(),
                    None => self[class].references.clone(),
                };
                offsets.iter().try_for_each(|&offset| self.scan(holder, offset, marking))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn scan(&mut self, holder: u32, offset: i32, marking: &mut Marking) -> Run<()> {
        let value = self.memory.get(holder, offset);
        let fault = |vm: &Self, check: Check, what: &str| {
            let class =
                vm.class_at.get(&holder).copied().map_or_else(|| vm.class_of(holder), Ok)?;
            Err(check.fails(format!("offset {offset} of a {} {what}", vm[class].java_name())))
        };
        if let Err(what) = self.mark(value, marking) {
            return fault(self, Check::MissingRoot, &what);
        }
        if value != self.heap.seen.get(holder, offset) {
            self.heap.seen.set(holder, offset, value);
            let dirty = self.memory.load(card(holder), 1) == u64::from(CARD_TABLE as u8);
            if !dirty && self.heap.state(value) == State::Marked {
                return fault(self, Check::CardMark, "was written, but its card is clean");
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Marking {
    /// Objects whose fields have yet to be scanned.
    pending: Vec<u32>,
    work: usize,
}
