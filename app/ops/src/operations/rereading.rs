//! Reading stored messages again, with the present readers and with character recognition.

use std::{
    io::Read,
    ops::ControlFlow::Continue,
    time::{Duration, Instant},
};

use annals_archive::{Access, Examined, Message, NewReading, Reader, StoredVersion, passage::Field};
use annals_extract::{DOCUMENT_BYTES_MAX, Extractor};
use annals_import::rereading::{self, Stored};
use annals_proto::{Channel, MessageId, MessageKind, MessageRow, PersonId};
use annals_retention::{export::attachment_bytes, redaction::purge_dropped_files};
use annals_select::{Predicate, Reach};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Engine, Failure, Operation, Purpose, Result, Right, Selection, scratch::failed};

/// Bound a commit, and what an interruption loses. Recognition takes seconds for each page.
const MESSAGES_PER_COMMIT: usize = 512;
const SCANS_PER_COMMIT: usize = 4;
const BACKGROUND_RUN: Duration = Duration::from_secs(60);

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reread {
    /// If empty, whatever is due. Of a selection, what is unsearchable is tried again too.
    pub selection: Selection,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Rereading {
    pub read: u64,
    /// Those of them that gave other words than before.
    pub improved: u64,
    /// The selected live messages that still have a part which cannot be read.
    pub unsearchable: u64,
}

impl Operation for Reread {
    const NAME: &'static str = "reread";
    const RIGHT: Right = Right::Operate;
    type Output = Rereading;

    fn run(self, context: &Context<'_>) -> Result<Rereading> {
        let (archive, extractor) = (context.archive(), extractor(context.engine)?);
        let recognises = context.engine.settings.ocr.is_some();
        let is_due = |row: &MessageRow| row.facts().outdated || (recognises && row.facts().awaits_recognition);
        let (mut ids, mut selected) = (rows_where(&archive.reader()?, is_due)?, Predicate::EVERYTHING);
        if self.selection != Selection::default() {
            // The counts would tell an operator which words the messages hold.
            context.actor.require(Right::Govern)?;
            selected = self.selection.resolve(&archive.reader()?, context.actor, Purpose::Read)?;
            let find = |predicate| Selection::find(archive, predicate, Reach::Ever, &Access::EVERYTHING);
            let again = Predicate::all([selected.clone(), Predicate::EVERYTHING.unsearchable_within()]);
            let mut within = find(&selected)?.0;
            within.sort_unstable();
            ids.retain(|id| within.binary_search(id).is_ok());
            ids.extend(find(&again)?.0);
            ids.sort_unstable();
            ids.dedup();
        }
        let done = reread(context, &ids, &extractor, None)?;
        archive.save()?;
        Ok(Rereading { unsearchable: Selection::count_unsearchable(archive, &selected, &Access::LIVE)?, ..done })
    }
}

/// How many messages `reread` would go over.
pub fn due(engine: &Engine, reader: &Reader) -> u64 {
    reader.totals().outdated + if engine.settings.ocr.is_some() { reader.totals().awaiting_recognition } else { 0 }
}

pub fn warning(reader: &Reader) -> Option<String> {
    let outdated = Some(reader.totals().outdated).filter(|&count| count > 0)?;
    Some(format!(
        "messages that an earlier release read, and may have missed words in: {outdated}; run `annals reread`"
    ))
}

/// For a server, which reads new scans a few at a time.
pub fn recognise_some(context: &Context<'_>) -> Result<()> {
    let reader = context.archive().reader()?;
    if reader.totals().awaiting_recognition > 0 {
        let ids = rows_where(&reader, |row| row.facts().awaits_recognition)?;
        reread(context, &ids, &extractor(context.engine)?, Some(Instant::now() + BACKGROUND_RUN))?;
    }
    Ok(())
}

fn extractor(engine: &Engine) -> Result<Extractor> {
    let Some(languages) = engine.settings.ocr.as_ref().map(|ocr| ocr.languages.join("+")) else {
        return Ok(Extractor::default());
    };
    annals_extract::check_recognition(&languages).map_err(|problem| {
        Failure::new(
            Code::Settings,
            problem,
            "install tesseract with those languages, or take [ocr] out of annals.toml",
        )
    })?;
    Ok(Extractor::recognising(&languages))
}

fn rows_where(reader: &Reader, is_wanted: impl Fn(&MessageRow) -> bool) -> Result<Vec<MessageId>> {
    let mut ids = Vec::new();
    reader.each_row(|id, row| {
        ids.extend(is_wanted(&row).then_some(id));
        Ok(Continue(()))
    })?;
    Ok(ids)
}

/// Files are read without the writer's lock.
fn reread(context: &Context<'_>, ids: &[MessageId], extractor: &Extractor, end: Option<Instant>) -> Result<Rereading> {
    let (archive, act, mut done) = (context.archive(), context.actor.plain_act(), Rereading::default());
    let (recognises, mut left) = (context.engine.settings.ocr.is_some(), ids);
    while !left.is_empty() && end.is_none_or(|end| Instant::now() < end) {
        let reader = archive.reader()?;
        let mut part = &left[..left.len().min(MESSAGES_PER_COMMIT)];
        if recognises {
            let rows = reader.rows_of(part)?;
            let last_scan = rows.iter().filter(|(_, row)| row.facts().awaits_recognition).nth(SCANS_PER_COMMIT - 1);
            part = &part[..part.partition_point(|id| last_scan.is_none_or(|(last, _)| id <= last))];
        }
        left = &left[part.len()..];
        let examine_one = |&id: &MessageId| {
            reader
                .message(id, &Access::EVERYTHING)?
                .map(|message| examine(&reader, &message.whole(), extractor))
                .transpose()
        };
        let examined = part.par_iter().map(examine_one).filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
        done.read += examined.len() as u64;
        let improved = archive.write(|writer| writer.reread(&act, examined, recognises))?;
        purge_dropped_files(archive, &act, &improved.with_dropped_files)?;
        archive.let_views_keep_up();
        done.improved += improved.messages.len() as u64;
        (context.progress)((ids.len() - left.len()) as u64, ids.len() as u64);
    }
    Ok(done)
}

fn examine(reader: &Reader, message: &Message, extractor: &Extractor) -> Result<Examined> {
    let channel = message.row.facts().channel();
    let fields = if channel == Channel::Other { fields_of_row(reader, message)? } else { Vec::new() };
    let fields = Vec::from_iter(fields.iter().map(String::as_str));
    let (mut readings, is_event) = (Vec::new(), message.row.facts().kind() == MessageKind::System);
    for stored in message.versions.iter().filter(|stored| stored.version.depends_on_readers(channel)) {
        // What an event says was cut from its original, and a payload that could not be read has no id.
        let is_due = stored.version.reader == 0 && !is_event && !message.origin_id.is_empty();
        // A mask on an original does not say which of its words it is for, so none may come out of it.
        let is_masked =
            message.masks.iter().any(|it| (it.event, it.field) == (stored.position, Field::Original.number()));
        let original = stored.version.original.as_ref().filter(|_| is_due && !is_masked);
        let chat = original.and_then(|original| annals_live::reread(channel, original));
        let wording = Stored { channel, version: &stored.version, fields: &fields, chat };
        let new = rereading::reread(&wording, &mut extractor.clone(), &mut |index| bytes_of(reader, stored, index))?;
        let rereading::Reread { reading, sent_at, kind, author, recipients, aside } = new;
        readings.push(NewReading { position: stored.position, reading, sent_at, kind, author, recipients, aside });
    }
    Ok(Examined { id: message.id, last_event: message.row.events.last().map_or(0, |event| event.position), readings })
}

/// What a row's known fields said, which format 1 kept no header to tell from its others.
fn fields_of_row(reader: &Reader, message: &Message) -> Result<Vec<String>> {
    let (facts, mut fields) = (message.row.facts(), vec![message.origin_id.clone()]);
    fields.extend(reader.person(PersonId(facts.author))?.map(|author| author.key));
    for id in message.row.conversations() {
        fields.extend(reader.conversation(id)?.map(|conversation| conversation.key));
    }
    if let Some(parent) = reader.identified_by(&facts.parent)? {
        fields.extend(reader.message(parent, &Access::EVERYTHING)?.map(|parent| parent.origin_id));
    }
    Ok(fields)
}

/// One that is too large gives only its start, from which its kind can still be told.
fn bytes_of(reader: &Reader, stored: &StoredVersion, index: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    attachment_bytes(reader, stored, index)?
        .take(DOCUMENT_BYTES_MAX as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(failed)?;
    Ok(bytes)
}
