//! Under load on every channel, with the server killed again and again.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use super::{
    channels::{Proof, SENDERS, Scene},
    running::{Caller, until},
};
use crate::support::said;

const KILLS: u64 = 8;
const CONNECTIONS_PER_SENDER: usize = 3;

/// What one sender has sent. Like a service, it sends again whatever was not acknowledged.
#[derive(Default)]
struct Outbox {
    acknowledged: Vec<u64>,
    owed: Vec<u64>,
}

/// The last sender is the API.
fn send(scene: &Scene, server: &Caller, admin: &Caller, sender: usize, number: u64) -> bool {
    let text = format!("w{number}");
    let Some(sender) = SENDERS.get(sender) else {
        let line = said(&number.to_string(), "ops", "Ada", 1, &text).to_string();
        let reply = admin.request(reqwest::Method::POST, "/api/v1/messages").body(line).send();
        return reply.is_ok_and(|reply| reply.status() == 200);
    };
    let verdict = (sender.send)(scene, server, number, &text, Proof::Good);
    assert_ne!(verdict, Some(false), "{}", sender.name);
    verdict.is_some()
}

/// Gives how many messages there are.
fn assert_each_acknowledged_once(admin: &Caller, outboxes: &[Mutex<Outbox>]) -> usize {
    let mut copies = BTreeMap::<String, u32>::new();
    admin.walk("limit=1000").iter().for_each(|text| *copies.entry(text.trim().into()).or_default() += 1);
    assert!(copies.values().all(|&count| count == 1), "{copies:?}");
    for (sender, outbox) in outboxes.iter().enumerate() {
        for number in &outbox.lock().unwrap().acknowledged {
            assert!(copies.contains_key(&format!("w{number}")), "sender {sender} lost {number}");
        }
    }
    copies.len()
}

#[test]
fn every_acknowledged_message_is_there_exactly_once() {
    let (scene, numbers) = (Scene::with(SENDERS), AtomicU64::new(1));
    let outboxes: Vec<Mutex<Outbox>> = (0..=SENDERS.len()).map(|_| Mutex::default()).collect();
    let progress = || outboxes.iter().map(|outbox| outbox.lock().unwrap().acknowledged.len()).collect::<Vec<_>>();
    for kill in 0..KILLS {
        let server = scene.serve();
        let (service, admin, before) = (server.caller(""), server.caller(&scene.admin), progress());
        assert_each_acknowledged_once(&admin, &outboxes);
        scene.is_down.store(false, SeqCst);
        let keep_sending = |sender: usize| {
            while !scene.is_down.load(SeqCst) {
                let owed = outboxes[sender].lock().unwrap().owed.pop();
                let number = owed.unwrap_or_else(|| numbers.fetch_add(1, SeqCst));
                if !send(&scene, &service, &admin, sender, number) {
                    return outboxes[sender].lock().unwrap().owed.push(number);
                }
                outboxes[sender].lock().unwrap().acknowledged.push(number);
            }
        };
        std::thread::scope(|scope| {
            for sender in (0..outboxes.len()).flat_map(|sender| [sender; CONNECTIONS_PER_SENDER]) {
                scope.spawn(move || keep_sending(sender));
            }
            let enough = 3 + kill as usize;
            until("every sender gets through", || {
                progress().iter().zip(&before).all(|(now, then)| now - then >= enough)
            });
            drop(server);
            scene.is_down.store(true, SeqCst);
        });
    }

    let server = scene.serve();
    let (service, admin) = (server.caller(""), server.caller(&scene.admin));
    assert_each_acknowledged_once(&admin, &outboxes);
    scene.is_down.store(false, SeqCst);
    for (sender, outbox) in outboxes.iter().enumerate() {
        let outbox = outbox.lock().unwrap();
        for &number in outbox.owed.iter().chain(outbox.acknowledged.iter().take(5)) {
            assert!(send(&scene, &service, &admin, sender, number));
        }
    }
    assert_eq!(assert_each_acknowledged_once(&admin, &outboxes) as u64, numbers.load(SeqCst) - 1);
    assert_eq!(admin.search("w1").len(), 1);
    scene.annals.assert_sound();
}
