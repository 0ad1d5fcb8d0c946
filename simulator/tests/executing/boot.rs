//! Programs on a recompiled boot pair, where the core library runs as machine code too.

use frontend_dex::dex::DexFile;
use oatmill::{BootImage, Compiler, Isa};
use simulator::{Options, Tool};

use crate::ISAS;
use crate::programs::programs;

/// The built-in pair, relabelled for a processor. Nothing else in it depends on that.
fn stock_pair(isa: Isa) -> BootImage {
    const INSTRUCTION_SET: usize = 12;
    let mut oat = core_library::OAT.to_vec();
    let header = oat_writer::OatFile::parse(&oat).unwrap().data_offset;
    oat[header + INSTRUCTION_SET] = isa as u8;
    BootImage::from_bytes("stock", core_library::IMAGE, oat).unwrap()
}

pub fn recompiled(options: &oatmill::Options) -> BootImage {
    let stock = stock_pair(options.isa);
    let compiled = Compiler::new(&stock, options.clone()).unwrap().compile_boot(&|_| ()).unwrap();
    assert_eq!(compiled.report.failures, []);
    let pair = compiled.link("/data/dalvik-cache/system@framework@boot.oat").unwrap();
    BootImage::from_bytes("ours", pair.image, pair.oat.to_vec()).unwrap()
}

pub fn compile(image: &BootImage, options: &oatmill::Options, dex: &[u8]) -> Vec<u8> {
    let dex = DexFile::parse(dex).unwrap();
    let compiled = Compiler::new(image, options.clone()).unwrap().compile(&dex, &|_| ()).unwrap();
    compiled.link("/data/app/app.dex", dex.checksum()).unwrap().to_vec()
}

fn programs_pass(isa: Isa, tool: Option<Tool>) {
    let debuggable = tool == Some(Tool::Debugger);
    let options = oatmill::Options { isa, debuggable, check: true, ..Default::default() };
    let image = recompiled(&options);
    let strict = Options { collect_at_every_safepoint: tool.is_none(), tool, ..Options::default() };
    for program in programs("sem-") {
        let (name, file) = (&program.name, compile(&image, &options, &program.dex));
        let outcome = simulator::run_oat_on(&image, &file, &strict);
        let outcome = outcome.unwrap_or_else(|fault| panic!("{name}: {fault}"));
        assert_eq!(outcome.output + &outcome.errors, program.expected, "{name}");
        assert_eq!(outcome.interpreted, [""; 0], "{name}");
    }
}

#[test]
fn programs_pass_with_a_collection_at_every_safepoint() {
    ISAS.into_iter().for_each(|isa| programs_pass(isa, None));
}

#[test]
fn programs_pass_under_a_debugger() {
    ISAS.into_iter().for_each(|isa| programs_pass(isa, Some(Tool::Debugger)));
}

#[test]
fn programs_pass_under_a_trace() {
    ISAS.into_iter().for_each(|isa| programs_pass(isa, Some(Tool::Trace)));
}

#[test]
fn each_pair_rejects_the_others_apps() {
    let options = oatmill::Options::default();
    let (stock, ours) = (stock_pair(options.isa), recompiled(&options));
    let dex = &programs("article")[0].dex;
    for (made_for, run_on) in [(&stock, &ours), (&ours, &stock)] {
        let file = compile(made_for, &options, dex);
        assert!(simulator::run_oat_on(made_for, &file, &Options::default()).is_ok());
        let fault = simulator::run_oat_on(run_on, &file, &Options::default()).unwrap_err();
        assert!(fault.to_string().contains("not compiled against"), "{fault}");
    }
}
