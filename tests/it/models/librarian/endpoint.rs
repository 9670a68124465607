use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use annals_inference::testing::{Double, Reply};
use serde_json::json;

use super::{CHOSEN, REVERSED, careful, page, talk, with_endpoint};
use crate::{
    models::use_model,
    server::running::{Server, until},
    support::{Annals, said, text},
};

#[test]
fn readings_replace_the_rules_and_a_replay_needs_no_model() {
    let (annals, model) = with_endpoint("");
    annals.one(&["compile"]);
    assert!(page(&annals, "decisions/decisions").contains("biscuits"));
    let ran = annals.json(&["librarian", "run"]).exits(0);
    assert!(ran.stderr.contains("To read: 3 threads with 5 messages"), "the cost comes first");
    let report = &ran.object()["report"];
    assert_eq!([&report["readings"], &report["findings"], &report["unread"]], [3, 4, 0]);
    let sent = Vec::from_iter(model.requests().iter().map(|request| request.material().to_owned()));
    assert!(sent[0].contains("biscuits") && sent[2].contains(CHOSEN), "the newest is first");
    assert!(!sent.concat().contains("zebrax") && !sent.concat().contains("plantqz"), "no private or model's words");

    let decisions = page(&annals, "decisions/decisions");
    assert!(!decisions.contains("biscuits") && decisions.contains("- *Model:* The kiln logs move to Quillon"));
    assert!(decisions.contains(&format!("**Superseded:** “{CHOSEN}”")), "{decisions}");
    let topic = page(&annals, "Zorvex");
    let opening = topic.split("## In the archive").next().unwrap();
    assert!(opening.contains("## What it is\n\n- *Model:* Zorvex stores") && opening.contains(REVERSED), "{topic}");
    assert!(!opening.contains(CHOSEN));
    assert!(page(&annals, "Ada").split("## In the archive").next().unwrap().contains("Ada is moving the kiln logs"));

    let before = annals.files("wiki");
    annals.one(&["replay"]);
    annals.assert_sound();
    assert_eq!(annals.one(&["lint", "--all"])["faults"], 0);
    assert_eq!(annals.one(&["librarian", "run"])["report"]["readings"], 0);
    assert!(annals.files("wiki") == before && model.requests().len() == 3);
}

#[test]
fn a_run_stops_at_its_budget_and_the_next_goes_on() {
    let (annals, model) = with_endpoint("price = { input = 1000000.0, output = 0.0 }");
    let planned = annals.one(&["librarian", "run", "--dry-run"]);
    assert_eq!(planned["cost"].as_f64(), planned["report"]["usage"]["input_tokens"].as_f64());
    assert!(model.requests().is_empty());
    let usage = &planned["report"]["usage"];
    let one = (usage["input_tokens"].as_u64().unwrap() + usage["output_tokens"].as_u64().unwrap()) / 3;
    let first = &annals.one(&["librarian", "run", "--budget", &one.to_string()])["report"];
    assert!(first["readings"] == 1 && text(&first["stopped"]).contains("budget"), "{first}");
    assert_eq!(annals.one(&["librarian", "run"])["report"]["readings"], 2);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_thread_is_read_once_it_is_quiet_and_again_whole_when_it_changes() {
    let (annals, model) = with_endpoint("");
    annals.one(&["librarian", "run"]);
    let mut now = said("now", "ops", "Bo", 1, "Anyone seen the glaze bucket?");
    now["sent_at"] = jiff::Timestamp::now().to_string().into();
    let mut edit = said("joke", "ops", "Cy", 16, "Decision: no biscuits after all.");
    edit["edited_at"] = "2026-03-16T13:00:00Z".into();
    let late = said("late", "ops", "Di", 9, "I will copy them over.");
    annals.one(&["import", &annals.lines("more.jsonl", &[now, edit, late])]);
    let report = &annals.one(&["librarian", "run"])["report"];
    assert_eq!([&report["readings"], &report["messages"], &report["unread"]], [2, 4, 1]);
    assert!(!model.requests().iter().any(|request| request.material().contains("bucket")));
    assert_eq!(page(&annals, "decisions/decisions").matches("move to Quillon").count(), 1);
    annals.assert_sound();
}

#[test]
fn a_long_thread_is_read_in_parts_and_a_late_reply_with_what_it_answers() {
    let mut records = vec![said("0", "ops", "Ada", 1, "Which glaze suits the tall vases?")];
    for number in 1..=250 {
        records.push(said(&number.to_string(), "ops", "Bo", 2, &format!("Trial {number} came out speckled.")));
        records[number]["reply_to"] = "0".into();
    }
    records.push(json!({"id": "late", "conversation": "ops", "author": "Cy", "sent_at": "2026-07-01T12:00:00Z", "text": "Celadon, in the end.", "reply_to": "0"}));
    let (annals, model) = (Annals::with(&records), Double::start(|request, _| Reply::saying(careful(request))));
    use_model(&annals, &model.url(), "input_tokens_max = 4000");
    let report = &annals.one(&["librarian", "run"])["report"];
    assert_eq!([&report["messages"], &report["unread"], &report["failed"]], [252, 0, 0]);
    assert!(model.requests().len() > 5 && model.requests().iter().all(|it| it.material().contains("tall vases")));
    let before = model.requests().len();
    annals.one(&["forget", &annals.id("100"), "--keep-copies", "--reason", "by mistake"]);
    assert_eq!(annals.one(&["librarian", "run"])["report"]["unread"], 0);
    assert!(model.requests().len() - before <= 3, "only its part, and the one that had it for context");
}

#[test]
fn a_reply_that_fails_twice_leaves_the_rules_and_is_put_off() {
    static IS_CAREFUL: AtomicBool = AtomicBool::new(false);
    let model = Double::start(|request, _| {
        let mut reading = careful(request);
        if !IS_CAREFUL.load(SeqCst) {
            let invented = json!({"text": "The firm is sold, plantqy.", "evidence": [{"id": "m1", "quotation": "The firm is sold"}]});
            reading["summary"] = json!([invented]);
        }
        Reply::saying(reading)
    });
    let annals = talk();
    use_model(&annals, &model.url(), "");
    let report = &annals.json(&["librarian", "run"]).exits(3).object()["report"];
    let counts = ["readings", "failed", "dropped", "replies", "replies_passed"].map(|name| &report[name]);
    assert_eq!(counts, [2, 1, 2, 6, 0], "what passes is kept where that is most of a reply");
    assert!(model.requests()[1].material().contains("summary[0]: a claim cites a message that was not shown"));
    assert!(annals.wiki().contains("Decision: biscuits") && !annals.wiki().contains("plantqy"));
    assert!(!report.to_string().contains("plantqy"));

    IS_CAREFUL.store(true, SeqCst);
    assert_eq!(annals.one(&["librarian", "run"])["report"]["usage"]["calls"], 0);
    assert_eq!(annals.one(&["librarian", "run", "--again"])["report"]["readings"], 1);
}

#[test]
fn readings_wait_for_review_and_a_rejected_one_is_not_made_again() {
    let (annals, model) = with_endpoint("review = true");
    assert_eq!(annals.one(&["librarian", "run"])["report"]["pending"], 2);
    assert!(!annals.wiki().contains("plantqz"));
    let waiting = annals.all(&["derived", "list", "--pending"]);
    assert_eq!((&waiting[0]["kind"], &waiting[0]["model"]), (&json!("reading"), &json!("small")));
    assert_eq!(waiting[0]["claims"][0]["evidence"][0]["quotation"], REVERSED);
    annals.one(&["derived", "approve", &text(&waiting[0]["id"])]);
    annals.one(&["derived", "reject", &text(&waiting[1]["id"])]);
    assert!(annals.wiki().contains("move to Quillon") && !annals.wiki().contains("go in Zorvex, plantqz"));
    annals.one(&["librarian", "run"]);
    assert_eq!(model.requests().len(), 3);
    annals.one(&["derived", "purge", &text(&waiting[0]["id"]), "--reason", "wrong"]);
    assert!(!annals.wiki().contains("plantqz"));
    annals.assert_sound();
}

#[test]
fn a_schedule_reads_with_what_matters_to_the_team() {
    let (annals, model) = with_endpoint("");
    annals.alone();
    annals.one(&["wiki", "set", &annals.file("main.toml", "name = \"main\"\nfocus = \"Firing faults, above all.\"\n")]);
    assert!(annals.run(&["wiki", "show", "main"]).exits(0).stdout.contains("focus = \"Firing faults"));
    let settings = annals.data.join("annals.toml");
    let scheduled =
        std::fs::read_to_string(&settings).unwrap().replace("# librarian = \"off\"", "librarian = \"1 second\"");
    std::fs::write(settings, scheduled).unwrap();
    let _server = Server::start(&annals);
    until("the threads are read", || annals.all(&["derived", "list"]).len() == 3);
    assert!(text(&model.requests()[0].body["messages"][0]["content"]).ends_with("Firing faults, above all."));
}

#[test]
fn the_example_s_recorded_readings_pass_the_checks() {
    let (annals, example) = (Annals::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../example"));
    annals.one(&["import", &format!("{example}/quillfern-slack")]);
    let file = format!("{example}/readings.jsonl");
    assert_eq!(annals.one(&["librarian", "load", &file])["unmatched"], 0);
    let index = page(&annals, "index");
    assert!(index.contains("A model has read 63 messages, with 0 to go"), "{index}");
    assert!(page(&annals, "Sprout 2").contains("**Superseded:** “Decision: Sprout 2 uses Wi-Fi."));
    assert_eq!(annals.one(&["librarian", "load", &file])["readings"], 0);
    let broken = annals.file("broken.jsonl", "\n{\"model\": \"m\", \"summary\": 3}\n");
    annals.json(&["librarian", "load", &broken]).fails(2, "line 2");
}
