use annals_import::{Collected, DateOrder, ImportError, Options};
use annals_proto::Reading;
use jiff::{Timestamp, tz::TimeZone};

fn table(stamps: &[&str]) -> [(&'static str, String); 1] {
    let rows = stamps.iter().enumerate().map(|(id, stamp)| format!("{id};ops;Ada;{stamp};hi\n"));
    [("a.csv", format!("id;conversation;author;sent_at;text\n{}", rows.collect::<String>()))]
}

fn berlin() -> Options {
    Options { timezone: Some(TimeZone::get("Europe/Berlin").unwrap()), ..Options::default() }
}

fn times(stamps: &[&str], options: &Options) -> Vec<String> {
    let records = Collected::from_files(&table(stamps), options).unwrap().records;
    records.iter().map(|record| Timestamp::from_microsecond(record.sent_at.unwrap()).unwrap().to_string()).collect()
}

#[test]
fn every_spelling_gives_the_same_instant() {
    for stamp in [
        "2026-03-14T21:05:00Z",
        "2026-03-14 16:05:00-05",
        "2026-03-14 21:05:00 UTC",
        "2026-03-15 02:35:00 +0530",
        "2026-03-14T22:05",
        "2026/3/14 22:05:00.000",
        "2026年3月14日 22:05",
        "14.03.2026, 22:05",
        "14/03/26 22:05",
        "3/14/2026 10:05\u{202f}PM",
        "14-Mar-26 22:05",
        "Saturday, March 14th, 2026 at 10:05 p.m.",
        "Sat, 14 Mar 2026 21:05:00 GMT",
        "Sat Mar 14 2026 17:05:00 GMT-0400 (Eastern Daylight Time)",
        "Sat Mar 14 21:05:00 UTC 2026",
        "20260314220500",
        "1773522300",
        "1773522300000",
        "46095,920138889",
    ] {
        assert_eq!(times(&[stamp], &berlin()), ["2026-03-14T21:05:00Z"], "{stamp}");
    }
    assert_eq!(times(&["3/14/2026 12:05 AM"], &berlin()), ["2026-03-13T23:05:00Z"]);
}

#[test]
fn what_cannot_be_known_is_rejected() {
    let stamps = [
        "2026-03-14 21:05 IST",
        "26-03-14 21:05",
        "2026-02-30T10:00:00Z",
        "31/31/2026",
        "0001-01-01T00:00:00Z",
        "March 14",
        "21:05",
        "2026",
        "0",
        "yesterday",
        "2026-03-14 13:05 PM",
    ];
    let found = Collected::from_files(&table(&stamps), &berlin()).unwrap();
    assert_eq!((found.records.len(), found.rejections.len()), (0, stamps.len()));
}

#[test]
fn the_order_of_day_and_month_is_settled_once_for_the_file() {
    assert_eq!(times(&["1/2/2026 13:00", "13/2/2026 13:00"], &berlin())[0], "2026-02-01T12:00:00Z");
    assert_eq!(times(&["1/2/2026 13:00", "2/13/2026 13:00"], &berlin())[0], "2026-01-02T12:00:00Z");
    let told = Options { date_order: Some(DateOrder::Mdy), ..berlin() };
    assert_eq!(times(&["1/2/2026 13:00"], &told), ["2026-01-02T12:00:00Z"]);
    for stamps in [&["1/2/2026"][..], &["13/2/2026", "2/13/2026"], &["2026-01-01", "1/2/2026"]] {
        let error = Collected::from_files(&table(stamps), &berlin()).unwrap_err();
        assert!(matches!(error, ImportError::Ambiguous { .. }) && error.help().contains("--date-order"));
    }
}

#[test]
fn an_assumed_zone_is_announced_once_and_can_be_corrected() {
    let files = table(&["2026-03-14 22:05", "2026-03-14 22:06", "2026-03-14 22:07Z"]);
    let [assumed, told] =
        [Options::default(), berlin()].map(|options| Collected::from_files(&files, &options).unwrap());
    assert!(matches!(&assumed.notices[..], [notice] if notice.contains("--timezone")) && told.notices.is_empty());
    let readings = [&assumed.records[0], &told.records[0], &told.records[2]].map(|record| record.reading());
    assert_eq!(readings, [Reading::Assumed, Reading::Told, Reading::Stated]);
    assert_eq!(assumed.records[0].key, told.records[0].key);
}
