//! Which message a row of JSON Lines or CSV is, when ids meet.

use serde_json::{Value, json};

use crate::{
    server::running::{Server, token},
    support::{Annals, Ran, counts, said, text},
};

fn with(mut row: Value, field: &str, value: impl Into<Value>) -> Value {
    row[field] = value.into();
    row
}

fn import(annals: &Annals, source: &str, rows: &[Value]) -> Ran {
    annals.json(&["import", &annals.lines("rows.jsonl", rows), "--source", source])
}

/// Each live message as "author: text", with the text of its parent after a `<`.
fn shown(annals: &Annals) -> Vec<String> {
    let all = annals.all(&["list"]);
    let line = |message: &Value| {
        let parent = all.iter().find(|other| other["id"] == message["reply_to"]);
        let parent = parent.map_or(String::new(), |parent| format!(" < {}", text(&parent["text"])));
        format!("{}: {}{parent}", text(&message["author"]["name"]), text(&message["text"]))
    };
    all.iter().map(line).collect()
}

#[test]
fn two_sources_may_use_one_id_and_each_finds_its_own() {
    let annals = Annals::new();
    let first = [said("1", "general", "Ada", 1, "zoo"), with(said("2", "general", "Cy", 2, "yes"), "reply_to", "1")];
    let reply = |id, day, text| with(said(id, "general", "Di", day, text), "reply_to", "1");
    let second = [reply("7", 4, "early"), said("1", "general", "Bo", 3, "wire"), reply("2", 5, "taken")];
    import(&annals, "discord", &first).exits(0);
    assert_eq!(counts(&import(&annals, "mattermost", &second).exits(0).object()), [3, 0, 0, 0, 0]);

    let edit = with(said("1", "general", "Bo", 3, "wire sent"), "edited_at", "2026-03-09T00:00:00Z");
    assert_eq!(counts(&import(&annals, "mattermost", &[edit, reply("8", 6, "late")]).object()), [1, 1, 0, 0, 0]);
    let expected = [
        "Ada: zoo",
        "Cy: yes < zoo",
        "Bo: wire sent",
        "Di: early < wire sent",
        "Di: taken < wire sent",
        "Di: late < wire sent",
    ];
    assert_eq!(shown(&annals), expected);

    let both = [&first[..], &second].concat();
    for source in ["discord", "mattermost", "other"] {
        assert_eq!(counts(&import(&annals, source, &both).exits(0).object()), [0, 0, 5, 0, 0], "{source}");
    }
    annals.one(&["purge", "--person", "Bo", "--reason", "test"]);
    for source in ["mattermost", "other"] {
        assert_eq!(counts(&import(&annals, source, &both).object()), [0, 0, 4, 1, 0], "{source}");
    }
    annals.assert_sound();
}

#[test]
fn a_source_that_contradicts_itself_is_rejected_with_the_place_and_the_reason() {
    let annals = Annals::new();
    let first = import(&annals, "chat", &[said("1", "ops", "Ada", 1, "evidence")]).object();
    let rows =
        [said("2", "ops", "Ada", 1, "fine"), said("1", "ops", "Bo", 1, "hello"), said("1", "ops", "Ada", 2, "x")];
    let file = annals.lines("later.jsonl", &rows);
    for flags in [&["--dry-run"][..], &[]] {
        let summary = annals.json(&[&["import", &file, "--source", "chat"], flags].concat()).exits(3).object();
        assert_eq!(counts(&summary), [1, 0, 0, 0, 2]);
        for (rejection, place, reason) in [(0, "line 2", "another author"), (1, "line 3", "another date")] {
            let rejection = &summary["rejections"][rejection];
            assert!(text(&rejection["file"]).ends_with("later.jsonl") && text(&rejection["reason"]).contains(reason));
            assert_eq!(rejection["place"], place);
        }
    }
    assert_eq!(shown(&annals), ["Ada: evidence", "Ada: fine"]);

    annals.one(&["import", "undo", &text(&first["import"])]);
    import(&annals, "chat", &rows[1..2]).exits(0);
    annals.one(&["import", "redo", &text(&first["import"])]);
    assert_eq!(shown(&annals), ["Ada: evidence", "Ada: fine", "Bo: hello"]);
}

#[test]
fn an_option_corrects_only_what_it_could_have_misread() {
    let annals = Annals::new();
    let import = |date: &str, options: &[&str]| {
        let file = annals.file("rows.csv", format!("id,conversation,author,sent_at,text\n1,ops,Ada,{date} 10:00,hi\n"));
        counts(&annals.json(&[&["import", &file], options].concat()).object())
    };
    assert_eq!(import("03/04/2020", &["--date-order", "dmy", "--timezone", "UTC"]), [1, 0, 0, 0, 0]);
    assert_eq!(import("03/04/2020", &["--date-order", "mdy", "--timezone", "+05:45"]), [0, 1, 0, 0, 0]);
    assert_eq!(import("03/04/2010", &["--date-order", "mdy", "--timezone", "UTC"]), [0, 0, 0, 0, 1]);
    assert_eq!(annals.one(&["list"])["sent_at"], "2020-03-04T04:15:00Z");
}

#[test]
fn a_changed_wording_without_a_time_is_the_later_one() {
    let annals = Annals::new();
    let row = |text| said("1", "ops", "Ada", 1, text);
    let timed = with(row("timed"), "edited_at", "2026-03-02T00:00:00Z");
    for (row, current) in
        [(row("z"), "z"), (row("b"), "b"), (row("z"), "b"), (timed.clone(), "timed"), (row("a"), "a"), (timed, "a")]
    {
        import(&annals, "chat", &[row]).exits(0);
        assert_eq!(annals.texts(&["list"]), [current]);
    }
    annals.assert_sound();
}

#[test]
fn a_poster_cannot_take_another_s_row_or_say_when_its_own_arrived() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "zoo")]);
    let server = Server::start(&annals);
    let poster = server.caller(&token(&annals, "ingest", &[]));
    let before = jiff::Timestamp::now().as_microsecond();
    let own = with(said("1", "ops", "Bo", 2, "money"), "delivered_at", "2010-01-01T00:00:00Z");
    let added = poster.add(&[own, json!({}), said("1", "ops", "Bo", 3, "moved"), json!([])]);
    assert_eq!(counts(&added), [1, 0, 0, 0, 3]);
    assert_eq!([0, 1, 2].map(|index| added["rejections"][index]["line"].clone()), [2, 3, 4]);
    assert!(text(&added["rejections"][1]["reason"]).contains("another date"));
    assert_eq!(shown(&annals), ["Ada: zoo", "Bo: money"]);
    let ids = Vec::from_iter(annals.all(&["list"]).iter().map(|message| text(&message["id"])));
    server.stop();

    let layout = annals_archive::Layout::new(&annals.alone().data);
    let archive = annals_archive::Archive::open(annals_archive::Options::new(layout)).unwrap();
    let reader = archive.reader().unwrap();
    let delivered = |id: &String| reader.row(id.parse().unwrap()).unwrap().unwrap().facts().delivered_at;
    assert!(delivered(&ids[0]).is_none() && delivered(&ids[1]) >= Some(before));
}

#[test]
fn under_a_rule_never_to_record_a_second_source_s_row_still_hears_of_its_edits() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "zoo")]);
    import(&annals, "other", &[said("1", "ops", "Bo", 2, "wire")]).exits(0);
    let policy = "[[rule]]\nname = 'quiet'\nconversations = ['ops']\nnever_record = true\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", policy)]);
    let rows = [said("1", "ops", "Bo", 2, "wire sent"), said("2", "ops", "Ada", 3, "another message")];
    let summary = import(&annals, "other", &rows).exits(0).object();
    assert_eq!([&summary["updated"], &summary["excluded"]], [1, 1]);
    assert_eq!(shown(&annals), ["Ada: zoo", "Bo: wire sent"]);
}
