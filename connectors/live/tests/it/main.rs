//! Each connector against a double of its service, over loopback.

mod framework;
mod slack;
mod support;
mod telegram;
mod whatsapp;
