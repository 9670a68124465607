//! Which of the archive's messages does a predicate mean?
//!
//! `annals-select` has the matcher. This looks its names up, and shows it rows, opening a message only where its row
//! is not enough.

mod lookup;

use std::{borrow::Cow, ops::ControlFlow::Continue};

use annals_proto::{ConversationId, MessageId, MessageRow, Version};
use annals_select::{Content, Fits, Matcher, Node, Period, Predicate, Reach, Role, Subject, Test};
use lookup::{Names, Since};
pub(crate) use lookup::{Supplies, likeness, mailbox_name};

use crate::{
    Access, Directory, Hold, Message, Reader, Result,
    message::set_recipients,
    parallel,
    reader::CHUNK_MESSAGES,
    store::{BY_AUTHOR, BY_CONVERSATION, BY_PARTY},
};

/// For whoever goes only by what is shown.
struct Shown<'a>(&'a Message);

impl Content for Shown<'_> {
    fn wordings(&self) -> Vec<&Version> {
        self.0.current().into_iter().collect()
    }

    fn may_hide_words(&self) -> bool {
        self.0.may_hide_words()
    }

    fn has_reactions(&self) -> bool {
        self.0.has_reactions()
    }
}

/// No mask changes what a guard, a rule or a purge makes of it.
impl Content for Message {
    fn wordings(&self) -> Vec<&Version> {
        self.current().filter(|_| !self.is_masked()).into_iter().chain(self.earlier()).collect()
    }

    fn may_hide_words(&self) -> bool {
        Message::may_hide_words(self)
    }

    fn has_reactions(&self) -> bool {
        !self.reactions.is_empty()
    }
}

impl Message {
    /// For a matcher.
    pub fn subject(&self) -> Subject<'_> {
        Subject::of_row(self.id, &self.row).with_content(self)
    }
}

impl Directory<'_> {
    /// No link that is undone and no label that is removed after the hold was placed narrows it.
    pub fn hold_matcher(&self, hold: &Hold, reach: Reach) -> Result<Matcher> {
        let matcher =
            self.matcher(&hold.predicate, reach, &Access::EVERYTHING, Since::Placed(hold.since.0, hold.since.1))?;
        Ok(if reach == Reach::Guard && !hold.keeps_unsearchable { matcher.by_what_was_read() } else { matcher })
    }

    /// It is unsure of an identity that was linked only formerly.
    pub fn rule_matcher(&self, predicate: &Predicate) -> Result<Matcher> {
        self.matcher(predicate, Reach::Guard, &Access::EVERYTHING, Since::Ever)
    }

    fn matcher(&self, predicate: &Predicate, reach: Reach, access: &Access, since: Since) -> Result<Matcher> {
        Matcher::new(predicate, reach, &Names { directory: self, access, since })
    }
}

/// So many are opened between two stretches of reading rows, on every core.
const CHUNKS_AT_ONCE: usize = 16;

impl Reader {
    /// A person stands for all the identities that are linked to them now.
    pub fn matcher(&self, predicate: &Predicate, reach: Reach) -> Result<Matcher> {
        self.matcher_for(predicate, reach, &Access::EVERYTHING)
    }

    /// As `matcher`, but no name stands for anything that `access` may not know of.
    pub fn matcher_for(&self, predicate: &Predicate, reach: Reach, access: &Access) -> Result<Matcher> {
        self.directory().matcher(predicate, reach, access, Since::Now)
    }

    /// Whether the gate admits the message and it matches. It is opened only if its row is not enough.
    pub fn accepts(&self, matcher: &Matcher, access: &Access, id: MessageId, row: &MessageRow) -> Result<bool> {
        match self.decide(matcher, access, id, row)? {
            Some(is_match) => Ok(is_match),
            None => self
                .open(vec![(id, row.clone())], access)?
                .pop()
                .map_or(Ok(false), |it| self.matches(matcher, access, &it)),
        }
    }

    /// For a message that was read under `access`.
    pub fn matches(&self, matcher: &Matcher, access: &Access, message: &Message) -> Result<bool> {
        let row = self.as_seen(matcher, access, message.id, &message.row)?;
        let (subject, shown) = (Subject::of_row(message.id, &row), Shown(message));
        let is_as_shown = message.is_masked() && matcher.reach() == Reach::Current;
        Ok(matcher.matches(&subject.with_content(if is_as_shown { &shown } else { message })))
    }

    /// The messages that match and that the gate admits, oldest first. If an index has `proposed` some, only those are tried.
    pub fn select(
        &self,
        matcher: &Matcher,
        access: &Access,
        proposed: Option<Vec<MessageId>>,
    ) -> Result<Vec<MessageId>> {
        let (mut found, mut unread) = (Vec::new(), Vec::new());
        let read = |unread: &mut Vec<_>, found: &mut Vec<_>| {
            let accepted = parallel::map(&Vec::from_iter(unread.chunks(CHUNK_MESSAGES)), |rows| {
                let mut accepted = Vec::new();
                for message in self.open(rows.to_vec(), access)? {
                    accepted.extend(
                        self.matches(matcher, access, &message)?.then_some((message.row.sent_at(), message.id)),
                    );
                }
                Ok(accepted)
            })?;
            unread.clear();
            found.extend(accepted.concat());
            Result::Ok(())
        };
        let mut consider = |id: MessageId, row: MessageRow| {
            match self.decide(matcher, access, id, &row)? {
                Some(true) => found.push((row.sent_at(), id)),
                Some(false) => {}
                None => unread.push((id, row)),
            }
            if unread.len() >= CHUNK_MESSAGES * CHUNKS_AT_ONCE {
                read(&mut unread, &mut found)?;
            }
            Ok(Continue(()))
        };
        let candidates = match proposed {
            Some(proposed) => Some(proposed),
            None => self.listed_under(matcher.root(), matcher.reach(), Period::default())?,
        };
        match candidates {
            None => self.each_row(consider)?,
            Some(mut ids) => {
                ids.sort_unstable();
                ids.dedup();
                for ids in ids.chunks(CHUNK_MESSAGES) {
                    self.rows_of(ids)?.into_iter().try_for_each(|(id, row)| consider(id, row).map(drop))?;
                }
            }
        }
        read(&mut unread, &mut found)?;
        found.sort_unstable();
        Ok(found.into_iter().map(|(_, id)| id).collect())
    }

    /// `None` if its content is needed.
    fn decide(&self, matcher: &Matcher, access: &Access, id: MessageId, row: &MessageRow) -> Result<Option<bool>> {
        if !access.admits(row) {
            return Ok(Some(false));
        }
        Ok(matcher.decide(&Subject::of_row(id, &*self.as_seen(matcher, access, id, row)?)))
    }

    /// Without the recipients and sources that only a copy outside the scope has, or a filter would give them away.
    fn as_seen<'a>(
        &self,
        matcher: &Matcher,
        access: &Access,
        id: MessageId,
        row: &'a MessageRow,
    ) -> Result<Cow<'a, MessageRow>> {
        let asks_of_copies = |test: &&Test| match test {
            Test::Person { role, .. } => *role != Role::From,
            other => matches!(other, Test::Supplied(_)),
        };
        if access.sees_all_of(row) || !matcher.root().tests().iter().any(asks_of_copies) {
            return Ok(Cow::Borrowed(row));
        }
        let mut seen = row.clone();
        let facts = seen.summary.get_or_insert_default();
        if !facts.filings.is_empty() || !row.conversations().any(|id| access.covers(id)) {
            facts.filings.retain(|filing| access.covers(ConversationId(filing.conversation)));
            seen.events.retain(|event| facts.filings.iter().any(|filing| filing.source == event.source));
        }
        if let Some(shown) = self.fewer_recipients(id, row, access)? {
            set_recipients(facts, shown);
        }
        Ok(Cow::Owned(seen))
    }

    /// All that may match, by the store's lists of ids, people and conversations. `None` if those cannot say.
    fn listed_under(&self, node: &Node, reach: Reach, mut period: Period) -> Result<Option<Vec<MessageId>>> {
        // The lists have a message under its present date alone.
        let is_exact = reach != Reach::Guard;
        let listed = |lists: &[(&Fits, u8)]| {
            let mut ids = Vec::new();
            for &(fits, table) in lists {
                for (&owner, _) in fits.iter().filter(|(_, fit)| **fit >= reach.least()) {
                    let timeline = self.rows().timeline(table, owner, period.since, period.until)?;
                    ids.extend(timeline.into_iter().map(|(_, id)| id));
                }
            }
            Ok(Some(ids))
        };
        match node {
            Node::Test(Test::Ids(ids)) => Ok(Some(ids.iter().copied().collect())),
            Node::Test(Test::Labelled(fits)) => Ok(Some(fits.keys().copied().map(MessageId).collect())),
            Node::Test(Test::In(conversations)) => listed(&[(&conversations.fits, BY_CONVERSATION)]),
            Node::Test(Test::Person { role: Role::From, people, .. }) if is_exact => {
                listed(&[(&people.fits, BY_AUTHOR)])
            }
            Node::Test(Test::Person { people, places, .. }) => {
                listed(&[(&people.fits, BY_AUTHOR), (&people.fits, BY_PARTY), (places, BY_CONVERSATION)])
            }
            Node::All(parts) => {
                for part in parts.iter().filter(|_| is_exact) {
                    if let Node::Test(Test::Sent(sent)) = part {
                        period = *sent;
                    }
                }
                parts.iter().find_map(|part| self.listed_under(part, reach, period).transpose()).transpose()
            }
            Node::Any(parts) => {
                let each = parts.iter().map(|part| self.listed_under(part, reach, period));
                Ok(each.collect::<Result<Option<Vec<_>>>>()?.map(|lists| lists.concat()))
            }
            Node::Not(_) | Node::Test(_) => Ok(None),
        }
    }
}
