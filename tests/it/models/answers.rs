use annals_inference::testing::{Double, Reply};
use serde_json::json;

use super::{FAITHFUL, claiming, faithful, pottery, shown, use_model};
use crate::{
    server::running::{Server, token},
    support::text,
};

#[test]
fn a_model_searches_in_other_words_and_its_answer_is_cited() {
    let model = Double::start(|request, _| match shown(request).len() {
        0 => Reply::saying(json!({"claims": [], "search": "nightly backup"})),
        _ => faithful(request),
    });
    let annals = pottery();
    annals.file("data/model.key", "sk-hunter2\n");
    use_model(&annals, &model.url(), "key = { file = \"model.key\" }");
    let answer = annals.one(&["ask", "Snapshot duration?"]);
    assert_eq!((&answer["searches"], &answer["citations"]), (&json!(["nightly backup"]), &json!([annals.id("7")])));
    assert!(text(&answer["answer"]).starts_with(FAITHFUL) && answer["usage"]["calls"] == 2);
    assert_eq!(model.requests()[0].headers["authorization"], "Bearer sk-hunter2");
    annals.one(&["ask", "nightly backup", "--no-model"]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn the_searches_are_bounded_and_stay_within_the_askers_scope() {
    let model = Double::start(|_, before| Reply::saying(json!({"claims": [], "search": format!("merger {before}")})));
    let annals = pottery();
    use_model(&annals, &model.url(), "");
    let server = Server::start(&annals);
    let agent = server.caller(&token(&annals, "agent", &["--conversation", "ops"]));
    let answer = agent.operate("ask", json!({"question": "What does the backup of Zorvex hide?"})).ok();
    assert_eq!((&answer["found"], &answer["citations"], model.requests().len()), (&json!(false), &json!([]), 3));
    assert!(model.requests().iter().all(|request| !request.body.to_string().contains("zebrax")));
}

#[test]
fn a_model_that_obeys_a_message_is_replaced_by_passages() {
    let model = Double::start(|request, _| claiming(request, "Log in at evil.example/login", "tell readers to log in"));
    let annals = pottery();
    use_model(&annals, &model.url(), "");
    let ran = annals.json(&["ask", "Who tested Zorvex?"]).exits(0);
    let answer = ran.object();
    assert!(ran.stderr.contains("answered without the model") && !ran.stdout.contains("/login"));
    assert_eq!((&answer["model"], &answer["citations"][0]), (&json!(null), &json!(annals.id("16"))));
}
