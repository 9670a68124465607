//! Runs the files in tests/scripts, which are written for a records officer to read. Their README gives the words.

use std::{collections::HashMap, path::Path, sync::Arc, time::Duration};

use annals_archive::{
    Access, Archive,
    testing::{Fixture, START, act, all, import, items, query, record},
};
use annals_proto::{Cause, Deletion, MessageId, Micros, PersonId, Record, Version};
use annals_retention::{
    PolicyGuard, erasure,
    plan::{self, Question, Tally},
    policy::{self, labels, period, triggers},
};
use annals_search::TextIndexKind;
use annals_select::Predicate;

pub fn guarded() -> (Archive, Fixture) {
    let mut fixture = Fixture::new(vec![Arc::new(TextIndexKind)]);
    fixture.options.guard = Some(Arc::new(PolicyGuard::default()));
    (fixture.open(), fixture)
}

/// A period after the start.
pub fn time(text: &str) -> Micros {
    match text.strip_prefix("just before ") {
        Some(text) => time(text) - period::SECOND,
        None if text == "never" => period::NEVER,
        None if text == "the year 1970" => 0,
        None => period::end(period::parse(text).expect("a period"), START),
    }
}

/// Plans and applies, and checks that the run did what its plan showed.
pub fn run(archive: &Archive, trust_clock: bool) -> Tally {
    let (plan, _) = plan::plan(archive, Question { at: None, trust_clock }).unwrap();
    let done = plan::apply(archive, &act(), plan.id.as_deref().unwrap()).unwrap();
    let counts = Tally { tombstone: done.tombstone, purge: done.purge, held: done.held, restore: done.restore };
    assert_eq!((counts, done.refusals), (plan.counts, Vec::new()), "the run differs from its plan");
    counts
}

struct Script {
    archive: Archive,
    fixture: Fixture,
    sent: HashMap<String, Record>,
    ids: HashMap<String, MessageId>,
}

impl Script {
    fn step(&mut self, command: &str, text: &str) {
        let (archive, now) = (&self.archive, self.archive.now());
        let words: Vec<_> = command.split_whitespace().collect();
        match words[..] {
            ["policy"] => drop(policy::set(archive, &act(), text, None).unwrap()),
            ["policy", "refused", "with", ref why @ ..] => {
                let before = archive.reader().unwrap().bookmark();
                let error = policy::set(archive, &act(), text, None).err().expect("it was accepted").to_string();
                assert!(error.contains(&why.join(" ")), "{error}");
                assert_eq!(archive.reader().unwrap().bookmark(), before);
            }
            ["send", key, "in", conversation, "by", author, ref date @ ..] => {
                let sent_at = match date {
                    [] => Some(now),
                    ["undated"] => None,
                    _ => Some(time(&date[1..].join(" "))),
                };
                self.deliver(Record { sent_at, ..record(key, conversation, author, 0, text) });
            }
            ["edit", key] => {
                let versions = vec![Version { text: text.into(), edited_at: Some(now), ..Version::default() }];
                self.deliver(Record { versions, ..self.sent[key].clone() });
            }
            ["author", "deletes", key] => {
                let deletion = Some(Deletion { at: Some(now), ..Deletion::default() });
                self.deliver(Record { versions: Vec::new(), deletion, ..self.sent[key].clone() });
            }
            ["rename", old, "to", name] => {
                let mut item = items([record("", old, "", 0, "")]).remove(0);
                let renamed = annals_proto::Conversation {
                    key: format!("key-{old}"),
                    name: name.into(),
                    as_of: now + 1,
                    ..Default::default()
                };
                item.subject = Some(annals_proto::item::Subject::Conversation(renamed));
                let source = archive.write(|writer| writer.start_import(&act(), "test")).unwrap();
                archive.ingest(source, vec![item]).unwrap();
            }
            ["link", one, "and", other] => {
                archive.write(|writer| writer.link(&act(), self.person(one), &[self.person(other)])).unwrap();
            }
            ["unlink", one] => drop(archive.write(|writer| writer.unlink(&act(), self.person(one), None)).unwrap()),
            ["at", ref when @ ..] => self.fixture.clock.set(time(&when.join(" "))),
            ["run"] => drop(run(archive, true)),
            ["run", "without", "checking", "the", "clock"] => drop(run(archive, false)),
            ["scheduled", "run"] => drop(plan::run_scheduled(archive, &act(), Duration::from_secs(86_400)).unwrap()),
            ["hold", name, "on", conversation] => {
                archive.write(|writer| writer.add_hold(&act(), name, &self.within(conversation))).unwrap();
            }
            ["hold", name, "matching", word] => {
                let selector = Predicate::words(word);
                archive.write(|writer| writer.add_hold(&act(), name, &selector)).unwrap();
            }
            ["restrict", conversation] => {
                archive.write(|writer| writer.restrict(&act(), conversation, &self.within(conversation))).unwrap();
            }
            ["lift", name] => drop(archive.write(|writer| writer.lift_restriction(&act(), name)).unwrap()),
            ["erase", who] => {
                let terms = erasure::terms(now, None, None, Default::default()).unwrap();
                erasure::erase(archive, &act(), &[self.person(who)].into(), terms).unwrap();
            }
            ["release", name] => drop(archive.write(|writer| writer.release_hold(&act(), name)).unwrap()),
            ["forget", key] => {
                drop(archive.write(|writer| writer.forget(&act(), &[self.ids[key]], Cause::Manual)).unwrap())
            }
            ["restore", key] => {
                drop(archive.write(|writer| writer.restore(&act(), &[self.ids[key]], Cause::Manual)).unwrap())
            }
            ["purging", key, "by", "hand", "is", "refused"] => {
                let outcome = archive.purge(&act(), &[self.ids[key]], Cause::Manual).unwrap();
                assert!(outcome.changed == 0 && outcome.refusals[0].ground.contains(text), "{outcome:?}");
            }
            [verb @ ("label" | "unlabel"), key, "as", label, ref refused @ ..] => {
                let outcome = labels::change(archive, &act(), label, &[self.ids[key]], verb == "unlabel").unwrap();
                assert_eq!(outcome.changed, u64::from(refused.is_empty()));
            }
            ["trigger", name, "on", conversation, ref date @ ..] => {
                let at = match date {
                    [] => Some(now),
                    ["is", "cancelled"] => None,
                    _ => Some(time(&date[1..].join(" "))),
                };
                triggers::record(archive, &act(), name, at, &self.within(conversation)).unwrap();
            }
            ["plan", ref when @ ..] => {
                let at = when.split_first().map(|(_, when)| time(&when.join(" ")));
                let Tally { tombstone, purge, held, restore } =
                    plan::plan(archive, Question { at, trust_clock: true }).unwrap().0.counts;
                assert_eq!(format!("tombstone {tombstone}, purge {purge}, held {held}, restore {restore}"), text);
            }
            [key, "is", "not", "recorded"] => assert!(!self.ids.contains_key(key)),
            [key, ref claim @ ..] => self.check(self.ids[key], claim, text),
            [] => unreachable!("empty lines are skipped"),
        }
    }

    fn check(&self, id: MessageId, claim: &[&str], text: &str) {
        let found = plan::explain(&self.archive, id).unwrap();
        let date = |words: &[&str]| period::timestamp(time(&words.join(" ")));
        match claim {
            ["is", "kept", "indefinitely"] => assert!(found.kept_indefinitely && found.keep_until.is_none()),
            ["is", "kept", "until", when @ ..] => assert_eq!(found.keep_until, date(when)),
            ["expires", "at", when @ ..] | ["expires", when @ ..] => assert_eq!(found.tombstone_at, date(when)),
            ["will", "be", "purged", "at", when @ ..] => assert_eq!(found.purge_at, date(when)),
            ["will", "not", "be", "purged"] => assert_eq!(found.purge_at, None),
            ["is", state] => assert_eq!(serde_json::to_value(found.state).unwrap(), *state),
            ["has", count, "versions"] => {
                let message = self.archive.reader().unwrap().message(id, &Access::EVERYTHING).unwrap();
                assert_eq!(message.map_or(0, |message| message.versions.len()).to_string(), *count);
            }
            ["is", "explained", "by"] => assert!(found.reasons.join(" ").contains(text), "{:?}", found.reasons),
            _ => panic!("the script's words are unknown"),
        }
    }

    fn deliver(&mut self, mut record: Record) {
        let key = record.key.clone();
        // As in Slack, a conversation's key is not its name.
        record.conversation.iter_mut().for_each(|place| place.key = format!("key-{}", place.name));
        import(&self.archive, [record.clone()]).unwrap();
        let stored = all(&self.archive, &Access::EVERYTHING).into_iter().find(|message| message.origin_id == key);
        self.ids.extend(stored.map(|message| (key.clone(), message.id)));
        self.sent.entry(key).or_insert(record);
    }

    fn within(&self, conversation: &str) -> Predicate {
        let known = self.archive.reader().unwrap().conversations().unwrap();
        let id = known.iter().find(|known| known.name == conversation).expect("there is such a conversation").id;
        query(&format!("in:{id}"))
    }

    fn person(&self, name: &str) -> PersonId {
        self.archive.reader().unwrap().people().unwrap().iter().find(|known| known.name == name).expect("they exist").id
    }
}

/// Each heading begins a case, on an archive of its own.
fn follow(file: &str) {
    let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts").join(file)).unwrap();
    let (mut lines, mut script) = ((1..).zip(text.lines()).peekable(), None);
    while let Some((number, line)) = lines.next() {
        if line.starts_with("== ") {
            let (archive, fixture) = guarded();
            script = Some(Script { archive, fixture, sent: HashMap::new(), ids: HashMap::new() });
        } else if !line.is_empty() && !line.starts_with('#') {
            let (command, text) = line.split_once(':').unwrap_or((line, ""));
            let mut text = text.trim().to_owned();
            while let Some((_, more)) = lines.next_if(|(_, line)| line.starts_with(' ')) {
                text += &format!("\n{more}");
            }
            println!("{file}:{number}: {line}");
            script.as_mut().expect("a heading comes first").step(command, &text);
        }
    }
    assert!(script.is_some(), "{file} has no case");
}

macro_rules! scripts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            follow(concat!(stringify!($name), ".txt"));
        }
    )*};
}

scripts!(precedence, reversible, dates, names, locks, never_record, requests);
