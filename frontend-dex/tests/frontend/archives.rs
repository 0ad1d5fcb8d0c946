use std::io::{Cursor, Write};

use oatmill_frontend_dex::archive::dex_files;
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
        (16, 7, "cannot unpack classes.dex"),
        (24, 50, "cannot unpack classes.dex"),
        (24, 0x700_0000, "over the limit of 33554432"),
        (24, 0x7000_0000u32, "over the limit of 268435456"),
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
