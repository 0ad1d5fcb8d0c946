//! What is outlined, and what must not be. The simulator's tests run outlined code.

use art_abi::Isa;
use art_abi::code::CompiledMethod;
use ir::{Module, Passes, Pipeline};
use oatmill_backends::{Backend, Outliner, RuntimeFrames, Stub, StubTable};

/// Ten methods that differ in one constant, and end in the same call with constant arguments.
fn compile(isa: Isa, attributes: &str) -> Vec<(CompiledMethod<Stub>, CompiledMethod<Stub>)> {
    let backend = Backend::new(isa, &[], RuntimeFrames::default()).unwrap();
    let backend = Backend { outlines: true, ..backend };
    let (mut codegen, stubs) = (backend.codegen(), StubTable::new(backend));
    let mut compile_one = |constant: i32| {
        let text = format!(
            "function(a1: i32) {attributes} {{
             block0:
                 branch(eq) a1, {constant}, block2, block1
             block1:
                 invoke_unresolved(static, 1234) 100000, 200000 @3
                 jump block2
             block2:
                 return 300000
             }}"
        );
        let module: Module = text.parse().unwrap();
        let mut func = module.functions[0].clone();
        let mut pipeline = Pipeline::new(backend.machine, Passes::NONE);
        pipeline.optimize(&mut func, &module, &mut |_, _| ());
        pipeline.lower(&mut func, &module, &mut |_, _| ());
        codegen.generate(&func, &pipeline.flow, &mut |_, _| ()).unwrap();
        codegen.postpone(&stubs);
        codegen.compile(&func, &pipeline.flow, &mut |_, _| ()).unwrap()
    };
    let before: Vec<_> = (1..=10).map(&mut compile_one).collect();
    let (drafts, mut after) = (codegen.take_drafts(), Vec::new());
    let outliner = Outliner::new([&*drafts].into_iter());
    drafts.finish(&outliner, &stubs, &mut |method| after.push(method.rename(|id| stubs.stub(id))));
    before.into_iter().zip(after).collect()
}

#[test]
fn a_repeated_call_becomes_a_tail_jump_and_keeps_its_safepoint() {
    for isa in Isa::ALL {
        let backend = Backend::new(isa, &[], RuntimeFrames::default()).unwrap();
        let methods = compile(isa, "");
        assert_eq!(methods.len(), 10);
        for (before, after) in methods {
            assert!(after.code.bytes.len() + 10 <= before.code.bytes.len(), "{isa:?}");
            let call_at = |method: &CompiledMethod<Stub>| {
                let safepoint = method.safepoints.iter().find(|pair| pair.dex == 3).unwrap();
                let mut calls = method.code.relocations.iter();
                let call = *calls.rfind(|call| call.offset < safepoint.native).unwrap();
                (safepoint.native - call.offset, call.thunk)
            };
            let ((old_length, thunk), (new_length, routine)) = (call_at(&before), call_at(&after));
            assert_eq!(new_length, old_length, "the safepoint is the call's return address");
            let targets = backend.codegen().stub(routine).relocations;
            assert_eq!(targets.iter().map(|jump| jump.thunk).collect::<Vec<_>>(), [thunk]);
        }
    }
}

#[test]
fn hot_code_stays_in_line() {
    for isa in Isa::ALL {
        assert_eq!(compile(isa, "hot"), [], "no method waits to be outlined");
    }
}

#[test]
fn a_repeated_ending_takes_the_epilogue_with_it() {
    for isa in Isa::ALL {
        let backend = Backend::new(isa, &[], RuntimeFrames::default()).unwrap();
        for (before, after) in compile(isa, "") {
            let jump = after.code.relocations.last().unwrap();
            assert_eq!(jump.thunk.to_string(), "outlined_return");
            assert!(after.safepoints.iter().all(|safepoint| safepoint.native <= jump.offset));
            assert!(before.code.bytes.ends_with(&backend.codegen().stub(jump.thunk).bytes));
        }
    }
}
