//! Objects: where they lie, what can be done to them, and their collection.

mod collect;
mod objects;
mod throw;

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::memory::{FREED, HEAP, IMAGE, IMMORTAL, Memory};

/// What starts at an 8-aligned address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Nothing,
    Unmarked,
    Marked,
    Immortal,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    Mortal,
    Immortal,
}

/// The allocator. It takes the longest-free memory first, so that poison stays in place.
pub struct Heap {
    /// A [`State`] at each object's address divided by 8.
    states: Memory,
    /// Every reference field, as the runtime last wrote or saw it.
    seen: Memory,
    /// The mortal objects.
    objects: Vec<Range<u32>>,
    free: VecDeque<Range<u32>>,
    /// The rest of the space for immortal objects.
    immortal: Range<u32>,
    /// The immortal objects that may refer to mortal ones.
    holders: Vec<u32>,
    /// The objects whose finalizers have yet to run: reachable ones, then the others.
    pub finalizable: Vec<u32>,
    pub to_finalize: Vec<u32>,
    /// The bytes that may still be allocated before a collection is due.
    allowance: i64,
    /// How many objects and frames the last collection visited, less what has been paid off.
    debt: usize,
    /// How often each safepoint has been reached, by its own address and its caller's.
    visits: FxHashMap<[u32; 2], u32>,
    pub collections: u64,
}

const MIN_ALLOWANCE: i64 = 4 << 20;

impl Heap {
    /// Until [`Self::close_image`], everything is allocated in the image, from `start`.
    pub fn new(start: u32) -> Self {
        Self {
            states: Memory::new(),
            seen: Memory::new(),
            objects: Vec::new(),
            free: VecDeque::new(),
            immortal: start..IMAGE.end,
            holders: Vec::new(),
            finalizable: Vec::new(),
            to_finalize: Vec::new(),
            allowance: MIN_ALLOWANCE,
            debt: 0,
            visits: FxHashMap::default(),
            collections: 0,
        }
    }

    /// Returns the end of the image's objects.
    pub fn close_image(&mut self) -> u32 {
        self.free.push_back(HEAP);
        std::mem::replace(&mut self.immortal, IMMORTAL).start
    }

    /// Finds zeroed room for an object, and never collects.
    fn allocate(&mut self, memory: &mut Memory, size: u64, lifetime: Lifetime) -> Option<u32> {
        let size = u32::try_from(size.next_multiple_of(8)).ok()?;
        let fits = |gap: &Range<u32>| gap.len() >= size as usize;
        let (gap, state) = if lifetime == Lifetime::Immortal || self.immortal.end == IMAGE.end {
            (Some(&mut self.immortal).filter(|gap| fits(gap))?, State::Immortal)
        } else {
            let skipped = self.free.iter().position(fits)?;
            self.free.rotate_left(skipped);
            (&mut self.free[0], State::Unmarked)
        };
        let object = gap.start;
        gap.start += size;
        if state == State::Unmarked {
            self.objects.push(object..object + size);
            self.allowance -= i64::from(size);
            memory.bytes_mut(object, size).fill(0);
            self.seen.bytes_mut(object, size).fill(0);
        }
        self.set_state(object, state);
        Some(object)
    }

    /// Takes charge of an object that compiled code has allocated, outside [`HEAP`].
    pub fn adopt(&mut self, object: Range<u32>) {
        self.allowance -= object.len() as i64;
        self.seen.bytes_mut(object.start, object.len() as u32).fill(0);
        self.set_state(object.start, State::Unmarked);
        self.objects.push(object);
    }

    /// Whether enough has been allocated for a collection.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.allowance < 0
    }

    pub fn make_due(&mut self) {
        self.allowance = -1;
    }

    #[inline]
    pub fn state(&self, address: u32) -> State {
        use State::*;
        let state =
            [Nothing, Unmarked, Marked, Immortal][self.states.load(address / 8, 1) as usize];
        if address.is_multiple_of(8) { state } else { Nothing }
    }

    fn set_state(&mut self, object: u32, state: State) {
        self.states.store(object / 8, 1, state as u64);
    }

    /// Frees and poisons the unmarked objects, and unmarks the others. Returns the adopted ones
    /// that are dead.
    fn sweep(&mut self, memory: &mut Memory) -> Vec<u32> {
        let (mut objects, mut adopted) = (std::mem::take(&mut self.objects), Vec::new());
        objects.retain(|object| {
            let live = self.state(object.start) == State::Marked;
            self.set_state(object.start, if live { State::Unmarked } else { State::Nothing });
            if !live {
                memory.fill(object.clone(), FREED);
                adopted.extend(Some(object.start).filter(|start| !HEAP.contains(start)));
            }
            live
        });
        objects.sort_by_key(|object| object.start);
        self.allowance = MIN_ALLOWANCE.max(objects.iter().map(|object| object.len() as i64).sum());

        // Allocation goes on from where it was, and returns to earlier gaps only from the end.
        let cursor = self.free[0].start;
        let (mut start, mut before) = (HEAP.start, Vec::new());
        self.free.clear();
        let own = objects.iter().filter(|object| HEAP.contains(&object.start));
        for object in own.chain([&(HEAP.end..HEAP.end)]) {
            let split = cursor.clamp(start, object.start);
            before.extend(Some(start..split).filter(|gap| !gap.is_empty()));
            self.free.extend(Some(split..object.start).filter(|gap| !gap.is_empty()));
            start = object.end;
        }
        self.free.extend(before);
        self.free.push_back(HEAP.end..HEAP.end);
        self.objects = objects;
        adopted
    }
}
