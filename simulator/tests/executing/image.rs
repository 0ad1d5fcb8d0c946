//! The built-in boot image.

use art_abi::layout::{array, class, method, string};
use frontend_dex::dex::DexFile;
use frontend_dex::link::{DexId, World};
use oat_writer::{BootImage, CalleeSave};

#[test]
fn the_committed_image_is_current() {
    let built = simulator::build_boot_image().unwrap();
    let current = built.image == core_library::IMAGE && built.oat == core_library::OAT;
    assert!(current, "run `cargo run -p oatmill-simulator -- boot-image core-library`");
}

#[test]
fn the_image_reads_as_a_devices_does() {
    let image = BootImage::from_bytes("built-in", core_library::IMAGE, core_library::OAT).unwrap();
    let dex = DexFile::parse(image.dex_files().next().unwrap().bytes).unwrap();
    let find = |name: &str| image.class(0, dex.find_type(name.as_bytes()).unwrap().0);
    let object = find("Ljava/lang/Object;").unwrap();
    assert!(object.initialized);
    assert!(!find("Ljava/lang/Short;").unwrap().initialized);
    assert_eq!(find("Ljava/lang/Character;"), None);

    let constructor = image.direct_method(object.address, 0).unwrap();
    assert_eq!(image.field(constructor, method::DECLARING_CLASS), Some(object.address));
    let vtable = image.field(object.address, class::VTABLE).unwrap();
    assert_eq!(image.field(vtable, array::LENGTH), Some(11));
    assert!(image.callee_save_method(CalleeSave::RefsAndArgs).is_some());
}

#[test]
fn core_classes_have_the_runtimes_layouts() {
    let dex = DexFile::parse(core_library::DEX).unwrap();
    let world = World::new(&[dex], dex);
    for (class, field, offset) in [
        ("Object", "shadow$_monitor_", 4),
        ("String", "value", string::VALUE),
        ("String", "count", string::COUNT),
        ("String", "offset", string::OFFSET),
        ("Class", "componentType", class::COMPONENT_TYPE),
        ("Class", "vtable", class::VTABLE),
        ("Class", "accessFlags", class::ACCESS_FLAGS),
        ("Class", "status", class::STATUS),
        ("reflect/ArtMethod", "entryPointFromCompiledCode", method::CODE),
        ("reflect/ArtMethod", "vmapTable", method::VMAP_TABLE),
    ] {
        let id = world.find_class(DexId(0), format!("Ljava/lang/{class};").as_bytes()).unwrap();
        let mut fields = world.class(id).unwrap().instance_fields().iter();
        let found = fields.find(|f| dex.string(dex.field(f.idx).name) == field.as_bytes());
        assert_eq!(found.map(|f| f.offset as i32), Some(offset), "{class}.{field}");
    }
}
