use std::{fs, path::Path};

use annals_embedding::LocalSettings;
use serde_json::json;

fn settings(written: serde_json::Value) -> LocalSettings {
    serde_json::from_value(written).unwrap()
}

/// Answers each request from `answer`, which is given the path.
fn hub(answer: fn(&str) -> &'static str) -> String {
    use std::io::{BufRead, BufReader, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            write!(stream, "HTTP/1.1 {}", answer(head[0].split(' ').nth(1).unwrap())).unwrap();
        }
    });
    url
}

#[test]
fn a_model_is_fetched_whole_or_not_at_all() {
    const FILE: &str = "200 OK\r\ncontent-length: 2\r\n\r\n{}";
    const MISSING: &str = "404 Not Found\r\ncontent-length: 0\r\n\r\n";
    let cache = tempfile::tempdir().unwrap();
    let fetch = |hub: String| {
        let local = settings(json!({"name": "acme/tiny", "hub": hub}));
        local.fetch(&local.folder(Path::new("/"), cache.path()), |_| {}).map_err(|error| error.to_string())
    };
    assert!(fetch(hub(|_| MISSING)).unwrap_err().contains("/acme/tiny/resolve/main/config.json could not be fetched"));
    let cut_short =
        hub(|path| if path.ends_with("safetensors") { "200 OK\r\ncontent-length: 9\r\n\r\n{}" } else { FILE });
    assert!(fetch(cut_short).unwrap_err().contains("model.safetensors"));
    assert_eq!(fs::read_dir(cache.path().join("acme")).unwrap().count(), 0);

    fetch(hub(|path| if path.contains("Pooling") { MISSING } else { FILE })).unwrap();
    assert_eq!(fs::read_dir(cache.path().join("acme/tiny")).unwrap().count(), 3);
    fetch(hub(|_| MISSING)).unwrap();
    let problem = LocalSettings::default().load(&cache.path().join("acme/tiny")).err().unwrap().to_string();
    let expected = if cfg!(feature = "model") { "config.json: only plain BERT" } else { "--features embeddings" };
    assert!(problem.contains(expected), "{problem}");
}

/// The cosines are those that the documentation of Sentence Transformers gives for this model.
#[cfg(feature = "model")]
#[test]
#[ignore = "needs the default model in the folder that ANNALS_EMBEDDING_MODEL names"]
fn the_default_model_gives_its_published_similarities_whatever_else_is_in_the_batch() {
    let folder = std::env::var("ANNALS_EMBEDDING_MODEL").expect("ANNALS_EMBEDDING_MODEL names a folder");
    let model = LocalSettings::default().load(Path::new(&folder)).unwrap();
    let long = "会議 word ".repeat(5000);
    let texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium.", "", &long];
    let vectors = model.embed(&texts).unwrap();
    let cosine = |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(one, other)| one * other).sum::<f32>();
    for (one, other, published) in [(0, 1, 0.6660), (0, 2, 0.1046), (1, 2, 0.1411)] {
        let computed = cosine(&vectors[one], &vectors[other]);
        assert!((computed - published).abs() < 0.002, "{computed}");
    }
    assert!(cosine(&vectors[1], &model.embed(&texts[1..2]).unwrap()[0]) > 0.9999);
}
