//! What would this policy change, and may it be set?

use std::collections::BTreeSet;

use annals_archive::{Act, Archive, Directory, NameIndex, Register, Result, Way};
use annals_proto::{Micros, Named, Policy, RetentionRule, State};
use annals_select::names::{fold, is_domain};
use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde::{Deserialize, Serialize};

use super::{
    Decision, InForce, Mistake, PolicyError, PolicyVersion, Tier, decide, is_undated, locks, nearest, parse,
    period::{NEVER, can_be_shorter, nearest_timestamp},
    scope, version,
};
use crate::plan::{Snapshot, Standing};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Review {
    /// The version that it would replace; 0 for none.
    pub replaces: usize,
    pub rules: Vec<RuleReview>,
    pub removed_rules: Vec<String>,
    /// Those that it would lock for good.
    pub locks: Vec<String>,
    /// What it changes outside its rules, by key.
    pub changed_settings: Vec<String>,
    pub effect: Effect,
    /// Now, and in each of the next ten years, if no message is added and no hold ends.
    pub forecast: Vec<Forecast>,
    pub warnings: Vec<Mistake>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleReview {
    pub name: String,
    pub line: usize,
    /// How its `where` was read.
    #[serde(rename = "where", default, skip_serializing_if = "String::is_empty")]
    pub query: String,
    /// "added", "changed" or "unchanged".
    pub change: String,
    /// The unpurged messages that it covers.
    pub messages: u64,
}

/// How many of today's unpurged messages are due by a time: under the new policy, and under that in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forecast {
    pub at: Timestamp,
    /// Tombstoned by a rule, or purged.
    pub expired: u64,
    pub purged: u64,
    pub expired_before: u64,
    pub purged_before: u64,
}

impl Forecast {
    fn years_from(now: Micros) -> Vec<Self> {
        let today = nearest_timestamp(now).to_zoned(TimeZone::UTC);
        let times = (0..=10).filter_map(|years| today.checked_add(years.years()).ok());
        times.map(|time| Self { at: time.timestamp(), ..Self::default() }).collect()
    }

    fn count(&mut self, was: &Decision, is: &Decision) {
        let at = self.at.as_microsecond();
        let is_expired = |it: &Decision| it.purge_at <= at || it.delete.is_some_and(|delete| delete.at <= at);
        self.expired += u64::from(is_expired(is));
        self.expired_before += u64::from(is_expired(was));
        self.purged += u64::from(is.purge_at <= at);
        self.purged_before += u64::from(was.purge_at <= at);
    }
}

/// In messages, against the policy in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    pub kept_longer: u64,
    pub kept_shorter: u64,
    pub deleted_sooner: u64,
    pub deleted_later: u64,
    /// They have no date that can be believed, and expire by their delivery or by when they were recorded.
    pub undated: u64,
    /// What the next run would do under it.
    pub tombstone: u64,
    pub purge: u64,
    pub restore: u64,
}

/// Reads a policy file and tries it on the archive. Changes nothing.
pub fn review(archive: &Archive, text: &str) -> std::result::Result<Review, PolicyError> {
    let (mut policy, lines) = parse(text)?;
    let (snapshot, now) = (Snapshot::of(archive)?, archive.now());
    let reader = snapshot.reader();
    let (old, replaces) = (InForce::at(reader)?, reader.policy_versions()?.len());
    let directory = reader.directory();
    prepare(&directory, old.policy(), &mut policy)?;
    let new = InForce::supposing(reader, policy)?;
    let (before, after) = (old.policy(), new.policy());

    let (mut covered, mut effect) = (vec![0; after.rules.len()], Effect::default());
    let (mut standing, mut forecast) = (Standing::at(reader)?, Forecast::years_from(now));
    snapshot.each(&[&old, &new], &mut standing, |standing, message| {
        let mut case = standing.case(reader, &old, message)?;
        let was = decide(before, &case, now);
        case.rules = new.covering(message);
        case.rules.iter().for_each(|covering| covered[covering.index] += 1);
        let is = decide(after, &case, now);
        effect.count(&was, &is, message.row().state(), now);
        effect.undated += u64::from(is_undated(message) && is.delete.is_some_and(|delete| delete.at != NEVER));
        forecast.iter_mut().for_each(|year| year.count(&was, &is));
        Ok(())
    })?;

    let earlier = |rule: &RetentionRule| before.rules.iter().find(|old| fold(&old.name) == fold(&rule.name));
    let mut review =
        Review { replaces, effect, forecast, changed_settings: changed_settings(before, after), ..Review::default() };
    let has_holds = reader.count_in_force(Register::Holds)? > 0;
    for ((rule, line), messages) in after.rules.iter().zip(lines).zip(covered) {
        let change =
            earlier(rule).map_or("added", |old| if unpinned(old) == unpinned(rule) { "unchanged" } else { "changed" });
        review.rules.push(RuleReview {
            name: rule.name.clone(),
            line,
            query: rule.query.clone(),
            change: change.into(),
            messages,
        });
        if rule.locked && earlier(rule).is_none_or(|old| !old.locked) {
            review.locks.push(rule.name.clone());
        }
        let warnings = doubtful_names(&directory, rule)?.into_iter().chain(doubts(after, rule, messages, has_holds));
        review.warnings.extend(warnings.map(|doubt| Mistake { line, problem: format!("rule {} {doubt}", rule.name) }));
    }
    let is_gone = |old: &&RetentionRule| !after.rules.iter().any(|rule| fold(&rule.name) == fold(&old.name));
    review.removed_rules = before.rules.iter().filter(is_gone).map(|rule| rule.name.clone()).collect();
    Ok(review)
}

/// Logs a policy as the next version. With `replacing`, only if that version is still the one in force.
pub fn set(
    archive: &Archive,
    act: &Act,
    text: &str,
    replacing: Option<usize>,
) -> std::result::Result<PolicyVersion, PolicyError> {
    let (mut policy, _) = parse(text)?;
    let _no_run = crate::plan::between_runs();
    archive.write(|writer| {
        let mut log = || {
            let reader = writer.reader()?;
            let (number, old) = version(&reader, None)?.map(|old| (old.number, old.policy)).unwrap_or_default();
            if replacing.is_some_and(|expected| expected != number) {
                let help = "nothing was changed; look at `annals policy show`, and set yours again";
                return Err(PolicyError::refused(format!("version {number} of the policy was set meanwhile"), help));
            }
            prepare(&reader.directory(), &old, &mut policy)?;
            writer.set_policy(act, policy.clone())?;
            Ok(version(&writer.reader()?, None)?.expect("it was just logged"))
        };
        Ok(log())
    })?
}

/// Ties the new policy's names to ids, and checks it against the old one's locks.
fn prepare(directory: &Directory<'_>, old: &Policy, new: &mut Policy) -> std::result::Result<(), PolicyError> {
    scope::pin(directory, old, new)?;
    let weakenings = locks::weakenings(old, new);
    if !weakenings.is_empty() {
        let help = "nothing was changed; a locked rule can only be lengthened or widened";
        return Err(PolicyError::refused(weakenings.join("\n"), help));
    }
    Ok(())
}

fn doubtful_names(directory: &Directory<'_>, rule: &RetentionRule) -> Result<Vec<String>> {
    let mut doubts = Vec::new();
    for named in scope::named_conversations(rule) {
        doubts.extend(doubtful_name(rule, named, &directory.conversations()?.names, "conversation"));
    }
    for named in scope::named_people(rule).filter(|named| !is_domain(&named.name)) {
        doubts.extend(doubtful_name(rule, named, &directory.people()?.names, "person"));
    }
    Ok(doubts)
}

/// `what` begins with the letter of its ids.
fn doubtful_name(rule: &RetentionRule, named: &Named, names: &NameIndex, what: &str) -> Option<String> {
    let listed = |ids: &mut dyn Iterator<Item = u64>| {
        Vec::from_iter(BTreeSet::from_iter(ids).into_iter().map(|id| format!("{}{id}", &what[..1])))
    };
    let (name, sure) = (&named.name, listed(&mut named.ids.iter().copied()));
    let others = names.bearers(name).filter(|(id, way)| *way != Way::Part && !named.ids.contains(id));
    let doubtful = listed(&mut others.map(|(id, _)| id));
    if sure.is_empty() && doubtful.is_empty() {
        let hint = nearest(name, names.known()).map_or(String::new(), |near| format!("; did you mean {near:?}?"));
        Some(format!("names no {what} yet with {name:?}, and will cover one that arrives{hint}"))
    } else if !doubtful.is_empty() && (rule.delete_after.is_some() || rule.never_record) {
        let ids = doubtful.join(", ");
        Some(format!(
            "covers {ids} only by the former name {name:?} or a likeness, so it deletes nothing sooner there; name the id if it should"
        ))
    } else {
        (sure.len() > 1).then(|| format!("covers several with {name:?}: {}", sure.join(", ")))
    }
}

fn doubts(policy: &Policy, rule: &RetentionRule, covered: u64, has_holds: bool) -> Vec<String> {
    let purges_early = rule.purge_deleted_after.or(rule.purge_forgotten_after).is_some();
    let hides_what_it_keeps =
        rule.delete_after.zip(rule.keep_for).is_some_and(|(delete, keep)| can_be_shorter(delete, keep));
    let broader = policy.rules.iter().find(|other| {
        let is_sooner =
            other.delete_after.zip(rule.keep_for).is_some_and(|(delete, keep)| can_be_shorter(delete, keep));
        Tier::of(other) == Tier::Everything && is_sooner && rule.delete_after.is_none()
    });
    let doubts = [
        (covered == 0 && !rule.never_record).then(|| "matches no message".into()),
        (covered > 0 && rule.never_record)
            .then(|| format!("leaves the {covered} messages that are already recorded; add a rule that deletes them")),
        (has_holds && rule.never_record).then(|| "does not drop what a hold covers".into()),
        (policy.grace.is_none() && (purges_early || rule.delete_after.is_some()))
            .then(|| "will never purge, since the policy has no `grace`".into()),
        hides_what_it_keeps.then(|| "tombstones messages that it still keeps; only the purge waits".into()),
        broader.map(|other| format!("stops only the purge: rule {} tombstones its messages sooner", other.name)),
        (!rule.legal_basis.is_empty() && rule.keep_for.is_none())
            .then(|| "has a `legal_basis` but keeps nothing".into()),
    ];
    doubts.into_iter().flatten().collect()
}

fn changed_settings(old: &Policy, new: &Policy) -> Vec<String> {
    let is_first = old.restored_for.is_none();
    let changes = [
        ("grace", old.grace != new.grace),
        ("restored_for", !is_first && old.restored_for != new.restored_for),
        ("purge_needs_approval", old.purge_needs_approval != new.purge_needs_approval),
        ("ceiling", !is_first && old.ceiling != new.ceiling),
    ];
    changes.into_iter().filter(|(_, changed)| *changed).map(|(key, _)| key.into()).collect()
}

fn unpinned(rule: &RetentionRule) -> RetentionRule {
    let mut rule = rule.clone();
    let lists = [
        &mut rule.conversations,
        &mut rule.people,
        &mut rule.involving,
        &mut rule.query_people,
        &mut rule.query_conversations,
    ];
    lists.into_iter().flatten().for_each(|named: &mut Named| named.ids.clear());
    rule
}

impl Effect {
    fn count(&mut self, was: &Decision, is: &Decision, state: State, now: Micros) {
        let kept = |decision: &Decision| decision.keep.map_or(now, |keep| keep.at.max(now));
        let deleted = |decision: &Decision| decision.delete.map_or(NEVER, |delete| delete.at);
        self.kept_longer += u64::from(kept(is) > kept(was));
        self.kept_shorter += u64::from(kept(is) < kept(was));
        self.deleted_sooner += u64::from(deleted(is) < deleted(was));
        self.deleted_later += u64::from(deleted(is) > deleted(was));
        self.tombstone += u64::from(state == State::Live && deleted(is) <= now);
        self.purge += u64::from(is.purge_at <= now);
        self.restore += u64::from(is.restore);
    }
}
