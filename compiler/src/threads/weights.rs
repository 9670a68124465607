//! The weight of each case in `infer::TABLES`, in hundredths of log odds.
//!
//! `examples/threads.rs` fitted them to the reply links in IRC logs that Kummerfeld et al. (ACL 2019) and Gouravajhala
//! et al. (ALTA 2023) labelled, under CC BY 4.0. docs/threads.md has the command, and the score on other logs.

use super::infer::TABLES;

pub(super) const WEIGHTS: [&[i32]; TABLES.len()] = [
    // lines between
    &[33, -23, 12, -20, -46, -80, -118, -221],
    // minutes between
    &[29, 4, -55, -98, -107, -155, -146],
    // who names whom, by how often the earlier author has spoken since
    &[
        35, -137, -191, 187, 68, 34, -79, -121, -182, 186, 128, 99, 139, 70, -29, -42, -17, -126, -54, -36, -71, -62,
        -56, -74, -244, -185, -221,
    ],
    // shared words, for one author and for two
    &[-57, -32, 119, 57, 143, 88, 196, 206],
    // whether it is the last to involve the author
    &[-61, 6, 22, 34, -63, -44, 22, 27, 30, 51, -60, -17],
    // whether the two authors were already talking
    &[-30, -3, -19, 89, 17, -36, -1, -1, -21, 3, 7, 63],
    // a question or an opening, and whether it has been taken up
    &[-20, -35, 31, 157, 41, -11, 37, 46, 7, 9, -7, -33, -5, -48, 127, 14],
    // a call to a bot
    &[1, 147, -39],
    // an answer's first word, by who spoke
    &[11, 6, -27, 9, 3, 55],
    // whether its thread is the author's
    &[-109, -19, -8, -22, -54, -37, 111, 73],
    // its length, for one author and for two, by whether the later names anyone
    &[-78, -93, -83, -31, -35, -54, -10, 28, 15, 41, 35, 4, -15, 29, 32, 4],
    // lines between, where one names the other or both are by one author
    &[-7, 35, 29, -104, 41, -83, -149, 4, -78, -236, -10, -51],
    // naming someone, by the author's silence
    &[-99, -33, -56, -129, -62, -28, 58, -42, 27, -68, 73, 100],
    // asking, greeting and responding
    &[-99, -246, 106, -11, 3, -41, 114, -1],
    // length, and having a link; or calling a bot
    &[-83, 0, -81, -41, -35, 25, 17, 54, 35, -7],
    // the conversation's silence
    &[-21, -50, -62, 26, 8, -22, 21],
];
