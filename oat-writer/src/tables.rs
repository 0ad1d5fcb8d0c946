//! The three tables by which the runtime walks a method's frame, in both directions.

use art_abi::code::PcPair;

use crate::bytes::{Cursor, FormatError, put_uleb};

/// Maps return addresses to bytecode, and catch handlers to machine code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MappingTable {
    /// The safepoints, in the table's order.
    pub safepoints: Vec<PcPair>,
    /// The handlers' entry points, in the table's order.
    pub handlers: Vec<PcPair>,
    /// The size of the encoded table.
    pub size: usize,
}

impl MappingTable {
    pub(crate) fn encode(out: &mut Vec<u8>, safepoints: &[PcPair], handlers: &[PcPair]) {
        put_uleb(out, (safepoints.len() + handlers.len()) as u32);
        put_uleb(out, safepoints.len() as u32);
        for pair in safepoints.iter().chain(handlers) {
            put_uleb(out, pair.native);
            put_uleb(out, pair.dex);
        }
    }

    /// Decodes the table at `offset` in `data`.
    pub fn decode(data: &[u8], offset: usize) -> Result<Self, FormatError> {
        let mut cursor = Cursor::new(data, offset, "mapping table");
        let (total, safepoints) = (cursor.uleb()?, cursor.uleb()?);
        let handlers = total.checked_sub(safepoints).ok_or_else(|| cursor.invalid())?;
        let mut pairs = |count| -> Result<Vec<_>, FormatError> {
            (0..count).map(|_| Ok(PcPair { native: cursor.uleb()?, dex: cursor.uleb()? })).collect()
        };
        let (safepoints, handlers) = (pairs(safepoints)?, pairs(handlers)?);
        Ok(Self { safepoints, handlers, size: cursor.consumed() })
    }
}

/// Names the dex register that each saved machine register stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VmapTable {
    /// A dex register for each saved core register, ascending; then [`Self::RETURN_ADDRESS`], and
    /// one for each saved floating-point register. The list may stop early.
    pub entries: Vec<u16>,
    /// The size of the encoded table.
    pub size: usize,
}

impl VmapTable {
    /// The entry that ends the core registers.
    pub const RETURN_ADDRESS: u16 = 0xffff;
    /// Our entry for a register that stands for nothing. No frame has so many dex registers.
    pub const UNNAMED: u16 = 0xfffe;

    /// The runtime only searches this table, so whatever follows the last name is left out.
    pub(crate) fn encode(out: &mut Vec<u8>, names: &[Option<u16>]) {
        let count = names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        put_uleb(out, count as u32);
        for name in &names[..count] {
            put_uleb(out, name.unwrap_or(Self::UNNAMED).into());
        }
    }

    /// Decodes the table at `offset` in `data`.
    pub fn decode(data: &[u8], offset: usize) -> Result<Self, FormatError> {
        let mut cursor = Cursor::new(data, offset, "vmap table");
        let count = cursor.uleb()?;
        if count > 2 * u32::BITS {
            return Err(cursor.invalid());
        }
        let entries = (0..count).map(|_| Ok(cursor.uleb()? as u16)).collect::<Result<_, _>>()?;
        Ok(Self { entries, size: cursor.consumed() })
    }

    /// Pairs each named dex register with the core register, of those in `core_mask`, that holds it.
    pub fn core_registers(&self, core_mask: u32) -> impl Iterator<Item = (u16, u8)> {
        let names = self.entries.iter().take_while(|&&name| name != Self::RETURN_ADDRESS);
        Self::bind(names, core_mask)
    }

    /// Pairs each named dex register with the register, of those in `fp_mask`, that holds it.
    pub fn fp_registers(&self, fp_mask: u32) -> impl Iterator<Item = (u16, u8)> {
        let names = self.entries.iter().skip_while(|&&name| name != Self::RETURN_ADDRESS).skip(1);
        Self::bind(names, fp_mask)
    }

    fn bind<'a>(
        names: impl Iterator<Item = &'a u16>,
        mask: u32,
    ) -> impl Iterator<Item = (u16, u8)> {
        let registers = (0..32).filter(move |bit| mask >> bit & 1 != 0);
        names.copied().zip(registers).filter(|&(name, _)| name != Self::UNNAMED)
    }
}

/// Says which dex registers hold references at each safepoint.
///
/// It is a hash table without gaps, searched by linear probing. Each entry is a native offset and a
/// bitmap of registers. The header has both their widths in 16 bits, then the number of entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GcMap<'a> {
    offset_width: usize,
    bitmap_width: usize,
    entries: &'a [u8],
}

/// The dex registers that hold references at one safepoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roots<'a>(pub &'a [u8]);

impl Roots<'_> {
    /// The registers' numbers, ascending.
    pub fn iter(self) -> impl Iterator<Item = u16> {
        let bits = 0..self.0.len() * 8;
        bits.filter(move |bit| self.0[bit / 8] >> (bit % 8) & 1 != 0).map(|bit| bit as u16)
    }
}

impl<'a> GcMap<'a> {
    const HEADER_SIZE: usize = 4;
    const OFFSET_WIDTH_BITS: u32 = 3;

    /// Where the runtime starts its search for `native` among `count` entries.
    fn home(native: u32, count: usize) -> usize {
        let mixed = native ^ native >> 20 ^ native >> 12;
        ((mixed ^ mixed >> 7 ^ mixed >> 4) % count as u32) as usize
    }

    /// Returns `None` if the header's fields are too narrow for the map.
    pub(crate) fn encode(out: &mut Vec<u8>, safepoints: &[PcPair], roots: &[u8]) -> Option<()> {
        let stride = roots.len().checked_div(safepoints.len()).unwrap_or(0);
        let bitmaps = roots.chunks_exact(stride.max(1));
        let last = bitmaps.clone().filter_map(|bitmap| bitmap.iter().rposition(|&b| b != 0)).max();
        let Some(bitmap_width) = last.map(|last| last + 1) else {
            // The runtime does not search a map whose bitmaps are empty.
            out.extend([0; Self::HEADER_SIZE]);
            return Some(());
        };
        let highest = safepoints.iter().fold(1, |bits, pair| bits | pair.native);
        let offset_width = highest.ilog2() as usize / 8 + 1;
        let count = safepoints.len();
        out.extend(
            u16::try_from(bitmap_width << Self::OFFSET_WIDTH_BITS | offset_width)
                .ok()?
                .to_le_bytes(),
        );
        out.extend(u16::try_from(count).ok()?.to_le_bytes());

        let (start, width) = (out.len(), offset_width + bitmap_width);
        out.resize(start + count * width, 0);
        let mut free = FreeSlots::new(count);
        for (pair, bitmap) in safepoints.iter().zip(bitmaps) {
            let slot = free.take_from(Self::home(pair.native, count));
            let (offset, bits) = out[start + slot * width..][..width].split_at_mut(offset_width);
            offset.copy_from_slice(&pair.native.to_le_bytes()[..offset_width]);
            bits.copy_from_slice(&bitmap[..bitmap_width]);
        }
        Some(())
    }

    /// Decodes the map at `offset` in `data`.
    pub fn decode(data: &'a [u8], offset: usize) -> Result<Self, FormatError> {
        let mut cursor = Cursor::new(data, offset, "GC map");
        let (widths, count) = (cursor.number(2)? as usize, cursor.number(2)? as usize);
        let (offset_width, bitmap_width) =
            (widths % (1 << Self::OFFSET_WIDTH_BITS), widths >> Self::OFFSET_WIDTH_BITS);
        if offset_width > 4 {
            return Err(cursor.invalid());
        }
        let entries = cursor.bytes(count * (offset_width + bitmap_width))?;
        Ok(Self { offset_width, bitmap_width, entries })
    }

    /// The size of the encoded map.
    pub fn size(&self) -> usize {
        Self::HEADER_SIZE + self.entries.len()
    }

    /// The bytes in each bitmap. If there are none, the runtime never searches the map.
    pub fn bitmap_width(&self) -> usize {
        self.bitmap_width
    }

    /// Each safepoint's native offset and roots, in the map's order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (u32, Roots<'a>)> + use<'a> {
        let map = *self;
        (0..self.count()).map(move |index| map.entry(index))
    }

    /// Searches as the runtime does. Where this finds nothing, the runtime would never return.
    pub fn roots_at(&self, native: u32) -> Option<Roots<'a>> {
        let count = self.count();
        if self.bitmap_width == 0 {
            return Some(Roots::default());
        }
        if count == 0 {
            return None;
        }
        let home = Self::home(native, count);
        let mut probes = (home..count).chain(0..home).map(|index| self.entry(index));
        probes.find(|&(offset, _)| offset == native).map(|(_, roots)| roots)
    }

    fn count(&self) -> usize {
        self.entries.len().checked_div(self.offset_width + self.bitmap_width).unwrap_or(0)
    }

    fn entry(&self, index: usize) -> (u32, Roots<'a>) {
        let width = self.offset_width + self.bitmap_width;
        let (offset, bits) = self.entries[index * width..][..width].split_at(self.offset_width);
        (offset.iter().rfold(0, |high, &low| high << 8 | u32::from(low)), Roots(bits))
    }
}

/// Linear probing that skips taken slots, since filling a table to the brim is otherwise quadratic.
struct FreeSlots {
    /// A free slot names itself. A taken one names a later slot, with none free in between.
    next: Vec<u16>,
}

impl FreeSlots {
    fn new(count: usize) -> Self {
        Self { next: (0..count as u16).collect() }
    }

    fn take_from(&mut self, mut slot: usize) -> usize {
        while usize::from(self.next[slot]) != slot {
            self.next[slot] = self.next[usize::from(self.next[slot])];
            slot = self.next[slot].into();
        }
        self.next[slot] = if slot + 1 < self.next.len() { slot as u16 + 1 } else { 0 };
        slot
    }
}
