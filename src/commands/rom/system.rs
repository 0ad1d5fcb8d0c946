//! What a system directory holds: its archives, and the libraries that it declares.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use walkdir::WalkDir;

/// Where a device mounts the directory.
const MOUNT_POINT: &str = "/system";

pub struct System {
    root: PathBuf,
    /// Every APK and jar, by its path within the directory, sorted.
    pub archives: Vec<PathBuf>,
    /// The path on the device of each shared library, by the name that manifests use.
    libraries: BTreeMap<String, String>,
}

impl System {
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        let name = root.display();
        fs::read_dir(root).with_context(|| format!("cannot read {name}"))?;
        ensure!(
            root.join("framework").is_dir(),
            "{name} is not an Android system directory, since it has no `framework` in it"
        );
        let mut archives = Vec::new();
        for entry in WalkDir::new(root).sort_by_file_name() {
            match entry {
                Ok(entry) if !entry.file_type().is_dir() && is_archive(entry.path()) => {
                    archives.push(entry.path().strip_prefix(root)?.to_owned());
                }
                Ok(_) => {}
                Err(error) => log::warn!("{error}"),
            }
        }
        Ok(Self { root: root.to_owned(), archives, libraries: declared_libraries(root) })
    }

    /// Where a file of the directory lies on this machine.
    pub fn path(&self, relative: &Path) -> PathBuf {
        self.root.join(relative)
    }

    /// Where it will lie on the device.
    pub fn location(relative: &Path) -> anyhow::Result<String> {
        let parts = relative.iter().map(|part| part.to_str().context("its name is not UTF-8"));
        let parts = [Ok(MOUNT_POINT)].into_iter().chain(parts);
        Ok(parts.collect::<anyhow::Result<Vec<_>>>()?.join("/"))
    }

    /// The file on this machine for a path on the device, if the directory has it.
    pub fn file_at(&self, location: &str) -> Option<PathBuf> {
        let relative = Path::new(location).strip_prefix(MOUNT_POINT).ok()?;
        // Looking it up keeps a location with `..` from leading out of the directory.
        self.archives.iter().find(|archive| *archive == relative).map(|archive| self.path(archive))
    }

    /// The path on the device of the shared library with this name.
    pub fn library(&self, name: &str) -> Option<&str> {
        self.libraries.get(name).map(String::as_str)
    }
}

fn is_archive(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "apk" || extension == "jar")
}

/// Reads the `<library>` elements of `etc/permissions/*.xml`. As in the package manager,
/// `platform.xml` comes last, and a file that cannot be read is passed over.
fn declared_libraries(root: &Path) -> BTreeMap<String, String> {
    let entries = fs::read_dir(root.join("etc/permissions")).into_iter().flatten().flatten();
    let mut files = Vec::from_iter(entries.map(|entry| entry.path()));
    files.retain(|path| path.extension().is_some_and(|extension| extension == "xml"));
    files.sort_by_key(|path| (path.ends_with("platform.xml"), path.clone()));
    let mut libraries = BTreeMap::new();
    for path in files {
        if let Err(error) = read_libraries(&path, &mut libraries) {
            log::warn!("cannot read the libraries that {} declares: {error}", path.display());
        }
    }
    libraries
}

fn read_libraries(path: &Path, libraries: &mut BTreeMap<String, String>) -> anyhow::Result<()> {
    let text = fs::read_to_string(path)?;
    let document = roxmltree::Document::parse(&text)?;
    for element in document.root_element().children().filter(|it| it.has_tag_name("library")) {
        if let Some((name, file)) = element.attribute("name").zip(element.attribute("file")) {
            libraries.insert(name.to_owned(), file.to_owned());
        }
    }
    Ok(())
}
