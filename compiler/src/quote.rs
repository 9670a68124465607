//! Which of a message's words does a page show?

use std::{collections::BTreeMap, ops::Range};

use annals_archive::{Message, Result};
use annals_proto::{MessageId, Micros, PersonId, Version};

use crate::{chapter::identity, markdown::one_line, names::Names};

const WORDS_BYTES_MAX: usize = 32 << 10;
const SUBJECT_CHARS_MAX: usize = 150;
const FILES_MAX: usize = 10;
const REACTIONS_MAX: usize = 10;
/// A message may come with megabytes of attachments, which are dropped at once.
pub(crate) const OPENED_AT_ONCE_MAX: usize = 128;

/// Nothing in it is escaped yet.
pub(crate) struct Quote {
    pub id: MessageId,
    pub author: u64,
    pub sent_at: Option<Micros>,
    pub edited: bool,
    /// Without "Re:" or a list's tag.
    pub subject: String,
    /// Its subject began with "Re:".
    pub subject_answers: bool,
    /// The author's own.
    pub words: String,
    /// Where in `words` something quoted or forwarded was left out.
    pub seams: Vec<usize>,
    pub is_cut: bool,
    /// It has text, but all of it is quoted, forwarded or a signature.
    pub is_borrowed: bool,
    /// Some of its text is.
    pub has_borrowed: bool,
    pub files: Vec<String>,
    pub reactions: Vec<(String, u64)>,
    pub mentions: Vec<PersonId>,
    /// By which replies name it.
    pub identities: Vec<u64>,
}

impl Quote {
    /// Through the gate, so a message that the wiki may not show is missing from the result.
    pub fn read(names: &Names, ids: impl IntoIterator<Item = u64>) -> Result<Vec<Self>> {
        let mut quotes = Vec::new();
        for ids in Vec::from_iter(ids.into_iter().map(MessageId)).chunks(OPENED_AT_ONCE_MAX) {
            quotes.extend(names.reader.messages(ids, &names.access)?.iter().filter_map(Self::of));
        }
        Ok(quotes)
    }

    pub fn of(message: &Message) -> Option<Self> {
        let version = message.current()?;
        let ((words, seams), (subject, subject_answers)) = (own_words(version), bare(&version.subject));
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
            subject: one_line(subject, SUBJECT_CHARS_MAX),
            subject_answers,
            is_borrowed: words.is_empty() && !version.text.trim().is_empty(),
            has_borrowed: !version.spans.is_empty(),
            is_cut: false,
            words,
            seams,
            files,
            reactions: reactions.into_iter().take(REACTIONS_MAX).collect(),
            mentions: message.mentions.clone(),
            identities: message.identities.as_chunks().0.iter().map(identity).collect(),
        };
        quote.cut(WORDS_BYTES_MAX);
        Some(quote)
    }

    /// The words that end within `bytes_max`.
    pub fn within(&self, bytes_max: usize) -> &str {
        if self.words.len() <= bytes_max {
            return &self.words;
        }
        let end = self.words.floor_char_boundary(bytes_max);
        &self.words[..self.words[..end].rfind(char::is_whitespace).filter(|&at| at > end / 2).unwrap_or(end)]
    }

    pub fn cut(&mut self, bytes_max: usize) {
        if self.words.len() > bytes_max {
            self.words = self.within(bytes_max).to_owned();
            self.is_cut = true;
        }
    }

    /// These bytes of its words. An empty range stands for the subject.
    pub fn excerpt(&self, range: Range<usize>) -> Option<&str> {
        if range.is_empty() { Some(&self.subject) } else { self.words.get(range) }
    }

    /// Where it says this, however the words are spaced. The range is empty if that is in the subject.
    pub fn find(&self, quotation: &str) -> Option<Range<usize>> {
        let wanted: String = quotation.split_whitespace().collect();
        let kept = || self.words.char_indices().filter(|(_, letter)| !letter.is_whitespace());
        let squeezed: String = kept().map(|(_, letter)| letter).collect();
        let Some(at) = squeezed.find(&wanted) else {
            return self.subject.split_whitespace().collect::<String>().contains(&wanted).then_some(0..0);
        };
        let mut found = kept().skip(squeezed[..at].chars().count()).take(wanted.chars().count()).peekable();
        let start = found.peek()?.0;
        found.last().map(|(last, letter)| start..last + letter.len_utf8()).filter(|range| self.is_unbroken(range))
    }

    /// Whether these bytes of its words are one stretch of the message.
    pub fn is_unbroken(&self, range: &Range<usize>) -> bool {
        !self.seams.iter().any(|seam| range.contains(seam))
    }
}

/// A subject without what mail programs and lists put before it, and whether that marked a reply.
fn bare(subject: &str) -> (&str, bool) {
    let (mut rest, mut answers) = (subject.trim(), false);
    loop {
        let prefix = rest
            .split_once(':')
            .filter(|(prefix, _)| prefix.len() <= 3)
            .map(|(prefix, after)| (prefix.to_ascii_lowercase(), after));
        // A tag with a digit may be a ticket.
        let tag = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        rest = match (prefix, tag) {
            (Some((prefix, after)), _) if matches!(&prefix[..], "re" | "aw" | "sv" | "res") => {
                answers = true;
                after
            }
            (Some((prefix, after)), _) if matches!(&prefix[..], "fw" | "fwd" | "wg" | "tr") => after,
            (_, Some((tag, after)))
                if !after.trim().is_empty() && !tag.contains(|letter: char| letter.is_ascii_digit()) =>
            {
                after
            }
            _ => return (rest, answers),
        }
        .trim_start();
    }
}

/// Quoting the rest would repeat other people, and keep their words on a page after their own message is forgotten.
pub(crate) fn own_words(version: &Version) -> (String, Vec<usize>) {
    let (mut pieces, mut at) = (Vec::new(), 0);
    for span in &version.spans {
        pieces.extend(version.text.get(at..span.start as usize));
        at = at.max(span.end as usize);
    }
    pieces.extend(version.text.get(at..));
    let (mut words, mut seams) = (String::new(), Vec::new());
    for piece in pieces.into_iter().map(str::trim).filter(|piece| !piece.is_empty()) {
        if !words.is_empty() {
            seams.push(words.len());
            words.push_str("\n\n");
        }
        words.push_str(piece);
    }
    (words, seams)
}

/// The length to cut the longest texts to, and only those, so that all fit in `bytes_max`.
pub(crate) fn fitting_length(mut lengths: Vec<usize>, bytes_max: usize) -> usize {
    lengths.sort_unstable();
    let mut left = bytes_max;
    for (index, &length) in lengths.iter().enumerate() {
        let even_share = left / (lengths.len() - index);
        if length > even_share {
            return even_share;
        }
        left -= length;
    }
    usize::MAX
}
