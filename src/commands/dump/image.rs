//! The dump of a boot image: its header, and the classes and methods in its heap.

use std::collections::BTreeMap;
use std::io::{self, Write};

use art_abi::layout::method;
use frontend_dex::dex::{DexFile, MethodIdx, TypeIdx};
use oat_writer::{BootImage, HeapClass, HeapMethod, OatFile, OatHeader};
use serde::Serialize;

use crate::commands::options::MethodOption;
use crate::commands::terminal::{FAINT, HEADING, Palette, escaped, grouped};

/// What an image holds. Addresses are the same in every process.
#[derive(Serialize)]
pub struct ImageDump<'i> {
    /// `oatmill` or `stock`.
    compiler: &'static str,
    backend: &'static str,
    oat_version: String,
    image_begin: u32,
    image_size: u32,
    oat_location: Option<String>,
    oat_checksum: u32,
    oat_file_begin: u32,
    oat_data_begin: u32,
    oat_data_end: u32,
    oat_file_end: u32,
    class_path: Vec<&'i str>,
    object_count: usize,
    /// With arrays and primitives, which are not listed.
    class_count: usize,
    method_count: usize,
    classes: Vec<ClassDump>,
}

#[derive(Serialize)]
struct ClassDump {
    name: String,
    address: u32,
    initialized: bool,
    methods: Vec<MethodDump>,
}

#[derive(Serialize)]
struct MethodDump {
    name: String,
    address: u32,
    /// Its entry point.
    code: u32,
    /// The trampoline that the entry point leads to, if the method has no code of its own yet.
    trampoline: Option<&'static str>,
    frame_size: u32,
}

impl<'i> ImageDump<'i> {
    /// Lists the `wanted` methods and their classes. Without a pattern, every class is listed.
    pub fn new(image: &'i BootImage, wanted: &MethodOption) -> anyhow::Result<Self> {
        let (header, heap) = (image.header(), image.heap()?);
        let files = image.dex_files().map(|dex| DexFile::parse_trusted(dex.bytes));
        let names = Names {
            image,
            files: files.collect::<Result<_, _>>().map_err(oatmill::Error::BootDex)?,
            trampolines: OatFile::parse(image.oat_bytes())?.header.trampolines,
        };
        let classes = heap.classes.iter().filter_map(|class| names.class(class));
        let mut classes = BTreeMap::from_iter(classes.map(|class| (class.address, class)));
        for method in &heap.methods {
            if let Some(class) = method.class.and_then(|class| classes.get_mut(&class.address))
                && let Some(method) = names.method(method)
                && wanted.matches(|| method.name.clone())
            {
                class.methods.push(method);
            }
        }
        classes.retain(|_, class| wanted.method.is_none() || !class.methods.is_empty());
        wanted.require_match(!classes.is_empty())?;
        Ok(Self {
            compiler: if image.is_recompiled() { "oatmill" } else { "stock" },
            backend: image.isa().name(),
            oat_version: image.version().to_string(),
            image_begin: header.base,
            image_size: header.size,
            oat_location: image.oat_location(),
            oat_checksum: header.oat_checksum,
            oat_file_begin: header.oat_file_begin,
            oat_data_begin: header.oat_data_begin,
            oat_data_end: header.oat_data_end,
            oat_file_end: header.oat_file_end,
            class_path: image.dex_files().map(|dex| dex.location).collect(),
            object_count: heap.objects,
            class_count: heap.classes.len(),
            method_count: heap.methods.len(),
            classes: classes.into_values().collect(),
        })
    }

    /// Only the header and the counts.
    pub fn without_classes(self) -> Self {
        Self { classes: Vec::new(), ..self }
    }

    pub fn write_text(&self, palette: Palette, out: &mut dyn Write) -> io::Result<()> {
        let hex = |word: u32| format!("{word:#010x}");
        let code = format!("{}, {}, OAT {}", self.compiler, self.backend, self.oat_version);
        for (title, value) in [
            ("CODE", code),
            ("IMAGE BEGIN", hex(self.image_begin)),
            ("IMAGE SIZE", grouped(self.image_size as usize)),
            ("OAT LOCATION", self.oat_location.clone().unwrap_or_else(|| "unreadable".into())),
            ("OAT CHECKSUM", hex(self.oat_checksum)),
            ("OAT FILE BEGIN", hex(self.oat_file_begin)),
            ("OAT DATA BEGIN", hex(self.oat_data_begin)),
            ("OAT DATA END", hex(self.oat_data_end)),
            ("OAT FILE END", hex(self.oat_file_end)),
            ("CLASS PATH", self.class_path.join(":")),
            ("OBJECTS", grouped(self.object_count)),
            ("CLASSES", grouped(self.class_count)),
            ("METHODS", grouped(self.method_count)),
        ] {
            writeln!(out, "{}: {}", palette.paint(HEADING, title), escaped(value))?;
        }
        for class in &self.classes {
            let address = palette.paint(FAINT, hex(class.address));
            let status = if class.initialized { "initialized" } else { "not initialized" };
            writeln!(out, "\n{address}: {} ({status})", palette.paint(HEADING, &class.name))?;
            for method in &class.methods {
                let address = palette.paint(FAINT, hex(method.address));
                write!(out, "  {address}: {}: ", escaped(&method.name))?;
                match method.trampoline {
                    Some(trampoline) => writeln!(out, "{trampoline}")?,
                    None => {
                        writeln!(out, "code {}, frame {}", hex(method.code), method.frame_size)?
                    }
                }
            }
        }
        Ok(())
    }
}

/// Names the heap's objects. One whose index is not in its dex file has no name.
struct Names<'i> {
    image: &'i BootImage,
    files: Vec<DexFile<'i>>,
    trampolines: [u32; OatHeader::TRAMPOLINES.len()],
}

impl Names<'_> {
    fn class(&self, class: &HeapClass) -> Option<ClassDump> {
        let dex = self.files.get(class.dex?).filter(|dex| class.type_index < dex.type_count())?;
        Some(ClassDump {
            name: dex.java_type(TypeIdx(class.type_index)).to_string(),
            address: class.address,
            initialized: class.initialized,
            methods: Vec::new(),
        })
    }

    fn method(&self, method: &HeapMethod) -> Option<MethodDump> {
        let dex = self.files.get(method.class?.dex?);
        let dex = dex.filter(|dex| method.dex_index < dex.method_count())?;
        let offset = method.code.wrapping_sub(self.image.header().oat_data_begin);
        let trampoline = self.trampolines.iter().position(|&trampoline| trampoline == offset);
        Some(MethodDump {
            name: dex.java_method(MethodIdx(method.dex_index)).to_string(),
            address: method.address,
            code: method.code,
            trampoline: trampoline.map(|index| OatHeader::TRAMPOLINES[index]),
            frame_size: self.image.field(method.address, method::FRAME_SIZE)?,
        })
    }
}
