//! A summary says how a mail was addressed and delivered, and forgets nothing that an event ever said.

use annals_archive::{
    Access, Archive, Message,
    testing::{Fixture, MINUTE, START, act, all, edited, import, record},
};
use annals_proto::{
    Channel, Conversation, Counts, History, Item, Person, PersonId, Reaction, Reading, RecipientRole, Record, SourceId,
    Visibility, item::Subject,
};

const TO: u8 = RecipientRole::To as u8;
const CC: u8 = RecipientRole::Cc as u8;
const BCC: u8 = RecipientRole::Bcc as u8;

fn person(name: &str) -> Person {
    Person { key: name.into(), name: name.into(), ..Person::default() }
}

fn mail(folder: &str, recipients: &[(&str, u8)], delivered_minute: Option<i64>) -> Record {
    Record {
        recipients: recipients.iter().map(|(name, _)| person(name)).collect(),
        roles: recipients.iter().map(|(_, roles)| *roles).collect(),
        delivered_at: delivered_minute.map(|minute| START + minute * MINUTE),
        ..record("a", &format!("mailbox:{folder}"), "Ada", 0, "terms")
    }
}

fn deliver(archive: &Archive, record: Record) -> (SourceId, Counts) {
    let source = archive.write(|writer| writer.start_import(&act(), "test")).unwrap();
    let item = Item { channel: Channel::Email.into(), subject: Some(Subject::Record(record)), posted: false };
    (source, archive.ingest(source, vec![item]).unwrap())
}

fn only(archive: &Archive) -> Message {
    let [message] = &all(archive, &Access::EVERYTHING)[..] else { panic!("there is not exactly one message") };
    message.clone()
}

fn history(archive: &Archive) -> History {
    only(archive).row.facts().history.as_deref().cloned().unwrap_or_default()
}

fn names(archive: &Archive, ids: impl IntoIterator<Item = u64>) -> Vec<String> {
    let reader = archive.reader().unwrap();
    ids.into_iter().map(|id| reader.person(PersonId(id)).unwrap().unwrap().name).collect()
}

#[test]
fn a_recipient_has_every_role_that_any_copy_gives() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    deliver(&archive, mail("bo", &[("Bo", TO), ("Cy", CC)], None));
    assert!(only(&archive).row.facts().history.is_none());

    let fuller = mail("bo", &[("Bo", TO | BCC), ("Cy", CC), ("Di", BCC)], None);
    let (second, _) = deliver(&archive, fuller.clone());
    deliver(&archive, fuller);
    let message = only(&archive);
    let facts = message.row.facts();
    assert_eq!(message.row.events.len(), 2, "the fuller copy is news, and its repeat is not");
    assert_eq!(names(&archive, facts.addressees()), ["Bo"]);
    assert_eq!(names(&archive, facts.copied.clone()), ["Cy"]);
    assert_eq!(names(&archive, facts.blind_copied.clone()), ["Bo", "Di"]);
    assert!(!facts.roles_unknown && history(&archive).recipients_vary);

    archive.write(|writer| writer.set_import_undone(&act(), second, true)).unwrap();
    assert_eq!(
        names(&archive, only(&archive).row.facts().recipients.clone()),
        ["Bo", "Cy", "Di"],
        "the repeat has it too"
    );
}

#[test]
fn only_another_mailbox_s_copy_moves_a_delivery() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let delivered = |folder, minute| {
        deliver(&archive, mail(folder, &[], minute));
        only(&archive).row.facts().delivered_at.map(|at| (at - START) / MINUTE)
    };
    let moments = [("bo", None), ("bo", Some(5)), ("bo", Some(9)), ("bo", Some(1)), ("cy", Some(2)), ("di", Some(7))];
    let found = moments.map(|(folder, minute)| delivered(folder, minute));
    assert_eq!(found, [None, Some(5), Some(5), Some(5), Some(5), Some(7)]);
}

#[test]
fn a_post_is_delivered_once() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let posted = Record { delivered_at: Some(START + MINUTE), ..record("a", "ops", "Ada", 0, "one") };
    let later = Record { delivered_at: Some(START + 9 * MINUTE), ..posted.clone() };
    import(&archive, [posted, later.clone(), edited(&later, 2, "two")]).unwrap();
    assert_eq!((only(&archive).text(), only(&archive).row.facts().delivered_at), ("two", Some(START + MINUTE)));
}

#[test]
fn corrected_and_withdrawn_statements_stay_in_the_history() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let read = |minute, reading: Reading| Record { reading: reading.into(), ..record("a", "ops", "Ada", minute, "hi") };
    let reactions = vec![Reaction { emoji: "+1".into(), ..Reaction::default() }];
    import(&archive, [Record { sent_at: None, versions: Vec::new(), reactions, ..read(0, Reading::Assumed) }]).unwrap();
    import(&archive, [read(60, Reading::Assumed), read(0, Reading::Told)]).unwrap();
    let stray = Record { recipients: vec![person("Cy")], ..edited(&record("a", "ops", "Bo", 7, ""), 8, "bye") };
    let (mistake, _) = import(&archive, [stray]).unwrap();
    archive.write(|writer| writer.set_import_undone(&act(), mistake, true)).unwrap();

    let (message, history) = (only(&archive), history(&archive));
    assert_eq!((message.text(), message.row.sent_at()), ("hi", Some(START)));
    assert_eq!(history.dates, [START + 7 * MINUTE, START + 60 * MINUTE]);
    assert_eq!([names(&archive, history.authors), names(&archive, history.recipients)], [["Bo"], ["Cy"]]);
    assert!(history.was_undated && !history.redacted);
    assert!(archive.replay(false, &|_, _| {}).unwrap().equal);
}

#[test]
fn a_conversation_remembers_who_left_and_that_it_was_closed() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let source = archive.write(|writer| writer.add_source(&act(), "chat")).unwrap();
    let state = |key: &str, as_of, visibility: Visibility, members: &[&str]| {
        let members = members.iter().map(|name| person(name)).collect();
        let stated =
            Conversation { key: key.into(), as_of, visibility: visibility.into(), members, ..Default::default() };
        archive
            .ingest(source, vec![Item { channel: 0, subject: Some(Subject::Conversation(stated)), posted: false }])
            .unwrap();
    };
    state("ops", 1, Visibility::Private, &["Ada", "Bo"]);
    state("ops", 2, Visibility::Open, &["Ada"]);
    state("general", 1, Visibility::Open, &[]);
    state("unknown", 1, Visibility::Unstated, &[]);
    let found = archive.reader().unwrap().conversations().unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.was_ever_closed)), [true, false, true]);
    assert_eq!(names(&archive, found[0].former_members.iter().map(|id| id.0)), ["Bo"]);
}

#[test]
fn among_many_edits_and_reactions_a_repeat_is_still_known() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let first = record("a", "ops", "bot", 0, "starting");
    let changes = (1..=40).flat_map(|minute| {
        let reactions = vec![Reaction { emoji: format!("e{}", minute % 20), ..Reaction::default() }];
        [edited(&first, minute, ["on", "off"][minute as usize % 2]), Record { reactions, ..first.clone() }]
    });
    let changes: Vec<_> = changes.collect();
    let counts = import(&archive, changes.iter().chain(&changes).cloned()).unwrap().1;
    assert_eq!((counts.added, counts.updated, counts.duplicate), (1, 59, 100));
    assert_eq!(import(&archive, changes).unwrap().1.duplicate, 80);
    let message = only(&archive);
    assert_eq!((message.versions.len(), message.reactions.len(), message.text()), (41, 20, "on"));
}
