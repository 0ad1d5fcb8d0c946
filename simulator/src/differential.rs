//! Compares compiled code with the interpreter, on random programs or any other.

use std::fmt;

use frontend_dex::dex::DexFile;
use frontend_dex::link::World;
use frontend_dex::verify::{Verdict, Verifier};
use oatmill::{Compiler, Filter, Isa, Pass, Passes};

use crate::{Fault, Options, Tool};

/// One way to compile and run, always with the IR's verifier and regalloc2's checker on.
#[derive(Clone, Copy, Debug)]
pub struct Build {
    /// The processor.
    pub isa: Isa,
    /// The optimisations.
    pub passes: Passes,
    /// Which methods get code.
    pub filter: Filter,
    /// Whether Thumb2 code may use `sdiv`.
    pub hardware_divide: bool,
    /// Whether null and stack checks are left to faults.
    pub implicit_checks: bool,
    /// Whether every method and call site counts as hot.
    pub all_hot: bool,
    /// Whether the code is debuggable.
    pub debuggable: bool,
    /// The tool that watches the run.
    pub tool: Option<Tool>,
    /// Whether the run collects at every safepoint.
    pub collect: bool,
}

/// Prints as the options of `oatmill compile`, then that of `oatmill-sim run`.
impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--backend={}", self.isa.name())?;
        if self.passes == Passes::NONE {
            write!(f, " -O0")?;
        } else {
            let mut disabled = Pass::ALL.iter().filter(|&&pass| !self.passes.has(pass));
            disabled.try_for_each(|pass| write!(f, " --disable-pass={pass}"))?;
        }
        if self.filter != Filter::default() {
            write!(f, " --compiler-filter={}", format!("{:?}", self.filter).to_lowercase())?;
        }
        if self.implicit_checks {
            write!(f, " --implicit-checks")?;
        }
        if self.all_hot {
            write!(f, " --all-hot")?;
        }
        if self.hardware_divide {
            write!(f, " --cpu-features=div")?;
        }
        if self.debuggable {
            write!(f, " --debuggable")?;
        }
        if let Some(tool) = self.tool {
            write!(f, " (--tool={})", format!("{tool:?}").to_lowercase())?;
        }
        if self.collect { write!(f, " (--collect)") } else { Ok(()) }
    }
}

impl Build {
    /// The compiler's defaults.
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            passes: Passes::ALL,
            filter: Filter::default(),
            hardware_divide: false,
            implicit_checks: false,
            all_hot: false,
            debuggable: false,
            tool: None,
            collect: false,
        }
    }

    /// The builds to try on the program with this seed: none and all of the passes, a rarer
    /// choice of options, and a debuggable one.
    pub fn for_seed(isa: Isa, seed: u64) -> impl Iterator<Item = Self> {
        let usual = Self { collect: !seed.is_multiple_of(4), ..Self::new(isa) };
        let dropped = Pass::ALL[seed as usize / 8 % Pass::ALL.len()];
        let rare = match seed % 8 {
            1 => Self { hardware_divide: isa == Isa::Thumb2, filter: Filter::Everything, ..usual },
            3 => Self { filter: Filter::Space, ..usual },
            5 => Self { passes: Passes::ALL.with(dropped, false), ..usual },
            2 | 6 => Self { implicit_checks: true, ..usual },
            7 => Self { all_hot: true, tool: Some(Tool::Trace), ..usual },
            _ => Self { all_hot: true, ..usual },
        };
        // Each kind of build takes its turn under the debugger.
        let builds = [Self { passes: Passes::NONE, ..usual }, usual, rare];
        let debugged = builds[seed as usize % builds.len()];
        builds.into_iter().chain([Self {
            debuggable: true,
            tool: Some(Tool::Debugger),
            ..debugged
        }])
    }

    pub(crate) fn compiler_options(self) -> oatmill::Options {
        oatmill::Options {
            isa: self.isa,
            cpu_features: self.hardware_divide.then(|| "div".into()).into_iter().collect(),
            passes: self.passes,
            filter: self.filter,
            implicit_checks: self.implicit_checks,
            all_hot: self.all_hot,
            debuggable: self.debuggable,
            check: true,
            ..oatmill::Options::default()
        }
    }

    /// Compiles a dex file against the built-in core library. Every method must get its code.
    pub fn compile(self, dex: &DexFile<'_>) -> Result<Vec<u8>, Failure> {
        let options = self.compiler_options();
        let image = oatmill::built_in_image();
        let mut compiled = Compiler::new(&image, options)?.compile(dex, &|_| ())?;
        match compiled.report.failures.pop() {
            Some(oatmill::Failure { method, reason }) => Err(Failure::NoCode { method, reason }),
            None => Ok(compiled.link("/data/app/app.dex", dex.checksum())?.to_vec()),
        }
    }

    /// Compiles a program, runs `Main`, and checks its output.
    pub fn check(self, dex: &DexFile<'_>, expected: &str) -> Result<(), Failure> {
        self.check_file(&self.compile(dex)?, expected)
    }

    /// Runs `Main` in a file of this build, and checks its output.
    pub fn check_file(self, oat: &[u8], expected: &str) -> Result<(), Failure> {
        self.check_patched(oat, None, expected)
    }

    /// Like [`Self::check_file`], with a dex file before the app on the class path.
    pub fn check_patched(
        self,
        oat: &[u8],
        patch: Option<Vec<u8>>,
        expected: &str,
    ) -> Result<(), Failure> {
        let options = Options {
            patch,
            collect_at_every_safepoint: self.collect,
            hardware_divide: self.hardware_divide,
            tool: self.tool,
            ..Options::default()
        };
        let outcome = crate::run_oat(oat, &options)?;
        if let Some(method) = outcome.interpreted.into_iter().next() {
            return Err(Failure::NoCode { method, reason: "it ran in the interpreter".into() });
        }
        let lines =
            |text: &str| Vec::from_iter(text.lines().chain(["nothing more"]).map(String::from));
        let mut pairs = lines(&(outcome.output + &outcome.errors)).into_iter().zip(lines(expected));
        match pairs.find(|(found, expected)| found != expected) {
            Some((found, expected)) => Err(Failure::Output { found, expected }),
            None => Ok(()),
        }
    }

    /// Cuts down a random program's text, while this build fails on it in the same way.
    pub fn shrink(self, source: &str, failure: &Failure) -> String {
        dex_builder::random::shrink(source, |candidate| {
            let again =
                Reference::of(candidate).ok().and_then(|reference| reference.check(self).err());
            again.is_some_and(|again| again.resembles(failure))
        })
    }
}

/// How a program fails.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants and their fields")]
pub enum Failure {
    #[error("the program is not valid: {0}")]
    Invalid(String),
    #[error(transparent)]
    Compiler(#[from] oatmill::Error),
    #[error("{method} has no code: {reason}")]
    NoCode { method: String, reason: String },
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error("printed `{found}` for `{expected}`")]
    Output { found: String, expected: String },
}

impl Failure {
    fn resembles(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Fault(a), Self::Fault(b)) => a.check == b.check,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

/// A valid program, and what the interpreter prints for it.
pub struct Reference {
    /// The dex file.
    pub dex: Vec<u8>,
    /// The dex file that comes before it on the class path, if any.
    pub patch: Option<Vec<u8>>,
    /// The output of `Main`.
    pub output: String,
}

impl Reference {
    /// Assembles, verifies and interprets a program's text.
    pub fn of(source: &str) -> Result<Self, Failure> {
        let invalid = |error: &dyn fmt::Display| Failure::Invalid(error.to_string());
        let (app, patch) = dex_builder::random::split(source);
        let assemble = |text| dex_builder::assemble(text).map_err(|error| invalid(&error));
        let (bytes, patch) = (assemble(app)?, patch.map(assemble).transpose()?);
        let dex = DexFile::parse(&bytes).map_err(|error| invalid(&error))?;
        let core = DexFile::parse_trusted(core_library::DEX).map_err(|error| invalid(&error))?;
        let (world, mut verifier) = (World::new(&[core], dex), Verifier::new());
        let mut methods =
            dex.class_defs().flat_map(|def| &world.definition(world.current(), def).methods);
        if let Some(method) =
            methods.find(|method| verifier.verify(&world, method) != Verdict::Verified)
        {
            return Err(invalid(&format_args!(
                "{} fails verification",
                world.java_method(method.id)
            )));
        }
        let outcome =
            crate::interpret(&bytes, &Options { patch: patch.clone(), ..Options::default() })?;
        if !outcome.completed {
            return Err(invalid(&outcome.errors));
        }
        Ok(Self { output: outcome.output, dex: bytes, patch })
    }

    /// Checks a build against the interpreter.
    pub fn check(&self, build: Build) -> Result<(), Failure> {
        let oat =
            build.compile(&DexFile::parse_trusted(&self.dex).expect("it was parsed before"))?;
        build.check_patched(&oat, self.patch.clone(), &self.output)
    }
}
