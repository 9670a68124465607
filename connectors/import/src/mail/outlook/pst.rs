//! Which items does this PST hold, and in which folders?
//!
//! Microsoft's outlook-pst reads the file. Its errors can quote content, so none is passed on.

use std::{collections::HashSet, io, rc::Rc};

use outlook_pst::{
    AnsiPstFile, PstFile, UnicodePstFile,
    ltp::{
        prop_context::PropertyValue,
        table_context::{TableContext, TableRowData},
    },
    messaging::{
        attachment::{AnsiAttachment, Attachment, UnicodeAttachment},
        message::{AnsiMessage, Message, UnicodeMessage},
        store::{AnsiStore, EntryId, Store, UnicodeStore},
    },
    ndb::{node_id::NodeId, page::NodeBTreeEntry},
};

use super::{Item, Value, heap, id};
use crate::{Failure, File, Outcome, Stopped, contain::contain};

const ATTACHED_BY_VALUE: i64 = 1;
const CONTENT_COUNT: u16 = 0x3602;
const HAS_SUBFOLDERS: u16 = 0x360a;
const FOLDER_DEPTH_MAX: usize = 64;

/// Takes the folder's path, a place for messages about the item, and the item or why it cannot be read.
type Visit<'a> = dyn FnMut(&[String], &str, Result<Item, &'static str>) -> Result<(), Stopped> + 'a;

pub(in crate::mail) fn walk(file: &File, visit: &mut Visit<'_>) -> Outcome {
    let unreadable = || Failure::malformed("it is a damaged PST, or an OST; in Outlook, export the mailbox as a PST");
    let pst = attempt(|| Pst::open(file)).ok_or_else(unreadable)?;
    let top = pst.store().properties().ipm_sub_tree_entry_id().map_err(|_| unreadable())?;
    let mut seen = HashSet::new();
    let mut pending = vec![(u32::from(top.node_id()), None::<Vec<String>>)];
    while let Some((node, parent)) = pending.pop() {
        if !seen.insert(node) {
            continue;
        }
        let folder = attempt(|| pst.folder(node));
        let Some(folder) = folder.filter(|_| parent.as_ref().is_none_or(|it| it.len() < FOLDER_DEPTH_MAX)) else {
            visit(&[], &format!("folder {node:#x}"), Err("the folder is damaged"))?;
            continue;
        };
        // The top folder's name is Outlook's own, in the user's language.
        let path = parent.map_or_else(Vec::new, |parent| [parent, vec![folder.name]].concat());
        if folder.incomplete {
            visit(&path, &format!("folder {node:#x}"), Err("the folder's list of contents is damaged"))?;
        }
        for node in folder.items {
            visit(
                &path,
                &format!("item {node:#x}"),
                pst.item(node).ok_or("the item is damaged, or of a form that cannot be read"),
            )?;
        }
        pending.extend(folder.children.into_iter().rev().map(|child| (child, Some(path.clone()))));
    }
    Ok(())
}

fn attempt<T>(read: impl FnOnce() -> io::Result<T>) -> Option<T> {
    contain(read)?.ok()
}

enum Pst {
    Unicode(Rc<UnicodePstFile>, Rc<UnicodeStore>),
    /// From Outlook 2002 and before.
    Ansi(Rc<AnsiPstFile>, Rc<AnsiStore>),
}

struct Folder {
    name: String,
    items: Vec<u32>,
    children: Vec<u32>,
    incomplete: bool,
}

impl Pst {
    fn open(file: &File) -> io::Result<Self> {
        let reader = || file.open().map(|reader| Box::new(io::BufReader::new(reader)));
        if let Ok(pst) = UnicodePstFile::read_from(reader()?).map(Rc::new) {
            return Ok(Self::Unicode(pst.clone(), UnicodeStore::read(pst)?));
        }
        let pst = Rc::new(AnsiPstFile::read_from(reader()?)?);
        Ok(Self::Ansi(pst.clone(), AnsiStore::read(pst)?))
    }

    fn store(&self) -> &dyn Store {
        match self {
            Self::Unicode(_, store) => &**store,
            Self::Ansi(_, store) => &**store,
        }
    }

    fn entry(&self, node: u32) -> io::Result<EntryId> {
        self.store().properties().make_entry_id(NodeId::from(node))
    }

    fn folder(&self, node: u32) -> io::Result<Folder> {
        let folder = self.store().open_folder(&self.entry(node)?)?;
        let nodes = |table: Option<&Rc<dyn TableContext>>| -> Vec<u32> {
            table.iter().flat_map(|table| table.rows_matrix()).map(|row| row.id().into()).collect()
        };
        let (items, children) = (nodes(folder.contents_table()), nodes(folder.hierarchy_table()));
        let properties = item_of(folder.properties().iter());
        // The crate gives no table where it cannot read one, which must not pass for an empty folder.
        let incomplete = (folder.contents_table().is_none() && properties.number(CONTENT_COUNT) > Some(0))
            || (folder.hierarchy_table().is_none() && properties.number(HAS_SUBFOLDERS) == Some(1));
        Ok(Folder { name: properties.text(id::DISPLAY_NAME).unwrap_or_default(), items, children, incomplete })
    }

    fn item(&self, node: u32) -> Option<Item> {
        let block = || match self {
            Self::Unicode(pst, _) => only_block(&**pst, node),
            Self::Ansi(pst, _) => only_block(&**pst, node),
        };
        attempt(|| self.message(node)).or_else(|| heap::read(&contain(block)??))
    }

    fn message(&self, node: u32) -> io::Result<Item> {
        let entry = self.entry(node)?;
        match self {
            Self::Unicode(_, store) => {
                let message = UnicodeMessage::read(store.clone(), &entry, None)?;
                whole_item(&*message, |node| Ok(UnicodeAttachment::read(message.clone(), node, None)?))
            }
            Self::Ansi(_, store) => {
                let message = AnsiMessage::read(store.clone(), &entry, None)?;
                whole_item(&*message, |node| Ok(AnsiAttachment::read(message.clone(), node, None)?))
            }
        }
    }
}

/// The item's data, if it has nothing beside it.
fn only_block<P: PstFile>(pst: &P, node: u32) -> Option<Vec<u8>> {
    let node = pst.read_node(node.into()).ok().filter(|node| node.sub_node().is_none())?;
    pst.read_block(node.data()).ok()
}

fn whole_item(message: &dyn Message, open: impl Fn(NodeId) -> io::Result<Rc<dyn Attachment>>) -> io::Result<Item> {
    let mut item = item_of(message.properties().iter());
    if let Some(table) = message.recipient_table() {
        item.recipients = table.rows_matrix().map(|row| row_item(&**table, row)).collect::<io::Result<_>>()?;
    }
    let Some(table) = message.attachment_table() else { return Ok(item) };
    for row in table.rows_matrix() {
        let listed = row_item(&**table, row)?;
        // The crate cannot open an attached Outlook item, so only files are opened.
        let is_file = listed.number(id::ATTACH_METHOD) == Some(ATTACHED_BY_VALUE);
        let opened = is_file.then(|| open(u32::from(row.id()).into()).ok()).flatten();
        item.attachments.push(opened.map_or(listed, |attachment| item_of(attachment.properties().iter())));
    }
    Ok(item)
}

fn row_item(table: &dyn TableContext, row: &TableRowData) -> io::Result<Item> {
    let cells = table.context().columns().iter().zip(row.columns(table.context())?);
    let properties = cells.filter_map(|(column, cell)| {
        Some((column.prop_id(), value_of(&table.read_column(&cell?, column.prop_type()).ok()?)?))
    });
    Ok(Item { properties: properties.collect(), ..Item::default() })
}

fn item_of<'a>(properties: impl Iterator<Item = (&'a u16, &'a PropertyValue)>) -> Item {
    Item { properties: properties.filter_map(|(&id, value)| Some((id, value_of(value)?))).collect(), ..Item::default() }
}

fn value_of(value: &PropertyValue) -> Option<Value> {
    Some(match value {
        PropertyValue::Boolean(flag) => Value::Number((*flag).into()),
        PropertyValue::Integer32(number) => Value::Number((*number).into()),
        PropertyValue::Time(time) => Value::Number(*time),
        PropertyValue::Unicode(text) => Value::Text(String::from_utf16_lossy(text.buffer())),
        PropertyValue::String8(text) => Value::Narrow(text.buffer().to_vec()),
        PropertyValue::Binary(bytes) => Value::Bytes(bytes.buffer().to_vec()),
        _ => return None,
    })
}
