//! Where are a message's pictures and files to be had?

use annals_proto::{Attachment, Record, item::Subject};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use reqwest::Method;
use url::Url;

use super::Teams;
use crate::{Error, Result, http::is_among};

impl Teams {
    /// Stores `record` again, with those of its files that can be had. The others are listed as missing, since one
    /// broken file must not hold up a conversation. `links` are those that need no token, by attachment.
    pub(super) async fn store_files(&self, mut record: Record, links: &[(usize, String)]) -> Result<()> {
        let (monitor, mut has_gained) = (&self.context.monitor, false);
        for (index, file) in record.versions.iter_mut().flat_map(|it| &mut it.attachments).enumerate() {
            let id = format!("file {} of {}", index + 1, record.key);
            let link = links.iter().find(|(of, _)| *of == index).map(|(_, link)| link.as_str());
            match self.fetch(file, link, &record.origin_id).await {
                Ok(()) => monitor.attachment_fetched(&id),
                Err(error @ (Error::Stopped | Error::Sink(_))) => return Err(error),
                Err(error) => monitor.attachment_missing(&id, &error),
            }
            has_gained |= file.body.is_some();
        }
        if has_gained {
            self.context.store(vec![self.context.item(Subject::Record(record))]).await?;
        }
        Ok(())
    }

    /// A link to anywhere else is only a link.
    async fn fetch(&self, file: &mut Attachment, link: Option<&str>, message: &str) -> Result<()> {
        const DOING: &str = "cannot fetch the file";
        let cloud = &self.settings.cloud;
        let response = match (link, Url::parse(&file.url)) {
            (Some(link), _) => self.files.success(self.files.get(link)?).await?,
            (None, Ok(url)) if self.settings.fetch_shared_files && is_among(&url, &cloud.file_urls) => {
                let share = format!("u!{}", URL_SAFE_NO_PAD.encode(&file.url));
                let url = self.graph_url(&["shares", &share, "driveItem", "content"]);
                self.shares.success(DOING, Method::GET, url.as_str(), None).await?
            }
            (None, Ok(url)) if is_among(&url, std::slice::from_ref(&cloud.graph_url)) && is_pasted(&url, message) => {
                self.graph.success(DOING, Method::GET, url.as_str(), None).await?
            }
            (None, Ok(url)) if is_among(&url, &cloud.service_urls) && url.path().contains("/v3/attachments/") => {
                self.bot.success(DOING, Method::GET, url.as_str(), None).await?
            }
            _ => return Ok(()),
        };
        self.context.download(file, response).await
    }
}

/// An author writes the link, and must not have our token fetch anything but that message's own pictures.
fn is_pasted(url: &Url, message: &str) -> bool {
    let last: Vec<_> = url.path().rsplit('/').take(4).collect();
    matches!(last[..], ["$value", _, "hostedContents", id] if id == message)
}
