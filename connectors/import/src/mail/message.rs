//! What record does one RFC 822 mail make?

use annals_extract::{
    Extractor,
    format1::{self, Identity, Subject},
    mail::{OUTLOOK_CLASS, outlook, with_parsed},
};
use annals_proto::{Conversation, JOURNAL_ENVELOPE, MessageKind, Original, OriginalFormat, Person, Record};
use jiff::civil::DateTime;
use mail_parser::Message;

use super::{
    Draft, MAIL_BYTES_MAX, NotMail, Stamp, Trust,
    dates::{self, Dating},
    drafts,
    headers::{self, Headers},
    journal, pipermail, quotes, recipients, stub,
};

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
    pub draft: Option<Draft>,
    /// It is no mail, but Exchange's notice that one could not be fetched.
    pub is_stub: bool,
    pub journaling: Journaling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Journaling {
    None,
    /// It was taken out of a journal report, or the bounce of one.
    Unwrapped,
    /// It has the form of one of those, but is not believed, and so is kept whole under its own sender.
    Doubted,
}

/// `raw` becomes the record's original.
pub fn parse(raw: Vec<u8>, origin: Origin<'_>) -> Result<Mail, NotMail> {
    parse_trusting(raw, origin, Trust::NONE)
}

/// As [`parse`], but a journal report that `trust` believes, or its bounce, gives the mail inside it.
pub fn parse_trusting(raw: Vec<u8>, origin: Origin<'_>, trust: &Trust) -> Result<Mail, NotMail> {
    if raw.len() > MAIL_BYTES_MAX {
        return Err(NotMail::TooLarge);
    }
    let (mut mail, unwrapped) = with_parsed(&raw, |message| {
        let Some(report) = journal::find(message) else { return (read(message, origin), None) };
        if !trust.believes(&report, message) {
            return (Mail { journaling: Journaling::Doubted, ..read(message, origin) }, None);
        }
        let Ok(mut mail) = with_parsed(&report.mail, |inner| read(inner, origin)) else {
            return (read(message, origin), None);
        };
        let reported_at = dates::last_hop(report.hops.iter());
        mail.record.delivered_at = mail.record.delivered_at.max(reported_at);
        recipients::add_delivered(&mut mail.record, report.recipients);
        // It was sent, whatever its headers say.
        (Mail { journaling: Journaling::Unwrapped, draft: None, is_stub: false, ..mail }, Some(report.mail))
    })?;
    let (bytes, cuts) = match unwrapped {
        Some(inner) => (inner, vec![JOURNAL_ENVELOPE.to_owned()]),
        None => (raw, Vec::new()),
    };
    mail.record.versions[0].original = Some(Original { bytes, format: OriginalFormat::Rfc822.into(), cuts });
    Ok(mail)
}

/// For a mail that an earlier release made other bytes of: `formerly`, which it may have stored or purged.
pub(super) fn parse_remade(raw: Vec<u8>, formerly: &[u8], origin: Origin<'_>, trust: &Trust) -> Result<Mail, NotMail> {
    if raw == formerly {
        return parse_trusting(raw, origin, trust);
    }
    let mut mail = parse_trusting(raw, origin, trust)?;
    let key = |message: &Message<'_>| format1::identify(message, origin.pipermail).key;
    let former = with_parsed(formerly, |message| match mail.journaling {
        Journaling::Unwrapped => with_parsed(&journal::find(message)?.mail, key).ok(),
        Journaling::None | Journaling::Doubted => Some(key(message)),
    });
    let former = former.ok().flatten();
    mail.record.aliases.extend(former.filter(|key| *key != mail.record.key && *key != mail.record.undated_key));
    Ok(mail)
}

fn read(message: &Message<'_>, origin: Origin<'_>) -> Mail {
    let mut mail = describe(message, origin, &mut Extractor::default());
    let Identity { id, key, likeness } = format1::identify(message, origin.pipermail);
    (mail.record.key, mail.record.likeness) = (key, likeness);
    // Nothing but its delivery tells such a mail from the next with the same words.
    let is_undated = !Headers(message).raw("Date").is_some_and(|date| date.contains(|it: char| it.is_ascii_digit()));
    if id.is_empty() && is_undated {
        let first_hop =
            Headers(message).all("Received").filter_map(|hop| format1::parse_date(hop.rsplit_once(';')?.1)).last();
        if let Some(stamp) = first_hop.or(origin.stored) {
            let key = format!("{} {}", mail.record.key, stamp.roughly().as_second());
            mail.record.undated_key = std::mem::replace(&mut mail.record.key, key);
        }
    }
    mail
}

/// All but its keys and its original.
pub(crate) fn describe(message: &Message<'_>, origin: Origin<'_>, extractor: &mut Extractor) -> Mail {
    let headers = Headers(message);
    let mut version = annals_extract::mail::read(message, extractor);
    if origin.pipermail {
        format1::take_stubs(&mut version);
    }
    let id = headers.ids("Message-ID").into_iter().next().unwrap_or_default();
    let (parent, root) = ancestors(headers, &id);
    let subject = Subject::of(&version.subject);
    let hints = quotes::Hints { answers: subject.answers || parent.is_some(), forwards: subject.forwards };
    version.spans = quotes::spans(&version.text, hints);

    let date = headers.raw("Date").and_then(|date| dates::parse(&date));
    let received = headers.all("Received").find_map(|hop| dates::of_hop(&hop));
    let (stamp, dating) = dates::choose(date, received, origin.stored);

    // Pipermail keeps no such header, so there it can only have been written in a mail's body.
    let list = mailing_list(headers).filter(|_| !origin.pipermail);
    let author = author(headers, origin.pipermail);
    let is_message = headers.raw(OUTLOOK_CLASS).is_none_or(|class| outlook::is_message(class.trim()));
    let kind = if is_message { MessageKind::Message } else { MessageKind::Unknown };
    let mut record = Record {
        mailbox: list.is_some().then(|| Box::new(origin.mailbox.clone())),
        conversation: Some(list.unwrap_or_else(|| origin.mailbox.clone())),
        delivered_at: dates::last_hop(headers.all("Received")),
        senders: other_senders(headers, author.as_ref()),
        author,
        sent_at: stamp.and_then(Stamp::exact),
        parent: parent.as_deref().map(format1::reference).unwrap_or_default(),
        thread: root.as_deref().map(format1::reference).unwrap_or_default(),
        versions: vec![version],
        handle: if id.is_empty() { String::new() } else { format1::reference(&id) },
        origin_id: id,
        kind: kind.into(),
        ..Record::default()
    };
    recipients::add_from_headers(&mut record, headers);
    let wall_clock = if let Some(Stamp::WallClock(time)) = stamp { Some(time) } else { None };
    Mail {
        record,
        wall_clock,
        dating,
        discarded: is_discarded(headers),
        draft: drafts::of(message, &origin.mailbox.name),
        is_stub: stub::is_one(message),
        journaling: Journaling::None,
    }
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
