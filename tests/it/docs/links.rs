use std::path::Path;

use pulldown_cmark::{Event, Tag, TagEnd};

use super::manual::{Page, ROOT, pages};

/// As GitHub makes them.
fn anchors(page: &Page) -> Vec<String> {
    let (mut anchors, mut words) = (Vec::new(), String::new());
    for event in page.events() {
        match event {
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(text) | Event::Code(text) => words.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let anchor = words.to_lowercase().replace(' ', "-");
                anchors.push(anchor.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), ""));
            }
            _ => {}
        }
    }
    anchors
}

/// Each with the file that it names, from the top of the checkout, and its anchor.
fn links(page: &Page) -> Vec<(String, String)> {
    let targets = page.events().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    let resolve = |target: &str| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let beside = Path::new(&page.name).with_file_name(file).display().to_string();
        (if file.is_empty() { page.name.clone() } else { beside }, anchor.to_owned())
    };
    targets.filter(|target| !target.contains("://")).map(|target| resolve(&target)).collect()
}

#[test]
fn every_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        for (file, anchor) in links(&page) {
            let exists = Path::new(ROOT).join(&file).exists();
            if !exists || !(anchor.is_empty() || anchors(&Page::read(&file)).contains(&anchor)) {
                broken.push(format!("{}: {file}#{anchor}", page.name));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_page_is_linked_from_another() {
    let real = |name: &str| Path::new(ROOT).join(name).canonicalize().ok();
    let pages = pages();
    let outward = |page: &Page| Vec::from_iter(links(page).into_iter().filter(|(file, _)| *file != page.name));
    let linked = Vec::from_iter(pages.iter().flat_map(outward).map(|(file, _)| real(&file)));
    let lost =
        pages.iter().map(|page| &page.name).filter(|name| name.starts_with("docs/") && !linked.contains(&real(name)));
    assert_eq!(Vec::from_iter(lost), [""; 0]);
}
