//! Erasing a person, and listing the requests.

use std::collections::BTreeSet;

use annals_access::accounts;
use annals_archive::Reader;
use annals_proto::detail::About;
use annals_proto::{Action, MessageId, PersonId, Position, Treatment};
use annals_retention::{
    approval::{self, Deed},
    aside,
    aside::Aside,
    erasure::{self, Erasure, RequestStatus, Withholding},
    people::{Coverage, Identity},
};
use annals_select::{Condition, Predicate, Role};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::masks::treatment;
use crate::{Code, Context, Failure, Operation, Purpose, Result, Right, Selection, selection::period, timestamp};

/// Names are left out, since this outlives the person's profile.
#[derive(Serialize, Deserialize)]
pub struct Erased {
    /// Their messages that are gone.
    pub purged: u64,
    /// Their messages that a guard keeps. They are hidden, and purged when it ends.
    pub withheld: u64,
    /// Other people's messages that quote or forward theirs.
    pub copies: u64,
    pub copies_are: Treatment,
    pub copies_redacted: bool,
    /// Other people's messages that name them, or were addressed to them.
    pub mentions: u64,
    /// Those of `withheld` that a guard keeps only because a part of them could not be read.
    pub unsure: u64,
    /// Messages in the archive with a part that could not be read, which may hold their words or their name.
    pub unsearchable: u64,
    pub reactions: u64,
    pub people: Vec<PersonId>,
    /// Unlinked identities that may be the same person, and are left alone.
    pub look_alikes: Vec<PersonId>,
    pub grounds: Vec<Withholding>,
    pub traces: annals_retention::copies::Traces,
    /// Where their name stays outside the messages.
    pub aside: Aside,
    /// Agents' notes and outcomes that rest on their messages, and follow them.
    pub notes: Vec<MessageId>,
    /// Their accounts, which go too unless a guard keeps something of theirs.
    pub accounts: Vec<Position>,
    /// Absent in a preview.
    pub request: Option<Position>,
    pub due_at: Option<Timestamp>,
    pub receipts: Vec<Position>,
}

impl Erased {
    fn of(erasure: Erasure, copies_are: Treatment, coverage: &Coverage, unsearchable: u64) -> Self {
        Self {
            purged: erasure.purged.len() as u64,
            withheld: erasure.withheld.iter().map(|withheld| withheld.messages.len() as u64).sum(),
            unsure: erasure.withheld.iter().filter(|it| it.unsure).map(|it| it.messages.len() as u64).sum(),
            unsearchable,
            copies: erasure.traces.copies.len() as u64,
            copies_are,
            copies_redacted: copies_are == Treatment::Destroyed,
            mentions: erasure.traces.mentions.len() as u64,
            reactions: erasure.reactions.len() as u64,
            people: erasure.people,
            look_alikes: coverage.look_alikes.iter().map(|identity| identity.id).collect(),
            grounds: erasure.withheld,
            traces: erasure.traces,
            aside: erasure.aside,
            notes: erasure.notes,
            accounts: Vec::new(),
            request: None,
            due_at: None,
            receipts: Vec::new(),
        }
    }

    fn with_accounts(mut self, reader: &Reader, accounts: BTreeSet<Position>) -> Result<Self> {
        if !self.grounds.is_empty() {
            return Ok(self);
        }
        let mut left = Vec::new();
        for position in self.aside.terms {
            let audit = reader.audit_entry(position)?.map(|entry| entry.audit).unwrap_or_default();
            let goes = accounts.contains(&position)
                || (audit.action() == Action::AccountSet && accounts.contains(&audit.subject));
            left.extend((!goes).then_some(position));
        }
        (self.aside.terms, self.accounts) = (left, accounts.into_iter().collect());
        Ok(self)
    }
}

/// Every identity that is linked to one of `names`.
fn identities(context: &Context<'_>, names: &[String]) -> Result<(BTreeSet<PersonId>, Coverage)> {
    if names.is_empty() {
        return Err(Failure::usage("nobody is named", "give --person an id, a name or an address"));
    }
    let reader = context.archive().reader()?;
    let named = Selection::people_named(names, &reader, context.actor, Purpose::Change)?;
    let people = reader.links()?.groups_of(named.iter().map(|person| person.id))?;
    Ok((people.clone(), Coverage::of(&reader, &people)?))
}

fn written_by(people: &BTreeSet<PersonId>) -> Predicate {
    Predicate::any(people.iter().map(|&id| Condition::person(Role::From, id)))
}

/// Of all that an erasure would destroy.
fn digest(erasure: &Erasure, copies: Treatment) -> String {
    let copies = (copies == Treatment::Destroyed).then_some(&erasure.traces.copies);
    blake3::hash(format!("{:?}", (&erasure.people, &erasure.purged, copies)).as_bytes()).to_hex()[..32].into()
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PreviewErasure {
    /// Identities of one person, by id, name or address.
    pub people: Vec<String>,
    #[serde(default)]
    pub with_copies: bool,
    #[serde(default)]
    pub keep_copies: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ErasurePreview {
    #[serde(flatten)]
    pub erased: Erased,
    pub identities: Vec<Identity>,
    pub similar: Vec<Identity>,
    /// Binds an [`Erase`] to what was shown.
    pub shown: String,
}

impl Operation for PreviewErasure {
    const NAME: &'static str = "preview_erasure";
    const RIGHT: Right = Right::Govern;
    type Output = ErasurePreview;

    fn run(self, context: &Context<'_>) -> Result<ErasurePreview> {
        let copies = treatment(self.with_copies, self.keep_copies)?;
        let (people, coverage) = identities(context, &self.people)?;
        let erasure = erasure::plan(context.archive(), &people, copies)?;
        let scope = Selection::describe(&written_by(&people));
        context.previewed(&scope, erasure.traces.copies.iter().chain(&erasure.traces.mentions).copied());
        let reader = context.archive().reader()?;
        Ok(ErasurePreview {
            shown: digest(&erasure, copies),
            erased: Erased::of(erasure, copies, &coverage, unsearchable(context)?)
                .with_accounts(&reader, accounts::of_people(&reader, &people)?)?,
            identities: coverage.identities,
            similar: coverage.look_alikes,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Erase {
    pub people: Vec<String>,
    #[serde(default)]
    pub with_copies: bool,
    #[serde(default)]
    pub keep_copies: bool,
    pub reason: String,
    /// A date or a time. Now, and a month later, if absent.
    pub received: Option<String>,
    pub due: Option<String>,
    /// From the preview that was agreed to, if there was one.
    pub shown: Option<String>,
}

impl Operation for Erase {
    const NAME: &'static str = "erase";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = Erased;

    fn run(self, context: &Context<'_>) -> Result<Erased> {
        let copies = treatment(self.with_copies, self.keep_copies)?;
        let (archive, earlier) = (context.archive(), context.logged(Action::Erase)?.pop());
        let (people, coverage) = match &earlier {
            // Their names may be gone by now.
            Some(request) => (request.audit.targets.iter().copied().map(PersonId).collect(), Coverage::default()),
            None => identities(context, &self.people)?,
        };

        let (mut act, unsearchable) =
            (context.actor.act(&self.reason, &Selection::describe(&written_by(&people)))?, unsearchable(context)?);
        act.unsearchable = Some(unsearchable);
        let received = self.received.as_deref().map(period).transpose()?.map(|(start, _)| start);
        let due = self.due.as_deref().map(period).transpose()?.map(|(_, end)| end - 1);
        let terms = erasure::terms(archive.now(), received, due, copies)?;
        approval::require(
            archive,
            &act,
            Deed::erasure(copies == Treatment::Destroyed),
            people.iter().filter(|_| earlier.is_none()).map(|id| id.0),
        )?;
        if let Some(shown) = self.shown.filter(|_| earlier.is_none())
            && shown != digest(&erasure::plan(archive, &people, copies)?, copies)
        {
            let help = "nothing was changed; run it again to see what it would take now";
            return Err(Failure::new(Code::Refused, "messages, links or guards have changed since the preview", help));
        }
        let theirs = accounts::of_people(&archive.reader()?, &people)?;
        let (request, terms) = match earlier.map(|entry| (entry.position, entry.detail.about)) {
            Some((position, Some(About::Erasure(terms)))) => (position, terms),
            _ => (archive.write(|writer| writer.request_erasure(&act, &people, terms))?, terms),
        };
        let done = erasure::carry_out(archive, &act, request)?;
        let erased = Erased {
            request: Some(done.request),
            due_at: timestamp(terms.due_at),
            receipts: done.receipts,
            ..Erased::of(done.erasure, copies, &coverage, unsearchable)
        };
        let erased = erased.with_accounts(&archive.reader()?, theirs)?;
        for &account in &erased.accounts {
            aside::purge_terms(archive, &act.without_note(), account)?;
        }
        Ok(erased)
    }
}

fn unsearchable(context: &Context<'_>) -> Result<u64> {
    Selection::count_unsearchable(context.archive(), &Predicate::EVERYTHING, &annals_archive::Access::EVERYTHING)
}

/// For messages that an erasure or a redaction lists as unsure, once an officer has looked at what was not read.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReleaseUnsure {
    pub ids: BTreeSet<annals_proto::MessageId>,
    pub reason: String,
}

impl Operation for ReleaseUnsure {
    const NAME: &'static str = "release_unsure";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = erasure::Resumed;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (act, mut ids) = (context.actor.act(&self.reason, "")?, self.ids);
        for entry in context.logged(Action::UnreadRelease)? {
            ids.retain(|id| entry.audit.targets.binary_search(&id.0).is_err());
        }
        erasure::release_unsure(context.archive(), &act, &ids)?.map_err(|others| {
            let others = Vec::from_iter(others.iter().take(20).map(ToString::to_string)).join(", ");
            let problem = format!("these are not withheld merely for a part that could not be read: {others}");
            Failure::new(Code::Refused, problem, "nothing was released; `annals erase list` shows the unsure ones")
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListErasures {}

impl Operation for ListErasures {
    const NAME: &'static str = "list_erasures";
    const RIGHT: Right = Right::Audit;
    type Output = Vec<RequestStatus>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        Ok(erasure::requests(context.archive())?)
    }
}
