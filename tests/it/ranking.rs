//! How mail is ranked.

use crate::support::{Annals, text};

/// So many words that no query has.
fn filler(words: usize) -> String {
    Vec::from_iter((0..words).map(|word| format!("w{word}"))).join(" ")
}

/// Each mail is its id, its other headers and its body.
pub fn mailbox(mails: &[(&str, &str, &str)]) -> Annals {
    let annals = Annals::new();
    let mails = mails.iter().map(|(id, headers, body)| {
        let sender = if headers.contains("From:") { "" } else { "From: ada@example.com\n" };
        format!("From x Mon Mar  2 12:00:00 2026\n{sender}Message-ID: <{id}>\n{headers}\n\n{body}\n\n")
    });
    annals.one(&["import", &annals.file("mail.mbox", mails.collect::<String>())]);
    annals
}

pub fn order(annals: &Annals, query: &str) -> Vec<String> {
    annals.all(&["search", query]).iter().map(|hit| text(&hit["origin_id"])).collect()
}

pub fn forwarding(subject: &str, text: &str) -> String {
    format!(
        "---------- Forwarded message ---------\nFrom: Cy <cy@example.com>\nDate: 1 March 2026\nSubject: {subject}\nTo: Ada\n\n{text}"
    )
}

#[test]
fn forwarded_words_count_but_a_signature_hardly_does() {
    let forward = forwarding("News", "The kiln permit was granted.");
    let mention = format!("The kiln is cold. {}", filler(60));
    let annals = mailbox(&[
        ("forward", "Subject: Fwd: News", &forward),
        ("mention", "Subject: Notes", &mention),
        ("signed", "Subject: Lunch", "Soup at noon.\n\n-- \nAda, Kiln Permit Office"),
        ("other", "Subject: Parking", &format!("Your permit is ready. {}", filler(60))),
    ]);
    assert_eq!(order(&annals, "permit kiln")[0], "forward");
    assert_eq!(order(&annals, "kiln"), ["forward", "mention", "signed"]);
}

#[test]
fn a_mail_comes_before_the_replies_that_quote_it() {
    let asked = format!("Who has the kiln permit? {}", filler(20));
    let reply = format!("Not me.\n\n> {asked}");
    let annals = mailbox(&[
        ("asked", "Subject: Papers", &asked),
        ("reply", "Subject: Re: Papers\nIn-Reply-To: <asked>", &reply),
    ]);
    assert_eq!(order(&annals, "where is our permit for the kiln?"), ["asked", "reply"]);
}

#[test]
fn newsletters_do_not_make_a_long_mail_seem_short() {
    let (newsletter, digest) = (filler(20_000), format!("kiln kiln kiln {}", filler(1500)));
    let note = format!("The kiln came. {}", filler(250));
    let annals = mailbox(&[
        ("newsletter", "Subject: Everything", &newsletter),
        ("digest", "Subject: Digest", &digest),
        ("note", "Subject: Note", &note),
    ]);
    assert_eq!(order(&annals, "kiln"), ["note", "digest"]);
}

#[test]
fn a_rare_word_in_a_long_mail_outweighs_a_common_one_in_a_short_mail() {
    let (long, ids) = (format!("celadon {}", filler(3000)), Vec::from_iter((0..200).map(|id| id.to_string())));
    let bodies =
        Vec::from_iter((0..200).map(|id| format!("{} {id} {}", if id < 80 { "order" } else { "" }, filler(50))));
    let mut mails = Vec::from_iter(ids.iter().zip(&bodies).map(|(id, body)| (&id[..], "Subject: Note", &body[..])));
    mails.push(("rare", "Subject: Report", &long));
    assert_eq!(order(&mailbox(&mails), "celadon order")[0], "rare");
}

#[test]
fn a_long_text_comes_first_only_if_it_has_the_query_in_one_passage() {
    let (gap, long) = (filler(600), filler(3000));
    let scattered = format!("kiln {gap} permit {gap} glaze {gap} kiln {gap} permit {gap} glaze");
    let together = format!("{long} a permit for the glaze kiln {long}");
    let annals = mailbox(&[
        ("together", "Subject: Handbook", &together),
        ("scattered", "Subject: Newsletter", &scattered),
        ("brief", "Subject: Note", &format!("The glaze came. {}", filler(30))),
    ]);
    assert_eq!(order(&annals, "kiln glaze permit")[0], "together");
    let annals = mailbox(&[
        ("scattered", "Subject: Newsletter", &scattered),
        ("brief", "Subject: Note", &format!("The glaze came. {}", filler(30))),
        ("kiln", "Subject: Kiln", "Hot"),
        ("permit", "Subject: Permit", "Ready"),
    ]);
    assert_eq!(order(&annals, "kiln glaze permit")[3], "scattered");
}
