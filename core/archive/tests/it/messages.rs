use annals_archive::{
    Access, Archive,
    testing::{Fixture, MINUTE, START, act, all, edited, id_of, import, items, live_texts, query, record},
};
use annals_proto::{Conversation, Deletion, Person, Reaction, Reading, Record, State, Visibility};
use annals_select::Reach;

use crate::assert_sound;

fn deletion(of: &Record, minute: i64, undone: bool) -> Record {
    Record {
        versions: vec![],
        deletion: Some(Deletion { at: Some(START + minute * MINUTE), undone, original: None }),
        ..of.clone()
    }
}

fn reaction(to: &Record, by: &str, minute: i64, removed: bool) -> Record {
    let person = Some(Person { key: by.into(), ..Person::default() });
    let reaction = Reaction { person, emoji: "eyes".into(), at: Some(START + minute * MINUTE), removed };
    Record { versions: vec![], author: None, sent_at: None, reactions: vec![reaction], ..to.clone() }
}

/// All that a user could see, without ids.
fn outcome(archive: &Archive) -> Vec<String> {
    let reader = archive.reader().unwrap();
    let describe = |message: annals_archive::Message| {
        let texts: Vec<_> = message.versions.iter().map(|stored| &stored.version.text).collect();
        let mut places: Vec<_> =
            message.row.conversations().map(|id| reader.conversation(id).unwrap().unwrap().name).collect();
        places.sort();
        let author = reader.person(message.row.author().unwrap()).unwrap().unwrap().name;
        let parent = reader.identified_by(&message.row.facts().parent).unwrap();
        let parent = parent.map(|id| reader.message(id, &Access::EVERYTHING).unwrap().unwrap().origin_id);
        format!("{:?} {author} {places:?} {texts:?} {parent:?} {}", message.row.state(), message.reactions.len())
    };
    all(archive, &Access::EVERYTHING).into_iter().map(describe).collect()
}

#[test]
fn the_outcome_does_not_depend_on_order_repeats_or_batching() {
    let (first, gone, back) = (
        record("1", "ops", "ada", 1, "one"),
        record("3", "ops", "bo", 3, "three"),
        record("4", "ops", "bo", 4, "four"),
    );
    let renamed = Person { key: "ada".into(), name: "Ada L".into(), as_of: 5, ..Person::default() };
    let mut records = vec![
        edited(&first, 5, "uno"),
        edited(&first, 9, "eins"),
        reaction(&first, "bo", 2, false),
        reaction(&first, "bo", 3, true),
        reaction(&first, "cy", 2, false),
        Record { parent: "1".into(), author: Some(renamed), ..record("2", "ops", "", 2, "two") },
        record("4", "archive", "bo", 4, "four"),
        deletion(&gone, 6, false),
        deletion(&back, 6, false),
        deletion(&back, 7, true),
    ];
    records.extend([first, gone, back]);
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut arrivals = [&records[..], &records[..random.usize(..records.len())]].concat();
        random.shuffle(&mut arrivals);
        let fixture = Fixture::new(vec![]);
        let archive = fixture.open();
        for batch in arrivals.chunks(random.usize(1..12)) {
            import(&archive, batch.to_vec()).unwrap();
        }
        let expected = [
            r#"Live Ada L ["ops"] ["one", "uno", "eins"] None 1"#,
            r#"Live Ada L ["ops"] ["two"] Some("1") 0"#,
            r#"Tombstoned bo ["ops"] ["three"] None 0"#,
            r#"Live bo ["archive", "ops"] ["four"] None 0"#,
        ];
        assert_eq!(outcome(&archive), expected, "seed {seed}");
        assert_sound(&archive);
    }
}

#[test]
fn each_record_is_counted_once() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let first = record("1", "ops", "ada", 1, "one");
    let counts = |records: Vec<Record>| {
        let (_, counts) = import(&archive, records).unwrap();
        (counts.added, counts.updated, counts.duplicate)
    };
    assert_eq!(counts(vec![first.clone(), first.clone(), record("2", "ops", "ada", 2, "one")]), (2, 0, 1));
    assert_eq!(counts(vec![first.clone(), edited(&first, 3, "uno"), reaction(&first, "bo", 4, false)]), (0, 2, 1));
    assert_eq!(archive.reader().unwrap().totals().live, 2);
}

#[test]
fn a_removal_that_names_no_emoji_withdraws_only_that_persons_earlier_reactions() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let message = record("1", "ops", "ada", 1, "one");
    let with_emoji = |mut record: Record, emoji: &str| {
        record.reactions[0].emoji = emoji.into();
        record
    };
    let records = [
        with_emoji(reaction(&message, "bo", 3, true), ""),
        with_emoji(reaction(&message, "bo", 3, false), "heart"),
        with_emoji(reaction(&message, "bo", 2, false), "fire"),
        reaction(&message, "cy", 2, false),
        message,
    ];
    import(&archive, records).unwrap();
    let standing = all(&archive, &Access::EVERYTHING).remove(0).reactions;
    assert_eq!(standing.iter().map(|reaction| &*reaction.emoji).collect::<Vec<_>>(), ["eyes", "heart"]);
}

#[test]
fn a_reaction_alone_is_no_message_yet() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let message = record("1", "ops", "ada", 1, "one");
    import(&archive, [reaction(&message, "bo", 2, false)]).unwrap();
    assert_eq!(all(&archive, &Access::EVERYTHING)[0].row.state(), State::Awaited);
    assert!(live_texts(&archive).is_empty());
    assert_eq!(import(&archive, [message]).unwrap().1.added, 1);
}

#[test]
fn a_told_reading_corrects_time_and_conversation_in_place_and_an_assumed_one_does_not() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let read = |reading: Reading, chat: &str, minute| {
        let line = Record {
            aliases: vec!["file:1".into()],
            reading: reading.into(),
            ..record(&format!("{chat}:1"), chat, "ada", minute, "ok")
        };
        let counts = import(&archive, [line]).unwrap().1;
        let [message] = &all(&archive, &Access::LIVE)[..] else { panic!("there should be one message") };
        let chat =
            archive.reader().unwrap().conversation(message.row.conversations().last().unwrap()).unwrap().unwrap().name;
        assert_eq!((message.versions.len(), message.row.conversations().count()), (1, 1));
        (counts.updated, chat, (message.row.sent_at().unwrap() - START) / MINUTE)
    };
    assert_eq!(read(Reading::Assumed, "chat", 0), (0, "chat".into(), 0));
    assert_eq!(read(Reading::Told, "chat", 60), (1, "chat".into(), 60));
    assert_eq!(read(Reading::Told, "chat", 60), (0, "chat".into(), 60));
    assert_eq!(read(Reading::Assumed, "chat", 0), (0, "chat".into(), 60));
    assert_eq!(read(Reading::Told, "family", 60), (1, "family".into(), 60));
    assert_eq!(read(Reading::Told, "chat", 0), (1, "chat".into(), 0));
    assert_sound(&archive);
}

#[test]
fn visibility_that_no_source_states_is_private_and_the_gate_keeps_to_a_scope() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let unstated = Some(Conversation { key: "hr".into(), ..Conversation::default() });
    import(
        &archive,
        [record("1", "ops", "ada", 1, "one"), Record { conversation: unstated, ..record("2", "", "ada", 2, "two") }],
    )
    .unwrap();
    let reader = archive.reader().unwrap();
    let conversations = reader.conversations().unwrap();
    assert_eq!(
        Vec::from_iter(conversations.iter().map(|found| found.visibility)),
        [Visibility::Open, Visibility::Private]
    );
    let scoped = Access::to([conversations[0].id]);
    assert_eq!(all(&archive, &scoped).len(), 1);
    assert!(reader.message(id_of(&archive, "2"), &scoped).unwrap().is_none());
}

#[test]
fn callers_that_overlap_each_get_their_own_counts_and_a_bad_batch_spares_the_others() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let source = archive.write(|writer| writer.start_import(&annals_archive::testing::act(), "test")).unwrap();
    std::thread::scope(|scope| {
        for caller in 1..=8 {
            let archive = &archive;
            scope.spawn(move || {
                for round in 0..5 {
                    let records =
                        (0..caller).map(|index| record(&format!("{caller}/{round}/{index}"), "ops", "ada", 1, "hi"));
                    assert_eq!(archive.ingest(source, items(records)).unwrap().added, caller);
                    assert!(archive.ingest(source, items([record("", "ops", "ada", 1, "no key")])).is_err());
                }
            });
        }
    });
    assert_eq!(archive.reader().unwrap().totals().live, 5 * 36);
    assert_sound(&archive);
}

#[test]
fn selecting_by_author_or_conversation_alone_agrees_with_trying_every_message() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let said = |key: &str, conversation, author, minute| record(key, conversation, author, minute, "ok");
    let moved = |reading: Reading, to, minute| Record { reading: reading.into(), ..said("moved", to, "bo", minute) };
    let first = [
        said("twice", "ops", "ada", 5),
        said("twice", "sales", "ada", 5),
        said("deleted", "ops", "bo", 4),
        deletion(&said("deleted", "ops", "bo", 4), 6, false),
        said("purged", "sales", "ada", 3),
        reaction(&said("awaited", "ops", "ada", 2), "bo", 2, false),
        Record { sent_at: None, ..said("undated", "sales", "bo", 0) },
        moved(Reading::Assumed, "ops", 1),
    ];
    import(&archive, first).unwrap();
    import(&archive, [moved(Reading::Told, "board", 9)]).unwrap();
    let purged = id_of(&archive, "purged");
    archive.purge(&act(), &[purged], annals_proto::Cause::Manual).unwrap();
    let reader = archive.reader().unwrap();
    let mut every = Vec::new();
    reader
        .each_row(|id, _| {
            every.push(id);
            Ok(std::ops::ControlFlow::Continue(()))
        })
        .unwrap();
    let people = Vec::from_iter(reader.people().unwrap().iter().map(|person| format!("from:{}", person.id)));
    let rooms = Vec::from_iter(reader.conversations().unwrap().iter().map(|room| format!("in:{}", room.id)));
    for terms in people.chunks(1).chain(rooms.chunks(1)).chain([&people[..], &rooms[..]]) {
        let reach = if terms[0].starts_with("in:") { Reach::Guard } else { Reach::Ever };
        let matcher = reader.matcher(&query(&terms.join(" OR ")), reach).unwrap();
        let [listed, tried] = [None, Some(every.clone())].map(|ids| reader.select(&matcher, &Access::EVERYTHING, ids));
        let listed = listed.unwrap();
        assert!(!listed.is_empty() && !listed.contains(&purged));
        assert_eq!(listed, tried.unwrap());
    }
}
