use annals_extract::inventory::{Inventory, file_key, mail_key};

use super::*;

const SCAN: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0 a signed memo";

fn outlook_item(attachment: &[u8]) -> Vec<u8> {
    let wide = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_storage("/__attach_version1.0_#00000000").unwrap();
    for (path, bytes) in [
        ("/__properties_version1.0", vec![0; 32]),
        ("/__substg1.0_0037001F", wide("Budget")),
        ("/__substg1.0_1035001F", wide("<1@example.com>")),
        ("/__attach_version1.0_#00000000/__substg1.0_3707001F", wide("scan.gif")),
        ("/__attach_version1.0_#00000000/__substg1.0_37010102", attachment.into()),
    ] {
        file.create_stream(path).unwrap().write_all(&bytes).unwrap();
    }
    file.into_inner().into_inner()
}

#[test]
fn an_outlook_item_gives_its_id_and_its_files() {
    let found = Inventory::of("", "", &zip(&[("item", outlook_item(SCAN))]));
    assert!(found.files.contains(&file_key(SCAN)) && found.files.contains(&mail_key("1@example.com")));
    assert!(!found.is_partial);
}

#[test]
fn a_document_gives_its_pictures_and_none_of_its_own_parts() {
    let stream = pdf::stream("/Subtype /Image", str::from_utf8(SCAN).unwrap());
    for document in [office::docx_with("<w:p/>", &[("word/media/image1.gif", SCAN)]), pdf::pdf("", "", "", &[&stream])]
    {
        let mut found = Inventory::of("", "", &document);
        found.files.dedup();
        assert_eq!(
            found,
            Inventory { files: vec![file_key(&document)], pictures: vec![file_key(SCAN)], is_partial: false }
        );
    }
}

#[test]
fn what_cannot_be_opened_is_owned_up_to_whatever_it_is_called_or_lies_beside() {
    let packed = &b"Rar!\x1a\x07\x01\0\x01\x02\x03\x04"[..];
    assert!(Inventory::of("a.png", "image/png", packed).is_partial);
    assert!(Inventory::of("", "", &zip(&[("a", packed), ("b", SCAN)])).is_partial);
    assert!(Inventory::of("", "", &zip(&[("b", SCAN)])[..40]).is_partial);
    let [large, picture] = [packed, SCAN].map(|bytes| Inventory::of_large(bytes).unwrap());
    assert!(large.is_partial && !picture.is_partial && picture.files == [file_key(SCAN)]);
}
