//! Where in a result.json are the chats?
//!
//! One chat is the whole file. An account has them under `chats` and `left_chats`, beside contacts and sessions, which
//! are passed over unread.

use std::io::BufRead;

use crate::{
    Outcome,
    json::{Element, Stream},
};

/// `chats`, `list`, a chat.
const DEPTH_MAX: usize = 3;

/// Objects are numbered as they open, so two walks over one file agree.
pub enum Found<'a> {
    /// `name`, `type`, `id` or `personal_information`.
    Field {
        object: usize,
        key: &'a str,
        value: Element<'a>,
    },
    Message {
        object: usize,
        message: Element<'a>,
    },
}

pub fn walk(input: impl BufRead, visit: &mut dyn FnMut(Found<'_>) -> Outcome) -> Outcome {
    let mut walk = Walk { json: Stream::new(input), objects: 0, visit };
    while walk.json.peek()?.is_some() {
        walk.value(0)?;
    }
    Ok(())
}

struct Walk<'v, R> {
    json: Stream<R>,
    objects: usize,
    visit: &'v mut dyn FnMut(Found<'_>) -> Outcome,
}

impl<R: BufRead> Walk<'_, R> {
    fn value(&mut self, depth: usize) -> Outcome {
        if depth <= DEPTH_MAX && self.json.enter_array()? {
            while self.json.has_element()? {
                self.value(depth + 1)?;
            }
        } else if depth <= DEPTH_MAX && self.json.enter_object()? {
            self.members(depth)?;
        } else {
            self.json.skip()?;
        }
        Ok(())
    }

    fn members(&mut self, depth: usize) -> Outcome {
        let object = self.objects;
        self.objects += 1;
        while let Some(key) = self.json.next_key()? {
            match key.to_ascii_lowercase().as_str() {
                "chats" | "left_chats" | "list" => self.value(depth + 1)?,
                "messages" if self.json.enter_array()? => {
                    while let Some(message) = self.json.next_element()? {
                        (self.visit)(Found::Message { object, message })?;
                    }
                }
                key @ ("name" | "type" | "id" | "personal_information") => {
                    (self.visit)(Found::Field { object, key, value: self.json.value()? })?;
                }
                _ => self.json.skip()?,
            }
        }
        Ok(())
    }
}
