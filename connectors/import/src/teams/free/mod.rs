//! Which conversations does a Teams free export hold? It has Skype's layout: one messages.json, and `media/`.

mod message;

use std::io::{self, BufRead};

use annals_proto::{Channel, Conversation, Listing, Micros, Person, Visibility};
use serde_json::{Map, Value};

use crate::{
    File, Job, Outcome,
    json::{Element, Loose, Parsed, Stream},
};

enum Found<'a> {
    /// A member of the export, or of the conversation with that number.
    Field(Option<usize>, String, Element<'a>),
    Message(usize, Element<'a>),
}

/// Whether the outermost object has the keys of this layout.
pub fn is_in_layout(file: &File) -> io::Result<bool> {
    let mut json = Stream::new(file.text()?);
    let is_object = json.enter_object()?;
    let first = if is_object { json.next_key().ok().flatten() } else { None };
    Ok(first.is_some_and(|key| ["userid", "exportdate", "conversations"].contains(&key.to_ascii_lowercase().as_str())))
}

pub fn read(file: &File, job: &mut Job<'_>) -> Outcome {
    // A conversation's id and name may follow its messages, so they are gathered first. A fault is met again below.
    let (mut export, mut headings) = (Map::new(), Vec::<Map<_, _>>::new());
    let _ = walk(file.text()?, &mut |found| {
        if let Found::Field(conversation, key, value) = found {
            headings.resize(headings.len().max(conversation.map_or(0, |number| number + 1)), Map::new());
            let fields = conversation.map_or(&mut export, |number| &mut headings[number]);
            fields.extend(Parsed::of(&value).ok().map(|value| (key, value.value)));
        }
        Ok(())
    });
    let export = Value::Object(export);
    let (owner, as_of) =
        (Loose(&export).get("userId").text(), Loose(&export).get("exportDate").utc_time().unwrap_or(0));
    let mut conversations = Vec::new();
    for heading in headings {
        let mut found = conversation(Loose(&Value::Object(heading)), owner, as_of);
        if let Some(found) = &mut found {
            job.conversation(Channel::Teams, found.clone())?;
            found.members.clear();
            found.set_listing(Listing::Unstated);
        }
        conversations.push(found);
    }

    walk(file.text()?, &mut |found| {
        let Found::Message(number, element) = found else { return Ok(()) };
        let read = Parsed::of(&element).and_then(|parsed| {
            let conversation = conversations.get(number).cloned().flatten().ok_or("the conversation has no id")?;
            Ok((message::record(&parsed, conversation)?, parsed))
        });
        match read {
            Ok((mut record, parsed)) => {
                message::attach_media(&mut record, parsed.fields(), file, job)?;
                job.record(Channel::Teams, record)?;
            }
            Err(reason) => job.reject(element.place(), reason),
        }
        Ok(())
    })
}

fn walk(input: impl BufRead, visit: &mut dyn FnMut(Found<'_>) -> Outcome) -> Outcome {
    let mut json = Stream::new(input);
    json.enter_object()?;
    let mut number = 0;
    while let Some(key) = json.next_key()? {
        if !(key.eq_ignore_ascii_case("conversations") && json.enter_array()?) {
            visit(Found::Field(None, key, json.value()?))?;
            continue;
        }
        while json.has_element()? {
            if json.enter_object()? {
                walk_conversation(&mut json, number, visit)?;
                number += 1;
            } else {
                json.skip()?;
            }
        }
    }
    Ok(())
}

fn walk_conversation(
    json: &mut Stream<impl BufRead>,
    number: usize,
    visit: &mut dyn FnMut(Found<'_>) -> Outcome,
) -> Outcome {
    while let Some(key) = json.next_key()? {
        if key.eq_ignore_ascii_case("MessageList") && json.enter_array()? {
            while let Some(message) = json.next_element()? {
                visit(Found::Message(number, message))?;
            }
        } else {
            visit(Found::Field(Some(number), key, json.value()?))?;
        }
    }
    Ok(())
}

/// From `8:live:ada`, which may end a URL. A work account is known by its Entra id, as in Graph.
fn person_key(id: &str) -> String {
    let id = id.rsplit('/').next().unwrap_or(id);
    id.strip_prefix("8:orgid:").unwrap_or(id).to_owned()
}

fn conversation(heading: Loose<'_>, owner: &str, as_of: Micros) -> Option<Conversation> {
    let id = heading.get("id").id()?;
    let thread = heading.get("threadProperties");
    let name = heading.get("displayName").or(thread.get("topic")).id().unwrap_or_else(|| id.clone());
    let listed = thread.get("members").unwrapped();
    let listing = if listed.is_array() { Listing::Whole } else { Listing::Unstated }.into();
    let listed =
        Loose(&listed).list().filter_map(|member| member.get("MemberMri").or(member.get("mri")).or(member).id());
    let mut members: Vec<_> = listed.filter(|member| member.contains(':')).collect();
    let (key, visibility) = if id.starts_with("19:") {
        let is_pair = id.starts_with("19:uni01_") || id.ends_with("@unq.gbl.spaces");
        (id, if is_pair { Visibility::Direct } else { Visibility::Private })
    } else {
        // It is named after the other party, and so is everybody else's chat with them.
        members = [owner.to_owned(), id].into_iter().filter(|member| !member.is_empty()).collect();
        members.sort();
        (members.join("+"), Visibility::Direct)
    };
    let members = members.iter().map(|member| Person { key: person_key(member), ..Person::default() }).collect();
    Some(Conversation { key, name, visibility: visibility.into(), members, listing, as_of, ..Conversation::default() })
}
