//! What is being said right now?
//!
//! [`Source::connect`] turns one source's [`Settings`] into a running part of the server: a router for its webhooks, a
//! background task, health, checks and replies. The server lends it a [`Sink`] and a [`State`], and nothing else of
//! storage.
//!
//! Each channel is a module with a [`Connector`], listed in `channels.rs`. They all keep these rules:
//!
//! - A request is authenticated on its raw bytes before it is parsed.
//! - Nothing is acknowledged, and no cursor moves, without the sink's [`Stored`].
//! - An authentic payload that cannot be read is kept ([`unreadable`]).
//! - Credentials travel only through [`Http`], which knows their service's hosts.
//! - No content and no secret enters an [`Error`], a log line or the [`State`].

mod arrival;
mod attachments;
mod certificate;
mod channels;
mod connector;
mod context;
pub mod email;
mod error;
mod files;
mod following;
mod google;
pub mod google_chat;
mod graph;
mod health;
mod http;
pub mod jwt;
mod oauth;
mod payload;
mod questions;
mod reply;
mod rereading;
mod secret;
mod silence;
mod sink;
pub mod slack;
mod source;
mod state;
mod supervisor;
pub mod teams;
pub mod telegram;
pub mod unreadable;
pub mod webhook;
pub mod whatsapp;

pub use arrival::Arrival;
pub use attachments::ATTACHMENT_BYTES_MAX;
pub use certificate::Certificate;
pub use channels::{CHANNELS, Settings, journal_addresses, reprocess, setup, share_journals};
pub use connector::{Connector, Finding, Gap, GapKind, Setup, Verdict};
pub use context::{Context, Host};
pub use error::{Error, Result};
pub use health::{Health, LastError, MissingAttachment, Monitor, Outage, Progress, Tally};
pub use http::{Http, is_loopback};
pub use oauth::Grant;
pub use reply::{Question, Reply, ReplyTo, pieces};
pub use rereading::reread;
pub use secret::{Secret, SecretRef};
pub use silence::ActiveHours;
pub use sink::{Sink, SinkError, Stored};
pub use source::Source;
pub use state::{Cursor, Memo, State};
pub use tokio_util::sync::CancellationToken;
