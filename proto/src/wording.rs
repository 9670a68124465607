//! How numbers and bytes are written for people.

/// Such as "12,345".
pub fn number(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", number(count / 1000), count % 1000) }
}

/// Such as "1 message" or "1,200 messages".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

pub fn hex(bytes: &[u8]) -> String {
    hex::encode(bytes)
}
