//! Every operation, by subject.

pub mod accounts;
pub mod activity;
pub mod approvals;
pub mod asking;
pub mod attachments;
pub mod audit;
pub mod backups;
pub mod bin;
pub mod bundles;
pub mod corrections;
pub mod counting;
pub mod derived;
pub mod directory;
pub mod embedding;
pub mod erasure;
pub mod evaluation;
pub mod evidence;
pub mod exports;
pub mod feed;
pub mod forgetting;
pub mod grants;
pub mod holds;
pub mod imports;
pub mod keys;
pub mod librarian;
pub mod links;
pub mod masks;
pub mod matters;
pub mod memory;
pub mod packs;
pub mod pages;
pub mod policies;
pub mod processors;
pub mod proofs;
pub mod prose;
pub mod provisioning;
pub mod readers;
pub mod reading;
pub mod receipts;
pub mod redaction;
pub mod remembering;
pub mod rereading;
pub mod restrictions;
pub mod retention;
pub mod review_masks;
pub mod review_notes;
pub mod saved_searches;
pub mod searching;
pub mod sign_in;
pub mod stamps;
pub mod tags;
pub mod threads;
pub mod tokens;
pub mod views;
pub mod wikis;
pub mod witnesses;

use serde_json::value::RawValue;

use crate::{Context, Failure, Operation, Result, Right, Schema};

/// An operation, for callers that know it only by name.
pub struct Registered {
    pub name: &'static str,
    pub right: Right,
    pub perform: fn(&Context<'_>, &str) -> Result<Box<RawValue>>,
    pub request: fn() -> Schema,
    pub output: fn() -> Schema,
    local_only: bool,
}

impl Registered {
    /// Whoever names a path on the holder's disk must be on the holder's machine.
    pub fn may_cross_a_network(&self) -> bool {
        !self.local_only && !(self.request)().names_a_path
    }
}

pub const fn registered<O: Operation>() -> Registered {
    Registered {
        name: O::NAME,
        right: O::RIGHT,
        perform: |context, request| context.perform_json::<O>(request),
        request: Schema::of::<O>,
        output: Schema::of::<O::Output>,
        local_only: O::LOCAL_ONLY,
    }
}

pub const ALL: &[Registered] = &[
    registered::<accounts::EraseAccount>(),
    registered::<accounts::ListAccounts>(),
    registered::<accounts::SetAccountActive>(),
    registered::<activity::CountActivity>(),
    registered::<approvals::Approve>(),
    registered::<audit::ListLatestAudit>(),
    registered::<bin::ListBin>(),
    registered::<corrections::ProposeCorrection>(),
    registered::<asking::Ask>(),
    registered::<asking::SaveAnswer>(),
    registered::<attachments::ReadAttachment>(),
    registered::<audit::ListAudit>(),
    registered::<audit::PurgeReason>(),
    registered::<audit::PurgeTerms>(),
    registered::<corrections::Correct>(),
    registered::<corrections::ListCorrections>(),
    registered::<counting::Count>(),
    registered::<bundles::BundleAudit>(),
    registered::<bundles::ExportAudit>(),
    registered::<derived::ListDerived>(),
    registered::<derived::PurgeDerived>(),
    registered::<derived::ReviewDerived>(),
    registered::<derived::ShowDerived>(),
    registered::<backups::CreateBackup>(),
    registered::<backups::ListBackups>(),
    registered::<backups::ResumeRetention>(),
    registered::<backups::RetireBackup>(),
    registered::<directory::ListConversations>(),
    registered::<directory::ListPeople>(),
    registered::<directory::SetVisibility>(),
    registered::<embedding::Embed>(),
    registered::<erasure::Erase>(),
    registered::<erasure::ListErasures>(),
    registered::<erasure::PreviewErasure>(),
    registered::<erasure::ReleaseUnsure>(),
    registered::<evaluation::Evaluate>(),
    registered::<evidence::GetCheckpoint>(),
    registered::<evidence::GetKey>(),
    registered::<evidence::Verify>(),
    registered::<exports::Export>(),
    registered::<exports::ListExports>(),
    registered::<exports::PreviewExport>(),
    registered::<feed::ListChanges>(),
    registered::<feed::ListMessages>(),
    registered::<forgetting::Apply>(),
    registered::<forgetting::Choose>(),
    registered::<forgetting::Preview>(),
    registered::<grants::AddGrant>(),
    registered::<grants::ListGrants>(),
    registered::<grants::RevokeGrant>(),
    registered::<holds::AddHold>(),
    registered::<holds::ListHolds>(),
    registered::<holds::ReleaseHold>(),
    registered::<imports::FinishImport>(),
    registered::<imports::Ingest>(),
    registered::<imports::ListImports>(),
    registered::<imports::PlaceFolders>(),
    registered::<imports::StartImport>(),
    registered::<imports::UndoImport>(),
    registered::<keys::ListKeys>(),
    registered::<keys::RetireKey>(),
    registered::<keys::RotateKey>(),
    registered::<keys::RotateMasterKey>(),
    registered::<librarian::LoadReadings>(),
    registered::<librarian::NextReading>(),
    registered::<librarian::RunLibrarian>(),
    registered::<librarian::SubmitReading>(),
    registered::<links::LinkPeople>(),
    registered::<links::UnlinkPeople>(),
    registered::<masks::DestroyMasked>(),
    registered::<masks::LiftMasks>(),
    registered::<masks::ListMasks>(),
    registered::<matters::CloseMatter>(),
    registered::<matters::CreateMatter>(),
    registered::<matters::ExtendMatter>(),
    registered::<matters::ListMatters>(),
    registered::<matters::ShowMatter>(),
    registered::<memory::CountOutcomes>(),
    registered::<memory::ListNotes>(),
    registered::<memory::Recommend>(),
    registered::<packs::PackContext>(),
    registered::<pages::ListEditedPages>(),
    registered::<pages::ListPages>(),
    registered::<pages::ListWikis>(),
    registered::<pages::ReadPage>(),
    registered::<pages::SearchPages>(),
    registered::<policies::ChangeLabel>(),
    registered::<policies::CheckPolicy>(),
    registered::<policies::ListLabels>(),
    registered::<policies::ListTriggers>(),
    registered::<policies::SetPolicy>(),
    registered::<policies::SetTrigger>(),
    registered::<policies::ShowPolicy>(),
    registered::<proofs::ProveConsistency>(),
    registered::<proofs::ProveEvent>(),
    registered::<prose::WriteProse>(),
    registered::<processors::ListFindings>(),
    registered::<processors::ListProcessors>(),
    registered::<processors::RemoveProcessor>(),
    registered::<processors::RunProcessors>(),
    registered::<processors::TrustProcessor>(),
    registered::<readers::ListReaders>(),
    registered::<reading::Read>(),
    registered::<reading::Select>(),
    registered::<reading::Show>(),
    registered::<searching::Search>(),
    registered::<searching::SearchWithTotal>(),
    registered::<receipts::GetReceipt>(),
    registered::<receipts::ListReceipts>(),
    registered::<redaction::PreviewRedaction>(),
    registered::<redaction::Redact>(),
    registered::<remembering::RecordOutcome>(),
    registered::<remembering::Remember>(),
    registered::<rereading::Reread>(),
    registered::<restrictions::LiftRestriction>(),
    registered::<restrictions::ListRestrictions>(),
    registered::<restrictions::Restrict>(),
    registered::<retention::ApplyPlan>(),
    registered::<retention::ApprovePlan>(),
    registered::<retention::ExplainRetention>(),
    registered::<retention::PlanRetention>(),
    registered::<retention::RecallPlan>(),
    registered::<retention::RunRetention>(),
    registered::<review_masks::ClearCopies>(),
    registered::<review_masks::ListCopies>(),
    registered::<review_masks::MaskPassages>(),
    registered::<review_notes::AddReviewNote>(),
    registered::<review_notes::ListReviewNotes>(),
    registered::<review_notes::WithdrawReviewNote>(),
    registered::<saved_searches::RemoveSearch>(),
    registered::<saved_searches::ReportHits>(),
    registered::<saved_searches::SaveSearch>(),
    registered::<tags::ChangeTag>(),
    registered::<tags::ShowProgress>(),
    registered::<threads::ReadThread>(),
    registered::<tokens::CreateToken>(),
    registered::<tokens::ListTokens>(),
    registered::<tokens::RevokeToken>(),
    registered::<views::Compile>(),
    registered::<views::Replay>(),
    registered::<wikis::CheckSchema>(),
    registered::<wikis::RemoveWiki>(),
    registered::<wikis::SetSchema>(),
    registered::<wikis::ShowSchema>(),
    registered::<witnesses::Cosign>(),
    registered::<stamps::StampLog>(),
];

/// Steps of other operations and of the server's protocols, which one node asks of the node that writes. No face offers
/// them by name.
pub const BETWEEN_NODES: &[Registered] = &[
    registered::<crate::intake::TakeLines>(),
    registered::<crate::read_log::RecordRead>(),
    registered::<provisioning::ChangeResource>(),
    registered::<sign_in::Admit>(),
    registered::<sign_in::EndSession>(),
];

/// For holds, tokens and the like, which people will type and read in the audit trail.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.len() > 200 || name.contains(char::is_control) {
        return Err(Failure::usage(
            format!("that cannot be the name of a {what}"),
            "use 1 to 200 bytes of text on one line",
        ));
    }
    Ok(())
}
