//! By what is a mail known again after Exchange has rebuilt it?
//!
//! A mailbox there keeps only the HTML of a mail that came with a plain alternative too, and writes another plain one
//! when it is asked for the MIME. A key goes by the plain text, so that copy and the journal's would be two messages.
//! Both therefore also go by the key that they would have with their HTML alone.
//!
//! A plain part may have words of its own, and then any recipient could have added them and sent the mail again. So
//! such a copy counts only if it is the journal's, and is the same as those that came by its own last hop.

use std::collections::HashSet;

use annals_extract::{contain, format1, mail::PARSER};

use super::{Journaling, Mail, headers::Headers};

/// What programs add where they turn a link or a picture into text.
const CONVERTERS_WORDS: [&str; 6] = ["cid", "http", "https", "image", "mailto", "tel"];
/// The one at which a mail was journaled, and those from there to a mailbox.
const LAST_HOPS_MAX: usize = 4;

impl Mail {
    /// For a copy that may be Exchange's, or meet one that is.
    pub fn add_rebuilt_keys(&mut self) {
        let record = &mut self.record;
        let Some(original) = record.versions.first().and_then(|version| version.original.as_ref()) else { return };
        let found = contain(|| keys(&original.bytes, self.journaling == Journaling::Unwrapped)).flatten();
        for key in found.into_iter().flatten() {
            if key != record.key && !record.aliases.contains(&key) {
                record.aliases.push(key);
            }
        }
    }
}

/// `raw` must have been parsed once, which refuses what is nested too deep.
fn keys(raw: &[u8], is_journaled: bool) -> Option<Vec<String>> {
    let mut message = PARSER.parse(raw)?;
    if !message.html_bodies().any(|part| part.is_text_html()) {
        return None;
    }
    let plain = format1::body_text(&message).to_lowercase();
    message.text_body = message.html_body.clone();
    let markup = message.html_bodies().filter_map(|part| part.text_contents());
    let html = markup.fold(format1::body_text(&message), |all, part| all + " " + part).to_lowercase();
    let known = HashSet::<&str>::from_iter(html.split(|c: char| !c.is_alphanumeric()).chain(CONVERTERS_WORDS));
    let is_rendering = words(&plain).all(|word| known.contains(word));

    let identity = (is_rendering || is_journaled).then(|| format1::identify(&message, false))?;
    let key = Some(identity.key).filter(|_| !identity.id.is_empty())?;
    let by_hop = |hop: &str| format!("{key} by {}", String::from_iter(hop.split_whitespace()));
    let mut keys = Vec::from_iter(Headers(&message).all("Received").take(LAST_HOPS_MAX).map(|hop| by_hop(&hop)));
    // A server puts a hop on whatever comes from outside.
    if is_rendering || keys.is_empty() {
        keys.insert(0, key);
    } else {
        keys.truncate(1);
    }
    Some(keys)
}

/// Less the numbers and letters that a list's items and a link's footnote are given.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let tokens = text.lines().flat_map(|line| {
        let mut tokens = line.split_whitespace().peekable();
        tokens.next_if(|first| *first == "o" || (first.len() <= 3 && first.ends_with(['.', ')'])));
        tokens
    });
    let is_footnote = |part: &&str| part.split_once(']').is_some_and(|(number, _)| number.parse::<u8>().is_ok());
    let parts = tokens.flat_map(|token| token.split('[')).filter(move |part| !is_footnote(part));
    parts.flat_map(|part| part.split(|c: char| !c.is_alphanumeric())).filter(|word| !word.is_empty())
}
