//! Finds the features of newer dex files that Android 4.4 lacks.

use std::fmt;

use crate::dex::{DexFile, EncodedMethod, Insn, opcode_name};

/// The only version of the format that the runtime opens.
const VERSION: u32 = 35;
/// The map's codes for call sites and method handles.
const NEWER_SECTIONS: [u16; 2] = [7, 8];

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
    /// The first newer feature, and the Java name of the method that has it.
    pub first_use: Option<(Feature, String)>,
}

impl fmt::Display for Unloadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Android 4.4 cannot load this file")?;
        if self.version != VERSION {
            write!(f, ": it is dex {:03}, not {VERSION:03}", self.version)?;
        }
        if let Some((feature, method)) = &self.first_use {
            write!(f, ": its first newer feature is {feature}, in {method}")?;
        }
        f.write_str("; rebuild it from its .class files with `d8 --min-api 19`")
    }
}

/// The first instruction of a method that Android 4.4 lacks.
pub fn newer_instruction(file: &DexFile<'_>, method: &EncodedMethod) -> Option<Feature> {
    file.code_item(method.code_offset)?.insns().find_map(|(pc, insn)| match insn {
        Insn::Unsupported { opcode: opcode @ 0xfa.. } => Some(Feature::Instruction { opcode, pc }),
        _ => None,
    })
}

fn interface_body(method: &EncodedMethod) -> Option<Feature> {
    let feature = match method.flags.is_static() {
        true => Feature::StaticInterfaceMethod,
        false => Feature::DefaultMethod,
    };
    (method.code_offset != 0 && !method.flags.is_constructor()).then_some(feature)
}

/// Each method that has something newer than Android 4.4, with the first such thing.
pub fn newer_methods(file: &DexFile<'_>) -> impl Iterator<Item = (EncodedMethod, Feature)> {
    // A sound 035 file has no newer instruction, and the verifier catches one in any other.
    let has_newer_section =
        file.sections().into_iter().flatten().any(|s| NEWER_SECTIONS.contains(&s));
    let scan_code = file.version() != VERSION || has_newer_section;
    file.class_defs()
        .map(|def| (def, file.class_def(def).flags.is_interface()))
        .filter(move |&(_, is_interface)| is_interface || scan_code)
        .flat_map(move |(def, is_interface)| {
            file.class_data(def).methods().filter_map(move |method| {
                let body = interface_body(&method).filter(|_| is_interface);
                Some((method, newer_instruction(file, &method).or(body)?))
            })
        })
}

/// Refuses a file that Android 4.4 cannot load.
pub fn check(file: &DexFile<'_>) -> Result<(), Unloadable> {
    let first_use = newer_methods(file)
        .next()
        .map(|(method, feature)| (feature, file.java_method(method.method).to_string()));
    match (file.version(), first_use) {
        (VERSION, None) => Ok(()),
        (version, first_use) => Err(Unloadable { version, first_use }),
    }
}
