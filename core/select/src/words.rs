//! What counts as a word?
//!
//! Selectors and the text index share this one answer, so that the index never misses a message that a selector matches.

use std::ops::Range;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// The words of a text, without case or accents. Each letter of a script that is written without spaces is a word.
pub struct Words<'a> {
    text: &'a str,
    offset: usize,
}

/// Chinese, Japanese, Korean, Thai, Lao, Khmer and Burmese. Korean has spaces, but joins particles to its words.
pub fn stands_alone(letter: char) -> bool {
    matches!(u32::from(letter),
        0x0E00..=0x0EFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3040..=0x30FF | 0x3400..=0x9FFF | 0xAC00..=0xD7AF
        | 0xF900..=0xFAFF | 0xFF66..=0xFF9F | 0x2_0000..=0x3_23AF)
}

/// A note's type or tag as it is stored and compared: in lower case, without a leading `#`, with hyphens for spaces.
pub fn tag_of(written: &str) -> String {
    let words: Vec<_> = written.trim().trim_start_matches('#').split_whitespace().collect();
    words.join("-").nfc().collect::<String>().to_lowercase()
}

/// Dashes, quotation marks and the like, which are in no word. Unicode's tables are slow to say so.
fn is_common_mark(letter: char) -> bool {
    matches!(letter, '\u{A0}' | '·' | '\u{2000}'..='\u{206F}')
}

/// Spaces and joiners of no width, the soft hyphen, and marks of direction. A word goes on across them.
pub(crate) fn is_invisible(mark: char) -> bool {
    matches!(u32::from(mark), 0xAD | 0x061C | 0x180E | 0x200B..=0x200F | 0x202A..=0x202E | 0x2060..=0x2064 | 0x2066..=0x2069 | 0xFEFF)
}

/// Whether it belongs to the letter before it: a combining mark, an invisible one, or the voicing of a half-width kana.
pub(crate) fn attaches(mark: char) -> bool {
    is_combining_mark(mark) || is_invisible(mark) || matches!(mark, '\u{FF9E}' | '\u{FF9F}')
}

fn is_accent(mark: char) -> bool {
    // Latin, Greek and Cyrillic accents; Hebrew and Arabic vowel points; the Arabic stretching line; variants of shape.
    matches!(u32::from(mark), 0x0300..=0x036F | 0x0591..=0x05C7 | 0x064B..=0x065F | 0x0670 | 0x0640 | 0xFE00..=0xFE0F)
}

impl<'a> Words<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, offset: 0 }
    }

    /// Puts the next word into `word`, and says where in the text it stood.
    pub fn next_into(&mut self, word: &mut String) -> Option<Range<usize>> {
        loop {
            let place = self.next_place()?;
            make_plain(&self.text[place.clone()], word);
            if !word.is_empty() {
                return Some(place);
            }
        }
    }

    /// Where the next word stands as it is written. One that is only accents comes to nothing in `next_into`.
    #[inline]
    pub fn next_place(&mut self) -> Option<Range<usize>> {
        let bytes = self.text.as_bytes();
        loop {
            let start = self.offset + bytes[self.offset..].iter().position(|&byte| !PARTS_WORDS[usize::from(byte)])?;
            self.offset = start + ascii_word_length(&bytes[start..]);
            if bytes.get(self.offset).is_none_or(u8::is_ascii) || self.take_unicode(start) {
                return Some(start..self.offset);
            }
        }
    }

    /// False if no word begins there.
    fn take_unicode(&mut self, start: usize) -> bool {
        let rest = &self.text[start..];
        let first = rest.chars().next().expect("there is a letter at the start");
        let (head, tail) = rest.split_at(first.len_utf8());
        self.offset = start + head.len();
        if is_common_mark(first) {
            return false;
        }
        let continues = |letter: char| {
            attaches(letter) || (letter.is_alphanumeric() && !stands_alone(letter) && !stands_alone(first))
        };
        let ends = |letter: char| if is_common_mark(letter) { !is_invisible(letter) } else { !continues(letter) };
        if first.is_alphanumeric() {
            self.offset += tail.find(ends).unwrap_or(tail.len());
        }
        first.is_alphanumeric()
    }
}

/// By byte: ASCII that is neither a letter nor a digit.
const PARTS_WORDS: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte.is_ascii() {
        table[byte as usize] = !byte.is_ascii_alphanumeric();
        byte += 1;
    }
    table
};

/// Sixteen bytes at a time, which compiles to vector instructions and spares a mispredicted branch for each word.
#[inline]
fn ascii_word_length(bytes: &[u8]) -> usize {
    let is_within = |byte: u8| (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 26);
    let ends =
        bytes.first_chunk::<16>().map(|window| u128::from_le_bytes(window.map(|byte| u8::from(!is_within(byte)))));
    match ends {
        Some(ends) if ends != 0 => ends.trailing_zeros() as usize / 8,
        _ => bytes.iter().take_while(|&&byte| is_within(byte)).count(),
    }
}

/// As it is written where those letters cannot be typed: "mueller" for "Müller". `None` if it has none of them.
pub(crate) fn spelled_out(written: &str) -> Option<String> {
    const LETTERS: [(char, &str); 6] = [('ä', "ae"), ('ö', "oe"), ('ü', "ue"), ('å', "aa"), ('ø', "oe"), ('đ', "dj")];
    let composed = String::from_iter(Some(written).filter(|it| !it.is_ascii())?.nfc().flat_map(char::to_lowercase));
    let spelled = LETTERS.iter().fold(composed.clone(), |word, (letter, pair)| word.replace(*letter, pair));
    (spelled != composed).then(|| plain(&spelled))
}

pub(crate) fn plain(written: &str) -> String {
    let mut word = String::new();
    make_plain(written, &mut word);
    word
}

fn make_plain(written: &str, word: &mut String) {
    word.clear();
    if written.is_ascii() {
        word.push_str(written);
        return word.make_ascii_lowercase();
    }
    for letter in
        written.nfkd().flat_map(char::to_lowercase).filter(|&letter| !is_accent(letter) && !is_invisible(letter)).nfc()
    {
        match letter {
            'ß' => word.push_str("ss"),
            'ς' => word.push('σ'),
            // Unicode does not take these apart.
            'ø' => word.push('o'),
            'ł' => word.push('l'),
            'đ' | 'ð' => word.push('d'),
            'þ' => word.push_str("th"),
            'ħ' => word.push('h'),
            'ı' => word.push('i'),
            'æ' => word.push_str("ae"),
            'œ' => word.push_str("oe"),
            _ => word.push(letter),
        }
    }
}

impl Iterator for Words<'_> {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let mut word = String::new();
        self.next_into(&mut word).map(|_| word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> String {
        Words::of(text).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn no_common_mark_could_be_in_a_word() {
        let mut marks = ('\0'..=char::MAX).filter(|&letter| is_common_mark(letter));
        assert!(marks.all(|mark| !mark.is_alphanumeric() && !is_combining_mark(mark)));
    }

    #[test]
    fn case_accents_and_width_do_not_matter() {
        assert_eq!(words("Café CAFE\u{301} ｃａｆｅ, Straße — ΟΔΟΣ οδός"), "cafe cafe cafe strasse οδοσ οδοσ");
        assert_eq!(words("SØREN Łukasz Đorđe Yılmaz cœur ｶﾞｽ"), "soren lukasz dorde yilmaz coeur ガ ス");
    }

    #[test]
    fn punctuation_and_symbols_divide_words() {
        assert_eq!(words("don’t ship OPS-12🚀now (v1.2_final)"), "don t ship ops 12 now v1 2 final");
        assert_eq!(words(" \u{301}…🎉 "), "");
    }

    #[test]
    fn scripts_without_spaces_give_a_word_for_each_letter() {
        assert_eq!(words("明日deployする 회의는"), "明 日 deploy す る 회 의 는");
    }
}
