//! What can one segment say of a bound predicate?
//!
//! The matcher asks whether a message's [`Fit`] reaches some step. For each node the index gives the documents of
//! which that is sure, and those of which it is possible. AND, OR and NOT are then set algebra.
//!
//! The index knows a live message as it is shown, and that decides the steps `Likely` and `Now`. History can only
//! lift a fit to a lower step, or keep it from `Always`. Of history the index knows the words, and that there is some.

use annals_select::{Feature, Field, Fit, Fits, Node, Pattern, Reach, Role, Test};
use tantivy::DocId;

use super::patterns;
use crate::{bits::Bits, columns::Segment, marks::Marks};

pub(crate) struct Estimate {
    pub sure: Bits,
    /// With those that are sure.
    pub possible: Bits,
}

impl Estimate {
    pub fn exactly(documents: Bits) -> Self {
        Self { sure: documents.clone(), possible: documents }
    }

    /// Of the documents `among`.
    pub fn of(root: &Node, reach: Reach, segment: &Segment, among: &Bits) -> tantivy::Result<Self> {
        Estimator { segment, reach }.node(root, reach.least(), among)
    }

    pub fn narrow_to(&mut self, other: Self) {
        self.sure &= &other.sure;
        self.possible &= &other.possible;
    }

    pub fn keep(&mut self, documents: &Bits) {
        self.sure &= documents;
        self.possible &= documents;
    }

    /// Where `doubtful`, the index cannot say.
    fn doubting(mut self, doubtful: &Bits) -> Self {
        self.sure -= doubtful;
        self.possible |= doubtful;
        self
    }
}

struct Estimator<'a> {
    segment: &'a Segment,
    reach: Reach,
}

/// Postings cost least. Columns and positions are read for each document that is still in question.
fn cost(node: &Node) -> u8 {
    match node {
        Node::All(parts) | Node::Any(parts) => parts.iter().map(cost).max().unwrap_or(0),
        Node::Not(inner) => cost(inner),
        Node::Test(Test::Words { field, pattern, .. }) if patterns::is_one_word(*field, pattern) => 0,
        Node::Test(Test::Words { .. }) => 2,
        Node::Test(_) => 1,
    }
}

fn cheapest_first(parts: &[Node]) -> Vec<&Node> {
    let mut parts = Vec::from_iter(parts);
    parts.sort_by_cached_key(|part| cost(part));
    parts
}

/// `NOT a` reaches `least` just where `a` does not reach this.
fn opposite(least: Fit) -> Fit {
    match least.negated() {
        Fit::Never => Fit::Once,
        Fit::Once => Fit::Unlikely,
        Fit::Unlikely => Fit::Likely,
        Fit::Likely => Fit::Now,
        Fit::Now | Fit::Always => Fit::Always,
    }
}

impl Estimator<'_> {
    fn node(&self, node: &Node, least: Fit, among: &Bits) -> tantivy::Result<Estimate> {
        if among.is_empty() {
            return Ok(Estimate::exactly(among.clone()));
        }
        Ok(match node {
            Node::All(parts) => {
                let mut all = Estimate::exactly(among.clone());
                for part in cheapest_first(parts) {
                    all.narrow_to(self.node(part, least, &all.possible)?);
                }
                all
            }
            Node::Any(parts) => {
                let mut any = Estimate::exactly(among.cleared());
                for part in cheapest_first(parts) {
                    let part = self.node(part, least, &among.without(&any.sure))?;
                    any.sure |= &part.sure;
                    any.possible |= &part.possible;
                }
                any
            }
            Node::Not(inner) => {
                let inner = self.node(inner, opposite(least), among)?;
                Estimate { sure: among.without(&inner.possible), possible: among.without(&inner.sure) }
            }
            // Any history at all may keep a fit from the highest step.
            Node::Test(_) if least == Fit::Always => {
                Estimate { sure: among.cleared(), ..self.node(node, Fit::Now, among)? }
            }
            Node::Test(test) => self.test(test, least, among)?,
        })
    }

    fn test(&self, test: &Test, least: Fit, among: &Bits) -> tantivy::Result<Estimate> {
        let segment = self.segment;
        let counts_history = least < Fit::Likely;
        let reaches = |fits: &Fits, id: u64| fits.get(&id).is_some_and(|&fit| fit >= least);
        let unknown = || Estimate { sure: among.cleared(), possible: among.clone() };
        let by_column = |holds: &dyn Fn(DocId) -> bool| {
            let mut estimate = Estimate::exactly(among.filtered(holds));
            if counts_history {
                estimate.possible |= &among.and(segment.marked(Marks::REVISED));
            }
            estimate
        };
        let by_mark = |mark| Estimate::exactly(among.and(segment.marked(mark))).doubting(&self.unshown(among));
        Ok(match test {
            Test::Words { field: Field::Original, .. } => unknown(),
            Test::Words { field, pattern, .. } => self.words(*field, pattern, counts_history, among)?,
            // No mark tells of a reaction that was taken back, and no column of a delivery.
            Test::Has(Feature::Reaction) | Test::Sent(_) if counts_history => unknown(),
            Test::Has(feature) => by_mark(Marks::for_feature(*feature)),
            Test::Unsearchable => by_mark(Marks::UNSEARCHABLE),
            Test::Sent(period) => by_column(&|document| segment.sent(document).is_some_and(|at| period.contains(at))),
            Test::Person { role: Role::From, people, .. } => {
                by_column(&|document| reaches(&people.fits, segment.author(document)))
            }
            Test::Person { .. } => unknown(),
            Test::In(places) => {
                by_column(&|document| segment.conversations(document).any(|id| reaches(&places.fits, id)))
            }
            Test::Labelled(messages) => by_column(&|document| reaches(messages, segment.id(document).0)),
            Test::Ids(ids) => by_column(&|document| ids.contains(&segment.id(document))),
            Test::Supplied(supply) => {
                let sure = among.filtered(|document| supply.channel == Some(segment.marks(document).channel()));
                let is_only_a_channel = supply.imports.is_empty() && supply.repeated.is_empty();
                if is_only_a_channel { Estimate::exactly(sure) } else { Estimate { sure, ..unknown() } }
            }
        })
    }

    fn words(&self, field: Field, pattern: &Pattern, counts_history: bool, among: &Bits) -> tantivy::Result<Estimate> {
        let shown = patterns::shown_in(self.segment, field, pattern, among)?;
        let unshown = self.unshown(among);
        let sure = if patterns::is_exact(pattern) { shown.without(&unshown) } else { among.cleared() };
        let mut possible = shown;
        // An original's free fields are indexed among what is hidden.
        let may_hide = if field == Field::Anywhere { among } else { &unshown };
        possible |= &patterns::may_be_hidden_in(self.segment, pattern, may_hide)?;
        if counts_history {
            possible |= &among.and(self.segment.marked(Marks::DOUBTFUL));
        }
        Ok(Estimate { sure, possible })
    }

    /// Those that the matcher may judge by a wording which an ordinary search does not show.
    fn unshown(&self, among: &Bits) -> Bits {
        let mut unshown = among.without(self.segment.marked(Marks::LIVE));
        if self.reach != Reach::Current {
            unshown |= &among.and(self.segment.marked(Marks::REVISED));
        }
        unshown
    }
}
