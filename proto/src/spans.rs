//! Which parts of a text are its author's own?

use crate::Span;

/// The pieces between the spans, in order. Some may be empty.
pub fn outside_spans<'a>(text: &'a str, spans: &'a [Span]) -> impl Iterator<Item = &'a str> {
    let bounds = spans.iter().map(|span| (span.start as usize, span.end as usize)).chain([(text.len(), text.len())]);
    let pieces = bounds.scan(0, move |at, (start, end)| Some(text.get(std::mem::replace(at, end.max(*at))..start)));
    pieces.flatten()
}
