//! The page index: it answers as the pages would, and forgets when they do.

use std::fs;

use annals_archive::{
    Access, Archive,
    testing::{act, id_of, import, record},
};
use annals_compiler::{compile, reading::with_shelf};
use annals_proto::{Cause, Record};

use crate::{Site, equals_replay};

fn talk() -> Vec<Record> {
    vec![
        record("antenna", "ops", "Ada", 0, "Decision: we will replace the antennas."),
        record("rye", "sales", "Bo", 1, "Decision: we will stop buying rye bread."),
    ]
}

fn compiled(records: Vec<Record>) -> (Site, Archive) {
    let site = Site::new();
    let archive = site.open();
    import(&archive, records).unwrap();
    compile(&archive).unwrap();
    (site, archive)
}

fn found(archive: &Archive, query: &str) -> Vec<String> {
    let hits = with_shelf(archive, &Access::LIVE, None, |shelf| shelf.search(query, 10)).unwrap();
    hits.into_iter().map(|hit| hit.page.path).collect()
}

fn answers(archive: &Archive) -> serde_json::Value {
    let cited = id_of(archive, "antenna");
    let answers = with_shelf(archive, &Access::LIVE, None, |shelf| {
        let pages = shelf.pages(Some("person"), None, "", 10)?;
        Ok(serde_json::json!([shelf.search("antenna", 10)?, shelf.citing(cited)?, pages, shelf.page("ada")?]))
    });
    answers.unwrap()
}

#[test]
fn nothing_that_is_done_to_the_markdown_changes_an_answer() {
    let (site, archive) = compiled(talk());
    let expected = answers(&archive);
    for list in [&expected[0], &expected[1], &expected[2], &expected[3]["backlinks"], &expected[3]["related"]] {
        assert!(!list.as_array().unwrap().is_empty(), "{expected}");
    }
    let (path, page) = site.page("people/ada-");
    fs::write(&path, page.replace("antennas", "zeppelins").replace("title: \"Ada\"", "title: \"Numbat\"")).unwrap();
    assert!(found(&archive, "zeppelin").is_empty() && answers(&archive) == expected);
    fs::remove_dir_all(&site.main).unwrap();
    assert_eq!(answers(&archive), expected);
}

#[test]
fn a_purge_leaves_no_title_and_no_hash_of_a_word_in_it() {
    let secret = record("secret", "quokka-room", "Cy", 2, "Decision: we will adopt the wombat.");
    let (site, archive) = compiled([talk(), vec![secret]].concat());
    let traces = [b"quokka".to_vec(), blake3::hash(b"wombat").as_bytes()[..4].to_vec()];
    let holds = |trace: &Vec<u8>| site.view_holds(trace);
    assert!(traces.iter().all(holds) && !found(&archive, "wombat").is_empty());
    archive.purge(&act(), &[id_of(&archive, "secret")], Cause::Manual).unwrap();
    assert!(!traces.iter().any(holds) && found(&archive, "wombat").is_empty());
    assert!(equals_replay(&archive));
}
