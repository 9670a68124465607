//! Which entries only put an act on record? They place nothing, so the caller has decided and the writer checks nothing.

use annals_proto::{
    Action, Asked, Audit, DerivedId, ExportDetail, MessageId, PlanApproval, Position, Recovered, RetentionDetail,
    RetentionRun, SourceId, detail::About, retention_detail,
};

use super::{Act, TARGETS_PER_ENTRY_MAX, Writer};
use crate::Result;

pub(super) fn entry(action: Action) -> Audit {
    Audit { action: action.into(), ..Audit::default() }
}

pub(super) fn about_retention(about: retention_detail::About) -> Option<About> {
    Some(About::Retention(RetentionDetail { about: Some(about) }))
}

/// At least one, so that an act on nothing is logged too.
fn parts(targets: &[u64]) -> impl Iterator<Item = &[u64]> {
    targets.chunks(TARGETS_PER_ENTRY_MAX).chain(targets.is_empty().then_some(targets))
}

impl Writer {
    /// Something is about to be shown. With a reason, that includes hidden messages or earlier versions.
    pub fn record_read(&mut self, act: &Act, messages: &[u64], texts: Vec<String>) -> Result<()> {
        let action = if act.reason.is_empty() { Action::Read } else { Action::ComplianceRead };
        let (mut transaction, mut asked) = (self.begin(), (!texts.is_empty()).then_some(About::Asked(Asked { texts })));
        for part in parts(messages) {
            transaction.audit(act, Audit { targets: part.into(), ..entry(action) }, asked.take());
        }
        self.commit(transaction)
    }

    /// Gives the first entry, which any others have as their subject.
    pub fn record_export(&mut self, act: &Act, detail: &ExportDetail, messages: &[u64]) -> Result<Position> {
        let mut first = None;
        for part in parts(messages) {
            let audit = Audit { subject: first.unwrap_or(0), targets: part.into(), ..entry(Action::Export) };
            let later = ExportDetail { recipient: String::new(), bates: None, ..detail.clone() };
            let about = About::Export(if first.is_none() { detail.clone() } else { later });
            first.get_or_insert(self.log(act, audit, Some(about))?);
        }
        Ok(first.expect("there is at least one part"))
    }

    pub fn record_audit_export(&mut self, act: &Act) -> Result<Position> {
        self.log(act, entry(Action::AuditExport), None)
    }

    pub fn record_bot_answer(&mut self, act: &Act, bot: SourceId, question: MessageId) -> Result<Position> {
        self.log(act, Audit { targets: vec![question.0], subject: bot.0, ..entry(Action::BotAnswer) }, None)
    }

    pub fn record_correction(&mut self, act: &Act, message: MessageId, correction: DerivedId) -> Result<Position> {
        self.log(act, Audit { targets: vec![message.0], subject: correction.0, ..entry(Action::Correct) }, None)
    }

    /// `plan` is a plan's id, or the command that may be run on `targets`.
    pub fn record_approval(&mut self, act: &Act, plan: &str, targets: &[u64]) -> Result<Vec<Position>> {
        let about = about_retention(retention_detail::About::Approval(PlanApproval { plan: plan.into() }));
        let log =
            |part: &[u64]| self.log(act, Audit { targets: part.into(), ..entry(Action::PlanApprove) }, about.clone());
        parts(targets).map(log).collect()
    }

    pub fn record_retention_run(&mut self, act: &Act, run: RetentionRun) -> Result<Position> {
        let audit = Audit { subject: run.approval, ..entry(Action::RetentionRun) };
        self.log(act, audit, about_retention(retention_detail::About::Run(run)))
    }

    pub fn record_recovery(&mut self, act: &Act, recovered: Recovered) -> Result<Position> {
        self.log(act, entry(Action::Recover), Some(About::Recovered(recovered)))
    }

    /// The act's scope names the node.
    pub fn record_node_removal(&mut self, act: &Act) -> Result<Position> {
        self.log(act, entry(Action::NodeRemove), None)
    }
}
