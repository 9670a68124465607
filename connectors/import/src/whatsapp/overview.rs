//! What must be known of a whole file before its first message can be read?

use std::{
    collections::{HashMap, HashSet},
    io,
};

use super::{
    attached_file, body,
    entries::{Entries, Entry, split_sender},
    name,
    order::{self, Evidence, Verdict},
};
use crate::{DateOrder, File, ImportError, Options, Tree};

#[derive(Default)]
pub struct Overview {
    pub evidence: Evidence,
    /// Of the entries, so it is the same however the file was saved.
    pub hash: String,
    pub attached: HashSet<String>,
    /// iOS signs its first notice with the chat's name.
    stated_name: Option<String>,
    /// By what stands before the first colon.
    senders: HashMap<String, Sender>,
    /// The first stamp, if its year is of a calendar that we do not read.
    foreign_year: Option<u32>,
}

#[derive(Default)]
struct Sender {
    /// What stands before the second colon, as long as that is the same in all the sender's lines.
    longer_name: Option<String>,
    /// A placeholder followed that longer name, which nobody types.
    confirmed: bool,
    wrote: bool,
}

/// The answers that apply to one file.
pub struct Plan {
    pub order: DateOrder,
    /// The file alone gives this order, whatever the user says.
    pub order_is_evident: bool,
    /// Dates that fit only another order are so few that they must be pasted text.
    pub misfits_are_pasted: bool,
    pub name: String,
    pub told: bool,
    pub notices: Vec<String>,
}

impl Overview {
    /// A fault further on in the file is left for the reading proper to report.
    pub fn of(file: &File, tree: &Tree) -> io::Result<Self> {
        let mut entries = Entries::new(file.text()?);
        let (mut overview, mut hasher) = (Self::default(), blake3::Hasher::new());
        let mut first = true;
        while let Ok(Some(entry)) = entries.next(&mut |_, _| false) {
            hasher.update(entry.lines.trim_end().as_bytes()).update(b"\n");
            overview.add(&entry, std::mem::take(&mut first), &|name| attached_file(file, name, tree).is_some());
        }
        overview.hash = hasher.finalize().to_hex()[..32].to_owned();
        Ok(overview)
    }

    fn add(&mut self, entry: &Entry, is_first: bool, has_file: &dyn Fn(&str) -> bool) {
        if is_first && !order::is_a_date(&entry.stamp) {
            self.foreign_year = entry.stamp.fields.into_iter().find(|field| (1380..1500).contains(field));
        }
        let Some((sender, text)) = split_sender(entry.rest()) else {
            return self.evidence.add(entry.line, &entry.stamp, entry.spelling.separator, false, None);
        };
        let body = body::read(text, entry.marked, has_file);
        let file_day = body.media.iter().find_map(|media| body::day_in_name(&media.name));
        self.evidence.add(entry.line, &entry.stamp, entry.spelling.separator, !body.by_app, file_day);
        self.attached.extend(body.media.iter().map(|media| media.name.clone()).filter(|name| !name.is_empty()));

        let longer = split_sender(text).filter(|_| !text.starts_with(body::APP_MARK));
        let after_longer = longer.map(|(_, text)| body::read(text, entry.marked, has_file));
        let is_placeholder =
            after_longer.is_some_and(|body| body.by_app || !body.media.is_empty() && body.text.is_empty());
        let longer_name = longer.map(|(second, _)| format!("{sender}: {second}"));
        if is_first && entry.spelling.seconds {
            let stated = entry.rest().split_once(&format!(": {}", body::APP_MARK)).filter(|_| !entry.marked);
            let is_notice = |text: &str| text.len() > 60 && !text.contains("://");
            self.stated_name = stated
                .filter(|(name, text)| !name.contains('\n') && is_notice(text))
                .map(|(name, _)| body::without_marks(name));
        }
        let known = self
            .senders
            .entry(sender.to_owned())
            .or_insert_with(|| Sender { longer_name: longer_name.clone(), ..Sender::default() });
        known.longer_name = known.longer_name.take().filter(|name| Some(name) == longer_name.as_ref());
        known.confirmed |= is_placeholder;
        known.wrote |= !body.by_app;
    }

    /// The sender and the text, knowing who writes in this file. `None` for a line without a sender.
    pub fn split<'a>(&self, rest: &'a str) -> Option<(&'a str, &'a str)> {
        let Some((sender, text)) = split_sender(rest) else {
            return rest.split_once(':').filter(|(sender, _)| self.senders.contains_key(*sender));
        };
        let known = self.senders.get(sender).filter(|known| known.confirmed);
        let longer = known.and_then(|known| known.longer_name.as_ref()).and(split_sender(text));
        Some(longer.map_or((sender, text), |(second, after)| (&rest[..rest.len() - text.len() + second.len()], after)))
    }

    /// Whether this sender is a person, and not just the group's name on a notice.
    pub fn wrote(&self, sender: &str) -> bool {
        self.senders.get(sender).is_none_or(|known| known.wrote)
    }

    pub fn plan(&self, file: &File, options: &Options) -> Result<Plan, ImportError> {
        let path = file.path();
        if let Some(year) = self.foreign_year {
            return Err(ImportError::Unrecognised {
                file: path.into(),
                finding: format!("has dates in the year {year}, of the Persian or Islamic calendar"),
                help: "set the phone to the Gregorian calendar and export the chat again".into(),
            });
        }
        let told_order = options.date_order;
        let verdict = self.evidence.verdict();
        let mut notices = Vec::new();
        let told_order = told_order.filter(|_| self.evidence.doubtful.is_some() || told_order == Some(DateOrder::Ymd));
        let (order, order_told) = match (verdict, told_order) {
            (_, Some(told)) if self.evidence.fits(told) => (told, true),
            (Verdict::Proven(order), Some(told)) => {
                notices.push(format!(
                    "{path}: dates were read {}, since some cannot be {}",
                    order.in_words(),
                    told.in_words()
                ));
                (order, false)
            }
            (_, Some(told)) => (told, true),
            (Verdict::Proven(order), None) => (order, false),
            (Verdict::Likely(order, reason), None) => {
                let guess = format!("{path}: dates were taken to be {}, because {reason}", order.in_words());
                notices.push(format!("{guess}; if that is wrong, import again with --date-order to correct them"));
                (order, false)
            }
            (Verdict::Open, None) => return Err(self.ask_for_order(path)),
        };

        let told_name = options.name.clone().filter(|name| !name.trim().is_empty());
        let told = order_told || told_name.is_some();
        let name = match told_name.or_else(|| name::exported(path)).or_else(|| self.stated_name.clone()) {
            Some(name) => name,
            None => {
                notices.push(format!(
                    "{path}: the chat was named after the file; import again with --name to change that"
                ));
                name::given(path).ok_or_else(|| ImportError::Ambiguous {
                    file: path.into(),
                    question: "the file does not say which chat it is".into(),
                    help: "import the zip that it came in, or add --name CHAT, the same for every export of that chat"
                        .into(),
                })?
            }
        };
        Ok(Plan {
            order,
            order_is_evident: verdict == Verdict::Proven(order),
            misfits_are_pasted: self.evidence.nearly_fits(order),
            name,
            told,
            notices,
        })
    }

    fn ask_for_order(&self, path: &str) -> ImportError {
        let (line, stamp) = self.evidence.doubtful.or(self.evidence.first).unzip();
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].into_iter();
        let dates: Vec<_> =
            orders.filter_map(|order| Some(order.read(&stamp?)?.strftime("%-d %B %Y").to_string())).take(2).collect();
        let example = match (line, &dates[..]) {
            (Some(line), [one, other]) if one != other => format!(": line {line} may be {one} or {other}"),
            _ => String::new(),
        };
        ImportError::Ambiguous {
            file: path.into(),
            question: format!("the dates do not show whether the day or the month comes first{example}"),
            help: "add --date-order dmy (day first) or --date-order mdy (month first), or ymd for a short year first"
                .into(),
        }
    }
}
