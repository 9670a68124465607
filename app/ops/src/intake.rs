//! When may a live source, or a caller of the API, be told that its records are stored?

use annals_archive::{Ingested, RequestId};
use annals_proto::{Channel, Item, SourceId, TableRow, attachment::Body, item::Subject};
use serde::{Deserialize, Serialize};

use crate::{Context, Engine, Operation, Result, Right, operations::imports::Batch};

/// What `--source` selects the API's messages by.
pub const API_SOURCE: &str = "api";
const COMMIT_LINES_MAX: usize = 8192;
const LISTED_REJECTIONS_MAX: usize = 1000;

/// Returns once `items` are durable.
pub fn take_in(engine: &Engine, source: &str, items: Vec<Item>) -> Result<Ingested> {
    take_in_once(engine, source, items, None)
}

fn take_in_once(engine: &Engine, source: &str, items: Vec<Item>, request: Option<RequestId>) -> Result<Ingested> {
    let (archive, staged) = (&engine.archive, staged_files(&items));
    let ingested = archive.ingest_once(engine.signer_for(source)?, items, request)?;
    // One that stays is ciphertext under the message's own key, and goes after a day.
    staged.iter().for_each(|name| drop(archive.staging().discard(name)));
    Ok(ingested)
}

pub(crate) fn staged_files(items: &[Item]) -> Vec<String> {
    let versions = items.iter().flat_map(|item| match &item.subject {
        Some(Subject::Record(record)) => &record.versions[..],
        _ => &[],
    });
    let names = versions.flat_map(|version| &version.attachments).filter_map(|file| match &file.body {
        Some(Body::Blob(blob)) => Some(blob.staged.clone()),
        _ => None,
    });
    names.collect()
}

impl Engine {
    /// The id under which a configured source signs. Its key is introduced on first use.
    pub fn signer_for(&self, name: &str) -> Result<SourceId> {
        if let Some(id) = self.signers.lock().get(name) {
            return Ok(*id);
        }
        let act = annals_archive::Act { actor: "server".into(), ..Default::default() };
        let id = self.archive.write(|writer| writer.add_source(&act, name))?;
        self.signers.lock().insert(name.into(), id);
        Ok(id)
    }
}

/// Lines that were posted to one node, on their way to the node that writes.
#[derive(Serialize, Deserialize)]
pub struct TakeLines(Batch);

impl Operation for TakeLines {
    const NAME: &'static str = "take_lines";
    const RIGHT: Right = Right::Ingest;
    type Output = Ingested;

    fn run(self, context: &Context<'_>) -> Result<Ingested> {
        take_in_once(context.engine, API_SOURCE, self.0.0.items, context.actor.request)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct AddedLines {
    pub added: u64,
    pub updated: u64,
    pub duplicate: u64,
    pub suppressed: u64,
    pub excluded: u64,
    pub rejected: u64,
    /// The first thousand.
    pub rejections: Vec<RejectedLine>,
}

#[derive(Serialize, Deserialize)]
pub struct RejectedLine {
    pub line: usize,
    pub reason: String,
}

impl AddedLines {
    pub fn accepted(&self) -> u64 {
        self.added + self.updated + self.duplicate + self.suppressed + self.excluded
    }
}

/// Stores JSON Lines. A bad line is rejected by itself. After an `Err` some may be stored, so send them all again.
pub fn add_lines(context: &Context<'_>, lines: &[u8]) -> Result<AddedLines> {
    context.actor.require(TakeLines::RIGHT)?;
    let lines = annals_extract::text::without_mark(lines).split(|&byte| byte == b'\n');
    let mut lines = (1..).zip(lines).filter(|(_, text)| !text.trim_ascii().is_empty()).peekable();
    let (mut total, posted) = (AddedLines::default(), !context.actor.may(Right::Govern));
    let mut commits = 0_u64;
    while lines.peek().is_some() {
        let (mut items, mut rejections) = (Vec::new(), Vec::new());
        let arrival = context.archive().now();
        for (line, text) in lines.by_ref().take(COMMIT_LINES_MAX) {
            match annals_import::table::read_line(text) {
                Ok(mut record) => {
                    record.delivered_at = Some(arrival);
                    record.row = Some(TableRow { line: line as u64, ..TableRow::default() });
                    items.push(Item { channel: Channel::Other.into(), subject: Some(Subject::Record(record)), posted })
                }
                Err(reason) => rejections.push(RejectedLine { line, reason }),
            }
        }
        // Each commit is a request of its own.
        commits += 1;
        let actor = context.actor.request.map(|id| context.actor.asking_under(&[&id, &commits.to_be_bytes()]));
        let commit = Context::new(context.engine, actor.as_ref().unwrap_or(context.actor));
        let Ingested { counts, rejections: conflicts, .. } =
            if items.is_empty() { Ingested::default() } else { commit.perform(TakeLines(items.into()))? };
        rejections
            .extend(conflicts.into_iter().map(|row| RejectedLine { line: row.line as usize, reason: row.reason }));
        rejections.sort_by_key(|rejected| rejected.line);
        total.rejected += rejections.len() as u64;
        total.rejections.append(&mut rejections);
        total.rejections.truncate(LISTED_REJECTIONS_MAX);
        total.added += counts.added;
        total.updated += counts.updated;
        total.duplicate += counts.duplicate;
        total.suppressed += counts.suppressed;
        total.excluded += counts.excluded;
    }
    Ok(total)
}
