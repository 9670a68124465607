//! Whole-program tests, through the binary.

mod evidence;
mod example;
mod forgetting;
mod importing;
mod processes;
mod reading;
mod rights;
mod samples;
mod scanner;
mod support;
