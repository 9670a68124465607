//! How do messages look as JSON Lines and as CSV? Their attachments are files beside them.

use std::{
    fmt::Display,
    io::{self, Write},
};

use annals_archive::Reader;
use annals_proto::MessageId;

use super::{
    Item, Items, Result,
    folder::{Folder, OpenFile},
    item::Wording,
};

const COLUMNS: &str = "id,version,state,hidden_because,origin_id,channel,kind,conversation,author,author_address,recipients,\
    sent_at,edited_at,reply_to,subject,text,attachments,files,reactions,keep_until,tombstone_at,purge_at";

pub(super) fn json_lines(items: &mut Items<'_>, ids: &[MessageId], folder: &Folder) -> Result<()> {
    let (reader, mut file) = (items.reader, folder.create("messages.jsonl")?);
    items.each(ids, |item| {
        serde_json::to_writer(&mut file, item).map_err(io::Error::from)?;
        file.write_all(b"\n")?;
        item.wordings().try_for_each(|wording| save_attachments(reader, wording, folder))
    })?;
    Ok(folder.finish(file)?)
}

pub(super) fn csv(items: &mut Items<'_>, ids: &[MessageId], folder: &Folder) -> Result<()> {
    let (reader, mut table) = (items.reader, Table::begin(folder, "messages.csv")?);
    items.each(ids, |item| {
        item.wordings().try_for_each(|wording| {
            let files = joined(wording.attachments.iter().filter_map(|file| file.file.as_ref()));
            table.row(item, wording, wording.text, &files)?;
            save_attachments(reader, wording, folder)
        })
    })?;
    Ok(table.finish(folder)?)
}

fn save_attachments(reader: &Reader, wording: &Wording<'_>, folder: &Folder) -> Result<()> {
    for attached in &wording.attachments {
        if let Some(path) = &attached.file {
            folder.put(path, attached.open(reader)?)?;
        }
    }
    Ok(())
}

/// A row for each version. Beside mail and RSMF files it is the load file, and leaves the text to them.
pub(super) struct Table(OpenFile);

impl Table {
    pub fn begin(folder: &Folder, name: &str) -> io::Result<Self> {
        Self::with_columns(folder, name, COLUMNS)
    }

    pub fn with_columns(folder: &Folder, name: &str, columns: &str) -> io::Result<Self> {
        let mut file = folder.create(name)?;
        // Without the mark, Excel reads UTF-8 as a legacy encoding.
        write!(file, "\u{FEFF}{columns}\r\n")?;
        Ok(Self(file))
    }

    pub fn row(&mut self, item: &Item<'_>, wording: &Wording<'_>, text: &str, files: &str) -> io::Result<()> {
        let version = wording.standing();
        let keep_until =
            if item.expiry.kept_indefinitely { "indefinitely".into() } else { joined(item.expiry.keep_until) };
        let cells: [&str; 22] = [
            &item.id.to_string(),
            version,
            &spelled(item.state),
            &item.causes(),
            item.origin_id,
            &item.channel.to_string(),
            &spelled(item.kind),
            &joined([&item.conversation].into_iter().chain(&item.also_in).map(|place| &place.name)),
            &item.author.name,
            item.author.address.as_deref().unwrap_or_default(),
            &joined(item.recipients.iter().map(|it| it.who.in_full())),
            &joined(item.sent_at),
            &joined(wording.edited_at),
            &joined(item.reply_to),
            wording.subject,
            text,
            &joined(wording.attachments.iter().map(|file| file.name)),
            files,
            &joined(item.reactions.iter().map(|reaction| format!("{} {}", reaction.emoji, reaction.person.name))),
            &keep_until,
            &joined(item.expiry.tombstone_at),
            &joined(item.expiry.purge_at),
        ];
        self.cells(&cells)
    }

    pub fn cells(&mut self, cells: &[&str]) -> io::Result<()> {
        write!(self.0, "{}\r\n", Vec::from_iter(cells.iter().copied().map(cell)).join(","))
    }

    pub fn finish(self, folder: &Folder) -> io::Result<()> {
        folder.finish(self.0)
    }
}

/// As in JSON.
pub(super) fn spelled(value: impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

pub(super) fn joined(values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join("; ")
}

/// A spreadsheet runs what begins like a formula, quoted or not, unless an apostrophe comes first. Text that begins
/// with one gets another, so that a program can undo this by dropping the first.
pub fn cell(text: &str) -> String {
    let visible = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter.is_control());
    let is_formula =
        visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) || text.starts_with(['\t', '\r', '\'']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}
