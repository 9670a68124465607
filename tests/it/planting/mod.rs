//! A word is planted in every field of every channel and in all that an officer can type, and purged by itself.

mod exports;

use std::{collections::BTreeSet, fs};

use annals_archive::{Layout, Options, testing::payloads_with_keys};
use prost::Message as _;
use protox::prost_reflect::{DynamicMessage, Kind, MessageDescriptor, ReflectMessage, Value};

use crate::{
    masks::act,
    scanner::scan,
    server::running::token,
    support::{Annals, Ran, files_under},
};

/// Every planted word begins so, which lets one scan look for them all.
const MARK: &str = "plantq";
/// The stored texts that nobody plants in, by message or by field. A new one fails the test until it is planted or here.
const NOT_PLANTED: &[&str] = &[
    // Our own words, ids and hashes, or never stored.
    "BackupDetail.id",
    "Blob.staged",
    "Detail.session",
    "ExportDetail.format",
    "ExportDetail.recipient",
    "Original.cuts",
    "PlanApproval.plan",
    "RejectedRow.reason",
    "RetentionRun.plan",
    "ScrubbedView.name",
    "WikiSchema.pages_off",
    // What the archive goes by for good: who acted, and where its copies are.
    "Detail.actor",
    "BackupDetail.place",
    "Recovered.place",
    "ClusterScrubbed",
    // A directory's. A purge lists them, and `account erase` takes them.
    "Account",
    "HeldAddress",
    "Provisioned",
    // Only format 1 stores these.
    "Selector",
    "Trigger.sources",
    "Withheld.ground",
];

pub struct Plants {
    random: fastrand::Rng,
    /// Each with where it stands.
    words: Vec<(String, String)>,
}

impl Plants {
    fn word(&mut self, place: &str) -> String {
        let word = format!("{MARK}{}", self.random.u32(100_000..1_000_000));
        self.words.push((word.clone(), place.into()));
        word
    }
}

fn import(annals: &Annals, folder: &str, files: &[(String, String)], source: &str) {
    files.iter().for_each(|(path, contents)| drop(annals.file(&format!("{folder}/{path}"), contents)));
    for export in BTreeSet::from_iter(files.iter().filter_map(|(path, _)| path.split('/').next())) {
        let format = if export == "documents" { &["--format", "document"][..] } else { &[] };
        let imported = annals.one(
            &[&["import", &format!("{folder}/{export}"), "--source", source, "--visibility", "open"], format].concat(),
        );
        assert_eq!(imported["rejected"], 0, "{imported}");
    }
}

/// What is typed here has ended by the time it returns, so that nothing depends on it.
fn type_everywhere(annals: &Annals, plants: &mut Plants, source: &str) {
    let stays = annals.all(&["list", "--matching", "Fine"])[0]["id"].as_str().unwrap().to_owned();
    let policy = "[[rule]]\nname = '{a}'\nmatching = ['{b}']\nkeep_for = '1 day'\nlegal_basis = '{c}'\ntrigger = '{d}'\n\
        sources = ['{e}']\nconversations = ['{f}']\nlabels = ['{g}']\nwhere = '{h}'\n[[rule]]\nname = 'notes'\ntypes = ['{i}']\ntags = ['{j}']\nfade_after = '1 day'";
    let officer = token(annals, "compliance", &[]);
    let schema = "name = 'w{a}'\ntitle = '{b}'\ndescription = '{c}'\nfocus = '{f}'\nignore = ['{e}']\n[scope]\nwhere = '{d}'\nsources = ['SOURCE']\n[tags]\n{g} = ['{h}']";
    for steps in [
        "hold add {a} --matching {b} --reason {c}; hold release {a} --reason {d}",
        "matter create {a} --about {b} --also Fine --also {c} --reason r; matter close {a} --reason r",
        "restrict add {a} --matching {b} --reason r; restrict lift {a} --reason r --notice {c}",
        "hold add {a} ID --reason r; redact --passage Fine --until 2026-03-22T09:11:00Z --reason r; hold release {a} --reason r",
        "grant add {a} --group {b} --everything --reason r; grant revoke {a}",
        "processor trust {a} ./{b}; processor run; processor remove {a}",
        "label add {a} ID --reason r; label remove {a} ID --reason r",
        "trigger set {a} --source SOURCE --at 2026-01-01 --reason r; trigger cancel {a} --all --reason r",
        "token create {a} --role reader; token revoke {a}",
        "search {a} --include-hidden --reason {b}",
        "correct ID {a}",
        "remember {a} --type {b}",
        "forget ID --reason {a}; restore ID --reason r",
        "export --everything --out {a} --recipient {c} --reason {b}",
        "matter create {a} --custodian {b}@example.com --matching {c} --reason r; matter search {d} --term {e} --matter {a}; matter close {a} --reason r",
        "matter create {a} ID --reason r; tag add {b} ID --matter {a}; matter note ID {c} --matter {a}; matter close {a} --reason r",
        "policy set POLICY; policy set EMPTY",
        "wiki set SCHEMA --reason r; token create t{i} --role librarian --wiki w{a}; token revoke t{i}; wiki remove w{a} --reason r",
    ] {
        let words = ["{a}", "{b}", "{c}", "{d}", "{e}", "{f}", "{g}", "{h}", "{i}", "{j}"].map(|place| {
            let is_used = [(steps, ""), (policy, "POLICY"), (schema, "SCHEMA")]
                .iter()
                .any(|it| it.0.contains(place) && steps.contains(it.1));
            (place, if is_used { plants.word(&format!("{place} of {steps}")) } else { String::new() })
        });
        let fill = |text: &str| {
            words.iter().fold(text.replace("w{a}", "w-{a}").replace("SOURCE", source), |text, (place, word)| {
                text.replace(place, word)
            })
        };
        for (name, contents) in [("POLICY", policy), ("EMPTY", ""), ("SCHEMA", schema)] {
            annals.file(name, fill(contents));
        }
        if steps.starts_with("processor") {
            let program = annals.file(&fill("{b}"), "#!/bin/sh\ncat >/dev/null\n");
            fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        }
        for step in fill(steps).replace("ID", &stays).split("; ") {
            let mut command = annals.command(&Vec::from_iter(step.split(' ').chain(["--yes"])));
            // The owner's queries are not logged.
            Ran::from(
                if step.starts_with("search") { command.env("ANNALS_TOKEN", &officer) } else { &mut command }
                    .output()
                    .unwrap(),
            )
            .exits(0);
        }
    }
}

fn text_fields(message: &MessageDescriptor, found: &mut BTreeSet<String>) {
    for field in message.fields() {
        match field.kind() {
            Kind::String => drop(found.insert(format!("{}.{}", message.name(), field.name()))),
            Kind::Message(inner) => text_fields(&inner, found),
            _ => {}
        }
    }
}

fn planted_fields(name: &str, value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::String(text) if text.contains(MARK) => drop(found.insert(name.into())),
        Value::List(values) => values.iter().for_each(|value| planted_fields(name, value, found)),
        Value::Message(message) => message.fields().for_each(|(field, value)| {
            planted_fields(&format!("{}.{}", message.descriptor().name(), field.name()), value, found);
        }),
        _ => {}
    }
}

fn payloads(annals: &Annals) -> Vec<Vec<u8>> {
    let opened = payloads_with_keys(Options::new(Layout::new(&annals.alone().data)));
    opened.into_iter().map(|(_, payload)| payload.encode_to_vec()).collect()
}

fn assert_every_text_is_planted(annals: &Annals) {
    let mut compiler = protox::Compiler::new([concat!(env!("CARGO_MANIFEST_DIR"), "/proto")]).unwrap();
    let pool = compiler.open_file("annals/v1/payload.proto").unwrap().descriptor_pool();
    let (payload, mut all, mut planted) =
        (pool.get_message_by_name("annals.v1.Payload").unwrap(), BTreeSet::new(), BTreeSet::new());
    text_fields(&payload, &mut all);
    for bytes in payloads(annals) {
        planted_fields("", &Value::Message(DynamicMessage::decode(payload.clone(), &bytes[..]).unwrap()), &mut planted);
    }
    let is_excused =
        |field: &&String| NOT_PLANTED.iter().any(|it| *it == *field || field.starts_with(&format!("{it}.")));
    assert_eq!(Vec::from_iter(all.difference(&planted).filter(|field| !is_excused(field))), [""; 0]);
}

/// The places of the words that `bytes` hold, or with `is_held` false, do not.
fn places<'a>(plants: &'a Plants, bytes: &[u8], is_held: bool) -> Vec<&'a str> {
    let text = String::from_utf8_lossy(bytes);
    plants.words.iter().filter(|(word, _)| text.contains(word) == is_held).map(|(_, place)| &place[..]).collect()
}

fn assert_nowhere(annals: &Annals, plants: &Plants, round: &str) {
    assert_eq!(places(plants, &payloads(annals).concat(), true), [""; 0], "{round}");
    annals.one(&["compile"]);
    assert_eq!(scan(annals, MARK), [""; 0], "{round}");
    let out = annals.path(round);
    act(annals, &["export", "--everything", "--include-hidden", "--out", &format!("{out}/export")]);
    annals.one(&["audit", "bundle", "--out", &format!("{out}/bundle")]);
    let written = Vec::from_iter(files_under(out.as_ref()).into_iter().flat_map(|file| fs::read(file).unwrap()));
    assert_eq!(places(plants, &written, true), [""; 0], "{round}");
    annals.assert_sound();
}

#[test]
fn a_purged_word_is_nowhere_and_does_not_come_back() {
    let (annals, mut plants) = (Annals::new(), Plants { random: fastrand::Rng::with_seed(21), words: Vec::new() });
    let (files, source) = (exports::all(&mut plants), plants.word("source"));
    import(&annals, "first", &files, &source);
    type_everywhere(&annals, &mut plants, &source);
    annals.one(&["compile"]);
    annals.one(&["backup", "create", "backup", "--recovery-key", "key"]);
    assert_eq!(places(&plants, &payloads(&annals).concat(), false), [""; 0], "these were never stored");
    assert_every_text_is_planted(&annals);

    plants.random.shuffle(&mut plants.words);
    for (word, _) in &plants.words {
        annals.one(&["purge", "--matching", word, "--reason", &format!("{word} leaked")]);
    }
    assert_nowhere(&annals, &plants, "purged");
    let recovered = Annals::new();
    recovered.one(&["backup", "recover", &annals.path("backup"), "--recovery-key", &annals.path("key")]);
    assert_nowhere(&recovered, &plants, "recovered");

    import(&annals, "first", &files, "again");
    import(&annals, "moved", &Vec::from_iter(files.iter().map(exports::altered)), "elsewhere");
    assert_nowhere(&annals, &plants, "again");
}
