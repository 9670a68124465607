use std::{cell::RefCell, io, rc::Rc};

use annals_import::Fetcher;
use annals_proto::attachment::Body;

use super::*;

const URL: &str = "https://files.slack.com/files-pri/T1-F1/notes.txt";

/// Opens no connection: it notes the URL and gives its one answer.
#[derive(Clone, Default)]
struct Canned {
    body: Option<Vec<u8>>,
    asked: Rc<RefCell<Vec<String>>>,
}

impl Fetcher for Canned {
    fn fetch(&self, url: &str) -> io::Result<Box<dyn io::Read>> {
        self.asked.borrow_mut().push(url.into());
        Ok(Box::new(io::Cursor::new(self.body.clone().ok_or_else(|| io::Error::other(format!("404 for {url}")))?)))
    }

    fn extra_origin(&self) -> Option<&str> {
        Some("http://127.0.0.1:8080")
    }
}

fn fetch(url: &str, body: Option<&str>) -> (Collected, Vec<String>) {
    let fetcher = Canned { body: body.map(Into::into), ..Canned::default() };
    let options = Options { fetcher: Some(Box::new(fetcher.clone())), ..utc() };
    let file = json!({"id": "F1", "name": "notes.txt", "size": 11, "url_private": format!("{url}?t=xoxe-1-secret")});
    (read_with(json!({"files": [file]}), &options), fetcher.asked.take())
}

fn attachment(found: &Collected) -> &annals_proto::Attachment {
    &found.records[0].versions[0].attachments[0]
}

#[test]
fn tokens_are_stored_nowhere() {
    for (query, kept) in [("?t=xoxe-1-secret", ""), ("?t=xoxe-secret&a=1", "?a=1"), ("?a=1&token=xoxp-secret", "?a=1")]
    {
        let url = format!("{URL}{query}");
        let file =
            json!({"name": "a", "url_private": url, "thumb_64": url, "permalink_public": "https://example.com/secret"});
        let found = read_with(json!({"text": format!("<{url}>"), "file": file, "token": "secret"}), &utc());
        assert!(!stored(&found.records[0]).contains("secret"));
        assert_eq!(attachment(&found).url, format!("{URL}{kept}"));
        assert_eq!(found.notices, ["Slack files kept only as links: 1; --fetch-files downloads them"]);
    }
}

#[test]
fn a_download_is_searchable_and_a_large_one_is_staged() {
    let (found, asked) = fetch(URL, Some("plain words"));
    assert_eq!(asked, [format!("{URL}?t=xoxe-1-secret")]);
    assert!(
        attachment(&found).text == "plain words" && attachment(&found).body == Some(Body::Inline("plain words".into()))
    );
    let large = "word ".repeat(20_000);
    let (found, _) = fetch("http://127.0.0.1:8080/notes.txt", Some(&large));
    assert!(
        found.staged == [large.as_bytes()] && attachment(&found).size == 100_000 && !attachment(&found).text.is_empty()
    );
}

#[test]
fn only_slacks_own_file_servers_are_asked() {
    for url in [
        "https://example.com/a",
        "https://files.slack.com.example.com/a",
        "https://files.slack.com@example.com/a",
        "http://files.slack.com/a",
        "http://127.0.0.1:80801/a",
    ] {
        let (found, asked) = fetch(url, Some("a"));
        assert!(asked.is_empty() && found.notices[0].contains("not on Slack's file servers"), "{url}");
    }
}

#[test]
fn a_failed_download_or_a_sign_in_page_leaves_a_link() {
    for body in [None, Some("<!DOCTYPE html><title>Sign in</title>")] {
        let (found, _) = fetch(URL, body);
        assert!(attachment(&found).body.is_none());
        assert!(found.notices[0].contains("the download failed") && !found.notices[0].contains("secret"));
    }
    assert!(attachment(&fetch(URL, Some("<html>mine>")).0).body.is_some());
}

#[test]
fn a_file_beside_the_export_is_an_attachment_and_no_export_of_its_own() {
    let day =
        json!([message(json!({"files": [{"id": "F1", "name": "log.jsonl"}, {"id": "F2", "mode": "tombstone"}]}))]);
    let upload = files(&[("__uploads/F1/log.jsonl", &crate::packing::line(1, "inner"))]);
    let found = Collected::from_files(&[export(&day.to_string()), upload].concat(), &utc()).unwrap();
    let attachments = found.records[0].versions[0].attachments.iter().map(|it| (&*it.name, it.body.is_some()));
    assert_eq!((found.records.len(), attachments.collect()), (1, vec![("log.jsonl", true), ("F2", false)]));
}
