//! How is a claim written? As one item of a list: a quotation, and then its author, its date and its message's id.

use std::fmt::Write;

use annals_archive::Result;
use annals_proto::MessageId;

use super::{Context, Page, messages_by, page::prose_line};
use crate::notes::Prose;
use crate::{
    corrections::Correction,
    markdown::{count, inline},
    notes::{Brief, Excerpt, Finding, Kind},
    period::{day_name, day_of},
    survey::{Dossier, List},
};

pub(super) fn correction_line(correction: &Correction) -> String {
    let [by, text] = [&correction.by, &correction.text].map(|text| prose_line(text));
    let day = day_name(Some(day_of(correction.at)));
    match (text.is_empty(), correction.retracts) {
        (true, true) => format!("Corrected by {by} on {day}: retracted."),
        _ => format!("Corrected by {by} on {day}: {text}"),
    }
}

impl Context<'_> {
    pub(super) fn cite(
        &self,
        page: &mut Page,
        depth: usize,
        label: &str,
        words: &str,
        excerpt: &Excerpt,
        notes: &[String],
    ) {
        // A full build drafts some hundred thousand of these, so the line is written in place.
        let (id, mut line) = (MessageId(excerpt.id), std::mem::take(&mut page.text));
        let correction = self.correction(id);
        let (indent, label) =
            ("  ".repeat(depth), if correction.is_some() && label != "Replaced by" { "Superseded" } else { label });
        line.extend([&indent, "- "]);
        if !label.is_empty() {
            line.extend(["**", label, ":** "]);
        }
        line.extend(["“", words, "” — "]);
        self.push_person_link(&mut line, page, excerpt.author);
        line.push_str(", ");
        let day = day_name(excerpt.day());
        match (self.transcript_of(excerpt).as_deref(), excerpt.heading) {
            (None, _) => line.push_str(&day),
            (Some(path), None) => page.push_link(&mut line, &day, path, None),
            (Some(path), heading) if heading == excerpt.day() => page.push_link(&mut line, &day, path, Some(&day)),
            (Some(path), heading) => page.push_link(&mut line, &day, path, Some(&day_name(heading))),
        }
        write!(line, ", `{id}`").expect("a String grows");
        notes.iter().for_each(|note| line.extend([" · ", note]));
        let tickets = excerpt.tickets.iter().filter_map(|name| self.ticket(name));
        let tickets = tickets.map(|ticket| (inline(&ticket.name), &ticket.path[..]));
        let thread = self.thread_path(excerpt.thread).filter(|_| depth == 0);
        for (label, path) in tickets.chain(thread.map(|path| ("summary".into(), path))) {
            if path != page.path {
                line.push_str(" · ");
                page.push_link(&mut line, &label, path, None);
            }
        }
        line.push('\n');
        page.text = line;
        if let Some(correction) = correction {
            page.line(&format!("{indent}  - {}", correction_line(correction)));
        }
    }

    fn plain_claim(&self, page: &mut Page, depth: usize, label: &str, excerpt: &Excerpt, notes: &[String]) {
        let mark = page.mark(excerpt);
        self.cite(page, depth, label, &mark, excerpt, notes);
    }

    /// Wherever it is quoted, a statement that no longer stands comes with what replaced or opposes it.
    pub(super) fn claim(&self, page: &mut Page, depth: usize, label: &str, excerpt: &Excerpt, notes: &[String]) {
        match self.standing(excerpt) {
            None => self.plain_claim(page, depth, label, excerpt, notes),
            Some(standing) => {
                let labels =
                    if standing.is_superseded { ["Superseded", "Replaced by"] } else { ["Disputed", "Against"] };
                self.plain_claim(page, depth, labels[0], excerpt, notes);
                self.plain_claim(page, depth + 1, labels[1], &standing.other, &[]);
            }
        }
    }

    /// Those that the page has not quoted yet.
    pub(super) fn quotations<'a>(
        &self,
        page: &mut Page,
        heading: &str,
        excerpts: impl IntoIterator<Item = &'a Excerpt>,
    ) {
        page.section(heading, |page| {
            for excerpt in excerpts {
                if !page.has_quoted(excerpt) {
                    self.claim(page, 0, "", excerpt, &[]);
                }
            }
        });
    }

    /// Whether nothing that it quotes has been corrected or superseded.
    pub(super) fn still_holds(&self, prose: &Prose) -> bool {
        let holds = |it: &Excerpt| {
            self.correction(MessageId(it.id)).is_none()
                && self.standing(it).is_none_or(|standing| !standing.is_superseded)
        };
        prose.evidence.iter().all(holds)
    }

    /// A model's sentence, marked as such, above what it quotes. `second` labels the second quotation.
    pub(super) fn by_model(&self, page: &mut Page, prose: &Prose, second: &str, notes: &[String]) {
        page.is_by_model = true;
        let mark = if self.still_holds(prose) { "Model" } else { "Model, from superseded words" };
        let notes = String::from_iter(notes.iter().flat_map(|note| [" · ", note]));
        page.line(&format!("- *{mark}:* {}{notes}", prose_line(&prose.text)));
        for (place, excerpt) in prose.evidence.iter().enumerate() {
            self.claim(page, 1, if place == 1 { second } else { "" }, excerpt, &[]);
        }
    }

    /// For a short list: without the assent that the rules found.
    pub(super) fn decision(&self, page: &mut Page, label: &str, decision: &Finding) {
        match &decision.prose {
            Some(prose) => self.by_model(page, prose, "", &[]),
            None => self.claim(page, 0, label, &decision.said, &[]),
        }
    }

    pub(super) fn finding(&self, page: &mut Page, finding: &Finding) {
        let due = finding.due.map(|day| format!("due {}", day_name(Some(day))));
        let is_answered = finding.kind() == Kind::Answered;
        if let Some(prose) = &finding.prose {
            return self.by_model(page, prose, if is_answered { "Answer" } else { "" }, due.as_slice());
        }
        self.claim(page, 0, "", &finding.said, due.as_slice());
        if let Some(reply) = &finding.reply {
            let thanks = finding
                .sequel
                .as_ref()
                .filter(|_| is_answered)
                .map(|thanks| format!("thanked in `{}`", MessageId(thanks.id)));
            self.claim(page, 1, if is_answered { "Answer" } else { "Agreed" }, reply, thanks.as_slice());
        }
    }

    /// The best of one kind in a dossier, the latest first.
    pub(super) fn findings(
        &self,
        page: &mut Page,
        heading: &str,
        dossier: &Dossier,
        kind: Kind,
        limit: usize,
    ) -> Result<()> {
        let (findings, total) =
            (dossier.findings(kind).latest_first::<Finding>(limit)?, dossier.findings(kind).total());
        page.section(heading, |page| {
            findings.iter().for_each(|finding| self.finding(page, finding));
            let others = total.saturating_sub(limit as u64);
            if others > 0 {
                page.block(&format!("And {}.", count(others, "other")));
            }
        });
        Ok(())
    }

    /// What a thread is about, who began it and when, and how far it went.
    pub(super) fn thread(&self, page: &mut Page, thread: &Brief) {
        let size = messages_by(thread.messages.into(), thread.people.into());
        self.claim(page, 0, "", &thread.headline, (thread.messages > 1).then_some(size).as_slice());
    }

    pub(super) fn threads(&self, page: &mut Page, heading: &str, dossier: &Dossier, limit: usize) -> Result<()> {
        let threads: Vec<Brief> = dossier.list(List::Threads).first(limit)?;
        page.section(heading, |page| {
            for thread in &threads {
                // A subject has no place of its own among the bytes of a message.
                if thread.headline.end == 0 || !page.has_quoted(&thread.headline) {
                    self.thread(page, thread);
                }
            }
        });
        Ok(())
    }
}
