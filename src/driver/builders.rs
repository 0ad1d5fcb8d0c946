//! Checks that the boot image's string builders are laid out as their stand-ins expect.

use art_abi::layout::{class, string_builder};
use frontend_dex::dex::DexFile;
use ir::TextClasses;
use oat_writer::BootImage;

/// The classes that the stand-ins allocate; or `None` if a maker has changed the builders' fields.
pub(super) fn find(image: &BootImage, core: &DexFile<'_>) -> Option<TextClasses> {
    let address = |name: &[u8]| Some(image.class(0, core.find_type(name)?.0)?.address);
    let base = core.find_type(b"Ljava/lang/AbstractStringBuilder;")?;
    let data = core.class_data(core.class_defs().find(|&def| core.class_def_type(def) == base)?);
    // The runtime's rule for layouts then gives each its offset.
    let fields = data.fields().skip(data.static_fields as usize).map(|it| core.field(it.field));
    let fields = fields.map(|field| [core.string(field.name), core.descriptor(field.ty)]);
    let expected: [[&[u8]; 2]; 3] = [[b"count", b"I"], [b"shared", b"Z"], [b"value", b"[C"]];
    let base = image.class(0, base.0)?.address;
    let adds_nothing = |name: &[u8]| {
        address(name).is_some_and(|class| {
            image.field(class, class::SUPER) == Some(base)
                && image.field(class, class::OBJECT_SIZE) == Some(string_builder::SIZE)
        })
    };
    let is_familiar = fields.eq(expected)
        && adds_nothing(b"Ljava/lang/StringBuilder;")
        && adds_nothing(b"Ljava/lang/StringBuffer;");
    let (string, chars) = (address(b"Ljava/lang/String;")?, address(b"[C")?);
    is_familiar.then_some(TextClasses { string, chars })
}
