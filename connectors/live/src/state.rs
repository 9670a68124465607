//! What does a source remember between runs?
//!
//! Cursors, subscription ids and counts. It is kept in clear and out of a purge's reach, so never content, names or
//! credentials. Losing it causes only redelivery.

use std::{io, marker::PhantomData, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result, Stored};

/// One source's own small files. A name is safe as a file name. Called on blocking threads.
pub trait State: Send + Sync {
    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>>;

    /// Replaces the value whole: after a crash, it is the old one or the new.
    fn write(&self, name: &str, value: &[u8]) -> io::Result<()>;
}

/// A remembered value that is not a position, such as a subscription's id.
pub struct Memo<T> {
    state: Arc<dyn State>,
    name: String,
    value: PhantomData<fn(T) -> T>,
}

impl<T: Serialize + DeserializeOwned> Memo<T> {
    pub(crate) fn new(state: Arc<dyn State>, name: &str) -> Self {
        Self { state, name: file_name(name), value: PhantomData }
    }

    /// A value that no longer parses counts as lost.
    pub async fn get(&self) -> Result<Option<T>> {
        let bytes = self.blocking(|state, name| state.read(name)).await?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub async fn set(&self, value: &T) -> Result<()> {
        let bytes = serde_json::to_vec(value).map_err(|error| Error::State(error.into()))?;
        self.blocking(move |state, name| state.write(name, &bytes)).await
    }

    async fn blocking<R: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn State, &str) -> io::Result<R> + Send + 'static,
    ) -> Result<R> {
        let (state, name) = (self.state.clone(), self.name.clone());
        let done = tokio::task::spawn_blocking(move || work(&*state, &name)).await;
        done.map_err(io::Error::other).flatten().map_err(Error::State)
    }
}

/// How far a source has read.
pub struct Cursor<T>(pub(crate) Memo<T>);

impl<T: Serialize + DeserializeOwned> Cursor<T> {
    pub async fn get(&self) -> Result<Option<T>> {
        self.0.get().await
    }

    /// Takes the receipt for everything before `to`.
    pub async fn advance(&self, to: &T, _receipt: Stored) -> Result<()> {
        self.0.set(to).await
    }
}

/// Anything but a short, plain name is hashed. Upper case is not plain, since some disks fold it.
fn file_name(name: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_lowercase() || c.is_ascii_digit() || *c == '-';
    let plain: String = name.chars().take_while(is_plain).take(40).collect();
    if plain == name && !name.is_empty() {
        plain
    } else {
        format!("{plain}_{}", &blake3::hash(name.as_bytes()).to_hex()[..32])
    }
}
