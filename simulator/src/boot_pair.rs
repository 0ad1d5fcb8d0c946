//! Running on a pair that `oatmill boot` has made of the built-in image.
//!
//! The simulator has just rebuilt the image's heap for itself. The pair's heap takes its place, so
//! calls use the entry points that the compiler has patched in.

use art_abi::Isa;
use art_abi::layout::method;
use oat_writer::{BootImage, OatDex, OatFile};

use crate::classes::{CORE, MethodId, Status};
use crate::compiled::Code;
use crate::cpu::NATIVE_FUNCTION;
use crate::fault::{Check, Run};
use crate::memory::{BOOT_OAT, IMAGE, TRAPS};
use crate::vm::Vm;

/// The core library's part of a boot OAT file, and where that file's data is mapped.
#[derive(Clone, Copy)]
pub struct BootCode<'a> {
    pub dex: OatDex<'a>,
    pub base: u32,
}

impl<'a> Vm<'a> {
    /// Maps both files, and gives the methods that are loaded already their code.
    pub fn install_boot_pair(&mut self, image: &'a BootImage, isa: Isa) -> Run<()> {
        let header = image.header();
        let oat = OatFile::parse(image.oat_bytes()).map_err(|error| Check::Load.fails(error))?;
        let fits = header.base == IMAGE.start
            && header.size as usize <= IMAGE.len()
            && header.oat_data_begin == BOOT_OAT.start + oat.data_offset as u32
            && header.oat_data_end == header.oat_data_begin + oat.data.len() as u32
            && header.oat_data_end <= TRAPS;
        if !fits || image.isa() != isa {
            return Err(
                Check::Load.fails("the boot pair is not one for this simulator's processor")
            );
        }
        let objects = &image.art_bytes()[..header.size as usize];
        self.memory.bytes_mut(IMAGE.start, header.size).copy_from_slice(objects);
        let base = header.oat_data_begin;
        self.memory.bytes_mut(base, oat.data.len() as u32).copy_from_slice(oat.data);
        let boot = BootCode { dex: oat.dex_files[0], base };
        self.boot_code = Some(boot);

        let resolution = base + oat.header.trampolines[art_abi::Trampoline::Resolution as usize];
        for class in 0..self.classes.len() {
            let Some((_, def)) = self.classes[class].definition else { continue };
            let is_initialized = self.classes[class].status == Status::Initialized;
            let declared = self.world.definition(CORE, def).methods.clone();
            for (id, declared) in self.classes[class].methods.clone().into_iter().zip(declared) {
                self[id].interpreted = false;
                if is_hooked(self[id].name) && declared.flags.is_native() {
                    self.memory.set(self[id].address, method::NATIVE_FUNCTION, NATIVE_FUNCTION);
                } else if declared.flags.is_native() {
                    // The simulator does the work of the library's other natives without a stub.
                    self.memory.set(
                        self[id].address,
                        method::CODE,
                        self.code_pointer(self[id].entry()),
                    );
                    continue;
                }
                let record = boot.dex.class(def.0).and_then(|it| it.method(declared.id.position));
                let code = record.and_then(|record| Code::load(base, &record));
                self[id].compiled = code.map_err(|error| Check::Load.fails(error))?;
                let Some(code) = &self[id].compiled else { continue };
                let awaits_class = declared.flags.is_static() && !is_initialized;
                let expected = [
                    (method::CODE, if awaits_class { resolution } else { code.entry }),
                    (method::CODE_ITEM, declared.code_offset),
                    (method::FRAME_SIZE, code.frame.size),
                    (method::CORE_MASK, code.frame.core_mask),
                    (method::FP_MASK, code.frame.fp_mask),
                ];
                expected.into_iter().try_for_each(|(field, word)| self.expect(id, field, word))?;
                if !awaits_class {
                    self.memory.set(self[id].address, method::CODE, self.code_pointer(code.entry));
                }
            }
        }
        Ok(())
    }

    /// The runtime reads these from the `ArtMethod`, where the simulator reads the OAT record.
    fn expect(&self, id: MethodId, field: i32, expected: u32) -> Run<()> {
        let found = self.memory.get(self[id].address, field);
        if found == expected {
            return Ok(());
        }
        let name = self.name(id);
        Err(Check::Load.fails(format!("word {field} of {name} is {found:#x}, not {expected:#x}")))
    }
}

/// Whether the stub of a native method of this name leads to the compiler's way round JNI.
fn is_hooked(name: &[u8]) -> bool {
    oatmill::ir::Native::ALL.iter().any(|native| native.name()[1].as_bytes() == name)
}
