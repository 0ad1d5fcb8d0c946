//! Finds the features of newer dex files that Android 4.4 lacks.
//!
//! The runtime opens any dex 035, whatever is in it: a class with an unknown instruction fails when
//! it is used, and a method of an interface may have a body. It opens no other version. But of an
//! archive it reads only the CRC, and then uses the copy in the OAT file. So a newer file in an
//! archive runs if its copy is relabelled, which is honest as long as it uses nothing newer.

use std::fmt;

use crate::dex::map::ItemKind;
use crate::dex::{DexFile, EncodedMethod, Insn, opcode_name};

/// The only version of the format that the runtime opens.
pub const VERSION: u32 = 35;
const NEWER_SECTIONS: [ItemKind; 2] = [ItemKind::CALL_SITE_ID, ItemKind::METHOD_HANDLE];

/// What the runtime finds a dex file in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// Nothing: it opens the dex file itself.
    None,
    /// A zip archive.
    Archive,
}

/// Something in a method that Android 4.4 lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// A body in an interface's instance method.
    DefaultMethod,
    /// A static method of an interface.
    StaticInterfaceMethod,
    /// `invoke-custom`, `invoke-polymorphic`, `const-method-handle` or `const-method-type`.
    Instruction {
        /// Which of them.
        opcode: u8,
        /// Where it is.
        pc: u32,
    },
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Feature::DefaultMethod => f.write_str("a default interface method"),
            Feature::StaticInterfaceMethod => f.write_str("a static interface method"),
            Feature::Instruction { opcode, pc } => {
                write!(f, "{} at {pc:#06x}", opcode_name(opcode))
            }
        }
    }
}

/// Why Android 4.4 cannot load a dex file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Unloadable {
    /// The file's version.
    pub version: u32,
    /// The first newer feature, and the Java name of the method that has it. Without one, the
    /// file's only fault is that it is not in an archive.
    pub first_use: Option<(Feature, String)>,
}

impl fmt::Display for Unloadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Android 4.4 cannot load this file: it is dex {:03}, not {VERSION:03}",
            self.version
        )?;
        match &self.first_use {
            Some((feature, method)) => write!(f, ", and it has {feature}, in {method}; ")?,
            None => f.write_str(
                "; it uses nothing newer, so put it in a jar as classes.dex and compile that, or ",
            )?,
        }
        f.write_str("rebuild it from its .class files with `d8 --min-api 19`")
    }
}

/// The first instruction of a method that Android 4.4 lacks.
pub fn newer_instruction(file: &DexFile<'_>, method: &EncodedMethod) -> Option<Feature> {
    file.code_item(method.code_offset)?.insns().find_map(|(pc, insn)| match insn {
        Insn::Unsupported { opcode: opcode @ 0xfa.. } => Some(Feature::Instruction { opcode, pc }),
        _ => None,
    })
}

/// What a method of an interface is, if it has a body and is no initialiser.
fn interface_body(file: &DexFile<'_>, method: &EncodedMethod) -> Option<Feature> {
    // The runtime finds an initialiser by its name, whatever its flags.
    if method.code_offset == 0 || file.method_name(method.method) == b"<clinit>" {
        None
    } else if method.flags.is_static() {
        Some(Feature::StaticInterfaceMethod)
    } else {
        Some(Feature::DefaultMethod)
    }
}

/// Each method that has something newer than Android 4.4, with the first such thing.
pub fn newer_methods(file: &DexFile<'_>) -> impl Iterator<Item = (EncodedMethod, Feature)> {
    // A sound 035 file has no newer instruction, and the verifier catches one in any other.
    let mut sections = file.sections().into_iter().flatten();
    let scan_code =
        file.version() != VERSION || sections.any(|section| NEWER_SECTIONS.contains(&section.kind));
    file.class_defs()
        .map(|def| (def, file.class_def(def).flags.is_interface()))
        .filter(move |&(_, is_interface)| is_interface || scan_code)
        .flat_map(move |(def, is_interface)| {
            file.class_data(def).methods().filter_map(move |method| {
                let body = if is_interface { interface_body(file, &method) } else { None };
                Some((method, newer_instruction(file, &method).or(body)?))
            })
        })
}

/// Refuses a file that Android 4.4 cannot be made to load.
pub fn check(file: &DexFile<'_>, container: Container) -> Result<(), Unloadable> {
    if file.version() == VERSION {
        return Ok(());
    }
    let first_use = newer_methods(file)
        .next()
        .map(|(method, feature)| (feature, file.java_method(method.method).to_string()));
    if first_use.is_none() && container == Container::Archive {
        return Ok(());
    }
    Err(Unloadable { version: file.version(), first_use })
}
