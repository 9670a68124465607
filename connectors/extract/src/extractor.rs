//! How are a file and all the files in it read, within one set of limits?

use std::io::Read;

use annals_proto::Unread;

use crate::{
    contain, documents,
    inventory::{self, Inventory},
    kind::Kind,
    lines::{Known, with_unix_line_ends},
    pool,
};

/// A larger file is stored, but not read.
pub const DOCUMENT_BYTES_MAX: usize = 64 << 20;
/// Of one file, with all that it holds: some two thousand pages.
pub const TEXT_BYTES_MAX: usize = 4 << 20;
/// Of all that one extractor reads, which is one mail's attachments.
const ALL_TEXT_BYTES_MAX: u64 = 16 << 20;
/// Counted as it inflates, since a header can lie.
const INFLATED_BYTES_MAX: u64 = 256 << 20;
const DEPTH_MAX: u32 = 16;
/// What an entry costs at the least, so that a million empty ones are too many.
const ENTRY_BYTES_MIN: u64 = 1 << 10;
const PGP_MESSAGE: &str = "-----BEGIN PGP MESSAGE-----";

#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct Extracted {
    #[prost(string, tag = "1")]
    pub text: String,
    #[prost(enumeration = "Unread", tag = "2")]
    pub unread: i32,
    /// For a file that wraps a mail's whole content: how much of `text` is that mail's body.
    #[prost(uint64, tag = "3")]
    pub(crate) body_bytes: u64,
    /// How much of `text` is shown to whoever opens the file.
    #[prost(uint64, optional, tag = "4")]
    pub(crate) shown_bytes: Option<u64>,
}

/// What has been used of the limits. It travels to a child process and back.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Extractor {
    #[prost(uint64, tag = "1")]
    inflated_bytes: u64,
    #[prost(uint64, tag = "2")]
    text_bytes: u64,
    #[prost(uint32, tag = "3")]
    depth: u32,
    /// The languages in which tesseract reads scans and pictures, such as `eng+deu`. Empty to leave them unread.
    #[prost(string, tag = "4")]
    pub(crate) languages: String,
    /// If present, it is filled, and no text is wanted.
    #[prost(message, optional, tag = "5")]
    pub(crate) inventory: Option<Inventory>,
}

impl std::fmt::Debug for Extracted {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Extracted").field("unread", &self.unread()).finish_non_exhaustive()
    }
}

impl Extracted {
    /// Without a page's title and comments, or a document's properties.
    pub fn shown(&self) -> &str {
        self.shown_bytes.and_then(|bytes| self.text.get(..bytes as usize)).unwrap_or(&self.text)
    }

    /// What is shown, and the rest.
    pub fn into_parts(mut self) -> (String, String) {
        let rest = self.text.split_off(self.shown().len());
        (self.text, rest.trim().into())
    }

    /// Adds the lines of `unshown` that say something new.
    pub(crate) fn with_unshown(mut self, unshown: &str) -> Self {
        self.shown_bytes = Some(self.text.trim_end().len() as u64);
        if !unshown.trim().is_empty() {
            Known::of(&self.text).add_new_lines(unshown, &mut self.text);
        }
        self
    }

    pub(crate) fn of(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub(crate) fn nothing(reason: Unread) -> Self {
        Self { unread: reason.into(), ..Self::default() }
    }

    /// Of several reasons the first counts, but a scan comes before all, since more can be done about it.
    pub(crate) fn note(&mut self, reason: Unread) {
        if self.unread() == Unread::None || reason == Unread::Scan {
            self.set_unread(reason);
        }
    }

    /// Adds a part's text under its name, which may be empty.
    pub(crate) fn append(&mut self, name: &str, part: Self) {
        self.note(part.unread());
        for (piece, gap) in [(name, "\n\n"), (&part.text, if name.is_empty() { "\n\n" } else { "\n" })] {
            if !piece.is_empty() {
                self.text.extend([if self.text.is_empty() { "" } else { gap }, piece]);
            }
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.text.len() > TEXT_BYTES_MAX
    }

    pub(crate) fn cut_to(&mut self, bytes_max: usize) {
        if self.text.len() > bytes_max {
            self.text.truncate(self.text.floor_char_boundary(bytes_max));
            self.note(Unread::CutShort);
        }
    }

    pub(crate) fn of_decoded(decoded: &crate::text::Decoded<'_>) -> Self {
        let mut found = Self::of(with_unix_line_ends(&decoded.text));
        if memchr::memmem::find(found.text.as_bytes(), PGP_MESSAGE.as_bytes()).is_some() {
            found.note(Unread::Encrypted);
        } else if decoded.is_lossy {
            found.note(Unread::Damaged);
        }
        found
    }
}

impl Extractor {
    /// One that also runs tesseract, in these languages.
    pub fn recognising(languages: &str) -> Self {
        Self { languages: languages.into(), ..Self::default() }
    }

    /// Either of `name` and `media_type` may be empty.
    pub fn read(&mut self, name: &str, media_type: &str, bytes: &[u8]) -> Extracted {
        let media_type = media_type.to_ascii_lowercase();
        let kind = Kind::of(name, &media_type, bytes);
        self.list_file(bytes);
        let mut found = match kind {
            _ if bytes.is_empty() => Extracted::default(),
            Kind::Picture if self.takes_inventory() => Extracted::default(),
            Kind::Unread(_) if self.takes_inventory() && inventory::is_media(bytes) => Extracted::default(),
            Kind::Unread(reason) => Extracted::nothing(reason),
            Kind::Picture if self.languages.is_empty() => Extracted::nothing(Unread::Scan),
            _ if bytes.len() > DOCUMENT_BYTES_MAX => Extracted::nothing(Unread::TooLarge),
            _ if self.text_bytes >= ALL_TEXT_BYTES_MAX => Extracted::nothing(Unread::CutShort),
            _ if pool::is_in_use() && !kind.is_harmless() => return pool::read(self, name, &media_type, bytes),
            _ => self.within(|extractor| documents::read(extractor, kind, name, &media_type, bytes)),
        };
        found.text.truncate(found.text.trim_end().len());
        found
    }

    /// Reads something one level further in, and charges for its text.
    pub(crate) fn within(&mut self, read: impl FnOnce(&mut Self) -> Extracted) -> Extracted {
        if self.depth >= DEPTH_MAX {
            return Extracted::nothing(Unread::TooLarge);
        }
        let (depth, text_bytes) = (self.depth, self.text_bytes);
        self.depth += 1;
        let mut found = contain(|| read(self)).unwrap_or_else(|| Extracted::nothing(Unread::Damaged));
        found.cut_to(TEXT_BYTES_MAX.min(ALL_TEXT_BYTES_MAX.saturating_sub(text_bytes) as usize));
        (self.depth, self.text_bytes) = (depth, text_bytes + found.text.len() as u64);
        found
    }

    /// All of an entry that is packed in a file.
    pub(crate) fn inflate(&mut self, entry: impl Read) -> Result<Vec<u8>, Unread> {
        let mut bytes = Vec::new();
        self.inflate_into(entry, &mut bytes).map(|()| bytes)
    }

    /// After an error, `bytes` has what came before it.
    pub(crate) fn inflate_into(&mut self, entry: impl Read, bytes: &mut Vec<u8>) -> Result<(), Unread> {
        let left = self.inflatable_bytes();
        let read = entry.take(left + 1).read_to_end(bytes);
        self.inflated_bytes += (bytes.len() as u64).max(ENTRY_BYTES_MIN);
        match read {
            _ if left == 0 || bytes.len() as u64 > left => Err(Unread::TooLarge),
            read => read.map(drop).or(Err(Unread::Damaged)),
        }
    }

    pub(crate) fn inflatable_bytes(&self) -> u64 {
        INFLATED_BYTES_MAX.saturating_sub(self.inflated_bytes)
    }

    /// A packed entry, as a file of its own.
    pub(crate) fn read_entry(&mut self, name: &str, entry: impl Read) -> Extracted {
        self.inflate(entry).map_or_else(Extracted::nothing, |bytes| self.read(name, "", &bytes))
    }
}
