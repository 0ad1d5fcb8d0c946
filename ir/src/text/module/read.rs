//! Reads a module's declarations and functions.

use super::{BootName, Class, Method, Module, ModuleError, instructions, undefined};
use crate::text::facts::{ClassFact, Dispatch, MethodFact};
use crate::text::parse::{self, Line, Source};
use crate::text::{Expected, Lexer};
use crate::verify::verify_guards;
use crate::{
    ClassId, ClassInfo, Function, Guess, MethodId, MethodInfo, Op, ParseError, Provenance, Shape,
    Stage, Type, Value, verify,
};

/// The most ancestors that a class may have, and the most overrides of a method.
const MAX_RELATIVES: usize = 256;

impl std::str::FromStr for Module {
    type Err = ModuleError;

    fn from_str(text: &str) -> Result<Self, ModuleError> {
        let (module, starts) = Self::read(text)?;
        for (func, line) in module.functions.iter().zip(starts) {
            verify_guards(func, &module).map_err(|error| ModuleError::Invalid { line, error })?;
        }
        Ok(module)
    }
}

impl Module {
    /// Reads functions that passes have worked on. Those may have folded the type test that makes
    /// an access safe, so unlike `parse` this does not look for it.
    pub fn parse_optimized(text: &str) -> Result<Self, ModuleError> {
        Ok(Self::read(text)?.0)
    }

    /// Also returns the line at which each function starts.
    fn read(text: &str) -> Result<(Self, Vec<usize>), ModuleError> {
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
        for (func, &line) in module.functions.iter().zip(&starts) {
            module.check(line, func)?;
        }
        Ok((module, starts))
    }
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
}
