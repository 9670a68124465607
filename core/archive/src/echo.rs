//! How is a bot's answer recognised when a channel or an export hands it back?
//!
//! It ends in a mark that only this archive can make, of its words. So nothing has to be remembered of it, and it is
//! still recognised after what it quoted has been purged.

use annals_proto::{MessageKind, Record};
use annals_select::words::Words;
use annals_vault::{Fingerprinter, hex};

use crate::passage::drop_traces;

const MARK_BEGINS: &str = "[Annals ";
const WORDS_BYTES: usize = 6;
const CHECK_BYTES: usize = 4;
const STANDS_IN: &str = "[an answer by Annals]";

fn of_words(fingerprinter: &Fingerprinter, text: &str) -> String {
    let words: String = Words::of(text).collect();
    hex(&fingerprinter.of(*b"b\0", words.as_bytes())[..WORDS_BYTES])
}

/// The check shows that the mark is ours, even where the words have been changed.
fn mark(fingerprinter: &Fingerprinter, words: &str) -> String {
    format!("{MARK_BEGINS}{words}{}]", hex(&fingerprinter.of(*b"b\x01", words.as_bytes())[..CHECK_BYTES]))
}

pub(crate) fn marked(fingerprinter: &Fingerprinter, answer: &str) -> String {
    format!("{answer}\n\n{}", mark(fingerprinter, &of_words(fingerprinter, answer)))
}

/// Takes our own words out of a record. A person's message loses them only if it begins with them exactly.
pub(crate) fn mute(fingerprinter: &Fingerprinter, record: &mut Record) {
    let is_by_bot = record.author.as_ref().is_some_and(|author| author.bot);
    for version in record.versions.iter_mut().filter(|version| version.attachments.is_empty()) {
        let text = &version.text;
        if !text.contains(MARK_BEGINS) {
            continue;
        }
        let ends = text.match_indices(MARK_BEGINS).filter_map(|(start, _)| {
            let words = text[start + MARK_BEGINS.len()..].get(..2 * WORDS_BYTES)?;
            let mark = Some(mark(fingerprinter, words)).filter(|mark| text[start..].starts_with(mark))?;
            Some((start, words, start + mark.len()))
        });
        // Chat services respell links and emoji, so a bot's words need not match.
        let is_ours =
            |&(start, words, _): &(usize, &str, usize)| is_by_bot || of_words(fingerprinter, &text[..start]) == words;
        let Some((_, _, end)) = ends.take(3).filter(is_ours).last() else { continue };
        if text[end..].trim().is_empty() {
            record.kind = MessageKind::System.into();
        }
        version.text.replace_range(..end, STANDS_IN);
        version.spans.clear();
        drop_traces(version, false);
    }
}
