//! What does a call that brings records answer, and what if its request is sent again?
//!
//! The result is sealed with the last event that the call stored, so it is durable exactly when the records are. A
//! call that stored nothing leaves no result, and is simply worked out again.

use annals_proto::{CallResult, Counts, Item, RejectedRow, ResemblingRow, SourceId};
use annals_vault::Fingerprint;
use serde::{Deserialize, Serialize};

use super::{RequestId, ingest::Ingest};
use crate::Result;

pub(crate) struct Call {
    pub source: SourceId,
    pub items: Vec<Item>,
    /// The same for every try of this call, and for no other call.
    pub request: Option<RequestId>,
}

/// What became of a batch.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ingested {
    #[serde(flatten)]
    pub counts: Counts,
    /// One for each that is counted as rejected.
    pub rejections: Vec<RejectedRow>,
    /// One for each that is counted as resembling.
    #[serde(rename = "resemblances")]
    pub resembling: Vec<ResemblingRow>,
}

impl Ingest<'_> {
    pub(super) fn call_once(&mut self, Call { source, items, request }: Call) -> Result<Ingested> {
        let Some(request) = request else { return self.call(source, items) };
        let call = self.transaction.fingerprinter.of(*b"q\x01", &[&request[..], &source.0.to_be_bytes()].concat());
        if let Some(CallResult { counts, rejections, resembling, .. }) = self.first_result(&call)? {
            return Ok(Ingested { counts: counts.unwrap_or_default(), rejections, resembling });
        }
        let earlier = self.transaction.events.len();
        let ingested = self.call(source, items)?;
        if let Some(last) = self.transaction.events[earlier..].last_mut() {
            let (counts, rejections) = (Some(ingested.counts), ingested.rejections.clone());
            last.payload.result = Some(Box::new(CallResult {
                call: call.into(),
                counts,
                rejections,
                resembling: ingested.resembling.clone(),
            }));
            self.results.insert(call, last.position);
        }
        Ok(ingested)
    }

    /// `None` too if the event that had it is purged.
    fn first_result(&self, call: &Fingerprint) -> Result<Option<CallResult>> {
        let result = match (self.results.get(call), self.reader.rows().result_of(call)?) {
            (Some(position), _) => {
                self.transaction.events[(position - self.transaction.first) as usize].payload.result.clone()
            }
            (None, Some(position)) => self.reader.events().payload(position)?.result,
            (None, None) => None,
        };
        Ok(result.map(|result| *result))
    }
}
