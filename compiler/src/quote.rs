//! Which of a message's words does a page show?

use std::collections::BTreeMap;

use annals_archive::{Message, Reader, Result};
use annals_proto::{MessageId, MessageRow, Micros, Version};

use crate::{markdown::one_line, names::Names};

const WORDS_BYTES_MAX: usize = 32 << 10;
const SUBJECT_CHARS_MAX: usize = 150;
const GIST_CHARS_MAX: usize = 160;
const FILES_MAX: usize = 10;
const REACTIONS_MAX: usize = 10;
/// A message may come with megabytes of attachments, which are dropped at once.
const OPENED_AT_ONCE_MAX: usize = 128;

/// Nothing in it is escaped yet.
pub(crate) struct Quote {
    pub id: MessageId,
    pub author: u64,
    pub sent_at: Option<Micros>,
    pub edited: bool,
    pub subject: String,
    /// The author's own.
    pub words: String,
    pub is_cut: bool,
    /// It has text, but all of it is quoted, forwarded or a signature.
    pub is_borrowed: bool,
    pub files: Vec<String>,
    pub reactions: Vec<(String, u64)>,
}

impl Quote {
    /// Through the gate, so a message that the wiki may not show is missing from the result.
    pub fn open(
        reader: &Reader,
        names: &Names,
        rows: impl IntoIterator<Item = (MessageId, MessageRow)>,
    ) -> Result<Vec<Self>> {
        let (mut rows, mut quotes) = (rows.into_iter().peekable(), Vec::new());
        while rows.peek().is_some() {
            let messages = reader.open(rows.by_ref().take(OPENED_AT_ONCE_MAX).collect(), &names.access)?;
            quotes.extend(messages.iter().filter_map(|message| Self::of(message, names)));
        }
        Ok(quotes)
    }

    pub fn read(reader: &Reader, names: &Names, id: MessageId) -> Result<Option<Self>> {
        Ok(reader.message(id, &names.access)?.and_then(|message| Self::of(&message, names)))
    }

    fn of(message: &Message, names: &Names) -> Option<Self> {
        let version = message.current()?;
        let words = own_words(version);
        let home = message.row.conversations().find_map(|id| names.conversation(id.0))?;
        // A mailing list puts its own name into every subject.
        let subject = version.subject.replace(&format!("[{}]", home.name), "");
        let mut files: Vec<_> =
            version.attachments.iter().take(FILES_MAX).map(|file| one_line(&file.name, SUBJECT_CHARS_MAX)).collect();
        files.iter_mut().filter(|name| name.is_empty()).for_each(|name| *name = "a file".into());
        if version.attachments.len() > FILES_MAX {
            files.push(format!("{} more", version.attachments.len() - FILES_MAX));
        }
        let mut reactions = BTreeMap::new();
        for reaction in &message.reactions {
            *reactions.entry(one_line(&reaction.emoji, 40)).or_default() += 1;
        }
        let mut quote = Self {
            id: message.id,
            author: message.row.facts().author,
            sent_at: message.row.sent_at(),
            edited: version.edited_at.is_some() || message.versions.len() > 1,
            subject: one_line(&subject, SUBJECT_CHARS_MAX),
            is_borrowed: words.is_empty() && !version.text.trim().is_empty(),
            is_cut: false,
            words,
            files,
            reactions: reactions.into_iter().take(REACTIONS_MAX).collect(),
        };
        quote.cut(WORDS_BYTES_MAX);
        quote.words.shrink_to_fit();
        Some(quote)
    }

    /// Keeps the words that end within `bytes_max`.
    pub fn cut(&mut self, bytes_max: usize) {
        if self.words.len() > bytes_max {
            let end = self.words.floor_char_boundary(bytes_max);
            self.words.truncate(self.words[..end].rfind(char::is_whitespace).filter(|&at| at > end / 2).unwrap_or(end));
            self.is_cut = true;
        }
    }

    /// What it is about, on one line: its subject, or how it begins.
    pub fn gist(&self) -> String {
        let candidates = [&self.subject, &self.words].into_iter().chain(&self.files);
        let mut lines = candidates.map(|text| one_line(text, GIST_CHARS_MAX));
        lines.find(|line| !line.is_empty()).unwrap_or_else(|| "(no text)".into())
    }
}

/// Quoting the rest would repeat other people, and keep their words on a page after their own message is forgotten.
fn own_words(version: &Version) -> String {
    let (mut pieces, mut at) = (Vec::new(), 0);
    for span in &version.spans {
        pieces.extend(version.text.get(at..span.start as usize));
        at = at.max(span.end as usize);
    }
    pieces.extend(version.text.get(at..));
    Vec::from_iter(pieces.into_iter().map(str::trim).filter(|piece| !piece.is_empty())).join("\n\n")
}

/// Shortens the longest quotes, and only those, until all fit in `bytes_max`.
pub(crate) fn fit(quotes: &mut [Quote], bytes_max: usize) {
    let mut lengths: Vec<_> = quotes.iter().map(|quote| quote.words.len()).collect();
    lengths.sort_unstable();
    let mut left = bytes_max;
    for (index, length) in lengths.into_iter().enumerate() {
        let even_share = left / (quotes.len() - index);
        if length > even_share {
            return quotes.iter_mut().for_each(|quote| quote.cut(even_share));
        }
        left -= length;
    }
}
