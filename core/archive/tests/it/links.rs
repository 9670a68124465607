use annals_archive::{
    Archive,
    testing::{Fixture, act, id_of, import, query, record},
};
use annals_proto::{Cause, Person, PersonId, Record};

use crate::assert_sound;

fn by(key: &str, address: &str, address_verified: bool) -> Record {
    let author =
        Person { key: key.into(), name: "Ada".into(), address: address.into(), address_verified, ..Person::default() };
    Record { author: Some(author), ..record(key, "ops", key, 1, "hello") }
}

fn person(archive: &Archive, key: &str) -> PersonId {
    archive.reader().unwrap().people().unwrap().iter().find(|person| person.key == key).unwrap().id
}

fn group(archive: &Archive, id: PersonId) -> Vec<PersonId> {
    archive.reader().unwrap().links().unwrap().group_of(id).unwrap().into_iter().collect()
}

#[test]
fn a_verified_address_links_a_name_does_not_and_either_can_be_overruled() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let address = "ada@example.com";
    import(&archive, [by("a", address, true), by("b", address, true), by("c", address, true), by("d", address, false)])
        .unwrap();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|key| person(&archive, key));
    assert_eq!(group(&archive, a), [a, b, c]);
    archive.write(|writer| writer.link(&act(), d, &[a])).unwrap();
    assert_eq!(group(&archive, c), [a, b, c, d]);
    archive.write(|writer| writer.unlink(&act(), a, Some(b))).unwrap();
    assert_eq!((group(&archive, a), group(&archive, b)), (vec![a, d], vec![b, c]));
    assert!(archive.write(|writer| writer.unlink(&act(), a, Some(b))).is_err());
    assert_sound(&archive);
}

#[test]
fn a_hold_covers_whoever_is_linked_while_it_stands() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    import(&archive, [by("a", "", false), by("before", "", false), by("during", "", false)]).unwrap();
    let a = person(&archive, "a");
    let link_and_unlink = |key: &str| {
        let other = person(&archive, key);
        archive
            .write(|writer| writer.link(&act(), a, &[other]).and_then(|_| writer.unlink(&act(), other, None)))
            .unwrap()
    };
    link_and_unlink("before");
    archive.write(|writer| writer.add_hold(&act(), "case", &query(&format!("from:{a}")))).unwrap();
    link_and_unlink("during");
    let purged = |key: &str| archive.purge(&act(), &[id_of(&archive, key)], Cause::Manual).unwrap().changed;
    assert_eq!((purged("before"), purged("during")), (1, 0));
}
