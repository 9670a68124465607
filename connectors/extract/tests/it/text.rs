use annals_extract::text::decode;

use super::*;

#[test]
fn a_label_is_believed_and_otherwise_the_charset_is_guessed() {
    for (text, charset, label) in [
        ("①髙橋です", encoding_rs::SHIFT_JIS, Some("cp932")),
        ("Прошу подписать договор до пятницы", encoding_rs::WINDOWS_1251, None),
        ("Grüße aus Köln", encoding_rs::WINDOWS_1252, None),
        ("Grüße aus Köln", encoding_rs::UTF_8, Some("no-such-charset")),
    ] {
        assert_eq!(decode(&charset.encode(text).0, label).text, text);
    }
    assert_eq!(decode(b"\xff\xfea\0\xe9\0", None).text, "aé");
}

#[test]
fn armoured_text_is_encrypted() {
    assert_eq!(read("a.txt", "-----BEGIN PGP MESSAGE-----\n\nhQEMA").unread(), Unread::Encrypted);
}

#[test]
fn an_invitation_is_unfolded() {
    let invitation = "BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nSUMMARY:Unload the ki\r\n ln\r\nDESCRIPTION:gloves\\nmasks\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n";
    assert_says(&read("", invitation), &["Unload the kiln", "gloves", "masks"]);
}

#[test]
fn a_slack_post_is_text() {
    let post = r#"{"root":{"children":[{"type":"h1","text":"Kiln rota"},{"type":"p","text":"Bo fires"}]}}"#;
    assert_eq!(annals_extract::read("", "application/vnd.slack-docs", post.as_bytes()).text, "Kiln rota\nBo fires");
}
