//! Signing in against a real Keycloak, in Chromium and with the official MCP client.

use std::{fs::File, process::Command};

use serde_json::json;

use super::*;
use crate::{
    server::running::{Process, Reply, Server, add_settings, client, spare_port, until},
    support::text,
};

const PASSWORD: &str = "not-a-real-password";

struct Keycloak {
    process: Process,
    url: String,
}

impl Drop for Keycloak {
    /// Its start script passes this signal on to the JVM, which would outlive a kill.
    fn drop(&mut self) {
        if self.process.0.try_wait().is_ok_and(|status| status.is_none()) {
            self.process.terminate();
            let _ = self.process.0.wait();
        }
    }
}

fn person(name: &str, groups: &[&str]) -> Value {
    json!({
        "username": name, "email": format!("{name}@example.com"), "emailVerified": true, "enabled": true,
        "firstName": name, "lastName": "Example", "groups": groups, "credentials": [{"type": "password", "value": PASSWORD}],
    })
}

impl Keycloak {
    /// With a realm that is set up as docs/sign-in.md says.
    fn start(annals: &Annals) -> Self {
        let (port, log) = (spare_port(), File::create(annals.path("keycloak.log")).unwrap());
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/keycloak"));
        command.args(["run", &port.to_string()]).env("KC_BOOTSTRAP_ADMIN_PASSWORD", PASSWORD);
        let process = Process(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        let (url, client) = (format!("http://127.0.0.1:{port}"), client().build().unwrap());
        let mut keycloak = Self { process, url: url.clone() };
        until("Keycloak answers", || {
            assert!(
                keycloak.process.0.try_wait().unwrap().is_none(),
                "{}",
                std::fs::read_to_string(annals.path("keycloak.log")).unwrap()
            );
            client.get(format!("{url}/realms/master")).send().is_ok_and(|answer| answer.status() == 200)
        });
        let mapper = |kind: &str, config: Value| json!({"name": kind, "protocol": "openid-connect", "protocolMapper": kind, "config": config});
        let groups = json!({"claim.name": "groups", "full.path": "false", "id.token.claim": "true", "access.token.claim": "true"});
        let groups = mapper("oidc-group-membership-mapper", groups);
        let audience = mapper(
            "oidc-audience-mapper",
            json!({"included.custom.audience": "annals-api", "access.token.claim": "true"}),
        );
        let program = |name, mappers: Value| json!({"clientId": name, "publicClient": true, "directAccessGrantsEnabled": true, "protocolMappers": mappers});
        let console = json!({
            "clientId": "annals", "secret": PASSWORD, "redirectUris": ["*"], "protocolMappers": [groups],
            "attributes": {"pkce.code.challenge.method": "S256"},
        });
        let realm = json!({
            "realm": "staff", "enabled": true, "groups": [{"name": "legal"}], "users": [person("ada", &[]), person("dana", &["/legal"])],
            "clients": [console, program("agent", json!([groups, audience])), program("unrelated", json!([]))],
        });

        keycloak.manage(reqwest::Method::POST, "", realm);
        keycloak
    }

    fn tokens(url: &str, realm: &str, program: &str, name: &str) -> Value {
        let form = [
            ("grant_type", "password"),
            ("client_id", program),
            ("username", name),
            ("password", PASSWORD),
            ("scope", "openid"),
        ];
        Reply::to(
            client().build().unwrap().post(format!("{url}/realms/{realm}/protocol/openid-connect/token")).form(&form),
        )
        .ok()
    }

    fn manage(&self, method: reqwest::Method, path: &str, body: Value) -> Value {
        let request = client().build().unwrap().request(method, format!("{}/admin/realms{path}", self.url));
        let token = text(&Self::tokens(&self.url, "master", "admin-cli", "admin")["access_token"]);
        let reply = Reply::to(request.bearer_auth(token).json(&body));
        assert!(reply.status < 300, "{}", reply.text);
        serde_json::from_str(&reply.text).unwrap_or_default()
    }
}

#[test]
#[ignore = "needs Java, Maven, Chromium, the packages on NODE_PATH, and a Python with the mcp package in ANNALS_PYTHON"]
fn staff_sign_in_through_keycloak_in_a_browser_and_over_mcp() {
    let annals = organisation();
    let keycloak = Keycloak::start(&annals);
    annals.file("data/secret", PASSWORD);
    let settings = "client_id = \"annals\"\nclient_secret = { file = \"secret\" }\naudiences = [\"annals-api\"]\nroles = { compliance = [\"legal\"] }";
    add_settings(&annals, &format!("[sign_in]\nissuer = \"{}/realms/staff\"\n{settings}\n", keycloak.url));
    let server = Server::start(&annals);
    let in_browser = |task| {
        let (script, scene) = (
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/console/tasks.cjs"),
            json!({"url": server.url, "provider": keycloak.url, "password": PASSWORD}),
        );
        Ran::from(Command::new("node").args([script, task, &scene.to_string()]).output().unwrap()).exits(0);
    };
    ["staff", "misled"].into_iter().for_each(in_browser);

    let token = |url: &str, program, name, kind| text(&Keycloak::tokens(url, "staff", program, name)[kind]);
    let access = |url: &str, program, name| server.caller(&token(url, program, name, "access_token"));
    assert_eq!(["ada", "dana"].map(|name| sees(&access(&keycloak.url, "agent", name))), [ADAS, ALL]);
    access(&keycloak.url, "unrelated", "ada").get("/api/v1/messages").fails(401, "audience");
    server
        .caller(&token(&keycloak.url, "agent", "ada", "id_token"))
        .get("/api/v1/messages")
        .fails(401, "another audience");
    // Under another name, the same realm signs with the same key as another issuer.
    access(&keycloak.url.replace("127.0.0.1", "localhost"), "agent", "ada")
        .get("/api/v1/messages")
        .fails(401, "another issuer");

    let mut mcp = Command::new(std::env::var_os("ANNALS_PYTHON").expect("ANNALS_PYTHON is not set"));
    let calls = json!([["search", {"query": "budget"}]]).to_string();
    mcp.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/client.py"),
        "auto",
        &calls,
        &format!("{}/mcp", server.url),
    ]);
    let said =
        Ran::from(mcp.env("ANNALS_TOKEN", token(&keycloak.url, "agent", "ada", "access_token")).output().unwrap());
    assert_eq!(said.exits(0).object()["results"][0]["structuredContent"]["total"], ADAS.split(' ').count());

    let ada = text(&keycloak.manage(reqwest::Method::GET, "/staff/users?username=ada", json!({}))[0]["id"]);
    keycloak.manage(reqwest::Method::DELETE, &format!("/staff/users/{ada}"), json!({}));
    keycloak.manage(reqwest::Method::POST, "/staff/users", person("ada", &[]));
    in_browser("successor");
    assert_eq!(annals.all(&["account", "list"]).len(), 2);
}
