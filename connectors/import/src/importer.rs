//! What must a format's module provide?

use crate::{Failure, File, Format, ImportError, Job, Options, Tree};

/// Asked in this order; the first to recognise a file reads it.
#[rustfmt::skip]
pub(crate) const IMPORTERS: &[&dyn Importer] = &[
    &crate::mail::MailFiles,
    &crate::documents::DocumentFiles,
    &crate::telegram::Telegram,
    &crate::google_chat::GoogleChat,
    &crate::teams::Teams,
    &crate::slack::Slack,
    &crate::table::JsonLines,
    &crate::table::Csv,
    &crate::whatsapp::WhatsApp,
];

pub trait Importer {
    fn format(&self) -> Format;

    /// Whether this file holds messages in the format. Judge by content; names only break ties.
    fn recognises(&self, probe: &Probe<'_>) -> bool;

    /// Directions for a file that is recognisably the wrong kind of export, such as Telegram's HTML.
    fn advice(&self, _probe: &Probe<'_>) -> Option<String> {
        None
    }

    /// What belongs to a recognised file, such as its media: paths of files, or of folders with their final `/`.
    /// No other importer reads those, nor what is packed in them, and they are not reported as passed over.
    fn side_files(&self, _file: &File, _tree: &Tree) -> Vec<String> {
        Vec::new()
    }

    /// Raises what only the user can settle, before anything at all is imported.
    fn check(&self, _file: &File, _tree: &Tree, _options: &Options) -> Result<(), ImportError> {
        Ok(())
    }

    /// Reads all the recognised files of one tree, sorted by path, through [`Job::each`].
    fn read(&self, files: &[File], job: &mut Job<'_>) -> Result<(), ImportError>;
}

/// What an importer's work on one file gives.
pub type Outcome = Result<(), Failure>;

/// A look at the start of a file.
pub struct Probe<'a> {
    pub file: &'a File,
    pub tree: &'a Tree,
    /// Up to [`Probe::BYTES`] first bytes, as they are.
    pub bytes: &'a [u8],
    /// The same as [`File::text`] gives them. It may end anywhere.
    pub text: &'a str,
    /// The user asked for this importer's format.
    pub told: bool,
}

impl Probe<'_> {
    pub(crate) const BYTES: usize = 16 << 10;

    /// Whether the file begins like JSON and has this key near its start, at any depth and in any letter case.
    pub(crate) fn has_json_key(&self, key: &str) -> bool {
        let is_key = |colon: usize| {
            let before = self.text[..colon].trim_end().as_bytes();
            let quoted = before.len().checked_sub(key.len() + 2).map(|start| &before[start..]);
            matches!(quoted, Some([b'"', name @ .., b'"']) if name.eq_ignore_ascii_case(key.as_bytes()))
        };
        self.text.trim_start().starts_with(['{', '[']) && memchr::memchr_iter(b':', self.text.as_bytes()).any(is_key)
    }
}
