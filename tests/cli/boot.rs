//! `oatmill boot`, and what the other commands make of a boot pair.

use std::fs;

use oat_writer::{BootImage, ImageHeader, OatFile};
use oatmill::{Compiler, Options};

use crate::support::{Sandbox, assert_contains, list};

fn with_stock_pair() -> Sandbox {
    let sandbox = Sandbox::with_program("article");
    sandbox.write_image("stock/boot");
    sandbox
}

fn pair(sandbox: &Sandbox, directory: &str) -> [Vec<u8>; 2] {
    ["art", "oat"].map(|extension| sandbox.read(&format!("{directory}/boot.{extension}")))
}

#[test]
fn the_pair_is_the_same_for_any_number_of_threads() {
    let sandbox = with_stock_pair();
    let summary = sandbox.run("boot stock/boot.art -o one -j1");
    assert_contains(&summary, &["one/boot.oat: ", "methods", "from /system/framework/boot.oat"]);
    sandbox.run("boot stock/boot.art -o some/four -j4");
    assert!(pair(&sandbox, "one") == pair(&sandbox, "some/four"));
    assert!(pair(&sandbox, "stock") == [core_library::IMAGE, core_library::OAT]);
}

#[test]
fn boot_code_is_debuggable_unless_the_user_says_otherwise() {
    let sandbox = with_stock_pair();
    let summary = sandbox.run("boot stock/boot.art -o default");
    assert_contains(&summary, &["--no-debuggable would save about", "could then crash any app"]);
    assert!(!summary.contains("about 0%"), "{summary}");
    sandbox.run("boot stock/boot.art -o asked --debuggable");
    assert!(pair(&sandbox, "default") == pair(&sandbox, "asked"));
    assert_contains(
        &sandbox.run("boot stock/boot.art -o plain --no-debuggable"),
        &["not debuggable"],
    );
    assert!(sandbox.read("plain/boot.oat").len() < sandbox.read("default/boot.oat").len());
}

#[test]
fn every_method_but_the_initialisers_has_code() {
    let sandbox = with_stock_pair();
    sandbox.run("boot stock/boot.art -o new --check");
    let dump = sandbox.json("dump new/boot.art");
    assert_eq!(dump["compiler"], "oatmill");
    let class = |name: &str| list(&dump["classes"]).iter().find(|it| it["name"] == name).unwrap();
    let code = dump["oat_data_begin"].as_u64().unwrap()..dump["oat_data_end"].as_u64().unwrap();
    for method in list(&class("java.lang.Object")["methods"]) {
        assert!(method["trampoline"].is_null(), "{method}");
        assert!(code.contains(&method["code"].as_u64().unwrap()), "{method}");
    }
    // The image holds Short uninitialised, so its static methods must first run the initialiser.
    let text = sandbox.run("dump new/boot.art --method java.lang.Short.");
    assert_contains(&text, &["(not initialized)", "valueOf(short): quick resolution trampoline"]);
    assert_contains(&text, &["intValue(): code 0x"]);
    let text = sandbox.run("dump new/boot.art --method Comparable.compareTo");
    assert_contains(&text, &["quick to interpreter bridge"]);
}

#[test]
fn the_image_records_the_location_and_the_checksum_covers_it() {
    let sandbox = with_stock_pair();
    let long = format!("/data/{}/b\u{f6}\u{f6}t.oat", "x".repeat(3000));
    sandbox.run("boot stock/boot.art -o same");
    sandbox.run(&format!("boot stock/boot.art -o moved --oat-location {long}"));
    let [stock, same, moved] = ["stock", "same", "moved"]
        .map(|name| sandbox.json(&format!("dump {name}/boot.art --stats")));
    assert_eq!(same["oat_location"], stock["oat_location"]);
    assert_eq!(moved["oat_location"], *long);
    assert_eq!(moved["object_count"], stock["object_count"].as_u64().unwrap() + 1);
    assert_ne!(same["oat_checksum"], stock["oat_checksum"]);
    assert_ne!(same["oat_checksum"], moved["oat_checksum"]);

    // The new array is the last object, and the bitmap has the bit of its address.
    let image = BootImage::open(&sandbox.path("moved/boot.art")).unwrap();
    let start = stock["image_size"].as_u64().unwrap() as usize;
    let word = image.header().bitmap_offset as usize + start / 256 * 4;
    let word = u32::from_le_bytes(image.art_bytes()[word..word + 4].try_into().unwrap());
    assert_eq!(word, 0x8000_0000 >> (start % 256 / 8));
    sandbox.fail("boot stock/boot.art -o bad --oat-location boot.oat", "must be an absolute path");
}

#[test]
fn a_refusal_leaves_no_output() {
    let sandbox = with_stock_pair();
    sandbox.run("boot stock/boot.art -o new");
    sandbox.fail("boot new/boot.art -o again", "already recompiled");
    sandbox.fail("boot stock/boot.art -o stock", "is an input");
    sandbox.fail("boot stock/boot.art -o again --implicit-checks", "cannot have implicit checks");
    sandbox.fail("boot stock/boot.art -o again --backend x86", "is for thumb2, not x86");

    let mut damaged = core_library::IMAGE.to_vec();
    damaged[ImageHeader::SIZE..][..4].fill(0);
    sandbox.write("stock/boot.art", damaged);
    sandbox.fail("boot stock/boot.art -o again", "the object at offset 0x30 is invalid");
    assert!(!sandbox.path("again").exists());

    sandbox.write_image("stock/boot");
    fs::create_dir_all(sandbox.path("blocked/boot.art")).unwrap();
    sandbox.fail("boot stock/boot.art -o blocked", "cannot write blocked/boot.art");
    assert!(!sandbox.path("blocked/boot.oat").exists());
}

#[test]
fn a_boot_jars_methods_are_shown_as_boot_code() {
    let sandbox = with_stock_pair();
    sandbox.write("core.dex", core_library::DEX);
    sandbox.run("boot stock/boot.art -o new");
    for image in ["stock", "new"] {
        let options = format!("--boot-image {image}/boot.art --method Integer.intValue");
        assert_contains(&sandbox.run(&format!("ir core.dex {options}")), &["intValue", "load"]);
        let listing = sandbox.run(&format!("compare core.dex --against new/boot.oat {options}"));
        assert_eq!(listing.matches("r0, [r1, #8]").count(), 2, "{listing}");
    }
}

#[test]
fn a_damaged_heap_is_refused_or_makes_a_pair_that_opens() {
    let stock = oatmill::built_in_image();
    let heap = stock.heap().unwrap();
    let objects =
        heap.methods.iter().map(|it| it.address).chain(heap.classes.iter().map(|it| it.address));
    let offsets = Vec::from_iter(objects.map(|address| (address - stock.header().base) as usize));
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..150 {
        let mut art = core_library::IMAGE.to_vec();
        let (start, words) =
            if round % 3 == 0 { (8, 10) } else { (offsets[rng.usize(..offsets.len())], 20) };
        let value =
            [0, u32::MAX, rng.u32(..), stock.header().base + 8 * rng.u32(..4000)][rng.usize(..4)];
        art[start + 4 * rng.usize(..words)..][..4].copy_from_slice(&value.to_le_bytes());
        let recompile = || {
            let image = BootImage::from_bytes("damaged", art, core_library::OAT)?;
            let compiled = Compiler::new(&image, Options::default())?.compile_boot(&|_| ())?;
            let pair = compiled.link("/boot.oat")?;
            anyhow::Ok((pair.image, pair.oat.to_vec()))
        };
        match recompile() {
            Ok((art, oat)) => {
                assert_eq!(OatFile::parse(&oat).unwrap().header.image_checksum, 0);
                assert!(BootImage::from_bytes("new", art, oat).unwrap().is_recompiled());
            }
            Err(_) => refused += 1,
        }
    }
    assert!((20..130).contains(&refused), "{refused} were refused");
}
