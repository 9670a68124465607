//! How do messages look in Relativity's Short Message Format, 2.0.0?
//!
//! A file holds one conversation's day, in UTC. It is a mail with one attachment: a zip of a manifest and the files.

use annals_archive::Reader;
use jiff::Timestamp;
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use annals_proto::{Channel, ConversationId, MessageId, MessageKind, Micros, State, Visibility};
use serde_json::{Value, json};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{
    Item, Items, Result,
    folder::{Folder, OpenFile},
    item::{Place, Who},
    mime,
    proofs::Proofs,
    table::{Table, spelled},
};
use crate::policy::period::{DAY, timestamp};

/// What review tools are commonly held to.
const EVENTS_PER_FILE_MAX: usize = 10_000;
pub(super) const ZIP: &str = "rsmf.zip";
pub(super) const MANIFEST: &str = "rsmf_manifest.json";
// Names of an event's custom fields.
pub(super) const SOURCE_ID: &str = "Source id";
pub(super) const SUBJECT: &str = "Subject";
const SET_ASIDE: &str = "Copies set aside";
const UNREDACTED: &str = "Unredacted";

pub(super) fn write(
    items: &mut Items<'_>,
    ids: &[MessageId],
    folder: &Folder,
    mut proofs: Option<&mut Proofs<'_>>,
) -> Result<()> {
    let (mut index, mut last) = (Table::begin(folder, "index.csv")?, (String::new(), 0));
    for sitting in sittings(items.reader, ids)? {
        let day = sitting.first().map_or("undated".into(), |time| time.strftime("%Y-%m-%d").to_string());
        let stem = format!("conversations/{}/{day}", sitting.place);
        last = (stem.clone(), if last.0 == stem { last.1 + 1 } else { 1 });
        let mut file = folder.create(&format!("{stem}-{}.rsmf", last.1))?;
        let path = file.path.clone();
        let list = |item: &Item<'_>| item.wordings().try_for_each(|wording| Ok(index.row(item, wording, "", &path)?));
        write_day(items, &sitting, &mut file, proofs.as_deref_mut(), list)?;
        folder.finish(file)?;
    }
    Ok(index.finish(folder)?)
}

/// What one file holds.
pub(super) struct Sitting {
    pub place: ConversationId,
    /// Oldest first, and never empty.
    pub messages: Vec<(Option<Micros>, MessageId)>,
}

impl Sitting {
    pub fn first(&self) -> Option<Timestamp> {
        self.messages[0].0.and_then(timestamp)
    }
}

/// By conversation, and then by day. `ids` are oldest first.
pub(super) fn sittings(reader: &Reader, ids: &[MessageId]) -> Result<Vec<Sitting>> {
    let (mut days, mut sittings) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for &id in ids {
        let row = reader.row(id)?.unwrap_or_default();
        let sent_at = row.sent_at().filter(|&time| timestamp(time).is_some());
        let place = row.conversations().next().unwrap_or(ConversationId(0));
        days.entry((place, sent_at.map(|time| time.div_euclid(DAY)))).or_default().push((sent_at, id));
    }
    for ((place, _), messages) in days {
        sittings.extend(messages.chunks(EVENTS_PER_FILE_MAX).map(|part| Sitting { place, messages: part.into() }));
    }
    Ok(sittings)
}

/// Shows `visit` each message, and gives the manifest.
pub(super) fn write_day(
    items: &mut Items<'_>,
    Sitting { place, messages }: &Sitting,
    mut file: &mut OpenFile,
    mut proofs: Option<&mut Proofs<'_>>,
    mut visit: impl FnMut(&Item<'_>) -> Result<()>,
) -> Result<Value> {
    let (reader, place, path) = (items.reader, &items.place(*place)?, &file.path.clone());
    let [first, last] = [messages[0], messages[messages.len() - 1]].map(|(time, _)| time.and_then(timestamp));
    write!(file, "From: Annals <export@annals.invalid>\r\nSubject: {}\r\n", mime::text(&place.name))?;
    first.and_then(mime::date).map_or(Ok(()), |date| write!(file, "Date: {date}\r\n"))?;
    write!(file, "X-RSMF-Version: 2.0.0\r\nX-RSMF-Generator: Annals\r\nX-RSMF-EventCount: {}\r\n", messages.len())?;
    if let Some((first, last)) = first.zip(last) {
        write!(file, "X-RSMF-BeginDate: {first}\r\nX-RSMF-EndDate: {last}\r\n")?;
    }
    mime::begin_parts(&mut file)?;

    let ids = Vec::from_iter(messages.iter().map(|&(_, id)| id));
    let mut day = Day {
        place,
        ids: ids.iter().copied().collect(),
        channel: Channel::Other,
        people: BTreeMap::new(),
        events: Vec::new(),
    };
    let mut zipped = mime::part(&mut file, "application/zip", Some(ZIP))?;
    let mut zip = ZipWriter::new_stream(&mut zipped);
    items.each(&ids, |item| {
        visit(item)?;
        for wording in item.wordings() {
            for (attached, name) in
                wording.attachments.iter().filter_map(|file| Some((file, zip_name(file.file.as_ref()?))))
            {
                let options = SimpleFileOptions::default().large_file(attached.size >= 1 << 31);
                zip.start_file(name, options).map_err(io::Error::other)?;
                io::copy(&mut attached.open(reader)?, &mut zip)?;
            }
        }
        let mut event = day.event(item);
        if let Some(proofs) = &mut proofs {
            proofs.add_event(item, path, &mut event)?;
        }
        day.events.push(event);
        Ok(())
    })?;
    let manifest = day.manifest();
    zip.start_file(MANIFEST, SimpleFileOptions::default()).map_err(io::Error::other)?;
    zip.write_all(manifest.to_string().as_bytes())?;
    zip.finish().map_err(io::Error::other)?;
    zipped.finish()?;

    // Review tools search the body, and show the manifest.
    let mut body = mime::part(&mut file, "text/plain", None)?;
    body_text(&manifest).try_for_each(|piece| body.write_all(piece.as_bytes()))?;
    body.finish()?;
    mime::end_parts(&mut file)?;
    Ok(manifest)
}

/// A line for each wording, in pieces. It comes from the manifest, so that whoever checks that can check the body too.
pub(super) fn body_text(manifest: &Value) -> impl Iterator<Item = &str> {
    let names = list(&manifest["participants"]).iter().map(|who| (who["id"].as_str(), who["display"].as_str()));
    let names = BTreeMap::from_iter(names);
    list(&manifest["events"]).iter().flat_map(move |event| {
        let name = names.get(&event["participant"].as_str()).copied().flatten().unwrap_or_default();
        let texts = earlier_texts(event).chain([&event["body"]]);
        texts.flat_map(move |text| [name, ": ", text.as_str().unwrap_or_default(), "\n"])
    })
}

pub(super) fn earlier_texts(event: &Value) -> impl Iterator<Item = &Value> {
    let edits = list(&event["edits"]).iter().map(|edit| &edit["previous"]);
    custom(event, SET_ASIDE).chain(custom(event, UNREDACTED)).chain(edits)
}

pub(super) fn custom<'a>(event: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    list(&event["custom"]).iter().filter(move |field| field["name"] == name).map(|field| &field["value"])
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn zip_name(path: &str) -> &str {
    path.trim_start_matches("attachments/")
}

struct Day<'a> {
    place: &'a Place,
    ids: BTreeSet<MessageId>,
    channel: Channel,
    people: BTreeMap<String, Value>,
    events: Vec<Value>,
}

/// The schema allows no null, so what is unknown is left out.
fn without_blanks(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
    }
    object
}

impl Day<'_> {
    fn participant(&mut self, who: &Who) -> String {
        let id = who.id.map_or("unknown".into(), |id| id.to_string());
        let email = mime::mail_address(who);
        let account = who.address.as_ref().filter(|_| email.is_none());
        let described =
            || without_blanks(json!({ "id": id, "display": who.name, "email": email, "account_id": account }));
        self.people.entry(id.clone()).or_insert_with(described);
        id
    }

    fn conversation_id(&self) -> String {
        self.place.id.map_or("unknown".into(), |id| id.to_string())
    }

    fn event(&mut self, item: &Item<'_>) -> Value {
        let (author, current) = (self.participant(&item.author), &item.current);
        item.recipients.iter().for_each(|it| drop(self.participant(&it.who)));
        let mut by_emoji = BTreeMap::<_, Vec<_>>::new();
        for reaction in item.reactions.iter().filter(|reaction| !reaction.emoji.is_empty()) {
            by_emoji.entry(reaction.emoji).or_default().push(self.participant(&reaction.person));
        }
        let reactions =
            by_emoji.iter().map(|(emoji, who)| json!({ "value": emoji, "count": who.len(), "participants": who }));
        let history = Vec::from_iter(item.wordings().filter(|wording| !wording.set_aside));
        let edits = history.windows(2).map(|pair| {
            let (previous, new) = (pair[0].text, pair[1].text);
            without_blanks(
                json!({ "participant": author, "timestamp": pair[1].edited_at, "previous": previous, "new": new }),
            )
        });
        let files = || item.wordings().flat_map(|wording| &wording.attachments);
        let attachments = files().filter_map(|file| {
            Some(json!({ "id": zip_name(file.file.as_ref()?), "display": file.name, "size": file.size }))
        });
        // A parent must be in the same file.
        let parent = item.reply_to.filter(|parent| self.ids.contains(parent));
        let set_aside = |unredacted: bool| {
            let wordings = item.earlier_versions.iter().filter(|it| it.set_aside && it.unredacted == unredacted);
            Vec::from_iter(wordings.map(|wording| wording.text)).join("\n\n")
        };
        let custom = [
            ("State", spelled(item.state)),
            ("Hidden because", item.causes()),
            (SOURCE_ID, item.origin_id.into()),
            (SUBJECT, current.subject.into()),
            ("Kind", if item.kind == MessageKind::Message { String::new() } else { spelled(item.kind) }),
            ("Reply to", item.reply_to.filter(|_| parent.is_none()).map(|id| id.to_string()).unwrap_or_default()),
            (
                "Attachments not stored",
                Vec::from_iter(files().filter(|file| file.file.is_none()).map(|file| file.name)).join("; "),
            ),
            (SET_ASIDE, set_aside(false)),
            (UNREDACTED, set_aside(true)),
        ];
        let custom = custom
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| json!({ "name": name, "value": value }));
        self.channel = item.channel;
        without_blanks(json!({
            "id": item.id,
            "type": "message",
            "parent": parent,
            "participant": author,
            "conversation": self.conversation_id(),
            "timestamp": item.sent_at,
            "body": current.text,
            "deleted": item.state == State::Tombstoned,
            "reactions": Vec::from_iter(reactions),
            "edits": Vec::from_iter(edits),
            "attachments": Vec::from_iter(attachments),
            "custom": Vec::from_iter(custom),
        }))
    }

    fn manifest(&self) -> Value {
        let conversation = json!({
            "id": self.conversation_id(),
            "display": self.place.name,
            "platform": self.channel,
            "type": if self.place.visibility == Visibility::Direct { "direct" } else { "channel" },
            "participants": Vec::from_iter(self.people.keys()),
        });
        let participants = Vec::from_iter(self.people.values());
        json!({ "version": "2.0.0", "participants": participants, "conversations": [conversation], "events": self.events })
    }
}
