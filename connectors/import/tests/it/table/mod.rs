//! JSON Lines and CSV. All people are invented.

mod csv;
mod json_lines;
mod times;
