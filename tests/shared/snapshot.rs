//! Is an interface as it was last agreed? The files are in `tests/snapshots`.

use std::{env, fs, path::Path};

const LINES_SHOWN: usize = 8;

/// With ANNALS_UPDATE_SNAPSHOTS set, writes the file instead.
#[track_caller]
pub fn assert_snapshot(name: &str, found: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(name);
    if env::var_os("ANNALS_UPDATE_SNAPSHOTS").is_some() {
        return fs::write(path, found).unwrap();
    }
    let agreed = fs::read_to_string(&path).unwrap();
    let same = agreed.lines().zip(found.lines()).take_while(|(agreed, found)| agreed == found).count();
    let rest = |text: &str| Vec::from_iter(text.lines().skip(same).take(LINES_SHOWN)).join("\n");
    assert!(
        agreed == found,
        "tests/snapshots/{name} differs from line {}. It has:\n{}\n\nThe program has:\n{}\n\n\
         If that is meant, run `ANNALS_UPDATE_SNAPSHOTS=1 scripts/test snapshot` and review the difference.",
        same + 1,
        rest(&agreed),
        rest(found),
    );
}
