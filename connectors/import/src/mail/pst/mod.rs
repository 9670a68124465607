//! Which items does this PST hold, and in which folders?

mod heap;
mod nodes;
#[cfg(test)]
mod tests;

use std::{cell::Cell, collections::HashSet};

use annals_extract::{
    contain,
    mail::outlook::{Item, id},
};
use heap::{Heap, u32_at};
use nodes::Nodes;
use outlook_pst::{AnsiPstFile, UnicodePstFile};

use crate::{Failure, File, Outcome, Stopped, mail::MAIL_BYTES_MAX};

/// Nodes with fixed ids, from [MS-PST] 2.4.
const STORE: u32 = 0x21;
const ATTACHMENT_TABLE: u32 = 0x671;
const RECIPIENT_TABLE: u32 = 0x692;
/// The low five bits of an id give the node's kind. A folder's tables differ from it only in those.
const KIND_BITS: u32 = 0x1f;
const FOLDER: u32 = 0x02;
const SUBFOLDER_TABLE: u32 = 0x0d;
const CONTENTS_TABLE: u32 = 0x0e;

const TOP_FOLDER_PROPERTY: u16 = 0x35e0;
const ATTACHED_ITEM: i64 = 5;
const FOLDER_DEPTH_MAX: usize = 64;
const ITEM_DEPTH_MAX: usize = 16;
/// A folder's table takes about a kilobyte an item.
const FOLDER_BYTES_MAX: usize = 1 << 30;

/// Takes the folder's path, a place for messages about the item, and the item or why it cannot be read.
type Visit<'a> = dyn FnMut(&[String], &str, Result<Item, &'static str>) -> Result<(), Stopped> + 'a;

pub(in crate::mail) fn walk(file: &File, visit: &mut Visit<'_>) -> Outcome {
    match attempt(|| UnicodePstFile::of(file)) {
        Some(pst) => walk_folders(&pst, visit),
        // The format of Outlook 2002 and before.
        None => walk_folders(&attempt(|| AnsiPstFile::of(file)).ok_or_else(unreadable)?, visit),
    }
}

fn unreadable() -> Failure {
    Failure::malformed("it is a damaged PST, or an OST; in Outlook, export the mailbox as a PST")
}

fn attempt<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    contain(read)?
}

fn with_node<P: Nodes, T>(
    pst: &P,
    id: u32,
    bytes_max: usize,
    read: impl FnOnce(&Heap<'_, P>) -> Option<T>,
) -> Option<T> {
    attempt(|| read(&Heap::open(pst, pst.node(id)?, &Cell::new(bytes_max))?))
}

fn walk_folders<P: Nodes>(pst: &P, visit: &mut Visit<'_>) -> Outcome {
    // An entry id ends in its node's.
    let top =
        with_node(pst, STORE, FOLDER_BYTES_MAX, |store| u32_at(store.properties()?.bytes(TOP_FOLDER_PROPERTY)?, 20));
    let mut pending = vec![(top.ok_or_else(unreadable)?, Vec::new())];
    let mut seen = HashSet::new();
    while let Some((folder, path)) = pending.pop() {
        // A search folder lists items that lie in others.
        if folder & KIND_BITS != FOLDER || !seen.insert(folder) {
            continue;
        }
        let table = |kind| with_node(pst, folder & !KIND_BITS | kind, FOLDER_BYTES_MAX, |table| table.row_ids());
        let (items, subfolders) = (table(CONTENTS_TABLE), table(SUBFOLDER_TABLE));
        if items.is_none() || subfolders.is_none() {
            visit(&path, &format!("folder {folder:#x}"), Err("the folder's list of contents is damaged"))?;
        }
        for node in items.unwrap_or_default() {
            let item = with_node(pst, node, MAIL_BYTES_MAX, |heap| item(heap, 0));
            visit(&path, &format!("item {node:#x}"), item.ok_or("the item is damaged, or beyond the size limit"))?;
        }
        for subfolder in subfolders.unwrap_or_default().into_iter().rev() {
            let name = with_node(pst, subfolder, FOLDER_BYTES_MAX, |heap| heap.properties()?.text(id::DISPLAY_NAME));
            pending.push((subfolder, path.iter().cloned().chain(name).take(FOLDER_DEPTH_MAX).collect()));
        }
    }
    Ok(())
}

fn item<P: Nodes>(heap: &Heap<'_, P>, depth: usize) -> Option<Item> {
    let mut item = heap.properties()?;
    if heap.children.contains_key(&RECIPIENT_TABLE) {
        item.recipients = heap.child(RECIPIENT_TABLE)?.rows()?;
    }
    if heap.children.contains_key(&ATTACHMENT_TABLE) {
        let table = heap.child(ATTACHMENT_TABLE)?;
        // Of an attachment that cannot be read, the table still gives the name.
        let listed = table.row_ids()?.into_iter().zip(table.rows()?);
        item.attachments = listed.map(|(node, listed)| attachment(heap, node, depth).unwrap_or(listed)).collect();
    }
    Some(item)
}

fn attachment<P: Nodes>(owner: &Heap<'_, P>, node: u32, depth: usize) -> Option<Item> {
    let heap = owner.child(node)?;
    let mut attachment = heap.properties()?;
    if attachment.number(id::ATTACH_METHOD) == Some(ATTACHED_ITEM) && depth < ITEM_DEPTH_MAX {
        let inner = heap.child(attachment.number(id::ATTACHED_DATA)?.try_into().ok()?)?;
        attachment.embedded = Some(Box::new(item(&inner, depth + 1)?));
    }
    Some(attachment)
}
