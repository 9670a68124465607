mod ranking;
mod simulation;

use annals_agents::memory::{Memory, Note, Outcome};
use annals_archive::{Agent, Archive, testing::act};
use annals_proto::{MessageId, SourceId};

struct Scribe<'a> {
    archive: &'a Archive,
    source: SourceId,
    agent: Agent,
}

impl<'a> Scribe<'a> {
    fn new(archive: &'a Archive, name: &str) -> Self {
        let source = archive.write(|writer| writer.add_source(&act(), "agent")).unwrap();
        Self { archive, source, agent: Agent { key: name.into(), name: name.into(), scope: None } }
    }

    fn note(&self, text: &str, tags: &[&str]) -> MessageId {
        let tags = tags.iter().map(|&tag| tag.into()).collect();
        let draft = Note { text: text.into(), tags, shared: true, ..Note::default() }.draft().unwrap();
        self.archive.store_memo(self.source, &self.agent, draft).unwrap().1.unwrap()
    }

    fn tried(&self, note: MessageId, succeeded: bool) {
        let attempt = self.archive.reader().unwrap().bookmark().position.to_string();
        let (action, notes) = ("followed it".into(), vec![note]);
        let outcome = Outcome { action, succeeded, notes, shared: true, attempt, ..Outcome::default() };
        self.archive.store_memo(self.source, &self.agent, outcome.draft(&self.agent).unwrap()).unwrap();
    }

    fn memory(&self) -> Memory {
        Memory::of(&self.archive.reader().unwrap(), &self.agent).unwrap()
    }

    fn ranking(&self, topic: &str) -> Vec<MessageId> {
        self.memory().recommend(topic, self.archive.now(), &|_| 1.0).notes.iter().map(|it| it.note.id).collect()
    }
}
