//! May this batch be taken at all? Its source must hold a key in force, and its records must be whole.

use annals_proto::{Action, Channel, Item, RECORD_BYTES_MAX, Record, SourceId, attachment, item::Subject};
use annals_vault::Staging;
use prost::Message as _;

use super::Writer;
use crate::{Error, Reader, Result};

impl Writer {
    pub(super) fn check(&mut self, reader: &Reader, source: SourceId, items: &[Item]) -> Result<()> {
        let introduced = reader
            .rows()
            .clear_fields(source.0)?
            .filter(|audit| matches!(audit.action(), Action::Import | Action::SourceAdd));
        self.signer(source.0)?;
        if introduced.is_none() || !self.is_open(reader, source)? {
            return Err(Error::invalid(format!("import {source} has finished, or never began"), "start a new import"));
        }
        let staging = Staging::new(self.core.options.disk.clone(), &self.core.options.layout.payloads());
        check_records(items, &|staged| staging.holds(staged))
    }
}

pub(super) fn check_records(items: &[Item], is_staged: &dyn Fn(&str) -> bool) -> Result<()> {
    if items.iter().any(|item| item.channel() == Channel::Agent) {
        return Err(Error::invalid("only `remember` writes to the agent channel", "nothing of the batch was stored"));
    }
    let records = items.iter().filter_map(|item| match &item.subject {
        Some(Subject::Record(record)) => Some(record),
        _ => None,
    });
    match records.enumerate().find_map(|(index, record)| Some((index + 1, flaw(record, is_staged)?))) {
        Some((number, flaw)) => {
            Err(Error::invalid(format!("record {number} of the batch {flaw}"), "nothing of the batch was stored"))
        }
        None => Ok(()),
    }
}

fn flaw(record: &Record, is_staged: &dyn Fn(&str) -> bool) -> Option<&'static str> {
    let mut files = record.versions.iter().flat_map(|version| &version.attachments);
    if record.key.is_empty() {
        Some("has no key")
    } else if record.conversation.as_ref().is_none_or(|conversation| conversation.key.is_empty()) {
        Some("has no conversation")
    } else if record.versions.is_empty() && record.deletion.is_none() && record.reactions.is_empty() {
        Some("says nothing")
    } else if record.versions.iter().any(|version| version.memo.is_some()) {
        Some("claims to be an agent's note")
    } else if record.encoded_len() > RECORD_BYTES_MAX {
        Some("is larger than 192 MiB")
    } else if files.any(|file| matches!(&file.body, Some(attachment::Body::Blob(blob)) if !is_staged(&blob.staged))) {
        Some("names an attachment that is not staged")
    } else {
        None
    }
}
