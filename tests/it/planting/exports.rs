//! An export of each channel, with a word of its own in every field. Each has one message to itself, so that purging
//! one word takes no other with it.

use serde_json::{Value, json};

use super::Plants;

/// Paths and contents.
pub type Files = Vec<(String, String)>;

/// A copy of `template` for each of its strings that has `@@`, with a word there and an `x` in the others. `##` stands
/// for the copy's number.
fn each_planted(plants: &mut Plants, channel: &str, template: &Value) -> Vec<Value> {
    let written = template.to_string();
    let pieces = Vec::from_iter(written.split("@@"));
    let copy = |planted: usize| {
        let word = plants.word(&format!("{channel} {}", &pieces[planted][pieces[planted].len().saturating_sub(24)..]));
        let fill = |(index, piece): (usize, &&str)| format!("{piece}{}", if index == planted { &word } else { "x" });
        let filled =
            String::from_iter(pieces[..pieces.len() - 1].iter().enumerate().map(fill)) + pieces[pieces.len() - 1];
        serde_json::from_str(&filled.replace("##", &(planted + 10).to_string())).unwrap()
    };
    (0..pieces.len() - 1).map(copy).collect()
}

fn mails(plants: &mut Plants) -> Files {
    let template = json!(
        "Message-ID: <##.@@@example.com>\nDate: 2 Mar 2026 09:##:00 +0000\nReceived: from @@.example by mx.example.com\n\
         From: Ada @@ <a##.@@@example.com>\nTo: =?utf-8?q?Bo_@@?= <b##@example.com>\nSubject: News @@\nX-Ticket: @@\n\
         Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html\n\n<p class=\"@@\">Text @@</p>\n\
         --b\nContent-Type: text/@@\nContent-Disposition: attachment; filename=@@.txt\n\nFile @@\n--b--\n"
    );
    let mails = each_planted(plants, "mail", &template).into_iter();
    let folder = plants.word("mail folder");
    let mbox = mails.map(|mail| format!("From x Mon Mar  2 09:00:00 2026\n{}\n", mail.as_str().unwrap()));
    vec![(format!("mail/{folder} box.mbox"), mbox.collect())]
}

fn slack(plants: &mut Plants) -> Files {
    let post = json!({"type": "message", "user": "U1", "ts": "17724420##.000100", "text": "Post @@", "client_msg_id": "@@",
        "reactions": [{"name": "@@", "users": ["U2"], "count": 1}], "metadata": {"event_payload": {"note": "@@"}},
        "files": [{"id": "F##", "name": "@@.txt", "title": "@@", "url_private": "https://files.example.com/@@"}]});
    let users = each_planted(
        plants,
        "slack",
        &json!({"id": "U##", "name": "u##", "real_name": "Cy @@", "profile": {"email": "c##.@@@example.com"}}),
    );
    let name = plants.word("slack channel");
    let channel =
        json!([{"id": "C1", "name": name, "topic": {"value": format!("About {}", plants.word("slack topic"))}}]);
    vec![
        ("slack/users.json".into(), json!(users).to_string()),
        ("slack/channels.json".into(), channel.to_string()),
        (format!("slack/{name}/2026-03-02.json"), json!(each_planted(plants, "slack", &post)).to_string()),
    ]
}

fn teams(plants: &mut Plants) -> Files {
    let post = json!({"id": "17724420000##", "chatId": "19:a@thread.v2", "messageType": "message", "subject": "@@",
        "createdDateTime": "2026-03-02T09:##:00Z", "from": {"user": {"id": "u##", "displayName": "Di @@"}},
        "body": {"contentType": "html", "content": "<p>Post @@</p>"}, "summary": "@@", "webUrl": "https://example.com/@@",
        "attachments": [{"id": "a", "contentType": "reference", "name": "@@.txt", "contentUrl": "https://example.com/@@"}]});
    vec![("teams/messages.json".into(), json!({"value": each_planted(plants, "teams", &post)}).to_string())]
}

fn telegram(plants: &mut Plants) -> Files {
    let post = json!({"id": "##", "type": "message", "date": "2026-03-02T09:##:00", "date_unixtime": "17724420##", "from": "Eli @@",
        "from_id": "user##", "forwarded_from": "@@", "text": "Post @@", "file": "files/a.txt", "file_name": "@@.txt", "mime_type": "text/@@"});
    let mut posts = each_planted(plants, "telegram", &post);
    posts.iter_mut().for_each(|post| post["id"] = post["id"].as_str().unwrap().parse::<u64>().unwrap().into());
    let chat = json!({"name": plants.word("telegram chat"), "type": "public_supergroup", "id": 7, "messages": posts});
    vec![("telegram/result.json".into(), chat.to_string())]
}

fn google_chat(plants: &mut Plants) -> Files {
    let post = json!({"creator": {"name": "Fay @@", "email": "f##.@@@example.com", "user_type": "Human"}, "text": "Post @@",
        "created_date": "Monday, March 2, 2026 at 9:##:00 AM UTC", "topic_id": "t##", "message_id": "A/t##/m##",
        "attached_files": [{"original_name": "@@.txt", "export_name": "File-a.txt"}]});
    let folder = "chat/Google Chat/Groups/Space A";
    vec![
        (format!("{folder}/group_info.json"), json!({"name": plants.word("space"), "members": []}).to_string()),
        (
            format!("{folder}/messages.json"),
            json!({"messages": each_planted(plants, "google chat", &post)}).to_string(),
        ),
    ]
}

fn whatsapp(plants: &mut Plants) -> Files {
    let lines = each_planted(
        plants,
        "whatsapp",
        &json!("22/03/2026, 09:## - Gus @@: Post @@\n22/03/2026, 09:## - Hana: Fine ##\n"),
    );
    let name = format!("whatsapp/WhatsApp Chat with {}.txt", plants.word("whatsapp chat"));
    vec![(name, lines.iter().flat_map(Value::as_str).collect())]
}

fn rows(plants: &mut Plants) -> Files {
    let row = json!({"id": "## @@", "conversation": "room @@", "author": "Ida @@", "sent_at": "2026-03-02T09:##:00Z",
        "text": "Post @@", "mood": "@@", "private": false});
    vec![("rows/chat.jsonl".into(), each_planted(plants, "row", &row).iter().map(|row| format!("{row}\n")).collect())]
}

fn documents(plants: &mut Plants) -> Files {
    let files = each_planted(
        plants,
        "document",
        &json!(["documents/@@/## @@.md", "The plan ## for the kiln, at some length: @@"]),
    );
    files.iter().map(|file| (file[0].as_str().unwrap().into(), file[1].as_str().unwrap().into())).collect()
}

pub fn all(plants: &mut Plants) -> Files {
    [mails, slack, teams, telegram, google_chat, whatsapp, rows, documents]
        .into_iter()
        .flat_map(|export| export(plants))
        .collect()
}

/// The same, as it may come another time.
pub fn altered((path, contents): &(String, String)) -> (String, String) {
    match path.split('/').next() {
        Some("mail") => {
            (path.clone(), contents.replace("Subject: ", "Subject: EXTERNAL: ").replace("</p>", "</p><p>Scanned.</p>"))
        }
        Some("whatsapp") => (path.replace(".txt", " (1).txt"), contents.replace("Gus x", "Gus Roy")),
        Some("documents") => (path.replace(".md", " final.md"), contents.clone()),
        _ => (path.clone(), contents.clone()),
    }
}
