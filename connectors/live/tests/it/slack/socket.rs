//! Socket Mode.

use tokio::net::TcpListener;

use super::*;
use crate::support::until;

async fn start(allowed: bool) -> (Double, Bench, Running, TcpListener) {
    let (slack, bench, listener) = (Double::start().await, bench(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let origin = format!("ws://{}", listener.local_addr().unwrap());
    slack.workspace.lock().socket_url = format!("{origin}/link/?ticket=TICKET");
    let allowed = if allowed { format!("'{origin}'") } else { String::new() };
    let running = bench.start(&settings(&slack, &format!("app_token.file = 'app'\nsocket_urls = [{allowed}]"))).await;
    (slack, bench, running, listener)
}

#[tokio::test]
async fn an_envelope_is_acknowledged_only_once_stored() {
    let (slack, bench, running, listener) = start(true).await;
    let mut socket = Socket::accept(&listener).await;
    until("backfill has begun", || !slack.calls_of("conversations.history").is_empty()).await;
    bench.sink.set_broken(true);
    socket.send_event("first", live(said(1, "hello"))).await;
    until("storing has failed", || running.source.health().counts.errors > 0).await;
    bench.sink.set_broken(false);
    socket.send_event("retry", live(said(1, "hello"))).await;
    assert_eq!(socket.acknowledged().await.unwrap(), "retry");
    assert_eq!(bench.sink.texts(), ["hello"]);

    socket.send(json!({"type": "interactive", "envelope_id": "button", "payload": {"response_url": "SECRET"}})).await;
    assert_eq!((socket.acknowledged().await.unwrap(), bench.sink.records().len()), ("button".into(), 1));
    let body = callback(live(said(2, "forged"))).to_string();
    assert_eq!(
        post(&running.webhook_url, &body, &proof("", now(), &body)).await.0,
        401,
        "there is no secret to sign with"
    );
    running.shut_down().await;
    assert_eq!(socket.acknowledged().await, None);
}

#[tokio::test]
async fn the_socket_is_replaced_when_slack_asks_and_when_it_breaks() {
    let (_slack, bench, running, listener) = start(true).await;
    let mut socket = Socket::accept(&listener).await;
    for number in 0..300 {
        socket.send_event(&number.to_string(), live(said(number, "burst"))).await;
    }
    socket.send(json!({"type": "disconnect", "reason": "refresh_requested"})).await;
    let mut acknowledged = 0;
    while socket.acknowledged().await.is_some() {
        acknowledged += 1;
    }
    assert_eq!((acknowledged, bench.sink.records().len()), (300, 300));

    let second = Socket::accept(&listener).await;
    assert_eq!(running.source.health().counts.errors, 0, "a refresh is no failure");
    drop(second);
    let mut third = Socket::accept(&listener).await;
    third.send_event("after", live(said(300, "back"))).await;
    assert_eq!(third.acknowledged().await.unwrap(), "after");
    let health = running.source.health();
    assert!(health.failing_since.is_none() && health.last_error.unwrap().message.contains("socket"));
}

#[tokio::test]
async fn a_socket_on_an_unlisted_host_is_not_opened_and_backfill_goes_on() {
    let (slack, _bench, running, _listener) = start(false).await;
    until("it fails", || running.source.health().failing_since.is_some()).await;
    let error = running.source.health().last_error.unwrap().message;
    assert!(error.contains("socket_urls") && !error.contains("TICKET"), "{error}");
    until("backfill has begun", || !slack.calls_of("conversations.history").is_empty()).await;
}
