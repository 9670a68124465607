//! What does a page's file say of itself, and where does it link?

use std::{collections::BTreeSet, fs, io::ErrorKind::NotFound, path::Path};

use annals_archive::Result;
use annals_disk::DiskError;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

/// Ours stay far below this. A larger file is somebody's edit, and is read as empty.
const PAGE_BYTES_MAX: u64 = 16 << 20;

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
    /// Anything but a plain file is read as empty, so that no link leads a reader out of the wiki.
    pub fn read(path: &str, file: &Path, compiled: Option<u64>) -> Result<Self> {
        let is_plain = fs::symlink_metadata(file).is_ok_and(|found| found.is_file() && found.len() <= PAGE_BYTES_MAX);
        let bytes = match is_plain.then(|| fs::read(file)).transpose() {
            Err(error) if error.kind() == NotFound => Vec::new(),
            // The folder, since a page's name is content.
            other => other.map_err(DiskError::of("read a page in", &file.with_file_name("")))?.unwrap_or_default(),
        };
        let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        Ok(Self { path: path.into(), text, compiled })
    }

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
        let (part, start) = (self.body(), self.text.len() - self.body().len());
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
