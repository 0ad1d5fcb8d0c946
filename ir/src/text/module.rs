//! A text of several functions, with the classes and methods that they name.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::facts::{ClassFact, Dispatch, MethodFact};
use super::parse::{self, Line, Source};
use super::{Entity, Expected, Lexer, ParseError, Token};
use crate::verify::verify_guards;
use crate::{
    ClassId, ClassInfo, Function, Guess, InvokeKind, MethodId, MethodInfo, Op, Provenance, Shape,
    Stage, State, Type, Value, VerifyError, World, verify,
};

/// The most ancestors that a class may have, and the most overrides of a method.
const MAX_RELATIVES: usize = 256;

/// Text that is not a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModuleError {
    /// It does not parse.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// It has nothing to compile.
    #[error("the text has no function")]
    Empty,
    /// A bare carriage return has made it one line, and that a comment.
    #[error("the text has no function; a carriage return ends no line unless a line feed follows")]
    OneComment,
    /// A function breaks the IR's rules.
    #[error("the function at line {line}: {error}")]
    Invalid {
        /// Where the function starts.
        line: usize,
        /// What it breaks.
        error: VerifyError,
    },
    /// A frame state does not describe the frame of its function.
    #[error("the function at line {line}: {state} does not fit its operands or a debuggable frame")]
    FrameState {
        /// Where the function starts.
        line: usize,
        /// The state.
        state: State,
    },
    /// A call's operands or result are not those of its method.
    #[error("the function at line {line}: a call does not match the types of {method}")]
    Mismatch {
        /// Where the caller starts.
        line: usize,
        /// The callee.
        method: MethodId,
    },
}

/// The descriptor of a boot method's class, its name and its shorty.
type BootName = [String; 3];

struct Class {
    info: ClassInfo,
    /// Its superclasses and interfaces.
    ancestors: Vec<ClassId>,
}

struct Method {
    info: MethodInfo,
    /// The first method of the chain that it overrides, or itself.
    root: MethodId,
    /// Whether classes may override it without a word, so that only `dispatch` lines tell.
    is_open: bool,
    guess: Option<Guess>,
    name: Option<BootName>,
    /// Its position among the functions.
    body: Option<usize>,
    /// The types that its body reads its argument words at, and returns.
    arguments: Vec<(u16, Type)>,
    result: Option<Type>,
}

/// Verified functions read from text, and the [`World`] that their declarations describe.
#[derive(Default)]
pub struct Module {
    /// The functions, in the order of the text.
    pub functions: Vec<Function>,
    classes: FxHashMap<ClassId, Class>,
    methods: FxHashMap<MethodId, Method>,
    /// What each class declares for the root of a chain of overrides.
    implementations: FxHashMap<(ClassId, MethodId), MethodId>,
    /// For each such root, the methods that its calls may reach.
    kin: FxHashMap<MethodId, BTreeSet<MethodId>>,
    /// What the `dispatch` lines say.
    dispatches: FxHashMap<(MethodId, ClassId), MethodId>,
    call_counts: FxHashMap<u16, u32>,
    string_class: Option<ClassId>,
    object_init: u32,
}

impl std::str::FromStr for Module {
    type Err = ModuleError;

    fn from_str(text: &str) -> Result<Self, ModuleError> {
        let (mut module, mut source) = (Self::default(), Source::new(text));
        let (mut starts, mut guessed) = (Vec::new(), Vec::new());
        while let Some(mut line) = source.next() {
            let number = line.number;
            if let Some(class) = line.maybe() {
                module.declare_class(&mut line, class)?;
            } else if let Some(method) = line.maybe() {
                module.declare_method(&mut line, method)?;
                if let Some(Guess::SameFile(target)) = module.methods[&method].guess {
                    guessed.push((number, method, target));
                }
            } else if line.starts_with("dispatch") {
                module.declare_dispatch(&mut line)?;
            } else {
                let func = source.function(line)?;
                verify(&func, Stage::Java)
                    .map_err(|error| ModuleError::Invalid { line: number, error })?;
                module.add_function(number, func)?;
                starts.push(number);
            }
        }

        if module.functions.is_empty() {
            let has_bare_return = text.lines().any(|line| line.contains('\r'));
            return Err(if has_bare_return { ModuleError::OneComment } else { ModuleError::Empty });
        }
        for (line, method, target) in guessed {
            let root = module.methods.get(&target).ok_or_else(|| undefined(line, target))?.root;
            let named = &module.methods[&method];
            if named.is_open {
                module.add_target(line, method, target)?;
            } else if root != named.root {
                return Err(ModuleError::Mismatch { line, method: target });
            }
        }
        for (func, line) in module.functions.iter().zip(starts) {
            instructions(func).try_for_each(|inst| module.check_names(line, func, inst))?;
            verify_guards(func, &module).map_err(|error| ModuleError::Invalid { line, error })?;
        }
        Ok(module)
    }
}

fn undefined(line: usize, name: impl ToString) -> ParseError {
    ParseError::Undefined { line, name: name.to_string() }
}

fn instructions(func: &Function) -> impl Iterator<Item = Value> {
    func.blocks.values().flat_map(|block| block.insts.iter().copied())
}

/// Reads up to the closing quote.
fn read_boot_name(lexer: &mut Lexer<'_>) -> Result<BootName, Expected> {
    let expected = Expected::Kind("a descriptor, a name and a shorty, and then `\"`");
    let (quoted, rest) = lexer.0.split_once('"').ok_or(expected)?;
    let words = Vec::from_iter(quoted.split_whitespace().map(String::from));
    let name = words.try_into().map_err(|_| expected)?;
    lexer.0 = rest;
    Ok(name)
}

/// Whether a `frame_state` has an operand for each live register, and all are in the frame.
fn fits_frame(func: &Function, inst: Value) -> bool {
    let (state, args) = (func.frame_state(inst), func.args(inst));
    let live = state.live.iter().zip(args).map(|(&it, &arg)| u32::from(it) + func[arg].ty.words());
    let mut ends = live.chain(state.dead.iter().map(|dead| u32::from(dead.register) + 1));
    func.header.debuggable
        && state.live.len() == args.len()
        && ends.all(|end| end <= func.header.registers.into())
}

fn shorty_type(letter: u8) -> Type {
    match letter {
        b'V' => Type::Void,
        b'J' => Type::I64,
        b'F' => Type::F32,
        b'D' => Type::F64,
        b'L' => Type::Ref,
        _ => Type::I32,
    }
}

impl Module {
    /// Classes name only earlier ones, so there are no cycles.
    fn known_class(&self, line: &Line<'_>, class: ClassId) -> parse::Result<ClassId> {
        if self.classes.contains_key(&class) { Ok(class) } else { Err(line.undefined(class)) }
    }

    fn declare_class(&mut self, line: &mut Line<'_>, id: ClassId) -> parse::Result<()> {
        let info = ClassInfo {
            index: u16::try_from(id.as_u32()).ok(),
            address: None,
            parent: None,
            component: None,
            element: None,
            shape: Shape::Class,
            initialized: false,
            usual_position: 0,
            has_initializer: true,
            finalizable: false,
            provenance: Provenance::Fixed,
        };
        let mut class = Class { info, ancestors: Vec::new() };
        line.punctuation(':')?;
        while !line.is_done() {
            let info = &mut class.info;
            match line.expect("a fact about a class")? {
                fact @ (ClassFact::Parent(other) | ClassFact::Implements(other)) => {
                    let inherited = &self.classes[&self.known_class(line, other)?].ancestors;
                    class.ancestors.extend(inherited.iter().chain([&other]));
                    class.ancestors.sort_unstable();
                    class.ancestors.dedup();
                    if class.ancestors.len() > MAX_RELATIVES {
                        return Err(line.too_large(format!("ancestors of {id}")));
                    }
                    if fact == ClassFact::Parent(other) {
                        info.parent = Some(other);
                    }
                }
                ClassFact::Component(of) => info.component = Some(self.known_class(line, of)?),
                ClassFact::Element(width) => info.element = Some(width),
                ClassFact::Address(address) => info.address = Some(address),
                ClassFact::Shape(shape) => info.shape = shape,
                ClassFact::Initialized => info.initialized = true,
                ClassFact::Silent => info.has_initializer = false,
                ClassFact::UsualPosition(position) => info.usual_position = position,
                ClassFact::Replaceable => info.provenance = Provenance::Guardable,
                ClassFact::Finalizable => info.finalizable = true,
                ClassFact::Unguardable => info.provenance = Provenance::Unguardable,
                ClassFact::Index(index) => info.index = Some(index),
                ClassFact::NoIndex => info.index = None,
                ClassFact::String => self.string_class = Some(id),
            }
        }
        self.classes.insert(id, class).map_or(Ok(()), |_| Err(line.redefined(id)))
    }

    fn declare_method(&mut self, line: &mut Line<'_>, id: MethodId) -> parse::Result<()> {
        line.punctuation(':')?;
        let class = line.expect("the method's class")?;
        let mut info = MethodInfo {
            class: self.known_class(line, class)?,
            named_class: class,
            address: None,
            vtable_index: 0,
            other_file: false,
            stock_code: false,
            is_linkable: false,
            is_final: false,
            calls: true,
            size: 0,
        };
        let (mut root, mut is_open, mut guess, mut name) = (id, false, None, None);
        while !line.is_done() {
            if line.eat('"') {
                name = Some(line.expect_with(read_boot_name)?);
                continue;
            }
            match line.expect("a fact about a method")? {
                MethodFact::Address(address) => info.address = Some(address),
                MethodFact::Vtable(index) => info.vtable_index = index,
                MethodFact::Overrides(other) => {
                    root = self.methods.get(&other).ok_or_else(|| line.undefined(other))?.root;
                }
                MethodFact::Boot => (info.other_file, info.stock_code) = (true, true),
                MethodFact::Linkable => info.is_linkable = true,
                MethodFact::OtherFile => info.other_file = true,
                MethodFact::NamedIn(class) => info.named_class = self.known_class(line, class)?,
                MethodFact::Open => is_open = true,
                MethodFact::Leaf => info.calls = false,
                MethodFact::Size(units) => info.size = units,
                MethodFact::Final => info.is_final = true,
                MethodFact::SameFile(target) => guess = Some(Guess::SameFile(target)),
                MethodFact::Likely(class) => {
                    let class = self.known_class(line, class)?;
                    guess = Some(match guess {
                        Some(Guess::Classes(first, _)) => Guess::Classes(first, Some(class)),
                        _ => Guess::Classes(class, None),
                    });
                }
            }
        }
        let is_object_init =
            |[class, name, _]: &BootName| class == "Ljava/lang/Object;" && name == "<init>";
        if name.as_ref().is_some_and(is_object_init) {
            self.object_init = info.address.unwrap_or(0);
        }
        let kin = self.kin.entry(root).or_default();
        if kin.len() > MAX_RELATIVES {
            return Err(line.too_large(format!("overrides of {root}")));
        }
        kin.insert(id);
        self.implementations.insert((class, root), id);
        let method = Method {
            info,
            root,
            is_open,
            guess,
            name,
            body: None,
            arguments: Vec::new(),
            result: None,
        };
        self.methods.insert(id, method).map_or(Ok(()), |_| Err(line.redefined(id)))
    }

    fn declare_dispatch(&mut self, line: &mut Line<'_>) -> parse::Result<()> {
        let Dispatch::Reaches(named, class, target) = line.expect("a dispatch")?;
        self.dispatches.insert((named, self.known_class(line, class)?), target);
        self.add_target(line.number, named, target)?;
        line.finish()
    }

    /// Notes that a call of `named` may reach `target`, so that it must fit that too.
    fn add_target(&mut self, line: usize, named: MethodId, target: MethodId) -> parse::Result<()> {
        let root = self.methods.get(&named).ok_or_else(|| undefined(line, named))?.root;
        self.methods.get(&target).ok_or_else(|| undefined(line, target))?;
        self.kin.entry(root).or_default().insert(target);
        Ok(())
    }

    fn add_function(&mut self, line: usize, func: Function) -> parse::Result<()> {
        for inst in instructions(&func) {
            if let Op::Invoke(_, index, _) = func[inst].op {
                *self.call_counts.entry(index).or_default() += 1;
            }
        }
        if let Some(id) = func.header.method {
            let method = self.methods.get_mut(&id).ok_or_else(|| undefined(line, id))?;
            if method.body.replace(self.functions.len()).is_some() {
                return Err(ParseError::Redefined { line, name: id.to_string() });
            }
            if method.info.size == 0 {
                let is_call = |inst: Value| {
                    matches!(func[inst].op, Op::Invoke(..) | Op::InvokeUnresolved(..))
                };
                method.info.size = instructions(&func).count() as u32;
                method.info.calls = instructions(&func).any(is_call);
            }
            let exit = instructions(&func).find(|&inst| func[inst].op == Op::Return);
            method.result =
                exit.map(|exit| func.args(exit).first().map_or(Type::Void, |&v| func[v].ty));
            method.arguments.extend(func.insts.values().filter_map(|inst| match inst.op {
                Op::Argument(word @ 1..) => Some((word, inst.ty)),
                _ => None,
            }));
        }
        self.functions.push(func);
        Ok(())
    }

    /// Checks that what an instruction names is declared, and that a call fits each of its targets.
    fn check_names(&self, line: usize, func: &Function, inst: Value) -> Result<(), ModuleError> {
        let mut missing = None;
        // A region's class only tells fields apart, and needs no declaration.
        if !matches!(func[inst].op, Op::Load(..) | Op::Store(..)) {
            func[inst].op.for_each_entity(&mut |entity| match entity {
                Entity::Class(class) if !self.classes.contains_key(&class) => missing = Some(class),
                _ => {}
            });
        }
        if let Some(class) = missing {
            return Err(undefined(line, class).into());
        }
        match func[inst].op {
            Op::Invoke(kind, _, named) | Op::Retry(kind, _, named, _) => {
                let root = self.methods.get(&named).ok_or_else(|| undefined(line, named))?.root;
                let misfit = self.kin[&root].iter().find(|&id| !self.fits(func, inst, kind, id));
                misfit.map_or(Ok(()), |&method| Err(ModuleError::Mismatch { line, method }))
            }
            Op::FrameState(state) if !fits_frame(func, inst) => {
                Err(ModuleError::FrameState { line, state })
            }
            _ => Ok(()),
        }
    }

    fn fits(&self, func: &Function, call: Value, kind: InvokeKind, id: &MethodId) -> bool {
        let method = &self.methods[id];
        let types = func.args(call).iter().map(|&arg| func[arg].ty);
        let words: Vec<Type> = types
            .clone()
            .flat_map(|ty| [ty, Type::Void].into_iter().take(ty.words() as usize))
            .collect();
        let fits_name = |[_, _, shorty]: &BootName| {
            let explicit = types.skip(usize::from(kind != InvokeKind::Static));
            std::iter::once(func[call].ty).chain(explicit).eq(shorty.bytes().map(shorty_type))
        };
        let fits_body = |body: usize| {
            let header = self.functions[body].header;
            let passes = |&(word, ty): &(u16, Type)| words.get(usize::from(word) - 1) == Some(&ty);
            usize::from(header.ins) == words.len()
                && header.has_receiver == (kind != InvokeKind::Static)
                && method.result.is_none_or(|ty| ty == func[call].ty)
                && method.arguments.iter().all(passes)
        };
        method.name.as_ref().is_none_or(fits_name) && method.body.is_none_or(fits_body)
    }
}

impl World for Module {
    fn class(&self, class: ClassId) -> ClassInfo {
        self.classes[&class].info
    }

    fn method(&self, method: MethodId) -> MethodInfo {
        self.methods[&method].info
    }

    fn boot_name(&self, method: MethodId) -> Option<[&[u8]; 3]> {
        Some(self.methods[&method].name.as_ref()?.each_ref().map(|part| part.as_bytes()))
    }

    fn is_subtype(&self, class: ClassId, ancestor: ClassId) -> bool {
        class == ancestor || self.classes[&class].ancestors.binary_search(&ancestor).is_ok()
    }

    fn dispatch(&self, method: MethodId, class: ClassId) -> Option<MethodId> {
        let Method { root, is_open, .. } = self.methods[&method];
        let stated = self.dispatches.get(&(method, class)).copied();
        if stated.is_some() || is_open {
            return stated;
        }
        std::iter::successors(Some(class), |&class| self.class(class).parent)
            .find_map(|class| self.implementations.get(&(class, root)).copied())
    }

    fn guess(&self, method: MethodId) -> Option<Guess> {
        self.methods[&method].guess
    }

    fn call_count(&self, index: u16) -> u32 {
        self.call_counts.get(&index).copied().unwrap_or(0)
    }

    fn string_class(&self) -> Option<ClassId> {
        self.string_class
    }

    fn object_init(&self) -> u32 {
        self.object_init
    }

    fn build(&self, method: MethodId, function: &mut Function) -> bool {
        self.methods[&method].body.map(|body| function.clone_from(&self.functions[body])).is_some()
    }
}
