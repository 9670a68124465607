//! Every command, flag and default, without the words of the help.

use clap::{Arg, ArgAction, Command, CommandFactory};

use super::snapshot::assert_snapshot;
use crate::Arguments;

fn spelled(argument: &Arg) -> String {
    let flags = argument.get_short().map(|short| format!("-{short} ")).unwrap_or_default();
    format!("{flags}{argument}")
}

fn describe_argument(command: &Command, argument: &Arg) -> String {
    let mut facts = Vec::new();
    facts.extend(argument.is_required_set().then(|| "required".into()));
    facts.extend(matches!(argument.get_action(), ArgAction::Append).then(|| "repeats".into()));
    facts.extend(argument.is_global_set().then(|| "anywhere".into()));
    facts.extend(argument.get_all_aliases().into_iter().flatten().map(|alias| format!("or --{alias}")));
    facts.extend(argument.get_env().map(|name| format!("or ${}", name.display())));
    facts.extend(argument.get_value_delimiter().map(|delimiter| format!("split at '{delimiter}'")));
    if argument.get_action().takes_values() {
        facts.extend(argument.get_default_values().iter().map(|value| format!("default {}", value.display())));
        let values = Vec::from_iter(argument.get_possible_values().iter().map(|value| value.get_name().to_owned()));
        facts.extend((!values.is_empty()).then(|| values.join("|")));
    }
    facts.extend(command.get_arg_conflicts_with(argument).iter().map(|other| format!("not with {other}")));
    format!("    {}  {}", spelled(argument), facts.join(", ")).trim_end().into()
}

fn describe(command: &Command, path: &str, lines: &mut Vec<String>) {
    let aliases = command.get_all_aliases().map(|alias| format!(" (or {alias})"));
    lines.push(format!("{path}{}", String::from_iter(aliases)));
    let is_own = |argument: &&Arg| path == "annals" || !(argument.is_global_set() || argument.get_id() == "help");
    lines.extend(command.get_arguments().filter(is_own).map(|argument| describe_argument(command, argument)));
    for below in command.get_subcommands().filter(|below| below.get_name() != "help") {
        describe(below, &format!("{path} {}", below.get_name()), lines);
    }
}

#[test]
fn the_command_line_matches_its_snapshot() {
    let (mut command, mut lines) = (Arguments::command(), Vec::new());
    command.build();
    describe(&command, "annals", &mut lines);
    assert_snapshot("command-line.txt", &(lines.join("\n") + "\n"));
}
