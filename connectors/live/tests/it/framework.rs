//! What every connector relies on.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use annals_live::*;
use annals_proto::Channel;
use async_trait::async_trait;
use axum::{
    Router,
    http::StatusCode,
    response::{IntoResponse, Redirect},
    routing::get,
};
use url::Url;

use crate::support::{Bench, serve, until};

fn context(bench: &Bench) -> Context {
    Context::new("test", Channel::Other, bench.host())
}

async fn served(router: Router) -> Url {
    format!("http://{}", serve(router).await).parse().unwrap()
}

#[test]
fn every_template_parses_as_settings_of_its_channel() {
    for &channel in CHANNELS {
        let setup = setup(channel, "main", "https://annals.example.com/").unwrap();
        assert_eq!(toml::from_str::<Settings>(&setup.settings).unwrap().channel(), channel);
        assert!(!setup.steps.is_empty());
        let misspelt = toml::from_str::<Settings>(&format!("tokken = 1\n{}", setup.settings)).unwrap_err();
        assert!(misspelt.message().contains("tokken"), "{channel}: {misspelt}");
    }
}

#[test]
fn a_secret_is_taken_only_by_reference_and_never_printed() {
    let pasted = serde_json::from_str::<SecretRef>(r#""hunter2""#).unwrap_err().to_string();
    assert!(pasted.contains("by reference") && !pasted.contains("hunter2"));

    let bench = Bench::new(&[("token", "\u{feff}hunter2\r"), ("blank", " ")]);
    let read = |name: &str| SecretRef::File(name.into()).read(bench.folder.path());
    let secret = read("token").unwrap();
    assert!(secret.matches(b"hunter2") && !secret.matches(b"hunter") && !secret.matches(b""));
    assert!(!format!("{secret:?}").contains("hunter2"));
    assert!(read("blank").unwrap_err().to_string().contains("empty"));
    assert!(read("absent").unwrap_err().to_string().contains("absent"));
}

#[tokio::test]
async fn credentials_reach_no_other_host_directly_or_by_redirect() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let other = served(Router::new().fallback(async move || counted.fetch_add(1, SeqCst).to_string())).await;
    let away = other.to_string();
    let own = Router::new()
        .route("/away/secret-path", get(async move || Redirect::temporary(&away)))
        .route("/moved", get(async || Redirect::temporary("/here")))
        .route("/here", get(async || "7"));
    let own = served(own).await;
    let http = Http::new(&context(&Bench::new(&[])), [&own]).unwrap();

    assert!(matches!(http.get(&other), Err(Error::Refused(_))));
    let error = http.send(http.get(own.join("away/secret-path").unwrap()).unwrap()).await.unwrap_err();
    assert!(!error.is_transient() && !error.to_string().contains("secret-path"), "{error}");
    assert_eq!(calls.load(SeqCst), 0);
    assert_eq!(http.json::<u8>(http.get(own.join("moved").unwrap()).unwrap()).await.unwrap(), 7);
}

#[test]
fn a_wildcard_stands_only_for_hosts_under_it() {
    let http = Http::new(&context(&Bench::new(&[])), [&"https://*.example.com".parse().unwrap()]).unwrap();
    // These requests are built and never sent.
    assert!(http.get("https://files.example.com/a").is_ok());
    for url in ["https://badexample.com", "https://a.example.com.example.org", "http://a.example.com"] {
        assert!(http.get(url).is_err(), "{url}");
    }
}

#[tokio::test]
async fn retry_after_is_waited_out_or_handed_back() {
    let first_call = Arc::new(std::sync::OnceLock::new());
    let limited = async move || match first_call.get_or_init(std::time::Instant::now).elapsed().as_secs() {
        0 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response(),
        _ => "7".into_response(),
    };
    let closed = async || (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "900")]);
    let own = served(Router::new().route("/limited", get(limited)).route("/closed", get(closed))).await;
    let http = Http::new(&context(&Bench::new(&[])), [&own]).unwrap();

    assert_eq!(http.json::<u8>(http.get(own.join("limited").unwrap()).unwrap()).await.unwrap(), 7);
    let error = http.send(http.get(own.join("closed").unwrap()).unwrap()).await.unwrap_err();
    assert_eq!(error.retry_after().map(|wait| wait.as_secs()), Some(900));
}

/// Panics, then fails, then works.
struct Flaky(Context, AtomicUsize);

#[async_trait]
impl Connector for Flaky {
    async fn run(self: Arc<Self>) -> Result<()> {
        match self.1.fetch_add(1, SeqCst) {
            0 => panic!("on purpose"),
            1 => Err(Error::Refused("the token was revoked".into())),
            _ => {
                self.0.monitor.working();
                self.0.unless_stopped(std::future::pending()).await
            }
        }
    }

    async fn check(&self) -> Result<Vec<Finding>> {
        Err(Error::unavailable("no route"))
    }

    async fn coverage(&self) -> Result<Vec<Gap>> {
        Err(Error::unavailable("no route"))
    }
}

#[async_trait]
impl Reply for Flaky {
    async fn reply(&self, _: &ReplyTo, _: &str) -> Result<()> {
        Err(Error::unavailable("no route"))
    }
}

async fn flaky(host: Host) -> Source {
    let context = Context::new("test", Channel::Other, host);
    Source::of(Arc::new(Flaky(context.clone(), AtomicUsize::new(0))), context).await.unwrap()
}

#[tokio::test]
async fn a_failing_task_is_restarted_shows_why_and_leaves_its_health_behind() {
    let bench = Bench::new(&[]);
    bench.state.write("health", br#"{"alive_at":"2020-01-01T00:00:00Z"}"#).unwrap();
    let host = bench.host();
    let source = flaky(host.clone()).await;
    let task = tokio::spawn(source.clone().run());
    until("it has failed twice", || source.health().counts.errors == 2).await;
    until("it works again", || source.health().failing_since.is_none()).await;
    host.stop.cancel();
    task.await.unwrap();

    let later = flaky(bench.host()).await;
    assert_eq!(later.health().last_error.unwrap().message, "the token was revoked");
    assert_eq!(later.check().await, [Finding::failed("connection", "no route")]);
    let gaps = later.coverage().await;
    assert_eq!(gaps.iter().map(|gap| gap.kind).collect::<Vec<_>>(), [GapKind::Unknown, GapKind::Outage]);
    assert!(gaps[1].subject.starts_with("2020-01-01T00:00:00Z to "));
}

#[tokio::test]
async fn cursors_of_any_name_stay_apart_under_safe_file_names() {
    let bench = Bench::new(&[]);
    let context = context(&bench);
    let names = ["offset", "folder-INBOX", "folder-inbox", "../up", "", &"long".repeat(100)];
    for (number, name) in names.iter().enumerate() {
        context.cursor(name).advance(&number, context.store(Vec::new()).await.unwrap()).await.unwrap();
    }
    for (number, name) in names.iter().enumerate() {
        assert_eq!(context.cursor(name).get().await.unwrap(), Some(number));
    }
    let is_safe = |name: &String| (1..100).contains(&name.len()) && !name.contains(['/', '.', 'I']);
    assert!(bench.state.0.lock().keys().all(is_safe));
}

#[test]
fn long_text_is_cut_between_words_and_never_inside_a_character() {
    assert_eq!(pieces("one two three", 9), ["one two ", "three"]);
    assert_eq!(pieces("😀😀😀", 5), ["😀😀", "😀"]);
    assert_eq!(pieces(" \n", 5), [""; 0]);
}
