//! An allocator with dlmalloc's headers, and its rules for splitting and joining chunks.
//!
//! A chunk goes by the address of its object. Only the headers are in the guest's memory, so that
//! the poison in a free chunk stays until the code clears it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use art_abi::libart::chunk;

use super::Process;
use crate::memory::{FREED, Memory};

const IN_USE: u32 = chunk::IN_USE as u32;
const PREVIOUS_IN_USE: u32 = chunk::PREVIOUS_IN_USE as u32;
const SMALLEST: u32 = chunk::SMALLEST as u32;
/// What dlmalloc's own state takes.
const STATE_BYTES: u32 = 488;

pub struct Arena {
    memory: Range<u32>,
    overhead: u32,
    /// The size of each free chunk, and the same chunks by size.
    free: BTreeMap<u32, u32>,
    by_size: BTreeSet<(u32, u32)>,
    /// The memory from here on has never been handed out.
    untouched: u32,
}

pub fn size_of(memory: &Memory, object: u32) -> u32 {
    memory.get(object, chunk::HEADER) & !7
}

impl Arena {
    pub fn new(memory: &mut Memory, range: Range<u32>, process: Process) -> Self {
        let footer = if process == Process::Footers { 4 } else { 0 };
        let (first, overhead) = (range.start + STATE_BYTES, chunk::OVERHEAD as u32 + footer);
        let (free, by_size) = (BTreeMap::new(), BTreeSet::new());
        let mut arena = Self { memory: range, overhead, free, by_size, untouched: first };
        memory.set(arena.memory.end, chunk::HEADER, IN_USE);
        arena.add_free(memory, first, arena.memory.end - first);
        arena
    }

    pub fn mspace(&self) -> u32 {
        self.memory.start.wrapping_add_signed(chunk::MSPACE)
    }

    fn chunk_size(&self, request: u32) -> u32 {
        (request + self.overhead).next_multiple_of(8).max(SMALLEST)
    }

    /// Takes the smallest hole that fits.
    pub fn allocate(&mut self, memory: &mut Memory, request: u32) -> Option<u32> {
        let size = self.chunk_size(request);
        let &(room, object) = self.by_size.range((size, 0)..).next()?;
        self.take_free(object);
        self.occupy(memory, object, size, room);
        Some(object)
    }

    pub fn grow(&mut self, memory: &mut Memory, object: u32, request: u32) -> Option<u32> {
        let (old_size, size) = (size_of(memory, object), self.chunk_size(request));
        let room = old_size + self.free.get(&(object + old_size))?;
        if !(old_size..=room).contains(&size) {
            return None;
        }
        self.take_free(object + old_size);
        self.occupy(memory, object, size, room);
        Some(object)
    }

    /// Returns the size of the chunk.
    pub fn release(&mut self, memory: &mut Memory, object: u32) -> u32 {
        let size = size_of(memory, object);
        memory.fill(object..object + size - 4, FREED);
        let end = object + size + self.take_free(object + size);
        let before = self.free.range(..object).next_back();
        let start = match before {
            Some((&start, &size)) if start + size == object => start,
            _ => object,
        };
        self.take_free(start);
        self.add_free(memory, start, end - start);
        size
    }

    /// Walks the headers. Returns the number of chunks in use and their bytes, or else the chunk
    /// whose header is wrong.
    pub fn audit(&self, memory: &Memory) -> Result<[u32; 2], u32> {
        let (mut chunks, mut bytes) = (0, 0);
        let (mut object, mut previous_flag) = (self.memory.start + STATE_BYTES, PREVIOUS_IN_USE);
        while object < self.memory.end {
            let (size, flags) = (size_of(memory, object), memory.get(object, chunk::HEADER) & 7);
            let free_size = self.free.get(&object).copied();
            let in_use = if free_size.is_none() { IN_USE } else { 0 };
            let fits = (SMALLEST..=self.memory.end - object).contains(&size);
            if !fits || flags != in_use | previous_flag || free_size.is_some_and(|s| s != size) {
                return Err(object);
            }
            if free_size.is_none() {
                (chunks, bytes) = (chunks + 1, bytes + size);
            }
            (object, previous_flag) = (object + size, in_use / IN_USE * PREVIOUS_IN_USE);
        }
        Ok([chunks, bytes])
    }

    /// Makes a chunk of `size` bytes at the start of `room`. It takes a rest that is too small.
    fn occupy(&mut self, memory: &mut Memory, object: u32, size: u32, room: u32) {
        let size = if room - size < SMALLEST { room } else { size };
        let end = object + size;
        if end > self.untouched {
            memory.fill(self.untouched.max(object)..end - 4, FREED);
            self.untouched = end - 4;
        }
        let flag = memory.get(object, chunk::HEADER) & PREVIOUS_IN_USE;
        memory.set(object, chunk::HEADER, size | IN_USE | flag);
        if size < room {
            self.add_free(memory, end, room - size);
        } else {
            memory.set(end, chunk::HEADER, memory.get(end, chunk::HEADER) | PREVIOUS_IN_USE);
        }
    }

    fn add_free(&mut self, memory: &mut Memory, object: u32, size: u32) {
        self.free.insert(object, size);
        self.by_size.insert((size, object));
        memory.set(object, chunk::HEADER, size | PREVIOUS_IN_USE);
        let next = object + size;
        memory.set(next, chunk::HEADER, memory.get(next, chunk::HEADER) & !PREVIOUS_IN_USE);
    }

    /// Returns the chunk's size, or 0 if it is not free.
    fn take_free(&mut self, object: u32) -> u32 {
        let size = self.free.remove(&object).unwrap_or(0);
        self.by_size.remove(&(size, object));
        size
    }
}
