//! A conversation that goes on under another key.

use annals_archive::{
    Archive, ConversationInfo,
    testing::{Fixture, import, record},
};
use annals_proto::{Item, Record, Succession, Visibility, item::Subject};

use crate::assert_sound;

fn said(conversation: &str, visibility: Visibility) -> Record {
    let mut record = record(conversation, conversation, "Ada", 0, "hi");
    record.conversation.as_mut().unwrap().set_visibility(visibility);
    record
}

fn succeed(archive: &Archive) {
    let source = archive.write(|writer| writer.add_source(&annals_archive::testing::act(), "bot")).unwrap();
    let subject = Some(Subject::Succession(Succession { former: "old".into(), key: "new".into() }));
    archive.ingest(source, vec![Item { channel: 0, subject, posted: false }]).unwrap();
}

fn conversations(archive: &Archive) -> Vec<ConversationInfo> {
    archive.reader().unwrap().conversations().unwrap()
}

#[test]
fn both_keys_name_one_conversation_which_stays_as_private_as_it_was() {
    let both = || [said("old", Visibility::Private), said("new", Visibility::Open)];
    for known_before in [0..0, 0..1, 1..2] {
        let fixture = Fixture::new(vec![]);
        let archive = fixture.open();
        import(&archive, both()[known_before].to_vec()).unwrap();
        succeed(&archive);
        drop(archive);
        let archive = fixture.open();
        succeed(&archive);
        import(&archive, both()).unwrap();

        let [one] = &conversations(&archive)[..] else { panic!("expected one conversation") };
        assert!(one.has_key("old") && one.has_key("new") && !one.has_key("other"));
        assert_eq!(one.visibility, Visibility::Private);
        assert_eq!(archive.reader().unwrap().in_conversation(one.id, None, None).unwrap().len(), 2);
        assert_sound(&archive);
    }
}

#[test]
fn two_that_are_both_known_keep_their_ids() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    import(&archive, [said("old", Visibility::Private), said("new", Visibility::Open)]).unwrap();
    let before = conversations(&archive);
    succeed(&archive);
    assert!(before.len() == 2 && conversations(&archive) == before);
}
