//! How long was the log, and what did it hold? The text of a C2SP checkpoint.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};

use crate::{
    Hash,
    note::{self, NoteError, VerifierKey},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub origin: String,
    pub size: u64,
    pub root: Hash,
}

impl Checkpoint {
    pub fn open(note: &str, key: &VerifierKey) -> Result<Self, NoteError> {
        key.open(note)?.parse()
    }

    /// With the key that signed it, whose name must be its origin.
    pub fn open_with<'k>(note: &str, keys: &'k [VerifierKey]) -> Result<(Self, &'k VerifierKey), NoteError> {
        let (text, key) = note::open(note, keys)?;
        let checkpoint: Self = text.parse()?;
        if checkpoint.origin == key.name() {
            Ok((checkpoint, key))
        } else {
            Err(NoteError::Unsigned(checkpoint.origin))
        }
    }

    /// What a note claims, whoever signed it.
    pub fn claimed_by(note: &str) -> Result<Self, NoteError> {
        note::split(note)?.0.parse()
    }
}

/// With no sign and no leading zero.
pub(crate) fn decimal(digits: &str) -> Option<u64> {
    digits.parse::<u64>().ok().filter(|number| number.to_string() == digits)
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}\n{}\n{}", self.origin, self.size, BASE64.encode(self.root))
    }
}

impl FromStr for Checkpoint {
    type Err = NoteError;

    fn from_str(text: &str) -> Result<Self, NoteError> {
        let read = || {
            let mut lines = text.strip_suffix('\n')?.split('\n');
            let (origin, digits, root) = (lines.next()?, lines.next()?, lines.next()?);
            let size = decimal(digits)?;
            let root = BASE64.decode(root).ok()?.try_into().ok()?;
            (!origin.is_empty() && lines.all(|line| !line.is_empty())).then(|| Self {
                origin: origin.into(),
                size,
                root,
            })
        };
        read().ok_or(NoteError::Malformed("a checkpoint has an origin, a size and a root, each on a line"))
    }
}
