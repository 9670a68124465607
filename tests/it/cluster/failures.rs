use std::{
    collections::BTreeSet,
    process::Command,
    sync::{
        Mutex, PoisonError, RwLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use reqwest::Method;
use serde_json::json;

use super::{BROKER_IN_USE, address, beside, broker, broker_holds, new_name, stored_bytes, with_settings};
use crate::{
    scanner::scan,
    server::{
        channels::{Proof, SECRET, whatsapp},
        running::{Caller, Server, token, until},
        services::Services,
    },
    support::{Annals, said},
};

const SOURCE: &str = "[sources.helpline]\nchannel = 'whatsapp'\nbusiness_account_id = '10'\nphone_number_id = '20'\n\
    access_token = { file = 'secret' }\napp_secret = { file = 'secret' }\nverify_token = { file = 'secret' }";

/// Senders that try the next node until one acknowledges, as they would behind a load balancer.
#[derive(Default)]
struct Load {
    callers: RwLock<Vec<Caller>>,
    next: AtomicU64,
    acknowledged: Mutex<BTreeSet<String>>,
    is_over: AtomicBool,
}

impl Load {
    fn send_until_over(&self) {
        while !self.is_over.load(SeqCst) {
            let number = self.next.fetch_add(1, SeqCst);
            for attempt in (number / 2..).take_while(|_| !self.is_over.load(SeqCst)) {
                let caller = self.callers.read().unwrap()[attempt as usize % 3].clone();
                std::thread::sleep(Duration::from_millis(50));
                if send(&caller, number) {
                    self.acknowledged.lock().unwrap().insert(format!("load{number}"));
                    break;
                }
            }
        }
    }

    fn goes_on(&self) {
        let count = || self.acknowledged.lock().unwrap().len();
        let before = count();
        until("messages were acknowledged again", || count() >= before + 30);
    }
}

/// Ends the load even if the test fails.
struct Ending<'a>(&'a Load);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

/// By the API or by a webhook, in turn.
fn send(caller: &Caller, number: u64) -> bool {
    let words = format!("load{number}");
    if number.is_multiple_of(2) {
        let message = whatsapp::message(number, "text", json!({ "body": words }));
        return whatsapp::send(caller, message, Proof::Good) == Some(true);
    }
    let request =
        caller.request(Method::POST, "/api/v1/messages").body(said(&words, "ops", "Ada", 1, &words).to_string());
    request.send().is_ok_and(|reply| reply.status() == 200)
}

fn signal(server: &Server, name: &str) {
    let command = format!("kill -{name} {}", server.process.0.id());
    assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
}

fn writer_among(servers: &[Server], admin: &str, awake: &[usize]) -> usize {
    let mut found = None;
    until("one node was the writer", || {
        let writes = |index: &&usize| servers[**index].caller(admin).get("/metrics").text.contains("\nannals_writer 1");
        found = awake.iter().find(writes).copied();
        found.is_some()
    });
    found.unwrap()
}

fn others(index: usize) -> [usize; 2] {
    [(index + 1) % 3, (index + 2) % 3]
}

#[test]
#[ignore = "needs a Kafka broker"]
fn three_nodes_lose_nothing_when_the_writer_dies_or_freezes_or_the_broker_restarts() {
    let (_alone, name) = (BROKER_IN_USE.write().unwrap_or_else(PoisonError::into_inner), new_name());
    let kafka =
        format!("brokers = '{}'\narchive = '{name}'\ntakeover_seconds = 3\nstale_seconds = 8", address("address"));
    let services = Services::start();
    let url = &services.url;
    let first = with_settings(&format!("[kafka]\n{kafka}\n{SOURCE}\napi_url = '{url}'\nmedia_urls = ['{url}']"));
    first.one(&["init"]);
    let [admin, reader] = ["admin", "reader"].map(|role| token(&first, role, &[]));
    let nodes: [Annals; 3] = [beside(&first), beside(&first), first];
    nodes.iter().for_each(|node| drop(node.file("data/secret", SECRET)));
    let (mut servers, load) = (Vec::from_iter(nodes.iter().map(Server::start)), Load::default());
    let aim =
        |servers: &[Server]| *load.callers.write().unwrap() = servers.iter().map(|it| it.caller(&admin)).collect();
    aim(&servers);

    std::thread::scope(|scope| {
        let _ending = Ending(&load);
        (0..8).for_each(|_| drop(scope.spawn(|| load.send_until_over())));
        load.goes_on();

        let killed = writer_among(&servers, &admin, &[0, 1, 2]);
        signal(&servers[killed], "KILL");
        let frozen = writer_among(&servers, &admin, &others(killed));
        load.goes_on();
        servers[killed] = Server::start(&nodes[killed]);
        aim(&servers);
        load.goes_on();

        signal(&servers[frozen], "STOP");
        let next = writer_among(&servers, &admin, &others(frozen));
        servers[next].caller(&admin).add(&[said("meanwhile", "ops", "Bo", 1, "plantq1")]);
        signal(&servers[frozen], "CONT");
        load.goes_on();

        broker("stop");
        for (caller, reader) in servers.iter().map(|server| (server.caller(&admin), server.caller(&reader))) {
            // An admin's search fails sooner, since it must be recorded.
            until("a node that was cut off stopped serving", || reader.get("/api/v1/search?q=plantq1").status == 503);
            assert_eq!(caller.get("/readyz").status, 503);
            let reply = caller.request(Method::POST, "/hooks/helpline").body("{}").send().unwrap();
            assert!(reply.status() == 401 || reply.headers().contains_key("retry-after"), "{reply:?}");
            assert_eq!(caller.post("/api/v1/messages", said("no", "ops", "Bo", 1, "refused").to_string()).status, 503);
        }
        broker("start");
        load.goes_on();
    });

    let writer = writer_among(&servers, &admin, &[0, 1, 2]);
    let follower = &nodes[others(writer)[0]];
    until("the follower answered", || follower.run(&["compile"]).code == 0);
    let stored = stored_bytes(&name, &follower.all(&["search", "plantq1"])[0]["id"]);
    assert!(stored.len() >= 2 && stored.iter().all(|bytes| broker_holds(&name, bytes)));
    let receipt = follower.one(&["purge", "--matching", "plantq1", "--reason", "r"])["entries"][0].to_string();
    follower.one(&["cluster", "finish"]);
    assert!(stored.iter().all(|bytes| !broker_holds(&name, bytes)));
    assert_eq!(follower.one(&["receipt", "show", &receipt])["nodes"].as_array().unwrap().len(), 3);

    let acknowledged = load.acknowledged.into_inner().unwrap();
    let outcomes = nodes.each_ref().map(|node| {
        let texts = node.texts(&["list"]);
        let distinct = BTreeSet::from_iter(texts.iter().cloned());
        assert!(distinct.len() == texts.len() && distinct.is_superset(&acknowledged) && !distinct.contains("refused"));
        assert!(scan(node, "plantq1").is_empty() && node.one(&["verify"])["ok"] == true);
        node.one(&["compile"]);
        let replayed = node.one(&["replay", "--check"]);
        assert_eq!(replayed["equal"], true);
        (node.one(&["checkpoint"]), replayed)
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
    servers.into_iter().for_each(|server| assert!(!server.stop().contains("plantq1")));
}
