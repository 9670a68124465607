use serde_json::{Value, json};

use crate::{
    server::running::{Server, each, token},
    support::{Annals, said},
};

fn archive() -> Annals {
    let annals = Annals::with(&[
        said("1", "ops", "Ada Park", 1, "raptor valuation"),
        said("2", "ops", "Bo", 2, "raptor and ljm"),
        said("3", "board", "Bo", 3, "ljm manipulated it"),
        said("4", "ops", "Ada Park", 4, "raptors are birds"),
    ]);
    let scan = "From: bo@example.com\nSubject: see the scan\nContent-Type: image/png; name=scan.png\n\nPNG\n";
    annals.one(&["import", &annals.file("scan.eml", scan)]);
    annals
}

fn hits(counted: &Value) -> Value {
    counted["terms"].as_array().unwrap().iter().map(|it| json!([it["term"], it["hits"], it["unique"]])).collect()
}

#[test]
fn a_count_says_what_could_not_be_searched_and_a_hidden_one_is_audited() {
    let annals = archive();
    let count = |arguments: &[&str]| {
        let counted = annals.one(&[&["count"], arguments].concat());
        [&counted["messages"], &counted["unsearchable"]].map(|number| number.as_u64().unwrap())
    };
    assert_eq!(count(&[]), [5, 1]);
    assert_eq!(count(&["--where", "raptor OR ljm"]), [3, 1]);
    assert_eq!(count(&["--where", "NOT scan"]), [4, 1]);
    assert_eq!(count(&["--where", "raptor*", "--person", "Ada Park"]), [2, 0]);

    annals.one(&["forget", &annals.id("1"), "--reason", "r"]);
    assert_eq!(count(&["--where", "raptor"]), [1, 1]);
    assert_eq!(count(&["--where", "raptor", "--include-hidden", "--reason", "for counsel"]), [2, 1]);
    assert!(json!(annals.all(&["audit", "list"])).to_string().contains("for counsel"));
}

#[test]
fn a_list_of_terms_is_read_however_it_was_saved_and_a_bad_line_is_named() {
    let annals = archive();
    let list = "\u{feff}raptor\r\n\r\nljm \r\nmanipulat*\r\n";
    for bytes in [list.as_bytes().to_vec(), list.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let counted = annals.one(&["count", "--terms", &annals.file("terms.txt", bytes)]);
        assert_eq!(hits(&counted), json!([["raptor", 2, 1], ["ljm", 2, 0], ["manipulat*", 1, 0]]));
        assert_eq!([&counted["messages"], &counted["any_term"]], [5, 3]);
    }
    let ansi = annals.file("terms.txt", b"r\xe9sum\xe9\r\x93raptor valuation\x94\r");
    let counted = annals.one(&["count", "--terms", &ansi]);
    assert_eq!(hits(&counted), json!([["résumé", 0, 0], ["“raptor valuation”", 1, 1]]));
    for (list, saying) in [
        ("raptor\n\n  ljm or x", "line 3, column 7"),
        ("raptor\nfrom:nobody", "line 2, no person"),
        ("\n", "no term"),
        (&"a\n".repeat(1001), "1,000 terms"),
    ] {
        annals.run(&["count", "--terms", &annals.file("terms.txt", list)]).fails(2, saying);
    }
}

#[test]
fn the_api_counts_and_pages_within_a_scope() {
    let annals = archive();
    let scoped = token(&annals, "reader", &["--conversation", "ops"]);
    let server = Server::start(&annals);
    let reader = server.caller(&scoped);
    let counted = reader.get("/api/v1/count?where=raptor*+OR+ljm&term=ljm&term=raptor").ok();
    assert_eq!((&counted["messages"], hits(&counted)), (&json!(3), json!([["ljm", 1, 0], ["raptor", 2, 1]])));
    reader.get("/api/v1/count?where=raptor+OR").fails(400, "column");
    reader.get("/api/v1/count?term=in:board").fails(400, "no conversation");
    assert_eq!(each(&reader.get("/api/v1/messages?where=ljm+OR+birds").ok()["results"], "origin_id"), ["2", "4"]);

    let page = |offset| reader.get(&format!("/api/v1/search?q=raptor*&limit=2&offset={offset}")).ok();
    let mut found = [0, 2].map(|offset| each(&page(offset)["results"], "origin_id")).concat();
    found.sort();
    assert_eq!((found.concat().as_str(), &page(9)["total"]), ("124", &json!(3)));
}

#[test]
fn a_search_is_exact_if_it_can_be_and_otherwise_says_why_not() {
    let annals = archive();
    let search = |query| {
        let ran = annals.json(&["search", query]).exits(0);
        let mut found = each(&json!(ran.objects()), "origin_id");
        found.sort();
        (found.concat(), ran.stderr)
    };
    assert_eq!(search("raptor from:ada"), ("1".into(), String::new()));
    assert_eq!(search("raptor valuation"), ("124".into(), String::new()));
    for (query, expected, why) in [
        ("(valuation AND birds", "14", "at column 1"),
        ("valuation from:nobody", "1", "no person"),
        ("what about the raptors from:ada", "14", "it is a question"),
        ("any raptors? from:ada", "14", "it is a question"),
    ] {
        let (found, told) = search(query);
        assert!(
            found == expected && told.contains("searched as text") && told.contains(why),
            "{query}: {found} {told}"
        );
    }
}
