//! Linking a boot pair, with made-up code for the built-in image.

use art_abi::Trampoline;
use art_abi::code::{BootThunks, Code, Thunks};
use art_abi::layout::method;
use oatmill_oat_writer::*;

use crate::support::{Halving, class, dex, input, method, read_method};

/// A thunk whose name is an address only jumps to the method there.
struct Entering(Halving);

const LOWEST_ADDRESS: u32 = 1 << 28;

impl Thunks for Entering {
    type Name = u32;

    fn label(&self, name: u32) -> impl std::fmt::Display {
        name
    }

    fn reach(&self) -> u32 {
        self.0.reach()
    }

    fn generator(&self) -> impl FnMut(u32) -> Code<u32> {
        self.0.generator()
    }

    fn patch(&self, code: &mut [u8], distance: i32) {
        self.0.patch(code, distance);
    }
}

impl BootThunks for Entering {
    fn trampoline(&self, trampoline: Trampoline) -> Vec<u8> {
        trampoline.thread_offset().to_le_bytes().to_vec()
    }

    fn entered_method(&self, thunk: u32) -> Option<u32> {
        (thunk >= LOWEST_ADDRESS).then_some(thunk)
    }
}

fn word(bytes: &[u8], offset: u32) -> u32 {
    u32::from_le_bytes(bytes[offset as usize..][..4].try_into().unwrap())
}

/// Gives every method code that starts with its index and then calls `callee`, a method that needs
/// no trampoline. Returns the new pair, and that method.
fn link_calling(reach: u32) -> (BootImage, HeapMethod) {
    let stock = BootImage::from_bytes("stock", core_library::IMAGE, core_library::OAT).unwrap();
    let methods = stock.heap().unwrap().methods;
    let is_plain = |it: &&HeapMethod| {
        it.class.is_some() && it.flags & (method::ACC_STATIC | method::ACC_ABSTRACT) == 0
    };
    let callee = *methods.iter().rfind(is_plain).unwrap();
    let count =
        methods.iter().filter(|it| it.class.is_some()).map(|it| it.dex_index).max().unwrap();
    let code = Vec::from_iter((0..=count).map(|index| method(index, &[callee.address])));
    let (dex, classes) = (dex(1), [class(&code)]);
    let input = BootInput {
        image: &stock,
        oat_location: "/boot.oat",
        dex_files: &[input(stock.dex_files().next().unwrap().location, &dex, &classes)],
        definition: &|_, index| {
            Some(MethodDefinition { class: 0, position: index, code_item: 4 * index })
        },
    };
    let pair = link_boot(&input, &Entering(Halving { reach })).unwrap();
    (BootImage::from_bytes("new", pair.image, pair.oat.to_vec()).unwrap(), callee)
}

/// The first word of what the call in the first method leads to.
fn call_target(image: &BootImage) -> u32 {
    let data = OatFile::parse(image.oat_bytes()).unwrap().data;
    let site = read_method(image.oat_bytes(), 0, 0).code_start() + 4;
    word(data, site.wrapping_add(word(data, site)))
}

#[test]
fn a_call_is_bound_to_the_method_only_if_all_code_is_within_reach() {
    let (image, callee) = link_calling(1 << 24);
    assert_eq!(call_target(&image), callee.dex_index);
    let (image, callee) = link_calling(2000);
    assert_eq!(call_target(&image), callee.address);
}

#[test]
fn the_images_methods_point_into_the_new_file() {
    let (image, callee) = link_calling(1 << 24);
    let (oat, base) = (OatFile::parse(image.oat_bytes()).unwrap(), image.header().oat_data_begin);
    // The stock compiler checks this whenever it compiles an app against the pair.
    assert_eq!(base % 4096, 0);
    assert_eq!(base, image.header().oat_file_begin + oat.data_offset as u32);
    let leads_to =
        |object, field| word(oat.data, (image.field(object, field).unwrap() - base) & !1);
    assert_eq!(leads_to(callee.address, method::CODE), callee.dex_index);
    assert_eq!(image.field(callee.address, method::CODE_ITEM), Some(4 * callee.dex_index));

    let offset = |trampoline: Trampoline| trampoline.thread_offset() as u32;
    let methods = image.heap().unwrap().methods;
    let with_flag = |flag| methods.iter().find(|it| it.flags & flag != 0).unwrap().address;
    let (native, bodiless) = (with_flag(method::ACC_NATIVE), with_flag(method::ACC_ABSTRACT));
    for (object, field, trampoline) in [
        (callee.address, method::INTERPRETER_ENTRY, Trampoline::InterpreterToCode),
        (native, method::NATIVE_FUNCTION, Trampoline::JniLookup),
        (bodiless, method::CODE, Trampoline::CodeToInterpreter),
        (bodiless, method::INTERPRETER_ENTRY, Trampoline::InterpreterToInterpreter),
        (image.callee_save_method(CalleeSave::All).unwrap(), method::CODE, Trampoline::Resolution),
    ] {
        assert_eq!(leads_to(object, field), offset(trampoline), "{trampoline:?}");
    }
}
