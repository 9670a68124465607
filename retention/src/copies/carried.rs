//! Which files and mails would go out with this wording of a message?

use annals_archive::{Message, Reader, Result, StoredVersion, passage::Field};
use annals_extract::{DOCUMENT_BYTES_MAX, inventory::Inventory};
use annals_proto::{Channel, OriginalFormat, Unread};

use crate::export::{attachment_bytes, unreadable_attachment, whole_attachment};

/// An attachment, or the original.
pub(super) struct Carried {
    pub field: Field,
    pub inventory: Inventory,
    /// It has so few words that its pictures may be its content. Otherwise they are its logos and illustrations.
    pub is_scan: bool,
}

impl Carried {
    fn new(field: Field, mut inventory: Inventory, unread: Unread) -> Self {
        // The rest of its words were never stored, so they cannot be compared.
        inventory.is_partial |= matches!(unread, Unread::CutShort | Unread::TooLarge);
        Self { field, inventory, is_scan: unread == Unread::Scan }
    }

    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.inventory.files.iter().chain(&self.inventory.pictures).copied()
    }

    /// Those that are secret if it is.
    pub fn own_keys(&self) -> impl Iterator<Item = u64> {
        self.inventory.files.iter().chain(self.inventory.pictures.iter().filter(|_| self.is_scan)).copied()
    }
}

pub(super) fn carried_by(reader: &Reader, message: &Message, stored: &StoredVersion) -> Result<Vec<Carried>> {
    let (version, mut all) = (&stored.version, Vec::new());
    for (index, file) in version.attachments.iter().enumerate().filter(|(_, file)| file.body.is_some()) {
        let inventory = if file.size > DOCUMENT_BYTES_MAX as u64 {
            Inventory::of_large(attachment_bytes(reader, stored, index)?).map_err(|_| unreadable_attachment(stored))?
        } else {
            Inventory::of(&file.name, &file.media_type, &whole_attachment(reader, stored, index)?)
        };
        all.push(Carried::new(Field::FileBytes(index), inventory, file.unread()));
    }
    let inventory = version.original.as_ref().and_then(|original| match original.format() {
        OriginalFormat::Rfc822 => Some(Inventory::of_body(&original.bytes)),
        _ if message.row.facts().channel() == Channel::Document => {
            Some(Inventory::of(&version.subject, "", &original.bytes))
        }
        OriginalFormat::Binary => Some(Inventory::of("", "", &original.bytes)),
        OriginalFormat::Json | OriginalFormat::Text => None,
    });
    all.extend(inventory.map(|inventory| Carried::new(Field::Original, inventory, version.unread())));
    Ok(all)
}
