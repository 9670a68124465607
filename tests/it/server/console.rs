//! The web console: its guards over plain HTTP, and whole tasks in a browser.

use std::process::Command;

use reqwest::{
    blocking::{Client, RequestBuilder, Response},
    redirect::Policy,
};
use serde_json::json;

use super::running::{Server, client, token};
use crate::{
    scanner::scan,
    support::{Annals, Ran, files_under, said, text},
};

const HIS: &str = "The turbine bearings overheat whenever the coolant pressure drops below four bar.";
const MAIL: &str = "From: ada@example.com\nTo: bo@example.com\nDate: Sun, 1 Mar 2026 10:00:00 +0000\nMessage-ID: <1@example.com>\n\
    Subject: kumquat invoice\nContent-Type: multipart/mixed; boundary=cut\n\n--cut\n\nSee <script>alert(2)</script>\n--cut\n\
    Content-Type: text/html\nContent-Disposition: attachment; filename=\"<b>page.html\"\n\n<script>alert(3)</script>\n--cut--\n";

fn archive() -> Annals {
    let mut lines = [
        said("1", "ops", "Ada", 1, "Where is the kumquat delivery going?"),
        said("2", "ops", "Bo", 1, "The kumquat delivery is going to the loading dock."),
        said("3", "ops", "<i>Mallory</i>", 2, "kumquat <img src=x onerror=alert(1)>"),
        said("4", "ops", "Zed", 3, HIS),
        said("5", "ops", "Bo", 4, &format!("> {HIS}\nThen fit a pump.")),
        said("6", "boardroom", "Zed", 3, "The kumquat and the quokka."),
        said("7", "lunch", "Cy", 1, "soup today"),
        said("8", "lunch", "Cy", 1, "soup again"),
    ];
    (lines[1]["reply_to"], lines[5]["private"]) = ("1".into(), true.into());
    lines[6..].iter_mut().for_each(|line| line["sent_at"] = "2020-01-01T12:00:00Z".into());
    let annals = Annals::with(&lines);
    annals.one(&["import", &annals.file("inbox.eml", MAIL), "--name", "inbox"]);
    annals.one(&["compile"]);
    annals
}

pub struct Browser {
    pub client: Client,
    url: String,
    pub cookie: String,
}

impl Browser {
    pub fn at(server: &Server, cookie: &str) -> Self {
        let client = client().redirect(Policy::none()).build().unwrap();
        Self { client, url: format!("{}/console/", server.url), cookie: cookie.into() }
    }

    pub fn signed_in(server: &Server, token: &str) -> Self {
        let mut browser = Self::at(server, "");
        let answer = browser.post("sign-in", &[("token", token)]).send().unwrap();
        browser.cookie = header(&answer, "set-cookie").split(';').next().unwrap().into();
        browser
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url)).header("cookie", &self.cookie)
    }

    pub fn post(&self, path: &str, form: &[(&str, &str)]) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).header("cookie", &self.cookie).form(form)
    }

    pub fn csrf(&self) -> String {
        let page = self.get("no-such-page").send().unwrap().text().unwrap();
        page.split_once("name=\"csrf\" value=\"").unwrap().1[..64].into()
    }
}

pub fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

pub fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

#[test]
fn a_request_must_be_signed_in_addressed_to_us_and_the_visitors_own() {
    let annals = archive();
    let server = Server::start(&annals);
    let (officer, other) = [token(&annals, "compliance", &[]), token(&annals, "admin", &[])]
        .map(|it| Browser::signed_in(&server, &it))
        .into();
    let stranger = Browser::signed_in(&server, "a guess");
    assert_eq!(header(&stranger.get("search?q=kumquat").send().unwrap(), "location"), "/console/sign-in");
    assert_eq!(status(officer.get("search").header("host", "rebound.example.com")), 403);

    let (id, csrf, others) = (annals.id("1"), officer.csrf(), other.csrf());
    let forget = |csrf: &str| officer.post("message/forget", &[("id", &id), ("reason", "test"), ("csrf", csrf)]);
    let forged = [forget(""), forget(&others), forget(&csrf).header("origin", "https://example.com")];
    assert_eq!(forged.map(status), [403; 3]);
    assert_eq!(status(officer.get(&format!("message/forget?id={id}&reason=test&csrf={csrf}"))), 404);
    assert_eq!(status(officer.post("retention/bin/purge", &[("ids", &id), ("reason", "test"), ("csrf", &csrf)])), 400);
    assert_eq!(status(other.post("upload?name=a.txt", &[])), 403);
    assert_eq!(annals.one(&["show", &id])["state"], "live");
    assert_eq!(status(forget(&csrf).header("origin", &server.url)), 303);
    assert_eq!(annals.all(&["audit", "list"]).pop().unwrap()["actor"], "token:compliance");

    let page = officer.get("search?q=kumquat").send().unwrap();
    assert!(
        header(&page, "cache-control") == "no-store"
            && header(&page, "content-security-policy").contains("default-src 'none'")
    );
    let mail = text(&annals.all(&["list", "--source", "email"])[0]["id"]);
    let file = officer.get(&format!("message/attachment?id={mail}&index=0")).send().unwrap();
    assert_eq!(header(&file, "content-disposition"), "attachment; filename*=UTF-8''%3Cb%3Epage.html");
    assert_eq!(header(&file, "content-type"), "application/octet-stream");
    annals.one(&["token", "revoke", "compliance"]);
    assert_eq!(status(officer.get("search")), 303);

    let link = text(&annals.one(&["console"])["console"]);
    assert_eq!([(); 2].map(|()| status(stranger.client.get(&link))), [303, 401]);
    assert!(!server.stop().contains("code="));
}

#[test]
fn each_page_admits_its_roles_and_shows_a_reader_only_its_scope() {
    let annals = archive();
    let server = Server::start(&annals);
    let (hidden, mail) = (annals.id("6"), text(&annals.all(&["list", "--source", "email"])[0]["id"]));
    let pages = [
        ("admin compliance reader", format!("search?q=kumquat message?id={} wiki wiki/search?q=kumquat overview/activity?part=all", annals.id("1"))),
        ("admin compliance auditor", "audit/trail audit/evidence audit/receipts audit/views audit/evidence/download".into()),
        ("admin compliance", "retention/plan?part=all retention/policy retention/bin retention/holds?part=all retention/erasure?part=all \
            retention/exports audit/readers admin/accounts?part=all wiki/review admin/people?part=all admin/sources overview/expiring?part=all".into()),
        ("admin", "admin/tokens wiki/lint?part=all".into()),
        ("admin ingest", "upload".into()),
    ];
    for role in ["admin", "compliance", "auditor", "reader", "ingest"] {
        let browser = Browser::signed_in(&server, &token(&annals, role, &[]));
        for (roles, path) in
            pages.iter().flat_map(|(roles, paths)| paths.split_whitespace().map(move |path| (roles, path)))
        {
            assert_eq!(status(browser.get(path)), if roles.contains(role) { 200 } else { 403 }, "{role} {path}");
        }
    }
    let scoped = Browser::signed_in(&server, &token(&annals, "reader", &["--conversation", "ops"]));
    for path in pages[0].1.split(' ').chain(["search?q=kumquat&ask=yes&part=only"]) {
        let page = scoped.get(path).send().unwrap().text().unwrap();
        assert!(
            !["quokka", "boardroom", "lunch", "invoice", "Email", "<i>M", "<img src=x"]
                .iter()
                .any(|it| page.contains(it)),
            "{path}: {page}"
        );
    }
    assert_eq!(
        [format!("message?id={hidden}"), format!("message/attachment?id={mail}&index=0")]
            .map(|it| status(scoped.get(&it))),
        [404; 2]
    );
}

#[test]
fn an_officer_meets_agents_notes_in_the_bin_in_a_purge_and_on_the_record() {
    let annals = archive();
    let (message, source) = (annals.id("7"), annals.id("1"));
    let [live, binned] =
        ["numbat", "wombat"].map(|words| text(&annals.one(&["remember", words, "--rests-on", &source])["id"]));
    for id in [&message, &binned] {
        annals.one(&["forget", id, "--reason", "test"]);
    }
    let server = Server::start(&annals);
    let officer = Browser::signed_in(&server, &token(&annals, "compliance", &[]));
    let (csrf, page) = (officer.csrf(), |request: RequestBuilder| request.send().unwrap().text().unwrap());

    let bin = page(officer.get("retention/bin"));
    assert!([message, binned].iter().all(|id| bin.contains(&format!("Restore {id}"))), "{bin}");
    let closed = page(officer.get(&format!("message?id={live}")));
    assert!(closed.contains("Read, with a record") && !closed.contains("numbat"), "{closed}");
    assert!(
        page(officer.post("message/reveal", &[("id", &live), ("reason", "test"), ("csrf", &csrf)])).contains("numbat")
    );
    assert!(
        page(officer.post("retention/bin/preview", &[("ids", &source), ("csrf", &csrf)])).contains("follow them: 2.")
    );
    assert_eq!(
        status(Browser::signed_in(&server, &token(&annals, "reader", &[])).get(&format!("message?id={live}"))),
        404
    );
}

#[test]
fn a_blank_notice_lifts_no_restriction_and_releases_no_hold_of_the_same_name() {
    let annals = archive();
    for kind in ["hold", "restrict"] {
        annals.one(&[kind, "add", "case-7", "--person", "Cy", "--reason", "test"]);
    }
    let server = Server::start(&annals);
    let officer = Browser::signed_in(&server, &token(&annals, "compliance", &[]));
    let csrf = officer.csrf();
    let lift = |notice: &str| {
        let form = [("name", "case-7"), ("reason", "test"), ("notice", notice), ("csrf", csrf.as_str())];
        status(officer.post("retention/holds/release", &form))
    };
    let in_force = || ["hold", "restrict"].map(|kind| annals.all(&[kind, "list"]).len());

    assert_eq!((lift(" "), in_force()), (400, [1, 1]));
    assert_eq!((lift("by letter"), in_force()), (303, [1, 0]));
}

#[test]
fn a_plan_that_purges_and_a_policy_that_locks_need_the_box_ticked() {
    let annals = archive();
    let server = Server::start(&annals);
    let officer = Browser::signed_in(&server, &token(&annals, "compliance", &[]));
    let csrf = officer.csrf();
    let send = |path: &str, form: &[(&str, &str)], is_ticked: bool| {
        let always = [("reason", "test"), ("csrf", csrf.as_str()), ("understood", "yes")];
        status(officer.post(path, &[form, &always[..2 + usize::from(is_ticked)]].concat()))
    };
    let policy = "grace = \"0 days\"\n[[rule]]\nname = \"old\"\nconversations = [\"lunch\"]\n\
        keep_for = \"1 year\"\ndelete_after = \"1 year\"\nlocked = true\n";
    let save = |is_ticked| send("retention/policy/save", &[("text", policy), ("replacing", "0")], is_ticked);
    assert_eq!([false, true].map(save), [400, 303]);

    let plan = text(&annals.one(&["retention", "plan"])["id"]);
    let apply = |is_ticked| {
        (
            send("retention/plan/apply", &[("plan", &plan)], is_ticked),
            annals.one(&["status"])["messages"]["purged"].clone(),
        )
    };
    assert_eq!([false, true].map(apply), [(400, json!(0)), (200, json!(2))]);
}

#[test]
fn nothing_of_an_upload_or_a_download_outlives_a_purge() {
    let annals = archive();
    let server = Server::start(&annals);
    let admin = Browser::signed_in(&server, &token(&annals, "admin", &[]));
    let (csrf, line) = (admin.csrf(), format!("{}\nbroken", said("1", "new", "Ada", 1, "numbat")));
    let task = admin
        .post("upload?name=../../numbat.jsonl", &[])
        .header("x-csrf", &csrf)
        .body(line)
        .send()
        .unwrap()
        .text()
        .unwrap();
    let task = task.trim_start_matches("/console/");
    let report = || admin.get(task).send().unwrap().text().unwrap();
    super::running::until("it is imported", || report().contains("The import is done"));
    assert!(report().contains("numbat.jsonl"));
    annals.one(&["purge", &annals.id("7"), "--reason", "test"]);
    assert!(report().contains("Rejected") && !report().contains("numbat"));
    let zip = admin
        .post("retention/exports/make", &[("conversation", "new"), ("reason", "test"), ("csrf", &csrf)])
        .send()
        .unwrap();
    assert!(zip.bytes().unwrap().starts_with(b"PK") && files_under(&annals.data.join("state/scratch")).is_empty());
    server.stop();
    annals.file("data/state/scratch/left-by-a-crash/chat.jsonl", "numbat");
    assert_eq!(annals.one(&["purge", "--matching", "numbat", "--reason", "test"])["changed"], 1);
    assert!(scan(&annals, "numbat").is_empty());
}

#[test]
#[ignore = "needs Chromium, and playwright-core and axe-core on NODE_PATH"]
fn a_reader_an_officer_an_auditor_and_an_admin_do_their_work_in_a_browser() {
    let annals = archive();
    let server = Server::start(&annals);
    let mut scene = json!({
        "url": server.url, "message": annals.id("1"),
        "reader": token(&annals, "reader", &["--conversation", "ops", "--conversation", "lunch", "--conversation", "inbox"]),
        "compliance": token(&annals, "compliance", &[]), "auditor": token(&annals, "auditor", &[]),
    });
    for task in ["reader", "officer", "auditor", "admin"] {
        scene["link"] = annals.one(&["console"])["console"].take();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/console/tasks.cjs");
        Ran::from(Command::new("node").args([script, task, &scene.to_string()]).output().unwrap()).exits(0);
    }
    assert_eq!(annals.texts(&["search", "numbat"]), ["numbat"]);
    assert!(annals.all(&["list", "--matching", "turbine"]).is_empty() && annals.wiki().contains("side door"));
    annals.assert_sound();
}
