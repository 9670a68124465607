//! What does a page say of itself, and where does it link?

use std::collections::BTreeSet;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

pub(crate) struct PageText {
    pub path: String,
    pub text: String,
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
    fn parts(&self) -> (&str, &str) {
        self.text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n")).unwrap_or(("", &self.text))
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

    /// With only the anchors of its days, and no true offsets. Its links are all above the first day, and parsing the
    /// messages too would be most of the cost of a card.
    pub fn outline_of_transcript(&self) -> Outline {
        let mut days = self.body().split("\n## ");
        let mut outline = self.outline_of(days.next().unwrap_or_default(), 0);
        outline.anchors.extend(days.filter_map(|day| day.lines().next()).map(anchor));
        outline
    }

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
}
