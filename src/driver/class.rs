//! Which methods of a class get code, and what becomes of the others.

use backends::StubId;
use frontend_dex::dex::ClassDefIdx;
use frontend_dex::edit::{self, Edit};
use frontend_dex::link::{Class, Method, MethodId, World};
use frontend_dex::ssa::References;
use frontend_dex::verify::Verdict;
use oat_writer::MethodInput;

use super::{Failure, Filter, Report, Stage, Wanted, Worker};

/// The methods of one class, and what compiling them has left to do.
pub(super) struct ClassOutcome {
    pub def: ClassDefIdx,
    /// A method that waits for outlining is `Omitted` so far.
    pub methods: Vec<MethodInput<StubId>>,
    pub edits: Vec<(MethodId, Edit)>,
    /// The parts of a [`Report`] that a class has.
    compiled: usize,
    bytecode_bytes: usize,
    references: References,
    failures: Vec<Failure>,
}

impl ClassOutcome {
    /// Drops the code of a class that must never run, and yields its report.
    pub fn reject(&mut self) -> Report {
        self.methods.fill_with(|| MethodInput::NoCode("the class fails verification".into()));
        self.edits.clear();
        Report { rejected_classes: 1, ..Report::default() }
    }

    /// The report of a class that keeps its code.
    pub fn accept(&mut self) -> Report {
        let Self { compiled: methods, bytecode_bytes, references, .. } = *self;
        let failures = std::mem::take(&mut self.failures);
        Report { methods, bytecode_bytes, references, failures, ..Report::default() }
    }
}

/// What takes the place of a method's code, if it is not to be compiled.
fn exclusion(method: &Method, filter: Filter) -> Option<MethodInput<StubId>> {
    if method.flags.is_native() {
        None
    } else if method.code_offset == 0 {
        Some(MethodInput::Omitted)
    } else if filter == Filter::InterpretOnly {
        Some(MethodInput::NoCode("the compiler filter is interpret-only".into()))
    } else if filter < Filter::Everything && method.flags.is_class_initializer() {
        Some(MethodInput::NoCode("a class initialiser runs only once".into()))
    } else {
        None
    }
}

/// Says why a class will be slower to load than others, or will not load.
fn log_verdict(world: &World<'_>, class: &Class, verdict: Verdict) {
    let name = world.java_class(class.id);
    match (verdict, class.error) {
        (Verdict::Hard, _) => log::debug!("{name} fails verification"),
        (_, Some(error)) => {
            log::debug!("{name} does not link: {}", world.describe_error(class, error))
        }
        (Verdict::Soft, None) => log::debug!("{name} is left to the device's verifier"),
        (Verdict::Verified, None) => {}
    }
}

impl<'u> Worker<'u> {
    /// Verifies a class of the current file, and compiles its methods.
    pub(super) fn compile_class(&mut self, def: ClassDefIdx, wanted: Wanted<'_>) -> ClassOutcome {
        let world = self.unit.world;
        let class: &Class = world.definition(world.current(), def);
        let mut outcome = ClassOutcome {
            def,
            methods: Vec::with_capacity(class.methods.len()),
            edits: Vec::new(),
            compiled: 0,
            bytecode_bytes: 0,
            references: References::default(),
            failures: Vec::new(),
        };
        if world.is_hidden(class) {
            log::debug!("{} gets no code: another class has its name", world.java_class(class.id));
            let hidden = MethodInput::NoCode("another class has this name".into());
            outcome.methods.resize(class.methods.len(), hidden);
            return outcome;
        }
        // A boot class's status is not ours to decide, so each of its methods stands alone.
        let is_boot = world.is_boot(class.id);
        let mut verdict = Verdict::Verified;
        for method in &class.methods {
            if !is_boot || wanted(method.idx) {
                verdict = verdict.max(self.verifier.verify(world, method));
                self.stopwatch.lap(Stage::Verify);
            }
            let is_rejected = verdict == Verdict::Hard && !is_boot;
            let compiled_before = outcome.compiled;
            let input = match exclusion(method, self.unit.compiler.options.filter) {
                Some(input) => input,
                None if is_rejected || !wanted(method.idx) => MethodInput::Omitted,
                None => self.compile_into(method, &mut outcome),
            };
            if outcome.compiled == compiled_before && edit::needs_barrier(class, method) {
                outcome.edits.push((method.id, Edit::Barrier));
            }
            if let MethodInput::NoCode(reason) = &input {
                log::debug!("{} gets no code: {reason}", world.java_method(method.id));
            }
            outcome.methods.push(input);
        }
        log_verdict(world, class, verdict);
        self.unit.verdicts.record(def, verdict);
        outcome
    }

    /// Compiles the method that the verifier has seen last, and notes in `outcome` how that went.
    fn compile_into(
        &mut self,
        method: &'u Method,
        outcome: &mut ClassOutcome,
    ) -> MethodInput<StubId> {
        let world = self.unit.world;
        match self.try_compile(outcome.def, method) {
            Ok(finished) => {
                let (name, references) = (world.java_method(method.id), finished.references);
                log::trace!("{name} is compiled; unresolved references: {}", references.unresolved);
                if finished.extra_registers > 0 {
                    log::debug!(
                        "{name} gets {} more registers for its roots",
                        finished.extra_registers
                    );
                    outcome.edits.push((method.id, Edit::Widen(finished.extra_registers)));
                }
                outcome.compiled += 1;
                outcome.bytecode_bytes += world.code(method).map_or(0, |code| 2 * code.units.len());
                outcome.references += finished.references;
                finished.code.map_or(MethodInput::Omitted, MethodInput::Compiled)
            }
            Err(error) => {
                let (method, reason) =
                    (world.java_method(method.id).to_string(), error.to_string());
                outcome.failures.push(Failure { method, reason: reason.clone() });
                MethodInput::NoCode(reason.into())
            }
        }
    }
}
