//! What `ask` gives first with no language model, and when it declines.

use serde_json::{Value, json};

use crate::{
    server::running::{Server, add_settings, token},
    support::{Annals, said, text},
};

/// Each in a conversation of its own, a day after the one before.
fn archive_of(texts: &[&str]) -> Annals {
    let record = |(day, words): (u32, &&str)| said(&day.to_string(), &format!("room{day}"), "Ada", day, words);
    Annals::with(&Vec::from_iter((1..).zip(texts).map(record)))
}

fn first(answer: &Value) -> String {
    assert_eq!(answer["found"], true, "{answer}");
    answer["passages"][0]["messages"].as_array().unwrap().iter().map(|message| text(&message["text"])).collect()
}

#[test]
fn a_question_is_declined_with_the_words_that_it_turns_on_and_that_nothing_holds() {
    let annals = archive_of(&[
        "Our leave policy for kiln staff is 25 days.",
        "Glaze orders are exported to Xero every night.",
        "Salesforce was down this morning.",
        "The kiln shelves were replaced, and the new kiln shelves are lighter.",
    ]);
    for (question, missing) in [
        ("What is our parental leave policy?", json!(["parental"])),
        ("Are glaze orders exported to Salesforce every night?", json!(["Salesforce"])),
        ("How much did the new kiln shelves cost?", json!(["cost"])),
        ("How many kiln shelves were replaced?", json!([])),
    ] {
        let answer = annals.one(&["ask", question]);
        assert_eq!((&answer["found"], &answer["missing"]), (&json!(false), &missing), "{question}");
    }
    let printed = annals.run(&["ask", "What is our parental leave policy?"]).exits(0).stdout;
    assert!(printed.starts_with("The archive has no answer to this. Not found in what comes nearest: “parental”."));
    assert!(first(&annals.one(&["ask", "How many days of leave do kiln employees get?"])).contains("25"));
}

#[test]
fn what_an_asker_may_not_read_changes_nothing_in_an_answer() {
    let ask = |hidden: &str| {
        let mut records = vec![said("1", "ops", "Ada", 1, "The kiln leave policy is 25 days for staff.")];
        records.extend((2..28).map(|day| said(&day.to_string(), "board", "Di", day, &format!("{hidden} {day}"))));
        let annals = Annals::with(&records);
        let server = Server::start(&annals);
        let reader = server.caller(&token(&annals, "reader", &["--conversation", "ops"]));
        ["What is the parental leave policy for kiln staff?", "What is the Zorvex leave policy for kiln staff?"].map(
            |question| {
                let answer = reader.operate("ask", json!({ "question": question })).ok();
                (answer["found"].clone(), answer["missing"].clone())
            },
        )
    };
    let answers = ask("parental Zorvex");
    assert_eq!(answers, ask("nothing much"));
    assert_eq!(answers[1], (json!(false), json!(["Zorvex"])));
}

#[test]
fn a_question_about_now_gets_the_newest_first() {
    let mut texts = Vec::from_iter((1..26).map(|room| format!("The next kiln inspection is in bay {room}.")));
    texts.push("Change of plan, everyone, sorry about this: the kiln inspection is in the yard.".into());
    texts.push("Lunch is on the roof.".into());
    let annals = archive_of(&Vec::from_iter(texts.iter().map(String::as_str)));
    for question in ["Where is the next kiln inspection?", "Where is the kiln inspection now?"] {
        assert!(first(&annals.one(&["ask", question])).contains("yard"), "{question}");
    }
}

#[test]
fn a_passage_has_its_reason() {
    let mut dropped = said("2", "ops", "Bo", 1, "Then we drop the cobalt glaze.");
    dropped["reply_to"] = "1".into();
    let filler = "The shelves were swept. ".repeat(60);
    let long = format!("The salt firing is cancelled. {filler} We cancelled the salt firing because the flue cracked.");
    let annals = Annals::with(&[
        said("1", "ops", "Ada", 1, "Half of the batch is scrap, because it crawls above cone six."),
        dropped,
        said("3", "firings", "Cy", 3, &long),
    ]);
    assert!(first(&annals.one(&["ask", "Why did we drop the cobalt glaze?"])).contains("crawls"));
    assert!(first(&annals.one(&["ask", "Why was the salt firing cancelled?"])).contains("flue cracked"));
}

#[test]
fn every_question_that_the_wiki_lists_as_answered_is_answered_with_that_reply() {
    let mut records = vec![said("q", "ops", "Ada", 1, "How long does the bisque firing take in the small kiln?")];
    let replies = [("Bo", "Overnight, so load it before you go home."), ("Ada", "Thanks, that worked.")];
    for (number, (author, words)) in replies.into_iter().enumerate() {
        let mut reply = said(&format!("r{number}"), "ops", author, 1, words);
        (reply["reply_to"], reply["sent_at"]) = ("q".into(), format!("2026-03-01T12:0{}:00Z", number + 1).into());
        records.push(reply);
    }
    let annals = Annals::with(&records);
    let ask = || annals.one(&["ask", "How long does the bisque firing take in the small kiln?"]);
    assert_eq!(ask()["found"], false, "the reply has no figure");
    annals.one(&["compile"]);
    assert!(annals.wiki().contains("**Answer:** “Overnight"));
    assert!(first(&ask()).contains("Overnight"));
}

#[test]
fn near_copies_are_given_once_unless_a_figure_differs() {
    let notice = |end: &str| format!("The glaze store is locked from six each evening, and the key is with {end}");
    let annals = archive_of(&[&notice("reception."), &notice("reception, folks."), &notice("reception until 9.")]);
    let answer = annals.one(&["ask", "When is the glaze store locked?"]);
    assert_eq!(answer["citations"].as_array().unwrap().len(), 2, "{answer}");
}

#[test]
fn a_quotation_neither_ends_nor_begins_at_an_abbreviation() {
    let filler = "The shelves were swept. ".repeat(60);
    let long = format!("{filler} Ask Dr. Okafor about fluxes, e.g. borax or whiting. {filler}");
    let quoted = first(&archive_of(&[&long]).one(&["ask", "borax whiting"]));
    assert!(quoted.contains("Ask Dr. Okafor about fluxes, e.g. borax or whiting."), "{quoted}");
}

#[test]
fn forwarded_words_can_answer_and_are_not_passed_off_as_the_senders() {
    let annals = Annals::new();
    let mail = "From: Bo <bo@example.com>\nDate: 2 Mar 2026 10:00 +0000\nMessage-ID: <1@example.com>\nSubject: Fwd: News\n\n\
        FYI\n\n---------- Forwarded message ---------\nFrom: Cy <cy@example.net>\nSubject: News\n\n\
        The clay delivery arrives on Tuesday.\n";
    annals.one(&["import", &annals.file("news.eml", mail), "--visibility", "open"]);
    let answer = text(&annals.one(&["ask", "When does the clay delivery arrive?"])["answer"]);
    assert!(answer.contains("on Tuesday.” — quoted by Bo"), "{answer}");
    annals.json(&["ask", "When does the clay delivery arrive?", "--save"]).fails(2, "forwarded");
}

#[test]
fn a_reranker_that_cannot_be_loaded_is_reported_and_done_without() {
    let annals = archive_of(&["The kiln fires at dawn."]);
    // A server would read the setting only as it starts, and report to its own log.
    add_settings(annals.alone(), "[reranker]\nfolder = 'nowhere'\n");
    let ran = annals.json(&["ask", "kiln fires"]).exits(0);
    assert!(ran.stderr.contains("answering without the reranker") && first(&ran.object()).contains("dawn"));
}

#[cfg(feature = "embeddings")]
#[test]
#[ignore = "needs the default cross-encoder in the folder that ANNALS_RERANKER_MODEL names"]
fn the_local_reranker_accepts_an_answer_in_other_words() {
    let folder = std::env::var("ANNALS_RERANKER_MODEL").expect("ANNALS_RERANKER_MODEL names a folder");
    let annals = archive_of(&["The kiln is heated with propane.", "Lunch is on the roof."]);
    let found = |question| annals.one(&["ask", question])["found"] == true;
    assert!(!found("Which gas heats the kiln?"));
    add_settings(&annals, &format!("[reranker]\nfolder = '{folder}'\n"));
    assert_eq!(annals.one(&["embed"])["reranker"], folder);
    assert!(found("Which gas heats the kiln?") && !found("Who repaired the chimney of the kiln?"));
}
