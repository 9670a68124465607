//! Text in any encoding, and JSON in any state.

use std::io::{BufReader, Read};

use annals_extract::text::Text;
use annals_import::json;

use crate::packing::utf16;

fn decoded(bytes: &[u8]) -> String {
    let mut text = String::new();
    Text::new(bytes).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn legacy_charsets_are_found_however_late_they_show() {
    for (charset, text) in [
        (encoding_rs::WINDOWS_1252, "Zoë a déjà payé 12 € à l’hôtel"),
        (encoding_rs::WINDOWS_1251, "Встреча переносится на следующую неделю"),
        (encoding_rs::SHIFT_JIS, "会議は来週に延期されました。よろしくお願いします"),
    ] {
        for lead in [0, (64 << 10) - 1, 200_000] {
            let text = " ".repeat(lead) + text + "\n";
            assert_eq!(decoded(&charset.encode(&text).0).trim_start(), text.trim_start());
        }
    }
}

#[test]
fn characters_and_line_ends_survive_the_edge_of_a_chunk() {
    for lead in (64 << 10) - 8..(64 << 10) + 2 {
        let (lead, tail) = ("a".repeat(lead), "😀\r\né\rz");
        let (text, expected) = (format!("{lead}{tail}"), format!("{lead}😀\né\nz"));
        assert!(decoded(text.as_bytes()) == expected);
        assert!(decoded(&utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)) == expected);
    }
}

fn elements(text: &str) -> Vec<(u64, Option<serde_json::Value>)> {
    // A buffer of one byte puts an edge everywhere.
    let mut stream = json::Stream::new(BufReader::with_capacity(1, text.as_bytes()));
    assert!(stream.enter_array().unwrap());
    let mut all = Vec::new();
    while let Some(element) = stream.next_element().unwrap() {
        all.push((element.line, element.parse().ok()));
    }
    all
}

#[test]
fn the_stream_agrees_with_serde_on_valid_json() {
    let values = serde_json::json!([{"a": "]}\"\\", "b": [{}, {"c": [[]]}]}, "x,y", -1.5e3, null, [], true]);
    for text in [format!("{values}"), format!("{values:#}")] {
        assert_eq!(elements(&text).into_iter().map(|(_, value)| value.unwrap()).collect::<serde_json::Value>(), values);
    }
}

#[test]
fn a_bad_element_costs_no_other() {
    for bad in [r#"{"a": nope}"#, "{\"a\": \"lost quote,\n\"b\": 1}", r#"{"a": "lost brace""#, r#"{"a": "\x1B"}"#] {
        let found = elements(&format!("[{{\"n\": 1}},\n{bad},\n{{\"n\": 3}}]"));
        assert_eq!(found.iter().map(|(_, value)| value.is_some()).collect::<Vec<_>>(), [true, false, true], "{bad}");
        assert_eq!(found[1].0, 2);
    }
}

#[test]
fn cuts_keep_other_values_to_the_byte() {
    let raw = br#"{"n": 1.50, "Token": "s", "files": [{"url": "u", "id": 1}, {"id": "\u00e9"}]}"#;
    let original = json::original(raw, &["token", "files.url", "absent", "n.deeper"]);
    assert_eq!(String::from_utf8(original.bytes).unwrap(), r#"{"n":1.50,"files":[{"id":1},{"id": "\u00e9"}]}"#);
    assert_eq!(original.cuts, ["token", "files.url"]);
    assert_eq!(json::original(raw, &["absent"]).bytes, raw);
}

#[test]
fn reasons_do_not_quote_values() {
    let error = serde_json::from_str::<u32>(r#""hunter2, expected more""#).unwrap_err();
    assert_eq!(json::reason(&error), "a value has the wrong type: expected u32");
}
