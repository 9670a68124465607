//! Did format 1 store this Outlook item in the wrong code page?
//!
//! It kept only the mail that it made, in UTF-8, with no sign of whether the item had Unicode. So each text is turned
//! back into bytes, and the detector is asked whether those read otherwise.

use std::{borrow::Cow, collections::BTreeSet};

use annals_proto::{Unread, Version};
use encoding_rs::*;

use crate::text;

/// A text is taken to have been read in the first of these that has all its letters.
static PAGES: [&Encoding; 14] = [
    WINDOWS_1252,
    WINDOWS_1250,
    WINDOWS_1254,
    WINDOWS_1257,
    KOI8_R,
    WINDOWS_1251,
    WINDOWS_1253,
    WINDOWS_1255,
    WINDOWS_1256,
    WINDOWS_874,
    SHIFT_JIS,
    GBK,
    BIG5,
    EUC_KR,
];
/// With fewer bytes beyond ASCII, the detector does no better than chance.
const TELLING_BYTES_MIN: usize = 4;

pub fn is_made_of_item(mail: &[u8]) -> bool {
    memchr::memmem::find(mail, b"multipart/mixed; boundary=\"=_parts_0_\"").is_some()
}

/// Marks the reading, and adds what its texts may have said, so that they are found until the item is imported again.
pub fn note_if_garbled(reading: &mut Version) {
    let names = Vec::from_iter(reading.attachments.iter().map(|file| &file.name[..])).join("\n");
    // Format 1 guessed for each text by itself, and a short one may be in a script that the others have no trace of.
    let texts = [&reading.subject, &reading.text, &names];
    let has_stray_name = !scripts(&names).is_subset(&(&scripts(texts[0]) | &scripts(texts[1])));
    let fullest = texts.into_iter().filter(|text| !scripts(text).is_empty()).max_by_key(|text| text.len());
    let other_reading = |text: &&String| otherwise(text).or_else(|| like(fullest?, text));
    let others = Vec::from_iter(texts.iter().filter_map(other_reading));
    if has_stray_name || texts.iter().any(|text| has_debris(text)) || !others.is_empty() {
        reading.set_unread(Unread::Garbled);
    }
    others.iter().for_each(|other| reading.other_text.extend(["\n", other]));
}

/// Roughly, and other than Latin.
fn scripts(text: &str) -> BTreeSet<u32> {
    let script_of = |letter: char| match u32::from(letter) {
        ..0x370 | 0x1e00..0x1f00 => None,
        0xac00..0xd7b0 => Some(0xac),
        0x3000.. => Some(0x30),
        other => Some(other >> 8),
    };
    text.chars().filter(|letter| letter.is_alphabetic()).filter_map(script_of).collect()
}

/// What nobody types: a control, or a sign where a page of the same alphabet has a letter.
fn has_debris(text: &str) -> bool {
    let is_in_word = |(at, sign): (usize, &str)| {
        text[at + sign.len()..].starts_with(char::is_lowercase) && text[..at].ends_with(char::is_alphabetic)
    };
    text.contains(|it| matches!(it, '\u{80}'..='\u{84}' | '\u{86}'..='\u{9f}' | char::REPLACEMENT_CHARACTER))
        || text.match_indices(['³', '¹', '¿', '¾', '¼', '¶', '±', '¯', '£', '¥']).any(is_in_word)
}

fn spellings(text: &str) -> impl Iterator<Item = (&'static Encoding, Cow<'_, [u8]>)> {
    PAGES.iter().filter_map(|&page| match page.encode(text) {
        (bytes, _, false) => Some((page, bytes)),
        _ => None,
    })
}

/// What `bytes`, which were read as `text`, say in `page`. `None` if that is the same, or no text.
fn read_in(page: &'static Encoding, bytes: &[u8], text: &str) -> Option<String> {
    let (other, is_lossy) = page.decode_without_bom_handling(bytes);
    let is_telling = bytes.iter().filter(|byte| !byte.is_ascii()).count() >= TELLING_BYTES_MIN;
    (is_telling && !is_lossy && other != text).then(|| other.into_owned())
}

/// As the detector reads it.
fn otherwise(text: &str) -> Option<String> {
    let (mut spellings, read) = (spellings(text), |bytes: &[u8]| read_in(text::guess(bytes), bytes, text));
    let (page, bytes) = spellings.next()?;
    // Chinese and Japanese share letters, and a text that reads well in any of their pages is taken to be right.
    read(&bytes).filter(|_| page.is_single_byte() || spellings.all(|(_, bytes)| read(&bytes).is_some()))
}

/// In the page of another text of the item, if that is Chinese, Japanese or Korean and this one is not the same.
fn like(other: &str, text: &str) -> Option<String> {
    let (page, _) = spellings(other).next().filter(|(page, _)| !page.is_single_byte())?;
    read_in(page, &spellings(text).next()?.1, text).filter(|_| scripts(text).is_disjoint(&scripts(other)))
}
