//! What is a subject about, apart from its prefixes and tags?

/// A subject taken apart: `Re: [ops] Fwd: Budget`.
#[derive(Default)]
pub struct Subject<'a> {
    pub topic: &'a str,
    /// The first tag in brackets.
    pub tag: Option<&'a str>,
    pub answers: bool,
    /// Its first prefix is that of a forward.
    pub forwards: bool,
}

impl<'a> Subject<'a> {
    pub fn of(subject: &'a str) -> Self {
        const ANSWERS: &str = "re aw sv vs antw odp res r rif ynt vá απ отв 回复 回覆 答复 返信 회신";
        const FORWARDS: &str = "fwd fw wg tr rv enc i vb vl doorst pd ilt пересл 转发 轉寄 転送 전달";
        let mut parts = Self { topic: subject.trim(), ..Self::default() };
        loop {
            if let Some((tag, rest)) = parts.topic.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                parts.tag.get_or_insert(tag);
                parts.topic = rest.trim_start();
                continue;
            }
            let Some((prefix, rest)) = parts.topic.split_once([':', '：']) else { return parts };
            let prefix = prefix.split(['[', '(', '^']).next().unwrap_or_default().trim().to_lowercase();
            if ANSWERS.split(' ').any(|known| known == prefix) {
                parts.answers = true;
            } else if FORWARDS.split(' ').any(|known| known == prefix) {
                parts.forwards |= !parts.answers;
            } else {
                return parts;
            }
            parts.topic = rest.trim_start();
        }
    }
}
