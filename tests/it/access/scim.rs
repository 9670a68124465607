//! The forms in which Entra and Okta send users and groups, and scim2-tester.

use std::process::Command;

use reqwest::Method;
use serde_json::json;

use super::{sign_in::Provider, *};
use crate::{
    scanner::scan_sealed,
    server::running::{Reply, Server, token},
    support::text,
};

const PATCH: &str = "urn:ietf:params:scim:api:messages:2.0:PatchOp";

pub struct Directory(pub Caller);

impl Directory {
    pub fn send(&self, method: Method, path: &str, body: Value) -> (u16, Value) {
        let request =
            self.0.request(method, &format!("/scim/v2/{path}")).header("content-type", "application/scim+json");
        let reply = Reply::to(request.body(body.to_string()));
        (reply.status, serde_json::from_str(&reply.text).unwrap_or_default())
    }

    pub fn create(&self, endpoint: &str, resource: Value) -> String {
        let (status, made) = self.send(Method::POST, endpoint, resource);
        assert_eq!(status, 201, "{made}");
        text(&made["id"])
    }

    pub fn user(&self, name: &str) -> String {
        self.create("Users", json!({"userName": format!("{name}@example.com"), "externalId": name, "active": true}))
    }

    pub fn patch(&self, path: &str, operation: Value) {
        let (status, answer) = self.send(Method::PATCH, path, json!({"schemas": [PATCH], "Operations": [operation]}));
        assert!([200, 204].contains(&status), "{answer}");
    }

    fn get(&self, path: &str) -> Value {
        self.0.get(&format!("/scim/v2/{path}")).ok()
    }

    fn members(&self, group: &str) -> Vec<String> {
        self.get(group)["members"].as_array().into_iter().flatten().map(|member| text(&member["value"])).collect()
    }
}

fn start() -> (Annals, Provider, Server, Directory) {
    let annals = organisation();
    let (provider, server) = (Provider::of(&annals), Server::start(&annals));
    let directory = Directory(server.caller(&token(&annals, "provisioner", &[])));
    (annals, provider, server, directory)
}

#[test]
fn every_vendors_way_to_deactivate_holds_from_the_next_request() {
    let (_annals, provider, server, directory) = start();
    let (path, ada) =
        (format!("Users/{}", directory.user("ada")), server.caller(&provider.access_token("ada", json!({}))));
    let whole = |active| json!({"userName": "ada@example.com", "externalId": "ada", "active": active, "password": "hunter2", "Password": "hunter2", "members": [1], "Members": [1]});
    let ways: [&dyn Fn(bool); 4] = [
        &|active| {
            directory.patch(
                &path,
                json!({"op": "Replace", "path": "active", "value": if active { "True" } else { "False" }}),
            )
        },
        &|active| directory.patch(&path, json!({"op": "replace", "path": "active", "value": active})),
        &|active| directory.patch(&path, json!({"op": "replace", "value": {"active": active}})),
        &|active| assert_eq!(directory.send(Method::PUT, &path, whole(active)).0, 200),
    ];
    for set_active in ways {
        set_active(false);
        ada.get("/api/v1/messages").fails(401, "deactivated");
        assert_eq!(directory.get("Users")["Resources"][0]["active"], false);
        set_active(true);
        assert_eq!(sees(&ada), ADAS);
    }
    assert!(!directory.get(&path).to_string().contains("hunter2"));
    assert_eq!([Method::DELETE, Method::GET].map(|method| directory.send(method, &path, json!(null)).0), [204, 404]);
    ada.get("/api/v1/messages").fails(401, "deactivated");
}

#[test]
fn entra_finds_and_changes_a_user_as_it_expects_to() {
    let (_annals, _provider, server, directory) = start();
    let emails = json!([{"primary": true, "type": "work", "value": "Ada@example.com"}]);
    let sent = json!({"userName": "A.Lovelace@example.com", "externalId": "0a21", "emails": emails, "name": {"givenName": "Ada"}});
    let path = format!("Users/{}", directory.create("Users", sent.clone()));
    directory.user("bo");
    assert_eq!(
        directory.send(Method::POST, "Users", json!({"userName": "a.lovelace@EXAMPLE.com"})).1["scimType"],
        "uniqueness"
    );
    for (filter, found) in [
        (r#"userName eq "a.lovelace@example.com""#, 1),
        (r#"externalId eq "0a21" and userName eq "A.Lovelace@example.com""#, 1),
        (r#"emails[type eq "work"].value eq "ada@example.com""#, 1),
        (r#"userName eq "nobody""#, 0),
    ] {
        let page = directory.get(&format!("Users?aadOptscim062020&filter={filter}"));
        assert_eq!(
            (&page["totalResults"], page["Resources"].as_array().unwrap().len()),
            (&json!(found), found),
            "{filter}"
        );
    }
    let page = directory.get("Users?startIndex=2&count=100");
    assert_eq!((&page["totalResults"], &page["Resources"][0]["externalId"]), (&json!(2), &json!("bo")));

    let department = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User:department";
    directory
        .patch(&path, json!({"op": "Replace", "path": r#"emails[type eq "work"].value"#, "value": "al@example.com"}));
    directory.patch(&path, json!({"op": "Add", "path": r#"phoneNumbers[type eq "mobile"].value"#, "value": "555"}));
    directory.patch(&path, json!({"op": "replace", "value": {"name.familyName": "King", department: "Engines"}}));
    let user = directory.get(&path);
    assert_eq!(
        (&user["userName"], &user["name"]),
        (&sent["userName"], &json!({"givenName": "Ada", "familyName": "King"}))
    );
    assert_eq!(
        (&user["emails"][0]["value"], &user["phoneNumbers"]),
        (&json!("al@example.com"), &json!([{"type": "mobile", "value": "555"}]))
    );
    assert_eq!(user[department.rsplit_once(':').unwrap().0]["department"], "Engines");

    assert_eq!(directory.0.get("/scim/v2/Users?filter=userName+eq").status, 400);
    assert_eq!(
        [server.caller("").get("/scim/v2/Users").status, directory.0.get("/api/v1/messages").status],
        [401, 403]
    );
}

#[test]
fn every_vendors_way_to_change_a_group_changes_its_grants_and_roles() {
    let (annals, provider, server, directory) = start();
    let [dee, eve] = ["dee", "eve"].map(|name| directory.user(name));
    let group = format!("Groups/{}", directory.create("Groups", json!({"displayName": "Assistants", "members": []})));
    annals.one(&["grant", "add", "minutes", "--group", "assistants", "--conversation", "board"]);
    let view = |changes| sees(&server.caller(&provider.access_token("dee", changes)));
    for removal in [
        json!({"op": "Remove", "path": "members", "value": [{"$ref": null, "value": dee}]}),
        json!({"op": "remove", "path": format!(r#"members[value eq "{dee}"]"#)}),
        json!({"op": "replace", "path": "members", "value": [{"value": eve}]}),
    ] {
        directory.patch(&group, json!({"op": "Add", "path": "members", "value": [{"value": dee}, {"value": eve}]}));
        assert_eq!(view(json!({})), "board general vendors");
        directory.patch(&group, removal);
        assert_eq!((directory.members(&group), view(json!({}))), (vec![eve.clone()], OPEN.into()));
    }
    directory.patch(&group, json!({"op": "replace", "value": {"id": group[7..], "displayName": "Aides"}}));
    let listed =
        directory.get(r#"Groups?excludedAttributes=members&filter=displayName eq "Aides""#)["Resources"][0].take();
    assert!(listed["id"] == group[7..] && listed["members"].is_null() && directory.members(&group).len() == 1);

    // The directory's word is newer than a token's.
    let legal =
        directory.create("Groups", json!({"displayName": "Legal", "externalId": "legal", "members": [{"value": dee}]}));
    assert_eq!(view(json!({})), ALL);
    directory.patch(&format!("Groups/{legal}"), json!({"op": "remove", "path": "members"}));
    assert_eq!(view(json!({"groups": ["legal"]})), OPEN);
}

#[test]
fn a_newcomer_who_is_given_a_leavers_user_gets_nothing_of_theirs() {
    let (annals, provider, server, directory) = start();
    let (id, session) = (directory.user("ada"), provider.sign_in(&server, "ada", json!({})));
    annals.one(&["grant", "add", "review", "--account", &id, "--everything"]);
    let path = format!("Users/{id}");
    directory.patch(&path, json!({"op": "replace", "value": {"active": false}}));
    directory.patch(&path, json!({"op": "replace", "value": {"active": true, "externalId": "another-ada"}}));
    assert_eq!(sees(&server.caller(&provider.access_token("ada", json!({"sub": "another-ada"})))), OPEN);
    assert_eq!(server.caller(&provider.access_token("ada", json!({}))).get("/api/v1/messages").status, 401);
    assert_eq!(session.get("search").send().unwrap().status(), 303);
}

#[test]
fn someone_deactivated_at_a_source_keeps_the_rest_only_if_the_directory_says_that_they_are_active() {
    let (annals, provider, server, directory) = start();
    let (ada, mut staff) = (server.caller(&provider.access_token("ada", json!({}))), staff());
    staff[0]["deleted"] = true.into();
    annals.one(&["import", &slack(&annals, "later", &staff, &rooms())]);
    ada.get("/api/v1/messages").fails(401, "deactivated");
    directory.user("ada");
    assert_eq!(sees(&ada), "blind sent");
}

#[test]
fn the_directory_is_sealed_and_can_be_erased() {
    let (annals, _provider, server, directory) = start();
    let id = directory.create("Users", json!({"userName": "quokka@example.com", "title": "numbat"}));
    directory.patch(&format!("Users/{id}"), json!({"op": "replace", "path": "title", "value": "wombat"}));
    server.stop();
    let is_in_clear = |file: &Vec<u8>| String::from_utf8_lossy(file).contains("quokka");
    assert!(!annals.files("").values().any(is_in_clear) && !scan_sealed(&annals, "numbat").is_empty());
    annals.one(&["account", "erase", &id, "--reason", "test"]);
    assert!(["quokka", "numbat", "wombat"].iter().all(|word| scan_sealed(&annals, word).is_empty()));
    annals.assert_sound();
}

#[test]
#[ignore = "needs a Python with scim2-tester, in ANNALS_PYTHON"]
fn scim2_tester_passes() {
    let annals = organisation();
    let server = Server::start(&annals);
    let mut tester = Command::new(std::env::var_os("ANNALS_PYTHON").expect("ANNALS_PYTHON is not set"));
    tester.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scim/check.py"), &format!("{}/scim/v2", server.url)]);
    let results =
        Ran::from(tester.env("ANNALS_TOKEN", token(&annals, "provisioner", &[])).output().unwrap()).exits(0).objects();
    let failed = Vec::from_iter(results.iter().filter(|result| result["status"] != "SUCCESS"));
    assert!(failed.is_empty() && results.len() > 50, "of {}: {failed:#?}", results.len());
    println!("{} checks", results.len());
}
