//! What does the writer hear when it asks about the rules? It asks at every commit, so the answers are cached.

use std::sync::Arc;

use annals_archive::{Bookmark, Exclusions, Ground, Guard, Reader, Result, Rules};
use annals_proto::{Action, MessageId, Micros, PersonId, Policy, Position};
use annals_select::{Matcher, Subject, Test};
use parking_lot::Mutex;

use super::{InForce, exclusions::NeverRecorded, in_force::Settings};

/// Past this many new events, looking the names up again costs less than asking what each event was.
const PROBES_MAX: u64 = 256;

/// Serves one archive.
#[derive(Default)]
pub struct PolicyGuard {
    last: Mutex<Option<(Bookmark, Arc<InForce>)>>,
    excluding: Mutex<Excluding>,
}

#[derive(Default)]
struct Excluding {
    /// Of the policy's entry.
    position: Position,
    policy: Policy,
    /// With the last changes to people, conversations and sources that it has seen.
    rules: Option<([Position; 4], Arc<NeverRecorded>)>,
}

impl PolicyGuard {
    /// The rules at the reader's position.
    pub fn in_force(&self, reader: &Reader) -> Result<Arc<InForce>> {
        let (here, last) = (reader.bookmark(), self.last.lock().clone());
        let rules = match last {
            Some((then, rules)) if then == here => return Ok(rules),
            Some((then, rules)) if rules.settings.positions == Settings::positions(reader)? => {
                let stands =
                    rules.policy().rules.is_empty() || (!rules.follows_authors && only_new_messages(reader, then)?);
                if stands { rules } else { Arc::new(InForce::compile(reader, rules.settings.clone())?) }
            }
            _ => Arc::new(InForce::at(reader)?),
        };
        *self.last.lock() = Some((here, rules.clone()));
        Ok(rules)
    }
}

/// Then no name, link or source can have changed.
fn only_new_messages(reader: &Reader, since: Bookmark) -> Result<bool> {
    let head = reader.bookmark().position;
    if head.checked_sub(since.position).is_none_or(|count| count > PROBES_MAX) {
        return Ok(false);
    }
    for position in since.position..head {
        if reader.row(MessageId(position))?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Guard for PolicyGuard {
    fn rules(&self, reader: &Reader) -> Result<Box<dyn Rules>> {
        Ok(Box::new(Shared(self.in_force(reader)?)))
    }

    fn exclusions(&self, reader: &Reader) -> Result<Option<Arc<dyn Exclusions>>> {
        let last = |action| reader.last_entry_of(action);
        let (mut known, position) = (self.excluding.lock(), last(Action::PolicySet)?);
        if known.position != position {
            let policy = super::version(reader, None)?.map(|version| version.policy).unwrap_or_default();
            *known = Excluding { position, policy, rules: None };
        }
        if !known.policy.rules.iter().any(|rule| rule.never_record) {
            return Ok(None);
        }
        let totals = reader.totals();
        let changes =
            [totals.people_changed, totals.conversations_changed, last(Action::Import)?, last(Action::SourceAdd)?];
        let rules = match known.rules.take() {
            Some((seen, rules)) if seen == changes => rules,
            _ => Arc::new(NeverRecorded::under(reader, &known.policy)?),
        };
        known.rules = Some((changes, rules.clone()));
        Ok(Some(rules))
    }
}

struct Shared(Arc<InForce>);

impl Rules for Shared {
    fn hash(&self) -> [u8; 32] {
        self.0.hash()
    }

    fn keeps(&self, message: &Subject<'_>, now: Micros) -> Result<Option<String>> {
        Ok(self.0.keeps_on(message, now).into_iter().next().map(|keep| keep.ground))
    }

    fn binds(&self, message: &Subject<'_>, now: Micros) -> Result<Option<Ground>> {
        Ok(self.0.binding_keep(message, now).map(|keep| Ground {
            ground: keep.ground,
            until: keep.until,
            is_unsure: false,
        }))
    }

    fn has_test(&self, is_such: &dyn Fn(&Test) -> bool) -> bool {
        let mut matchers = self.0.matchers().chain(self.0.triggers.matchers());
        matchers.any(|matcher| matcher.root().tests().into_iter().any(is_such))
    }

    fn involved(&self) -> Vec<PersonId> {
        self.0.matchers().chain(self.0.triggers.matchers()).flat_map(Matcher::involved).collect()
    }

    fn terms_held(&self, message: &Subject<'_>) -> Vec<[u8; 16]> {
        self.0.keeping_matchers().flat_map(|matcher| matcher.terms_held(message)).collect()
    }
}
