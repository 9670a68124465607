//! Each connector against a double of its service, over loopback.

mod framework;
mod support;
mod whatsapp;
