//! How do the tests' fixtures become a fuzzer's first inputs?
//!
//! A fuzzer changes one string of bytes, so an export's files are packed into one: a mark, a path, a line end, the content.

use std::{env, fs, path::Path, thread};

const MARK: &[u8] = b"\n==file==";
/// Larger inputs only slow a fuzzer down.
const SEED_BYTES_MAX: usize = 32 << 10;

pub fn unpack(packed: &[u8]) -> Vec<(String, &[u8])> {
    let starts: Vec<_> = memchr::memmem::find_iter(packed, MARK).chain([packed.len()]).collect();
    let files = starts.windows(2).map(|range| &packed[range[0] + MARK.len()..range[1]]);
    let named = files.filter_map(|file| Some((file, memchr::memchr(b'\n', file)?)));
    named.map(|(file, end)| (String::from_utf8_lossy(&file[..end]).into_owned(), &file[end + 1..])).collect()
}

/// If `ANNALS_FUZZ_SEEDS` names a folder, saves the files there under the name of the running test.
pub(crate) fn save(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) {
    let Some(folder) = env::var_os("ANNALS_FUZZ_SEEDS") else { return };
    let parts = files.iter().flat_map(|(path, bytes)| [MARK, path.as_ref().as_bytes(), b"\n", bytes.as_ref()]);
    let packed = parts.collect::<Vec<_>>().concat();
    if packed.len() <= SEED_BYTES_MAX {
        let test = thread::current().name().unwrap_or_default().replace("::", "-");
        let name = format!("{test}-{}", &blake3::hash(&packed).to_hex()[..8]);
        fs::write(Path::new(&folder).join(name), packed).expect("the seeds' folder can be written to");
    }
}
