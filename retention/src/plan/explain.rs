//! Why is this message kept, or gone?

use annals_archive::{Access, Archive, Error, Reader, Result};
use annals_proto::{Action, Cause, MessageId, Micros, State};
use annals_select::Subject;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Standing;
use crate::policy::{
    Begins, Case, Covering, Decision, InForce, Tier, Wait, decide, is_undated,
    period::{DAY, NEVER, in_words, time_in_words, timestamp},
};

/// It holds none of the message's content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub id: MessageId,
    pub state: State,
    /// Null if no rule keeps it, or if one does so with no end.
    pub keep_until: Option<Timestamp>,
    pub kept_indefinitely: bool,
    /// Its delete date. If that has passed and it is live, the next run tombstones it.
    pub tombstone_at: Option<Timestamp>,
    /// Null if, as things stand, it is never purged.
    pub purge_at: Option<Timestamp>,
    pub rules: Vec<RuleFinding>,
    pub holds: Vec<String>,
    pub labels: Vec<String>,
    /// The decision, in sentences.
    pub reasons: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleFinding {
    pub name: String,
    pub tier: Tier,
    pub locked: bool,
    pub legal_basis: Option<String>,
    pub counted_from: Option<Timestamp>,
    pub keep_until: Option<Timestamp>,
    pub delete_at: Option<Timestamp>,
    pub wins_keep: bool,
    pub wins_delete: bool,
    /// It covers the message only by an earlier name, link or wording.
    pub formerly: bool,
}

pub fn explain(archive: &Archive, id: MessageId) -> Result<Explanation> {
    let reader = archive.reader()?;
    let row = reader.row(id)?;
    let row =
        row.ok_or_else(|| Error::invalid(format!("there is no message {id}"), "`annals list` shows their ids"))?;
    let mut explanation = Explanation {
        id,
        state: row.state(),
        keep_until: None,
        kept_indefinitely: false,
        tombstone_at: None,
        purge_at: None,
        rules: Vec::new(),
        holds: Vec::new(),
        labels: Vec::new(),
        reasons: Vec::new(),
    };
    let Some(message) = reader.message(id, &Access::EVERYTHING)? else { return purged(&reader, explanation) };
    let (rules, mut standing, now) = (InForce::at(&reader)?, Standing::at(&reader)?, archive.now());
    let subject = message.subject();
    let case = standing.case(&reader, &rules, &subject)?;
    let decision = decide(rules.policy(), &case, now);
    explanation.keep_until = decision.keep.and_then(|keep| timestamp(keep.at));
    explanation.kept_indefinitely = decision.keep.is_some_and(|keep| keep.at == NEVER);
    explanation.tombstone_at = decision.delete.and_then(|delete| timestamp(delete.at));
    explanation.purge_at = timestamp(decision.purge_at);
    explanation.rules = case.rules.iter().map(|covering| finding(covering, &decision)).collect();
    explanation.holds = standing.holds_on(&subject);
    explanation.labels = reader.labels_on(id)?;
    explanation.reasons = vec![keeping(&case, &decision)];
    explanation.reasons.extend(deleting(&case, &decision, now));
    explanation.reasons.extend(dating(&subject, &rules).filter(|_| !case.rules.is_empty()).map(str::to_owned));
    if !message.row.is_hidden_by(Cause::Erasure) {
        explanation.reasons.extend(purging(&rules, &case, &decision, &explanation.holds));
        return Ok(explanation);
    }
    // An erasure waits for no grace, and for no keep rule that is not binding.
    let ground = archive.guards(&reader)?.against_erasure(&message, now)?;
    explanation.purge_at = ground.as_ref().map_or(Some(now), |ground| ground.until).and_then(timestamp);
    explanation.reasons.push(match ground {
        Some(ground) => format!("Its author was erased, and it is purged as soon as this ends: {}.", ground.ground),
        None => "Its author was erased and no guard keeps it, so the next run purges it.".into(),
    });
    Ok(explanation)
}

fn purged(reader: &Reader, mut explanation: Explanation) -> Result<Explanation> {
    for position in reader.audit_positions_of(Action::Purge)? {
        if let Some(entry) =
            reader.audit_entry(position)?.filter(|entry| entry.audit.targets.contains(&explanation.id.0))
        {
            let (at, cause, actor) = (time_in_words(entry.at), entry.audit.cause(), entry.detail.actor);
            explanation.purge_at = timestamp(entry.at);
            explanation
                .reasons
                .push(format!("It was purged at {at} by {actor} (cause: {cause}; audit entry {position})."));
            break;
        }
    }
    Ok(explanation)
}

fn finding(covering: &Covering<'_>, decision: &Decision) -> RuleFinding {
    let rule = covering.rule;
    RuleFinding {
        name: rule.name.clone(),
        tier: Tier::of(rule),
        locked: rule.locked,
        legal_basis: Some(rule.legal_basis.clone()).filter(|basis| !basis.is_empty()),
        counted_from: match covering.begins {
            Begins::At(start) | Begins::NoLaterThan(start) => timestamp(start),
            Begins::NotYet => None,
        },
        keep_until: covering.keep_until().and_then(timestamp),
        delete_at: covering.delete_at().and_then(timestamp),
        wins_keep: decision.keep.is_some_and(|keep| keep.rule == covering.index),
        wins_delete: decision.delete.is_some_and(|delete| delete.rule == covering.index),
        formerly: covering.surely_in == 0,
    }
}

fn winner<'a>(case: &'a Case<'a>, index: usize) -> &'a Covering<'a> {
    case.rules.iter().find(|covering| covering.index == index).expect("only a covering rule wins")
}

/// Why its periods do not count from its own date, if they do not.
fn dating(message: &Subject<'_>, rules: &InForce) -> Option<&'static str> {
    let facts = message.row().facts();
    match (is_undated(message), facts.delivered_at) {
        (true, _) if !rules.policy().expires_undated => None,
        (true, Some(_)) => Some("Its date is missing or absurd, so periods count from its delivery."),
        (true, None) => Some("Its date is missing or absurd, so periods count from when it was recorded."),
        (false, delivered) => {
            let is_late =
                delivered.zip(facts.sent_at).is_some_and(|(delivered, sent)| delivered.saturating_sub(sent) > DAY);
            is_late.then_some("It was delivered later than its date says, so periods count from its delivery.")
        }
    }
}

fn keeping(case: &Case<'_>, decision: &Decision) -> String {
    let Some(keep) = decision.keep else { return "No rule keeps it.".into() };
    let Covering { rule, begins, .. } = winner(case, keep.rule);
    let (name, until) = (&rule.name, time_in_words(keep.at));
    let has_rivals = case.rules.iter().filter(|covering| covering.rule.keep_for.is_some()).count() > 1;
    match begins {
        Begins::NotYet => format!("Rule {name} keeps it with no end yet, since {} has not happened.", rule.trigger),
        _ if keep.at == NEVER => format!("Rule {name} keeps it with no end."),
        Begins::NoLaterThan(_) => format!("Rule {name} keeps it until {until}, counted from when it was recorded."),
        Begins::At(_) if has_rivals => format!("Rule {name} keeps it until {until}: the latest end counts."),
        Begins::At(_) => format!("Rule {name} keeps it until {until}."),
    }
}

fn deleting(case: &Case<'_>, decision: &Decision, now: Micros) -> Vec<String> {
    let rivals = || case.rules.iter().filter(|covering| covering.rule.delete_after.is_some());
    let mut reasons = vec![match decision.delete.map(|delete| (winner(case, delete.rule), delete.at)) {
        None if rivals().any(|rival| rival.surely_in != 0) => {
            "It is also in a conversation where no rule deletes it.".into()
        }
        None if rivals().next().is_some() => {
            "No rule deletes it: one that covers it by a former name, link or wording cannot.".into()
        }
        None => "No rule deletes it.".into(),
        Some((Covering { rule, begins: Begins::NotYet, .. }, _)) => {
            format!("Rule {} deletes it only once {} has happened.", rule.name, rule.trigger)
        }
        Some((Covering { begins: Begins::NoLaterThan(_), .. }, _)) => {
            "Its date is missing or absurd, so it never expires until the policy is set again.".into()
        }
        Some((won, at)) => {
            let tier = Tier::of(won.rule);
            let why = if decision.reprieved {
                ", later than usual since it was restored by hand"
            } else if rivals().any(|rival| Tier::of(rival.rule) >= tier && rival.delete_at() < Some(at)) {
                ": the later date counts where a name, link or wording has changed, or between its conversations"
            } else if rivals().any(|rival| rival.index != won.index && Tier::of(rival.rule) == tier) {
                ": of rules that are equally specific, the earliest counts"
            } else if rivals().count() > 1 {
                ": the most specific rule counts"
            } else {
                ""
            };
            format!("Rule {} deletes it at {}{why}.", won.rule.name, time_in_words(at))
        }
    }];
    reasons.extend(match case.tombstoned_by_rule {
        Some(_) if decision.restore => Some("The next run lifts its tombstone, which no rule would place now.".into()),
        Some(at) => Some(format!("A run tombstoned it at {}.", time_in_words(at))),
        None => decision.delete.filter(|delete| delete.at <= now).map(|_| "The next run tombstones it.".into()),
    });
    let hidden =
        [(case.deleted_at_source, "Its source deleted it"), (case.forgotten_by_hand, "It was forgotten by hand")];
    for (at, what) in hidden {
        let Some(at) = at.map(time_in_words) else { continue };
        reasons.push(match decision.expiry.filter(|&expiry| Some(expiry) != decision.delete) {
            Some(early) => {
                format!("{what} at {at}, and rule {} purges it before its time.", winner(case, early.rule).rule.name)
            }
            None => format!("{what} at {at}, which does not bring its purge forward."),
        });
    }
    reasons
}

fn purging(rules: &InForce, case: &Case<'_>, decision: &Decision, holds: &[String]) -> Vec<String> {
    let (at, grace) = (time_in_words(decision.purge_at), in_words(rules.policy().grace.unwrap_or_default()));
    let held = case.held.then(|| match holds {
        [] => "It is restricted, and cannot be purged until that is lifted.".into(),
        _ => format!("It is held by {}, and cannot be purged until that is released.", holds.join(", ")),
    });
    let wait = match decision.purge_waits_for {
        Wait::NoRuleDeletes | Wait::Hold => None,
        Wait::NoGrace => Some("The policy has no grace, so no rule ever purges.".into()),
        Wait::Keep if decision.purge_at == NEVER => Some("It cannot be purged while it is kept.".into()),
        Wait::Keep => Some(format!("It is purged at {at}, when the keep period ends.")),
        Wait::GraceAfterRelease => Some(format!("It is purged at {at}, {grace} after its last hold was released.")),
        Wait::Grace => Some(format!("It is purged at {at}, once it has been tombstoned for at least {grace}.")),
    };
    held.into_iter().chain(wait).collect()
}
