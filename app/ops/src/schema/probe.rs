//! What does a type expect at some place within it?
//!
//! A deserializer that walks a type's `Deserialize` down a path, asks one question there, and stops. The answer
//! travels back as the error, so no value ever has to be made up.

use std::{fmt, marker::PhantomData};

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, MapAccess, SeqAccess, Visitor,
    value::StrDeserializer,
};
use serde_json::Value;

#[derive(Clone, Copy)]
pub(super) enum Step {
    Field(&'static str),
    /// Into an option, a list or a newtype.
    Inside,
}

#[derive(Debug, PartialEq)]
pub(super) enum Answer {
    Plain(&'static str),
    Unsigned,
    Path,
    Optional,
    Newtype,
    List,
    Struct(&'static [&'static str]),
    Enum(&'static [&'static str]),
    /// It decides by looking at the value, as an untagged enumeration does.
    Unknown,
    Accepted,
    Refused(String),
}

pub(super) fn shape<T: DeserializeOwned>(path: &[Step]) -> Answer {
    Probe { path, offer: None }.ask(PhantomData::<T>)
}

/// `Accepted` or `Refused`.
pub(super) fn offer<T: DeserializeOwned>(path: &[Step], value: &Value) -> Answer {
    Probe { path, offer: Some(value) }.ask(PhantomData::<T>)
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [Step],
    offer: Option<&'a Value>,
}

impl Probe<'_> {
    fn ask<'de>(self, seed: impl DeserializeSeed<'de>) -> Answer {
        match self.offer.filter(|_| self.path.is_empty()) {
            Some(value) => seed
                .deserialize(value.clone())
                .map_or_else(|why| Answer::Refused(why.to_string()), |_| Answer::Accepted),
            None => seed.deserialize(self).err().unwrap_or(Answer::Unknown),
        }
    }

    /// Gives `here` at the path's end, and otherwise goes one step on.
    fn step<T>(self, here: Answer, go_on: impl FnOnce(Step, Self) -> Answer) -> Result<T, Answer> {
        Err(self.path.split_first().map_or(here, |(step, path)| go_on(*step, Self { path, ..self })))
    }
}

macro_rules! answer {
    ($answer:expr => $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Answer> {
            Err($answer)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Answer;

    answer!(Answer::Plain("boolean") => deserialize_bool);
    answer!(Answer::Plain("integer") => deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    answer!(Answer::Unsigned => deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    answer!(Answer::Plain("number") => deserialize_f32 deserialize_f64);
    answer!(Answer::Plain("string") => deserialize_char deserialize_str);
    answer!(Answer::Plain("null") => deserialize_unit);
    answer!(Answer::Plain("object") => deserialize_map);
    answer!(Answer::Unknown => deserialize_any);

    serde::forward_to_deserialize_any! { bytes byte_buf unit_struct tuple tuple_struct identifier ignored_any }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Answer> {
        let is_path = (&visitor as &dyn Expected).to_string().contains("path");
        Err(if is_path { Answer::Path } else { Answer::Plain("string") })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Answer> {
        self.step(Answer::Optional, |_, inner| inner.ask(Wrapped::Some(visitor)))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Answer> {
        self.step(Answer::Newtype, |_, inner| inner.ask(Wrapped::Newtype(visitor)))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Answer> {
        self.step(Answer::List, |_, inner| visitor.visit_seq(inner).err().unwrap_or(Answer::Unknown))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Answer> {
        self.step(Answer::Struct(fields), |step, inner| match step {
            Step::Field(name) => visitor.visit_map(OneField(name, inner)).err().unwrap_or(Answer::Unknown),
            Step::Inside => Answer::Unknown,
        })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Answer> {
        Err(Answer::Enum(variants))
    }
}

impl<'de> SeqAccess<'de> for Probe<'_> {
    type Error = Answer;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Answer> {
        Err(self.ask(seed))
    }
}

struct OneField<'a>(&'static str, Probe<'a>);

impl<'de> MapAccess<'de> for OneField<'_> {
    type Error = Answer;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Answer> {
        seed.deserialize(StrDeserializer::new(self.0)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Answer> {
        Err(self.1.ask(seed))
    }
}

enum Wrapped<V> {
    Some(V),
    Newtype(V),
}

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for Wrapped<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        match self {
            Self::Some(visitor) => visitor.visit_some(inner),
            Self::Newtype(visitor) => visitor.visit_newtype_struct(inner),
        }
    }
}

impl de::Error for Answer {
    fn custom<T: fmt::Display>(why: T) -> Self {
        Self::Refused(why.to_string())
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

impl std::error::Error for Answer {}
