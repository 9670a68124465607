//! Is this folder an archive, may it become one, and does another process hold it?

use std::{
    fs::{File, TryLockError},
    io::{ErrorKind, Write},
    path::Path,
};

use annals_archive::Layout;
use annals_disk::{Disk, DiskError, RealDisk};
use annals_vault::MasterKeySource;

use crate::{Code, Failure, Result, settings};

pub fn has_archive(layout: &Layout) -> bool {
    layout.settings().is_file() || layout.log().join(format!("{:020}.log", 0)).is_file()
}

/// The folder's lock, held until the file is dropped. `None` if another has it.
pub fn try_lock(root: &Path) -> Result<Option<File>> {
    let lock = File::open(root).map_err(DiskError::of("open", root))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(DiskError::of("lock", root)(error).into()),
    }
}

pub fn refuse_half_recovered(layout: &Layout) -> Result<()> {
    if layout.root().is_dir() && annals_backup::is_unfinished(&RealDisk, layout)? {
        let problem = format!("the recovery into {} has not finished", layout.root().display());
        return Err(Failure::new(Code::NoArchive, problem, "wait for it, or run `annals backup recover` again"));
    }
    Ok(())
}

/// Marks the folder as an archive, unless it is one. Whoever opens it first fills it.
pub fn create_archive(layout: &Layout) -> Result<()> {
    create_with(layout, settings::EXAMPLE)
}

/// As `create_archive`, with the master key in `file`, which is made if it is missing.
pub fn create_with_key_in(layout: &Layout, file: &Path) -> Result<()> {
    let refuse = |why: &str| Failure::usage(format!("{} {why}", file.display()), "name a file on another volume");
    let absolute = |path| std::path::absolute(path).map_err(DiskError::of("find", path));
    let (file, root) = (absolute(file)?, absolute(layout.root())?);
    let name = file.to_str().ok_or_else(|| refuse("is not a name in UTF-8"))?;
    if has_archive(layout) {
        return Ok(());
    } else if file.starts_with(root) {
        return Err(refuse("is in the data folder"));
    }
    MasterKeySource::File(file.clone()).load(&RealDisk, true)?;
    let setting = format!("[keys]\nmaster_key_file = {}\n", toml::Value::from(name));
    create_with(layout, &settings::EXAMPLE.replacen("[keys]\n", &setting, 1))
}

fn create_with(layout: &Layout, settings: &str) -> Result<()> {
    refuse_half_recovered(layout)?;
    let ours = [layout.log(), layout.payloads(), layout.keys(), layout.views(), layout.wiki(), layout.state()];
    // Looked for first: another process that is making the archive writes its settings before these.
    let taken = ours.iter().find(|path| path.exists());
    if has_archive(layout) {
        return Ok(());
    }
    // We would delete what is in some of them.
    if let Some(taken) = taken {
        let problem = format!("{} exists, and is not an archive's", taken.display());
        return Err(Failure::usage(problem, "choose an empty or new folder with --data"));
    }
    RealDisk.create_folder(layout.root())?;
    match File::create_new(layout.settings()).and_then(|mut file| file.write_all(settings.as_bytes())) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            Err(DiskError::of("create", &layout.settings())(error).into())
        }
        _ => Ok(()),
    }
}
