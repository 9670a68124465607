//! What does a page quote, and from which message?
//!
//! This reads what the page builder writes, and shares no code with it, so that lint can check the one by the other.

use annals_proto::MessageId;
use pulldown_cmark::{Event, Options, Parser};

/// A list item of the form `- **Label:** “QUOTATION” — AUTHOR, DATE, ID`, or a message in a transcript.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    /// From 1.
    pub line: usize,
    /// Such as `Superseded`. Empty if it has none.
    pub label: String,
    /// Plain text, without the ellipsis that marks a cut. A transcript's has a piece for each paragraph.
    pub quotation: Vec<String>,
    /// Plain text.
    pub author: String,
    /// `2026-03-14` or `undated`.
    pub date: String,
    /// `None` if the quotation cites nothing.
    pub id: Option<MessageId>,
    /// What its notes cite without quoting, such as the thanks for an answer.
    pub also: Vec<MessageId>,
}

impl Claim {
    pub fn ids(&self) -> impl Iterator<Item = MessageId> + '_ {
        self.id.iter().chain(&self.also).copied()
    }
}

/// What a reader sees of some Markdown.
pub(crate) fn rendered(markdown: &str) -> String {
    let mut text = String::with_capacity(markdown.len());
    for event in Parser::new_ext(markdown, Options::empty()) {
        match event {
            Event::Text(piece) | Event::Code(piece) | Event::Html(piece) | Event::InlineHtml(piece) => {
                text.push_str(&piece)
            }
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            _ => {}
        }
    }
    text
}

/// As `rendered`, for the middle of a line, where nothing begins a list or a heading.
fn rendered_inline(markdown: &str) -> String {
    let text = rendered(&format!("“{markdown}"));
    text.strip_prefix('“').unwrap_or(&text).into()
}

/// What is left of a text whichever way it was laid out: no space, backtick, control or mark of direction.
pub fn essence(text: &str) -> String {
    let is_layout = |letter: char| {
        letter.is_whitespace()
            || letter.is_control()
            || matches!(letter, '`' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    text.chars().filter(|&letter| !is_layout(letter)).collect()
}

/// The id in backticks that `text` begins with.
fn id_at(text: &str) -> Option<MessageId> {
    text.strip_prefix('`')?.split_once('`')?.0.parse().ok()
}

fn listed(line: &str, number: usize) -> Option<Claim> {
    let item = line.trim_start().strip_prefix("- ")?;
    let (label, rest) = item.strip_prefix("**").and_then(|rest| rest.split_once(":** ")).unwrap_or(("", item));
    let (quotation, citation) = rest.strip_prefix('“')?.split_once("” — ")?;
    // The id follows a date, which a name that looks like an id does not.
    let cited = citation.match_indices(", `m").find_map(|(at, _)| {
        let before = rendered_inline(&citation[..at]);
        let (author, date) = before.rsplit_once(", ").filter(|(_, date)| is_date(date))?;
        let mut ids = citation[at..].match_indices(" `m").filter_map(|(place, _)| id_at(&citation[at + place + 1..]));
        Some(Claim {
            author: author.into(),
            date: date.into(),
            id: ids.next(),
            also: ids.collect(),
            ..Claim::default()
        })
    });
    let shown = rendered_inline(quotation);
    let quotation = vec![shown.strip_suffix('…').filter(|kept| !kept.is_empty()).unwrap_or(&shown).into()];
    Some(Claim { line: number, label: label.into(), quotation, ..cited.unwrap_or_default() })
}

fn is_date(text: &str) -> bool {
    text == "undated" || text.parse::<jiff::civil::Date>().is_ok()
}

/// `**AUTHOR** · DATE TIME · ID`, with its words yet to come.
fn spoken(line: &str, number: usize) -> Option<Claim> {
    let (author, rest) = line.strip_prefix("- ").unwrap_or(line).strip_prefix("**")?.split_once("** · ")?;
    let (time, rest) = rest.split_once(" · ")?;
    let date = time.split(' ').next().filter(|date| is_date(date))?.into();
    Some(Claim { line: number, author: rendered_inline(author), date, id: id_at(rest), ..Claim::default() })
}

/// In the order of the page.
pub fn claims(page: &str) -> Vec<Claim> {
    let (mut claims, mut lines) = (Vec::new(), page.lines().zip(1..).peekable());
    while let Some((line, number)) = lines.next() {
        let Some(mut claim) = spoken(line, number) else {
            claims.extend(listed(line, number));
            continue;
        };
        let mut block = String::new();
        while let Some((line, _)) = lines.next_if(|(line, _)| line.trim_start().starts_with('>')) {
            let line = &line.trim_start()[1..];
            block.extend([line.strip_prefix(' ').unwrap_or(line), "\n"]);
        }
        claim.quotation = paragraphs(&block);
        claims.push(claim);
    }
    claims
}

/// Mail is shown without what it quotes, so only a paragraph is sure to be one stretch of the message.
fn paragraphs(block: &str) -> Vec<String> {
    let mut pieces = vec![String::new()];
    for event in Parser::new_ext(block, Options::empty()) {
        match event {
            Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => {
                pieces.last_mut().expect("there is always one").push_str(&text);
            }
            Event::End(_) => pieces.push(String::new()),
            _ => {}
        }
    }
    pieces.iter().flat_map(|piece| piece.split("\n\n")).filter(|piece| !piece.is_empty()).map(Into::into).collect()
}

/// Every id that is written as a citation's is, whoever wrote it. Much faster than `cited`.
pub(crate) fn marked(page: &str) -> impl Iterator<Item = MessageId> + '_ {
    page.match_indices("`m").filter_map(|(at, _)| id_at(&page[at..]))
}

/// Whether the page cites this message, as opposed to quoting someone who typed its id.
pub fn cites(page: &str, id: MessageId) -> bool {
    let mark = format!("`{id}`");
    let is_citation = |line: &str| {
        spoken(line, 0).or_else(|| listed(line, 0)).is_some_and(|claim| claim.ids().any(|cited| cited == id))
    };
    page.contains(&mark) && page.lines().any(|line| line.contains(&mark) && is_citation(line))
}

/// The messages that a page cites, each once, in the order of the page.
pub fn cited(page: &str) -> Vec<MessageId> {
    let mut seen = foldhash::HashSet::default();
    let claims = page.lines().filter_map(|line| spoken(line, 0).or_else(|| listed(line, 0)));
    claims.flat_map(|claim| Vec::from_iter(claim.ids())).filter(|&id| seen.insert(id)).collect()
}
