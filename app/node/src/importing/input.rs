//! What is an import given?

use std::{io, path::PathBuf, sync::Arc};

use annals_import::{Bytes, ImportError, Options, Report, Sink};
use annals_vault::SealedFile;

pub enum Input {
    Paths(Vec<PathBuf>),
    Upload { name: String, file: Box<SealedFile> },
}

struct Unsealed(SealedFile);

impl Bytes for Unsealed {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(offset..offset.saturating_add(buffer.len() as u64))?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.0.size())
    }
}

impl Input {
    pub(super) fn read(self, options: &Options, sink: &mut dyn Sink) -> Result<Report, ImportError> {
        match self {
            Self::Paths(paths) => annals_import::import(&paths, options, sink),
            Self::Upload { name, file } => annals_import::import_one(&name, Arc::new(Unsealed(*file)), options, sink),
        }
    }

    pub(super) fn label(&self) -> String {
        match self {
            Self::Paths(paths) => label(paths),
            Self::Upload { name, .. } => label(&[name.into()]),
        }
    }
}

/// What is imported, without its name: a file's name may say what a later purge is meant to forget.
fn label(paths: &[PathBuf]) -> String {
    let [path] = paths else { return format!("{} paths", paths.len()) };
    let extension = path.extension().and_then(|extension| extension.to_str()).filter(|extension| extension.len() <= 5);
    match extension {
        _ if path.is_dir() => "a folder".into(),
        Some(extension) => format!("a .{extension} file"),
        None => "a file".into(),
    }
}
