//! Does this message hold that passage anywhere, in any encoding that we can read?

use std::{io::Read, ops::Range};

use annals_archive::{
    Error, Message, Reader, Result,
    passage::{Field, Letters, MARK, drop_original, outline, without},
};
use annals_proto::{Original, OriginalFormat, Position, Version, attachment::Body};
use annals_select::{
    Predicate,
    originals::{Piece, any_in_mail},
    parts::texts_of,
};
use memchr::memmem::Finder;
use serde::de::IgnoredAny;

use super::rewrite::{Censor, open_file, unreadable};

const LETTERS_MIN: usize = 3;
pub const PASSAGE_BYTES_MAX: usize = 64 << 10;
const READ_BYTES: u64 = 1 << 20;

/// Has no `Debug`, so that it cannot reach a log.
pub struct Passage<'a> {
    text: &'a str,
    sought: Sought<'a>,
}

enum Sought<'a> {
    /// With their `outline`.
    Letters(Letters<'a>, Box<Finder<'static>>),
    /// Those of a purge's `--matching`, each as a whole word.
    Words(Predicate),
}

impl<'a> Passage<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        if text.len() > PASSAGE_BYTES_MAX {
            return Err(Error::invalid(
                "the passage is longer than 64 KiB",
                "redact it in parts, or purge the message",
            ));
        }
        let (letters, outline) = (Letters::of(text), Finder::new(&outline(text)).into_owned());
        let (count, passage) = (letters.count(), Self { text, sought: Sought::Letters(letters, outline.into()) });
        if count < LETTERS_MIN && !(count == 2 && text.len() >= 6) {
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

    pub fn words(matching: &'a str) -> Self {
        Self { text: matching, sought: Sought::Words(Predicate::words(matching)) }
    }

    pub(super) fn is_words(&self) -> bool {
        matches!(self.sought, Sought::Words(_))
    }

    pub fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        match &self.sought {
            Sought::Letters(_, sought) if text.is_empty() || sought.find(&outline(text)).is_none() => Vec::new(),
            Sought::Letters(letters, _) => Letters::of(text).find(letters),
            Sought::Words(words) => words.places_in(text),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.places_in(text).is_empty()
    }

    /// As it was typed, and as these texts have it.
    pub(super) fn spellings_in(&self, texts: &[String]) -> Vec<String> {
        let found = texts.iter().flat_map(|text| self.places_in(text).into_iter().map(|place| text[place].to_owned()));
        let typed = if self.is_words() { self.text.split_whitespace().collect() } else { vec![self.text] };
        found.chain(typed.into_iter().map(String::from)).collect()
    }

    /// A word in a header is no reason to lose the rest. The original goes only if it cannot be rid of it otherwise.
    pub(super) fn cut_original(&self, original: &mut Option<Original>) {
        let Some(kept) = original.as_mut().filter(|it| self.is_in_original(it)) else { return };
        if let Ok(text) = str::from_utf8(&kept.bytes) {
            kept.bytes = without(text, self.places_in(text)).into();
            kept.cuts.push(MARK.into());
        }
        let is_broken =
            kept.format() == OriginalFormat::Json && serde_json::from_slice::<IgnoredAny>(&kept.bytes).is_err();
        if is_broken || self.is_in_original(kept) {
            drop_original(original);
        }
    }

    /// Files of their own may be very many and large, so their bytes are read only `with_files`. Their text always is.
    pub(super) fn is_in_message(&self, reader: &Reader, message: &Message, with_files: bool) -> Result<bool> {
        for stored in message.standing() {
            let Version { original, attachments, .. } = &stored.version;
            if texts_of(&stored.version).any(|text| self.is_in(text))
                || original.as_ref().is_some_and(|it| self.is_in_original(it))
            {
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
        let (labels, originals) = reader.labels_of(message)?;
        if labels.iter().any(|label| self.is_in(label)) || originals.iter().any(|it| self.is_in_original(it)) {
            return Ok(true);
        }
        let is_replaced = message.row.events.iter().any(|event| event.replaced);
        Ok(!is_replaced && message.earlier_readings.iter().flat_map(texts_of).any(|text| self.is_in(text)))
    }

    fn is_in_bytes(&self, bytes: &[u8]) -> bool {
        // In a file that is no text, a word such as "image" is the format's own.
        !(self.is_words() && bytes.contains(&0))
            && self.is_in(&str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into))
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
        // Only an escape makes its strings read otherwise than they are written.
        (memchr::memchr(b'\\', bytes).is_some() || self.is_in_bytes(bytes))
            && crate::aside::is_in_json(bytes, &|text| self.is_in(text))
    }

    pub(super) fn is_in_file(&self, bytes: &mut dyn Read) -> std::io::Result<bool> {
        let mut window = Vec::new();
        while bytes.take(READ_BYTES).read_to_end(&mut window)? > 0 {
            // Any few letters occur by chance in a photograph, so a short passage counts only in what is text.
            let is_telling = outline(self.text).len() >= 6 || window.utf8_chunks().take(2).count() == 1;
            if is_telling && self.is_in_bytes(&window) {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(4 * self.text.len()));
        }
        Ok(false)
    }
}

impl Censor for Passage<'_> {
    fn find(&self, _: &Message, _: Position, _: Field, text: &str) -> Vec<Range<usize>> {
        self.places_in(text)
    }

    fn passage(&self) -> Option<&Passage<'_>> {
        Some(self)
    }
}
