//! How enumerations are spelled for people. The spelling is the same as in JSON.

use std::fmt;

use crate::{Action, Cause, Channel, DerivedKind, Role, Unread, Visibility};

macro_rules! spelled_in_lower_case {
    ($($name:ident without $prefix:literal),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(&self.as_str_name().trim_start_matches($prefix).to_ascii_lowercase())
            }
        }
    )*};
}

spelled_in_lower_case!(Action without "ACTION_", Cause without "CAUSE_", Channel without "CHANNEL_", DerivedKind without "DERIVED_KIND_", Role without "ROLE_", Unread without "UNREAD_", Visibility without "VISIBILITY_");

impl Unread {
    /// Completes "it".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::None => "was read in full",
            Self::Encrypted => "is encrypted",
            Self::Scan => "is or holds a scan or a picture",
            Self::Damaged => "is damaged",
            Self::UnknownKind => "is or holds a kind of file that is not read",
            Self::TooLarge => "is too large to read",
            Self::CutShort => "has more text than is kept",
            Self::NotStored => "is not stored",
            Self::Garbled => "seems to have been stored in the wrong code page; import its Outlook file again",
            Self::Masked => "is masked",
            Self::Outdated => "was read by an earlier release; `annals reread` reads it again",
        }
    }
}

impl Channel {
    /// The channel that `name` spells, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::from_str_name(&format!("CHANNEL_{}", name.to_ascii_uppercase().replace(['-', ' '], "_")))
    }
}

impl crate::Treatment {
    /// Goes before the copies, such as "2 other messages".
    pub fn in_words(self, is_done: bool) -> &'static str {
        match (self, is_done) {
            (Self::Masked, false) => "Quotes and other copies of them would be masked in",
            (Self::Masked, true) => "Masked the quotes and other copies in",
            (Self::Destroyed, false) => "Quotes and other copies of them would be destroyed in",
            (Self::Destroyed, true) => "Destroyed the quotes and other copies in",
            (Self::Kept, _) => "Their words stay, quoted or forwarded, in",
        }
    }
}
