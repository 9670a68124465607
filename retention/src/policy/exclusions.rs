//! Must this record be dropped before it is sealed? Only if a `never_record` rule surely covers it.

use annals_archive::{Exclusions, Reader, Result};
use annals_proto::Policy;
use annals_select::{Matcher, Predicate, Reach, Subject};

use super::{locks::name_other_conversations, scope};

pub(super) struct NeverRecorded(Vec<Exclusion>);

struct Exclusion {
    scope: Matcher,
    /// The conversations of locked rules that name others, and so were never meant to meet this one.
    locked: Matcher,
    /// Those that bore this rule's names when it was set.
    pinned: Matcher,
}

impl NeverRecorded {
    pub fn under(reader: &Reader, policy: &Policy) -> Result<Self> {
        let (directory, mut exclusions) = (reader.directory(), Vec::new());
        for rule in policy.rules.iter().filter(|rule| rule.never_record) {
            let locked = policy.rules.iter().filter(|other| other.locked && name_other_conversations(other, rule));
            let locked = Predicate::any(locked.map(|other| scope::conversations(&other.conversations)));
            exclusions.push(Exclusion {
                scope: directory.rule_matcher(&scope::predicate(rule)?)?.with_reach(Reach::Certain),
                locked: directory.rule_matcher(&locked)?,
                pinned: directory.rule_matcher(&scope::pinned_conversations(&rule.conversations))?,
            });
        }
        Ok(Self(exclusions))
    }
}

impl Exclusions for NeverRecorded {
    fn cover(&self, arrival: &Subject<'_>) -> bool {
        self.0.iter().any(|Exclusion { scope, locked, pinned }| {
            // Otherwise, renaming a conversation would end what a locked rule keeps of it.
            scope.matches(arrival) && (!locked.matches(arrival) || pinned.matches(arrival))
        })
    }
}
