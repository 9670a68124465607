//! The commands that the manual, the example settings and our own messages name are real.

use std::{fs, path::Path};

use clap::{CommandFactory, Parser, error::ErrorKind};
use pulldown_cmark::Event;

use super::manual::{Page, ROOT, commands, files, pages};
use crate::Arguments;

/// They begin like a command, and are the headings of formats.
const NOT_COMMANDS: [&str; 3] = ["annals backup 1", "annals purge receipt v", "annals witness key v"];

/// A mention may leave out what is required, and has placeholders for values.
fn fault_in_mention(parser: &mut clap::Command, mention: &str) -> Option<String> {
    let is_placeholder = |word: &&str| word.starts_with(['{', '…']) || *word == "COMMAND";
    let mention = mention.replace(['[', ']', '"'], "");
    let words = mention.split_whitespace().take_while(|word| !is_placeholder(word));
    let words = words.filter(|&word| word != "SELECTOR").map(|word| if word == "ID" { "m1" } else { word });
    let error = parser.try_get_matches_from_mut(words).err()?;
    let is_unknown = matches!(error.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument);
    (is_unknown && !NOT_COMMANDS.iter().any(|heading| mention.starts_with(heading))).then(|| error.to_string())
}

#[track_caller]
fn assert_real(mentions: Vec<(String, String)>) {
    assert!(mentions.len() > 20);
    let mut parser = Arguments::command();
    let faults = mentions.iter().filter_map(|(place, mention)| {
        fault_in_mention(&mut parser, mention).map(|fault| format!("{place}: `{mention}`: {fault}"))
    });
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_command_in_a_shell_block_parses_whole() {
    let mut count = 0;
    for page in pages() {
        let blocks = [page.blocks("sh"), page.blocks("console")].concat();
        for words in blocks.iter().flat_map(|block| block.lines()).flat_map(commands) {
            Arguments::try_parse_from(&words).unwrap_or_else(|error| panic!("{}: {words:?}: {error}", page.name));
            count += 1;
        }
    }
    assert!(count > 50);
}

#[test]
fn every_command_in_the_manuals_prose_is_real() {
    let in_page = |page: &Page| {
        Vec::from_iter(page.events().filter_map(|event| match event {
            Event::Code(code) if code.starts_with("annals ") => Some((page.name.clone(), code.into_string())),
            _ => None,
        }))
    };
    assert_real(pages().iter().flat_map(in_page).collect());
}

#[test]
fn every_command_that_a_message_or_a_setting_names_is_real() {
    let sources = files(&["agents", "app", "compiler", "connectors", "core", "retention"], ".rs");
    let in_file = |name: String| {
        let text = fs::read_to_string(Path::new(ROOT).join(&name)).unwrap();
        let mentions = text.split("`annals ").skip(1).filter_map(|rest| rest.lines().next()?.split_once('`'));
        Vec::from_iter(mentions.map(|(mention, _)| (name.clone(), format!("annals {mention}"))))
    };
    let names = [sources, files(&["config", "deploy"], "")].concat().into_iter();
    assert_real(
        names.filter(|name| !name.contains("/tests/") && !name.contains("/secrets/")).flat_map(in_file).collect(),
    );
}

#[test]
fn the_list_of_commands_has_every_command() {
    let page = Page::read("docs/commands.md");
    let listed = Vec::from_iter(page.events().filter_map(|event| match event {
        Event::Code(code) => Some(code.split(' ').next()?.to_owned()),
        _ => None,
    }));
    for command in Arguments::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        assert!(listed.iter().any(|name| name == command.get_name()), "{command} is not in docs/commands.md");
    }
}
