//! Links the boot class path's code at a fixed address, and points each method at its own.

use art_abi::Trampoline;
use art_abi::code::BootThunks;
use art_abi::layout::{method, root};
use rustc_hash::FxHashMap;

use super::image::{ImageCopy, PAGE};
use crate::bytes::FormatError;
use crate::format::{ImageHeader, MethodRecord, OatHeader, RECOMPILED_MARK, Target};
use crate::image::{BootImage, HeapMethod};
use crate::notes::MethodPlace;
use crate::write::contents::{Contents, lay_out, places};
use crate::write::{DexInput, LinkError, LinkedOat, elf};

/// Where a dex file defines a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodDefinition {
    /// The index of its class's definition.
    pub class: u32,
    /// Its position among that class's direct and then virtual methods.
    pub position: u32,
    /// The offset of its bytecode in the dex file as it is written, after any edits.
    pub code_item: u32,
}

/// A boot image, and new code for its classes.
pub struct BootInput<'a, 'i, T> {
    /// The stock image.
    pub image: &'i BootImage,
    /// The absolute path at which the runtime will find the new OAT file.
    pub oat_location: &'i str,
    /// One entry for each of the image's dex files, in the same order.
    pub dex_files: &'i [DexInput<'a, T>],
    /// Finds a method by the position of its dex file and its index there.
    pub definition: &'i dyn Fn(usize, u32) -> Option<MethodDefinition>,
}

/// A boot image and its OAT file, which work only together.
#[derive(Debug)]
pub struct BootPair<'a> {
    /// The bytes of `boot.art`.
    pub image: Vec<u8>,
    /// `boot.oat`
    pub oat: LinkedOat<'a>,
}

/// One of the image's methods, and what was made of it.
struct Patch {
    method: HeapMethod,
    /// `None` for an abstract method, and for the runtime's own.
    definition: Option<MethodDefinition>,
    /// Its position among the methods that have code.
    compiled: Option<usize>,
}

/// Makes the pair. The result depends only on the arguments, not on threads.
pub fn link_boot<'a, G: BootThunks>(
    input: &BootInput<'a, '_, G::Name>,
    thunks: &G,
) -> Result<BootPair<'a>, LinkError> {
    let BootInput { image, oat_location, dex_files, .. } = *input;
    if !oat_location.starts_with('/') {
        return Err(LinkError::RelativeOatLocation(oat_location.to_owned()));
    }
    let patches = match_methods(input)?;
    // The OAT file follows the image, so the image's size is settled first.
    let mut copy = ImageCopy::new(image)?;
    if image.oat_location().as_deref() != Some(oat_location) {
        copy.set_oat_location(image, oat_location)?;
    }
    let image_end = (copy.header.base + copy.header.size).next_multiple_of(PAGE);
    let oat_file_begin = image_end.max(copy.header.oat_file_begin);
    let oat_data_begin = oat_file_begin + elf::BOOT_DATA_OFFSET as u32;

    let with_code = patches.iter().filter_map(|it| Some((it.method.address, it.compiled?)));
    let with_code = FxHashMap::from_iter(with_code);
    let binding = |thunk| with_code.get(&thunks.entered_method(thunk)?).copied();
    let mut contents = lay_out(image.isa(), dex_files, thunks, &binding, RECOMPILED_MARK)?;
    let trampolines = Trampoline::ALL.map(|trampoline| {
        let text = &mut contents.text.bytes;
        text.resize(text.len().next_multiple_of(4), 0);
        let start = (contents.text_start + text.len()) as u32;
        text.extend(thunks.trampoline(trampoline));
        start + image.isa().convention().entry_bias
    });

    let mut patcher = Patcher {
        resolution_method: image.element(copy.header.roots, root::RESOLUTION_METHOD),
        copy: &mut copy,
        oat_data_begin,
        trampolines,
    };
    for patch in &patches {
        patcher.apply(patch, patch.compiled.map(|index| &contents.method_records[index]));
    }

    let oat_data_end = oat_data_begin + contents.size() as u32;
    copy.header = ImageHeader {
        oat_checksum: checksum(&copy, &contents),
        oat_file_begin,
        oat_data_begin,
        oat_data_end,
        oat_file_end: oat_data_end.next_multiple_of(PAGE),
        ..copy.header
    };
    // The runtime aborts if a boot OAT file names an image of its own.
    let target = Target { image_checksum: 0, image_oat_begin: 0, ..image.target() };
    let header = OatHeader { trampolines, ..contents.header(target, copy.header.oat_checksum) };
    Ok(BootPair { image: copy.finish(), oat: contents.finish(&header, oat_file_begin) })
}

/// Pairs each of the image's methods with its definition and its code.
fn match_methods<T>(input: &BootInput<'_, '_, T>) -> Result<Vec<Patch>, FormatError> {
    let compiled = places(input.dex_files).filter(|(_, method)| method.compiled().is_some());
    let compiled = Vec::from_iter(compiled.map(|(place, _)| place));
    let to_patch = |method: HeapMethod| {
        let Some(class) = method.class.filter(|_| method.flags & method::ACC_ABSTRACT == 0) else {
            return Ok(Patch { method, definition: None, compiled: None });
        };
        let invalid = || input.image.invalid("method", method.address);
        let dex = class.dex.ok_or_else(invalid)?;
        let definition = (input.definition)(dex, method.dex_index).ok_or_else(invalid)?;
        let place =
            MethodPlace { dex: dex as u32, class: definition.class, position: definition.position };
        Ok(Patch {
            method,
            definition: Some(definition),
            compiled: compiled.binary_search(&place).ok(),
        })
    };
    input.image.heap()?.methods.into_iter().map(to_patch).collect()
}

struct Patcher<'c> {
    copy: &'c mut ImageCopy,
    resolution_method: Option<u32>,
    oat_data_begin: u32,
    trampolines: [u32; Trampoline::ALL.len()],
}

impl Patcher<'_> {
    /// The address of something in the OAT data. An offset of 0 stays null.
    fn address(&self, offset: u32) -> u32 {
        if offset == 0 { 0 } else { self.oat_data_begin + offset }
    }

    fn trampoline(&self, trampoline: Trampoline) -> u32 {
        self.address(self.trampolines[trampoline as usize])
    }

    fn apply(&mut self, patch: &Patch, record: Option<&MethodRecord>) {
        let HeapMethod { address, flags, class, .. } = patch.method;
        let is_static = flags & method::ACC_STATIC != 0;
        let is_initializer = is_static && flags & method::ACC_CONSTRUCTOR != 0;
        // The runtime initialises a class when one of its static methods is first resolved, and
        // then gives them their code. With code from the start, the initialiser would never run.
        let awaits_class = is_static && class.is_some_and(|class| !class.initialized);
        let (code, from_interpreter) = match record {
            _ if class.is_none() || awaits_class || is_initializer && record.is_none() => {
                (self.trampoline(Trampoline::Resolution), Trampoline::InterpreterToCode)
            }
            Some(record) => (self.address(record.code_offset), Trampoline::InterpreterToCode),
            None => {
                let bridge = self.trampoline(Trampoline::CodeToInterpreter);
                (bridge, Trampoline::InterpreterToInterpreter)
            }
        };
        self.copy.set(address, method::CODE, code);
        if Some(address) != self.resolution_method {
            self.copy.set(address, method::INTERPRETER_ENTRY, self.trampoline(from_interpreter));
        }
        let Some(definition) = patch.definition else { return };
        if flags & method::ACC_NATIVE != 0 {
            self.copy.set(address, method::NATIVE_FUNCTION, self.trampoline(Trampoline::JniLookup));
        }
        // These are set even while the class awaits its initialiser, which changes only the code.
        let record = record.unwrap_or(&MethodRecord::NO_CODE);
        for (field, value) in [
            (method::CODE_ITEM, definition.code_item),
            (method::FRAME_SIZE, record.frame.size),
            (method::CORE_MASK, record.frame.core_mask),
            (method::FP_MASK, record.frame.fp_mask),
            (method::MAPPING_TABLE, self.address(record.mapping_offset)),
            (method::VMAP_TABLE, self.address(record.vmap_offset)),
            (method::GC_MAP, self.address(record.gc_map_offset)),
        ] {
            self.copy.set(address, field, value);
        }
    }
}

/// Identifies the pair. An app's code may hold any address in either file, and this is how the
/// runtime tells that it is stale. So it covers both files, and never equals the stock pair's.
fn checksum<T>(copy: &ImageCopy, contents: &Contents<'_, '_, T>) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(copy.objects());
    for dex in contents.dex_files {
        crc.update(dex.location.as_bytes());
        crc.update(&dex.location_checksum.to_le_bytes());
        dex.pieces.iter().for_each(|piece| crc.update(piece));
    }
    for part in [&contents.class_records, &contents.tables, &contents.text.bytes] {
        crc.update(part);
    }
    let checksum = crc.finalize();
    if checksum == copy.header.oat_checksum { !checksum } else { checksum }
}
