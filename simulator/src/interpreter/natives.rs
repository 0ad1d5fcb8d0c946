//! The core library's native methods.

use std::fmt::{Display, LowerExp};
use std::io::Write;

use art_abi::layout::class;
use frontend_dex::dex::names;

use super::arithmetic::{Bits, wide};
use crate::classes::MethodId;
use crate::fault::{Check, Run};
use crate::heap::Lifetime;
use crate::vm::Vm;

/// Takes the argument words, and gives the result's bits.
pub type Native = fn(&mut Vm, &[u32]) -> Run<u64>;

fn long(words: &[u32]) -> i64 {
    i64::of(wide(words[0], words[1]))
}

fn double(words: &[u32]) -> f64 {
    f64::of(wide(words[0], words[1]))
}

fn string(vm: &mut Vm, text: impl Display) -> Run<u64> {
    vm.new_text(&text.to_string()).map(Bits::bits)
}

fn dex_string(vm: &mut Vm, text: &[u8]) -> Run<u64> {
    vm.intern(names::utf16(text).collect()).map(Bits::bits)
}

/// The implementation of the method with this name, in the class with this simple name.
fn native(class: &str, name: &str) -> Option<Native> {
    Some(match (class, name) {
        ("Object", "internalClone") => |vm, a| vm.clone_object(a[0]).map(Bits::bits),
        ("Object", "notify") => |vm, a| vm.require_lock(a[0]).map(|()| 0),
        ("Thread", "holdsLock") => |vm, a| vm.holds_lock(a[0]).map(u64::from),
        ("Class", "getName") => class_name,
        ("Class", "isAssignableFrom") => |vm, a| {
            let other = present(vm, a[1])?;
            Ok(vm.is_assignable(vm.class_from(other)?, vm.class_from(a[0])?).into())
        },
        ("Array", "newInstance") => |vm, a| {
            let component = present(vm, a[0])?;
            let class = vm.array_of(vm.class_from(component)?)?;
            vm.new_array(class, a[1] as i32, Lifetime::Mortal).map(Bits::bits)
        },
        ("FinalizerReference", "add") => |vm, a| {
            vm.heap.finalizable.push(a[0]);
            Ok(0)
        },
        ("String", "compareTo") => |vm, a| {
            let other = present(vm, a[1])?;
            vm.compare_strings(a[0], other).map(Bits::bits)
        },
        ("String", "fastIndexOf") => |vm, a| vm.index_of(a[0], a[1], a[2] as i32).map(Bits::bits),
        ("String", "intern") => |vm, a| {
            let units = vm.units(a[0])?.collect();
            vm.intern(units).map(Bits::bits)
        },
        ("PrintStream", "write") => write,
        ("System", "arraycopy") => array_copy,
        ("System", "collect") => |vm, _| vm.collect().map(|()| 0),
        ("System", "identityHashCode") => |_, a| Ok(a[0].bits()),
        ("System", "nanoTime") => |vm, _| Ok(vm.started.elapsed().as_nanos() as u64),
        ("System", "nextToFinalize") => |vm, _| Ok(vm.heap.to_finalize.pop().unwrap_or(0).bits()),
        ("Throwable", "captureStack") => |vm, _| vm.capture_stack().map(Bits::bits),
        ("Throwable", "classOf") => |vm, a| Ok(vm[vm[vm.method_from(a[0])?].class].address.bits()),
        ("Throwable", "nameOf") => |vm, a| dex_string(vm, vm[vm.method_from(a[0])?].name),
        ("Throwable", "fileOf") => |vm, a| {
            let method = vm.method_from(a[0])?;
            let (dex, definition) = (vm.dex_of(method), vm[vm[method].class].definition);
            let file = definition.and_then(|(_, index)| dex.class_def(index).source_file);
            file.map_or(Ok(0), |file| dex_string(vm, dex.string(file)))
        },
        ("Throwable", "lineOf") => |vm, a| {
            let method = vm.method_from(a[0])?;
            let line = vm[method].code.and_then(|code| vm.dex_of(method).line_at(&code, a[1]));
            Ok(line.unwrap_or(u32::MAX).bits())
        },
        ("Long", "bitCount") => |_, a| Ok(long(a).count_ones().bits()),
        ("Long", "numberOfLeadingZeros") => |_, a| Ok(long(a).leading_zeros().bits()),
        ("Long", "reverse") => |_, a| Ok(long(a).reverse_bits().bits()),
        ("Long", "reverseBytes") => |_, a| Ok(long(a).swap_bytes().bits()),
        ("Long", "toHexString") => |vm, a| string(vm, format_args!("{:x}", long(a))),
        ("Long", "toString") => |vm, a| string(vm, long(a)),
        ("Long", "parseLong") => |vm, a| {
            let text = if a[0] == 0 { "null".into() } else { vm.text(a[0])? };
            text.parse().map(i64::bits).map_err(|_| vm.throw("NumberFormatException", text))
        },
        ("Float", "floatToRawIntBits" | "intBitsToFloat") => |_, a| Ok(a[0].bits()),
        ("Float", "toString") => |vm, a| string(vm, decimal(f32::from_bits(a[0]))),
        ("Double", "doubleToRawLongBits" | "longBitsToDouble") => |_, a| Ok(long(a).bits()),
        ("Double", "toString") => |vm, a| string(vm, decimal(double(a))),
        ("Math", "ceil") => |_, a| Ok(double(a).ceil().bits()),
        ("Math", "cos") => |_, a| Ok(double(a).cos().bits()),
        ("Math", "exp") => |_, a| Ok(double(a).exp().bits()),
        ("Math", "floor") => |_, a| Ok(double(a).floor().bits()),
        ("Math", "log") => |_, a| Ok(double(a).ln().bits()),
        ("Math", "pow") => |_, a| Ok(double(a).powf(double(&a[2..])).bits()),
        ("Math", "rint") => |_, a| Ok(double(a).round_ties_even().bits()),
        ("Math", "sin") => |_, a| Ok(double(a).sin().bits()),
        ("Math", "sqrt") => |_, a| Ok(double(a).sqrt().bits()),
        ("Unsafe", "getInt" | "getObject") => |vm, a| Ok(vm.memory.load(a[1] + a[2], 4)),
        ("Unsafe", "getLong") => |vm, a| Ok(vm.memory.load(a[1] + a[2], 8)),
        ("Unsafe", "putInt" | "putLong") => |vm, a| {
            (0..)
                .step_by(4)
                .zip(&a[4..])
                .for_each(|(at, &word)| vm.memory.set(a[1] + a[2], at, word));
            Ok(0)
        },
        ("Unsafe", "putObject") => |vm, a| {
            vm.set_reference(a[1], a[2] as i32, a[4]);
            Ok(0)
        },
        _ => return None,
    })
}

impl Vm<'_> {
    /// Calls a native or abstract method.
    pub fn call_without_code(&mut self, method: MethodId, arguments: &[u32]) -> Run<u64> {
        if !self[method].flags.is_native() {
            return Err(self.throw("AbstractMethodError", self.name(method)));
        }
        if self[method].native.is_none() && self[self[method].class].is_boot {
            let (class, name) =
                (self[self[method].class].java_name(), names::text(self[method].name));
            self[method].native =
                native(class.rsplit('.').next().unwrap_or(&class), &name.to_string());
        }
        match self[method].native {
            Some(native) => native(self, arguments),
            None => self.call_app_native(method, arguments),
        }
    }

    /// An app has no C here. Its native method `f` runs the method `c_f` of the same class and
    /// signature, and a static `runOnAnotherThread(Runnable)` does what it says.
    fn call_app_native(&mut self, method: MethodId, arguments: &[u32]) -> Run<u64> {
        let native = &self[method];
        if let (b"runOnAnotherThread", &[runnable]) = (native.name, arguments) {
            return self.run_on_another_thread(runnable);
        }
        let twin = self[native.class].methods.iter().copied().find(|&twin| {
            self[twin].name.strip_prefix(b"c_") == Some(native.name)
                && self[twin].shorty == native.shorty
        });
        match twin {
            Some(twin) => self.invoke(twin, arguments),
            None => Err(self.throw("UnsatisfiedLinkError", self.name(method))),
        }
    }
}

fn present(vm: &mut Vm, argument: u32) -> Run<u32> {
    if argument == 0 {
        Err(vm.throw("NullPointerException", "null argument"))
    } else {
        Ok(argument)
    }
}

fn class_name(vm: &mut Vm, arguments: &[u32]) -> Run<u64> {
    let this = arguments[0];
    if vm.memory.get(this, class::NAME) == 0 {
        let class = &vm[vm.class_from(this)?];
        let name = match class.component {
            Some(_) => names::text(&class.descriptor).to_string().replace('/', "."),
            None => class.java_name(),
        };
        let name = vm.intern(name.encode_utf16().collect())?;
        vm.memory.set(this, class::NAME, name);
    }
    Ok(vm.memory.get(this, class::NAME).bits())
}

fn write(vm: &mut Vm, arguments: &[u32]) -> Run<u64> {
    let text = vm.text(arguments[1])?;
    let written = match arguments[0] {
        1 if vm.options.echo => std::io::stdout().write_all(text.as_bytes()),
        _ if vm.options.echo => std::io::stderr().write_all(text.as_bytes()),
        descriptor => {
            if descriptor == 1 { &mut vm.output } else { &mut vm.errors }.push_str(&text);
            Ok(())
        }
    };
    written.map(|()| 0).map_err(|error| Check::Load.fails(format!("cannot print: {error}")))
}

fn array_copy(vm: &mut Vm, arguments: &[u32]) -> Run<u64> {
    let (from, to) = (present(vm, arguments[0])?, present(vm, arguments[2])?);
    let [start, at, count] = [1, 3, 4].map(|i| arguments[i]);
    let (from_class, to_class) = (vm.class_of(from)?, vm.class_of(to)?);
    if vm[from_class].component.is_none() || vm[to_class].component.is_none() {
        return Err(vm.throw("ArrayStoreException", "not an array"));
    }
    let exceeds = |first: u32, array| u64::from(first) + u64::from(count) > vm.length(array).into();
    if exceeds(start, from) || exceeds(at, to) {
        let [start, at, count] = [start, at, count].map(|word| word as i32);
        let message = format!(
            "src.length={} srcPos={start} dst.length={} dstPos={at} length={count}",
            vm.length(from),
            vm.length(to)
        );
        return Err(vm.throw("ArrayIndexOutOfBoundsException", message));
    }
    if from_class != to_class && !(vm.holds_references(from_class) && vm.holds_references(to_class))
    {
        return Err(vm.throw("ArrayStoreException", "incompatible types"));
    }
    let (from, to) =
        (vm.element_address(from, from_class, start), vm.element_address(to, to_class, at));
    if vm.is_assignable(from_class, to_class) {
        vm.copy_fields(from, to, count * vm[to_class].element_width());
        return Ok(0);
    }
    for offset in (0..4 * count as i32).step_by(4) {
        let element = vm.memory.get(from, offset);
        if element != 0 {
            vm.check_store(element, to_class)?;
        }
        vm.set_reference(to, offset, element);
    }
    Ok(0)
}

/// Java's spelling of a real, with the fewest digits that identify it.
fn decimal<T: Copy + Display + LowerExp + Into<f64>>(value: T) -> String {
    let magnitude = value.into().abs();
    if !magnitude.is_finite() {
        return value.to_string().replace("inf", "Infinity");
    }
    let plain = magnitude == 0.0 || (1e-3..1e7).contains(&magnitude);
    let mut text = if plain { value.to_string() } else { format!("{value:e}").replace('e', "E") };
    if !text.contains('.') {
        text.insert_str(text.find('E').unwrap_or(text.len()), ".0");
    }
    text
}
