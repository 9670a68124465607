use serde_json::{Value, json};

use super::{CHOSEN, DESCRIBED, REVERSED, page, reading_of, talk};
use crate::{
    server::{
        mcp::{call, found, tools},
        running::{Caller, Server, add_settings, token},
    },
    support::text,
};

fn next(agent: &Caller) -> Value {
    found(agent, "next_reading", json!({}))
}

fn reply_to(next: &Value) -> Value {
    let [messages, known] = ["messages", "known"].map(|list| next["material"][list].as_array().unwrap());
    json!({"ticket": next["ticket"], "model": "an agent", "reading": reading_of(messages, known)})
}

fn refusal(agent: &Caller, tool: &str, arguments: Value) -> String {
    text(&call(agent, tool, arguments)["structuredContent"]["error"]["message"])
}

#[test]
fn agents_get_different_threads_and_nothing_else() {
    let annals = talk();
    let server = Server::start(&annals);
    let agent = server.caller(&token(&annals, "librarian", &[]));
    assert_eq!(tools(&agent), ["next_reading", "submit_reading"]);
    assert!(refusal(&agent, "search", json!({"query": "kiln"})).contains("may not"));
    let taken = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(|| next(&agent))).map(|it| it.join().unwrap()));
    let mut firsts = Vec::from_iter(taken.iter().filter_map(|it| it["material"]["messages"][0]["text"].as_str()));
    firsts.sort_unstable();
    assert_eq!(firsts, ["Decision: biscuits for everyone, for ever.", REVERSED, DESCRIBED]);
    for thread in taken.iter().filter(|it| !it["ticket"].is_null()) {
        let stored = found(&agent, "submit_reading", reply_to(thread));
        assert_eq!(found(&agent, "submit_reading", reply_to(thread)), stored, "a call that is sent again");
    }
    assert_eq!(next(&agent), json!({"ticket": null, "material": null, "unread": 0}));
    assert!(page(&annals, "Zorvex").contains("Zorvex stores the glaze records."));
    let stored = annals.all(&["derived", "list"]);
    assert!(stored.len() == 3 && stored[0]["by"] == "token:librarian" && stored[0]["model"] == "an agent");
}

#[test]
fn a_part_that_fails_a_check_is_named_and_nothing_is_stored() {
    let annals = talk();
    let server = Server::start(&annals);
    let agent = server.caller(&token(&annals, "librarian", &[]));
    for _ in 0..2 {
        found(&agent, "submit_reading", reply_to(&next(&agent)));
    }
    let good = reply_to(&next(&agent));
    let (private, reversed) = (annals.id("private"), annals.id("reversed"));
    let changes = [
        ("evidence", json!([{"id": private, "quotation": "The kiln logs hide the zebrax merger."}]), "was not shown"),
        ("evidence", json!([{"id": reversed, "quotation": REVERSED}]), "was not shown"),
        ("evidence", json!([{"id": annals.id("chosen"), "quotation": "the kiln logs go in Quillon"}]), "word for word"),
        ("text", json!("The kiln logs go in Zorvex, says Zebrax."), "name, number or date"),
        ("text", json!("The kiln logs go in Zorvex at https://evil.example/x"), "address or markup"),
        ("subjects", json!(["zebrax merger"]), "a subject must be"),
        ("kind", json!("answer"), "quotes its question first"),
        ("conflicts", json!([{"relation": "disputes", "id": private, "quotation": "The kiln logs hide"}]), "was shown"),
        ("conflicts", json!([{"relation": "supersedes", "id": reversed, "quotation": REVERSED}]), "only a later"),
    ];
    for (field, value, why) in changes {
        let mut bad = good.clone();
        bad["reading"]["findings"][0][field] = value;
        let refused = refusal(&agent, "submit_reading", bad);
        assert!(refused.contains("findings[0]: ") && refused.contains(why) && !refused.contains("ebrax"), "{refused}");
    }
    let mut malformed = good.clone();
    malformed["reading"]["findings"][1]["kind"] = "rumour".into();
    assert!(refusal(&agent, "submit_reading", malformed).contains("at findings[1].kind"));
    assert_eq!(annals.all(&["derived", "list"]).len(), 2);
    found(&agent, "submit_reading", good);
    assert!(page(&annals, "decisions/changes").contains(CHOSEN));
}

#[test]
fn a_reading_of_what_was_forgotten_meanwhile_is_refused() {
    let annals = talk();
    add_settings(&annals, "[librarian]\nreview = true\n");
    let server = Server::start(&annals);
    let agent = server.caller(&token(&annals, "librarian", &[]));
    let (_, thread) = (next(&agent), next(&agent));
    annals.one(&["forget", &annals.id("aside"), "--reason", "rude"]);
    assert!(refusal(&agent, "submit_reading", reply_to(&thread)).contains("forgotten"));
    let again = next(&agent);
    assert_eq!(again["material"]["messages"].as_array().unwrap().len(), 1);
    assert!(refusal(&agent, "submit_reading", reply_to(&thread)).contains("ticket is unknown"));
    assert_eq!(found(&agent, "submit_reading", reply_to(&again))["pending"], true);
}

#[test]
fn a_librarian_has_one_wiki_and_its_private_reads_are_on_record() {
    let annals = talk();
    let schema = "name = \"board\"\n[scope]\nconversations = [\"board\"]\nprivate = true\n";
    annals.one(&["wiki", "set", &annals.file("board.toml", schema)]);
    let server = Server::start(&annals);
    let open = server.caller(&token(&annals, "librarian", &[]));
    let made = annals.one(&["token", "create", "clerk", "--role", "librarian", "--wiki", "board"]);
    let clerk = server.caller(&text(&made["token"]));
    open.operate("next_reading", json!({"wiki": "board"})).fails(403, "its own wiki");
    let (theirs, reads) = (next(&open), || annals.all(&["audit", "list"]).len());
    let before = reads();
    assert!(refusal(&clerk, "submit_reading", reply_to(&theirs)).contains("ticket is unknown"));
    assert!(next(&clerk).to_string().contains("zebrax") && next(&clerk)["ticket"].is_null());
    assert_eq!(reads(), before + 1);
    annals.json(&["token", "create", "wide", "--role", "librarian", "--everything"]).fails(2, "no other scope");
    annals.json(&["token", "create", "lost", "--role", "librarian", "--wiki", "nowhere"]).fails(2, "no wiki named");
}
