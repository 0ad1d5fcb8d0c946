//! The guest's address space.

use std::ops::Range;

use art_abi::layout::thread;
use memmap2::{MmapMut, MmapOptions};

/// Permissions change only at multiples of this, the size of an ARM section.
pub const SECTION: u32 = 1 << 20;

pub const APP_OAT: Range<u32> = 0x4000_0000..0x5000_0000;
pub const IMAGE: Range<u32> = 0x6000_0000..0x6010_0000;
pub const BOOT_OAT: Range<u32> = 0x6010_0000..0x6020_0000;
/// The runtime's routines, each a trap instruction.
pub const TRAPS: u32 = 0x6018_0000;
/// Classes, methods and interned strings that the image lacks.
pub const IMMORTAL: Range<u32> = 0x6020_0000..0x6400_0000;
pub const HEAP: Range<u32> = 0x6400_0000..0x6c00_0000;
/// The arena from which compiled code allocates by itself.
pub const CHUNKS: Range<u32> = 0x6c00_0000..0x6dff_f000;
/// The runtime's private structures, and the pages that compiled code maps.
pub const LIBART: Range<u32> = 0x6e00_0000..0x6fe0_0000;
/// Nothing is mapped below the stack. As on Android, the reserve includes one such page.
pub const STACK: Range<u32> = 0x7000_0000..0x7004_0000;
pub const STACK_END: u32 = STACK.start + (thread::STACK_RESERVE - art_abi::fault::PAGE) as u32;
pub const THREAD: u32 = 0x7020_0000;
/// Stands for the thread's `JNIEnv`.
pub const JNI_ENV: u32 = THREAD + 0x1000;
/// Where a native function leaves a real result, for x86 to load.
pub const FLOAT_RESULT: u32 = THREAD + 0x2000;
/// ARM's page table, or x86's segment descriptors.
pub const SYSTEM_TABLE: u32 = 0x7020_4000;
/// Biased so that its low byte is the dirty value.
pub const CARD_TABLE: u32 = 0x7030_0070 - (IMAGE.start >> thread::CARD_SHIFT);
pub const MAPPED: Range<u32> = APP_OAT.start..0x7050_0000;

/// Fills freed objects. Like [`JUNK`], it is no mapped address.
pub const FREED: u32 = 0xfee1_dead;
/// Fills whatever a call may overwrite.
pub const JUNK: u32 = 0xbad0_0bad;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Code,
    Data,
}

/// What compiled code may do in the section that holds `address`.
pub fn access(address: u32) -> Option<Access> {
    let stack = STACK.start..STACK.start + SECTION;
    let data = [IMAGE, IMMORTAL, HEAP, CHUNKS.start..LIBART.end, stack, THREAD..MAPPED.end];
    if APP_OAT.contains(&address) || BOOT_OAT.contains(&address) {
        Some(Access::Code)
    } else {
        data.iter().any(|range| range.contains(&address)).then_some(Access::Data)
    }
}

/// Four gibibytes of zeros, of which only the pages in use cost anything. The simulator can follow
/// any wild pointer, and judge what it finds.
pub struct Memory(MmapMut);

impl Memory {
    pub fn new() -> Self {
        let map = MmapOptions::new().len((1 << 32) + 4096).no_reserve_swap().map_anon();
        Self(map.expect("the simulator needs a 64-bit address space"))
    }

    #[inline]
    pub fn bytes(&self, address: u32, count: u32) -> &[u8] {
        &self.0[address as usize..][..count as usize]
    }

    #[inline]
    pub fn bytes_mut(&mut self, address: u32, count: u32) -> &mut [u8] {
        &mut self.0[address as usize..][..count as usize]
    }

    /// Loads `width` bytes, zero-extended.
    #[inline]
    pub fn load(&self, address: u32, width: u32) -> u64 {
        let bytes = self.0[address as usize..].first_chunk().expect("a spare page follows");
        u64::from_le_bytes(*bytes) & u64::MAX >> (64 - 8 * width)
    }

    #[inline]
    pub fn store(&mut self, address: u32, width: u32, value: u64) {
        self.bytes_mut(address, width).copy_from_slice(&value.to_le_bytes()[..width as usize]);
    }

    /// The word at `offset` in a structure.
    #[inline]
    pub fn get(&self, base: u32, offset: i32) -> u32 {
        self.load(base.wrapping_add_signed(offset), 4) as u32
    }

    #[inline]
    pub fn set(&mut self, base: u32, offset: i32, value: u32) {
        self.store(base.wrapping_add_signed(offset), 4, value.into());
    }

    pub fn fill(&mut self, range: Range<u32>, word: u32) {
        let words = self.bytes_mut(range.start, range.len() as u32).as_chunks_mut().0;
        words.fill(word.to_le_bytes());
    }

    pub fn copy(&mut self, from: u32, to: u32, count: u32) {
        self.0.copy_within(from as usize..from as usize + count as usize, to as usize);
    }
}
