//! Whatever happens, and however seldom it is compiled, the wiki equals one built from nothing.

use annals_archive::{
    Access, Archive,
    testing::{MINUTE, START, act, all, edited, import, record},
};
use annals_compiler::{
    compile,
    librarian::{Leases, Librarian, Material, Reply, Shown},
};
use annals_proto::{Cause, Deletion, MessageKind, Reaction, Reading, Record, SourceId, State, Visibility};
use fastrand::Rng;
use serde_json::json;

use crate::{DAY_MINUTES, Site, assert_well_linked, equals_replay, set_visibility};

const STEPS: i64 = 45;
const SUBJECTS: [&str; 4] = ["Quokka", "the kiln", "the tariff", "Osprey"];
/// Enough to fill every kind of page. `%` and `&` stand for subjects, and `#` for a number.
const TALK: [&str; 8] = [
    "How do I restart % without losing &?",
    "You can restart % from the panel, says",
    "We decided to use % instead of & under",
    "I'll fix % tomorrow for OPS-# and",
    "The fee limit is # pounds,",
    "Agreed. Thanks,",
    "I disagree about",
    "",
];

struct History {
    random: Rng,
    said: Vec<Record>,
    imports: Vec<SourceId>,
}

impl History {
    fn conversation(&mut self) -> &'static str {
        ["ops", "ops", "sales", "design"][self.random.usize(..4)]
    }

    fn say(&mut self, conversation: &str, days: i64) -> Record {
        let (key, author) = (self.said.len().to_string(), format!("user{}", self.random.u8(..5) * self.random.u8(..3)));
        let minute = self.random.i64(0..days) * DAY_MINUTES + self.random.i64(0..90);
        let [one, other] = [(); 2].map(|()| SUBJECTS[self.random.usize(..SUBJECTS.len())]);
        let talk = TALK[self.random.usize(..TALK.len())].replace('%', one).replace('&', other);
        let talk = talk.replace('#', &self.random.u8(1..4).to_string());
        let mut message = record(&key, conversation, &author, minute, &format!("{talk} word{key}x"));
        match self.random.u8(..12) {
            0 => message.sent_at = None,
            1 => message.set_kind(MessageKind::System),
            2..=4 => message.set_reading(Reading::Assumed),
            5..=9 => {
                message.parent = self.random.usize(self.said.len().saturating_sub(9)..self.said.len() + 3).to_string()
            }
            _ => {}
        }
        self.said.push(message.clone());
        message
    }

    /// Another record of a message that has been said.
    fn revise(&mut self, step: i64) -> Record {
        let mut old = self.said[self.random.usize(..self.said.len())].clone();
        match self.random.u8(..7) {
            0 => return edited(&old, 999_999 + step, &format!("word{}x again {step}", old.key)),
            1 => old.deletion = Some(Deletion { at: Some(step), undone: self.random.u8(..3) == 0, original: None }),
            2 => old.reactions.push(Reaction { emoji: "tada".into(), ..Reaction::default() }),
            3 => old.conversation = record("", self.conversation(), "", 0, "").conversation,
            4 => old.author.iter_mut().for_each(|who| (who.name, who.as_of) = (format!("Name {step}"), step)),
            5 if step % 2 == 0 => {
                old.conversation.iter_mut().for_each(|it| (it.topic, it.as_of) = (format!("Topic {step}"), step))
            }
            5 => old.conversation.iter_mut().for_each(|it| (it.name, it.as_of) = (format!("Room {step}"), step)),
            _ => {
                old.set_reading(Reading::Told);
                old.sent_at = Some(START + self.random.i64(0..500) * DAY_MINUTES * MINUTE);
            }
        }
        old
    }

    /// Findings of every kind. Each repeats its message, whose own word would give a stale one away.
    fn reply(&mut self, material: &Material) -> Reply {
        let quoting = |shown: &Shown| json!({"id": shown.id, "quotation": shown.text});
        let mut findings = Vec::new();
        for _ in 0..self.random.u8(..4) {
            let [said, other] = [(); 2].map(|()| self.random.choice(&material.messages).unwrap());
            let subjects = SUBJECTS.into_iter().filter(|subject| said.text.contains(subject)).chain([&said.author[..]]);
            let mut known = self.random.choice(&material.known).filter(|known| known.id != said.id).map(quoting);
            known.iter_mut().for_each(|known| known["relation"] = "disputes".into());
            let kind = self.random.choice(["decision", "commitment", "question", "status", "description"]);
            findings.push(json!({
                "kind": kind, "text": said.text, "evidence": [quoting(said), quoting(other)],
                "subjects": Vec::from_iter(subjects), "conflicts": Vec::from_iter(known),
            }));
        }
        let last = material.messages.last().unwrap();
        let summary = json!({"text": last.text, "evidence": [quoting(last)]});
        serde_json::from_value(json!({"summary": [summary], "subjects": [], "findings": findings})).unwrap()
    }

    /// Reads a few threads, and then reviews or purges a reading.
    fn read(&mut self, archive: &Archive, leases: &Leases) {
        let librarian = Librarian {
            archive,
            leases,
            wiki: "main",
            author: "test",
            quiet_after: i64::MIN / 2,
            review: self.random.u8(..4) == 0,
        };
        for _ in 0..self.random.u8(..9) {
            let next = librarian.next().unwrap();
            let Some((ticket, material)) = next.ticket.zip(next.material) else { break };
            librarian.submit(&ticket, "test", self.reply(&material)).unwrap().unwrap();
        }
        let items = archive.reader().unwrap().all_derived(&Access::EVERYTHING).unwrap();
        let Some(id) = self.random.choice(&items).map(|item| item.id) else { return };
        match self.random.u8(..4) {
            0 => drop(archive.write(|writer| writer.withdraw_derived(&act(), &[id])).unwrap()),
            1 => drop(archive.purge_derived(&act(), id).unwrap()),
            _ => drop(archive.write(|writer| writer.approve_derived(&act(), &[id])).unwrap()),
        }
    }

    fn step(&mut self, archive: &Archive, step: i64) {
        let messages = all(archive, &Access::EVERYTHING);
        let ids: Vec<_> =
            (0..self.random.usize(1..4)).map(|_| messages[self.random.usize(..messages.len())].id).collect();
        match self.random.u8(..12) {
            0..=2 => {
                let conversation = self.conversation();
                let records: Vec<_> = (0..self.random.u8(1..6)).map(|_| self.say(conversation, 500)).collect();
                self.imports.push(import(archive, records).unwrap().0);
            }
            3..=6 => {
                let records: Vec<_> = (0..3).map(|_| self.revise(step)).collect();
                self.imports.push(import(archive, records).unwrap().0);
            }
            7 => drop(archive.write(|writer| writer.forget(&act(), &ids, Cause::Manual)).unwrap()),
            8 => {
                let hidden = messages.iter().filter(|message| message.row.state() == State::Tombstoned);
                let ids: Vec<_> = hidden.map(|message| message.id).collect();
                archive.write(|writer| writer.restore(&act(), &ids, Cause::Manual)).unwrap();
            }
            9 => drop(archive.purge(&act(), &ids, Cause::Manual).unwrap()),
            10 => {
                let visibility = [Visibility::Open, Visibility::Private][self.random.usize(..2)];
                set_visibility(archive, self.conversation(), visibility);
            }
            _ => {
                let Some(&id) = self.random.choice(&self.imports) else { return };
                // Undoing twice is refused, and changes nothing.
                let _ = archive.write(|writer| writer.set_import_undone(&act(), id, self.random.u8(..3) > 0));
            }
        }
    }
}

/// Without a compile first.
fn assert_shows_nothing_hidden(site: &Site, archive: &Archive, said: &[Record]) {
    // An import does not wait for this.
    archive.settle_views().unwrap();
    let open = archive.reader().unwrap().conversations().unwrap().into_iter();
    let open = open.filter(|info| info.visibility == Visibility::Open).map(|info| info.id);
    let shown = all(archive, &Access::to(open));
    let text: String = site.pages().into_values().collect();
    for hidden in said.iter().filter(|record| !shown.iter().any(|message| message.origin_id == record.key)) {
        assert!(!text.contains(&format!("word{}x", hidden.key)), "{} is still shown", hidden.key);
    }
}

fn run(seed: u64, first_messages: usize, first_days: i64) {
    let site = Site::new();
    let mut archive = site.open();
    let mut history = History { random: Rng::with_seed(seed), said: Vec::new(), imports: Vec::new() };
    let first: Vec<_> = (0..first_messages).map(|_| history.say("ops", first_days)).collect();
    import(&archive, first).unwrap();
    compile(&archive).unwrap();
    let leases = Leases::new(site.fixture.folder.path().join("leases.json"));
    for step in 1..=STEPS {
        if seed.is_multiple_of(2) && history.random.u8(..3) == 0 {
            history.read(&archive, &leases);
        }
        history.step(&archive, step);
        assert_shows_nothing_hidden(&site, &archive, &history.said);
        if history.random.u8(..10) == 0 {
            drop(archive);
            archive = site.open();
        }
        if history.random.u8(..3) == 0 || step == STEPS {
            assert!(equals_replay(&archive), "seed {seed}, step {step}");
            let (compiled, totals) = (compile(&archive).unwrap(), archive.reader().unwrap().totals().live);
            assert_eq!(compiled.messages + compiled.left_out.private + compiled.left_out.system, totals);
            assert_eq!((compiled.written, compiled.removed), (0, 0), "the check had caught up");
        }
    }
    assert_well_linked(&site.pages());
}

#[test]
fn small_histories_equal_their_replay() {
    (0..4).for_each(|seed| run(seed, 25, 500));
}

#[test]
fn a_history_at_the_size_where_pages_split_equals_its_replay() {
    run(10, 545, 500);
}

#[test]
fn a_history_with_one_busy_month_equals_its_replay() {
    run(11, 640, 25);
}
