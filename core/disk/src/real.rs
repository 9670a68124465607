//! The machine's own file system.

use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Access, Disk, DiskError, DiskResult, File, folder_of};

pub struct RealDisk;

struct RealFile {
    file: fs::File,
    path: PathBuf,
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

impl Disk for RealDisk {
    fn open(&self, path: &Path, access: Access) -> DiskResult<Option<Arc<dyn File>>> {
        let opened = fs::File::options().read(true).write(access == Access::Write).open(path);
        let file = unless_missing(opened).map_err(DiskError::of("open", path))?;
        Ok(file.map(|file| Arc::new(RealFile { file, path: path.to_owned() }) as _))
    }

    fn create(&self, path: &Path) -> DiskResult<Arc<dyn File>> {
        let file = fs::File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(path);
        Ok(Arc::new(RealFile { file: file.map_err(DiskError::of("create", path))?, path: path.to_owned() }))
    }

    fn create_folder(&self, path: &Path) -> DiskResult<()> {
        if path.is_dir() {
            return Ok(());
        }
        let parent = folder_of(path);
        self.create_folder(parent)?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(DiskError::of("create", path))?;
        self.sync_folder(parent)
    }

    fn list(&self, folder: &Path) -> DiskResult<Vec<String>> {
        let entries = unless_missing(fs::read_dir(folder)).map_err(DiskError::of("list", folder))?;
        let names = entries.into_iter().flatten().map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>().map_err(DiskError::of("list", folder))?;
        names.sort();
        Ok(names)
    }

    fn rename(&self, from: &Path, to: &Path) -> DiskResult<()> {
        fs::rename(from, to).map_err(DiskError::of("rename", from))
    }

    fn link(&self, from: &Path, to: &Path) -> DiskResult<()> {
        self.remove(to)?;
        // Some file systems have no hard links.
        fs::hard_link(from, to)
            .or_else(|_| fs::copy(from, to).and_then(|_| fs::File::open(to)?.sync_all()))
            .map_err(DiskError::of("link", from))
    }

    fn remove(&self, path: &Path) -> DiskResult<()> {
        unless_missing(fs::remove_file(path)).map(drop).map_err(DiskError::of("remove", path))
    }

    fn remove_all(&self, path: &Path) -> DiskResult<()> {
        let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        unless_missing(removed).map(drop).map_err(DiskError::of("remove", path))
    }

    fn sync_folder(&self, path: &Path) -> DiskResult<()> {
        fs::File::open(path).and_then(|folder| folder.sync_all()).map_err(DiskError::of("sync", path))
    }

    fn sync_together(&self, files: &[Arc<dyn File>]) -> DiskResult<()> {
        let Some((first, rest)) = files.split_first() else { return Ok(()) };
        std::thread::scope(|scope| {
            let others: Vec<_> = rest.iter().map(|file| scope.spawn(|| file.sync())).collect();
            first.sync()?;
            others.into_iter().try_for_each(|other| other.join().expect("syncing does not panic"))
        })
    }
}

impl File for RealFile {
    fn size(&self) -> DiskResult<u64> {
        Ok(self.file.metadata().map_err(DiskError::of("read", &self.path))?.len())
    }

    fn read_at(&self, offset: u64, length: usize) -> DiskResult<Vec<u8>> {
        let mut bytes = vec![0; length];
        let mut filled = 0;
        while filled < length {
            match self.file.read_at(&mut bytes[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(DiskError::of("read", &self.path)(error)),
            }
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> DiskResult<()> {
        self.file.write_all_at(bytes, offset).map_err(DiskError::of("write", &self.path))
    }

    fn truncate(&self, size: u64) -> DiskResult<()> {
        self.file.set_len(size).map_err(DiskError::of("truncate", &self.path))
    }

    fn sync(&self) -> DiskResult<()> {
        self.file.sync_data().map_err(DiskError::of("sync", &self.path))
    }
}
