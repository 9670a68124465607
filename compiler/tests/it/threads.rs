use annals_compiler::threads::infer::{Line, parents};
use annals_proto::PersonId;

const NAMES: [&str; 4] = ["Ada Quill", "bo", "Cy", "Di"];

/// Each line's minute, author and text.
fn lines<'a>(talk: &[(i64, usize, &'a str)]) -> Vec<Line<'a>> {
    let line = |&(minute, author, text): &(i64, usize, &'a str)| Line {
        author: author as u64 + 1,
        name: NAMES[author],
        sent_at: Some(minute * 60_000_000),
        text,
        mentions: &[],
        parent: None,
    };
    talk.iter().map(line).collect()
}

const INTERLEAVED: [(i64, usize, &str); 6] = [
    (0, 0, "Hi, does anyone know why the printer on the third floor is offline?"),
    (1, 1, "Hello, how do I get a parking permit for a visitor?"),
    (2, 2, "Ada: the printer is out of toner"),
    (2, 3, "@bo ask reception, they keep the permits"),
    (3, 0, "Cy, thanks, I will order toner"),
    (3, 1, "Di: great, will do"),
];

#[test]
fn interleaved_conversations_come_apart_and_a_new_line_changes_no_old_link() {
    let (lines, expected) = (lines(&INTERLEAVED), [None, None, Some(0), Some(1), Some(2), Some(3)]);
    for length in 0..=lines.len() {
        assert_eq!(parents(&lines[..length]), expected[..length]);
    }
}

#[test]
fn what_the_source_states_comes_first() {
    let mut lines = lines(&INTERLEAVED);
    lines[2].parent = Some(1);
    (lines[3].text, lines[3].mentions) = ("try the one in the lobby", &[PersonId(1)]);
    assert_eq!(parents(&lines)[2..4], [Some(1), Some(0)]);
}

#[test]
fn a_long_silence_ends_a_thread() {
    let after = |minutes| parents(&lines(&[(0, 0, "Is the build green?"), (minutes, 1, "yes")]))[1];
    assert_eq!((after(1), after(13 * 60)), (Some(0), None));
}
