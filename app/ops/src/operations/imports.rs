//! Taking records in, a batch at a time, and taking an import back. Reading the files is for `annals-node`.

use annals_archive::{Act, ArrivingFolder, Ingested, PlacedFolder, lasting_name};
use annals_proto::{Action, Counts, Item, Items, SourceId};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use jiff::Timestamp;
use prost::Message;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{check_name, forgetting::Applied};
use crate::{Context, Failure, Operation, Result, Right, timestamp};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartImport {
    /// What `--source` selects it by.
    pub source: String,
    /// What is being imported, in words. It can be purged from the trail.
    pub label: String,
}

impl Operation for StartImport {
    const NAME: &'static str = "start_import";
    const RIGHT: Right = Right::Ingest;
    type Output = SourceId;

    fn run(self, context: &Context<'_>) -> Result<SourceId> {
        check_name("source", &self.source)?;
        let act = Act { scope: self.label, ..context.actor.plain_act() };
        let start = || Ok(context.archive().write(|writer| writer.start_import(&act, &self.source))?.0);
        context.once(Action::Import, start).map(SourceId)
    }
}

/// In JSON, the base64 of an `Items` message.
pub struct Batch(pub Items);

impl From<Vec<Item>> for Batch {
    fn from(items: Vec<Item>) -> Self {
        Self(Items { items })
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64.encode(self.0.encode_to_vec()))
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let bytes = BASE64.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        Items::decode(&bytes[..]).map(Self).map_err(D::Error::custom)
    }
}

/// Returns once the batch is durable.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ingest {
    /// Without one, the batch is only counted, against what is stored.
    pub import: Option<SourceId>,
    /// Without an import, the name of the source that it would come from.
    #[serde(default)]
    pub source: String,
    pub batch: Batch,
}

impl Operation for Ingest {
    const NAME: &'static str = "ingest";
    const RIGHT: Right = Right::Ingest;
    type Output = Ingested;

    fn staged(&self) -> Vec<String> {
        crate::intake::staged_files(&self.batch.0.items)
    }

    fn run(self, context: &Context<'_>) -> Result<Ingested> {
        let (archive, mut items) = (context.archive(), self.batch.0.items);
        let (reader, is_posted) = (archive.reader()?, !context.actor.may(Right::Govern));
        items.iter_mut().for_each(|item| item.posted = is_posted);
        let live_sources = reader.audit_positions_of(Action::SourceAdd)?;
        let begun = self.import.filter(|_| is_posted).map(|import| reader.audit_entry(import.0)).transpose()?.flatten();
        let is_anothers =
            begun.is_some_and(|entry| lasting_name(&entry.detail.actor) != lasting_name(&context.actor.name));
        Ok(match self.import {
            // Only what a source has authenticated is signed with its key.
            Some(import) if live_sources.contains(&import.0) || is_anothers => {
                return Err(Failure::usage(format!("there is no import {import}"), "start a new import"));
            }
            Some(import) => {
                archive.ingest_once(import, items, context.actor.request).inspect(|_| archive.let_views_keep_up())?
            }
            None => archive.write(|writer| writer.rehearse_ingest(&self.source, items))?,
        })
    }
}

/// Under which keys the mailbox folders of an import are stored, where their names do not say whose they are.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlaceFolders {
    /// Absent in a dry run.
    pub import: Option<SourceId>,
    /// Which of the import's paths they are from, counting from 0. Each may be another person's.
    #[serde(default)]
    pub export: u32,
    pub folders: Vec<ArrivingFolder>,
}

impl Operation for PlaceFolders {
    const NAME: &'static str = "place_folders";
    const RIGHT: Right = Right::Ingest;
    type Output = Vec<PlacedFolder>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let number = format!("{}.{}", self.import.map_or(0, |import| import.0), self.export);
        Ok(context.archive().reader()?.place_folders(&self.folders, &number)?)
    }
}

/// Returns once what was imported is searchable.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FinishImport {
    pub import: SourceId,
    pub counts: Counts,
}

#[derive(Serialize, Deserialize)]
pub struct Finished {
    /// In the whole archive: conversations that are private only because no source says what they are.
    pub unstated_conversations: u64,
}

impl Operation for FinishImport {
    const NAME: &'static str = "finish_import";
    const RIGHT: Right = Right::Ingest;
    type Output = Finished;

    fn run(self, context: &Context<'_>) -> Result<Finished> {
        let archive = context.archive();
        let reader = archive.reader()?;
        // Whoever may only add messages must not take another's out of sight.
        if context.actor.may(Right::Govern)
            && reader.import(self.import)?.is_some_and(|it| it.counts.is_none() && !it.is_configured)
        {
            let deleted = crate::deletions::shown_by(&reader, self.import)?;
            archive.write(|writer| writer.delete_at_source(self.import, &deleted))?;
        }
        archive.write(|writer| writer.finish_import(&context.actor.plain_act(), self.import, self.counts))?;
        archive.save()?;
        let conversations = archive.reader()?.conversations()?;
        Ok(Finished {
            unstated_conversations: conversations.iter().filter(|found| !found.visibility_is_known).count() as u64,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UndoImport {
    pub import: SourceId,
    /// Brings back what undoing it withdrew.
    #[serde(default)]
    pub redo: bool,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default)]
    pub reason: String,
}

impl Operation for UndoImport {
    const NAME: &'static str = "undo_import";
    const RIGHT: Right = Right::Govern;
    type Output = Applied;

    fn run(self, context: &Context<'_>) -> Result<Applied> {
        if self.dry_run {
            let changed = context.archive().reader()?.affected_by_import(self.import, !self.redo)?.len() as u64;
            return Ok(Applied { changed, ..Applied::default() });
        }
        let act =
            if self.reason.is_empty() { context.actor.plain_act() } else { context.actor.act(&self.reason, "")? };
        let action = if self.redo { Action::ImportRedo } else { Action::ImportUndo };
        let is_done =
            || Result::Ok(context.archive().reader()?.affected_by_import(self.import, !self.redo)?.is_empty());
        if context.first_logged(action)?.is_none() || !is_done()? {
            context.archive().write(|writer| writer.set_import_undone(&act, self.import, !self.redo))?;
        }
        let entries = context.logged(action)?;
        let changed = entries.iter().map(|entry| entry.audit.targets.len() as u64).sum();
        Ok(Applied { changed, entries: entries.iter().map(|entry| entry.position).collect(), ..Applied::default() })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListImports {}

#[derive(Serialize, Deserialize)]
pub struct ShownImport {
    pub id: SourceId,
    pub source: String,
    pub label: Option<String>,
    pub at: Option<Timestamp>,
    pub actor: String,
    /// `None` while it runs, and for good if it was interrupted.
    pub counts: Option<Counts>,
    pub undone: bool,
}

impl Operation for ListImports {
    const NAME: &'static str = "list_imports";
    const RIGHT: Right = Right::Audit;
    type Output = Vec<ShownImport>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let reader = context.archive().reader()?;
        let shown = reader.imports()?.into_iter().filter(|import| !import.is_configured).map(|import| {
            let annals_archive::Import { id, source, at, actor, note, counts, undone, .. } = import;
            Ok(ShownImport {
                id,
                source,
                label: reader.note(note)?.map(|note| note.scope),
                at: timestamp(at),
                actor,
                counts,
                undone,
            })
        });
        shown.collect()
    }
}
