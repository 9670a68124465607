//! What does a Teams message's HTML say, and which message does it quote?

use annals_extract::html;
use annals_proto::{Span, SpanKind, Unread};
use html5gum::{StartTag, Token, Tokenizer};

/// The client copies the message that a reply answers into one of these: how it opens, and how it closes.
const REPLY_QUOTES: [(&str, &str); 2] = [("<blockquote", "</blockquote>"), ("<quote", "</quote>")];

/// Elements of HTML, Teams and Skype that show nothing but the text in them, or an emoji.
const TEXT_ELEMENTS: &str = "a abbr address article aside at b base bdi bdo big blockquote body br caption center cite \
    code codeblock col colgroup customemoji dd del details dfn div dl dt e_m em emoji figcaption figure font footer h1 \
    h2 h3 h4 h5 h6 head header hr html i ins kbd label legacyquote li link main mark meta nav nobr ol p pre q quote rp \
    rt ruby s samp section small source span ss strike strong style sub summary sup systemeventmessage table tbody td \
    tfoot th thead time title tr tt u ul var wbr";

#[derive(Default)]
pub struct Body {
    pub text: String,
    pub spans: Vec<Span>,
    /// The id of the message that it answers. The copy of that message is not in `text`.
    pub answers: Option<String>,
    pub forwarded: Vec<annals_proto::Forward>,
    /// How many of `media` are of those.
    pub forwarded_media: usize,
    /// Where its pasted pictures are kept.
    pub images: Vec<String>,
    /// The media type and link of all else that is kept elsewhere.
    pub media: Vec<(&'static str, String)>,
    /// Words that Teams does not show as the message's own.
    pub other_text: String,
    /// How many attachments it leaves a place for.
    pub placeholders: usize,
    /// Something in it was not understood.
    pub is_partly_read: bool,
}

impl Body {
    pub(crate) fn from_html(markup: &str) -> Self {
        let mut body = Self::default();
        let (answers, own) = own_markup(markup).unzip();
        let markup = own.as_deref().unwrap_or(markup);
        body.answers = answers;
        body.text = html::to_text(markup);
        if markup.contains("quote") {
            body.spans = quoted_lines(&body.text);
        }
        start_tags(markup).for_each(|tag| body.note(&tag));
        body
    }

    /// Notes what an element shows other than text.
    fn note(&mut self, tag: &StartTag<()>) {
        let name = String::from_utf8_lossy(&tag.name);
        let source = attribute(tag, "src");
        let is_hosted = source.contains("/hostedContents/") || source.contains("/v1/objects/");
        match &*name {
            "img" if is_hosted => self.images.push(source),
            "img" => {
                let kind = attribute(tag, "itemtype") + &attribute(tag, "class");
                self.is_partly_read |= !kind.to_ascii_lowercase().contains("emoji");
            }
            "video" if is_hosted => self.media.push(("video/*", source)),
            "audio" if is_hosted => self.media.push(("audio/*", source)),
            "attachment" => self.placeholders += 1,
            // Word's own, such as `o:p`, come with mail that is sent to a channel.
            name => self.is_partly_read |= !name.contains(':') && !TEXT_ELEMENTS.split(' ').any(|known| known == name),
        }
    }

    pub(super) fn unread(&self) -> Unread {
        if self.is_partly_read { Unread::UnknownKind } else { Unread::None }
    }

    /// Adds a line to `other_text`.
    pub(super) fn aside(&mut self, words: &str) {
        if !words.is_empty() && !self.other_text.is_empty() {
            self.other_text.push('\n');
        }
        self.other_text.push_str(words);
    }

    /// Adds a paragraph, as somebody else's words if `kind` says so.
    pub(super) fn add(&mut self, text: &str, kind: Option<SpanKind>) {
        if text.is_empty() {
            return;
        }
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        let start = self.text.len() as u32;
        self.text.push_str(text);
        self.spans.extend(kind.map(|kind| Span { start, end: self.text.len() as u32, kind: kind.into() }));
    }
}

pub(super) fn start_tags(markup: &str) -> impl Iterator<Item = StartTag<()>> {
    Tokenizer::new(markup).filter_map(|token| match token {
        Ok(Token::StartTag(tag)) => Some(tag),
        _ => None,
    })
}

/// Empty if the tag has no such attribute.
pub(super) fn attribute(tag: &StartTag<()>, name: &str) -> String {
    tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value).into_owned()).unwrap_or_default()
}

/// The id of the first message quoted, and the markup without any copy. The author's own block quotes stay.
pub(super) fn own_markup(markup: &str) -> Option<(String, String)> {
    REPLY_QUOTES.iter().find_map(|(open, close)| without_reply_quotes(markup, open, close))
}

fn without_reply_quotes(markup: &str, open: &str, close: &str) -> Option<(String, String)> {
    let (mut answers, mut own, mut rest) = (None, String::new(), markup);
    while let Some(start) = rest.find(open) {
        let quote = &rest[start..];
        // Only up to the next one, so that no markup is tokenised twice.
        let length = quote[open.len()..].find(open).map_or(quote.len(), |next| open.len() + next);
        let Some(id) = quoted_id(&quote[..length]) else {
            own.push_str(&rest[..start + length]);
            rest = &quote[length..];
            continue;
        };
        let Some((_, after)) = quote.split_once(close) else { break };
        answers = answers.or(Some(id));
        own.push_str(&rest[..start]);
        rest = after;
    }
    answers.map(|id| (id, own + rest))
}

fn quoted_id(quote: &str) -> Option<String> {
    let tag = start_tags(quote).next()?;
    let id = attribute(&tag, if attribute(&tag, "itemtype").ends_with("/Reply") { "itemid" } else { "messageid" });
    Some(id).filter(|id| !id.is_empty())
}

fn quoted_lines(text: &str) -> Vec<Span> {
    let (mut spans, mut start) = (Vec::<Span>::new(), 0);
    for line in text.split('\n') {
        let end = start + line.len() as u32;
        match spans.last_mut() {
            _ if !line.starts_with('>') => {}
            Some(last) if last.end + 1 == start => last.end = end,
            _ => spans.push(Span { start, end, kind: SpanKind::Quote.into() }),
        }
        start = end + 1;
    }
    spans
}

/// A link without its query, where SharePoint and its like put their tokens.
pub(super) fn without_token(url: &str) -> &str {
    url.split_once('?').map_or(url, |(bare, _)| bare)
}

/// The six first reactions are words in some places and emoji in others.
pub fn reaction_emoji(kind: &str) -> &str {
    match kind {
        "like" => "👍",
        "heart" => "❤️",
        "laugh" => "😆",
        "surprised" => "😮",
        "sad" => "🙁",
        "angry" => "😠",
        other => other,
    }
}
