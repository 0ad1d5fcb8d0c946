//! The state of one method's verification, and the checks on single registers.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::lines::{Line, Lines};
use super::restore::Original;
use super::scan::Quickened;
use super::types::{Scope, Ty};
use super::{Analysis, Block, BlockIdx, Catch, Fact, Failure, Severity, Verdict, Verifier, scan};
use crate::dex::{CodeItem, Reg, TypeIdx, opcode_name};
use crate::link::{Method, World};

/// A failure after which the method cannot be typed. Unless it is hard, it ends the checks of only
/// one instruction.
pub(super) type Stop = Box<Failure>;
pub(super) type Checked<T = ()> = Result<T, Stop>;

/// Memory that outlives a method only to be reused.
#[derive(Default)]
pub(super) struct Scratch {
    pub scan: scan::Scratch,
    /// One bit for each block whose entry has changed since it was checked.
    pub dirty: Vec<u64>,
    /// The head of each unconstructed object's list in `holders`: at the index of its
    /// `new-instance`, or in the last place for a constructor's receiver.
    last_holder: Vec<Option<u32>>,
    pub holders: Vec<Holder>,
    /// Whether each instruction has a described failure.
    explained: Vec<bool>,
}

/// A register that has held an unconstructed object.
///
/// A constructor call must retype every register that holds its receiver. Looking at them all would
/// cost registers times calls, so each object has a linked list of those that ever held it.
#[derive(Clone, Copy)]
pub(super) struct Holder {
    reg: Reg,
    earlier: Option<u32>,
}

/// The device's verifier ignores the handlers of `monitor-exit`, and can mistake the result of
/// `instance-of` for its operand. A method that meets either is analysed again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    /// Reaches the device's verdict.
    Judging,
    /// Finds whether the device would share a hard failure. Where a 64-bit constant meets a long or
    /// a double, the device keeps the constant's type, and so does this pass.
    Lenient,
    /// Finds the true types.
    Typing,
}

pub(super) struct Checker<'w> {
    pub scope: &'w Scope<'w>,
    pub method: &'w Method,
    pub code: CodeItem<'w>,
    pub pcs: &'w [u32],
    pub successors: &'w [BlockIdx],
    pub catches: &'w [Catch],
    pub blocks: &'w mut [Block],
    pub facts: &'w mut [Fact],
    pub lines: &'w mut Lines<Ty>,
    pub scratch: &'w mut Scratch,
    /// Where to describe soft failures, if anywhere.
    failures: Option<&'w mut Vec<Failure>>,
    /// Where to keep the originals of quickened instructions, if they are being restored.
    pub originals: Option<&'w mut BTreeMap<u32, Original>>,
    /// The first reason why the method cannot be compiled.
    untyped: Option<Stop>,
    pub pass: Pass,
    /// Whether this pass has taken one of the device's liberties, so that its types may be false.
    pub needs_typing: bool,
    verdict: Verdict,
    /// The work done besides that in `lines`.
    pub steps: usize,
    /// The index of the current instruction.
    pub at: usize,
    /// The registers' types before it.
    pub line: Line,
    /// How many monitors are held there.
    pub locks: u8,
    /// How bad an operand of the wrong kind is: a doubt, where the device would not look at it.
    pub misuse: Severity,
}

/// Verifies a method. If there are `originals` to fill, its quickened instructions are restored.
pub(super) fn run(
    verifier: &mut Verifier,
    world: &World<'_>,
    method: &Method,
    originals: Option<&mut BTreeMap<u32, Original>>,
) -> Verdict {
    let Verifier { analysis, scratch, explain, failures, untyped } = verifier;
    analysis.clear();
    failures.clear();
    *untyped = None;
    let Some(code) = world.code(method) else { return Verdict::Verified };
    let file = world.dex(method.dex);
    let quickened = if originals.is_some() { Quickened::Keep } else { Quickened::Refuse };
    let judged = scan::scan(file, &code, quickened, analysis, &mut scratch.scan).and_then(|()| {
        let Analysis { insns, pcs, facts, blocks, successors, catches, lines } = analysis;
        scratch.explained.clear();
        let mut checker = Checker {
            scope: &Scope {
                world,
                file,
                class: world.declaring_class(method.id),
                types: world.type_resolver(method.dex),
                insns,
            },
            method,
            code,
            pcs,
            successors,
            catches,
            blocks,
            facts,
            lines,
            scratch,
            failures: if *explain { Some(&mut *failures) } else { None },
            originals,
            untyped: None,
            pass: Pass::Judging,
            needs_typing: false,
            verdict: Verdict::Verified,
            steps: 0,
            at: 0,
            line: Line::default(),
            locks: 0,
            misuse: Severity::Hard,
        };
        if let Err(mut stop) = checker.solve() {
            // A class is rejected only for a failure that the device would find too.
            (checker.pass, checker.failures) = (Pass::Lenient, None);
            if stop.severity == Severity::Hard && checker.solve().is_ok() {
                stop.severity = Severity::Doubt;
            }
            return Err(stop);
        }
        let verdict = checker.verdict;
        if checker.needs_typing && checker.untyped.is_none() {
            (checker.pass, checker.failures) = (Pass::Typing, None);
            checker.solve().unwrap_or_else(|stop| checker.untyped = Some(stop));
        }
        *untyped = checker.untyped;
        Ok(verdict)
    });
    judged.unwrap_or_else(|stop| {
        let verdict = if stop.severity == Severity::Hard { Verdict::Hard } else { Verdict::Soft };
        if *explain {
            failures.push((*stop).clone());
        }
        *untyped = Some(stop);
        verdict
    })
}

#[cold]
pub(super) fn stop(pc: u32, severity: Severity, message: impl Display) -> Stop {
    Box::new(Failure { pc, severity, message: message.to_string() })
}

impl<'w> Checker<'w> {
    #[cold]
    pub fn stop(&self, severity: Severity, message: impl Display) -> Stop {
        stop(self.pcs[self.at], severity, message)
    }

    #[cold]
    pub fn reject<T>(&self, message: impl Display) -> Checked<T> {
        Err(self.stop(Severity::Hard, message))
    }

    /// Leaves the verdict to the device, and goes on.
    #[cold]
    pub fn defer(&mut self, severity: Severity, message: impl Display) {
        self.verdict = Verdict::Soft;
        if let Some(failures) = &mut self.failures {
            self.scratch.explained.resize(self.pcs.len(), false);
            if !std::mem::replace(&mut self.scratch.explained[self.at], true) {
                failures.push(*stop(self.pcs[self.at], severity, message));
            }
        }
    }

    /// Goes on after a failure that is not hard, in search of one that is.
    #[inline]
    pub fn tolerate(&mut self, result: Checked) -> Checked {
        match result {
            Err(stop) if stop.severity != Severity::Hard => {
                self.defer(stop.severity, &stop.message);
                self.untyped.get_or_insert(stop);
                self.misuse = Severity::Hard;
                Ok(())
            }
            result => result,
        }
    }

    pub fn opcode(&self) -> &'static str {
        opcode_name(self.code.unit(self.pcs[self.at]) as u8)
    }

    /// Says what `reg` holds and what the instruction needs.
    pub fn mismatch<N: Display>(&self, reg: Reg, needed: N) -> impl Display + use<'w, N> {
        let (scope, held, opcode) = (self.scope, self.get(reg), self.opcode());
        fmt::from_fn(move |f| {
            write!(f, "v{reg} holds {}, but {opcode} needs {needed}", scope.describe(held))
        })
    }

    #[cold]
    pub fn misused<T>(&self, reg: Reg, needed: impl Display) -> Checked<T> {
        Err(self.stop(self.misuse, self.mismatch(reg, needed)))
    }

    /// Runs checks that compiled code depends on, but that the device's verifier skips.
    pub fn unjudged<T>(&mut self, checks: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let before = std::mem::replace(&mut self.misuse, Severity::Doubt);
        let result = checks(self);
        self.misuse = before;
        result
    }

    #[inline(always)]
    pub fn get(&self, reg: Reg) -> Ty {
        self.lines.get(self.line, reg)
    }

    /// Writes a register, and the next one too if `ty` is wide.
    #[inline(always)]
    pub fn set(&mut self, reg: Reg, ty: Ty) {
        self.lines.set(&mut self.line, reg, ty);
        if let Some(high) = ty.high_half() {
            self.lines.set(&mut self.line, reg + 1, high);
        } else if ty.is_fresh() {
            self.add_holder(reg, ty);
        }
    }

    fn add_holder(&mut self, reg: Reg, ty: Ty) {
        let site = self.site(ty);
        let Scratch { last_holder, holders, .. } = &mut *self.scratch;
        if holders.is_empty() {
            last_holder.clear();
            last_holder.resize(self.pcs.len() + 1, None);
        }
        let earlier = last_holder[site].replace(holders.len() as u32);
        holders.push(Holder { reg, earlier });
    }

    fn site(&self, fresh: Ty) -> usize {
        if let Ty::Fresh(site) = fresh { site as usize } else { self.pcs.len() }
    }

    /// Gives another type to every register that holds the object `fresh`.
    pub fn replace_fresh(&mut self, fresh: Ty, with: Ty) {
        let mut next = self.scratch.last_holder.get(self.site(fresh)).copied().flatten();
        while let Some(&Holder { reg, earlier }) =
            next.and_then(|index| self.scratch.holders.get(index as usize))
        {
            if self.get(reg) == fresh {
                self.set(reg, with);
            }
            next = earlier;
            self.steps += 1;
        }
    }

    /// Reads a register that must hold a reference or null.
    #[inline]
    pub fn reference(&self, reg: Reg) -> Checked<Ty> {
        match self.get(reg) {
            ty if ty.is_reference_or_null() => Ok(ty),
            _ => self.misused(reg, "a reference"),
        }
    }

    /// Reads a register that must hold an int.
    #[inline]
    pub fn int(&self, reg: Reg) -> Checked<Ty> {
        match self.get(reg) {
            ty if ty.is_integral() => Ok(ty),
            _ => self.misused(reg, "int"),
        }
    }

    /// Checks that a wide value's upper half is still there.
    #[inline]
    pub fn pair(&self, reg: Reg, low: Ty) -> Checked {
        match low.high_half() {
            Some(high) if self.get(reg + 1) != high => {
                self.misused(reg + 1, self.scope.describe(high))
            }
            _ => Ok(()),
        }
    }

    /// Checks that `reg` may be used as the declared type `needed`. A reference of a doubtful
    /// class is only a soft failure, and gives `false`.
    #[inline(always)]
    pub fn expect(&mut self, reg: Reg, needed: Ty) -> Checked<bool> {
        let held = self.get(reg);
        let is_reference = needed.is_reference();
        if is_reference && held.is_reference_or_null() {
            let assignable = self.scope.is_assignable(held, needed);
            if !assignable {
                self.defer_class(reg, needed);
            }
            Ok(assignable)
        } else if !is_reference && held.is_usable_as(needed) {
            self.pair(reg, held).map(|()| true)
        } else {
            self.misused(reg, self.scope.describe(needed))
        }
    }

    /// Records that the reference in `reg` is not known to be a `needed`.
    #[cold]
    pub fn defer_class(&mut self, reg: Reg, needed: Ty) {
        let scope = self.scope;
        let unresolved = scope.is_unresolved(needed) || scope.is_unresolved(self.get(reg));
        let severity = if unresolved { Severity::Linkage } else { Severity::Doubt };
        self.defer(severity, self.mismatch(reg, scope.describe(needed)));
    }

    /// A type that an instruction names, which the method's class should be able to access.
    #[inline(always)]
    pub fn named_type(&mut self, ty: TypeIdx) -> Checked<Ty> {
        match self.scope.types.get(ty) {
            Some((class, flags)) if flags.is_public() && class.primitive_letter().is_none() => {
                Ok(Ty::Ref(class))
            }
            _ => self.guarded_type(ty),
        }
    }

    fn guarded_type(&mut self, ty: TypeIdx) -> Checked<Ty> {
        let Scope { world, class: referrer, file, .. } = *self.scope;
        match self.scope.declared(ty) {
            Ty::Conflict => Err(self.stop(Severity::Doubt, "void is no type of value")),
            Ty::Ref(class) if referrer.error.is_none() && !world.can_access(referrer, class) => {
                let name = file.java_type(ty);
                self.defer(Severity::Linkage, format_args!("{name} is not accessible from here"));
                Ok(Ty::Ref(class))
            }
            ty => Ok(ty),
        }
    }

    /// Notes the class of the instruction's operand.
    #[inline]
    pub fn note_class(&mut self, ty: Ty) {
        let world = self.scope.world;
        let class = self.scope.class_of(ty).filter(|&class| !world.flags(class).is_interface());
        self.facts[self.at] = class.map_or(Fact::None, Fact::Class);
    }
}
