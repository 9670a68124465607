//! Against a double of a provider, which says whatever a test has it say.

use reqwest::{Method, Url, blocking::Response};
use serde_json::json;

use super::*;
use crate::{
    scanner::scan_sealed,
    server::{
        channels::{Proof, tokens::bearer},
        console::{Browser, header, status},
        running::{Server, add_settings},
        services::Services,
    },
    support::text,
};

pub struct Provider(Services);

impl Provider {
    /// Members of `legal` are officers.
    pub fn of(annals: &Annals) -> Self {
        let services = Services::start();
        let url = &services.url;
        services.answers.lock().unwrap()["openid-configuration"] = json!({
            "issuer": url,
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "jwks_uri": format!("{url}/keys"),
            "userinfo_endpoint": format!("{url}/userinfo"),
        });
        annals.file("data/secret", "not-a-real-secret");
        let settings = "client_id = \"annals\"\nclient_secret = { file = \"secret\" }\naudiences = [\"api\"]\napi_scope = \"read\"\n\
            domains = [\"example.com\"]\nroles = { compliance = [\"legal\"] }\n";
        add_settings(annals, &format!("[sign_in]\nissuer = \"{url}\"\n{settings}"));
        Self(services)
    }

    fn signed(&self, name: &str, changes: &[Value]) -> String {
        let mut claims =
            json!({"iss": self.0.url, "sub": name, "email": format!("{name}@example.com"), "email_verified": true});
        for (key, value) in changes.iter().flat_map(|change| change.as_object().unwrap()) {
            claims[key] = value.clone();
        }
        bearer(claims, Proof::Good)[7..].into()
    }

    pub fn access_token(&self, name: &str, changes: Value) -> String {
        self.signed(name, &[json!({"aud": "api", "scope": "openid read"}), changes])
    }

    /// Begins at one server, and comes back to another or the same.
    pub fn visit(&self, [first, second]: [&Server; 2], name: &str, changes: Value) -> Response {
        let sent = Browser::at(first, "").get("sign-in/provider").send().unwrap();
        let url = Url::parse(header(&sent, "location")).unwrap();
        let given = |name| url.query_pairs().find(|(key, _)| key == name).unwrap().1;
        let token = self.signed(name, &[json!({"aud": "annals", "nonce": given("nonce")}), changes]);
        self.0.answers.lock().unwrap()["token"] = json!({"id_token": token, "access_token": "opaque"});
        Browser::at(second, &cookie(&sent))
            .get(&format!("sign-in/callback?code=c&state={}", given("state")))
            .send()
            .unwrap()
    }

    pub fn sign_in(&self, server: &Server, name: &str, changes: Value) -> Browser {
        let back = self.visit([server; 2], name, changes);
        assert_eq!(back.status(), 303, "{}", back.text().unwrap());
        Browser::at(server, &cookie(&back))
    }
}

pub fn cookie(response: &Response) -> String {
    header(response, "set-cookie").split(';').next().unwrap().into()
}

/// As `sees`, in the console.
pub fn finds(browser: &Browser) -> String {
    let page = browser.get("search?q=budget").send().unwrap();
    assert_eq!(page.status(), 200);
    let page = page.text().unwrap();
    Vec::from_iter(ALL.split(' ').filter(|word| page.contains(&format!("budget</mark> {word}")))).join(" ")
}

#[test]
fn a_joiner_signs_in_with_no_step_of_ours_and_gets_their_view_and_their_groups_role() {
    let annals = organisation();
    let (provider, server) = (Provider::of(&annals), Server::start(&annals));
    let view = |name, changes| finds(&provider.sign_in(&server, name, changes));
    assert_eq!([view("ada", json!({})), view("newcomer", json!({})), view("gus", json!({}))], [ADAS, OPEN, "vendors"]);
    assert!(annals.all(&["audit", "list", "--action", "read"]).is_empty());
    // An address that nobody vouches for links to nothing, and one from outside is a guest's.
    assert_eq!(view("mallory", json!({"email": "bo@example.com", "email_verified": false})), "");
    assert_eq!(view("outsider", json!({"email": "outsider@example.net"})), "");

    assert_eq!(view("cy", json!({"groups": ["legal"]})), ALL);
    let [read] = annals.all(&["audit", "list", "--actor", "cy@example.com"]).try_into().unwrap();
    assert_eq!((&read["action"], read["targets"].as_array().unwrap().len()), (&json!("read"), 7));
    assert!(!server.stop().contains("example.com"));
}

#[test]
fn an_address_that_okta_vouches_for_only_when_asked_counts_for_that_subject_alone() {
    let annals = organisation();
    let (provider, server) = (Provider::of(&annals), Server::start(&annals));
    provider.0.answers.lock().unwrap()["userinfo"] =
        json!({"sub": "ada", "email": "ada@example.com", "email_verified": true});
    assert_eq!(
        ["bo", "ada"].map(|name| finds(&provider.sign_in(&server, name, json!({"email_verified": null})))),
        ["", ADAS]
    );
}

#[test]
fn a_sign_in_is_refused_for_a_wrong_issuer_audience_nonce_state_or_a_reused_address() {
    let annals = organisation();
    let (provider, server) = (Provider::of(&annals), Server::start(&annals));
    provider.sign_in(&server, "ada", json!({}));
    for (changes, cause) in [
        (json!({"iss": "https://issuer.example.com"}), "another issuer"),
        (json!({"aud": "api"}), "another audience"),
        (json!({"aud": ["annals", "other"], "azp": "other"}), "another application"),
        (json!({"nonce": "stolen"}), "nonce"),
        (json!({"nonce": null}), "nonce"),
        (json!({"sub": "her-successor"}), "belongs to another account"),
    ] {
        let back = provider.visit([&server; 2], "ada", changes);
        assert_eq!((back.status().as_u16(), cookie(&back)), (401, String::new()));
        assert!(back.text().unwrap().contains(cause), "{cause}");
    }
    let begun = cookie(&Browser::at(&server, "").get("sign-in/provider").send().unwrap());
    for cookie in ["", &begun] {
        assert_eq!(status(Browser::at(&server, cookie).get("sign-in/callback?code=c&state=")), 401);
    }
    // Once she has left, the address is free. Her mail and her chats are not.
    annals.one(&["account", "deactivate", "ada@example.com"]);
    assert_eq!(finds(&provider.sign_in(&server, "ada", json!({"sub": "her-successor"}))), OPEN);
    assert_eq!(provider.visit([&server; 2], "ada", json!({})).status(), 401);
}

#[test]
fn a_session_outlives_the_process_and_ends_with_signing_out_or_deactivation() {
    let annals = organisation();
    let (provider, server) = (Provider::of(&annals), Server::start(&annals));
    let cookies = ["ada", "bo"].map(|name| provider.sign_in(&server, name, json!({})).cookie);
    server.stop();
    let server = Server::start(&annals);
    let [ada, bo] = cookies.each_ref().map(|cookie| Browser::at(&server, cookie));
    assert_eq!([&ada, &bo].map(finds), [ADAS, ALL]);
    let (adas, bos) = (cookies[0].split_once('.').unwrap(), cookies[1].split_once('.').unwrap());
    assert_eq!(status(Browser::at(&server, &format!("{}.{}", bos.0, adas.1)).get("search")), 303);

    let left = cookie(&ada.post("sign-out", &[("csrf", &ada.csrf())]).send().unwrap());
    assert!(
        header(&Browser::at(&server, &left).get("sign-in/provider").send().unwrap(), "location")
            .contains("prompt=login")
    );
    annals.one(&["account", "deactivate", "bo@example.com"]);
    assert_eq!([&ada, &bo].map(|browser| status(browser.get("search"))), [303; 2]);
}

#[test]
fn the_api_and_mcp_take_a_jwt_and_say_where_to_get_one() {
    let annals = organisation();
    let (provider, server) = (Provider::of(&annals), Server::start(&annals));
    let with = |name, changes| server.caller(&provider.access_token(name, changes));
    assert_eq!(
        [sees(&with("ada", json!({}))), sees(&with("robot", json!({"scope": null, "roles": ["legal"]})))],
        [ADAS, ALL]
    );
    assert_eq!(sees(&with("unplaced", json!({"email": null}))), "");
    with("ada", json!({"aud": "annals"})).get("/api/v1/messages").fails(401, "another audience");
    with("ada", json!({})).operate("list_tokens", json!({})).fails(403, "may not");
    let stale = bearer(json!({"iss": provider.0.url, "aud": "api", "sub": "ada", "scope": "read"}), Proof::Stale);
    server.caller(&stale[7..]).get("/api/v1/messages").fails(401, "stale");

    let challenge = |caller: Caller| {
        let refusal = caller.request(Method::POST, "/mcp").send().unwrap();
        (refusal.status().as_u16(), header(&refusal, "www-authenticate").to_owned())
    };
    let path = "/.well-known/oauth-protected-resource/mcp";
    let expected = format!(r#"Bearer resource_metadata="{}{path}", scope="read""#, server.url);
    assert_eq!(challenge(server.caller("")), (401, expected.clone()));
    assert_eq!(challenge(with("ada", json!({"scope": "openid"}))), (403, expected + r#", error="insufficient_scope""#));
    let metadata = server.caller("").get(path).ok();
    assert_eq!(
        (text(&metadata["resource"]), &metadata["authorization_servers"]),
        (format!("{}/mcp", server.url), &json!([provider.0.url]))
    );
}

#[test]
fn a_grant_widens_a_view_on_the_record_until_it_is_revoked() {
    let annals = organisation();
    let (provider, server) = (Provider::of(&annals), Server::start(&annals));
    let (dee, eve) =
        (provider.access_token("dee", json!({"groups": ["assistants"]})), provider.access_token("eve", json!({})));
    let views = || [&dee, &eve].map(|token| sees(&server.caller(token)));
    assert_eq!(views(), [OPEN, OPEN]);
    annals.one(&["grant", "add", "minutes", "--group", "assistants", "--conversation", "board"]);
    assert_eq!(views(), ["board general vendors", OPEN]);
    assert!(
        text(&annals.one(&["audit", "readers", "--conversation", "board"])["actor"])
            .starts_with("user:dee@example.com#")
    );
    annals.one(&["grant", "revoke", "minutes"]);
    annals.one(&["grant", "add", "review", "--account", "eve@example.com", "--everything"]);
    assert_eq!(views(), [OPEN, ALL]);
}

#[test]
fn erasing_a_person_erases_their_account_and_a_leaver_stays_out() {
    let annals = organisation();
    let (provider, server) = (Provider::of(&annals), Server::start(&annals));
    for name in ["cy", "quokka"] {
        assert_eq!(
            finds(&provider.sign_in(&server, name, json!({"groups": ["legal"], "sub": format!("id-of-{name}")}))),
            ALL
        );
    }
    annals.one(&["compile"]);
    let quokka = server.caller(&provider.access_token("quokka", json!({"groups": ["legal"], "sub": "id-of-quokka"})));
    let corrected = quokka.operate("correct", json!({"id": id_of(&annals, "general"), "text": "It was cut."})).ok();
    assert!(
        text(&corrected["by"]).contains("quokka")
            && annals.wiki().contains("It was cut")
            && !annals.wiki().contains("quokka")
    );
    annals.one(&["account", "deactivate", "quokka@example.com"]);
    annals.one(&["account", "erase", "quokka@example.com", "--reason", "test"]);
    assert_eq!(provider.visit([&server; 2], "quokka", json!({"sub": "id-of-quokka"})).status(), 401);
    assert_eq!(annals.one(&["erase", "--person", "Ucy", "--reason", "test"])["accounts"].as_array().unwrap().len(), 1);
    assert!(annals.all(&["account", "list"]).is_empty());

    server.stop();
    assert!(["quokka", "id-of-cy"].iter().all(|word| scan_sealed(&annals, word).is_empty()));
    annals.assert_sound();
}

#[test]
fn settings_that_would_let_strangers_in_are_refused() {
    let annals = Annals::new();
    annals.alone().one(&["init"]);
    for (settings, problem) in [
        ("issuer = \"http://id.example.com\"", "https"),
        ("issuer = \"https://accounts.google.com\"", "domains"),
        ("issuer = \"https://login.microsoftonline.com/common/v2.0\"", "your own tenant"),
        ("issuer = \"https://id.example.com\"\naudiences = [\"annals\"]", "cannot hold client_id"),
    ] {
        annals.file("data/annals.toml", format!("[sign_in]\nclient_id = \"annals\"\n{settings}"));
        annals.run(&["status"]).fails(2, problem);
    }
}

#[test]
fn a_grant_of_a_matter_lets_staff_review_it_beside_their_own_view() {
    let annals = organisation();
    let (provider, server) = (Provider::of(&annals), Server::start(&annals));
    let (dee, board) =
        (server.caller(&provider.access_token("dee", json!({"groups": ["paralegals"]}))), id_of(&annals, "board"));
    let tag = |id: &str| dee.operate("change_tag", json!({"tag": "hot", "selection": {"ids": [id]}}));
    annals.one(&["matter", "create", "case", "--conversation", "board", "--include-hidden", "--reason", "a test"]);
    tag(&board).fails(403, "may not");
    annals.one(&["grant", "add", "review", "--group", "paralegals", "--matter", "case"]);
    assert_eq!((sees(&dee), &tag(&board).ok()["changed"]), ("board general vendors".into(), &json!(1)));
    tag(&id_of(&annals, "general")).fails(404, "in the matter");
    assert_eq!(dee.get("/api/v1/count?matter=case").ok()["messages"], 1);

    annals.one(&["forget", &board, &id_of(&annals, "general"), "--keep-copies", "--reason", "a test"]);
    assert_eq!(sees(&dee), "vendors");
    assert_eq!(dee.operate("select", json!({"hidden_reason": "review"})).ok(), json!([board]));
    annals.one(&["matter", "close", "case", "--reason", "a test"]);
    dee.operate("select", json!({"hidden_reason": "review"})).fails(403, "may not");
}
