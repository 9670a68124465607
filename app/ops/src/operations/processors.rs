//! Trusting programs, running them over the messages, and reading what they found.

use std::path::PathBuf;

use annals_agents::processors::{self, Processed, Program};
use annals_archive::{Layout, Reader};
use annals_proto::{Action, ConversationId, MessageId, Processor, wording::hex};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{audit::Logged, check_name};
use crate::{Code, Context, Failure, Operation, Purpose, Result, Right, Selection};

const TIMEOUT_SECONDS_DEFAULT: u32 = 60;
const TIMEOUT_SECONDS_MAX: u32 = 600;
const PAGE_FINDINGS: usize = 1000;

/// Two runs would show a program the same messages twice.
static RUNNING: Mutex<()> = Mutex::new(());

/// Where programs run. Whatever one leaves there may hold messages, so it goes after each batch, and on opening.
pub fn scratch(layout: &Layout) -> PathBuf {
    layout.state().join("processors")
}

/// All of them, or the one of that name.
fn named(reader: &Reader, name: Option<&str>) -> Result<Vec<Processor>> {
    let mut found = processors::trusted(reader)?;
    found.retain(|processor| name.is_none_or(|name| name == processor.name));
    match name.filter(|_| found.is_empty()) {
        Some(name) => {
            Err(Failure::usage(format!("there is no processor {name}"), "`annals processor list` shows them"))
        }
        None => Ok(found),
    }
}

/// Lets the program as it is now run, in place of any under that name.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustProcessor {
    pub name: String,
    /// Absolute.
    pub program: PathBuf,
    /// Refuses any other file than the one with this SHA-256.
    pub sha256: Option<String>,
    /// It is shown only these. By default, every open conversation.
    #[serde(default)]
    pub conversations: Vec<String>,
    pub timeout_seconds: Option<u32>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ShownProcessor {
    pub name: String,
    pub program: String,
    pub sha256: String,
    /// Empty for every open conversation.
    pub conversations: Vec<ConversationId>,
    pub timeout_seconds: u32,
    /// Why it does not run.
    pub problem: Option<String>,
}

impl From<Processor> for ShownProcessor {
    fn from(processor: Processor) -> Self {
        Self {
            problem: Program::pinned(&processor).err().map(|error| error.to_string()),
            sha256: hex(&processor.hash),
            conversations: processor.conversations.into_iter().map(ConversationId).collect(),
            name: processor.name,
            program: processor.path,
            timeout_seconds: processor.timeout_seconds,
        }
    }
}

impl Operation for TrustProcessor {
    const NAME: &'static str = "trust_processor";
    const RIGHT: Right = Right::Operate;
    const LOCAL_ONLY: bool = true;
    type Output = ShownProcessor;

    fn run(self, context: &Context<'_>) -> Result<ShownProcessor> {
        let Self { name, program, sha256, conversations, timeout_seconds, dry_run } = self;
        // This holds even for a face that forgets to ask `LOCAL_ONLY`.
        if !context.actor.is_owner() {
            let help = "run it on the archive's machine, without a token";
            return Err(Failure::new(Code::Forbidden, "only the archive's owner may trust a program", help));
        }
        check_name("processor", &name)?;
        let timeout_seconds = timeout_seconds.unwrap_or(TIMEOUT_SECONDS_DEFAULT);
        if !(1..=TIMEOUT_SECONDS_MAX).contains(&timeout_seconds) {
            return Err(Failure::usage("the timeout is out of range", "give 1 to 600 seconds"));
        }
        let path = program.to_str().filter(|_| program.is_absolute());
        let path = path.ok_or_else(|| Failure::usage("the program's path is not absolute, or not UTF-8", "move it"))?;
        let unreadable = |error| Failure::new(Code::UnreadableInput, format!("{path}: {error}"), "check the path");
        let hash = Program::read(&program).map_err(unreadable)?.hash();
        if sha256.is_some_and(|expected| !expected.trim().eq_ignore_ascii_case(&hex(&hash))) {
            let problem = format!("the program's SHA-256 is {}, and not the one expected", hex(&hash));
            return Err(Failure::new(Code::Refused, problem, "nothing was trusted; look at the file again"));
        }
        let reader = context.archive().reader()?;
        let found = Selection::conversations_named(&conversations, &reader, context.actor, Purpose::Change)?;
        let conversations = found.iter().map(|conversation| conversation.id.0).collect();
        let processor = Processor { name, path: path.into(), hash, conversations, timeout_seconds };
        if !dry_run && !processors::trusted(&reader)?.contains(&processor) {
            context.archive().write(|writer| writer.trust_processor(&context.actor.plain_act(), processor.clone()))?;
        }
        Ok(processor.into())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveProcessor {
    pub name: String,
}

impl Operation for RemoveProcessor {
    const NAME: &'static str = "remove_processor";
    const RIGHT: Right = Right::Operate;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        if let Some(position) = context.first_logged(Action::ProcessorRemove)? {
            return Ok(Logged { position });
        }
        let name = named(&context.archive().reader()?, Some(&self.name))?.remove(0).name;
        let removed = context.archive().write(|writer| writer.remove_processor(&context.actor.plain_act(), &name))?;
        let gone = || Failure::new(Code::NotFound, format!("{name} was removed meanwhile"), "nothing needs doing");
        Ok(Logged { position: removed.ok_or_else(gone)? })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListProcessors {}

impl Operation for ListProcessors {
    const NAME: &'static str = "list_processors";
    const RIGHT: Right = Right::Operate;
    type Output = Vec<ShownProcessor>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        Ok(named(&context.archive().reader()?, None)?.into_iter().map(Into::into).collect())
    }
}

/// Shows each program up to 50 batches that it has not seen.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunProcessors {
    pub name: Option<String>,
}

impl Operation for RunProcessors {
    const NAME: &'static str = "run_processors";
    const RIGHT: Right = Right::Operate;
    type Output = Vec<Processed>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (_alone, archive) = (RUNNING.lock(), context.archive());
        let scratch = scratch(&archive.options().layout);
        let trusted = named(&archive.reader()?, self.name.as_deref())?;
        trusted.iter().map(|processor| Ok(processors::run(archive, processor, &scratch)?)).collect()
    }
}

/// Those of about 1,000 messages, in the order of ids. An empty page is the last.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListFindings {
    pub processor: Option<String>,
    pub label: Option<String>,
    /// Only about this message.
    pub id: Option<MessageId>,
    pub after: Option<MessageId>,
}

#[derive(Serialize, Deserialize)]
pub struct ShownFinding {
    pub id: MessageId,
    pub processor: String,
    pub label: Option<String>,
    pub claim: Option<String>,
    pub quote: Option<String>,
}

impl Operation for ListFindings {
    const NAME: &'static str = "list_findings";
    const RIGHT: Right = Right::Consult;
    type Output = Vec<ShownFinding>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (reader, mut shown) = (context.archive().reader()?, Vec::new());
        for processor in named(&reader, self.processor.as_deref())? {
            let found = processors::findings(&reader, &processor, &context.actor.access())?.into_iter().filter(|it| {
                Some(it.id) > self.after
                    && self.id.is_none_or(|id| id == it.id)
                    && (self.label.is_none() || self.label == it.label)
            });
            shown.extend(found.map(|processors::Finding { id, label, claim, quote }| ShownFinding {
                id,
                processor: processor.name.clone(),
                label,
                claim,
                quote,
            }));
        }
        shown.sort_by_key(|finding| finding.id);
        let last = shown.get(PAGE_FINDINGS - 1).map(|finding| finding.id);
        shown.retain(|finding| last.is_none_or(|last| finding.id <= last));
        context.showed(&reader, shown.iter().map(|finding| finding.id))?;
        Ok(shown)
    }
}
