//! The fixed-size records of OAT files and boot images, in both directions.

use std::fmt;

use art_abi::Isa;
use art_abi::code::Frame;

use crate::bytes::{Cursor, FormatError, put_words, version_text};

/// What lies just before the code in a boot OAT file of ours. Unlike the notes, it survives `strip`.
pub(crate) const RECOMPILED_MARK: &[u8; 16] = b"oatmill boot 1\0\0";

/// The two OAT versions of Android 4.4. They share one layout, but a runtime accepts only its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// Android 4.4 to 4.4.2.
    V007,
    /// Android 4.4.3 and 4.4.4.
    V008,
}

impl Version {
    const fn field(self) -> &'static [u8; 4] {
        match self {
            Self::V007 => b"007\0",
            Self::V008 => b"008\0",
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&version_text(self.field()))
    }
}

/// The system that an OAT file is made for. Any other rejects the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The version of the boot OAT file.
    pub version: Version,
    /// The processor.
    pub isa: Isa,
    /// The checksum of the boot OAT file.
    pub image_checksum: u32,
    /// The address of the boot OAT file's header.
    pub image_oat_begin: u32,
}

impl Target {
    /// Makes a runtime see the file as stale, unless the library that handles faults is loaded.
    #[must_use]
    pub fn stamped(self) -> Self {
        Self { image_oat_begin: self.image_oat_begin | art_abi::fault::STAMP, ..self }
    }
}

/// The start of the OAT data, from which all its offsets count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OatHeader<'a> {
    /// The format's version.
    pub version: Version,
    /// An Adler-32 that identifies the file. No runtime verifies it.
    pub checksum: u32,
    /// The processor's number.
    pub instruction_set: u32,
    /// How many dex files there are.
    pub dex_count: u32,
    /// Where the code starts.
    pub executable_offset: u32,
    /// The offsets of the routines named by [`Self::TRAMPOLINES`]; 0 except in a boot OAT file.
    pub trampolines: [u32; 7],
    /// The checksum of the boot OAT file that this one needs.
    pub image_checksum: u32,
    /// The address of that boot OAT file's header.
    pub image_oat_begin: u32,
    /// The path that the boot image had at compile time. No runtime compares it.
    pub image_location: &'a [u8],
}

impl<'a> OatHeader<'a> {
    /// What each of [`Self::trampolines`] is.
    pub const TRAMPOLINES: [&'static str; 7] = [
        "interpreter to interpreter bridge",
        "interpreter to compiled code bridge",
        "JNI dlsym lookup",
        "portable resolution trampoline",
        "portable to interpreter bridge",
        "quick resolution trampoline",
        "quick to interpreter bridge",
    ];
    pub(crate) const FIXED_SIZE: usize = 64;
    const MAGIC: &'static [u8] = b"oat\n";

    /// The processor, if it is one that we support.
    pub fn isa(&self) -> Option<Isa> {
        Isa::ALL.into_iter().find(|&isa| isa as u32 == self.instruction_set)
    }

    /// The system that the file was made for, if we support its processor.
    pub fn target(&self) -> Option<Target> {
        let Self { version, image_checksum, image_oat_begin, .. } = *self;
        Some(Target { version, isa: self.isa()?, image_checksum, image_oat_begin })
    }

    /// The processor's name, as oatdump spells it.
    pub fn instruction_set_name(&self) -> &'static str {
        let names = ["None", "Arm", "Thumb2", "X86", "Mips"];
        names.get(self.instruction_set as usize).unwrap_or(&"an unknown processor")
    }

    pub(crate) fn read(cursor: &mut Cursor<'a>) -> Result<Self, FormatError> {
        if cursor.bytes(4)? != Self::MAGIC {
            return Err(FormatError::NotOat("the data at `oatdata` has no OAT magic".into()));
        }
        let field = cursor.bytes(4)?;
        let version = [Version::V007, Version::V008].into_iter().find(|v| v.field() == field);
        let version = version.ok_or_else(|| FormatError::Version(version_text(field)))?;
        let [checksum, instruction_set, dex_count, executable_offset] = cursor.words()?;
        let trampolines = cursor.words()?;
        let [image_checksum, image_oat_begin, location_size] = cursor.words()?;
        Ok(Self {
            version,
            checksum,
            instruction_set,
            dex_count,
            executable_offset,
            trampolines,
            image_checksum,
            image_oat_begin,
            image_location: cursor.bytes(location_size as usize)?,
        })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend(Self::MAGIC);
        out.extend(self.version.field());
        put_words(
            out,
            &[self.checksum, self.instruction_set, self.dex_count, self.executable_offset],
        );
        put_words(out, &self.trampolines);
        let location_size = self.image_location.len() as u32;
        put_words(out, &[self.image_checksum, self.image_oat_begin, location_size]);
        out.extend(self.image_location);
    }
}

/// What an OAT file records of one method. An offset of 0 means that the part is absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodRecord {
    /// The entry point, with bit 0 set for Thumb code.
    pub code_offset: u32,
    /// The frame.
    pub frame: Frame,
    /// The mapping table.
    pub mapping_offset: u32,
    /// The vmap table.
    pub vmap_offset: u32,
    /// The GC map.
    pub gc_map_offset: u32,
}

impl MethodRecord {
    /// The size of a record in bytes.
    pub const SIZE: usize = 28;
    pub(crate) const NO_CODE: Self = Self {
        code_offset: 0,
        frame: Frame { size: 16, core_mask: 0, fp_mask: 0 },
        mapping_offset: 0,
        vmap_offset: 0,
        gc_map_offset: 0,
    };

    pub(crate) fn read(cursor: &mut Cursor<'_>) -> Result<Self, FormatError> {
        let [code_offset, size, core_mask, fp_mask] = cursor.words()?;
        let [mapping_offset, vmap_offset, gc_map_offset] = cursor.words()?;
        let frame = Frame { size, core_mask, fp_mask };
        Ok(Self { code_offset, frame, mapping_offset, vmap_offset, gc_map_offset })
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        let Frame { size, core_mask, fp_mask } = self.frame;
        put_words(out, &[self.code_offset, size, core_mask, fp_mask]);
        put_words(out, &[self.mapping_offset, self.vmap_offset, self.gc_map_offset]);
    }
}

/// The start of a boot image. An object's file offset is its address less [`Self::base`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageHeader {
    /// The address at which the image is mapped.
    pub base: u32,
    /// The size of the header and the objects.
    pub size: u32,
    /// The file offset of the bitmap of live objects.
    pub bitmap_offset: u32,
    /// The size of that bitmap.
    pub bitmap_size: u32,
    /// The checksum of the boot OAT file.
    pub oat_checksum: u32,
    /// The address at which the boot OAT file is mapped.
    pub oat_file_begin: u32,
    /// The address of its OAT header.
    pub oat_data_begin: u32,
    /// The end of its OAT data.
    pub oat_data_end: u32,
    /// The end of its mapping.
    pub oat_file_end: u32,
    /// The address of the array of image roots.
    pub roots: u32,
}

impl ImageHeader {
    /// The size of the header in bytes.
    pub const SIZE: usize = 48;
    /// What the file starts with.
    pub const MAGIC: &[u8] = b"art\n";
    pub(crate) const VERSION: &[u8] = b"005\0";

    /// Reads what follows the magic and the version.
    pub(crate) fn read(cursor: &mut Cursor<'_>) -> Result<Self, FormatError> {
        let [base, size, bitmap_offset, bitmap_size, oat_checksum] = cursor.words()?;
        let [oat_file_begin, oat_data_begin, oat_data_end, oat_file_end, roots] = cursor.words()?;
        Ok(Self {
            base,
            size,
            bitmap_offset,
            bitmap_size,
            oat_checksum,
            oat_file_begin,
            oat_data_begin,
            oat_data_end,
            oat_file_end,
            roots,
        })
    }

    /// The header as a file holds it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = [Self::MAGIC, Self::VERSION].concat();
        put_words(&mut out, &[self.base, self.size, self.bitmap_offset, self.bitmap_size]);
        put_words(&mut out, &[self.oat_checksum, self.oat_file_begin, self.oat_data_begin]);
        put_words(&mut out, &[self.oat_data_end, self.oat_file_end, self.roots]);
        out
    }
}
