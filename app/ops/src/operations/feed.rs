//! Reading everything a page at a time, and then following what changes.

use std::{
    collections::{BTreeMap, HashSet},
    ops::ControlFlow::{Break, Continue},
};

use annals_archive::{Access, Reader, Touch};
use annals_proto::{ConversationId, MessageId, MessageRow, Position, State};
use annals_select::Reach;
use serde::{Deserialize, Serialize};

use super::reading::PAGE_MESSAGES_MAX;
use crate::{Context, Failure, Operation, Purpose, Result, Right, Selection, ShownMessage, finding::Proposal};

const PAGE_MESSAGES_DEFAULT: usize = 100;

fn page_size(limit: Option<usize>) -> Result<usize> {
    let limit = Some(limit.unwrap_or(PAGE_MESSAGES_DEFAULT)).filter(|limit| (1..=PAGE_MESSAGES_MAX).contains(limit));
    limit.ok_or_else(|| Failure::usage("a page holds 1 to 1,000 messages", "choose a limit in that range"))
}

fn show(context: &Context<'_>, reader: &Reader, ids: &[MessageId]) -> Result<Vec<ShownMessage>> {
    super::reading::show(context, reader, &reader.messages(ids, &context.actor.access())?, None)
}

/// Live messages in the order of their arrival, so that one which arrives during the walk shifts no page.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListMessages {
    pub selection: Selection,
    pub after: Option<MessageId>,
    pub limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct MessagePage {
    pub results: Vec<ShownMessage>,
    /// The next page's `after`. `None` on the last page.
    pub next: Option<MessageId>,
}

impl Operation for ListMessages {
    const NAME: &'static str = "list_messages";
    const RIGHT: Right = Right::Read;
    type Output = MessagePage;

    fn run(self, context: &Context<'_>) -> Result<MessagePage> {
        let (limit, access, reader) = (page_size(self.limit)?, context.actor.access(), context.archive().reader()?);
        let predicate = self.selection.resolve(&reader, context.actor, Purpose::Read)?;
        let from = MessageId(self.after.map_or(0, |after| after.0.saturating_add(1)));
        let matcher = |reader: &Reader| reader.matcher_for(&predicate, Reach::Current, &access);
        let Proposal { candidates, matcher, reader } =
            Proposal::of(context.archive(), predicate.needs_content(), matcher)?;
        let mut ids = Vec::new();
        let mut consider = |id, row: MessageRow| {
            ids.extend(reader.accepts(&matcher, &access, id, &row)?.then_some(id));
            Ok(if ids.len() > limit { Break(()) } else { Continue(()) })
        };
        match candidates {
            None => reader.each_row_from(from, consider)?,
            Some(candidates) => {
                for id in candidates.into_iter().filter(|&id| id >= from) {
                    if let Some(row) = reader.row(id)?
                        && consider(id, row)?.is_break()
                    {
                        break;
                    }
                }
            }
        }
        let next = (ids.len() > limit).then(|| ids[limit - 1]);
        ids.truncate(limit);
        context.selected(&reader, &self.selection, &predicate)?;
        Ok(MessagePage { results: show(context, &reader, &ids)?, next })
    }
}

/// Each message that changed since the cursor, as it is now. So a message may come twice, and never out of date.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListChanges {
    /// From an earlier page. Without one, the feed starts at the beginning.
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct ChangePage {
    pub changes: Vec<Change>,
    pub cursor: String,
    /// False once the feed has caught up.
    pub more: bool,
    /// The consumer must `read` the ids that it holds, and drop those that do not come back. Either its scope has
    /// changed, and the feed has begun again; or it has a scope and something was purged, which leaves no trace of where.
    pub recheck: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    pub id: MessageId,
    pub state: Standing,
    /// Only if it is live.
    pub message: Option<ShownMessage>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Live,
    Tombstoned,
    Purged,
    /// It has moved to a conversation outside the reader's scope.
    OutOfScope,
}

/// `None` if this reader never could have seen it.
fn standing(touch: Touch, row: &MessageRow, access: &Access) -> Option<Standing> {
    let is_here = access.includes(row);
    let was_here = row.facts().former_conversations.iter().any(|&place| access.covers(ConversationId(place)));
    match row.state() {
        _ if row.is_memo() => None,
        _ if access.admits(row) => Some(Standing::Live),
        // The consumer has not heard of it yet. If it is restored, that is a later touch.
        _ if touch.position == touch.message.0 => None,
        State::Purged => Some(Standing::Purged),
        State::Tombstoned if is_here || was_here => Some(Standing::Tombstoned),
        State::Live if was_here => Some(Standing::OutOfScope),
        _ => None,
    }
}

/// Changes when the scope gains or loses something that is older than `position`, since the feed has passed that.
fn scope_mark(access: &Access, position: Position) -> Option<String> {
    let scope = access.scope.as_ref()?;
    let mut places =
        Vec::from_iter(scope.open.iter().flat_map(|open| open.iter().copied()).chain(scope.listed()).map(|id| id.0));
    places.extend(scope.correspondents.keys().map(|id| id.0));
    places.extend(scope.matters.iter().flat_map(|matter| &matter.members.ids));
    places.retain(|&id| id < position);
    places.sort_unstable();
    let bytes = Vec::from_iter(places.into_iter().flat_map(u64::to_le_bytes));
    Some(blake3::hash(&bytes).to_hex()[..16].into())
}

/// Where it stands, and the mark of the scope that it was given under.
fn read_cursor(cursor: Option<&str>, head: u64) -> Result<(Touch, Option<String>)> {
    let mut parts = cursor.unwrap_or("0-0").splitn(3, '-');
    let mut number = || parts.next()?.parse().ok();
    let touch = number().zip(number()).map(|(position, id)| Touch { position, message: MessageId(id) });
    let touch = touch.filter(|touch| touch.position <= head).ok_or_else(|| {
        Failure::usage("the cursor is not one of this archive's", "drop your copy, and start again with no cursor")
    })?;
    Ok((touch, parts.next().map(Into::into)))
}

impl Operation for ListChanges {
    const NAME: &'static str = "list_changes";
    const RIGHT: Right = Right::Consult;
    type Output = ChangePage;

    fn run(self, context: &Context<'_>) -> Result<ChangePage> {
        let (limit, access, reader) = (page_size(self.limit)?, context.actor.access(), context.archive().reader()?);
        let head = reader.bookmark().position;
        let (mut from, mark) = read_cursor(self.cursor.as_deref(), head)?;
        let mut recheck = from.position > 0 && mark != scope_mark(&access, from.position);
        if recheck {
            from = Touch { position: 0, message: MessageId(0) };
        }
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        // A page is short only at the end, so that its length says nothing of what lies outside the scope.
        let more = 'page: loop {
            let touches = reader.touches(from, PAGE_MESSAGES_MAX)?;
            if touches.is_empty() {
                from = Touch { position: head, message: MessageId(0) };
                break false;
            }
            for touch in touches {
                match reader.row(touch.message)?.and_then(|row| standing(touch, &row, &access)) {
                    Some(Standing::Purged) if access.scope.is_some() => recheck = true,
                    Some(_) if found.len() == limit && !seen.contains(&touch.message) => break 'page true,
                    Some(state) if seen.insert(touch.message) => found.push((touch.message, state)),
                    _ => {}
                }
                from = Touch { message: MessageId(touch.message.0 + 1), ..touch };
            }
        };
        let ids: Vec<_> = found.iter().map(|(id, _)| *id).collect();
        let mut shown: BTreeMap<_, _> = show(context, &reader, &ids)?.into_iter().map(|one| (one.id, one)).collect();
        let changes = found.into_iter().map(|(id, state)| Change { id, state, message: shown.remove(&id) });
        // One that is live and does not open was purged a moment ago, which a later page says.
        let changes = changes.filter(|change| change.state != Standing::Live || change.message.is_some()).collect();
        let mark = scope_mark(&access, from.position).map(|mark| format!("-{mark}")).unwrap_or_default();
        Ok(ChangePage { changes, cursor: format!("{}-{}{mark}", from.position, from.message.0), more, recheck })
    }
}
