//! How is a page put together?
//!
//! It is drafted first, with a mark in place of each quotation. A draft needs no message opened, and says all that
//! the page will, so a page whose draft has the same hash as last time is left alone.

use std::{collections::BTreeSet, fmt::Write};

use annals_proto::MessageId;
use foldhash::HashSet;

use crate::{
    ledger::Activity,
    markdown::{inline, one_line, yaml_string},
    notes::Excerpt,
    paths::INDEX,
    period::day_name,
    schema::Schema,
};

/// Escaping removes every control character, so no text has one.
pub(super) const MARK: char = '\u{1}';
const MARK_BYTES_MAX: usize = 65;
/// Most drafts are smaller.
const DRAFT_BYTES: usize = 16 << 10;
const QUOTATION_CHARS_MAX: usize = 450;
const PROSE_CHARS_MAX: usize = 1000;

/// Whatever its methods take as Markdown has been escaped by the caller.
pub(crate) struct Page {
    /// From the wiki's root, and at most one folder deep.
    pub path: String,
    pub id: String,
    kind: &'static str,
    title: String,
    /// Further lines of YAML.
    pub(super) fields: Vec<String>,
    pub(super) is_by_model: bool,
    /// In place of the messages that it cites.
    pub(super) source: Option<String>,
    pub(super) cited: BTreeSet<u64>,
    /// The message and the first byte of each quotation.
    pub(super) quoted: HashSet<(u64, u32)>,
    pub(super) text: String,
}

/// Such as ` from 2026-01-05 to 2026-03-14`.
pub(super) fn span(activity: Activity) -> String {
    match (activity.first, activity.last) {
        (None, _) => String::new(),
        (first, last) if first == last => format!(" on {}", day_name(first)),
        (first, last) => format!(" from {} to {}", day_name(first), day_name(last)),
    }
}

pub(super) fn yaml_list<'a>(name: &str, items: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let items: Vec<_> = items.into_iter().map(|item| yaml_string(&one_line(item, usize::MAX))).collect();
    (!items.is_empty()).then(|| format!("{name}: [{}]", items.join(", ")))
}

/// Someone's words as Markdown on one line.
pub(super) fn quotation(words: &str) -> String {
    inline(&one_line(&words.replace("```", "`"), QUOTATION_CHARS_MAX))
}

/// A model's or a corrector's words as Markdown on one line.
pub(super) fn prose_line(text: &str) -> String {
    inline(&one_line(text, PROSE_CHARS_MAX))
}

impl Page {
    /// `title` is plain text on one line.
    pub(super) fn new(path: String, kind: &'static str, title: &str) -> Self {
        let mut page = Self {
            id: path.trim_end_matches(".md").into(),
            path,
            kind,
            title: title.into(),
            fields: Vec::new(),
            is_by_model: false,
            source: None,
            cited: BTreeSet::new(),
            quoted: HashSet::default(),
            text: String::with_capacity(DRAFT_BYTES),
        };
        page.text.extend(["\n# ", &inline(title), "\n"]);
        if page.path != INDEX {
            page.block(&page.link("Index", INDEX));
        }
        page
    }

    /// Adds to the line of links under the title, before anything else is written.
    pub(super) fn lead_to(&mut self, markdown: &str) {
        self.text.pop();
        self.text.extend([" · ", markdown, "\n"]);
    }

    /// Begins a new block.
    pub(super) fn block(&mut self, markdown: &str) {
        self.text.extend(["\n", markdown, "\n"]);
    }

    /// Goes on with a list or a table.
    pub(super) fn line(&mut self, markdown: &str) {
        self.text.extend([markdown, "\n"]);
    }

    /// A heading and what `write` lists under it, or nothing if that is nothing.
    pub(super) fn section(&mut self, heading: &str, write: impl FnOnce(&mut Self)) {
        let before = self.text.len();
        self.text.extend(["\n## ", heading, "\n\n"]);
        let empty = self.text.len();
        write(self);
        if self.text.len() == empty {
            self.text.truncate(before);
        }
    }

    /// One line, such as `Topics: a, b`, or nothing if there are no items.
    pub(super) fn series(&mut self, label: &str, items: Vec<String>) {
        if !items.is_empty() {
            self.block(&format!("**{label}:** {}", items.join(", ")));
        }
    }

    pub(super) fn link(&self, label: &str, path: &str) -> String {
        let mut link = String::with_capacity(label.len() + path.len() + "[](../)".len());
        self.push_link(&mut link, label, path, None);
        link
    }

    pub(super) fn push_link(&self, out: &mut String, label: &str, path: &str, anchor: Option<&str>) {
        let here = self.path.find('/').map_or("", |slash| &self.path[..=slash]);
        let (up, path) = path.strip_prefix(here).map_or(("../", path), |beside| ("", beside));
        out.extend(["[", label, "](", up, path]);
        anchor.into_iter().for_each(|anchor| out.extend(["#", anchor]));
        out.push(')');
    }

    pub(super) fn has_quoted(&self, excerpt: &Excerpt) -> bool {
        self.quoted.contains(&(excerpt.id, excerpt.start))
    }

    /// What stands for these words until the draft is filled.
    pub(super) fn mark(&mut self, excerpt: &Excerpt) -> String {
        self.cited.insert(excerpt.id);
        self.quoted.insert((excerpt.id, excerpt.start));
        let (Excerpt { id, start, end, hash, .. }, mut mark) = (excerpt, String::with_capacity(MARK_BYTES_MAX));
        write!(mark, "{MARK}{id} {start} {end} {hash}{MARK}").expect("a String grows");
        mark
    }

    /// With its frontmatter.
    pub fn draft(&self, schema: &Schema) -> String {
        let (title, author) = (yaml_string(&self.title), if self.is_by_model { "model" } else { "extractive" });
        let mut draft = format!("---\ntype: {}\ntitle: {title}\nid: {}\nauthor_kind: {author}\n", self.kind, self.id);
        for field in self.fields.iter().chain(&yaml_list("tags", schema.tags_for(&self.title))) {
            draft.extend([field, "\n"]);
        }
        draft.reserve(self.cited.len() * ", m12345678".len() + self.text.len() + 64);
        draft.extend(["sources: [", self.source.as_deref().unwrap_or("")]);
        for (index, &id) in self.cited.iter().enumerate() {
            write!(draft, "{}{}", if index == 0 { "" } else { ", " }, MessageId(id)).expect("a String grows");
        }
        draft + "]\n---\n" + &self.text
    }
}
