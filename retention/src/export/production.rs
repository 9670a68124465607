//! How is a production laid out? Each document has a Bates number, its text, its native file and a line in the load file.
//!
//! A mail's attachments follow it, as its family. A conversation's day of chat is one document. A chat message that is
//! withheld or masked is a document of its own, since the day's native file must not have it.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use annals_archive::{Error, Matter, Reader};
use annals_proto::{BatesRange, Channel, MessageId, Unread};
use annals_select::{Matcher, Reach};
use serde::{Deserialize, Serialize};

use super::{
    Format, Item, Items, Request, Result,
    censor::Treatment,
    contents::Contents,
    folder::{Folder, OpenFile},
    item::{Attached, Wording},
    loadfile::{self, LoadFile, Record},
    mail,
    proofs::{Claim, Part, Proofs, Reason},
    rsmf::{self, Sitting},
    table::{joined, spelled},
};

const DIGITS: usize = 8;
const NUMBERS_END: u64 = 10_u64.pow(DIGITS as u32);
const PREFIX_BYTES_MAX: usize = 32;
const FILES_PER_FOLDER: u64 = 1000;
const EXTENSION_BYTES_MAX: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProductionSettings {
    /// What each Bates number begins with.
    pub prefix: String,
    /// By default, the first that the matter has not used under the prefix.
    pub start: Option<u64>,
    /// Other names for the load file's fields.
    pub fields: BTreeMap<String, String>,
    pub byte_order_mark: bool,
    /// In the load file's paths.
    pub backslashes: bool,
}

/// The first and last number of each message that is withheld or masked.
pub(super) type Numbers = BTreeMap<MessageId, [u64; 2]>;

impl ProductionSettings {
    pub(super) fn bates(&self, number: u64) -> String {
        format!("{}{number:0DIGITS$}", self.prefix)
    }

    /// The first and the last of so many.
    pub(super) fn ends(&self, first: u64, count: u64) -> Option<[String; 2]> {
        (count > 0).then(|| [first, first + count - 1].map(|number| self.bates(number)))
    }

    pub(super) fn free_numbers(
        &self,
        reader: &Reader,
        matter: &Matter,
        count: u64,
    ) -> annals_archive::Result<BatesRange> {
        let range = reader.free_bates_range(matter, &self.prefix, self.start, count)?;
        let too_many = || Error::invalid("the Bates numbers would pass 99,999,999", "choose another prefix");
        Some(range).filter(|range| range.end <= NUMBERS_END).ok_or_else(too_many)
    }
}

pub(super) fn check_request(Request { format, matter, production, .. }: &Request) -> Result<()> {
    let (prefix, is_fit) = (&production.prefix, |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let (problem, help) = if *format != Format::Dat && *production != ProductionSettings::default() {
        ("only a production has Bates numbers and a load file", "add --format dat")
    } else if *format != Format::Dat {
        return Ok(());
    } else if matter.is_none() {
        ("a production belongs to a matter, which keeps its Bates numbers from repeating", "add --matter")
    } else if !prefix.starts_with(char::is_alphanumeric)
        || prefix.len() > PREFIX_BYTES_MAX
        || !prefix.bytes().all(is_fit)
    {
        (
            "a production needs a prefix for its Bates numbers",
            "give --bates up to 32 letters of ASCII, digits, - and _, such as ACME",
        )
    } else if production.start == Some(0) {
        ("Bates numbers begin at 1", "give --bates-start 1 or more")
    } else {
        return Ok(loadfile::check_names(&production.fields)?);
    };
    Err(Error::invalid(problem, help).into())
}

fn is_chat(channel: Channel) -> bool {
    !matches!(channel, Channel::Email | Channel::Document)
}

/// The messages that are documents of their own, and the days of the rest.
fn divide(items: &mut Items<'_>, ids: &[MessageId]) -> Result<(Vec<MessageId>, Vec<Sitting>)> {
    let (reader, censor) = (items.reader, &items.contents.censor);
    let (mut alone, mut together) = (Vec::new(), Vec::new());
    for &id in ids {
        let mut is_alone =
            censor.withholds(id) || censor.masks(id) || !is_chat(reader.row(id)?.unwrap_or_default().facts().channel());
        if !is_alone
            && censor.reaches_any()
            && let Some(message) = reader.message(id, &items.contents.access)?
        {
            is_alone = censor.copy_of(message)?.1 != Treatment::Whole;
        }
        if is_alone { &mut alone } else { &mut together }.push(id);
    }
    Ok((alone, rsmf::sittings(reader, &together)?))
}

fn children<'a>(wording: &'a Wording<'a>) -> impl Iterator<Item = &'a Attached<'a>> {
    wording.attachments.iter().filter(|file| file.index.is_some())
}

/// How many documents a production of these has. It hands every message out once, so `items` counts them too.
pub(super) fn count(items: &mut Items<'_>, ids: &[MessageId]) -> Result<u64> {
    let (alone, sittings) = divide(items, ids)?;
    let mut documents = sittings.len();
    items.each(&alone, |item| {
        documents += item.wordings().map(|wording| 1 + children(wording).count()).sum::<usize>();
        Ok(())
    })?;
    items.each(&Vec::from_iter(sittings.iter().flat_map(|it| &it.messages).map(|it| it.1)), |_| Ok(()))?;
    Ok(documents as u64)
}

/// Whose a message is. Where the matter names nobody, its mailboxes or its author stand in.
pub(super) struct Custodians(Vec<(String, Matcher)>);

impl Custodians {
    pub fn of(contents: &Contents<'_>, matter: &Matter) -> Result<Self> {
        let bind = |(name, theirs): (&str, _)| {
            Ok((contents.censor.label(name), contents.reader.matcher(&theirs, Reach::Ever)?))
        };
        Ok(Self(matter.custodians()?.into_iter().map(bind).collect::<Result<_>>()?))
    }

    pub fn names(&self, item: &Item<'_>) -> BTreeSet<String> {
        let (subject, places) = (item.message.subject(), [&item.conversation].into_iter().chain(&item.also_in));
        match (self.0.is_empty(), item.channel) {
            (false, _) => {
                self.0.iter().filter(|(_, theirs)| theirs.matches(&subject)).map(|(name, _)| name.clone()).collect()
            }
            (true, Channel::Email) => {
                places.map(|place| place.name.split('/').next().unwrap_or_default().into()).collect()
            }
            (true, _) => [item.author.name.clone()].into(),
        }
    }
}

struct Production<'a, 'p> {
    reader: &'a Reader,
    folder: &'a Folder,
    settings: &'a ProductionSettings,
    custodians: Custodians,
    load: LoadFile<'a>,
    proofs: Option<&'a mut Proofs<'p>>,
    next: u64,
    numbers: Numbers,
}

pub(super) fn write(
    items: &mut Items<'_>,
    first: u64,
    folder: &Folder,
    proofs: Option<&mut Proofs<'_>>,
) -> Result<Numbers> {
    let (reader, contents) = (items.reader, items.contents);
    let (settings, matter) =
        (&contents.request.production, contents.request.matter.as_ref().expect("the request was checked"));
    let (custodians, load) = (Custodians::of(contents, matter)?, LoadFile::begin(folder, settings)?);
    let mut production =
        Production { reader, folder, settings, custodians, load, proofs, next: first, numbers: Numbers::new() };
    let (alone, sittings) = divide(items, &contents.ids)?;
    items.each(&alone, |item| production.message(item))?;
    sittings.iter().try_for_each(|sitting| production.day(items, sitting))?;
    production.load.finish(folder)?;
    Ok(production.numbers)
}

/// With its dot, if it is one that any file system takes.
fn extension(name: &str) -> String {
    let is_fit = |it: &&str| {
        (1..=EXTENSION_BYTES_MAX).contains(&it.len()) && it.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    name.rsplit_once('.')
        .map(|(_, end)| end)
        .filter(is_fit)
        .map_or(String::new(), |end| format!(".{}", end.to_lowercase()))
}

fn unread(why: Option<Unread>) -> String {
    why.filter(|why| !matches!(why, Unread::None | Unread::Masked)).map(|why| why.to_string()).unwrap_or_default()
}

impl Production<'_, '_> {
    fn path(&self, top: &str, extension: &str) -> String {
        format!("{top}/{:05}/{}{extension}", self.next / FILES_PER_FOLDER, self.settings.bates(self.next))
    }

    fn native(
        &self,
        record: &mut Record,
        extension: &str,
        write: impl FnOnce(&mut OpenFile) -> Result<()>,
    ) -> Result<String> {
        let path = self.path("NATIVES", extension);
        let mut file = self.folder.create_native(&path)?;
        write(&mut file)?;
        record.native = Some(self.folder.finish_native(file)?);
        Ok(path)
    }

    /// Gives the record its number and its text, and gives the path of that.
    fn add(&mut self, record: Record, text: &str) -> Result<String> {
        let record = Record { bates: self.settings.bates(self.next), text_path: self.path("TEXT", ".txt"), ..record };
        self.folder.put(&record.text_path, text.as_bytes())?;
        self.load.add(&record)?;
        self.next += 1;
        Ok(record.text_path)
    }

    fn message(&mut self, item: &Item<'_>) -> Result<()> {
        let first = self.next;
        item.wordings().try_for_each(|wording| self.family(item, wording))?;
        self.numbers.extend((item.treatment != Treatment::Whole).then_some((item.id, [first, self.next - 1])));
        Ok(())
    }

    fn family(&mut self, item: &Item<'_>, wording: &Wording<'_>) -> Result<()> {
        let (reader, is_withheld) = (self.reader, matches!(item.treatment, Treatment::Withheld { .. }));
        let numbers =
            Vec::from_iter((self.next..).take(1 + children(wording).count()).map(|it| self.settings.bates(it)));
        let shared = Record {
            family: (numbers.len() > 1).then(|| [numbers[0].clone(), numbers[numbers.len() - 1].clone()]),
            custodians: joined(self.custodians.names(item)),
            sent_at: item.sent_at,
            places: joined([&item.conversation].into_iter().chain(&item.also_in).map(|place| &place.name)),
            state: spelled(item.state),
            version: wording.standing(),
            ids: item.id.to_string(),
            treatment: "produced",
            ..Record::default()
        };
        let mut parent = Record {
            children: numbers[1..].into(),
            from: item.author.in_full(),
            addressees: item.addressees(),
            subject: wording.subject.into(),
            origin_id: item.origin_id.into(),
            unread: unread(item.message.current().filter(|_| !wording.is_earlier).map(|version| version.unread())),
            ..shared.clone()
        };
        let (mut claims, mut unproved) = (Vec::new(), Vec::new());
        match (wording.mail, wording.attachments.iter().find(|file| file.index.is_none())) {
            _ if is_withheld => parent.treatment = "withheld",
            _ if item.masked => parent.treatment = "masked",
            (Some(mail), _) => {
                parent.media_type = "message/rfc822".into();
                claims.push((self.native(&mut parent, ".eml", |file| Ok(file.write_all(mail)?))?, Part::Original));
            }
            (None, Some(document)) => {
                parent.file_name = document.name.into();
                claims.push((
                    self.native(&mut parent, &extension(document.name), copying(reader, document))?,
                    Part::Original,
                ));
            }
            (None, None) => {
                (parent.media_type, parent.treatment) = ("message/rfc822".into(), "composed");
                unproved.push(self.native(&mut parent, ".eml", |file| mail::compose(reader, item, wording, file))?);
            }
        }
        let text = if is_withheld {
            format!("{}: withheld as privileged.\n", numbers[0])
        } else {
            text_of(item, wording, &parent)
        };
        let has_native = parent.native.is_some();
        let path = self.add(parent, &text)?;
        unproved.extend((!has_native).then_some(path));
        for file in children(wording) {
            let (stored, index) = file.stored().zip(file.index).expect("a child is an attachment");
            let mut child =
                Record { file_name: file.name.into(), unread: unread(stored.why_unread()), ..shared.clone() };
            match (&file.file, stored.unread()) {
                (_, Unread::Masked) => child.treatment = "masked",
                (None, _) => child.treatment = if item.masked { "masked" } else { "not stored" },
                (Some(_), _) => {
                    child.media_type = file.media_type.into();
                    claims.push((
                        self.native(&mut child, &extension(file.name), copying(reader, file))?,
                        Part::Attachment(index),
                    ));
                }
            }
            self.add(child, &stored.text)?;
        }
        let Some(proofs) = &mut self.proofs else { return Ok(()) };
        let reason = match () {
            () if is_withheld => Reason::Withheld,
            () if wording.is_earlier => Reason::EarlierVersion,
            () if item.masked => Reason::Masked,
            () if !unproved.is_empty() => Reason::Composed,
            () => return proofs.add(item.id, claims.into_iter().map(|(path, holds)| Claim { path, holds }).collect()),
        };
        unproved.extend(claims.into_iter().map(|(path, _)| path));
        proofs.omit(item.id, unproved, reason);
        Ok(())
    }

    fn day(&mut self, items: &mut Items<'_>, sitting: &Sitting) -> Result<()> {
        let (mut custodians, mut authors, mut unsearchable) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut file = self.folder.create_native(&self.path("NATIVES", ".rsmf"))?;
        let manifest = rsmf::write_day(items, sitting, &mut file, self.proofs.as_deref_mut(), |item| {
            custodians.extend(self.custodians.names(item));
            authors.insert(item.author.in_full());
            let files = item.current.attachments.iter().filter_map(Attached::stored);
            unsearchable.extend(files.map(|file| unread(file.why_unread())).filter(|why| !why.is_empty()));
            Ok(())
        })?;
        let place = items.place(sitting.place)?.name;
        let record = Record {
            native: Some(self.folder.finish_native(file)?),
            custodians: joined(custodians),
            from: joined(authors),
            subject: place.clone(),
            sent_at: sitting.first(),
            media_type: "message/rfc822".into(),
            places: place,
            treatment: "produced",
            unread: joined(unsearchable),
            ids: joined(sitting.messages.iter().map(|(_, id)| id)),
            ..Record::default()
        };
        self.add(record, &rsmf::body_text(&manifest).collect::<String>()).map(drop)
    }
}

fn copying<'a>(reader: &'a Reader, attached: &'a Attached<'_>) -> impl FnOnce(&mut OpenFile) -> Result<()> + 'a {
    move |file| Ok(io::copy(&mut attached.open(reader)?, file).map(drop)?)
}

/// As it would be printed: what is known of its envelope, and then its words.
fn text_of(item: &Item<'_>, wording: &Wording<'_>, record: &Record) -> String {
    let ([to, cc, bcc], date) = (&record.addressees, joined(item.sent_at));
    let headers =
        [("From", &record.from), ("To", to), ("Cc", cc), ("Bcc", bcc), ("Date", &date), ("Subject", &record.subject)];
    let headers = headers.iter().filter(|(_, value)| !value.is_empty() && item.channel != Channel::Document);
    let lines = headers.map(|(name, value)| format!("{name}: {}\n", value.replace(char::is_control, " ")));
    let head = lines.collect::<String>();
    format!("{head}{}{}\n", if head.is_empty() { "" } else { "\n" }, wording.text)
}
