//! A lawsuit, from the hold to the production. The people in the made-up mail are invented.

mod containers;
mod elsewhere;
mod enron;
mod holding;
mod production;
mod requests;
mod review;

use std::{fs, process::Command};

use serde_json::Value;

use crate::{
    masks::{act, add, mail},
    support::{Annals, Ran, files_under, text},
};

const ADVICE: &str = "Our exposure on the Falcon lease exceeds nine million, so settle before the auditors arrive";
const SALARY: &str = "Imogen earns 412,000 a year";

/// The flags that select the matter.
const CASE: [&str; 2] = ["--matter", "case"];

fn with_file(id: &str, from: &str, hour: u32, subject: &str, body: &str, (name, contents): (&str, &str)) -> String {
    let body = format!("--b\n\n{body}\n--b\nContent-Disposition: attachment; filename={name}\n\n{contents}\n--b--");
    mail(id, from, hour, subject, "Content-Type: multipart/mixed; boundary=b\n", &body)
}

fn receive(annals: &Annals, mail: &str) {
    add(annals, "mail.eml", mail);
}

/// Ada and Bo are the custodians of `case`. Cy's mail is outside it.
fn matter(more: &[&str]) -> Annals {
    let annals = Annals::new();
    receive(
        &annals,
        &with_file(
            "1",
            "Ada Quill <ada@example.com>",
            9,
            "Lease",
            "The lease is attached.",
            ("lease.txt", "medlar terms"),
        ),
    );
    receive(&annals, &mail("2", "Bo Lind <bo@example.com>", 10, "Advice", "", ADVICE));
    receive(
        &annals,
        &with_file(
            "3",
            "ada@example.com",
            11,
            "Staff",
            &format!("For the lease team. {SALARY}. Thanks."),
            ("team.txt", "quince"),
        ),
    );
    receive(&annals, &mail("4", "Cy Fenn <cy@example.com>", 12, "Lunch", "", "kumquat lease lunch"));
    let custodians = ["--custodian", "ada@example.com", "--custodian", "Bo Lind"];
    act(&annals, &[&["matter", "create", "case"], &custodians[..], more].concat());
    annals
}

/// Of the mail with this number, in any state but purged.
fn id(annals: &Annals, number: u32) -> String {
    let all = annals.all(&["list", "--include-hidden", "--reason", "a test"]);
    text(&all.iter().find(|it| it["origin_id"] == format!("{number}@example.com")).expect("there is such a mail")["id"])
}

fn within(annals: &Annals, arguments: &[&str]) -> Value {
    annals.one(&[arguments, &CASE].concat())
}

fn run_as(annals: &Annals, token: &str, arguments: &[&str]) -> Ran {
    annals.command(&[&["--json", "--yes"], arguments].concat()).env("ANNALS_TOKEN", token).output().unwrap().into()
}

fn reviewer(annals: &Annals, name: &str) -> String {
    text(&within(annals, &["token", "create", name, "--role", "reviewer"])["token"])
}

fn produce(annals: &Annals, out: &str, more: &[&str]) -> Ran {
    annals.json(
        &[&["export", "--format", "dat", "--bates", "ACME", "--out", out, "--reason", "a test"], &CASE[..], more]
            .concat(),
    )
}

/// As a reader that shares no code with the writer finds them.
fn records(annals: &Annals, out: &str) -> Vec<Value> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/loadfile/read.py");
    let ran = Ran::from(Command::new("python3").args([script, &annals.path(out)]).output().unwrap()).exits(0);
    serde_json::from_str(&ran.stdout).unwrap()
}

fn column(records: &[Value], field: &str) -> Vec<String> {
    records.iter().map(|record| text(&record[field])).collect()
}

/// The letters and digits of every file, in lower case, so that no wrapping or quoting hides a passage. What a mail or an
/// RSMF file holds in an encoding is decoded.
fn letters_in(annals: &Annals, out: &str) -> String {
    let mut all = Vec::new();
    for path in files_under(annals.path(out).as_ref()) {
        let bytes = fs::read(&path).unwrap();
        let is_mail = path.extension().is_some_and(|it| it == "eml" || it == "rsmf" || it == "mbox");
        for mail in String::from_utf8_lossy(&bytes).split("\nFrom ").filter(|_| is_mail) {
            let mail = mail_parser::MessageParser::default().parse(mail);
            mail.iter().flat_map(|mail| &mail.parts).for_each(|part| all.extend(part.contents()));
        }
        all.extend(bytes);
    }
    letters(&String::from_utf8_lossy(&all))
}

fn letters(text: &str) -> String {
    text.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn open_copies(annals: &Annals) -> Vec<String> {
    column(&annals.all(&["matter", "copies", "--matter", "case"]), "message")
}
