use annals_import::Format;
use annals_proto::Visibility;

use super::*;
use crate::packing::{refusal_of, rejections};

const DAY: &str = r#"[{"type": "message", "user": "U1", "text": "hi", "ts": "1700000000.000100"}]"#;

fn places(found: &Collected) -> Vec<(&str, &str, Visibility)> {
    let all = found.records.iter().map(|record| record.conversation.as_ref().unwrap());
    all.map(|it| (&*it.key, &*it.name, it.visibility())).collect()
}

#[test]
fn a_standard_export_gives_the_apis_keys_and_its_profiles() {
    let extras = [("ops/canvas_in_the_conversation.json", r#"[{"id": "F1"}]"#), ("integration_logs.json", "[]")];
    let found = Collected::from_files(&[export(DAY), files(&extras)].concat(), &utc()).unwrap();
    let record = &found.records[0];
    assert_eq!((&*record.key, record.sent_at), ("C1/1700000000.000100", Some(1_700_000_000_000_100)));
    let people: Vec<_> = found.people.iter().map(|it| (&*it.name, &*it.address, it.address_verified)).collect();
    assert_eq!(people, [("Ada Quill", "ada@example.com", true), ("bo", "", false)]);
    assert_eq!((&*found.conversations[0].topic, found.conversations[0].members.len()), ("Q&A", 2));
    assert!(found.rejections.is_empty() && found.report.passed_over.is_empty() && found.records.len() == 1);
}

#[test]
fn each_list_says_who_may_read_its_conversations() {
    let all = files(&[
        ("users.json", USERS),
        ("channels.json", r#"[{"id": "C1", "name": "café"}, {"id": "C2", "name": "was-open", "is_private": true}]"#),
        ("groups.json", r#"[{"id": "G1", "name": "board"}]"#),
        ("dms.json", r#"[{"id": "D1", "members": ["U2", "U1"]}]"#),
        ("mpims.json", r#"[{"id": "G2", "name": "mpdm-ada--bo-1", "members": ["U1", "U2", "U3"]}]"#),
        ("D1/2023-11-14.json", DAY),
        ("FC:F7:Plan/2023-11-14.json", DAY),
        ("board/2023-11-14.json", DAY),
        ("cafe\u{301}/2023-11-14.json", DAY),
        ("mpdm-ada--bo-1/2023-11-14.json", DAY),
        ("unlisted/2023-11-14.json", DAY),
        ("was-open/2023-11-14.json", DAY),
    ]);
    let found = Collected::from_files(&all, &utc()).unwrap();
    let expected = [
        ("D1", "Ada Quill, bo", Visibility::Direct),
        ("F7", "comments on Plan", Visibility::Unstated),
        ("G1", "board", Visibility::Private),
        ("C1", "café", Visibility::Open),
        ("G2", "Ada Quill, U3, bo", Visibility::Direct),
        ("#unlisted", "unlisted", Visibility::Unstated),
        ("C2", "was-open", Visibility::Private),
    ];
    assert_eq!(places(&found), expected);
    assert!(found.notices[0].starts_with("unlisted/ is in none of the export's lists"));

    let opened = Collected::from_files(&all, &Options { visibility: Some(Visibility::Open), ..utc() }).unwrap();
    assert_eq!([places(&opened)[2].2, places(&opened)[5].2], [Visibility::Private, Visibility::Open]);
}

#[test]
fn grid_workspaces_share_people_but_not_channel_names() {
    let all = files(&[
        ("org_users.json", USERS),
        ("channels.json", r#"[{"id": "C3", "name": "shared"}]"#),
        ("teams/east/channels.json", r#"[{"id": "C1", "name": "general"}]"#),
        ("teams/east/general/2023-11-14.json", DAY),
        ("teams/west/channels.json", r#"[{"id": "C2", "name": "general"}]"#),
        ("teams/west/general/2023-11-14.json", DAY),
        ("teams/west/shared/2023-11-14.json", DAY),
    ]);
    let found = Collected::from_files(&all, &utc()).unwrap();
    assert_eq!(places(&found).iter().map(|place| place.0).collect::<Vec<_>>(), ["C1", "C2", "C3"]);
    assert!(found.records.iter().all(|record| record.author.as_ref().unwrap().name == "Ada Quill"));
}

#[test]
fn a_channels_folder_alone_asks_for_the_whole_export() {
    assert!(refusal_of("ops/2023-11-14.json", DAY).contains("only the whole export"));
    let told = Options { format: Some(Format::Slack), ..utc() };
    assert_eq!(places(&Collected::from_files(&[("ops/2023-11-14.json", DAY)], &told).unwrap())[0].1, "ops");
}

#[test]
fn bad_records_and_files_are_named_and_the_rest_goes_in() {
    let day = "[\n{\"text\": \"no time\"},\n7,\n{\"ts\": 1700000000.000100, \"text\": \"cut \\ud83d\"},\n{\"ts\": \"17";
    let found = Collected::from_files(&[export(day), files(&[("ops/2023-11-15.json", "")])].concat(), &utc()).unwrap();
    assert_eq!((found.texts(), &*found.records[0].origin_id), (vec!["cut \u{fffd}"], "1700000000.000100"));
    let expected = [
        "ops/2023-11-14.json, line 2: ts is missing or is not a time",
        "ops/2023-11-14.json, line 3: the record is not a JSON object",
        "ops/2023-11-14.json, after record 1: the file is cut short at line 5",
        "ops/2023-11-15.json, from the start: expected a JSON array",
    ];
    assert_eq!(rejections(&found), expected);
}

#[test]
#[ignore = "needs ANNALS_SAMPLES"]
fn a_real_export_gives_its_count_and_no_token() {
    let samples = std::path::PathBuf::from(std::env::var_os("ANNALS_SAMPLES").expect("ANNALS_SAMPLES is not set"));
    let found = Collected::from_path(samples.join("slack/hfaran+slack-export-viewer/testarchive.zip"), &utc()).unwrap();
    let keys: std::collections::HashSet<_> = found.records.iter().map(|record| &record.key).collect();
    assert_eq!((found.records.len(), keys.len(), found.rejections.len()), (158, 158, 0));
    assert!(found.texts().iter().all(|text| !text.is_empty() && !text.contains("<@")));
    assert!(found.records.iter().all(|record| record.author.is_some() && !stored(record).contains("xoxe")));

    let lines = Collected::from_path(samples.join("bench/preethac+slack-chats/racket.jsonl"), &utc()).unwrap();
    assert_eq!((lines.records.len(), lines.rejections.len()), (22_172, 0));
}
