//! Which words in this mail are its author's own?
//!
//! Nothing is removed: quotes, forwarded mail and the signature are only marked. The rules go by line, so answers
//! between quotes stay the author's. In doubt, a line is the author's.

mod openers;
mod signature;

use std::ops::Range;

use annals_proto::{Span, SpanKind};
use openers::{Opener, opener};

/// What the headers say of the mail.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    /// In a mail that answers nothing, an unannounced `>` is a console's prompt.
    pub answers: bool,
    pub forwards: bool,
}

pub fn spans(text: &str, hints: Hints) -> Vec<Span> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    let ranges: Vec<_> = ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end)).collect();
    let lines: Vec<_> = ranges.iter().map(|range| text[range.clone()].trim()).collect();
    let mut kinds = vec![None; lines.len()];
    mark_borrowed(&lines, hints, &mut kinds);
    signature::mark(&lines, &mut kinds);

    let mut spans: Vec<Span> = Vec::new();
    let mut previous = None;
    for ((Range { start, end }, line), kind) in ranges.into_iter().zip(&lines).zip(kinds) {
        if !line.is_empty() {
            match (kind, spans.last_mut()) {
                (Some(_), Some(span)) if kind == previous => span.end = end as u32,
                (Some(kind), _) => spans.push(Span { start: start as u32, end: end as u32, kind: kind.into() }),
                (None, _) => {}
            }
            previous = kind;
        }
    }
    spans
}

/// The text outside `spans`.
pub fn own_words(text: &str, spans: &[Span]) -> String {
    let pieces = annals_proto::outside_spans(text, spans).map(str::trim);
    pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn mark_borrowed(lines: &[&str], hints: Hints, kinds: &mut [Option<SpanKind>]) {
    let usual = if hints.forwards { SpanKind::Forward } else { SpanKind::Quote };
    // What lines that begin with a quote mark are, once we know that the mail has quotes.
    let mut marked = (hints.answers || hints.forwards).then_some(usual);
    let mut marks: &[char] = &['>'];
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        if line.starts_with(marks) {
            let first = at == 0 || kinds[at - 1].is_none();
            let inner = line.trim_start_matches(['>', ' ']);
            if let Some(inside) = first.then(|| opener(&[inner, ">"])).flatten() {
                marked = Some(if inside.forward { SpanKind::Forward } else { usual });
            }
            kinds[at] = marked.or(is_supercite(line).then_some(usual));
            at += 1;
            continue;
        }
        let Some(Opener { lines: length, forward, certain }) = opener(&lines[at..]) else {
            kinds[at] = marked.filter(|_| {
                is_supercite(line) || is_omission_in_quote(lines, kinds, at) || is_wrapped_quote(lines, at)
            });
            at += 1;
            continue;
        };
        let kind = if forward { SpanKind::Forward } else { usual };
        let is_aside =
            |line: &str| line.is_empty() || is_omission(line) || (line.starts_with('[') && line.ends_with(']'));
        let next = lines[at + length..].iter().take(8).find(|line| !is_aside(line));
        if next.is_some_and(|line| line.starts_with(['>', '|'])) {
            if next.is_some_and(|line| line.starts_with('|')) {
                marks = &['>', '|'];
            }
            marked = Some(kind);
            kinds[at..at + length].fill(marked);
            at += length;
        } else if certain {
            // Nothing shows where an unmarked copy ends, so it runs to the end.
            return kinds[at..].fill(Some(kind));
        } else {
            at += 1;
        }
    }
}

/// Such as `[...]` or `<snip>`.
fn is_omission(line: &str) -> bool {
    let inner = line.trim_matches(['[', ']', '<', '>', '(', ')', '.', '…', '-', '*', ' ']);
    (inner.is_empty() && line.contains(['.', '…']) && !line.starts_with('>'))
        || ["snip", "snipped", "cut"].iter().any(|word| inner.eq_ignore_ascii_case(word) && inner.len() < line.len())
}

fn is_omission_in_quote(lines: &[&str], kinds: &[Option<SpanKind>], at: usize) -> bool {
    let before = || (0..at).rfind(|&before| !lines[before].is_empty());
    is_omission(lines[at]) && before().is_some_and(|before| kinds[before].is_some())
}

/// Emacs quotes as `Ada> ...`, under a line `>>>>> "Ada" == Ada Park writes:`.
fn is_supercite(line: &str) -> bool {
    let name = line.bytes().take_while(u8::is_ascii_alphabetic).count();
    line.starts_with(">>>>> ") || ((2..=12).contains(&name) && line[name..].starts_with("> "))
}

/// The end of a long quoted line, which the sender's program moved to a line of its own without a mark.
fn is_wrapped_quote(lines: &[&str], at: usize) -> bool {
    let before = at.checked_sub(1).map_or("", |before| lines[before]);
    before.starts_with('>')
        && before.len() + lines[at].split(' ').next().map_or(0, str::len) >= 70
        && lines[at].len() < 30
        && !before.ends_with(['.', '?', '!'])
        && lines.get(at + 1).is_some_and(|after| after.starts_with('>'))
}
