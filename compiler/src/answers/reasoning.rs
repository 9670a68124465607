//! How does a model answer? It reads what was found, and either makes claims or names other words to search for.

use annals_archive::{Error, Inputs};
use annals_inference::{Budget, LanguageModel};

use super::{Asking, Sight, question::Question, ranking::Judged};
use crate::grounding::{Rejection, Source, Statement, Task};

/// The first is for the question itself.
const SEARCHES_MAX: usize = 3;
/// Of each search's passages.
const PASSAGES_SHOWN_MAX: usize = 10;

pub(super) struct Reasoned {
    pub outcome: Result<Vec<Statement>, Rejection>,
    /// From every round, since each search came of what was shown before it.
    pub inputs: Inputs,
    pub searches: Vec<String>,
    /// The passages of each search in turn, best first.
    pub shown: Vec<Judged>,
}

pub(super) fn reason<E: From<Error>>(
    asking: &Asking<'_, E>,
    sight: &Sight<'_>,
    question: &Question,
    model: &LanguageModel,
    budget: &mut Budget,
) -> Result<Reasoned, E> {
    let (mut rounds, mut searches, mut inputs) =
        (vec![asking.look(sight, asking.question, question)?], vec![], Inputs::default());
    loop {
        // Each search's best, then each one's second best, so that all have a share of a prompt that is too small.
        let ranked = (0..PASSAGES_SHOWN_MAX).flat_map(|rank| rounds.iter().rev().filter_map(move |all| all.get(rank)));
        let (ranked, mut sources) = (ranked.collect::<Vec<_>>(), Vec::<Source>::new());
        for source in ranked.iter().flat_map(|judged| &judged.passage.messages) {
            sources.extend((!sources.iter().any(|known| known.id == source.id)).then(|| source.clone()));
        }
        let mut wanted =
            format!("Answer this question, the direct answer first: {}", serde_json::json!(asking.question));
        if !searches.is_empty() {
            wanted += &format!("\nAlready searched for: {}", serde_json::json!(searches));
        }
        let mut task = Task { wanted, title: String::new(), may_search: rounds.len() < SEARCHES_MAX, sources };
        task.fit(model);
        let read = ranked.iter().flat_map(|judged| &judged.read);
        read.filter(|message| task.sources.iter().any(|source| source.id == message.id)).for_each(|it| inputs.add(it));
        match task.run(asking.archive, model, budget, &inputs, sight.reader.bookmark().position) {
            Ok(reply)
                if reply.claims.is_empty()
                    && task.may_search
                    && !reply.search.is_empty()
                    && !searches.contains(&reply.search) =>
            {
                rounds.push(asking.look(sight, &reply.search, &asking.weigh(sight, &reply.search)?)?);
                searches.push(reply.search);
            }
            outcome => {
                let shown = rounds.into_iter().flat_map(|all| all.into_iter().take(PASSAGES_SHOWN_MAX)).collect();
                return Ok(Reasoned { outcome: outcome.map(|reply| reply.claims), inputs, searches, shown });
            }
        }
    }
}
