//! Which pages make up the manual, and which commands do they show?

use std::{fs, path::Path};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Page {
    /// From the top of the checkout.
    pub name: String,
    text: String,
}

/// Of the files under these paths that have this extension, the paths from the top of the checkout.
pub fn files(paths: &[&str], extension: &str) -> Vec<String> {
    let within = |path: &&str| match fs::read_dir(Path::new(ROOT).join(path)) {
        Ok(entries) => Vec::from_iter(entries.flat_map(|entry| {
            files(&[&format!("{path}/{}", entry.unwrap().file_name().to_str().unwrap())], extension)
        })),
        Err(_) => Vec::from_iter(path.ends_with(extension).then(|| path.to_string())),
    };
    paths.iter().flat_map(within).collect()
}

pub fn pages() -> Vec<Page> {
    let paths = ["README.md", "CONTRIBUTING.md", "docs", "example", "fuzz/README.md", "retention/tests/scripts"];
    files(&paths, ".md").iter().map(|name| Page::read(name)).collect()
}

impl Page {
    pub fn read(name: &str) -> Self {
        Self { name: name.into(), text: fs::read_to_string(Path::new(ROOT).join(name)).expect(name) }
    }

    pub fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    /// The fenced blocks in this language.
    pub fn blocks(&self, language: &str) -> Vec<String> {
        let (mut events, mut blocks) = (self.events(), Vec::new());
        while let Some(event) = events.next() {
            if matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(named))) if &*named == language) {
                let lines = events.by_ref().map_while(|event| match event {
                    Event::Text(text) => Some(text.into_string()),
                    _ => None,
                });
                blocks.push(lines.collect());
            }
        }
        blocks
    }
}

/// The `annals` commands of a line of shell, each with its arguments.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    if !line.contains("annals ") {
        return Vec::new();
    }
    let spaced = if line.contains("$(annals") { line.replace("$(", " ( ").replace(')', " ) ") } else { line.into() };
    let words = shlex::split(&spaced).unwrap_or_else(|| panic!("the shell cannot read: {line}"));
    let commands = words.split(|word| ["$", "(", ")", "&&", "&", "|", "<", ">"].contains(&word.as_str()));
    let without_wrapper = |words: &[String]| match words.first().map(String::as_str) {
        Some("annals") => Some(words.to_vec()),
        // These name the user or the service, and then the program.
        Some("sudo" | "docker") => Some(words[words.windows(2).position(|two| two == ["annals"; 2])? + 1..].to_vec()),
        _ => None,
    };
    commands.filter_map(without_wrapper).collect()
}
