//! What does this policy file say, and on which lines is it wrong?
//!
//! Anything that could be read in two ways is a mistake: a misspelt key that was ignored would widen a rule that deletes.

use annals_proto::{CountedFrom, Named, Period, Policy, RetentionRule};
use annals_select::{
    Condition, Predicate,
    names::fold,
    words::{Words, tag_of},
};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Mistake, PolicyError, Tier, nearest, period};

pub const FILE_BYTES_MAX: usize = 1 << 20;
const RULES_MAX: usize = 1000;
const CEILING_DEFAULT: u32 = 50_000;
const POLICY_KEYS: [&str; 5] = ["grace", "restored_for", "purge_needs_approval", "ceiling", "rule"];
const RULE_KEYS: [&str; 20] = [
    "name",
    "sources",
    "conversations",
    "people",
    "involving",
    "labels",
    "matching",
    "where",
    "keep_for",
    "delete_after",
    "purge_deleted_after",
    "purge_forgotten_after",
    "from",
    "trigger",
    "never_record",
    "locked",
    "legal_basis",
    "fade_after",
    "types",
    "tags",
];

type Value<'a> = Spanned<DeValue<'a>>;

struct Reading<'a> {
    text: &'a str,
    mistakes: Vec<Mistake>,
}

/// The policy, and the line on which each rule begins.
pub fn parse(text: &str) -> Result<(Policy, Vec<usize>), PolicyError> {
    let mut reading = Reading { text, mistakes: Vec::new() };
    let mut read = (Policy::default(), Vec::new());
    if text.len() > FILE_BYTES_MAX {
        reading.wrong(0, "a policy may be 1 MiB at most");
    } else {
        match DeTable::parse(text) {
            Ok(table) => read = reading.policy(table.get_ref()),
            Err(error) => reading.wrong(error.span().map_or(0, |span| span.start), error.message().trim()),
        }
    }
    reading.mistakes.sort_by_key(|mistake| mistake.line);
    if reading.mistakes.is_empty() { Ok(read) } else { Err(PolicyError::File(reading.mistakes)) }
}

impl Reading<'_> {
    fn line(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    fn wrong(&mut self, offset: usize, problem: impl Into<String>) {
        if self.mistakes.len() < 50 {
            self.mistakes.push(Mistake { line: self.line(offset), problem: problem.into() });
        }
    }

    fn policy(&mut self, table: &DeTable<'_>) -> (Policy, Vec<usize>) {
        let (restored_for, text) = (Some(period::days(30)), self.text.into());
        let mut policy =
            Policy { restored_for, ceiling: CEILING_DEFAULT, text, expires_undated: true, ..Policy::default() };
        let mut lines = Vec::new();
        for (key, value) in table.iter() {
            let (at, key) = (key.span().start, &**key.get_ref());
            match (key, value.get_ref()) {
                ("grace", _) => policy.grace = self.finite_period(key, value),
                ("restored_for", _) => policy.restored_for = self.period(key, value),
                ("purge_needs_approval", _) => policy.purge_needs_approval = self.flag(key, value),
                ("ceiling", _) => policy.ceiling = self.share(value),
                ("rule", DeValue::Array(rules)) if rules.len() > RULES_MAX => {
                    self.wrong(at, format!("a policy may have {RULES_MAX} rules at most"));
                }
                ("rule", DeValue::Array(rules)) => {
                    for written in rules.iter() {
                        let (at, rule) = (written.span().start, self.rule(written));
                        if !rule.name.is_empty() && policy.rules.iter().any(|old| fold(&old.name) == fold(&rule.name)) {
                            self.wrong(at, format!("there already is a rule named {}", rule.name));
                        }
                        policy.rules.push(rule);
                        lines.push(self.line(at));
                    }
                }
                ("rule", _) => self.wrong(at, "begin each rule with [[rule]], in double brackets"),
                _ if RULE_KEYS.contains(&key) => self.wrong(at, format!("`{key}` belongs under a [[rule]]")),
                _ => self.unknown(at, key, &POLICY_KEYS),
            }
        }
        (policy, lines)
    }

    fn rule(&mut self, written: &Value<'_>) -> RetentionRule {
        let (mut rule, mut from, mistakes_before) = (RetentionRule::default(), None, self.mistakes.len());
        let Some(table) = written.get_ref().as_table() else {
            self.wrong(written.span().start, "begin each rule with [[rule]]");
            return rule;
        };
        let named = |names: Vec<String>| names.into_iter().map(|name| Named { name, ids: Vec::new() }).collect();
        for (key, value) in table.iter() {
            let (at, key) = (key.span().start, &**key.get_ref());
            match key {
                "name" => rule.name = self.words(key, value),
                "sources" => rule.sources = self.list(key, value),
                "conversations" => rule.conversations = named(self.list(key, value)),
                "people" => rule.people = named(self.list(key, value)),
                "involving" => rule.involving = named(self.list(key, value)),
                "labels" => rule.labels = self.list(key, value).iter().map(|label| fold(label)).collect(),
                "matching" => rule.matching = self.matching(value),
                "where" => self.query(&mut rule, value),
                "keep_for" => rule.keep_for = self.period(key, value),
                "delete_after" => rule.delete_after = self.finite_period(key, value),
                "purge_deleted_after" => rule.purge_deleted_after = self.finite_period(key, value),
                "purge_forgotten_after" => rule.purge_forgotten_after = self.finite_period(key, value),
                "fade_after" => rule.fade_after = self.finite_period(key, value),
                "types" => rule.types = self.tags(key, value),
                "tags" => rule.tags = self.tags(key, value),
                "from" => from = self.start(value),
                "trigger" => rule.trigger = fold(&self.words(key, value)),
                "never_record" => rule.never_record = self.flag(key, value),
                "locked" => rule.locked = self.flag(key, value),
                "legal_basis" => rule.legal_basis = self.words(key, value),
                _ if POLICY_KEYS.contains(&key) => self.wrong(at, format!("`{key}` belongs above the first [[rule]]")),
                _ => self.unknown(at, key, &RULE_KEYS),
            }
        }
        rule.set_from(from.unwrap_or(if rule.trigger.is_empty() { CountedFrom::Sent } else { CountedFrom::Trigger }));
        // A key that was misread would make the rule look senseless too.
        if let Some(problem) = senseless(&rule).filter(|_| self.mistakes.len() == mistakes_before) {
            self.wrong(written.span().start, problem);
        }
        rule
    }

    fn unknown(&mut self, at: usize, key: &str, known: &[&str]) {
        let hint = match nearest(key, known.iter().copied()).or((key == "person").then_some("people")) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("the keys here are {}", known.join(", ")),
        };
        self.wrong(at, format!("there is no key `{}`; {hint}", key.escape_debug()));
    }

    fn words(&mut self, key: &str, value: &Value<'_>) -> String {
        let text = value.get_ref().as_str().map(str::trim);
        match text {
            None => self.wrong(value.span().start, format!("`{key}` takes text in quotes")),
            Some(text) if fold(text).is_empty() => self.wrong(value.span().start, format!("`{key}` is empty")),
            Some(text) if text.contains(char::is_control) => {
                self.wrong(value.span().start, format!("`{key}` holds a line break or another control character"));
            }
            Some(text) => return text.into(),
        }
        String::new()
    }

    fn list(&mut self, key: &str, value: &Value<'_>) -> Vec<String> {
        match value.get_ref() {
            DeValue::Array(values) if values.is_empty() => {
                self.wrong(value.span().start, format!("`{key}` is empty; to cover all of them, leave it out"));
                Vec::new()
            }
            DeValue::Array(values) => values.iter().map(|value| self.words(key, value)).collect(),
            _ => vec![self.words(key, value)],
        }
    }

    fn tags(&mut self, key: &str, value: &Value<'_>) -> Vec<String> {
        self.list(key, value).iter().map(|tag| tag_of(tag)).collect()
    }

    fn matching(&mut self, value: &Value<'_>) -> Vec<String> {
        let mistakes_before = self.mistakes.len();
        let list = self.list("matching", value);
        // The archive's matcher finds "&" nowhere, which would leave a keep rule keeping nothing.
        if list.iter().flat_map(|words| words.split_whitespace()).any(|word| Words::of(word).next().is_none()) {
            self.wrong(value.span().start, "`matching` has a word with no letter or digit, which no message can match");
        }
        let refused = list.iter().find_map(|words| Predicate::matching(words).err());
        if let Some(error) = refused.filter(|_| self.mistakes.len() == mistakes_before) {
            let problem = format!("`matching` takes plain words: {error}; {}; `where` takes a query", error.help);
            self.wrong(value.span().start, problem);
        }
        list
    }

    fn query(&mut self, rule: &mut RetentionRule, value: &Value<'_>) {
        let at = value.span().start;
        let Some(text) = value.get_ref().as_str() else { return self.wrong(at, "`where` takes a query in quotes") };
        let query = match Predicate::parse(text, 0) {
            Ok(query) if query.goes_by_review() => {
                return self.wrong(at, "`where` cannot go by a matter or a tag; use a label");
            }
            Ok(query) if Predicate::parse(text, period::DAY).as_ref() == Ok(&query) => query,
            Ok(_) => return self.wrong(at, "`where` cannot go by today or yesterday; write the date"),
            Err(error) => return self.wrong(at, format!("`where` cannot be read: {error}; {}", error.help)),
        };
        for (condition, _) in query.conditions() {
            let (names, name) = match condition {
                Condition::Person(_, name) => (&mut rule.query_people, name),
                Condition::In(name) => (&mut rule.query_conversations, name),
                _ => continue,
            };
            if names.iter().all(|named| named.name != *name) {
                names.push(Named { name: name.clone(), ids: Vec::new() });
            }
        }
        rule.query = if query.is_everything() { String::new() } else { query.to_string() };
    }

    fn flag(&mut self, key: &str, value: &Value<'_>) -> bool {
        value.get_ref().as_bool().unwrap_or_else(|| {
            self.wrong(value.span().start, format!("`{key}` takes true or false, without quotes"));
            false
        })
    }

    fn period(&mut self, key: &str, value: &Value<'_>) -> Option<Period> {
        let read =
            value.get_ref().as_str().ok_or("takes a period in quotes, such as \"30 days\"").and_then(period::parse);
        read.map_err(|problem| self.wrong(value.span().start, format!("`{key}` {problem}"))).ok()
    }

    fn finite_period(&mut self, key: &str, value: &Value<'_>) -> Option<Period> {
        let period = self.period(key, value)?;
        if period.forever {
            self.wrong(value.span().start, format!("`{key}` cannot be forever; leave it out instead"));
        }
        Some(period)
    }

    fn start(&mut self, value: &Value<'_>) -> Option<CountedFrom> {
        match value.get_ref().as_str().map(|from| fold(from).replace([' ', '-'], "_")).as_deref() {
            Some("sent") => return Some(CountedFrom::Sent),
            Some("last_edit") => return Some(CountedFrom::LastEdit),
            Some("labelling") => return Some(CountedFrom::Labelling),
            _ => {}
        }
        let problem = "`from` is \"sent\", \"last_edit\" or \"labelling\"; for an event, write trigger = \"its-name\"";
        self.wrong(value.span().start, problem);
        None
    }

    /// In millionths.
    fn share(&mut self, value: &Value<'_>) -> u32 {
        let percent =
            value.get_ref().as_str().and_then(|text| text.trim().strip_suffix('%')?.trim().parse::<f64>().ok());
        let share =
            percent.filter(|percent| (0.0..=100.0).contains(percent)).map(|percent| (percent * 1e4).round() as u32);
        share.unwrap_or_else(|| {
            self.wrong(value.span().start, "`ceiling` takes a share in quotes, from \"0%\" to \"100%\"");
            0
        })
    }
}

fn senseless(rule: &RetentionRule) -> Option<&'static str> {
    let periods = [rule.keep_for, rule.delete_after, rule.purge_deleted_after, rule.purge_forgotten_after];
    let keeps_or_deletes = periods.iter().any(Option::is_some);
    let has_period = keeps_or_deletes || rule.fade_after.is_some();
    let query = super::scope::query(rule).unwrap_or_default();
    let asks_for_label = query.conditions().iter().any(|(condition, _)| matches!(condition, Condition::Label(_)));
    let checks = [
        (rule.name.is_empty(), "the rule needs a `name`"),
        (
            !has_period && !rule.never_record,
            "the rule does nothing; give it `keep_for`, `delete_after`, `fade_after` or `never_record`",
        ),
        (
            rule.never_record && (has_period || rule.from() != CountedFrom::Sent),
            "what is never recorded has no periods; make this two rules",
        ),
        (
            rule.never_record && (!rule.labels.is_empty() || asks_for_label),
            "`never_record` cannot go by labels, which are given after recording",
        ),
        (
            rule.never_record && Tier::of(rule) == Tier::Everything,
            "this rule would record nothing at all; name sources, conversations, people or words",
        ),
        (
            rule.types.len() + rule.tags.len() > 0 && (keeps_or_deletes || rule.never_record),
            "`types` and `tags` choose only what fades; to keep or delete notes, use sources = [\"agent\"]",
        ),
        (
            rule.fade_after.is_some() && (!rule.matching.is_empty() || query.needs_content()),
            "`fade_after` cannot go by `matching`, or by what a message holds; use a label",
        ),
        (rule.locked && asks_for_label, "a locked rule names labels in `labels`, which then cannot be taken off"),
        (rule.locked && rule.keep_for.is_none(), "only a rule with `keep_for` can be locked"),
        (!rule.trigger.is_empty() && rule.from() != CountedFrom::Trigger, "give `from` or `trigger`, but not both"),
        (rule.from() == CountedFrom::Labelling && rule.labels.is_empty(), "from = \"labelling\" needs `labels`"),
    ];
    checks.into_iter().find(|(is_so, _)| *is_so).map(|(_, problem)| problem)
}
