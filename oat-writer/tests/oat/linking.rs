use art_abi::ClassStatus;
use art_abi::code::{CompiledMethod, PcPair};
use oatmill_oat_writer::*;

use crate::support::*;

fn word(data: &[u8], offset: u32) -> u32 {
    u32::from_le_bytes(data[offset as usize..][..4].try_into().unwrap())
}

/// Follows the call at `site`, and the calls of the thunks on the way.
fn check_call(data: &[u8], site: u32, thunk: u32) {
    let target = site.wrapping_add(word(data, site));
    assert_eq!(word(data, target), thunk);
    assert_eq!(target % code(thunk, &[]).alignment, 0);
    if thunk > 0 {
        check_call(data, target + 4, thunk / 2);
    }
}

fn random_methods(count: usize) -> Vec<CompiledMethod<u32>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut one = || {
        let calls: Vec<_> = (0..random.u32(..6)).map(|_| random.u32(..500)).collect();
        let mut method = method(random.u32(..40), &calls);
        method.safepoints = vec![PcPair { native: 4, dex: random.u32(..300) }];
        method.roots = vec![random.u8(..)];
        method
    };
    (0..count).map(|_| one()).collect()
}

#[test]
fn every_call_reaches_its_thunk() {
    let methods = random_methods(2000);
    for reach in [2000, 20_000, FAR.reach] {
        let file = try_write(&[class(&methods)], &Halving { reach }).unwrap();
        let oat = OatFile::parse(&file).unwrap();
        assert_eq!(oat.data_offset % 16, 0);
        for (position, method) in (0..).zip(&methods) {
            let read = read_method(&file, 0, position);
            let (start, code) = (read.code_start(), read.code().unwrap().unwrap());
            assert_eq!((read.record.code_offset, read.record.frame), (start + 1, method.frame));
            assert_eq!(
                (code.len(), &code[..4]),
                (method.code.bytes.len(), &method.code.bytes[..4])
            );
            assert_eq!(start % method.code.alignment, 0);
            for relocation in &method.code.relocations {
                check_call(oat.data, start + relocation.offset, relocation.thunk);
            }
        }
        let thunks = oat.notes().unwrap().thunks;
        assert!(thunks.iter().all(|thunk| word(oat.data, thunk.offset).to_string() == thunk.name));
        let copies = thunks.iter().filter(|thunk| thunk.name == "0").count();
        assert_eq!(copies == 1, reach == FAR.reach, "{copies} copies");
    }
}

#[test]
fn a_method_beyond_reach_is_refused() {
    let result = try_write(&[class(&[method(0, &[1; 100])])], &Halving { reach: 400 });
    assert_eq!(result, Err(LinkError::OutOfReach { size: 404 }));
}

#[test]
fn threads_do_not_change_the_file() {
    let classes = [class(&random_methods(3000))];
    let with = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| write(&classes))
    };
    assert!(with(1) == with(4));
}

#[test]
fn code_is_shared_only_if_its_calls_agree() {
    let file = write(&[class(&[method(1, &[5]), method(1, &[6])]), class(&[method(1, &[5])])]);
    let start = |class, position| read_method(&file, class, position).code_start();
    assert_eq!(start(0, 0), start(1, 0));
    assert_ne!(start(0, 0), start(0, 1));
}

#[test]
fn classes_without_code_share_records_and_keep_their_reasons() {
    let bare = |status, reasons: &[Option<&'static str>]| ClassInput {
        status,
        methods: reasons
            .iter()
            .map(|reason| {
                reason.map_or(MethodInput::Omitted, |reason| MethodInput::NoCode(reason.into()))
            })
            .collect(),
    };
    let mut mapped = method(2, &[]);
    mapped.source_map = vec![PcPair { native: 0, dex: 3 }, PcPair { native: 2, dex: 0 }];
    let classes = [
        bare(ClassStatus::Verified, &[None]),
        class(&[mapped.clone()]),
        bare(ClassStatus::Error, &[Some("two\nlines")]),
        bare(ClassStatus::Verified, &[None, None, Some("a reason")]),
    ];
    let file = write(&classes);
    let oat = OatFile::parse(&file).unwrap();
    let read = |index| oat.dex_files[0].class(index).unwrap();
    for (index, class) in (0..).zip(&classes) {
        assert_eq!(read(index).status(), Some(class.status));
        for position in 0..class.methods.len() as u32 {
            assert_eq!(read(index).method(position).unwrap().code().unwrap().is_some(), index == 1);
        }
    }
    assert_eq!(read(0).offset, read(3).offset);
    let notes = oat.notes().unwrap();
    let place = |class, position| MethodPlace { dex: 0, class, position };
    let reasons = [(place(2, 0), "two lines".into()), (place(3, 2), "a reason".into())];
    assert_eq!(notes.reasons, reasons.into());
    assert_eq!(notes.source_maps, [(place(1, 0), mapped.source_map)].into());
}

#[test]
fn the_header_names_the_target_and_every_dex_file() {
    let (classes, one, none) = ([class(&[method(1, &[])])], dex(1), dex(0));
    let inputs = [input("/a.jar", &none, &[]), input("/second.apk", &one, &classes)];
    let file = link(TARGET.stamped(), &inputs, &FAR).unwrap().to_vec();
    let OatFile { header, dex_files, .. } = OatFile::parse(&file).unwrap();
    assert_eq!((header.version, header.isa()), (TARGET.version, Some(TARGET.isa)));
    assert_eq!((header.image_checksum, header.image_oat_begin), (0x1234_5678, 0x6100_0001));
    assert_eq!(dex_files.len(), 2);
    for (dex, input) in dex_files.iter().zip(&inputs) {
        assert_eq!((dex.location, dex.bytes), (input.location.as_bytes(), &*input.pieces.concat()));
        assert_eq!((dex.location_checksum, dex.offset % 4), (77, 0));
    }
    assert!(dex_files[0].class(0).is_err());
    assert!(dex_files[1].class(0).unwrap().method(0).unwrap().code().unwrap().is_some());
    assert_eq!(link(TARGET, &[input("", &none, &[])], &FAR).err(), Some(LinkError::EmptyLocation));
}

#[test]
fn damaged_files_give_errors() {
    fn read_all(file: &[u8]) -> Result<(), FormatError> {
        let oat = OatFile::parse(file)?;
        oat.notes()?;
        for (dex, position) in oat.dex_files.iter().flat_map(|dex| (0..8).map(move |i| (dex, i))) {
            let method = dex.class(0)?.method(position)?;
            method.code()?;
            method.mapping_table()?;
            method.vmap_table()?;
            method.gc_map()?.map(|map| map.roots_at(4));
        }
        Ok(())
    }
    let file = write(&[class(&random_methods(8))]);
    read_all(&file).unwrap();
    assert!((0..file.len()).all(|size| read_all(&file[..size]).is_err()));
    let mut random = fastrand::Rng::with_seed(2);
    let rejected = (0..20_000).filter(|_| {
        let mut file = file.clone();
        let at = random.usize(..file.len() - 4);
        let value = random.choice([0, u32::MAX, 1 << 31, 0xff]).unwrap();
        file[at..][..4].copy_from_slice(&value.to_le_bytes());
        read_all(&file).is_err()
    });
    assert!(rejected.count() > 1000);
}
