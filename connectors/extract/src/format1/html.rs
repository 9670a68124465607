//! What would a person read in this HTML?
//!
//! The answer is plain text: a line per block, `> ` before quoted lines, mentions as `@Name`, emoji as
//! themselves and a link's target after its label. No tree is built, so nesting costs no stack.

use html5gum::{
    Span, Tokenizer,
    emitters::callback::{CallbackEmitter, CallbackEvent},
};

/// Longer targets are nearly always tracking redirects, which would bury the text.
const LINK_BYTES_MAX: usize = 200;

/// Deeper quotes are shown at this depth, so that output stays proportional to input.
const QUOTE_DEPTH_MAX: usize = 16;

/// Lists nested deeper than this share the innermost counter.
const LIST_DEPTH_MAX: usize = 16;

/// Whether `head` begins, at its very first byte, as a whole page does.
pub fn is_page(head: &[u8]) -> bool {
    let begins = |tag: &[u8]| head.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
    begins(b"<!doctype html") || begins(b"<html")
}

pub fn to_text(html: &str) -> String {
    let mut page = Page::default();
    page.text.reserve(html.len() / 2);
    let mut tag = Tag::default();
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| -> Option<()> {
        match event {
            CallbackEvent::OpenStartTag { name } => tag.begin(name),
            CallbackEvent::AttributeName { name } => tag.attribute = Attribute::named(name),
            CallbackEvent::AttributeValue { value } => tag.set(value),
            CallbackEvent::CloseStartTag { self_closing } => page.open(&tag, self_closing),
            CallbackEvent::EndTag { name } => page.close(name),
            CallbackEvent::String { value } => page.write(&String::from_utf8_lossy(value)),
            _ => {}
        }
        None
    });
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).for_each(drop);
    page.text.truncate(page.text.trim_end().len());
    page.text
}

#[derive(Clone, Copy)]
enum Attribute {
    Href,
    Alt,
    Kind,
}

impl Attribute {
    fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"href" => Some(Self::Href),
            b"alt" | b"utf" => Some(Self::Alt),
            b"itemtype" | b"class" => Some(Self::Kind),
            _ => None,
        }
    }
}

/// A start tag, with the few attributes that change what is read.
#[derive(Default)]
struct Tag {
    name: Vec<u8>,
    attribute: Option<Attribute>,
    href: String,
    alt: String,
    /// Its classes and item type.
    kind: String,
}

impl Tag {
    fn begin(&mut self, name: &[u8]) {
        name.clone_into(&mut self.name);
        self.attribute = None;
        self.href.clear();
        self.alt.clear();
        self.kind.clear();
    }

    fn set(&mut self, value: &[u8]) {
        let field = match self.attribute {
            Some(Attribute::Href) => &mut self.href,
            Some(Attribute::Alt) => &mut self.alt,
            Some(Attribute::Kind) => &mut self.kind,
            None => return,
        };
        field.push_str(&String::from_utf8_lossy(value));
    }
}

#[derive(Default)]
struct Page {
    text: String,
    /// Owed before the next word: line breaks, else a separator, then a list's bullet.
    breaks: usize,
    separator: &'static str,
    bullet: String,
    quote_depth: usize,
    /// The quote depth of the last line written.
    written_depth: usize,
    preformatted: usize,
    /// The element whose content is not shown, and how many of its name are open.
    hidden: Option<(Vec<u8>, usize)>,
    /// The last number used in each open list, if it is numbered.
    lists: Vec<Option<u32>>,
    /// The open link's target, and where its label starts.
    link: Option<(String, usize)>,
    mention_begins: bool,
    /// Word writes every line as a paragraph without margins.
    tight_paragraph: bool,
}

impl Page {
    fn open(&mut self, tag: &Tag, self_closing: bool) {
        if let Some((name, depth)) = &mut self.hidden {
            *depth += usize::from(*name == tag.name && !self_closing);
            return;
        }
        match tag.name.as_slice() {
            b"script" | b"style" | b"title" | b"template" | b"xml" | b"svg" | b"noscript" | b"iframe"
            | b"legacyquote"
                if !self_closing =>
            {
                self.hidden = Some((tag.name.clone(), 1));
            }
            b"br" => self.breaks = (self.breaks + 1).min(2),
            b"p" => {
                self.tight_paragraph = tag.kind.contains("Mso");
                self.end_line(if self.tight_paragraph { 1 } else { 2 });
            }
            b"blockquote" | b"quote" => {
                self.end_line(1);
                self.quote_depth += 1;
            }
            b"pre" | b"codeblock" => {
                self.end_line(1);
                self.preformatted += 1;
            }
            b"ul" | b"ol" => {
                self.end_line(1);
                if self.lists.len() < LIST_DEPTH_MAX {
                    self.lists.push((tag.name == b"ol").then_some(0));
                }
            }
            b"li" => self.begin_item(),
            b"td" | b"th" => self.separator = "\t",
            b"a" => self.link = Some((tag.href.trim().to_owned(), self.text.len())),
            b"at" => self.mention_begins = !self_closing,
            b"span" if tag.kind.contains("schema.skype.com/Mention") => self.mention_begins = true,
            b"emoji" | b"customemoji" | b"ss" if !tag.alt.is_empty() => {
                match tag.name.as_slice() {
                    b"customemoji" => self.write(&format!(":{}:", tag.alt.trim_matches(':'))),
                    _ => self.write(&tag.alt),
                }
                // Skype puts a typed form, such as "(smile)", inside.
                if tag.name == b"ss" && !self_closing {
                    self.hidden = Some((tag.name.clone(), 1));
                }
            }
            b"img" if tag.kind.to_ascii_lowercase().contains("emoji") || is_pictograph(&tag.alt) => {
                self.write(&tag.alt);
            }
            name => self.end_line(breaks_around(name)),
        }
    }

    fn close(&mut self, name: &[u8]) {
        if let Some((hidden, depth)) = &mut self.hidden {
            *depth -= usize::from(hidden == name);
            if *depth == 0 {
                self.hidden = None;
            }
            return;
        }
        match name {
            b"p" => self.end_line(if self.tight_paragraph { 1 } else { 2 }),
            b"blockquote" | b"quote" => {
                self.end_line(1);
                self.quote_depth = self.quote_depth.saturating_sub(1);
            }
            b"pre" | b"codeblock" => {
                self.end_line(1);
                self.preformatted = self.preformatted.saturating_sub(1);
            }
            b"ul" | b"ol" => {
                self.end_line(1);
                self.lists.pop();
            }
            b"li" => {
                self.end_line(1);
                self.bullet.clear();
            }
            b"a" => self.end_link(),
            b"at" => self.mention_begins = false,
            name => self.end_line(breaks_around(name)),
        }
    }

    fn end_line(&mut self, breaks: usize) {
        self.breaks = self.breaks.max(breaks);
    }

    fn begin_item(&mut self) {
        self.end_line(1);
        self.bullet = "  ".repeat(self.lists.len().saturating_sub(1));
        match self.lists.last_mut() {
            Some(Some(number)) => {
                *number = number.saturating_add(1);
                self.bullet.push_str(&format!("{number}. "));
            }
            _ => self.bullet.push_str("- "),
        }
    }

    fn end_link(&mut self) {
        let Some((target, start)) = self.link.take() else { return };
        let Some(bare) = target.strip_prefix("https://").or_else(|| target.strip_prefix("http://")) else { return };
        let label = self.text[start..].trim();
        if !label.is_empty() && target.len() <= LINK_BYTES_MAX && !label.contains(bare.trim_end_matches('/')) {
            self.text.push_str(&format!(" ({target})"));
        }
    }

    fn write(&mut self, text: &str) {
        if self.hidden.is_some() {
            return;
        }
        if self.preformatted > 0 {
            for (index, line) in text.split('\n').enumerate() {
                self.breaks = (self.breaks + usize::from(index > 0)).min(2);
                self.word(&line.trim_end_matches('\r').replace('\u{a0}', " "));
            }
            return;
        }
        // A block that holds only a no-break space is how editors write an empty line.
        if self.breaks > 0 && text.contains('\u{a0}') && text.trim().is_empty() {
            self.breaks = 2;
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            if index > 0 && self.separator.is_empty() {
                self.separator = " ";
            }
            self.word(word.trim_matches(['\u{200b}', '\u{200c}', '\u{34f}', '\u{feff}', '\u{ad}', '\0']));
        }
    }

    fn word(&mut self, word: &str) {
        if word.is_empty() {
            return;
        }
        let depth = self.quote_depth.min(QUOTE_DEPTH_MAX);
        if self.text.is_empty() || self.breaks > 0 {
            if !self.text.is_empty() {
                self.text.push('\n');
                if self.breaks > 1 {
                    self.text.extend(std::iter::repeat_n('>', depth.min(self.written_depth)));
                    self.text.push('\n');
                }
            }
            self.text.extend(std::iter::repeat_n('>', depth).chain((depth > 0).then_some(' ')));
            self.text.push_str(&std::mem::take(&mut self.bullet));
            self.written_depth = depth;
        } else {
            self.text.push_str(self.separator);
        }
        (self.breaks, self.separator) = (0, "");
        if std::mem::take(&mut self.mention_begins) && !word.starts_with('@') {
            self.text.push('@');
        }
        self.text.push_str(word);
    }
}

fn breaks_around(name: &[u8]) -> usize {
    match name {
        b"h1" | b"h2" | b"h3" | b"h4" | b"h5" | b"h6" | b"hr" => 2,
        b"div" | b"tr" | b"table" | b"dl" | b"dt" | b"dd" | b"section" | b"article" | b"header" | b"footer"
        | b"nav" | b"aside" | b"main" | b"address" | b"center" | b"figure" | b"figcaption" | b"caption" | b"form"
        | b"fieldset" | b"details" | b"summary" | b"option" => 1,
        _ => 0,
    }
}

/// Mail clients send emoji as images whose alternative text is the emoji.
fn is_pictograph(alt: &str) -> bool {
    alt.chars().all(|c| matches!(c, '\u{200d}' | '\u{2190}'..='\u{2bff}' | '\u{fe0f}' | '\u{1f000}'..='\u{1faff}'))
}

#[cfg(test)]
mod tests {
    use super::to_text;

    #[test]
    fn blocks_become_lines_and_markup_goes() {
        let html = "<html><head><title>T</title><style>p{color:red}</style></head><body><h1>Plan</h1>\
                    <p>Fish &amp; <b>ch</b>ips\n  cost &#8364;5<br>or less</p><div>one</div><div><br></div>\
                    <div>two</div><script>if (a<b) go()</script><!-- note -->";
        assert_eq!(to_text(html), "Plan\n\nFish & chips cost €5\nor less\n\none\n\ntwo");
    }

    #[test]
    fn lists_tables_and_code_keep_their_shape() {
        assert_eq!(to_text("<ol><li>a<ul><li>b</li></ul></li><li>c</li></ol>"), "1. a\n  - b\n2. c");
        assert_eq!(to_text("<table><tr><td>a</td> <td>b</td></tr><tr><td>c<td>d</table>"), "a\tb\nc\td");
        assert_eq!(to_text("<pre>if x:\n    y</pre>done"), "if x:\n    y\ndone");
    }

    #[test]
    fn quotes_are_marked_by_depth() {
        let html = "Yes.<blockquote>Sure?<blockquote><p>Ship it</p><p>today</p></blockquote></blockquote>";
        assert_eq!(to_text(html), "Yes.\n> Sure?\n>\n>> Ship it\n>>\n>> today");
    }

    #[test]
    fn mentions_and_emoji_are_kept() {
        let html = r#"<p><at id="0">Ada Park</at>&nbsp;done <emoji id="yes" alt="👍" title="Yes"></emoji>
            <img itemtype="http://schema.skype.com/Emoji" alt="🙂" src="x"><img alt="logo" src="y">
            <span itemtype="http://schema.skype.com/Mention">Bo</span> <ss type="wink" utf="😉">;)</ss>
            <customemoji alt="parrot"></customemoji><attachment id="1"></attachment></p>"#;
        assert_eq!(to_text(html), "@Ada Park done 👍 🙂 @Bo 😉 :parrot:");
    }

    #[test]
    fn a_link_shows_its_target_once() {
        assert_eq!(to_text(r#"<a href="https://example.com/a">plan</a>."#), "plan (https://example.com/a).");
        assert_eq!(to_text(r#"<a href="https://example.com/">example.com</a>"#), "example.com");
        assert_eq!(to_text(r#"<a href="javascript:go()">go</a>"#), "go");
    }

    #[test]
    fn word_paragraphs_are_single_lines() {
        let html = "<p class=MsoNormal>a<o:p></o:p></p><p class=MsoNormal>b</p>\
                    <p class=MsoNormal><o:p>&nbsp;</o:p></p><p class=MsoNormal>c</p>";
        assert_eq!(to_text(html), "a\nb\n\nc");
    }

    #[test]
    fn broken_and_deep_markup_is_harmless() {
        assert_eq!(to_text("a < b </blockquote></ul><i>c"), "a < b\nc");
        assert!(to_text(&"<blockquote><ul><li>x".repeat(5_000)).len() < 5_000 * 64);
    }
}
