//! What do backups, and attachments shared between nodes, ask of the place that holds them?

mod folder;
mod s3;

pub use folder::Folder;
pub use s3::{S3, S3Access};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Disk(#[from] annals_disk::DiskError),
    /// The address or the credentials are at fault.
    #[error("{problem}")]
    Invalid { problem: String, help: &'static str },
    #[error("cannot {action} {place}: {cause}")]
    Remote { action: &'static str, place: String, cause: String },
}

/// Objects named `NAME` or `FOLDER/NAME`.
pub trait Place {
    /// For people and for the audit trail. It holds no credential.
    fn name(&self) -> &str;
    /// `None` if there is no such object.
    fn get(&self, name: &str) -> Result<Option<Vec<u8>>>;
    /// Atomic, and durable after `sync`.
    fn put(&self, name: &str, bytes: Vec<u8>) -> Result<Stored>;
    /// What lies directly in `folder`, which is empty for the top.
    fn list(&self, folder: &str) -> Result<Vec<String>>;
    /// Durable after `sync`.
    fn remove(&self, name: &str) -> Result<()>;
    fn sync(&self, folder: &str) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Replacing,
    /// Whatever had this name before can still be read.
    AsNewVersion,
}
