use std::fs;

use annals_archive::{
    Archive,
    testing::{import, record},
};
use annals_compiler::compile;

use crate::{Site, equals_replay};

fn compiled_site() -> (Site, Archive) {
    let site = Site::new();
    let archive = site.open();
    import(&archive, [record("1", "ops", "Ada", 0, "Deploy is done"), record("2", "sales", "Bo", 1, "Signed")])
        .unwrap();
    compile(&archive).unwrap();
    (site, archive)
}

#[test]
fn whatever_is_deleted_the_same_bytes_come_back() {
    let (site, archive) = compiled_site();
    drop(archive);
    let before = site.pages();
    for (views, wiki) in [(true, false), (false, true), (true, true)] {
        for by_replay in [false, true] {
            if views {
                site.delete_views();
            }
            if wiki {
                fs::remove_dir_all(site.main.parent().unwrap()).unwrap();
            }
            let archive = site.open();
            if by_replay {
                assert!(archive.replay(true, &|_, _| {}).unwrap().equal);
                assert_eq!(site.pages(), before);
            }
            assert_eq!(compile(&archive).unwrap().edited, [""; 0]);
            assert_eq!(site.pages(), before);
        }
    }
}

#[test]
fn a_page_edited_by_hand_fails_the_check_and_is_replaced() {
    let (site, archive) = compiled_site();
    let before = site.pages();
    let (path, page) = site.page("transcripts/ops-");
    fs::write(&path, page.replace("done", "gone")).unwrap();
    import(&archive, []).unwrap();
    assert!(!equals_replay(&archive), "catching up does not hide it");
    let compiled = compile(&archive).unwrap();
    assert_eq!((compiled.written, compiled.edited.len()), (1, 1));
    assert!(path.ends_with(&compiled.edited[0]) && compiled.to_string().contains("edited by hand"));
    assert_eq!(site.pages(), before);

    fs::remove_file(&path).unwrap();
    fs::write(site.main.join("people/stray.md"), "Mine").unwrap();
    assert!(!equals_replay(&archive));
    let compiled = compile(&archive).unwrap();
    assert_eq!((compiled.written, compiled.removed), (1, 1));
    assert!(equals_replay(&archive));
}

#[test]
fn files_that_are_not_the_wiki_s_are_left_alone() {
    let (site, archive) = compiled_site();
    fs::create_dir(site.main.join(".obsidian")).unwrap();
    for name in [".obsidian/app.json", "My notes.md", "people/.DS_Store"] {
        fs::write(site.main.join(name), "Mine").unwrap();
    }
    let before = site.pages();
    assert!(archive.replay(true, &|_, _| {}).unwrap().equal);
    assert_eq!(compile(&archive).unwrap().removed, 0);
    assert_eq!(site.pages(), before);
}

#[test]
fn a_damaged_ledger_is_made_again() {
    let (site, archive) = compiled_site();
    let mut bytes = fs::read(site.ledger()).unwrap();
    bytes[50] ^= 1;
    fs::write(site.ledger(), bytes).unwrap();
    import(&archive, [record("3", "ops", "Ada", 2, "And verified")]).unwrap();
    assert_eq!(compile(&archive).unwrap().messages, 3);
    assert!(equals_replay(&archive));
}
