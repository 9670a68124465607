use annals_ops::{Selection, operations::readers::ListReaders};

use super::prelude::*;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let (fields, selection) = (&visit.fields, visit.fields.selection()?);
    let readers = (selection != Selection::default()).then(|| visit.call(ListReaders { selection })).transpose()?;
    Ok(Reply::Page(html! {
        form.row action="/console/audit/readers" {
            (input("Message ids", "ids", "text", fields.text("ids")))
            (input("Or the mail and chats of this person", "involving", "text", fields.text("involving")))
            (input("Or this conversation", "conversation", "text", fields.text("conversation")))
            button { "Find who read them" }
        }
        @match readers.as_deref() {
            None => p.muted { "A read is on record if it went beyond what the reader could see at the source." },
            Some([]) => (empty("No read of these is on record.", html! { "People read their own messages, and open ones, unrecorded." })),
            Some(readers) => (table("Readers, the latest first", &["Who", "First (UTC)", "Last (UTC)", "#Reads", "Shown"], html! {
                @for it in readers { tr {
                    td { a href=(address("audit/trail", &[("actor", &it.actor)])) { bdi { (actor(&it.actor)) } } }
                    td { (time(it.first_at)) } td { (time(it.last_at)) }
                    td.number { (number(it.entries.len() as u64)) }
                    td { (message_links(&Vec::from_iter(it.messages.iter().copied()))) }
                } }
            })),
        }
    }))
}
