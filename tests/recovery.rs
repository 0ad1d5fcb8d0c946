//! A panic in one method leaves nothing behind for the next.

use std::fmt::Display;

use backends::Step;
use frontend_dex::dex::DexFile;
use ir::Function;
use oatmill::{Compiler, Isa, MethodError, Options, Watch};

const PROGRAM: &[u8] = include_bytes!("programs/sem-exceptions/classes.dex");

/// Stands for a bug, at a chosen point on a method's way through the compiler.
struct Bug {
    steps_left: usize,
}

impl Bug {
    fn step(&mut self) {
        assert!(self.steps_left > 0, "a planted bug");
        self.steps_left -= 1;
    }
}

impl Watch for Bug {
    fn ir(&mut self, _step: &'static str, _func: &Function) {
        self.step();
    }

    fn machine(&mut self, _step: Step, _listing: &dyn Display) {
        self.step();
    }
}

#[test]
fn a_worker_recovers_from_a_panic_at_any_step() {
    let (dex, image) = (DexFile::parse(PROGRAM).unwrap(), oatmill::built_in_image());
    for isa in Isa::ALL {
        let compiler = Compiler::new(&image, Options { isa, ..Options::default() }).unwrap();
        let tested = compiler.with_unit(&dex, |unit| {
            let world = unit.world;
            let classes = dex.class_defs().map(|def| world.definition(world.current(), def));
            let length = |method| world.code(method).map(|code| code.units.len());
            let methods = classes.flat_map(|class| &class.methods);
            let method = methods.max_by_key(|&method| length(method)).unwrap();
            let expected = unit.worker().compile_method(method, &mut ()).unwrap();

            let (mut worker, mut steps_left) = (unit.worker(), 0);
            while let Err(error) = worker.compile_method(method, &mut Bug { steps_left }) {
                assert!(matches!(&error, MethodError::Panic(text) if text == "a planted bug"));
                let again = worker.compile_method(method, &mut ()).unwrap();
                assert!(again == expected, "other code after a panic at step {steps_left}");
                steps_left += 1;
            }
            assert!(steps_left > 10, "only {steps_left} steps were tried");
        });
        tested.unwrap();
    }
}
