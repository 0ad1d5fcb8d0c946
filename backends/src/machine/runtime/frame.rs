//! Lays out the frame, and gives every root a name.
//!
//! The collector knows nothing of machine registers or spill slots. A GC map is a set of dex
//! register numbers, which we call *names*, and each name stands for one place throughout the
//! method: a callee-saved register that the vmap table binds to it, or else a fixed slot.
//!
//! ```text
//!            | homes of the arguments   | names `locals` and up, in the caller's frame
//!            | the caller's Method*     |
//!            +--------------------------+
//!            | return address           |
//!            | saved registers          |
//!            | a word that is not used  |
//!            | named slots              | names `locals - 1` and down, as far as any is used
//!            | other slots              |
//!            | outgoing arguments       |
//!     sp ->  | this method's Method*    |
//! ```
//!
//! A name need have nothing to do with what the bytecode keeps in that register, so roots take the
//! cheapest. A slot takes a free home, which costs no room, or else the highest name that is left.
//! A register takes the lowest, whose slot then need not exist. The runtime ignores names from the
//! method's register count up, so if they run out, the bytecode is given more registers.
//!
//! Two kinds of name are *pinned*, because the runtime reads them whatever the GC map says: the
//! receiver's at every throw, and that of a locked object in a thread dump.
//!
//! A debuggable function comes with a [`DexFrame`], in which the IR has chosen every name already.

use art_abi::code::Frame;
use ir::analysis::refill;
use ir::{DexFrame, Function, Header, Slot};
use regalloc2::RegClass;
use smallvec::SmallVec;

use super::roots::{Location, Roots};
use crate::machine::allocated::{Allocated, InstOrMove};
use crate::machine::limits::{self, Limit};
use crate::machine::vcode::{InstKind, Monitor, StackAddress, VCode};
use crate::machine::{Allocation, Processor, RegSet};
use crate::{Error, FrameShape};

/// With more argument words than this, reaching them may need a register that only a frame frees.
const NEAR_ARGUMENTS: u16 = 200;
/// How many unused slots may lie in the frames of callees, or in the stack's reserve.
const MAX_SLOTS_BELOW_FRAME: u32 = 256;
/// What the size of a frame that the runtime walks must be a multiple of.
pub(super) const FRAME_ALIGNMENT: u32 = 16;

/// Room for a spill slot, a local slot or a copy of a register.
#[derive(Clone, Copy)]
struct Item {
    words: u8,
    is_root: bool,
    at: Placement,
}

#[derive(Clone, Copy)]
enum Placement {
    /// So many words above the stack pointer.
    Bottom(u32),
    /// In the slot of this name.
    Named(u32),
}

impl Item {
    fn new(words: u8) -> Self {
        Self { words, is_root: false, at: Placement::Bottom(0) }
    }
}

#[derive(Default)]
pub(crate) struct FrameLayout {
    pub shape: FrameShape,
    /// Whether any path builds the frame.
    pub exists: bool,
    /// Whether only the paths that throw do.
    pub lazy: bool,
    /// How many registers the bytecode must gain.
    pub extra_registers: u16,
    /// The names of the monitors' slots.
    pub monitors: Vec<u32>,
    /// The names whose slots must start as null, ascending.
    pub nulls: Vec<u32>,
    /// The name of the receiver, if the runtime may read it.
    receiver: Option<u32>,
    /// The name of each callee-saved register that is ever a root.
    register_names: [Option<u16>; RegSet::CLASS_SIZE],
    /// How many names there are below the arguments'.
    pub locals: u32,
    /// The spill slots, then the local slots, then the copies.
    items: Vec<Item>,
    first_local: usize,
    first_copy: usize,
    /// For each name, whether something other than a root needs its slot.
    reserved: Vec<bool>,
}

/// The register of a root that the collector cannot see there, and that a call so copies.
pub(crate) fn needs_copy<P: Processor>(location: Location) -> Option<u8> {
    match location {
        Location::Register(reg) if P::CONVENTION.callee_saved >> reg & 1 == 0 => Some(reg),
        _ => None,
    }
}

impl FrameLayout {
    pub fn compute<P: Processor>(
        &mut self,
        func: &Function,
        code: &VCode<P>,
        allocated: &Allocated,
        roots: &Roots,
    ) -> Result<(), Error> {
        let header = &func.header;
        let walkable = code.calls || code.insts.iter().any(|inst| inst.kind.is_safepoint());
        self.list_slots(code, allocated);
        let root_registers = self.mark_roots(code, roots);
        self.monitors.clear();
        self.nulls.clear();
        self.register_names = [None; RegSet::CLASS_SIZE];
        self.extra_registers = 0;
        self.locals = header.registers.saturating_sub(header.ins).into();
        let named_words = match &func.dex_frame {
            Some(frame) => self.adopt(frame),
            None => self.name_roots(header, code, root_registers)?,
        };
        self.nulls.extend_from_slice(&self.monitors);
        self.receiver = (walkable && header.has_receiver).then_some(self.locals);

        let mut bottom = code.outgoing_words.max(walkable.into());
        for item in self.items.iter_mut().filter(|item| matches!(item.at, Placement::Bottom(_))) {
            item.at = Placement::Bottom(bottom);
            bottom += u32::from(item.words);
        }
        self.shape = FrameShape {
            size: 0,
            core: allocated.saved_core,
            floats: allocated.saved_floats,
            walkable,
            receiver: self.receiver.is_some(),
        };
        let unused_word = u32::from(named_words > 0);
        let words = bottom + named_words + unused_word + self.shape.saved_words();
        self.shape.size = (4 * words).next_multiple_of(if walkable { FRAME_ALIGNMENT } else { 4 });

        // Such a frame would hold only the return address, and the `Method*` for a throw.
        let is_bare =
            words == 1 + u32::from(walkable) && !code.calls && header.ins <= NEAR_ARGUMENTS;
        self.lazy = is_bare && walkable && code.traps_keep_method;
        self.exists = walkable || !is_bare;
        Ok(())
    }

    /// Makes an item for each spill slot and local slot.
    fn list_slots<P: Processor>(&mut self, code: &VCode<P>, allocated: &Allocated) {
        // regalloc2 counts slots in words, and a float's covers the next number too. Only their
        // uses tell which numbers start a slot.
        refill(&mut self.items, allocated.spill_words, Item::new(0));
        let mut note_use = |allocation: Allocation, class: RegClass| {
            if let Some(slot) = allocation.slot() {
                let words = &mut self.items[slot].words;
                *words = (*words).max(if class == RegClass::Int { 1 } else { 2 });
            }
        };
        if allocated.spill_words > 0 {
            for step in allocated.all_steps() {
                let &InstOrMove::Move { from, to } = step else { continue };
                let register = from.register().or(to.register()).expect("one end is a register");
                [from, to].into_iter().for_each(|end| note_use(end, register.class()));
            }
            let operands = code.operands.iter().zip(&allocated.places);
            operands.for_each(|(operand, &at)| note_use(at, operand.class()));
        }
        self.first_local = self.items.len();
        self.items.extend(code.locals.iter().map(|ty| Item::new(ty.words() as u8)));
        self.first_copy = self.items.len();
    }

    /// Marks the items that are ever roots, and adds as many for copies as any one safepoint needs.
    /// Returns the callee-saved registers that are ever roots, a bit each.
    fn mark_roots<P: Processor>(&mut self, code: &VCode<P>, roots: &Roots) -> u32 {
        if roots.is_empty() {
            return 0;
        }
        let (mut registers, mut most_copies) = (0, 0);
        for inst in 0..code.insts.len() {
            let mut copies = 0;
            for &location in roots.at(inst) {
                match location {
                    _ if needs_copy::<P>(location).is_some() => copies += 1,
                    Location::Register(reg) => registers |= 1 << reg,
                    Location::Spill(slot) => self.items[slot as usize].is_root = true,
                    Location::Local(slot) => {
                        self.items[self.first_local + slot as usize].is_root = true;
                    }
                    Location::Incoming(_) | Location::Named(_) => {}
                }
            }
            most_copies = most_copies.max(copies);
        }
        self.items.resize(self.first_copy + most_copies, Item { is_root: true, ..Item::new(1) });
        registers
    }

    /// Takes the names of a debuggable function, and returns how many slots the frame must hold.
    fn adopt(&mut self, frame: &DexFrame) -> u32 {
        self.extra_registers = frame.extra_registers;
        self.nulls.extend(frame.null_on_entry.iter().map(|&name| u32::from(name)));
        // The runtime reads the slots of dead numbers too, which must not lie far below the stack.
        let unused = u32::from(frame.lowest_register);
        self.locals - if unused > MAX_SLOTS_BELOW_FRAME { 0 } else { unused }
    }

    /// Names the roots, and returns how many named slots the frame must hold.
    fn name_roots<P: Processor>(
        &mut self,
        header: &Header,
        code: &VCode<P>,
        root_registers: u32,
    ) -> Result<u32, Error> {
        let needs_no_name =
            self.items.is_empty() && root_registers == 0 && code.monitors.is_empty();
        if needs_no_name || header.thunk.is_some() {
            return Ok(0);
        }
        let used_homes = used_homes(header, code);
        let free_homes = used_homes.iter().filter(|&&used| !used).count() as u32;
        let root_items = self.items.iter().filter(|item| item.is_root).count() as u32;
        let roots = root_items + root_registers.count_ones();
        self.make_enough_names(header, &code.monitors, roots, free_homes)?;

        refill(&mut self.reserved, self.locals as usize, false);
        self.reserved.extend_from_slice(&used_homes);
        self.monitors.iter().for_each(|&name| self.reserved[name as usize] = true);
        let mut lowest = self.monitors.first().map_or(self.locals, |&name| name);
        let mut names =
            (0..self.reserved.len() as u32).rev().filter(|&name| !self.reserved[name as usize]);
        for item in self.items.iter_mut().filter(|item| item.is_root) {
            let name = names.next().expect("there are enough names");
            item.at = Placement::Named(name);
            lowest = lowest.min(name);
        }
        for reg in RegSet::core(root_registers).registers() {
            let name = names.next_back().expect("there are enough names");
            self.register_names[reg.hw_enc()] = Some(name as u16);
        }
        // Homes that are still free save the frame a word each.
        let homes = names.take_while(|&name| name >= self.locals);
        let others = self.items.iter_mut().filter(|item| item.words == 1 && !item.is_root);
        others.zip(homes).for_each(|(item, name)| item.at = Placement::Named(name));
        Ok(self.locals - lowest)
    }

    /// Lists the monitors' names, and widens the bytecode if too few others are left for the roots.
    ///
    /// Widening adds registers below the arguments, and starts the method by copying each argument
    /// down to where it used to be. So the bytecode locks by the same numbers as before.
    fn make_enough_names(
        &mut self,
        header: &Header,
        monitors: &[Monitor],
        roots: u32,
        free_homes: u32,
    ) -> Result<(), Error> {
        let old_locals = self.locals;
        // A lock on the receiver, in the receiver's own register, is in its place already.
        let is_in_place =
            |monitor: &Monitor| monitor.is_receiver && u32::from(monitor.register) == old_locals;
        let others = monitors.iter().filter(|monitor| !is_in_place(monitor));
        self.monitors.extend(others.map(|monitor| u32::from(monitor.register)));
        self.monitors.sort_unstable();
        self.monitors.dedup();
        let locals_needed = |monitors: usize| (roots + monitors as u32).saturating_sub(free_homes);
        // The home of any other argument may be needed for that argument.
        let locks_in_a_home = self.monitors.last().is_some_and(|&name| name >= old_locals);
        if locals_needed(self.monitors.len()) <= old_locals && !locks_in_a_home {
            return Ok(());
        }
        // The receiver's home is about to get another name.
        if monitors.iter().any(is_in_place)
            && let Err(position) = self.monitors.binary_search(&old_locals)
        {
            self.monitors.insert(position, old_locals);
        }
        let above_monitors = self.monitors.last().map_or(0, |name| name + 1);
        self.locals = locals_needed(self.monitors.len()).max(above_monitors).max(old_locals + 1);
        if self.locals + u32::from(header.ins) > u16::MAX.into() {
            return Err(Error::TooManyRoots);
        }
        self.extra_registers = (self.locals - old_locals) as u16;
        Ok(())
    }

    /// The frame as the runtime sees it.
    pub fn declared<P: Processor>(&self) -> Frame {
        if self.shape.walkable { declare::<P>(self.shape) } else { Frame::default() }
    }

    /// The name of each saved core register, ascending: the contents of the vmap table.
    pub fn saved_register_names(&self) -> impl Iterator<Item = Option<u16>> {
        let saved = RegSet::core(if self.shape.walkable { self.shape.core } else { 0 });
        saved.registers().map(|reg| self.register_names[reg.hw_enc()])
    }

    /// How far above the stack pointer the slot of a name is.
    pub fn named_offset(&self, name: u32) -> i32 {
        // The runtime's formula depends only on how many words are saved, and not on which.
        let core_mask = (1 << self.shape.saved_words()) - 1;
        Frame { size: self.shape.size, core_mask, fp_mask: 0 }.slot(name as u16, self.locals as u16)
    }

    /// How far above the stack pointer the home of an argument word is.
    pub fn home_offset(&self, word: u16) -> i32 {
        self.named_offset(self.locals + u32::from(word) - 1)
    }

    fn item_offset(&self, item: usize) -> i32 {
        match self.items[item].at {
            Placement::Bottom(words) => 4 * words as i32,
            Placement::Named(name) => self.named_offset(name),
        }
    }

    pub fn spill_offset(&self, slot: usize) -> i32 {
        self.item_offset(slot)
    }

    /// Where a safepoint copies a root to, by its index among those that [`needs_copy`].
    pub fn copy_offset(&self, copy: usize) -> i32 {
        self.item_offset(self.first_copy + copy)
    }

    /// How far above the stack pointer `address` is. `return_address` is how many bytes a call
    /// pushes.
    pub fn offset(&self, address: StackAddress, return_address: i32) -> i32 {
        match address {
            StackAddress::Outgoing(word) => 4 * i32::from(word),
            StackAddress::Slot(Slot::Local(index), half) => {
                self.item_offset(self.first_local + index as usize) + 4 * i32::from(half)
            }
            StackAddress::Slot(Slot::Monitor(register), _) => self.named_offset(register.into()),
            StackAddress::Slot(Slot::Register(register), half) => {
                self.named_offset(u32::from(register) + u32::from(half))
            }
            StackAddress::Slot(Slot::Incoming(word), half) => {
                let base =
                    if self.exists && !self.lazy { self.shape.size as i32 } else { return_address };
                base + 4 * (i32::from(word) + i32::from(half))
            }
        }
    }

    /// For the roots of each safepoint, a bitmap of their names: the contents of the GC map.
    pub fn bitmaps<'r, P: Processor>(
        &self,
        code: &VCode<P>,
        safepoints: impl ExactSizeIterator<Item = &'r [Location]> + Clone,
        bitmaps: &mut Vec<u8>,
    ) -> Result<(), Error> {
        bitmaps.clear();
        let pinned = || self.receiver.iter().chain(&self.monitors).copied();
        let mut highest = pinned().max();
        for roots in safepoints.clone() {
            self.for_each_name::<P>(roots, |name| highest = highest.max(Some(name)));
        }
        let Some(width) = highest.map(|name| name as usize / 8 + 1) else { return Ok(()) };
        if width * safepoints.len() > limits::budget(code) {
            return Err(Error::TooLarge(Limit::Roots));
        }
        bitmaps.resize(width * safepoints.len(), 0);
        for (bitmap, roots) in bitmaps.chunks_exact_mut(width).zip(safepoints) {
            let mut mark = |name: u32| bitmap[name as usize / 8] |= 1 << (name % 8);
            pinned().for_each(&mut mark);
            self.for_each_name::<P>(roots, mark);
        }
        Ok(())
    }

    fn for_each_name<P: Processor>(&self, roots: &[Location], mut visit: impl FnMut(u32)) {
        let name_of = |item: usize| match self.items[item].at {
            Placement::Named(name) => name,
            Placement::Bottom(_) => unreachable!("a root has a name"),
        };
        let mut next_copy = self.first_copy;
        for &location in roots {
            visit(match location {
                _ if needs_copy::<P>(location).is_some() => {
                    next_copy += 1;
                    name_of(next_copy - 1)
                }
                Location::Register(reg) => {
                    self.register_names[usize::from(reg)].expect("a root has a name").into()
                }
                Location::Spill(slot) => name_of(slot as usize),
                Location::Local(slot) => name_of(self.first_local + slot as usize),
                Location::Named(name) => name.into(),
                Location::Incoming(word) => {
                    let name = self.locals + u32::from(word) - 1;
                    // An argument that the method never reads may have lost its name to a register.
                    if self.register_names.contains(&Some(name as u16)) {
                        continue;
                    }
                    name
                }
            });
        }
    }
}

/// For each argument word after the `Method*`, whether the code keeps something in its home.
fn used_homes<P: Processor>(header: &Header, code: &VCode<P>) -> SmallVec<bool, 16> {
    let mut used = SmallVec::from_iter(std::iter::repeat_n(false, header.ins.into()));
    if let Some(receiver) = used.first_mut() {
        *receiver = header.has_receiver;
    }
    for inst in &code.insts {
        if let InstKind::Load(address, ty) | InstKind::Store(address, ty) = inst.kind
            && let StackAddress::Slot(Slot::Incoming(word), half) = address
        {
            used[usize::from(word) + usize::from(half) - 1..][..ty.words() as usize].fill(true);
        } else if let InstKind::KeepArgument(word) = inst.kind {
            used[usize::from(word) - 1] = true;
        }
    }
    used
}

/// The size and spill masks of a frame of this shape.
pub(crate) fn declare<P: Processor>(shape: FrameShape) -> Frame {
    // The mask has a bit for each half of a double register.
    let float_bits = (1u64 << (2 * shape.floats)) - 1;
    Frame {
        size: shape.size,
        core_mask: shape.core | P::CONVENTION.return_address_bit,
        fp_mask: (float_bits << (2 * P::CALLEE_SAVED_FLOATS.start)) as u32,
    }
}
