//! Names the method that a call reaches.
//!
//! The code itself holds only indices and addresses. A thunk's name may hold an address, which the
//! boot image can name. For other calls, the safepoint leads to an `invoke` in the bytecode. Thunks
//! are told apart by the text of their names, since a file may come from any version of oatmill.

use std::collections::HashMap;

use art_abi::code::PcPair;
use art_abi::layout::{class, method};
use frontend_dex::dex::{DexFile, Insn, MethodIdx, names};
use oat_writer::{BootImage, ThunkNote};

use super::{Inspector, Line, LineKind, Method};

/// A thunk's numbers below this are indices and sizes. No image is mapped so low.
const LOWEST_ADDRESS: u32 = 1 << 20;

/// Finds the methods of a boot image by their addresses.
pub struct ImageNames<'a> {
    image: &'a BootImage,
    dex_files: Vec<DexFile<'a>>,
}

impl<'a> ImageNames<'a> {
    /// Returns `None` if the image's dex files are damaged.
    pub fn new(image: &'a BootImage) -> Option<Self> {
        let dex_files = image.dex_files().map(|dex| DexFile::parse_trusted(dex.bytes).ok());
        Some(Self { image, dex_files: dex_files.collect::<Option<_>>()? })
    }

    fn method_at(&self, address: u32) -> Option<String> {
        let image = self.image;
        let owner = image.field(address, method::DECLARING_CLASS)?;
        let type_index = image.field(owner, class::TYPE_INDEX)?;
        let definition = image.field(owner, class::CLASS_DEF_INDEX)?;
        let index = MethodIdx(image.field(address, method::DEX_INDEX)?);
        let (_, dex) = self.dex_files.iter().enumerate().find(|&(position, dex)| {
            definition < dex.class_def_count()
                && index.0 < dex.method_count()
                && dex.method(index).class.0 == type_index
                && image.class(position, type_index).is_some_and(|class| class.address == owner)
        })?;
        Some(short_name(dex, index))
    }

    /// A thunk's name with a boot method's in the place of its address, as in
    /// `boot(Activity.onCreate)`.
    pub fn thunk_name(&self, name: &str) -> Option<String> {
        Some(format!("{}({})", thunk_kind(name), self.method_at(thunk_address(name)?)?))
    }
}

/// Such as `Activity.onCreate`.
fn short_name(dex: &DexFile<'_>, method: MethodIdx) -> String {
    let class = dex.java_type(dex.method(method).class).to_string();
    let class = class.rsplit('.').next().unwrap_or_default();
    format!("{class}.{}", names::text(dex.method_name(method)))
}

/// `boot` for `boot(1615847176, false)`.
fn thunk_kind(name: &str) -> &str {
    name.split('(').next().unwrap_or_default()
}

fn thunk_address(name: &str) -> Option<u32> {
    let mut numbers = name.split(['(', ' ', ',', ')']).filter_map(|word| word.parse().ok());
    numbers.find(|&number| number >= LOWEST_ADDRESS)
}

/// Whether a thunk or an entrypoint goes on to the method that its call site names.
fn dispatches(kind: &str) -> bool {
    let kind = kind.strip_prefix("outlined_").unwrap_or(kind);
    matches!(kind, "cached" | "cached_at" | "direct" | "routine")
        || ["virtual", "interface", "boot", "pInvoke"].iter().any(|word| kind.contains(word))
}

impl Inspector<'_> {
    /// The name of a thunk, in Java's words as far as the boot image tells them.
    pub fn thunk_name(&self, thunk: &ThunkNote) -> String {
        let named = self.image.as_ref().and_then(|image| image.thunk_name(&thunk.name));
        named.unwrap_or_else(|| thunk.name.clone())
    }

    /// Whether a thunk is for one boot method, which the file knows only by its address.
    pub fn is_anonymous(&self, thunk: &ThunkNote) -> bool {
        thunk_address(&self.thunk_name(thunk)).is_some()
    }

    /// Comments each of a method's calls with what it reaches.
    pub(super) fn name_callees(
        &self,
        method: &Method<'_>,
        safepoints: &[PcPair],
        lines: &mut [Line],
    ) {
        let dex_pcs = HashMap::<_, _>::from_iter(safepoints.iter().map(|p| (p.native, p.dex)));
        let invoked = |call: &Line| {
            let dex_pc = *dex_pcs.get(&(call.end() - method.oat.code_start()))?;
            let (Insn::Invoke { method: named, .. }, _) = method.bytecode()?.decode(dex_pc).ok()?
            else {
                return None;
            };
            (named.0 < method.dex.method_count()).then(|| short_name(method.dex, named))
        };
        for run in lines.split_inclusive_mut(|line| line.kind == LineKind::Call) {
            let [before @ .., call] = run else { continue };
            if call.kind != LineKind::Call {
                continue;
            }
            let thunk = call.target.and_then(|target| self.thunk_at(target));
            if thunk.is_some_and(|thunk| call.comment.as_ref() != Some(&thunk.name)) {
                // The image has named it.
                continue;
            }
            let helper = call.comment.take().or_else(|| loaded_entrypoint(before, call));
            call.comment = match helper.as_deref().map(thunk_kind) {
                None => invoked(call),
                Some(kind) if dispatches(kind) => {
                    invoked(call).map(|callee| format!("{kind}({callee})")).or(helper)
                }
                Some(_) => helper,
            };
        }
    }
}

/// The entrypoint that one of the lines `before` has put in the register that `call` goes through.
fn loaded_entrypoint(before: &[Line], call: &Line) -> Option<String> {
    let writes_it = |line: &&Line| line.operands().split(',').next() == Some(call.operands());
    let load = before.iter().rfind(writes_it)?;
    load.comment.clone().filter(|comment| comment.starts_with('p'))
}
