//! What record does one RFC 822 mail make?

use std::sync::LazyLock;

use annals_proto::{Conversation, Original, OriginalFormat, Person, Record, Version};
use jiff::civil::DateTime;
use mail_parser::{Message, MessageParser, MimeHeaders};

use super::{
    MAIL_BYTES_MAX, body,
    dates::{self, Dating, Stamp},
    headers::{self, Headers, Subject},
    identity, journal, nesting, pipermail, quotes, recipients,
};
use crate::contain::contain;

/// Parses only the MIME structure. Other headers are decoded when they are asked for, and most never are.
pub(super) static PARSER: LazyLock<MessageParser> =
    LazyLock::new(|| MessageParser::new().with_mime_headers().default_header_ignore());

/// Where a mail was found.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// A mailbox's folder or, with `pipermail`, a list. It is the mail's conversation, unless a header names a list.
    pub mailbox: &'a Conversation,
    /// When the mailbox took it, such as IMAP's internal date. Used only if the mail gives no time.
    pub stored: Option<Stamp>,
    /// It comes from a pipermail archive, so addresses are disguised and attachments are stubs.
    pub pipermail: bool,
}

pub struct Mail {
    pub record: Record,
    /// Set, in place of the record's `sent_at`, if the time states no zone. The caller knows which to assume.
    pub wall_clock: Option<DateTime>,
    pub dating: Dating,
    /// Its mail program had it marked as deleted or as spam.
    pub discarded: bool,
    /// Its content is sealed with S/MIME or PGP, so that only its headers can be searched.
    pub encrypted: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotMail {
    #[error("it has none of a mail's headers")]
    NoHeaders,
    #[error("its MIME structure is damaged beyond reading")]
    Damaged,
    #[error("it is larger than the limit of {} MiB", MAIL_BYTES_MAX >> 20)]
    TooLarge,
    #[error("it has mails within mails more than {} deep", nesting::DEPTH_MAX)]
    TooDeep,
}

/// `raw` becomes the record's original. Of an Exchange journal report, the mail inside it does.
pub fn parse(mut raw: Vec<u8>, origin: Origin<'_>) -> Result<Mail, NotMail> {
    if raw.len() > MAIL_BYTES_MAX {
        return Err(NotMail::TooLarge);
    }
    let mut cuts = Vec::new();
    let (mut mail, report) = with_parsed(&raw, |message| (read(message, origin), journal::unwrap(message)))?;
    if let Some(report) = report
        && let Ok(inner) = with_parsed(&report.mail, |message| read(message, origin))
    {
        let reported_at = mail.record.delivered_at;
        (mail, raw) = (inner, report.mail);
        mail.record.delivered_at = mail.record.delivered_at.max(reported_at);
        recipients::add_delivered(&mut mail.record, report.recipients);
        cuts.push("journal envelope".to_owned());
    }
    mail.record.versions[0].original = Some(Original { bytes: raw, format: OriginalFormat::Rfc822.into(), cuts });
    Ok(mail)
}

/// The bytes of the attachment that a record calls `mail_part`, from that record's original.
pub fn attachment_bytes(original: &[u8], mail_part: u32) -> Option<Vec<u8>> {
    with_parsed(original, |message| Some(body::content(message, message.attachment(mail_part)?).into_owned())).ok()?
}

fn with_parsed<T>(raw: &[u8], look: impl FnOnce(&Message<'_>) -> T) -> Result<T, NotMail> {
    let parse = || {
        if nesting::is_too_deep(raw) {
            return Err(NotMail::TooDeep);
        }
        let message = PARSER.parse(raw).ok_or(NotMail::NoHeaders)?;
        let headers = message.parts.first().map_or(&[][..], |part| &part.headers);
        let found = headers.iter().any(|header| headers::is_of_mail(header.name().as_bytes())).then(|| look(&message));
        found.ok_or(NotMail::NoHeaders)
    };
    contain(parse).unwrap_or(Err(NotMail::Damaged))
}

fn read(message: &Message<'_>, origin: Origin<'_>) -> Mail {
    let headers = Headers(message);
    let mut version = Version {
        subject: headers.text("Subject"),
        text: body::text(message),
        attachments: body::attachments(message),
        ..Version::default()
    };
    if origin.pipermail {
        pipermail::take_stubs(&mut version);
    }
    let id = headers.ids("Message-ID").into_iter().next().unwrap_or_default();
    let (parent, root) = ancestors(headers, &id);
    let subject = Subject::of(&version.subject);
    let hints = quotes::Hints { answers: subject.answers || parent.is_some(), forwards: subject.forwards };
    version.spans = quotes::spans(&version.text, hints);

    let date = headers.raw("Date").and_then(|date| dates::parse(&date));
    let received = headers.all("Received").find_map(|hop| dates::of_hop(&hop));
    let (stamp, dating) = dates::choose(date, received, origin.stored);
    let key = identity::key(&id, message, &version);

    // Pipermail keeps no such header, so there it can only have been written in a mail's body.
    let list = mailing_list(headers).filter(|_| !origin.pipermail);
    let author = author(headers, origin.pipermail);
    let mut record = Record {
        mailbox: list.is_some().then(|| Box::new(origin.mailbox.clone())),
        conversation: Some(list.unwrap_or_else(|| origin.mailbox.clone())),
        delivered_at: dates::last_hop(headers.all("Received")),
        senders: other_senders(headers, author.as_ref()),
        author,
        sent_at: stamp.and_then(Stamp::exact),
        parent: parent.as_deref().map(identity::reference).unwrap_or_default(),
        thread: root.as_deref().map(identity::reference).unwrap_or_default(),
        likeness: identity::likeness(&id, message, &version),
        versions: vec![version],
        handle: if id.is_empty() { String::new() } else { identity::reference(&id) },
        origin_id: id,
        key,
        ..Record::default()
    };
    recipients::add_from_headers(&mut record, headers);
    let wall_clock = if let Some(Stamp::WallClock(time)) = stamp { Some(time) } else { None };
    Mail { record, wall_clock, dating, discarded: is_discarded(headers), encrypted: is_encrypted(message) }
}

/// The ids of the mail that this one answers, and of the first in its thread if that is another.
fn ancestors(headers: Headers<'_>, own_id: &str) -> (Option<String>, Option<String>) {
    let [references, answered] = ["References", "In-Reply-To"].map(|name| {
        let mut ids = headers.ids(name);
        ids.retain(|id| id != own_id);
        ids
    });
    // In-Reply-To can also hold the sender's address in brackets, so an id that both headers have is preferred.
    let agreed = references.last().filter(|last| answered.contains(last));
    let parent = agreed.or(answered.first()).or(references.last());
    (parent.cloned(), references.first().filter(|&first| Some(first) != parent).cloned())
}

fn author(headers: Headers<'_>, disguised: bool) -> Option<Person> {
    let first = |name| headers.people(name).into_iter().next();
    let from = headers.raw("From").unwrap_or_default();
    if let Some(person) = pipermail::sender(&from, disguised) {
        return Some(person);
    }
    let stated = first("From").or_else(|| first("Sender")).or_else(|| first("Return-Path"))?;
    // To pass DMARC, a list sends as "Ada via Ops" from its own address, and names the author elsewhere.
    let Some((name, _)) = stated.name.rsplit_once(" via ").filter(|_| mailing_list(headers).is_some()) else {
        return Some(stated);
    };
    let name = name.trim_matches('\'');
    let named = |header| headers.people(header).into_iter().find(|it| it.name == name && it.key != stated.key);
    let real = ["X-Original-From", "X-MailFrom", "X-Original-Sender"].into_iter().find_map(first);
    let real = real.or_else(|| named("Reply-To")).or_else(|| named("Cc"));
    Some(headers::person(name, &real.map(|person| person.address).unwrap_or_default()))
}

/// A second author, an assistant who sent it, and whoever passed it on. A list puts itself into `Sender`.
fn other_senders(headers: Headers<'_>, author: Option<&Person>) -> Vec<Person> {
    let sender = if headers.raw("List-Id").is_some() { Vec::new() } else { headers.people("Sender") };
    let resent = ["Resent-From", "Resent-Sender"].into_iter().flat_map(|name| headers.people(name));
    let all = headers.people("From").into_iter().skip(1).chain(sender).chain(resent);
    all.filter(|person| !person.address.is_empty() && author.is_none_or(|author| author.key != person.key)).collect()
}

pub(super) fn mailing_list(headers: Headers<'_>) -> Option<Conversation> {
    let stated = headers.text("List-Id");
    let (title, id) = stated.rsplit_once('<').unwrap_or(("", &stated));
    let mut id = id.split('>').next()?.trim().to_lowercase();
    if id.is_empty() {
        // A Google Groups export has no List-Id on its older mail.
        headers.raw("X-Google-Groups")?;
        id = headers.people("X-BeenThere").first()?.key.replace('@', ".");
    }
    // Newsletters have a number or a hash where a list has its name.
    let (label, title) = (id.split('.').next()?, title.trim_matches(['"', ' ']));
    let is_code = label.bytes().filter(u8::is_ascii_digit).count() > 5;
    Some(Conversation {
        name: if is_code && !title.is_empty() { title } else { label }.to_owned(),
        key: format!("list:{id}"),
        ..Conversation::default()
    })
}

fn is_discarded(headers: Headers<'_>) -> bool {
    const THUNDERBIRD_EXPUNGED: u32 = 0x0008;
    let status = headers.raw("X-Mozilla-Status").and_then(|status| u32::from_str_radix(status.trim(), 16).ok());
    status.is_some_and(|status| status & THUNDERBIRD_EXPUNGED != 0)
        || headers.text("X-Gmail-Labels").split(',').any(|label| matches!(label.trim(), "Spam" | "Trash"))
}

fn is_encrypted(message: &Message<'_>) -> bool {
    let Some(kind) = message.parts.first().and_then(MimeHeaders::content_type) else { return false };
    kind.subtype().is_some_and(|subtype| subtype == "encrypted" || subtype.ends_with("pkcs7-mime"))
        && kind.attribute("smime-type") != Some("signed-data")
}
