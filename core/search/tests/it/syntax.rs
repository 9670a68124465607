use annals_archive::{Access, testing::record};
use annals_proto::Attachment;
use annals_search::TextSearch;

use crate::{DAY, archive_of, found, hits, said};

#[test]
fn operators_narrow_and_whatever_is_not_one_is_text() {
    let mut records = [
        record("a", "ops", "Ada Park", 0, "release notes at https://example.com/notes?page=2"),
        record("b", "ops", "Bo", DAY, "notes on the release"),
        record("c", "field team", "Ada Park", 2 * DAY, "release it with `rm -rf`"),
        record("d", "ops", "Bo", 40 * DAY, "mail from:nobody about -Wall"),
    ];
    records[1].versions[0].attachments.push(Attachment { name: "chart.PNG".into(), ..Attachment::default() });
    let (archive, _fixture) = archive_of(records);
    let search = TextSearch::of(&archive).unwrap();
    let ids =
        |query| hits(&search, query, &Access::LIVE).into_iter().map(|hit| hit.message.origin_id).collect::<Vec<_>>();
    for (query, expected) in [
        ("\"release notes\"", "a"),
        ("“notes on the release”", "b"),
        ("\"release notes", "abc"),
        ("release -notes", "c"),
        ("release -\"release notes\"", "bc"),
        ("release --notes", "abc"),
        ("what does rm -rf do?", "c"),
        ("who wrote \"release minutes\"?", "abc"),
        ("-Wall", "d"),
        ("release from:ada", "ac"),
        ("release FROM:\"ada park\" in:#ops", "a"),
        ("release from:bo from:@ada -in:\"field team\"", "ab"),
        ("release -from:ada", "b"),
        ("release has:link", "a"),
        ("has:image has:file", "b"),
        ("release -has:code -has:attachment", "a"),
        ("release before:2026-01-02", "a"),
        ("release after:2026-01-02", "c"),
        ("on:2026-01-02", "b"),
        ("after:2026-01 before:2027", "d"),
        ("after:2027 before:2020", ""),
        ("from:nobody", "d"),
        ("before:wall has:mail in:", "d"),
    ] {
        let mut found = ids(query);
        found.sort();
        assert_eq!(found.concat(), expected, "{query}");
    }
    assert_eq!(ids("in:ops").concat(), "dba");
}

#[test]
fn no_mixture_of_operators_and_scripts_fails() {
    let (archive, _fixture) = archive_of(said(&["may 5 İß 会議 الكتاب getUser ½ ¼ \u{301} x"]));
    let parts = [
        "",
        " ",
        "-",
        "\"",
        "「",
        "?",
        "from:",
        "in:",
        "on:",
        "before:",
        "has:",
        "ada ",
        "may ",
        "5 ",
        "9999-12-31",
        "2026-",
        "İ",
        "ß",
        "会",
        "الكتاب",
        "getUser",
        "½",
        "\u{301}",
        "\u{0}",
        "last week ",
        "x",
    ];
    let (search, mut state, mut answered) = (TextSearch::of(&archive).unwrap(), 1_usize, 0);
    for _ in 0..400 {
        let mut part = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            parts[(state >> 40) % parts.len()]
        };
        answered += hits(&search, &(0..6).map(|_| part()).collect::<String>(), &Access::LIVE).len();
    }
    assert!(answered > 40, "{answered}");
}

#[test]
fn identifiers_and_other_scripts_are_found_however_they_are_written() {
    let texts = [
        "call getUserName first",
        "parse_http_header panics",
        "Zoë is in São Paulo",
        "我们决定推迟发布日期",
        "明日の会議は中止です",
        "예산을 회의에서 승인했습니다",
        "وافقنا على الميزانيّة الجديدة ٢٠٢٦",
        "the children went home",
        "議会は日曜",
    ];
    let (archive, _fixture) = archive_of(said(&texts));
    for (number, queries) in [
        &["getusername", "get_user_name", "user name"][..],
        &["parseHTTPHeader", "parse-http-header", "header"],
        &["zoe", "SAO paulo"],
        &["发布", "什么时候发布？", "推迟"],
        &["会議", "会議はどうなった"],
        &["예산", "회의는", "승인"],
        &["ميزانية", "والميزانيه", "جديد", "2026"],
        &["child", "going"],
    ]
    .into_iter()
    .enumerate()
    {
        for query in queries {
            assert_eq!(found(&archive, query).first().map(String::as_str), Some(texts[number]), "{query}");
        }
    }
    assert_eq!(found(&archive, "「会議」"), [texts[4]]);
}

#[test]
fn a_snippet_is_the_passage_with_most_of_the_query_and_marks_what_matched() {
    let filler = "and so on ".repeat(40);
    let long = format!("A deploy. {filler}We were\n\ndeploying the Café app. {filler}");
    let mut records = said(&[&long, "明日の会議は中止", "see the file"]);
    let file = Attachment { name: "a.txt".into(), text: "the invoice total".into(), ..Attachment::default() };
    records[2].versions[0].attachments.push(file);
    let (archive, _fixture) = archive_of(records);
    let snippet = |query| {
        let parts = hits(&TextSearch::of(&archive).unwrap(), query, &Access::LIVE).remove(0).snippet.into_iter();
        parts.map(|part| if part.matched { format!("[{}]", part.text) } else { part.text }).collect::<String>()
    };
    let passage = snippet("deployed cafe");
    assert!(passage.contains("We were [deploying] the [Café] app."), "{passage}");
    assert!(passage.starts_with('…') && passage.ends_with('…') && passage.chars().count() < 210, "{passage}");
    assert_eq!(snippet("会議"), "明日の[会議]は中止");
    assert_eq!(snippet("invoices"), "the [invoice] total");
}
