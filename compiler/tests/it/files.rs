use std::{fs, sync::Arc};

use annals_archive::{
    Access, Archive,
    testing::{import, record},
};
use annals_compiler::{WikiKind, compile, reading::with_shelf};

use crate::{Site, equals_replay};

fn compiled_site() -> (Site, Archive) {
    let site = Site::new();
    let archive = site.open();
    import(&archive, [record("1", "ops", "Ada", 0, "Deploy is done"), record("2", "sales", "Bo", 1, "Signed")])
        .unwrap();
    compile(&archive).unwrap();
    (site, archive)
}

fn served(archive: &Archive, page: &str) -> String {
    with_shelf(archive, &Access::LIVE, None, |shelf| Ok(serde_json::to_string(&shelf.page(page)?).unwrap())).unwrap()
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
fn a_page_edited_by_hand_is_not_served_and_is_replaced() {
    let (site, archive) = compiled_site();
    let before = site.pages();
    let (path, page) = site.page("transcripts/ops-");
    fs::write(&path, page.replace("done", "gone")).unwrap();
    import(&archive, []).unwrap();
    let name = path.strip_prefix(&site.main).unwrap().to_str().unwrap();
    assert!(served(&archive, name).contains("done") && equals_replay(&archive));
    let compiled = compile(&archive).unwrap();
    assert_eq!((compiled.written, compiled.edited.len()), (1, 1));
    assert!(path.ends_with(&compiled.edited[0]) && compiled.to_string().contains("edited by hand"));
    assert_eq!(site.pages(), before);

    fs::remove_file(&path).unwrap();
    assert_eq!(compile(&archive).unwrap().written, 1);
    assert_eq!(site.pages(), before);
}

#[test]
fn files_that_are_not_the_wiki_s_are_left_alone() {
    let (site, archive) = compiled_site();
    fs::create_dir(site.main.join(".obsidian")).unwrap();
    for name in [".obsidian/app.json", "My notes.md", "people/.DS_Store", "people/stray.md", "people/7.tmp"] {
        fs::write(site.main.join(name), "Mine").unwrap();
    }
    let before = site.pages();
    assert!(archive.replay(true, &|_, _| {}).unwrap().equal);
    assert_eq!(compile(&archive).unwrap().removed, 0);
    assert_eq!(site.pages(), before);
}

#[test]
fn a_file_of_someone_else_s_that_has_a_new_page_s_name_is_kept() {
    let (site, archive) = compiled_site();
    let cy = [record("3", "ops", "Cy", 2, "And verified")];
    let (other, other_archive) = compiled_site();
    import(&other_archive, cy.clone()).and_then(|_| compile(&other_archive)).unwrap();
    let path = site.main.join(other.page("people/cy-").0.strip_prefix(&other.main).unwrap());
    fs::write(&path, "Mine").unwrap();
    import(&archive, cy).and_then(|_| compile(&archive)).unwrap();
    assert!(fs::read_to_string(path).unwrap().contains("Cy") && site.pages().values().any(|text| text == "Mine"));
}

#[test]
fn without_a_folder_the_same_pages_are_served_and_only_ours_are_taken_away() {
    let (mut site, archive) = compiled_site();
    let before = served(&archive, "Ada");
    drop(archive);
    fs::write(site.main.join("people/mine.md"), "Mine").unwrap();
    site.fixture.options.views = vec![Arc::new(WikiKind { root: site.main.parent().unwrap().into(), files: false })];
    let archive = site.open();
    assert_eq!(Vec::from_iter(site.pages().into_keys()), ["people/mine.md"]);
    assert!(compile(&archive).unwrap().index.is_none() && site.pages().len() == 1);
    assert_eq!(served(&archive, "Ada"), before);
}

#[test]
fn a_changed_byte_in_any_file_is_noticed_and_the_wiki_made_again() {
    let count = fs::read_dir(compiled_site().0.view_folder()).unwrap().count();
    assert!(count >= 3);
    for nth in 0..count {
        let (site, archive) = compiled_site();
        let (before, folder) = (served(&archive, "Ada"), site.view_folder());
        drop(archive);
        let mut files = Vec::from_iter(fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()));
        files.sort_by_key(|path| fs::metadata(path).unwrap().len());
        let mut bytes = fs::read(&files[nth]).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(&files[nth], bytes).unwrap();
        let archive = site.open();
        archive.mend_views(std::time::Instant::now()).unwrap();
        compile(&archive).unwrap();
        assert!(!folder.exists() && served(&archive, "Ada") == before && equals_replay(&archive));
    }
}
