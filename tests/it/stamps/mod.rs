//! Time stamps, against `openssl ts` on both sides.

mod authority;
mod tokens;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, mpsc},
};

use annals_disk::{RealDisk, StorageError};
use annals_log::{
    Checkpoint, LogFiles,
    stamp::{Roots, Stamp, check_carried, request},
};
use authority::{Authority, Endpoint, P256, RSA};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    docs::manual::Page,
    proofs::Production,
    server::running::{Server, add_settings, spare_port, token, until},
    support::{Annals, copy_folder, files_under, said, text},
    witnessing::{add, rewrite_settings},
};

fn archive(key: &str) -> (Annals, Arc<Authority>, Endpoint) {
    let (annals, authority) = (Annals::with(&[said("1", "ops", "Ada", 1, "kumquat")]), Arc::new(Authority::new(key)));
    let endpoint = Endpoint::of(&authority);
    add_settings(annals.alone(), &format!("\n[time_stamps]\nurl = \"{}\"\n", endpoint.url));
    (annals, authority, endpoint)
}

fn stamp(annals: &Annals) -> u64 {
    annals.one(&["stamp"])["stamp"]["size"].as_u64().unwrap()
}

fn file(annals: &Annals, size: u64, ending: &str) -> PathBuf {
    annals.data.join(format!("log/stamps/{size:020}.{ending}"))
}

fn sizes(report: &Value) -> Vec<u64> {
    report["stamps"].as_array().unwrap().iter().map(|stamp| stamp["size"].as_u64().unwrap()).collect()
}

fn change_last_byte(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
}

#[track_caller]
fn assert_fault(annals: &Annals, arguments: &[&str], saying: &str) {
    let report = annals.json(&[&["verify"], arguments].concat()).exits(4).object();
    assert!(report["faults"].to_string().contains(saying), "{report}");
}

#[test]
fn stamps_date_the_archive_and_its_bundle_and_openssl_agrees() {
    let (annals, authority, endpoint) = archive(RSA);
    let roots = annals.file("tsa-roots.pem", fs::read(authority.root()).unwrap());
    assert_fault(&annals, &["--stamp-roots", &roots], "there is no time stamp here");
    let (before, first) = (Timestamp::now().as_second(), stamp(&annals));
    add(&annals, "2", "medlar");
    let second = stamp(&annals);
    assert!(first < second && annals.one(&["checkpoint"])["size"] == second);
    endpoint.answer(|_| (500, Vec::new()));
    assert!(annals.run(&["stamp"]).exits(0).stdout.contains("has not grown"), "the authority is not asked again");

    let bundle = annals.path("bundle");
    annals.one(&["audit", "bundle", "--out", &bundle]);
    for target in [&[][..], &[&bundle[..]]] {
        let report = annals.one(&[&["verify", "--stamp-roots", &roots], target].concat());
        assert_eq!(sizes(&report), [first, second]);
        let time: Timestamp = text(&report["stamps"][0]["existed_by"]).parse().unwrap();
        assert!((before..=Timestamp::now().as_second()).contains(&time.as_second()), "{time}");
        let line = format!("the first {first} events existed by {time}, says the trusted authority CN=signer");
        assert!(report["checked"].as_array().unwrap().contains(&json!(line)), "{report}");
        let unchecked = annals.run(&[&["verify"], target].concat()).exits(0).stdout;
        assert!(unchecked.contains("not checked  the time-stamping authority") && !unchecked.contains("trusted"));
        let stranger = Authority::new(P256);
        assert_fault(&annals, &[&["--stamp-roots", &stranger.root()], target].concat(), "is not trusted");
    }
    annals.run(&["verify", "--stamp-roots", &annals.path("chat.jsonl")]).fails(2, "holds no certificate");

    let script = Page::read("docs/auditing.md").blocks("sh").into_iter().find(|it| it.contains("openssl ts")).unwrap();
    let openssl = || Command::new("sh").args(["-ec", &script]).current_dir(annals.path("")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&openssl().stdout).matches("Verification: OK").count(), 2);
    change_last_byte(&Path::new(&bundle).join(format!("log/stamps/{first:020}.tsr")));
    assert!(!openssl().status.success());
    assert_fault(&annals, &[&bundle], "does not match its signature");
}

#[test]
fn a_reply_that_does_not_hold_is_not_kept() {
    Annals::with(&[said("1", "ops", "Ada", 1, "kumquat")]).run(&["stamp"]).fails(2, "names no time-stamping authority");
    let (annals, authority, endpoint) = archive(P256);
    let refused = |saying| {
        annals.run(&["stamp"]).fails(1, saying);
        assert!(!annals.data.join("log/stamps").exists());
    };
    endpoint.answer_by(&authority, |authority, _| authority.reply(&request(b"something else", 1)));
    refused("stamps something else");
    let head = text(&annals.one(&["checkpoint"])["checkpoint"]);
    endpoint.answer_by(&authority, move |authority, _| authority.reply(&request(head.as_bytes(), 1)));
    refused("its nonce is not the one that was sent");
    endpoint.answer_by(&authority, |authority, query| authority.reply_as("refusing", query));
    refused("status 2: it does not take SHA-256");
    endpoint.answer_by(&authority, |authority, query| {
        let mut reply = authority.reply(query);
        *reply.last_mut().unwrap() ^= 1;
        reply
    });
    refused("does not match its signature");
    endpoint.answer(|_| (200, b"<html>Sign in to the proxy</html>".into()));
    refused("is not an RFC 3161 time stamp");
    endpoint.answer(|_| (503, Vec::new()));
    refused("HTTP status 503");

    add_settings(&annals, "roots_file = \"roots.pem\"\n");
    annals.run(&["stamp"]).fails(2, "roots.pem");
    fs::copy(authority.root(), annals.data.join("roots.pem")).unwrap();
    endpoint.answer_by(&Arc::new(Authority::new(P256)), Authority::reply);
    refused("is not trusted by roots_file");
    let nowhere = format!("http://127.0.0.1:{}/", spare_port());
    rewrite_settings(&annals, &endpoint.url, &nowhere);
    refused("cannot reach it");
    rewrite_settings(&annals, &nowhere, &endpoint.url);
    endpoint.answer_by(&authority, Authority::reply);
    assert_eq!(annals.one(&["stamp"])["stamp"]["trusted"], true);
    rewrite_settings(&annals, &endpoint.url, "127.0.0.1");
    annals.run(&["status"]).fails(2, "the url of [time_stamps]");
}

#[test]
fn a_stamp_that_does_not_fit_the_log_is_a_fault() {
    let (annals, _authority, _endpoint) = archive(P256);
    let rival = Annals::new();
    copy_folder(&annals.data, &rival.alone().data);
    add(&annals, "2", "we knew of the fault");
    let size = stamp(&annals);
    copy_folder(&annals.data.join("log/stamps"), &rival.data.join("log/stamps"));
    for target in [&[][..], &["data/log"]] {
        assert_fault(&rival, target, &format!("cut short: a time stamp shows {size} events"));
    }
    add(&rival, "2", "all was well");
    assert_fault(&rival, &[], "are not those that were stamped");
    rival.run(&["stamp"]).fails(1, "another history");

    let checkpoint = file(&annals, size, "checkpoint");
    change_last_byte(&checkpoint);
    assert_fault(&annals, &[], "stamps something else");
    change_last_byte(&checkpoint);
    annals.assert_sound();
    fs::rename(file(&annals, size, "tsr"), file(&annals, size - 1, "tsr")).unwrap();
    assert_fault(&annals, &[], "lacks this file");
    fs::rename(checkpoint, file(&annals, size - 1, "checkpoint")).unwrap();
    assert_fault(&annals, &[], "is no checkpoint of");
}

#[test]
fn a_server_captures_while_its_authority_hangs_and_stamps_once_that_is_back() {
    let (annals, authority, endpoint) = archive(P256);
    rewrite_settings(&annals, "# stamp = \"1 hour\"", "stamp = \"1 second\"");
    let ((asked, is_asked), (release, is_released)) = (mpsc::channel(), mpsc::channel::<()>());
    endpoint.answer(move |_| {
        let _ = asked.send(());
        let _ = is_released.recv();
        (503, Vec::new())
    });
    let token = token(&annals, "admin", &[]);
    let server = Server::start(&annals);
    until("the authority was asked", || is_asked.try_recv().is_ok());
    server.caller(&token).add(&[said("2", "ops", "Bo", 2, "medlar")]);
    assert!(!server.log().contains("no time stamp from"), "the message was stored while the request was waiting");
    drop(release);
    until("the failure was logged", || server.log().contains("HTTP status 503"));
    endpoint.answer_by(&authority, Authority::reply);
    for id in ["3", "4"] {
        add(&annals, id, "quince");
        let head = annals.one(&["checkpoint"])["size"].as_u64().unwrap();
        until("the head was stamped", || file(&annals, head, "tsr").exists());
    }
    server.stop();
    annals.one(&["verify", "--stamp-roots", &authority.root()]);
}

#[test]
fn stamps_come_back_from_a_backup_and_a_damaged_one_stops_nothing() {
    let (annals, authority, _endpoint) = archive(P256);
    let (backup, key) = (annals.path("backup"), annals.path("recovery.key"));
    let back_up = || annals.one(&["backup", "create", &backup, "--recovery-key", &key]);
    let recover = |into: &Annals| into.alone().one(&["backup", "recover", &backup, "--recovery-key", &key]);
    let first = stamp(&annals);
    back_up();
    let (second, whole) = (stamp(&annals), annals.files("log/stamps"));
    fs::write(file(&annals, first, "tsr"), "decayed").unwrap();
    back_up();
    fs::remove_file(file(&annals, second, "tsr")).unwrap();
    assert_eq!(back_up()["stamps_left_out"], 0);
    let elsewhere = Annals::new();
    recover(&elsewhere);
    assert_eq!(elsewhere.files("log/stamps"), whole);
    assert_eq!(sizes(&elsewhere.one(&["verify", "--stamp-roots", &authority.root()])), [first, second]);

    let third = stamp(&annals);
    change_last_byte(&file(&annals, third, "tsr"));
    assert!(back_up()["warnings"].to_string().contains("damaged time stamps were left out"));
    let fourth = stamp(&annals);
    ["keys", "payloads"].iter().for_each(|lost| fs::remove_dir_all(annals.data.join(lost)).unwrap());
    let aside = text(&recover(&annals)["earlier_log"]);
    assert!(Path::new(&aside).join(format!("stamps/{fourth:020}.tsr")).exists(), "no backup has that one");
    assert_eq!(sizes(&annals.one(&["verify"])), [first, second]);

    // A part is its file, a nonce and a tag.
    let sealed_bytes = fs::metadata(file(&annals, first, "checkpoint")).unwrap().len() + 28;
    let parts = files_under(&Path::new(&backup).join("parts"));
    change_last_byte(parts.iter().find(|part| part.metadata().unwrap().len() == sealed_bytes).unwrap());
    let last = Annals::new();
    assert!(recover(&last)["warnings"].to_string().contains("a time stamp is lost"));
    assert_eq!(last.files("log/stamps").len(), 2);
    last.assert_sound();
}

#[test]
fn a_long_list_of_stamps_is_abridged_for_people() {
    let stamp =
        |size| Stamp { size, existed_by: Timestamp::UNIX_EPOCH, authority: "A".into(), trusted: true, distrust: None };
    let mut report = annals_log::Verification::default();
    report.add_stamps((1..=30).map(stamp).collect());
    assert_eq!((report.stamps.len(), report.checked.len()), (30, 11));
    assert!(report.checked[5].contains("20 more") && report.checked[10].contains("first 30 events"));
}

#[test]
fn stamps_travel_without_the_log_and_date_each_event_by_the_first_that_covers_it() {
    let (annals, authority, _endpoint) = archive(P256);
    let rival = Annals::new();
    copy_folder(&annals.data, &rival.alone().data);
    let grown = |id| {
        add(&annals, id, "quince");
        add(&rival, id, "medlar");
        stamp(&annals)
    };
    let [first, _unneeded, third, fourth] = ["2", "3", "4", "5"].map(grown);
    let [note, rival_note] = [&annals, &rival].map(|it| text(&it.one(&["checkpoint"])["checkpoint"]));
    grown("6");

    let log = LogFiles::new(Arc::new(RealDisk), &annals.data.join("log"));
    let carry = |note: &str| {
        log.carry_stamps(note, [0, first - 1, third - 1, third, fourth], &mut |name, bytes| {
            annals.file(&format!("carried/{name}"), bytes);
            Ok::<_, StorageError>(())
        })
    };
    assert!(carry(&rival_note).is_err());
    carry(&note).unwrap();
    let folder = PathBuf::from(annals.path("carried"));
    let check = |note: &str, roots: &Roots| check_carried(&folder, &Checkpoint::claimed_by(note).unwrap(), roots);
    let roots = tokens::roots(&authority);
    let stamps = check(&note, &roots).unwrap();
    assert_eq!(
        Vec::from_iter(stamps.iter().map(|it| (it.size, it.trusted))),
        [first, third, fourth].map(|it| (it, true))
    );
    let covering = [first - 1, first, fourth].map(|position| Stamp::covering(&stamps, position).map(|it| it.size));
    assert_eq!(covering, [Some(first), Some(third), None]);

    assert!(check(&note, &Roots::default()).unwrap().iter().all(|it| !it.trusted && it.distrust.is_none()));
    assert!(check(&note, &tokens::roots(&Authority::new(P256))).unwrap().iter().all(|it| it.distrust.is_some()));
    assert!(matches!(check(&rival_note, &roots), Err(StorageError::Damaged(_))));
    for ending in ["checkpoint", "tsr", "proof"] {
        let path = folder.join(format!("{first:020}.{ending}"));
        let honest = fs::read(&path).unwrap();
        let mut changed = honest.clone();
        changed[10] ^= 1;
        fs::write(&path, changed).unwrap();
        assert!(matches!(check(&note, &roots), Err(StorageError::Damaged(_))), "{ending}");
        fs::write(&path, honest).unwrap();
    }
}

#[test]
fn a_production_says_by_when_each_item_existed() {
    let (annals, authority, endpoint) = archive(RSA);
    let (first, roots) = (stamp(&annals), authority.root());
    add(&annals, "2", "medlar");
    let production = Production::of(&annals, "rsmf", &[]);
    let report = production.verify(&["--json", "--stamp-roots", &roots]).exits(0).object()["proofs"].take();
    assert!(sizes(&report).len() == 2 && sizes(&report)[0] == first, "the export had the rest stamped: {report}");
    let proved = report["findings"].as_array().unwrap().iter().filter(|it| it["verdict"] == "proved");
    let dates = Vec::from_iter(proved.map(|it| &it["existed_by"]));
    assert_eq!(dates, [&report["stamps"][0]["existed_by"], &report["stamps"][1]["existed_by"]]);
    assert!(production.verify(&[]).exits(0).stdout.contains("anyone could have made those stamps"));
    let stranger = Authority::new(P256);
    assert!(production.verify(&["--stamp-roots", &stranger.root()]).exits(4).stdout.contains("is not trusted"));

    endpoint.answer(|_| (503, Vec::new()));
    add(&annals, "3", "quince");
    let ran = annals
        .run(&["export", "--everything", "--proofs", "--format", "rsmf", "--out", "late", "--reason", "r"])
        .exits(0);
    assert!(ran.stderr.contains("no time stamp from"), "{}", ran.stderr);
    assert!(annals.run(&["export", "verify", "late"]).exits(0).stdout.contains("but for 1 item that no stamp covers"));
}
