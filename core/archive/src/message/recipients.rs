//! Whom was a message sent to, and how?
//!
//! Each copy of a mail names its own: only the sender's has the Bcc, and only the one that was delivered says to whom.
//! The message has them all. A recipient has every role that any copy gives them.

use annals_proto::{RecipientRole, Summary};

use super::Fact;

pub(super) fn add(summary: &mut Summary, facts: &[Fact]) {
    let mut named: Vec<_> = facts.iter().flat_map(|(_, event)| event.recipients_with_roles()).collect();
    named.sort_unstable();
    summary.recipients.reserve_exact(named.len());
    for statements in named.chunk_by(|one, next| one.0 == next.0) {
        let id = statements[0].0;
        let roles = statements.iter().fold(0, |all, (_, roles)| all | roles);
        let has = |role: RecipientRole| roles & role as u8 != 0;
        summary.recipients.push(id);
        summary.roles_unknown |= roles == 0;
        if has(RecipientRole::Cc) {
            summary.copied.push(id);
        }
        if has(RecipientRole::Bcc) {
            summary.blind_copied.push(id);
        }
        if has(RecipientRole::To) && (has(RecipientRole::Cc) || has(RecipientRole::Bcc)) {
            summary.also_in_to.push(id);
        }
    }
}
