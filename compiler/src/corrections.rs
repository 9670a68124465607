//! Which messages has someone corrected, and to what?
//!
//! A correction is derived content whose one input is its message, so it is hidden, restored and purged with that.

use std::collections::BTreeMap;

use annals_archive::{Access, Act, Derivation, Inputs, Reader, Result, Writer};
use annals_proto::{DerivedId, DerivedKind, MessageId, Micros, Position};
use serde::{Deserialize, Serialize};

/// As it is stored, in JSON.
#[derive(Serialize, Deserialize)]
pub struct CorrectionBody {
    pub text: String,
    pub retracts: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Correction {
    pub position: Position,
    pub message: MessageId,
    /// What is true instead. Not yet escaped.
    pub text: String,
    /// The message is to be listed as no decision, commitment, question or answer.
    pub retracts: bool,
    /// As the audit trail names them. Not yet escaped.
    pub by: String,
    pub at: Micros,
}

/// The latest live correction of each message, as of one position.
#[derive(Default)]
pub struct Corrections(BTreeMap<MessageId, Correction>);

impl Corrections {
    pub fn at(reader: &Reader) -> Result<Self> {
        Self::within(reader, &Access::LIVE)
    }

    /// Of the messages that `access` admits.
    pub fn within(reader: &Reader, access: &Access) -> Result<Self> {
        let corrections = reader.derived(DerivedKind::Correction, access)?.into_iter().filter_map(|item| {
            let (CorrectionBody { text, retracts }, message) =
                (serde_json::from_slice(&item.body).ok()?, item.inputs.messages().next()?);
            Some((
                message,
                Correction { position: item.id.0, message, text, retracts, by: item.author, at: item.recorded_at },
            ))
        });
        Ok(Self(corrections.collect()))
    }

    pub fn of(&self, message: MessageId) -> Option<&Correction> {
        self.0.get(&message)
    }

    /// By message. Each changes whenever a page that shows the correction would.
    pub(crate) fn hashes(&self) -> BTreeMap<u64, u64> {
        let hash = |it: &Correction| crate::short_hash(format!("{} {}", it.position, it.by));
        self.iter().map(|correction| (correction.message.0, hash(correction))).collect()
    }

    /// In the order of their messages' ids.
    pub fn iter(&self) -> impl Iterator<Item = &Correction> {
        self.0.values()
    }
}

/// `None` unless `access` admits the message. Repeating the latest correction stores nothing.
pub fn append(
    writer: &mut Writer,
    act: &Act,
    access: &Access,
    id: MessageId,
    body: &CorrectionBody,
) -> Result<Option<DerivedId>> {
    let proposed = propose(writer, act, access, id, body)?;
    writer.approve_derived(&act.without_note(), proposed.as_slice())?;
    Ok(proposed)
}

/// As `append`, but it waits in the review queue.
pub fn propose(
    writer: &mut Writer,
    act: &Act,
    access: &Access,
    id: MessageId,
    body: &CorrectionBody,
) -> Result<Option<DerivedId>> {
    let reader = writer.reader()?;
    let Some(message) = reader.message(id, access)? else { return Ok(None) };
    let derivation = Derivation {
        kind: DerivedKind::Correction,
        author: act.actor.clone(),
        subject: id.to_string(),
        body: serde_json::to_vec(body).expect("text and a flag are JSON"),
        inputs: Inputs::of([&message]),
        read_at: reader.bookmark().position,
        // So that it has no effect until the trail has it.
        needs_approval: true,
    };
    let Some(correction) = writer.derive(derivation)? else { return Ok(None) };
    if Corrections::at(&reader)?.of(id).is_none_or(|latest| latest.position != correction.0) {
        writer.record_correction(act, id, correction)?;
    }
    Ok(Some(correction))
}
