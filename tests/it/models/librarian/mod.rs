//! The Librarian, as an endpoint and as an agent.

mod agent;
mod endpoint;
mod forgetting;

use annals_inference::testing::{Double, Reply, Request};
use serde_json::{Value, json};

use super::{shown, use_model};
use crate::support::{Annals, said};

const CHOSEN: &str = "Fine, the kiln logs go in Zorvex.";
const REVERSED: &str = "The kiln logs leave Zorvex for Quillon.";
const DESCRIBED: &str = "Zorvex is our store for glaze records.";

/// Three stretches of talk on the 2nd, 9th and 16th, and a private remark. The rules find no decision but the last.
fn talk() -> Annals {
    let mut private = said("private", "board", "Di", 20, "The kiln logs hide the zebrax merger.");
    private["private"] = true.into();
    Annals::with(&[
        said("described", "ops", "Ada", 2, DESCRIBED),
        said("chosen", "ops", "Bo", 2, CHOSEN),
        said("reversed", "ops", "Ada", 9, REVERSED),
        said("aside", "ops", "Cy", 9, "Reports were slow, wombatish even."),
        said("joke", "ops", "Cy", 16, "Decision: biscuits for everyone, for ever."),
        private,
    ])
}

/// A careful reader's reply. No message has the word `plantqz`.
fn reading_of(messages: &[Value], known: &[Value]) -> Value {
    let quoting = |all: &[Value], words: &str| {
        let holder = all.iter().find(|message| message["text"].as_str().is_some_and(|text| text.contains(words)));
        holder.map(|message| json!({"id": message["id"], "quotation": words}))
    };
    let mut findings = Vec::new();
    let mut summary = Vec::new();
    if let Some(chosen) = quoting(messages, CHOSEN) {
        let mut later = quoting(known, REVERSED);
        later.iter_mut().for_each(|later| later["relation"] = "superseded_by".into());
        summary.push(json!({"text": "Bo put the kiln logs in Zorvex.", "evidence": [chosen]}));
        findings.push(json!({"kind": "decision", "text": "The kiln logs go in Zorvex, plantqz.", "evidence": [chosen],
            "subjects": ["Zorvex", "kiln logs"], "conflicts": Vec::from_iter(later)}));
    }
    if let Some(described) = quoting(messages, DESCRIBED) {
        findings.push(json!({"kind": "description", "text": "Zorvex stores the glaze records.", "evidence": [described], "subjects": ["Zorvex"]}));
    }
    if let Some(reversed) = quoting(messages, REVERSED) {
        findings.push(json!({"kind": "decision", "text": "The kiln logs move to Quillon, plantqz.", "evidence": [reversed], "subjects": ["Zorvex", "kiln logs"]}));
        findings.push(json!({"kind": "status", "text": "Ada is moving the kiln logs to Quillon.", "evidence": [reversed], "subjects": ["Ada"]}));
    }
    json!({"summary": summary, "subjects": [], "findings": findings})
}

fn careful(request: &Request) -> Value {
    let own = request.material().rsplit_once("\nmessages:\n").unwrap().1;
    let messages: Vec<Value> = own.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    reading_of(&messages, &shown(request))
}

fn with_endpoint(settings: &str) -> (Annals, Double) {
    let (annals, model) = (talk(), Double::start(|request, _| Reply::saying(careful(request))));
    use_model(&annals, &model.url(), settings);
    (annals, model)
}

fn page(annals: &Annals, name: &str) -> String {
    annals.one(&["wiki", "read", name])["text"].as_str().unwrap().into()
}
