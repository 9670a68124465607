use std::io::{Cursor, Write};

use annals_proto::MessageKind;

use super::*;

/// 14 March 2020, 21:05:07 UTC, as Windows counts.
const SUBMITTED: u64 = (1_584_219_907 + 11_644_473_600) * 10_000_000;

pub struct Msg(cfb::CompoundFile<Cursor<Vec<u8>>>);

impl Msg {
    pub fn new() -> Self {
        let short = [&[0; 32][..], &[0x40, 0, 0x39, 0, 0, 0, 0, 0], &SUBMITTED.to_le_bytes()].concat();
        Self(cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap())
            .stream("", "__properties_version1.0", &short)
            .text("", 0x0037, "Budget")
            .text("", 0x1035, "<1@x>")
    }

    pub fn stream(mut self, storage: &str, name: &str, bytes: &[u8]) -> Self {
        self.0.create_storage_all(format!("/{storage}")).unwrap();
        self.0.create_stream(format!("/{storage}/{name}")).unwrap().write_all(bytes).unwrap();
        self
    }

    pub fn text(self, storage: &str, id: u16, text: &str) -> Self {
        let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        self.stream(storage, &format!("__substg1.0_{id:04X}001F"), &bytes)
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0.into_inner().into_inner()
    }
}

#[test]
fn a_msg_is_the_same_mail_as_its_eml() {
    let msg = Msg::new().text("", 0x1000, "Grüße\r\n").text("", 0x0c1a, "Åda").text("", 0x5d01, "ada@example.com");
    let record = one(msg.text("__recip_version1.0_#00000000", 0x39fe, "bo@example.com").bytes());
    assert_eq!(record.key, one(mail("1@x", "Grüße")).key);
    assert_eq!((&*sent(&record), &*record.recipients[0].key), ("2020-03-14T21:05:07Z", "bo@example.com"));
    assert_eq!(record.author.unwrap().name, "Åda");
}

#[test]
fn outlook_says_whom_a_mail_was_delivered_to() {
    let msg = Msg::new().text("", 0x1000, "hello").text("", 0x5d07, "ed@example.com");
    let record = one(msg.text("__recip_version1.0_#00000000", 0x39fe, "bo@example.com").bytes());
    let recipients = Vec::from_iter(record.recipients.iter().map(|person| person.key.as_str()));
    assert_eq!((recipients, &record.roles[..]), (vec!["bo@example.com", "ed@example.com"], &[1, 4][..]));
}

#[test]
fn an_internal_sender_an_rtf_body_and_attachments_are_read() {
    let (file, attached) = ("__attach_version1.0_#00000000", "__attach_version1.0_#00000001/__substg1.0_3701000D");
    let rtf = compressed_rtf::compress_rtf(r"{\rtf1\ansi caf\'e9\par}").unwrap();
    let msg = Msg::new()
        .text("", 0x0c1a, "Park, Ada")
        .text("", 0x0c1f, "/O=EXAMPLE/OU=Main Office/CN=APARK")
        .stream("", "__substg1.0_10090102", &rtf)
        .text(file, 0x3707, "plän.txt")
        .stream(file, "__substg1.0_37010102", b"step one")
        .stream(attached, "__properties_version1.0", &[0; 24])
        .text(attached, 0x1000, "inner words");
    let record = one(msg.bytes());
    let (author, version) = (record.author.unwrap(), &record.versions[0]);
    assert_eq!((&*author.name, &*author.address, &*version.text), ("Park, Ada", "", "café"));
    let attachments: Vec<_> = version.attachments.iter().map(|it| &it.text).collect();
    assert_eq!(
        (&*version.attachments[0].name, attachments),
        ("plän.txt", vec![&"step one".into(), &"inner words".into()])
    );
}

#[test]
fn a_contact_is_kept_as_an_unknown_kind() {
    let record = one(Msg::new().text("", 0x001a, "IPM.Contact").text("", 0x3a08, "+1 555 0100").bytes());
    assert_eq!((record.kind(), &*record.versions[0].text), (MessageKind::Unknown, "+1 555 0100"));
}

#[test]
fn what_winmail_dat_wraps_is_searchable() {
    let attribute = |id: u16, value: &[u8]| {
        [&[2][..], &id.to_le_bytes(), &[0, 0], &(value.len() as u32).to_le_bytes(), value, &[0, 0]].concat()
    };
    let head = b"From: ada@example.com\nContent-Type: application/ms-tnef\n\n\x78\x9f\x3e\x22\0\0".to_vec();
    let raw = [head, attribute(0x800c, b"Hello\0"), attribute(0x8010, b"a.txt\0"), attribute(0x800f, b"words")];
    let version = one(raw.concat()).versions.remove(0);
    assert_eq!((&*version.text, &*version.attachments[0].text), ("Hello", "Hello\n\na.txt\nwords"));
}

#[test]
fn a_msg_without_unicode_is_read_in_the_code_page_that_it_names() {
    let code_page = [&[0; 32][..], &[3, 0, 0xfd, 0x3f, 0, 0, 0, 0], &1251_u64.to_le_bytes()].concat();
    let msg = Msg::new().stream("", "__properties_version1.0", &code_page).stream(
        "",
        "__substg1.0_1000001E",
        b"\xef\xe5\xf7\xfc",
    );
    assert_eq!(import(&[("a.msg", msg.bytes())]).texts(), ["печь"]);
}

#[test]
fn an_item_that_format_1_stored_in_the_wrong_code_page_is_marked_when_it_is_read_again() {
    use annals_import::rereading::{Stored, reread};
    use annals_proto::{Channel, Unread, Version};

    let reread_as = |stored: &str, reader| {
        let version = Version { reader, ..one(Msg::new().text("", 0x1000, stored).bytes()).versions.remove(0) };
        let stored = Stored { channel: Channel::Email, version: &version, fields: &[], chat: None };
        reread(&stored, &mut Default::default(), &mut |_| Err(())).unwrap().reading
    };
    for (sent, page, misread_in) in [
        ("Пришлите, пожалуйста, новый счёт за глазурь", "windows-1251", "koi8-r"),
        ("Proszę przesłać fakturę za szkliwo, będę wdzięczna za szybką odpowiedź", "windows-1250", "windows-1252"),
        ("釉薬の請求書を送ってください", "shift_jis", "windows-1252"),
        ("Στείλτε μου το τιμολόγιο", "windows-1253", "windows-1252"),
    ] {
        let named = |label: &str| encoding_rs::Encoding::for_label(label.as_bytes()).unwrap();
        let bytes = named(page).encode(sent).0;
        let garbled = reread_as(&named(misread_in).decode(&bytes).0, 0);
        assert_eq!((garbled.unread(), garbled.other_text.contains(sent)), (Unread::Garbled, true), "{sent}");
        assert_eq!(reread_as(&garbled.text, 1).unread(), Unread::None);
        assert_eq!(reread_as(sent, 0).unread(), Unread::None, "{sent}");
    }
}
