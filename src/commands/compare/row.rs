//! The methods that are compared, and the lines of their listings.

use frontend_dex::dex::{CodeItem, DexFile, EncodedMethod};

use crate::inspect::{DexLine, Origin};

/// A method of the input.
pub struct Row<'a> {
    /// Its place among all the input's encoded methods.
    pub index: usize,
    pub name: String,
    pub dex: &'a DexFile<'a>,
    pub bytecode: Option<CodeItem<'a>>,
    pub encoded: EncodedMethod,
}

impl<'a> Row<'a> {
    /// Every method that is not abstract.
    pub fn all(dex_files: &'a [DexFile<'a>]) -> Vec<Self> {
        let methods = dex_files.iter().flat_map(|dex| {
            dex.class_defs()
                .flat_map(|def| dex.class_data(def).methods())
                .map(move |method| (dex, method))
        });
        let concrete = methods.enumerate().filter(|(_, (_, method))| !method.flags.is_abstract());
        let row = |(index, (dex, encoded)): (usize, (&'a DexFile<'a>, EncodedMethod))| {
            let name = dex.java_method(encoded.method).to_string();
            Self { index, name, dex, bytecode: dex.code_item(encoded.code_offset), encoded }
        };
        concrete.map(row).collect()
    }

    pub fn bytecode_size(&self) -> usize {
        self.bytecode.map_or(0, |code| 2 * code.units.len())
    }

    pub fn bytecode_lines(&self) -> Vec<Entry> {
        let entry = |DexLine { pc, text }| Entry {
            offset: Some(pc),
            origin: Some(Origin::Exact(pc)),
            text,
            ..Entry::default()
        };
        DexLine::all(self.dex, self.bytecode).into_iter().map(entry).collect()
    }
}

/// A line of a listing.
#[derive(Default)]
pub struct Entry {
    /// From the method's start: in code units for bytecode, and in bytes for machine code.
    pub offset: Option<u32>,
    /// Its place in the input's bytecode.
    pub origin: Option<Origin>,
    pub folded_dex_pcs: Vec<u32>,
    pub text: String,
    pub comment: Option<String>,
}
