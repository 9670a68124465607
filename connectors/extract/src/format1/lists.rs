//! What did a mailing list add to this mail, or leave in place of its attachments?

use annals_proto::{Attachment, Version};

const LIST_FOOTER_BYTES_MAX: usize = 1000;
const NEXT_PART: &str = "-------------- next part --------------";

/// Less what a mailing list added, so that its copy of a mail can be matched with a direct one.
pub(super) fn without_list_footer(text: &str) -> &str {
    let from = text.floor_char_boundary(text.len().saturating_sub(LIST_FOOTER_BYTES_MAX));
    let mut line_starts = text[from..].rmatch_indices('\n').map(|(at, _)| from + at + 1);
    let rule = line_starts.find(|&at| text[at..].lines().next().is_some_and(|line| is_rule(line.trim())));
    let Some(rule) = rule.filter(|&at| is_list_footer(&text[at..]) && !text[at..].contains("\n>")) else { return text };
    // Mailman puts a `--` line above its rule.
    let kept = text[..rule].trim_end();
    kept.strip_suffix("\n--").unwrap_or(kept)
}

pub fn is_rule(line: &str) -> bool {
    line == "--" || (line.len() >= 10 && line.bytes().all(|byte| b"-_=*~".contains(&byte)))
}

pub fn is_list_footer(text: &str) -> bool {
    let text = text.to_lowercase();
    ["mailing list", "unsubscribe", "/listinfo/"].iter().any(|mark| text.contains(mark))
        && (text.contains("http") || text.contains('@'))
}

/// Turns the notes that stand for removed attachments into attachments without a body.
pub fn take_stubs(version: &mut Version) {
    if !version.text.contains(NEXT_PART) {
        return;
    }
    let text = format!("\n{}", version.text);
    let mut kept = Vec::new();
    for (index, part) in text.split(&format!("\n{NEXT_PART}")).enumerate() {
        let part = part.trim_end().trim_start_matches('\n');
        match stub(part).filter(|_| index > 0) {
            Some(attachment) => version.attachments.push(attachment),
            None if part.is_empty() => {}
            None => kept.push(part),
        }
    }
    version.text = kept.join("\n\n");
}

fn stub(part: &str) -> Option<Attachment> {
    let field = |name: &str| {
        let is_named = |(field, _): &(&str, &str)| field.trim().eq_ignore_ascii_case(name);
        part.lines().filter_map(|line| line.split_once(':')).find(is_named).map(|(_, value)| value.trim())
    };
    let url = field("URL").filter(|_| part.lines().next().is_some_and(|line| line.ends_with("...")))?;
    let url = url.trim_matches(['<', '>', ' ']);
    let name = field("Name").or(field("Subject")).filter(|&name| name != "not available");
    (part.lines().count() <= 10).then(|| Attachment {
        name: name.or(url.rsplit('/').next()).unwrap_or_default().to_owned(),
        media_type: field("Type").unwrap_or_default().to_owned(),
        size: field("Size").and_then(|size| size.split(' ').next()?.parse().ok()).unwrap_or(0),
        url: url.split('?').next().unwrap_or_default().to_owned(),
        ..Attachment::default()
    })
}
