//! The state of one run, and its start and end.

use std::time::Instant;

use art_abi::layout::thread;
use art_abi::{Entrypoint, Isa};
use frontend_dex::dex::{DexFile, InvokeKind};
use frontend_dex::link::{self, World};
use oat_writer::OatDex;
use rustc_hash::FxHashMap;

use crate::Options;
use crate::boot_pair::BootCode;
use crate::classes::{Class, ClassId, DexCache, Method, MethodId};
use crate::compiled::{Call, Instrumentation};
use crate::cpu::{Cpu, trap};
use crate::fault::{Check, Run, Stop};
use crate::heap::{Heap, Lifetime};
use crate::interpreter;
use crate::libart::Libart;
use crate::memory::{APP_OAT, CARD_TABLE, IMAGE, JNI_ENV, Memory, STACK, STACK_END, THREAD};

/// Where the app's OAT data is mapped: aligned to 16 bytes, and no better.
pub const OAT_BASE: u32 = APP_OAT.start + 0x1130;
pub const THIN_LOCK_ID: u32 = 5;
/// The kernel's number for the main thread.
pub const TID: u32 = 4711;

/// A part of the managed stack.
pub enum Activation {
    Interpreted { method: MethodId, pc: u32 },
    Compiled(Box<Call>),
}

pub struct Vm<'a> {
    pub options: &'a Options,
    /// Declared before the memory that it maps, so that it is dropped first.
    pub cpu: Option<Cpu>,
    isa: Isa,
    pub memory: Memory,
    pub heap: Heap,
    pub libart: Libart,

    pub world: World<'a>,
    pub oat: Option<OatDex<'a>>,
    /// The core library's code, if the run has a recompiled boot pair.
    pub boot_code: Option<BootCode<'a>>,
    /// Whether the file has implicit checks.
    pub is_stamped: bool,
    pub caches: Vec<DexCache>,
    pub classes: Vec<Class>,
    pub filled_classes: usize,
    pub methods: Vec<Method<'a>>,
    pub class_for: FxHashMap<link::ClassId, ClassId>,
    pub class_at: FxHashMap<u32, ClassId>,
    pub method_at: FxHashMap<u32, MethodId>,
    pub interned: FxHashMap<Vec<u16>, u32>,
    pub resolution_method: u32,
    /// SaveAll, RefsOnly and RefsAndArgs.
    pub callee_saves: [u32; 3],
    pub class_loader: u32,

    pub instrumentation: Instrumentation,
    /// The running thread: 0 for the main one, and one more for each that runs within it.
    pub thread: u32,
    /// The lowest stack address in use.
    pub sp: u32,
    pub activations: Vec<Activation>,
    pub interpreter: interpreter::Registers,
    /// References that the runtime itself keeps alive.
    pub handles: Vec<u32>,

    pub started: Instant,
    pub output: String,
    pub errors: String,
}

impl<'a> Vm<'a> {
    /// A runtime with nothing loaded.
    pub fn new(core: DexFile<'a>, class_path: &[DexFile<'a>], options: &'a Options) -> Self {
        Self {
            options,
            cpu: None,
            isa: Isa::Thumb2,
            memory: Memory::new(),
            libart: Libart::new(options.process),
            heap: Heap::new(IMAGE.start + oat_writer::ImageHeader::SIZE as u32),
            world: World::with_class_path(&[core], class_path).expect("the files are few"),
            oat: None,
            boot_code: None,
            is_stamped: false,
            caches: Vec::new(),
            classes: Vec::new(),
            filled_classes: 0,
            methods: Vec::new(),
            class_for: FxHashMap::default(),
            class_at: FxHashMap::default(),
            method_at: FxHashMap::default(),
            interned: FxHashMap::default(),
            resolution_method: 0,
            callee_saves: [0; 3],
            class_loader: 0,
            instrumentation: Instrumentation::default(),
            thread: 0,
            sp: STACK.end,
            activations: Vec::new(),
            interpreter: interpreter::Registers::default(),
            handles: Vec::new(),
            started: Instant::now(),
            output: String::new(),
            errors: String::new(),
        }
    }

    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// Maps the app's OAT data, and starts a processor for it.
    pub fn map_oat(&mut self, isa: Isa, data: &[u8], dex: OatDex<'a>) -> Run<()> {
        if data.len() > (APP_OAT.end - OAT_BASE) as usize {
            return Err(Check::Load.fails("the OAT file is too large for the simulator"));
        }
        self.memory.bytes_mut(OAT_BASE, data.len() as u32).copy_from_slice(data);
        // SAFETY: the memory is never replaced, and is dropped after the processor.
        let cpu = unsafe { Cpu::new(isa, &mut self.memory, self.options) };
        let cpu =
            cpu.map_err(|error| Check::Load.fails(format!("Unicorn does not start: {error:?}")))?;
        (self.cpu, self.isa, self.oat) = (Some(cpu), isa, Some(dex));
        Ok(())
    }

    fn start_thread(&mut self) -> Run<()> {
        let class = self.core_class("Ljava/lang/Thread;")?;
        let peer = self.invoke(self.method_named(class, "currentThread", "L")?, &[])? as u32;
        let fields = [
            (thread::CARD_TABLE, CARD_TABLE),
            (thread::STACK_END, STACK_END),
            (thread::SELF, THREAD),
            (thread::JNI_ENV, JNI_ENV),
            (thread::PEER, peer),
            (thread::THIN_LOCK_ID, THIN_LOCK_ID),
            (thread::TID, TID),
        ];
        let entrypoints = Entrypoint::ALL.iter().map(|&slot| (slot.offset(), trap(slot)));
        for (offset, value) in fields.into_iter().chain(entrypoints) {
            self.memory.set(THREAD, offset, value);
        }
        self.load_libart();
        self.answer_suspend_request();
        Ok(())
    }

    fn method_named(&self, class: ClassId, name: &str, shorty: &str) -> Run<MethodId> {
        let mut methods = self[class].methods.iter().copied();
        let found = methods
            .find(|&m| self[m].name == name.as_bytes() && self[m].shorty == shorty.as_bytes());
        found.ok_or_else(|| {
            Check::Load.fails(format!("{} has no method {name}", self[class].java_name()))
        })
    }

    /// Calls a method, by its machine code if it has any.
    pub fn invoke(&mut self, method: MethodId, arguments: &[u32]) -> Run<u64> {
        if self[method].flags.is_static() {
            let outer = self.handles.len();
            let words = arguments.iter().zip(self.methods[method.0].word_is_reference.iter());
            self.handles.extend(words.filter(|word| *word.1).map(|word| *word.0));
            let initialized = self.initialize(self[method].class);
            self.handles.truncate(outer);
            initialized?;
        }
        match &self[method].compiled {
            Some(code) => self.call_compiled(method, code.entry, arguments),
            None => self.interpret(method, arguments),
        }
    }

    /// Runs a `Runnable` to its end as another thread, while this one stands still.
    pub fn run_on_another_thread(&mut self, runnable: u32) -> Run<u64> {
        let interface = self.core_class("Ljava/lang/Runnable;")?;
        let run = self.method_named(interface, "run", "V")?;
        let run = self.dispatch(run, run, InvokeKind::Interface, runnable)?;
        self.switch_to_thread(self.thread + 1);
        let result = self.invoke(run, &[runnable]);
        self.switch_to_thread(self.thread - 1);
        result
    }

    fn switch_to_thread(&mut self, number: u32) {
        self.thread = number;
        self.memory.set(THREAD, thread::TID, TID + number);
    }

    /// Runs a class's `main`. Gives false, having printed its trace, if an exception escaped.
    pub fn run_main(&mut self, class: &str, arguments: &[String]) -> Run<bool> {
        self.class_loader = self.new_immortal("Ljava/lang/ClassLoader;")?;
        for _ in 1..self.world.dex_ids().len() {
            self.add_dex_cache("app")?;
        }
        self.start_thread()?;
        let found = self.find_class(format!("L{};", class.replace('.', "/")).as_bytes())?;
        let class = found.ok_or_else(|| Check::Load.fails(format!("cannot load class {class}")))?;
        let main = self.method_named(class, "main", "VL")?;
        if !self[main].flags.is_static() {
            return Err(Check::Load.fails("main is not static"));
        }
        let strings = self.core_class("[Ljava/lang/String;")?;
        let array = self.new_array(strings, arguments.len() as i32, Lifetime::Mortal)?;
        for (index, argument) in (0..).zip(arguments) {
            let string = self.new_text(argument)?;
            self.set_reference(self.element_address(array, strings, index), 0, string);
        }
        let completed = match self.invoke(main, &[array]) {
            Err(Stop::Throw(exception)) => {
                let throwable = self.core_class("Ljava/lang/Throwable;")?;
                self.invoke(self.method_named(throwable, "printStackTrace", "V")?, &[exception])?;
                false
            }
            result => result.map(|_| true)?,
        };
        // A last audit of the card marks.
        self.collect()?;
        Ok(completed)
    }
}
