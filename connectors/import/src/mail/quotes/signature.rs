//! Where does the author stop writing, and the signature or a footer begin?

use annals_extract::format1::{is_list_footer, is_rule};
use annals_proto::SpanKind;

/// A signature under a `--` line may be this long, not counting empty lines.
const DELIMITED_LINES_MAX: usize = 15;
/// And one under a closing such as "Regards", this long.
const CLOSING_LINES_MAX: usize = 10;
/// A closing, a signature, a device's line, a legal notice and a list's footer can all follow each other.
const BLOCKS_MAX: usize = 8;

const CLOSINGS: &str = "regards|best|best regards|kind regards|warm regards|with kind regards|best wishes|\
    all the best|thanks|many thanks|thank you|thanks again|thanks in advance|thanks and regards|cheers|sincerely|\
    yours|yours sincerely|yours truly|yours faithfully|mit freundlichen grüßen|viele grüße|beste grüße|\
    liebe grüße|gruß|cordialement|bien à vous|saludos|un saludo|atentamente|cordiali saluti|saluti|\
    met vriendelijke groet|groeten|atenciosamente|abraços|med vänliga hälsningar|med vennlig hilsen|pozdrawiam|\
    с уважением";
const SENT_FROM: &str = "sent from|sent via|sent with|sent using|get outlook for|von meinem|gesendet von|\
    envoyé de|envoyé depuis|enviado desde|enviado do|enviado de|inviato da|verzonden|verstuurd vanaf|\
    skickat från|sendt fra|отправлено|发自我的|iphoneから";
const DEVICES: &str = "iphone|ipad|android|ios|blackberry|galaxy|samsung|phone|mobile|tablet|outlook|mail|\
    windows|sparrow|superhuman|wireless";

/// Looks at the end of each run of the author's lines that no more of their words follow.
pub(super) fn mark(lines: &[&str], kinds: &mut [Option<SpanKind>]) {
    let Some(first) = (0..lines.len()).find(|&at| kinds[at].is_none() && !lines[at].is_empty()) else { return };
    let mut end = lines.len();
    for _ in 0..BLOCKS_MAX {
        let Some(last) = (first..end).rfind(|&at| kinds[at].is_none() && !lines[at].is_empty()) else { return };
        let start = (first..last).rfind(|&at| kinds[at].is_some()).map_or(first, |borrowed| borrowed + 1);
        let Some(found) = last_block(&lines[start..=last], start == first) else { return };
        kinds[start + found..=last].fill(Some(SpanKind::Signature));
        end = start + found;
    }
}

/// Where the signature begins that ends `run`. If the run is the author's first, a closing cannot open it.
fn last_block(run: &[&str], is_first: bool) -> Option<usize> {
    let last = run.len() - 1;
    let from_end = || (0..run.len()).rev().filter(|&at| !run[at].is_empty());
    let paragraph = run.iter().rposition(|line| line.is_empty()).map_or(0, |empty| empty + 1);
    let is_notice = || {
        let notice = &run[paragraph..];
        notice.len() <= 25 && (paragraph > 0 || !is_first) && is_legal_notice(&notice.join(" ").to_lowercase())
    };
    let footer = || from_end().take(8).find(|&at| is_rule(run[at]) && is_list_footer(&run[at..].join(" ")));
    let delimiter = || from_end().take(DELIMITED_LINES_MAX + 1).find(|&at| run[at] == "--");
    let closing = || {
        let at = from_end().take(CLOSING_LINES_MAX + 1).find(|&at| is_closing(run[at]))?;
        let mut below = run[at + 1..].iter().filter(|line| !line.is_empty());
        let signed = below.next().is_some_and(|name| is_name(name)) && below.all(|line| is_detail(line));
        (signed && (at > 0 || !is_first)).then_some(at)
    };
    let added = is_sent_from(run[last]) || run[last] == "[[alternative HTML version deleted]]";
    let found = added.then_some(last).or_else(footer).or_else(delimiter);
    let found = found.or_else(|| is_notice().then_some(paragraph)).or_else(closing)?;
    // A rule above it belongs to it.
    Some(from_end().find(|&at| at < found).filter(|&at| is_rule(run[at])).unwrap_or(found))
}

fn is_legal_notice(text: &str) -> bool {
    const MARKS: &str = "confidential|privileged|intended recipient|intended only|intended solely|addressee|\
        in error|notify the sender|prohibited|unauthori|vertraulich|irrtümlich|nicht gestattet|confidentiel|\
        par erreur|destinataire|confidencial|por error|destinatario";
    text.len() > 120 && MARKS.split('|').filter(|mark| text.contains(mark)).count() >= 3
}

fn is_sent_from(line: &str) -> bool {
    if line.len() > 100 {
        return false;
    }
    let line = line.to_lowercase();
    let words = line.split(['<', '(']).next().unwrap_or_default().split_whitespace().count();
    words <= 7
        && SENT_FROM.split('|').any(|phrase| line.starts_with(phrase))
        && DEVICES.split('|').any(|device| line.contains(device))
}

fn is_closing(line: &str) -> bool {
    if line.len() > 32 {
        return false;
    }
    let line = line.trim_end_matches([',', '.', '!']).to_lowercase();
    CLOSINGS.split('|').any(|closing| closing == line)
}

fn is_name(line: &str) -> bool {
    let words = || line.trim_start_matches(['-', '~', '*', ' ']).split_whitespace();
    let capitalised = |word: Option<&str>| word.is_some_and(|word| !word.starts_with(char::is_lowercase));
    !line.ends_with(['?', '!', ':'])
        && (words().count() == 1
            || (words().count() <= 5 && capitalised(words().next()) && capitalised(words().last())))
}

/// A title, firm, address or number, as opposed to a sentence.
fn is_detail(line: &str) -> bool {
    let is_postscript = ["PS", "P.S", "ps:", "p.s"].iter().any(|mark| line.starts_with(mark));
    let small_words = line.split(' ').filter(|word| word.chars().all(char::is_lowercase) && !word.is_empty()).count();
    line.len() <= 100 && !is_postscript && !line.starts_with('[') && !line.ends_with('?') && small_words <= 2
}
