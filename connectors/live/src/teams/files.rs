//! Where are a message's pictures and files to be had?

use annals_proto::Record;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use url::Url;

use super::Teams;
use crate::{Result, files::Keeper, http::is_among};

impl Teams {
    /// `links` are those that need no token, by attachment.
    pub(super) async fn store_files(&self, record: Record, links: &[(usize, String)]) -> Result<()> {
        let mut keepers = Vec::new();
        for (index, file) in record.versions.iter().flat_map(|it| &it.attachments).enumerate() {
            let keeper = match links.iter().find(|(of, _)| *of == index) {
                Some((_, link)) => Some(Keeper::Open(&self.files, link.clone())),
                None => self.keeper_of(&file.url, &record.origin_id),
            };
            keepers.extend(keeper.map(|keeper| (index, keeper)));
        }
        self.context.store_files(record, keepers).await
    }

    /// A link to anywhere else is only a link.
    fn keeper_of(&self, link: &str, message: &str) -> Option<Keeper<'_>> {
        let (cloud, url) = (&self.settings.cloud, Url::parse(link).ok()?);
        if self.settings.fetch_shared_files && is_among(&url, &cloud.file_urls) {
            let share = format!("u!{}", URL_SAFE_NO_PAD.encode(link));
            Some(Keeper::WithToken(&self.shares, self.graph_url(&["shares", &share, "driveItem", "content"]).into()))
        } else if is_among(&url, std::slice::from_ref(&cloud.graph_url)) && is_pasted(&url, message) {
            Some(Keeper::WithToken(&self.graph, url.into()))
        } else {
            let is_the_bots = is_among(&url, &cloud.service_urls) && url.path().contains("/v3/attachments/");
            is_the_bots.then(|| Keeper::WithToken(&self.bot, url.into()))
        }
    }
}

/// An author writes the link, and must not have our token fetch anything but that message's own pictures.
fn is_pasted(url: &Url, message: &str) -> bool {
    let last: Vec<_> = url.path().rsplit('/').take(4).collect();
    matches!(last[..], ["$value", _, "hostedContents", id] if id == message)
}
