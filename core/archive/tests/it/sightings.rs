//! Leaving a mailbox ends a sighting, and nothing more.

use annals_archive::{
    Access,
    testing::{Fixture, act, all, id_of, items, record},
};
use annals_proto::{Cause, Departure, Item, Record, item::Subject};

#[test]
fn a_mail_has_left_a_mailbox_once_every_copy_there_has() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let source = archive.write(|writer| writer.add_source(&act(), "desk")).unwrap();
    let head = || archive.reader().unwrap().bookmark().position;
    let arrive = |mailbox, place: &str| {
        archive
            .ingest(source, items([Record { place: place.into(), ..record("a", mailbox, "Ada", 0, "hi") }]))
            .unwrap();
    };
    let depart = |place: &str, at| {
        let subject = Some(Subject::Departure(Departure { place: place.into(), at }));
        archive.ingest(source, vec![Item { channel: 0, subject, posted: false }]).unwrap();
    };
    let left = || Vec::from_iter(all(&archive, &Access::LIVE)[0].left.iter().map(|(_, at)| *at));
    arrive("inbox", "inbox 1");
    arrive("inbox", "inbox 2");
    arrive("work", "work 1");
    depart("inbox 1", 10);
    assert!(left().is_empty());
    depart("inbox 2", 20);
    assert_eq!(left(), [20]);

    let before = head();
    arrive("inbox", "inbox 2");
    depart("inbox 2", 30);
    depart("unknown", 30);
    assert_eq!((head(), left()), (before, vec![20]));
    depart("work 1", 40);
    assert_eq!((left(), all(&archive, &Access::LIVE)[0].row.conversations().count()), (vec![20, 40], 2));
    arrive("inbox", "inbox 3");
    assert_eq!(left(), [40]);
    assert!(archive.replay(false, &|_, _| {}).unwrap().equal);

    archive.purge(&act(), &[id_of(&archive, "a")], Cause::Manual).unwrap();
    let before = head();
    depart("inbox 3", 50);
    assert_eq!(head(), before);
}
