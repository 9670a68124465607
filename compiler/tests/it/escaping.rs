use std::collections::BTreeSet;

use annals_archive::{
    Access,
    testing::{import, record},
};
use annals_compiler::{claims::essence, compile};
use annals_proto::Attachment;
use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};

use crate::{Site, assert_well_linked, parse, reply};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "<script>", "<img src=x>", "<!--", "![x](https://example.com/x.png)", "[[Page]]", "![[Page]]", "[x](../../y)", "[^1]",
    "[x]: /y", "#tag", "# ", "%%", "==", "$x$", "^id", "**", "_", "~~", "|", "\\", "`", "```", "```mermaid\n", "~~~", "&lt;",
    "&#35;", "\n", "\n", "\n\n", "\r", "\u{2028}", "    ", "\t", " ", " ", "---", "===", "- ", "+ ", "1. ", "> ", ": ", "[!note]",
    "https://example.com/a_b", "file:///etc", "www.example.com", "\"", "../", "\u{202e}", "\0", "” — ", "“", "`m1`", "word", "é", "漢",
];

/// What a reader sees of each quotation. Panics at any markup that is not the page's own.
fn quotations(page: &str) -> Vec<String> {
    let (mut quotations, mut is_quoted, mut is_raw) = (Vec::<String>::new(), false, false);
    for (event, range) in parse(page).into_offset_iter() {
        let source = &page[range.clone()];
        match event {
            Event::Start(Tag::BlockQuote(None)) if !is_quoted => {
                is_quoted = true;
                quotations.push(String::new());
            }
            Event::End(TagEnd::BlockQuote(_)) => is_quoted = false,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) if language.is_empty() => is_raw = true,
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => is_raw = true,
            Event::End(_) => is_raw = false,
            Event::Text(ref text) | Event::Code(ref text) => {
                if !is_raw && matches!(event, Event::Text(_)) {
                    // Obsidian's own syntax, which this parser does not know. An escape begins a new event.
                    let is_escaped = page[..range.start].ends_with('\\');
                    assert!(!source.contains("%%") && !source.contains("=="), "{source} in {page}");
                    assert!(
                        source.match_indices(['#', '^']).all(|(at, _)| at == 0 && is_escaped),
                        "{source} in {page}"
                    );
                }
                quotations.last_mut().filter(|_| is_quoted).into_iter().for_each(|seen| seen.push_str(text));
            }
            Event::Start(Tag::Paragraph) | Event::HardBreak => {}
            Event::Start(Tag::Heading { .. } | Tag::Link { .. } | Tag::Strong | Tag::List(None) | Tag::Item)
            | Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell)
            | Event::Rule
                if !is_quoted => {}
            other => panic!("{other:?} from {source:?} in {page}"),
        }
    }
    quotations
}

#[test]
fn nothing_in_a_message_or_a_name_takes_effect() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut text = || (0..random.usize(1..9)).map(|_| PIECES[random.usize(..PIECES.len())]).collect::<String>();
    let (mut records, mut texts) = (Vec::new(), Vec::new());
    for n in 0..600 {
        // Some become claims, titles and file names, and not only lines of a transcript.
        let frame = ["", "Decision: we use Quokka for ", "How do I fix the kiln with ", "You can try OPS-1 or "]
            [n as usize % 4];
        texts.push(frame.to_owned() + &text());
        let mut message = record(&n.to_string(), &format!("c{}", n / 4), &format!("p{}", n / 3), n, &texts[n as usize]);
        message.author.as_mut().unwrap().name = text();
        let conversation = message.conversation.as_mut().unwrap();
        (conversation.name, conversation.topic) = (text(), text());
        if n % 3 == 0 {
            message.versions[0].subject = text();
            message.versions[0].attachments.push(Attachment { name: text(), ..Attachment::default() });
        }
        records.push(if n % 2 == 1 { reply(&(n - 1).to_string(), message) } else { message });
    }
    let site = Site::new();
    let archive = site.open();
    import(&archive, records).unwrap();
    compile(&archive).unwrap();
    let pages = site.pages();
    assert_well_linked(&pages);
    for claim in pages
        .values()
        .flat_map(|page| annals_compiler::claims::claims(page))
        .filter(|claim| !claim.quotation.is_empty())
    {
        let message = archive.reader().unwrap().message(claim.id.unwrap(), &Access::LIVE).unwrap().unwrap();
        let source = essence(&format!("{} {}", message.text(), message.current().unwrap().subject));
        assert!(claim.quotation.iter().all(|words| source.contains(&essence(words))), "{claim:?} from {source}");
    }
    let visible = |text: &str| text.replace(|c: char| c.is_whitespace() || "`\0\u{202e}".contains(c), "");
    let seen: BTreeSet<_> = pages.values().flat_map(|page| quotations(page)).map(|seen| visible(&seen)).collect();
    for text in texts.iter().filter(|text| !visible(text).is_empty()) {
        assert!(seen.contains(&visible(text)), "{text:?} was not shown as it was written");
    }
}

#[test]
fn file_names_are_plain_and_differ_in_more_than_case() {
    let site = Site::new();
    let archive = site.open();
    let long = "x".repeat(400);
    let names =
        ["Ada", "ada", "ADA", "../../up", "CON", "a/b\\c:d", "Zoë Ångström", "漢字", ".", "index", "all-1", &long];
    import(&archive, names.map(|name| record(name, name, name, 0, "Hello"))).unwrap();
    compile(&archive).unwrap();
    let pages = site.pages();
    assert_eq!(pages.len(), 4 + 3 * names.len(), "with the index, the log, the schema and a directory");
    for name in pages
        .keys()
        .filter(|path| path.contains('/'))
        .map(|path| path.rsplit('/').next().unwrap().strip_suffix(".md").unwrap())
    {
        assert!(name.len() < 70 && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')), "{name}");
    }
    assert!(site.page("people/zoe-angstrom-p").1.contains("title: \"Zoë Ångström\""));
}
