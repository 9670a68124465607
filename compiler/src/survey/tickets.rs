//! Which tickets get a page? Those that the most messages name.

use annals_archive::Result;

use super::{coarse, sums::Recount};
use crate::{
    ledger::Ticket,
    names::Paths,
    paths::TICKETS,
    tables::{Editor, Table, Tables, damaged},
};

const TICKETS_MAX: usize = 1000;
/// With more, an issue whose address was pasted only once gets no page.
const TICKETS_ALL_PAGED_MAX: usize = 31;

fn is_slight(ticket: &Ticket) -> bool {
    ticket.messages == 1 && ticket.name.contains('#')
}

/// Its key among the ranked tickets.
fn place(ticket: &Ticket) -> Vec<u8> {
    [&[is_slight(ticket).into()][..], &(!coarse(ticket.messages)).to_be_bytes(), ticket.name.as_bytes()].concat()
}

pub(super) fn recount(recount: &Recount, editor: &Editor) -> Result<()> {
    for (name, &by) in recount.tickets.iter().filter(|(_, by)| **by != 0) {
        let messages = editor.flushed.get(Table::Tickets, name)?.unwrap_or(0);
        let mut ticket = Ticket { name: name.clone(), messages, ..Ticket::default() };
        editor.remove(Table::RankedTickets, place(&ticket));
        ticket.messages = (i64::from(messages) + by).try_into().map_err(|_| damaged())?;
        editor.set(Table::Tickets, name, &ticket.messages)?;
        if ticket.messages > 0 {
            editor.put(Table::RankedTickets, place(&ticket), &ticket)?;
        }
    }
    Ok(())
}

/// By name. Those that were among `former` keep their numbers.
pub(super) fn choose(tables: &Tables, former: &[Ticket]) -> Result<Vec<Ticket>> {
    let mut tickets = Vec::new();
    tables.each(Table::RankedTickets, |_, ticket: Ticket| {
        tickets.push(ticket);
        tickets.len() < TICKETS_MAX
    })?;
    if tickets.len() > TICKETS_ALL_PAGED_MAX {
        tickets.retain(|ticket| !is_slight(ticket));
    }
    tickets.sort_unstable_by(|one, other| one.name.cmp(&other.name));
    let (mut paths, mut spare) =
        (Paths::under(TICKETS), super::spare_numbers(former.iter().map(|ticket| ticket.number)));
    for ticket in &mut tickets {
        let known = former.binary_search_by(|other| other.name.cmp(&ticket.name));
        (ticket.path, ticket.number) =
            (paths.take(&ticket.name), known.map_or_else(|_| spare(), |at| former[at].number));
    }
    Ok(tickets)
}
