//! The ELF wrapper: no more than the runtime's own loader and ordinary tools need.
//!
//! The read-only and the executable segment share the page where they meet. The loader maps that
//! page twice, the second time as executable, so the file needs no padding.

use art_abi::Isa;
use object::LittleEndian;
use object::elf;
use object::write::elf::{
    Encoder, FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader, Sym,
};

use crate::notes::Notes;

/// Where an app's OAT data starts. The ELF headers and dynamic tables fit before it.
const APP_DATA_OFFSET: usize = 0x130;
/// Where a boot OAT file's starts. The stock compiler aborts on any app unless that is a page.
pub(super) const BOOT_DATA_OFFSET: usize = 0x1000;

const SYMBOL_NAMES: &[u8] = b"\0oatdata\0oatlastword\0";
// Where each of those names starts.
const OATDATA: u32 = 1;
const OATLASTWORD: u32 = 9;
const SYMBOL_COUNT: u32 = 3;
const SEGMENT_COUNT: u32 = 3;
const DYNAMIC_COUNT: u64 = 6;
const SECTION_NAMES: [&str; 8] =
    [".dynsym", ".hash", ".dynamic", ".dynstr", ".rodata", ".text", Notes::SECTION, ".shstrtab"];
// The numbers of sections, which count from 1.
const DYNSYM: u32 = 1;
const DYNSTR: u32 = 4;
const RODATA: u32 = 5;
const TEXT: u32 = 6;
const ALWAYS_FITS: &str = "files are limited to 32-bit offsets";

/// What the wrapper must know of the OAT data.
pub(super) struct Wrapped<'a> {
    pub isa: Isa,
    /// Where a boot OAT file's first byte must be mapped; 0 for an app's, which may go anywhere.
    pub address: u32,
    pub rodata_size: usize,
    pub text_size: usize,
    pub notes: &'a [u8],
}

/// What precedes and what follows the OAT data.
pub(super) struct Wrapper {
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

pub(super) fn wrap(contents: &Wrapped<'_>) -> Wrapper {
    let &Wrapped { isa, notes, .. } = contents;
    let address = u64::from(contents.address);
    let (e_machine, e_flags) = match isa {
        Isa::Thumb2 => (elf::EM_ARM, elf::EF_ARM_EABI_VER5),
        Isa::X86 => (elf::EM_386, elf::FileFlags(0)),
    };
    let encoder = Encoder::new(LittleEndian, false, e_machine);
    let (sections, names) = sections(encoder, contents);
    let [dynsym, hash, dynamic, dynstr, rodata, text, _, shstrtab] = &sections;
    let text_end = text.sh_offset + text.sh_size;
    let layout = FileHeaderLayout {
        e_phoff: encoder.file_header_size(),
        segment_num: SEGMENT_COUNT,
        e_shoff: (shstrtab.sh_offset + shstrtab.sh_size).next_multiple_of(4),
        section_num: sections.len() as u32 + 1,
        shstrtab_index: sections.len() as u32,
    };

    let mut head = Vec::with_capacity(APP_DATA_OFFSET);
    let header = FileHeader { e_type: elf::ET_DYN, e_machine, e_flags, ..Default::default() };
    encoder.file_header(&mut head, &header, &layout).expect(ALWAYS_FITS);
    for (p_type, p_flags, start, size, p_align) in [
        (elf::PT_LOAD, elf::PF_R, 0, text.sh_offset, 4096),
        (elf::PT_LOAD, elf::PF_R | elf::PF_X, text.sh_offset, text.sh_size, 4096),
        (elf::PT_DYNAMIC, elf::PF_R, dynamic.sh_offset, dynamic.sh_size, 4),
    ] {
        let segment = ProgramHeader {
            p_type,
            p_flags,
            p_offset: start,
            p_vaddr: address + start,
            p_paddr: address + start,
            p_filesz: size,
            p_memsz: size,
            p_align,
        };
        encoder.program_header(&mut head, &segment);
    }
    encoder.null_symbol(&mut head);
    for (st_name, section, st_value, st_size) in [
        (OATDATA, RODATA, rodata.sh_addr, rodata.sh_size),
        (OATLASTWORD, TEXT, address + text_end - 4, 4),
    ] {
        let symbol = Sym {
            section: Some(section),
            st_name,
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_OBJECT),
            st_other: Default::default(),
            st_shndx: Default::default(),
            st_value,
            st_size,
        };
        encoder.symbol(&mut head, &symbol);
    }
    // With one bucket, any hash value will do.
    encoder.hash_table(&mut head, 1, SYMBOL_COUNT, |symbol| (symbol > 0).then_some(0));
    for (tag, value) in [
        (elf::DT_HASH, hash.sh_addr),
        (elf::DT_STRTAB, dynstr.sh_addr),
        (elf::DT_SYMTAB, dynsym.sh_addr),
        (elf::DT_STRSZ, dynstr.sh_size),
        (elf::DT_SYMENT, encoder.sym_size()),
        (elf::DT_NULL, 0),
    ] {
        encoder.dynamic(&mut head, tag, value).expect(ALWAYS_FITS);
    }
    head.extend(SYMBOL_NAMES);
    debug_assert_eq!(head.len().next_multiple_of(16), APP_DATA_OFFSET);
    head.resize(rodata.sh_offset as usize, 0);

    let mut tail = [notes, &names].concat();
    tail.resize((layout.e_shoff - text_end) as usize, 0);
    encoder.null_section_header(&mut tail, &layout);
    for section in &sections {
        encoder.section_header(&mut tail, section);
    }
    Wrapper { head, tail }
}

/// Places the sections one after another, and returns them with the table of their names.
fn sections(
    encoder: Encoder<LittleEndian>,
    wrapped: &Wrapped<'_>,
) -> ([SectionHeader; 8], Vec<u8>) {
    let contents = |sh_flags, sh_addralign| SectionHeader {
        sh_type: elf::SHT_PROGBITS,
        sh_flags,
        sh_addralign,
        ..Default::default()
    };
    let names_size = SECTION_NAMES.iter().map(|name| name.len() as u64 + 1).sum::<u64>() + 1;
    let dynamic =
        SectionHeader { sh_flags: elf::SHF_ALLOC, ..encoder.dynamic_section_header(DYNSTR) };
    let data_alignment = if wrapped.address == 0 { 16 } else { BOOT_DATA_OFFSET as u64 };
    let kinds = [
        (encoder.dynsym_section_header(DYNSTR, 1), encoder.sym_size() * u64::from(SYMBOL_COUNT)),
        (encoder.hash_section_header(DYNSYM), encoder.hash_size(1, SYMBOL_COUNT)),
        (dynamic, encoder.dyn_size() * DYNAMIC_COUNT),
        (encoder.dynstr_section_header(), SYMBOL_NAMES.len() as u64),
        (contents(elf::SHF_ALLOC, data_alignment), wrapped.rodata_size as u64),
        (contents(elf::SHF_ALLOC | elf::SHF_EXECINSTR, 16), wrapped.text_size as u64),
        (contents(elf::SectionFlags(0), 1), wrapped.notes.len() as u64),
        (encoder.strtab_section_header(), names_size),
    ];
    let mut names = vec![0];
    let mut end =
        encoder.file_header_size() + encoder.program_header_size() * u64::from(SEGMENT_COUNT);
    let sections = std::array::from_fn(|index| {
        let (kind, sh_size) = kinds[index].clone();
        let sh_name = names.len() as u32;
        names.extend(SECTION_NAMES[index].bytes().chain([0]));
        let sh_offset = end.next_multiple_of(kind.sh_addralign.max(1));
        end = sh_offset + sh_size;
        let is_loaded = kind.sh_flags.contains(elf::SHF_ALLOC);
        let sh_addr = if is_loaded { u64::from(wrapped.address) + sh_offset } else { 0 };
        SectionHeader { sh_name, sh_addr, sh_offset, sh_size, ..kind }
    });
    (sections, names)
}
