use annals_import::{DateOrder, Options};
use annals_proto::Reading;

use super::{FILE, chat, chat_with, ordered};
use crate::chats::*;

#[test]
fn every_spelling_of_a_header_gives_the_same_time() {
    let to_the_minute = [
        "3/14/25, 9:05 PM - ",
        "3/14/25, 9:05\u{202f}PM - ",
        "3/14/25, 9:05\u{2009}pm - ",
        "14/03/2025, 21:05 - ",
        "14/03/2025, 21:05 – ",
        "2025-03-14, 9:05 p.m. - ",
        "2025/03/14, 9:05 pm - ",
        "14.03.25, 21:05 - ",
        "14.03.25, 9:05 nachm. - ",
        "14.03.25, 9:05 abends - ",
        "14.03.25 um 21:05 - ",
        "14/3/2025, 9:05 p.\u{a0}m. - ",
        "14/3/2025 9:05 p. m. - ",
        "14/03/2025 9:05 da noite - ",
        "14-03-2025, 09.05 PM - ",
        "14/03/25 21.05 - ",
        "14.3.2025 klo 21.05 - ",
        "14/03/2025 à 21:05 - ",
        "2025-03-14 21 h 05 - ",
        "14.03.25 г., 21:05 ч. - ",
        "14.03.2025 ÖS 9:05 - ",
        "21:05 14/03/2025 - ",
        "2025/3/14 下午9:05 - ",
        "2025/3/14 9:05 下午 - ",
        "2025/3/14 晚上9:05 - ",
        "2025/03/14 午後9:05 - ",
        "2025年3月14日 21:05 - ",
        "2025. 3. 14. 오후 9:05 - ",
        "25. 3. 14. 오후 9:05 - ",
        "۲۰۲۵/۳/۱۴، ۲۱:۰۵ - ",
        "\u{200f}١٤\u{200f}/٣\u{200f}/٢٠٢٥، ٩:٠٥ م - ",
        "१४/३/२५, रात ९:०५ - ",
        "১৪/৩/২৫, ৯:০৫ PM - ",
        "14/3/2568 21:05 - ",
        "14/3/68 21:05 น. - ",
        "\u{feff}\u{200e}14/03/2025, 21:05 - ",
    ];
    let to_the_second = [
        "[3/14/25, 9:05:07 PM] ",
        "[14/03/2025, 9:05:07 p.m.] ",
        "[14.03.25, 21:05:07] ",
        "[\u{200e}14.03.25, 9:05:07\u{202f}PM] ",
        "[2025/3/14 21:05:07] ",
        "[14-03-2025 21.05.07] ",
        "14/03/2025 21:05:07: ",
        "3/14/25, 9:05:07 PM: ",
        "14. 3. 2025. 21:05:07 ",
    ];
    for (headers, time) in [(&to_the_minute[..], "2025-03-14T21:05:00Z"), (&to_the_second, "2025-03-14T21:05:07Z")] {
        for header in headers {
            let found = chat(&format!("{header}Ada: at 10:30: tea"));
            assert_eq!(found.rejections, [], "{header}");
            assert_eq!(
                (times(&found), authors(&found), found.texts()),
                (vec![time.into()], vec!["Ada"], vec!["at 10:30: tea"]),
                "{header}"
            );
        }
    }
}

#[test]
fn twelve_am_is_midnight_and_twelve_pm_is_noon() {
    let found = chat("3/14/25, 12:05 AM - Ada: a\n3/14/25, 12:05 PM - Ada: b");
    assert_eq!(times(&found), ["2025-03-14T00:05:00Z", "2025-03-14T12:05:00Z"]);
}

#[test]
fn one_late_date_settles_the_order_for_the_whole_file() {
    let early = "02/03/2025, 10:00 - Ada: a\n".repeat(2000);
    assert_eq!(times(&chat(&format!("{early}13/03/2025, 10:00 - Ada: b")))[0], "2025-03-02T10:00:00Z");
    assert_eq!(times(&chat(&format!("{early}03/13/2025, 10:00 - Ada: b")))[0], "2025-02-03T10:00:00Z");
}

#[test]
fn an_order_that_the_file_leaves_open_is_asked_for_before_anything_is_imported() {
    let open = "01/02/2025, 10:00 - Ada: a\n03/02/2025, 10:00 - Bo: b";
    let said = refusal(&[("WhatsApp Chat with Al.txt", "14/03/2025, 10:00 - Al: x"), (FILE, open)]);
    assert!(
        said.contains("line 1 may be 1 February 2025 or 2 January 2025") && said.contains("--date-order"),
        "{said}"
    );
    assert_eq!(times(&chat_with(open, &ordered(DateOrder::Dmy))), ["2025-02-01T10:00:00Z", "2025-02-03T10:00:00Z"]);
    assert_eq!(times(&chat_with(open, &ordered(DateOrder::Mdy))), ["2025-01-02T10:00:00Z", "2025-03-02T10:00:00Z"]);
}

#[test]
fn dates_that_read_the_same_both_ways_need_no_order() {
    assert_eq!(times(&chat("4/4/25, 10:00 - Ada: a")), ["2025-04-04T10:00:00Z"]);
}

#[test]
fn a_guessed_order_is_reported_as_a_guess() {
    for (text, first) in [
        ("11/03/2025, 10:00 - Ada: a\n02/04/2025, 10:00 - Ada: b", "2025-03-11T10:00:00Z"),
        ("03/11/2025, 10:00 - Ada: a\n04/02/2025, 10:00 - Ada: b", "2025-03-11T10:00:00Z"),
        ("3/4/25, 10:00 - Ada: IMG-20250304-WA0001.jpg (file attached)", "2025-03-04T10:00:00Z"),
        ("[3/4/25, 10:00:00] Ada: <attached: 00000007-PHOTO-2025-04-03-10-00-00.jpg>", "2025-04-03T10:00:00Z"),
        ("03.04.25, 10:00 - Ada: a", "2025-04-03T10:00:00Z"),
        ("25/03/30, 10:00 - Ada: a\n25/04/02, 10:00 - Ada: b", "2025-03-30T10:00:00Z"),
    ] {
        let found = chat(text);
        assert_eq!(times(&found)[0], first, "{text}");
        assert!(has_notice(&found, "--date-order"), "{text}");
    }
}

#[test]
fn a_notice_dated_later_than_the_group_is_no_evidence() {
    let text = "02/04/2025, 10:00 - Messages and calls are end-to-end encrypted.\n\
                11/03/2025, 10:00 - Ada created group \"Ops\"\n02/04/2025, 10:01 - Ada: hello";
    assert!(refusal(&[(FILE, text)]).contains("--date-order"));
}

#[test]
fn a_short_year_first_is_not_taken_for_a_day() {
    let text = "25/03/14, 10:00 - Ada: a\n25/03/15, 10:00 - Ada: b";
    assert!(refusal(&[(FILE, text)]).contains("ymd"));
    assert_eq!(times(&chat_with(text, &ordered(DateOrder::Ymd)))[1], "2025-03-15T10:00:00Z");
}

#[test]
fn an_order_that_the_file_disproves_is_not_followed() {
    let found = chat_with("3/2/25, 10:00 - Ada: a\n3/14/25, 10:00 - Ada: b", &ordered(DateOrder::Dmy));
    assert_eq!(times(&found), ["2025-03-02T10:00:00Z", "2025-03-14T10:00:00Z"]);
    assert!(has_notice(&found, "cannot be day first"));
}

#[test]
fn a_file_that_mixes_orders_is_asked_about_and_its_misfits_are_rejected() {
    let text = "14/03/2025, 10:00 - Ada: a\n03/15/2025, 10:00 - Ada: b";
    assert!(refusal(&[(FILE, text)]).contains("--date-order"));
    let found = chat_with(text, &ordered(DateOrder::Dmy));
    assert_eq!((found.texts(), &*found.rejections[0].place), (vec!["a"], "line 2"));
}

#[test]
fn impossible_dates_and_times_are_rejected_with_their_line() {
    let found = chat(
        "14/03/2025, 10:00 - Ada: a\n31/02/2025, 10:00 - Ada: b\nmore\n14/03/2025, 25:00 - Ada: c\n\
         14/03/2025, 9:00 twilight - Ada: d\n15/03/2025, 10:00 - Ada: e",
    );
    assert_eq!(found.texts(), ["a", "e"]);
    assert_eq!(found.rejections.iter().map(|it| &*it.place).collect::<Vec<_>>(), ["line 2", "line 4", "line 5"]);
}

#[test]
fn another_calendar_is_refused() {
    assert!(refusal(&[(FILE, "[۱۴۰۳/۱۲/۲۴، ۲۱:۰۵:۰۷] Ada: a")]).contains("Gregorian"));
}

#[test]
fn the_zone_is_the_users_or_is_said_to_be_assumed() {
    let text = "14/07/2025, 21:05 - Ada: a";
    let told = chat_with(text, &in_zone("Europe/Berlin"));
    assert_eq!((times(&told), told.records[0].reading()), (vec!["2025-07-14T19:05:00Z".into()], Reading::Told));
    assert!(told.notices.is_empty());
    let assumed = chat_with(text, &Options::default());
    assert_eq!(assumed.records[0].reading(), Reading::Assumed);
    assert!(has_notice(&assumed, "--timezone"));
}

#[test]
fn the_hour_that_occurs_twice_is_read_in_file_order() {
    let lines = ["02:50", "02:49", "02:10", "02:55", "03:00"].map(|time| format!("26/10/2025, {time} - Ada: a\n"));
    let found = chat_with(&lines.concat(), &in_zone("Europe/Berlin"));
    assert_eq!(
        times(&found),
        ["00:50", "00:49", "01:10", "01:55", "02:00"].map(|time| format!("2025-10-26T{time}:00Z"))
    );
}
