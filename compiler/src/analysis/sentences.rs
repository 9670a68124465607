//! Where are the sentences that an author wrote? Code, quoted lines, output and signatures are not among them.

use std::ops::Range;

use crate::markdown::between_fences;

const ABBREVIATIONS: &str = "eg ie vs cf mr mrs ms messrs dr prof st jr sr sen rep gov gen hon rev lt col sgt capt pres inc \
    corp co ltd bros dept univ assn approx appr est incl excl esp resp ref fig figs vol sec ch para pp p ext tel mt ft ave \
    blvd rd ste jan feb apr aug sep sept oct nov dec tue tues thu thur thurs fri al viz ca attn encl mfg govt intl";
/// These are words too, and abbreviations only before a number.
const BEFORE_NUMBERS: &str = "no nos art mar jun jul min max mon wed sat sun v ver";
const SIGN_OFFS: [&str; 14] = [
    "regards",
    "best",
    "cheers",
    "sincerely",
    "wishes",
    "thanks",
    "thank you",
    "yours",
    "advance",
    "truly",
    "hth",
    "greetings",
    "thx",
    "again",
];
/// A line of this length was probably broken by a mail program, and not by its author.
const WRAPPED_BYTES: Range<usize> = 48..110;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// Every line ends a sentence.
    Chat,
    /// Lines are wrapped, and a sign-off ends the text.
    Mail,
    /// Lines are wrapped.
    Document,
}

/// In order.
pub(crate) fn split(text: &str, form: Form) -> Vec<Range<usize>> {
    let (mut sentences, mut at) = (Vec::new(), 0);
    for (index, piece) in between_fences(text).enumerate() {
        if index % 2 == 0 && !split_prose(text, at..at + piece.len(), form, &mut sentences) {
            break;
        }
        at += piece.len() + 3;
    }
    sentences
}

/// False once a signature begins.
fn split_prose(text: &str, range: Range<usize>, form: Form, sentences: &mut Vec<Range<usize>>) -> bool {
    let (mut at, mut passage) = (range.start, None::<Range<usize>>);
    let (mut goes_on, is_wrapped) = (true, form != Form::Chat);
    for line in text[range].split_inclusive('\n') {
        let (words, place) = (line.trim(), at..at + line.len());
        at = place.end;
        if form == Form::Mail && (passage.is_some() || !sentences.is_empty()) && is_sign_off(words) {
            goes_on = false;
            break;
        }
        let is_prose = is_prose(words, is_wrapped);
        if !is_prose || words.starts_with(['-', '*', '•']) {
            passage.take().into_iter().for_each(|passage| split_passage(text, passage, sentences));
        }
        if is_prose {
            let whole = passage.take().map_or(place.start, |passage| passage.start)..place.end;
            let next_is_lower = text[at..].starts_with(char::is_lowercase) && !words.ends_with([',', ':']);
            if is_wrapped && (WRAPPED_BYTES.contains(&words.len()) || next_is_lower) {
                passage = Some(whole);
            } else {
                split_passage(text, whole, sentences);
            }
        }
    }
    passage.into_iter().for_each(|passage| split_passage(text, passage, sentences));
    goes_on
}

fn is_sign_off(line: &str) -> bool {
    if line == "--" || line.starts_with("____") || line.starts_with("-----") || line.starts_with("*****") {
        return true;
    }
    line.len() < 30 && {
        let words = line.trim_end_matches([',', '.', '!']).to_lowercase();
        SIGN_OFFS.iter().any(|ending| words.ends_with(ending)) && words.split(' ').count() <= 4
    }
}

fn is_prose(line: &str, is_wrapped: bool) -> bool {
    if line.is_empty() || line.starts_with(['>', '|', '$', '%', '{', '}']) {
        return false;
    }
    if is_wrapped {
        let is_header =
            ["From:", "To:", "Sent:", "Cc:", "cc:", "Subject:", "Date:"].iter().any(|name| line.starts_with(name));
        if is_header
            || line.starts_with(['#', '['])
            || line.ends_with("wrote:")
            || line.contains(" <- ")
            || line.contains(" ... ")
        {
            return false;
        }
    }
    let is_sign = |byte: &u8| {
        matches!(byte, b'(' | b')' | b'{' | b'}' | b'[' | b']' | b'=' | b';' | b'\\' | b'|' | b'_' | b'$' | b'\t')
    };
    let are_few = |signs: usize| signs < 5 || signs * 12 < line.len();
    // The second count is never the larger, and costs far more.
    let plain = line.split('`').step_by(2).flat_map(|part| part.split(' ')).filter(|word| !word.contains("://"));
    are_few(line.bytes().filter(is_sign).count()) || are_few(plain.flat_map(str::bytes).filter(is_sign).count())
}

/// Whether a full stop between these texts may be inside a sentence. In doubt it is: a quotation then only runs on.
pub(crate) fn is_abbreviation(before: &str, after: &str) -> bool {
    let word = before.rsplit(|letter: char| letter.is_whitespace() || "([\"“@/".contains(letter)).next().unwrap_or("");
    let is_among =
        |words: &str| word.len() < 7 && words.split_whitespace().any(|short| word.eq_ignore_ascii_case(short));
    let next = after.trim_start().chars().next().unwrap_or(' ');
    // "U.S", "e.g" and "Ph.D", but no file's name and no number.
    let is_dotted =
        word.contains('.') && word.split('.').all(|part| part.len() < 3 && part.chars().all(char::is_alphabetic));
    let is_initial = word.chars().count() == 1 && word.starts_with(char::is_uppercase);
    word.ends_with('.')
        || is_dotted
        || is_initial
        || is_among(ABBREVIATIONS)
        || (is_among(BEFORE_NUMBERS) && next.is_ascii_digit())
        || (word.eq_ignore_ascii_case("etc") && !next.is_uppercase())
}

fn split_passage(text: &str, passage: Range<usize>, sentences: &mut Vec<Range<usize>>) {
    let mut push = |range: Range<usize>| {
        let piece = &text[range.clone()];
        let trimmed = piece.trim_start();
        let trimmed = ["- ", "* ", "• "].iter().find_map(|bullet| trimmed.strip_prefix(bullet)).unwrap_or(trimmed);
        let start = range.end - trimmed.trim_start().len();
        if trimmed.contains(char::is_alphanumeric) {
            sentences.push(start..start + trimmed.trim().len());
        }
    };
    let (mut start, mut in_code) = (passage.start, false);
    // The last two begin the full-width marks.
    let may_matter = |&at: &usize| matches!(text.as_bytes()[at], b'`' | b'.' | b'?' | b'!' | 0xe3 | 0xef);
    for (at, letter) in passage.clone().filter(may_matter).filter_map(|at| Some((at, text[at..].chars().next()?))) {
        let next = at + letter.len_utf8();
        let ends = match letter {
            '`' => {
                in_code = !in_code;
                false
            }
            '。' | '？' | '！' => true,
            '.' | '?' | '!' if !in_code && text[next..passage.end].starts_with(char::is_whitespace) => {
                letter != '.' || !is_abbreviation(&text[start..at], &text[next..passage.end])
            }
            _ => false,
        };
        if ends {
            push(start..next);
            start = next;
        }
    }
    push(start..passage.end);
}

#[cfg(test)]
mod tests {
    use super::Form;

    fn split(text: &str, form: Form) -> Vec<&str> {
        super::split(text, form).into_iter().map(|range| &text[range]).collect()
    }

    #[test]
    fn code_quotations_and_signatures_are_no_sentences() {
        assert_eq!(
            split("> We decided.\nTry `a? b`, e.g. so. Why?\n```\nWe agreed.\n```\n- Done", Form::Chat),
            ["Try `a? b`, e.g. so.", "Why?", "Done"]
        );
        assert_eq!(
            split(
                "Hi,\n\nThe boiler in the east wing has been making a noise since\nMonday.\n\nBest regards,\nBo",
                Form::Mail
            ),
            ["Hi,", "The boiler in the east wing has been making a noise since\nMonday."]
        );
    }
}
