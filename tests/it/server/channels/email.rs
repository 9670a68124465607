use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    sync::atomic::Ordering::SeqCst,
};

use super::{Proof, Scene, Sender, mailbox, sent_on};
use crate::server::running::{add_settings, until};

pub const JOURNAL: Sender = Sender {
    name: "journal",
    channel: "email",
    settings: |scene| {
        format!(
            "journal.listen = '127.0.0.1:{}'\njournal.recipients = ['journal@example.com']\njournal.require_tls = false\n\
             journal.allowed_networks = ['127.0.0.1/32']\njournal.allowed_senders = ['exchange@example.com']",
            scene.journal_port
        )
    },
    send: |scene, _, number, text, proof| send(scene, number, &format!("\r\n{text}"), proof),
    send_novelty: |scene, _, number| {
        send(
            scene,
            number,
            "Content-Type: model/x-hologram\r\nContent-Transfer-Encoding: base64\r\n\r\nAQAAZHVnb25nAAI=",
            Proof::Good,
        )
    },
    flaws: &[Proof::Wrong, Proof::Missing],
};

/// `rest` is what follows the usual headers.
fn send(scene: &Scene, number: u64, rest: &str, proof: Proof) -> Option<bool> {
    let mut socket = None;
    until("the journal listens", || {
        scene.is_down.load(SeqCst) || {
            socket = TcpStream::connect(("127.0.0.1", scene.journal_port)).ok();
            socket.is_some()
        }
    });
    let mut socket = socket?;
    let mut replies = BufReader::new(socket.try_clone().unwrap()).lines().map_while(Result::ok);
    let mut verdict = || replies.find(|line| line.as_bytes().get(3) == Some(&b' ')).map(|line| line.as_bytes()[0]);
    let from = match proof {
        Proof::Good => "exchange@example.com",
        Proof::Missing => "",
        _ => "stranger@example.net",
    };
    let mail = format!(
        "From: Ada <ada@example.com>\r\nTo: bo@example.com\r\nMessage-ID: <{number}@example.com>\r\n\
         Date: {}\r\nSubject: Notes\r\n{rest}\r\n.",
        sent_on().strftime("%a, %d %b %Y %T +0000")
    );
    verdict()?;
    for line in ["EHLO example.com", &format!("MAIL FROM:<{from}>"), "RCPT TO:<journal@example.com>", "DATA", &mail] {
        socket.write_all(format!("{line}\r\n").as_bytes()).ok()?;
        match verdict()? {
            b'2' | b'3' => {}
            b'5' => return Some(false),
            _ => return None,
        }
    }
    Some(true)
}

fn report(to: &str, mail: &str) -> String {
    format!(
        "Received: by mx.example.org; Sun, 15 Mar 2026 09:00:00 +0000\r\nFrom: exchange@example.com\r\nTo: {to}\r\n\
         X-MS-Journal-Report:\r\nContent-Type: multipart/mixed; boundary=r\r\n\r\n--r\r\n\r\nTo: bo@example.com\r\n\
         --r\r\nContent-Type: message/rfc822\r\n\r\n{mail}\r\n--r--\r\n"
    )
}

fn bounce(returned: &str) -> String {
    format!(
        "Received: by mx.example.org; Sun, 15 Mar 2026 09:00:00 +0000\r\nFrom: postmaster@example.com\r\n\
         Content-Type: multipart/report; report-type=delivery-status; boundary=n\r\n\r\n--n\r\n\r\nNot delivered.\r\n\
         --n\r\nContent-Type: message/rfc822\r\n\r\n{returned}\r\n--n--\r\n"
    )
}

#[test]
fn with_no_address_given_a_bounced_report_is_believed_only_if_it_was_sent_to_the_archive_s_journal() {
    for (to, is_real) in [("journal@example.com", true), ("guess@example.com", false)] {
        let bounced = bounce(&report(to, &mailbox::mail("Approved")));
        let [imported, live] = [(); 2].map(|()| Scene::with(&[JOURNAL]));
        imported.annals.one(&["import", &imported.annals.file("bounce.eml", &bounced)]);
        add_settings(&live.annals, &format!("[sources.bounces]\n{}", mailbox::holding(&live.services, &bounced)));
        let _server = live.serve();
        until("it is read", || !live.annals.all(&["list"]).is_empty());
        for scene in [&imported, &live] {
            assert_eq!(scene.annals.all(&["list", "--where", "from:ada@example.com"]).len(), usize::from(is_real));
        }
    }
}

#[test]
fn a_mail_whose_plain_text_has_words_of_its_own_is_one_message_with_the_copy_that_exchange_rebuilt() {
    let copy = |hops: &[&str], plain: &str| {
        let hops =
            hops.iter().map(|hop| format!("Received: by {hop}.example.com;\r\n Sun, 15 Mar 2026 09:00:00 +0000\r\n"));
        let body = format!("--b\r\n\r\n{plain}\r\n--b\r\nContent-Type: text/html\r\n\r\n<p>The plan</p>\r\n--b--");
        format!(
            "{}Content-Type: multipart/alternative; boundary=b\r\n{}",
            String::from_iter(hops),
            mailbox::mail(&body)
        )
    };
    let sent = report("journal@example.com", &copy(&["hub", "edge"], "Read the plan in a browser"));
    let forged = report("journal@example.com", &copy(&["later", "hub", "edge"], "The plan is a fraud"));
    for is_journal_first in [true, false] {
        let scene = Scene::with(&[]);
        let annals = &scene.annals;
        let journal = || [&sent, &forged].map(|report| annals.one(&["import", &annals.file("report.eml", report)]));
        is_journal_first.then(journal);
        let rebuilt = copy(&["store", "hub", "edge"], "The plan");
        add_settings(annals, &format!("[sources.desk]\n{}", mailbox::holding(&scene.services, &rebuilt)));
        let _server = scene.serve();
        until("it is read", || annals.all(&["conversations"]).iter().any(|it| it["name"] == "desk@example.com/INBOX"));
        (!is_journal_first).then(journal);
        assert_eq!(annals.texts(&["list", "--conversation", "desk@example.com"]), ["Read the plan in a browser"]);
        assert_eq!(annals.all(&["list"]).len(), 2, "the forged one is another");
    }
}
