//! Compiles IR text for both processors, with no dex file: `cargo run --example compile_ir`.

use oatmill::Isa;
use oatmill::backends::{Backend, RuntimeFrames};
use oatmill::ir::{Module, Passes, Pipeline};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let module: Module = include_str!("sum.ir").parse()?;
    for isa in Isa::ALL {
        let backend = Backend::new(isa, &[], RuntimeFrames::default())?;
        let mut pipeline = Pipeline::new(backend.machine, Passes::ALL);
        let mut func = module.functions[0].clone();
        pipeline.optimize(&mut func, &module, &mut |_, _| ());
        pipeline.lower(&mut func, &module, &mut |_, _| ());
        let code = backend.codegen().compile(&func, &pipeline.flow, &mut |_, _| ())?.code;
        println!("{}: {:02x?}", isa.name(), code.bytes);
        for relocation in code.relocations {
            println!("  byte {} calls {}", relocation.offset, relocation.thunk);
        }
    }
    Ok(())
}
