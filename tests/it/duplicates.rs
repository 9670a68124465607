//! Messages that say the same are one result of a search, and nothing else joins them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    ranking::{forwarding, mailbox, order},
    server::{
        console::Browser,
        mcp,
        running::{Server, token},
    },
    support::{Annals, said, text},
};

const NOTICE: &str =
    "The kiln in the east hall is booked for Tuesday, and each firing will cost 1.50 a kilogram from now on.";

fn counts(results: &[Value]) -> Vec<u64> {
    results.iter().map(|hit| hit["duplicates"]["count"].as_u64().unwrap_or(0)).collect()
}

#[test]
fn a_search_counts_the_duplicates_that_the_reader_may_see_and_a_selection_keeps_them_all() {
    let annals = Annals::with(&[
        said("1", "ops", "Ada", 1, NOTICE),
        said("2", "ops", "Bo", 3, &NOTICE.to_uppercase().replace(' ', "\n ")),
        said("3", "board", "Cy", 5, NOTICE),
        said("4", "ops", "Di", 7, NOTICE),
    ]);
    annals.one(&["forget", &annals.id("4"), "--reason", "test"]);
    let found = annals.one(&["search", "kiln"]);
    assert_eq!(found["duplicates"], json!({"count": 2, "ids": [annals.id("2"), annals.id("1")]}));
    assert!(annals.run(&["search", "kiln"]).stdout.contains("(+2 duplicates)"));
    assert_eq!(counts(&annals.all(&["search", "kiln", "--as-of", "2026-03-03"])), [1]);
    assert_eq!(counts(&annals.all(&["search", "kiln", "--person", "Ada"])), [0]);
    assert_eq!(counts(&annals.all(&["search", "kiln AND hall"])), [0; 3]);
    assert_eq!(counts(&annals.all(&["search", "kiln", "--include-hidden", "--reason", "test"])), [0; 4]);
    assert_eq!(counts(&annals.all(&["list", "--where", "kiln"])), [0; 3]);

    let server = Server::start(&annals);
    let token = token(&annals, "reader", &["--conversation", "ops"]);
    let (caller, seen) = (server.caller(&token), json!({"count": 1, "ids": [annals.id("1")]}));
    let by_mcp = mcp::call(&caller, "search", json!({"query": "kiln"}))["structuredContent"].take();
    for found in [caller.get("/api/v1/search?q=kiln&limit=1").ok(), by_mcp] {
        assert!(found["results"][0]["duplicates"] == seen && found["total"] == 2, "{found}");
        assert!(found["next_offset"].is_null(), "{found}");
    }
    let page = Browser::signed_in(&server, &token).get("search?q=kiln").send().unwrap().text().unwrap();
    assert!(page.contains("<summary>1 duplicate</summary>") && !page.contains(">Next<"), "{page}");
}

#[test]
fn another_figure_date_or_negation_is_no_duplicate_and_nor_is_a_short_answer() {
    let changes = [("1.50", "150"), ("1.50", "-1.50"), ("Tuesday", "Friday"), ("is booked", "is not booked")];
    let mut texts = Vec::from(changes.map(|(old, new)| NOTICE.replace(old, new)));
    texts.extend([NOTICE, "yes, the kiln", "yes, the kiln"].map(String::from));
    let mut records = Vec::from_iter((1..).zip(&texts).map(|(day, it)| said(&day.to_string(), "ops", "Ada", day, it)));
    records.extend(["Bo", "Cy"].map(|who| said(who, "ops", who, 20, "I agree that we should buy the second kiln now")));
    assert_eq!(counts(&Annals::with(&records).all(&["search", "kiln"])), [0; 9]);
}

#[test]
fn a_forward_is_a_duplicate_unless_it_adds_something() {
    let forward = forwarding("Firing", NOTICE);
    let annals = mailbox(&[
        ("first", "Subject: Firing", NOTICE),
        ("greeted", "Subject: Firing", &format!("Dear Bo Lind,\n\n{NOTICE}")),
        ("bare", "Subject: Fwd: Firing\nFrom: bo@example.com", &format!("FYI\n\n{forward}")),
        ("remark", "Subject: Fwd: Firing\nFrom: bo@example.com", &format!("Too much.\n\n{forward}")),
        ("retitled", "Subject: Firing cancelled", NOTICE),
        ("bo", "Subject: Re: Firing\nFrom: bo@example.com", &format!("yes\n\n> {NOTICE}")),
        ("cy", "Subject: Re: Firing\nFrom: cy@example.com", &format!("yes\n\n> {NOTICE}")),
    ]);
    let shown = BTreeSet::from_iter(order(&annals, "kiln"));
    assert_eq!(Vec::from_iter(shown), ["bo", "cy", "first", "remark", "retitled"]);
    assert_eq!(counts(&annals.all(&["search", "kiln"])).iter().sum::<u64>(), 2);
}

#[test]
fn pages_show_or_name_each_match_once() {
    // More texts than are scored twice, and more copies of one than there are seeds.
    let texts = (0..300)
        .map(|number| if number < 90 { 0 } else { number % 70 })
        .map(|times| format!("{NOTICE}{}", " Room 5.".repeat(times)));
    let records = (0..).zip(texts).map(|(number, it)| said(&number.to_string(), "ops", "Ada", 1 + number % 28, &it));
    let annals = Annals::with(&Vec::from_iter(records));
    let server = Server::start(&annals);
    let caller = server.caller(&token(&annals, "reader", &[]));
    for query in ["kiln", "when+is+the+kiln+booked"] {
        let (mut results, mut next) = (Vec::new(), Some(0));
        while let Some(offset) = next {
            let page = caller.get(&format!("/api/v1/search?q={query}&limit=9&offset={offset}")).ok();
            results.extend(page["results"].as_array().unwrap().clone());
            next = page["next_offset"].as_u64();
        }
        let named =
            results.iter().flat_map(|hit| hit["duplicates"]["ids"].as_array().unwrap().iter().chain([&hit["id"]]));
        let named = Vec::from_iter(named.map(text));
        assert_eq!((results.len(), named.len(), BTreeSet::from_iter(&named).len()), (70, 300, 300));
        assert_eq!(json!(results), caller.get(&format!("/api/v1/search?q={query}&limit=100")).ok()["results"]);
    }
}

#[test]
fn a_circular_is_shown_once_whoever_it_names_unless_a_figure_or_a_negation_differs() {
    let sentence = |number: usize| {
        let word = |place: usize| {
            ["glaze", "shelf", "clay", "wheel", "apron", "slip", "cone"][number / 7usize.pow(place as u32) % 7]
        };
        format!("Keep the {} by the {} and the {}.", word(0), word(1), word(2))
    };
    let body = Vec::from_iter((0..200).map(sentence)).join(" ");
    let to = |name: &str, notice: &str| format!("For {name}. {notice} {body}\n\nThis was sent to {name}@example.com.");
    let readers = ["ada", "bo", "cy", "di", "eve", "flo", "gus", "hal", "ida", "jo"];
    let mut texts = Vec::from(readers.map(|name| (name, to(name, NOTICE))));
    texts.push(("dearer", to("ada", &NOTICE.replace("1.50", "2.50"))));
    texts.push(("denied", to("ada", &NOTICE.replace("is booked", "is not booked"))));
    let annals = mailbox(&Vec::from_iter(texts.iter().map(|(id, it)| (*id, "Subject: Firing", it.as_str()))));
    let found = annals.all(&["search", "kiln"]);
    let alone = |id: &str| found.iter().any(|hit| hit["id"] == annals.id(id) && hit["duplicates"].is_null());
    assert!(counts(&found).into_iter().max() >= Some(7) && alone("dearer") && alone("denied"), "{:?}", counts(&found));
}
