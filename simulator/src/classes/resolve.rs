//! From an index in a method's dex file to a class, string, field or method, with the runtime's
//! checks and errors. The interpreter and the entrypoints share all of it.

use art_abi::layout::{array, dex_cache};
use frontend_dex::dex::{
    AccessFlags, Category, DexFile, FieldIdx, InvokeKind, MethodIdx, StringIdx, TypeIdx, names,
};
use frontend_dex::link::DexId;

use super::{ClassId, MethodId};
use crate::fault::{Check, Run};
use crate::heap::Lifetime;
use crate::vm::Vm;

fn package(descriptor: &[u8]) -> &[u8] {
    let start = descriptor.iter().take_while(|&&byte| byte == b'[').count();
    &descriptor[start..descriptor.iter().rposition(|&byte| byte == b'/').unwrap_or(start)]
}

/// A method's name, result and parameters.
fn signature<'a>(dex: DexFile<'a>, method: MethodIdx) -> impl Iterator<Item = &'a [u8]> {
    let proto = dex.method_proto(method);
    let types = [proto.return_type].into_iter().chain(proto.parameters.iter());
    [dex.method_name(method)].into_iter().chain(types.map(move |ty| dex.descriptor(ty)))
}

impl Vm<'_> {
    /// The address of an element in one of a dex cache's arrays.
    fn cache_slot(&self, dex: DexId, table: i32, index: u32) -> Run<u32> {
        let table = self.memory.get(self.caches[dex.index()].address, table);
        if index >= self.length(table) {
            return Err(Check::Entrypoint.fails(format!("the dex file has no index {index}")));
        }
        Ok(table + array::element(index) as u32)
    }

    pub fn resolve_string(&mut self, referrer: MethodId, index: StringIdx) -> Run<u32> {
        let slot = self.cache_slot(self[referrer].dex, dex_cache::STRINGS, index.0)?;
        if self.memory.get(slot, 0) == 0 {
            let string =
                self.intern(names::utf16(self.dex_of(referrer).string(index)).collect())?;
            self.memory.set(slot, 0, string);
        }
        Ok(self.memory.get(slot, 0))
    }

    /// `None` if the class is missing or does not link.
    pub fn try_resolve_type(&mut self, dex: DexId, ty: TypeIdx) -> Run<Option<ClassId>> {
        if let Some(&Some(class)) = self.caches[dex.index()].types.get(ty.index()) {
            return Ok(Some(class));
        }
        let slot = self.cache_slot(dex, dex_cache::TYPES, ty.0)?;
        let Some(linked) = self.world.resolve_type(dex, ty) else { return Ok(None) };
        let class = self.load(linked)?;
        self.memory.set(slot, 0, self[class].address);
        self.caches[dex.index()].types[ty.index()] = Some(class);
        Ok(Some(class))
    }

    pub fn resolve_type(&mut self, referrer: MethodId, ty: TypeIdx) -> Run<ClassId> {
        let class = self.try_resolve_type(self[referrer].dex, ty)?;
        class.ok_or_else(|| self.throw("NoClassDefFoundError", self.dex_of(referrer).java_type(ty)))
    }

    pub fn resolve_accessible_type(&mut self, referrer: MethodId, ty: TypeIdx) -> Run<ClassId> {
        let class = self.resolve_type(referrer, ty)?;
        if self.can_access(self[referrer].class, class) {
            return Ok(class);
        }
        Err(self.throw("IllegalAccessError", self[class].java_name()))
    }

    fn same_package(&self, a: ClassId, b: ClassId) -> bool {
        let (a, b) = (&self[a], &self[b]);
        a.is_boot == b.is_boot && package(&a.descriptor) == package(&b.descriptor)
    }

    fn can_access(&self, from: ClassId, class: ClassId) -> bool {
        self[class].flags.is_public() || from == class || self.same_package(from, class)
    }

    /// Judges a member by its own class or, failing that, by the class that the reference names.
    fn can_use(
        &mut self,
        referrer: MethodId,
        owner: ClassId,
        named: TypeIdx,
        flags: AccessFlags,
    ) -> Run<bool> {
        let from = self[referrer].class;
        let through = |vm: &Self, class| {
            let inherited = || flags.is_protected() && vm.is_assignable(from, class);
            let shared = || !flags.is_private() && (inherited() || vm.same_package(from, class));
            from == class || vm.can_access(from, class) && (flags.is_public() || shared())
        };
        Ok(through(self, owner) || self.resolve_type(referrer, named).map(|c| through(self, c))?)
    }

    pub fn instantiate(&mut self, referrer: MethodId, ty: TypeIdx, check: bool) -> Run<u32> {
        let class = self.resolve_type(referrer, ty)?;
        if self[class].flags.is_abstract() || self[class].flags.is_interface() {
            let name = self[class].java_name();
            let unchecked = Check::Entrypoint.fails(format!("abstract {name} allocated unchecked"));
            return Err(if check { self.throw("InstantiationError", name) } else { unchecked });
        }
        if check {
            self.resolve_accessible_type(referrer, ty)?;
        }
        self.initialize(class)?;
        self.new_object(class)
    }

    pub fn instantiate_array(
        &mut self,
        referrer: MethodId,
        ty: TypeIdx,
        length: i32,
        check: bool,
    ) -> Run<u32> {
        self.check_array_length(length)?;
        let resolve = if check { Self::resolve_accessible_type } else { Self::resolve_type };
        let class = resolve(self, referrer, ty)?;
        if self[class].component.is_none() {
            return Err(
                Check::Entrypoint.fails(format!("{} is not an array", self[class].java_name()))
            );
        }
        self.new_array(class, length, Lifetime::Mortal)
    }

    /// The address of a field of `object`, or of a static one.
    fn field_address(
        &mut self,
        referrer: MethodId,
        index: FieldIdx,
        object: Option<u32>,
        is_store: bool,
    ) -> Run<u32> {
        let dex = self[referrer].dex;
        let named = self.world.dex(dex).field(index).class;
        self.resolve_type(referrer, named)?;
        let fail = |vm: &mut Self, error| {
            Err(vm.throw(error, vm.dex_of(referrer).java_field(index).to_string()))
        };
        let Some(field) = self.world.resolve_field(dex, index) else {
            return fail(self, "NoSuchFieldError");
        };
        let owner = self.class_for[&field.class];
        if field.flags.is_static() != object.is_none() {
            return fail(self, "IncompatibleClassChangeError");
        }
        let writes_final = is_store && field.flags.is_final() && owner != self[referrer].class;
        if writes_final || !self.can_use(referrer, owner, named, field.flags)? {
            return fail(self, "IllegalAccessError");
        }
        if field.offset == 0 && self[owner].superclass.is_some() {
            return Err(Check::Load.fails("the simulator cannot place two fields of one name"));
        }
        let holder = match object {
            None => self.initialize(owner).map(|()| self[owner].address)?,
            Some(0) => return Err(self.throw_null_pointer()),
            Some(object) if self.is_assignable(self.class_of(object)?, owner) => object,
            Some(_) => return Err(Check::Entrypoint.fails("the object has no such field")),
        };
        Ok(holder + field.offset)
    }

    pub fn get_field(
        &mut self,
        referrer: MethodId,
        index: FieldIdx,
        object: Option<u32>,
        kind: Category,
    ) -> Run<u64> {
        let address = self.field_address(referrer, index, object, false)?;
        Ok(self.memory.load(address, if kind == Category::Wide { 8 } else { 4 }))
    }

    pub fn put_field(
        &mut self,
        referrer: MethodId,
        index: FieldIdx,
        object: Option<u32>,
        kind: Category,
        value: u64,
    ) -> Run<()> {
        let address = self.field_address(referrer, index, object, true)?;
        match kind {
            Category::Single => self.memory.store(address, 4, value),
            Category::Wide => self.memory.store(address, 8, value),
            Category::Object => self.set_reference(address, 0, value as u32),
        }
        Ok(())
    }

    /// The method that a reference names, which must suit this kind of call.
    pub fn resolve_method(
        &mut self,
        referrer: MethodId,
        index: MethodIdx,
        kind: InvokeKind,
    ) -> Run<MethodId> {
        let (dex, direct) =
            (self[referrer].dex, matches!(kind, InvokeKind::Direct | InvokeKind::Static));
        self.cache_slot(dex, dex_cache::METHODS, index.0)?;
        let named = self.resolve_type(referrer, self.world.dex(dex).method(index).class)?;
        let cached = self.caches[dex.index()].methods[index.index()][usize::from(direct)];
        let found = cached.or_else(|| self.find_method(named, dex, index, direct));
        self.caches[dex.index()].methods[index.index()][usize::from(direct)] = found;
        let suits = |&method: &MethodId| match kind {
            InvokeKind::Direct => !self[method].flags.is_static(),
            InvokeKind::Static => self[method].flags.is_static(),
            _ => self[named].flags.is_interface() == (kind == InvokeKind::Interface),
        };
        found.filter(suits).ok_or_else(|| {
            let exists = found.or(self.find_method(named, dex, index, !direct)).is_some();
            let error = if exists { "IncompatibleClassChangeError" } else { "NoSuchMethodError" };
            self.throw(error, self.dex_of(referrer).java_method(index).to_string())
        })
    }

    fn find_method(
        &self,
        named: ClassId,
        dex: DexId,
        index: MethodIdx,
        direct: bool,
    ) -> Option<MethodId> {
        let interfaces = self[named].interfaces.iter().map(|&(interface, _)| interface);
        let mut classes = Vec::from_iter(self.ancestry(named));
        if self[named].flags.is_interface() {
            classes.truncate(1);
        }
        classes.extend(interfaces.filter(|_| !direct));
        classes.into_iter().flat_map(|class| &self[class].methods).copied().find(|&method| {
            let wanted = signature(*self.world.dex(dex), index);
            self[method].flags.is_direct() == direct
                && signature(self.dex_of(method), self[method].dex_index).eq(wanted)
        })
    }

    /// The method that runs for a call of `resolved`.
    pub fn dispatch(
        &mut self,
        referrer: MethodId,
        resolved: MethodId,
        kind: InvokeKind,
        receiver: u32,
    ) -> Run<MethodId> {
        let class = match kind {
            InvokeKind::Static | InvokeKind::Direct => return Ok(resolved),
            InvokeKind::Super => self[self[referrer].class].superclass,
            InvokeKind::Virtual | InvokeKind::Interface => Some(self.class_of(receiver)?),
        };
        let (owner, index) = (self[resolved].class, self[resolved].index);
        let (table, error) = if self[owner].flags.is_interface() {
            let entry =
                class.and_then(|class| self[class].interfaces.iter().find(|i| i.0 == owner));
            (entry.map(|entry| &entry.1), "IncompatibleClassChangeError")
        } else {
            (class.map(|class| &self[class].vtable), "NoSuchMethodError")
        };
        let target = table.and_then(|table| table.get(index).copied());
        target.ok_or_else(|| self.throw(error, self.name(resolved)))
    }

    /// Everything that an invoke does before the call.
    pub fn find_callee(
        &mut self,
        referrer: MethodId,
        index: MethodIdx,
        kind: InvokeKind,
        receiver: u32,
    ) -> Run<MethodId> {
        let resolved = self.resolve_method(referrer, index, kind)?;
        if kind != InvokeKind::Static && receiver == 0 {
            return Err(self.throw_null_pointer());
        }
        let named = self.world.dex(self[referrer].dex).method(index).class;
        if !self.can_use(referrer, self[resolved].class, named, self[resolved].flags)? {
            return Err(self.throw("IllegalAccessError", self.name(resolved)));
        }
        self.dispatch(referrer, resolved, kind, receiver)
    }
}
