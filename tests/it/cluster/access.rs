use serde_json::json;

use super::*;
use crate::{
    access::{
        self,
        scim::Directory,
        sign_in::{Provider, cookie, finds},
    },
    server::{
        console::{Browser, status},
        running::{Server, token},
    },
};

#[test]
#[ignore = "needs a Kafka broker"]
fn a_session_works_on_any_node_and_a_follower_forwards_what_must_be_logged() {
    let (_broker, first) = (share_broker(), access::organisation());
    first.alone().one(&["migrate", "--kafka", &address("address"), "--archive", &new_name()]);
    let (provider, provisioner) = (Provider::of(&first), token(&first, "provisioner", &[]));
    let (writer, second) = (Server::start(&first), beside(&first));
    second.file("data/secret", "not-a-real-secret");
    let follower = Server::start(&second);

    let directory = Directory(follower.caller(&provisioner));
    let bo = directory.user("bo");
    let session = cookie(&provider.visit([&writer, &follower], "dana", json!({"groups": ["legal"]})));
    let [here, there] = [&follower, &writer].map(|server| Browser::at(server, &session));
    assert_eq!(finds(&here), access::ALL);
    assert_eq!(first.all(&["audit", "list", "--action", "read", "--actor", "dana@example.com"]).len(), 1);
    assert_eq!(finds(&there), access::ALL);

    assert_eq!(status(here.post("sign-out", &[("csrf", &there.csrf())])), 303);
    assert_eq!([&here, &there].map(|browser| status(browser.get("search"))), [303; 2]);
    directory.patch(&format!("Users/{bo}"), json!({"op": "replace", "value": {"active": false}}));
    for server in [&follower, &writer] {
        server.caller(&provider.access_token("bo", json!({}))).get("/api/v1/messages").fails(401, "deactivated");
    }
}
