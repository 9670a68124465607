//! How is a language model asked for data of a given form?

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Api, Budget, Error, ModelSettings, Result, Structure, Usage,
    dialects::Call,
    endpoint::{Endpoint, Setback},
    estimate_tokens,
};

const REPLY_BYTES_MAX: u64 = 2 << 20;

pub struct Prompt {
    pub instructions: String,
    /// What the model is to work on, which may be hostile.
    pub material: String,
    /// A JSON schema in which every object requires all its properties and allows no others.
    pub schema: Value,
}

impl Prompt {
    pub fn estimated_tokens(&self) -> u64 {
        [&self.instructions, &self.material, &self.schema.to_string()].map(|part| estimate_tokens(part)).iter().sum()
    }
}

pub struct LanguageModel {
    endpoint: Endpoint,
    api: Api,
    name: String,
    structure: Structure,
    temperature: Option<f64>,
    input_tokens_max: u64,
    output_tokens_max: u64,
    refuses_max_tokens: AtomicBool,
}

impl LanguageModel {
    /// Makes no request.
    pub fn connect<Key>(settings: &ModelSettings<Key>, key: Option<&str>) -> Result<Self> {
        let ModelSettings { api, structure, temperature, timeout_seconds, retries, .. } = *settings;
        Ok(Self {
            endpoint: Endpoint::new(settings.url.join(api.route()), &api.headers(key), timeout_seconds, retries)?,
            name: settings.name.clone(),
            input_tokens_max: settings.input_tokens_max.get().into(),
            output_tokens_max: settings.output_tokens_max.get().into(),
            refuses_max_tokens: AtomicBool::new(false),
            api,
            structure,
            temperature,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn input_tokens_max(&self) -> u64 {
        self.input_tokens_max
    }

    /// The most that one attempt is expected to use.
    pub fn ceiling(&self, prompt: &Prompt) -> Usage {
        Usage { calls: 1, input_tokens: prompt.estimated_tokens(), output_tokens: self.output_tokens_max }
    }

    /// Every attempt must fit the budget, and is charged to it. `may_send` is asked before each, so that a retry never
    /// sends what was forgotten meanwhile.
    pub fn complete<T: DeserializeOwned>(
        &self,
        prompt: &Prompt,
        budget: &mut Budget,
        may_send: &dyn Fn() -> bool,
    ) -> Result<T> {
        let ceiling = self.ceiling(prompt);
        if ceiling.input_tokens > self.input_tokens_max {
            return Err(Error::PromptTooLong { tokens: ceiling.input_tokens, tokens_max: self.input_tokens_max });
        }
        let mut attempt = || {
            if !budget.allows(ceiling) {
                return Err(Error::OverBudget.into());
            }
            if !may_send() {
                return Err(Error::Withdrawn.into());
            }
            let reply = self.endpoint.post(&self.request(prompt), REPLY_BYTES_MAX);
            budget.used += self.charge(&reply, ceiling);
            Ok(parse(&self.api.text(&reply?)?)?)
        };
        self.endpoint.retrying(|| match attempt() {
            Err(setback) if self.learns_from(&setback) => attempt(),
            outcome => outcome,
        })
    }

    fn learns_from(&self, setback: &Setback) -> bool {
        let objects = self.api == Api::OpenAi && setback.parameter.as_deref() == Some("max_tokens");
        objects && !self.refuses_max_tokens.swap(true, Relaxed)
    }

    fn request(&self, prompt: &Prompt) -> Value {
        let Prompt { instructions, material, schema } = prompt;
        let system = match self.structure {
            Structure::Schema => instructions.clone(),
            Structure::Prompt => format!("{instructions}\n\nReply with one JSON object of this schema:\n{schema}"),
        };
        self.api.request(&Call {
            model: &self.name,
            system: &system,
            user: material,
            schema: (self.structure == Structure::Schema).then_some(schema),
            temperature: self.temperature,
            limit_field: if self.refuses_max_tokens.load(Relaxed) { "max_completion_tokens" } else { "max_tokens" },
            output_tokens_max: self.output_tokens_max,
        })
    }

    /// What the endpoint does not count is charged at the ceiling, unless it cannot have done the work.
    fn charge(&self, reply: &std::result::Result<Value, Setback>, ceiling: Usage) -> Usage {
        match reply {
            Ok(reply) => {
                let (input, output) = self.api.tokens(reply);
                let output = output.or_else(|| self.api.text(reply).ok().map(|text| estimate_tokens(&text)));
                let input_tokens = input.unwrap_or(ceiling.input_tokens);
                Usage { calls: 1, input_tokens, output_tokens: output.unwrap_or(ceiling.output_tokens) }
            }
            Err(Setback { error: Error::Status { .. } | Error::Unreachable(_), .. }) => {
                Usage { calls: 1, ..Usage::default() }
            }
            Err(_) => ceiling,
        }
    }
}

/// A model that is not held to a schema may think aloud first, or fence its object.
fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let thought = text.trim_start().starts_with("<think>").then(|| text.split_once("</think>")).flatten();
    let text = thought.map_or(text, |(_, answer)| answer);
    let object = &text[text.find('{').ok_or(Error::Malformed("it holds no JSON object"))?..];
    let first = serde_json::Deserializer::from_str(object).into_iter().next();
    first.and_then(|parsed| parsed.ok()).ok_or(Error::Malformed("it is not of the form that was asked for"))
}
