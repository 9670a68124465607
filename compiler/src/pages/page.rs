//! How are frontmatter, links, citations and quotations written? In one way, on every page.

use std::cmp::Reverse;

use annals_archive::Result;
use annals_proto::MessageId;

use super::{Sources, best};
use crate::{
    folder::INDEX,
    ledger::{Activity, Highlight},
    markdown::{count, inline, number, push_block, yaml_string},
    names::Names,
    period::{Day, civil, day_name},
    quote::Quote,
};

const VOICES_MAX: usize = 12;

/// Whatever its methods take as Markdown has been escaped by the caller.
pub(crate) struct Page {
    /// From the wiki's root, and at most one folder deep.
    pub path: String,
    pub text: String,
}

/// Such as ` from 2026-01-05 to 2026-03-14`.
pub(super) fn span(activity: Activity) -> String {
    match (activity.first, activity.last) {
        (None, _) => String::new(),
        (first, last) if first == last => format!(" on {}", day_name(first)),
        (first, last) => format!(" from {} to {}", day_name(first), day_name(last)),
    }
}

/// The cells under `Messages | First | Last`.
pub(super) fn activity_cells(activity: Activity) -> String {
    format!("{} | {} | {}", number(activity.messages), day_name(activity.first), day_name(activity.last))
}

impl Page {
    /// `title` is plain text on one line. `fields` are further lines of YAML.
    pub(super) fn new(path: String, kind: &str, title: &str, fields: &[String]) -> Self {
        let fields: String = fields.iter().flat_map(|field| [field, "\n"]).collect();
        let text = format!("---\ntype: {kind}\ntitle: {}\n{fields}---\n\n# {}\n", yaml_string(title), inline(title));
        Self { path, text }
    }

    /// Begins a new block.
    pub(super) fn block(&mut self, markdown: &str) {
        self.text.extend(["\n", markdown, "\n"]);
    }

    /// Goes on with a list or a table.
    pub(super) fn line(&mut self, markdown: &str) {
        self.text.extend([markdown, "\n"]);
    }

    /// A heading and its list, or nothing if the list is empty.
    pub(super) fn list(&mut self, heading: &str, items: &[String]) {
        if !items.is_empty() {
            self.block(&format!("## {heading}\n"));
            items.iter().for_each(|item| self.text.extend(["- ", item, "\n"]));
        }
    }

    pub(super) fn link(&self, label: &str, path: &str) -> String {
        let here = self.path.find('/').map_or("", |slash| &self.path[..=slash]);
        match path.strip_prefix(here) {
            Some(beside) => format!("[{label}]({beside})"),
            None => format!("[{label}](../{path})"),
        }
    }

    /// To the heading of a day in a chapter. GitHub and Obsidian spell the anchor of such a heading alike.
    pub(super) fn day_link(&self, day: Option<Day>, chapter_path: &str) -> String {
        let day = day_name(day);
        self.link(&day, &format!("{chapter_path}#{day}"))
    }

    pub(super) fn index_link(&self) -> String {
        self.link("Index", INDEX)
    }

    pub(super) fn person_link(&self, names: &Names, id: u64) -> Result<String> {
        Ok(names.person(id)?.map_or_else(|| "Unknown author".into(), |label| self.link(&label.shown, &label.path())))
    }

    /// Who wrote most, from each person's id and number of messages.
    pub(super) fn voices(&mut self, names: &Names, people: Vec<(u64, u64)>) -> Result<()> {
        let others = people.len().saturating_sub(VOICES_MAX) as u64;
        let mut voices = Vec::new();
        for (id, messages) in best(people, VOICES_MAX, |&(id, messages)| (Reverse(messages), id)) {
            voices.push(format!("{} ({})", self.person_link(names, id)?, number(messages)));
        }
        voices.extend((others > 0).then(|| format!("and {}", count(others, "other"))));
        if !voices.is_empty() {
            self.block(&format!("Written by {}.", voices.join(", ")));
        }
        Ok(())
    }

    /// A thread on one line: what it is about, who began it and when, and how far it went.
    pub(super) fn thread(&self, sources: Sources, chapter_path: &str, thread: &Highlight) -> Result<Option<String>> {
        let Some(quote) = Quote::read(sources.reader, sources.names, MessageId(thread.opening))? else {
            return Ok(None);
        };
        Ok(Some(format!(
            "“{}” — {}, {}, `{}` · {} by {}",
            inline(&quote.gist()),
            self.person_link(sources.names, quote.author)?,
            self.day_link(thread.day, chapter_path),
            quote.id,
            count(thread.messages.into(), "message"),
            count(thread.people.into(), "person"),
        )))
    }

    /// A citation and the words under it. `notes` are Markdown. A `nested` quote stands under the one before.
    pub(super) fn quote(&mut self, author: &str, quote: &Quote, notes: &[String], nested: bool) {
        let time = quote.sent_at.map(civil);
        let time = time.map_or("undated".into(), |at| format!("{} {:02}:{:02}", at.date(), at.hour(), at.minute()));
        let (start, indent) = if nested { ("- ", "  ") } else { ("", "") };
        self.text.push_str(&format!("\n{start}**{author}** · {time} · `{}`", quote.id));
        let reactions = quote.reactions.iter().map(|(emoji, people)| format!("{} ×{people}", inline(emoji)));
        for note in notes.iter().cloned().chain(quote.edited.then(|| "edited".into())).chain(reactions) {
            self.text.extend([" · ", &note]);
        }
        self.text.push('\n');
        push_block(&mut self.text, if nested { "  > " } else { "> " }, &quote.words);
        let files = (!quote.files.is_empty()).then(|| format!("Attached: {}", inline(&quote.files.join(", "))));
        let cut = quote.is_cut.then(|| format!("Cut short; `annals show {}` has the rest.", quote.id));
        let borrowed = quote.is_borrowed.then(|| "It only quotes or forwards other text.".into());
        for remark in [cut, borrowed, files].into_iter().flatten() {
            self.text.extend(["\n", indent, &remark, "\n"]);
        }
    }
}
