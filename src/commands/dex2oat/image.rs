//! Makes a boot image: the stock compiler makes a pair, and we then replace its code.

use std::path::Path;

use oat_writer::BootImage;
use oatmill::Options;

use super::stock::Stock;
use super::{Invocation, child, device, flags, settings};
use crate::commands::boot::recompile_in_place;
use crate::commands::options::use_threads;

/// Succeeds whenever the stock compiler does, since a runtime without an image aborts.
pub fn make(image: &Path, invocation: &Invocation, stock: &Stock) -> anyhow::Result<()> {
    stock.run(invocation.words())?;
    if let Err(error) = BootImage::open(image) {
        log::warn!("the boot image keeps the stock compiler's code: {error}");
        return Ok(());
    }
    let Err(failure) = child::run(|| recompile(image, invocation)) else { return Ok(()) };
    log::warn!("oatmill {failure}, so the boot image keeps the stock compiler's code");
    // A child that died between replacing the two files has left one of each pair.
    if BootImage::open(image).is_err() {
        stock.run(invocation.words())?;
    }
    Ok(())
}

fn recompile(image: &Path, invocation: &Invocation) -> anyhow::Result<()> {
    let jobs = invocation.value_of("-j").and_then(|count| count.to_str()?.parse().ok());
    use_threads(Some(jobs.unwrap_or_else(device::core_count)))?;
    let filter = flags::last_filter(invocation.words().iter().filter_map(|word| word.to_str()));
    let code = settings::read(&device::system_directory(), filter)?;
    // The stock compiler loads the boot OAT file too, without the library that handles faults.
    let options = Options { implicit_checks: false, ..code.boot_options(&BootImage::open(image)?) };
    recompile_in_place(image, &BootImage::oat_path(image), options)?;
    log::info!("recompiled the code of {}", image.display());
    Ok(())
}
