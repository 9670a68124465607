//! What does the copy finder miss on a real mailing list, and what does it take that it should not?
//!
//! The measure shares no code with the finder. `docs/copies.md` has the figures that `--nocapture` prints.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

use annals_archive::{
    Access, Message,
    passage::MARK,
    testing::{Fixture, act, all},
};
use annals_import::{Collected, Options, mail::quotes::own_words};
use annals_proto::{Channel, Item, SpanKind, item::Subject};

use crate::erasing::erase;

const SENTENCE_WORDS_MIN: usize = 8;

fn words(text: &str) -> Vec<String> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// With the signature.
fn own(message: &Message) -> String {
    let version = message.current().unwrap();
    own_words(
        &version.text,
        &Vec::from_iter(version.spans.iter().copied().filter(|it| it.kind() != SpanKind::Signature)),
    )
}

/// Which sentences stand whole in which messages.
fn occurrences<'a>(sentences: &[(Vec<String>, Option<i64>)], messages: &'a [Message]) -> Vec<(usize, &'a Message)> {
    let mut by_start = HashMap::<_, Vec<_>>::new();
    for (index, (sentence, _)) in sentences.iter().enumerate() {
        by_start.entry(&sentence[..3]).or_default().push(index);
    }
    let mut found = Vec::new();
    for message in messages {
        let (words, mut here) = (words(message.text()), HashSet::new());
        for (at, start) in words.windows(3).enumerate() {
            here.extend(
                by_start
                    .get(start)
                    .into_iter()
                    .flatten()
                    .filter(|&&index| words[at..].starts_with(&sentences[index].0)),
            );
        }
        found.extend(here.into_iter().map(|index: usize| (index, message)));
    }
    found
}

/// How many lines of these mails are a quoted header with one of `subjects`.
fn quoted_headers(subjects: &HashSet<Vec<String>>, messages: &[Message]) -> usize {
    let lines = messages.iter().flat_map(|message| message.text().lines());
    let headers = lines.filter_map(|line| line.trim_start_matches(['>', ' ', '*']).strip_prefix("Subject:"));
    headers.filter(|header| subjects.contains(&topic(header))).count()
}

/// Without the list's tag and what comes before it.
fn topic(subject: &str) -> Vec<String> {
    words(subject.rsplit_once(']').map_or(subject, |(_, topic)| topic))
}

fn the_list() -> Collected {
    let samples = std::env::var_os("ANNALS_SAMPLES").expect("ANNALS_SAMPLES is not set");
    let list = Path::new(&samples).join("email/MichaelChirico+r-mailing-list-archive");
    Collected::from_path(list, &Options::default()).unwrap()
}

fn imported(mail: &Collected) -> (Fixture, annals_archive::Archive) {
    let mut fixture = Fixture::new(vec![]);
    fixture.options.file_sizes = Default::default();
    let archive = fixture.open();
    let import = archive.write(|writer| writer.start_import(&act(), "list")).unwrap();
    let item = |record| Item { channel: Channel::Email.into(), subject: Some(Subject::Record(record)), posted: false };
    archive.ingest(import, mail.records.iter().cloned().map(item).collect()).unwrap();
    (fixture, archive)
}

/// One is enough for a test. The published figures are for five.
fn posters_wanted() -> usize {
    std::env::var("ANNALS_POSTERS").map_or(1, |count| count.parse().unwrap())
}

fn measure(mail: &Collected, key: &str) -> (f64, f64) {
    let (_fixture, archive) = imported(mail);
    let before = all(&archive, &Access::LIVE);
    let erased = erase(&archive, key, true).unwrap().erasure;
    let (theirs, others): (Vec<_>, Vec<_>) =
        before.into_iter().partition(|message| erased.purged.contains(&message.id));
    let after = all(&archive, &Access::EVERYTHING);
    assert_eq!(after.len(), others.len());

    let mut first_written = BTreeMap::new();
    for message in &theirs {
        for sentence in
            own(message).replace("\n\n", ". ").replace('\n', " ").split_inclusive(['.', '?', '!']).map(words)
        {
            first_written.entry(sentence).or_insert(message.row.sent_at());
        }
    }
    let sentences = Vec::from_iter(first_written.into_iter().filter(|(words, _)| words.len() >= SENTENCE_WORDS_MIN));
    let copied = occurrences(&sentences, &others);
    let older: HashSet<_> =
        copied.iter().filter(|(index, it)| it.row.sent_at() < sentences[*index].1).map(|(index, _)| *index).collect();
    let distinctive = |found: Vec<(usize, &Message)>| {
        Vec::from_iter(found.into_iter().map(|(index, _)| index).filter(|index| !older.contains(index)))
    };
    let (copied, left) = (distinctive(copied), distinctive(occurrences(&sentences, &after)));
    let distinct = |found: &[usize]| HashSet::<&usize>::from_iter(found).len();

    let count =
        |messages: &[Message]| messages.iter().map(|it| words(&own(it).replace(MARK, " ")).len()).sum::<usize>();
    let (written, lost) = (count(&others), count(&others) - count(&after));
    println!(
        "{} mails, {} distinctive sentences; {} replies redacted; {} sentences copied {} times; {} left {} times; {lost} of {written} own words lost",
        theirs.len(),
        sentences.len() - older.len(),
        erased.traces.copies.len(),
        distinct(&copied),
        copied.len(),
        distinct(&left),
        left.len()
    );
    assert!(copied.len() > 100, "too little was quoted to measure anything");
    (left.len() as f64 / copied.len() as f64, lost as f64 / written as f64)
}

#[test]
#[ignore = "needs the samples"]
fn erasing_a_frequent_poster_takes_their_quoted_sentences_and_leaves_the_repliers_words() {
    let (mail, mut posts) = (the_list(), BTreeMap::<_, usize>::new());
    mail.records.iter().for_each(|record| *posts.entry(&record.author.as_ref().unwrap().key).or_default() += 1);
    let mut posters = Vec::from_iter(posts);
    posters.sort_by_key(|&(_, count)| Reverse(count));
    for (key, _) in &posters[..posters_wanted()] {
        let (missed, lost) = measure(&mail, key);
        assert!(
            missed < 0.03 && lost < 0.002,
            "{missed} of the copies are left, and {lost} of the others' words are lost"
        );
    }
}

/// The frequent posters answer threads and begin none, so these are others.
#[test]
#[ignore = "needs the samples"]
fn erasing_those_whose_subjects_are_quoted_most_takes_those_headers() {
    let (mail, mut subjects) = (the_list(), BTreeMap::<_, HashSet<_>>::new());
    for record in mail.records.iter().filter(|record| record.parent.is_empty()) {
        subjects.entry(&record.author.as_ref().unwrap().key).or_default().insert(topic(&record.versions[0].subject));
    }
    let (_fixture, archive) = imported(&mail);
    let mut with_headers = all(&archive, &Access::LIVE);
    with_headers.retain(|message| message.text().contains("Subject:"));
    let mut posters = Vec::from_iter(subjects);
    posters.sort_by_cached_key(|(_, subjects)| Reverse(quoted_headers(subjects, &with_headers)));
    for (key, subjects) in &posters[..posters_wanted()] {
        let mut others = all(&archive, &Access::LIVE);
        let erased = erase(&archive, key, true).unwrap().erasure;
        others.retain(|message| !erased.purged.contains(&message.id));
        let (quoted, left) =
            (quoted_headers(subjects, &others), quoted_headers(subjects, &all(&archive, &Access::LIVE)));
        println!("{quoted} quoted headers; {left} left");
        assert!(quoted > 0 && left * 4 < quoted, "{left} of {quoted} are left");
    }
}
