//! The built-in boot image, which is a snapshot of the simulator's heap once the core library is
//! loaded. Every run rebuilds that heap, so the addresses in the image hold.

use art_abi::code::{Code, Thunks};
use art_abi::layout::{array, dex_cache};
use art_abi::{ClassStatus, Entrypoint, Isa};
use frontend_dex::dex::{DexFile, Insn, names};
use oat_writer::{ClassInput, DexInput, ImageHeader, MethodInput, OatFile, Target, Version};

use crate::classes::{CORE, Status};
use crate::cpu::trap;
use crate::fault::{Check, Run};
use crate::memory::{BOOT_OAT, IMAGE};
use crate::vm::Vm;
use crate::{Fault, Options};

const CORE_LOCATION: &str = "/system/framework/core.jar";
/// A device's image lacks some boot classes, and holds others uninitialised. So does this one.
const ABSENT: [&[u8]; 3] =
    [b"Ljava/lang/Character;", b"Ljava/util/Iterator;", b"Ljava/io/IOException;"];
const UNINITIALIZED: [&[u8]; 2] = [b"Ljava/lang/Byte;", b"Ljava/lang/Short;"];

/// The two files of the built-in boot image.
pub struct BootFiles {
    /// `boot.art`
    pub image: Vec<u8>,
    /// `boot.oat`, which has no code.
    pub oat: Vec<u8>,
}

impl Vm<'_> {
    /// Loads the core library. Gives the address of the image's roots, and of its end.
    pub fn boot(&mut self) -> Run<(u32, u32)> {
        self.resolution_method =
            self.new_runtime_method(trap(Entrypoint::QuickResolutionTrampoline))?;
        for kind in 0..self.callee_saves.len() {
            self.callee_saves[kind] = self.new_runtime_method(0)?;
        }
        self.add_dex_cache(CORE_LOCATION)?;
        let core = *self.world.dex(CORE);
        let types = core.class_defs().map(|def| core.class_def_type(def));
        for ty in types.filter(|&ty| !ABSENT.contains(&core.descriptor(ty))) {
            let class = self.try_resolve_type(CORE, ty)?;
            let class = class.ok_or_else(|| Check::Load.fails("a core class does not link"))?;
            if !UNINITIALIZED.contains(&core.descriptor(ty)) {
                self.initialize(class)?;
            }
            if self[class].status == Status::Initialized {
                let storage = self.memory.get(self.caches[0].address, dex_cache::STATIC_STORAGE);
                self.memory.set(storage, array::element(ty.0), self[class].address);
            }
        }
        let [all, references, arguments] = self.callee_saves;
        let roots = [
            self.resolution_method,
            all,
            references,
            arguments,
            self.intern("/system/framework/boot.oat".encode_utf16().collect())?,
            self.object_table(&[self.caches[0].address])?,
            self.object_table(&[])?,
        ];
        let roots = self.object_table(&roots)?;
        self.intern_literals()?;
        Ok((roots, self.heap.close_image()))
    }

    /// Fills the dex cache with the strings of the image's methods, as the stock compiler does.
    fn intern_literals(&mut self) -> Run<()> {
        let core = *self.world.dex(CORE);
        let cache = self.memory.get(self.caches[0].address, dex_cache::STRINGS);
        for code in Vec::from_iter(self.methods.iter().filter_map(|method| method.code)) {
            for (_, insn) in code.insns() {
                if let Insn::ConstString { string, .. } = insn {
                    let address = self.intern(names::utf16(core.string(string)).collect())?;
                    self.memory.set(cache, array::element(string.0), address);
                }
            }
        }
        Ok(())
    }
}

/// For linking a file whose methods share no code.
pub struct NoThunks;

impl Thunks for NoThunks {
    type Name = std::convert::Infallible;

    fn label(&self, name: Self::Name) -> impl std::fmt::Display {
        name
    }

    fn reach(&self) -> u32 {
        u32::MAX
    }

    fn generator(&self) -> impl FnMut(Self::Name) -> Code<Self::Name> {
        |name| match name {}
    }

    fn patch(&self, _: &mut [u8], _: i32) {}
}

/// Builds the boot image from the core library's dex file. It serves both processors, since the
/// simulator puts its routines at the same addresses on each.
pub fn build_boot_image() -> Result<BootFiles, Fault> {
    let core = DexFile::parse(core_library::DEX).expect("the core library is valid");
    let classes = Vec::from_iter(core.class_defs().map(|def| ClassInput {
        status: ClassStatus::Verified,
        methods: core.class_data(def).methods().map(|_| MethodInput::Omitted).collect(),
    }));
    let dex = DexInput {
        location: CORE_LOCATION,
        location_checksum: core.checksum(),
        pieces: vec![core.bytes()],
        classes: &classes,
    };
    let target =
        Target { version: Version::V008, isa: Isa::Thumb2, image_checksum: 0, image_oat_begin: 0 };
    let oat = oat_writer::link(target, &[dex], &NoThunks).expect("the library is small").to_vec();
    let parsed = OatFile::parse(&oat).expect("the writer's output can be read");

    let options = Options::default();
    let mut vm = Vm::new(core, &[core], &options);
    let (roots, end) = vm.boot().map_err(|stop| vm.fault(stop))?;
    let oat_data_begin = BOOT_OAT.start + parsed.data_offset as u32;
    let header = ImageHeader {
        base: IMAGE.start,
        size: end - IMAGE.start,
        bitmap_offset: end - IMAGE.start,
        bitmap_size: 0,
        oat_checksum: parsed.header.checksum,
        oat_file_begin: BOOT_OAT.start,
        oat_data_begin,
        oat_data_end: oat_data_begin + parsed.data.len() as u32,
        oat_file_end: BOOT_OAT.end,
        roots,
    };
    let mut image = vm.memory.bytes(IMAGE.start, header.size).to_vec();
    image[..ImageHeader::SIZE].copy_from_slice(&header.to_bytes());
    Ok(BootFiles { image, oat })
}
