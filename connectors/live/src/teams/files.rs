//! Where are a message's pictures and files to be had?

use annals_proto::{Record, item::Subject};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use reqwest::Method;
use url::Url;

use super::Teams;
use crate::{Result, http::is_among, oauth::Api};

impl Teams {
    /// Stores `record` again, with those of its files that can be had. `links` are those that need no token, by
    /// attachment.
    pub(super) async fn store_files(&self, mut record: Record, links: &[(usize, String)]) -> Result<()> {
        let mut has_gained = false;
        for (index, file) in record.versions.iter_mut().flat_map(|it| &mut it.attachments).enumerate() {
            let id = format!("file {} of {}", index + 1, record.key);
            if let Some((_, link)) = links.iter().find(|(of, _)| *of == index) {
                let request = || async { self.files.success(self.files.get(link)?).await };
                self.context.try_for_file(&id, file, request).await?;
            } else if let Some((api, url)) = self.keeper_of(&file.url, &record.origin_id) {
                let request = || api.success("cannot fetch the file", Method::GET, url.as_str(), None);
                self.context.try_for_file(&id, file, request).await?;
            }
            has_gained |= file.body.is_some();
        }
        if has_gained {
            self.context.store(vec![self.context.item(Subject::Record(record))]).await?;
        }
        Ok(())
    }

    /// Whom to ask for a file, and where. A link to anywhere else is only a link.
    fn keeper_of(&self, link: &str, message: &str) -> Option<(&Api, Url)> {
        let (cloud, url) = (&self.settings.cloud, Url::parse(link).ok()?);
        if self.settings.fetch_shared_files && is_among(&url, &cloud.file_urls) {
            let share = format!("u!{}", URL_SAFE_NO_PAD.encode(link));
            Some((&self.shares, self.graph_url(&["shares", &share, "driveItem", "content"])))
        } else if is_among(&url, std::slice::from_ref(&cloud.graph_url)) && is_pasted(&url, message) {
            Some((&self.graph, url))
        } else {
            (is_among(&url, &cloud.service_urls) && url.path().contains("/v3/attachments/")).then_some((&self.bot, url))
        }
    }
}

/// An author writes the link, and must not have our token fetch anything but that message's own pictures.
fn is_pasted(url: &Url, message: &str) -> bool {
    let last: Vec<_> = url.path().rsplit('/').take(4).collect();
    matches!(last[..], ["$value", _, "hostedContents", id] if id == message)
}
