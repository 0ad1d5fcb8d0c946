use oatmill_frontend_dex::dex::DexFile;
use oatmill_frontend_dex::link::{Class, Method, World};

pub fn assemble(source: &str) -> Vec<u8> {
    dex_builder::assemble(source).unwrap()
}

pub fn program(name: &str) -> Vec<u8> {
    let root = env!("CARGO_MANIFEST_DIR");
    std::fs::read(format!("{root}/../tests/programs/{name}/classes.dex")).unwrap()
}

/// An app and the built-in core library.
pub fn world(dex: &[u8]) -> World<'_> {
    let boot = DexFile::parse_trusted(core_library::DEX).unwrap();
    World::new(&[boot], DexFile::parse(dex).unwrap())
}

/// The app's definition of a class such as `p.Name`.
pub fn class<'w>(world: &'w World<'_>, name: &str) -> &'w Class {
    let mut classes = world.current_classes();
    classes.find(|class| world.java_class(class.id).to_string() == name).expect(name)
}

pub fn method<'w>(world: &'w World<'_>, class_name: &str, name: &str) -> &'w Method {
    let mut methods = class(world, class_name).methods.iter();
    methods
        .find(|method| world.dex(method.dex).method_name(method.idx) == name.as_bytes())
        .expect(name)
}
