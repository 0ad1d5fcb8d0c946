//! Lays out the frame, and gives every root a dex register's name.
//!
//! The runtime finds a root by such a name: either a saved register that the vmap binds to it, or
//! a fixed slot. The names of arguments are their homes in the caller's frame, and the others
//! count down from just under the saved registers.

use art_abi::code::Frame;
use ir::analysis::refill;
use ir::{Header, Slot};
use regalloc2::RegClass;

use super::roots::{Location, Roots};
use crate::machine::allocated::{Allocated, InstOrMove};
use crate::machine::vcode::{InstKind, StackAddress, VCode};
use crate::machine::{Allocation, Processor, RegSet};
use crate::{Error, FrameShape};

/// With more argument words than this, reaching them may need a register that only a frame frees.
const NEAR_ARGUMENTS: u16 = 200;

/// Room for a spill slot, a local slot or a copy of a register.
#[derive(Clone, Copy, Default)]
struct Item {
    words: u8,
    is_root: bool,
    at: Home,
}

#[derive(Clone, Copy)]
enum Home {
    /// So many words above the stack pointer.
    Bottom(u32),
    /// The slot of a dex register.
    Named(u32),
}

impl Default for Home {
    fn default() -> Self {
        Self::Bottom(0)
    }
}

#[derive(Default)]
pub(crate) struct FrameLayout {
    pub shape: FrameShape,
    /// Whether only the paths that throw build the frame.
    pub lazy: bool,
    /// Whether any path builds it.
    pub exists: bool,
    /// How many registers the bytecode must gain.
    pub extra_registers: u16,
    /// The names that are roots at every safepoint.
    pinned: Vec<u32>,
    /// The names of the monitors' slots that must start as null.
    pub monitors: Vec<u32>,
    /// The name of each callee-saved register that is ever a root.
    pub register_names: [Option<u16>; RegSet::CLASS_SIZE],
    /// How many names there are below the arguments'.
    locals: u32,
    /// The spill slots, then the local slots, then the copies.
    items: Vec<Item>,
    first_local: usize,
    first_copy: usize,
    taken: Vec<bool>,
}

/// Whether a root in this register must be copied to the frame for the collector to see it.
pub(crate) fn needs_copy<P: Processor>(location: Location) -> Option<u8> {
    match location {
        Location::Register(reg) if P::CONVENTION.callee_saved >> reg & 1 == 0 => Some(reg),
        _ => None,
    }
}

impl FrameLayout {
    pub fn compute<P: Processor>(
        &mut self,
        header: &Header,
        code: &VCode<P>,
        allocated: &Allocated,
        roots: &Roots,
    ) -> Result<(), Error> {
        let walkable = code.calls || code.insts.iter().any(|inst| inst.kind.is_safepoint());
        let root_registers = self.list_items(code, allocated, roots);
        let depth = self.name_roots(header, code, root_registers, walkable)?;
        let mut bottom = code.outgoing_words.max(walkable.into());
        for item in self.items.iter_mut().filter(|item| matches!(item.at, Home::Bottom(_))) {
            item.at = Home::Bottom(bottom);
            bottom += u32::from(item.words);
        }
        let (core, floats) = (allocated.saved_core, allocated.saved_floats);
        self.shape = FrameShape {
            size: 0,
            core,
            floats,
            walkable,
            receiver: walkable && header.has_receiver,
        };
        // One word that the runtime never reads lies between the saved registers and the names.
        let words = bottom + depth + u32::from(depth > 0) + self.shape.saved_words();
        self.shape.size = if walkable { (4 * words).next_multiple_of(16) } else { 4 * words };
        let is_bare =
            words == 1 + u32::from(walkable) && !code.calls && header.ins <= NEAR_ARGUMENTS;
        self.lazy = is_bare && walkable && code.traps_keep_arguments;
        self.exists = walkable || !is_bare;
        Ok(())
    }

    /// Returns the callee-saved registers that are ever roots.
    fn list_items<P: Processor>(
        &mut self,
        code: &VCode<P>,
        allocated: &Allocated,
        roots: &Roots,
    ) -> u32 {
        refill(&mut self.items, allocated.spill_words, Item::default());
        let mut spill = |allocation: Allocation, class: RegClass| {
            if let Some(slot) = allocation.slot() {
                let words = &mut self.items[slot].words;
                *words = (*words).max(if class == RegClass::Int { 1 } else { 2 });
            }
        };
        if allocated.spill_words > 0 {
            for step in allocated.all_steps() {
                let &InstOrMove::Move { from, to } = step else { continue };
                let class = from
                    .register()
                    .or(to.register())
                    .expect("one end of a move is a register")
                    .class();
                [from, to].into_iter().for_each(|end| spill(end, class));
            }
            let operands = code.operands.iter().zip(&allocated.places);
            operands.for_each(|(operand, &at)| spill(at, operand.class()));
        }
        self.first_local = self.items.len();
        self.items.extend(
            code.locals.iter().map(|ty| Item { words: ty.words() as u8, ..Item::default() }),
        );
        self.first_copy = self.items.len();
        let mut registers = 0;
        for inst in (0..code.insts.len()).filter(|_| !roots.locations.is_empty()) {
            let mut copies = 0;
            for &location in roots.at(inst) {
                match location {
                    _ if needs_copy::<P>(location).is_some() => copies += 1,
                    Location::Register(reg) => registers |= 1 << reg,
                    Location::Spill(slot) => self.items[slot as usize].is_root = true,
                    Location::Local(slot) => {
                        self.items[self.first_local + slot as usize].is_root = true
                    }
                    Location::Incoming(_) => {}
                }
            }
            let copy = Item { words: 1, is_root: true, ..Item::default() };
            self.items.resize(self.items.len().max(self.first_copy + copies), copy);
        }
        registers
    }

    /// Returns how many words of names the frame must hold.
    fn name_roots<P: Processor>(
        &mut self,
        header: &Header,
        code: &VCode<P>,
        root_registers: u32,
        walkable: bool,
    ) -> Result<u32, Error> {
        self.pinned.clear();
        self.monitors.clear();
        self.register_names = [None; RegSet::CLASS_SIZE];
        self.extra_registers = 0;
        let (ins, old_locals) =
            (u32::from(header.ins), u32::from(header.registers.saturating_sub(header.ins)));
        self.locals = old_locals;
        if header.thunk.is_some()
            || self.items.is_empty() && root_registers == 0 && code.monitors.is_empty()
        {
            self.pinned.extend((walkable && header.has_receiver).then_some(old_locals));
            return Ok(0);
        }
        let mut home_taken = smallvec::SmallVec::<[bool; 16]>::from_elem(false, ins as usize);
        home_taken.iter_mut().take(header.has_receiver.into()).for_each(|taken| *taken = true);
        for inst in &code.insts {
            if let InstKind::Load(StackAddress::Slot(Slot::Incoming(word), half), ty)
            | InstKind::Store(StackAddress::Slot(Slot::Incoming(word), half), ty) = inst.kind
            {
                home_taken[usize::from(word) + usize::from(half) - 1..][..ty.words() as usize]
                    .fill(true);
            }
        }
        let free_homes = home_taken.iter().filter(|&&taken| !taken).count() as u32;
        let root_items = self.items.iter().filter(|item| item.is_root).count() as u32;

        // A lock on the receiver, in the receiver's own register, is in its place already.
        let in_place =
            |&(register, receiver): &(u16, bool)| receiver && u32::from(register) == old_locals;
        self.monitors.extend(
            code.monitors.iter().filter(|m| !in_place(m)).map(|&(register, _)| u32::from(register)),
        );
        self.monitors.sort_unstable();
        self.monitors.dedup();
        let needed = |monitors: usize| {
            (root_items + root_registers.count_ones() + monitors as u32).saturating_sub(free_homes)
        };
        if needed(self.monitors.len()) > old_locals || self.monitors.last() >= Some(&old_locals) {
            // Widening moves the arguments up, and leaves the old registers as they were.
            if code.monitors.iter().any(in_place) && !self.monitors.contains(&old_locals) {
                self.monitors.push(old_locals);
            }
            let highest = self.monitors.iter().max().map_or(0, |register| register + 1);
            self.locals = needed(self.monitors.len()).max(highest).max(old_locals + 1);
            u16::try_from(self.locals + ins).map_err(|_| Error::TooManyRoots)?;
            self.extra_registers = (self.locals - old_locals) as u16;
        }
        self.pinned.extend((walkable && header.has_receiver).then_some(self.locals));
        self.pinned.extend_from_slice(&self.monitors);

        refill(&mut self.taken, self.locals as usize, false);
        self.taken.extend_from_slice(&home_taken);
        self.monitors.iter().for_each(|&name| self.taken[name as usize] = true);
        let mut lowest = self.monitors.iter().min().map_or(self.locals, |&name| name);
        // Homes cost no room, and the highest of the other names the least.
        let mut names =
            (0..self.taken.len()).rev().filter(|&name| !self.taken[name]).map(|name| name as u32);
        for item in self.items.iter_mut().filter(|item| item.is_root) {
            let name = names.next().expect("there are enough names");
            item.at = Home::Named(name);
            lowest = lowest.min(name);
        }
        for reg in (0..RegSet::CLASS_SIZE).filter(|reg| root_registers >> reg & 1 != 0) {
            self.register_names[reg] =
                Some(names.next_back().expect("there are enough names") as u16);
        }
        let homes = names.take_while(|&name| name >= self.locals);
        for (item, name) in
            self.items.iter_mut().filter(|item| item.words == 1 && !item.is_root).zip(homes)
        {
            item.at = Home::Named(name);
        }
        Ok(self.locals - lowest)
    }

    /// The frame as the runtime sees it.
    pub fn declared<P: Processor>(&self) -> Frame {
        if self.shape.walkable { declare::<P>(self.shape) } else { Frame::default() }
    }

    /// How far above the stack pointer the slot of a name is.
    pub fn named_offset(&self, name: u32) -> i32 {
        let frame = Frame {
            size: self.shape.size,
            core_mask: (1 << self.shape.saved_words()) - 1,
            fp_mask: 0,
        };
        frame.slot(name as u16, self.locals as u16)
    }

    fn item_offset(&self, item: usize) -> i32 {
        match self.items[item].at {
            Home::Bottom(words) => 4 * words as i32,
            Home::Named(name) => self.named_offset(name),
        }
    }

    pub fn spill_offset(&self, slot: usize) -> i32 {
        self.item_offset(slot)
    }

    /// Where the so-manieth root in a caller-saved register is copied to.
    pub fn copy_offset(&self, copy: usize) -> i32 {
        self.item_offset(self.first_copy + copy)
    }

    /// Where `place` is. `return_address` is how many bytes a call pushes.
    pub fn offset(&self, place: StackAddress, return_address: i32) -> i32 {
        match place {
            StackAddress::Outgoing(word) => 4 * i32::from(word),
            StackAddress::Slot(Slot::Local(index), half) => {
                self.item_offset(self.first_local + index as usize) + 4 * i32::from(half)
            }
            StackAddress::Slot(Slot::Monitor(register), _) => self.named_offset(register.into()),
            StackAddress::Slot(Slot::Incoming(word), half) => {
                let base =
                    if self.exists && !self.lazy { self.shape.size as i32 } else { return_address };
                base + 4 * (i32::from(word) + i32::from(half))
            }
        }
    }

    /// For the roots of each safepoint, a bitmap of their names.
    pub fn bitmaps<'r, P: Processor>(
        &self,
        safepoints: impl ExactSizeIterator<Item = &'r [Location]> + Clone,
    ) -> Vec<u8> {
        let mut highest = self.pinned.iter().copied().max();
        for roots in safepoints.clone() {
            self.names::<P>(roots, |name| highest = highest.max(Some(name)));
        }
        let Some(width) = highest.map(|name| name as usize / 8 + 1) else { return Vec::new() };
        let mut bitmaps = vec![0; width * safepoints.len()];
        for (bitmap, roots) in bitmaps.chunks_exact_mut(width).zip(safepoints) {
            let mut mark = |name: u32| bitmap[name as usize / 8] |= 1 << (name % 8);
            self.pinned.iter().copied().for_each(&mut mark);
            self.names::<P>(roots, mark);
        }
        bitmaps
    }

    fn names<P: Processor>(&self, roots: &[Location], mut visit: impl FnMut(u32)) {
        let name_of = |item: usize| match self.items[item].at {
            Home::Named(name) => name,
            Home::Bottom(_) => unreachable!("a root has a name"),
        };
        let mut copies = self.first_copy..;
        for &location in roots {
            visit(match location {
                _ if needs_copy::<P>(location).is_some() => {
                    name_of(copies.next().expect("unbounded"))
                }
                Location::Register(reg) => {
                    self.register_names[usize::from(reg)].expect("named").into()
                }
                Location::Spill(slot) => name_of(slot as usize),
                Location::Local(slot) => name_of(self.first_local + slot as usize),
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

/// The size and spill masks of a frame of this shape.
pub(crate) fn declare<P: Processor>(shape: FrameShape) -> Frame {
    Frame {
        size: shape.size,
        core_mask: shape.core | P::CONVENTION.return_address_bit,
        fp_mask: (((1u64 << (2 * shape.floats)) - 1) << (2 * P::CALLEE_SAVED_FLOATS.start)) as u32,
    }
}
