//! Public corpora, which are not part of the project.

use std::{collections::HashSet, fs, path::PathBuf};

use annals_import::mail::quotes::{Hints, own_words, spans};

use super::*;

fn sample(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ANNALS_SAMPLES").expect("ANNALS_SAMPLES is not set")).join("email").join(path)
}

fn imported(path: &str) -> Collected {
    Collected::from_path(sample(path), &Options::default()).unwrap()
}

#[test]
#[ignore = "needs the samples"]
fn each_export_gives_its_count() {
    for (path, count) in [
        ("MichaelChirico+r-mailing-list-archive", 3312),
        ("Edgar427+Team22introtoAI/enron.zip", 3194),
        ("dcarrero+mboxshell", 176),
        ("mailgun+talon", 12),
        ("marirs+msg-parser-rs", 2),
        // Its Maildir has six more files, which hold one letter each and are rejected.
        ("stalwartlabs+mail-parser/eml", 84),
    ] {
        let found = imported(path);
        assert_eq!((found.records.len(), &found.rejections[..]), (count, &[][..]), "{path}");
    }
}

#[test]
#[ignore = "needs the samples"]
fn the_list_archive_is_one_conversation_of_distinct_dated_mails() {
    let found = imported("MichaelChirico+r-mailing-list-archive");
    assert_eq!(conversations(&found).into_iter().collect::<HashSet<_>>().len(), 1);
    assert_eq!(found.records.iter().map(|record| &record.key).collect::<HashSet<_>>().len(), 3312);
    assert!(found.records.iter().all(|record| ("2015".."2019").contains(&&*sent(record)) && record.author.is_some()));
}

#[test]
#[ignore = "needs the samples"]
fn a_pst_gives_its_items() {
    let found = imported("rjohnsondev+java-libpst/dist-list.pst");
    assert_eq!((found.records.len(), &found.rejections[..]), (3, &[][..]));
}

#[test]
#[ignore = "needs the samples"]
fn the_same_reply_is_found_in_twelve_mail_programs() {
    for record in imported("mailgun+talon").records {
        let version = &record.versions[0];
        assert_eq!(own_words(&version.text, &version.spans), "Hello", "{}", record.origin_id);
    }
}

#[test]
#[ignore = "needs the samples"]
fn a_forward_alone_has_no_words_of_its_own() {
    let files = fs::read_dir(sample("crisp-oss+email-forward-parser")).unwrap().map(|file| file.unwrap().path());
    let bodies: Vec<_> = files.filter(|path| path.to_string_lossy().ends_with("_body.txt")).collect();
    let has_own_words = |path: &&PathBuf| {
        let text = fs::read_to_string(path).unwrap();
        !own_words(&text, &spans(&text, Hints::default())).trim_matches('\u{feff}').is_empty()
    };
    // In that one, a line of the copy has no quote mark, and so looks like an answer.
    let missed: Vec<_> = bodies.iter().filter(has_own_words).filter_map(|path| path.file_name()?.to_str()).collect();
    assert_eq!((bodies.len(), missed), (58, vec!["mailmate_en_body.txt"]));
}

#[test]
#[ignore = "needs the samples"]
fn replies_keep_words_of_their_own_and_no_quote() {
    let files = fs::read_dir(sample("github+email_reply_parser")).unwrap().map(|file| file.unwrap().path());
    let bodies: Vec<_> = files.filter(|path| !path.ends_with("SOURCE.txt")).collect();
    assert_eq!(bodies.len(), 20);
    for path in bodies {
        let text = fs::read_to_string(&path).unwrap();
        let own = own_words(&text, &spans(&text, Hints { answers: true, forwards: false }));
        let is_borrowed = |line: &str| line.starts_with('>') || line.starts_with("From:") || line.ends_with("wrote:");
        assert!(!own.is_empty() && !own.lines().any(is_borrowed), "{}", path.display());
    }
}
