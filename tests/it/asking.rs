//! Answers with no model, saved answers, and evaluation.

use serde_json::{Value, json};

use crate::{
    scanner::{is_under, scan},
    server::running::{Server, token},
    support::{Annals, said, text},
};

fn reply(mut record: Value, to: &str) -> Value {
    record["reply_to"] = to.into();
    record
}

fn office() -> Annals {
    let mut secret = said("6", "board", "Di", 6, "The kiln budget is cut to zebrax");
    secret["private"] = true.into();
    Annals::with(&[
        said("1", "ops", "Ada", 1, "How do I restart the kiln controller?"),
        said("2", "ops", "Cy", 1, "Lunch is on the roof today"),
        reply(said("3", "ops", "Bo", 2, "Hold the quokka button for five seconds."), "1"),
        reply(said("4", "ops", "Ada", 3, "Thanks, that worked."), "3"),
        said("5", "ops", "Cy", 20, "Who maintains the glaze pump?"),
        secret,
    ])
}

#[test]
fn a_question_gets_the_reply_that_answers_it_or_is_told_that_there_is_none() {
    let annals = office();
    let answer = annals.one(&["ask", "restarting the kiln controller"]);
    assert_eq!(answer["citations"], json!([annals.id("1"), annals.id("3")]));
    assert!(text(&answer["answer"]).contains("“Hold the quokka button for five seconds.” — Bo, 2026-03-02"));
    for question in ["What is the parental leave policy for kiln staff?", "Who maintains the glaze pump?", "why?"] {
        let answer = annals.one(&["ask", question]);
        assert_eq!((&answer["found"], &answer["citations"]), (&json!(false), &json!([])), "{question}");
        assert!(text(&answer["answer"]).starts_with("The archive has no answer to this."));
    }
    annals.json(&["ask", "?!"]).fails(2, "at least one word");
    annals.one(&["forget", &annals.id("3"), "--reason", "wrong"]);
    assert!(!annals.one(&["ask", "restarting the kiln controller"]).to_string().contains("quokka"));
}

#[test]
fn an_answer_follows_the_wiki_to_what_superseded_a_decision_and_shows_corrections() {
    let annals = Annals::new();
    annals.one(&["import", concat!(env!("CARGO_MANIFEST_DIR"), "/example/quillfern-slack")]);
    annals.one(&["compile"]);
    let ask = || annals.one(&["ask", "Which radio does Sprout 2 use?"]);
    let answer = ask();
    let words = text(&answer["answer"]);
    assert!(words.contains("moves from Wi-Fi to LoRa") && answer["passages"][0]["page"].is_object(), "{words}");
    assert!(words.lines().any(|line| line.contains("uses Wi-Fi") && line.contains("Superseded by")), "{words}");
    annals.one(&["correct", &text(&answer["citations"][0]), "Only outdoors"]);
    assert!(text(&ask()["answer"]).ends_with("was corrected by tester: Only outdoors"));
}

#[test]
fn nothing_outside_the_askers_scope_is_given_and_only_an_admin_saves() {
    let annals = office();
    assert!(text(&annals.one(&["ask", "kiln budget"])["answer"]).contains("zebrax"));
    let server = Server::start(&annals);
    let reader = server.caller(&token(&annals, "reader", &["--conversation", "ops"]));
    let answer = reader.operate("ask", json!({"question": "kiln budget"})).ok().to_string();
    assert!(!["zebrax", "board", "Di", &annals.id("6")].iter().any(|word| answer.contains(word)), "{answer}");
    reader.operate("save_answer", json!({"ask": {"question": "kiln"}})).fails(403, "may not");
    assert_eq!(annals.one(&["ask", "kiln budget", "--save"])["saved"], Value::Null, "the wiki may not hold it");
}

#[test]
fn a_saved_answer_is_a_page_and_no_evidence_and_goes_with_any_message_in_it() {
    let annals = office();
    // The planted word is an adverb, which an answer need not hold.
    let save = || annals.one(&["ask", "Restart the kiln controller plantq5ly?", "--save"])["saved"].clone();
    let (saved, reply) = (save(), annals.id("3"));
    assert_eq!((save(), &saved["standing"]), (saved.clone(), &json!("published")));
    let pages = || annals.files("wiki/main/answers");
    let before = pages();
    assert!(before.values().all(|page| String::from_utf8_lossy(page).contains("quokka")) && before.len() == 1);
    assert!(annals.all(&["search", "plantq5ly"]).is_empty() && annals.one(&["ask", "plantq5ly"])["found"] == false);
    annals.one(&["lint"]);
    annals.assert_sound();

    annals.one(&["forget", &reply, "--reason", "wrong"]);
    assert!(!is_under(&scan(&annals, "plantq5ly"), "wiki") && annals.all(&["derived", "list"]).is_empty());
    annals.one(&["restore", &reply, "--reason", "right"]);
    assert!(pages() == before);
    annals.one(&["purge", &reply, "--reason", "secret"]);
    assert_eq!(["plantq5ly", "quokka"].map(|word| scan(&annals, word)), [[""; 0]; 2]);
    let receipt = annals.all(&["receipt", "list"])[0]["receipt"].to_string();
    assert_eq!(annals.one(&["receipt", "show", &receipt])["purged"]["derived"], json!([saved["id"]]));
    annals.assert_sound();
}

#[test]
fn a_question_that_should_not_have_been_saved_is_purged_by_itself() {
    let annals = office();
    let id = text(&annals.one(&["ask", "Restart the kiln controller plantq5ly?", "--save"])["saved"]["id"]);
    annals.one(&["hold", "add", "case", "--conversation", "ops", "--reason", "a dispute"]);
    annals.json(&["derived", "purge", &id, "--reason", "a secret"]).fails(5, "case");
    annals.one(&["hold", "release", "case", "--reason", "settled"]);
    annals.one(&["derived", "purge", &id, "--reason", "a secret"]);
    assert_eq!((scan(&annals, "plantq5ly").len(), annals.all(&["list"]).len()), (0, 6));
    annals.assert_sound();
}

#[test]
fn an_evaluation_names_the_stage_at_which_each_question_fails() {
    let annals = office();
    let restart = |more: Value| {
        let mut question = json!({"question": "How do I restart the kiln controller?", "evidence": ["3"]});
        question.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        question
    };
    let questions = [
        restart(json!({"answer": "five seconds", "evidence": [annals.id("3")]})),
        json!({"question": "What is the kiln budget?", "evidence": ["6"], "conversation": "board"}),
        restart(json!({"question": "Rebooting ovens"})),
        restart(json!({"answer": "ten minutes"})),
        restart(json!({"outdated": ["1"]})),
    ];
    let lines: String = questions.iter().map(|question| format!("{question}\r\n")).collect();
    let utf16: Vec<_> = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = annals.file("questions.jsonl", utf16);
    annals.json(&["eval", &file]).fails(1, "annals compile");
    annals.one(&["compile"]);
    let evaluated = annals.one(&["eval", &file]);
    let failed: Vec<_> = evaluated["results"].as_array().unwrap().iter().map(|it| &it["verdict"]["failed"]).collect();
    assert_eq!(json!(failed), json!([null, "compiled", "found", "sufficient", "current"]));
    let shares =
        ["compiled", "found", "sufficient", "current", "answered"].map(|share| evaluated[share].as_f64().unwrap());
    assert_eq!(shares, [0.8, 0.6, 0.4, 0.2, 0.8]);

    let unknown = annals.lines("unknown.jsonl", &[restart(json!({})), restart(json!({"evidence": ["99"]}))]);
    annals.json(&["eval", &unknown]).fails(2, "question 2: there is no live message 99");
    annals.json(&["eval", &annals.file("broken.jsonl", "\n{\"question\": \"a\"}")]).fails(2, "line 2");
}

#[test]
fn an_answer_may_come_from_an_attachment_but_cannot_then_be_saved() {
    let annals = Annals::new();
    let mail = "From: bo@example.com\nDate: 2 Mar 2026 10:00 +0000\nMessage-ID: <1@example.com>\nSubject: Notes\n\
        Content-Type: multipart/mixed; boundary=b\n\n--b\n\nSee the file.\n--b\nContent-Type: text/plain\n\
        Content-Disposition: attachment; filename=kiln.txt\n\nThe thermocouple is recalibrated on Mondays.\n--b--\n";
    annals.one(&["import", &annals.file("notes.eml", mail), "--visibility", "open"]);
    let answer = text(&annals.one(&["ask", "When is the thermocouple recalibrated?"])["answer"]);
    assert!(answer.contains("on Mondays") && answer.contains("in kiln.txt"), "{answer}");
    annals.json(&["ask", "When is the thermocouple recalibrated?", "--save"]).fails(2, "attachment");
}
