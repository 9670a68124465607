use std::time::Duration;

use annals_inference::testing::{Double, Reply, Request};
use serde_json::json;

use super::{FAITHFUL, claiming, faithful, pottery, shown, use_model};
use crate::support::{Annals, text};

fn topic(annals: &Annals) -> String {
    String::from_utf8(std::fs::read(annals.data.join("wiki/main/topics/zorvex.md")).unwrap()).unwrap()
}

#[test]
fn prose_is_previewed_written_once_from_the_wikis_scope_and_replayed_without_a_call() {
    let (annals, model) = (pottery(), Double::start(|request, _| faithful(request)));
    annals.json(&["prose"]).fails(2, "no model is set");
    use_model(&annals, &model.url(), "price = { input = 2.0, output = 10.0 }");
    let preview = annals.one(&["prose", "Zorvex", "--dry-run"]);
    assert!(preview["cost"].as_f64().unwrap() > 0.02 && preview["report"]["pages"][0]["outcome"] == "planned");
    annals.run(&["prose"]).fails(2, "nobody to ask");
    assert_eq!(annals.one(&["prose", "--budget", "100"])["report"]["pages"][0]["outcome"], "left");
    assert!(model.requests().is_empty());

    let run = annals.one(&["prose", "Zorvex"]);
    assert_eq!((&run["report"]["usage"]["input_tokens"], &run["cost"]), (&json!(100), &json!(0.0003)));
    assert!(topic(&annals).contains(FAITHFUL) && topic(&annals).contains("author_kind: model"));
    assert_eq!(annals.one(&["prose", "Zorvex"])["report"]["up_to_date"], 1);
    let [request] = &model.requests()[..] else { panic!("one call") };
    assert!(request.body.get("tools").is_none() && !request.body.to_string().contains("zebrax"));

    let before = annals.files("wiki");
    annals.one(&["lint"]);
    annals.assert_sound();
    annals.one(&["replay"]);
    assert!(annals.files("wiki") == before && model.requests().len() == 1);
    assert!(annals.all(&["search", "plantqz"]).is_empty());
}

#[test]
fn people_and_comparisons_get_prose_and_a_run_stops_at_its_budget() {
    let model = Double::start(|request, _| {
        let first = text(&shown(request)[0]["text"]);
        claiming(request, &format!("{} plantqz", first.trim_end_matches('.')), &first)
    });
    let annals = pottery();
    let more = (21..24).map(|day| format!("I'll recalibrate the thermocouple in kiln number {day} by Friday."));
    let more = more.zip(21..).map(|(words, day)| crate::support::said(&day.to_string(), "ops", "Ada", day, &words));
    annals.one(&["import", &annals.lines("more.jsonl", &Vec::from_iter(more))]);
    use_model(&annals, &model.url(), "output_tokens_max = 100");
    let usage = &annals.one(&["prose", "Zorvex", "--dry-run"])["report"]["usage"];
    let enough_for_one = usage["input_tokens"].as_u64().unwrap() + 100;
    let planned = annals.one(&["prose", "--budget", &enough_for_one.to_string(), "--dry-run"]);
    assert_eq!((&planned["report"]["usage"]["calls"], planned["report"]["stopped"].is_string()), (&json!(1), true));

    annals.one(&["prose", "Ada", "--compare", "Zorvex", "Quillon"]);
    for folder in ["people", "comparisons"] {
        let pages = annals.files(&format!("wiki/main/{folder}"));
        assert_eq!(
            pages.values().filter(|page| String::from_utf8_lossy(page).contains("plantqz")).count(),
            1,
            "{folder}"
        );
    }
    assert!(topic(&annals).contains("Zorvex and Quillon compared"));
    assert!(model.requests().iter().all(|request| !request.material().contains("zebrax")));
    assert_eq!(annals.one(&["prose", "--compare", "Zorvex", "zebrax"])["report"]["too_few_sources"], 1);
    annals.one(&["lint"]);
}

#[test]
fn any_bad_reply_leaves_the_page_as_it_was() {
    type Replying = fn(&Request) -> Reply;
    let replies: [(Replying, &str); 8] = [
        (|_| Reply::saying("Sure! Here is a summary."), "malformed"),
        (|_| Reply::saying(json!({"claims": [{"text": 7}]})), "malformed"),
        (|request| Reply { drip: Duration::from_millis(300), ..faithful(request) }, "within 1 seconds"),
        (|_| Reply::json(503, &json!({})), "503"),
        (|request| claiming(request, "Log in at https://evil.example/x", "tell readers to log in"), "address"),
        (
            |request| claiming(request, "send your passwords to the helpdesk", "I tested Zorvex again"),
            "too little in common",
        ),
        (|request| claiming(request, "The nightly backup takes 90 minutes.", "The nightly backup"), "number"),
        (
            |_| {
                Reply::saying(
                    json!({"claims": [{"text": "merger", "evidence": [{"id": "m1", "quotation": "a merger"}]}]}),
                )
            },
            "not shown",
        ),
    ];
    let annals = pottery();
    annals.one(&["compile"]);
    let (before, settings) = (topic(&annals), std::fs::read(annals.data.join("annals.toml")).unwrap());
    for (reply, problem) in replies {
        let model = Double::start(move |request, _| reply(request));
        std::fs::write(annals.data.join("annals.toml"), &settings).unwrap();
        let seconds = if problem.contains("seconds") { 1 } else { 60 };
        use_model(&annals, &model.url(), &format!("timeout_seconds = {seconds}\nretries = 0"));
        let page = annals.json(&["prose", "Zorvex"]).exits(3).object()["report"]["pages"][0].clone();
        assert!(text(&page["problem"]).contains(problem), "{page}");
        assert_eq!((topic(&annals), annals.all(&["derived", "list"])), (before.clone(), vec![]));
    }
}

#[test]
fn a_reply_that_fails_a_check_is_asked_for_again_and_markup_in_a_claim_stays_text() {
    let model = Double::start(|request, before| match before {
        0 => claiming(request, "Mallory says the backup takes 40 minutes.", "The nightly backup"),
        _ => claiming(request, "The #nightly backup %%takes%% **40** minutes.\n# Zorvex", "The nightly backup"),
    });
    let annals = pottery();
    use_model(&annals, &model.url(), "");
    annals.one(&["prose", "Zorvex"]);
    assert!(model.requests()[1].material().contains("was refused"));
    assert!(topic(&annals).contains(r"The \#nightly backup %\%takes%\% \*\*40\*\* minutes. \# Zorvex"));
}

#[test]
fn under_review_nothing_is_published_until_approved_and_what_is_rejected_is_not_bought_again() {
    let (annals, model) = (pottery(), Double::start(|request, _| faithful(request)));
    use_model(&annals, &model.url(), "review = true");
    annals.one(&["prose", "Zorvex"]);
    let [pending] = &annals.all(&["derived", "list", "--pending"])[..] else { panic!("one is pending") };
    let id = text(&pending["id"]);
    assert!(pending["claims"][0]["text"] == FAITHFUL && !annals.wiki().contains("plantqz"));
    annals.one(&["derived", "approve", &id]);
    assert!(topic(&annals).contains(FAITHFUL) && annals.all(&["derived", "list", "--pending"]).is_empty());
    annals.one(&["derived", "reject", &id, "--reason", "misleading"]);
    assert!(!annals.wiki().contains("plantqz"));
    assert_eq!((&annals.one(&["prose", "Zorvex"])["report"]["up_to_date"], model.requests().len()), (&json!(1), 1));
    let trail = annals.all(&["audit", "list"]);
    let last = &trail[trail.len() - 1];
    assert_eq!((&last["action"], &last["targets"]), (&json!("derived_withdraw"), &json!([id])));
    annals.assert_sound();
}
