//! Which tickets does a text name? `OPS-12`, `bug 666028`, `PR #41`, and the address of an issue or a pull request.

use super::Vocabulary;
use crate::markdown::between_fences;

/// These are written like a project's key, and are none.
const STANDARDS: [&str; 30] = [
    "UTF", "UCS", "ISO", "SHA", "MD", "AES", "RSA", "CRC", "RFC", "SRFI", "GPL", "LGPL", "AGPL", "BSD", "CC", "COVID",
    "IEEE", "TLS", "SSL", "HTTP", "GMT", "UTC", "CP", "USB", "RS", "MPEG", "GPT", "GCC", "BY", "ECMA",
];
const TICKETS_MAX: usize = 20;

fn is_number(text: &str) -> bool {
    (1..=8).contains(&text.len()) && !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Such as `OPS-12`.
pub(super) fn is_key(word: &str) -> bool {
    word.split_once('-').is_some_and(|(project, number)| {
        is_number(number)
            && (2..=10).contains(&project.len())
            && project.bytes().all(|byte| byte.is_ascii_uppercase())
            && !STANDARDS.contains(&project)
    })
}

fn in_address(address: &str) -> Option<String> {
    let path = address.split(['#', '?', '|', '>']).next()?;
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | "-")).collect();
    let named = parts.windows(3).find_map(|parts| {
        let is_plain =
            parts[0].len() <= 40 && parts[0].bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        match parts[1] {
            _ if !is_number(parts[2]) => None,
            "issues" | "pull" | "merge_requests" if is_plain => {
                Some(format!("{}#{}", parts[0].to_ascii_lowercase(), parts[2]))
            }
            "bug" | "bugs" | "+bug" => Some(format!("bug {}", parts[2])),
            _ => None,
        }
    });
    named.or_else(|| parts.last().filter(|last| is_key(last)).map(|key| (*key).into()))
}

/// Every form has a digit after a hyphen or a slash, four digits in a row, or a digit and a `#`.
fn may_name_one(text: &[u8]) -> bool {
    let is_telling = |at: usize| {
        text[..at].last().is_some_and(|before| matches!(before, b'-' | b'/'))
            || text.get(at..at + 4).is_some_and(|four| four.iter().all(u8::is_ascii_digit))
    };
    text.iter().fold(false, |any, byte| any | byte.is_ascii_digit())
        && (text.contains(&b'#') || (0..text.len()).any(|at| text[at].is_ascii_digit() && is_telling(at)))
}

/// Each with the byte at which it is named, in that order. Code blocks are skipped.
pub(super) fn find(text: &str, vocabulary: &Vocabulary) -> Vec<(usize, String)> {
    if !may_name_one(text.as_bytes()) {
        return Vec::new();
    }
    let (mut found, mut before) = (Vec::new(), "");
    for raw in between_fences(text).step_by(2).flat_map(str::split_whitespace) {
        let word = raw.trim_matches(|letter: char| !letter.is_alphanumeric());
        let word = word.strip_suffix("'s").unwrap_or(word);
        let is_called = |kind: &&str| before.eq_ignore_ascii_case(kind);
        let name = if word.contains("://") {
            in_address(word)
        } else if is_number(word) && (raw.contains('#') || word.len() > 3) {
            ["bug", "issue", "ticket", "PR"].into_iter().find(is_called).map(|kind| format!("{kind} {word}"))
        } else {
            is_key(word).then(|| word.to_owned())
        };
        let is_wanted = |name: &String| {
            !vocabulary.ignores(name) && !vocabulary.ignores(name.split(['-', '#']).next().unwrap_or(name))
        };
        found.extend(name.filter(is_wanted).map(|name| (raw.as_ptr() as usize - text.as_ptr() as usize, name)));
        if found.len() == TICKETS_MAX {
            break;
        }
        before = word;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_are_told_from_standards_and_numbers() {
        let text = "(OPS-12), UTF-8, bug 666028, issue 3, PR #41, x86-64 <https://example.com/a/Repo/pull/7|here> ```A AB-1```";
        let names: Vec<_> = find(text, &Vocabulary::default()).into_iter().map(|(_, name)| name).collect();
        assert_eq!(names, ["OPS-12", "bug 666028", "PR 41", "repo#7"]);
    }
}
