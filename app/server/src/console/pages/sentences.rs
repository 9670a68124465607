//! How does an audit entry read, after its actor's name?

use annals_ops::operations::audit::ShownEntry;
use annals_proto::{Action, Cause};

use crate::console::words::{counted, joined, messages};

pub fn deed(entry: &ShownEntry) -> String {
    let (count, name) = (entry.targets.len() as u64, entry.name.as_deref().unwrap_or("[purged]"));
    let (some, ids) = (messages(count), joined(entry.targets.iter().take(5), ", "));
    let earlier = entry.subject.map(|position| format!("entry {position}")).unwrap_or_default();
    let why = match entry.cause {
        Some(Cause::Rule) => " by the policy",
        Some(Cause::Source) => ", as their source did",
        Some(Cause::Erasure) => " for an erasure request",
        Some(Cause::Redaction) => " for a redaction",
        Some(Cause::Restriction) => " under a restriction",
        _ => "",
    };
    match entry.action {
        Action::Init => "founded the archive".into(),
        Action::Import => "began an import".into(),
        Action::ImportFinished => format!("finished the import of {earlier}"),
        Action::ImportUndo => format!("undid the import of {earlier}, which withdrew {some}"),
        Action::ImportRedo => format!("brought back the import of {earlier}"),
        Action::Forget => format!("tombstoned {some}{why}"),
        Action::Restore => format!("restored {some}{why}"),
        Action::Purge if count == 0 => format!("ordered a purge of a passage, sighting, profile or note{why}"),
        Action::Purge => format!("ordered the purge of {some}{why}"),
        Action::PurgeCompleted => format!("completed the purge of {earlier}"),
        Action::HoldAdd => format!("placed the hold “{name}”"),
        Action::HoldRelease => format!("released the hold of {earlier}"),
        Action::HoldCovered => format!("recorded that the hold of {earlier} covered {some}"),
        Action::Migrate => "migrated the archive to a later format".into(),
        Action::Restrict => format!("placed the restriction “{name}”"),
        Action::RestrictLift => format!("lifted the restriction of {earlier}"),
        Action::SetVisibility => format!("changed who may see {ids}"),
        Action::TokenCreate => format!("made a token for {name}"),
        Action::TokenRevoke => format!("revoked the token of {earlier}"),
        Action::ComplianceRead => format!("read {some}, with what is hidden"),
        Action::Export => format!("exported {some}"),
        Action::AuditExport => "exported the audit trail".into(),
        Action::PolicySet => "set a new version of the policy".into(),
        Action::Label => format!("changed a label on {some}"),
        Action::Trigger => "set or cancelled a trigger".into(),
        Action::PlanApprove if count == 0 => "approved a retention plan".into(),
        Action::PlanApprove => "approved a purge, an erasure or a redaction".into(),
        Action::RetentionRun => "ran retention".into(),
        Action::RetentionResume => "resumed retention".into(),
        Action::SourceAdd => format!("gave the source {name} a signing key"),
        Action::BotAnswer => "answered a question".into(),
        Action::PeopleLink => format!("linked {ids} as one person"),
        Action::PeopleUnlink => format!("parted the identities {ids}"),
        Action::Erase => format!("opened an erasure request for {ids}"),
        Action::EraseSearched => format!("searched for copies, for the request of {earlier}"),
        Action::Redact if entry.cause == Some(Cause::Manual) => format!("took {some} out of a mailbox"),
        Action::Redact => format!("redacted {some}"),
        Action::Correct => "proposed a correction".into(),
        Action::DerivedApprove => format!("published {}", counted(count, "reviewed item")),
        Action::DerivedWithdraw => format!("withdrew {}", counted(count, "reviewed item")),
        Action::WikiSet => format!("set the schema of the wiki {name}"),
        Action::WikiRemove => format!("removed the wiki {name}"),
        Action::KeyRotate => "replaced a signing key".into(),
        Action::KeyRetire => "retired a signing key".into(),
        Action::NewOrigin => "continued the archive under a new name and key".into(),
        Action::MasterKeyRotate => "began to replace the master key".into(),
        Action::MasterKeyRotated => "finished replacing the master key".into(),
        Action::Backup => "began a backup".into(),
        Action::BackupCompleted => format!("completed the backup of {earlier}"),
        Action::BackupRetire => "declared a backup destroyed".into(),
        Action::Recover => "recovered the archive from a backup".into(),
        Action::ProcessorTrust => format!("trusted the processor {name}"),
        Action::ProcessorRemove => format!("removed the processor {name}"),
        Action::NodeRemove => "gave a node up for lost".into(),
        other => format!("logged “{}”", other.to_string().replace('_', " ")),
    }
}
