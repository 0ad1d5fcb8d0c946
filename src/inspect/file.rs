//! An OAT file with its dex files opened: its classes and methods.

use anyhow::{Context, bail, ensure};
use art_abi::{ClassStatus, Isa};
use frontend_dex::dex::{ClassDefIdx, CodeItem, DexFile, EncodedMethod};
use oat_writer::{BootImage, MethodPlace, Notes, OatClass, OatFile, OatMethod, ThunkNote};

use super::ImageNames;

/// How many times its own size a file's listings may cover, by methods that share code.
const MOST_SHARING: usize = 64;

/// An OAT file with its dex files opened.
pub struct Inspector<'a> {
    pub oat: OatFile<'a>,
    pub dex_files: Vec<DexFile<'a>>,
    pub notes: Notes,
    /// The boot image whose addresses the code holds, if it is at hand.
    pub(super) image: Option<ImageNames<'a>>,
}

/// A class definition and its record.
#[derive(Clone, Copy)]
pub struct Class<'a> {
    pub dex: &'a DexFile<'a>,
    pub dex_index: u32,
    pub def: ClassDefIdx,
    pub record: OatClass<'a>,
}

/// A method definition and its record.
#[derive(Clone, Copy)]
pub struct Method<'a> {
    pub dex: &'a DexFile<'a>,
    pub place: MethodPlace,
    pub encoded: EncodedMethod,
    pub oat: OatMethod<'a>,
    /// `None` if the recorded status would abort the runtime.
    class_status: Option<ClassStatus>,
}

impl<'a> Inspector<'a> {
    pub fn new(file: &'a [u8]) -> anyhow::Result<Self> {
        let oat = OatFile::parse(file)?;
        let dex_files = oat.dex_files.iter().map(|dex| {
            DexFile::parse(dex.bytes)
                .with_context(|| format!("the dex file at offset {:#x}", dex.offset))
        });
        let dex_files = dex_files.collect::<Result<_, _>>()?;
        Ok(Self { notes: oat.notes()?, oat, dex_files, image: None })
    }

    /// Lets listings name the methods of `image`, if it is the one that the file belongs to.
    pub fn with_image(self, image: &'a BootImage) -> Self {
        let (header, checksum) = (&self.oat.header, image.target().image_checksum);
        if header.image_checksum != checksum && header.checksum != checksum {
            return self;
        }
        Self { image: ImageNames::new(image), ..self }
    }

    /// The processor whose code the file holds.
    pub fn isa(&self) -> anyhow::Result<Isa> {
        let name = self.oat.header.instruction_set_name();
        let Some(isa) = self.oat.header.isa() else { bail!("its code is for {name}") };
        Ok(isa)
    }

    /// The classes of one dex file.
    pub fn classes(&self, dex_index: usize) -> anyhow::Result<Vec<Class<'_>>> {
        let (dex, records) = (&self.dex_files[dex_index], self.oat.dex_files[dex_index]);
        let class = |def: ClassDefIdx| {
            Ok(Class { dex, dex_index: dex_index as u32, def, record: records.class(def.0)? })
        };
        dex.class_defs().map(class).collect()
    }

    /// Every method of every dex file.
    pub fn methods(&self) -> anyhow::Result<Vec<Method<'_>>> {
        self.methods_of(0..self.dex_files.len())
    }

    /// Every method of the dex files with these indices.
    pub fn methods_of(
        &self,
        dex_indices: impl IntoIterator<Item = usize>,
    ) -> anyhow::Result<Vec<Method<'_>>> {
        let mut methods = Vec::new();
        for dex_index in dex_indices {
            for class in self.classes(dex_index)? {
                methods.extend(class.methods()?);
            }
        }
        Ok(methods)
    }

    /// Refuses to list methods that share so much that a small file would fill the memory.
    pub fn check_sharing<'m>(
        &self,
        methods: impl IntoIterator<Item = &'m Method<'m>>,
    ) -> anyhow::Result<()> {
        let mut covered = 0;
        for method in methods {
            let size = |oat: OatMethod<'_>| {
                let mapping = oat.mapping_table()?.map_or(0, |table| table.size);
                let gc_map = oat.gc_map()?.map_or(0, |map| map.size());
                anyhow::Ok(oat.code()?.map_or(0, <[u8]>::len) + mapping + gc_map)
            };
            covered += method.bytecode_size() + size(method.oat).with_context(|| method.name())?;
            ensure!(
                covered <= MOST_SHARING * self.oat.data.len(),
                "its methods cover more than {MOST_SHARING} times its size, so it must be damaged"
            );
        }
        Ok(())
    }

    /// Every thunk, by offset.
    pub fn thunks(&self) -> &[ThunkNote] {
        &self.notes.thunks
    }

    /// The thunk that starts at `offset`.
    pub fn thunk_at(&self, offset: u32) -> Option<&ThunkNote> {
        let index = self.notes.thunks.binary_search_by_key(&offset, |thunk| thunk.offset);
        index.ok().map(|index| &self.notes.thunks[index])
    }

    /// The thunk whose code includes `offset`.
    pub fn thunk_around(&self, offset: u32) -> Option<&ThunkNote> {
        let thunks = &self.notes.thunks;
        let before = &thunks[..thunks.partition_point(|thunk| thunk.offset <= offset)];
        before.last().filter(|thunk| offset - thunk.offset < thunk.size)
    }

    /// Why a method has no code: what the compiler noted, or else what the file shows.
    pub fn no_code_reason(&self, method: &Method<'_>) -> &str {
        let flags = method.encoded.flags;
        match (self.notes.reasons.get(&method.place), method.class_status) {
            (Some(reason), _) => reason,
            _ if flags.is_abstract() => "abstract",
            (_, Some(ClassStatus::Error)) => "its class failed verification",
            _ if flags.is_class_initializer() => "a class initialiser, left to the interpreter",
            (_, Some(ClassStatus::NotReady)) => {
                "the compiler could not load its class, or a boot class has the same name"
            }
            _ => "the compiler recorded no reason; its filter may have passed the method over",
        }
    }
}

impl<'a> Class<'a> {
    /// The status as oatdump spells it, less `Status`.
    pub fn status_name(&self) -> String {
        let unusable = || format!("{}, which aborts the runtime", self.record.raw_status);
        self.record.status().map_or_else(unusable, |status| format!("{status:?}"))
    }

    pub fn methods(&self) -> anyhow::Result<Vec<Method<'a>>> {
        let methods =
            (0..).zip(self.dex.class_data(self.def).methods()).map(|(position, encoded)| {
                Ok(Method {
                    dex: self.dex,
                    place: MethodPlace { dex: self.dex_index, class: self.def.0, position },
                    encoded,
                    oat: self.record.method(position)?,
                    class_status: self.record.status(),
                })
            });
        methods.collect()
    }
}

impl<'a> Method<'a> {
    /// Such as `void Main.main(java.lang.String[])`.
    pub fn name(&self) -> String {
        self.dex.java_method(self.encoded.method).to_string()
    }

    pub fn class_def(&self) -> ClassDefIdx {
        ClassDefIdx(self.place.class)
    }

    pub fn bytecode(&self) -> Option<CodeItem<'a>> {
        self.dex.code_item(self.encoded.code_offset)
    }

    pub fn bytecode_size(&self) -> usize {
        self.bytecode().map_or(0, |code| 2 * code.units.len())
    }
}
