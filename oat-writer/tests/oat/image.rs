use std::fs;

use art_abi::layout::{class as class_object, dex_cache};
use art_abi::{ClassStatus, Isa};
use oatmill_oat_writer::*;

use crate::support::*;

const BASE: u32 = 0x6000_0000;

struct Heap(Vec<u8>);

impl Heap {
    fn object(&mut self, fields: &[(i32, u32)]) -> u32 {
        let start = self.0.len();
        self.0.resize(start + 104, 0);
        for &(offset, value) in fields {
            self.0[start + offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }
        BASE + start as u32
    }

    fn array(&mut self, elements: &[u32]) -> u32 {
        let mut fields = vec![(8, elements.len() as u32)];
        fields.extend((12..).step_by(4).zip(elements.iter().copied()));
        self.object(&fields)
    }
}

/// Two dex files, whose caches the image lists in the other order. Only `/b` has a class.
fn system() -> (Vec<u8>, Vec<u8>, u32) {
    let (classes, one, none) = ([class(&[])], dex(1), dex(0));
    let inputs = [input("/a", &none, &[]), input("/b", &one, &classes)];
    let oat = link(TARGET, &inputs, &FAR).unwrap();
    let mut heap = Heap(vec![0; ImageHeader::SIZE]);
    let (direct, virtuals) = (heap.array(&[0x100, 0x200]), heap.array(&[0x300]));
    let class = heap.object(&[
        (class_object::DIRECT_METHODS, direct),
        (class_object::VIRTUAL_METHODS, virtuals),
        (class_object::STATUS, 9),
    ]);
    let caches = [(b'b', vec![0, class]), (b'a', vec![])].map(|(letter, types)| {
        let chars = heap.array(&[u32::from_le_bytes([b'/', 0, letter, 0])]);
        let (location, types) = (heap.object(&[(8, chars), (12, 2)]), heap.array(&types));
        heap.object(&[(dex_cache::LOCATION, location), (dex_cache::TYPES, types)])
    });
    let caches = heap.array(&caches);
    let roots = heap.array(&[0x10, 0x20, 0x30, 0x40, 0, caches, 0]);
    let header = ImageHeader {
        base: BASE,
        size: heap.0.len() as u32,
        oat_checksum: oat.checksum,
        oat_data_begin: 0x6000_1000,
        roots,
        ..Default::default()
    };
    heap.0[..ImageHeader::SIZE].copy_from_slice(&header.to_bytes());
    (heap.0, oat.to_vec(), class)
}

#[test]
fn finds_classes_and_methods() {
    let (art, oat, address) = system();
    let image = BootImage::from_bytes("test", art, oat).unwrap();
    assert_eq!((image.version(), image.target().image_oat_begin), (Version::V008, 0x6000_1000));
    assert_eq!(image.dex_files().map(|dex| dex.location).collect::<Vec<_>>(), ["/a", "/b"]);
    assert_eq!(image.class(1, 1), Some(ImageClass { address, initialized: true }));
    assert_eq!(
        [image.class(0, 1), image.class(1, 0), image.class(1, 2), image.class(2, 0)],
        [None; 4]
    );
    assert_eq!(
        [0, 1].map(|def| image.class_status(1, def)),
        [ClassStatus::Verified, ClassStatus::NotReady]
    );
    assert_eq!(image.direct_method(address, 1), Some(0x200));
    assert_eq!([0, 1].map(|position| image.virtual_method(address, position)), [Some(0x300), None]);
    assert_eq!(image.callee_save_method(CalleeSave::RefsAndArgs), Some(0x40));
    assert!(image.require_isa(Isa::X86).unwrap_err().to_string().contains("--backend=thumb2"));
}

#[test]
fn each_unusable_image_says_why() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("system@framework@boot.art@classes.dex");
    let oat_path = directory.path().join("system@framework@boot.art@classes.oat");
    let complaint =
        || BootImage::open(&path).err().map(|error| error.to_string()).unwrap_or_default();
    let (art, oat, _) = system();
    let header = OatFile::parse(&oat).unwrap().data_offset;
    assert!(complaint().contains("cannot read the boot image"));
    fs::write(&path, &art).unwrap();
    assert!(complaint().contains("boot.art@classes.oat, which holds the boot image's classes"));
    fs::write(&oat_path, &oat).unwrap();
    assert_eq!(complaint(), "");

    for (path, good, offset, bytes, expected) in [
        (&path, &art, 0, &b"oat"[..], "not a boot image"),
        (&path, &art, 4, b"009", "of version 009, from another Android release"),
        (&path, &art, 12, b"\xff\xff", "runs past the end"),
        (&path, &art, 24, b"????", "does not belong to the boot image"),
        (&path, &art, 44, b"\0\0\0\0", "array of image roots"),
        (&oat_path, &oat, header + 4, b"039", "OAT version 039 is not Android 4.4's"),
        (&oat_path, &oat, header + 12, b"\x04", "is for Mips"),
    ] {
        let mut bad = good.clone();
        bad[offset..][..bytes.len()].copy_from_slice(bytes);
        fs::write(path, bad).unwrap();
        assert!(complaint().contains(expected), "{}", complaint());
        fs::write(path, good).unwrap();
    }
}
