//! Reads OAT files in place. Only the header and the list of dex files are checked up front.

use art_abi::ClassStatus;
use art_abi::file::{FileKind, Wanted, WrongFile};
use object::LittleEndian;
use object::elf::{FileHeader32, PT_LOAD, SHT_DYNSYM};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};

use crate::bytes::{Cursor, FormatError};
use crate::format::{MethodRecord, OatHeader};
use crate::notes::Notes;
use crate::tables::{GcMap, MappingTable, VmapTable};

/// The offsets of `file_size` and `class_defs_size` in a dex header.
const DEX_FILE_SIZE: usize = 32;
const DEX_CLASS_COUNT: usize = 96;

/// An OAT file of version 007 or 008, from any compiler.
#[derive(Clone, Debug)]
pub struct OatFile<'a> {
    /// The header.
    pub header: OatHeader<'a>,
    /// The dex files, in order.
    pub dex_files: Vec<OatDex<'a>>,
    /// The OAT data: what the runtime maps, and what every offset counts from.
    pub data: &'a [u8],
    /// Where [`Self::data`] starts in the file.
    pub data_offset: usize,
    notes: &'a [u8],
}

impl<'a> OatFile<'a> {
    /// Finds the OAT data in the bytes of an ELF file.
    pub fn parse(file: &'a [u8]) -> Result<Self, FormatError> {
        let Unwrapped { data, data_offset, notes } = unwrap_elf(file)?;
        let mut cursor = Cursor::new(data, 0, "OAT header");
        let header = OatHeader::read(&mut cursor)?;
        let mut dex_files = Vec::new();
        for _ in 0..header.dex_count {
            cursor = Cursor::new(data, cursor.position(), "dex file record");
            dex_files.push(OatDex::read(data, &mut cursor)?);
        }
        Ok(Self { header, dex_files, data, data_offset, notes })
    }

    /// What oatmill noted for people who read the file. Other compilers note nothing.
    pub fn notes(&self) -> Result<Notes, FormatError> {
        Notes::decode(self.notes)
    }

    /// The size in the file of those notes.
    pub fn notes_size(&self) -> usize {
        self.notes.len()
    }
}

struct Unwrapped<'a> {
    data: &'a [u8],
    data_offset: usize,
    notes: &'a [u8],
}

fn unwrap_elf(file: &[u8]) -> Result<Unwrapped<'_>, FormatError> {
    let found = FileKind::of(file);
    if found != FileKind::Elf32 {
        return Err(FormatError::WrongFile(WrongFile { found, wanted: Wanted::Oat }));
    }
    let not_oat = |why: &str| FormatError::NotOat(why.into());
    let damaged = |error| not_oat(&format!("its ELF structure is truncated or damaged ({error})"));
    let endian = LittleEndian;
    let elf = FileHeader32::<LittleEndian>::parse(file).map_err(damaged)?;
    let segments = elf.program_headers(endian, file).map_err(damaged)?;
    let sections = elf.sections(endian, file).map_err(damaged)?;
    let symbols = sections.symbols(endian, file, SHT_DYNSYM).map_err(damaged)?;
    let offset_of = |name: &str| {
        let symbol = symbols.iter().find(|s| symbols.symbol_name(endian, s) == Ok(name.as_bytes()));
        let address = symbol.map(|symbol| symbol.st_value(endian));
        let mut loaded = segments.iter().filter(|segment| segment.p_type(endian) == PT_LOAD);
        let offset = loaded.find_map(|segment| {
            let within = address?.checked_sub(segment.p_vaddr(endian))?;
            if within >= segment.p_filesz(endian) {
                return None;
            }
            Some(segment.p_offset(endian).saturating_add(within) as usize)
        });
        offset.ok_or_else(|| not_oat(&format!("this ELF file has no `{name}` symbol")))
    };
    let (data_offset, last_word) = (offset_of("oatdata")?, offset_of("oatlastword")?);
    let data = file.get(data_offset..last_word.saturating_add(4));
    let data = data.ok_or_else(|| not_oat("its OAT data lies outside the file"))?;
    let notes = match sections.section_by_name(endian, Notes::SECTION.as_bytes()) {
        Some((_, section)) => section.data(endian, file).map_err(damaged)?,
        None => &[],
    };
    Ok(Unwrapped { data, data_offset, notes })
}

/// A dex file within an OAT file.
#[derive(Clone, Copy, Debug)]
pub struct OatDex<'a> {
    /// The path under which the runtime looks for it.
    pub location: &'a [u8],
    /// The zip CRC-32 of the original `classes.dex`, or a bare dex file's own checksum.
    pub location_checksum: u32,
    /// The dex file, which the compiler may have edited.
    pub bytes: &'a [u8],
    /// Where the dex file starts.
    pub offset: usize,
    pub(crate) classes: ClassList,
    data: &'a [u8],
}

impl<'a> OatDex<'a> {
    fn read(data: &'a [u8], cursor: &mut Cursor<'a>) -> Result<Self, FormatError> {
        let location_size = cursor.word()?;
        let location = cursor.bytes(location_size as usize)?;
        let [location_checksum, offset] = cursor.words()?;
        let offset = offset as usize;
        let field = |at| Cursor::new(data, offset.saturating_add(at), "dex header").word();
        let (size, class_count) = (field(DEX_FILE_SIZE)?, field(DEX_CLASS_COUNT)?);
        let mut dex = Cursor::new(data, offset, "dex file");
        let bytes = dex.bytes(size as usize)?;
        if !bytes.starts_with(b"dex\n") {
            return Err(dex.invalid());
        }
        let classes = ClassList { start: cursor.position(), count: class_count };
        cursor.bytes((class_count as usize).saturating_mul(4))?;
        Ok(Self { location, location_checksum, bytes, offset, classes, data })
    }

    /// How many classes the dex file defines.
    pub fn class_count(&self) -> u32 {
        self.classes.count
    }

    /// The record of the class definition with this index.
    pub fn class(&self, index: u32) -> Result<OatClass<'a>, FormatError> {
        self.classes.get(self.data, index)
    }
}

/// The offsets of one dex file's class records.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClassList {
    start: usize,
    count: u32,
}

impl ClassList {
    pub fn get(self, data: &[u8], index: u32) -> Result<OatClass<'_>, FormatError> {
        let at = self.start.saturating_add((index as usize).saturating_mul(4));
        let mut entry = Cursor::new(data, at, "class list");
        if index >= self.count {
            return Err(entry.invalid());
        }
        let offset = entry.word()? as usize;
        let raw_status = Cursor::new(data, offset, "class record").word()? as i32;
        Ok(OatClass { raw_status, offset, data })
    }
}

/// A class's status and its methods' records.
#[derive(Clone, Copy, Debug)]
pub struct OatClass<'a> {
    /// The status as recorded.
    pub raw_status: i32,
    /// Where the record starts.
    pub offset: usize,
    data: &'a [u8],
}

impl<'a> OatClass<'a> {
    /// The status, unless it is one that would abort the runtime.
    pub fn status(&self) -> Option<ClassStatus> {
        ClassStatus::from_raw(self.raw_status)
    }

    /// The method at `position` in the class's data, counting direct methods and then virtual
    /// ones. Only the dex file says how many there are.
    pub fn method(&self, position: u32) -> Result<OatMethod<'a>, FormatError> {
        let offset =
            (position as usize).saturating_mul(MethodRecord::SIZE).saturating_add(self.offset + 4);
        let record = MethodRecord::read(&mut Cursor::new(self.data, offset, "method record"))?;
        Ok(OatMethod { record, data: self.data })
    }
}

/// A method's record, and the way to its code and tables. Each part is `None` if it is absent.
#[derive(Clone, Copy, Debug)]
pub struct OatMethod<'a> {
    /// The record.
    pub record: MethodRecord,
    data: &'a [u8],
}

impl<'a> OatMethod<'a> {
    /// Where the instructions start: the entry point without its Thumb bit.
    pub fn code_start(&self) -> u32 {
        self.record.code_offset & !1
    }

    /// The instructions.
    pub fn code(&self) -> Result<Option<&'a [u8]>, FormatError> {
        self.part(self.code_start(), |data, offset| {
            let mut cursor = Cursor::new(data, offset.saturating_sub(4), "method's code");
            let size = cursor.word()?;
            cursor.bytes(size as usize)
        })
    }

    /// The mapping table.
    pub fn mapping_table(&self) -> Result<Option<MappingTable>, FormatError> {
        self.part(self.record.mapping_offset, MappingTable::decode)
    }

    /// The vmap table.
    pub fn vmap_table(&self) -> Result<Option<VmapTable>, FormatError> {
        self.part(self.record.vmap_offset, VmapTable::decode)
    }

    /// The GC map.
    pub fn gc_map(&self) -> Result<Option<GcMap<'a>>, FormatError> {
        self.part(self.record.gc_map_offset, GcMap::decode)
    }

    fn part<T>(
        &self,
        offset: u32,
        decode: impl FnOnce(&'a [u8], usize) -> Result<T, FormatError>,
    ) -> Result<Option<T>, FormatError> {
        (offset != 0).then(|| decode(self.data, offset as usize)).transpose()
    }
}
