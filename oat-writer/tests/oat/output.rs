use std::fs;
use std::io::Write;

use oatmill_oat_writer::StagedFile;

#[test]
fn a_file_changes_only_when_committed() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("app.oat");
    fs::write(&path, "old").unwrap();
    let state = || (fs::read_dir(&directory).unwrap().count(), fs::read_to_string(&path).unwrap());
    let stage = || {
        let mut file = StagedFile::create(&path).unwrap();
        file.write_all(b"new").unwrap();
        file
    };
    drop(stage());
    assert_eq!(state(), (1, "old".into()));
    stage().commit().unwrap();
    assert_eq!(state(), (1, "new".into()));
}

#[cfg(unix)]
#[test]
fn links_and_devices_are_written_through() {
    let directory = tempfile::tempdir().unwrap();
    let (real, link) = (directory.path().join("real"), directory.path().join("link"));
    fs::write(&real, "old").unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    StagedFile::create(&link).unwrap().commit().unwrap();
    assert!(link.is_symlink() && fs::read(&real).unwrap().is_empty());

    let pipe = directory.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| fs::read(&pipe).unwrap());
        let mut file = StagedFile::create(&pipe).unwrap();
        file.write_all(b"new").unwrap();
        file.commit().unwrap();
        assert_eq!(reader.join().unwrap(), b"new");
    });
    assert!(!pipe.is_file());
}
