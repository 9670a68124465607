//! What is typed, how it is read, and what is refused.

use annals_select::{Predicate, QUERY_BYTES_MAX, uses_syntax};

/// 2026-03-18T12:00:00Z.
const NOW: i64 = 1_773_835_200_000_000;

fn read(query: &str) -> String {
    Predicate::parse(query, NOW).unwrap_or_else(|error| panic!("{query}: {error}")).to_string()
}

#[test]
fn a_query_is_printed_as_it_was_read() {
    for (typed, printed) in [
        (
            "(falcon OR osprey) AND lease NOT from:@example.com",
            "(falcon OR osprey) AND lease AND NOT from:@example.com",
        ),
        (
            r#"kiln W/10 glaze*  "late fee"  subject:draft  sent>=2001-10-01  has:file"#,
            r#"(kiln W/10 glaze*) AND "late fee" AND subject:draft AND sent>=2001-10-01T00:00:00Z AND has:file"#,
        ),
        ("a NEAR(4) b", "a W/5 b"),
        ("a onear(0) (b OR “c d*”)", r#"a PRE/1 (b OR "c d*")"#),
        ("a w/3 b", "a W/3 b"),
        ("the The THE (the)", "the"),
        ("a -b -(c OR d) -\"e f\"", r#"a AND NOT b AND NOT (c OR d) AND NOT "e f""#),
        ("a OR NOT NOT b", "a OR b"),
        ("OPS-12* don't buy~ 10:30", r#""ops 12*" AND "don t" AND buy~ AND "10 30""#),
        ("\"and\" \"war OR peace\"", r#""and" AND "war or peace""#),
        ("from:ada in:ops from:\"Bo Lind\"", r#"(from:ada OR from:"Bo Lind") AND in:ops"#),
        ("to:ada AND to:bo", "to:ada AND to:bo"),
        ("-from:ada -from:bo", "NOT from:ada AND NOT from:bo"),
        ("From:(ada OR @example.com) subject:(a W/2 b)", "(from:ada OR from:@example.com) AND subject:(a W/2 b)"),
        (r#"in:"the ""back"" room" in:-100"#, r#"in:"the ""back"" room" OR in:-100"#),
        ("after:2026-01 before:2026/03/02", "sent>=2026-02-01T00:00:00Z AND sent<2026-03-02T00:00:00Z"),
        ("NOT on:yesterday", "NOT (sent>=2026-03-17T00:00:00Z AND sent<2026-03-18T00:00:00Z)"),
        ("sent:2024..2025", "sent>=2024-01-01T00:00:00Z AND sent<2026-01-01T00:00:00Z"),
        ("sent<=2026-03-14T21:05:07+01:00", "sent<2026-03-14T20:05:07.000001Z"),
        ("id:m7 id:m3 is:unsearchable has:attachments", "id:(m3 OR m7) AND is:unsearchable AND has:file"),
        ("明日の会議", "\"明日の会議\""),
    ] {
        assert_eq!(read(typed), printed, "{typed}");
        assert_eq!(read(printed), printed);
    }
}

#[test]
fn what_could_be_read_in_two_ways_is_refused_with_its_column() {
    for (typed, column) in [
        ("a AND b OR c", 9),
        ("a b OR c", 5),
        ("a OR b NOT c", 8),
        ("é or b", 3),
        ("a Not b", 3),
        ("late fee W/5 waived", 6),
        ("a W/5 late fee", 12),
        ("(a AND b) W/5 c", 1),
        ("a W/5 b W/5 c", 9),
        ("subject:a W/5 b", 11),
        ("a NOT W/5 b", 7),
        ("a W/0 b", 3),
        ("a /5 b", 3),
        ("a NEAR b", 3),
        ("a AROUND 5 b", 3),
        ("a WITHIN 5 b", 3),
        ("a BUT NOT b", 3),
        ("a –b", 3),
        ("'late fee'", 1),
        ("steal%", 6),
        ("a sender:bo", 3),
        ("size>5", 1),
        ("to: ada", 4),
        ("to:", 4),
        ("from:kam*", 9),
        ("from:(ada to:bo)", 11),
        ("*ing", 1),
        ("wom*n", 4),
        ("\"wom*n folk\"", 5),
        ("wom?n", 4),
        ("steal!", 6),
        ("a~2", 2),
        ("a, b", 2),
        ("a && b", 3),
        ("a|b", 2),
        ("a -5", 3),
        ("a \"b c", 3),
        ("(a OR b", 1),
        ("a)", 2),
        ("a AND", 6),
        ("()", 2),
        ("", 1),
        ("before:soon", 8),
        ("has:wings", 5),
    ] {
        assert_eq!(Predicate::parse(typed, NOW).map_err(|error| error.column), Err(column), "{typed}");
    }
}

#[test]
fn limits_count_distinct_words() {
    let distinct = |count: usize| (0..count).map(|number| format!("w{number} ")).collect::<String>();
    for parse in [|text: &str| Predicate::parse(text, NOW), Predicate::matching] {
        assert!(parse(&distinct(1000)).is_ok() && parse(&distinct(1001)).is_err());
        assert_eq!(parse(&"the ".repeat(10_000)).unwrap().to_string(), "the");
        assert!(parse(&"a".repeat(QUERY_BYTES_MAX + 1)).is_err());
    }
    let nested = |depth: usize| format!("{}a{}", "(".repeat(depth), ")".repeat(depth));
    assert!(Predicate::parse(&nested(32), NOW).is_ok());
    for deep in [nested(33), nested(30_000), "NOT ".repeat(10_000) + "a"] {
        assert!(Predicate::parse(&deep, NOW).is_err());
    }
}

#[test]
fn matching_takes_words_and_refuses_what_looks_like_a_query() {
    let matching = |text| Predicate::matching(text).map(|it| it.to_string()).map_err(|error| error.column);
    assert_eq!(matching("war or -peace – OPS-12"), Ok(r#"war AND "or" AND peace AND "ops 12""#.into()));
    assert_eq!(matching("\"war OR peace\" \"pw*\" a*b"), Ok(r#"war AND "or" AND peace AND pw AND "a b""#.into()));
    for (text, column) in [("a OR b", 3), ("\"a b\" AND c", 7), ("5\" NOT c", 4), ("(a b*)", 4), ("?!", 1)] {
        assert_eq!(matching(text), Err(column), "{text}");
    }
}

#[test]
fn only_capitals_wildcards_and_known_fields_show_that_text_is_a_query() {
    for text in ["a OR b", "a AND", "(a)NOT b", "pay*", "buy~ x", "a W/5 b", "a NEAR(2) b", "-from:ada", "sent>=2026"] {
        assert!(uses_syntax(text), "{text}");
    }
    for text in
        ["war or peace", "\"A OR B\"", "2*3", "error: see http://example.com", "tea w/2 sugars", "NEAR us", "-x"]
    {
        assert!(!uses_syntax(text), "{text}");
    }
}

#[test]
fn whatever_parses_prints_as_a_query_that_parses_to_the_same() {
    const PIECES: &str = "a|B|Straße|½|ﷺ|明|ก|\u{E31}|e\u{301}|near|w|12|\"and\"|AND|OR|NOT|-|(|(|)|)|\"|“|”|*|~|W/2|PRE/9|NEAR(1)|\
        from:|to:|involving:|in:|mailbox:|source:|label:|subject:|filename:|@x.org|'|/|has:file|is:anything|is:unsearchable|\
        id:m4|id:m9|import:i2|on:2020|after:0001-01-01|sent<9999-12-01|before:today|(a OR b*)|(c d)|in:\"x \"\" y\"";
    let (pieces, mut random) = (Vec::from_iter(PIECES.split('|')), fastrand::Rng::with_seed(17));
    let mut parsed = 0;
    for _ in 0..60_000 {
        let mut query = String::new();
        for _ in 0..random.usize(1..9) {
            query.extend([pieces[random.usize(..pieces.len())], if random.u8(..3) == 0 { "" } else { " " }]);
        }
        let Ok(predicate) = Predicate::parse(&query, NOW) else { continue };
        assert_eq!(Predicate::parse(&predicate.to_string(), 0), Ok(predicate), "{query}");
        parsed += 1;
    }
    assert!(parsed > 5000, "{parsed}");
}
