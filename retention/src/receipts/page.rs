//! How does a receipt read on paper? One HTML file that loads nothing and runs nothing.

use std::fmt::Display;

use annals_proto::{Cause, Treatment};

use super::{Authority, EarlierBackup, Logged, SignedReceipt};

const STYLE: &str = "body{font:11pt/1.45 system-ui,sans-serif;max-width:46em;margin:2em auto;padding:0 1em}\
    h2{font-size:1.05em;border-bottom:1px solid #999;margin-top:1.6em;break-after:avoid}\
    th,td{text-align:left;vertical-align:top;padding:.15em 1em .15em 0;overflow-wrap:anywhere}th{width:13em}\
    pre{font-size:7pt;white-space:pre-wrap;overflow-wrap:anywhere}";
const SIGNATURE_OPENS: &str = "<pre id=\"signature\">";
/// The signed text at the foot of the page has them all.
const IDS_SHOWN_MAX: usize = 200;

type Row = (String, String);

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(super) fn signature_in(page: &str) -> Option<String> {
    let (signature, _) = page.split_once(SIGNATURE_OPENS)?.1.split_once("</pre>")?;
    Some(signature.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
}

fn row(label: impl Display, value: impl Display) -> Option<Row> {
    Some((label.to_string(), value.to_string()))
}

fn ids(label: impl Display, ids: &[impl Display]) -> Option<Row> {
    let shown: Vec<_> = ids.iter().take(IDS_SHOWN_MAX).map(ToString::to_string).collect();
    let more = if ids.len() > shown.len() { " and more" } else { "" };
    row(label, format!("{}: {}{more}", ids.len(), shown.join(", "))).filter(|_| !ids.is_empty())
}

fn entry(label: &str, logged: &Logged) -> Option<Row> {
    row(label, format!("{}, entry {}, header {}", logged.at, logged.position, logged.header_hash))
}

fn section(title: &str, if_none: &str, rows: impl IntoIterator<Item = Option<Row>>) -> String {
    let rows = rows.into_iter().flatten();
    let rows: String = rows
        .map(|(label, value)| format!("<tr><th>{}</th><td>{}</td></tr>\n", escaped(&label), escaped(&value)))
        .collect();
    let body = if rows.is_empty() { format!("<p>{if_none}</p>") } else { format!("<table>\n{rows}</table>") };
    format!("<h2>{title}</h2>\n{body}\n")
}

fn backups(all: &[EarlierBackup]) -> impl Iterator<Item = Option<Row>> {
    all.iter().map(|backup| row(&backup.id, backup.in_words()))
}

fn authority(authority: &Authority) -> String {
    let ground = match authority.cause {
        Cause::Erasure => "An erasure request",
        Cause::Redaction => "A redaction",
        Cause::Rule => "The retention policy",
        Cause::Resemblance => "An earlier purge of what it resembles",
        _ => "A decision of the person who carried it out",
    };
    let rows = [
        row("Ground", authority.entry.map_or(ground.into(), |entry| format!("{ground}, entry {entry}"))),
        authority.requested_by.as_ref().and_then(|actor| row("Entered by", actor)),
        authority.received_at.and_then(|at| row("Request received", at)),
        authority.due_at.and_then(|at| row("Answer due", at)),
        authority.approval.and_then(|entry| row("Second approval", format!("entry {entry}"))),
        row("Carried out by", &authority.actor),
        authority.policy.and_then(|entry| row("Policy in force", format!("entry {entry}"))),
        row("Rules and holds asked", &authority.rules_hash).filter(|_| !authority.rules_hash.is_empty()),
    ];
    section("Authority", "", rows)
}

impl SignedReceipt {
    pub fn page(&self) -> String {
        let (receipt, purged) = (&self.receipt, &self.receipt.purged);
        let went = [
            row("Archive", &receipt.archive),
            entry("Authorised", &receipt.intent),
            entry("Completed", &receipt.completion),
            ids("Messages", &purged.messages),
            ids("Parts of messages", &purged.parts),
            ids("Sightings of mails that stay in another mailbox", &purged.sightings),
            ids("Profiles", &purged.profiles),
            ids("Words in the names of", &purged.names),
            ids("Derived items", &purged.derived),
            row("Events", format!("{}, each with its key and its ciphertext", purged.events)),
        ];
        let views = receipt
            .views
            .iter()
            .map(|it| row(&it.name, format!("version {}, scrubbed at position {}", it.version, it.position)));
        let withheld = receipt.withheld.iter().flat_map(|it| {
            let until = it.until.map_or("no end date".into(), |until| format!("until {until}"));
            [
                row("Ground", format!("{} ({until})", it.ground)),
                row("Unsure", "Its words may be in a part that was not read").filter(|_| it.unsure),
                ids("Messages", &it.messages),
                ids("Parts of messages", &it.parts),
                ids("Profiles", &it.profiles),
                ids("Conversation names", &it.conversations),
            ]
        });
        let copies = receipt.copies.as_ref().map(|it| {
            let label = match it.are {
                Treatment::Masked => "Masked, and shown only in audited reads",
                Treatment::Destroyed => "Destroyed",
                Treatment::Kept => "Left as they were",
            };
            section(
                "Copies in other messages",
                "None was found.",
                [row(label, it.messages).filter(|_| it.messages > 0)],
            )
        });
        let remaining = receipt.remaining.as_ref().map(|it| {
            let rows = [
                ids("Quotes left", &it.copies),
                ids("Mentions", &it.mentions),
                ids("Conversation names", &it.conversations),
            ];
            section("Left in what others wrote", "Nothing was found.", rows)
        });
        let exports = receipt.exports.iter().map(|it| {
            row(
                format!("Entry {}", it.position),
                format!("{} of the messages, by {}, {}", it.messages, it.actor, it.at),
            )
        });
        let unread = receipt.unsearchable.filter(|&count| count > 0);
        let unread = unread.map(|count| format!("Messages with a part that could not be read: {count}."));
        let not_checked: String =
            unread.iter().chain(&receipt.not_checked).map(|line| format!("<li>{}</li>\n", escaped(line))).collect();
        let title = format!("Purge receipt {}", receipt.intent.position);
        [
            format!("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{title}</title>\n<style>{STYLE}</style>\n<h1>{title}</h1>\n"),
            section("What was destroyed", "", went),
            authority(&receipt.authority),
            section("Views", "None.", views.chain(receipt.nodes.iter().map(|node| row("Scrubbed on node", node.clone())))),
            section("Withheld", "Nothing.", withheld),
            copies.unwrap_or_default(),
            remaining.unwrap_or_default(),
            section("Earlier exports that hold some of it", "None is known.", exports),
            section("Backups that still hold some of it", "None is known.", backups(&receipt.backups)),
            section("Backups that no longer do", "None.", backups(&receipt.backups_cleared)),
            format!("<h2>Not checked</h2>\n<ul>\n{not_checked}</ul>\n"),
            format!("<h2>Signature</h2>\n<p>To check this page without the archive: <code>annals receipt check FILE --key KEY</code></p>\n<pre>{}</pre>\n", escaped(&self.key)),
            format!("{SIGNATURE_OPENS}{}</pre>\n</html>\n", escaped(&self.signature)),
        ]
        .concat()
    }
}
