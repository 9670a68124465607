//! What does an importer have to work with?

use std::{collections::HashSet, fmt::Display};

use annals_proto::{
    Attachment, Channel, Conversation, Item, Micros, Person, Reading, Record, Visibility, item::Subject,
};
use jiff::{civil::DateTime, tz::TimeZone};

use crate::{Failure, File, ImportError, Options, Outcome, Rejection, Sink, Stopped, Tree, attachment};

const RECORDS_PER_PROGRESS: u64 = 1024;

/// What lasts from one importer and path to the next.
#[derive(Default)]
pub(crate) struct Tally {
    pub bytes_done: u64,
    pub bytes_total: u64,
    /// Never goes back, even if a file is read twice.
    bytes_shown: u64,
    pub records: u64,
    notices: HashSet<String>,
    assumed_zone: Option<TimeZone>,
}

/// The input, the options and the way to the sink. It applies what holds for every format.
pub struct Job<'a> {
    pub tree: &'a Tree,
    pub options: &'a Options,
    sink: &'a mut dyn Sink,
    tally: &'a mut Tally,
    file: Option<File>,
}

impl<'a> Job<'a> {
    pub(crate) fn new(tree: &'a Tree, options: &'a Options, sink: &'a mut dyn Sink, tally: &'a mut Tally) -> Self {
        Self { tree, options, sink, tally, file: None }
    }

    /// Calls `read` on each file. Rejections name that file, and one that breaks off does not stop the rest.
    pub fn each(
        &mut self,
        files: &[File],
        mut read: impl FnMut(&File, &mut Self) -> Outcome,
    ) -> Result<(), ImportError> {
        for file in files {
            self.file = Some(file.clone());
            self.sink.begin(file.path());
            let before = self.tally.records;
            match read(file, self) {
                Ok(()) => {}
                Err(Failure::Import(error)) => return Err(error),
                Err(Failure::File(error)) => match self.tally.records - before {
                    0 => self.reject("from the start", error),
                    count => self.reject(format_args!("after record {count}"), error),
                },
            }
            if let Some(charset) = file.guessed_charset() {
                self.notice(format!("{} is not UTF-8, and was read as {charset}", file.path()));
            }
            self.file = None;
            self.tally.bytes_done = self.tally.bytes_done.saturating_add(file.size());
            self.report_progress();
        }
        Ok(())
    }

    pub fn record(&mut self, channel: Channel, mut record: Record) -> Result<(), Stopped> {
        // What is said of a mailbox does not reach the lists that its mails claim to come from.
        if let Some(conversation) = record.mailbox.as_deref_mut().or(record.conversation.as_mut()) {
            self.fill_visibility(conversation);
        }
        self.accept(channel, Subject::Record(record))?;
        self.tally.records += 1;
        if self.tally.records.is_multiple_of(RECORDS_PER_PROGRESS) {
            self.report_progress();
        }
        Ok(())
    }

    pub fn person(&mut self, channel: Channel, person: Person) -> Result<(), Stopped> {
        self.accept(channel, Subject::Person(person))
    }

    pub fn conversation(&mut self, channel: Channel, mut conversation: Conversation) -> Result<(), Stopped> {
        self.fill_visibility(&mut conversation);
        self.accept(channel, Subject::Conversation(conversation))
    }

    /// Rejects a record of the current file. Neither `place` nor `reason` may quote content.
    pub fn reject(&mut self, place: impl Display, reason: impl Display) {
        let file = self.file.as_ref().map(File::path).unwrap_or_default().to_owned();
        self.sink.reject(Rejection { file, place: place.to_string(), reason: reason.to_string() });
    }

    /// Tells the user something, once however often it is said.
    pub fn notice(&mut self, text: impl Into<String>) {
        let text = text.into();
        if self.tally.notices.insert(text.clone()) {
            self.sink.notice(text);
        }
    }

    /// The zone of times that state none: the user's (`Told`), or else this computer's (`Assumed`, with a notice).
    pub fn zone(&mut self) -> (TimeZone, Reading) {
        if let Some(zone) = &self.options.timezone {
            return (zone.clone(), Reading::Told);
        }
        let zone = self.tally.assumed_zone.get_or_insert_with(|| {
            let zone = TimeZone::try_system().unwrap_or(TimeZone::UTC);
            self.sink.notice(format!(
                "times without a zone were read as {}; if that is wrong, import again with --timezone to correct them",
                zone.iana_name().unwrap_or("this computer's local time")
            ));
            zone
        });
        (zone.clone(), Reading::Assumed)
    }

    /// A wall-clock time in [`Self::zone`]. Of an hour that occurs twice, the first is taken.
    pub(crate) fn local_time(&mut self, time: DateTime) -> Option<(Micros, Reading)> {
        let (zone, reading) = self.zone();
        Some((zone.to_timestamp(time).ok()?.as_microsecond(), reading))
    }

    /// Gives `attachment` its body, size and text from a file of the export, and a media type if it has none.
    /// If the file cannot be read, it stays without a body and the user is told.
    pub(crate) fn attach_file(&mut self, attachment: &mut Attachment, file: &File) -> Result<(), Stopped> {
        file.mark_used();
        let filled = match file.open() {
            Ok(mut bytes) => attachment::fill(attachment, &mut bytes, self.sink)?,
            Err(error) => Err(error),
        };
        if let Err(error) = filled {
            let export = self.file.as_ref().map(File::path).unwrap_or_default();
            self.notice(format!("{export}: an attachment could not be read, so only its name was kept: {error}"));
        }
        Ok(())
    }

    pub(crate) fn sink(&mut self) -> &mut dyn Sink {
        self.sink
    }

    fn accept(&mut self, channel: Channel, subject: Subject) -> Result<(), Stopped> {
        self.sink.accept(Item { channel: channel.into(), subject: Some(subject), posted: false })
    }

    fn fill_visibility(&self, conversation: &mut Conversation) {
        if let Some(visibility) = self.options.visibility
            && conversation.visibility() == Visibility::Unstated
        {
            conversation.set_visibility(visibility);
        }
    }

    fn report_progress(&mut self) {
        let done = self.tally.bytes_done.saturating_add(self.file.as_ref().map_or(0, File::reached));
        self.tally.bytes_shown = done.clamp(self.tally.bytes_shown, self.tally.bytes_total);
        self.sink.progress(self.tally.bytes_shown, self.tally.bytes_total);
    }
}
