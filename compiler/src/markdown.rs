//! How does anyone's text go on a page and stay text, in CommonMark, on GitHub and in Obsidian?
//!
//! Only code keeps its form. Addresses become code too, so that they can be copied exactly and lead nowhere.

use std::{borrow::Cow, fmt::Write};

use annals_proto::wording::counted;
pub(crate) use annals_proto::wording::number;

const INDENT_COLUMNS_MAX: usize = 40;

/// Controls, and the marks that reorder the text around them.
fn is_unprintable(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn is_line_break(letter: char) -> bool {
    matches!(letter, '\n' | '\r' | '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Not escaped. A longer text is cut at a word, and ends in an ellipsis.
pub(crate) fn one_line(text: &str, chars_max: usize) -> String {
    let (mut line, mut chars) = (String::new(), 0);
    for letter in text.chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter }) {
        if is_unprintable(letter) || (letter == ' ' && (line.is_empty() || line.ends_with(' '))) {
            continue;
        }
        if chars >= chars_max && letter != ' ' {
            line.truncate(line.rfind(' ').filter(|&space| space > line.len() / 2).unwrap_or(line.len()));
            return line + "…";
        }
        line.push(letter);
        chars += 1;
    }
    line.truncate(line.trim_end().len());
    line
}

/// The result of `one_line` as Markdown, fit for a heading, a link's label or a table's cell.
pub(crate) fn inline(line: &str) -> String {
    let mut out = String::with_capacity(line.len() + 8);
    push_line(&mut out, line);
    out
}

/// Prose first, then code and prose by turns. Looking for a fence is much cheaper than splitting at one.
pub(crate) fn between_fences(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.contains("```").then(|| text.split("```"));
    pieces.is_none().then_some(text).into_iter().chain(pieces.into_iter().flatten())
}

/// Without a branch for each byte, so that it compiles to vector instructions.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte))
}

/// Appends `text` as lines that each begin with `prefix`.
pub(crate) fn push_block(out: &mut String, prefix: &str, text: &str) {
    let text: Cow<str> = if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() };
    let start = out.len();
    if !text.contains("```") {
        if !text.trim().is_empty() {
            push_prose(out, prefix, &text);
        }
        return;
    }
    // Fences pair up, and one with no partner is prose.
    let paired = text.matches("```").count() / 2 * 2;
    for (index, piece) in text.splitn(paired + 1, "```").enumerate() {
        if piece.trim().is_empty() {
            continue;
        }
        if out.len() > start {
            out.extend([prefix.trim_end(), "\n"]);
        }
        if index % 2 == 1 { push_code(out, prefix, piece) } else { push_prose(out, prefix, piece) }
    }
}

/// With no language named, since some make a block run or draw.
fn push_code(out: &mut String, prefix: &str, code: &str) {
    let code: String = code.chars().filter(|&c| !is_unprintable(c) || c == '\t' || is_line_break(c)).collect();
    let fence = "`".repeat(code.split(|letter| letter != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let lines = code.trim_end().trim_start_matches(is_line_break).split(is_line_break);
    for line in [fence.as_str()].into_iter().chain(lines).chain([fence.as_str()]) {
        out.extend([prefix, line, "\n"]);
    }
}

fn push_prose(out: &mut String, prefix: &str, prose: &str) {
    let is_blank = |letter: char| letter.is_whitespace() || is_unprintable(letter);
    let (mut is_first, mut after_blank) = (true, false);
    let lines_max = if is_printable_ascii(prose) { 1 } else { usize::MAX };
    for line in prose.trim_matches(is_blank).splitn(lines_max, is_line_break) {
        let words = line.trim_matches(is_blank);
        if words.is_empty() {
            after_blank = true;
            continue;
        }
        match (is_first, after_blank) {
            (true, _) => {}
            (false, true) => out.extend(["\n", prefix.trim_end(), "\n"]),
            (false, false) => out.push_str("  \n"),
        }
        out.push_str(prefix);
        // Ordinary spaces would be dropped, or begin a block of code.
        let indent =
            line.chars().take_while(|&letter| is_blank(letter)).map(|letter| if letter == '\t' { 4 } else { 1 });
        out.extend(std::iter::repeat_n('\u{a0}', indent.sum::<usize>().min(INDENT_COLUMNS_MAX)));
        push_line(out, words);
        (is_first, after_blank) = (false, false);
    }
    out.push('\n');
}

fn push_line(out: &mut String, line: &str) {
    let cleaned;
    let line = if !is_printable_ascii(line) && line.contains(is_unprintable) {
        cleaned = line.replace('\t', " ").replace(is_unprintable, "");
        cleaned.trim()
    } else {
        line
    };
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    // Two spans of code must not touch, or their backticks would run together.
    let (mut at, mut before, mut code_ended) = (0, ' ', None);
    let may_have_address = line.contains("://") || line.contains("www.");
    while let Some(letter) = line[at..].chars().next() {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b' ' | b',' | b'\'');
        let plain = if may_have_address { 0 } else { line[at..].bytes().take_while(is_plain).count() };
        if plain > 0 {
            out.push_str(&line[at..at + plain]);
            at += plain;
            before = line.as_bytes()[at - 1].into();
            continue;
        }
        let (rest, next) = (&line[at..], at + letter.len_utf8());
        let may_be_code = letter == '`' || (letter.is_ascii_alphabetic() && !before.is_ascii_alphabetic());
        if let Some((code, length)) = (may_be_code && code_ended != Some(at)).then(|| code_at(rest)).flatten() {
            out.extend(["`", code, "`"]);
            at += length;
            (before, code_ended) = ('`', Some(at));
            continue;
        }
        let after = line[next..].chars().next().unwrap_or(' ');
        let is_markup = match letter {
            '\\' | '`' | '*' | '[' | ']' | '#' | '|' | '~' | '$' | '^' => true,
            '_' => !(before.is_alphanumeric() && after.is_alphanumeric()),
            '%' => before == '%',
            '=' => before == '=' || at == 0,
            '&' => after.is_ascii_alphabetic() || after == '#',
            '-' | '+' | '>' => at == 0,
            ':' => at == 0 || rest.starts_with("://"),
            '.' | ')' => at == digits && digits > 0 && after == ' ',
            _ => false,
        };
        if is_markup {
            out.push('\\');
        }
        if letter == '<' {
            out.push_str("&lt;")
        } else if letter == '—' && line[..at].trim_end().ends_with('”') {
            // These end a claim's quotation, so no text may have them.
            out.push_str("&mdash;")
        } else {
            out.push(letter)
        }
        (at, before) = (next, letter);
    }
}

/// A span of code or an address at the start of `text`, and the bytes that it takes there.
fn code_at(text: &str) -> Option<(&str, usize)> {
    // These act even in code: in a table, in Obsidian or in one of its common plug-ins.
    let is_inert = |code: &str| {
        !code.starts_with(['=', '$', ' '])
            && !code.contains(['|', '<', '”'])
            && !code.contains("[[")
            && !code.contains("%%")
    };
    if let Some(rest) = text.strip_prefix('`') {
        let code = &rest[..rest.find('`')?];
        return (!code.is_empty() && is_inert(code)).then_some((code, code.len() + 2));
    }
    let scheme = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    if !text[scheme..].starts_with("://") && !text.starts_with("www.") {
        return None;
    }
    let end = text.find(|letter: char| letter.is_whitespace() || "`|<>[]\"”".contains(letter)).unwrap_or(text.len());
    let address = text[..end].split("%%").next()?.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
    Some((address, address.len()))
}

/// The result of `one_line` as a YAML string. Obsidian follows links even there, so brackets become round.
pub(crate) fn yaml_string(line: &str) -> String {
    let mut out = String::from('"');
    for letter in line.chars() {
        match letter {
            '[' => out.push('('),
            ']' => out.push(')'),
            '"' | '\\' => out.extend(['\\', letter]),
            '<' | '#' | '%' | '`' => write!(out, "\\u{:04x}", letter as u32).expect("a String grows"),
            _ => out.push(letter),
        }
    }
    out + "\""
}

/// Such as `2 messages`.
pub(crate) fn count(how_many: u64, noun: &str) -> String {
    if noun == "person" && how_many != 1 { format!("{} people", number(how_many)) } else { counted(how_many, noun) }
}
