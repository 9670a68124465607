use flate2::{Compression, write::GzEncoder};

use super::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn tar(name: &str, bytes: &[u8]) -> Vec<u8> {
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_ustar());
    header.set_size(bytes.len() as u64);
    tar.append_data(&mut header, name, bytes).unwrap();
    tar.into_inner().unwrap()
}

#[test]
fn files_within_files_are_read_under_their_names() {
    let inner = gzip(&tar("deep/ledger.docx", &office::docx("<w:p><w:r><w:t>cobalt oxide</w:t></w:r></w:p>")));
    let packed = zip(&[("notes.txt", b"fire on Monday".to_vec()), ("more.tgz", inner)]);
    assert_says(&read("", &packed), &["notes.txt fire on Monday", "deep/ledger.docx cobalt oxide"]);
    assert_survives_damage("a.zip", &packed, "cobalt");
}

#[test]
fn one_unreadable_entry_is_owned_up_to_and_costs_no_other() {
    let found = read("a.zip", zip(&[("a.exe", &b"MZ\x90\0\x03\0\0\0\x04\0"[..]), ("b.txt", b"stoneware")]));
    assert!(found.text.contains("stoneware") && found.unread() == Unread::UnknownKind);
}

#[test]
fn all_that_is_nested_shares_one_limit_on_inflation() {
    // Each is well within the limit by itself.
    let member = gzip(&vec![0; 1 << 20]).repeat(40);
    let names = Vec::from_iter((0..8).map(|number| format!("{number}.gz")));
    let mut files = Vec::from_iter(names.iter().map(|name| (&name[..], member.clone())));
    files.push(("last.txt", b"stoneware".into()));
    let (few, all) = (read("", zip(&files[5..])), read("", zip(&files)));
    assert!(few.text.contains("stoneware") && !all.text.contains("stoneware") && all.unread() != Unread::None);
}

#[test]
fn depth_and_text_have_limits_which_are_owned_up_to() {
    let deep = (0..20).fold(b"stoneware".to_vec(), |inner, _| gzip(&inner));
    assert_eq!(read("", deep).unread(), Unread::TooLarge);
    let long = read("a.txt", "é ".repeat(annals_extract::TEXT_BYTES_MAX / 2));
    assert!(long.unread() == Unread::CutShort && long.text.len() > annals_extract::TEXT_BYTES_MAX - 4);
}

#[test]
fn a_packed_pages_data_and_a_packed_mails_free_headers_are_read() {
    let page =
        r#"<html><script>var shown = [{"text": "say \"gla\u00e7ure\" twice", "kind": "token"}, 'raku ware']</script>"#;
    let mail =
        b"From: ada@example.com\nX-Mailer: Scribe\nX-Deal: M\xfcller\nContent-Type: text/plain; charset=latin1\n\nhi";
    let found = read("a.zip", zip(&[("a.html", page.as_bytes()), ("a.eml", mail)]));
    assert_says(&found, &["say glaçure twice", "raku ware", "Müller"]);
    assert!(["var", "token", "Scribe"].iter().all(|word| !found.text.contains(word)), "{}", found.text);
}
