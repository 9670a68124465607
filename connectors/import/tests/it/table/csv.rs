use crate::packing::*;

const HEADER: &str = "id,conversation,author,sent_at,text\n";

fn row(id: &str, text: &str) -> String {
    format!("{id},ops,Ada,2026-03-14T21:05:07Z,{text}\n")
}

#[test]
fn spreadsheets_may_save_it_as_they_like() {
    let plain = [HEADER, &row("1", "\"a \"\"b\"\"\n\nc\""), &row("2", "5\" disk")].concat();
    for text in [
        plain.clone(),
        plain.replace(',', ";"),
        plain.replace(',', "\t").replace('\n', "\r"),
        plain.replace(',', ", "),
        format!("sep=|\n{}", plain.replace(',', "|")),
        format!("Chat export,,,,\nAs of March \"26,,,,\n,,,,\n{plain},,,,\n\n"),
        plain.replace(HEADER, "\"ID\",Conversation,AUTHOR ,Sent At,Text,,\n"),
        plain.replace("\n2,", &format!("\n{HEADER}2.0,")),
    ] {
        let found = import_one("chat.txt", &text);
        assert_eq!((found.texts(), rejections(&found)), (vec!["a \"b\"\n\nc", "5\" disk"], vec![]), "{text}");
        assert_eq!(found.records[1].key, import_one("a.jsonl", line(2, "")).records[0].key);
    }
}

#[test]
fn an_unclosed_quote_costs_only_its_own_row() {
    for later in ["c", "\"c\""] {
        let found =
            import_one("a.csv", [HEADER, &row("1", "\"a"), &row("2", "b"), &row("3", later), &row("", "d")].concat());
        assert_eq!(found.texts(), ["b", "c"]);
        let expected =
            ["a.csv, line 2: a quotation mark is opened and not closed", "a.csv, line 5: id is missing or empty"];
        assert_eq!(rejections(&found), expected);
    }
}

#[test]
fn rows_that_would_be_misread_are_rejected() {
    let found = import_one("a.csv", [HEADER, &row("1", "yes, but"), &row("1.23457E+15", "b")].concat());
    let reasons = rejections(&found);
    assert!(
        found.records.is_empty() && reasons[0].contains("6 cells and the header 5") && reasons[1].contains("rounded")
    );
}

#[test]
fn null_is_nothing_in_an_optional_column_and_a_word_in_a_text() {
    let header = HEADER.replace('\n', ",reply_to,edited_at,private\n");
    let found = import_one("a.csv", header + &row("1", "NULL,NULL,NaT,WAHR"));
    assert_eq!((found.texts(), &*found.records[0].parent), (vec!["NULL"], ""));
    assert_eq!(found.records[0].conversation.as_ref().unwrap().visibility(), annals_proto::Visibility::Private);
}

#[test]
fn a_guessed_charset_is_announced() {
    let text = [HEADER, &row("1", "Déjà payé à l’hôtel")].concat();
    let found = import_one("a.csv", encoding_rs::WINDOWS_1252.encode(&text).0);
    assert_eq!(found.texts(), ["Déjà payé à l’hôtel"]);
    assert_eq!(found.notices, ["a.csv is not UTF-8, and was read as windows-1252"]);
}

#[test]
fn another_table_is_told_which_columns_it_lacks() {
    assert!(refusal_of("a.csv", "id;author;text\n1;Ada;hi").contains("missing here: conversation, sent_at"));
}
