//! By what is a message known when it comes again under other keys?
//!
//! A gateway adds to a mail's subject, a contact is renamed, a document is moved. So when a message is forgotten,
//! redacted or purged, it leaves *marks*: keyed fingerprints of what such changes leave alone. An arrival whose keys
//! are new is looked up by the same. Nothing is marked before, so an archive that forgets nothing pays nothing.

use std::collections::{HashMap, hash_map::Entry};

use annals_proto::{
    Channel, ConversationId, Forward, Identities, MessageId, MessageKind, Micros, PersonId, Resemblances, Version,
};
use annals_select::words::Words;
use annals_vault::{Fingerprint, Fingerprinter};

use crate::{Access, Message, Reader, Result};

const SECOND: Micros = 1_000_000;
/// Fewer words or letters could be anybody's.
const DISTINCTIVE_MIN: (usize, usize) = (3, 16);
/// A word with a digit in it, such as a password, is enough by itself.
const CODE_LETTERS_MIN: usize = 6;
const DISTINCTIVE_BYTES_MIN: usize = 256;
/// Zones differ by multiples of this.
pub(crate) const ZONE_STEP_MINUTES: i64 = 15;
/// How many words a gateway may put before a subject, and after it.
const PREFIX_WORDS_MAX: usize = 8;
const SUFFIX_WORDS_MAX: usize = 4;
/// As many are allowed for in the copy that was purged. Each costs every purged mail a mark.
const MARKED_PREFIX_WORDS_MAX: usize = 3;
/// How far a run of equal lines is followed, and how many lines of a mail are looked up.
pub(crate) const LINES_MAX: usize = 200;

/// An entry of a chat, apart from who wrote it and where.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Line {
    pub minute: i64,
    gist: blake3::Hash,
    pub is_distinctive: bool,
}

fn words_of(text: &str) -> String {
    Vec::from_iter(Words::of(text)).join(" ")
}

fn is_distinctive(words: &str) -> bool {
    let is_code = |word: &str| word.len() >= CODE_LETTERS_MIN && word.bytes().any(|byte| byte.is_ascii_digit());
    let letters = words.bytes().filter(|&byte| byte != b' ').count();
    (words.split(' ').count() >= DISTINCTIVE_MIN.0 && letters >= DISTINCTIVE_MIN.1) || words.split(' ').any(is_code)
}

impl Line {
    pub fn of(sent_at: Option<Micros>, kind: MessageKind, version: Option<&Version>) -> Option<Self> {
        let (minute, version) = (sent_at?.div_euclid(60 * SECOND), version?);
        // An export without media drops their captions too.
        let words = if version.attachments.is_empty() { words_of(&version.text) } else { "\0media".into() };
        let gist = blake3::hash(if words.is_empty() { version.text.trim() } else { &words }.as_bytes());
        Some(Self { minute, gist, is_distinctive: kind == MessageKind::Message && is_distinctive(&words) })
    }
}

pub(crate) struct Marks<'a>(pub &'a Fingerprinter);

impl Marks<'_> {
    fn of(&self, kind: u8, parts: &[&[u8]]) -> Fingerprint {
        let framed =
            parts.iter().flat_map(|part| (part.len() as u32).to_le_bytes().into_iter().chain(part.iter().copied()));
        self.0.of([b'L', kind], &Vec::from_iter(framed))
    }

    /// The same in every zone, so that one lookup rules most arrivals out.
    pub fn in_any_zone(&self, line: Line) -> Fingerprint {
        self.of(b'z', &[line.gist.as_bytes(), &line.minute.rem_euclid(ZONE_STEP_MINUTES).to_le_bytes()])
    }

    pub fn at(&self, line: Line, minute: i64) -> Fingerprint {
        self.of(b'm', &[line.gist.as_bytes(), &minute.to_le_bytes()])
    }

    /// With its `neighbour` on one side, or with none there. The `equals` in between tell one "ok" of a minute from the next.
    pub fn beside(&self, line: Line, minute: i64, is_after: bool, equals: u32, neighbour: Option<Line>) -> Fingerprint {
        let (gist, apart) = neighbour.map_or(([0; 32], 0), |other| (other.gist.into(), other.minute - line.minute));
        self.of(
            b'n',
            &[&self.at(line, minute), &[u8::from(is_after)], &equals.to_le_bytes(), &gist, &apart.to_le_bytes()],
        )
    }

    /// By its words if they are distinctive, and by its bytes. A few bytes count only under the same name.
    pub fn of_document(&self, version: &Version) -> Vec<Fingerprint> {
        let words = words_of(&version.text);
        let by_words = is_distinctive(&words).then(|| self.of(b't', &[blake3::hash(words.as_bytes()).as_bytes()]));
        let by_bytes = version.original.as_ref().filter(|it| !it.bytes.is_empty()).map(|original| {
            let name = if original.bytes.len() < DISTINCTIVE_BYTES_MIN { &version.subject[..] } else { "" };
            self.of(b'b', &[blake3::hash(&original.bytes).as_bytes(), name.as_bytes()])
        });
        by_words.into_iter().chain(by_bytes).collect()
    }

    /// By which a forward names a message whose key it does not know. It is made of no word of that.
    pub fn of_forward(&self, channel: Channel, forward: &Forward) -> Fingerprint {
        self.of(b'f', &[&[channel as u8], forward.author.as_bytes(), forward.number.as_bytes()])
    }

    /// Those that a WhatsApp message with these words has left, whenever it was sent. A forward there says no more.
    pub fn of_words(&self, text: &str) -> Vec<Fingerprint> {
        (0..ZONE_STEP_MINUTES).map_while(|minute| self.of_words_at(text, minute)).collect()
    }

    fn of_words_at(&self, text: &str, minute: i64) -> Option<Fingerprint> {
        let line = Line::of(Some(0), MessageKind::Message, Some(&Version { text: text.into(), ..Version::default() }));
        line.filter(|line| line.is_distinctive).map(|line| self.in_any_zone(Line { minute, ..line }))
    }

    /// Two mails with one id and date are copies if the subject of one is that of the other and a little more.
    fn subject(&self, kind: u8, mail: &Mail<'_>, words: &[String]) -> Fingerprint {
        self.of(kind, &[mail.id.as_bytes(), &mail.second.to_le_bytes(), words.join(" ").as_bytes()])
    }

    /// With no id, they are if the same people have the same line in the same second.
    fn line_of_mail(&self, mail: &Mail<'_>, line: &str) -> Fingerprint {
        let people = Vec::from_iter(mail.people.iter().flat_map(|id| id.to_le_bytes()));
        self.of(b'l', &[&people, &mail.second.to_le_bytes(), line.as_bytes()])
    }

    fn left_by(&self, mail: &Mail<'_>) -> Vec<Fingerprint> {
        if mail.id.is_empty() {
            let longest = mail.version.text.lines().map(words_of).take(LINES_MAX).max_by_key(String::len);
            return Vec::from_iter(longest.filter(|it| is_distinctive(it)).map(|line| self.line_of_mail(mail, &line)));
        }
        let words = Vec::from_iter(Words::of(&mail.version.subject));
        let ends =
            (1..words.len()).take(MARKED_PREFIX_WORDS_MAX).map(|first| self.subject(b'e', mail, &words[first..]));
        ends.chain([self.subject(b's', mail, &words)]).collect()
    }

    /// Those that an earlier copy of it may have left.
    pub fn sought_by(&self, mail: &Mail<'_>) -> Vec<Fingerprint> {
        let Version { subject, text, .. } = mail.version;
        if mail.id.is_empty() {
            return text.lines().take(LINES_MAX).map(|line| self.line_of_mail(mail, &words_of(line))).collect();
        }
        let (words, mut sought) = (Vec::from_iter(Words::of(subject)), Vec::new());
        for first in 0..=words.len().min(PREFIX_WORDS_MAX) {
            let ends = (first..=words.len()).rev().take(SUFFIX_WORDS_MAX + 1);
            sought.extend(ends.map(|end| self.subject(b's', mail, &words[first..end])));
        }
        // Each copy may have a prefix of its own, if this one's is set off.
        let after_prefixes = subject.match_indices([']', ':', '*', ')', '}', '>']).map(|(at, _)| &subject[at..]);
        let bare = after_prefixes.take(PREFIX_WORDS_MAX).chain([&subject[..]]);
        sought.extend(bare.map(|rest| self.subject(b'e', mail, &Vec::from_iter(Words::of(rest)))));
        sought
    }
}

pub(crate) struct Mail<'a> {
    id: &'a str,
    second: i64,
    /// Its author and recipients, in order.
    people: Vec<u64>,
    version: &'a Version,
}

impl<'a> Mail<'a> {
    pub fn of(id: &'a str, sent_at: Option<Micros>, mut people: Vec<u64>, version: &'a Version) -> Option<Self> {
        people.sort_unstable();
        people.dedup();
        Some(Self { id, second: sent_at?.div_euclid(SECOND), people, version })
    }
}

/// Works out the marks of stored messages, and reads each chat's order and each author's key only once.
#[derive(Default)]
pub struct Marking {
    chats: HashMap<ConversationId, Vec<(Option<Micros>, MessageId)>>,
    authors: HashMap<u64, String>,
}

/// Two messages can share these marks. A purged one keeps its own, or restoring the other would let its forwards in.
fn unclaimed(reader: &Reader, marks: impl IntoIterator<Item = Fingerprint>) -> Result<Vec<Fingerprint>> {
    let mut left = Vec::new();
    for mark in marks {
        let row = reader.identified_by(&mark)?.map(|id| reader.row(id)).transpose()?.flatten();
        left.extend(row.is_none_or(|row| !(row.purged && row.masks_replies)).then_some(mark));
    }
    Ok(left)
}

fn line_of(message: &Message) -> Option<Line> {
    let version = message.whole_versions().first().map(|stored| &stored.version);
    Line::of(message.row.sent_at(), message.row.facts().kind(), version)
}

impl Marking {
    /// The one by which a forward may name it.
    pub fn for_forwards(&mut self, reader: &Reader, message: &Message) -> Result<Option<Fingerprint>> {
        let facts = message.row.facts();
        let number = match facts.channel() {
            Channel::Slack | Channel::Teams => message.origin_id.clone(),
            Channel::Telegram => facts.sent_at.map(|at| at.div_euclid(SECOND).to_string()).unwrap_or_default(),
            _ => return Ok(None),
        };
        let author = match self.authors.entry(facts.author) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(reader.person(PersonId(facts.author))?.map(|it| it.key).unwrap_or_default())
            }
        };
        let forward = Forward { author: author.clone(), number, ..Forward::default() };
        let is_named = !forward.author.is_empty() && !forward.number.is_empty();
        Ok(is_named.then(|| Marks(&reader.events().fingerprinter).of_forward(facts.channel(), &forward)))
    }

    /// End to end.
    pub(crate) fn marks_of(&mut self, reader: &Reader, message: &Message) -> Result<Vec<u8>> {
        let (marks, facts) = (Marks(&reader.events().fingerprinter), message.row.facts());
        let versions = message.standing().map(|stored| &stored.version);
        let mut found: Vec<_> = match facts.channel() {
            Channel::Whatsapp => self.of_chat(reader, &marks, message)?,
            Channel::Document => versions.flat_map(|version| marks.of_document(version)).collect(),
            Channel::Email => {
                let people = || facts.recipients.iter().copied().chain([facts.author]).collect();
                let mails = versions.filter_map(|it| Mail::of(&message.origin_id, facts.sent_at, people(), it));
                mails.flat_map(|mail| marks.left_by(&mail)).collect()
            }
            _ => unclaimed(reader, self.for_forwards(reader, message)?)?,
        };
        found.sort_unstable();
        found.dedup();
        Ok(found.into_flattened())
    }

    fn of_chat(&mut self, reader: &Reader, marks: &Marks<'_>, message: &Message) -> Result<Vec<Fingerprint>> {
        let Some((line, chat)) = line_of(message).zip(message.row.conversations().next()) else {
            return Ok(Vec::new());
        };
        let order = match self.chats.entry(chat) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(reader.in_conversation(chat, None, None)?),
        };
        let at = order.partition_point(|&other| other < (message.row.sent_at(), message.id));
        let (mut before, mut after) = (order[..at].iter().rev(), order.iter().skip(at + 1));
        // A forward may have a caption, or the words of an edit.
        let wordings = message.standing().filter_map(|stored| marks.of_words_at(&stored.version.text, line.minute));
        let mut found = unclaimed(reader, wordings.chain([marks.in_any_zone(line)]))?;
        found.push(marks.at(line, line.minute));
        for (is_after, side) in [(false, &mut before as &mut dyn Iterator<Item = _>), (true, &mut after)] {
            let (mut equals, mut neighbour) = (0, None);
            for &(_, id) in side.take(LINES_MAX) {
                // What is left of a redacted line is not what another export has.
                let is_whole = |it: &Message| it.row.facts().history.as_ref().is_none_or(|history| !history.redacted);
                let other = reader.message(id, &Access::EVERYTHING)?.filter(is_whole).as_ref().and_then(line_of);
                (equals, neighbour) = (equals + u32::from(other == Some(line)), other.filter(|other| *other != line));
                if neighbour.is_some() {
                    break;
                }
            }
            found.push(marks.beside(line, line.minute, is_after, equals, neighbour));
        }
        Ok(found)
    }
}

impl Reader {
    /// The marks of those of these messages that have any.
    pub(crate) fn resemblances(&self, ids: &[u64]) -> Result<Option<Resemblances>> {
        let (mut marking, mut messages) = (Marking::default(), Vec::new());
        for ids in ids.chunks(crate::reader::CHUNK_MESSAGES) {
            let mut rows = self.rows_of(&Vec::from_iter(ids.iter().copied().map(MessageId)))?;
            rows.retain(|(_, row)| {
                !matches!(row.facts().channel(), Channel::Other | Channel::Agent | Channel::GoogleChat)
            });
            for message in self.open(rows, &Access::EVERYTHING)? {
                messages.push(Identities { message: message.id.0, fingerprints: marking.marks_of(self, &message)? });
            }
        }
        messages.retain(|known| !known.fingerprints.is_empty());
        Ok((!messages.is_empty()).then_some(Resemblances { messages }))
    }
}
