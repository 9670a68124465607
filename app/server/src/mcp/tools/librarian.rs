//! The tools by which an agent is the wiki's Librarian.

use annals_ops::{
    Operation,
    operations::librarian::{NextReading, SubmitReading},
};
use serde_json::json;

use super::{Parameter, Tool};

/// In place of a JSON type, for the parameter that has a schema of its own.
pub(super) const READING: &str = "reading";

pub(super) const NEXT_READING: Tool = Tool {
    name: "next_reading",
    right: NextReading::RIGHT,
    description: "Get the next thread to read for the wiki, with the `instructions` for reading it. It is yours for 30 \
        minutes. Answer with `submit_reading`, and then ask again, until `ticket` is null.",
    writes: true,
    parameters: &[],
    perform: |caller, _| Ok(json!(caller.call(NextReading::default())?)),
};

pub(super) const SUBMIT_READING: Tool = Tool {
    name: "submit_reading",
    right: SubmitReading::RIGHT,
    description: "Submit what you found in a thread from `next_reading`, even if that is nothing. If a part fails a \
        check, the error names it and nothing is stored: mend or drop that part, and submit again.",
    writes: true,
    parameters: &[&[
        Parameter("ticket", "string", true, "As `next_reading` gave it."),
        Parameter("reading", READING, true, "Your reply, as the instructions describe it."),
        Parameter("model", "string", false, "Your model's name, for the record."),
    ]],
    perform: |caller, given| {
        let (ticket, reading) = (given.required("ticket")?, given.required("reading")?);
        Ok(json!(caller.call(SubmitReading { ticket, reading, model: given.optional("model")?, wiki: None })?))
    },
};
