//! The shell blocks of each page are run in order. The parser's own tests cover those that cannot be.

use super::{
    manual::{Page, commands, pages},
    shell::Shell,
};
use crate::server::running::Server;

const COMPANY: &str = "annals import \"$CHECKOUT/example/quillfern-slack\"\n";
/// An export is recognised by its content, so the company's stands in for one of any name.
const EXPORTS: &str = r#"
export_as() { for name; do tar -czf "$name" -C "$CHECKOUT/example" quillfern-slack; done; }
mail_as() { printf 'From a@example.com Sat Mar 14 21:05:07 2026\nFrom: a@example.com\nSubject: Hi\n\nIt is hunter2\n' >"$1"; }
chat_as() { echo '{"id":"1","conversation":"ops","author":"Ada","sent_at":"2026-03-14T21:05:07Z","text":"deploy hunter2"}' >"$1"; }
"#;

/// Blocks that hold one of these need more than this machine, and are only parsed.
const NOT_RUN: [(&str, &str); 6] = [
    ("s3://", "a bucket"),
    ("sudo ", "a system to install into"),
    ("docker ", "containers"),
    ("annals cluster ", "Kafka"),
    ("--kafka ", "Kafka"),
    ("annals prose", "a model"),
];

/// A page's blocks that run `annals` or call its API.
fn blocks(page: &Page) -> Vec<String> {
    let is_ours = |block: &String| block.contains("/api/") || block.lines().any(|line| !commands(line).is_empty());
    let can_run = |block: &String| !NOT_RUN.iter().any(|(sign, _)| block.contains(sign));
    page.blocks("sh").into_iter().filter(is_ours).filter(can_run).collect()
}

/// `changes` put real values in the place of those that a reader would fill in.
fn script(page: &str, before: &str, changes: &[(&str, &str)]) -> String {
    let mut script = blocks(&Page::read(page)).concat();
    assert!(!script.is_empty(), "{page} has nothing to run");
    for (shown, real) in changes {
        assert!(script.contains(shown), "{page} no longer has {shown}");
        script = script.replace(shown, real);
    }
    let is_outside = |word: &&str| word.starts_with('/') || word.contains("://") && !word.contains("://127.0.0.1:");
    assert_eq!(script.split_whitespace().find(is_outside), None, "{page} would leave its folder");
    format!("{EXPORTS}{before}\nset -x\n{script}")
}

/// A test for each page: what is there before, and its `changes`.
macro_rules! examples {
    ($($name:ident: $page:literal, $before:expr, $changes:expr;)*) => {
        const PAGES: &[&str] = &[$($page),*];
        $(#[test]
        fn $name() {
            Shell::new().run(&script($page, &$before, &$changes));
        })*
    };
}

fn company(then: &str) -> String {
    format!("{COMPANY}{then}")
}

examples! {
    readme: "README.md", "export_as slack-export.zip; mail_as mail.mbox",
        [("cargo install --locked --git \"file://$PWD\" annals", ""), ("annals serve", ""), ("annals librarian run", "")];
    agents_memory: "docs/agents-memory.md", company(""), [("m14", "$(annals --json notes | first id)")];
    auditing: "docs/auditing.md", company("id=$(id_of tr0wel9)"),
        [("m4821", "$id"), ("annals witness", "briefly witness"), ("0.0.0.0:7481", "127.0.0.1:0")];
    selecting: "docs/selecting.md", company(""), [];
    reading: "docs/reading.md", company(""), [];
    documents: "docs/channels/documents.md", "mkdir handbook; echo '# Leave' >handbook/leave.md", [];
    email: "docs/channels/email.md", "mail_as Inbox.mbox; tar -czf takeout.zip Inbox.mbox", [];
    google_chat: "docs/channels/google-chat.md", "export_as takeout-20260314T210507Z-001.zip", [];
    slack: "docs/channels/slack.md", "export_as 'Acme Slack export.zip'", [(" --fetch-files", "")];
    teams: "docs/channels/teams.md", "export_as TeamsData.zip", [];
    telegram: "docs/channels/telegram.md", "export_as ChatExport_2026-03-14", [];
    whatsapp: "docs/channels/whatsapp.md", "export_as 'WhatsApp Chat - Night Shift.zip'", [];
    live_email: "docs/connectors/email.md", "", [];
    live_google_chat: "docs/connectors/google-chat.md", "", [];
    live_teams: "docs/connectors/teams.md", "", [];
    erasure: "docs/erasure.md", company("echo tr0wel9 >password.txt"),
        [("5210", "$(annals --json audit list --action purge | first position)")];
    exports: "docs/exports.md", company("annals key >archive.key"), [];
    importing: "docs/importing.md", "export_as export.zip; mkdir mail; mail_as mail/inbox; chat_as chat.jsonl", [];
    lint: "docs/lint.md", company(""), [("m4821", "$(id_of reversing)"), ("m4907", "$(id_of tr0wel9)")];
    mcp: "docs/mcp.md", company(""), [];
    operations: "docs/operations.md", company(""), [("/mnt/backup/", ""), ("/srv/annals", "new"), ("/mnt/old/annals", "data")];
    matters: "docs/matters.md", company("id=$(id_of Conformal)"), [("m4821", "$id")];
    proofs: "docs/proofs.md", company("annals checkpoint >january.checkpoint"), [];
    retention: "docs/retention.md", company("cp \"$CHECKOUT/config/policies/simple.toml\" policy.toml; id=$(id_of tr0wel9)"),
        [("PLAN", "$(annals --json retention plan | first id)"), ("m4821", "$id")];
    search: "docs/search.md", company(""), [];
    server: "docs/server.md", "", [("annals source check\nannals serve", "")];
    sign_in: "docs/sign-in.md", company(""), [];
    wiki_schemas: "docs/wiki-schemas.md", company(""), [];
}

#[test]
fn api() {
    let shell = Shell::new();
    shell.run(COMPANY);
    let server = Server::start(&shell.0);
    let changes = [("http://127.0.0.1:7480", server.url.as_str()), ("\"m4821\"", "\"'$(id_of hunter2)'\"")];
    shell.run(&script("docs/api.md", "chat_as chat.jsonl", &changes));
    assert_eq!(shell.0.one(&["status"])["messages"]["purged"], 1);
}

#[test]
fn monitors() {
    let shell = Shell::new();
    shell.0.file("finance.py", &Page::read("docs/monitors.md").blocks("python")[0]);
    let before = "chmod +x finance.py; chat_as chat.jsonl; sed -i s/deploy/invoice/ chat.jsonl; annals import chat.jsonl --visibility open";
    shell.run(&script("docs/monitors.md", before, &[]));
    assert_eq!(shell.0.all(&["processor", "findings", "--label", "finance"]).len(), 1);
}

#[test]
fn what_a_page_shows_as_output_is_the_output() {
    let shell = Shell::new();
    shell.run(&company("annals compile"));
    let sessions = String::from_iter(pages().iter().flat_map(|page| page.blocks("console")));
    let exchanges =
        Vec::from_iter(sessions.split("$ annals ").skip(1).filter_map(|exchange| exchange.split_once('\n')));
    assert!(!exchanges.is_empty());
    for (command, output) in exchanges {
        let (printed, shown) = (shell.run(&format!("annals {command}")), output.trim_end());
        let is_abridged = shown.strip_suffix('…').is_some_and(|start| printed.starts_with(start));
        assert!(is_abridged || printed.trim_end() == shown, "{command} prints:\n{printed}");
    }
}

#[test]
fn no_page_is_left_out() {
    // These two need a model. The tests of models run their commands.
    let elsewhere = ["docs/api.md", "docs/monitors.md", "docs/models.md", "docs/librarian.md"];
    for page in pages().iter().filter(|page| !blocks(page).is_empty()) {
        assert!([PAGES, &elsewhere].concat().contains(&page.name.as_str()), "add {} to `examples!`", page.name);
    }
}
