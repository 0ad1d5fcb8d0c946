//! Little-endian and LEB128 numbers. Reads yield zero past the end.

#[inline]
pub(crate) fn tail(bytes: &[u8], offset: usize) -> &[u8] {
    bytes.get(offset..).unwrap_or_default()
}

#[inline]
pub(crate) fn u16_at(bytes: &[u8], offset: usize) -> u16 {
    tail(bytes, offset).first_chunk().map_or(0, |&b| u16::from_le_bytes(b))
}

#[inline]
pub(crate) fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    tail(bytes, offset).first_chunk().map_or(0, |&b| u32::from_le_bytes(b))
}

pub(crate) fn set_u32(bytes: &mut [u8], offset: usize, value: u32) {
    bytes[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
}

pub(crate) fn push_uleb(out: &mut Vec<u8>, mut value: u32) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(crate) fn push_sleb(out: &mut Vec<u8>, mut value: i32) {
    while !(-0x40..0x40).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}

/// The `count` records of `N` bytes at `offset`, if they all lie within `bytes`.
#[inline]
pub(crate) fn records<const N: usize>(
    bytes: &[u8],
    offset: usize,
    count: usize,
) -> Option<&[[u8; N]]> {
    bytes.get(offset..)?.as_chunks().0.get(..count)
}

/// A position in a stream of variable-length values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        // Every place past the end reads alike, and from this one no count of reads can wrap.
        Cursor { bytes, position: position.min(bytes.len() + 1) }
    }

    /// Whether some read went past the end.
    pub fn overran(&self) -> bool {
        self.position > self.bytes.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        tail(self.bytes, self.position)
    }

    #[inline]
    pub fn byte(&mut self) -> u8 {
        self.position += 1;
        self.bytes.get(self.position - 1).copied().unwrap_or(0)
    }

    #[inline]
    pub fn uleb(&mut self) -> u32 {
        let first = self.byte();
        if first < 0x80 {
            return first.into();
        }
        let mut value = u32::from(first & 0x7f);
        for shift in [7, 14, 21, 28] {
            let byte = self.byte();
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        value
    }

    /// Passes over `count` numbers, or stops at the first that overruns.
    pub fn skip_ulebs(&mut self, count: u64) {
        for _ in 0..count {
            if self.overran() {
                break;
            }
            self.uleb();
        }
    }

    pub fn sleb(&mut self) -> i32 {
        let start = self.position;
        let value = self.uleb() as i32;
        // Extend the sign from the last bit that was read.
        let unused = 32usize.saturating_sub(7 * (self.position - start));
        value << unused >> unused
    }

    /// Bounds a count of items by the bytes that are left, so that a wild one cannot stall a loop.
    /// A count that was cut still overruns when its items are read.
    #[inline]
    pub fn clamp(&self, count: u32) -> u32 {
        (count as usize).min(self.rest().len() + 1) as u32
    }
}
