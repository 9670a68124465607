//! One small export in each format, by invented people. Each has three messages, which hold one of `WORDS` each.

use annals_import::Format;
use serde_json::{Value, json};

use crate::packing::{Files, files, line};

pub const WORDS: [&str; 3] = ["aardvark", "bandicoot", "capybara"];

pub struct Export {
    pub format: Format,
    /// The first file has messages.
    pub files: Files,
}

fn each<T>(message: impl Fn(usize, &str) -> T) -> Vec<T> {
    WORDS.iter().zip(1..).map(|(word, n)| message(n, &format!("Zoë saw the {word} 😀"))).collect()
}

fn indented(value: Value) -> String {
    format!("{value:#}")
}

pub fn json_lines() -> Export {
    Export { format: Format::JsonLines, files: files(&[("chat.jsonl", &each(line).concat())]) }
}

pub fn csv() -> Export {
    let rows = each(|n, text| format!("{n},sales,Ada,2026-03-14 21:0{n},\"{text},\nreally\"\n")).concat();
    Export {
        format: Format::Csv,
        files: files(&[("chat.csv", &format!("id,conversation,author,sent_at,text\n{rows}"))]),
    }
}

pub fn slack() -> Export {
    let messages =
        each(|n, text| json!({"type": "message", "user": "U1", "ts": format!("170000000{n}.000100"), "text": text}));
    let all = files(&[
        ("slack/ops/2023-11-14.json", &indented(json!(messages[..2]))),
        ("slack/ops/2023-11-15.json", &indented(json!(messages[2..]))),
        ("slack/channels.json", r#"[{"id": "C1", "name": "ops"}]"#),
        ("slack/users.json", r#"[{"id": "U1", "real_name": "Ada"}]"#),
    ]);
    Export { format: Format::Slack, files: all }
}

pub fn teams() -> Export {
    let messages = each(|n, text| {
        json!({
            "id": n.to_string(), "createdDateTime": "2025-03-14T21:05:07Z", "messageType": "message", "chatId": "19:a@thread.v2",
            "from": {"user": {"id": "u1", "displayName": "Ada"}}, "body": {"contentType": "html", "content": format!("<p>{text}</p>")},
        })
    });
    Export { format: Format::Teams, files: files(&[("graph.json", &indented(json!({"value": messages})))]) }
}

pub fn google_chat() -> Export {
    let messages = each(|n, text| {
        json!({
            "creator": {"name": "Ada", "email": "ada@example.com", "user_type": "Human"}, "text": text,
            "created_date": "Monday, March 4, 2024 at 9:05:07 PM UTC", "topic_id": "t", "message_id": format!("AAQ1/t/{n}"),
        })
    });
    let all = files(&[
        ("Google Chat/Groups/Space AAQ1/messages.json", &indented(json!({"messages": messages}))),
        ("Google Chat/Groups/Space AAQ1/group_info.json", r#"{"name": "Ops", "members": []}"#),
    ]);
    Export { format: Format::GoogleChat, files: all }
}

pub fn telegram() -> Export {
    let messages = each(|n, text| {
        indented(json!({
            "id": n, "type": "message", "date": "2025-03-14T22:05:07", "date_unixtime": "1741986307",
            "from": "Ada", "from_id": "user1", "text": text,
        }))
    });
    let chat =
        format!(r#"{{"name": "Ops", "type": "private_supergroup", "id": 7, "messages": [{}]}}"#, messages.join(",\n"));
    Export { format: Format::Telegram, files: files(&[("telegram/result.json", &chat)]) }
}

pub fn whatsapp() -> Export {
    let lines = each(|n, text| format!("14/03/2026, 21:0{n} - Ada: {text}\nreally\n")).concat();
    Export { format: Format::WhatsApp, files: files(&[("whatsapp/WhatsApp Chat with Ops.txt", &lines)]) }
}

fn mail(id: &str, text: &str) -> String {
    format!(
        "From: Ada <ada@example.com>\nTo: bo@example.com\nDate: Sat, 14 Mar 2026 21:05:07 +0000\nSubject: Sightings\n\
         Message-ID: <{id}@example.com>\nList-Id: <zoo.example.com>\nContent-Type: text/plain; charset=utf-8\n\n{text}\n"
    )
}

pub fn mbox() -> Export {
    let mails =
        each(|n, text| format!("From ada@example.com Sat Mar 14 21:05:07 2026\n{}\n", mail(&n.to_string(), text)));
    Export { format: Format::Mail, files: files(&[("zoo.mbox", &mails.concat())]) }
}

pub fn loose_mail() -> Export {
    Export {
        format: Format::Mail,
        files: each(|n, text| (format!("mail/{n}.eml"), mail(&format!("loose{n}"), text).into())),
    }
}
