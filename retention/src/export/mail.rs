//! How do messages look as mail? One that came as mail leaves byte for byte; any other is composed.
//!
//! An original cannot be marked without changing it, so what is tombstoned or superseded goes into a place of its own.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    io::{self, Write},
};

use annals_archive::Reader;
use annals_proto::{MessageId, State};

use super::{
    Item, Items, Result,
    folder::Folder,
    item::Wording,
    mime,
    proofs::{Claim, Part, Proofs, Reason},
    table::{Table, spelled},
};

fn shelf(item: &Item<'_>, wording: &Wording<'_>) -> &'static str {
    match (wording.is_earlier, item.state) {
        _ if wording.unredacted => "unredacted",
        (true, _) => "earlier-versions",
        (_, State::Live) => "messages",
        _ => "tombstoned",
    }
}

pub(super) fn eml(
    items: &mut Items<'_>,
    ids: &[MessageId],
    folder: &Folder,
    mut proofs: Option<&mut Proofs<'_>>,
) -> Result<()> {
    let (reader, mut index) = (items.reader, Table::begin(folder, "index.csv")?);
    items.each(ids, |item| {
        item.wordings().try_for_each(|wording| {
            let mut file = folder.create(&format!("{}/{}.eml", shelf(item, wording), wording.label))?;
            match wording.mail {
                Some(original) => file.write_all(original)?,
                None => compose(reader, item, wording, &mut file)?,
            }
            index.row(item, wording, "", &file.path)?;
            if let Some(proofs) = &mut proofs {
                prove(proofs, item, wording, file.path.clone())?;
            }
            Ok(folder.finish(file)?)
        })
    })?;
    Ok(index.finish(folder)?)
}

fn prove(proofs: &mut Proofs<'_>, item: &Item<'_>, wording: &Wording<'_>, path: String) -> Result<()> {
    let reason = match wording.mail {
        _ if wording.is_earlier => Reason::EarlierVersion,
        Some(_) => return proofs.add(item.id, vec![Claim { path, holds: Part::Original }]),
        None if item.masked => Reason::Masked,
        None => Reason::Composed,
    };
    proofs.omit(item.id, vec![path], reason);
    Ok(())
}

pub(super) fn mbox(items: &mut Items<'_>, ids: &[MessageId], folder: &Folder) -> Result<()> {
    let (reader, mut index) = (items.reader, Table::begin(folder, "index.csv")?);
    let mut files = BTreeMap::from([("messages", folder.create("messages.mbox")?)]);
    items.each(ids, |item| {
        item.wordings().try_for_each(|wording| {
            let file = match files.entry(shelf(item, wording)) {
                Entry::Occupied(file) => file.into_mut(),
                Entry::Vacant(place) => place.insert(folder.create(&format!("{}.mbox", shelf(item, wording)))?),
            };
            let (sender, sent_at) = (mime::mail_address(&item.author), item.sent_at.unwrap_or_default());
            writeln!(file, "From {} {}", sender.unwrap_or("MAILER-DAEMON"), sent_at.strftime("%a %b %e %H:%M:%S %Y"))?;
            match wording.mail {
                Some(original) => escape(original, &mut *file)?,
                // Nothing that we compose has a line to escape.
                None => compose(reader, item, wording, &mut *file)?,
            }
            file.write_all(b"\n")?;
            Ok(index.row(item, wording, "", &file.path)?)
        })
    })?;
    files.into_values().try_for_each(|file| folder.finish(file))?;
    Ok(index.finish(folder)?)
}

/// The mboxrd dialect, which a reader can undo exactly.
fn escape(mail: &[u8], mut out: impl Write) -> io::Result<()> {
    for line in mail.split_inclusive(|&byte| byte == b'\n') {
        let quotes = line.iter().take_while(|&&byte| byte == b'>').count();
        out.write_all(if line[quotes..].starts_with(b"From ") { b">" } else { b"" })?;
        out.write_all(line)?;
    }
    out.write_all(if mail.ends_with(b"\n") { b"" } else { b"\n" })
}

pub(super) fn compose(reader: &Reader, item: &Item<'_>, wording: &Wording<'_>, mut out: impl Write) -> Result<()> {
    let filled = |text: String| Some(text).filter(|text| !text.is_empty());
    let subject = if wording.subject.is_empty() { &item.conversation.name } else { wording.subject };
    let absent = Vec::from_iter(wording.attachments.iter().filter(|file| file.file.is_none()).map(|file| file.name));
    let reactions = Vec::from_iter(item.reactions.iter().map(|it| format!("{} {}", it.emoji, it.person.name)));
    let addressed = |role: usize| {
        filled(
            Vec::from_iter(item.recipients.iter().filter(|it| it.roles[role]).map(|it| mime::mailbox(&it.who)))
                .join(",\r\n "),
        )
    };
    let headers = [
        ("From", Some(mime::mailbox(&item.author))),
        ("To", addressed(0)),
        ("Cc", addressed(1)),
        ("Bcc", addressed(2)),
        ("Date", item.sent_at.and_then(mime::date)),
        ("Subject", Some(mime::text(subject))),
        ("Message-ID", Some(format!("<{}@annals.invalid>", wording.label))),
        ("In-Reply-To", item.reply_to.map(|parent| format!("<{parent}@annals.invalid>"))),
        ("X-Annals-Channel", Some(item.channel.to_string())),
        ("X-Annals-Conversation", Some(mime::text(&item.conversation.name))),
        ("X-Annals-State", Some(spelled(item.state))),
        ("X-Annals-Edited", wording.edited_at.and_then(mime::date)),
        ("X-Annals-Reactions", filled(mime::text(&reactions.join("; ")))),
        ("X-Annals-Attachments-Not-Stored", filled(mime::text(&absent.join("; ")))),
    ];
    for (name, value) in headers {
        value.map_or(Ok(()), |value| write!(out, "{name}: {value}\r\n"))?;
    }
    mime::begin_parts(&mut out)?;
    let mut body = mime::part(&mut out, "text/plain", None)?;
    body.write_all(wording.text.as_bytes())?;
    body.finish()?;
    for file in wording.attachments.iter().filter(|file| file.file.is_some()) {
        let mut part = mime::part(&mut out, file.media_type, Some(file.name))?;
        io::copy(&mut file.open(reader)?, &mut part)?;
        part.finish()?;
    }
    Ok(mime::end_parts(out)?)
}
