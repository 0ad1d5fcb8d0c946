//! Finds the boot image's native methods that have a way round JNI.

use art_abi::layout::method;
use frontend_dex::dex::{DexFile, MethodIdx};
use ir::{Native, Natives};
use oat_writer::BootImage;

pub(super) fn find(image: &BootImage, boot: &[DexFile<'_>]) -> Natives {
    Native::ALL.map(|native| address_of(image, boot.first()?, native))
}

fn address_of(image: &BootImage, core: &DexFile<'_>, native: Native) -> Option<u32> {
    const ACC_NATIVE: u32 = 0x100;
    const ACC_SYNCHRONIZED: u32 = 0x20;
    let [class, name, shorty] = native.name().map(str::as_bytes);
    let class = image.class(0, core.find_type(class)?.0)?;
    let mut methods = (0..).map_while(|position| image.direct_method(class.address, position));
    methods.find(|&address| {
        let flags = image.field(address, method::ACCESS_FLAGS);
        let index = image.field(address, method::DEX_INDEX).filter(|&it| it < core.method_count());
        flags.is_some_and(|flags| flags & (ACC_NATIVE | ACC_SYNCHRONIZED) == ACC_NATIVE)
            && index.map(MethodIdx).is_some_and(|index| {
                core.method_name(index) == name && core.method_shorty(index) == shorty
            })
    })
}
