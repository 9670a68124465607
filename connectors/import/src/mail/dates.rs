//! When was this mail sent?

use annals_extract::format1::{self, Stamp};
use annals_proto::Micros;
use jiff::{SignedDuration, Timestamp, civil::DateTime};

/// Earlier dates come from clocks that were never set: Unix starts in 1970, and a PC in 1980.
const EARLIEST: DateTime = DateTime::constant(1980, 1, 3, 0, 0, 0, 0);
/// How far a date may lie ahead of this computer's clock.
const FUTURE_MAX: SignedDuration = SignedDuration::from_hours(366 * 24);
/// How far a sender's date may differ from its delivery, in the ways that time zones and queues explain.
const SKEW_MAX: SignedDuration = SignedDuration::from_hours(3 * 24);

/// Where a mail's time came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dating {
    DateHeader,
    /// The `Date` header is missing or impossible, so the time is that of delivery.
    Delivery,
    Undated,
}

fn is_possible(stamp: &Stamp) -> bool {
    stamp.roughly() >= Stamp::WallClock(EARLIEST).roughly()
        && stamp.roughly().duration_since(Timestamp::now()) <= FUTURE_MAX
}

/// Chooses among the `Date` header, the newest `Received` header and the time that the mailbox gives.
pub(super) fn choose(date: Option<Stamp>, received: Option<Stamp>, stored: Option<Stamp>) -> (Option<Stamp>, Dating) {
    let [date, received, stored] = [date, received, stored].map(|stamp| stamp.filter(is_possible));
    if let (Some(date), Some(Stamp::Exact(delivered))) = (date, received) {
        // A date long before delivery is believed: moving a mailbox can add a Received header years later.
        let ahead = date.roughly().duration_since(delivered);
        if ahead > SKEW_MAX || (date.exact().is_none() && ahead.abs() <= SKEW_MAX) {
            return (received, Dating::Delivery);
        }
    }
    match (date, received.or(stored)) {
        (Some(_), _) => (date, Dating::DateHeader),
        (None, Some(delivery)) => (Some(delivery), Dating::Delivery),
        (None, None) => (None, Dating::Undated),
    }
}

/// The time in a `Received` header.
pub(super) fn of_hop(hop: &str) -> Option<Stamp> {
    parse(hop.rsplit_once(';')?.1)
}

/// When the last server that gave a possible time took the mail. Each puts its header above those that it was sent.
pub(super) fn last_hop(hops: impl Iterator<Item = impl AsRef<str>>) -> Option<Micros> {
    let mut times = hops.filter_map(|hop| of_hop(hop.as_ref()));
    times.find(is_possible).map(|time| time.roughly().as_microsecond())
}

/// Months as mail programs have written them in other languages, where format 1 did not know them.
const OTHER_MONTHS: [(&str, &str); 12] = [
    ("Jan", "tammi sty янв oca"),
    ("Feb", "helmi lut фев şub úno"),
    ("Mar", "mrt maa мар már bře"),
    ("Apr", "huhti kwi апр nis ápr dub"),
    ("May", "maj touko мая май máj kvě"),
    ("Jun", "kesä cze июн haz jún"),
    ("Jul", "heinä июл tem júl"),
    ("Aug", "elo sie авг ağu srp"),
    ("Sep", "syys wrz сен eyl szept zář"),
    ("Oct", "loka paź окт eki říj"),
    ("Nov", "marras lis ноя kas"),
    ("Dec", "des joulu gru дек ara pro"),
];

/// Puts right what format 1's parser misreads, which mails' keys forbid changing.
pub(super) fn parse(text: &str) -> Option<Stamp> {
    let mut tokens = Vec::from_iter(text.split_whitespace().take(16));
    let is_number = |token: &str| token.trim_end_matches('.').bytes().all(|byte| byte.is_ascii_digit());
    let mut zone = None;
    for at in 1..tokens.len() {
        let (before, token) = (tokens[at - 1], tokens[at]);
        if is_number(before) && before.len() <= 3 && token.starts_with(char::is_alphabetic) {
            let word = token.to_lowercase();
            let known = OTHER_MONTHS.iter().find(|(_, names)| names.split(' ').any(|name| word.starts_with(name)));
            tokens[at] = known.map_or(token, |(month, _)| month);
        } else if before.contains(':') && token.len() == 4 && is_number(token) && token <= "1400" {
            // An eastern zone that has lost its plus sign. No year is so small.
            zone = Some(token);
            tokens[at] = "";
        }
    }
    let mut text = tokens.join(" ");
    text.extend(zone.into_iter().flat_map(|zone| [" +", zone]));
    format1::parse_date(&text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_languages_and_a_zone_without_its_sign_are_read() {
        for (text, expected) in [
            ("Fr, 12 Okt 2007 14:20:00 0200", "2007-10-12T12:20:00Z"),
            ("tor, 13 maj 1999 08:30:00 +0200 (CEST)", "1999-05-13T06:30:00Z"),
            ("ma, 3 mrt 2003 10:00:00 +0100", "2003-03-03T09:00:00Z"),
            ("Вт, 7 дек. 2010 12:00:00 +0300", "2010-12-07T09:00:00Z"),
            ("ti, 2 marraskuuta 2004 12:00:00 +0200", "2004-11-02T10:00:00Z"),
            ("Sat Mar 14 21:05:00 2020 +0000", "2020-03-14T21:05:00Z"),
        ] {
            assert_eq!(parse(text), Some(Stamp::Exact(expected.parse().unwrap())), "{text}");
        }
    }
}
