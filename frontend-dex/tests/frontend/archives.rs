use std::io::{Cursor, Write};

use oatmill_frontend_dex::archive::{self, dex_files};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::*;

fn fill<W: Write + std::io::Seek>(
    mut zip: ZipWriter<W>,
    options: SimpleFileOptions,
    entries: &[(&str, &[u8])],
) -> W {
    for (name, bytes) in entries {
        zip.start_file(name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap()
}

fn zip_with(options: SimpleFileOptions, entries: &[(&str, &[u8])]) -> Vec<u8> {
    fill(ZipWriter::new(Cursor::new(Vec::new())), options, entries).into_inner()
}

fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    zip_with(SimpleFileOptions::default(), entries)
}

fn complaint(input: &[u8]) -> String {
    let parsed =
        dex_files(input).and_then(|all| all.iter().try_for_each(|dex| dex.parse().map(drop)));
    parsed.unwrap_err().to_string()
}

#[test]
fn finds_every_dex_in_any_kind_of_zip() {
    let (first, other) = (assemble(".class LA;"), assemble(""));
    let entries: [(&str, &[u8]); 6] = [
        ("classes10.dex", &other),
        ("res/größe.png", b"x"),
        ("classes.dex", &first),
        ("assets/classes3.dex", b"not loaded"),
        ("classes02.dex", b"not loaded"),
        ("classes2.dex", &other),
    ];
    let options = SimpleFileOptions::default();
    let stored = options.compression_method(CompressionMethod::Stored);
    for archive in [
        zip(&entries),
        zip_with(stored.with_alignment(4096), &entries),
        zip_with(options.large_file(true), &entries),
        fill(ZipWriter::new_stream(Vec::new()), options, &entries).into_inner(),
        [b"#!/bin/sh\n", &zip(&entries)[..]].concat(),
    ] {
        let found = dex_files(&archive).unwrap();
        let names: Vec<_> = found.iter().flat_map(|dex| dex.name.as_deref()).collect();
        assert_eq!(names, ["classes.dex", "classes2.dex", "classes10.dex"]);
        assert_eq!(
            (&*found[0].bytes, found[0].location_checksum),
            (&*first, crc32fast::hash(&first))
        );
        assert_eq!(found[2].parse().unwrap().class_def_count(), 0);
    }
    let bare = &dex_files(&first).unwrap()[0];
    assert_eq!((&bare.name, &bare.location_checksum.to_le_bytes()[..]), (&None, &first[8..12]));
}

#[test]
fn other_files_get_a_cause_and_a_remedy() {
    for (input, cause, remedy) in [
        (zip(&[("p/A.class", b"")]), ".class files", "d8 --min-api 19"),
        (zip(&[("AndroidManifest.xml", b"")]), "APK has no classes.dex", "base APK"),
        (
            zip(&[("BundleConfig.pb", b""), ("base/dex/classes.dex", b"")]),
            "app bundle",
            "bundletool",
        ),
        (zip(&[("AndroidManifest.xml", b""), ("classes.jar", b"")]), "Android library", "d8"),
        (zip(&[]), "no classes.dex", "d8"),
        (b"dey\n036\0".to_vec(), "odex", "baksmali"),
        (core_library::OAT.to_vec(), "OAT file", "oatmill extract"),
        (b"\xca\xfe\xba\xbe".to_vec(), ".class file", "d8"),
        (Vec::new(), "empty", ".dex"),
    ] {
        let message = complaint(&input);
        assert!(message.contains(cause) && message.contains(remedy), "{message}");
    }
}

#[test]
fn damage_is_reported() {
    let dex = assemble(".class LA;");
    let good = zip(&[("classes.dex", &dex)]);
    assert!(complaint(&good[..good.len() - 30]).contains("damaged or truncated"));

    let directory = good.windows(4).position(|word| word == b"PK\x01\x02").unwrap();
    for (field, value, expected) in [
        (8, 1, "classes.dex: it is encrypted"),
        (10, 12, "lacks its compression method"),
        (24, 50, "cannot unpack classes.dex"),
        (24, 0x300_0000, "over the limit of 33554432"),
        (24, 0x7000_0000u32, &format!("over the limit of {}", archive::MAX_DEX_BYTES)),
    ] {
        let mut bad = good.clone();
        bad[directory + field..][..4].copy_from_slice(&value.to_le_bytes());
        assert!(complaint(&bad).contains(expected), "{}", complaint(&bad));
    }

    let mut patched = dex.clone();
    patched[20] ^= 1;
    let message = complaint(&zip(&[("classes.dex", &dex), ("classes2.dex", &patched)]));
    assert!(
        message.starts_with("classes2.dex: bad dex file at offset 0x8: the checksum"),
        "{message}"
    );
    assert!(complaint(&[&dex[..], b"xy"].concat()).contains("2 bytes follow"));
}

/// Where each record of an archive's directory starts.
fn records(archive: &[u8]) -> Vec<usize> {
    (0..archive.len()).filter(|&at| archive[at..].starts_with(b"PK\x01\x02")).collect()
}

/// Each of these is an archive that the runtime's `zip_archive.cc` takes `dex` from.
#[test]
fn takes_what_the_runtime_takes() {
    let (dex, other) = (assemble(".class LA;"), assemble(".class LOther;"));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let entries: [(&str, &[u8]); 2] = [("classes.dex", &dex), ("classes.dey", &other)];
    for good in [zip(&entries), zip_with(stored, &entries)] {
        let [first, second] = records(&good)[..] else { panic!("two records") };
        let end = good.len() - 22;
        type Patch = (usize, &'static [u8]);
        let changes: [(&str, &[Patch]); 7] = [
            ("a repeated name", &[(second + 46 + 10, b"x")]),
            ("a wrong CRC", &[(first + 16, b"junk")]),
            ("junk in the local header", &[(8, b"\x63\0"), (14, b"twelve bytes"), (30, b"other")]),
            ("a data descriptor that is not there", &[(6, b"\x08"), (first + 8, b"\x08")]),
            ("an overlong extra field", &[(second + 28, b"\x07\0\x04\0")]),
            (
                "junk in another entry's record",
                &[(second + 10, b"\x63\0"), (second + 20, &[0xff; 8])],
            ),
            ("junk after the counted records", &[(end + 8, b"\x01\0\x01\0"), (second, b"junk")]),
        ];
        for (what, patches) in changes {
            let mut odd = good.clone();
            for &(at, bytes) in patches {
                odd[at..][..bytes.len()].copy_from_slice(bytes);
            }
            let found = archive::main_dex(&odd).unwrap_or_else(|error| panic!("{what}: {error}"));
            assert_eq!(found.bytes, dex, "{what}");
            assert_eq!(found.location_checksum.to_le_bytes(), odd[first + 16..][..4], "{what}");
            assert_eq!(dex_files(&odd).unwrap().len(), 1, "{what}");
        }
    }

    let mut short = zip_with(stored, &entries);
    let packed_size = records(&short)[0] + 20;
    short[packed_size..][..4].fill(0);
    assert_eq!(archive::main_dex(&short).unwrap().bytes, dex, "a stored entry's packed size");
}

#[test]
fn a_further_entry_that_is_no_dex_is_skipped() {
    let dex = assemble(".class LA;");
    let input = zip(&[
        ("classes.dex", &dex),
        ("classes2.dex", b"payload"),
        ("classes3.dex", b""),
        ("classes4.dex", &dex),
    ]);
    let contents = archive::contents(&input).unwrap();
    let names = Vec::from_iter(contents.dex_files.iter().flat_map(|dex| dex.name.as_deref()));
    assert_eq!(names, ["classes.dex", "classes4.dex"]);
    let skipped = Vec::from_iter(contents.skipped.iter().map(ToString::to_string));
    assert_eq!(skipped, ["classes2.dex is not a dex file", "classes3.dex is not a dex file"]);

    assert_eq!(archive::read_file(&input, "classes2.dex").unwrap().unwrap(), &b"payload"[..]);
    assert_eq!(archive::read_file(&input, "absent").unwrap(), None);
    assert!(archive::main_dex(&zip(&[("classes2.dex", &dex)])).is_err());
    assert_eq!(complaint(&zip(&[("classes.dex", b"payload")])), "classes.dex is not a dex file");
}
