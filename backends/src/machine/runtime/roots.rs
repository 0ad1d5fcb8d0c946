//! Finds the registers and slots that hold a live reference at each safepoint.
//!
//! This is backward liveness over the allocated code, in which only uses as a reference count. A place
//! becomes live where an instruction reads a reference from it, and dead where something is written to
//! it. A move, a store or a load hands liveness from its destination back to its source:
//!
//! ```text
//!                      live here
//! mov  r5, r0          r0
//! bl   callee          r5        a safepoint, so r5 is a root
//! mov  r1, r5          r5
//! ldr  r0, [r1, #8]    r1        the use
//! ```
//!
//! So whichever copy the code will really use is the one that the collector sees, and the allocator
//! need know nothing of references. Nor can a stale pointer become a root: a place is live only if
//! every path to it has put that reference there. At a safepoint inside a `try`, what the handlers
//! need is live as well.

use std::ops::Range;

use ir::analysis::refill;
use ir::{DexFrame, Function, Slot};
use regalloc2::OperandKind;

use crate::Error;
use crate::machine::allocated::{Allocated, InstOrMove};
use crate::machine::limits::{self, Limit};
use crate::machine::vcode::{InstKind, StackAddress, VCode, span};
use crate::machine::{Allocation, Processor, RegSet};

/// The search goes round loops more than once, and so gets a multiple of the usual budget.
const ROUNDS_IN_BUDGET: usize = 3;

/// Where a root can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Register(u8),
    /// A slot of the allocator's.
    Spill(u32),
    /// A slot of the IR's.
    Local(u32),
    /// The home of an argument word.
    Incoming(u16),
    /// The slot of a dex register in a debuggable frame.
    Named(u16),
}

#[derive(Default)]
pub(crate) struct Roots {
    /// For each instruction that is a safepoint, its roots among `locations`.
    at: Vec<Range<u32>>,
    /// The roots of all safepoints.
    locations: Vec<Location>,
    /// The roots on the stack just after the prologue.
    on_entry: Vec<Location>,
    /// Words of the stack are numbered: the spill slots from 0, then the local slots from `locals`,
    /// then the homes from `incoming`.
    locals: usize,
    incoming: usize,
    live_in: Vec<LiveIn>,
    /// The lists of [`LiveIn::words`].
    words: Vec<u32>,
    /// How many more entries of lists the search may read or write.
    budget: usize,
    /// What is live at the point that the walk has reached.
    live_registers: RegSet,
    live_words: SparseSet,
}

/// What is live at the start of a block.
#[derive(Clone, Default)]
struct LiveIn {
    registers: RegSet,
    /// A list, since few words are live at once even where there are many in all.
    words: Range<u32>,
    /// Whether a predecessor has read it in this round.
    was_read: bool,
}

/// A set of small numbers that can be listed and emptied in time proportional to its members
/// (Briggs and Torczon). A number is in it if its entry in `positions` points back at it.
#[derive(Default)]
struct SparseSet {
    members: Vec<u32>,
    positions: Vec<u32>,
}

impl SparseSet {
    fn position(&self, bit: usize) -> Option<usize> {
        let position = *self.positions.get(bit)? as usize;
        (self.members.get(position) == Some(&(bit as u32))).then_some(position)
    }

    fn insert(&mut self, bit: usize) {
        if self.position(bit).is_none() {
            self.positions.resize(self.positions.len().max(bit + 1), 0);
            self.positions[bit] = self.members.len() as u32;
            self.members.push(bit as u32);
        }
    }

    fn remove(&mut self, bit: usize) -> bool {
        let Some(position) = self.position(bit) else { return false };
        self.members.swap_remove(position);
        if let Some(&moved) = self.members.get(position) {
            self.positions[moved as usize] = position as u32;
        }
        true
    }
}

impl Roots {
    pub fn compute<P: Processor>(
        &mut self,
        func: &Function,
        code: &VCode<P>,
        allocated: &Allocated,
    ) -> Result<(), Error> {
        self.on_entry.clear();
        let on_stack = |&word: &u16| usize::from(word) >= P::CONVENTION.arguments.len();
        let words = func.reference_arguments().map(|(word, _)| word);
        self.on_entry.extend(words.filter(on_stack).map(Location::Incoming));
        refill(&mut self.at, code.insts.len(), 0..0);
        self.locations.clear();
        if let Some(frame) = &func.dex_frame {
            self.adopt(frame, code);
            return Ok(());
        }
        if !code.calls || !code.is_root.contains(&true) && self.on_entry.is_empty() {
            return Ok(());
        }
        self.locals = allocated.spill_words;
        self.incoming = self.locals + code.locals.len();
        refill(&mut self.live_in, code.blocks.len(), LiveIn::default());
        self.words.clear();
        self.budget = ROUNDS_IN_BUDGET * limits::budget(code);
        // The sets only grow. A round is the last unless one grew after it had been read, which
        // takes a loop.
        loop {
            self.locations.clear();
            self.live_in.iter_mut().for_each(|live_in| live_in.was_read = false);
            let mut is_stale = false;
            for block in (0..code.blocks.len()).rev() {
                self.walk(code, allocated, block)?;
                is_stale |= self.update_live_in(block) && self.live_in[block].was_read;
            }
            if !is_stale {
                return Ok(());
            }
        }
    }

    /// Records the end of a walk, and returns whether more is live than in the last round.
    fn update_live_in(&mut self, block: usize) -> bool {
        let live_in = &mut self.live_in[block];
        let has_more_registers = live_in.registers != self.live_registers;
        let has_more_words = live_in.words.len() != self.live_words.members.len();
        live_in.registers = self.live_registers;
        if has_more_words {
            let start = self.words.len() as u32;
            self.words.extend_from_slice(&self.live_words.members);
            live_in.words = start..self.words.len() as u32;
        }
        has_more_registers || has_more_words
    }

    /// Counts work against the budget.
    fn spend(&mut self, entries: usize) -> Result<(), Error> {
        self.budget = self.budget.checked_sub(entries).ok_or(Error::TooLarge(Limit::Roots))?;
        Ok(())
    }

    /// Adds what is live into `blocks`.
    fn merge(&mut self, blocks: &[regalloc2::Block]) -> Result<(), Error> {
        for block in blocks {
            let live_in = &mut self.live_in[block.index()];
            live_in.was_read = true;
            self.live_registers |= live_in.registers;
            let words = span(&live_in.words);
            self.spend(1 + words.len())?;
            self.words[words].iter().for_each(|&word| self.live_words.insert(word as usize));
        }
        Ok(())
    }

    fn insert(&mut self, place: Allocation) {
        self.live_registers |= place.as_set();
        if let Some(slot) = place.slot() {
            self.live_words.insert(slot);
        }
    }

    /// Returns whether the place was live.
    fn remove(&mut self, place: Allocation) -> bool {
        let was_live = self.live_registers.contains(place);
        self.live_registers &= !place.as_set();
        was_live || place.slot().is_some_and(|slot| self.live_words.remove(slot))
    }

    /// Goes backwards through a block, and leaves what is live at its start.
    fn walk<P: Processor>(
        &mut self,
        code: &VCode<P>,
        allocated: &Allocated,
        block: usize,
    ) -> Result<(), Error> {
        self.live_registers = RegSet::NONE;
        self.live_words.members.clear();
        if !matches!(code.terminator(block), InstKind::Dispatch) {
            self.merge(code.succs(block))?;
        }
        for &step in allocated.steps(block).iter().rev() {
            match step {
                InstOrMove::Inst(inst) => self.inst(code, allocated, inst as usize)?,
                InstOrMove::Move { from, to } if self.remove(to) => self.insert(from),
                InstOrMove::Move { .. } => {}
            }
        }
        Ok(())
    }

    fn inst<P: Processor>(
        &mut self,
        code: &VCode<P>,
        allocated: &Allocated,
        index: usize,
    ) -> Result<(), Error> {
        let (inst, effects) = (&code.insts[index], allocated.effects[index]);
        let operands = |kind| {
            let all = code.operands_of(inst).iter().zip(allocated.operands(inst));
            all.filter(move |(operand, _)| operand.kind() == kind)
        };
        let defines_live = !(self.live_registers & effects.written).is_empty();
        self.live_registers &= !effects.written;
        if effects.spills {
            operands(OperandKind::Def).for_each(|(_, &place)| _ = self.remove(place));
        }
        // Results are dead by now and operands not yet live, so a safepoint sees what crosses it.
        match inst.kind {
            InstKind::Load(StackAddress::Slot(slot, _), _) if defines_live => {
                self.number(slot).into_iter().for_each(|word| self.live_words.insert(word));
            }
            InstKind::Store(StackAddress::Slot(slot, _), _)
                if self.number(slot).is_some_and(|word| self.live_words.remove(word)) =>
            {
                self.live_registers |= effects.read & RegSet::CORE;
            }
            InstKind::KeepArgument(word) => {
                self.live_words.insert(self.incoming + usize::from(word))
            }
            ref kind if kind.is_safepoint() => {
                let returns = match kind {
                    InstKind::Call { target, .. } => target.collects(),
                    _ => matches!(kind, InstKind::Poll),
                };
                let handlers = code.handlers_of(index);
                if !handlers.is_empty() {
                    self.merge(handlers)?;
                }
                if returns || !handlers.is_empty() {
                    self.spend(self.live_words.members.len())?;
                    self.record(index, returns);
                }
            }
            _ => {}
        }
        self.live_registers |= effects.roots;
        if effects.spills {
            let roots =
                operands(OperandKind::Use).filter(|(operand, _)| code.holds_root(**operand));
            roots.for_each(|(_, &place)| self.insert(place));
        }
        Ok(())
    }

    /// The number of a slot's word. A monitor's has none, since it is always a root.
    fn number(&self, slot: Slot) -> Option<usize> {
        match slot {
            Slot::Local(index) => Some(self.locals + index as usize),
            Slot::Incoming(word) => Some(self.incoming + usize::from(word)),
            Slot::Monitor(_) | Slot::Register(_) => None,
        }
    }

    /// Lists what is live as the roots of `inst`. Unless it `returns` after a collection, only what
    /// a handler needs counts, and that is never in a register or a spill slot.
    fn record(&mut self, inst: usize, returns: bool) {
        let start = self.locations.len() as u32;
        if returns {
            let registers = self.live_registers.allocations().filter_map(Allocation::position);
            self.locations.extend(registers.map(|number| Location::Register(number as u8)));
        }
        for &word in &self.live_words.members {
            self.locations.push(match word as usize {
                word if word >= self.incoming => Location::Incoming((word - self.incoming) as u16),
                word if word >= self.locals => Location::Local((word - self.locals) as u32),
                _ if returns => Location::Spill(word),
                _ => continue,
            });
        }
        self.at[inst] = start..self.locations.len() as u32;
    }

    /// Takes the roots that the IR has listed for a debuggable function.
    fn adopt<P: Processor>(&mut self, frame: &DexFrame, code: &VCode<P>) {
        for (index, inst) in code.insts.iter().enumerate().filter(|(_, it)| it.kind.is_safepoint())
        {
            let set =
                inst.site.roots.expect("every safepoint of a debuggable function has its roots");
            let start = self.locations.len() as u32;
            self.locations.extend(frame.root_sets[set].iter().copied().map(Location::Named));
            self.at[index] = start..self.locations.len() as u32;
        }
    }

    pub fn on_entry(&self) -> &[Location] {
        &self.on_entry
    }

    /// Whether no instruction has a root.
    pub fn is_empty(&self) -> bool {
        self.locations.is_empty()
    }

    pub fn at(&self, inst: usize) -> &[Location] {
        &self.locations[span(&self.at[inst])]
    }
}
