//! How does Slack's markup read as plain text?
//!
//! References in angle brackets become names and links. Stars and backticks stay, as their author typed them.

use annals_proto::{Span, SpanKind};

use super::Directory;

#[derive(Default)]
pub(super) struct Rendered {
    pub text: String,
    /// The ids of the people mentioned, perhaps more than once.
    pub mentions: Vec<String>,
    /// Whether another directory could give another text.
    pub uses_names: bool,
}

pub(super) fn render(source: &str, directory: &Directory) -> Rendered {
    let mut out = Rendered::default();
    let mut rest = source;
    while let Some(close) = rest.find('>') {
        let taken = rest[..close].rfind('<').is_some_and(|open| {
            let mark = out.text.len();
            push_unescaped(&mut out.text, &rest[..open]);
            let taken = out.push_reference(&rest[open + 1..close], directory);
            if !taken {
                out.text.truncate(mark);
            }
            taken
        });
        if !taken {
            push_unescaped(&mut out.text, &rest[..=close]);
        }
        rest = &rest[close + 1..];
    }
    push_unescaped(&mut out.text, rest);
    out
}

impl Rendered {
    /// False if `inner` is no reference: bots do not always escape their brackets.
    fn push_reference(&mut self, inner: &str, directory: &Directory) -> bool {
        let (target, label) = inner.split_once('|').unwrap_or((inner, ""));
        let label_or = |fallback| if label.is_empty() { fallback } else { label };
        let Some(sigil) = target.chars().next().filter(|_| !target.contains('\n')) else { return false };
        let id = &target[sigil.len_utf8()..];
        let shown = match sigil {
            '@' if !id.is_empty() => {
                self.mentions.push(id.into());
                self.uses_names = true;
                self.text.push('@');
                if let Some(name) = directory.person_name(id) {
                    self.text.push_str(name);
                    return true;
                }
                label_or(id).into()
            }
            '#' => {
                self.uses_names = true;
                format!("#{}", label_or(directory.conversation_name(id).unwrap_or(id)))
            }
            '!' if id.starts_with("date^") => label_or(id).into(),
            '!' => format!("@{}", label_or(id.trim_start_matches("subteam^")).trim_start_matches('@')),
            _ => {
                let Some((scheme, place)) = target.split_once(':') else { return false };
                if scheme.is_empty() || !scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                    return false;
                }
                let address = if matches!(scheme, "mailto" | "tel") { place } else { target };
                match label {
                    "" => address.into(),
                    // Slack links what looks like an address, and keeps what was typed as the label.
                    _ if label == address || label == place.trim_start_matches('/') => label.into(),
                    _ => format!("{label} ({address})"),
                }
            }
        };
        push_unescaped(&mut self.text, &shown);
        true
    }
}

/// Slack escapes these three and no others.
fn push_unescaped(out: &mut String, text: &str) {
    if text.contains('&') {
        out.push_str(&text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"));
    } else {
        out.push_str(text);
    }
}

pub(super) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Lines that begin with `>` outside code, and everything after `>>>`.
pub(super) fn quotes(text: &str) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    let (mut start, mut in_code, mut to_the_end) = (0, false, false);
    for line in text.split_inclusive('\n') {
        let end = start + line.len() as u32;
        to_the_end |= !in_code && line.starts_with(">>>");
        if to_the_end || !in_code && line.starts_with('>') {
            match spans.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => spans.push(Span { start, end, kind: SpanKind::Quote.into() }),
            }
        }
        in_code ^= line.matches("```").count() % 2 == 1;
        start = end;
    }
    spans
}
