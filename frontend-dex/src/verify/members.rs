//! Field accesses and calls.
//!
//! A member that does not resolve is no failure in itself: the instruction throws when it runs.
//! The device then skips most checks, but compiled code still needs operands of the right kinds.

use std::fmt::Display;

use super::Severity;
use super::checker::{Checked, Checker};
use super::types::Ty;
use crate::dex::{AccessFlags, Args, FieldIdx, InvokeKind, MethodIdx, Reg, ValueKind};
use crate::link::{ClassId, Field, Resolved};

/// `System.arraycopy` is quicker where the class of its first argument is known.
const ARRAY_COPY_WORDS: usize = 5;

impl Checker<'_> {
    /// Whether a member is known to be accessible. If not, the verdict is left to the device.
    #[inline]
    fn check_access(&mut self, owner: ClassId, flags: AccessFlags, name: impl Display) -> bool {
        let (world, class) = (self.scope.world, self.scope.class);
        if world.can_access_member(class, owner, flags) {
            return true;
        }
        // A class that does not link has no known superclasses, and may yet turn out a subclass.
        let doubt = if class.error.is_some() && flags.is_protected() {
            "is protected, and this class's superclasses are not all known"
        } else {
            "is not accessible from here"
        };
        self.defer(Severity::Linkage, format_args!("{name} {doubt}"));
        false
    }

    /// The field, if the instruction is known to reach it.
    #[inline]
    fn field(&mut self, object: Option<Reg>, idx: FieldIdx) -> Checked<Option<Field>> {
        let scope = self.scope;
        let name = scope.file.java_field(idx);
        self.named_type(scope.file.field(idx).class)?;
        if let Some(reg) = object {
            let checked = self.unjudged(|this| this.reference(reg).map(drop));
            self.tolerate(checked)?;
        }
        let Some(field) = scope.world.resolve_field(scope.class.dex, idx) else { return Ok(None) };
        if !self.check_access(field.class, field.flags, &name) {
            return Ok(None);
        } else if field.flags.is_static() != object.is_none() {
            let not = if object.is_none() { "not " } else { "" };
            self.defer(Severity::Linkage, format_args!("{name} is {not}static"));
            return Ok(None);
        }
        let Some(reg) = object else { return Ok(Some(field)) };
        let (held, owner) = (self.get(reg), Ty::Ref(field.class));
        if held.is_fresh() && !(self.method.flags.is_constructor() && field.class == scope.class.id)
        {
            return self.misused(reg, "a constructed object");
        } else if held.is_reference_or_null() && scope.is_assignable(held, owner) {
            return Ok(Some(field));
        } else if !scope.is_unresolved(held) {
            // The device lets the class run, so compiled code would use the offset on any object.
            let stop = self.stop(Severity::Doubt, self.mismatch(reg, scope.describe(owner)));
            return self.tolerate(Err(stop)).map(|()| None);
        }
        self.defer_class(reg, owner);
        Ok(None)
    }

    /// The field's declared type, which must be one that the opcode handles.
    #[inline]
    fn field_type(&self, kind: ValueKind, idx: FieldIdx) -> Checked<Ty> {
        let file = self.scope.file;
        let ty = self.scope.declared(file.field(idx).ty);
        if ty.value_kind() == kind && ty != Ty::Conflict {
            return Ok(ty);
        }
        let severity = if kind == ValueKind::Object { Severity::Doubt } else { self.misuse };
        let (opcode, name) = (self.opcode(), file.java_field(idx));
        Err(self.stop(severity, format_args!("{opcode} is for another type than that of {name}")))
    }

    #[inline]
    pub fn field_get(
        &mut self,
        kind: ValueKind,
        dst: Reg,
        object: Option<Reg>,
        idx: FieldIdx,
    ) -> Checked {
        self.field(object, idx)?;
        let ty = self.field_type(kind, idx)?;
        self.set(dst, ty);
        Ok(())
    }

    pub fn field_put(
        &mut self,
        kind: ValueKind,
        src: Reg,
        object: Option<Reg>,
        idx: FieldIdx,
    ) -> Checked {
        let scope = self.scope;
        let store = |this: &mut Self| match this.field_type(kind, idx)? {
            ty if ty.is_reference() => this.expect(src, ty).map(drop),
            ty => this.store_primitive(src, ty),
        };
        let field = self.field(object, idx)?;
        if field.is_some_and(|field| field.flags.is_final() && field.class != scope.class.id) {
            let name = scope.file.java_field(idx);
            self.defer(Severity::Linkage, format_args!("{name} is final, and of another class"));
            return self.unjudged(store);
        }
        store(self)
    }

    pub fn invoke(&mut self, kind: InvokeKind, idx: MethodIdx, args: Args) -> Checked {
        let scope = self.scope;
        let callee = self.callee(kind, idx)?;
        if callee.is_some() && args.len() > self.code.outs.into() {
            let (count, outs) = (args.len(), self.code.outs);
            return self.reject(format_args!(
                "it passes {count} registers, but the method declares at most {outs} for a call"
            ));
        }
        if let Some(callee) = callee.filter(|c| c.flags.is_static() != (kind == InvokeKind::Static))
        {
            self.arguments(idx, args, usize::from(!callee.flags.is_static()), Severity::Hard)?;
            return Err(
                self.stop(Severity::Doubt, "the call and its method disagree on a receiver")
            );
        } else if kind == InvokeKind::Static {
            let misuse = if callee.is_some() { Severity::Hard } else { Severity::Doubt };
            if args.len() == ARRAY_COPY_WORDS {
                self.note_class(self.get(args.get(0)));
            }
            return self.arguments(idx, args, 0, misuse);
        }
        let constructs = kind == InvokeKind::Direct
            && callee.map_or_else(
                || scope.file.method_name(idx) == b"<init>",
                |c| c.flags.is_constructor(),
            );
        let receiver = |this: &mut Self| match args.iter().next() {
            Some(reg) => Ok((reg, this.reference(reg)?)),
            None => Err(this.stop(this.misuse, "the call has no receiver")),
        };
        let is_judged = callee.is_some() || constructs || kind == InvokeKind::Interface;
        let (reg, held) = if is_judged { receiver(self)? } else { self.unjudged(receiver)? };
        self.note_class(held);
        if constructs && !held.is_fresh() {
            return self.misused(reg, "an unconstructed object");
        } else if !constructs && held.is_fresh() {
            // The device lets a constructor call methods on its own receiver early.
            let is_new = callee.is_some() && held != Ty::FreshThis && !scope.is_unresolved(held);
            if is_new || kind == InvokeKind::Interface {
                return self.misused(reg, "a constructed object");
            }
        }
        let is_judged = match callee {
            Some(_) if kind == InvokeKind::Interface => true,
            Some(callee) => self.expect(reg, Ty::Ref(callee.id.class))?,
            None => false,
        };
        let misuse = if is_judged { Severity::Hard } else { Severity::Doubt };
        let checked = self.arguments(idx, args, 1, misuse);
        self.tolerate(checked)?;
        if constructs {
            if held == Ty::FreshThis
                && scope.class.flags.is_final()
                && !scope.class.is_instantiable()
            {
                self.defer(Severity::Doubt, "the class is both final and abstract");
            }
            self.replace_fresh(held, scope.constructed(held));
        }
        Ok(())
    }

    /// The method against which the device checks the call, if any.
    #[inline]
    fn callee(&mut self, kind: InvokeKind, idx: MethodIdx) -> Checked<Option<Resolved>> {
        let scope = self.scope;
        let (world, name) = (scope.world, scope.file.java_method(idx));
        let Ty::Ref(named) = self.named_type(scope.file.method(idx).class)? else {
            return Ok(None);
        };
        let Some(callee) = world.resolve_method(scope.class.dex, idx, kind) else {
            self.defer(Severity::Linkage, format_args!("there is no method {name} for this call"));
            return Ok(None);
        };
        let flags = callee.flags;
        if flags.is_static() && scope.file.method_name(idx) == b"<clinit>" {
            return self.reject("a class initialiser cannot be called");
        } else if flags.is_constructor() && kind != InvokeKind::Direct {
            return self.reject("a constructor needs invoke-direct");
        }
        let suits = world.flags(named).is_interface() == (kind == InvokeKind::Interface)
            && match kind {
                InvokeKind::Static => flags.is_static(),
                InvokeKind::Direct => flags.is_direct(),
                _ => !flags.is_direct(),
            };
        if self.check_access(callee.id.class, flags, &name) {
            if flags.is_private() && matches!(kind, InvokeKind::Virtual | InvokeKind::Super) {
                return self.reject(format_args!("{name} is private, so it needs invoke-direct"));
            } else if !suits {
                let opcode = self.opcode();
                self.defer(
                    Severity::Linkage,
                    format_args!("{opcode} is the wrong call for {name}"),
                );
            }
        }
        if kind == InvokeKind::Super {
            let superclass = scope.class.superclass.and_then(|id| world.class(id));
            if superclass.and_then(|class| class.vtable_entry(callee.index)).is_none() {
                self.defer(Severity::Linkage, format_args!("no known superclass has {name}"));
                return Ok(None);
            }
        }
        Ok(if suits { Some(callee) } else { None })
    }

    /// Checks the words of `args` from `first` on. A wrong one is as bad as `misuse`, up to the first
    /// of a doubtful class: the device looks no further, so the rest cannot reject the class.
    fn arguments(&mut self, idx: MethodIdx, args: Args, first: usize, misuse: Severity) -> Checked {
        let scope = self.scope;
        self.misuse = misuse;
        let mut word = first;
        for parameter in scope.file.method_proto(idx).parameters.iter() {
            let needed = scope.declared(parameter).widened();
            let width = 1 + usize::from(needed.high_half().is_some());
            if word + width <= args.len() {
                let reg = args.get(word);
                if needed.is_reference() && self.misuse == Severity::Doubt {
                    self.reference(reg)?;
                } else if !self.expect(reg, needed)? {
                    self.misuse = Severity::Doubt;
                } else if width == 2 && args.get(word + 1) != reg + 1 {
                    let message =
                        format_args!("the wide argument v{reg} is not followed by v{}", reg + 1);
                    return Err(self.stop(Severity::Doubt, message));
                }
            }
            word += width;
        }
        if word != args.len() {
            let (count, name) = (args.len(), scope.file.java_method(idx));
            let message = format_args!("it passes {count} registers, but {name} takes {word}");
            return Err(self.stop(self.misuse, message));
        }
        self.misuse = Severity::Hard;
        Ok(())
    }
}
