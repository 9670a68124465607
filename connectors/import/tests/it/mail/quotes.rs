use annals_import::mail::quotes::{Hints, own_words, spans};
use annals_proto::SpanKind;

use super::*;

fn own(text: &str) -> String {
    own_words(text, &spans(text, Hints { answers: true, forwards: false }))
}

#[test]
fn what_mail_programs_add_is_not_the_author_s() {
    for added in [
        "On Sat, Mar 14, 2020 at 9:05 PM Bo <bo@example.com> wrote:\n> Ship?",
        "On Sat, Mar 14, 2020 at 9:05 PM Bo Lund <\nbo@example.com> wrote:\n\n> Ship?",
        "Am 14.03.20 um 21:05 schrieb Bo Lund:\n> Ship?",
        "2020-03-14 21:05 GMT+01:00 Bo <bo@example.com>:\n\nShip?",
        "On 14 March 2020 at 21:05, Bo wrote:\n| Ship?\n| Soon?",
        "-----Original Message-----\nFrom: Lund, Bo\nSent: Saturday\n\nShip?",
        "________________________________\nFrom: Lund, Bo\nSent: 14 March 2020 21:05\nTo: Ada\nSubject: x\n\nShip?",
        "*Von:* Bo <bo@example.com>\n*Gesendet:* Samstag\n*An:* Ada\n\nShip?",
        "Feladó: Bo <bo@example.com>\nKüldve: 2020. március 14. 21:05\nCímzett: Ada\nTárgy: x\n\nShip?",
        "Bo Lund\n03/14/2020 09:05 PM\nTo: Ada Park/Ops\ncc:\nSubject: x\n\nShip?",
        "-- \nAda Park\nhttps://example.com",
        "Sent from my iPhone\n\n> Ship?",
        "Best regards,\nAda Park\nHead of Operations\n+1 555 0100\n\n> Ship?\n\n-- \nAda",
        "This message is confidential and meant for the intended recipient alone. If you have received it in \
         error, please notify the sender and delete it.",
    ] {
        assert_eq!(own(&format!("Yes, today.\n\n{added}")), "Yes, today.", "{added}");
    }
}

#[test]
fn answers_between_quotes_are_the_author_s() {
    assert_eq!(
        own("On 14 Mar 2020 21:05, Bo wrote:\n[...]\n> Ship?\nYes.\n\n> When?\n\nToday.\n> Thanks"),
        "Yes.\n\nToday."
    );
}

#[test]
fn what_only_resembles_a_quote_or_signature_is_kept() {
    for text in [
        "From: Oslo\nTo: Rome\nDate: 3 May\n\nIs that right?",
        "In 2019 the auditor wrote:\n\nAll is well.",
        "Thanks,\nAda",
        "Done.\nThanks!\nAlso, the server is down again.",
        "Done.\n\nRegards\nAda\n\nPS The code is 4411",
        "Options\n--------\n- go forward\n- stay",
        "Sent from my desk, where the parcel has now arrived by mail.",
    ] {
        assert_eq!(own(text), text);
    }
}

#[test]
fn a_console_prompt_is_no_quote_in_a_mail_that_answers_nothing() {
    assert_eq!(one(mail("1@x", "This fails:\n> sum(x)\nError")).versions[0].spans, []);
}

#[test]
fn a_forward_is_told_from_a_quote() {
    let kinds = |raw: String| one(raw).versions[0].spans.iter().map(|span| span.kind()).collect::<Vec<_>>();
    let copy = "From: Bo <bo@example.com>\nDate: 14 March\nSubject: x\n\nShip?";
    let announced = format!("Für dich.\n-- \nAda\n\n---------- Forwarded message ---------\n{copy}");
    assert_eq!(kinds(mail("1@x", &announced)), [SpanKind::Signature, SpanKind::Forward]);
    assert_eq!(kinds(mail("1@x", copy).replace("Budget", "WG: Re: Budget")), [SpanKind::Forward]);
    assert_eq!(kinds(mail("1@x", copy).replace("Budget", "Re: Fwd: Budget")), [SpanKind::Quote]);
}

#[test]
fn an_html_reply_has_its_quote_marked() {
    let html = "<div>Yes.</div><div>On 14 Mar 2020, at 21:05, Bo wrote:</div><blockquote>Ship?</blockquote>";
    let version = one(format!("Content-Type: text/html\n{}", mail("1@x", html))).versions.remove(0);
    assert_eq!(own_words(&version.text, &version.spans), "Yes.");
}
