//! Which characters do these bytes stand for, when their label may be missing or wrong?

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_2022_JP, REPLACEMENT, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The detector is slow, and has made up its mind long before this.
const DETECTION_BYTES_MAX: usize = 16 << 10;

/// A byte order mark wins, then valid UTF-8 (which other encodings hardly ever form by chance), then a label
/// that fits the bytes, then a statistical guess.
pub(super) fn decode<'a>(bytes: &'a [u8], label: Option<&str>) -> Cow<'a, str> {
    if let Some((encoding, mark)) = Encoding::for_bom(bytes) {
        return encoding.decode_without_bom_handling(&bytes[mark..]).0;
    }
    // "us-ascii" is what programs write when they have not looked.
    let label = label.filter(|label| !label.to_ascii_lowercase().contains("ascii"));
    let stated = label.and_then(encoding_named);
    match stated {
        Some(wide) if (wide == UTF_16LE || wide == UTF_16BE) && bytes.contains(&0) => {
            return unmarked_utf16(bytes).unwrap_or(wide).decode_without_bom_handling(bytes).0;
        }
        _ if bytes.is_ascii() && memchr::memmem::find(bytes, b"\x1b$B").is_some() => {
            return ISO_2022_JP.decode_without_bom_handling(bytes).0;
        }
        _ => {}
    }
    if let Some(wide) = unmarked_utf16(bytes) {
        return wide.decode_without_bom_handling(bytes).0;
    }
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    if is_mostly_utf8(bytes) {
        return String::from_utf8_lossy(bytes);
    }
    let stated = stated.filter(|&encoding| encoding != UTF_8 && encoding.is_ascii_compatible());
    if let Some(text) = stated.and_then(|it| it.decode_without_bom_handling_and_without_replacement(bytes)) {
        // Latin-1 is the other label that is written unseen. Western text is never mostly accents.
        if stated != Some(WINDOWS_1252) || !is_mostly_high(bytes) {
            return text;
        }
    }
    guess(bytes).decode_without_bom_handling(bytes).0
}

fn encoding_named(label: &str) -> Option<&'static Encoding> {
    let label = label.trim_matches(['"', '\'', ' ']).to_ascii_lowercase();
    let page = label.strip_prefix("cp").or_else(|| label.strip_prefix("ms"));
    let page = page.and_then(|number| number.trim_start_matches(['-', '_']).parse().ok());
    Encoding::for_label(label.as_bytes()).or_else(|| page.and_then(code_page)).filter(|&it| it != REPLACEMENT)
}

/// The encoding that Windows knows by this number.
pub(super) fn code_page(number: u32) -> Option<&'static Encoding> {
    let label = match number {
        874 | 1250..=1258 => format!("windows-{number}"),
        28591..=28605 => format!("iso-8859-{}", number - 28590),
        866 => "ibm866".into(),
        932 => "shift_jis".into(),
        936 | 54936 => "gb18030".into(),
        949 | 51949 => "euc-kr".into(),
        950 => "big5".into(),
        10000 => "macintosh".into(),
        20866 => "koi8-r".into(),
        21866 => "koi8-u".into(),
        50220..=50222 => "iso-2022-jp".into(),
        51932 => "euc-jp".into(),
        65001 => "utf-8".into(),
        _ => return None,
    };
    Encoding::for_label(label.as_bytes())
}

/// Latin text in UTF-16 has a zero in every other byte.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = &bytes[..bytes.len().min(64)];
    let zeros = |first: usize| head.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
    match (zeros(0), zeros(1)) {
        (0, odd) if odd > 1 && odd * 3 > head.len() => Some(UTF_16LE),
        (even, 0) if even > 1 && even * 3 > head.len() => Some(UTF_16BE),
        _ => None,
    }
}

/// UTF-8 that was cut short, or had a footer in another encoding added.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    good >= 3 * bad
}

fn is_mostly_high(bytes: &[u8]) -> bool {
    bytes.windows(4).filter(|run| run.iter().all(|&byte| byte >= 0xc0)).count() * 8 > bytes.len()
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    // One or two accents tell the detector nothing, and are most often Western.
    if bytes.iter().filter(|byte| !byte.is_ascii()).take(3).count() < 3 {
        return WINDOWS_1252;
    }
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(32);
    let sample = &bytes[start..bytes.len().min(start + DETECTION_BYTES_MAX)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, start + sample.len() == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{KOI8_R, SHIFT_JIS, WINDOWS_1251};

    use super::*;

    #[test]
    fn a_wrong_label_does_not_garble() {
        assert_eq!(decode("Grüße".as_bytes(), Some("iso-8859-1")), "Grüße");
        assert_eq!(decode(b"Gr\xfc\xdfe", Some("utf-8")), "Grüße");
        assert_eq!(decode(b"caf\xe9 \x80", Some("us-ascii")), "café €");
        assert_eq!(decode(b"plain", Some("utf-16")), "plain");
        let russian = "Отчёт за первый квартал готов, посмотрите пожалуйста";
        for label in [None, Some("iso-8859-1"), Some("utf-8"), Some("x-unknown")] {
            assert_eq!(decode(&WINDOWS_1251.encode(russian).0, label), russian, "{label:?}");
        }
    }

    #[test]
    fn a_fitting_label_or_mark_is_believed() {
        assert_eq!(decode(&KOI8_R.encode("да").0, Some("KOI8-R")), "да");
        assert_eq!(decode(&SHIFT_JIS.encode("会議").0, Some("cp932")), "会議");
        assert_eq!(decode(&ISO_2022_JP.encode("会議").0, None), "会議");
        assert_eq!(decode(b"\xff\xfeh\0i\0", Some("utf-8")), "hi");
        assert_eq!(decode(b"h\0e\0y\0", None), "hey");
    }
}
