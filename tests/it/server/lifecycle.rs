use std::{
    fs::{self, File},
    io::{Read, Write},
};

use serde_json::Value;

use super::{
    limits::{head_of_post, hear, send},
    running::{Caller, Process, Reply, Server, add_settings, client, configured, hold, token, until},
};
use crate::support::{Annals, said};

#[test]
fn a_server_that_cannot_run_says_why() {
    let annals = Annals::new();
    let serve = |address: &str| annals.alone().run(&["serve", "--listen", address]);
    serve("127.0.0.1:0").fails(2, "there is no archive");
    annals.one(&["init"]);
    serve("7480").fails(2, "cannot listen on 7480");
    let as_reader = annals
        .command(&["serve", "--listen", "127.0.0.1:0"])
        .env("ANNALS_TOKEN", token(&annals, "reader", &[]))
        .output();
    crate::support::Ran::from(as_reader.unwrap()).fails(5, "may not");
    let server = Server::start(&annals);
    serve("127.0.0.1:0").fails(1, &format!("another server holds {}, at {}", annals.data.display(), server.url));
    drop(server);
    Server::start(&annals).stop();
}

#[test]
fn a_server_waits_for_a_command_that_holds_the_archive() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "hello")]);
    let (holder, log) = (hold(&annals), annals.path("log"));
    let mut server = Process::serve(annals.command(&[]), File::create(&log).unwrap());
    until("it waits", || fs::read_to_string(&log).unwrap().contains("waiting for the command"));
    drop(holder);
    let search = client().build().unwrap().get(format!("{}/api/v1/search?q=hello", server.url().unwrap()));
    assert!(Reply::to(search.bearer_auth(token(&annals, "reader", &[]))).text.contains("hello"));
}

#[test]
fn a_request_in_hand_is_answered_before_the_server_stops() {
    let annals = configured("");
    let mut server = Server::start(&annals);
    let line = said("1", "ops", "Ada", 1, "last words").to_string();
    let framing = format!("Content-Length: {}\r\nExpect: 100-continue", line.len());
    let mut socket = send(&server, &head_of_post(&token(&annals, "ingest", &[]), &framing));
    socket.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    server.process.terminate();
    until("it is stopping", || server.log().contains("stopping"));
    socket.write_all(line.as_bytes()).unwrap();
    assert!(hear(socket).starts_with("HTTP/1.1 200"));
    assert!(server.process.0.wait().unwrap().success());
    assert_eq!(annals.texts(&["list"]), ["last words"]);
}

#[test]
fn logs_and_metrics_say_what_happened_without_content_or_secrets() {
    let annals = configured("[server]\nlog = 'debug'");
    let server = Server::start(&annals);
    let secret = token(&annals, "admin", &[]);
    let admin = server.caller(&secret);
    admin.add(&[said("1", "kumquat", "Kumquat", 1, "kumquat")]);
    admin.search("kumquat");
    for path in ["/kumquat", "/hooks/kumquat", "/api/v1/messages/kumquat", "/api/v1/search?q=a&person=kumquats"] {
        assert_ne!(admin.get(path).status, 200);
    }
    admin.post("/api/v1/operations/search", r#"{"kumquat": 1}"#).fails(400, "malformed");
    for check in ["check_policy", "check_schema"] {
        admin.post(&format!("/api/v1/operations/{check}"), r#"{"text": "kumquat = 1"}"#).fails(400, "line ");
    }
    server.caller("kumquat").get("/metrics").fails(401, "unknown");
    let metrics = admin.get("/metrics").text;
    for sample in [
        r#"annals_messages{state="live"} 1"#,
        r#"annals_http_requests_total{route="/api/v1/search",status="200"} 1"#,
        r#"annals_http_request_duration_seconds_bucket{route="/api/v1/search",le="+Inf"} 2"#,
    ] {
        assert!(metrics.lines().any(|line| line == sample), "{sample} in {metrics}");
    }
    let log = server.stop();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["route"] == "/api/v1/search" && line["actor"] == "token:admin"), "{log}");
    assert!(![log, metrics].iter().any(|text| text.to_lowercase().contains("kumquat") || text.contains(&secret)));
}

/// A run is counted when it ends, which is some time after its work shows.
fn wait_for_job(admin: &Caller, job: &str, outcome: &str) {
    let sample = format!(r#"annals_job_runs_total{{schedule="{job}",outcome="{outcome}"}}"#);
    until(&sample, || admin.get("/metrics").text.contains(&sample));
}

#[test]
fn schedules_compile_and_checkpoint_unasked() {
    let annals = configured("[schedules]\ncompile = '1 second'\ncheckpoint = '1 second'");
    let server = Server::start(&annals);
    let admin = server.caller(&token(&annals, "admin", &[]));
    admin.add(&[said("1", "ops", "Ada", 1, "the kumquat plan")]);
    let events = annals.one(&["status"])["events"].to_string();
    let published = || fs::read_to_string(annals.data.join("log/checkpoint")).unwrap_or_default();
    until("the head is published", || published().lines().nth(1) == Some(&events));
    until("the wiki is up to date", || {
        let status = annals.one(&["status"]);
        status["views"].as_array().unwrap().iter().all(|view| view["position"] == status["events"])
    });
    wait_for_job(&admin, "checkpoint", "done");
    server.stop();
    assert!(annals.wiki().contains("kumquat"));
}

#[test]
fn with_a_certificate_the_server_speaks_only_tls() {
    let annals = configured("[server]\n");
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    add_settings(&annals, "tls_certificate = 'chain.pem'\ntls_key = 'key.pem'\n");
    fs::write(annals.data.join("chain.pem"), made.cert.pem()).unwrap();
    fs::write(annals.data.join("key.pem"), "not a key").unwrap();
    annals.run(&["serve", "--listen", "127.0.0.1:0"]).fails(2, "key.pem for TLS: it holds no private key");
    fs::write(annals.data.join("key.pem"), made.signing_key.serialize_pem()).unwrap();
    let server = Server::start(&annals);
    let trusting = client().add_root_certificate(reqwest::Certificate::from_der(made.cert.der()).unwrap());
    let trusting = trusting.build().unwrap();
    assert_eq!(Reply::to(trusting.get(format!("https://{}/readyz", server.address()))).status, 200);
    assert!(trusting.get(format!("http://{}/readyz", server.address())).send().is_err());
}

#[test]
fn retention_runs_only_once_it_is_switched_on_and_says_what_it_leaves() {
    let annals = configured("[schedules]\ncheckpoint = '1 second'\n");
    let admin = token(&annals, "admin", &[]);
    let set_policy = |ceiling: &str| {
        let policy = format!("ceiling = '{ceiling}'\n[[rule]]\nname = 'brief'\ndelete_after = '1 day'");
        annals.one(&["policy", "set", &annals.file("policy.toml", policy)]);
    };
    let server = Server::start(&annals);
    let old = |id| serde_json::json!({"id": id, "conversation": "ops", "author": "Ada", "sent_at": "2001-02-03T04:05:06Z", "text": "old"});
    annals.one(&["import", &annals.lines("old.jsonl", &["1", "2", "3"].map(old))]);
    set_policy("100%");
    wait_for_job(&server.caller(&admin), "checkpoint", "done");
    server.stop();
    assert!(annals.all(&["list"]).len() == 3 && !annals.data.join("state/last-retention").exists());

    set_policy("5%");
    add_settings(&annals, "retention = '1 second'");
    let server = Server::start(&annals);
    wait_for_job(&server.caller(&admin), "retention", "incomplete");
    assert!(server.log().contains("the ceiling is 1") && annals.all(&["list"]).len() == 3);
    set_policy("100%");
    until("they are tombstoned", || annals.all(&["list"]).is_empty());
}
