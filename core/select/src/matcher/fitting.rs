//! How well does one condition fit a message?
//!
//! Each answer obeys one rule: whatever is added to the message, it never returns to `Never` or rises to `Always`.

use annals_proto::{EventRef, Filing, History, MessageKind, Micros, Summary};

use super::{Bearers, Bounds, Fit, Fits, Subject, Supply, Test, text::Wording};
use crate::{Feature, Field, Period, Role, dates::PLAUSIBLE_FROM, parts};

static NO_HISTORY: History = History {
    authors: Vec::new(),
    dates: Vec::new(),
    recipients: Vec::new(),
    was_undated: false,
    recipients_vary: false,
    redacted: false,
    matched: Vec::new(),
};

fn fit_in(fits: &Fits, id: u64) -> Fit {
    fits.get(&id).copied().unwrap_or(Fit::Never)
}

fn fit_if(is_so: bool, fit: Fit) -> Fit {
    if is_so { fit } else { Fit::Never }
}

/// The best of some fits, which is `Always` only if all are: any one of them may have come later than the others.
fn best_of(fits: impl Iterator<Item = Fit>) -> Fit {
    let (least, most) = fits.fold((Fit::Always, Fit::Never), |(least, most), fit| (least.min(fit), most.max(fit)));
    if least == Fit::Always { most } else { most.min(Fit::Now) }
}

impl Test {
    pub(super) fn bounds(&self, subject: &Subject<'_>, wording: usize) -> Bounds {
        let is_unrecognised = subject.facts().kind() == MessageKind::Unknown;
        let fit = match self {
            Self::Words { .. } | Self::Has(_) | Self::Unsearchable if subject.content.is_none() => {
                return (Fit::Never, Fit::Always);
            }
            Self::Words { field, pattern, fingerprint } => {
                let was_cut = subject.history().matched.as_chunks().0.contains(fingerprint);
                let may_be_unread = || {
                    matches!(field, Field::Anywhere | Field::Original)
                        && (subject.hides_any_word()
                            || subject.outdated_rows().any(|row| row.holds(Field::Original, pattern)))
                };
                match subject.in_wordings(wording, |it| it.holds(*field, pattern)) {
                    Fit::Never => fit_if(was_cut || may_be_unread(), Fit::Unlikely),
                    fit => fit,
                }
            }
            Self::Has(Feature::Reaction) => subject.reacted_to(),
            Self::Has(feature) => {
                let may_be_cut = subject.history().redacted && *feature != Feature::File;
                subject.in_wordings(wording, |it| parts::has(it.version, *feature)).max(fit_if(may_be_cut, Fit::Once))
            }
            Self::Unsearchable => subject.in_wordings(wording, |it| is_unrecognised || it.version.is_unsearchable()),
            Self::Person { role: Role::From, people, .. } => subject.written_by(people),
            Self::Person { role, people, places } => {
                let wrote = if *role == Role::Involving { subject.written_by(people) } else { Fit::Never };
                wrote.max(subject.sent_to(*role, people)).max(subject.placed(|id| fit_in(places, id)))
            }
            Self::In(conversations) => subject.placed(|id| subject.bears(conversations, id)),
            Self::Supplied(supply) => subject.supplied_by(supply),
            Self::Labelled(messages) => fit_in(messages, subject.id.0),
            Self::Ids(ids) => fit_if(ids.contains(&subject.id), Fit::Always),
            Self::Sent(period) => subject.sent_in(period),
        };
        (fit, fit)
    }
}

impl Subject<'_> {
    fn facts(&self) -> &Summary {
        self.row.facts()
    }

    fn history(&self) -> &History {
        self.facts().history.as_deref().unwrap_or(&NO_HISTORY)
    }

    fn bears(&self, bearers: &Bearers, id: u64) -> Fit {
        let names = self.introductions.and_then(|introduced| introduced.0.get(&id));
        let is_introduced = names.is_some_and(|names| !names.is_disjoint(&bearers.names));
        fit_in(&bearers.fits, id).max(fit_if(is_introduced, Fit::Now))
    }

    /// `shown` is the wording that is taken to be the current one.
    fn in_wordings(&self, shown: usize, holds: impl Fn(&Wording<'_>) -> bool) -> Fit {
        let wordings = self.wordings();
        let mut others =
            wordings.iter().enumerate().filter(|(index, _)| *index != shown).map(|(_, other)| holds(other));
        if !wordings.get(shown).is_some_and(&holds) {
            fit_if(others.any(|holds| holds), Fit::Unlikely)
        } else if !self.history().redacted && others.all(|holds| holds) {
            Fit::Always
        } else {
            Fit::Now
        }
    }

    /// One that was taken back leaves only an event that is no wording.
    fn reacted_to(&self) -> Fit {
        if self.content.is_some_and(|content| content.has_reactions()) {
            Fit::Now
        } else {
            fit_if(self.row.events.len() > self.wordings().len(), Fit::Once)
        }
    }

    fn written_by(&self, people: &Bearers) -> Fit {
        let former = self.history().authors.iter().map(|&author| self.bears(people, author).min(Fit::Unlikely));
        best_of(former.chain([self.bears(people, self.facts().author)]))
    }

    fn sent_to(&self, wanted: Role, people: &Bearers) -> Fit {
        let (facts, history) = (self.facts(), self.history());
        let by_role = |id: &u64| {
            let (is_copied, is_blind) = (facts.copied.contains(id), facts.blind_copied.contains(id));
            let has_role = match wanted {
                Role::To => (!is_copied && !is_blind) || facts.also_in_to.contains(id),
                Role::Cc => is_copied,
                Role::Bcc => is_blind,
                Role::From | Role::Involving => true,
            };
            match (has_role, facts.roles_unknown && wanted != Role::Involving) {
                (true, true) => Fit::Likely,
                (false, true) => Fit::Unlikely,
                (true, false) if history.recipients_vary => Fit::Now,
                (true, false) => Fit::Always,
                (false, false) => fit_if(history.recipients_vary, Fit::Once),
            }
        };
        let present = facts.recipients.iter().map(|id| match self.bears(people, *id) {
            Fit::Never => Fit::Never,
            fit => fit.min(by_role(id)),
        });
        let former = history.recipients.iter().map(|&id| self.bears(people, id).min(Fit::Unlikely));
        present.chain(former).max().unwrap_or(Fit::Never)
    }

    fn placed(&self, fit: impl Fn(u64) -> Fit) -> Fit {
        let is_seen = |id: u64| self.seen_in.is_none_or(|only| only.0 == id);
        let present =
            self.facts().conversations.iter().map(|&id| if is_seen(id) { fit(id) } else { fit(id).min(Fit::Once) });
        best_of(present.chain(self.facts().former_conversations.iter().map(|&id| fit(id).min(Fit::Once))))
    }

    fn supplied_by(&self, supply: &Supply) -> Fit {
        if supply.channel == Some(self.facts().channel()) {
            return Fit::Always;
        }
        let fit = |event: &EventRef| {
            if supply.imports.binary_search(&event.source).is_ok() {
                Fit::Always
            } else {
                fit_if(supply.repeated.binary_search(&event.position).is_ok(), Fit::Likely)
            }
        };
        let filings = &self.facts().filings;
        let is_seen = |event: &EventRef| match self.seen_in {
            Some(only) if !filings.is_empty() => {
                filings.contains(&Filing { source: event.source, conversation: only.0 })
            }
            _ => true,
        };
        best_of(self.row.events.iter().map(|event| if is_seen(event) { fit(event) } else { fit(event).min(Fit::Once) }))
    }

    fn sent_in(&self, period: &Period) -> Fit {
        let (facts, history) = (self.facts(), self.history());
        let Some(sent_at) = facts.sent_at else { return Fit::Unlikely };
        // A clock that was never set could have meant any date.
        let is_absurd = |date: Micros| date < PLAUSIBLE_FROM;
        let other = |date: Micros, doubt: Fit| match (period.contains(date), is_absurd(date)) {
            (true, false) if period.contains(sent_at) => Fit::Always,
            (false, false) => Fit::Never,
            _ => doubt,
        };
        let stated = match (period.contains(sent_at), is_absurd(sent_at)) {
            (true, false) => Fit::Always,
            (true, true) => Fit::Now,
            (false, is_absurd) => fit_if(is_absurd, Fit::Once),
        };
        let former = history.dates.iter().map(|&date| other(date, Fit::Unlikely));
        let delivered = facts.delivered_at.map(|date| other(date, Fit::Once));
        best_of(former.chain(delivered).chain(history.was_undated.then_some(Fit::Unlikely)).chain([stated]))
    }
}
