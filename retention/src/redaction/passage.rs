//! Does this message hold that passage anywhere, in any encoding that we can read?

use std::{io::Read, ops::Range};

use annals_archive::{
    Error, Message, Reader, Result,
    passage::{Field, Letters, MARK},
};
use annals_proto::{Original, OriginalFormat, Version, attachment::Body};
use annals_select::{
    originals::{Piece, any_in_mail},
    parts::texts_of,
};

use super::rewrite::{Censor, open_file, unreadable};

const LETTERS_MIN: usize = 3;
pub const PASSAGE_BYTES_MAX: usize = 64 << 10;
const READ_BYTES: u64 = 1 << 20;

/// Has no `Debug`, so that it cannot reach a log.
pub struct Passage<'a> {
    text: &'a str,
    letters: Letters<'a>,
}

impl<'a> Passage<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        if text.len() > PASSAGE_BYTES_MAX {
            return Err(Error::invalid(
                "the passage is longer than 64 KiB",
                "redact it in parts, or purge the message",
            ));
        }
        let passage = Self { text, letters: Letters::of(text) };
        if passage.letters.count() < LETTERS_MIN && !(passage.letters.count() == 2 && text.len() >= 6) {
            return Err(Error::invalid(
                "the passage is too short to tell from other text",
                "give at least three letters",
            ));
        }
        if passage.is_in(MARK) {
            return Err(Error::invalid(
                format!("the passage is part of {MARK}, which would replace it"),
                "give more of it",
            ));
        }
        Ok(passage)
    }

    pub fn is_in(&self, text: &str) -> bool {
        !Letters::of(text).find(&self.letters).is_empty()
    }

    /// Files of their own may be very many and large, so their bytes are read only `with_files`. Their text always is.
    pub(super) fn is_in_message(&self, reader: &Reader, message: &Message, with_files: bool) -> Result<bool> {
        for stored in message.unmasked() {
            let Version { original, attachments, .. } = &stored.version;
            let mut texts = texts_of(&stored.version).chain(attachments.iter().map(|file| file.url.as_str()));
            if texts.any(|text| self.is_in(text)) || original.as_ref().is_some_and(|it| self.is_in_original(it)) {
                return Ok(true);
            }
            for (index, file) in attachments.iter().enumerate() {
                let is_read = matches!(file.body, Some(Body::Inline(_)))
                    || (with_files && matches!(file.body, Some(Body::Blob(_))));
                if is_read
                    && let Some(mut bytes) = open_file(reader, stored, index)?
                    && self.is_in_file(&mut bytes).map_err(unreadable(message.id))?
                {
                    return Ok(true);
                }
            }
        }
        let is_masked = message.row.events.iter().any(|event| event.masked);
        Ok(!is_masked && message.earlier_readings.iter().flat_map(texts_of).any(|text| self.is_in(text)))
    }

    fn is_in_bytes(&self, bytes: &[u8]) -> bool {
        self.is_in(&String::from_utf8_lossy(bytes))
    }

    fn is_in_original(&self, original: &Original) -> bool {
        match original.format() {
            OriginalFormat::Rfc822 => any_in_mail(&original.bytes, &mut |piece| match piece {
                Piece::Text(text) => self.is_in(text),
                Piece::Html(html) => self.is_in(html) || self.is_in(&annals_extract::html::to_text(html)),
                Piece::File(mut bytes) => self.is_in_file(&mut bytes).unwrap_or(true),
            }),
            OriginalFormat::Json => self.is_in_json(&original.bytes),
            OriginalFormat::Text | OriginalFormat::Binary => self.is_in_bytes(&original.bytes),
        }
    }

    pub(super) fn is_in_json(&self, bytes: &[u8]) -> bool {
        crate::aside::is_in_json(bytes, &|text| self.is_in(text))
    }
}

impl Censor for Passage<'_> {
    fn find(&self, _: &Message, _: &Version, _: Field, text: &str) -> Vec<Range<usize>> {
        Letters::of(text).find(&self.letters)
    }

    fn is_in_file(&self, bytes: &mut dyn Read) -> std::io::Result<bool> {
        let mut window = Vec::new();
        while bytes.take(READ_BYTES).read_to_end(&mut window)? > 0 {
            // Any few letters occur by chance in a photograph, so a short passage counts only in what is text.
            let is_telling = self.letters.count() >= 6 || window.utf8_chunks().take(2).count() == 1;
            if is_telling && self.is_in_bytes(&window) {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(4 * self.text.len()));
        }
        Ok(false)
    }

    fn passage(&self) -> Option<&str> {
        Some(self.text)
    }
}
