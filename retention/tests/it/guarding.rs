//! Random holds over random histories: each keeps all that its query finds, and nothing that arrives narrows it.

use std::collections::BTreeSet;

use annals_archive::{
    Access, Archive, Purpose,
    testing::{MINUTE, act, all, items, query, record},
};
use annals_proto::{
    Cause, Channel, Conversation, Item, MessageId, Person, PersonId, Reading, RecipientRole, Record, SourceId, Version,
};
use annals_retention::{
    policy::labels,
    redaction::{self, Passage},
};
use annals_search::TextSearch;
use annals_select::{Reach, dates::period};
use fastrand::Rng;

use crate::{
    naive::{DAYS, PEOPLE, Query, Said, WORDS, pick, random_query, sentence},
    scripts::guarded,
};

const PLACES: [&str; 3] = ["ops", "sales", "yard"];
const SOURCES: [&str; 2] = ["first", "second"];
const MESSAGES: usize = 12;
const HOLDS: usize = 25;

struct History<'a> {
    archive: &'a Archive,
    random: Rng,
    said: Vec<Said>,
    imports: Vec<SourceId>,
    minute: i64,
}

impl History<'_> {
    fn send(&mut self, source: &str, record: Record) {
        let id = self.archive.write(|writer| writer.start_import(&act(), source)).unwrap();
        let channel = Channel::Email.into();
        self.archive.ingest(id, items([record]).into_iter().map(|item| Item { channel, ..item }).collect()).unwrap();
        self.imports.push(id);
    }

    fn record(said: &Said, place: &str) -> Record {
        let person =
            |address: &&str| Person { key: (*address).into(), address: (*address).into(), ..Person::default() };
        let roles = said.to.iter().map(|_| RecipientRole::To).chain(said.cc.iter().map(|_| RecipientRole::Cc));
        Record {
            author: Some(person(&said.author)),
            recipients: said.to.iter().chain(&said.cc).map(person).collect(),
            roles: roles.map(|role| role as u8).collect(),
            sent_at: Some(period(&format!("2026-03-0{}", said.day)).unwrap().start),
            reading: Reading::Assumed.into(),
            versions: vec![Version { subject: said.subject.clone(), text: said.text.clone(), ..Version::default() }],
            ..record(&said.id, place, "", 0, "")
        }
    }

    /// The first few use every name, so that any query can be resolved.
    fn add(&mut self) {
        let (number, random) = (self.said.len(), &mut self.random);
        let (to, place, source) = (random.usize(..3), PLACES[number % 3], SOURCES[number % 2]);
        let said = Said {
            id: number.to_string(),
            subject: sentence(random, 2),
            text: sentence(random, 5),
            author: PEOPLE[number % 3],
            to: vec![PEOPLE[to]],
            cc: Vec::from_iter(random.bool().then_some(PEOPLE[(to + 1) % 3])),
            places: vec![place],
            sources: vec![source],
            day: random.u32(DAYS),
            is_labelled: false,
        };
        self.send(source, Self::record(&said, place));
        self.said.push(said);
    }

    fn id(&self, index: usize) -> MessageId {
        self.archive.message_with_key(Channel::Email, &self.said[index].id).unwrap().unwrap()
    }

    fn person(&mut self) -> PersonId {
        let people = self.archive.reader().unwrap().people().unwrap();
        people[self.random.usize(..people.len())].id
    }

    fn label(&mut self, index: usize) {
        labels::change(self.archive, &act(), "keep", &[self.id(index)], self.said[index].is_labelled).unwrap();
        self.said[index].is_labelled ^= true;
    }

    /// One that the naive scan can follow.
    fn plain_step(&mut self) {
        let index = self.random.usize(..self.said.len());
        let mut said = self.said[index].clone();
        self.minute += 1;
        match self.random.u8(..4) {
            0 => return self.add(),
            1 => return self.label(index),
            2 => {
                said.text = sentence(&mut self.random, 6) + &format!(" v{}", self.minute);
                let mut edit = Self::record(&said, said.places[0]);
                edit.versions[0].edited_at = edit.sent_at.map(|sent| sent + self.minute * MINUTE);
                self.send(said.sources[0], edit);
            }
            _ => {
                let source = pick(&mut self.random, &SOURCES);
                self.send(source, Self::record(&said, said.places[0]));
                said.sources.push(source);
            }
        }
        self.said[index] = said;
    }

    /// Whatever else could move a message out of a hold.
    fn wild_step(&mut self) {
        let index = self.random.usize(..self.said.len());
        let (mut said, archive) = (self.said[index].clone(), self.archive);
        let (place, source) = (pick(&mut self.random, &PLACES), pick(&mut self.random, &SOURCES));
        let (one, other) = (self.person(), self.person());
        self.minute += 1;
        match self.random.u8(..10) {
            0 => {
                said.day = self.random.u32(DAYS);
                self.send(source, Record { reading: Reading::Told.into(), ..Self::record(&said, place) });
            }
            1 => {
                (said.author, said.text) = (pick(&mut self.random, &PEOPLE), sentence(&mut self.random, 4));
                self.send(source, Record { reading: Reading::Stated.into(), ..Self::record(&said, place) });
            }
            2 => {
                (said.to, said.cc) = (vec![pick(&mut self.random, &PEOPLE)], vec![pick(&mut self.random, &PEOPLE)]);
                self.send(source, Record { reading: Reading::Stated.into(), ..Self::record(&said, place) });
            }
            3 => {
                let (key, name) = (place.to_owned(), pick(&mut self.random, &PLACES).to_owned());
                let conversation = Some(Conversation { key, name, as_of: self.minute, ..Conversation::default() });
                self.send(source, Record { conversation, ..Self::record(&said, place) });
            }
            4 => drop(archive.write(|writer| writer.link(&act(), one, &[other]))),
            5 => drop(archive.write(|writer| writer.unlink(&act(), one, None))),
            6 => {
                let (import, undo) = (pick(&mut self.random, &self.imports), self.random.bool());
                archive.write(|writer| writer.set_import_undone(&act(), import, undo)).unwrap();
            }
            7 => {
                let passage = Passage::new(pick(&mut self.random, &WORDS[..7])).unwrap();
                redaction::redact(archive, &act(), &passage, &[self.id(index)]).unwrap();
            }
            8 => self.label(index),
            _ => {
                said.text = sentence(&mut self.random, 3);
                let mut edit = Self::record(&said, place);
                edit.versions[0].edited_at = edit.sent_at.map(|sent| sent + self.minute * MINUTE);
                self.send(source, edit);
            }
        }
    }

    fn naive(&self, query: &Query) -> BTreeSet<MessageId> {
        (0..self.said.len()).filter(|&index| (query.matches)(&self.said[index])).map(|index| self.id(index)).collect()
    }

    /// By hold, as the writer sees it.
    fn covered(&self) -> Vec<BTreeSet<MessageId>> {
        let guards = self.archive.guards(&self.archive.reader().unwrap()).unwrap();
        let mut covered = vec![BTreeSet::new(); HOLDS];
        for message in all(self.archive, &Access::EVERYTHING) {
            for name in guards.holds_on(&message.subject()) {
                covered[name.parse::<usize>().unwrap()].insert(message.id);
            }
        }
        covered
    }
}

#[test]
fn a_hold_keeps_what_its_query_finds_and_no_later_arrival_narrows_it() {
    let (mut found, mut left_free) = (0, 0);
    for seed in 0..8 {
        let (archive, fixture) = guarded();
        let random = Rng::with_seed(seed);
        let mut history = History { archive: &archive, random, said: Vec::new(), imports: Vec::new(), minute: 0 };
        (0..MESSAGES).for_each(|_| history.add());
        (0..3).for_each(|index| history.label(index));
        fixture.clock.set(archive.now() + MINUTE);
        let queries = Vec::from_iter((0..HOLDS).map(|_| random_query(&mut history.random, 3, &PLACES, &SOURCES)));
        for (name, Query { text, .. }) in queries.iter().enumerate() {
            let predicate =
                archive.reader().unwrap().resolve(&query(text), Purpose::Protect, &Access::EVERYTHING).unwrap();
            archive.write(|writer| writer.add_hold(&act(), &name.to_string(), &predicate)).unwrap();
        }
        let mut before = history.covered();
        for (query, covered) in queries.iter().zip(&before) {
            assert_eq!(
                *covered,
                history.naive(query),
                "seed {seed}: with no history there is no doubt: {}",
                query.text
            );
        }

        for step in 0..30 {
            let is_plain = step < 12;
            if is_plain {
                history.plain_step()
            } else {
                history.wild_step()
            }
            let (now, search) = (history.covered(), TextSearch::of(&archive).unwrap());
            for (index, hold) in search.reader.holds().unwrap().iter().enumerate() {
                let context = format!("seed {seed}, step {step}: {}", queries[index].text);
                assert!(
                    now[index].is_superset(&before[index]),
                    "{context}: {:?} became {:?}",
                    before[index],
                    now[index]
                );
                if step % 6 != 5 {
                    continue;
                }
                let select = |matcher, access, proposed| {
                    BTreeSet::from_iter(search.reader.select(matcher, access, proposed).unwrap())
                };
                let guard = search.reader.directory().hold_matcher(hold, Reach::Guard).unwrap();
                assert_eq!(
                    select(&guard, &Access::EVERYTHING, search.candidates(&guard).unwrap()),
                    now[index],
                    "{context}"
                );
                assert_eq!(select(&guard, &Access::EVERYTHING, None), now[index], "by the store's lists: {context}");
                let listing = search.reader.matcher(&hold.predicate, Reach::Current).unwrap();
                let listed = select(&listing, &Access::LIVE, search.candidates(&listing).unwrap());
                assert_eq!(select(&listing, &Access::LIVE, None), listed, "by the store's lists: {context}");
                assert!(now[index].is_superset(&listed), "{context}");
                if is_plain {
                    assert_eq!(listed, history.naive(&queries[index]), "{context}");
                    found += listed.len();
                }
            }
            before = now;
        }

        // With one hold left, a purge of everything takes exactly what it does not cover.
        for name in 1..HOLDS {
            archive.write(|writer| writer.release_hold(&act(), &name.to_string())).unwrap();
        }
        let ids = |archive| Vec::from_iter(all(archive, &Access::EVERYTHING).iter().map(|message| message.id));
        left_free += archive.purge(&act(), &ids(&archive), Cause::Manual).unwrap().changed;
        assert_eq!(BTreeSet::from_iter(ids(&archive)), before[0], "seed {seed}");
    }
    assert!(found > 1000 && left_free > 0, "{found} {left_free}");
}
