//! A whole matter on the public Enron sample.

use serde_json::json;

use super::*;
use crate::support::sample;

/// Stretches of a message's own words, before anything that it quotes, too long to recur by chance.
fn passages_of(message: &Value) -> Vec<String> {
    let body = text(&message["text"]);
    let words = Vec::from_iter(body.split("-----").next().unwrap().split_whitespace().take(60));
    words.chunks_exact(12).map(|words| letters(&words.join(" "))).collect()
}

#[test]
#[ignore = "needs the public samples"]
fn a_lawsuit_goes_from_the_hold_to_a_production_that_the_other_side_checks() {
    let annals = Annals::new();
    annals.one(&["import", &sample("email/Edgar427+Team22introtoAI/enron.zip")]);
    // The sample's mails have no attachments, so one that has arrives later.
    let custodians = ["steffes-j", "shapiro-r", "kenneth.lay@enron.com"].map(|name| ["--custodian", name]).concat();
    let opened = act(&annals, &[&["matter", "create", "case"], &custodians[..]].concat());
    assert_eq!(opened["by_custodian"][2], json!({"custodian": "kenneth.lay@enron.com", "messages": 847}));
    let late =
        with_file("late", "ada@example.com", 9, "FERC filing", "It is attached.", ("filing.txt", "An invented filing"));
    receive(&annals, &late.replace("all@example.com", "kenneth.lay@enron.com"));

    let report = within(&annals, &["matter", "search", "first", "--term", "FERC", "--term", "california"]);
    let hits = Vec::from_iter(
        report["custodians"].as_array().unwrap().iter().map(|it| it["terms"][0]["hits"].as_u64().unwrap()),
    );
    assert_eq!(hits, [73, 4, 7]);

    let [rita, sam] = ["rita", "sam"].map(|name| reviewer(&annals, name));
    let outside = text(&annals.all(&["list", "--person", "vkaminski@aol.com"])[0]["id"]);
    run_as(&annals, &rita, &["show", &outside]).fails(1, "there is no message");
    assert_eq!(run_as(&annals, &rita, &["count"]).exits(0).object()["messages"], 1357);
    let of_counsel = "from:@hewm.com OR from:@bracepatt.com";
    std::thread::scope(|scope| {
        scope.spawn(|| {
            run_as(&annals, &rita, &["tag", "add", "responsive", "--where", &text(&report["where"])]).exits(0)
        });
        scope.spawn(|| run_as(&annals, &sam, &["tag", "add", "privileged", "--where", of_counsel]).exits(0));
    });
    let chosen = annals.all(&["list", "--matter", "case", "--where", "tag:responsive NOT tag:privileged"]);
    // One that another mail quotes, so that there is a copy to find.
    let is_quoted = |it: &&Value| {
        let start = passages_of(it).into_iter().next();
        start.is_some_and(|start| {
            chosen.iter().any(|other| other["id"] != it["id"] && letters(&text(&other["text"])).contains(&start))
        })
    };
    run_as(&annals, &sam, &["tag", "add", "privileged", &text(&chosen.iter().find(is_quoted).unwrap()["id"])]).exits(0);
    let masked = chosen.iter().rfind(|it| passages_of(it).len() == 5 && !is_quoted(it)).unwrap();
    let passage = Vec::from_iter(text(&masked["text"]).split_whitespace().skip(20).take(9).map(String::from)).join(" ");
    run_as(&annals, &rita, &["matter", "mask", &text(&masked["id"]), "--text", &passage]).exits(0);
    let progress = within(&annals, &["tag", "list"]);
    assert_eq!(progress["reviewers"]["token:rita"], report["any_term"]);

    let production = ["--where", "tag:responsive", "--proofs", "--recipient", "the other side"];
    produce(&annals, "out", &production).fails(5, "copies of privileged or masked text");
    run_as(&annals, &sam, &["matter", "mask", "--copies"]).exits(0);
    let made = produce(&annals, "out", &production).exits(0).object();
    let (records, all) = (records(&annals, "out"), letters_in(&annals, "out"));
    let count = |treatment: &str| records.iter().filter(|it| it["TREATMENT"] == treatment).count();
    assert_eq!(
        json!([records.len(), count("withheld"), count("masked")]),
        json!([made["documents"], made["withheld"], made["masked_for_export"]])
    );
    assert_eq!(records.len() as u64, report["any_term"].as_u64().unwrap() + 1);
    assert!(count("withheld") > 1 && count("masked") > 1 && records.iter().all(|it| it["CUSTODIAN"] != ""));
    let log = fs::read_to_string(annals.path("out/privilege-log.csv")).unwrap();
    assert_eq!(log.lines().count(), 1 + count("withheld") + count("masked"));
    let secrets = Vec::from_iter(
        annals.all(&["list", "--matter", "case", "--where", "tag:privileged"]).iter().flat_map(passages_of),
    );
    assert!(secrets.len() > 10);
    assert_eq!(Vec::from_iter(secrets.iter().chain([&letters(&passage)]).filter(|it| all.contains(*it))), [""; 0]);

    let (key, outsider) = (text(&annals.one(&["key"])["key"]), Annals::new());
    let checked = outsider.one(&["export", "verify", &annals.path("out"), "--key", &key]);
    assert_eq!(checked["proofs"]["proved"], count("produced") - 1);

    annals.json(&["purge", &text(&masked["id"]), "--keep-copies", "--reason", "r"]).exits(5);
    act(&annals, &["matter", "close", "case"]);
    assert_eq!(run_as(&annals, &rita, &["count"]).exits(0).object()["messages"], 0);
    act(&annals, &["purge", &text(&masked["id"]), "--keep-copies"]);
    let trail = column(&annals.all(&["audit", "list", "--matter", "case"]), "action");
    assert!(
        ["hold_add", "search_save", "token_create", "read", "tag", "review_mask", "export", "hold_release"]
            .iter()
            .all(|it| trail.contains(&it.to_string()))
    );
    annals.assert_sound();
}
