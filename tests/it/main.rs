//! Whole-program tests, through the binary.

mod erasure;
mod evidence;
mod example;
mod exports;
mod forgetting;
mod importing;
mod policies;
mod processes;
mod reading;
mod rights;
mod samples;
mod scanner;
mod server;
mod support;
