//! Which characters do these bytes stand for?
//!
//! This is the one place where bytes become text. encoding_rs decodes by the byte-order mark or the stated label, and
//! chardetng guesses where there is neither.

mod stream;

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use mail_parser::decoders::charsets::map::charset_decoder;
pub use stream::{Line, Text, read_line};

/// The detector is slow, and has made up its mind long before this.
const SAMPLE_BYTES: usize = 16 << 10;
/// Begins a switch of character sets in ISO-2022-JP, which is all ASCII.
const ESCAPE: u8 = 0x1b;

pub struct Decoded<'a> {
    /// Without a byte-order mark.
    pub text: Cow<'a, str>,
    /// Some bytes stood for no character, and were replaced.
    pub is_lossy: bool,
}

pub fn decode<'a>(bytes: &'a [u8], label: Option<&str>) -> Decoded<'a> {
    let label = label.map(|label| label.trim_matches(['"', '\'', ' '])).unwrap_or_default();
    let stated = encoding_named(label);
    // mail-parser knows a few that browsers have dropped, such as UTF-7 and DOS's.
    if stated.is_none()
        && let Some(decode) = charset_decoder(label.as_bytes())
    {
        return Decoded { text: decode(bytes).into(), is_lossy: false };
    }
    // Programs write these two labels without having looked.
    let stated = stated.filter(|&encoding| encoding != UTF_8 && !label.to_ascii_lowercase().contains("ascii"));
    let encoding = match stated {
        Some(encoding) if !encoding.is_ascii_compatible() || str::from_utf8(bytes).is_err() => encoding,
        _ => guess(bytes),
    };
    let (text, _, is_lossy) = encoding.decode(bytes);
    Decoded { text, is_lossy }
}

/// For settings, rules, secrets and requests, in which a guessed or a replaced letter would change the meaning.
/// `None` unless it is UTF-8, or UTF-16 with a byte-order mark.
pub fn exactly(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_lossy) = UTF_8.decode(bytes);
    (!is_lossy).then_some(text)
}

/// For lines that are decoded one at a time, so that a damaged one costs no other.
pub fn without_mark(bytes: &[u8]) -> &[u8] {
    Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding == UTF_8).map_or(bytes, |(_, length)| &bytes[length..])
}

/// By the lines from the first that is not ASCII. If that one is UTF-8, later damage does not make it anything else.
pub fn guess(bytes: &[u8]) -> &'static Encoding {
    let ascii = Encoding::ascii_valid_up_to(bytes);
    let telling = memchr::memchr(ESCAPE, &bytes[..ascii]).unwrap_or(ascii);
    let line_end = memchr::memchr(b'\n', &bytes[telling..]).map_or(bytes.len(), |length| telling + length);
    if telling == ascii && str::from_utf8(&bytes[telling..line_end]).is_ok() {
        return UTF_8;
    }
    let start = telling.saturating_sub(32);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(&bytes[start..bytes.len().min(start + SAMPLE_BYTES)], false);
    detector.guess(None, Utf8Detection::Allow)
}

fn encoding_named(label: &str) -> Option<&'static Encoding> {
    // Windows programs name a code page by its number, as in cp932 or MS_949.
    let number = || label.trim_start_matches(|letter: char| !letter.is_ascii_digit()).parse().ok();
    Encoding::for_label_no_replacement(label.as_bytes()).or_else(|| codepage::to_encoding_no_replacement(number()?))
}

/// The value after `charset=`, in a media type or a page's head.
pub fn label_in(text: &[u8]) -> Option<&str> {
    let start = text.windows(8).position(|window| window.eq_ignore_ascii_case(b"charset="))? + 8;
    let mut pieces = text[start..].split(|byte| !byte.is_ascii_alphanumeric() && !b"-_".contains(byte));
    str::from_utf8(pieces.find(|piece| !piece.is_empty())?).ok()
}

#[cfg(test)]
mod tests {
    use encoding_rs::{ISO_2022_JP, KOI8_R, SHIFT_JIS, WINDOWS_1251};

    use super::*;

    #[test]
    fn a_mark_or_a_label_decides() {
        assert_eq!(decode(&KOI8_R.encode("да").0, Some("KOI8-R")).text, "да");
        assert_eq!(decode(&SHIFT_JIS.encode("髙①").0, Some("\"CP932\"")).text, "髙①");
        assert_eq!(decode(b"\xff\xfeh\0i\0", Some("utf-8")).text, "hi");
        assert_eq!(decode(b"caf+AOk-", Some("utf-7")).text, "café");
        assert!(decode(b"\x82\xa0\x82", Some("shift_jis")).is_lossy);
    }

    #[test]
    fn without_a_telling_label_the_detector_does() {
        let russian = "Отчёт за первый квартал готов, посмотрите пожалуйста";
        for label in [None, Some("us-ascii"), Some("utf-8"), Some("x-unknown")] {
            assert_eq!(decode(&WINDOWS_1251.encode(russian).0, label).text, russian, "{label:?}");
        }
        assert_eq!(decode("Grüße".as_bytes(), Some("iso-8859-1")).text, "Grüße");
        assert_eq!(decode(&ISO_2022_JP.encode("会議").0, None).text, "会議");
        assert_eq!(decode(b"caf\xc3\xa9\n\xff na\xc3\xafve", None).text, "café\n\u{fffd} naïve");
    }

    #[test]
    fn settings_are_never_guessed_at() {
        assert_eq!(exactly(b"\xef\xbb\xbfa").as_deref(), Some("a"));
        assert_eq!(exactly(b"caf\xe9"), None);
    }
}
