//! A copy of a boot image that can be changed.

use art_abi::layout::{array, object, root, string};

use crate::bytes::{Cursor, FormatError};
use crate::format::ImageHeader;
use crate::image::{BootImage, OBJECT_ALIGNMENT};

/// What the runtime maps files by.
pub(super) const PAGE: u32 = 4096;

/// How many bytes of the heap one word of the bitmap covers: it has a bit for each possible object.
const BYTES_PER_BITMAP_WORD: u32 = u32::BITS * OBJECT_ALIGNMENT;

/// No image ends higher, since the kernel has the top gibibyte. Below it, no sum of an address and
/// the size of an OAT file overflows.
const HIGHEST_END: u32 = 0xb000_0000;

pub(super) struct ImageCopy {
    pub header: ImageHeader,
    /// The room for the header, then the objects.
    heap: Vec<u8>,
    /// Marks where each object starts, most significant bit first.
    bitmap: Vec<u32>,
}

impl ImageCopy {
    pub fn new(image: &BootImage) -> Result<Self, FormatError> {
        let (header, file) = (*image.header(), image.art_bytes());
        let end = header.base.saturating_add(header.size).max(header.oat_file_begin);
        let is_placed = header.base > 0
            && header.base.is_multiple_of(PAGE)
            && header.oat_file_begin.is_multiple_of(PAGE)
            && header.size as usize >= ImageHeader::SIZE
            && end <= HIGHEST_END;
        if !is_placed {
            return Err(FormatError::Invalid { what: "image header", offset: 0 });
        }
        let mut cursor = Cursor::new(file, header.bitmap_offset as usize, "image's bitmap");
        let (words, _) = cursor.bytes(header.bitmap_size as usize)?.as_chunks();
        Ok(Self {
            header,
            heap: file[..header.size as usize].to_vec(),
            bitmap: words.iter().copied().map(u32::from_le_bytes).collect(),
        })
    }

    /// Changes a word that the image is known to hold.
    pub fn set(&mut self, object: u32, offset: i32, value: u32) {
        let at = (object - self.header.base) as usize + offset as usize;
        self.heap[at..at + 4].copy_from_slice(&value.to_le_bytes());
    }

    /// Makes the image name another path for its OAT file. The string stays where it is, and gets a
    /// new `char[]` at the end of the heap.
    pub fn set_oat_location(&mut self, image: &BootImage, path: &str) -> Result<(), FormatError> {
        let invalid = || image.invalid("location of the OAT file", self.header.roots);
        let text = image.element(self.header.roots, root::OAT_LOCATION).ok_or_else(invalid)?;
        let old_chars = image.oat_location().and(image.field(text, string::VALUE));
        let class = old_chars.and_then(|chars| image.field(chars, object::CLASS));
        let class = class.ok_or_else(invalid)?;

        let units = Vec::from_iter(path.encode_utf16().flat_map(u16::to_le_bytes));
        let length = units.len() as u32 / 2;
        let chars = self.allocate(array::DATA as usize + units.len());
        self.set(chars, object::CLASS, class);
        self.set(chars, array::LENGTH, length);
        let data = (chars - self.header.base) as usize + array::DATA as usize;
        self.heap[data..data + units.len()].copy_from_slice(&units);
        self.set(text, string::VALUE, chars);
        self.set(text, string::COUNT, length);
        self.set(text, string::HASH, 0);
        self.set(text, string::OFFSET, 0);
        Ok(())
    }

    /// Appends a zeroed object, and returns its address.
    fn allocate(&mut self, size: usize) -> u32 {
        let start = self.header.size.next_multiple_of(OBJECT_ALIGNMENT);
        self.header.size = (start + size as u32).next_multiple_of(OBJECT_ALIGNMENT);
        self.heap.resize(self.header.size as usize, 0);
        self.bitmap.resize(self.header.size.div_ceil(BYTES_PER_BITMAP_WORD) as usize, 0);
        let bit = start % BYTES_PER_BITMAP_WORD / OBJECT_ALIGNMENT;
        self.bitmap[(start / BYTES_PER_BITMAP_WORD) as usize] |= 1 << (u32::BITS - 1 - bit);
        self.header.base + start
    }

    /// The objects, without the header.
    pub fn objects(&self) -> &[u8] {
        &self.heap[ImageHeader::SIZE..]
    }

    /// The bytes of the file.
    pub fn finish(self) -> Vec<u8> {
        let header = ImageHeader {
            bitmap_offset: self.header.size.next_multiple_of(PAGE),
            bitmap_size: 4 * self.bitmap.len() as u32,
            ..self.header
        };
        let mut file = self.heap;
        file[..ImageHeader::SIZE].copy_from_slice(&header.to_bytes());
        file.resize(header.bitmap_offset as usize, 0);
        file.extend(self.bitmap.iter().flat_map(|word| word.to_le_bytes()));
        file
    }
}
