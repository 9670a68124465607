//! A verifier in Go, which rests on other people's code for notes, trees and cosignatures, must agree with ours.

use std::{fs, process::Command};

use crate::{
    auditing::{eventful, saved},
    support::{Ran, said, text},
    witnessing::Auditor,
};

#[test]
#[ignore = "needs Go"]
fn go_accepts_our_log_checkpoints_proofs_and_cosignatures_and_refuses_altered_ones() {
    let annals = eventful();
    let (witness, program) = (Auditor::of(annals.alone()), annals.path("verifier"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/go");
    Ran::from(Command::new("go").args(["build", "-o", &program]).current_dir(source).output().unwrap()).exits(0);
    let go = |arguments: &[&str]| Ran::from(Command::new(&program).args(arguments).output().unwrap());

    let (first_key, earlier) = (annals.path("key"), saved(&annals, "earlier", &["checkpoint", "--cosign"]));
    // Enough for several log files.
    for round in 0..3 {
        let many = Vec::from_iter((0..6000).map(|number| said(&format!("{round}-{number}"), "ops", "Cy", 3, "more")));
        annals.one(&["import", &annals.lines("many.jsonl", &many)]);
    }
    annals.one(&["erase", "--person", "Ada", "--reason", "test"]);
    annals.one(&["key", "rotate", "--reason", "test"]);
    let (keys, log) = (saved(&annals, "keys", &["key", "--all"]), annals.data.join("log"));
    let latest = saved(&annals, "latest", &["checkpoint"]);
    let size = annals.one(&["status"])["events"].as_u64().unwrap();
    assert!(annals.files("log").len() > 2);
    let whole = ["log", log.to_str().unwrap(), &first_key, &earlier, &latest];
    assert_eq!(go(&whole).exits(0).stdout, format!("{size} events, 2 keys, 2 purges\n"));

    let purge = annals.all(&["receipt", "list"])[0]["receipt"].to_string();
    let receipt = annals.file("receipt", text(&annals.one(&["receipt", "show", &purge])["signature"]));
    let grown = saved(&annals, "grown", &["prove", "--since", &earlier]);
    let positions = [0, 1, 4095, 4096, 8191, 12_345, 16_384, size - 1].map(|position| position.to_string());
    let proofs = positions.map(|position| saved(&annals, &position, &["prove", &position]));
    let mut cases = vec![
        vec!["note", &receipt, &keys],
        vec!["cosigned", &earlier, &keys, &witness.key],
        vec!["consistency", &grown, &keys, &earlier],
    ];
    cases.extend(proofs.iter().map(|proof| vec!["inclusion", proof, &keys]));
    for case in cases {
        go(&case).exits(0);
        let honest = fs::read(case[1]).unwrap();
        let line_ends = (0..honest.len()).filter(|&index| honest[index] == b'\n' && honest[index - 1] != b'\n');
        for end in line_ends {
            // Far enough from a line's end to miss base64's padding.
            let (mut altered, index) = (honest.clone(), end.saturating_sub(6));
            altered[index] = if altered[index] == b'A' { b'B' } else { b'A' };
            fs::write(case[1], altered).unwrap();
            go(&case).exits(1);
        }
        fs::write(case[1], honest).unwrap();
    }

    let file = log.join(format!("{:020}.log", 0));
    let mut bytes = fs::read(&file).unwrap();
    bytes[5000] ^= 1;
    fs::write(file, bytes).unwrap();
    go(&whole).exits(1);
}
