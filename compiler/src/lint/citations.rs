//! Does each cited message exist, may this wiki show it, and does it say what the page quotes?

use std::collections::BTreeMap;

use annals_archive::{Access, Error, Message, Reader, Result};
use annals_disk::StorageError;
use annals_proto::{MessageId, MessageRow, PersonId, Position, State, Version};
use annals_select::{parts::texts_of, words::Words};
use foldhash::HashMap;
use parking_lot::RwLock;

use super::{Check, Notes};
use crate::reading::Saved;
use crate::{
    claims::{Claim, essence, rendered},
    corrections::Corrections,
    period::{day_name, day_of},
    quote::OPENED_AT_ONCE_MAX,
    reading::{PageText, Published},
    schema::Scope,
};

/// A page may cut a correction short, but not to less than this.
const CORRECTION_CHARS_SHOWN_MIN: usize = 40;

pub(super) struct Sources<'a> {
    reader: &'a Reader,
    scope: Scope,
    access: Access,
    corrections: Corrections,
    /// The pages know nothing of events from here on.
    compiled_at: Position,
    /// Every name that each author has had, as `essence` gives it.
    names: RwLock<HashMap<PersonId, Vec<String>>>,
}

/// A subject is quoted without a mailing list's tag, so each piece need only be a stretch of some text.
fn says(version: &Version, quotation: &[String]) -> bool {
    let untagged = version.subject.split(['[', ']']).step_by(2).collect::<String>();
    let texts: Vec<_> = texts_of(version).chain([&untagged[..]]).map(essence).collect();
    quotation
        .iter()
        .map(|piece| essence(piece))
        .all(|piece| piece.is_empty() || texts.iter().any(|text| text.contains(&piece)))
}

/// The parts need not stand together, since an address such as `…/tool/issues/18` names `tool#18`, and `…/bugs/18`
/// names `bug 18`.
fn names(text: &str, ticket: &str) -> bool {
    Words::of(ticket).all(|part| Words::of(text).any(|word| word == part || (part == "bug" && word == "bugs")))
}

impl<'a> Sources<'a> {
    pub fn new(wiki: &Published, saved: &Saved, reader: &'a Reader) -> Result<Self> {
        let scope = Scope::new(reader, wiki.schema.clone())?;
        Ok(Self {
            reader,
            access: scope.access(reader)?,
            scope,
            corrections: Corrections::at(reader)?,
            compiled_at: saved.bookmark.position,
            names: RwLock::default(),
        })
    }

    pub fn check(&self, notes: &mut Notes, page: &PageText, claims: &[Claim]) -> Result<()> {
        let mut by_message = BTreeMap::<MessageId, Vec<&Claim>>::new();
        for claim in claims {
            claim.ids().for_each(|id| by_message.entry(id).or_default().push(claim));
            if claim.id.is_none() {
                notes.add(Check::MissingCitation, Some(claim.line), "a quotation names no author, date and message");
            }
        }
        let mut rows = Vec::new();
        for (&id, claims) in &by_message {
            let (check, problem) = match self.reader.row(id)? {
                None => (Check::UnresolvedCitation, "is no message"),
                Some(row) if row.state() == State::Awaited => (Check::UnresolvedCitation, "has no text"),
                Some(row) if row.state() != State::Live => (Check::CitesForgotten, "has been forgotten"),
                Some(row) if self.access.admits(&row) && self.scope.admits(self.reader, id, &row)? => {
                    rows.push((id, row));
                    continue;
                }
                Some(row) if self.has_changed(&row) => {
                    (Check::SourceChanged, "has left the scope since the last compile")
                }
                Some(_) => (Check::OutsideAudience, "is outside this wiki's scope"),
            };
            notes.add(check, Some(claims[0].line), format!("{id} {problem}"));
        }
        let ticket = (page.field("type") == "ticket").then(|| page.field("title"));
        let mut names_ticket = false;
        for rows in rows.chunks(OPENED_AT_ONCE_MAX) {
            for message in self.open(notes, rows)? {
                for claim in by_message[&message.id].iter().filter(|claim| claim.id == Some(message.id)) {
                    self.compare(notes, claim, &message)?;
                    self.check_correction(notes, page, claim, message.id);
                }
                let mut texts = message.current().into_iter().flat_map(texts_of);
                names_ticket |= ticket.as_ref().is_some_and(|ticket| texts.any(|text| names(text, ticket)));
            }
        }
        if ticket.is_some() && !names_ticket && !rows.iter().any(|(_, row)| self.has_changed(row)) {
            notes.add(Check::DanglingTicket, None, "no message that it cites names its ticket");
        }
        Ok(())
    }

    fn has_changed(&self, row: &MessageRow) -> bool {
        row.events.iter().any(|event| event.position >= self.compiled_at)
    }

    /// Those that open. One that is damaged does not keep the others from being checked.
    fn open(&self, notes: &mut Notes, rows: &[(MessageId, MessageRow)]) -> Result<Vec<Message>> {
        match (self.reader.open(rows.into(), &self.access), rows) {
            (Err(Error::Storage(StorageError::Damaged(_))), [(id, _)]) => {
                notes.add(Check::DamagedSource, None, format!("{id} is not as it was recorded"));
                Ok(Vec::new())
            }
            (Err(Error::Storage(StorageError::Damaged(_))), _) => {
                Ok(rows.chunks(1).map(|row| self.open(notes, row)).collect::<Result<Vec<_>>>()?.concat())
            }
            (opened, _) => opened,
        }
    }

    fn compare(&self, notes: &mut Notes, claim: &Claim, message: &Message) -> Result<()> {
        let is_quoted = |version: &Version| says(version, &claim.quotation);
        let is_current = message.current().is_some_and(is_quoted);
        let date = day_name(message.row.sent_at().map(day_of));
        let (check, problem) = if !is_current && !message.earlier().any(is_quoted) {
            (Check::QuotationMismatch, "does not hold this quotation")
        } else if is_current && claim.date == date && self.is_by(&claim.author, &message.row)? {
            return Ok(());
        } else if self.has_changed(&message.row) {
            (Check::SourceChanged, "has changed since the last compile")
        } else if is_current {
            (Check::WrongAttribution, "has another author or date")
        } else {
            (Check::CitesSuperseded, "said this only before it was edited")
        };
        notes.add(check, Some(claim.line), format!("{} {problem}", message.id));
        Ok(())
    }

    fn is_by(&self, shown: &str, row: &MessageRow) -> Result<bool> {
        let (shown, author) = (essence(shown), PersonId(row.facts().author));
        if !self.names.read().contains_key(&author) {
            let names = match self.reader.person(author)? {
                Some(info) => [info.names, info.addresses, vec![info.key, author.to_string()]].concat(),
                None => vec!["Unknown author".into()],
            };
            self.names.write().insert(author, names.iter().map(|name| essence(name)).collect());
        }
        let fits = |name: &String| shown.strip_suffix('…').map_or(*name == shown, |start| name.starts_with(start));
        Ok(self.names.read()[&author].iter().any(fits))
    }

    fn check_correction(&self, notes: &mut Notes, page: &PageText, claim: &Claim, id: MessageId) {
        let Some(correction) = self.corrections.of(id) else { return };
        let start: String = essence(&correction.text).chars().take(CORRECTION_CHARS_SHOWN_MIN).collect();
        if !essence(&rendered(page.body())).contains(&start) {
            notes.add(
                Check::CitesSuperseded,
                Some(claim.line),
                format!("{id} was corrected, and the page does not say so"),
            );
        }
    }
}
