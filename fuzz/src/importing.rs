//! What must hold of an import, whatever the input?
//!
//! It must not panic, hang or take much memory, and each record must be one that the archive can take.

use std::{panic, process, sync::Once};

use annals_import::{Collected, DateOrder, Format, Options, seeds};
use annals_proto::{OriginalFormat, Record, Version};
use jiff::{Timestamp, tz::TimeZone};

/// Imports the files packed in `input`. Its length decides which options are given, and which of `formats`.
pub fn import(input: &[u8], formats: &[Format]) {
    abort_on_our_own_panics();
    // A zone whose clocks change, and which needs no database.
    let mut options = Options { timezone: TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").ok(), ..Options::default() };
    if input.len().is_multiple_of(2) {
        options.date_order = Some([DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd][input.len() % 3]);
        options.name = Some("Ops".into());
        options.format = formats.get(input.len() / 2 % formats.len().max(1)).copied();
    }
    if let Ok(found) = Collected::from_files(&seeds::unpack(input), &options) {
        found.records.iter().for_each(check_record);
    }
}

pub fn document(name: &str, bytes: &[u8]) {
    abort_on_our_own_panics();
    assert!(annals_extract::read(name, "", bytes).text.len() <= annals_extract::TEXT_BYTES_MAX);
}

fn check_record(record: &Record) {
    assert!(!record.key.is_empty() && record.aliases.iter().all(|alias| !alias.is_empty()), "an empty key");
    assert!(record.conversation.as_ref().is_some_and(|it| !it.key.is_empty()), "no conversation");
    assert!(!record.versions.is_empty() || record.deletion.is_some() || !record.reactions.is_empty(), "says nothing");
    let reactors = record.reactions.iter().filter_map(|reaction| reaction.person.as_ref());
    let mut people = record.author.iter().chain(&record.senders).chain(&record.recipients).chain(&record.mentions).chain(reactors);
    assert!(people.all(|person| !person.key.is_empty()), "a person without a key");
    let edits = record.versions.iter().map(|version| version.edited_at);
    let times = edits.chain([record.sent_at, record.deletion.as_ref().and_then(|deletion| deletion.at)]);
    assert!(times.flatten().all(|time| Timestamp::from_microsecond(time).is_ok()), "a time beyond the calendar");
    record.versions.iter().for_each(check_version);
}

fn check_version(version: &Version) {
    let mut reached = 0;
    for span in &version.spans {
        assert!(reached <= span.start, "spans out of order");
        assert!(version.text.get(span.start as usize..span.end as usize).is_some(), "a span outside its text");
        reached = span.end;
    }
    // What has been cut from must still be JSON, or the cut went wrong.
    if let Some(original) =
        version.original.as_ref().filter(|it| it.format() == OriginalFormat::Json && !it.cuts.is_empty())
    {
        assert!(serde_json::from_slice::<&serde_json::value::RawValue>(&original.bytes).is_ok(), "a broken original");
    }
}

/// The importer survives a panic in a document's parser by calling the file unreadable. That is meant for other
/// crates' parsers, so here a panic of our own is a finding even there.
fn abort_on_our_own_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        // This installs the importer's hook, which ours then replaces.
        annals_extract::read("first.txt", "", b"first");
        panic::set_hook(Box::new(|info| {
            eprintln!("{info}");
            if info.location().is_none_or(|place| !place.file().contains("/registry/")) {
                process::abort();
            }
        }));
    });
}
