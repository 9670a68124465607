//! Which files and mails lie inside this file? One that has no words can be known only by its bytes, or by its id.
//!
//! The readers of text take the inventory, so whatever they can open is listed, within the same limits and in the same
//! child processes. They skip what gives only words, such as a PDF's pages.

use std::io::{self, Read};

use annals_proto::Unread;
use mail_parser::{Message, PartType, decoders::base64::base64_decode};
use memchr::memmem;

use crate::{Extracted, Extractor, mail};

const HEAD_BYTES: u64 = 4096;
const DATA_MARK: &[u8] = b";base64,";

/// Each thing is given by its key.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Inventory {
    /// The file itself, and the files and mails in it.
    #[prost(fixed64, repeated, tag = "1")]
    pub files: Vec<u64>,
    /// Those that a document shows.
    #[prost(fixed64, repeated, tag = "2")]
    pub pictures: Vec<u64>,
    /// Some of it is encrypted, damaged, beyond a limit or of an unknown kind, and could hold anything.
    #[prost(bool, tag = "3")]
    pub is_partial: bool,
}

fn key(hash: [u8; 32]) -> u64 {
    hash.first_chunk().copied().map_or(0, u64::from_le_bytes)
}

pub fn file_key(bytes: &[u8]) -> u64 {
    key(blake3::hash(bytes).into())
}

pub fn mail_key(message_id: &str) -> u64 {
    key(blake3::derive_key("a mail's id", message_id.as_bytes()))
}

/// Whether it is a picture, a sound or a film, by its bytes. Those hold no files.
pub(crate) fn is_media(head: &[u8]) -> bool {
    infer::is_image(head) || infer::is_audio(head) || infer::is_video(head)
}

impl Inventory {
    /// Either of `name` and `media_type` may be empty.
    pub fn of(name: &str, media_type: &str, bytes: &[u8]) -> Self {
        Self::taken_by(|extractor| extractor.read(name, media_type, bytes))
    }

    /// Of a file that is too large to open, and need not be held in memory.
    pub fn of_large(mut file: impl Read) -> io::Result<Self> {
        let mut head = Vec::new();
        file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let hash = blake3::Hasher::new().update(&head).update_reader(file)?.finalize();
        Ok(Self { files: vec![key(hash.into())], pictures: Vec::new(), is_partial: !is_media(&head) })
    }

    /// What a mail's own markup holds. Its attachments are files of their own.
    pub fn of_body(mail: &[u8]) -> Self {
        Self::taken_by(|extractor| {
            mail::with_parsed(mail, |message| extractor.list_in_body(message)).unwrap_or_default()
        })
    }

    fn taken_by(read: impl FnOnce(&mut Extractor) -> Extracted) -> Self {
        let mut extractor = Extractor::default();
        extractor.inventory = Some(Self::default());
        let is_partial = read(&mut extractor).unread() != Unread::None;
        Self { is_partial, ..extractor.inventory.unwrap_or_default() }
    }
}

/// The `list` methods do nothing unless an inventory is being taken.
impl Extractor {
    pub(crate) fn takes_inventory(&self) -> bool {
        self.inventory.is_some()
    }

    pub(crate) fn list_file(&mut self, bytes: &[u8]) {
        if let Some(inventory) = self.inventory.as_mut().filter(|_| !bytes.is_empty()) {
            inventory.files.push(file_key(bytes));
        }
    }

    pub(crate) fn list_picture(&mut self, bytes: &[u8]) {
        if let Some(inventory) = self.inventory.as_mut().filter(|_| !bytes.is_empty()) {
            inventory.pictures.push(file_key(bytes));
        }
    }

    /// An attached mail, and all that is in it.
    pub(crate) fn list_mail(&mut self, message: &Message<'_>) -> Extracted {
        if let Some(inventory) = &mut self.inventory {
            inventory.files.extend(mail::headers::Headers(message).ids("Message-ID").first().map(|id| mail_key(id)));
        }
        let mut found = self.list_in_body(message);
        for part in message.attachments() {
            found.note(mail::read_attachment(message, part, self).unread());
        }
        found
    }

    fn list_in_body(&mut self, message: &Message<'_>) -> Extracted {
        let mut found = Extracted::default();
        for part in message.html_bodies() {
            if let PartType::Html(page) = &part.body {
                found.note(self.list_in_markup(page.as_bytes()).unread());
            }
        }
        found
    }

    /// The files that are written out as `data:` addresses.
    pub(crate) fn list_in_markup(&mut self, markup: &[u8]) -> Extracted {
        let mut found = Extracted::default();
        for mark in memmem::find_iter(markup, DATA_MARK) {
            let data = &markup[mark + DATA_MARK.len()..];
            let is_data = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=\r\n\t ".contains(byte);
            if let Some(bytes) = base64_decode(&data[..data.iter().take_while(is_data).count()]) {
                // Pages embed their fonts this way too.
                if !infer::is_font(&bytes) {
                    found.note(self.read("", "", &bytes).unread());
                }
            }
        }
        found
    }
}
