//! Opening an image, and looking things up in it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use art_abi::file::{FileKind, Wanted, WrongFile};
use art_abi::layout::{array, class, dex_cache, root, string};
use art_abi::{ClassStatus, Isa};

use super::ImageError;
use crate::bytes::{Cursor, FileBytes, FormatError, version_text};
use crate::format::{ImageHeader, RECOMPILED_MARK, Target, Version};
use crate::read::{ClassList, OatDex, OatFile};

/// The runtime's methods that stand for its own frames, numbered as image roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalleeSave {
    /// Saves every register, for throws.
    All = 1,
    /// Saves the registers that may hold references.
    RefsOnly = 2,
    /// Saves those and the arguments.
    RefsAndArgs = 3,
}

/// A class that has an object in the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageClass {
    /// The address of its `Class`, the same in every process.
    pub address: u32,
    /// Whether its initialiser had already run when the image was made.
    pub initialized: bool,
}

/// A dex file of the boot class path.
#[derive(Clone, Copy, Debug)]
pub struct BootDex<'a> {
    /// Its path on the device.
    pub location: &'a str,
    /// The checksum of the file at that path.
    pub location_checksum: u32,
    /// The dex file, with any edits that its compiler made.
    pub bytes: &'a [u8],
}

#[derive(Debug)]
struct DexEntry {
    location: String,
    location_checksum: u32,
    range: Range<usize>,
    classes: ClassList,
    /// The address of its dex cache.
    cache: Option<u32>,
}

/// An opened boot image. Nothing is read until it is asked for, and a lookup in a damaged part
/// finds nothing.
#[derive(Debug)]
pub struct BootImage {
    path: PathBuf,
    header: ImageHeader,
    target: Target,
    art: FileBytes,
    oat: FileBytes,
    oat_data: Range<usize>,
    dex_files: Vec<DexEntry>,
    is_recompiled: bool,
}

impl BootImage {
    /// Maps the image at `path`, and the OAT file beside it.
    pub fn open(path: &Path) -> Result<Self, ImageError> {
        let art = FileBytes::open(path)
            .map_err(|cause| ImageError::Unreadable { path: path.into(), cause })?;
        let header = Self::read_header(path, &art)?;
        let oat_path = Self::oat_path(path);
        let oat = FileBytes::open(&oat_path)
            .map_err(|cause| ImageError::MissingOat { path: oat_path, cause })?;
        Self::new(path, header, art, oat)
    }

    /// Uses an image and its OAT file that are already in memory. Errors call it `name`.
    pub fn from_bytes(
        name: &str,
        art: impl Into<FileBytes>,
        oat: impl Into<FileBytes>,
    ) -> Result<Self, ImageError> {
        let (path, art) = (Path::new(name), art.into());
        Self::new(path, Self::read_header(path, &art)?, art, oat.into())
    }

    /// Gives back the [pages](FileBytes::release_pages) that lookups have mapped.
    pub fn release_pages(&self) {
        self.art.release_pages();
        self.oat.release_pages();
    }

    /// The OAT file that goes with the image at `path`. For Android 4.4.0's cache name
    /// `boot.art@classes.dex`, that is `boot.art@classes.oat`.
    pub fn oat_path(path: &Path) -> PathBuf {
        path.with_extension("oat")
    }

    fn read_header(path: &Path, art: &[u8]) -> Result<ImageHeader, ImageError> {
        let damaged = |cause| ImageError::Damaged { path: path.into(), cause };
        let mut cursor = Cursor::new(art, 0, "image header");
        if cursor.bytes(4) != Ok(ImageHeader::MAGIC) {
            let cause = WrongFile { found: FileKind::of(art), wanted: Wanted::BootImage };
            return Err(ImageError::NotImage { path: path.into(), cause });
        }
        let version = cursor.bytes(4).map_err(damaged)?;
        if version != ImageHeader::VERSION {
            return Err(ImageError::Version { path: path.into(), version: version_text(version) });
        }
        let header = ImageHeader::read(&mut cursor).map_err(damaged)?;
        Cursor::new(art, 0, "image").bytes(header.size as usize).map_err(damaged)?;
        Ok(header)
    }

    fn new(
        path: &Path,
        header: ImageHeader,
        art: FileBytes,
        oat: FileBytes,
    ) -> Result<Self, ImageError> {
        let file = OatFile::parse(&oat)
            .map_err(|cause| ImageError::Damaged { path: Self::oat_path(path), cause })?;
        if file.header.checksum != header.oat_checksum {
            return Err(ImageError::Mismatch { path: Self::oat_path(path) });
        }
        let isa = file.header.isa().ok_or_else(|| ImageError::UnsupportedProcessor {
            path: path.into(),
            found: file.header.instruction_set_name(),
        })?;
        let target = Target {
            version: file.header.version,
            isa,
            image_checksum: header.oat_checksum,
            image_oat_begin: header.oat_data_begin,
        };
        let oat_data = file.data_offset..file.data_offset + file.data.len();
        let dex_files = file.dex_files.iter().map(DexEntry::new).collect();
        let before_code = file.data.get(..file.header.executable_offset as usize);
        let is_recompiled = before_code.is_some_and(|data| data.ends_with(RECOMPILED_MARK));
        let mut image = Self {
            path: path.into(),
            header,
            target,
            art,
            oat,
            oat_data,
            dex_files,
            is_recompiled,
        };
        image.find_dex_caches().ok_or_else(|| ImageError::Damaged {
            path: path.into(),
            cause: FormatError::Invalid {
                what: "array of image roots",
                offset: header.roots.wrapping_sub(header.base) as usize,
            },
        })?;
        Ok(image)
    }

    /// The image lists its dex caches in no particular order, so they are matched by location.
    fn find_dex_caches(&mut self) -> Option<()> {
        let caches = self.element(self.header.roots, root::DEX_CACHES)?;
        let count = self.field(caches, array::LENGTH)?.min(self.dex_files.len() as u32);
        for index in 0..count {
            let cache = self.element(caches, index)?;
            let location = self.string(self.field(cache, dex_cache::LOCATION)?)?;
            self.dex_files.iter_mut().find(|dex| dex.location == location)?.cache = Some(cache);
        }
        Some(())
    }

    /// The image's header.
    pub fn header(&self) -> &ImageHeader {
        &self.header
    }

    /// The bytes of the image file.
    pub fn art_bytes(&self) -> &[u8] {
        &self.art
    }

    /// The bytes of its OAT file.
    pub fn oat_bytes(&self) -> &[u8] {
        &self.oat
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path at which the runtime opens the OAT file, wherever the image itself lies.
    pub fn oat_location(&self) -> Option<String> {
        self.string(self.element(self.header.roots, root::OAT_LOCATION)?)
    }

    /// Whether [`link_boot`](crate::link_boot) made the pair, so that its code is oatmill's.
    pub fn is_recompiled(&self) -> bool {
        self.is_recompiled
    }

    /// The OAT version that the system's runtime accepts.
    pub fn version(&self) -> Version {
        self.target.version
    }

    /// The system's processor.
    pub fn isa(&self) -> Isa {
        self.target.isa
    }

    /// What ties an OAT file to this image.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Fails unless code for `wanted` can run on this system.
    pub fn require_isa(&self, wanted: Isa) -> Result<(), ImageError> {
        if wanted == self.isa() {
            return Ok(());
        }
        Err(ImageError::OtherProcessor { path: self.path.clone(), found: self.isa(), wanted })
    }

    /// The boot class path, in search order. Other lookups take an index into it.
    pub fn dex_files(&self) -> impl ExactSizeIterator<Item = BootDex<'_>> {
        let data = &self.oat[self.oat_data.clone()];
        let dex_files = self.dex_files.iter();
        dex_files.map(|dex| BootDex {
            location: &dex.location,
            location_checksum: dex.location_checksum,
            bytes: &data[dex.range.clone()],
        })
    }

    /// The status that the boot OAT file records for a class definition, or else `NotReady`.
    pub fn class_status(&self, dex: usize, class_def: u32) -> ClassStatus {
        let data = &self.oat[self.oat_data.clone()];
        let record = self.dex_files.get(dex).and_then(|dex| dex.classes.get(data, class_def).ok());
        record.and_then(|record| record.status()).unwrap_or(ClassStatus::NotReady)
    }

    /// The class that a boot dex file's type index names, if the image holds it.
    pub fn class(&self, dex: usize, type_index: u32) -> Option<ImageClass> {
        let address = self.cached(dex, dex_cache::TYPES, type_index)?;
        let status = self.field(address, class::STATUS)?;
        Some(ImageClass { address, initialized: status == ClassStatus::Initialized as u32 })
    }

    /// The address of the interned string that a boot dex file's string index names, if the image
    /// holds it.
    pub fn interned_string(&self, dex: usize, string_index: u32) -> Option<u32> {
        self.cached(dex, dex_cache::STRINGS, string_index)
    }

    /// The address of a boot dex file's cache.
    pub fn dex_cache(&self, dex: usize) -> Option<u32> {
        self.dex_files.get(dex)?.cache
    }

    /// Whether the runtime searches the boot class path in the order of [`Self::dex_files`]. It
    /// follows the image's list of dex caches, which the stock compiler sorts by address.
    pub fn is_searched_in_order(&self) -> bool {
        let caches = self.element(self.header.roots, root::DEX_CACHES);
        let listed = |dex: usize| self.element(caches?, dex as u32);
        (0..self.dex_files.len()).all(|dex| listed(dex) == self.dex_cache(dex))
    }

    fn cached(&self, dex: usize, table: i32, index: u32) -> Option<u32> {
        self.element(self.field(self.dex_cache(dex)?, table)?, index)
    }

    /// The `ArtMethod` at `position` among the direct methods of the class at address `class`.
    pub fn direct_method(&self, class: u32, position: u32) -> Option<u32> {
        self.element(self.field(class, class::DIRECT_METHODS)?, position)
    }

    /// The `ArtMethod` at `position` among the virtual methods of the class at address `class`.
    pub fn virtual_method(&self, class: u32, position: u32) -> Option<u32> {
        self.element(self.field(class, class::VIRTUAL_METHODS)?, position)
    }

    /// The address of the method that marks one kind of runtime frame.
    pub fn callee_save_method(&self, kind: CalleeSave) -> Option<u32> {
        self.element(self.header.roots, kind as u32)
    }

    /// The word at `offset` in the image object at address `object`, as the image was written.
    pub fn field(&self, object: u32, offset: i32) -> Option<u32> {
        let word = self.bytes(object.checked_add_signed(offset)?, 4)?;
        Some(u32::from_le_bytes(word.try_into().ok()?))
    }

    /// Element `index` of the image's array of references at address `array`, unless it is null.
    pub fn element(&self, array: u32, index: u32) -> Option<u32> {
        if index >= self.field(array, array::LENGTH)? {
            return None;
        }
        let element = self.field(array.checked_add(index.checked_mul(4)?)?, array::DATA)?;
        (element != 0).then_some(element)
    }

    fn bytes(&self, address: u32, count: usize) -> Option<&[u8]> {
        let objects = &self.art[..self.header.size as usize];
        objects.get(address.checked_sub(self.header.base)? as usize..)?.get(..count)
    }

    fn string(&self, object: u32) -> Option<String> {
        let field = |offset| self.field(object, offset);
        let data = field(string::VALUE)?.checked_add_signed(array::DATA)?;
        let first = data.checked_add(field(string::OFFSET)?.checked_mul(2)?)?;
        let (units, _) =
            self.bytes(first, field(string::COUNT)?.checked_mul(2)? as usize)?.as_chunks();
        char::decode_utf16(units.iter().copied().map(u16::from_le_bytes)).map(Result::ok).collect()
    }
}

impl DexEntry {
    fn new(dex: &OatDex<'_>) -> Self {
        Self {
            location: String::from_utf8_lossy(dex.location).into_owned(),
            location_checksum: dex.location_checksum,
            range: dex.offset..dex.offset + dex.bytes.len(),
            classes: dex.classes,
            cache: None,
        }
    }
}
