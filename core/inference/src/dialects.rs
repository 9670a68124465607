//! How do OpenAI's chat completions and Anthropic's messages spell the same call?

use serde_json::{Value, json};

use crate::{Api, Error, Result};

/// One call, in neither's spelling. It offers the model no tools.
pub(crate) struct Call<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub user: &'a str,
    pub schema: Option<&'a Value>,
    pub temperature: Option<f64>,
    /// OpenAI's newer models want `max_completion_tokens`, which many other servers ignore.
    pub limit_field: &'static str,
    pub output_tokens_max: u64,
}

impl Api {
    pub(crate) fn route(self) -> &'static str {
        match self {
            Self::OpenAi => "chat/completions",
            Self::Anthropic => "messages",
        }
    }

    pub(crate) fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        match self {
            Self::OpenAi => key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect(),
            Self::Anthropic => {
                let version = ("anthropic-version", "2023-06-01".into());
                key.map(|key| ("x-api-key", key.into())).into_iter().chain([version]).collect()
            }
        }
    }

    pub(crate) fn request(self, call: &Call<'_>) -> Value {
        let (system, user) = (call.system, json!({"role": "user", "content": call.user}));
        let mut request = match self {
            Self::OpenAi => json!({"model": call.model, "messages": [{"role": "system", "content": system}, user]}),
            Self::Anthropic => json!({"model": call.model, "system": system, "messages": [user]}),
        };
        request[call.limit_field] = call.output_tokens_max.into();
        if let Some(temperature) = call.temperature {
            request["temperature"] = temperature.into();
        }
        match (self, call.schema) {
            (_, None) => {}
            (Self::OpenAi, Some(schema)) => {
                let named = json!({"name": "reply", "strict": true, "schema": schema});
                request["response_format"] = json!({"type": "json_schema", "json_schema": named});
            }
            (Self::Anthropic, Some(schema)) => {
                request["output_config"] = json!({"format": {"type": "json_schema", "schema": without_bounds(schema)}});
            }
        }
        request
    }

    /// The tokens read and written, where the endpoint says.
    pub(crate) fn tokens(self, reply: &Value) -> (Option<u64>, Option<u64>) {
        let count = |name: &str| reply["usage"][name].as_u64();
        match self {
            Self::OpenAi => (count("prompt_tokens"), count("completion_tokens")),
            Self::Anthropic => {
                let cached = ["cache_read_input_tokens", "cache_creation_input_tokens"].into_iter().filter_map(count);
                (count("input_tokens").map(|fresh| cached.fold(fresh, u64::saturating_add)), count("output_tokens"))
            }
        }
    }

    pub(crate) fn text(self, reply: &Value) -> Result<String> {
        let choice = &reply["choices"][0];
        let (stop, content) = match self {
            Self::OpenAi => (&choice["finish_reason"], &choice["message"]["content"]),
            Self::Anthropic => (&reply["stop_reason"], &reply["content"]),
        };
        match (stop.as_str(), content) {
            (Some("length" | "max_tokens" | "model_context_window_exceeded"), _) => Err(Error::CutOff),
            (Some("content_filter" | "refusal"), _) => Err(Error::Declined),
            (_, Value::String(text)) => Ok(text.clone()),
            (_, Value::Array(blocks)) => {
                Ok(blocks.iter().filter(|block| block["type"] == "text").filter_map(|it| it["text"].as_str()).collect())
            }
            _ if choice["message"]["refusal"].is_string() => Err(Error::Declined),
            _ => Err(Error::Malformed("it has no text; check `api` and `url`")),
        }
    }
}

/// Anthropic refuses a schema that bounds a length. Callers check those for themselves in any case.
fn without_bounds(schema: &Value) -> Value {
    let is_bound = |name: &str, value: &Value| {
        value.is_number() && matches!(name, "minLength" | "maxLength" | "minItems" | "maxItems")
    };
    match schema {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, value)| !is_bound(name, value));
            Value::Object(kept.map(|(name, value)| (name.clone(), without_bounds(value))).collect())
        }
        Value::Array(items) => items.iter().map(without_bounds).collect(),
        other => other.clone(),
    }
}
