//! Where in a wiki does each kind of page go?

pub(crate) const INDEX: &str = "index.md";
pub(crate) const LOG: &str = "log.md";
pub(crate) const CONVERSATIONS: &str = "conversations";
pub(crate) const PEOPLE: &str = "people";
pub(crate) const TOPICS: &str = "topics";
pub(crate) const TRANSCRIPTS: &str = "transcripts";
pub(crate) const THREADS: &str = "threads";
pub(crate) const QUESTIONS: &str = "questions";
pub(crate) const DECISIONS: &str = "decisions";
pub(crate) const COMMITMENTS: &str = "commitments";
pub(crate) const DIGESTS: &str = "digests";
pub(crate) const TICKETS: &str = "tickets";
pub(crate) const COMPARISONS: &str = "comparisons";
pub(crate) const ANSWERS: &str = "answers";
pub(crate) const FOLDERS: [&str; 12] = [
    CONVERSATIONS,
    PEOPLE,
    TOPICS,
    TRANSCRIPTS,
    THREADS,
    QUESTIONS,
    DECISIONS,
    COMMITMENTS,
    DIGESTS,
    TICKETS,
    COMPARISONS,
    ANSWERS,
];
