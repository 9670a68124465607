//! How did format 1 read a mail? Nothing here may change what it gives.
//!
//! A mail's key hashes its body, and the text of some attachments, as these readers got them. Archives hold the
//! fingerprints of those keys for good, and for a purged mail nothing else. So the readers are part of the stored
//! format, faults and all: a better one would make a stored mail new, and let a purged one back in.
//!
//! What people see and search comes from the rest of the crate. That borrows the pieces which have needed no mending.
//! To improve one, copy it out. The archive in `tests/formats/v1-readings` has keys that the release of format 1 gave.

mod body;
mod charset;
mod dates;
mod documents;
mod headers;
pub(crate) mod html;
mod key;
mod lists;
mod office;
mod outlook;
mod pdf;
mod rtf;
mod subject;
mod tnef;

pub use body::text as body_text;
pub(crate) use body::{media_type, unflow};
pub use dates::{Stamp, parse as parse_date};
pub(crate) use documents::packed_text;
pub(crate) use headers::ids;
pub use key::{Identity, identify, reference};
pub use lists::{is_list_footer, is_rule, take_stubs};
pub(crate) use outlook::inflate_rtf;
pub use subject::Subject;
