//! Which fields of an original can hold whatever a sender likes?
//!
//! All do, unless a word of their name says that they identify, route or format the message. So a field that we have
//! never seen counts. Changing these lists changes the index, whose version must then rise.

use std::sync::LazyLock;

use annals_proto::{Channel, OriginalFormat, Version};
use foldhash::HashSet;
use mail_parser::{HeaderName, Message, MessageParser};

use super::{json, value_of};
use crate::stems::identifier_parts;

const TECHNICAL_IN_MAIL: &str = "\
    id identifier uid uidl date time originalarrivaltime expires version mime content encoding charset language \
    from to cc bcc sender recipient recipients rcpt receiver user author reply references thread subject newsgroups \
    received delivered return errors envelope path originating origin ip host server relay xref lines \
    list mailing mailman beenthere loop precedence priority importance auto autoreply status folder filename labels \
    mailer agent newsreader editor ms msmail microsoft exchange mimeole outlook google gm gmail mozilla apple yahoo ymail \
    dkim domainkey arc spf dmarc authentication auth signature tls \
    spam antispam antiabuse virus scan scanned scanner proofpoint mimecast barracuda ironport forefront inboundreport";
const TECHNICAL_IN_CHAT: &str = "\
    id ids key etag token hash sha url ts time timestamp timezone date unixtime created updated edited read version \
    name username user users from to sender recipient author actor owner creator member members inviter mention mentions \
    profile contact email phone team channel chat space thread tenant app bot client \
    type subtype mimetype filetype kind mode state status action importance access object field product context \
    style color align valign mrkdwn format locale language country platform currency pricing origin discard \
    file path photo thumb thumbnail icon avatar reaction reactions emoji";

static IN_MAIL: LazyLock<HashSet<&str>> = LazyLock::new(|| TECHNICAL_IN_MAIL.split(' ').collect());
static IN_CHAT: LazyLock<HashSet<&str>> = LazyLock::new(|| TECHNICAL_IN_CHAT.split(' ').collect());
static HEADERS: LazyLock<MessageParser> =
    LazyLock::new(|| MessageParser::new().header_content_type(HeaderName::ContentType).default_header_ignore());

/// What they say that the message's text does not, a line for each.
pub fn free_text(version: &Version, channel: Channel) -> String {
    let mut lines = String::new();
    // All that is free in a row is in its other text.
    let Some(original) = version.original.as_ref().filter(|_| channel != Channel::Other) else { return lines };
    let mut add = |value: &str| {
        if !(value == version.text || is_code(value) || is_read(value, version)) {
            lines.extend([value, "\n"]);
        }
    };
    match original.format() {
        OriginalFormat::Json => json::each_string(&original.bytes, &|key| is_free(key, &IN_CHAT), &mut add),
        OriginalFormat::Rfc822 => {
            HEADERS.parse_headers(&original.bytes).iter().flat_map(free_headers).for_each(|value| add(&value));
        }
        OriginalFormat::Text | OriginalFormat::Binary => {}
    }
    lines
}

pub fn free_headers(mail: &Message<'_>) -> Vec<String> {
    let free = mail.headers().iter().filter(|header| is_free(header.name(), &IN_MAIL));
    free.map(|header| value_of(header, mail)).filter(|value| !is_code(value)).collect()
}

fn is_free(name: &str, technical: &HashSet<&str>) -> bool {
    !name.split(|letter: char| !letter.is_ascii_alphabetic()).any(|word| {
        if word.bytes().all(|letter| letter.is_ascii_lowercase()) {
            return technical.contains(word);
        }
        let lower = word.to_ascii_lowercase();
        technical.contains(&lower[..])
            || identifier_parts(word).into_iter().any(|part| technical.contains(&lower[part]))
    })
}

/// Markup, JSON within JSON, a web address, or what an export puts in place of a file.
fn is_code(value: &str) -> bool {
    let is_between = |open, close| value.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
    is_between('<', '>')
        || value.starts_with("{\"")
        || ["&amp;", "&lt;", "&gt;", "&nbsp;", "(File not included", "(File exceeds"]
            .iter()
            .any(|it| value.contains(it))
        || (value.contains("://") && !value.contains(' '))
}

/// It stands in the text, and not as part of a longer word.
fn is_read(value: &str, version: &Version) -> bool {
    /// Looking through a longer text for each of many values would cost more than indexing them again.
    const TEXT_BYTES_MAX: usize = 16 << 10;
    let holds = |text: &String| {
        text.split_once(value).is_some_and(|(before, after)| {
            !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
        })
    };
    value.is_empty()
        || [&version.text, &version.other_text].into_iter().filter(|it| it.len() <= TEXT_BYTES_MAX).any(holds)
}
