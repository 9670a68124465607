//! Which conversation is this Takeout folder, and who is in it?

use annals_proto::{Conversation, Listing, Person, Visibility};
use serde_json::Value;

use crate::{File, Job, json::Loose, limits::RECORD_BYTES_MAX};

const INFO: &str = "group_info.json";
/// Of a chat without a title, so many members are named.
const NAMED_MEMBERS_MAX: usize = 5;

pub struct Group {
    /// From the folder's name.
    id: Option<String>,
    name: String,
    visibility: Visibility,
    pub members: Vec<Person>,
    pub listing: Listing,
}

pub fn info_path(file: &File) -> String {
    format!("{}{INFO}", file.folder())
}

/// The kind and the id in `DM abc` or `Space abc`.
pub fn named_by_folder(file: &File) -> Option<(&str, &str)> {
    file.folder_name().split_once(' ').filter(|(kind, id)| matches!(*kind, "DM" | "Space") && !id.contains(' '))
}

impl Group {
    pub fn of(file: &File, job: &mut Job<'_>) -> Self {
        let info_file = job.tree.beside(file, INFO);
        let parsed =
            info_file.as_ref().map(|info| serde_json::from_str::<Value>(&info.read_text(RECORD_BYTES_MAX).ok()?).ok());
        if parsed == Some(None) {
            job.notice(format!(
                "{} cannot be read, so the conversation's name and members are unknown",
                info_path(file)
            ));
        }
        let listing = match &parsed {
            Some(Some(info)) if info["members"].is_array() => Listing::Whole,
            Some(None) => Listing::Refused,
            _ => Listing::Unstated,
        };
        let info = parsed.flatten().unwrap_or_default();
        let (title, members) = (Loose(&info).get("name").text(), Loose(&info).get("members"));
        let members: Vec<_> = members.list().filter_map(person).collect();

        // The first word may be translated.
        let (kind, id) = named_by_folder(file).or(info_file.and(file.folder_name().rsplit_once(' '))).unzip();
        // A space may be open to its whole organisation. Takeout does not say.
        let is_direct = kind == Some("DM") || kind != Some("Space") && title.is_empty() && members.len() == 2;
        let mut names: Vec<_> =
            members.iter().map(|member| member.name.as_str()).filter(|name| !name.is_empty()).collect();
        names.sort_unstable();
        names.truncate(NAMED_MEMBERS_MAX);
        let name = match title {
            // Every group chat without a title has this one.
            "" | "Group Chat" if !names.is_empty() => names.join(", "),
            "" => job.options.name.clone().unwrap_or_default(),
            title => title.to_owned(),
        };
        let visibility = if is_direct { Visibility::Direct } else { Visibility::Unstated };
        Self { id: id.map(str::to_owned), name, visibility, members, listing }
    }

    /// `space` is the id that a message states, which is surer than a folder's name. `None` if nothing identifies it.
    pub fn conversation(&self, space: Option<&str>) -> Option<Conversation> {
        let id = space.or(self.id.as_deref()).or(Some(self.name.as_str()).filter(|name| !name.is_empty()))?;
        let name = if self.name.is_empty() { id } else { &self.name }.to_owned();
        Some(Conversation {
            key: format!("spaces/{id}"),
            name,
            visibility: self.visibility.into(),
            ..Conversation::default()
        })
    }
}

/// A deleted account has no address, and all of them share one name.
pub fn person(who: Loose<'_>) -> Option<Person> {
    let (name, address) = (who.get("name").text(), who.get("email").text().trim().to_lowercase());
    let key = match (name, address.as_str()) {
        ("", "") => return None,
        (name, "") => format!("named/{name}"),
        (_, address) => address.to_owned(),
    };
    let bot = who.get("user_type").text().eq_ignore_ascii_case("bot");
    Some(Person {
        key,
        name: name.to_owned(),
        address_verified: !address.is_empty(),
        address,
        bot,
        ..Person::default()
    })
}
