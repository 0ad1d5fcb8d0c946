//! What a text can declare of classes and methods, and of a function as a whole.

use super::token_enum;
use crate::{ClassId, Linkage, MethodId, Shape, Width};

token_enum! {
    /// A field of a function's header that differs from its default.
    pub enum Attribute {
        Thunk(linkage: Linkage) = "thunk",
        Receiver = "receiver",
        Ins(words: u16) = "ins",
        Registers(count: u16) = "registers",
        Hot = "hot",
        ForSize = "for_size",
        Upcasts = "upcasts",
        AllSitesHot = "all_sites_hot",
        NoAllocator = "no_allocator",
        Debuggable = "debuggable",
        ChecksStack = "checks_stack",
        StackMargin(bytes: u32) = "stack_margin",
        ProbesStack = "probes_stack",
        PollsOnEntry = "polls_on_entry",
    }

    /// Something that a declaration says of a class.
    pub enum ClassFact {
        Parent(class: ClassId) = "parent",
        Implements(class: ClassId) = "implements",
        Component(class: ClassId) = "component",
        Element(width: Width) = "element",
        UsualPosition(position: u8) = "usual_position",
        Address(address: u32) = "address",
        Shape(shape: Shape) = "shape",
        Initialized = "initialized",
        Silent = "silent",
        Finalizable = "finalizable",
        Replaceable = "replaceable",
        Unguardable = "unguardable",
        String = "string",
        Index(index: u16) = "index",
        NoIndex = "no_index",
    }

    /// Something that a declaration says of a method.
    pub enum MethodFact {
        Address(address: u32) = "address",
        Vtable(index: u16) = "vtable",
        Overrides(method: MethodId) = "overrides",
        Boot = "boot",
        Linkable = "linkable",
        Final = "final",
        SameFile(method: MethodId) = "same_file",
        Likely(class: ClassId) = "likely",
        NamedIn(class: ClassId) = "named_in",
        OtherFile = "other_file",
        Open = "open",
        Leaf = "leaf",
        Size(units: u32) = "size",
    }

    /// A line that says what a virtual or interface call reaches.
    pub enum Dispatch {
        Reaches(named: MethodId, receiver: ClassId, target: MethodId) = "dispatch",
    }
}
