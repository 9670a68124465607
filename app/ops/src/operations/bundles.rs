//! Writing out the audit trail, alone or with all that an auditor needs.

use annals_archive::Act;
use annals_proto::Position;
use serde::{Deserialize, Serialize};

use super::{audit::AuditFilter, exports::Destination};
use crate::{
    Context, Operation, Result, Right,
    auditing::{bundle, trail::write_signed},
};

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrailFormat {
    #[default]
    Jsonl,
    Csv,
}

impl TrailFormat {
    pub(crate) fn file_name(self) -> &'static str {
        match self {
            Self::Jsonl => annals_log::listing::TRAIL,
            Self::Csv => "audit.csv",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Written {
    /// The entry that records this export.
    pub audit_entry: Position,
    /// It shows the archive as of this many events.
    pub size: u64,
    pub entries: u64,
    /// That the signed head lists.
    pub files: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExportAudit {
    pub destination: Destination,
    pub filter: AuditFilter,
    pub format: TrailFormat,
}

impl Operation for ExportAudit {
    const NAME: &'static str = "export_audit";
    const RIGHT: Right = Right::Audit;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        context.archive().check_writer()?;
        let (matches, folder) =
            (self.filter.matcher(&context.archive().reader()?)?, self.destination.claim(context.engine)?);
        // The head gives the filter, so that a part of the trail cannot pass for the whole.
        let mut filter = serde_json::json!(self.filter);
        filter.as_object_mut().expect("a struct").retain(|_, value| value.is_string() || value.get(0).is_some());
        let contents = match filter.to_string() {
            none if none == "{}" => "the whole audit trail".into(),
            filter => format!("the audit entries that match {filter}"),
        };
        let act = Act { scope: format!("{contents}; to {folder}"), ..context.actor.plain_act() };
        write_signed(context.archive(), &act, folder, &contents, |output| {
            output.put("checkpoint", output.checkpoint.as_bytes())?;
            output.put_trail(self.format, true, matches)
        })
    }
}

/// It holds the policies and holds, which an auditor's own token may not read.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BundleAudit {
    pub destination: Destination,
}

impl Operation for BundleAudit {
    const NAME: &'static str = "bundle_audit";
    const RIGHT: Right = Right::Govern;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        context.archive().check_writer()?;
        let (contents, folder) = ("an auditor's bundle", self.destination.claim(context.engine)?);
        let act = Act { scope: format!("{contents}; to {folder}"), ..context.actor.plain_act() };
        write_signed(context.archive(), &act, folder, contents, bundle::fill)
    }
}
