//! What does one message have of a question, and which part of it should be shown?

use annals_archive::{Message, Result};
use annals_proto::{PersonId, SpanKind, Version};

use super::{
    Sight,
    excerpt::Excerpt,
    exchange::is_chat,
    question::{Question, Terms},
};
use crate::{analysis::sentences::Form, grounding::Source, quote::own_words};

/// Of each part of a message. The rest is not looked at.
const PART_BYTES_MAX: usize = 256 << 10;
const RECIPIENTS_MAX: usize = 10;
/// Beside the author's own words. What a reply quotes is often what it corrects.
const FORWARDED_WORTH: f32 = 0.8;
const QUOTED_WORTH: f32 = 0.5;

struct Part {
    whole: Excerpt,
    file: Option<String>,
    /// `None` for what is the author's own.
    borrowed: Option<SpanKind>,
}

pub(super) struct Reading {
    pub message: Message,
    /// Without its text.
    source: Source,
    /// The author's own words come first.
    parts: Vec<Part>,
    /// In its author, conversation, subject and date.
    pub setting: Terms,
    /// In the names of its author and recipients.
    pub people: Terms,
    /// In any of it, even what it only quotes.
    pub anywhere: Terms,
}

fn limited(text: &str) -> String {
    text[..text.floor_char_boundary(PART_BYTES_MAX)].trim().into()
}

fn words_in(version: &Version, kind: SpanKind) -> String {
    let spans = version.spans.iter().filter(|span| span.kind() == kind);
    Vec::from_iter(spans.filter_map(|span| version.text.get(span.start as usize..span.end as usize))).join("\n\n")
}

impl Reading {
    pub fn of(sight: &Sight<'_>, question: &Question, message: Message) -> Result<Self> {
        let (facts, source) = (message.row.facts(), Source::without_text(&sight.reader, &sight.access, &message)?);
        // A mail's sign-off does not end it here, since a postscript can hold the answer.
        let form = if is_chat(&message) { Form::Chat } else { Form::Document };
        let part = |text: &str, form, file, borrowed| Part {
            whole: Excerpt::whole(limited(text), form, question),
            file,
            borrowed,
        };
        let mut parts = vec![part(&message.current().map(own_words).unwrap_or_default().0, form, None, None)];
        if let Some(version) = message.current() {
            let files = version.attachments.iter();
            parts.extend(files.map(|file| part(&file.text, Form::Document, Some(file.name.clone()), None)));
            let borrowed = |kind| part(&words_in(version, kind), form, None, Some(kind));
            parts.push(borrowed(SpanKind::Forward));
            // What a reply quotes is better read in the message that it answers, if the archive has that.
            if !version.spans.is_empty() && sight.parent_of(&message)?.is_none() {
                parts.push(borrowed(SpanKind::Quote));
            }
        }
        let mut people = question.find_in(&source.author).terms;
        let recipients = facts.recipients.iter().filter(|id| !facts.roles_unknown && !facts.blind_copied.contains(id));
        for &id in recipients.take(RECIPIENTS_MAX) {
            let name = sight.reader.person(PersonId(id))?.map(|person| person.name);
            people = people | question.find_in(&name.unwrap_or_default()).terms;
        }
        let setting = question.find_in(&source.setting()).terms;
        let in_parts: Terms = parts.iter().map(|part| part.whole.terms()).collect();
        let is_plain = message.current().is_none_or(|version| version.spans.is_empty());
        let quoted = if is_plain { Terms::default() } else { question.find_in(&limited(message.text())).terms };
        Ok(Self { anywhere: in_parts | quoted | setting | people, message, source, parts, setting, people })
    }

    pub fn own(&self) -> &Excerpt {
        &self.parts[0].whole
    }

    pub fn is_by_author_of(&self, other: &Self) -> bool {
        self.message.row.author() == other.message.row.author()
    }

    /// The stretch that bears most on the question. Among equals it is from the author's own words.
    pub fn quote(&self, question: &Question, bytes_max: usize) -> (Source, Excerpt) {
        let stretches = self.parts.iter().rev().filter(|part| !part.whole.text.is_empty()).map(|part| {
            let excerpt = part.whole.best(question, self.setting, bytes_max);
            // A quoted header repeats the subject, which the author's own words need not.
            let share = question.share(excerpt.terms()) + question.share(excerpt.terms() | self.setting);
            let worth = match part.borrowed {
                None => share,
                Some(SpanKind::Forward) => share * FORWARDED_WORTH,
                Some(_) => share * QUOTED_WORTH,
            };
            (worth, excerpt, part)
        });
        let Some((_, excerpt, part)) = stretches.max_by(|one, other| one.0.total_cmp(&other.0)) else {
            return (self.source.clone(), Excerpt::default());
        };
        let file = part.file.as_deref().map(Source::label);
        (Source { text: excerpt.text.clone(), file, quoted: part.borrowed.is_some(), ..self.source.clone() }, excerpt)
    }
}
