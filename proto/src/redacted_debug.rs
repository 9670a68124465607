//! Types that hold words, names or keys print nothing of them, so that no log or panic can leak them.

use std::fmt;

macro_rules! prints_only_its_name {
    ($($name:ident),*) => {$(
        impl fmt::Debug for crate::$name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

prints_only_its_name!(
    DerivedEvent,
    Version,
    Original,
    Attachment,
    Blob,
    Person,
    Note,
    PageKey,
    Secrets,
    SigningKey,
    Account,
    HeldAddress,
    Provisioned,
    Asked
);

impl fmt::Debug for crate::attachment::Body {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Body").finish_non_exhaustive()
    }
}
