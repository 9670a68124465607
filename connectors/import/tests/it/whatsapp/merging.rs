use annals_import::{Collected, DateOrder, Options};
use annals_proto::Reading;

use super::{FILE, chat, chat_with, ordered};
use crate::chats::*;

const MARCH: &str = "13/03/2025, 09:00 - Ada: first\n14/03/2025, 21:05 - Bo: ok\n14/03/2025, 21:05 - Bo: ok\n";

#[test]
fn overlapping_exports_merge_while_two_oks_stay_two() {
    let later = chat(
        "14/03/2025, 21:05 - Bo: ok\n14/03/2025, 21:05 - Bo: ok\n14/03/2025, 21:05 - Bo: ok\n15/03/2025, 08:00 - Ada: last",
    );
    assert_eq!(merged(&[&chat(MARCH)]), 3);
    assert_eq!([merged(&[&chat(MARCH), &later]), merged(&[&later, &chat(MARCH)])], [5, 5]);
}

#[test]
fn exports_from_another_kind_of_phone_merge() {
    let text = "[3/14/25, 9:05:07\u{202f}PM] ~\u{202f}Bo: ok\n[3/14/25, 9:05:40\u{202f}PM] ~\u{202f}Bo: ok \u{200e}<This message was edited>";
    assert_eq!(merged(&[&chat(MARCH), &read(&[("WhatsApp Chat - ops/_chat.txt", text)])]), 3);
}

#[test]
fn exports_with_and_without_media_or_with_other_votes_merge() {
    let export = |media: &str, votes: &str| {
        chat(&format!("14/03/2025, 21:05 - Bo: {media}\n14/03/2025, 21:06 - Bo: POLL:\nLunch?\nOPTION: yes ({votes})"))
    };
    let (early, late) =
        (export("<Media omitted>", "1 vote"), export("IMG-20250314-WA0001.jpg (file attached)\nstand", "4 votes"));
    assert_eq!(merged(&[&early, &late]), 2);
}

#[test]
fn the_same_words_in_another_chat_are_another_message() {
    let other = read(&[("WhatsApp Chat with Sales.txt", "14/03/2025, 21:05 - Bo: ok")]);
    assert_eq!(merged(&[&chat(MARCH), &other]), 4);
}

#[test]
fn another_zone_order_or_name_corrects_the_same_messages() {
    // Under the other order, each of these takes the other's date.
    let text = "01/02/2025, 08:00 - Ada: morning\n02/01/2025, 08:00 - Ada: morning";
    let first = chat_with(text, &ordered(DateOrder::Dmy));
    for options in [
        ordered(DateOrder::Mdy),
        Options { date_order: Some(DateOrder::Dmy), ..in_zone("Asia/Tokyo") },
        Options { name: Some("Sales".into()), ..ordered(DateOrder::Dmy) },
    ] {
        let again = chat_with(text, &options);
        assert_eq!(merged(&[&first, &again]), 2);
        for (at, (before, after)) in first.records.iter().zip(&again.records).enumerate() {
            assert_eq!(after.reading(), Reading::Told);
            assert_eq!(before.versions, after.versions);
            assert_ne!((before.sent_at, &before.conversation), (after.sent_at, &after.conversation));
            assert_ne!(after.key, first.records[1 - at].key);
        }
    }
}

#[test]
fn how_the_file_was_saved_changes_nothing() {
    let windows = format!("\u{feff}{}", MARCH.replace('\n', "\r\n\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &utf16] {
        assert_eq!(Collected::from_files(&[(FILE, bytes)], &in_zone("UTC")).unwrap().records, chat(MARCH).records);
    }
}
