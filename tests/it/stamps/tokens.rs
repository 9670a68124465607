//! Which replies hold, and which authorities are trusted? Asked of the library, since the cases are many.

use std::fs;

use annals_log::stamp::{Roots, Stamp, Token, TokenError, request};

use super::authority::{ALWAYS, Authority, P256, P384, RSA};

const DATA: &[u8] = b"a checkpoint\n";
/// Its top bit is set, so that it takes nine bytes.
const NONCE: u64 = u64::MAX - 7;
const IN_2010: (&str, &str) = ("20100101000000Z", "20110101000000Z");

pub fn roots(authority: &Authority) -> Roots {
    Roots::read(&[fs::read_to_string(authority.root()).unwrap()]).unwrap()
}

fn opened(reply: &[u8], roots: &Roots) -> Result<Stamp, TokenError> {
    Ok(Stamp::new(1, &Token::open(reply, DATA, Some(NONCE))?, roots))
}

fn dated(authority: &Authority, section: &str, time: &str) -> Vec<u8> {
    authority.statement_dated(&authority.reply_as(section, &request(DATA, NONCE)), time)
}

#[test]
fn each_kind_of_key_is_trusted_under_its_own_root_and_not_under_a_namesake() {
    for key in [RSA, P256, P384] {
        let (authority, namesake) = (Authority::new(key), Authority::new(key));
        let mut replies = Vec::from(["usual", "precise"].map(|it| authority.reply_as(it, &request(DATA, NONCE))));
        if key == RSA {
            let pss = "-keyopt rsa_padding_mode:pss -keyopt rsa_pss_saltlen:digest";
            replies.push(authority.sign(&dated(&authority, "usual", "20200101000000Z"), pss));
        }
        for reply in replies {
            let stamp = opened(&reply, &roots(&authority)).unwrap();
            assert!(stamp.trusted && stamp.authority == "CN=signer", "{key}: {stamp:?}");
            let stamp = opened(&reply, &roots(&namesake)).unwrap();
            assert!(!stamp.trusted && stamp.distrust.unwrap().contains("not signed by its issuer"), "{key}");
        }
    }
}

#[test]
fn the_time_allows_for_the_inaccuracy_that_the_authority_admits() {
    let authority = Authority::new(P256);
    let existed_by = |statement: &[u8]| opened(&authority.sign(statement, ""), &Roots::default()).unwrap().existed_by;
    assert_eq!(existed_by(&dated(&authority, "usual", "20200101000000Z")).to_string(), "2020-01-01T00:00:00Z");
    assert_eq!(existed_by(&dated(&authority, "rough", "20200101000000Z")).to_string(), "2020-01-01T00:10:01Z");
}

#[test]
fn certificates_are_judged_at_the_time_of_the_stamp() {
    let authority = Authority::new(P256);
    let [before, within, after] =
        ["20090601000000Z", "20100601000000Z", "20120601000000Z"].map(|time| dated(&authority, "usual", time));
    let stamp = |statement: &[u8]| opened(&authority.sign(statement, ""), &roots(&authority));
    for (name, issuer, kind, problem) in [
        ("signer", "middle", "stamper", "outside the validity"),
        ("middle", "root", "issuer", "was not valid at the stamp's time"),
        ("root", "root", "issuer", "no given root that was valid"),
    ] {
        authority.issue(name, issuer, kind, IN_2010);
        assert!(stamp(&within).unwrap().trusted, "{name} has expired since, which does not matter");
        for outside in [&before, &after] {
            let said = stamp(outside).map_or_else(|error| error.to_string(), |stamp| stamp.distrust.unwrap());
            assert!(said.contains(problem), "{name}: {said}");
        }
        authority.issue(name, issuer, kind, ALWAYS);
    }
}

#[test]
fn a_certificate_for_something_else_stamps_nothing_and_issues_nothing() {
    let authority = Authority::new(P256);
    let statement = dated(&authority, "usual", "20200101000000Z");
    let stamp = |options| opened(&authority.sign(&statement, options), &roots(&authority));
    assert!(matches!(stamp("-md sha1"), Err(TokenError::UnknownHash(_))));
    authority.issue("middle", "root", "stamper", ALWAYS);
    assert!(stamp("").unwrap().distrust.unwrap().contains("EndEntityUsedAsCa"));
    authority.issue("signer", "root", "web", ALWAYS);
    assert_eq!(stamp(""), Err(TokenError::OtherUsage));
}

#[test]
fn no_changed_byte_changes_what_a_trusted_stamp_says() {
    let authority = Authority::new(RSA);
    let (reply, roots) = (authority.reply(&request(DATA, NONCE)), roots(&authority));
    let (honest, mut harmless) = (opened(&reply, &roots).unwrap(), 0);
    for place in 0..reply.len() {
        let mut changed = reply.clone();
        changed[place] ^= 1 << (place % 8);
        if let Some(stamp) = opened(&changed, &roots).ok().filter(|stamp| stamp.trusted) {
            assert_eq!(stamp, honest, "byte {place}");
            harmless += 1;
        }
        assert_eq!(opened(&reply[..place], &roots), Err(TokenError::Malformed));
    }
    // CMS leaves its versions, its list of hashes, and the signer's id and algorithm unsigned.
    assert!(harmless < 100, "{harmless} of {}", reply.len());
}
