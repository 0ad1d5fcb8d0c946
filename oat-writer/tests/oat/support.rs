use art_abi::code::{Code, CompiledMethod, Frame, Relocation, Thunks};
use art_abi::{ClassStatus, Isa};
use oatmill_oat_writer::*;

pub const TARGET: Target = Target {
    version: Version::V008,
    isa: Isa::Thumb2,
    image_checksum: 0x1234_5678,
    image_oat_begin: 0x6100_0000,
};

/// A call is its distance as a word. Thunk `n` is the word `n` and, unless `n` is 0, a call to
/// thunk `n / 2`.
pub struct Halving {
    pub reach: u32,
}

pub const FAR: Halving = Halving { reach: 1 << 24 };

impl Thunks for Halving {
    type Name = u32;

    fn label(&self, name: u32) -> impl std::fmt::Display {
        name
    }

    fn reach(&self) -> u32 {
        self.reach
    }

    fn generator(&self) -> impl FnMut(u32) -> Code<u32> {
        |name| code(name, (name > 0).then_some(name / 2).as_slice())
    }

    fn patch(&self, code: &mut [u8], distance: i32) {
        assert!(distance.unsigned_abs() <= self.reach, "{distance} is out of reach");
        code[..4].copy_from_slice(&distance.to_le_bytes());
    }
}

/// The word `tag`, then the calls.
pub fn code(tag: u32, calls: &[u32]) -> Code<u32> {
    let relocations =
        (1..).zip(calls).map(|(word, &thunk)| Relocation { offset: 4 * word, thunk }).collect();
    let mut bytes = tag.to_le_bytes().to_vec();
    bytes.resize(4 + 4 * calls.len(), 0);
    Code { bytes, relocations, alignment: 2 << (tag % 4) }
}

pub fn method(tag: u32, calls: &[u32]) -> CompiledMethod<u32> {
    CompiledMethod {
        code: code(tag, calls),
        frame: Frame { size: 32, core_mask: 0x4060, fp_mask: 0 },
        safepoints: Vec::new(),
        handlers: Vec::new(),
        register_names: Vec::new(),
        roots: Vec::new(),
        extra_registers: 0,
        source_map: Vec::new(),
    }
}

pub fn class(methods: &[CompiledMethod<u32>]) -> ClassInput<u32> {
    let encode = |method| MethodInput::Compiled(EncodedMethod::new(method).unwrap());
    ClassInput { status: ClassStatus::Verified, methods: methods.iter().map(encode).collect() }
}

/// As much of a dex file as an OAT reader looks at, with a size that needs padding.
pub fn dex(classes: usize) -> Vec<u8> {
    let mut dex = b"dex\n035\0".to_vec();
    dex.resize(113, 0);
    dex[32] = 113;
    dex[96..100].copy_from_slice(&(classes as u32).to_le_bytes());
    dex
}

pub fn input<'a>(
    location: &'a str,
    bytes: &'a [u8],
    classes: &'a [ClassInput<u32>],
) -> DexInput<'a, u32> {
    DexInput { location, location_checksum: 77, pieces: vec![bytes], classes }
}

pub fn try_write(classes: &[ClassInput<u32>], thunks: &Halving) -> Result<Vec<u8>, LinkError> {
    let dex = dex(classes.len());
    let linked = link(TARGET, &[input("/data/app/a.jar", &dex, classes)], thunks)?;
    let bytes = linked.to_vec();
    assert_eq!(bytes.len(), linked.sizes.file);
    Ok(bytes)
}

pub fn write(classes: &[ClassInput<u32>]) -> Vec<u8> {
    try_write(classes, &FAR).unwrap()
}

pub fn read_method(file: &[u8], class: u32, position: u32) -> OatMethod<'_> {
    OatFile::parse(file).unwrap().dex_files[0].class(class).unwrap().method(position).unwrap()
}
