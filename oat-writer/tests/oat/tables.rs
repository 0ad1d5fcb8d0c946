use art_abi::code::PcPair;
use oatmill_oat_writer::{EncodedMethod, LinkError};

use crate::support::*;

fn pairs(pairs: &[(u32, u32)]) -> Vec<PcPair> {
    pairs.iter().map(|&(native, dex)| PcPair { native, dex }).collect()
}

#[test]
fn encodings_are_the_runtimes() {
    let mut method = method(0, &[]);
    method.safepoints = pairs(&[(0x2c, 0), (0x3e, 3), (0x48, 200)]);
    method.handlers = pairs(&[(0x50, 7)]);
    method.register_names = vec![None, Some(1), None];
    method.roots = vec![1, 0, 2, 0, 3, 0];
    let file = write(&[class(&[method.clone()])]);
    let read = read_method(&file, 0, 0);
    let data = oatmill_oat_writer::OatFile::parse(&file).unwrap().data;
    let at = |offset: u32| &data[offset as usize..];
    assert!(
        at(read.record.mapping_offset).starts_with(b"\x04\x03\x2c\0\x3e\x03\x48\xc8\x01\x50\x07")
    );
    assert!(at(read.record.vmap_offset).starts_with(b"\x02\xfe\xff\x03\x01"));
    // The offsets hash to 46, 61 and 76, which all leave 1 when divided by 3.
    assert!(at(read.record.gc_map_offset).starts_with(b"\x09\0\x03\0\x48\x03\x2c\x01\x3e\x02"));

    let mapping = read.mapping_table().unwrap().unwrap();
    assert_eq!((mapping.safepoints, mapping.handlers), (method.safepoints, method.handlers));
    let vmap = read.vmap_table().unwrap().unwrap();
    assert_eq!(vmap.core_registers(method.frame.core_mask).collect::<Vec<_>>(), [(1, 6)]);
}

#[test]
fn tables_shrink_to_what_is_used() {
    let mut rootless = method(1, &[]);
    rootless.safepoints = pairs(&[(2, 0), (4, 1)]);
    rootless.roots = vec![0; 4];
    let same_tables = art_abi::code::CompiledMethod { code: code(2, &[]), ..rootless.clone() };
    let file = write(&[class(&[method(0, &[]), rootless, same_tables])]);
    let [leaf, first, second] = [0, 1, 2].map(|position| read_method(&file, 0, position));
    let offsets = |method: oatmill_oat_writer::OatMethod<'_>| {
        [method.record.mapping_offset, method.record.vmap_offset, method.record.gc_map_offset]
    };
    assert_eq!(offsets(leaf), [0; 3]);
    assert_eq!(offsets(first), offsets(second));
    assert_eq!(first.gc_map().unwrap().unwrap().size(), 4);
    assert_eq!(first.vmap_table().unwrap().unwrap().size, 1);
}

#[test]
fn every_safepoint_finds_its_roots() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut methods = Vec::new();
    for _ in 0..300 {
        let (mut method, width, step) =
            (method(0, &[]), random.usize(1..4), 1 << random.u32(2..12));
        let mut native = 0;
        for dex in 0..random.u32(1..120) {
            native += random.u32(1..step);
            method.safepoints.push(PcPair { native, dex });
            method.roots.extend((0..width).map(|_| random.u8(..) & random.u8(..)));
        }
        methods.push((method, width));
    }
    let file = write(&[class(&methods.iter().map(|(m, _)| m.clone()).collect::<Vec<_>>())]);
    for (position, (method, width)) in (0..).zip(&methods) {
        let map = read_method(&file, 0, position).gc_map().unwrap().unwrap();
        for (pair, bitmap) in method.safepoints.iter().zip(method.roots.chunks(*width)) {
            let expected = oatmill_oat_writer::tables::Roots(bitmap).iter();
            assert!(map.roots_at(pair.native).unwrap().iter().eq(expected));
        }
    }
}

#[test]
fn a_gc_map_holds_65535_safepoints() {
    let with = |count| {
        let mut method = method(0, &[]);
        method.safepoints = (0..count).map(|dex| PcPair { native: 64 * dex, dex }).collect();
        method.roots = vec![1; count as usize];
        EncodedMethod::new(&method).err()
    };
    assert_eq!((with(65535), with(65536)), (None, Some(LinkError::GcMapTooLarge)));
}
