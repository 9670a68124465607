//! What is where in the data folder?

use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Layout(PathBuf);

impl Layout {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self(root.into())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn settings(&self) -> PathBuf {
        self.0.join("annals.toml")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    pub fn payloads(&self) -> PathBuf {
        self.0.join("payloads")
    }

    pub fn keys(&self) -> PathBuf {
        self.0.join("keys")
    }

    pub fn master_key(&self) -> PathBuf {
        self.keys().join("master.key")
    }

    pub fn views(&self) -> PathBuf {
        self.0.join("views")
    }

    pub fn wiki(&self) -> PathBuf {
        self.0.join("wiki")
    }

    pub fn state(&self) -> PathBuf {
        self.0.join("state")
    }
}
