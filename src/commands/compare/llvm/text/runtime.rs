//! Memory, the thread, and calls.

use std::fmt::Display;

use art_abi::layout::method;
use art_abi::{Entrypoint, Isa};
use ir::{Linkage, Region, Target, Type, Width};

use super::{Typed, Writer, type_name};

/// The words before and after the operands of a load or a store.
pub(super) fn ordering(region: Region, width: Width) -> (&'static str, String) {
    match region {
        Region::Atomic => ("atomic", format!(" monotonic, align {}", 1 << width.shift())),
        Region::Raw => ("volatile", String::new()),
        _ => ("", String::new()),
    }
}

impl Writer<'_> {
    /// `operands` are a base, and perhaps an index.
    pub(super) fn address(&mut self, ty: &str, operands: &[Typed], offset: i32) -> String {
        let base = temp!(self, "inttoptr i32 {} to i8*", operands[0].1);
        let start = temp!(self, "getelementptr i8, i8* {base}, i32 {offset}");
        let start = temp!(self, "bitcast i8* {start} to {ty}*");
        match operands.get(1) {
            Some((_, index)) => temp!(self, "getelementptr {ty}, {ty}* {start}, i32 {index}"),
            None => start,
        }
    }

    pub(super) fn load(
        &mut self,
        region: Region,
        ty: &str,
        operands: &[Typed],
        width: Width,
        offset: i32,
    ) -> String {
        let address = self.address(ty, operands, offset);
        let (kind, order) = ordering(region, width);
        temp!(self, "load {kind} {ty}, {ty}* {address}{order}")
    }

    pub(super) fn widen(&mut self, value: String, ty: &str, widening: Option<&str>) -> String {
        match widening {
            Some(widening) => temp!(self, "{widening} {ty} {value} to i32"),
            None => value,
        }
    }

    /// Returns a pointer with its type.
    pub(super) fn thread_address(&mut self, ty: &str, offset: i32) -> String {
        if self.isa == Isa::X86 {
            // This address space is LLVM's name for `fs`.
            let pointer = format!("{ty} addrspace(257)*");
            return format!("{pointer} inttoptr (i32 {offset} to {pointer})");
        }
        let thread = temp!(self, "call i32 asm \"\", \"={{r9}}\"() nounwind readnone");
        format!("{ty}* {}", self.address(ty, &[("i32", thread)], offset))
    }

    pub(super) fn load_thread(&mut self, ty: &str, offset: i32) -> String {
        let address = self.thread_address(ty, offset);
        temp!(self, "load volatile {ty}, {address}")
    }

    pub(super) fn slot(&mut self, name: impl Display, ty: &str) -> String {
        let name = format!("%\"{name} {ty}\"");
        self.allocas.insert(format!("{name} = alloca {ty}\n"));
        name
    }

    /// Starts the block that runs if `condition` holds, and returns the label for the other case.
    pub(super) fn unlikely(&mut self, condition: &str) -> String {
        let (holds, then, next) = (temp!(self, "{condition}"), self.fresh(), self.fresh());
        emit!(self, "br i1 {holds}, label %{then}, label %{next}, !prof !0\n{then}:");
        next
    }

    /// Each throw needs its own return address, so LLVM may not merge them.
    pub(super) fn throw_if(&mut self, condition: &str, entrypoint: Entrypoint, args: &[Typed]) {
        let next = self.unlikely(condition);
        self.call_symbol(entrypoint.name(), "void", args, "cold noreturn nomerge");
        emit!(self, "unreachable\n{next}:");
    }

    pub(super) fn call(&mut self, target: Target, result: Type, args: &[Typed]) -> Option<String> {
        let result = type_name(result);
        if target == Target::Method {
            let code = self.load(Region::Cache, "i32", &args[..1], Width::W32, method::CODE);
            let callee = temp!(self, "inttoptr i32 {code} to {result} ({})*", types(args));
            return self.call_with(&callee, result, args, "nomerge");
        }
        let found_by_callee =
            (target.linkage() == Linkage::Dispatch).then(|| ("i32", "undef".into()));
        let args = Vec::from_iter(found_by_callee.into_iter().chain(args.iter().cloned()));
        self.call_symbol(target, result, &args, "nomerge")
    }

    /// One thunk may be called with many signatures, so each gets a symbol, after a `|`.
    pub(super) fn call_symbol(
        &mut self,
        name: impl Display,
        result: &str,
        args: &[Typed],
        attributes: &str,
    ) -> Option<String> {
        let symbol = format!("@\"{name}|{result}({})\"", types(args));
        let parameters =
            args.iter().enumerate().map(|(position, (ty, _))| self.argument(position, ty, ""));
        let parameters = Vec::from_iter(parameters).join(", ");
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
        let args =
            args.iter().enumerate().map(|(position, (ty, name))| self.argument(position, ty, name));
        // A tail call would lose the frame from stack traces.
        let call = format!(
            "notail call {result} {callee}({}) {attributes}",
            Vec::from_iter(args).join(", ")
        );
        if result == "void" {
            emit!(self, "{call}");
            return None;
        }
        Some(temp!(self, "{call}"))
    }
}

fn types(args: &[Typed]) -> String {
    Vec::from_iter(args.iter().map(|&(ty, _)| ty)).join(", ")
}
