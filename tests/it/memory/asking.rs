use serde_json::{Value, json};

use super::{Agent, archive};
use crate::{scanner::scan, support::text};

#[test]
fn ask_gives_a_note_as_a_note_to_those_who_may_read_it_and_saves_none() {
    let annals = archive();
    let (author, peer) = (Agent::new(&annals, "author", &[]), Agent::new(&annals, "peer", &[]));
    let outsider = Agent::new(&annals, "outsider", &["--conversation", "ops"]);
    let shared = author.remember("When the runner hangs on deploy, clear the wombat cache", &["--shared"]);
    let private = author.remember("The staging token is kept in the quokka vault", &[]);
    let (hangs, token) = ("What if the runner hangs on deploy?", "Where is the staging token kept?");

    let answer = peer.one(&["ask", hangs]);
    assert_eq!((&answer["notes"][0]["id"], &answer["citations"]), (&json!(shared), &json!([annals.id("1")])));
    assert!(text(&answer["answer"]).contains("An agent's note: “When the runner hangs"));
    let answer = author.one(&["ask", token]);
    assert_eq!((&answer["found"], &answer["notes"][0]["id"]), (&json!(true), &json!(private)));
    assert_eq!(answer["notes"].as_array().unwrap().len(), 1);

    let lacks_notes = |answer: Value| !["wombat", "quokka"].iter().any(|word| answer.to_string().contains(word));
    assert!(lacks_notes(peer.one(&["ask", token])) && lacks_notes(annals.one(&["ask", token])));
    assert!(lacks_notes(outsider.one(&["ask", hangs])));
    assert!(lacks_notes(peer.one(&["ask", hangs, "--conversation", "ops"])));
    assert!(!lacks_notes(annals.one(&["ask", hangs])));
    let saved = annals.one(&["ask", hangs, "--save"]);
    assert!(saved["saved"].is_object() && lacks_notes(saved));
    annals.one(&["purge", &shared, "--reason", "wrong"]);
    assert!(lacks_notes(peer.one(&["ask", hangs])) && scan(&annals, "wombat").is_empty());
}
