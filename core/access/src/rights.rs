//! What does each role allow? Every operation names the one right that it takes, and every face goes by that.

use annals_proto::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    /// Whoever has been let in.
    Any,
    /// Live messages in the actor's scope.
    Read,
    /// What is made of many messages, or of none: wikis, answers, findings and agents' notes.
    Consult,
    /// A matter's tags, notes, masks and searches.
    Review,
    Ingest,
    /// Writing notes and outcomes.
    Remember,
    /// Status, evidence and the audit trail, with no message content.
    Audit,
    /// Forgetting, holds, rules, and audited reads of what is hidden.
    Govern,
    /// Views, tokens, grants and settings.
    Operate,
    /// Accounts and groups, by SCIM.
    Provision,
    /// Reading threads for one wiki, and submitting what was found.
    Curate,
}

impl Right {
    pub fn is_for_reading(self) -> bool {
        matches!(self, Self::Read | Self::Consult)
    }

    pub fn roles(self) -> &'static [Role] {
        use Role::{Admin, Agent, Auditor, Compliance, Ingest, Librarian, Provisioner, Reader, Reviewer};
        match self {
            // Someone who is given several roles gets the first.
            Self::Any => &[Admin, Compliance, Auditor, Ingest, Provisioner, Librarian, Agent, Reader, Reviewer],
            Self::Read => &[Admin, Compliance, Reader, Agent, Reviewer],
            Self::Consult => &[Admin, Compliance, Reader, Agent],
            Self::Review => &[Admin, Compliance, Reviewer],
            Self::Ingest => &[Admin, Ingest],
            Self::Remember => &[Admin, Agent],
            Self::Audit => &[Admin, Compliance, Auditor],
            Self::Govern => &[Admin, Compliance],
            Self::Operate => &[Admin],
            Self::Provision => &[Admin, Provisioner],
            Self::Curate => &[Admin, Librarian],
        }
    }
}
