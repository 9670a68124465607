//! How does a wiki page become HTML? Only by the tags written here, so even a page edited by hand can do nothing.

use annals_proto::MessageId;
use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

use super::{visit::address, widgets::message_link};

const DEPTH_MAX: usize = 64;

struct Page<'a> {
    wiki: &'a str,
    path: &'a str,
    events: Parser<'a>,
}

pub fn render(wiki: &str, path: &str, text: &str) -> Markup {
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
    Page { wiki, path, events }.until_end(0).0
}

impl Page<'_> {
    /// The markup up to the end of the open element, and its plain text.
    fn until_end(&mut self, depth: usize) -> (Markup, String) {
        let (mut out, mut plain, mut flattened) = (String::new(), String::new(), 0);
        while let Some(event) = self.events.next() {
            let markup = match event {
                Event::Start(_) if depth == DEPTH_MAX => {
                    flattened += 1;
                    continue;
                }
                Event::End(_) if flattened > 0 => {
                    flattened -= 1;
                    continue;
                }
                Event::End(_) => break,
                Event::Start(tag) => {
                    let (inside, words) = self.until_end(depth + 1);
                    self.element(&tag, inside, &words)
                }
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                    plain.push_str(&text);
                    html! { (&*text) }
                }
                Event::Code(code) => {
                    code.parse::<MessageId>().map_or_else(|_| html! { code { (&*code) } }, message_link)
                }
                Event::HardBreak => html! { br; },
                Event::Rule => html! { hr; },
                _ => html! { " " },
            };
            out.push_str(&markup.0);
        }
        (PreEscaped(out), plain)
    }

    fn element(&self, tag: &Tag<'_>, inside: Markup, words: &str) -> Markup {
        html! { @match tag {
            // The frame gives the title.
            Tag::MetadataBlock(_) | Tag::Heading { level: HeadingLevel::H1, .. } => {},
            Tag::Heading { level: HeadingLevel::H2, .. } => h2 id=(anchor(words)) { (inside) },
            Tag::Heading { .. } => h3 id=(anchor(words)) { (inside) },
            Tag::Paragraph | Tag::HtmlBlock => p { (inside) },
            Tag::BlockQuote(_) => blockquote dir="auto" { (inside) },
            Tag::CodeBlock(_) => pre { (inside) },
            Tag::List(None) => ul { (inside) },
            Tag::List(Some(first)) => ol start=(first) { (inside) },
            Tag::Item => li { (inside) },
            Tag::Emphasis => em { (inside) },
            Tag::Strong => strong { (inside) },
            Tag::Table(_) => div.scrolls tabindex="0" role="group" aria-label="Table" { table { (inside) } },
            Tag::TableHead => tr.head { (inside) },
            Tag::TableRow => tr { (inside) },
            Tag::TableCell => td { (inside) },
            Tag::Link { dest_url, .. } => @match self.resolve(dest_url) {
                Some(href) => a href=(href) { (inside) },
                None => (inside),
            },
            _ => (inside),
        } }
    }

    /// Only a link to another page of the wiki stays a link.
    fn resolve(&self, link: &str) -> Option<String> {
        let (target, fragment) = link.split_once('#').unwrap_or((link, ""));
        if !target.ends_with(".md") || target.contains(':') {
            return None;
        }
        let (decoded, _) = form_urlencoded::parse(target.replace('+', "%2B").as_bytes()).into_owned().next()?;
        let mut segments: Vec<_> = self.path.split('/').collect();
        segments.pop();
        for segment in decoded.split('/').filter(|segment| *segment != ".") {
            if segment == ".." {
                segments.pop()?;
            } else {
                segments.push(segment);
            }
        }
        let page = address("wiki", &[("wiki", self.wiki), ("page", &segments.join("/"))]);
        Some(if fragment.is_empty() { page } else { format!("{page}#{}", anchor(fragment)) })
    }
}

fn anchor(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|letter| letter.is_alphanumeric() || " -".contains(*letter));
    format!("at-{}", kept.collect::<String>().to_lowercase().replace(' ', "-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_within_the_wiki_and_citations_take_effect() {
        let text = "---\ntitle: x\n---\n# T\n[a](../people/%C3%A9.md#2026-03-14) [b](javascript:x//.md) ![c](//example.com/c.png) \
                    <img src=x> `m12`\n\n<script>alert(1)</script>";
        assert_eq!(
            render("main", "topics/t.md", text).0,
            "<p><a href=\"/console/wiki?wiki=main&amp;page=people%2F%C3%A9.md#at-2026-03-14\">a</a> b c &lt;img src=x&gt; \
             <a class=\"id\" href=\"/console/message?id=m12#m12\">m12</a></p><p>&lt;script&gt;alert(1)&lt;/script&gt;</p>"
        );
        assert!(render("main", "t.md", &format!("{} deep", ">".repeat(50_000))).0.contains("deep"));
    }
}
