//! Several wikis, their schemas, who may read them, and corrections.

use std::fs;

use serde_json::{Value, json};

use crate::{
    scanner::scan,
    server::running::{Server, token},
    support::{Annals, said, text},
};

fn private(mut record: Value) -> Value {
    record["private"] = true.into();
    record
}

fn company() -> Annals {
    let annals = Annals::with(&[
        said("1", "firmware", "Ada", 1, "Decision: the watchdog fires after eight seconds."),
        said("2", "firmware", "Bo", 2, "The kumquat antenna passed its test."),
        said("3", "sales", "Cy", 3, "The tangerine contract is signed."),
        private(said("4", "firmware-leads", "Ada", 4, "The persimmon budget is cut.")),
    ]);
    annals.one(&["compile"]);
    annals
}

fn set(annals: &Annals, schema: &str) -> Value {
    annals.one(&["wiki", "set", &annals.file("schema.toml", schema)])
}

fn pages(annals: &Annals, wiki: &str) -> String {
    annals.files(&format!("wiki/{wiki}")).into_values().map(|page| String::from_utf8(page).unwrap()).collect()
}

fn holds(annals: &Annals, wiki: &str) -> [bool; 3] {
    ["kumquat", "tangerine", "persimmon"].map(|word| pages(annals, wiki).contains(word))
}

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/wikis/team.toml");

/// With a folder of Markdown.
fn set_example(annals: &Annals) {
    set(annals, &fs::read_to_string(EXAMPLE).unwrap().replace("# files = true", "files = true"));
}

#[test]
fn each_wiki_has_its_own_scope_and_all_follow_from_the_log() {
    let annals = company();
    assert_eq!(annals.one(&["wiki", "check", EXAMPLE])["private_conversations"], 1);
    assert_eq!(annals.all(&["wiki", "list"]).len(), 1);
    annals.one(&["wiki", "set", EXAMPLE, "--reason", "the team asked"]);
    set(&annals, "name = 'bo'\n[scope]\npeople = ['Bo']\nsources = ['other']");
    assert_eq!(holds(&annals, "main"), [true, true, false]);
    assert!(!annals.data.join("wiki/firmware").exists(), "it includes a private conversation");
    assert!(!annals.all(&["wiki", "search", "persimmon", "--wiki", "firmware"]).is_empty());
    set_example(&annals);
    assert_eq!(holds(&annals, "firmware"), [true, false, true]);
    assert_eq!(holds(&annals, "bo"), [true, false, false]);
    assert!(!pages(&annals, "bo").contains("watchdog"));
    assert!(pages(&annals, "main").contains("`private = true` in the schema includes them"));
    assert_eq!(annals.one(&["compile"])["others"][1]["wiki"], "firmware");
    let entries = annals.all(&["audit", "list"]);
    assert!(entries.iter().any(|entry| entry["action"] == "wiki_set"
        && entry["name"] == "firmware"
        && entry["reason"] == "the team asked"));
    annals.assert_sound();
    assert_eq!(annals.one(&["lint"])["faults"], 0);

    let before = annals.alone().files("wiki");
    ["wiki", "views"].iter().for_each(|folder| fs::remove_dir_all(annals.data.join(folder)).unwrap());
    annals.one(&["replay"]);
    assert_eq!(annals.files("wiki"), before);
    fs::write(annals.data.join("wiki/bo/index.md"), "edited").unwrap();
    annals.json(&["lint"]).exits(4);
}

#[test]
fn forgetting_narrowing_and_removing_reach_every_wiki_before_they_return() {
    let annals = company();
    set_example(&annals);
    annals.one(&["lint"]);
    annals.one(&["purge", &annals.id("2"), "--reason", "test"]);
    assert_eq!(scan(&annals, "kumquat"), [""; 0]);

    set(&annals, "name = 'firmware'\n[scope]\nconversations = ['firmware']");
    assert!(!annals.wiki().contains("persimmon") && pages(&annals, "firmware").contains("watchdog"));

    let settings = annals.data.join("wiki/firmware/.obsidian/app.json");
    fs::create_dir(settings.parent().unwrap()).unwrap();
    fs::write(&settings, "{}").unwrap();
    annals.one(&["wiki", "remove", "firmware"]);
    assert_eq!(pages(&annals, "firmware"), "{}");
    annals.json(&["wiki", "remove", "firmware"]).fails(1, "no wiki of that name");
    annals.json(&["wiki", "remove", "main"]).fails(2, "cannot be removed");
    annals.assert_sound();
}

#[test]
fn a_shown_schema_can_be_set_again_and_keeps_no_erased_name() {
    let annals = company();
    set_example(&annals);
    set(
        &annals,
        "name = 'main'\ntitle = \"It's \\\"ours\\\"\"\n[scope]\npeople = ['Cy']\n[aliases]\n\"a'\\\"b\" = ['c']",
    );
    assert!(text(&annals.one(&["wiki", "show"])["text"]).contains("# Cy"));
    annals.one(&["erase", "--person", "Cy", "--reason", "test"]);
    for wiki in ["firmware", "main"] {
        let shown = text(&annals.one(&["wiki", "show", wiki])["text"]);
        assert!(!shown.contains("Cy"));
        assert_eq!(set(&annals, &shown)["changed"], false, "{shown}");
    }
}

#[test]
fn a_mistake_in_a_schema_is_placed_and_changes_nothing() {
    let annals = company();
    let cases = [
        ("title = 'x'", "line 1: a schema begins with a name"),
        ("name = '../up'", "line 1: `name` names a folder"),
        ("name = 'x'\npages = ['topics']", "line 2: there is no page type `topics`"),
        ("name = 'x'\n[scope]\nconversation = ['sales']", "line 3: there is no key `conversation`"),
        ("name = 'x'\n[scope]\nconversations = []", "line 3: `conversations` is empty"),
        ("name = 'x'\n[scope]\nconversations = [\n'sales',\n'salse']", "line 5: no conversation is called salse"),
        (
            "name = 'x'\n[scope]\nconversations = ['firmware-leads']",
            "line 3: firmware-leads is private; to include it, put `private = true`",
        ),
        ("name = 'x'\n[scope]\npeople = ['Di']", "line 3: no person is called Di"),
        ("name = 'x'\n[scope]\nsources = ['fax']", "line 3: no source or channel is called fax"),
        ("name = 'x'\n[thresholds]\ntopics = -1", "line 3: `topics` takes a whole number"),
        ("name = 'x'\n[tags]\n'two words' = ['a']", "line 3: a tag is"),
        ("name = 'x'\n[aliases]\na = ['c']\nb = ['C']", "line 4: \"C\" cannot stand for both a and b"),
    ];
    for (schema, saying) in cases {
        annals.run(&["wiki", "set", &annals.file("bad.toml", schema)]).fails(2, &format!("bad.toml, {saying}"));
    }
    assert_eq!(annals.all(&["wiki", "list"]).len(), 1);
    let utf16: Vec<_> = "\u{feff}name = 'x'\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(annals.one(&["wiki", "check", &annals.file("windows.toml", utf16)])["new"], true);
}

#[test]
fn a_wiki_exists_only_for_those_who_may_read_all_of_it() {
    let annals = company();
    set_example(&annals);
    set(&annals, "name = 'open-firmware'\n[scope]\nconversations = ['firmware']");
    let (server, id) = (Server::start(annals.alone()), annals.id("1"));
    let reader = server.caller(&token(&annals, "reader", &["--conversation", "firmware"]));
    let wikis = |found: &Value, key: &str| {
        let mut names: Vec<_> = found.as_array().unwrap().iter().map(|item| text(item.pointer(key).unwrap())).collect();
        names.dedup();
        names
    };
    assert_eq!(wikis(&reader.operate("list_wikis", json!({})).ok(), "/name"), ["open-firmware"]);
    let hits = reader.operate("search_pages", json!({"query": "watchdog tangerine persimmon", "limit": 50})).ok();
    assert_eq!(wikis(&hits, "/page/wiki"), ["open-firmware"]);
    assert_eq!(wikis(&reader.operate("show", json!({"id": id})).ok()["pages"], "/wiki"), ["open-firmware"]);
    assert_eq!(wikis(&annals.one(&["show", &id])["pages"], "/wiki"), ["firmware", "main", "open-firmware"]);
    for wiki in ["main", "firmware", "unknown"] {
        reader.operate("list_pages", json!({"wiki": wiki})).fails(404, "no wiki of that name");
        reader.operate("read_page", json!({"wiki": wiki, "page": "index.md"})).fails(404, "no wiki of that name");
        reader
            .operate("search_pages", json!({"wiki": wiki, "query": "a", "limit": 1}))
            .fails(404, "no wiki of that name");
    }
    reader
        .operate("read_page", json!({"wiki": "open-firmware", "page": "../main/index.md"}))
        .fails(404, "no such page");
}

#[test]
fn pages_are_listed_found_and_read_with_their_backlinks() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "Decision: we will replace the antennas.")]);
    annals.json(&["wiki", "read"]).fails(1, "has not been compiled");
    annals.one(&["compile"]);
    let [person] = annals.all(&["wiki", "pages", "--type", "person"]).try_into().unwrap();
    let read = annals.one(&["wiki", "read", "ada"]);
    assert_eq!(read["page"], person);
    assert!(read["backlinks"].as_array().unwrap().iter().any(|page| page["path"] == "index.md"));
    let hits = annals.all(&["wiki", "search", "Which antenna is being replaced?"]);
    assert_eq!(hits[0]["citations"], json!([annals.id("1")]));
    assert!(text(&hits[0]["passages"][0]).contains("replace the antennas"));
    assert!(annals.all(&["wiki", "search", "zeppelin"]).is_empty());
}

#[test]
fn compile_names_an_edited_page_that_it_replaces() {
    let annals = company();
    let index = annals.data.join("wiki/main/index.md");
    let written = fs::read_to_string(&index).unwrap();
    fs::write(&index, format!("{written}\nMy own words.\n")).unwrap();
    assert!(!text(&annals.one(&["wiki", "read"])["text"]).contains("My own words"));
    assert_eq!(annals.json(&["lint"]).exits(4).object()["findings"][0]["check"], "edited_by_hand");
    assert!(fs::read_to_string(&index).unwrap().contains("My own words"), "lint changes nothing");
    assert_eq!(annals.one(&["compile"])["edited"], json!(["index.md"]));
    assert_eq!(fs::read_to_string(&index).unwrap(), written);

    annals.one(&["import", &annals.lines("more.jsonl", &[said("5", "sales", "Cy", 5, "One more thing")])]);
    let advised = annals.one(&["lint"]);
    assert_eq!((&advised["ok"], &advised["findings"][0]["check"]), (&json!(true), &json!("stale")));
}

#[test]
fn a_correction_is_audited_reaches_the_pages_and_goes_with_its_message() {
    let (annals, is_shown) = (company(), |annals: &Annals| annals.wiki().contains("quince"));
    let id = annals.id("1");
    let correction = annals.one(&["correct", &id, "It is ten seconds, says quince", "--reason", "misheard"]);
    assert_eq!(annals.one(&["correct", &id, "It is ten seconds, says quince"]), correction);
    assert!(is_shown(&annals) && correction["by"] == "tester");
    assert_eq!(annals.one(&["show", &id])["correction"], correction);
    let entries: Vec<_> =
        annals.all(&["audit", "list"]).into_iter().filter(|entry| entry["action"] == "correct").collect();
    assert_eq!((entries.len(), &entries[0]["targets"], &entries[0]["reason"]), (1, &json!([id]), &json!("misheard")));
    assert!(scan(&annals, "quince").iter().all(|path| path.starts_with("wiki") || path.starts_with("views/wiki")));
    assert_eq!(annals.one(&["lint"])["faults"], 0);
    annals.assert_sound();

    annals.one(&["forget", &id, "--reason", "test"]);
    assert!(!is_shown(&annals) && annals.all(&["correct", "--list"]).is_empty());
    annals.json(&["correct", &id, "again"]).fails(1, "no live message");
    annals.one(&["restore", &id, "--reason", "test"]);
    assert!(is_shown(&annals));
    annals.one(&["purge", &id, "--reason", "test"]);
    assert_eq!(scan(&annals, "quince"), [""; 0]);
    annals.assert_sound();
}

#[test]
fn lint_names_a_source_that_was_damaged_on_the_disk() {
    // Too irregular to be compressed, so that it is most of the payloads' bytes.
    let noise: String =
        (0..4000_u64).map(|step| format!("{:x} ", step.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32)).collect();
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, &noise), said("2", "ops", "Bo", 2, "Whole")]);
    annals.one(&["compile"]);
    let (id, (name, mut bytes)) = (annals.id("1"), annals.alone().files("payloads").pop_first().unwrap());
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(annals.data.join("payloads").join(name), bytes).unwrap();
    let linted = annals.json(&["lint", "--all"]).exits(4).object();
    assert_eq!(linted["findings"][0]["problem"], format!("{id} is not as it was recorded"));
    let checks: Vec<_> = linted["totals"].as_array().unwrap().iter().map(|total| text(&total["check"])).collect();
    assert_eq!(checks, ["damaged_source", "rebuild_failed"]);
}

#[test]
fn a_topic_s_related_pages_begin_with_those_that_it_names() {
    let annals = Annals::new();
    annals.one(&["import", concat!(env!("CARGO_MANIFEST_DIR"), "/example/quillfern-slack")]);
    set(&annals, "name = 'main'\n[aliases]\nLoRa = ['long range']\ngateway = []\n[tags]\nradio = ['lora']");
    annals.one(&["compile"]);
    let read = annals.one(&["wiki", "read", "long range"]);
    assert_eq!((&read["page"]["title"], &read["tags"]), (&json!("LoRa"), &json!(["radio"])));
    assert!(annals.all(&["wiki", "pages", "--tag", "radio"]).contains(&read["page"]));
    let first = format!("**Related:** [{}]", text(&read["related"][0]["title"]));
    assert!(text(&read["text"]).contains(&first), "{first}");
}
