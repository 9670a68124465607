//! The model is too small to write well, so this checks the protocol, and that whatever it says is kept or dropped
//! as it should be.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use annals_inference::{
    Budget, Embedder, EmbeddingSettings, EndpointEmbedder, Error, LanguageModel, ModelSettings, Prompt,
};
use serde_json::{Value, json};

use super::{pottery, use_model};
use crate::{
    server::running::{Process, spare_port},
    support::text,
};

fn llama() -> (Process, String) {
    let home = std::env::var("ANNALS_TEST_MODEL").expect("ANNALS_TEST_MODEL is what scripts/test-model prints");
    let port = spare_port();
    let mut server = Command::new(format!("{home}/llama/bin/llama-server"));
    server.args(["-m", &format!("{home}/model.gguf"), "--host", "127.0.0.1", "--port", &port.to_string()]);
    server.args(["--ctx-size", "4096", "--threads", "1", "--embeddings", "--pooling", "mean"]);
    let mut server = Process(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let (url, began) = (format!("http://127.0.0.1:{port}"), Instant::now());
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    while !client.get(format!("{url}/health")).send().is_ok_and(|reply| reply.status().is_success()) {
        assert!(
            server.0.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(120),
            "it does not start"
        );
        std::thread::sleep(Duration::from_millis(100));
    }
    (server, url)
}

#[test]
#[ignore = "needs llama.cpp and a model"]
fn llama_cpp_speaks_both_dialects_embeds_and_is_held_to_the_messages() {
    let (_server, url) = llama();
    let properties = json!({"colour": {"enum": ["qzblue", "qzgreen"]}});
    let schema =
        json!({"type": "object", "properties": properties, "required": ["colour"], "additionalProperties": false});
    let prompt = Prompt { instructions: "Reply in JSON.".into(), material: "What colour is the sky?".into(), schema };
    let complete = |api: &str, tokens: u64| {
        let settings = json!({"api": api, "url": url, "name": "small", "temperature": 0, "output_tokens_max": tokens});
        let model = LanguageModel::connect(&serde_json::from_value::<ModelSettings<()>>(settings).unwrap(), None);
        let mut budget = Budget::new(1000);
        (model.unwrap().complete::<Value>(&prompt, &mut budget, &|| true), budget.used)
    };
    let (reply, used) = complete("openai", 40);
    assert!(text(&reply.unwrap()["colour"]).starts_with("qz") && (1..40).contains(&used.output_tokens));
    // It takes Anthropic's form of request, but does not hold the reply to the schema.
    let (reply, used) = complete("anthropic", 2);
    assert!(reply == Err(Error::CutOff) && (10..40).contains(&used.input_tokens), "{reply:?} {used:?}");
    let settings: EmbeddingSettings<()> = serde_json::from_value(json!({"url": url, "name": "small"})).unwrap();
    let vectors = EndpointEmbedder::connect(&settings, None).unwrap().embed(&["a kiln", "tax law", "a kiln"]).unwrap();
    let closeness = |other: usize| vectors[0].iter().zip(&vectors[other]).map(|(a, b)| a * b).sum::<f32>();
    assert!(closeness(2) > 0.999 && closeness(1) < closeness(2));

    let annals = pottery();
    use_model(&annals, &url, "temperature = 0\nretries = 0\noutput_tokens_max = 100\ntimeout_seconds = 900");
    let is_the_models_fault =
        |problem: &Value| ["failed a check", "cut off"].iter().any(|it| text(problem).contains(it));
    let report = annals.json(&["prose", "Zorvex"]).object()["report"].clone();
    let page = &report["pages"][0];
    assert!(report["usage"]["output_tokens"].as_u64() > Some(0), "{report}");
    assert!(page["problem"].is_null() || is_the_models_fault(&page["problem"]), "{page}");
    assert_eq!(annals.wiki().contains("author_kind: model"), page["outcome"] == "published");
    let answer = annals.one(&["ask", "How long does the nightly backup take?"]);
    assert!(answer["model"] == "small" || is_the_models_fault(&answer["fallback"]), "{answer}");
    assert!(answer["found"] == false || answer["citations"].as_array().unwrap().contains(&json!(annals.id("7"))));
    annals.one(&["lint"]);
    annals.assert_sound();
}
