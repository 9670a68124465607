//! `annals serve`, over real sockets on loopback.

mod api;
mod channels;
mod crashes;
mod feed;
mod lifecycle;
mod limits;
mod roles;
pub mod running;
mod services;
mod sources;
