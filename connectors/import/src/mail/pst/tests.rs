use std::collections::BTreeMap;

use super::{nodes::Node, *};

/// A mail whose one attachment is a mail. Blocks are numbered as their nodes are.
struct OneMail {
    mail: Vec<u8>,
}

const ATTACHMENT: u32 = 0x8025;
const INNER: u32 = 0x8044;

fn heap(allocations: &[&[u8]]) -> Vec<u8> {
    let mut block = vec![0, 0, 0xec, 0, 0x20, 0, 0, 0];
    let mut map = vec![allocations.len() as u16, 0, 8];
    for allocation in allocations {
        block.extend(*allocation);
        map.push(block.len() as u16);
    }
    let place = (block.len() as u16).to_le_bytes();
    block[..2].copy_from_slice(&place);
    block.extend(map.into_iter().flat_map(u16::to_le_bytes));
    block
}

fn properties(records: &[u8], value: &[u8]) -> Vec<u8> {
    heap(&[&[0xb5, 2, 6, 0, 0x40, 0, 0, 0], records, value])
}

fn with_subject(subject: &[u8]) -> Vec<u8> {
    properties(&[0x37, 0, 0x1e, 0, 0x60, 0, 0, 0], subject)
}

impl Nodes for OneMail {
    type Block = u32;

    fn of(_: &File) -> Option<Self> {
        None
    }

    fn node(&self, id: u32) -> Option<Node<u32>> {
        Some(Node { data: id, children: Some(id) })
    }

    fn blocks(&self, data: u32) -> Option<Vec<Vec<u8>>> {
        let table = [0x7c, 0, 4, 0, 4, 0, 4, 0, 4, 0, 0, 0, 0, 0, 0x40, 0, 0, 0, 0, 0, 0, 0];
        let attached = [0x01, 0x37, 0x0d, 0, 0x60, 0, 0, 0, 0x05, 0x37, 3, 0, 5, 0, 0, 0];
        Some(vec![match data {
            ATTACHMENT_TABLE => heap(&[&table, &ATTACHMENT.to_le_bytes()]),
            ATTACHMENT => properties(&attached, &INNER.to_le_bytes()),
            INNER => with_subject(b"Inner"),
            _ => self.mail.clone(),
        }])
    }

    fn children(&self, list: u32) -> Option<BTreeMap<u32, Node<u32>>> {
        let ids = if list == INNER { &[][..] } else { &[ATTACHMENT_TABLE, ATTACHMENT, INNER] };
        ids.iter().map(|&id| Some((id, self.node(id)?))).collect()
    }
}

fn read(mail: &[u8], bytes_max: usize) -> Option<Item> {
    let pst = OneMail { mail: mail.to_vec() };
    item(&Heap::open(&pst, pst.node(1)?, &Cell::new(bytes_max))?, 0)
}

#[test]
fn an_attached_mail_is_read() {
    let outer = read(&with_subject(b"Outer"), 4096).unwrap();
    let inner = outer.attachments[0].embedded.as_ref().unwrap();
    assert_eq!([outer.text(id::SUBJECT).unwrap(), inner.text(id::SUBJECT).unwrap()], ["Outer", "Inner"]);
}

#[test]
fn a_cut_or_oversized_item_is_refused() {
    let whole = with_subject(b"Outer");
    assert!((0..whole.len()).all(|length| read(&whole[..length], 4096).is_none()));
    assert!(read(&whole, 50).is_none());
}
