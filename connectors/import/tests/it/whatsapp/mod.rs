//! WhatsApp exports. All people and chats are invented.

mod dates;
mod merging;
mod texts;

use annals_import::{Collected, DateOrder, Options};

use crate::chats::{in_zone, read, sample_count};

const FILE: &str = "WhatsApp Chat with Ops.txt";

fn chat(text: &str) -> Collected {
    read(&[(FILE, text)])
}

fn chat_with(text: &str, options: &Options) -> Collected {
    Collected::from_files(&[(FILE, text)], options).unwrap()
}

fn ordered(order: DateOrder) -> Options {
    Options { date_order: Some(order), ..in_zone("UTC") }
}

#[test]
#[ignore = "needs the samples"]
fn the_samples_give_their_counts() {
    let options = Options { name: Some("Sample".into()), ..ordered(DateOrder::Dmy) };
    let sets: [(&str, &[(&str, usize)]); 5] = [
        (
            "lucasrodes+whatstk",
            &[
                ("lorem-2000.txt", 2000),
                ("lorem-merge-part1.txt", 300),
                ("lorem-merge-part2.txt", 300),
                ("lorem.txt", 500),
                ("pokemon.txt", 20),
            ],
        ),
        ("mlomb+chat-analytics", &[("2A_5M.txt", 5), ("4A_11M.txt", 14), ("4A_11M.zip", 14)]),
        (
            "joweich+chat-miner",
            &[
                ("test_[mmddyy]_24hrs.txt", 9),
                ("test_ddmmyy_24hrs.txt", 9),
                ("test_mmddyy_24hrs.txt", 9),
                ("test_mmddyyyy_12hrs.txt", 9),
                ("test_yyyymmdd_24hrs.txt", 9),
            ],
        ),
        (
            "rodrigogs+whats-reader/chats",
            &[
                ("android-group-chat", 50),
                ("android-private-chat", 45),
                ("ios-group-chat", 39),
                ("ios-private-chat", 45),
            ],
        ),
        ("rodrigogs+whats-reader", &[("parser-tests", 48)]),
    ];
    for (folder, files) in sets {
        for (file, count) in files {
            assert_eq!(sample_count(&format!("whatsapp/{folder}/{file}"), &options), *count, "{file}");
        }
    }
}
