//! Memory, the thread, and calls.

use std::fmt::Display;

use art_abi::Entrypoint;
use art_abi::layout::method;
use ir::{Linkage, Region, Target, Type, Width};

use super::module::UNLIKELY;
use super::writer::{Typed, Writer, type_name, types};
use crate::target::ThreadBase;

/// One thunk may be called with many signatures. Each gets a symbol: the name, this, the signature.
pub const SIGNATURE_SEPARATOR: char = '|';

/// The type that a value of `ty` has in memory.
pub(super) fn stored_type(width: Width, ty: Type) -> &'static str {
    match width {
        Width::I8 | Width::U8 => "i8",
        Width::I16 | Width::U16 => "i16",
        Width::W32 | Width::W64 => type_name(ty),
    }
}

/// A load or a store, with the ordering that its region needs.
fn access(verb: &str, operands: &str, region: Region, width: Width) -> String {
    match region {
        Region::Atomic => {
            format!("{verb} atomic {operands} monotonic, align {}", 1 << width.shift())
        }
        Region::Raw => format!("{verb} volatile {operands}"),
        _ => format!("{verb} {operands}"),
    }
}

impl Writer<'_> {
    /// `operands` are a base, and perhaps an index.
    pub fn address(&mut self, ty: &str, operands: &[Typed], offset: i32) -> String {
        let base = temp!(self, "inttoptr {} to i8*", operands[0]);
        let start = temp!(self, "getelementptr i8, i8* {base}, i32 {offset}");
        let start = temp!(self, "bitcast i8* {start} to {ty}*");
        match operands.get(1) {
            Some(index) => temp!(self, "getelementptr {ty}, {ty}* {start}, {index}"),
            None => start,
        }
    }

    pub fn load(
        &mut self,
        region: Region,
        ty: &str,
        operands: &[Typed],
        width: Width,
        offset: i32,
    ) -> String {
        let address = self.address(ty, operands, offset);
        temp!(self, "{}", access("load", &format!("{ty}, {ty}* {address}"), region, width))
    }

    pub fn store(
        &mut self,
        region: Region,
        value: &Typed,
        operands: &[Typed],
        width: Width,
        offset: i32,
    ) {
        let address = self.address(value.ty, operands, offset);
        self.push(access("store", &format!("{value}, {}* {address}", value.ty), region, width));
    }

    /// Extends a narrow value that has been loaded to a word.
    pub fn widen(&mut self, value: String, width: Width) -> String {
        let extension = match width {
            Width::I8 | Width::I16 => "sext",
            Width::U8 | Width::U16 => "zext",
            Width::W32 | Width::W64 => return value,
        };
        temp!(self, "{extension} {} {value} to i32", stored_type(width, Type::I32))
    }

    /// Returns a pointer with its type.
    pub fn thread_address(&mut self, ty: &str, offset: i32) -> String {
        match self.target.thread {
            ThreadBase::AddressSpace(space) => {
                let pointer = format!("{ty} addrspace({space})*");
                format!("{pointer} inttoptr (i32 {offset} to {pointer})")
            }
            ThreadBase::Register(name) => {
                let thread = temp!(self, r#"call i32 asm "", "={{{name}}}"() nounwind readnone"#);
                format!("{ty}* {}", self.address(ty, &[Typed::word(thread)], offset))
            }
        }
    }

    pub fn load_thread(&mut self, ty: &str, offset: i32) -> String {
        let address = self.thread_address(ty, offset);
        temp!(self, "load volatile {ty}, {address}")
    }

    pub fn slot(&mut self, name: impl Display, ty: &str) -> String {
        let name = format!("%\"{name} {ty}\"");
        self.allocas.insert(format!("{name} = alloca {ty}"));
        name
    }

    /// Starts the block that runs if `condition` holds, and returns the label for the other case.
    pub fn unlikely(&mut self, condition: &str) -> String {
        let (holds, then, next) = (temp!(self, "{condition}"), self.fresh(), self.fresh());
        emit!(self, "br i1 {holds}, label %{then}, label %{next}, !prof {UNLIKELY}");
        self.label(then);
        next
    }

    /// Each throw needs its own return address, so LLVM may not merge them.
    pub fn throw_if(&mut self, condition: &str, entrypoint: Entrypoint, args: &[Typed]) {
        let next = self.unlikely(condition);
        self.call_symbol(entrypoint.name(), "void", args, "cold noreturn nomerge");
        emit!(self, "unreachable");
        self.label(next);
    }

    pub fn call(&mut self, target: Target, result: Type, args: &[Typed]) -> Option<String> {
        let result = type_name(result);
        if target == Target::Method {
            let code = self.load(Region::Cache, "i32", &args[..1], Width::W32, method::CODE);
            let callee = temp!(self, "inttoptr i32 {code} to {result} ({})*", types(args));
            return self.call_with(&callee, result, args, "nomerge");
        }
        let found_by_callee = (target.linkage() == Linkage::Dispatch).then(|| Typed::word("undef"));
        let args = Vec::from_iter(found_by_callee.into_iter().chain(args.iter().cloned()));
        self.call_symbol(target, result, &args, "nomerge")
    }

    pub fn call_symbol(
        &mut self,
        name: impl Display,
        result: &str,
        args: &[Typed],
        attributes: &str,
    ) -> Option<String> {
        let symbol = format!("@\"{name}{SIGNATURE_SEPARATOR}{result}({})\"", types(args));
        let unnamed = Vec::from_iter(args.iter().map(|arg| Typed { name: String::new(), ..*arg }));
        let parameters = self.arguments(&unnamed);
        self.declarations.insert(format!("declare dso_local {result} {symbol}({parameters})"));
        self.call_with(&symbol, result, args, attributes)
    }

    fn call_with(
        &mut self,
        callee: &str,
        result: &str,
        args: &[Typed],
        attributes: &str,
    ) -> Option<String> {
        // A tail call would lose the frame from stack traces.
        let call = format!("notail call {result} {callee}({}) {attributes}", self.arguments(args));
        if result == "void" {
            emit!(self, "{call}");
            return None;
        }
        Some(temp!(self, "{call}"))
    }
}
