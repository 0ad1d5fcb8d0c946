//! Little-endian and LEB128 reads that yield zero past the end.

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
        Cursor { bytes, position }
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

    pub fn sleb(&mut self) -> i32 {
        let start = self.position;
        let value = self.uleb() as i32;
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
