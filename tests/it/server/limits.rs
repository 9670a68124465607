use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use super::running::{Server, configured, token, until};
use crate::support::said;

pub fn send(server: &Server, bytes: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.address()).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    socket.write_all(bytes.as_bytes()).unwrap();
    socket
}

/// All that comes before the server closes the connection.
pub fn hear(mut socket: TcpStream) -> String {
    let mut heard = String::new();
    socket.read_to_string(&mut heard).unwrap();
    heard
}

pub fn head_of_post(token: &str, framing: &str) -> String {
    format!("POST /api/v1/messages HTTP/1.1\r\nHost: annals\r\nAuthorization: Bearer {token}\r\n{framing}\r\n\r\n")
}

#[test]
fn a_body_that_is_too_large_or_has_no_token_is_refused_unread() {
    let annals = configured("[server]\nbody_bytes_max = 1000");
    let server = Server::start(&annals);
    let ingest = token(&annals, "ingest", &[]);
    assert!(hear(send(&server, &head_of_post(&ingest, "Content-Length: 1001"))).starts_with("HTTP/1.1 413"));
    assert!(hear(send(&server, &head_of_post("guess", "Content-Length: 900"))).starts_with("HTTP/1.1 401"));
    let chunked = head_of_post(&ingest, "Transfer-Encoding: chunked") + "3e9\r\n" + &" ".repeat(1001);
    assert!(hear(send(&server, &chunked)).starts_with("HTTP/1.1 413"));
    // More than there is room for at once, so the room must be given back.
    for _ in 0..20 {
        server
            .caller(&ingest)
            .post("/api/v1/messages", format!("{:1000}", said("1", "ops", "Ada", 1, "hi").to_string()))
            .ok();
    }
}

#[test]
fn slow_clients_are_let_go_and_those_who_waited_are_served() {
    let annals = configured("[server]\nclient_timeout_seconds = 1\nconnections_max = 2");
    let server = Server::start(&annals);
    let ingest = token(&annals, "ingest", &[]);
    let in_head = send(&server, "GET /livez HT");
    let in_body = send(&server, &(head_of_post(&ingest, "Content-Length: 10") + "{"));
    let waiting = send(&server, "GET /livez HTTP/1.0\r\n\r\n");
    assert!(hear(waiting).ends_with("live\n"));
    assert!(!hear(in_head).contains("200"));
    assert!(hear(in_body).starts_with("HTTP/1.1 408"));
}

#[test]
fn a_client_that_does_not_read_its_replies_is_let_go() {
    let annals = configured("[server]\nclient_timeout_seconds = 1\nconnections_max = 1");
    let server = Server::start(&annals);
    let reader = token(&annals, "reader", &[]);
    let request =
        format!("GET /api/v1/openapi.json HTTP/1.1\r\nHost: annals\r\nAuthorization: Bearer {reader}\r\n\r\n");
    // The replies are more than the kernel buffers.
    let _deaf = send(&server, &request.repeat(300));
    assert!(hear(send(&server, "GET /livez HTTP/1.0\r\n\r\n")).ends_with("live\n"));
}

#[test]
fn a_token_over_its_rate_is_told_to_wait_and_others_are_not() {
    let annals = configured("[server]\nrequests_per_second = 1");
    let server = Server::start(&annals);
    let [eager, calm] = ["reader", "agent"].map(|role| server.caller(&token(&annals, role, &[])));
    until("it is refused", || eager.get("/api/v1/changes").status == 429);
    calm.get("/api/v1/changes").ok();
    until("it is served again", || eager.get("/api/v1/changes").status == 200);
}
