//! What did this purge take, on whose authority, and what could it not reach?
//!
//! A receipt is a function of the log, so it can be made again at any time. It comes out the same, except that a
//! backup which it names moves to those that were cleared. It holds ids, positions and times, and never content,
//! names of people erased, or reasons.

mod backups;
mod page;
mod signed;

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{AuditEntry, Error, Reader, Result};
use annals_proto::{
    Action, Cause, ConversationId, DerivedId, MessageId, PersonId, Position, Treatment, detail::About, wording::hex,
};
pub use backups::EarlierBackup;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use signed::{BadReceipt, SignedReceipt, check, issue};

use crate::{copies::Traces, erasure::Withholding, policy::period::nearest_timestamp};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScrubbedView {
    pub name: String,
    pub version: u32,
    pub position: Position,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// The name under which the archive signs.
    pub archive: String,
    /// The entry that authorised the purge, before anything was destroyed.
    pub intent: Logged,
    pub completion: Logged,
    pub authority: Authority,
    pub purged: Went,
    /// Each was scrubbed, as of its position.
    pub views: Vec<ScrubbedView>,
    /// For an archive in Kafka, the nodes that had scrubbed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    pub withheld: Vec<Withholding>,
    /// How many messages it may have missed, since a part of them was not read. Absent if that was not counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsearchable: Option<u64>,
    /// Absent where nobody looked for any, as in a rule's run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copies: Option<Copies>,
    /// For an erasure, what other people's messages still hold.
    pub remaining: Option<Traces>,
    /// Made before the purge, and holding some of what it took.
    pub exports: Vec<Export>,
    /// Those that still predate the purge, and can yield what it took.
    pub backups: Vec<EarlierBackup>,
    /// Those that did, and have been refreshed or retired since.
    pub backups_cleared: Vec<EarlierBackup>,
    pub not_checked: Vec<String>,
}

/// Other messages that quoted, forwarded or repeated what was purged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Copies {
    /// A mask can be lifted later, which the audit trail then shows.
    pub are: Treatment,
    /// Of the whole act, which may have several receipts.
    pub messages: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logged {
    pub position: Position,
    pub at: Timestamp,
    /// By which the entry can be found in a copy of the log.
    pub header_hash: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Authority {
    pub cause: Cause,
    pub actor: String,
    /// The erasure request, redaction, retention run or recovery that it carries out, or the entry whose reason it purges.
    pub entry: Option<Position>,
    pub requested_by: Option<String>,
    pub received_at: Option<Timestamp>,
    pub due_at: Option<Timestamp>,
    /// The entry in which a second person approved it.
    pub approval: Option<Position>,
    /// The entry that set the policy in force.
    pub policy: Option<Position>,
    /// Of the rules and holds that were asked.
    pub rules_hash: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Went {
    pub messages: Vec<MessageId>,
    /// Messages that lost a passage or a reaction, and otherwise stay.
    pub parts: Vec<MessageId>,
    /// Mails that went from the purged mailbox, and stay in another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sightings: Vec<MessageId>,
    pub profiles: Vec<PersonId>,
    /// People and conversations that lost some words of a name, a topic or an address, and otherwise stay.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Model output, saved answers and corrections that were made from any of it.
    pub derived: Vec<DerivedId>,
    /// Whose keys and ciphertext were destroyed.
    pub events: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Export {
    pub position: Position,
    pub at: Timestamp,
    pub actor: String,
    /// How many of the purged messages it holds.
    pub messages: u64,
}

/// One line for each completed purge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub receipt: Position,
    pub at: Timestamp,
    pub cause: Cause,
    pub actor: String,
    pub messages: u64,
    pub events: u64,
}

/// Oldest first.
pub fn list(reader: &Reader) -> Result<Vec<Listed>> {
    let unfinished: Vec<_> = reader.unfinished_purges()?.iter().map(|entry| entry.position).collect();
    let mut listed = Vec::new();
    for position in reader.audit_positions_of(Action::Purge)?.into_iter().filter(|it| !unfinished.contains(it)) {
        listed.extend(reader.audit_entry(position)?.map(|AuditEntry { at, audit, detail, .. }| Listed {
            receipt: position,
            at: nearest_timestamp(at),
            cause: audit.cause(),
            actor: detail.actor,
            messages: audit.targets.len() as u64,
            events: audit.positions.len() as u64,
        }));
    }
    Ok(listed)
}

impl Receipt {
    pub fn of(reader: &Reader, archive: &str, position: Position) -> Result<Self> {
        let unknown =
            || Error::invalid(format!("there is no purge at position {position}"), "`annals receipt list` shows them");
        let intent = reader.audit_entry(position)?.ok_or_else(unknown)?;
        let Some(About::Purge(sealed)) = &intent.detail.about else { return Err(unknown()) };
        let completed = reader.audits_about(Action::PurgeCompleted, position)?.first().map(|(position, _)| *position);
        let completion =
            completed.map(|position| reader.audit_entry(position)).transpose()?.flatten().ok_or_else(|| {
                Error::invalid(
                    format!("the purge at position {position} has not completed"),
                    "`annals replay` mends the views and finishes it",
                )
            })?;
        let (views, cluster) = match &completion.detail.about {
            Some(About::PurgeCompleted(completed)) => (&completed.views[..], completed.cluster.as_ref()),
            _ => (&[][..], None),
        };
        let touched: BTreeSet<_> = sealed.messages.iter().map(|identities| identities.message).collect();
        let whole: BTreeSet<_> = intent.audit.targets.iter().copied().collect();
        let staying: Vec<_> = touched.difference(&whole).copied().map(MessageId).collect();
        // By hand, nothing else takes less than a whole message.
        let (sightings, parts) =
            if intent.audit.cause() == Cause::Manual { (staying, Vec::new()) } else { (Vec::new(), staying) };
        let remaining = remaining(reader, &intent)?;
        let (backups, backups_cleared) =
            backups::before(reader, &intent)?.into_iter().partition(|it| it.cleared.is_none());
        Ok(Self {
            backups,
            backups_cleared,
            archive: archive.into(),
            authority: authority(reader, &intent)?,
            purged: Went {
                messages: whole.iter().copied().map(MessageId).collect(),
                parts,
                sightings,
                profiles: sealed.people.iter().map(|profile| PersonId(profile.person)).collect(),
                names: (sealed.cut_people.iter().map(|&id| PersonId(id).to_string()))
                    .chain(sealed.cut_conversations.iter().map(|&id| ConversationId(id).to_string()))
                    .collect(),
                derived: sealed.derived.iter().copied().map(DerivedId).collect(),
                events: intent.audit.positions.len() as u64,
            },
            views: Vec::from_iter(views.iter().map(|it| ScrubbedView {
                name: it.name.clone(),
                version: it.version,
                position: it.position,
            })),
            withheld: Withholding::list(&sealed.withheld),
            unsearchable: intent.detail.unsearchable,
            copies: intent.detail.copies.map(|copies| Copies { are: copies.treatment(), messages: copies.messages }),
            exports: exports(reader, position, &touched)?,
            nodes: cluster.map(|cluster| cluster.nodes.clone()).unwrap_or_default(),
            not_checked: [not_checked(&intent), cluster.map(beyond_nodes).unwrap_or_default()].concat(),
            remaining,
            intent: logged(reader, &intent)?,
            completion: logged(reader, &completion)?,
        })
    }
}

fn logged(reader: &Reader, entry: &AuditEntry) -> Result<Logged> {
    let header_hash = hex(&reader.header_hash(entry.position)?.unwrap_or_default());
    Ok(Logged { position: entry.position, at: nearest_timestamp(entry.at), header_hash })
}

fn authority(reader: &Reader, intent: &AuditEntry) -> Result<Authority> {
    let last = |action| Result::Ok(reader.audit_positions_of(action)?.into_iter().rfind(|&it| it < intent.position));
    // One that a recovery repeats has that as its subject.
    let is_by_rule = intent.audit.cause() == Cause::Rule && intent.audit.subject == 0;
    let entry = if is_by_rule { last(Action::RetentionRun)? } else { Some(intent.audit.subject).filter(|&it| it != 0) };
    let earlier = entry.map(|entry| reader.audit_entry(entry)).transpose()?.flatten();
    // A purge by hand has no request before it, except the entry that sets aside the sightings which it ends.
    let earlier = earlier.filter(|it| intent.audit.cause() != Cause::Manual || replaces_sightings(it));
    let terms = earlier.as_ref().and_then(|earlier| match earlier.detail.about {
        Some(About::Erasure(terms)) => Some(terms),
        _ => None,
    });
    let approval = match &earlier {
        Some(run) if is_by_rule => Some(run.audit.subject).filter(|&approval| approval != 0),
        asked => crate::approval::behind(reader, asked.as_ref().unwrap_or(intent))?,
    };
    Ok(Authority {
        cause: intent.audit.cause(),
        actor: intent.detail.actor.clone(),
        entry,
        received_at: terms.map(|terms| nearest_timestamp(terms.received_at)),
        due_at: terms.map(|terms| nearest_timestamp(terms.due_at)),
        approval,
        requested_by: earlier.map(|earlier| earlier.detail.actor),
        policy: last(Action::PolicySet)?,
        rules_hash: hex(&intent.audit.rules_hash),
    })
}

fn replaces_sightings(entry: &AuditEntry) -> bool {
    entry.audit.action() == Action::Redact && entry.audit.cause() == Cause::Manual
}

fn remaining(reader: &Reader, intent: &AuditEntry) -> Result<Option<Traces>> {
    if intent.audit.cause() != Cause::Erasure {
        return Ok(None);
    }
    let mut cut = BTreeSet::new();
    for (position, _) in reader.audits_about(Action::Purge, intent.audit.subject)? {
        let purge = reader.audit_entry(position)?.filter(|_| position <= intent.position);
        if let Some(About::Purge(sealed)) = purge.and_then(|purge| purge.detail.about) {
            cut.extend(sealed.cut_conversations);
        }
    }
    let request = reader.erasure_requests()?.into_iter().find(|request| request.position == intent.audit.subject);
    Ok(request.and_then(|request| {
        let (treatment, searched) = (request.treatment(), request.searched?);
        Some(Traces {
            copies: searched.copies.into_iter().filter(|_| treatment != Treatment::Destroyed).map(MessageId).collect(),
            mentions: searched.mentions.into_iter().map(MessageId).collect(),
            conversations: searched
                .conversations
                .into_iter()
                .filter(|id| !cut.contains(id))
                .map(ConversationId)
                .collect(),
        })
    }))
}

fn exports(reader: &Reader, before: Position, purged: &BTreeSet<u64>) -> Result<Vec<Export>> {
    let mut found = BTreeMap::new();
    for position in reader.audit_positions_of(Action::Export)?.into_iter().take_while(|&position| position < before) {
        let Some(AuditEntry { at, audit, detail, .. }) = reader.audit_entry(position)? else { continue };
        // A large export takes several entries, which name the first.
        let position = if audit.subject == 0 { position } else { audit.subject };
        let export = found.entry(position).or_insert(Export {
            position,
            at: nearest_timestamp(at),
            actor: detail.actor,
            messages: 0,
        });
        export.messages += audit.targets.iter().filter(|id| purged.contains(id)).count() as u64;
    }
    Ok(found.into_values().filter(|export| export.messages > 0).collect())
}

fn beyond_nodes(cluster: &annals_proto::ClusterScrubbed) -> Vec<String> {
    let always = [
        "The disks of Kafka's replicas were not inspected. An uncommitted read of the topics from their start no \
         longer found the keys or payloads.",
        "Mirrors and backups of the topics, and versions that the attachments' bucket keeps.",
    ];
    let removed =
        cluster.removed_nodes.iter().map(|node| format!("The node {node}, which was removed and did not scrub."));
    always.into_iter().map(String::from).chain(removed).collect()
}

fn not_checked(intent: &AuditEntry) -> Vec<String> {
    let others = match intent.audit.cause() {
        Cause::Erasure => {
            "Paraphrases, translations, very short quotes and images of their words, in other people's messages."
        }
        Cause::Redaction => {
            "The passage in messages that were not selected, in images, or in files whose text could not be read."
        }
        _ if intent.detail.copies.is_some() => {
            "Paraphrases, translations, very short quotes and images of them, in other messages."
        }
        _ => "Quotes and forwards in other messages, which this purge left as they were.",
    };
    let always = [
        "The systems that the messages came from, and the files that were imported.",
        "Exports, copies of the wiki, answers that a bot sent, and whatever readers, a model or a processor were shown.",
        "What people typed themselves: reasons, rules, the names of holds and tokens, and corrections of other messages.",
        "Copies of a backup or of the keyring that Annals did not make, for as long as their key exists.",
        "Blocks that the file system or the drive has freed and not overwritten.",
    ];
    [others].into_iter().chain(always).map(String::from).collect()
}
