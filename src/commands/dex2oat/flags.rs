//! The command line of Android 4.4's dex2oat.

use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{ArgGroup, Parser, ValueEnum};
use oatmill::{Filter, Isa};

/// Compile with the command line of Android 4.4's dex2oat; a link named dex2oat does the same
#[derive(Parser)]
#[command(name = "dex2oat", no_binary_name = true, args_override_self = true)]
#[command(group = ArgGroup::new("input").required(true), group = ArgGroup::new("output").required(true))]
#[command(
    after_help = "The stock compiler makes the heap of a boot image, and takes over any job that oatmill fails on. It is
the program that OATMILL_STOCK_DEX2OAT names, or else dex2oat.stock beside the link or in /system/bin.

The options for code of `oatmill compile`, such as --implicit-checks, are read from OATMILL_OPTIONS, or
else from etc/oatmill.conf in the system directory.

Example:
  oatmill dex2oat --dex-file=app.apk --dex-location=/system/app/App.apk --oat-file=App.odex --boot-image=boot.art"
)]
pub struct Flags {
    /// A dex, jar or apk file, of which only classes.dex is read; may be repeated
    #[arg(long, value_name = "FILE", group = "input")]
    pub dex_file: Vec<PathBuf>,
    /// The path on the device of each --dex-file [default: its own]
    #[arg(long, value_name = "PATH", conflicts_with = "zip_fd")]
    pub dex_location: Vec<String>,
    /// An open archive to read instead
    #[arg(long, value_name = "N", group = "input", requires = "zip_location", value_parser = descriptor)]
    pub zip_fd: Option<RawFd>,
    /// That archive's path on the device
    #[arg(long, value_name = "PATH", conflicts_with = "dex_file")]
    pub zip_location: Option<String>,
    /// The OAT file to make
    #[arg(long, value_name = "FILE", group = "output")]
    pub oat_file: Option<PathBuf>,
    /// An open file to write instead
    #[arg(long, value_name = "N", group = "output", value_parser = descriptor)]
    pub oat_fd: Option<RawFd>,
    /// What messages call that file
    #[arg(long, value_name = "PATH")]
    pub oat_location: Option<String>,
    /// A second copy of the OAT file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["oat_fd", "host"])]
    pub oat_symbols: Option<PathBuf>,
    /// The boot.art to compile against [default: framework/boot.art in the system directory, or
    /// else its copy in the dalvik-cache of $ANDROID_DATA or $ANDROID_CACHE]
    #[arg(long, value_name = "FILE")]
    boot_image: Option<PathBuf>,
    /// Make this boot image instead: the stock compiler gets every flag, and its code is then replaced
    #[arg(long, value_name = "FILE", require_equals = true)]
    image: Option<PathBuf>,
    /// Makes PREFIX/system the system directory
    #[arg(long, value_name = "PREFIX", env = "ANDROID_PRODUCT_OUT", hide_env_values = true)]
    host_prefix: Option<OsString>,
    /// The system directory otherwise
    #[arg(
        long,
        value_name = "DIR",
        env = "ANDROID_ROOT",
        hide_env_values = true,
        default_value = "/system"
    )]
    android_root: PathBuf,
    /// arm or x86 [default: the boot image's]
    #[arg(long, value_name = "ISA", value_parser = instruction_set)]
    pub instruction_set: Option<Isa>,
    /// Only a Quick runtime can run our code
    #[arg(long, value_name = "NAME", value_parser = ["Quick"])]
    compiler_backend: Option<String>,
    /// An option for the runtime; all but -compiler-filter:FILTER are ignored
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    runtime_arg: Vec<String>,
    /// The number of threads [default: all cores]
    #[arg(short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Print the time that each stage took
    #[arg(long)]
    pub dump_timing: bool,
    /// Ignored, as are --watch-dog, --no-watch-dog, --bitcode and --base
    #[arg(long)]
    host: bool,
    #[arg(long, alias = "no-watch-dog", hide = true)]
    watch_dog: bool,
    #[arg(long, alias = "base", hide = true)]
    bitcode: Option<OsString>,
}

fn descriptor(text: &str) -> anyhow::Result<RawFd> {
    Ok(text.parse::<u32>()?.try_into()?)
}

fn instruction_set(name: &str) -> anyhow::Result<Isa> {
    let found = Isa::ALL.into_iter().find(|isa| isa.dex2oat_name() == name);
    found.with_context(|| {
        format!("oatmill has backends for {} only", Isa::ALL.map(Isa::dex2oat_name).join(" and "))
    })
}

impl Flags {
    /// What a device calls `/system`.
    pub fn system_directory(&self) -> PathBuf {
        match self.host_prefix.as_ref().filter(|prefix| !prefix.is_empty()) {
            Some(prefix) => Path::new(prefix).join("system"),
            None => self.android_root.clone(),
        }
    }

    /// The image to compile against. If it is not where it should be, this turns to the runtime's
    /// cache, which some ROMs keep in `/cache` for the files of `/system`.
    pub fn image_path(&self) -> PathBuf {
        let default = || self.system_directory().join("framework/boot.art");
        let path = self.boot_image.clone().unwrap_or_else(default);
        let name = path.to_string_lossy().trim_start_matches('/').replace('/', "@");
        let caches =
            [("ANDROID_DATA", "/data"), ("ANDROID_CACHE", "/cache")].map(|(variable, default)| {
                Path::new(&env::var_os(variable).unwrap_or(default.into())).join("dalvik-cache")
            });
        // Android 4.4.0 names the image as if it were an archive.
        let cached = caches
            .iter()
            .flat_map(|cache| [cache.join(&name), cache.join(format!("{name}@classes.dex"))]);
        // A property chooses the cache, so the other may hold an image from before it was changed.
        let newest = || {
            let dated =
                cached.filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
            dated.max().map(|(_, path)| path)
        };
        if path.exists() { path } else { newest().unwrap_or(path) }
    }

    pub fn filter(&self) -> Filter {
        last_filter(self.runtime_arg.iter().map(String::as_str))
    }
}

/// The last filter among a runtime's options. The runtime only complains of one that it does not know.
pub fn last_filter<'a>(options: impl DoubleEndedIterator<Item = &'a str>) -> Filter {
    let names = options.filter_map(|option| option.strip_prefix("-compiler-filter:"));
    let mut known = names.filter_map(|name| {
        let ignore_case = false;
        let filter = Filter::from_str(name, ignore_case);
        filter.inspect_err(|_| log::warn!("ignoring the unknown filter {name}")).ok()
    });
    known.next_back().unwrap_or_default()
}
