mod catalogue;
mod escaping;
mod files;
mod findings;
mod forgetting;
mod histories;
mod lint;
mod pages;
mod threads;
mod topics;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_archive::{
    Archive,
    testing::{Fixture, act, id_of, opened_views},
};
use annals_compiler::WikiKind;
use annals_proto::{Cause, ConversationId, Record, Visibility};
use pulldown_cmark::{Event, Options, Parser, Tag};

const DAY_MINUTES: i64 = 24 * 60;

/// Text by path.
type Files = BTreeMap<String, String>;

struct Site {
    fixture: Fixture,
    main: PathBuf,
}

impl Site {
    fn new() -> Self {
        let mut fixture = Fixture::new(vec![]);
        let wiki = fixture.folder.path().join("wiki");
        fixture.options.views = vec![Arc::new(WikiKind { root: wiki.clone(), files: true })];
        fixture.options.file_sizes = Default::default();
        Self { fixture, main: wiki.join("main") }
    }

    fn open(&self) -> Archive {
        self.fixture.open()
    }

    fn pages(&self) -> Files {
        files_under(&self.main).into_iter().filter(|(path, _)| path != ".annals").collect()
    }

    /// The one page whose path begins so.
    fn page(&self, start: &str) -> (PathBuf, String) {
        let found: Vec<_> = self.pages().into_iter().filter(|(path, _)| path.starts_with(start)).collect();
        assert_eq!(found.len(), 1, "{start} among {:?}", self.pages().keys());
        (self.main.join(&found[0].0), found[0].1.clone())
    }

    /// In the name or the bytes of any page, or of any file of any view once it is opened.
    fn holds(&self, word: &str) -> bool {
        let files = files_under(self.fixture.folder.path());
        files.iter().any(|(path, text)| path.contains(word) || text.to_lowercase().contains(word))
            || self.view_holds(word.as_bytes())
    }

    fn view_holds(&self, bytes: &[u8]) -> bool {
        opened_views(&self.fixture.options).unwrap().iter().any(|folder| folder.holds(bytes))
    }

    fn view_folder(&self) -> PathBuf {
        let view = self.fixture.options.views_folder.join("wiki");
        view.join(fs::read_to_string(view.join("CURRENT")).unwrap())
    }

    fn delete_views(&self) {
        fs::remove_dir_all(&self.fixture.options.views_folder).unwrap();
    }
}

fn files_under(root: &Path) -> Files {
    let (mut files, mut folders) = (Files::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                let name = path.strip_prefix(root).unwrap().to_str().unwrap().to_owned();
                files.insert(name, String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned());
            }
        }
    }
    files
}

fn reply(parent: &str, record: Record) -> Record {
    Record { parent: parent.into(), ..record }
}

fn forget(archive: &Archive, key: &str) {
    let id = id_of(archive, key);
    archive.write(|writer| writer.forget(&act(), &[id], Cause::Manual)).unwrap();
}

fn set_visibility(archive: &Archive, key: &str, visibility: Visibility) {
    let conversations = archive.reader().unwrap().conversations().unwrap();
    let ids: Vec<ConversationId> = conversations.iter().filter(|info| info.key == key).map(|info| info.id).collect();
    archive.write(|writer| writer.set_visibility(&act(), &ids, visibility)).unwrap();
}

fn equals_replay(archive: &Archive) -> bool {
    let replayed = archive.replay(false, &|_, _| {}).unwrap();
    replayed.views.iter().find(|view| view.name == "wiki").expect("the wiki was compared").equal.unwrap()
}

/// With every extension that GitHub or Obsidian has.
fn parse(page: &str) -> Parser<'_> {
    Parser::new_ext(page, Options::all() - Options::ENABLE_SMART_PUNCTUATION - Options::ENABLE_HEADING_ATTRIBUTES)
}

/// Every link leads to a page and a heading that exist, and every page can be reached from the index.
fn assert_well_linked(pages: &Files) {
    let (mut reached, mut unread) = (BTreeSet::from(["index.md".to_owned()]), vec!["index.md".to_owned()]);
    while let Some(path) = unread.pop() {
        assert!(pages[&path].starts_with("---\ntype: ") && pages[&path].contains("\ntitle: \""), "{path}");
        for event in parse(&pages[&path]) {
            let Event::Start(Tag::Link { dest_url, .. }) = event else { continue };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = match (path.split_once('/'), file.strip_prefix("../")) {
                (Some(_), Some(from_root)) => from_root.to_owned(),
                (Some((folder, _)), None) => format!("{folder}/{file}"),
                (None, _) => file.to_owned(),
            };
            let page = pages.get(&target).unwrap_or_else(|| panic!("{path} links to {dest_url}"));
            assert!(anchor.is_empty() || page.contains(&format!("\n## {anchor}\n")), "{path} links to {dest_url}");
            if reached.insert(target.clone()) {
                unread.push(target);
            }
        }
    }
    assert!(reached.iter().eq(pages.keys()), "orphans among {:?}", pages.keys());
}
