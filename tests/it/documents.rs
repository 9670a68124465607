//! The child processes that read documents, and documents that other programs wrote.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::json;

use crate::{
    scanner::scan,
    server::running::{Server, add_settings, until},
    support::Annals,
    unsearchable::{PICTURE, mail_with},
};

/// A stand-in for tesseract kills the child that runs it.
#[test]
fn a_crash_costs_one_file_and_prints_none_of_it() {
    let annals = Annals::new();
    mail_with(annals.alone(), "ada", "a photo", "a.png", &[PICTURE, b"fatal plantq1"].concat());
    mail_with(&annals, "bo", "a scan", "b.png", &[PICTURE, b"sound"].concat());
    annals.one(&["import", "mail"]);
    let script = "#!/bin/sh\n[ $# = 1 ] && exec echo eng\nif grep -a fatal >&2; then kill -SEGV $PPID; kill -ABRT $PPID; else echo cobalt; fi\n";
    fs::set_permissions(annals.file("bin/tesseract", script), fs::Permissions::from_mode(0o755)).unwrap();
    add_settings(&annals, "[ocr]\n");
    let path = format!("{}:{}", annals.path("bin"), std::env::var("PATH").unwrap());
    let ran =
        crate::support::Ran::from(annals.command(&["--json", "reread"]).env("PATH", path).output().unwrap()).exits(0);
    assert_eq!((ran.object(), &*ran.stderr), (json!({"read": 2, "improved": 1, "unsearchable": 1}), ""));
    assert_eq!(annals.texts(&["search", "cobalt"]), ["a scan"]);
    assert_eq!(annals.one(&["show", &annals.id("ada")])["attachments"][0]["unread"], "damaged");
}

fn convert(annals: &Annals, source: &str, ending: &str) -> Vec<u8> {
    let profile = format!("-env:UserInstallation=file://{}", annals.path("profile"));
    let arguments = [&profile, "--headless", "--convert-to", ending, "--outdir", &annals.path("made"), source];
    assert!(Command::new("soffice").args(arguments).output().unwrap().status.success());
    fs::read(annals.path(&format!("made/a.{ending}"))).unwrap()
}

fn document(annals: &Annals, ending: &str, kind: &str, body: &str) -> String {
    let space = |name: &str, path: &str| format!(r#"xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{path}:1.0" "#);
    let spaces = ["office", "text", "table"].map(|name| space(name, name)).concat()
        + &space("draw", "drawing")
        + &space("svg", "svg-compatible");
    let root = format!(r#"{spaces} office:mimetype="application/vnd.oasis.opendocument.{kind}""#);
    annals.file(
        &format!("a.{ending}"),
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?><office:document {root}><office:body><office:{kind}>{body}</office:{kind}>\
             </office:body></office:document>"
        ),
    )
}

#[test]
#[ignore = "needs LibreOffice"]
fn what_libreoffice_writes_is_found_in_every_format() {
    const LINES: [&str; 3] =
        ["Twelve sacks of Müller stoneware", "Прошу подписать договор", "החוזה עם Clay Works נחתם ביום 14"];
    const RUBY: &str = "<text:ruby-base>陶器</text:ruby-base><text:ruby-text>とうき</text:ruby-text>";
    let (annals, lines) = (Annals::new(), LINES.map(|line| format!("<text:p>{line}</text:p>")).concat());
    let cells = format!(
        r#"<table:table><table:table-row><table:table-cell office:value-type="string">{lines}</table:table-cell></table:table-row></table:table>"#
    );
    let slide = format!(
        r#"<draw:page><draw:frame svg:width="20cm" svg:height="9cm"><draw:text-box>{lines}</draw:text-box></draw:frame></draw:page>"#
    );
    for (source, endings) in [
        (
            document(&annals, "fodt", "text", &format!("{lines}<text:p><text:ruby>{RUBY}</text:ruby></text:p>")),
            "doc docx odt rtf pdf",
        ),
        (document(&annals, "fods", "spreadsheet", &cells), "xls xlsx ods"),
        (document(&annals, "fodp", "presentation", &slide), "ppt pptx odp"),
    ] {
        for ending in endings.split(' ') {
            mail_with(&annals, ending, ending, "file", &convert(&annals, &source, ending));
        }
    }
    assert_eq!(annals.one(&["import", "mail"])["unsearchable"], 0);
    let with_reading = annals.texts(&["list", "--where", "陶器"]);
    assert!(["doc", "docx", "odt"].iter().all(|ending| with_reading.contains(&ending.to_string())), "{with_reading:?}");
    // The paragraphs run from left to right, so of the last only each stretch has one order.
    for phrase in [LINES[0], LINES[1], "החוזה עם", "Clay Works", "נחתם ביום"] {
        let found = annals.texts(&["list", "--where", &format!("\"{phrase}\"")]);
        assert_eq!(found.len(), 11, "{phrase}: {found:?}");
    }
}

#[test]
#[ignore = "needs LibreOffice and tesseract"]
fn a_server_reads_scans_in_the_background() {
    let annals = Annals::new();
    let page =
        document(annals.alone(), "fodt", "text", "<text:p>Twelve sacks of stoneware were delivered on Monday</text:p>");
    let picture = convert(&annals, &page, "png");
    mail_with(&annals, "ada", "a photo", "a.png", &picture);
    mail_with(&annals, "bo", "a scan", "b.pdf", &convert(&annals, &annals.file("a.png", picture), "pdf"));
    assert_eq!(annals.one(&["import", "mail"])["unread"], json!({"scan": 2}));
    fs::write(annals.data.join("annals.toml"), "[ocr]\n[schedules]\nocr = '1 second'\n").unwrap();
    let server = Server::start(&annals);
    until("both are read", || annals.all(&["search", "stoneware"]).len() == 2);
    assert!(annals.all(&["list", "--where", "is:unsearchable"]).is_empty());
    annals.one(&["purge", "--matching", "stoneware", "--reason", "a test"]);
    assert!(!server.stop().contains("stoneware") && scan(&annals, "stoneware").is_empty());
}
