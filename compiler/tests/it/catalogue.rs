//! The page index: it answers as the pages would, and forgets when they do.

use std::{fs, path::PathBuf};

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

fn compiled(records: Vec<Record>) -> (Site, Archive, PathBuf) {
    let site = Site::new();
    let archive = site.open();
    import(&archive, records).unwrap();
    compile(&archive).unwrap();
    let catalogue = site.ledger().with_file_name("catalogue");
    (site, archive, catalogue)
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
fn without_it_the_answers_are_the_same_and_a_compile_makes_it_again() {
    let (_site, archive, catalogue) = compiled(talk());
    let (expected, whole) = (answers(&archive), fs::read(&catalogue).unwrap());
    for list in [&expected[0], &expected[1], &expected[2], &expected[3]["backlinks"], &expected[3]["related"]] {
        assert!(!list.as_array().unwrap().is_empty(), "{expected}");
    }
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [Vec::new(), flipped] {
        fs::write(&catalogue, damaged).unwrap();
        assert_eq!(answers(&archive), expected);
        assert!(!equals_replay(&archive));
        compile(&archive).unwrap();
        assert_eq!(fs::read(&catalogue).unwrap(), whole);
    }
}

#[test]
fn a_page_edited_by_hand_is_found_as_it_now_reads_and_the_edit_is_not_stored() {
    let (site, archive, catalogue) = compiled(talk());
    let (path, page) = site.page("people/ada-");
    let name = path.strip_prefix(&site.main).unwrap().to_str().unwrap().to_owned();
    assert!(found(&archive, "antenna").contains(&name));
    fs::write(&path, page.replace("antennas", "zeppelins").replace("title: \"Ada\"", "title: \"Numbat\"")).unwrap();
    assert_eq!(found(&archive, "zeppelin"), [&name[..]]);
    assert!(!found(&archive, "antenna").contains(&name));

    fs::remove_file(&catalogue).unwrap();
    import(&archive, [record("late", "sales", "Bo", 2, "More rye")]).unwrap();
    annals_compiler::catch_up(&archive).unwrap();
    let stored = String::from_utf8_lossy(&fs::read(&catalogue).unwrap()).into_owned();
    assert!(stored.contains("sales") && !stored.contains("Numbat"));
}

#[test]
fn a_purge_leaves_no_title_and_no_hash_of_a_word_in_it() {
    let secret = record("secret", "quokka-room", "Cy", 2, "Decision: we will adopt the wombat.");
    let (_site, archive, catalogue) = compiled([talk(), vec![secret]].concat());
    let traces = [b"quokka".to_vec(), blake3::hash(b"wombat").as_bytes()[..4].to_vec()];
    let holds = |trace: &Vec<u8>| fs::read(&catalogue).unwrap().windows(trace.len()).any(|bytes| bytes == trace);
    assert!(traces.iter().all(holds) && !found(&archive, "wombat").is_empty());
    archive.purge(&act(), &[id_of(&archive, "secret")], Cause::Manual).unwrap();
    assert!(!traces.iter().any(holds) && found(&archive, "wombat").is_empty());
    assert!(equals_replay(&archive));
}
