//! What is the other side told of a message that is withheld or masked? Enough to judge the claim, and none of its words.
//!
//! A subject can give the advice away, so the log has only the description that a reviewer wrote for it.

use super::{
    Items, Result,
    censor::Treatment,
    folder::Folder,
    production::{Custodians, Numbers},
    table::{Table, joined},
};
use crate::review::description;
use annals_archive::Matter;

const COLUMNS: &str =
    "number,first_bates,last_bates,id,date,type,custodian,author,to,cc,bcc,attachments,description,basis,treatment";

pub(super) fn write(items: &mut Items<'_>, matter: &Matter, numbers: &Numbers, folder: &Folder) -> Result<()> {
    let (reader, contents) = (items.reader, items.contents);
    let (mut table, custodians) =
        (Table::with_columns(folder, "privilege-log.csv", COLUMNS)?, Custodians::of(contents, matter)?);
    let logged = Vec::from_iter(
        contents.ids.iter().copied().filter(|&id| contents.censor.withholds(id) || contents.censor.masks(id)),
    );
    let mut number = 0;
    items.each(&logged, |item| {
        let (attachments, basis, treatment) = match item.treatment {
            Treatment::Withheld { attachments } => (attachments, "privileged", "withheld"),
            _ => {
                (item.current.attachments.len(), "a passage is masked", "masked: produced as text, with no native file")
            }
        };
        let [first, last] =
            numbers.get(&item.id).map(|ends| ends.map(|it| contents.request.production.bates(it))).unwrap_or_default();
        let [to, cc, bcc] = item.addressees();
        number += 1;
        Ok(table.cells(&[
            &number.to_string(),
            &first,
            &last,
            &item.id.to_string(),
            &joined(item.sent_at),
            &item.channel.to_string(),
            &joined(custodians.names(item)),
            &item.author.in_full(),
            &to,
            &cc,
            &bcc,
            &attachments.to_string(),
            &contents.censor.label(&description(reader, matter, item.id)?),
            basis,
            treatment,
        ])?)
    })?;
    Ok(table.finish(folder)?)
}
