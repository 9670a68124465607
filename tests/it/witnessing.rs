use std::{fs, process::Stdio};

use crate::{
    auditing::{eventful, saved},
    server::running::{Process, Server, add_settings, spare_port, until},
    support::{Annals, said, text},
};

/// An auditor's machine, whose witness the archive's settings name.
pub struct Auditor {
    pub machine: Annals,
    pub key: String,
    process: Process,
    url: String,
}

impl Auditor {
    pub fn of(annals: &Annals) -> Self {
        let machine = Annals::new();
        let trusted = saved(annals, "key", &["key"]);
        let key = text(&machine.one(&["witness", "trust", &trusted, "--name", "example.com/witness"])["key"]);
        let mut process = Self::start(&machine);
        let url = process.url().unwrap();
        add_settings(annals, &format!("\n[[witnesses]]\nurl = \"{url}\"\nkey = \"{key}\"\n"));
        Self { machine, key, process, url }
    }

    fn start(machine: &Annals) -> Process {
        let address = format!("127.0.0.1:{}", spare_port());
        let mut command = machine.command(&["--json", "witness", "--listen", &address]);
        Process(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// After a kill, and on another port.
    fn restart(&mut self, annals: &Annals) {
        self.process.0.kill().unwrap();
        self.process.0.wait().unwrap();
        self.process = Self::start(&self.machine);
        let old = std::mem::replace(&mut self.url, self.process.url().unwrap());
        rewrite_settings(annals, &old, &self.url);
    }

    fn seen(&self) -> u64 {
        self.machine.json(&["witness", "status"]).object()["size"].as_u64().unwrap()
    }
}

pub fn rewrite_settings(annals: &Annals, old: &str, new: &str) {
    let path = annals.data.join("annals.toml");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
}

pub fn add(annals: &Annals, id: &str, words: &str) {
    annals.one(&["import", &annals.lines("more.jsonl", &[said(id, "ops", "Cy", 3, words)])]);
}

#[test]
fn a_history_rewritten_by_someone_with_every_key_is_caught() {
    let annals = eventful();
    let mut auditor = Auditor::of(annals.alone());
    let before = annals.files("");
    annals.one(&["checkpoint", "--cosign"]);
    add(&annals, "3", "we knew of the fault");
    annals.one(&["checkpoint", "--cosign"]);
    let seen = auditor.seen();

    fs::remove_dir_all(&annals.data).unwrap();
    before.iter().for_each(|(path, bytes)| drop(annals.file(&format!("data/{}", path.display()), bytes)));
    auditor.restart(&annals);
    annals.run(&["checkpoint", "--cosign"]).fails(4, &format!("it has cosigned {seen} events"));
    add(&annals, "3", "all was well");
    assert_eq!(annals.one(&["checkpoint"])["size"], seen);
    annals.run(&["checkpoint", "--cosign"]).fails(4, "not those that it cosigned");
    add(&annals, "4", "and still is");
    annals.run(&["checkpoint", "--cosign"]).fails(4, "not those that it cosigned");
    annals.assert_sound();

    let status = auditor.machine.json(&["witness", "status"]).exits(4).object();
    assert!(status["size"] == seen && status["refused"].as_array().unwrap().len() == 2, "{status}");
    let (bundle, kept) = (annals.path("bundle"), saved(&auditor.machine, "kept", &["witness", "checkpoint"]));
    annals.one(&["audit", "bundle", "--out", &bundle]);
    let verify =
        |more: &[&str]| auditor.machine.run(&[&["verify", &bundle, "--key", &annals.path("key")], more].concat());
    verify(&[]).exits(0);
    assert!(verify(&["--witness", &auditor.key]).exits(4).stdout.contains("no checkpoint is cosigned"));
    assert!(verify(&["--checkpoint", &kept]).exits(4).stdout.contains("rewritten"));
    annals.run(&["prove", "--since", &kept]).fails(1, "does not extend");
}

#[test]
fn a_server_has_its_checkpoints_cosigned_through_a_rotation_and_the_loss_of_its_state() {
    let annals = eventful();
    let auditor = Auditor::of(annals.alone());
    assert!(Auditor::start(&auditor.machine).url().is_none(), "one folder, one process");
    rewrite_settings(&annals, "# checkpoint = \"5 minutes\"", "checkpoint = \"1 second\"");
    let server = Server::start(&annals);
    let caught_up = || until("the witness saw the head", || annals.one(&["checkpoint"])["size"] == auditor.seen());
    caught_up();
    let key = text(&annals.one(&["key", "rotate", "--reason", "test"])["key"]);
    until("the refusal was logged", || server.log().contains("lacks the archive's present key"));
    fs::remove_dir_all(annals.data.join("state/witnesses")).unwrap();
    auditor.machine.one(&["witness", "trust", &key]);
    caught_up();
    server.stop();

    let (bundle, cosigned) = (annals.path("bundle"), saved(&annals, "cosigned", &["checkpoint", "--cosign"]));
    annals.one(&["audit", "bundle", "--out", &bundle]);
    let proof = saved(&annals, "proof", &["prove", &annals.id("1"), "--checkpoint", &cosigned]);
    for handed in [&bundle, &proof] {
        let report = auditor.machine.one(&["verify", handed, "--key", &key, "--witness", &auditor.key]);
        assert!(report["checked"].to_string().contains("the witness example.com/witness saw"), "{report}");
    }
    auditor.machine.run(&["witness", "status"]).exits(0);
}

#[test]
fn a_witness_that_is_down_or_has_another_key_cosigns_nothing() {
    let annals = eventful();
    annals.alone().run(&["checkpoint", "--cosign"]).fails(2, "names no witness");
    let mut auditor = Auditor::of(&annals);
    let impostor = Annals::new().one(&["witness", "trust", &annals.path("key"), "--name", "example.com/witness"]);
    rewrite_settings(&annals, &auditor.key, &text(&impostor["key"]));
    annals.run(&["checkpoint", "--cosign"]).fails(1, "not signed by the key");
    auditor.process.terminate();
    assert!(auditor.process.0.wait().unwrap().success());
    annals.run(&["checkpoint", "--cosign"]).fails(1, "cannot reach");
    rewrite_settings(&annals, "example.com/witness+", "other+");
    annals.run(&["status"]).fails(2, "a witness's key");
}
