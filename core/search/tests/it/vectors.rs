use std::sync::{Arc, Mutex, mpsc};

use annals_archive::{
    Access, Archive,
    testing::{Fixture, act, await_purge, edited, id_of, import, opened_views, record},
};
use annals_inference::{Embedder, Error};
use annals_proto::Cause;
use annals_search::{Backlog, FoundBy, TextIndexKind, TextSearch, Vectors, VectorsKind};

use crate::{hits, said, texts};

type Hook<'a> = Box<dyn Fn(&[&str]) -> annals_inference::Result<()> + Send + Sync + 'a>;

/// Takes texts to mean the same if they have the same letters.
#[derive(Default)]
pub struct Letters<'a>(Option<Hook<'a>>);

impl Embedder for Letters<'_> {
    fn name(&self) -> &str {
        "letters"
    }

    fn embed(&self, texts: &[&str]) -> annals_inference::Result<Vec<Vec<f32>>> {
        self.0.iter().try_for_each(|hook| hook(texts))?;
        let vector = |text: &&str| {
            let counts: Vec<_> = ('a'..='z').map(|letter| text.matches(letter).count() as f32).collect();
            let length = counts.iter().map(|count| count * count).sum::<f32>().sqrt().max(1.0);
            counts.iter().map(|count| count / length).collect()
        };
        Ok(texts.iter().map(vector).collect())
    }
}

pub fn fixture() -> Fixture {
    Fixture::new(vec![Arc::new(TextIndexKind), Arc::new(VectorsKind { model: "letters".into() })])
}

pub fn by_meaning(archive: &Archive) -> TextSearch {
    let (vectors, on_notice) = (Vectors::of(archive).unwrap(), Arc::new(|notice: &str| panic!("{notice}")));
    TextSearch::of(archive).unwrap().with_meaning(vectors, Arc::new(Letters::default()), 0.9, on_notice)
}

fn embed(archive: &Archive, embedder: &Letters<'_>) -> Backlog {
    let mut backlog = Backlog::of(archive).unwrap();
    backlog.embed_batch(archive, embedder).unwrap();
    backlog
}

fn stored(archive: &Archive) -> u64 {
    Vectors::of(archive).unwrap().count()
}

#[test]
fn meaning_finds_what_words_do_not_and_filters_come_first() {
    let fixture = fixture();
    let archive = fixture.open();
    let mut texts_said = vec!["enlist enlist enlist too"];
    texts_said.extend(["listen listen listen"; 110]);
    texts_said.extend(["a quick jump", "ok"]);
    import(&archive, said(&texts_said)).unwrap();
    assert_eq!([(); 2].map(|()| embed(&archive, &Letters::default()).embedded), [64, 48]);
    let search = by_meaning(&archive);
    let near = hits(&search, "silent", &Access::LIVE);
    assert!(
        near.len() == 10
            && near.iter().all(|hit| hit.found_by == FoundBy::Meaning && hit.message.text() == texts_said[1])
    );
    // More are nearer than are ever taken.
    assert_eq!(texts(&hits(&search, "silent? before:2026-01-02", &Access::LIVE))[0], texts_said[0]);
    assert!(hits(&search, "silent before:2026-01-02", &Access::LIVE).is_empty());
    assert_eq!(texts(&hits(&search, "silent -listen", &Access::LIVE)), texts_said[..1]);
    assert!(hits(&search, "zzz", &Access::LIVE).is_empty());
}

#[test]
fn of_two_that_are_as_near_the_one_amid_talk_of_the_same_comes_first() {
    let fixture = fixture();
    let archive = fixture.open();
    let mut texts_said = vec!["listen listen listen", "enlist enlist enlist too"];
    texts_said.extend(["a quick jump"; 20]);
    texts_said.push("tinsel tinsel tinsel");
    let records = (0..).zip(&texts_said).map(|(minute, text)| record(&minute.to_string(), "ops", "ada", minute, text));
    import(&archive, records).unwrap();
    embed(&archive, &Letters::default());
    assert_eq!(texts(&hits(&by_meaning(&archive), "silent", &Access::LIVE))[0], texts_said[0]);
}

#[test]
fn the_newest_are_embedded_first_and_a_refused_text_holds_up_no_other() {
    let fixture = fixture();
    let archive = fixture.open();
    let numbered: Vec<_> = (0..70).map(|number| format!("remark number {number}")).collect();
    import(&archive, said(&numbered.iter().map(String::as_str).collect::<Vec<_>>()).into_iter().rev()).unwrap();
    let picky = Letters(Some(Box::new(|texts| {
        assert!(!texts.contains(&"remark number 5"));
        if texts.contains(&"remark number 50") { Err(Error::Status { status: 400, kind: None }) } else { Ok(()) }
    })));
    let backlog = embed(&archive, &picky);
    assert_eq!((backlog.embedded, backlog.refused, backlog.remaining()), (63, 1, 6));
    let broken = Letters(Some(Box::new(|_| Err(Error::Status { status: 400, kind: None }))));
    assert!(Backlog::of(&archive).unwrap().embed_batch(&archive, &broken).is_err());
}

#[test]
fn a_vector_outlives_a_replay_but_not_an_edit_a_tombstone_or_a_change_of_model() {
    let mut fixture = fixture();
    let archive = fixture.open();
    let records = said(&["one two three", "four five six", "seven eight nine"]);
    import(&archive, records.clone()).unwrap();
    embed(&archive, &Letters::default());
    // The replay takes over a cache that has not yet saved this edit.
    import(&archive, [edited(&records[0], 9, "quite other words")]).unwrap();
    assert!(archive.replay(true, &|_, _| {}).unwrap().equal);
    assert_eq!(stored(&archive), 2);
    archive.write(|writer| writer.forget(&act(), &[id_of(&archive, "1")], Cause::Manual)).unwrap();
    assert_eq!((stored(&archive), Backlog::of(&archive).unwrap().remaining()), (1, 1));
    drop(archive);
    assert_eq!(stored(&fixture.open()), 1);
    fixture.options.views[1] = Arc::new(VectorsKind { model: "another".into() });
    assert_eq!(stored(&fixture.open()), 0);
}

#[test]
fn what_is_edited_or_forgotten_while_the_model_works_is_not_stored() {
    let fixture = fixture();
    let archive = fixture.open();
    let records = said(&["one two three", "four five six", "seven eight nine"]);
    import(&archive, records.clone()).unwrap();
    let meanwhile = Letters(Some(Box::new(|_| {
        import(&archive, [edited(&records[0], 9, "quite other words")]).unwrap();
        let ids = [id_of(&archive, "1")];
        archive.write(|writer| writer.forget(&act(), &ids, Cause::Manual)).unwrap();
        Ok(())
    })));
    assert_eq!((embed(&archive, &meanwhile).embedded, stored(&archive)), (1, 1));
}

#[test]
fn a_purge_that_comes_while_the_model_works_leaves_no_vector_on_the_disk() {
    let fixture = fixture();
    let archive = fixture.open();
    import(&archive, said(&["abc abc abc", "x y z"])).unwrap();
    let (doomed, (began, has_begun)) = (id_of(&archive, "0"), mpsc::channel());
    let order = Mutex::new(Vec::new());
    let slow = Letters(Some(Box::new(|_| {
        began.send(()).unwrap();
        await_purge(&archive);
        order.lock().unwrap().push("embedded");
        Ok(())
    })));
    std::thread::scope(|scope| {
        scope.spawn(|| embed(&archive, &slow));
        has_begun.recv().unwrap();
        archive.purge(&act(), &[doomed], Cause::Manual).unwrap();
        order.lock().unwrap().push("purged");
    });
    assert_eq!(*order.lock().unwrap(), ["embedded", "purged"]);
    let views = opened_views(&fixture.options).unwrap();
    let holds = |vector: Vec<u8>| views.iter().any(|folder| folder.view == "vectors" && folder.holds(&vector));
    assert!(holds([&[0; 23][..], &[127; 3]].concat()) && !holds([&[127; 3][..], &[0; 23]].concat()));
}
