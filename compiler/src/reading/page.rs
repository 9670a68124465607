//! What does a page's file say of itself, and where does it link?

use std::collections::BTreeSet;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

pub(crate) struct PageText {
    pub path: String,
    pub text: String,
    /// The hash of what the last compile wrote there.
    pub compiled: Option<u64>,
}

pub(crate) struct Link {
    /// From the wiki's root. `None` if it leads out of the wiki.
    pub target: Option<String>,
    pub anchor: String,
    /// In bytes.
    pub offset: usize,
}

/// Its links in order, and the anchors of its headings.
#[derive(Default)]
pub(crate) struct Outline {
    pub links: Vec<Link>,
    pub anchors: BTreeSet<String>,
}

/// We write strings in the form that YAML shares with JSON.
fn scalar(value: &str) -> String {
    serde_json::from_str(value).unwrap_or_else(|_| value.trim_matches('\'').into())
}

/// As GitHub spells it.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&letter| letter.is_alphanumeric() || matches!(letter, ' ' | '-' | '_'));
    kept.flat_map(char::to_lowercase).map(|letter| if letter == ' ' { '-' } else { letter }).collect()
}

impl PageText {
    pub fn is_edited(&self) -> bool {
        self.compiled != Some(crate::short_hash(&self.text))
    }

    fn parts(&self) -> (&str, &str) {
        let text = self.text.trim_start_matches('\u{feff}');
        let split = |open: &str, close: &str| text.strip_prefix(open)?.split_once(close);
        split("---\n", "\n---\n").or_else(|| split("---\r\n", "\r\n---\r\n")).unwrap_or(("", text))
    }

    pub fn body(&self) -> &str {
        self.parts().1
    }

    /// A value of the frontmatter, which is flat, as it is written.
    pub fn written(&self, key: &str) -> Option<&str> {
        self.parts().0.lines().rev().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).map(str::trim)
    }

    /// Empty if it is missing.
    pub fn field(&self, key: &str) -> String {
        self.written(key).map(scalar).unwrap_or_default()
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        let value = self.written(key).unwrap_or_default();
        let bare = || {
            value.trim_matches(['[', ']']).split(',').map(|item| scalar(item.trim())).filter(|item| !item.is_empty())
        };
        serde_json::from_str(value).unwrap_or_else(|_| bare().collect())
    }

    pub fn outline(&self) -> Outline {
        self.outline_of(self.body(), self.text.len() - self.body().len())
    }

    /// Of the part of the text that begins at `start`.
    fn outline_of(&self, part: &str, start: usize) -> Outline {
        let (mut outline, mut heading) = (Outline::default(), None::<String>);
        for (event, range) in
            Parser::new_ext(part, Options::ENABLE_TABLES | Options::ENABLE_WIKILINKS).into_offset_iter()
        {
            match event {
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::Text(text) | Event::Code(text) => heading.iter_mut().for_each(|heading| heading.push_str(&text)),
                Event::End(TagEnd::Heading(_)) => {
                    outline.anchors.insert(anchor(&heading.take().unwrap_or_default()));
                }
                Event::Start(Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. }) => {
                    let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
                    let target = match link_type {
                        LinkType::WikiLink { .. } => Some(format!("{}.md", file.trim_end_matches(".md"))),
                        _ => self.resolve(file),
                    };
                    outline.links.push(Link { target, anchor: anchor.into(), offset: start + range.start });
                }
                _ => {}
            }
        }
        outline
    }

    fn resolve(&self, file: &str) -> Option<String> {
        if file.contains([':', '@']) || file.starts_with('/') {
            return None;
        }
        let mut parts: Vec<_> = self.path.split('/').collect();
        parts.truncate(parts.len() - usize::from(!file.is_empty()));
        for part in file.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." { parts.pop().map(drop)? } else { parts.push(part) }
        }
        Some(parts.join("/"))
    }

    /// The pages that it names as related, in order.
    pub fn related(&self) -> Vec<String> {
        let is_listed = |link: &Link| {
            let line = self.text[..link.offset].rsplit('\n').next().unwrap_or_default();
            line.starts_with("**Related:**") || line.starts_with("**See also:**")
        };
        self.outline().links.into_iter().filter(is_listed).filter_map(|link| link.target).collect()
    }

    pub fn links_to(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        // Nearly every page links to the index, so parsing them whole would be most of the cost of opening it.
        let leads_there = |line: &str| {
            self.outline_of(line.trim_start(), 0).links.iter().any(|link| link.target.as_deref() == Some(path))
        };
        self.text.contains(name) && self.body().lines().any(|line| line.contains(name) && leads_there(line))
    }
}
