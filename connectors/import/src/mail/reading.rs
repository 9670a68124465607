//! How does each form of file become records?

use std::{
    fmt::Display,
    io::{self, BufRead, Read},
};

use annals_extract::{mail::outlook, text::Text};
use annals_proto::{Channel, Conversation};
use jiff::Timestamp;
use rayon::prelude::*;

use super::{
    Draft, Journaling, MAIL_BYTES_MAX, Mail, NotMail, Origin, Stamp, Trust, apple,
    form::{self, Form},
    is_drafts_name,
    mailbox::Mailboxes,
    mbox::{self, Entry, Mbox},
    message::parse_remade,
    owner::Sample,
    parse_trusting, pipermail, pst, recipients,
    summary::Summary,
    trust,
};
use crate::{Failure, File, ImportError, Job, Outcome, Probe, Stopped, Tree, tree::map_files};

/// How many of an mbox's first mails are looked at to tell whether it is a list's archive.
const SAMPLE_MAILS: usize = 25;
const SAMPLE_BYTES_MAX: usize = 4 << 20;
/// So many files of one mail each are parsed at once, if they are this small.
const READ_AHEAD_FILES: usize = 256;
const READ_AHEAD_BYTES_MAX: u64 = 256 << 10;
/// An mbox's mails are parsed in lots of this size, on all cores if they are large enough to hold documents.
const LOT_BYTES: usize = 1 << 20;
const SHARED_MAIL_BYTES_MIN: usize = 8 << 10;
/// git writes this in every separator, whatever the date.
const GIT_SEPARATOR_DATE: &str = "Mon Sep 17 00:00:00 2001";
/// Outlook's property with an item's flags, and the flag of one that was never sent.
const OUTLOOK_FLAGS: u16 = 0x0e07;
const UNSENT: i64 = 0x08;

pub(super) fn read(files: &[File], job: &mut Job<'_>) -> Result<(), ImportError> {
    let forms = map_files(files, |_, file| form_of(file));
    let (options, tree) = (job.options, job.tree);
    let mailboxes = Mailboxes::of(files.iter().zip(forms.iter().copied()), options);
    let trust = &trust::of(files, &forms, options);
    let mut reader = Reader { mailboxes, trust, senders: pipermail::Senders::default(), summary: Summary::default() };
    for (files, forms) in files.chunks(READ_AHEAD_FILES).zip(forms.chunks(READ_AHEAD_FILES)) {
        let ahead = map_files(files, |index, file| {
            let is_single = matches!(forms[index], Form::Single | Form::Emlx);
            let is_small = is_single && file.is_on_disk() && file.size() <= READ_AHEAD_BYTES_MAX;
            (forms[index], is_small.then(|| reader.parse_single(file, forms[index], tree)))
        });
        let mut ahead = ahead.into_iter();
        job.each(files, |file, job| match ahead.next().expect("there is one for each file") {
            (Form::Mbox, _) => reader.mbox(file, job),
            (Form::Pst, _) => reader.pst(file, job),
            (Form::Msg, _) => reader.msg(file, job),
            (form, parsed) => {
                let mail = parsed.unwrap_or_else(|| reader.parse_single(file, form, tree))?;
                Ok(reader.hand_over(mail, "whole file", job)?)
            }
        })?;
    }
    reader.summary.tell(job);
    Ok(())
}

/// The bytes as they are, unless they are UTF-16 or end their lines as old Macs did.
pub(super) fn open(file: &File) -> io::Result<Text<crate::Reader>> {
    let mut bytes = file.unicode()?;
    if has_mac_line_ends(bytes.fill_buf()?) { file.text() } else { Ok(bytes) }
}

fn has_mac_line_ends(head: &[u8]) -> bool {
    !head.trim_ascii().contains(&b'\n') && head.contains(&b'\r')
}

fn form_of(file: &File) -> Form {
    let bytes = file.head(Probe::BYTES).unwrap_or_default();
    let mut text = Vec::new();
    // Reading from memory cannot fail.
    let _ = Text::verbatim(&bytes[..]).read_to_end(&mut text);
    if has_mac_line_ends(&text) {
        text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    match form::by_content(file, &bytes, &text).or_else(|| form::by_name(file)) {
        // Some programs put a separator before a single mail.
        Some(Form::Mbox) if form::by_name(file) == Some(Form::Single) && file.size() <= MAIL_BYTES_MAX as u64 => {
            let mut entries = open(file).map(Mbox::new);
            let second = entries.as_mut().ok().and_then(|entries| entries.next().and_then(|_| entries.next()).ok());
            if second.flatten().is_some() { Form::Mbox } else { Form::Single }
        }
        // An mbox that lost its first separator still has the others.
        Some(Form::Single) if form::by_name(file) == Some(Form::Mbox) => Form::Mbox,
        form => form.unwrap_or(Form::Single),
    }
}

struct Reader<'a> {
    mailboxes: Mailboxes<'a>,
    trust: &'a Trust,
    senders: pipermail::Senders,
    summary: Summary,
}

impl Reader<'_> {
    fn mbox(&mut self, file: &File, job: &mut Job<'_>) -> Outcome {
        let mut entries = Mbox::new(open(file)?);
        let mut next = entries.next();
        let (sample, sample_bytes) =
            next_lot(&mut entries, &mut next, |mails, bytes| mails < SAMPLE_MAILS && bytes < SAMPLE_BYTES_MAX);
        let list = pipermail::list_of(file, &sample).map(|list| as_told(list, job));
        let pipermail = list.is_some();
        let mut mailbox = list.unwrap_or_else(|| self.mailboxes.conversation(file, Form::Mbox, &[]));
        let mut archived_list = None;
        if !pipermail && job.options.owner.is_none() {
            let sample = Sample::of(&sample);
            archived_list = sample.archived_list(file, &mailbox.name);
            mailbox.owners.extend(sample.gmail_account());
            mailbox.owners_presumed = true;
        }
        let is_of_drafts = file.name().split('.').next().is_some_and(is_drafts_name);
        let trust = self.trust;
        let parse = |entry: Entry| {
            let stored = mbox::separator_date(&entry.separator);
            let stored = stored.filter(|_| !entry.separator.ends_with(GIT_SEPARATOR_DATE));
            let origin = Origin { mailbox: &mailbox, stored, pipermail };
            (entry.line, entry.message.ok_or(NotMail::TooLarge).and_then(|raw| parse_trusting(raw, origin, trust)))
        };
        let mut take = |(line, mut mail): (u64, Result<Mail, NotMail>)| {
            if !is_of_drafts && mail.as_ref().is_ok_and(|mail| mail.draft == Some(Draft::Labelled)) {
                self.summary.drafts_left_out += 1;
                return Ok(());
            }
            if pipermail && let Some(author) = mail.as_mut().ok().and_then(|mail| mail.record.author.as_mut()) {
                self.senders.recognise(author);
            }
            if let Ok(mail) = &mut mail
                && mail.record.conversation.as_ref().map(|list| &list.key) == archived_list.as_ref()
            {
                mail.record.mailbox = None;
            }
            self.hand_over(mail, format_args!("line {line}"), job)
        };
        let (mut lot, mut lot_bytes) = (sample, sample_bytes);
        while !lot.is_empty() {
            if lot_bytes > lot.len() * SHARED_MAIL_BYTES_MIN {
                lot.into_par_iter()
                    .with_max_len(1)
                    .map(parse)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .try_for_each(&mut take)?;
            } else {
                lot.into_iter().map(parse).try_for_each(&mut take)?;
            }
            (lot, lot_bytes) = next_lot(&mut entries, &mut next, |_, bytes| bytes < LOT_BYTES);
        }
        Ok(next.map(drop)?)
    }

    fn parse_single(&self, file: &File, form: Form, tree: &Tree) -> io::Result<Result<Mail, NotMail>> {
        let mut raw = Vec::with_capacity(file.size().min(READ_AHEAD_BYTES_MAX) as usize + 1);
        open(file)?.take(MAIL_BYTES_MAX as u64 + 1).read_to_end(&mut raw)?;
        raw.drain(..raw.len() - raw.trim_ascii_start().len());

        let mut stored = None;
        if form == Form::Emlx || mbox::begins_message(&raw) {
            let first_line: Vec<_> = raw.drain(..memchr::memchr(b'\n', &raw).map_or(0, |end| end + 1)).collect();
            let first_line = String::from_utf8_lossy(&first_line);
            stored = first_line.strip_prefix("From ").and_then(mbox::separator_date);
            raw.truncate(first_line.trim().parse().map_or(raw.len(), |count| emlx_length(&raw, count)));
        }
        let in_maildir = form::has_maildir_name(file);
        if in_maildir {
            let delivered = file.name().split('.').next().and_then(|seconds| seconds.parse().ok());
            stored = delivered.and_then(|seconds| Timestamp::from_second(seconds).ok()).map(Stamp::Exact);
        }
        let mailbox = self.mailboxes.conversation(file, form, &[]);
        let origin = Origin { mailbox: &mailbox, stored, pipermail: false };
        let mut mail = match apple::made_whole(&raw, file, tree) {
            Some(whole) => parse_remade(whole, &raw, origin, self.trust),
            None => parse_trusting(raw, origin, self.trust),
        };
        if let Ok(mail) = &mut mail {
            let flags = file.name().rsplit_once("2,").filter(|_| in_maildir);
            mail.discarded |= flags.is_some_and(|(_, flags)| flags.contains('T'));
            if flags.is_some_and(|(_, flags)| flags.contains('D')) {
                mail.draft = Some(Draft::Flagged);
            }
        }
        Ok(mail)
    }

    fn msg(&mut self, file: &File, job: &mut Job<'_>) -> Outcome {
        let item = outlook::msg::read(io::Cursor::new(file.read_bytes(MAIL_BYTES_MAX)?));
        let item = item.ok_or_else(|| Failure::malformed("it is a damaged Outlook message"))?;
        let mailbox = self.mailboxes.conversation(file, Form::Msg, &[]);
        Ok(self.outlook_item(item, &mailbox, "whole file", job)?)
    }

    fn pst(&mut self, file: &File, job: &mut Job<'_>) -> Outcome {
        pst::walk(file, &mut |folder, place, item| match item {
            Ok(item) => self.outlook_item(item, &self.mailboxes.conversation(file, Form::Pst, folder), place, job),
            Err(reason) => {
                job.reject(place, reason);
                Ok(())
            }
        })
    }

    fn outlook_item(
        &mut self,
        mut item: outlook::Item,
        mailbox: &Conversation,
        place: &str,
        job: &mut Job<'_>,
    ) -> Result<(), Stopped> {
        let origin = Origin { mailbox, stored: item.stored().map(Stamp::Exact), pipermail: false };
        let formerly = item.to_rfc822();
        item.decode();
        let mut mail = parse_remade(item.to_rfc822(), &formerly, origin, self.trust);
        if let Ok(mail) = &mut mail {
            mail.add_rebuilt_keys();
            let delivered_at = item.delivery_time().map(Timestamp::as_microsecond);
            mail.record.delivered_at = mail.record.delivered_at.or(delivered_at);
            // Whoever received a report was not sent the mail inside it.
            if mail.journaling != Journaling::Unwrapped {
                recipients::add_delivered(&mut mail.record, item.received_by());
            }
            if item.number(OUTLOOK_FLAGS).is_some_and(|flags| flags & UNSENT != 0) {
                mail.draft = Some(Draft::Flagged);
            }
        }
        self.hand_over(mail, place, job)
    }

    fn hand_over(
        &mut self,
        mail: Result<Mail, NotMail>,
        place: impl Display,
        job: &mut Job<'_>,
    ) -> Result<(), Stopped> {
        let mut mail = match mail {
            Ok(mail) if mail.is_stub => {
                job.reject(
                    place,
                    "Exchange could not hand this mail over, and gave a notice instead; export it as PST",
                );
                return Ok(());
            }
            Ok(mail) => mail,
            Err(reason) => {
                job.reject(place, reason);
                return Ok(());
            }
        };
        self.summary.add(&mail);
        if mail.journaling == Journaling::Unwrapped {
            mail.add_rebuilt_keys();
        }
        let mut record = mail.record;
        if mail.draft.is_some() {
            super::mark_unsent(&mut record);
        }
        if let Some((time, reading)) = mail.wall_clock.and_then(|time| job.local_time(time)) {
            record.sent_at = Some(time);
            record.set_reading(reading);
        }
        // A told name is no correction here: that would take the mail out of everyone else's mailbox.
        job.record(Channel::Email, record)
    }
}

/// The entries from `next` on, for as long as `has_room` for their number and size, and their size.
fn next_lot(
    entries: &mut Mbox<impl Read>,
    next: &mut io::Result<Option<Entry>>,
    has_room: impl Fn(usize, usize) -> bool,
) -> (Vec<Entry>, usize) {
    let (mut lot, mut bytes) = (Vec::new(), 0);
    while has_room(lot.len(), bytes)
        && let Some(entry) = next.as_mut().ok().and_then(Option::take)
    {
        bytes += entry.message.as_ref().map_or(0, Vec::len).max(1);
        lot.push(entry);
        *next = entries.next();
    }
    (lot, bytes)
}

/// A private list's archive looks just like a public one's, so the user has the last word.
fn as_told(mut list: Conversation, job: &mut Job<'_>) -> Conversation {
    if let Some(name) = &job.options.name {
        (list.key, list.name) = (format!("list:{}", name.to_lowercase()), name.clone());
    }
    if job.options.visibility.is_none() {
        job.notice("a pipermail archive does not say whether its list is public; if it is, use --visibility open");
    }
    list
}

/// The count is wrong if line ends or the encoding were changed since, and then the property list shows the end.
fn emlx_length(rest: &[u8], count: usize) -> usize {
    const PROPERTIES: &[u8] = b"<?xml";
    match rest.get(count..).map(<[u8]>::trim_ascii_start) {
        Some(after) if after.is_empty() || after.starts_with(PROPERTIES) => count,
        _ if rest.trim_ascii_end().ends_with(b"</plist>") => {
            memchr::memmem::rfind(rest, PROPERTIES).unwrap_or(rest.len())
        }
        _ => rest.len(),
    }
}
